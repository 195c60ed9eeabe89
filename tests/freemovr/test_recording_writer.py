import csv
import gzip
import json
import os
import resource
import shutil
import subprocess
import sys
import threading
import zlib
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from freemovr import InputError, Recording, load_rig
from freemovr.errors import FreemoVRError
from freemovr.observations import Tracks, blank_estimates
from freemovr.recording import RecordingWriter
from freemovr.recording import writer as writing
from freemovr.recording.catalogue import TABLES, describe_table, table_for, table_key
from freemovr.tables.formulas import guarded, unguarded
from freemovr.tables.table import Column, Table
from support.old_recordings import as_released
from support.waiting import wait_until

AWKWARD = 'a "quote", a comma,\na line and =1+1 <b>é</b>'


def writer(folder, **options):
    cameras = load_rig("flycave").camera_system
    return RecordingWriter(
        folder, cameras=cameras, frame_rate_hz=100, clock="wall", tracking_params={}, **options
    )


def tracks(frame):
    estimates = blank_estimates(1)
    estimates["obj_id"], estimates["position_m"] = 7, (0.1, 1 / 3, frame)
    return Tracks(frame, 1.8e9 + frame / 100, "wall", estimates)


NOTES = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", "'=1", "''=1", "'tis", "+/+", "-3.5", "a=b", ""]


def test_a_note_is_no_formula_in_a_spreadsheet_and_reads_back_as_typed(tmp_path):
    with writer(tmp_path) as log:
        for note in NOTES:
            log.add_event(-1.0, "=operator", "info", note)
    with (tmp_path / "events.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["message"] for row in rows] == [f"'{note}" for note in NOTES[:7]] + NOTES[7:]
    assert (rows[0]["time_s"], rows[0]["source"]) == ("-1.0", "'=operator")
    assert Recording(tmp_path)["events"].message.tolist() == NOTES


@pytest.mark.parametrize(
    "note", ["++ strong", "--A1", "+-A1", "+$A$1", '-"a"', "+'x'!A1", "-.5*2", "-{1}", "\n=1"]
)
def test_a_sign_before_any_operand_is_guarded(note):
    assert guarded(note) == f"'{note}"


def test_a_table_that_is_saved_over_during_a_run_is_not_vouched_for(tmp_path):
    """An editor puts a new file in its place, and the later rows never reach that."""
    path = tmp_path / "events.csv"
    with writer(tmp_path) as log:
        log.add_event(1.0, "operator", "info", "first")
        wait_until(lambda: path.exists() and "first" in path.read_text())
        (tmp_path / "saved").write_bytes(path.read_bytes())
        (tmp_path / "saved").replace(path)
        log.add_event(2.0, "operator", "info", "second")
    with pytest.warns(UserWarning, match="events.csv has lost its end"):
        Recording(tmp_path)["events"]


def test_a_table_that_a_spreadsheet_has_rounded_is_not_only_called_cut(tmp_path):
    with writer(tmp_path) as log:
        log.add_event(1800000000.123456, "operator", "info", "note")
    path = tmp_path / "events.csv"
    path.write_text(path.read_text().replace(".123456", ""))
    with pytest.warns(UserWarning, match="or a spreadsheet has saved it"):
        assert Recording(tmp_path)["events"].message.tolist() == ["note"]


def test_a_bag_may_be_packed_or_left_behind(tmp_path):
    with writer(tmp_path):
        (tmp_path / "topics.bag").write_bytes(bytes(100))
    (tmp_path / "topics.bag").write_bytes(bytes(10))
    assert not Recording(tmp_path).damage()
    (tmp_path / "topics.bag").unlink()
    assert not Recording(tmp_path).damage()


@given(st.text("'=+-@1.A \t/"))
def test_the_guard_is_undone_exactly(text):
    assert unguarded(guarded(text)) == text and not guarded(text).startswith(("=", "@", "\t"))


def test_an_older_recordings_notes_read_back_as_typed_even_once_it_is_carried_on(tmp_path):
    writer(tmp_path).close()
    lines = ["time_s,source,level,message", *(f"0,operator,info,{note}" for note in NOTES), ""]
    (as_released(tmp_path) / "events.csv").write_text("\n".join(lines))
    with RecordingWriter.reopen(tmp_path) as log:
        for note in NOTES:
            log.add_event(1.0, "operator", "info", note)
    assert Recording(tmp_path)["events"].message.tolist() == 2 * NOTES


def frames_in(folder):
    """By zlib alone, which checks the checksum. Braid needs a single gzip member."""
    stream = zlib.decompressobj(wbits=31)
    text = stream.decompress((folder / "kalman_estimates.csv.gz").read_bytes()).decode()
    assert stream.eof and not stream.unused_data
    return [int(row["frame"]) for row in csv.DictReader(text.splitlines())]


@contextmanager
def files_limited_to(size):
    """The kernel then cuts writes short and fails them, as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.fixture(autouse=True)
def quick_flushes(monkeypatch):
    monkeypatch.setattr(writing, "FLUSH_INTERVAL_S", 0.05)


def test_other_programs_read_every_bit_and_every_word(tmp_path):
    with writer(tmp_path) as recording:
        recording.add_tracks(tracks(3))
        recording.add_event(1.5, "user", "info", AWKWARD)
    with gzip.open(tmp_path / "kalman_estimates.csv.gz", "rt") as file:
        [row] = csv.DictReader(file)
    assert (row["obj_id"], float(row["y"]), float(row["timestamp"])) == ("7", 1 / 3, 1.8e9 + 0.03)
    with (tmp_path / "events.csv").open(newline="") as file:
        assert [row["message"] for row in csv.DictReader(file)] == [AWKWARD]
    assert Recording(tmp_path).manifest["complete"]


def test_a_recording_that_was_never_closed_opens_with_its_rows(tmp_path):
    with writer(tmp_path / "live") as recording:
        for frame in range(50):
            recording.add_tracks(tracks(frame))
        wait_until(lambda: len(Recording(tmp_path / "live")["kalman_estimates"]) == 50)
        crashed = Recording(shutil.copytree(tmp_path / "live", tmp_path / "crashed"))
    assert not crashed.manifest["complete"]
    assert np.array_equal(crashed["kalman_estimates"].z, range(50))


def test_nothing_is_overwritten(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="exists already"):
        writer(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


KILLED = """
import sys, time
from pathlib import Path
from freemovr.recording import RecordingWriter
from freemovr.tables.braid_tables import ESTIMATES
recording = RecordingWriter.reopen(Path(sys.argv[1]))
for frame in range(1, 10**6):
    recording.add(ESTIMATES, [(7, frame, *[frame / 7] * (len(ESTIMATES.columns) - 2))])
    time.sleep(0.001)
"""


def test_it_appends_after_a_kill_but_never_beside_another_writer(tmp_path):
    with writer(tmp_path) as recording:
        recording.add_tracks(tracks(0))
    (tmp_path / "smoothed_estimates.csv.gz").write_bytes(b"")
    with subprocess.Popen([sys.executable, "-c", KILLED, tmp_path]) as process:
        try:
            wait_until(lambda: (tmp_path / "kalman_estimates.csv.gz").stat().st_size > 2000)
            with pytest.raises(InputError, match="still being recorded"):
                RecordingWriter.reopen(tmp_path)
        finally:
            process.kill()
    before = Recording(tmp_path)
    saved = before["kalman_estimates"].frame.tolist()
    assert not before.manifest["complete"] and "smoothed_estimates" not in before.tables
    assert saved == list(range(len(saved)))
    with RecordingWriter.reopen(tmp_path) as recording:
        recording.add_tracks(tracks(10**7))
    assert frames_in(tmp_path) == [*saved, 10**7]
    assert len(Recording(tmp_path).manifest["reopened"]) == 2


@pytest.mark.parametrize("padding", [b"", bytes(4096)])
@pytest.mark.parametrize("share", [0, 0.002, 0.3, 0.71, 0.999, 1])
def test_it_appends_to_files_torn_anywhere(tmp_path, share, padding):
    with writer(tmp_path) as recording:
        for frame in range(300):
            recording.add_tracks(tracks(frame))
            recording.add_event(frame, "user", "info", AWKWARD)
    recording.manifest["complete"] = False
    (tmp_path / "manifest.json").write_text(json.dumps(recording.manifest))
    for name in ("kalman_estimates.csv.gz", "events.csv"):
        data = (tmp_path / name).read_bytes()
        (tmp_path / name).write_bytes(data[: int(share * len(data))] + padding)
    with RecordingWriter.reopen(tmp_path) as recording:
        recording.add_tracks(tracks(999))
        recording.add_event(999, "user", "info", AWKWARD)
    *old, new = frames_in(tmp_path)
    assert (old, new) == (list(range(len(old))), 999) and len(old) >= 300 * share - 30
    with (tmp_path / "events.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["message"] for row in rows} == {AWKWARD} and len(rows) >= 300 * share - 3


def test_a_live_writer_outlasts_a_full_disk_and_counts_what_it_loses(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "MAX_WAITING_BYTES", 3000)
    with writer(tmp_path, live=True) as recording:
        with files_limited_to(2000):
            for frame in range(1000):
                recording.add_tracks(tracks(frame))
            wait_until(lambda: recording.trouble)
            assert "Free space" in recording.trouble
            recording.add_event(0, "user", "info", "x" * 2500)
            for frame in range(1000, 1100):
                recording.add_tracks(tracks(frame))
            recording.add_disturbance(0, 0, "written last")
            wait_until((tmp_path / "disturbances.csv").exists)
        wait_until(lambda: not recording.trouble)
        recording.add_tracks(tracks(1100))
    kept, manifest = frames_in(tmp_path), Recording(tmp_path).manifest
    assert kept == [*range(len(kept) - 1), 1100] and len(kept) < 1100
    assert manifest["lost_rows"] == {"kalman_estimates": 1101 - len(kept)}
    assert manifest["complete"] and len(Recording(tmp_path)["events"]) == 1


def test_a_live_writer_never_waits_for_a_disk_that_hangs(tmp_path, monkeypatch):
    hung, freed = threading.Event(), threading.Event()
    monkeypatch.setattr(writing, "MAX_PENDING", 30)  # ten frames, of three tables
    monkeypatch.setattr(writing, "SLOW_S", 0.1)
    with writer(tmp_path, live=True) as recording:
        monkeypatch.setattr(os, "fdatasync", lambda _: (hung.set(), freed.wait(60)))
        recording.add_tracks(tracks(0))
        assert hung.wait(60)
        for frame in range(1, 100):
            recording.add_tracks(tracks(frame))
        recording.add_disturbance(0, 1, "kept")
        wait_until(lambda: "saved nothing" in (recording.trouble or ""))
        freed.set()
    assert 10 <= len(frames_in(tmp_path)) == 100 - recording.lost_rows["kalman_estimates"] <= 12
    assert Recording(tmp_path)["disturbances"].reason.tolist() == ["kept"]


def test_any_other_writer_stops_at_a_full_disk(tmp_path):
    recording = writer(tmp_path)
    with files_limited_to(2000), pytest.raises(FreemoVRError, match="Free space"), recording:
        for frame in range(1000):
            recording.add_tracks(tracks(frame))
    assert not Recording(tmp_path).manifest["complete"]
    assert len(frames_in(tmp_path)) < 1000


LEGS = Table(
    "legs.csv.gz", "Legs.", (Column("leg", str, "", "which"), Column("angle", float, "rad", "bend"))
)


def test_a_plugin_has_tables_of_its_own(tmp_path):
    assert table_for(table_key(LEGS)) == LEGS
    assert table_for(table_key(TABLES["frames"])) is TABLES["frames"]
    with writer(tmp_path) as recording:
        recording.add(LEGS, [(AWKWARD, 0.5)])
        for table, row, message in (
            (LEGS, ["left"], "one for each of its 2 columns"),
            (Table("legs.csv", "", LEGS.columns), ["left", 1], "Two tables are named"),
            (Table("frames.csv", "", LEGS.columns), ["left", 1], "has a table of that name"),
            (Table("../legs2.csv", "", LEGS.columns), ["left", 1], "Name it with a-z"),
        ):
            with pytest.raises(InputError, match=message):
                recording.add(table, [row])
    assert Recording(tmp_path)["legs"].to_dict("records") == [{"leg": AWKWARD, "angle": 0.5}]
    assert Recording(tmp_path).catalogue["legs"] == LEGS


OUR_HEAD = (7, 0, 0.1, 0.2, 0.3, 0, 0, 0, 1, 0, 0, 0, 2, 1, 0)


@pytest.mark.parametrize("file", ["heads.csv", "heads.csv.gz"])
@pytest.mark.parametrize("order", [1, -1])
def test_a_plugins_table_may_have_a_name_that_we_took_later(tmp_path, file, order):
    theirs = table_for(table_key(Table(file, "Theirs.", LEGS.columns)))
    with writer(tmp_path) as recording:
        for table, row in [(theirs, ("left", 0.5)), (TABLES["heads"], OUR_HEAD)][::order]:
            recording.add(table, [row])
    with RecordingWriter.reopen(tmp_path) as recording:
        recording.add(theirs, [("right", 1.5)])
    opened = Recording(tmp_path)
    assert opened["heads"].angle.tolist() == opened[theirs].angle.tolist() == [0.5, 1.5]
    assert opened["freemovr_heads"].y.tolist() == opened[TABLES["heads"]].y.tolist() == [0.2]
    assert gzip.decompress((tmp_path / "heads.csv.gz").read_bytes()).startswith(b"obj_id,frame,x")


def test_an_older_recording_keeps_its_plugins_table_of_heads(tmp_path):
    theirs = Table("heads.csv.gz", "Theirs.", LEGS.columns)
    with writer(tmp_path) as recording:
        recording.update_manifest(tables=[describe_table(theirs)])
    (tmp_path / theirs.file).write_bytes(gzip.compress(b"leg,angle\nleft,0.5\n"))
    opened = Recording(tmp_path)
    assert opened["heads"].angle.tolist() == [0.5] and opened[TABLES["heads"]].empty
    with RecordingWriter.reopen(tmp_path) as recording:
        recording.add(TABLES["heads"], [OUR_HEAD])
        recording.add(theirs, [("right", 1.5)])
    opened = Recording(tmp_path)
    assert opened["heads"].angle.tolist() == [0.5, 1.5]
    assert opened[TABLES["heads"]].y.tolist() == [0.2]


def test_results_that_a_restarted_experiment_sends_again_are_written_once(tmp_path):
    def trial(number, reason):
        return (number, 0, "a", 1, 0.0, 0, -1, "{}", 1.0, 9, reason, True)

    with writer(tmp_path / "run", live=True) as log:
        for last in (0, 1):
            log.add(TABLES["trials"], [trial(n, f"sent {last}") for n in range(last + 1)])
            log.add(TABLES["measures"], [(0, name, 1.0, "", "", 0.0) for name in "ab"])
    recording = Recording(tmp_path / "run")
    assert recording["trials"].reason.tolist() == ["sent 0", "sent 1"]
    assert recording["measures"].name.tolist() == ["a", "b"]
