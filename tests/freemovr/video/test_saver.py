"""The saver with its real encoder. What it writes is read by Debian's ffmpeg."""

import math
import os
import signal
from contextlib import closing

import numpy as np
import pytest

from freemovr import Camera, CameraSystem, disk, load_rig
from freemovr.errors import InputError, SetupError
from freemovr.formats.cameras import write_cameras
from freemovr.observations import Detections, blank_points
from freemovr.recording import MemoryLog
from freemovr.video import files, needs
from freemovr.video.layout import Layout
from freemovr.video.saver import VideoSaver
from support.rigs import WALL, Beamer, changed_rig, write_rig
from support.saved_video import files_of, frames_by_file, index_of, own_encoder, played
from support.waiting import wait_until

SHAPE, RATE_HZ = (47, 61), 50
"""Odd sizes, which many codecs refuse."""


def image_of(frame):
    """A ramp from black to white, with noise of its own."""
    noise = np.random.default_rng(frame).integers(-3, 4, SHAPE)
    return (np.linspace(-10, 265, SHAPE[1]) + noise).clip(0, 255).astype(np.uint8)


class Bench:
    """One camera, whose driver uses one buffer for every image."""

    def __init__(self, folder, *, patient=True, kept_bytes=0, **video):
        view = {"target_m": (0, 0, 0), "size_px": SHAPE[::-1], "focal_px": 50}
        camera = Camera.looking_at("top", position_m=(1, 0, 1), **view)
        write_cameras(CameraSystem((camera,)), folder / "cameras.xml")
        cameras = {"calibration": "cameras.xml", "frame_rate_hz": RATE_HZ}
        beamer = Beamer("wall", (2, 0, 0.5), (0, 0, 0.5), 40)
        rig = write_rig(folder, WALL, [beamer], cameras=cameras, video=video)
        self.log, self.folder, self._buffer = MemoryLog(), folder / "video", image_of(0)
        how = {"kept_bytes": kept_bytes, "patient": (lambda: True) if patient else None}
        self.saver = VideoSaver(rig, ["top"], self.folder, self.log, **how)
        self.close = self.saver.close

    def film(self, frames, blobs_px=lambda frame: (), tracked=()):
        for frame in frames:
            points = blank_points(len(places_px := blobs_px(frame)))
            points["x"], points["y"] = np.reshape(places_px, (-1, 2)).T
            found = Detections("top", frame, frame / RATE_HZ, frame / RATE_HZ + 1e-3, "", points)
            self._buffer[:] = image_of(frame)
            self.saver.put(self._buffer, found, tracked)
            self.saver.tend()

    def wait_for(self, done):
        wait_until(lambda: self.saver.tend() or done())

    @property
    def frames(self):
        return frames_by_file(self.folder, "top")

    @property
    def warnings(self):
        return [row["message"] for row in self.log.rows["events"] if row["level"] == "warning"]

    def dropped(self, reason):
        return sum(row["images"] for row in self.log.rows["video_drops"] if row["reason"] == reason)


@pytest.mark.parametrize(("quality", "worst", "mean"), [("lossless", 0, 0), ("compact", 16, 2.5)])
def test_all_images_come_back_with_their_frames_and_times(quality, worst, mean, tmp_path):
    frames = [*range(150), *range(160, 170)]
    with closing(Bench(tmp_path, save="all", quality=quality)) as bench:
        bench.film(frames)
    (file,) = files_of(bench.folder, "top")
    pictures, index = played(file, SHAPE)
    errors = np.abs(pictures.astype(int) - list(map(image_of, frames)))
    assert errors.max() <= worst and errors.mean() <= mean
    assert index.frame.tolist() == frames
    assert index.exposure_s.tolist() == [frame / RATE_HZ for frame in frames]
    assert [row["path"] for row in bench.log.rows["video_files"]] == [f"video/{file.name}"]
    assert not bench.warnings


def test_clips_begin_before_their_events_and_merge_where_they_overlap(tmp_path):
    with closing(Bench(tmp_path, save="clips", buffer_s=1)) as bench:
        bench.film(range(200))
        bench.saver.clip(3.0, 4.5)
        bench.film(range(200, 220))
        bench.saver.clip(4.2, 5.0)
        bench.saver.clip(4.4, 4.6)
        bench.film(range(220, 400))
        for frame in range(400, 410):  # as a plugin asks in every step
            bench.film([frame])
            bench.saver.clip(frame / RATE_HZ - 0.11, frame / RATE_HZ)
        bench.film(range(410, 500))
    assert bench.frames == [list(range(150, 251)), list(range(395, 410))]
    pictures, _ = played(files_of(bench.folder, "top")[0], SHAPE)
    assert np.array_equal(pictures, list(map(image_of, range(150, 251))))


def test_a_trial_is_whole_though_it_is_heard_of_late_and_a_clip_may_reach_before_it(tmp_path):
    with closing(Bench(tmp_path, save="trials", buffer_s=2)) as bench:
        bench.film(range(130))
        bench.saver.note_trial(0, 2.01)
        bench.film(range(130, 140))
        bench.saver.note_trial(0, 2.7)
        bench.saver.clip(1.0, 2.0)
        bench.film(range(140, 150))
        bench.saver.note_trial(-1, 3.01)
        bench.film(range(150, 300))
    assert [frame for file in bench.frames for frame in file] == list(range(50, 161))


def test_a_stalled_disk_drops_only_what_the_buffer_cannot_hold_and_counts_it(tmp_path):
    """The encoder is frozen, as in a write that does not return. The saver must not wait."""
    with closing(Bench(tmp_path, save="clips", buffer_s=4, patient=False)) as bench:
        os.kill(encoder := own_encoder(), signal.SIGSTOP)
        bench.film(range(300))
        bench.saver.clip(2.0, 100.0)  # the whole buffer at once
        bench.film(range(300, 450))
        assert not bench.warnings
        bench.film(range(450, 480))
        assert "too slow" in bench.warnings[0] and "video.crop_px" in bench.warnings[0]
        os.kill(encoder, signal.SIGCONT)
        bench.wait_for(lambda: sum(map(len, wrote(bench))) == 350)
        bench.film(range(480, 490))
        bench.wait_for(lambda: sum(map(len, wrote(bench))) == 360)
    assert bench.frames == [[*range(100, 450), *range(480, 490)]]
    assert bench.dropped("slow") == 30 and "30 images" in bench.warnings[-1]


def wrote(bench):
    """The rows so far of tables that may be half written."""
    return [path.read_text().splitlines()[1:] for path in bench.folder.glob("*.csv")]


@pytest.mark.parametrize("quality", ["lossless", "compact"])
def test_a_kill_loses_nothing_of_a_short_clip_after_which_no_image_came(quality, tmp_path):
    with closing(Bench(tmp_path, save="clips", quality=quality)) as bench:
        bench.film(range(10))
        bench.saver.clip(0.13, 1.0)
        bench.wait_for(lambda: bench.log.rows["video_files"])
        os.kill(own_encoder(), signal.SIGKILL)
        bench.film(range(10, 15))
    pictures, index = played(files_of(bench.folder, "top")[0], SHAPE)
    assert len(pictures) == 3 and index.frame.tolist() == [7, 8, 9]
    assert sum(map(len, bench.frames)) + bench.dropped("failed") == 8
    assert "the encoder has died" in bench.warnings[0]


def test_crops_follow_their_animals_and_map_back_to_the_image(tmp_path):
    def blobs_px(frame):
        """A glint is the strongest. The two animals swap places in the list, and one vanishes."""
        animals = [(2.0 + frame, 3.0), (58.0 - frame, 40.0)][:: 1 if frame % 2 else -1]
        return [(30.0, 20.0), *animals] if frame < 20 else [(2.0 + frame, 3.0)]

    with closing(Bench(tmp_path, save="all", crop_px=17, crops=2)) as bench:
        bench.film(range(20), blobs_px, tracked=(1, 2))
        bench.film(range(20, 25), blobs_px)
    pictures, index = played(*files_of(bench.folder, "top"), (17, 34))
    corners = index[["left_0", "top_0", "left_1", "top_1"]].to_numpy().reshape(-1, 2, 2)
    for frame, picture in enumerate(pictures):
        for part, (left, top) in zip(np.hsplit(picture, 2), corners[frame], strict=True):
            assert np.array_equal(part, image_of(frame)[top : top + 17, left : left + 17])
    upper = corners[0, :, 1].argmin()
    assert corners[:, upper].tolist() == [[max(frame - 6, 0), 0] for frame in range(25)]
    assert corners[:, 1 - upper].tolist() == [[min(50 - min(f, 19), 44), 30] for f in range(25)]


def test_video_stops_while_the_disk_has_only_what_is_kept_for_the_tables(tmp_path):
    with closing(Bench(tmp_path, save="all", kept_bytes=2**60)) as bench:
        bench.film(range(20))
    assert not bench.frames and bench.dropped("full") == 20
    assert "kept for the tables" in bench.warnings[0]


def test_a_file_ends_after_ten_minutes_and_none_is_overwritten(tmp_path):
    def begin():
        return closing(files.VideoFile(tmp_path, "a/b", 5.0, Layout(*SHAPE[::-1]), "lossless", 1))

    with begin() as first:
        for frame in range(600):
            assert first.has_room_for(5.0 + frame)
            first.write(image_of(0), (frame, 5.0 + frame, 0.0))
        assert not first.has_room_for(605.0)
    with begin() as second:
        second.write(image_of(1), (0, 5.0, 0.0))
    assert [len(index_of(path)) for path in files_of(tmp_path, "a%2Fb")] == [600, 1]


def test_compact_video_of_a_noisy_sensor_keeps_to_its_forecast_and_shows_the_animal(tmp_path):
    rng, layout = np.random.default_rng(0), Layout(320, 240)
    with closing(files.VideoFile(tmp_path, "top", 0.0, layout, "compact", 25)) as file:
        for frame in range(300):
            image = rng.normal(150, 6, layout.shape)
            image[100:106, frame : frame + 6] -= 100
            file.write(image.astype(np.uint8), (frame, frame / 25, 0.0))
    assert file.path.stat().st_size < 1.25 * 300 * 320 * 240 / 100
    pictures, _ = played(file.path, layout.shape)
    assert max(each[100:106, x : x + 6].mean() for x, each in enumerate(pictures)) < 90


def flycave(tmp_path, **video):
    return load_rig(changed_rig(tmp_path, video=video))


def test_the_forecast_includes_video_and_refuses_what_cannot_fit(tmp_path):
    """Six cameras give 197 million pixels a second, and noise leaves each about half a byte."""
    rig, out = flycave(tmp_path, save="all"), tmp_path / "run.braid"
    names = rig.camera_system.names
    seconds = disk.free_bytes(out) / 50e6
    disk.check_space(out, rig, seconds)
    with pytest.raises(SetupError, match=r"video takes about 389 GB an hour.*video\.crop_px"):
        disk.check_space(out, rig, seconds, filmed=names)
    crops = flycave(tmp_path, save="all", crop_px=32)
    assert "GB an hour" in disk.check_space(out, crops, seconds, filmed=names)


def test_a_refusal_of_clips_counts_seconds_and_does_not_advise_clips(tmp_path, monkeypatch):
    monkeypatch.setattr(disk, "free_bytes", lambda folder: 600 * 10**6)
    rig = flycave(tmp_path, save="clips")
    with pytest.raises(SetupError, match=r"room for 5 seconds of clips\..*video, set video\."):
        disk.check_space(tmp_path, rig, 30, filmed=rig.camera_system.names)


def test_the_buffer_is_stated_and_refused_if_memory_is_short(tmp_path):
    rig = flycave(tmp_path, save="clips", buffer_s=1)
    gigabytes = math.prod((640, 512, 100, 1 + 3)) / 1e9
    assert f"{gigabytes:.3g} GB" in needs.check_memory(rig, ["camera1"])
    rig = flycave(tmp_path, save="clips", buffer_s=600)
    rig = rig.changed(cameras=rig.cameras.changed(frame_rate_hz=10_000))
    with pytest.raises(SetupError, match=r"Lower video\.buffer_s"):
        needs.check_memory(rig, rig.camera_system.names)


def test_off_in_a_rig_file_is_a_word(tmp_path):
    path = changed_rig(tmp_path)
    path.write_text(path.read_text() + "video: {save: off}\n")
    with pytest.raises(InputError, match="--video clips"):
        load_rig(path).video.button_clip_s()
