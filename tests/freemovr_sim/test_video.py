"""A simulation's video, as a user saves, tracks, replays and reports it."""

import gzip
import json
import shlex
import shutil
from pathlib import Path

import av
import numpy as np
import pytest

from freemovr import Recording
from freemovr.recording import RecordingWriter
from freemovr.tables.video_tables import VIDEO_DROPS, VIDEO_FILES
from freemovr.video.reader import SavedVideo
from freemovr_analysis import Study
from freemovr_analysis.report.video import video as video_section
from support.in_process import freemovr_here as freemovr
from support.rigs import changed_rig
from support.saved_video import files_of, frames_by_file, played

CLIPPING = """
from freemovr import Experiment

class Clipping(Experiment):
    before_s: float = 0.2
    at_s: float = 0.3
    trial_s = 0.4
    rest_s = 0.7

    def step(self, trial, animal):
        if self.at_s <= trial.elapsed_s < self.at_s + 0.015:
            trial.save_clip(self.before_s, 0.1)
"""


def simulate(folder, *options, seconds=0.6, fails=False, **sections):
    rig = changed_rig(folder / "rig", "walking", rendering={"cube_px": 32}, **sections)
    (folder / "clipping.py").write_text(CLIPPING)
    chosen = ["--experiment", folder / "clipping.py", "--animal", "wanderer", "--seconds", seconds]
    out = folder / "run.braid"
    return out, freemovr("simulate", rig, *chosen, "--out", out, *options, fails=fails)


def table(folder, name):
    return gzip.decompress((folder / f"{name}.csv.gz").read_bytes())


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("whole"), "--video", "all")[0]


@pytest.fixture(scope="module")
def crops(tmp_path_factory):
    video = {"save": "trials", "crop_px": 48}
    return simulate(tmp_path_factory.mktemp("crops"), seconds=1.8, video=video)[0]


def test_tracking_lossless_video_gives_the_live_tracks_byte_for_byte(whole, tmp_path):
    assert not freemovr("track", whole / "video", "--out", tmp_path / "a").stderr.count("Warning")
    given = [*whole.glob("video/*"), "--calibration", whole / "calibration.xml"]
    freemovr("track", *given, "--out", tmp_path / "b")
    assert len(Recording(whole)["kalman_estimates"]) > 50
    for name in ("data2d_distorted", "kalman_estimates", "heads"):
        assert table(whole, name) == table(tmp_path / "a", name) == table(tmp_path / "b", name)


def test_tracking_the_recording_itself_still_takes_its_blobs(whole, tmp_path):
    freemovr("track", whole, "--out", tmp_path / "out")
    assert "images" not in Recording(tmp_path / "out").manifest


def test_clips_are_tracked_under_their_own_frames(tmp_path):
    out, _ = simulate(tmp_path, "--video", "clips", seconds=1.8, video={"quality": "compact"})
    clips = Recording(out)["clips"].groupby("trial").agg({"start_s": "min", "end_s": "max"})
    wanted = [[f for f in range(180) if a <= f / 100 <= b] for a, b in clips.to_numpy()]
    assert len(wanted) == 2 and frames_by_file(out / "video", "camera1") == wanted
    said = freemovr("track", out / "video", "--out", tmp_path / "out").stderr
    assert said.count("Warning") == 1 and "Only clips were saved" in said
    live, again = (Recording(each)["kalman_estimates"] for each in (out, tmp_path / "out"))
    both = again.merge(live, on=["frame", "timestamp"])
    assert set(both.frame) > {*wanted[0][10:], *wanted[1][10:]}
    assert np.median(np.hypot(both.x_x - both.x_y, both.y_x - both.y_y)) < 0.0003


def test_crops_hold_the_true_animal_through_every_trial(crops):
    recording = Recording(crops)
    truth, camera = recording["truth"].set_index("frame"), recording.cameras["camera2"]
    saved = {image.frame: image for image in SavedVideo(recording).images("camera2")}
    assert len(recording["trials"]) == len(files_of(crops / "video", "camera2")) == 2
    assert len(saved) < 165
    for trial in recording["trials"].itertuples():
        for frame in range(trial.start_frame, trial.end_frame + 1):
            ((left, top, pixels),) = saved[frame].parts
            x, y = np.rint(camera.project(truth.loc[frame, ["x", "y", "z"]])).astype(int)
            assert pixels[y - top, x - left] < np.median(pixels) / 2


def test_crops_are_not_tracked(crops, tmp_path):
    said = freemovr("track", crops / "video", "--out", tmp_path / "out", fails=True).stderr
    assert "holds crops" in said and not (tmp_path / "out").exists()


def test_replay_shows_the_animal_beside_what_it_saw(crops, tmp_path):
    options = ["--trial", 1, "--seconds", 0.1, "--fps", 10, "--out", tmp_path / "out", "--json"]
    with av.open(json.loads(freemovr("replay", crops, *options).stdout)["video"]) as movie:
        close_up = next(movie.decode(video=0)).to_ndarray(format="gray")[48:288, 976:1216]
    assert close_up[100:140, 100:140].min() < 60 and np.median(close_up) > 100
    assert "'camera1'" in freemovr("replay", crops, "--camera", "camra1", fails=True).stderr


def test_the_report_and_track_tell_of_dropped_absent_and_damaged_video(whole, tmp_path):
    out = Path(shutil.copytree(whole, tmp_path / "copy"))
    with RecordingWriter.reopen(out) as writer:
        writer.add(VIDEO_DROPS, [(0.2, 0.3, "camera1", 7, "slow")])
        writer.add(VIDEO_FILES, [(0.0, "camera2", "east", "/data/run/camera2_1.avi")])
    with Study(out) as study:
        section = video_section(study)
    assert f"rsync -a east:/data/run/ {out}/video/" in section.alerts[0]
    assert "7 images" in section.alerts[1] and "affects trial 0." in section.alerts[1]
    assert section.summary == {"video_images": 120, "video_images_dropped": 7}

    (file,) = files_of(out / "video", "camera1")
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    said = freemovr("track", out / "video", "--out", tmp_path / "out").stderr
    assert all(words in said for words in ("7 images", "computer east", f"{file} is damaged"))


def test_the_command_that_fetches_video_keeps_a_name_with_spaces_whole(whole, tmp_path):
    out = Path(shutil.copytree(whole, tmp_path / "fly 1"))
    with RecordingWriter.reopen(out) as writer:
        writer.add(VIDEO_FILES, [(0.0, "camera2", "east", "/data/fly 1/camera2_1.avi")])
    words = shlex.split(SavedVideo(Recording(out)).notes[0].partition("with: ")[2])
    assert words == ["rsync", "-a", "east:/data/fly 1/", f"{out}/video/"]


def test_no_picture_beyond_a_bad_sector_gets_the_frame_of_another(whole, tmp_path):
    out = Path(shutil.copytree(whole, tmp_path / "copy"))
    (file,) = files_of(out / "video", "camera1")
    pictures, _ = played(file, (512, 640))
    with av.open(file) as movie, file.open("r+b") as damaged:
        damaged.seek([packet.pos for packet in movie.demux()][20] - 2048)
        damaged.write(bytes(4096))
    video = SavedVideo(Recording(out))
    read = {image.frame: image.parts[0][2] for image in video.images("camera1")}
    assert list(read) == list(range(19)) and np.array_equal(list(read.values()), pictures[:19])
    assert f"{file} is damaged: 41 images" in video.notes[0]


@pytest.mark.parametrize(
    ("lines", "ending", "problem", "images"),
    [
        (0, "", "cannot be read", 0),
        (1, "", "is cut short", 0),
        (11, "", "is cut short", 10),
        (11, "?\n", "is damaged", 0),
    ],
)
def test_a_lost_table_costs_only_its_own_images(lines, ending, problem, images, whole, tmp_path):
    out = Path(shutil.copytree(whole, tmp_path / "copy"))
    (index,) = out.glob("video/camera1*.csv")
    index.write_text("".join(index.read_text().splitlines(keepends=True)[:lines]) + ending)
    if not lines:
        index.unlink()
        with Study(out) as study:
            assert f"{index} {problem}" in video_section(study).alerts[0]
    video = SavedVideo(Recording(out))
    assert [len(list(video.images(name))) for name in ("camera1", "camera2")] == [images, 60]
    assert f"{index} {problem}" in video.notes[0]


def test_linked_video_keeps_its_times_and_video_that_was_moved_is_warned_of(whole, tmp_path):
    (tmp_path / "link").symlink_to(whole / "video")
    freemovr("track", tmp_path / "link", "--out", tmp_path / "a")
    assert table(whole, "data2d_distorted") == table(tmp_path / "a", "data2d_distorted")
    given = [shutil.copytree(whole / "video", tmp_path / "moved"), "--rig", "walking"]
    assert "away from its recording" in freemovr("track", *given, "--out", tmp_path / "b").stderr


def test_a_braidz_leaves_the_video_out_and_says_so(whole, tmp_path):
    said = freemovr("export", whole, tmp_path / "run.braidz")
    assert "video was left out" in said.stdout + said.stderr
    assert (tmp_path / "run.braidz").stat().st_size < 10**6


def test_a_clip_with_video_off_is_warned_of_once(tmp_path):
    out, said = simulate(tmp_path, "--set", "at_s=0", seconds=0.1)
    assert "--video clips" in said.stdout and not (out / "video").exists()
    assert Recording(out)["events"].message.str.contains("saves no video").sum() == 1
    said = freemovr("track", out / "video", "--out", tmp_path / "out", fails=True)
    assert "give the recording itself" in said.stderr


def test_a_clip_that_the_rehearsal_missed_is_saved_as_far_as_it_is_held(tmp_path):
    options = ["--video", "clips", "--set", "before_s=9"]
    out, said = simulate(tmp_path, *options, video={"buffer_s": 0.5, "crop_px": 16})
    assert "Raise video.buffer_s" in said.stdout
    assert len(played(*files_of(out / "video", "camera1"), (16, 16))[0]) > 40


@pytest.mark.parametrize(
    ("options", "sections", "remedy"),
    [
        (["--video", "clips", "--set", "before_s=9", "--set", "at_s=0"], {}, "video.buffer_s"),
        (["--video", "some"], {}, "'trials' or 'clips'"),
        (["--video", "all"], {"simulation": {"eye_source": "truth"}}, "--video off"),
        (["--video", "all"], {"seconds": 1e9}, "fewer --seconds"),
    ],
)
def test_what_cannot_be_saved_is_refused_before_the_run(options, sections, remedy, tmp_path):
    out, said = simulate(tmp_path, *options, fails=True, **sections)
    assert remedy in said.stderr and not out.exists()


def test_a_rig_with_an_external_tracker_has_no_images(tmp_path):
    rig = changed_rig(tmp_path / "rig", cameras={"external_tracker": {"kind": "tracks"}})
    options = ["--experiment", "virtual_post", "--video", "all", "--out", tmp_path / "out"]
    assert "sends no images" in freemovr("run", rig, *options, fails=True).stderr
