"""What has moved is named from made-up sightings, and what a real animal does is not."""

import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from flydra_tracker import Tracker
from flydra_tracker.drift.keeper import CalibrationKeeper
from flydra_tracker.drift.watch import DriftWatch
from freemovr import load_rig
from freemovr.recording import MemoryLog
from support.rigs import normalised
from support.sightings import film, follow, line, pixels, ring, system

RING = ring()
TIMES_S = np.arange(1, 601) / 10
BODY_M = 0.01


def path_m(times_s, reach_m=0.25):
    return reach_m * np.sin(np.outer(times_s, (0.9, 1.3, 0.7))) * (1, 1, 0.3) - (0, 0, 0.1)


def turned(pinhole, degrees):
    """About its own rows, so that its image moves up or down."""
    ahead_m = np.subtract(pinhole.target_m, pinhole.position_m)
    turn = Rotation.from_rotvec(degrees * pinhole.axes[0], degrees=True)
    return replace(pinhole, target_m=tuple(pinhole.position_m + turn.apply(ahead_m)))


def seen(pinholes, water_z_m=None, reach_m=0.25):
    return np.stack([pixels(each, path_m(TIMES_S, reach_m), water_z_m) for each in pinholes], 1)


def from_halfway(before_px, after_px):
    return np.where(TIMES_S[:, None, None] > 30, after_px, before_px)


def watched(cameras, raw_px, size_px=8.0, reach_m=0.25, path_m=path_m):
    rng, at_m = np.random.default_rng(0), path_m(TIMES_S, reach_m)
    velocities = (path_m(TIMES_S + 1e-4, reach_m) - at_m) / 1e-4
    raw_px = rng.normal(raw_px, 0.05) + rng.normal(0, 20, raw_px.shape) * (
        rng.random((*raw_px.shape[:2], 1)) < 0.01
    )
    samples = np.column_stack([at_m, velocities, [size_px] * len(at_m), raw_px.reshape(600, -1)])
    watch = DriftWatch(cameras, BODY_M, 0.0)
    for rows in np.split(np.arange(600), 12):
        watch.add(TIMES_S[rows], samples[rows])
        list(watch.look())
    return watch


def words(watch):
    return watch.fault.diagnosis.words([each.name for each in RING])


def test_a_turned_camera_is_named_dated_and_corrected_while_the_others_stay():
    after, cameras = [*RING[:2], turned(RING[2], 0.5), *RING[3:]], system(RING)
    watch = watched(cameras, from_halfway(seen(RING), seen(after)))
    assert words(watch) == "camera 'cam2' has turned by 0.50° and shifted by 0.0 mm"
    assert 29 <= watch.fault.since_s <= 30
    repaired, at_m = watch.fault.correction.system, path_m(TIMES_S)
    assert np.abs(repaired["cam2"].project(at_m) - after[2].pixel(at_m)).max() < 0.1
    assert all(repaired[name] is cameras[name] for name in ("cam0", "cam1", "cam3", "cam4"))


def test_a_shifted_camera_is_measured_in_millimetres():
    by_m = np.array([0, 0.005, 0])
    slid = replace(RING[0], position_m=RING[0].position_m + by_m, target_m=by_m)
    said = words(watched(system(RING), seen([slid, *RING[1:]])))
    turn_deg, shift_mm = re.fullmatch("camera 'cam0' .* by (.*)° .* by (.*) mm", said).groups()
    assert float(turn_deg) < 0.03 and float(shift_mm) == pytest.approx(5, abs=0.4)


def test_water_that_was_low_from_the_start_is_named():
    watch = watched(system(RING, 0.0), seen(RING, -0.003))
    assert words(watch).startswith("the water has fallen by") and watch.fault.since_s == 0
    assert watch.fault.correction.system.level_m == pytest.approx(-0.003, abs=2e-4)


def test_a_camera_that_sees_the_centre_further_back_is_not_late_and_hides_no_water():
    raw_px, step_m = seen(RING, -0.003), np.gradient(path_m(TIMES_S), axis=0)
    raw_px[:, 1] = pixels(RING[1], path_m(TIMES_S) - 0.002 * normalised(step_m), -0.003)
    assert re.fullmatch("the water has fallen by 3.0 mm", words(watched(system(RING, 0.0), raw_px)))


def test_a_late_camera_is_told_from_a_moved_one_and_not_corrected():
    raw_px = seen(RING)
    raw_px[:, 1] = RING[1].pixel(path_m(TIMES_S - 0.02))
    watch = watched(system(RING), raw_px)
    late_ms = re.fullmatch("camera 'cam1' has not moved, but is (.*) ms late", words(watch))[1]
    assert float(late_ms) == pytest.approx(20, abs=0.5) and not watch.fault.correction


def test_a_camera_that_moved_along_an_animals_course_is_not_called_late():
    path = line((-0.2, 0, 0), (0.05, 0, 0), 800)
    frames = film(RING, path, noise_px=0.1)
    for images, (other,) in zip(frames, film(RING[1:2], path - (0.003, 0, 0)), strict=True):
        images[1] = other
    assert not any("frames" in said for said in follow(system(RING), frames).attrs["said"])


def test_two_cameras_cannot_tell_which_has_moved():
    watch = watched(system(RING[:2]), seen([RING[0], turned(RING[1], 0.5)]))
    assert "cannot be told whether camera cam0 moved or camera cam1 moved" in words(watch)
    assert not watch.fault.correction


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("slide_m", "fall_m"), [(0.0007, 0), (0, 0.003)])
def test_in_a_tank_a_fall_is_told_of_but_a_slight_slide_like_it_is_not(slide_m, fall_m, seed):
    def swim_m(times_s, _):
        return np.sin(np.outer(times_s, (0.9, 1.3, 0.7))) * (0.1, 0.1, 0.01) - (0, 0, 0.04)

    cameras = load_rig("tank").camera_system
    true = cameras.risen(-fall_m).with_camera(cameras["side"].moved((0, 0, 0), (0, 0, -slide_m)))
    raw_px = np.stack([each.project(swim_m(TIMES_S, 0), true.water) for each in true], 1)
    raw_px = np.random.default_rng(seed + 1).normal(raw_px, 0.15)
    fault = watched(cameras, raw_px, size_px=14, path_m=swim_m).fault
    assert ("water" in fault.diagnosis.title(cameras.names)) if fall_m else not fault


def test_a_failure_of_the_watch_is_told_once_and_does_not_stop_the_tracker(monkeypatch):
    looks = []

    def look(watch):
        looks.append(watch)
        yield np.linalg.solve(np.zeros((2, 2)), np.ones(2))

    monkeypatch.setattr(DriftWatch, "look", look)
    rig, log = load_rig("flycave"), MemoryLog()
    keeper = CalibrationKeeper(rig, Tracker(rig.camera_system, rig.tracker, 100), log, {})
    for frame in range(200):
        keeper.step(frame, frame / 10)
    (event,) = log.rows["events"]
    assert "Singular" in event["message"] and len(set(looks)) > 1


def test_an_animal_in_one_place_tells_nothing():
    raw_px = seen([turned(RING[0], 0.5), *RING[1:]], reach_m=0.002)
    watch = watched(system(RING), raw_px, reach_m=0.002)
    assert not watch.has_judged and not watch.fault


@pytest.mark.parametrize("seed", range(2))
def test_residuals_and_a_body_raise_no_alarm_but_hide_no_bump(seed):
    rng = np.random.default_rng(seed)
    rough = [turned(each, rng.normal(0, 0.04)) for each in RING]
    step_m = np.gradient(path_m(TIMES_S), axis=0)
    heading = np.arctan2(step_m[:, 1], step_m[:, 0])[:, None, None]
    body_px = rng.normal(0, 0.7, (5, 2)) + np.sin(heading + rng.uniform(0, 7, (5, 2)))
    before_px = seen(rough, 0.0) + body_px
    assert not watched(system(RING, 0.0), before_px, size_px=30).fault
    after_px = seen([turned(rough[0], 0.5), *rough[1:]], 0.0) + body_px
    watch = watched(system(RING, 0.0), from_halfway(before_px, after_px), size_px=30)
    assert words(watch).startswith("camera 'cam0' has turned by")
