"""Triggers, their treatments and their onsets; and the state that outlasts a trial."""

import json
import math
import runpy
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from freemovr import (
    BoxZone,
    CylinderZone,
    Experiment,
    InputError,
    Recording,
    Subject,
    Trigger,
    load_rig,
)
from freemovr.recording import RecordingWriter
from freemovr_experiment import dry_run, read_history
from freemovr_plugins.experiments import Triggered
from support.experiments import MIDDLE, Bench, Dial, flycave

EXAMPLE = Path(__file__).parents[2] / "examples/loom_or_light.py"
ZONE = CylinderZone(radius_m=0.1)


class Ask(Experiment):
    trigger: Trigger

    def step(self, trial, animal):
        if event := trial.fired(self.trigger):
            assert trial.fired(self.trigger) == event
            trial.show(Dial(label=event.treatment))


def to_and_fro(time_s):
    """Into the zone at 0.2 s, 1.2 s and so on, and out of it at 0.8 s."""
    return (abs(time_s % 1 - 0.5) / 3 - 1e-9, 0, 0.5)


def lit_rig():
    return flycave().changed(outputs={"opto": {"topic": "o"}}, inputs={"poke": {"topic": "p"}})


def events(trigger, path=to_and_fro, seconds=4, *, inputs=None, seed=0, **settings):
    class Poked(Ask):
        inputs = ["poke"]

    experiment = Poked(trigger=trigger, **settings)
    return dry_run(experiment, lit_rig(), path, seconds, seed=seed, inputs=inputs).log.rows[
        "trial_events"
    ]


@pytest.mark.parametrize(
    ("trigger", "times_s"),
    [
        ({"zone": ZONE, "refractory_s": 0}, [0.2, 1.2, 2.2, 3.2]),
        ({"zone": ZONE, "refractory_s": 1.3}, [0.2, 2.2]),
        ({"zone": ZONE, "after_s": 1.5, "refractory_s": 0}, [1.5, 2.2, 3.2]),
        ({"zone": ZONE, "heading_deg": 0}, [0.51, 1.51, 2.51, 3.51]),
        ({"after_s": 0.7}, [0.7]),
        ({"after_s": 0}, [0]),
        ({"after_s": 0.7, "repeat": True, "refractory_s": 1.5}, [0.7, 2.2, 3.7]),
        ({"input": "poke", "refractory_s": 0}, [0.11, 0.41, 2.41]),
        ({"input": "poke", "zone": ZONE}, [0.41, 2.41]),
    ],
)
def test_it_fires_when_all_that_it_names_have_become_true(trigger, times_s):
    pokes = [(start_s + k / 1000, 1 - k) for start_s in (0.103, 0.403, 2.403) for k in (0, 1)]
    rows = events(trigger, inputs={"poke": pokes})
    assert [row["time_s"] for row in rows] == pytest.approx(times_s)


def test_an_animal_that_starts_in_place_or_wavers_on_a_heading_has_crossed_nothing():
    assert events({"zone": ZONE}, lambda _: MIDDLE) == []

    def wavering(time_s):  # by 10° to either side of the limit, once it has come round
        angle = math.radians(30 + 10 * math.sin(20 * time_s) if time_s > 0.5 else 180)
        wavering.at = np.add(wavering.at, (1e-3 * math.cos(angle), 1e-3 * math.sin(angle), 0))
        return wavering.at

    wavering.at = MIDDLE
    assert len(events({"heading_deg": 0, "refractory_s": 0}, wavering, 3)) == 1


def test_treatments_are_balanced_in_each_condition_across_trials_and_follow_the_seed():
    trigger = {"after_s": 0, "repeat": True, "refractory_s": 0.1, "treatments": ["a", "a", "b"]}
    options = {"trial_s": 0.25, "rest_s": 0, "conditions": {"x": {}, "y": {}}}
    rows = events(trigger, seconds=20, **options)
    assert np.diff([row["time_s"] for row in rows]).min() == pytest.approx(0.1)
    for condition in "xy":
        given = [row["treatment"] for row in rows if row["condition"] == condition]
        rounds = list(zip(*[iter(given)] * 4, strict=False))
        assert len(rounds) > 15 and len(set(rounds)) > 5
        assert all(Counter(each) == {"a": 2, "b": 1, "sham": 1} for each in rounds)
    orders = [[r["treatment"] for r in events(trigger, seed=s, **options)] for s in (1, 1, 2)]
    assert orders[0] == orders[1] != orders[2]


class Stairs(Ask):
    trigger: Trigger = Trigger(after_s=0.1, treatments=list("abcd"), refractory_s=0)
    trial_s, rest_s = 0.2, 0
    fails_in: int = -1

    def finish(self, trial):
        state = trial.subject.state
        state["level"] = np.float64(state.get("level", 1)) / 2
        assert trial.number != self.fails_in


@pytest.mark.parametrize("source", ["recording", "checkpoint", "both"])
def test_rounds_and_the_subjects_state_go_on_after_a_restart(tmp_path, source):
    whole, saved = Bench(Stairs()).run(3), []
    made = {"cameras": flycave().camera_system, "frame_rate_hz": 100, "tracking_params": {}}
    with RecordingWriter(tmp_path / "run", clock="t", **made) as writer:
        Bench(Stairs(), log=writer, on_checkpoint=saved.append).run(0.65)
    history = read_history(
        None if source == "checkpoint" else Recording(tmp_path / "run"),
        None if source == "recording" else json.loads(json.dumps(saved[-1])),
    )
    after = Bench(Stairs(), history=history, frame=100).run(2)
    treatments = [[r["treatment"] for r in b.log.rows["trial_events"]] for b in (whole, after)]
    assert treatments[1][:8] == treatments[0][3:11]
    levels = [json.loads(row["state"])["level"] for row in after.log.rows["subject_states"]]
    assert levels[:2] == [1 / 8, 1 / 16]


def test_neither_the_rehearsal_nor_a_failed_trial_changes_the_subjects_state():
    given, told = Subject({"id": "m1"}, {"level": 8}), []
    Bench(Stairs(fails_in=1), subject=given, on_subject_state=told.append).run(0.7)
    assert told == [{"level": 8}, {"level": 4}, {"level": 2}] and given.state == {"level": 8}

    class Hoarder(Experiment):
        def start(self, trial):
            trial.subject.state["seen"] = {1, 2}

    with pytest.raises(InputError, match="may hold numbers, text, lists and dictionaries"):
        Bench(Hoarder())


def test_the_onset_is_that_of_the_first_frames_to_show_it():
    def frame(display, state, display_s, status="world"):
        shown = SimpleNamespace(display=display, state=state, display_s=display_s, status=status)
        bench.runner.note_frame(shown)

    trigger = {"after_s": 0.1, "repeat": True, "refractory_s": 0.1}
    bench = Bench(Ask(trigger=trigger, trial_s=0.305), displays=2).run(0.11)
    number = bench.states[-1].number
    frame("left", number - 1, 0.11), frame("left", number, 0.12, "building")
    frame("left", number, 0.13), frame("left", number, 0.14), frame("right", number, 0.135)
    bench.run(0.1)
    frame("right", number + 1, 0.23)  # and the other display has died
    bench.run(0.11)
    frame("left", number + 3, 0.34), frame("right", number + 3, 0.34)  # the trial is over
    bench.run(0.3).runner.finish(bench.now_s)
    onsets = [(r["display_s"], r["last_display_s"]) for r in bench.log.rows["trial_events"]]
    np.testing.assert_equal(onsets, [(0.13, 0.135), (0.23, math.nan), (math.nan, math.nan)])


def test_a_yoked_trial_records_the_events_that_it_replays():
    conditions = {"paired": {}, "yoked": {"replay_of": "paired"}}
    settings = {"conditions": conditions, "order": "sequential", "trial_s": 2.5, "rest_s": 0.1}
    rows = events({"zone": ZONE}, seconds=5.2, **settings)
    paired, yoked = ([r for r in rows if r["condition"] == name] for name in conditions)
    assert [r["treatment"] for r in yoked] == [r["treatment"] for r in paired] != []
    assert [r["time_s"] - 2.6 for r in yoked] == pytest.approx([0.2, 1.2, 2.2], abs=0.011)


def test_each_treatment_is_rehearsed_and_its_world_built_ahead():
    class Later(Ask):
        def start(self, trial):
            trial.prepare(Dial(label="later"))

    class Twins(Ask):
        def start(self, trial):
            trial.fired(Trigger(after_s=1))

    upcoming = Bench(Later(trigger={"zone": ZONE})).run(0.1).states[0].upcoming
    assert {world.parameters["label"] for world in upcoming} == {"stimulus", "sham", "later"}
    with pytest.raises(InputError, match="output 'opto', which rig flycave lacks"):
        Bench(Triggered())
    with pytest.raises(InputError, match="Two triggers are called 'event'"):
        Bench(Twins(trigger={"zone": ZONE}))
    with pytest.raises(InputError, match="no treatment 'lom'"):
        Triggered().changed(trigger={"zone": ZONE, "treatments": ["lom"], "refractory_s": 2})


@pytest.mark.parametrize("seed", range(3))
def test_a_mouse_that_rests_on_a_zones_edge_has_entered_once(seed):
    class Reward(Experiment):
        zone: BoxZone

        def step(self, trial, animal):
            if trial.entered(self.zone):
                trial.log(reward=1)

    def rewards(**margin):
        zone = {"lower_m": (0, -1, 0), "upper_m": (1, 1, 1), **margin}
        sent = Reward.model_validate_json(Reward(zone=zone).model_dump_json())  # as to a node
        rng = np.random.default_rng(seed)
        path = lambda t: (min(0.1 * t - 0.1, 0) + rng.normal(0, 0.002), 0, 0.33)  # noqa: E731
        return len(dry_run(sent, load_rig("mousemaze"), path, 10).log.rows["trial_values"])

    assert rewards() == 1 and rewards(margin_m=0.002) > 50
    assert CylinderZone(radius_m=1).margin_m == 0.002


@pytest.mark.parametrize("kind", [Triggered, runpy.run_path(str(EXAMPLE))["LoomOrLight"]])
def test_a_fly_that_crosses_gets_a_loom_a_light_or_nothing(kind):
    def circling(time_s):
        return 0.2 + 0.2 * math.cos(2 * time_s), 0.2 * math.sin(2 * time_s), 0.5

    run = dry_run(kind(), lit_rig(), circling, 19)
    rows = run.log.rows["trial_events"]
    assert Counter(row["treatment"] for row in rows) == {"loom": 2, "light": 2, "sham": 2}
    lit_s = [row["time_s"] for row in run.log.rows["outputs"]]
    for row in rows:
        shown = next(s for s in run.states if s.number == row["state"]).world.parameters
        assert shown["visible"] == (row["treatment"] == "loom")
        assert (row["time_s"] in lit_s) == (row["treatment"] == "light")
        assert math.hypot(row["x"], row["y"]) == pytest.approx(0.15, abs=0.005)
        if shown["visible"]:
            off_deg = shown["azimuth_deg"] - math.degrees(row["heading_rad"])
            assert (abs(off_deg), shown["onset_s"]) == pytest.approx((90, row["time_s"]))
    assert len(EXAMPLE.read_text().splitlines()) < 60


def test_no_stimulus_begins_that_the_trials_time_would_cut_short():
    trigger = {"zone": ZONE, "treatments": ["loom"], "refractory_s": 0.5}
    experiment = Triggered(trigger=trigger, loom_s=0.5, trial_s=2.5)
    rows = dry_run(experiment, lit_rig(), to_and_fro, 2.6).log.rows["trial_events"]
    assert [row["time_s"] for row in rows] == pytest.approx([0.2, 1.2])
    with pytest.raises(InputError, match="Raise trial_s"):
        experiment.changed(trial_s=0.4)


def test_a_key_that_the_next_trial_would_not_find_is_refused():
    class Tallies(Experiment):
        def start(self, trial):
            [visits] = trial.subject.state.setdefault("days", [{}])
            visits[1] = visits.get(1, 0) + 1

    with pytest.raises(InputError, match="must be text, and 1 is not"):
        Bench(Tallies())
