"""Frames on a rig, which wait for their refresh and never for a world."""

import threading
import time
from dataclasses import replace

import numpy as np
import pytest

from display_server.notices import REPEAT_AFTER_S
from display_server.programme import STAND_IN_S
from freemovr.world_state import WorldSpec
from support.graphics_drivers import Mesa, Queueing
from support.small_display import DELAY_S, PERIOD_S, SAFE, middle, state, tracks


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
