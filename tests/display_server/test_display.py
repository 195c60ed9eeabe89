"""Tracks and states in; the eye drawn, the pixels and the log out."""

import hashlib
import math
import threading
import time
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from display_server import Display
from display_server.notices import REPEAT_AFTER_S
from display_server.programme import STAND_IN_S
from freemovr import InputError, World
from freemovr.observations import HeadSource, Tracks, blank_estimates, unseen_heads
from freemovr.plugins import Plugins
from freemovr.tables.log import MemoryLog
from freemovr.world_state import WorldSpec, WorldState
from support.graphics_drivers import Mesa, Queueing
from support.rigs import WALL, Beamer, write_rig

BEAMER = Beamer("beamer", (-0.45, 0, 0.5), (0.5, 0, 0.5), 100, (128, 96))
PERIOD_S, DELAY_S, SAFE = 0.01, 0.008, (0, 0, 255)
WORLDS = """
import threading
from freemovr import *

class Ball(World):
    y_m: Live[Ramp] = Ramp()
    def build(self, scene):
        scene.add(Sphere(name="ball", diameter_m=0.2))
    def pose(self, scene, moment):
        scene["ball"].position_m = (1.5, self.y_m.at(moment.time_s), 0.5)

class Fragile(World):
    level: Live[float] = 1
    hangs: bool = False
    def pose(self, scene, moment):
        Fragile.poses.append(moment.time_s)
        if 1 < moment.time_s < 2:
            raise TimeoutError("too slow") if self.hangs else KeyError("nothing")
        scene.background = self.level

class Slow(World):
    tag: int = 0
    level: Live[float] = 1
    def build(self, scene):
        Slow.threads.append(threading.current_thread())
        assert Slow.gate.wait(60), "the test was held up, and never opened the gate"
        scene.background = "red"

class Papered(World):
    file: str
    def build(self, scene):
        scene.add(Sky(texture=Texture(self.file)))

Fragile.poses, Slow.threads, Slow.gate = [], [], threading.Event()
"""


@pytest.fixture
def make(tmp_path):
    (tmp_path / "worlds.py").write_text(WORLDS)
    plugins, opened = Plugins([tmp_path / "worlds.py"]), []

    def make(eye=(), driver=None, **settings):
        display = {"name": "beamer", "refresh_hz": 1 / PERIOD_S, "delay_s": DELAY_S, **settings}
        rendering = {"safe_background": "blue", "cube_px": 128}
        rig = write_rig(tmp_path, WALL, [BEAMER], [display], eye=dict(eye), rendering=rendering)
        opened.append(Display(rig, "beamer", plugins, make.log, driver=driver))
        return opened[-1]

    make.log, make.world = MemoryLog(), lambda name: plugins.find(World, name)
    make.said = lambda: [row["message"] for row in make.log.rows["events"]]
    yield make
    make.world("slow").gate.set()
    for display in opened:
        display.close()


def state(name="ball", parameters=(), number=0, effective_s=0.0, **fields):
    spec = WorldSpec(name, dict(parameters))
    return WorldState(number, spec, effective_s, effective_s, "wall", **fields)


def tracks(time_s, y_m=0.0, speed=0.0, obj_id=7, clock="wall", turn=(0, 0, 0, 1)):
    estimates = blank_estimates(2)
    estimates["obj_id"], estimates["orientation_xyzw"] = (99, obj_id), turn
    estimates["position_m"][1], estimates["velocity_m_per_s"][1] = (0, y_m, 0.5), (0, speed, 0)
    return Tracks(round(100 * time_s), time_s, clock, estimates)


def middle(display):
    return tuple(display.read_pixels()[48, 64].tolist())


def ball_column(display):
    light = (display.read_pixels()[..., 0] / 255) ** 2.2
    return np.average(np.arange(128), weights=light.sum(0))


def test_the_newest_track_is_predicted_to_display_time_and_all_of_it_is_logged(make):
    display = make()
    display.set_world_state(state(number=4, focal_id=7))
    for arrival in tracks(0.98), tracks(0.99, 0.1, 5), tracks(0.985):  # the last was overtaken
        display.set_tracks(arrival)
    display.draw(1.0, 1.002)
    (row,) = make.log.rows["frames"]
    y_m = 0.1 + 5 * (1.002 + DELAY_S - 0.99)
    expected = {"status": "world", "state": 4, "focal_id": 7, "track_frame": 99, "late": False}
    expected |= {"exposure_s": 0.99, "swap_s": 1.002, "display_s": 1.01, "y": y_m, "z": 0.5}
    assert {key: row[key] for key in expected} == pytest.approx(expected)
    assert row["draw_s"] > 0
    on_wall_m = (0.5, y_m * 2 / 3, 0.5)  # a third of the way to the ball
    assert ball_column(display) == pytest.approx(BEAMER.pixel(on_wall_m)[0], abs=0.3)


def test_prediction_stops_at_its_horizon_and_the_eye_is_offset_in_the_bodys_frame(make):
    display = make({"max_prediction_s": 0.03, "offset_m": [0.01, 0, 0.002]})
    display.set_world_state(state(focal_id=7))
    display.set_tracks(tracks(1.0, speed=1, turn=(0, 0, 0.5**0.5, 0.5**0.5)))
    assert display.draw(1.2).eye.position_m == pytest.approx((0, 0.03 + 0.01, 0.502))


LEFT = (0, 0, 0.5**0.5, 0.5**0.5)


def with_head(body, source):
    """It is 4 cm to the body's +y, faces +y, and swings that way at 2 m/s."""
    heads = unseen_heads(body.estimates)
    heads[1] = (7, (0, 0.04, 0.5), (0, 2, 0), LEFT, 2, source, 0)
    return replace(body, heads=heads)


AHEAD_S = 0.002 + DELAY_S
OFFSET = {"offset_m": [0, 0, 0.01]}


@pytest.mark.parametrize(
    ("eye", "source", "y_m", "z_m", "turn"),
    [
        ({}, HeadSource.SHAPE, 0.04 + 2 * AHEAD_S, 0.5, LEFT),
        ({"offset_m": [0, 0, 0]}, HeadSource.EXTERNAL, 0.04 + 2 * AHEAD_S, 0.5, LEFT),
        ({}, HeadSource.TRAVEL, AHEAD_S, 0.5, (0, 0, 0, 1)),
        ({"from_head": False}, HeadSource.SHAPE, AHEAD_S, 0.5, (0, 0, 0, 1)),
        (OFFSET, HeadSource.SHAPE, AHEAD_S, 0.51, (0, 0, 0, 1)),
        (OFFSET | {"from_head": True}, HeadSource.SHAPE, 0.04 + 2 * AHEAD_S, 0.5, LEFT),
        (OFFSET | {"from_head": True}, HeadSource.TRAVEL, AHEAD_S, 0.51, (0, 0, 0, 1)),
    ],
)
def test_the_world_is_drawn_from_a_head_that_is_seen(make, eye, source, y_m, z_m, turn):
    display = make(eye)
    display.set_world_state(state(focal_id=7))
    display.set_tracks(with_head(tracks(1.0, speed=1), source))
    drawn = display.draw(1.002).eye
    assert (*drawn.position_m, *drawn.orientation_xyzw) == pytest.approx((0, y_m, z_m, *turn))
    on_wall_m = (0.5, y_m * 2 / 3, 0.5 + (z_m - 0.5) * 2 / 3)
    assert ball_column(display) == pytest.approx(BEAMER.pixel(on_wall_m)[0], abs=0.3)


def test_added_lag_takes_the_head_of_that_time(make):
    display = make({"max_prediction_s": 0})
    display.set_world_state(state(focal_id=7, added_lag_s=0.1))
    drawn_m = []
    for frame in range(40):
        source = HeadSource.SHAPE if 10 <= frame < 20 else HeadSource.TRAVEL
        display.set_tracks(with_head(tracks(frame / 100), source))
        drawn_m.append(display.draw(frame / 100, pixels=False).eye.position_m[1])
    assert drawn_m == [0] * 20 + [0.04] * 10 + [0] * 10


def test_added_lag_shows_the_eye_where_it_was_and_leaves_the_world_on_time(make):
    display = make()
    display.set_world_state(state("ball", {"y_m": {"rate": 0.1}}, focal_id=7, added_lag_s=0.205))
    for time_s in np.arange(101) / 100:  # it speeds up, so a newer track would predict wrongly
        display.set_tracks(tracks(time_s, 0.2 * time_s**2, 0.4 * time_s))
    record = display.draw(1.002)
    assert record.added_lag_s == 0.205
    y_m = 0.2 * (1.01 - 0.205) ** 2
    assert record.eye.position_m[1] == pytest.approx(y_m, abs=1e-4)
    on_wall_m = (0.5, (2 * y_m + 0.101) / 3, 0.5)
    assert ball_column(display) == pytest.approx(BEAMER.pixel(on_wall_m)[0], abs=0.3)


@pytest.mark.parametrize(
    "arrival, reason",
    [
        (None, "no tracks"),
        (tracks(0.7), "0.300 s old"),
        (tracks(1.0, obj_id=8), "lost it"),
        (tracks(1.0, clock="simulated"), "simulated clock"),
    ],
)
def test_a_lost_animal_gets_the_safe_background_and_the_log_says_why_once(make, arrival, reason):
    display = make()
    display.set_world_state(state(focal_id=7))
    if arrival:
        display.set_tracks(arrival)
    assert [display.draw(1.0).status for _ in range(3)] == ["lost"] * 3
    assert middle(display) == SAFE
    display.set_tracks(tracks(1.1))
    assert display.draw(1.1).status == "world"
    assert middle(display) == (255, 255, 255)
    lost, found = make.said()
    assert reason in lost
    assert "tracked again" in found


def test_a_state_takes_effect_by_when_the_frame_is_seen(make):
    display = make()
    assert (display.draw(0.0).status, middle(display)) == ("idle", SAFE)
    display.set_world_state(state(number=1))
    display.set_world_state(state(number=2, effective_s=1.0))
    assert [display.draw(time_s).state for time_s in (0.991, 0.993)] == [1, 2]


def test_a_world_that_raises_gives_way_to_the_safe_background_while_it_does(make):
    display = make()
    display.set_world_state(state("fragile"))
    seen = [(display.draw(time_s).status, middle(display)) for time_s in (0.5, 1.1, 1.2, 2.1)]
    assert seen == [("world", (255,) * 3), ("error", SAFE), ("error", SAFE), ("world", (255,) * 3)]
    (message,) = make.said()
    assert "worlds.py, line 18: KeyError" in message


def test_a_world_that_hung_is_left_alone_until_the_next_trial(make):
    display, poses = make(), make.world("fragile").poses
    display.set_world_state(state("fragile", {"hangs": True}))
    display.draw(1.1)
    display.set_world_state(state("fragile", {"hangs": True, "level": 0.5}, 1, 2.0))
    assert display.draw(2.1).status == "error"
    assert len(poses) == 1
    display.set_world_state(state("fragile", {"hangs": True}, 2, 3.0, trial=1))
    assert display.draw(3.0).status == "world"


@pytest.mark.parametrize(
    "bad, message",
    [
        (state("bal"), "Did you mean 'ball'"),
        (state("ball", {"y": 1}), "unknown key 'y'"),
        (state("papered", {"file": "absent.png"}), "no such file"),
        (state(focal_id=7, added_lag_s=-1.0), "added_lag_s"),
    ],
)
def test_a_bad_state_is_reported_and_shows_the_safe_background(make, bad, message):
    display = make()
    display.set_world_state(bad)
    assert [display.draw(0.1).status for _ in range(2)] == ["error"] * 2
    assert middle(display) == SAFE
    (said,) = make.said()
    assert message in said


def test_the_photodiode_patch_counts_frames_at_full_contrast(make):
    display = make(photodiode={"corner": "bottom_right", "size_px": 8, "bits": 3})
    for count in range(10):
        assert display.draw(count * PERIOD_S).count == count
        squares = display.read_pixels()[-8:, -24:].reshape(8, 3, 8, 3)
        assert (
            255 * np.array([count >> 2 & 1, count >> 1 & 1, count & 1])[:, None] == squares.T
        ).all()
    with pytest.raises(InputError, match="does not fit"):
        make(photodiode={"size_px": 50, "bits": 3})


def test_a_frame_without_pixels_has_no_draw_time_and_can_be_drawn_later(make):
    display, moving = make(photodiode={"size_px": 4}), state("ball", {"y_m": {"rate": 1}})
    display.set_world_state(moving)
    display.draw(0.0)
    record = display.draw(0.1, pixels=False)
    assert math.isnan(record.draw_s)
    shot, frame = display.shot, display.read_pixels()
    display.draw(0.4)
    assert not np.array_equal(display.read_pixels(), frame)
    rows, columns = np.indices((96, 128))
    for earlier in shot, display.shot_of(record, moving):
        samples = display.sample_pixels(rows, columns, shot=earlier)
        assert np.abs(samples - 1.0 * frame.reshape(-1, 3)).max() <= 1
    assert np.array_equal(make(photodiode={"size_px": 4}).redraw(record, moving), frame)


def test_a_frame_is_late_if_it_misses_its_refresh_or_follows_a_gap(make):
    display = make()
    times_s = (0.01, 0.01), (0.02, 0.021), (0.03, 0.04), (0.05, 0.05), (0.08, 0.08)
    late = [display.draw(plan - 0.003, swap, planned_swap_s=plan).late for plan, swap in times_s]
    assert late == [False, False, True, False, True]


def test_the_hashes_of_a_worlds_files_are_logged_once(make, tmp_path):
    Image.new("RGB", (4, 4), "red").save(paper := tmp_path / "paper.png")
    display = make()
    for number in range(3):
        display.set_world_state(state("papered", {"file": str(paper)}, number, number))
        display.draw(number)
    (row,) = make.log.rows["assets"]
    assert row["path"] == str(paper)
    assert row["sha256"] == hashlib.sha256(paper.read_bytes()).hexdigest()


class Clock:
    """Time passes only in sleep."""

    def __init__(self, on_sleep=lambda now_s: None):
        self.now_s, self._on_sleep = 0.0, on_sleep

    def sleep(self, seconds):
        self.now_s += seconds
        self._on_sleep(self.now_s)

    def draw(self, display):
        return display.draw_live(lambda: self.now_s, self.sleep)

    def draw_until(self, display, number):
        """The first frame that shows the world of that state."""
        for _ in range(20_000):
            record = self.draw(display)
            if (record.status, record.state) == ("world", number):
                return record
            time.sleep(0.001)
        raise AssertionError(f"state {number} was never shown")


def test_an_announced_world_is_built_elsewhere_while_frames_go_on(make):
    display, slow, clock = make(), make.world("slow"), Clock()
    display.set_world_state(state(upcoming=(WorldSpec("slow", {}),)))
    clock.draw_until(display, 0)
    deadline_s = time.monotonic() + 20
    while not slow.threads:
        assert time.monotonic() < deadline_s, "the announced world's build never began"
        clock.draw(display)
    assert [clock.draw(display).status for _ in range(3)] == ["world"] * 3
    slow.gate.set()
    display.prepare()
    display.set_world_state(state("slow", number=1))
    assert (clock.draw(display).status, middle(display)) == ("world", (255, 0, 0))
    assert len(slow.threads) == 1
    assert slow.threads[0] is not threading.current_thread()


def test_a_slow_build_holds_up_neither_frames_nor_the_next_world(make):
    display, clock = make(), Clock()
    display.set_world_state(state("slow"))
    assert [clock.draw(display).status for _ in range(30)] == ["building"] * 30
    assert middle(display) == SAFE
    assert [row["level"] for row in make.log.rows["events"]] == ["warning"]
    assert "slow is shown late" in make.said()[0]
    display.set_world_state(state(number=1))
    clock.draw_until(display, 1)


def test_the_last_world_follows_the_animal_while_one_that_was_not_announced_is_built(
    make, monkeypatch
):
    display, first = make(), state(focal_id=7)
    clock = Clock(lambda now_s: display.set_tracks(tracks(now_s, y_m=0.2 * now_s)))
    display.set_world_state(first)
    display.prepare()
    last = clock.draw(display)
    display.set_world_state(state("slow", number=1, focal_id=7))
    waiters, wait = [], threading.Condition.wait

    def noting_wait(condition, timeout=None):
        if timeout != 0 and threading.current_thread() is threading.main_thread():
            waiters.append(timeout)
        return wait(condition, timeout)

    with monkeypatch.context() as patch:
        patch.setattr(threading.Condition, "wait", noting_wait)
        shown = [(clock.draw(display), display.read_pixels()) for _ in range(40)]
    assert not waiters
    for record, _ in shown:
        if abs(record.started_s - last.started_s - STAND_IN_S) > PERIOD_S:
            recent = record.started_s - last.started_s < STAND_IN_S
            assert (record.status, record.state) == (("world", 0) if recent else ("building", 1))
    (early, early_pixels), (later, later_pixels) = shown[0], shown[15]
    assert later.eye.position_m[1] > early.eye.position_m[1] + 0.02
    assert not np.array_equal(early_pixels, later_pixels)
    assert np.array_equal(make().redraw(later, first), later_pixels)
    make.world("slow").gate.set()
    clock.draw_until(display, 1)
    assert middle(display) == (255, 0, 0)


def test_a_world_that_the_experiment_took_away_does_not_stand_in(make):
    display, clock = make(), Clock()
    display.set_world_state(state())
    clock.draw_until(display, 0)
    display.set_world_state(replace(state(number=1), world=None))
    assert clock.draw(display).status == "idle"
    display.set_world_state(state("slow", number=2))
    assert clock.draw(display).status == "building"


@pytest.mark.parametrize("changing", ["tag", "level"])
def test_a_world_that_changes_faster_than_it_builds_is_still_shown(make, changing):
    display, clock, slow = make(refresh_hz=1000), Clock(), make.world("slow")
    shown = []
    for number in range(20_000):
        if number == 10:
            slow.gate.set()
        display.set_world_state(state("slow", {changing: number}, number))
        if (record := clock.draw(display)).status == "world":
            shown.append(record.state)
        if len(set(shown)) > 3:
            break
        time.sleep(0.001)
    assert len(set(shown)) > 3
    assert shown == sorted(shown)
    assert threading.current_thread() not in slow.threads


def test_a_live_world_that_fails_to_build_is_an_error(make):
    display, clock = make(), Clock()
    display.set_world_state(state("papered", {"file": "absent.png"}))
    while (record := clock.draw(display)).status == "building":
        time.sleep(0.001)
    assert record.status == "error"
    assert "absent.png" in make.said()[-1]


def test_a_live_frame_uses_the_track_that_came_while_it_waited(make):
    display = make(refresh_hz=2)  # so slow that drawing always fits
    clock = Clock(lambda now_s: display.set_tracks(tracks(now_s)))
    display.set_world_state(state(focal_id=7))
    display.prepare()
    records = [clock.draw(display) for _ in range(4)]
    assert np.diff([record.swap_s for record in records]) == pytest.approx([0.5] * 3)
    assert all(record.exposure_s == record.started_s and not record.late for record in records)


@pytest.mark.parametrize("step_s", [-3600.0, -0.004, 0.004, 3600.0])
def test_a_step_of_the_rigs_clock_moves_the_stamps_and_nothing_else(make, step_s):
    driver = Mesa(100)
    display, step_at_s = make(driver=driver), driver.now_s() + 0.505

    def clock():
        return 1e6 + driver.now_s() + step_s * (driver.now_s() > step_at_s)

    records = [display.draw_live(clock) for _ in range(100)]
    flips_s = np.array(driver.shown_s[-100:])
    assert np.diff(flips_s) == pytest.approx([PERIOD_S] * 99)
    assert not any(record.late for record in records)
    offsets_s = np.array([record.swap_s for record in records]) - flips_s - 1e6
    assert offsets_s == pytest.approx(step_s * (flips_s > step_at_s), abs=1e-6)
    assert all(0 < record.swap_s - record.started_s < 0.002 for record in records[1:])


def test_the_beat_is_on_the_rigs_clock_and_has_the_true_period(make):
    driver = Mesa(99.9)
    display = make(driver=driver)
    assert display.beat is None
    records = [display.draw_live(lambda: 1e6 + driver.now_s()) for _ in range(5)]
    assert display.beat == pytest.approx((records[-1].started_s, 1 / 99.9), abs=1e-8)


@pytest.mark.parametrize(
    ("driver", "basis", "levels"),
    [(Mesa, "flip", ["info"]), (Queueing, "inferred", ["warning"]), (None, "headless", [])],
)
def test_the_recording_says_what_the_times_of_frames_rest_on(make, driver, basis, levels):
    driver = driver and driver(100)
    display, clock = make(driver=driver), Clock()
    records = [display.draw_live(driver.now_s) if driver else clock.draw(display) for _ in range(9)]
    assert make.log.rows["swap_basis"] == [
        {"display": "beamer", "count": 0, "swap_s": records[0].swap_s, "basis": basis}
    ]
    assert [row["level"] for row in make.log.rows["events"]] == levels
    if driver:
        assert records[-1].display_s == pytest.approx(driver.shown_s[-1] + DELAY_S)
        assert records[-1].target_s == pytest.approx(records[-1].display_s)


def warnings(make):
    return [row["message"] for row in make.log.rows["events"] if row["level"] == "warning"]


def flash(display, clock, number, frames, **parameters):
    """A world that is not built for so many frames of a trial, and then the ball again."""
    display.set_world_state(state("slow", parameters, number, clock.now_s, trial=0))
    records = [clock.draw(display) for _ in range(frames)]
    display.set_world_state(state(number=number + 1, effective_s=clock.now_s, trial=0))
    return [*records, clock.draw(display)]


def test_a_stimulus_that_is_never_shown_marks_its_trial_and_is_warned_of_at_intervals(make):
    display, clock = make(), Clock()
    display.set_world_state(state(trial=0))
    display.prepare()
    clock.draw(display)
    began_s = clock.now_s
    assert [record.state for record in flash(display, clock, 1, 1)] == [0, 2]
    (warning,) = warnings(make)
    assert "slow was never shown" in warning and "marked as Live" in warning
    (row,) = make.log.rows["disturbances"]
    assert row["start_s"] == pytest.approx(began_s, abs=0.001) and "never shown" in row["reason"]
    flash(display, clock, 3, 3, tag=1)
    assert len(warnings(make)) == 2 and "slow is shown late" in warnings(make)[1]
    flash(display, clock, 5, 3, tag=2)
    assert len(warnings(make)) == 2
    clock.sleep(REPEAT_AFTER_S)
    flash(display, clock, 7, 3, tag=3)
    assert (len(warnings(make)), len(make.log.rows["disturbances"])) == (4, 4)


def test_a_world_whose_live_parameters_change_while_it_is_built_is_late_but_not_dropped(make):
    display, clock = make(), Clock()
    for number in range(1, 6):
        display.set_world_state(state("slow", {"level": number / 10}, number, trial=0))
        clock.draw(display)
    make.world("slow").gate.set()
    display.set_world_state(state("slow", number=6, trial=0))
    clock.draw_until(display, 6)
    assert "shown late" in warnings(make)[0]
    assert not make.log.rows["disturbances"]


def test_a_simulation_warns_of_a_world_that_a_rig_would_show_late(make):
    display, announced = make(), {"trial": 0, "upcoming": (WorldSpec("slow", {"level": 0}),)}
    make.world("slow").gate.set()
    shown = [("ball", {}), ("ball", {"y_m": {"rate": 1}}), ("slow", {}), ("slow", {"tag": 1})]
    counts = []
    for number, (name, parameters) in enumerate(shown):
        display.set_world_state(state(name, parameters, number, number, **announced))
        assert display.draw(number).state == number
        counts.append(len(warnings(make)))
    assert counts == [0, 0, 0, 1]
    assert "slow was not announced" in warnings(make)[0]
