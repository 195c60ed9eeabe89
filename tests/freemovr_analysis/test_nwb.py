"""Reads the NWB file with pynwb, movement and nwbinspector, against the recording's CSV."""

import json
import shutil
import subprocess
import sys
from datetime import UTC, datetime

import h5py
import numpy as np
import pandas as pd
import pynwb
import pytest
from movement.io import load_poses
from nwbinspector import inspect_nwbfile, load_config

from freemovr import Column, InputError, Recording, Table, load_rig
from freemovr.recording import RecordingWriter
from freemovr.recording.catalogue import TABLES
from freemovr_analysis.export import export
from freemovr_analysis.export.clocks import ALL_MOMENTS
from freemovr_analysis.export.nwb import series
from support.made_up_recording import START_S, make_up

LEFT_OUT = {"data2d_distorted", "shapes", "keypoints_2d", "data_association", "cam_info", "textlog"}
DURATIONS = {"added_lag_s", "draw_s", "detect_s", "track_s", "width_s"}
DURATIONS |= {"delay_s", "longest_delay_s", "offset_s", "uncertainty_s"}
SUBJECT = {
    "id": "f7",
    "species": "Danio rerio",
    "sex": "male",
    "age": "5 dpf",
    "weight_g": "5e-4",
    "date_of_birth": "2023-11-09",
    "lab": "Fish lab",
}
SESSION = {"experimenter": ["Doe, Jo"], "institution": "A university"}
CONDITIONS = [
    {"start_time": 2, "id": "a", "on": True, "n": 3, "light": {"at_m": [0.1, 0.2]}, "a/b:c": 1.5},
    {"tags": "x", "on": False, "n": 4, "score": 7, "mixed": "wide"},
    {"on": True, "n": 5, "mixed": 2.5, "many": list(range(9)), "posts": [{"a": 8}] * 9},
]
WINGS = Table(
    "shapes.csv",  # one of our names, and of a table that is left out
    "Each wing beat.",
    (
        Column("id", int, "", "which"),
        Column("a/b", float, "rad", "stroke"),
        Column("a:b", str, "", ""),
        Column("period_s", float, "s", "of the beat"),
    ),
)
WING_ROWS = [(5, 2.4, "é", 0.005), (6, 2.5, "", 0.006)]


def made_up_rows(table):
    """Two rows that suit any table."""

    def cell(column, row):
        if column.kind is str:
            nested = json.dumps({"a": row, "b": [{"c": [1]}]})
            return nested if "JSON" in column.meaning else f"{column.name}{row}"
        return START_S + 0.5 + row if column in ALL_MOMENTS else column.kind(2 * row)

    return [[cell(column, row) for column in table.columns] for row in range(2)]


def add_the_rest(log):
    own = {
        "keypoints": [(0, f, "tail", f / 1000, 2, 3, 2, 0.1, 0.9) for f in (5, 6, 7, 9)],
        "orientations": [(0, f, f / 10, 0, 0, 0, 1, 1, 0, 0, 2) for f in range(3, 9)],
        "trial_values": [(0, f, START_S + f / 100, "gap/m", f * 2.5) for f in (1, 2, 4)],
        "inputs": [(START_S + t, "lick", v) for t, v in ((-0.255, 0), (1, 1), (1.5, 0))],
        "disturbances": [
            (START_S + 2, START_S + 2, "a door"),
            (START_S + 1, START_S + 1.2, "dark"),
        ],
        "measures": [(t, "start_time", 10 + t, "s", "Took off", np.nan) for t in range(5)],
        "video_files": [(START_S + f / 100, "camera1", "", video_path(f)) for f in (0, 50)],
    }
    for name, rows in own.items():
        log.add(TABLES[name], rows)
    log.add(WINGS, WING_ROWS)


def video_path(frame):
    return f"video/camera1_{int(START_S * 1000) + frame * 10:013d}.avi"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A recording with rows in every table of the catalogue."""
    folder = tmp_path_factory.mktemp("nwb") / "run"
    make_up(folder, 5, subject=SUBJECT, head_m=lambda f: 0.002 + 0 * f, extra=add_the_rest)
    recording = Recording(folder)
    for table in recording.catalogue.values():
        if not (folder / table.file).exists() and table.name != "smoothed_estimates":
            rows = pd.DataFrame(made_up_rows(table), columns=table.column_names)
            rows.to_csv(folder / table.file, index=False)
    trials = pd.read_csv(folder / "trials.csv", dtype=str)
    trials["parameters"] = [json.dumps(CONDITIONS[trial % 3]) for trial in range(5)]
    trials.to_csv(folder / "trials.csv", index=False)
    (folder / "video").mkdir()
    for first in (0, 50):
        (path := folder / video_path(first)).touch()
        lines = [f"{f},{START_S + f / 100},0\n" for f in range(first, first + 4)]
        path.with_suffix(".csv").write_text("frame,exposure_s,received_s\n" + "".join(lines))
    (folder / "stray.csv").write_text("a\n1\n")
    return folder


@pytest.fixture(scope="module")
def result(run):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(series, "_TRACKS_AT_ONCE", 1)
        return export(run, run.parent / "out" / "run.nwb", session=SESSION, as_recorded=True)


@pytest.fixture(scope="module")
def file(result):
    with pynwb.NWBHDF5IO(result["file"]) as io:
        yield io.read()


def csv(run, name):
    return pd.read_csv(run / Recording(run).catalogue[name].file)


def unix_s(file, times_s):
    return np.asarray(times_s) + file.session_start_time.timestamp()


def near(values):
    return pytest.approx(np.asarray(values, float), abs=2e-6, rel=0, nan_ok=True)


def test_nwbinspector_finds_nothing(run):
    result = export(run, run.parent / "dandi.nwb", session=SESSION)
    assert list(inspect_nwbfile(result["file"], config=load_config("dandi"))) == []
    assert not [note for note in result["notes"] if "DANDI" in note or "Unknown" in note]
    with h5py.File(result["file"]) as file:
        assert list(map(json.loads, file["intervals/trials/parameters"][:3])) == CONDITIONS
        assert file["intervals/trials/posts.8.a"][2] == 8
        for name in ("sounds_sound", "subject_states_state"):
            held = [file["acquisition"][name][c][:].tolist() for c in ("row", "key", "value")]
            assert held == [[0, 0, 1, 1], [b"a", b"b.0.c"] * 2, [b"0", b"[1]", b"1", b"[1]"]]


def test_every_table_is_read_back_or_named_as_left_out(run, result, file):
    catalogue = Recording(run).catalogue
    left_out = LEFT_OUT - {"shapes"} | {"freemovr_shapes", "stray.csv"}
    assert set(result["left_out"]) == left_out
    assert all(name in file.notes and name in " ".join(result["notes"]) for name in left_out)
    assert set(result["tables"]) == set(catalogue) - left_out
    elsewhere = {"trials", "trial_starts", "measures", "disturbances", "shapes"}  # tested below
    for name in set(result["tables"]) - elsewhere:
        table, rows = file.acquisition[name], csv(run, name)
        assert len(table) == len(rows) > 0
        for column in catalogue[name].columns:
            wanted = rows[column.name]
            held = table["log_name" if column.name == "name" else column.name]
            assert column.meaning in held.description and column.unit in held.description
            assert held.data.dtype != np.int8
            if column.kind is str:
                assert list(held[:]) == ["" if pd.isna(text) else text for text in wanted]
            elif column.unit == "s" and column.name not in DURATIONS:
                np.testing.assert_allclose(unix_s(file, held[:]), wanted, atol=2e-6, rtol=0)
            else:
                np.testing.assert_allclose(held[:], wanted, rtol=1e-12)


def test_a_plugins_table_keeps_its_columns_whatever_their_names(file):
    table = file.acquisition["shapes"]
    assert table.colnames == ("log_id", "a_b", "log_a_b", "period_s")
    assert list(table.to_dataframe().itertuples(index=False, name=None)) == WING_ROWS
    assert table["a_b"].description == "stroke (rad)"


def test_trials_hold_their_measures_and_conditions(run, file):
    trials, rows = file.trials.to_dataframe(), csv(run, "trials")
    assert trials.index.tolist() == rows.trial.tolist() == csv(run, "trial_starts").trial.tolist()
    assert unix_s(file, trials[["start_time", "stop_time"]]) == near(rows[["start_s", "end_s"]])
    for name in rows.columns.drop(["trial", "start_s", "end_s", "parameters"]):
        assert trials[name].tolist() == rows[name].tolist()
    assert trials.score.tolist() == [0, 1, 2, 3, 4]
    assert trials.measure_start_time.tolist() == [10, 11, 12, 13, 14]
    trials = trials[:3]
    assert trials.parameters.tolist() == list(map(json.dumps, CONDITIONS))
    assert (trials.on.dtype, trials.n.dtype) == (bool, np.int64)
    assert trials.on.tolist() == [True, False, True] and trials.n.tolist() == [3, 4, 5]
    for name, first in {"condition_start_time": 2, "light.at_m.1": 0.2, "a_b_c": 1.5}.items():
        assert trials[name].to_numpy() == near([first, np.nan, np.nan])
    assert trials.condition_id.tolist() == ["a", "", ""]
    assert (trials.condition_tags[1], trials.condition_score[1]) == ("x", 7)
    assert trials.mixed.tolist() == ["", '"wide"', "2.5"]
    assert json.loads(trials.many[2]) == list(range(9))


def test_disturbances_are_invalid_times(file):
    rows = file.invalid_times.to_dataframe()
    assert rows.reason.tolist() == ["dark", "a door"]
    assert unix_s(file, rows[["start_time", "stop_time"]]) - START_S == near([[1, 1.2], [2, 2]])


def test_logged_values_inputs_and_headings_are_series(file):
    behaviour = file.processing["behavior"]
    for held, times_s, values in (
        (behaviour["logged"]["gap_m"], [0.01, 0.02, 0.04], [2.5, 5, 10]),
        (file.acquisition["input_lick"], [-0.255, 1, 1.5], [0, 1, 0]),
        (behaviour["CompassDirection"]["track_0"], np.r_[3:9] / 100, np.r_[3:9] / 10),
    ):
        assert unix_s(file, held.get_timestamps()) - START_S == near(times_s)
        assert held.data[:] == near(values)
    assert set(behaviour["Position"].spatial_series) == {"track_0", "track_1"}


def test_video_is_linked(run, file):
    video = file.acquisition["video_camera1"]
    assert list(video.external_file) == [f"../run/{video_path(frame)}" for frame in (0, 50)]
    assert list(video.starting_frame) == [0, 4]
    assert unix_s(file, video.timestamps) - START_S == near(np.r_[0:4, 50:54] / 100)


def test_movement_opens_tracks_heads_and_keypoints(run, result, file):
    poses = load_poses.from_nwb_file(result["file"]).position.squeeze()
    times_s = unix_s(file, poses.time) - START_S
    for part, name in (("tracked_point", "smoothed_estimates"), ("between_eyes", "heads")):
        wanted = np.full((len(times_s), 3), np.nan)
        for _, rows in csv(run, name).groupby("obj_id"):
            own = [np.interp(times_s, rows.frame / 100, rows[a], np.nan, np.nan) for a in "xyz"]
            wanted = np.fmax(wanted, np.transpose(own))
        assert np.isfinite(wanted[:, 0]).sum() >= 498
        assert poses.sel(keypoint=part).to_numpy() == near(wanted)
    tail = poses.sel(keypoint="tail").to_numpy()[:, 0]
    seen = np.isfinite(tail)
    assert tail[seen] == near(times_s[seen] / 10) and np.floor(times_s[seen] * 100).tolist() == [
        5,
        6,
    ]


def test_the_subject_and_the_session_have_their_own_fields(file):
    subject = file.subject
    assert (subject.age, subject.age__reference) == ("P5D", "gestational")
    assert (subject.weight, str(subject.date_of_birth.date())) == ("0.0005 g", "2023-11-09")
    assert (file.experimenter, file.lab) == (("Doe, Jo",), "Fish lab")
    assert file.institution == "A university"


def tracks_alone(folder, stretches, *, rate_hz=100, clock="movie", **manifest):
    """Live tracks with no detections. Each one's x is its time, and its y its number."""
    options = {"frame_rate_hz": 100, "clock": clock, "tracking_params": {}, "manifest": manifest}
    with RecordingWriter(folder, cameras=load_rig("flycave").camera_system, **options) as log:
        for obj_id, frames in enumerate(stretches):
            rows = [(obj_id, f, f / rate_hz, f / rate_hz, obj_id, *[0] * 13) for f in frames]
            log.add(TABLES["kalman_estimates"], rows)
    return folder


def test_short_tracks_share_poses_and_keep_their_times_on_a_drifting_clock(tmp_path):
    stretches = [np.r_[0:40, 50:90], np.r_[20:30], np.r_[100:120], np.r_[35:45]]
    result = export(tracks_alone(tmp_path / "run", stretches, rate_hz=99.7), tmp_path / "a.nwb")
    with pynwb.NWBHDF5IO(tmp_path / "a.nwb") as io:
        file = io.read()
        behaviour = file.processing["behavior"]
        for key, obj_ids in zip(result["poses"], ({0, 2}, {1, 3}), strict=True):
            poses = load_poses.from_nwb_file(file, pose_estimation_key=key).position.squeeze()
            x, y, _ = poses.to_numpy().T
            seen = np.isfinite(x)
            assert x[seen] == near(poses.time[seen]) and set(y[seen]) == obj_ids
            assert (behaviour[f"{key}_obj_id"].data[:][seen] == y[seen]).all()
            assert seen.sum() >= sum(len(stretches[each]) - 2 for each in obj_ids)
            assert not seen[45:50].any()
        assert "live, unsmoothed" in behaviour["Position"]["track_0"].description
        assert (
            "could not be smoothed" in file.notes and "smoothed_estimates" not in file.acquisition
        )


def test_a_track_in_which_the_clock_was_set_is_named(tmp_path):
    result = export(tracks_alone(tmp_path / "run", [[0, 1, 2, 10**11]]), tmp_path / "a.nwb")
    assert result["poses"] == [] and "jumps within track 0" in " ".join(result["notes"])


@pytest.mark.slow
def test_memory_does_not_grow_with_the_recording(tmp_path):
    def peak_kb(trials):
        folder = make_up(tmp_path / str(trials), trials, slot_s=2)
        script = (
            "import pathlib, sys; from freemovr_analysis.export import export\n"
            "export(sys.argv[1], pathlib.Path(sys.argv[1] + '.nwb'))\n"
            "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
        )
        return int(subprocess.check_output([sys.executable, "-c", script, folder]))

    assert peak_kb(1200) < 1.25 * peak_kb(300)


def test_an_undated_clock_says_which_date_it_took(tmp_path, freemovr):
    (source := tmp_path / "old.braid").mkdir()
    (source / "braid_metadata.yml").write_text("original_recording_time: 2021-03-04T05:06:07Z")
    packed = shutil.make_archive(tmp_path / "old", "zip", source)
    run = tracks_alone(tmp_path / "run", [range(5)], input=[packed])

    def started(name, notes):
        with h5py.File(tmp_path / name) as file:
            assert notes[0].startswith("The clock has no date")
            assert notes[0] in file["general/notes"].asstr()[()]
            return datetime.fromisoformat(file["session_start_time"].asstr()[()])

    notes = export(run, tmp_path / "a.nwb")["notes"]
    assert started("a.nwb", notes) == datetime(2021, 3, 4, 5, 6, 7, tzinfo=UTC)
    assert "old.zip" in notes[0]
    assert all(word in notes[-1] for word in ("species=", "--experimenter", "--institution"))
    (tmp_path / "old.zip").unlink()
    assert "NOT when it was filmed" in export(run, tmp_path / "b.h5")["notes"][0]
    options = ("--start", "2020-01-02T03:04+01:00", "--institution", "X", "--json")
    notes = json.loads(freemovr("export", run, tmp_path / "c.nwb", *options).stdout)["notes"]
    assert started("c.nwb", notes) == datetime(2020, 1, 2, 2, 4, tzinfo=UTC)
    assert "--institution" not in notes[-1]


def test_a_quick_simulation_says_so_and_tracks_that_touch_stay_apart(tmp_path):
    run = tracks_alone(tmp_path / "run", [range(7), range(7, 9)], clock="simulated", quick=True)
    assert "quick simulation" in export(run, tmp_path / "a.nwb")["notes"][0]
    with pynwb.NWBHDF5IO(tmp_path / "a.nwb") as io:
        file = io.read()
        assert "quick simulation" in file.session_description
        for key, frames in (("PoseEstimation", np.r_[:7]), ("PoseEstimation_2", np.r_[7:9])):
            poses = load_poses.from_nwb_file(file, pose_estimation_key=key).position.dropna("time")
            assert poses.sel(space="x").squeeze().to_numpy().tolist() == (frames / 100).tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"session": {"start": "2020-01-01"}}, "Drop --start"),
        ({"subject": {"date_of_birth": "May"}}, "date_of_birth=2026-10-31"),
        ({"subject": {"date_of_birth": "2024-01-01"}}, "after the recording"),
    ],
)
def test_a_fact_that_cannot_be_is_refused(run, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        export(run, tmp_path / "a.nwb", **options)
