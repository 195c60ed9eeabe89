"""Poses from a made-up motion capture system, whose right answers follow from its formulas."""

import json
import math
import socket
from contextlib import closing

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from flydra_tracker.poses import PoseTracker
from freemovr import InputError, SetupError, load_rig
from freemovr.formats.poses import BodyPose, PoseSocket, read_poses_json
from freemovr.observations import HeadSource
from freemovr.recording import MemoryLog

NOW_S, LEVEL, HERE = 1.8e9, (0, 0, 0, 1), (0.1, 0.0, 0.5)


class Bench:
    def __init__(self, eye=(), names=(), rig="flycave", **source):
        rig = load_rig(rig)
        cameras = rig.cameras.changed(external_tracker={"kind": "udp_json", **source})
        self.log, self.frames = MemoryLog(), []
        rig = rig.changed(cameras=cameras, eye=dict(eye))
        self.tracker = PoseTracker(rig, self.log, list(names))

    def send(self, time_s, position=HERE, turn=LEVEL, body="a", stamp_s=None):
        pose = BodyPose(body, time_s if stamp_s is None else stamp_s, tuple(position), tuple(turn))
        self.frames += (made := self.tracker.update([pose], NOW_S + time_s))
        return made

    @property
    def warnings(self):
        return " ".join(r["message"] for r in self.log.rows["events"] if r["level"] == "warning")


def axes(row):
    """Forward and up."""
    return Rotation.from_quat(row["orientation_xyzw"]).apply([(1, 0, 0), (0, 0, 1)])


QUARTER = 0.5**0.5


@pytest.mark.parametrize(
    ("source", "position", "turn", "position_m", "forward"),
    [
        ({}, (0.1, 0.2, 0.3), (0, 0, 5, 5), (0.1, 0.2, 0.3), (0, 1, 0)),
        # With y up, +z comes towards a viewer who has +x on the right. It turns left, from z to x.
        (
            {"up": "y", "units": "mm", "forward": "z"},
            *((100, 300, -200), (0, QUARTER, 0, QUARTER), (0.1, 0.2, 0.3), (1, 0, 0)),
        ),
        # Unity's +z goes away from that viewer, and the same quaternion turns right.
        (
            {"up": "y", "left_handed": True, "forward": "z", "units": "cm"},
            *((10, 30, 20), (0, QUARTER, 0, QUARTER), (0.1, 0.2, 0.3), (1, 0, 0)),
        ),
        ({"up": "y", "left_handed": True, "forward": "z"}, (1, 3, 2), LEVEL, (1, 2, 3), (0, 1, 0)),
        ({"up": "-z"}, (0.1, -0.2, -0.3), (0, 0, QUARTER, QUARTER), (0.1, 0.2, 0.3), (0, -1, 0)),
        (
            {"turn_deg": 90, "origin_m": (0.1, 0, 0.3)},
            (0.2, 0, 0),
            LEVEL,
            (0.1, 0.2, 0.3),
            (0, 1, 0),
        ),
    ],
)
def test_units_and_axes_become_the_arenas(source, position, turn, position_m, forward):
    [tracks] = Bench(**source).send(0, position, turn)
    for [row] in (tracks.estimates, tracks.heads):
        assert row["position_m"] == pytest.approx(position_m)
        assert axes(row) == pytest.approx(np.array([forward, (0, 0, 1)]))
    assert tracks.heads["source"].tolist() == [HeadSource.EXTERNAL]


def test_a_raised_nose_stays_raised_in_a_left_handed_frame():
    nose_up = (-math.sin(0.25), 0, 0, math.cos(0.25))  # Unity pitches down about +x
    [tracks] = Bench(up="y", left_handed=True, forward="z").send(0, HERE, nose_up)
    assert axes(tracks.heads[0])[0] == pytest.approx((0, math.cos(0.5), math.sin(0.5)))


def test_the_eyes_of_a_head_that_turns_on_the_spot_move():
    bench = Bench(eye={"offset_m": (0.04, 0, 0)})
    for time_s in np.arange(11) / 100:
        bench.send(time_s, HERE, Rotation.from_euler("z", 2 * (time_s - 0.1)).as_quat())
    [body], [head] = bench.frames[-1].estimates, bench.frames[-1].heads
    assert head["position_m"] == pytest.approx((0.14, 0, 0.5))
    assert head["velocity_m_per_s"] == pytest.approx((0, 0.08, 0), abs=0.003)
    assert (*body["position_m"], *body["velocity_m_per_s"]) == pytest.approx((*HERE, 0, 0, 0))


@pytest.mark.parametrize(
    ("source", "zero_s", "early_s"),
    [
        ({"delay_s": 0.004}, -5000, 0),
        ({}, NOW_S + 3600, -0.004),
        ({"stamps": "shared"}, NOW_S, 0),
        ({"stamps": "shared", "delay_s": 0.004}, NOW_S + 1, 0),
    ],
)
def test_stamps_on_any_clock_take_out_the_networks_jitter(source, zero_s, early_s):
    bench, rng = Bench(**source), np.random.default_rng(0)
    for frame in range(300):
        time_s, late_s = frame / 100, 0.004 + rng.uniform(0, 0.005) * bool(frame % 20)
        bench.send(time_s + late_s, (0.1 * time_s, 0.1, 0.5), stamp_s=zero_s + time_s)
    assert [tracks.frame for tracks in bench.frames] == list(range(300))
    exposures_s = np.array([tracks.exposure_s for tracks in bench.frames]) - NOW_S
    assert exposures_s == pytest.approx(np.arange(300) / 100 - early_s, abs=1e-5)
    velocities = np.array([tracks.heads["velocity_m_per_s"][0] for tracks in bench.frames[1:]])
    assert np.abs(velocities - (0.1, 0, 0)).max() < 1e-4
    assert ("Synchronise" in bench.warnings) == (zero_s == NOW_S + 1)


@pytest.mark.parametrize(
    "stamp", [lambda _: math.nan, lambda t: 1e3 * t, lambda t: 1.8e18 + 1e9 * t, lambda t: t % 0.5]
)
def test_stamps_that_are_missing_or_not_seconds_or_restart_still_give_the_time(stamp):
    bench = Bench()
    for time_s in np.arange(100) / 100:
        bench.send(time_s, (0.1 + 0.1 * time_s, 0, 0.5), stamp_s=stamp(time_s))
    exposures_s = [tracks.exposure_s - NOW_S for tracks in bench.frames]
    assert exposures_s == pytest.approx(np.arange(100) / 100, abs=1e-5)
    assert bench.frames[-1].heads["velocity_m_per_s"][0] == pytest.approx((0.1, 0, 0), abs=1e-4)


def test_poses_that_are_overtaken_or_repeated_are_dropped():
    bench = Bench()
    for time_s, frame in zip((0, 0.02, 0.021, 0.022, 0.03), (0, 2, 1, 2, 3), strict=True):
        bench.send(time_s, (0.1, frame / 100, 0.5), stamp_s=frame / 100)
    assert [(t.frame, t.heads["position_m"][0, 1]) for t in bench.frames] == [
        (frame, pytest.approx(frame / 100)) for frame in (0, 2, 3)
    ]


def test_unstamped_poses_that_arrive_together_give_no_wild_velocity():
    bench = Bench()
    for frame in range(4):
        bench.send(frame * 1e-5, (0.1, frame / 100, 0.5), stamp_s=math.nan)
    assert not any(tracks.heads["velocity_m_per_s"].any() for tracks in bench.frames)


@pytest.mark.parametrize(
    "hidden",
    [None, ((math.nan,) * 3, LEVEL), ((0, 0, 0), LEVEL), (HERE, (0,) * 4), (HERE, (math.nan,) * 4)],
)
def test_a_hidden_body_coasts_is_lost_and_comes_back_without_holding_up_another(hidden):
    bench = Bench(bodies=("a", "b"), max_unseen_s=0.055)
    for frame in range(50):
        time_s = frame / 100
        bench.send(time_s)
        bench.send(time_s, body="a wand")
        if not 10 <= frame < 30:
            bench.send(time_s + 1e-4, (0.2, time_s, 0.5), (0, 0, 1, 1), "b", time_s)
        elif hidden:
            bench.send(time_s + 1e-4, *hidden, body="b")
    assert [tracks.frame for tracks in bench.frames] == [*range(10), *range(11, 50)]
    b = {t.frame: t.find(2) for t in bench.frames if t.find(2) is not None}
    assert list(b) == [*range(1, 10), *range(11, 15), *range(31, 50)]
    assert [frame for frame, row in b.items() if not row["views"]] == [11, 12, 13, 14]
    assert [row["position_m"][1] for row in b.values()] == pytest.approx(
        np.array([*b]) / 100, abs=2e-4
    )
    assert all(tracks.find(1)["views"] for tracks in bench.frames) and not bench.warnings


def test_when_the_sender_falls_silent_its_animals_are_lost_and_the_user_is_told():
    bench = Bench(bodies=("mouse",), names=("rat", "mouse"))
    [first] = bench.send(0, body="mouse")
    bench.send(0, body="Mouse1")
    assert bench.tracker.update([], NOW_S + 0.05) == [] and first.heads["obj_id"].tolist() == [2]
    [empty] = bench.tracker.update([], NOW_S + 0.12)
    assert (empty.frame, len(empty.estimates)) == (12, 0)
    assert bench.tracker.update([], NOW_S + 2.1) == []
    assert "'mouse' has had no pose for 2 s" in bench.warnings and "'Mouse1'" in bench.warnings


@pytest.mark.parametrize(
    ("source", "rate_hz", "told"),
    [
        ({"units": "mm", "up": "y", "forward": "z"}, 100, None),
        ({"up": "y", "forward": "z"}, 100, "outside the arena"),
        ({"units": "mm"}, 100, "far from level"),
        ({"units": "mm", "up": "y"}, 100, "sideways"),
        ({"units": "mm", "up": "y", "forward": "-z"}, 100, "backwards"),
        ({"units": "mm", "up": "y", "forward": "z"}, 240, "240 frames a second"),
    ],
)
def test_wrong_units_axes_and_rates_are_named(source, rate_hz, told):
    bench = Bench(**source)
    for time_s in np.arange(600) / rate_hz:
        angle = math.pi * time_s  # round a circle, facing along it with its +z
        position = (-200 * math.cos(angle), 300, 200 * math.sin(angle))
        bench.send(time_s, position, Rotation.from_euler("y", angle).as_quat())
    assert told in bench.warnings if told else not bench.warnings


@pytest.mark.parametrize(
    ("source", "told"),
    [
        ({"kind": "braid", "units": "mm"}, "units is not for kind braid"),
        ({"kind": "pose_stamped"}, "needs `topics`"),
        ({"up": "y", "forward": "-y"}, "Give a level axis"),
        ({"origin_m": (0, 0, 300)}, "not millimetres"),
        ({"address": "mocap-pc"}, "address"),
    ],
)
def test_a_wrong_setting_is_refused(source, told):
    with pytest.raises(InputError, match=told):
        Bench(**source)


def test_a_datagram_holds_one_body_or_several():
    one = {"position": [1, 2, 3], "orientation_xyzw": LEVEL, "markers": 4}
    [pose] = read_poses_json(json.dumps(one).encode())
    assert pose[2:] == ((1, 2, 3), LEVEL) and math.isnan(pose.stamp_s)
    several = [one | {"id": 7, "time_s": 2.5}, one | {"id": "b", "tracked": False}]
    seen, *lost = read_poses_json(json.dumps([*several, one | {"position": None}]).encode())
    assert seen[:2] == ("7", 2.5) and np.isnan([each.position for each in lost]).all()


@pytest.mark.parametrize(
    ("datagram", "told"),
    [
        (b"", "not JSON"),
        (b"\xff\x00\x01", "not JSON"),
        (b"[" * 60_000, "not JSON"),
        (b'{"position": [1, 2, 3]}', "orientation_xyzw: is missing"),
        (b'{"position": [1, 2], "orientation_xyzw": null}', "position.2: is missing"),
        (b'{"position": ["a", 2, 3], "orientation_xyzw": null}', "valid number"),
        (
            json.dumps([{"position": None, "orientation_xyzw": None}] * 2).encode(),
            "`id` of its own",
        ),
    ],
    ids=range(7),
)
def test_a_malformed_datagram_is_named(datagram, told):
    with pytest.raises(InputError, match=told):
        read_poses_json(datagram)


def test_null_is_the_same_as_a_key_left_out():
    one = {"position": [1, 2, 3], "orientation_xyzw": LEVEL}
    [pose] = read_poses_json(json.dumps(one | dict.fromkeys(["id", "time_s", "tracked"])).encode())
    assert (pose.body, pose.position) == ("animal", (1, 2, 3)) and math.isnan(pose.stamp_s)


def test_a_port_that_is_taken_names_the_remedy():
    with closing(socket.socket(type=socket.SOCK_DGRAM)) as other:
        other.bind(("127.0.0.1", 0))
        with pytest.raises(SetupError, match="free port"):
            PoseSocket(*other.getsockname(), 0.1)


@pytest.mark.parametrize(("origin_z_m", "warned"), [(0, True), (0.33, False)])
def test_an_animal_far_below_a_flat_arena_is_named(origin_z_m, warned):
    bench = Bench(rig="mousemaze", origin_m=(0, 0, origin_z_m))
    for frame in range(200):
        bench.send(frame / 100, (0.1, 0, 0.03))
    assert ("outside the arena" in bench.warnings) == warned
