"""Each export is read by its own field's reader, and compared with the formula it came from."""

import json
from datetime import datetime

import h5py
import numpy as np
import pytest
from pyarrow import parquet

from freemovr import InputError, Recording, load_rig
from freemovr.recording import RecordingWriter
from freemovr.tables.tracking_tables import SMOOTHED
from freemovr_analysis.export import export
from support.made_up_recording import START_S, make_up, position_m

ODD = '=SUM(A1) <b>"é/ü", 右</b>'
SUBJECT = {"species": "Drosophila melanogaster", "sex": "female", "age": "3 days", "line": ODD}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return make_up(
        tmp_path_factory.mktemp("export") / "my run é",
        6,
        conditions=("left", ODD),
        subject=SUBJECT,
        extra=lambda log: log.add_event(START_S + 1, "operator", "info", ODD),
    )


def assert_valid_nwb(path):
    from nwbinspector import Importance, inspect_nwbfile
    from pynwb import validate

    assert validate(path=str(path)) == []
    findings = inspect_nwbfile(nwbfile_path=path, skip_validate=True)
    assert [f for f in findings if f.importance.value >= Importance.CRITICAL.value] == []


def test_nwb(folder, tmp_path):
    pynwb = pytest.importorskip("pynwb")
    export(folder, tmp_path / "run.nwb", subject={"id": "fly/7"})
    assert_valid_nwb(tmp_path / "run.nwb")
    with pynwb.NWBHDF5IO(tmp_path / "run.nwb") as io:
        file = io.read()
        assert file.session_start_time.timestamp() == pytest.approx(START_S, abs=0.02)
        offset_s = file.session_start_time.timestamp() - START_S
        track = file.processing["behavior"]["Position"]["track_1"]
        times_s = np.asarray(track.get_timestamps()) + offset_s
        assert times_s[0] == pytest.approx(4, abs=1e-5)
        assert track.data[:] == pytest.approx(position_m(times_s), abs=4e-4)
        trials = file.trials.to_dataframe()
        assert trials.condition.tolist() == ["left", ODD] * 3
        assert trials.score.tolist() == list(range(6)) and set(trials.grade) == {"good"}
        assert (trials.start_time + offset_s).tolist() == pytest.approx(range(6), abs=1e-5)
        assert (file.subject.sex, file.subject.age) == ("F", "P3D")
        assert ODD in file.subject.description
        assert file.acquisition["events"]["message"][0] == ODD
        display = file.processing["behavior"]["display_1_projector2"]
        eye, error = display["eye_drawn"], display["eye_error"]
        shown_s = (np.arange(6 * 120) + 0.5) / 120
        for series in (eye, error):
            assert np.asarray(series.get_timestamps()) + offset_s == pytest.approx(
                shown_s, abs=1e-4
            )
        assert eye.data[:] == pytest.approx(position_m(shown_s))
        assert np.nanmax(error.data[:]) < 5e-4 < np.nanmax(display["angular_error"].data[:]) < 1


def test_nwb_of_nothing_is_valid_too(tmp_path):
    pytest.importorskip("pynwb")
    result = export(make_up(tmp_path / "run", 0), tmp_path / "run.nwb")
    assert_valid_nwb(tmp_path / "run.nwb")
    assert "Unknown for the subject: subject_id, species, sex, age" in " ".join(result["notes"])


def test_braidz(folder, tmp_path):
    braid = pytest.importorskip("pybraidz_chunked_iter")
    export(folder, tmp_path / "run.braidz")
    chunks = [
        chunk["data"] for chunk in braid.chunk_on_num_frames(str(tmp_path / "run.braidz"), 99)
    ]
    rows = np.concatenate([np.c_[c["frame"], c["x"], c["y"], c["z"]] for c in chunks])
    assert rows[:, 0].tolist() == list(range(600))
    assert rows[:, 1:] == pytest.approx(position_m(rows[:, 0] / 100), abs=6e-4)


def test_flydras_simple_h5(folder, tmp_path, freemovr):
    result = json.loads(freemovr("export", folder, tmp_path / "run.H5", "--json").stdout)
    assert (result["tracks"], result["rows"]) == (2, 600)
    with h5py.File(tmp_path / "run.H5") as file:
        rows, starts = file["trajectories"][:], file["trajectory_start_times"][:]
        assert file["trajectories"].attrs["frames_per_second"] == 100
        assert len(file["experiment_info"][0]["uuid"]) == 32
    assert rows.dtype.names == ("obj_id", "framenumber", "x", "y", "z")
    assert rows["obj_id"].tolist() == [0] * 400 + [1] * 200
    positions_m = np.column_stack([rows[axis] for axis in "xyz"])
    assert positions_m == pytest.approx(position_m(rows["framenumber"] / 100), abs=4e-4)
    assert starts.tolist() == [(0, START_S, 0), (1, START_S + 4, 0)]


def test_a_clock_without_a_date_starts_when_the_recording_was_made(tmp_path):
    cameras, folder = load_rig("flycave").camera_system, tmp_path / "run"
    with RecordingWriter(
        folder, cameras=cameras, frame_rate_hz=100, clock="simulated", tracking_params={}
    ) as log:
        log.add(SMOOTHED, [(0, 500, 5.0, *[0] * 9), (1, 525, 5.25, *[0] * 9)])
    export(folder, tmp_path / "run.h5")
    with h5py.File(tmp_path / "run.h5") as file:
        starts_s = [whole + nano / 1e9 for _, whole, nano in file["trajectory_start_times"]]
    created_s = datetime.fromisoformat(Recording(folder).manifest["created"]).timestamp()
    assert starts_s == pytest.approx([created_s, created_s + 0.25], abs=1e-5)


def test_parquet(folder, tmp_path):
    def table(name):
        export(folder, tmp_path / f"{name}.parquet", table=name)
        return parquet.read_table(tmp_path / f"{name}.parquet")

    tracks = table(None)
    assert tracks.schema.field("xvel").metadata[b"unit"] == b"m/s"
    rows = tracks.to_pandas()
    assert rows[["x", "y", "z"]].to_numpy() == pytest.approx(position_m(rows.frame / 100), abs=4e-4)
    assert rows.trial.tolist() == [t if f < 90 else -1 for t in range(6) for f in range(100)]
    assert set(rows.condition[rows.trial == 1]) == {ODD}
    assert table("trials")["score"].to_pylist() == list(range(6))
    assert table("fidelity").num_rows == 3 * 6 * 120
    assert table("events")["message"].to_pylist() == [ODD]


@pytest.mark.parametrize("name", ["run.braidz", "run.h5", "run.parquet"])
def test_a_recording_of_nothing_exports(tmp_path, name):
    assert export(make_up(tmp_path / "run", 0), tmp_path / name).get("rows", 0) == 0
    assert (tmp_path / name).stat().st_size


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("run.csv", {}, "Choose from: .nwb, .braidz, .parquet, .h5"),
        ("mine.h5", {}, "exists already"),
        ("mine.h5/run.h5", {}, "cannot write there"),
        ("run.parquet", {"table": "trails"}, "Did you mean 'trials'"),
        ("run.h5", {"table": "trials"}, "--table is for .parquet"),
        ("run.nwb", {"subject": {"age": "3"}}, "Pass it with its unit"),
    ],
)
def test_a_mistake_leaves_nothing_behind(folder, tmp_path, name, options, message):
    (tmp_path / "mine.h5").write_text("mine")
    with pytest.raises(InputError, match=message):
        export(folder, tmp_path / name, **options)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("mine.h5", "mine")]
