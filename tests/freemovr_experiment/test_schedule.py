import json
from collections import Counter
from itertools import pairwise

import pytest

from freemovr import Experiment, InputError, Measure, Recording, load_rig
from freemovr.recording import RecordingWriter
from freemovr_experiment import read_history
from freemovr_experiment.schedule import cycle_order
from support.experiments import Bench, Dial


class Abc(Experiment):
    conditions = {"a": {}, "b": {}, "c": {}}
    measures = {"draw": Measure("A random number")}
    order = "sequential"
    trial_s = 0.095
    rest_s = 0

    def start(self, trial):
        trial.show(Dial(label=trial.condition_name))
        trial.log(draw=trial.rng.random(), earlier=len(trial.earlier))


@pytest.mark.parametrize("count", range(1, 9))
def test_a_balanced_order_evens_out_places_and_neighbours(count):
    rows = count * (1 + count % 2)
    cycles = [cycle_order(count, "balanced", 7, cycle) for cycle in range(rows, 2 * rows)]
    places = Counter(pair for cycle in cycles for pair in enumerate(cycle))
    neighbours = Counter(pair for cycle in cycles for pair in pairwise(cycle))
    assert list(places.values()) == [rows // count] * count**2
    assert list(neighbours.values()) == [rows // count] * (count * (count - 1))


@pytest.mark.parametrize("order", ["shuffled", "balanced"])
def test_the_seed_alone_decides_the_order_and_the_random_numbers(order):
    first, again, other = (Bench(Abc(order=order), seed=seed).run(2) for seed in (1, 1, 2))
    assert first.trials == again.trials
    assert first.conditions != other.conditions
    assert len({trial.measures["draw"] for trial in first.trials + other.trials}) == 36
    assert all(sorted(first.conditions[i : i + 3]) == list("abc") for i in range(0, 18, 3))


def test_blocks_repeat_and_finish():
    bench = Bench(Abc(block_trials=2, repeats=2)).run(3)
    assert "".join(bench.conditions) == "aabbccaabbcc"
    assert bench.runner.finished
    assert bench.events("info") == ["The schedule is finished."]


def test_a_timed_block_never_cuts_a_trial():
    bench = Bench(Abc(block_s=0.25)).run(0.7)
    assert "".join(bench.conditions) == "aaabbb"
    assert {trial.reason for trial in bench.trials} == {"timeout"}


def test_a_trial_that_is_too_short_is_run_again():
    bench = Bench(Abc(min_trial_s=0.05)).run(0.03).run(0.01, {}).run(0.25, {1: (0, 0, 0.5)})
    assert [(t.condition, t.counted) for t in bench.trials] == [
        ("a", False),
        ("a", True),
        ("b", True),
    ]


def test_one_condition_alone():
    assert Bench(Abc(), condition="b").run(0.4).conditions == ["b"] * 3
    with pytest.raises(InputError, match=r"no condition 'B'. Did you mean 'b'"):
        Bench(Abc(), condition="B")


@pytest.mark.parametrize("order", ["shuffled", "balanced"])
def test_next_condition_never_starts_the_same_one_again(order):
    bench = Bench(Abc(order=order), seed=3).run(0.02)
    for _ in range(30):
        promised = bench.runner.status()["next_condition"]
        bench.runner.next_condition(bench.now_s)
        running = bench.run(0.02).runner.status()["condition"]
        assert running != bench.conditions[-1]
        assert running == promised
    assert bench.runner.status()["block"] > 30, "some blocks did repeat a condition"


def test_next_condition_leaves_an_extra_block_for_another_condition():
    bench = Bench(Abc()).run(0.02)
    for name in ("a", None, "c", None):
        bench.runner.next_condition(bench.now_s, name)
        bench.run(0.02)
    bench.runner.finish(bench.now_s)
    blocks = [(trial.condition, trial.block) for trial in bench.trials]
    assert blocks == [("a", 0), ("a", -1), ("b", 1), ("c", -1), ("b", 1)]


@pytest.mark.parametrize(("settings", "options"), [({"repeats": 1}, {}), ({}, {"condition": "c"})])
def test_with_no_other_to_come_next_condition_is_refused_and_costs_no_trial(settings, options):
    bench = Bench(Abc(**settings), **options).run(0.02)
    while bench.runner.status()["condition"] != "c":
        bench.run(0.02)
    with pytest.raises(InputError, match=r"no other condition.*use Stop"):
        bench.runner.next_condition(bench.run(0.02).now_s)
    assert bench.runner.status()["next_condition"] is None
    assert {trial.reason for trial in bench.run(0.2).trials} == {"timeout"}


@pytest.mark.parametrize("names", ["ab", "ba"])
def test_next_condition_does_not_restart_the_trial_that_a_replay_waits_for(names):
    class Yoked(Abc):
        conditions = {name: {"replay_of": "a"} if name == "b" else {} for name in names}

    bench = Bench(Yoked()).run(0.02)
    assert bench.runner.status()["next_condition"] == "b"
    with pytest.raises(InputError, match="b comes next, and needs a whole trial of a"):
        bench.runner.next_condition(bench.now_s)
    assert [(t.condition, t.counted) for t in bench.run(0.2).trials] == [("a", True), ("b", True)]


def test_the_operators_verbs():
    bench = Bench(Abc()).run(0.05)
    runner = bench.runner
    runner.pause(bench.now_s)
    assert bench.run(1).states[-1].world is None
    assert runner.status()["phase"] == "paused"
    runner.resume(bench.now_s)
    runner.next_condition(bench.run(0.05).now_s)
    runner.next_condition(bench.run(0.05).now_s, "a")
    runner.note(bench.run(0.24).now_s, "door, opened")
    assert [(t.condition, t.block, t.reason, t.counted) for t in bench.trials] == [
        ("a", 0, "paused", False),
        ("a", 0, "next_condition", False),
        ("b", 1, "next_condition", False),
        ("a", -1, "timeout", True),
        ("b", 1, "timeout", True),
    ]
    assert bench.log.rows["events"][-1]["message"] == "door, opened"
    assert runner.status()["counted_trials"] == {"a": 1, "b": 1, "c": 0}
    assert runner.finish(bench.now_s).world is None


def recorded(folder, experiment, seconds, **options):
    cameras = load_rig("flycave").camera_system
    with RecordingWriter(
        folder, cameras=cameras, frame_rate_hz=100, clock="t", tracking_params={}
    ) as writer:
        return Bench(experiment, log=writer, seed=5, **options).run(seconds)


@pytest.mark.parametrize("source", ["recording", "checkpoint", "both", "both, with a lost end"])
def test_a_restart_carries_on(tmp_path, source):
    experiment, saved = Abc(order="balanced", block_trials=2, repeats=2), []
    before = recorded(tmp_path / "run", experiment, 0.6, on_checkpoint=saved.append)
    assert len(saved) == 11  # it dies in its sixth trial
    recorded(tmp_path / "short", experiment, 0.4)
    history = read_history(
        None
        if source == "checkpoint"
        else Recording(tmp_path / ("short" if "lost" in source else "run")),
        None if source == "recording" else json.loads(json.dumps(saved[-1], allow_nan=False)),
    )
    assert list(history.trials) == before.trials

    after = Bench(experiment, seed=5, frame=100, history=history).run(2)
    whole = Bench(experiment, seed=5).run(2)
    assert [t.condition for t in after.trials if t.counted] == whole.conditions
    first = 3 if "lost" in source else 5
    assert [row["trial"] for row in after.log.rows["trials"]] == list(range(first, 13))
    assert [row["trial"] for row in after.log.rows["measures"]] == [*range(first, 5), *range(6, 13)]
    assert (after.trials[5].reason, after.trials[5].counted) == ("interrupted", False)
    assert after.states[0].number > before.states[-1].number
    assert after.log.rows["trial_values"][1]["value"] == 6
    with pytest.raises(InputError, match="do not follow this experiment's schedule"):
        Bench(experiment, condition=whole.conditions[0], history=history)


def test_an_interrupted_condition_runs_again_though_its_time_is_up():
    experiment = Abc(block_s=0.5)
    history = read_history(checkpoint=Bench(experiment).run(0.15).runner.checkpoint())
    after = Bench(experiment, frame=1000, history=history).run(0.25)
    assert [(t.condition, t.reason) for t in after.trials] == [
        ("a", "timeout"),
        ("a", "interrupted"),
        ("a", "timeout"),
        ("b", "timeout"),
    ]


def test_a_checkpoint_stays_small_and_keeps_the_operators_choices():
    bench = Bench(Abc(trial_s=0.005)).run(4)
    bench.runner.next_condition(bench.now_s, "c")
    bench.runner.pause(bench.now_s)
    checkpoint = bench.runner.checkpoint()
    assert len(bench.trials) == 200 and len(json.dumps(checkpoint)) < 20_000
    for _ in range(2):  # the second dies before its first step
        after = Bench(Abc(), frame=500, history=read_history(checkpoint=checkpoint))
        checkpoint = after.runner.checkpoint()
    assert after.run(0.1).runner.status()["phase"] == "paused"
    after.runner.resume(after.now_s)
    after.runner.disturb(after.run(0.25).now_s, "door", since_s=5.2)
    assert [(t.trial, t.block) for t in after.trials[-2:]] == [(200, -1), (201, 200)]
    assert after.log.rows["disturbances"] == [{"start_s": 5.2, "end_s": 5.35, "reason": "door"}]
    for damage in ({"format_version": 9}, {"trials": [{}]}, {"last_trial": "x"}, {"position": [1]}):
        with pytest.raises(InputError, match="checkpoint is damaged"):
            read_history(checkpoint=checkpoint | damage)
