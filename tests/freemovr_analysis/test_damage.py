"""A recording whose files are cut, removed or changed, and then restored."""

import gzip
import hashlib
import itertools
import json
import shutil
import warnings
import zipfile

import h5py
import numpy as np
import pandas as pd
import pytest

from flydra_tracker import smooth_recording, smoother
from freemovr import Recording
from freemovr.errors import DamageWarning, FreemoVRError
from freemovr.formats import read_tracks
from freemovr.recording import RecordingWriter, assets, inventory
from freemovr_analysis import write_report
from freemovr_analysis.export import export
from support.in_process import freemovr_here
from support.manual import cli
from support.old_recordings import as_released
from support.rigs import changed_rig

SMOOTHED = "smoothed_estimates.csv.gz"
COMMANDS = {
    "report": "report run --out out/report.html",
    "parquet": "export run out/a.parquet",
    "trials": "export run out/a.parquet --table trials",
    "h5": "export run out/a.h5",
    "nwb": "export run out/a.nwb",
    "braidz": "export run out/a.braidz",
    "replay": "replay run --out out --seconds 0.1",
    "study": "study run --out out",
    "track": "track run --out out --smooth",
    "track video": "track run/video --out out",
    "align": "align run times.txt",
}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    home = tmp_path_factory.mktemp("original")
    pulses = {"width_s": 0.01, "interval_s": [0.03, 0.12]}
    rig = changed_rig(home / "rig", "walking", keep_displays=1, sync_pulses=pulses)
    words = "--experiment virtual_post --animal wanderer --seconds 1.2 --video all --out run"
    freemovr_here("simulate", rig, *words.split(), "--set", "trial_s=0.4", cwd=home)
    np.savetxt(home / "times.txt", Recording(home / "run")["sync_pulses"].time_s + 5)
    return home


@pytest.fixture
def run(original, tmp_path, monkeypatch):
    shutil.copytree(original, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path / "run"


def halve(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def content(path):
    match path.suffix:
        case ".parquet":
            return pd.read_parquet(path).to_csv()
        case ".h5":
            with h5py.File(path) as file:
                return file["trajectories"][:].tobytes()
        case ".nwb":
            with h5py.File(path) as file:
                found = []
                file.visititems(lambda name, item: found.append((name, getattr(item, "shape", 0))))
                return found
        case ".braidz":
            with zipfile.ZipFile(path) as packed:
                return {
                    name: packed.read(name) for name in packed.namelist() if SMOOTHED not in name
                }
        case ".csv" | ".png" if path.name != "textlog.csv":
            return path.read_bytes()
        case ".gz" if path.parent.name == "live":  # a plain copy, which may be of the cut file
            return path.read_bytes()
        case ".gz" if "estimates" in path.name:
            return gzip.decompress(path.read_bytes())


def outcome(command, home, capsys):
    """All that it gives, and all that it warns of."""
    shutil.rmtree(home / "out", ignore_errors=True)
    shutil.rmtree(home / "run/alignments", ignore_errors=True)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DamageWarning)
        try:
            cli().main([*COMMANDS[command].split(), "--json"], standalone_mode=False)
        except FreemoVRError as error:
            return None, " ".join([str(error), *(str(each.message) for each in caught)])
    printed = json.loads(capsys.readouterr().out)
    files = {path: content(path) for path in (home / "out").rglob("*")}
    said = [printed.get(key) for key in ("alerts", "warnings", "notes")]
    return (printed, files), str(said)


@pytest.mark.parametrize("every_command", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_each_file_cut_or_removed_gives_the_intact_result_or_is_named(run, capsys, every_command):
    """In the short version, each harm meets one command, and the slow ones come only once."""
    rng, home = np.random.default_rng(24), run.parent
    intact = {command: outcome(command, home, capsys) for command in COMMANDS}
    assert all(result for result, _ in intact.values())
    quick = ["parquet", "h5", "braidz", "track", "align"]
    order = itertools.chain(rng.permutation(list(COMMANDS)).tolist(), itertools.cycle(quick))
    paths = sorted(p for p in run.rglob("*") if p.is_file() and p.parent.name != "alignments")
    assert {SMOOTHED, "trials.csv", "rig.yaml", "virtual_post.py"} < {path.name for path in paths}
    for path in paths:
        whole = path.read_bytes()
        # Half of the time after a whole row, which leaves nothing torn to see.
        cut = whole[: rng.integers(len(whole) - 1)]
        for harmed in (cut[: cut.rfind(b"\n") + 1] if rng.random() < 0.5 else cut, None):
            for command in COMMANDS if every_command else [next(order)]:
                if rng.random() < 0.5 and SMOOTHED not in path.name:
                    (run / SMOOTHED).unlink(missing_ok=True)  # so that it is made from the harm
                path.unlink(missing_ok=True) if harmed is None else path.write_bytes(harmed)
                result, said = outcome(command, home, capsys)
                assert result == intact[command][0] or path.name in said, (path, command, said)
        path.write_bytes(whole)
        for command in COMMANDS if every_command else ["h5"]:
            assert outcome(command, home, capsys) == intact[command], (path, command)
    for command in COMMANDS:
        assert outcome(command, home, capsys) == intact[command], command


def tracks_of(run, name):
    result = export(run, run.with_name(f"{name}.parquet"))
    return pd.read_parquet(result["file"]), " ".join(result.get("alerts", ()))


@pytest.mark.parametrize("age", [lambda folder: folder, as_released])
@pytest.mark.parametrize("name", ["data2d_distorted.csv.gz", "kalman_estimates.csv.gz"])
def test_nothing_that_was_made_from_a_cut_table_is_kept(original, run, name, age):
    halve(age(run) / name)
    tracks, said = tracks_of(run, "cut")
    assert f"{name} has lost its end" in said and not (run / SMOOTHED).exists()
    truth = Recording(run)["truth"].set_index("frame").loc[tracks.frame]
    assert np.abs(tracks[["x", "y"]].to_numpy() - truth[["x", "y"]].to_numpy()).max() < 0.002
    with pytest.raises(FreemoVRError, match=name):
        smooth_recording(run)

    shutil.copy(original / "run" / name, run)
    tracks, said = tracks_of(run, "restored")
    assert not said and len(tracks) == len(Recording(original / "run")["kalman_estimates"])


def test_smoothed_tracks_of_unknown_making_are_made_again_and_then_kept(run, monkeypatch):
    right, _ = tracks_of(run, "right")
    lines = gzip.decompress((run / SMOOTHED).read_bytes()).splitlines(keepends=True)
    (as_released(run) / SMOOTHED).write_bytes(gzip.compress(b"".join(lines[:20])))
    with pytest.warns(UserWarning, match="smooth_recording"):
        assert len(Recording(run)["smoothed_estimates"]) == 19
    with zipfile.ZipFile(export(run, run.with_name("a.braidz"))["file"]) as packed:
        assert SMOOTHED not in packed.namelist()
    assert tracks_of(run, "again")[0].equals(right)

    monkeypatch.setattr(smoother, "_Smoother", None)
    assert tracks_of(shutil.copytree(run, run.with_name("copy")), "copied")[0].equals(right)


@pytest.mark.parametrize("age", [lambda folder: folder, as_released])
@pytest.mark.parametrize("name", ["trials.csv", "kalman_estimates.csv.gz"])
def test_a_missing_table_is_named_first_and_nothing_else_is_blamed(run, no_animation, name, age):
    (age(run) / name).unlink()
    summary = write_report(run)
    assert f"{name} is missing" in summary["in_short"]
    if name == "trials.csv":
        assert "No trial counted" not in summary["in_short"]
        assert "No result" not in (run / "report.html").read_text()
    assert not any(
        "lighting" in alert or "no trial started" in alert for alert in summary["alerts"]
    )


def test_trials_without_their_rig_have_no_grade(run, no_animation):
    (run / "rig/rig.yaml").unlink()
    summary = write_report(run)
    assert "rig.yaml is missing" in summary["in_short"]
    assert summary["grades"]["unknown"] == len(Recording(run)["trials"]) > 0


def test_the_command_line_says_it_once_and_plainly(run, freemovr):
    (run / "trials.csv").unlink()
    said = freemovr("export", "run", "a.h5").stderr
    assert said.count("trials.csv") == 1
    assert said.startswith("Warning: run/trials.csv is missing. Restore it from a copy.\n")


def test_the_list_has_every_files_true_size_and_hash(run):
    listed = json.loads((run / "manifest.json").read_text())["contents"]
    files = {str(path.relative_to(run)): path for path in run.rglob("*") if path.is_file()}
    assert set(listed) == set(files) - {"manifest.json"}
    for name, entry in listed.items():
        data = files[name].read_bytes()
        hashed = {} if name.startswith("video/") else {"sha256": hashlib.sha256(data).hexdigest()}
        assert entry == {"size": len(data), **hashed}


def test_a_changed_digit_is_noticed_and_a_large_file_is_read_only_once(run, monkeypatch):
    monkeypatch.setattr(inventory, "_REMEMBERED_BYTES", 0)
    assert not Recording(run).damage()
    with monkeypatch.context() as patch:
        patch.setattr(assets, "_sha256", None)
        assert not Recording(run).damage()
    (run / "truth.csv").write_text((run / "truth.csv").read_text().replace("7", "8", 1))
    with pytest.warns(DamageWarning, match="truth.csv has changed"):
        Recording(run)["truth"]


def test_a_run_that_was_cut_off_names_a_lost_table_even_once_it_is_carried_on(run):
    RecordingWriter.reopen(run).close(complete=False)
    assert not Recording(run).damage()
    (run / "trials.csv").unlink()
    with RecordingWriter.reopen(run) as writer:
        writer.add_event(9.0, "operator", "info", "back")
    [said] = Recording(run).damage()
    assert "trials.csv is missing" in said
    text = (run / "events.csv").read_bytes()
    assert writer.manifest["contents"]["events.csv"]["sha256"] == hashlib.sha256(text).hexdigest()


def test_what_others_put_into_a_running_recording_is_not_vouched_for(run):
    with RecordingWriter.reopen(run):
        smooth_recording(run)
        (run / "my notes.csv").write_text("a")
    assert not {SMOOTHED, "my notes.csv"} & set(Recording(run).contents)


def test_tracking_again_or_packing_neither_hides_damage_nor_invents_it(run):
    freemovr_here("track", run, "--out", "sound", "--smooth")
    shutil.unpack_archive(export("sound", run.with_name("a.braidz"))["file"], "unpacked", "zip")
    for folder in ("sound", "sound/live", "unpacked"):
        assert not Recording(folder).damage()
    assert Recording("unpacked").is_smoothed
    assert not Recording(as_released(run.with_name("sound")) / "live").damage()

    halve(run / "measures.csv")
    freemovr_here("track", run, "--out", "again")
    assert "measures.csv has lost its end" in tracks_of(run.with_name("again"), "b")[1]


def test_a_cut_path_for_an_animal_to_replay_is_named(run):
    halve(run / "kalman_estimates.csv.gz")
    with pytest.warns(DamageWarning, match="kalman_estimates.csv.gz is cut short"):
        read_tracks(run)
