import math
import os
import queue
import runpy
import tty
from contextlib import closing
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest

from freemovr import Experiment, InputError, PureTone, Recording, Sound, load_rig
from freemovr.recording import MemoryLog
from freemovr.rig import built_in_rigs
from freemovr_experiment import dry_run
from freemovr_experiment.lines.ports import KeptPort
from support.experiments import MIDDLE, Bench, flycave
from support.waiting import wait_until

EXAMPLES = Path(__file__).parents[2] / "examples"
INPUTS = {"lick": {"topic": "lick"}, "wheel": {"topic": "wheel", "kind": "analogue"}}


def wired(**sections):
    return flycave().changed(**{"inputs": INPUTS, "outputs": {"valve": {"topic": "v"}}} | sections)


class Listener(Experiment):
    inputs = ["lick", "wheel"]
    trial_s = 1
    rest_s = 1

    def step(self, trial, animal):
        for time_s in trial.rose("lick"):
            trial.log(rose=time_s, level=trial.input("lick"))
        for time_s in trial.fell("lick"):
            trial.log(fell=time_s)
        for _, value in trial.samples("wheel"):
            trial.log(wheel=value, now=trial.input("wheel"))

    def finish(self, trial):
        self.step(trial, trial.animal)


def logged(log, name):
    return [row["value"] for row in log.rows["trial_values"] if row["name"] == name]


def recorded(log, name):
    return [(row["time_s"], row["value"]) for row in log.rows["inputs"] if row["name"] == name]


def test_every_edge_is_recorded_and_a_trial_gets_its_own_once():
    licks = [(0.101, 1), (0.102, 0), (0.105, 1), (0.2, 1), (0.3, 0), (0.999, 1), (1.5, 0), (1.7, 1)]
    inputs = {"lick": licks, "wheel": [(0.5, 2.5), (0.501, 3.5)]}
    log = dry_run(Listener(), wired(), lambda _: MIDDLE, 2.5, inputs=inputs).log
    assert recorded(log, "lick") == [(0, 0), *licks[:3], *licks[4:]]
    assert (logged(log, "rose"), logged(log, "fell")) == ([0.101, 0.105, 0.999], [0.102, 0.3])
    assert (logged(log, "wheel"), logged(log, "now")) == ([2.5, 3.5], [2.5, 3.5])


def test_edges_wait_while_no_track_comes_and_a_line_that_comes_back_makes_none():
    bench = Bench(Listener(), rig=wired()).run(0.1)
    for time_s, value in ((0.11, 1), (0.12, math.nan), (0.13, 1)):
        bench.runner.sense(time_s, "lick", value)
        bench.run(0.05, None)
    assert logged(bench.log, "rose") == []
    assert logged(bench.run(0.1).log, "rose") == [0.11]
    assert len(bench.log.rows["inputs"]) == 3
    assert bench.runner.status()["inputs"] == {"lick": 1, "wheel": None}


def test_scripts_follow_an_output_a_rate_or_a_function():
    class Reward(Listener):
        outputs = ["valve"]

        def start(self, trial):
            trial.pulse("valve", 0.01, rate_hz=10, count=2)

    bout = {"after": "valve", "delay_s": 0.3, "rate_hz": 8, "count": 2, "width_s": 0.05}
    rig = wired(simulation={"inputs": {"lick": bout}})
    log = dry_run(Reward(), rig, lambda _: MIDDLE, 2.6, inputs={"wheel": lambda t: 2 * t}).log
    rises_s = [time_s for time_s, value in recorded(log, "lick") if value]
    assert rises_s == pytest.approx([0.3, 0.425, 2.3, 2.425])
    assert logged(log, "fell")[:2] == pytest.approx([0.35, 0.475])
    assert recorded(log, "wheel")[50] == (0.5, 1.0)
    log = dry_run(Reward(), rig, lambda _: MIDDLE, 0.9, inputs={"lick": {"rate_hz": 4}}).log
    assert [time_s for time_s, value in recorded(log, "lick") if value] == [0, 0.25, 0.5, 0.75]


def test_mistakes_show_before_the_first_trial():
    class Undeclared(Listener):
        inputs = ["wheel"]

    class Edgy(Listener):
        def start(self, trial):
            trial.rose("wheel")

    class Squeak(Listener):
        sound: Sound = PureTone(frequency_hz=40_000, duration_s=1)

    for experiment, rig, told in (
        (Listener(), flycave(), "reads the input 'lick', which rig flycave lacks"),
        (Undeclared(), wired(), r"Declare it: `inputs = \['lick'\]`"),
        (Edgy(), wired(), "wheel is analogue"),
        (Squeak(), wired(), "add `sound: {}`"),
        (Squeak(), wired(sound={}), "sound.rate_hz"),
    ):
        with pytest.raises(InputError, match=told):
            Bench(experiment, rig=rig)
    with pytest.raises(InputError, match=r"no input 'lik'.*'lick'"):
        dry_run(Listener(), wired(), lambda _: MIDDLE, 1, inputs={"lik": [(0, 1)]})


@pytest.mark.filterwarnings("ignore:Field name")
def test_a_plugin_may_have_taken_the_name_inputs_for_itself():
    class Setting(Experiment):
        inputs: list[float] = [0.5]

        def start(self, trial):
            trial.log(first=self.inputs[0])

    class Constant(Experiment):
        inputs: ClassVar[dict] = {"gain": 0.5}

        def start(self, trial):
            trial.log(first=self.inputs["gain"])

    for experiment in (Setting(), Constant()):
        assert logged(Bench(experiment).run(0.1).log, "first") == [0.5]


def test_a_yoked_trial_hears_the_same_sounds_and_a_pause_cuts_one_short():
    class Tones(Experiment):
        conditions = {"paired": {}, "yoked": {"replay_of": "paired"}}
        order, trial_s = "sequential", 0.5

        def step(self, trial, animal):
            if trial.number == 0 and trial.elapsed_s == 0.4:
                trial.play(PureTone(frequency_hz=1000, duration_s=0.3))

    bench = Bench(Tones(), rig=wired(sound={"delay_s": 0.002})).run(1.45)
    bench.runner.pause(1.45)
    rows = [list(row.values())[:4] for row in bench.log.rows["sounds"]]
    assert np.allclose(rows, [[0.432, 0.732, 0.4, 0], [1.432, 1.482, 1.4, 1]])


@pytest.mark.parametrize(
    ("sections", "told"),
    [
        ({"inputs": {"a": {"port": "p"}}}, "a `pin`, or the `on` text"),
        ({"inputs": {"a": {"port": "p", "pin": "A6"}}}, "only an analogue input"),
        ({"inputs": {"a": {"port": "p", "pin": 2, "kind": "analogue"}}}, "cannot measure"),
        ({"inputs": {"a": {"port": "p", "pin": "A0", "rate_hz": 10}}}, "kind: analogue"),
        ({"inputs": {"a": {"topic": "t", "debounce_s": 0.01}}}, "is for a digital `pin`"),
        ({"inputs": {n: {"port": "p", "on": "L"} for n in "ab"}}, "would read the same lines"),
        ({"inputs": {"a": {"port": "p", "pin": 2}, "b": {"port": "p", "pin": "d2"}}}, "same line"),
        ({"inputs": {"a": {"port": "p", "pin": 2}, "b": {"port": "p", "on": "L"}}}, "or neither"),
        ({"sync_pulses": {"topic": "v"}}, "sync_pulses and outputs.valve are the same line"),
        ({"sync_pulses": {"topic": "s", "interval_s": [1, 1]}}, "regular pulses"),
        ({"sync_pulses": {"topic": "s", "width_s": 0.5}}, "over half"),
        ({"simulation": {"inputs": {"lik": {"rate_hz": 1}}}}, "no input 'lik'"),
        ({"simulation": {"inputs": {"lick": {"after": "valv"}}}}, "no output 'valv'"),
        ({"simulation": {"inputs": {"lick": {"changes": [[2, 1], [1, 0]]}}}}, "times rise"),
        (
            {
                "inputs": {
                    pin: {"port": "p", "pin": pin, "kind": "analogue", "rate_hz": 600}
                    for pin in ("A0", "A1")
                }
            },
            "1200 samples a second",
        ),
    ],
)
def test_wiring_that_cannot_work_is_refused(sections, told):
    with pytest.raises(InputError, match=told):
        wired(**sections)


def test_a_sketch_that_prints_is_read_and_reopened(tmp_path):
    def plug():
        device, end = os.openpty()
        tty.setraw(end)
        (tmp_path / "new").symlink_to(os.ttyname(end))
        (tmp_path / "new").replace(tmp_path / "tty")
        os.close(end)
        return device

    def next_values(count):
        return [(each.name, each.value) for each in (heard.get(timeout=30) for _ in range(count))]

    def deliver(readings):
        for reading in readings:
            heard.put(reading)

    port, heard, log = {"port": str(tmp_path / "tty")}, queue.SimpleQueue(), MemoryLog()
    inputs = {
        "lever": port | {"on": "L1", "off": "L0"},
        "poke": port | {"on": "P\n"},
        "one": port | {"kind": "analogue", "prefix": "A1"},
        "ten": port | {"kind": "analogue", "prefix": "A10="},
    }
    lines = wired(inputs=inputs, outputs={}, sync_pulses=None).lines
    device = plug()
    with closing(KeptPort(lines, deliver, log)) as kept:
        os.write(device, b"0=5\r\nL1\r\nP\nA10=-2.5\nhello\nL")
        os.write(device, b"0\rA1 7\n")
        assert next_values(6) == [
            *(("inputs.lever", 1), ("inputs.poke", 1), ("inputs.poke", 0)),
            *(("inputs.ten", -2.5), ("inputs.lever", 0), ("inputs.one", 7)),
        ]
        (tmp_path / "tty").unlink()
        os.close(device)
        assert all(math.isnan(value) for _, value in next_values(4))
        device = plug()
        wait_until(lambda: not kept.trouble)
        os.write(device, b"L1\n")
        assert next_values(1) == [("inputs.lever", 1)]
    os.close(device)
    said = "\n".join(row["message"] for row in log.rows["events"])
    assert "'hello', which is no input's" in said and "is lost" in said and "open again" in said
    lost_s = next(row["time_s"] for row in log.rows["events"] if row["level"] == "error")
    assert log.rows["disturbances"][0]["start_s"] <= lost_s < log.rows["disturbances"][-1]["end_s"]


@pytest.mark.parametrize("name", built_in_rigs())
def test_a_built_in_rig_logs_irregular_sync_pulses_that_follow_from_the_seed(name):
    class Idle(Experiment):
        def start(self, trial):
            pass

    def pulses_s(seed):
        log = dry_run(Idle(), rig, lambda _: None, 60, seed=seed, rate_hz=1).log
        return [row["time_s"] for row in log.rows["sync_pulses"]]

    rig = load_rig(name)
    gaps_s = np.diff([0, *pulses_s(1), 60])
    assert 0.2 <= gaps_s[:-1].min() < 0.25 and 0.75 < gaps_s.max() <= 0.8
    assert pulses_s(1) == pulses_s(1) and not set(pulses_s(1)) & set(pulses_s(2))


def test_the_mouse_task_rewards_only_a_lick_after_the_high_tone():
    file = EXAMPLES / "lick_task.py"
    task = runpy.run_path(str(file))["LickTask"](order="sequential")
    path = lambda time_s: (0.3 * math.sin(time_s), 0, 0.33)  # noqa: E731
    run = dry_run(task, EXAMPLES / "lick_rig", path, 12)
    assert len(file.read_text().splitlines()) < 60
    assert [(t.condition, t.reason, t.measures["licks"]) for t in run.trials[:2]] == [
        ("go", "licked", 8),
        ("no_go", "licked", 8),
    ]
    tone_s = run.log.rows["sounds"][0]["time_s"]
    assert tone_s == pytest.approx(math.asin(2 / 3) + 0.03, abs=0.011)
    assert run.trials[0].measures["reaction_s"] == pytest.approx(0.4)
    valve_s = [row["time_s"] - tone_s for row in run.log.rows["outputs"]]
    assert valve_s == pytest.approx([0.4, 0.44])


def test_the_mouse_task_rehearses_with_a_simulated_mouse(freemovr, tmp_path):
    chosen = ("--experiment", EXAMPLES / "lick_task.py", "--condition", "go", "--animal", "mouse")
    out = tmp_path / "run.braid"
    nearer = "spout={shape: box, lower_m: [-0.3, -1, 0], upper_m: [0.3, 1, 1]}"
    options = ("--set", nearer, "--seconds", 2, "--out", out)
    freemovr("simulate", EXAMPLES / "lick_rig", *chosen, *options)
    recording = Recording(out)
    assert recording["outputs"].name.tolist() == ["valve", "valve"]
    assert recording["inputs"].value.sum() >= 1 and len(recording["sounds"]) == 1
    assert len(recording["sync_pulses"]) >= 2
