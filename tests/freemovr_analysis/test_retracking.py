"""A simulated run whose cameras stood 3 mm from their calibration, tracked again and replayed."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import av
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

from flydra_tracker import track_matching
from freemovr import Column, InputError, Recording, Table, load_rig
from freemovr.formats.cameras import read_cameras, write_cameras
from freemovr.recording import RecordingWriter
from freemovr.recording.assets import file_sha256, files_under
from freemovr.tables.braid_tables import ASSOCIATIONS, DETECTIONS, ESTIMATES
from freemovr.video.reader import SavedVideo
from freemovr_analysis import Replay, Study
from freemovr_analysis.replay.mp4 import saved_as_mp4
from freemovr_analysis.replay.views import ARENA, BODY, HEAD, views
from freemovr_rig.resuming import require_same_run
from support.in_process import freemovr_here as freemovr
from support.rigs import changed_rig

PLUGIN = """
from freemovr import Experiment
from freemovr_plugins.worlds import Post

class Brief(Experiment):
    trial_s = 0.9
    rest_s = 0.1

    def start(self, trial):
        trial.show(Post(x_m=0.03, y_m=0.0, base_z_m=0.0, diameter_m=0.004, height_m=0.05))

    def step(self, trial, animal):
        trial.log(x_m=animal.position_m[0])
"""
POST_M = (0.03, 0.0)
NOTES = Table(
    "notes.csv", "Mine.", (Column("time_s", float, "s", ""), Column("obj_id", int, "", ""))
)


def write_moved(path, cameras, scale=1.0, shift_m=(0, 0, 0), turn_deg=0):
    old_from_new = np.eye(4)
    old_from_new[:3, :3] = Rotation.from_euler("z", turn_deg, degrees=True).as_matrix() / scale
    old_from_new[:3, 3] = np.negative(shift_m)
    moved = (replace(camera, matrix=camera.matrix @ old_from_new) for camera in cameras)
    write_cameras(replace(cameras, cameras=tuple(moved)), path)
    return path


def hashes(folder):
    return {path: file_sha256(path) for path in files_under(folder)}


def track(source, out, *options):
    return json.loads(freemovr("track", source, "--out", out, "--json", *options).stdout)


def edit(folder, name, change):
    recording = Recording(folder)
    change(recording[name]).to_csv(
        folder / recording.catalogue[name].file, index=False, na_rep="NaN"
    )


def graded(folder):
    with Study(folder) as study:
        return study.graded_trials(), pd.concat(study.fidelity())


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    home = tmp_path_factory.mktemp("retracking")
    sections = {"simulation": {"true_cameras": "true.xml"}, "rendering": {"cube_px": 128}}
    rig = changed_rig(home / "rig", "walking", **sections)
    write_moved(home / "rig/true.xml", read_cameras(home / "rig/cameras.xml"), 1, (0, 0.003, 0))
    (home / "brief.py").write_text(PLUGIN)
    path = "points=[[0, -0.01, -0.02, 0.001], [3, -0.025, 0.02, 0.001]]"
    chosen = "--experiment", home / "brief.py", "--animal", "waypoints", "--animal-set", path
    freemovr("simulate", rig, *chosen, "--seconds", 3, "--video", "all", "--out", home / "run")
    with RecordingWriter.reopen(home / "run") as writer:
        writer.add(NOTES, [(0.5, 1), (1.5, 1), (2.9, 1), (2.9, -1)])
    (home / "run/alignments").mkdir()
    (home / "run/alignments/readme.txt").write_text("kept")
    (home / "run/report.html").write_text("out of date")
    return home / "run"


@pytest.fixture(scope="module")
def corrected(original):
    before, out = hashes(original), original.with_name("corrected")
    result = track(original, out, "--calibration", original.with_name("rig") / "true.xml")
    assert hashes(original) == before
    return out, result


def test_with_the_true_cameras_a_run_that_looked_good_shows_its_error(
    original, corrected, tmp_path
):
    before, frames_before = graded(shutil.copytree(original, tmp_path / "copy"))
    after, frames = graded(corrected[0])
    true_mm = 1e3 * frames.groupby("trial").true_error_m.quantile(0.95)[after.trial]
    assert len(after) == 3 and before.error_p95_mm[1:].max() < 0.5 and true_mm.min() > 2.5
    assert after.error_p95_mm.tolist() == pytest.approx(true_mm.tolist(), rel=0.1)
    history = ["display_s", "from_head", "trial", "true_error_m"]
    assert frames[history].equals(frames_before[history]) and frames.from_head.mean() > 0.5


def test_all_of_the_experiment_comes_too_and_is_said_to(original, corrected):
    (out, result), old = corrected, Recording(original)
    new = Recording(out)
    assert set(new.tables) >= {*old.tables, "track_matches"}
    for name in ("frames", "trials", "trial_values", "world_states", "tracker_timing", "notes"):
        assert name in result["carried"] and new[name].equals(old[name])
    assert result["not_carried"] == ["report.html"] and (out / "alignments/readme.txt").exists()
    assert (out / "video").resolve() == (original / "video").resolve()
    assert result["calibration_shift_mm"] == pytest.approx(3) == result["track_shift_mm"]
    assert "by up to 3.0 mm" in result["warnings"][0] and "live tracks" in result["not_redone"]
    assert new["events"].message.tolist() == [*old["events"].message, *result["warnings"]]
    said = new.manifest["retracked"]
    assert said["source"] == str(original) and said["unmatched_trials"] == []
    assert said["original"] == {key: old.manifest[key] for key in ("created", "computer", "plan")}
    with Study(original) as first, Study(out) as second:
        assert second.run_identifier == first.identifier != second.identifier
    with pytest.raises(InputError, match="was tracked again"):
        require_same_run(out, None, None)


def test_its_video_is_tracked_again_with_the_newer_cameras(original, corrected, tmp_path):
    result = track(corrected[0] / "video", tmp_path / "out", "--threshold", 20)
    assert result["track_shift_mm"] == pytest.approx(3, abs=0.1), "from the live tracks"
    again = Recording(tmp_path / "out")
    assert again.manifest["retracked"]["source"] == str(original)
    assert again["track_matches"].shared_blobs.sum() > 550 and not result["unmatched_trials"]


def test_tracks_that_split_or_vanish(original, tmp_path):
    """The animal is hidden from 0.3 s to 0.7 s, and from 1.9 s on. Its live number was 7."""

    def hide(rows):
        hidden = rows.frame.between(30, 69) | (rows.frame >= 190)
        return rows.assign(x=rows.x.mask(hidden), y=rows.y.mask(hidden))

    source = shutil.copytree(original, tmp_path / "source")
    edit(source, "data2d_distorted", hide)
    edit(source, "shapes", lambda rows: rows[~rows.frame.between(30, 69) & (rows.frame < 190)])
    for name in (tables := Recording(source)).tables:
        kinds = {column.name: column.kind for column in tables.catalogue[name].columns}
        numbers = {key: {1: 7} for key in ("obj_id", "focal_id") if key in kinds}
        flags = {key: int for key, kind in kinds.items() if kind is bool}
        if numbers:
            edit(source, name, lambda rows, n=numbers, f=flags: rows.replace(n).astype(f))
    result = track(source, tmp_path / "out")
    new = Recording(tmp_path / "out")
    assert new["track_matches"][["live_id", "obj_id"]].to_numpy().tolist() == [[7, 1], [7, 2]]
    assert result["unmatched_trials"] == [0, 2] and "2 (100%)" in result["warnings"][-1]
    assert new["notes"].obj_id.tolist()[1:] == [2, 2, -1]
    frames = new["frames"].query("track_frame > 0")
    assert set(frames.focal_id[frames.track_frame < 30]) == {1}
    assert set(frames.focal_id[frames.track_frame.between(75, 189)]) == {2}
    with Study(new.folder) as study:
        assert [each[0] for each in study.showings.tracks_of(study.trials.iloc[0])] == [1, 2]
        assert study.delivery.grades.error_p95_mm.isna().tolist() == [False, False, True]
        assert study.delivery.grades.grade[2] != "good"
        drawn = pd.concat(study.fidelity()).from_head
    assert drawn.equals(graded(source)[1].from_head), "though no head is seen now"


def test_a_hole_in_a_track_that_keeps_its_number_is_no_match(original, tmp_path):
    source = shutil.copytree(original, tmp_path / "source")
    edit(source, "data2d_distorted", lambda r: r.assign(x=r.x.mask(r.frame.between(110, 189))))
    edit(source, "shapes", lambda rows: rows[~rows.frame.between(110, 189)])
    rig = changed_rig(tmp_path / "rig", "walking", tracker={"animals": 1})
    assert track(source, tmp_path / "out", "--rig", rig)["unmatched_trials"] == [1]
    assert Recording(tmp_path / "out")["track_matches"].obj_id.tolist() == [1, 1]


def test_live_tracks_without_blobs_are_matched_by_distance(original, tmp_path):
    source = shutil.copytree(original, tmp_path / "source")
    (source / "data_association.csv.gz").unlink()
    assert track(source, tmp_path / "out")["unmatched_trials"] == []
    assert Recording(tmp_path / "out")["track_matches"].shared_blobs.tolist() == [0]


def test_frames_drawn_from_a_head_are_not_judged_without_one(original, tmp_path):
    source = shutil.copytree(original, tmp_path / "source")
    (source / "shapes.csv.gz").unlink()
    assert "no heads" in track(source, tmp_path / "out")["warnings"][-1]
    assert graded(tmp_path / "out")[0].error_p95_mm[1:].isna().all()


@pytest.mark.parametrize("change", [{"scale": 1.5}, {"turn_deg": 90}, {"shift_m": (0.02, 0, 0)}])
def test_another_frame_or_scale_does_not_get_the_experiment(original, tmp_path, change):
    cameras = write_moved(tmp_path / "other.xml", Recording(original).cameras, **change)
    result = track(original, tmp_path / "out", "--calibration", cameras)
    assert "WITHOUT the experiment" in " ".join(result["warnings"])
    assert Recording(tmp_path / "out").rig is None
    if "shift_m" in change:
        result = track(original, tmp_path / "forced", "--calibration", cameras, "--same-frame")
        assert result["track_shift_mm"] == pytest.approx(20)


def test_blobs_outweigh_distance_through_swaps_and_merges(tmp_path, monkeypatch):
    """Two animals 4 mm apart. The new calibration puts the first just where the second was."""

    def write(name, shift_m, number_of):
        cameras = load_rig("walking").camera_system
        options = {"frame_rate_hz": 100, "clock": "simulated", "tracking_params": {}}
        with RecordingWriter(tmp_path / name, cameras=cameras, **options) as log:
            for frame, animal in np.ndindex(60, 2):
                obj_id, time_s, x_m = (
                    number_of(frame, animal),
                    frame / 100,
                    0.004 * animal + shift_m,
                )
                log.add(ESTIMATES, [(obj_id, frame, time_s, x_m, *[0] * 14)])
                blob = (40 * animal, 0, 9, 0, 1, animal, 0, 0, 0)
                log.add(DETECTIONS, [(0, frame, time_s, time_s, *blob)])
                log.add(ASSOCIATIONS, [(obj_id, frame, 0, animal, 0)])
        return Recording(tmp_path / name)

    monkeypatch.setattr(track_matching, "_BLOCK_FRAMES", 7)
    live = write(
        "live", 0, lambda frame, animal: 10 + (animal + (frame >= 20)) % 2 + 5 * (frame >= 40)
    )
    new = write("new", 0.004, lambda frame, animal: 1 + animal)
    assert [row[:4] for row in track_matching.match_tracks(live, new, 0.003)] == [
        *((10, 1, 0, 19), (10, 2, 20, 39), (11, 2, 0, 19), (11, 1, 20, 39)),
        *((15, 2, 40, 59), (16, 1, 40, 59)),
    ]


def test_unsmoothed_tracks_are_not_empty_in_silence(original, tmp_path):
    raw = shutil.copytree(original, tmp_path / "raw", ignore=shutil.ignore_patterns("smoothed*"))
    reading = f"from freemovr import Recording; Recording({str(raw)!r})['smoothed_estimates']\n"
    done = subprocess.run([sys.executable, "-c", 2 * reading], capture_output=True, check=True)
    assert done.stderr.count(b"smooth_recording") == 2


def test_video_that_moved_with_the_original_says_where_it_was(corrected, tmp_path):
    folder = shutil.copytree(corrected[0], tmp_path / "copy", symlinks=True)
    (folder / "video").unlink()
    (folder / "video").symlink_to(tmp_path / "gone")
    (note,) = SavedVideo(Recording(folder)).notes
    assert f"a link to {tmp_path / 'gone'}" in note and "ln -sfn" in note


def post_azimuth_deg(panorama):
    """Of the black post, a little above the horizon."""
    height, width = panorama.shape[:2]
    columns = np.flatnonzero(panorama[round(0.42 * height)].max(1) < 20)
    return 180 - 360 * (columns.mean() + 0.5) / width


def test_the_views_turn_with_the_head(corrected, tmp_path):
    folder = corrected[0]
    head = Recording(folder)["true_heads"].set_index("frame").loc[150]
    x, y, _ = Rotation.from_quat(head[["qx", "qy", "qz", "qw"]].tolist()).apply((1, 0, 0))
    heading_deg = np.degrees(np.arctan2(y, x))
    bearing_deg = np.degrees(np.arctan2(POST_M[1] - head.y, POST_M[0] - head.x))
    assert heading_deg == pytest.approx(110, abs=15)
    headless = shutil.copytree(folder, tmp_path / "headless", symlinks=True)
    (headless / "heads.csv.gz").unlink()
    with Study(folder) as study, Study(headless) as without, Replay(folder) as replay:
        (fixed,) = views(study, replay, [1.5], 360)
        waiting, turned = views(study, replay, [0.03, 1.5], 360, follow_head=True)
        (by_body,) = views(without, replay, [1.5], 360, follow_head=True)
    assert post_azimuth_deg(fixed.intended) == pytest.approx(bearing_deg, abs=1)
    assert (waiting.facing, turned.facing, by_body.facing) == (ARENA, HEAD, BODY)
    for picture in (turned.intended, turned.delivered, by_body.intended):
        assert post_azimuth_deg(picture) == pytest.approx(bearing_deg - heading_deg, abs=5)


def test_replay_and_export_work_on_it(corrected, tmp_path):
    options = "--start-s", 0, "--seconds", 0.3, "--fps", 10, "--follow-head", "--json"
    result = json.loads(freemovr("replay", corrected[0], "--out", tmp_path / "r", *options).stdout)
    with av.open(result["mp4"]) as file:
        assert len(list(file.decode())) == result["frames"] > 1
    freemovr("export", corrected[0], tmp_path / "run.braidz")
    assert track(tmp_path / "run.braidz", tmp_path / "again")["tracks"] == 1


def test_the_mp4_is_of_the_kind_that_slides_take(tmp_path):
    pictures = [np.full((33, 51, 3), (200, 40 * step, 30), np.uint8) for step in range(5)]
    assert len(list(saved_as_mp4(tmp_path / "a.mp4", pictures, 12.5))) == 5
    data = (tmp_path / "a.mp4").read_bytes()
    assert data.index(b"moov") < data.index(b"mdat") and b"avc1" in data
    with av.open(tmp_path / "a.mp4") as file:
        stream = file.streams.video[0]
        codec = stream.codec_context
        assert (codec.pix_fmt, codec.width, codec.height) == ("yuv420p", 52, 34)
        assert stream.average_rate == 12.5
        read = [frame.to_ndarray(format="rgb24")[:33, :51] for frame in file.decode()]
    assert np.abs(np.array(read, float) - pictures).max() < 6
