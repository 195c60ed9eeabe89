"""Pulses and trains: as a simulation logs them, and as the computer times them on a rig."""

import math

import pytest

from freemovr import Experiment, InputError
from freemovr.experiment.drive import ON, Drive
from freemovr.recording import MemoryLog
from freemovr_experiment import dry_run
from freemovr_experiment.lines.sensors import Reading
from freemovr_experiment.lines.switchboard import TimedSwitch
from freemovr_experiment.lines.wired import WiredLines
from support.experiments import MIDDLE, flycave

PLAIN, BOARD = {"port": "p", "on": "1", "off": "0"}, {"port": "p", "pin": 5}
WALL_S = 1000.0


class Train(Experiment):
    outputs = ["laser"]
    trial_s = 0.05
    repeats = 1
    width_s: float = 0.003
    shape: dict = {"rate_hz": 40, "count": 4}

    def start(self, trial):
        trial.pulse("laser", self.width_s, **self.shape)


def simulated(experiment, laser):
    rig = flycave().changed(outputs={"laser": laser})
    return dry_run(experiment, rig, lambda _: MIDDLE, 0.3).log


def edges_ms(log, since_s=0.0):
    return [round((row["time_s"] - since_s) * 1e3, 6) for row in log.rows["outputs"]]


def test_a_simulation_logs_each_edge_between_frames_and_after_the_trial():
    log = simulated(Train(shape={"rate_hz": 40, "count": 4, "intensity": 0.25}), BOARD)
    assert edges_ms(log) == [0, 3, 25, 28, 50, 53, 75, 78]
    assert [(row["on"], row["trial"]) for row in log.rows["outputs"]] == [(True, 0), (False, 0)] * 4
    assert [tuple(row.values()) for row in log.rows["pulse_trains"]] == [
        (0, 0, "laser", 0.003, 40, 4, 0.25)
    ]


@pytest.mark.parametrize(
    ("max_on_s", "expected", "warned"),
    [
        (0.026, [0, 3, 25, 26], True),
        (0.05, [0, 3, 25, 28], True),
        (0.078, [0, 3, 25, 28, 50, 53, 75, 78], False),
    ],
)
def test_the_limit_counts_a_train_from_its_first_edge(max_on_s, expected, warned):
    log = simulated(Train(), PLAIN | {"max_on_s": max_on_s})
    assert edges_ms(log) == expected
    assert any("max_on_s" in row["message"] for row in log.rows["events"]) == warned


def test_a_pulse_that_meets_the_limit_after_its_trial_takes_none_from_the_next():
    class Parting(Experiment):
        outputs = ["laser"]
        trial_s = rest_s = 0.05
        repeats = 3

        def finish(self, trial):
            trial.pulse("laser", 0.01 if trial.number else 0.04)

    rows = simulated(Parting(), BOARD | {"max_on_s": 0.02}).rows["outputs"]
    assert [row["trial"] for row in rows if row["on"]][:2] == [0, 1]


@pytest.mark.parametrize(
    ("laser", "width_s", "shape", "told"),
    [
        (PLAIN, 0.003, {"count": 4}, "needs a rate"),
        (PLAIN, 0.003, {"rate_hz": 40}, "needs a rate"),
        (PLAIN, 0.003, {"rate_hz": 40, "count": 2.5}, "whole number"),
        (PLAIN, 0.003, {"rate_hz": 40, "count": 0}, "from 1 to"),
        (PLAIN, 0.003, {"rate_hz": -40, "count": 2}, "shorter than 1 / rate_hz"),
        (PLAIN, 5, {"rate_hz": 40, "count": 2}, "shorter than 1 / rate_hz"),
        (PLAIN, 0.001, {"rate_hz": 200, "count": 2}, "use the I/O board"),
        (PLAIN, 0.003, {"intensity": 0.5}, "can be dimmed"),
        (BOARD | {"pin": 9}, 0.003, {"intensity": 0.5}, "can be dimmed"),
        (BOARD, 0.003, {"intensity": 50}, "from 0 to 1"),
        (BOARD, 0.0001, {}, "must last 0.2 ms"),
    ],
)
def test_what_a_line_cannot_do_is_refused_before_the_first_trial(laser, width_s, shape, told):
    with pytest.raises(InputError, match=f"fails in rehearsal.*{told}"):
        simulated(Train(width_s=width_s, shape=shape), laser)


class Wired:
    """The node's loop, which sleeps for as long as it is told."""

    def __init__(self, laser, switch=None, sync=None):
        self.at_s, self.ahead_s, self.log, self.sent = 0.0, WALL_S, MemoryLog(), []
        rig = flycave().changed(outputs={"laser": laser}, sync_pulses=sync)
        switches = {"outputs.laser": switch or self.send, "sync_pulses": self.send}
        self.lines = WiredLines(rig, switches, self.log, 0, self.now_s, lambda: self.at_s)

    def now_s(self):
        return self.at_s + self.ahead_s

    def send(self, on):
        self.sent.append((round(self.at_s * 1e3, 6), on))

    def ask(self, drive, age_s=0.0):
        self.lines.hear_experiment()
        return self.lines.switch("laser", drive, self.now_s() - age_s, 7)

    def run(self, until_s, *, beating=True):
        while True:
            if beating:
                self.lines.hear_experiment()
            wait_s = self.lines.tick()
            if self.at_s >= until_s:
                return self
            self.at_s = min(self.at_s + max(min(wait_s, 0.04), 1e-12), until_s)

    @property
    def marks(self):
        return [row["reason"] for row in self.log.rows["disturbances"]]


def test_the_computer_wakes_for_each_edge_even_if_its_clock_is_set_back():
    wired = Wired(PLAIN)
    wired.ask(Drive(0.003, 0.025, 3))
    wired.run(0.01).ahead_s -= 3600
    assert wired.run(1).sent == [(0, 1), (3, 0), (25, 1), (28, 0), (50, 1), (53, 0)]
    assert edges_ms(wired.log, WALL_S)[:2] == [0, 3]
    assert wired.marks == []


def test_a_stall_skips_pulses_and_marks_the_trial():
    wired = Wired(PLAIN)
    wired.ask(Drive(0.003, 0.025, 5))
    wired.run(0.01).at_s = 0.08
    assert wired.run(1).sent == [(0, 1), (3, 0), (80, 1), (83, 0), (100, 1), (103, 0)]
    assert wired.marks == [
        "output laser missed 2 of a train's pulses",
        "output laser switched 55 ms late",
    ]


@pytest.mark.parametrize(("beating", "off_ms", "marks"), [(True, 600, 0), (False, 250, 1)])
def test_a_hung_plugin_meets_the_limit_and_a_silent_process_a_shorter_one(beating, off_ms, marks):
    wired = Wired(PLAIN | {"max_on_s": 0.6})
    wired.ask(ON)
    assert wired.run(2, beating=beating).sent == [(0, True), (off_ms, False)]
    assert len(wired.marks) == marks


def test_a_request_that_has_waited_switches_nothing_on():
    wired = Wired(PLAIN)
    assert not wired.ask(ON, age_s=1.0)
    assert (wired.sent, wired.marks) == ([], ["output laser did not switch on"])


def test_a_board_is_told_the_time_that_is_left_and_its_own_edges_are_logged():
    class Pin(TimedSwitch):
        def drive(self, drive, limit_s):
            told.append((drive.width_s, round(limit_s, 6)))

    told, wired = [], Wired(BOARD | {"max_on_s": 1.0}, Pin())
    for step in range(31):
        wired.run(step / 100).ask(ON if step < 30 else Drive(0.04))
    wired.lines.take([Reading(5.001, "outputs.laser", 1), Reading(5.341, "outputs.laser", 0)])
    wired.run(2)
    assert len(told) <= 4 and told[0] == (math.inf, 1.0) and told[-1] == (0.04, 0.7)
    assert [tuple(row.values()) for row in wired.log.rows["outputs"]] == [
        (5.001, 7, "laser", True),
        (5.341, 7, "laser", False),
    ]


def test_sync_pulses_are_logged_as_sent_and_no_two_nights_are_alike():
    nights = [Wired(PLAIN, sync={"topic": "sync"}) for _ in range(2)]
    nights[1].ahead_s += 86_400
    for night in nights:
        night.run(20)
        rises_ms = [at_ms for at_ms, on in night.sent if on]
        logged_s = [row["time_s"] - night.ahead_s for row in night.log.rows["sync_pulses"]]
        assert logged_s == pytest.approx([at_ms / 1e3 for at_ms in rises_ms], abs=1e-6)
        assert len(logged_s) > 25 and night.log.rows["outputs"] == []
        assert night.sent[1][0] - night.sent[0][0] == pytest.approx(50)
    assert not set(nights[0].sent) & set(nights[1].sent)
