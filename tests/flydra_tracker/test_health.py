"""A faulty camera is named from what it sees, and a sound one never is."""

import re
from dataclasses import replace

import numpy as np
import pytest

from support.sightings import (
    RATE_HZ,
    START_S,
    errors_m,
    film,
    follow,
    loops,
    ring,
    rms,
    system,
    wander,
)

RING = ring()
PATH = loops(np.arange(1000) / RATE_HZ, animals=2)


def with_camera(number, other_frames, until=None):
    """One camera's images come from other frames, under the right numbers and stamps."""
    frames = film(RING, PATH, noise_px=0.3, missed=0.05, clutter=0.2)
    for images, (other,) in zip(frames[:until], other_frames, strict=False):
        images[number] = replace(images[number], points=other.points)
    return frames


def moved(pinhole, by_m):
    return replace(pinhole, target_m=tuple(np.add(pinhole.target_m, by_m)))


@pytest.mark.parametrize("count", [2, 3, 5])
def test_sound_cameras_draw_no_remark(count):
    frames = film(RING[:count], wander(800, 2), noise_px=0.5, missed=0.1, clutter=0.5)
    assert follow(system(RING[:count]), frames).attrs["said"] == []


@pytest.mark.parametrize(("late", "words"), [(1, "behind"), (-1, "ahead of"), (3, "behind")])
def test_a_camera_that_is_frames_off_is_named(late, words):
    path = loops((np.arange(1000) - late) / RATE_HZ, animals=2)
    found = follow(system(RING), with_camera(3, film([RING[3]], path, noise_px=0.3)))
    (message,) = found.attrs["said"]
    frames = re.match(f"Camera 'cam3' is ([0-9.]+) frames {words} the others", message)[1]
    assert float(frames) == pytest.approx(abs(late), abs=0.25)
    assert found.obj_id.nunique() == 2 and rms(errors_m(found, PATH)[400:]) < 0.0005


@pytest.mark.parametrize("late", [0, 2])
def test_a_tail_that_only_one_camera_sees_is_not_taken_for_a_lag(late):
    def in_bouts(frames, behind_m=0.0):
        time_s = frames / RATE_HZ
        rad = (0.2 * time_s + 0.012 * np.sin(10 * time_s) - behind_m) / 0.1
        middle_m = PATH.mean((0, 1))
        return (middle_m + 0.1 * np.column_stack([np.cos(rad), np.sin(rad), 0 * rad]))[:, None]

    numbers = np.arange(600)
    frames = film(RING, in_bouts(numbers), noise_px=0.05)
    other = film([RING[3]], in_bouts(numbers - late, behind_m=0.002), noise_px=0.05)
    for images, (image,) in zip(frames, other, strict=True):
        images[3] = image
    said = follow(system(RING), frames).attrs["said"]
    assert ["frames behind" in message for message in said] == [True] * bool(late)


@pytest.mark.parametrize("by_m", [0.005, 0.02])
def test_a_camera_that_was_knocked_is_named_and_loses_its_say(by_m):
    knocked = moved(RING[1], (by_m, 0, 0))
    found = follow(system(RING), with_camera(1, film([knocked], PATH, noise_px=0.3)))
    (message,) = found.attrs["said"]
    shift_px = np.linalg.norm(knocked.pixel(PATH) - RING[1].pixel(PATH), axis=-1).mean()
    reported_px = re.match("Camera 'cam1' stays ([0-9.]+) px from", message)[1]
    assert float(reported_px) == pytest.approx(shift_px, rel=0.15)
    assert found.obj_id.nunique() == 2 and rms(errors_m(found, PATH)[400:]) < 0.0005


def test_one_of_three_cameras_is_told_from_the_other_two():
    path = loops((np.arange(1000) - 1) / RATE_HZ, animals=2)
    frames = with_camera(2, film([RING[2]], path, noise_px=0.3))
    said = follow(system(RING[:3]), [images[:3] for images in frames]).attrs["said"]
    assert len(said) == 1 and said[0].startswith("Camera 'cam2' is")


def test_a_camera_under_the_wrong_name_is_named():
    frames = film([*RING[:4], replace(RING[1], name="cam4")], wander(800, 2), noise_px=0.3)
    (message,) = follow(system(RING), frames).attrs["said"]
    assert message.startswith("Camera 'cam4' sees blobs, but none where")


def test_a_camera_that_recovers_is_cleared():
    path = loops((np.arange(1000) - 1) / RATE_HZ, animals=2)
    frames = with_camera(0, film([RING[0]], path, noise_px=0.3), until=450)
    _, cleared = follow(system(RING), frames).attrs["said"]
    assert cleared == "Camera 'cam0' agrees with the others again."


def test_a_poor_calibration_is_blamed_on_no_single_camera():
    pinholes = [moved(each, 0.003 * each.axes[0]) for each in RING]
    (message,) = follow(system(RING), film(pinholes, PATH, noise_px=0.3)).attrs["said"]
    assert message.startswith("The cameras 'cam0', 'cam1', 'cam2', 'cam3', 'cam4' disagree")


def test_two_cameras_that_disagree_are_both_named():
    pinholes = [RING[0], moved(RING[1], 0.005 * RING[1].axes[1])]
    (message,) = follow(system(RING[:2]), film(pinholes, PATH, noise_px=0.3)).attrs["said"]
    assert message.startswith("The cameras 'cam0', 'cam1' disagree")


def test_a_wrong_frame_rate_is_named_and_stops_scaling_the_velocity():
    rng = np.random.default_rng(0)
    frames = [
        [replace(image, exposure_s=START_S + image.frame / 50 + jitter_s) for image in images]
        for images, jitter_s in zip(film(RING, PATH[:500]), rng.normal(0, 1e-3, 500), strict=True)
    ]
    found = follow(system(RING), frames)
    (message,) = found.attrs["said"]
    assert float(re.match("Frames come at ([0-9.]+) a second, not 100", message)[1]) == (
        pytest.approx(50, abs=0.1)
    )
    assert np.hypot(found.xvel, found.yvel)[-100:].mean() == pytest.approx(0.2, rel=0.02)
