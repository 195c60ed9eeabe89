"""What is said of a pose source's bodies and stamps."""

import math

import pytest

from freemovr.formats.poses import BodyPose
from freemovr.rig.external_tracker import ExternalTrackerSettings
from freemovr_rig.pose_screen import PoseScreen


def screened(poses, **source):
    warnings = []
    screen = PoseScreen(ExternalTrackerSettings(kind="udp_json", **source), warnings.append)
    return [screen.passed([pose])[0] for pose in poses], warnings


def pose(frame, stamp_s, body="mouse"):
    return BodyPose(body, stamp_s, (0.1, frame / 1000, 0.3), (0, 0, 0, 1))


def test_several_bodies_are_named_once_unless_the_animals_are_listed():
    poses = [pose(n, n / 50, body) for n in range(9) for body in ("arena", "mouse")]
    passed, [warning] = screened(poses)
    assert passed == poses and "'arena', 'mouse'" in warning and ".bodies" in warning
    assert screened(poses, bodies=["mouse"]) == (poses, [])


@pytest.mark.parametrize("poses_per_stamp", [50, 2])
def test_coarse_stamps_give_way_to_the_arrival(poses_per_stamp):
    passed, [warning] = screened([pose(n, n // poses_per_stamp) for n in range(100)])
    assert all(math.isnan(each.stamp_s) for each in passed[10:]) and "decimals" in warning


def test_a_pose_that_is_sent_twice_keeps_its_stamp():
    poses = [pose(n // 2, n // 2 / 50) for n in range(100)]
    assert screened(poses) == (poses, [])
