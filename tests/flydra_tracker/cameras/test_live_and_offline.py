"""The same movies through the cameras' threads and through `open_footage`."""

import threading
import time

import cv2
import numpy as np
import pytest

from flydra_tracker import Tracker
from flydra_tracker.cameras import CameraGroup, CameraLost, QueueSource, group, open_footage
from flydra_tracker.sync import FrameBundler
from freemovr.errors import InputError, SetupError
from freemovr.formats.flydra_xml import parse_flydra_xml
from freemovr.observations import Detections, blank_points
from freemovr.recording import MemoryLog
from freemovr.rig.cameras import CamerasSettings
from freemovr.rig.tracking import DetectorSettings, TrackerSettings
from support import foreign_files as foreign
from support.foreign_files import LENSES, START_S, flight_m
from support.stand_ins import BoxStandIn
from support.waiting import wait_until

CAMERAS, DETECTOR = parse_flydra_xml(foreign.flydra_xml(), "file"), DetectorSettings()
FRAMES, LOST = 40, {"cam-2": (17, 18), "cam-10": (25,)}


def film(lens, phase=0.0):
    """(frame, image): the animal enters after the background has been seen."""
    frames = [k for k in range(FRAMES) if k not in LOST.get(lens.name, ())]
    return [(k, lens.image(flight_m(k + phase) if k > 2 else None)) for k in frames]


def write_movie(folder, lens, kind, phase=0.0):
    path, frames = folder / f"20260101 {lens.name.upper()}_été{kind}", film(lens, phase)
    stamped = [(START_S + (k + phase) / 100, image) for k, image in frames]
    if kind == ".fmf":
        path.write_bytes(foreign.fmf_bytes(stamped))
    elif kind == ".ufmf":
        chunks = [(time_s, [(30, 20, image[20:100, 30:130])]) for time_s, image in stamped]
        path.write_bytes(foreign.ufmf_bytes([stamped[0], *chunks]))
    elif kind == ".avi":  # a video written this way has no gaps, so a lost frame is empty
        images = [dict(frames).get(k, frames[0][1]) for k in range(FRAMES)]
        foreign.write_video(path, images, "FFV1")
    else:
        path.mkdir()
        for k, image in frames:
            cv2.imwrite(str(path / f"{k + 1}.png"), image)
    return path


def track(bundles, **settings):
    tracker = Tracker(CAMERAS, TrackerSettings(**settings), 100)
    tracks = [tracker.update(frame, time_s, "wall", images) for frame, time_s, images in bundles]
    return np.array([(t.frame, *row["position_m"]) for t in tracks for row in t.estimates])


def error_m(rows):
    return np.linalg.norm(rows[:, 1:] - [flight_m(frame) for frame in rows[:, 0]], axis=1)


def section(devices=None, **sync):
    return CamerasSettings(calibration=__file__, devices=devices or {}, sync=sync)


@pytest.mark.parametrize("kind", [".fmf", ".ufmf", ".avi", ""])
def test_movies_give_the_same_tracks_live_and_offline_with_every_frame_counted(tmp_path, kind):
    paths = {lens.name: write_movie(tmp_path, lens, kind) for lens in LENSES}
    footage = open_footage([tmp_path], CAMERAS, DETECTOR, None if kind else 100)
    offline = track(footage)
    assert len(offline) > 33 and error_m(offline).max() < 0.001 and not footage.free_running

    devices = {name: {"driver": "movie", "path": path} for name, path in paths.items()}
    settings, bundles, lock = section(devices, max_wait_s=10), [], threading.Lock()
    bundler = FrameBundler(CAMERAS.names, 100, settings.sync)

    def deliver(found, detect_s):
        with lock:
            bundles.extend(bundler.add(found, time.monotonic()))

    with CameraGroup(settings, CAMERAS, DETECTOR, deliver) as cameras:
        wait_until(lambda: not cameras.running)
        cameras.check()
        image, found = cameras.latest("cam-1")
    assert found.frame == FRAMES - 1 and image.min() < 60
    np.testing.assert_array_equal(track(bundles + bundler.flush()), offline)
    for name in CAMERAS.names:
        lost = 0 if kind == ".avi" else len(LOST.get(name, ()))
        for counts in (footage.counts[name], bundler.counts[name]):
            assert (counts["used"], counts["missing"]) == (FRAMES - lost, lost)
        assert (f"Camera {name!r} has no image in {lost} frames." in footage.notes) == bool(lost)


def test_footage_gives_one_cameras_images(tmp_path):
    for lens in LENSES[:2]:
        write_movie(tmp_path, lens, ".fmf")
    footage = open_footage([tmp_path], CAMERAS, DETECTOR)
    assert footage.image_counts == {"cam-1": FRAMES, "cam-2": FRAMES - 2}
    assert np.array_equal(list(footage.images("cam-2")), [image for _, image in film(LENSES[1])])
    with pytest.raises(InputError, match="no movie of camera 'cam-10'"):
        footage.images("cam-10")


def test_movies_of_free_running_cameras_are_known_by_their_stamps(tmp_path):
    for lens, phase in zip(LENSES, (0, 0.4, -0.35), strict=True):
        write_movie(tmp_path, lens, ".fmf", phase)
    footage = open_footage([tmp_path], CAMERAS, DETECTOR)
    bundles = list(footage)
    assert footage.free_running and footage.frame_rate_hz == 100
    assert sum(len(bundle.detections) for bundle in bundles) == 3 * FRAMES - 3
    times_s = {bundle.frame: bundle.exposure_s - START_S for bundle in bundles}
    rows = track(bundles, free_running=True)
    rows[:, 0] = [100 * times_s[frame] for frame in rows[:, 0]]
    assert len(rows) > 33 and np.median(error_m(rows)) < 0.0003


def test_movies_that_cannot_be_matched_to_the_cameras_are_refused(tmp_path):
    first, video = (
        write_movie(tmp_path, LENSES[0], ".fmf"),
        write_movie(tmp_path, LENSES[1], ".avi"),
    )
    small = tmp_path / "cam-10.fmf"
    small.write_bytes(foreign.fmf_bytes([(START_S + k, np.zeros((6, 8), "u1")) for k in (0, 1)]))
    (tmp_path / "left.fmf").write_bytes(first.read_bytes())
    for paths, message in (
        ([first, video], "movies of one kind"),
        ([first, write_movie(tmp_path, LENSES[0], ".ufmf")], "both of camera 'cam-1'"),
        ([tmp_path / "left.fmf"], "cam-1, cam-2, cam-10"),
        ([first, small], "8 by 6 pixels, but was calibrated at 160 by 120"),
        ([write_movie(tmp_path, LENSES[0], "")], "Give the frame rate"),
    ):
        with pytest.raises(InputError, match=message):
            list(open_footage(paths, CAMERAS, DETECTOR))


class Pluggable(QueueSource):
    """A camera that the test feeds, and can unplug."""

    def __init__(self):
        super().__init__()
        self.plugged, self.closed = True, False

    def open(self):
        if not self.plugged:
            raise CameraLost("It is not there.")
        self.closed = False
        return self

    def read(self, timeout_s):
        self.open()
        return super().read(min(timeout_s, 0.01))

    def close(self):
        self.closed = True


@pytest.fixture
def rig(monkeypatch):
    monkeypatch.setattr(group, "REOPEN_EVERY_S", 0.01)
    sources, heard, log = {name: Pluggable() for name in CAMERAS.names}, [], MemoryLog()

    def start(settings, **options):
        options |= {"log": log, "open_ros": lambda name, device: sources[name].open()}
        return CameraGroup(settings, CAMERAS, DETECTOR, lambda d, _: heard.append(d), **options)

    return start, sources, heard, lambda: " ".join(row["message"] for row in log.rows["events"])


def test_an_unplugged_camera_is_opened_again_while_the_others_go_on(rig):
    start, sources, heard, said = rig

    def expose(frame, *names):
        count = len(heard) + len(names)
        for name in names:
            sources[name].put(LENSES[0].image(None), frame / 100, frame / 100 + 0.005)
        wait_until(lambda: len(heard) == count)

    with start(section()) as cameras:
        expose(0, *sources)
        sources["cam-2"].plugged = False
        wait_until(lambda: sources["cam-2"].closed)
        sources["cam-1"].put(None, 0.01, 0.015)
        expose(2, "cam-1", "cam-10")
        sources["cam-2"].plugged = True
        expose(300, *sources)
        assert [found.frame for found in heard] == [0, 0, 0, 2, 2, 300, 300, 300]
        assert cameras.counts["cam-1"]["failed"] == 1
        assert "'cam-2' is lost" in said() and "'cam-2' is open again" in said()
    assert all(source.closed for source in sources.values())
    assert said().endswith("Left out images of camera 'cam-1': 1 failed.")


def test_a_camera_that_will_not_open_leaves_none_open_and_a_wrong_size_is_raised(rig):
    start, sources, _, _ = rig
    sources["cam-10"].plugged = False
    with pytest.raises(SetupError, match="not there"):
        start(section()).start()
    assert sources["cam-1"].closed and sources["cam-2"].closed
    sources["cam-10"].plugged = True
    with start(section()) as cameras, pytest.raises(InputError, match="'cam-2' gives images of 8"):
        sources["cam-2"].put(np.zeros((6, 8), np.uint8), 1.0, 1.0)
        wait_until(cameras.check)


def test_the_box_numbers_own_images_and_another_computers_points_alike(rig):
    start, sources, heard, said = rig
    with BoxStandIn() as box:
        settings = section({"cam-2": {"computer": "far"}}, mode="triggerbox", port=box.port)
        with start(settings, now=box.now) as cameras:
            assert cameras.names == ("cam-1", "cam-10")
            box.mute = True
            for count in range(5):
                box.time_s = box.edge_s(count) + 0.006
                sources["cam-1"].put(LENSES[0].image(None), None, box.time_s)
                far = cameras.adopt(Detections("cam-2", 70 + count, 5, 5, "wall", blank_points(1)))
                wait_until(lambda count=count: len(heard) > count)
                assert far.frame == heard[-1].frame == 2 + count
                for found in (far, heard[-1]):
                    assert found.exposure_s == pytest.approx(box.edge_s(count), abs=1e-4)
        wait_until(lambda: box.started_s is None)
    assert "Camera" not in said()
