import math
from dataclasses import replace

import pytest

from freemovr import CylinderZone, Experiment, SphereZone
from freemovr.observations import HeadSource, unseen_heads
from freemovr_experiment.pretend import pretend_tracks
from support.experiments import MIDDLE, Bench, Dial, flycave

ZONE = CylinderZone(radius_m=0.1, margin_m=0.01)


class Show(Experiment):
    rest_s = 0.2

    def between_trials(self):
        return Dial(label="rest")

    def start(self, trial):
        trial.show(Dial(label="trial"))

    def step(self, trial, animal):
        trial.log(others=len(trial.others))


def at(x_m):
    return (x_m, 0, 0.5)


def test_it_locks_on_in_the_start_zone_and_keeps_to_that_animal():
    bench = Bench(Show(start_zone=ZONE))
    bench.run(1, lambda t: {3: at(0.3 if t < 0.7 else 0), 8: at(0.305 - t * 0.5)})
    assert [(s.number, s.effective_s, s.focal_id, s.trial) for s in bench.states] == [
        (0, 0.0, 3, -1),
        (1, pytest.approx(0.415, abs=0.006), 8, 0),
    ]
    assert [s.world.parameters["label"] for s in bench.states] == ["rest", "trial"]
    assert bench.states[1].world in bench.states[0].upcoming
    assert {row["value"] for row in bench.log.rows["trial_values"]} == {1}


def test_a_track_outside_the_arena_is_not_an_animal():
    assert Bench(Show()).run(0.1, {0: at(0.7), 1: at(0.503)}).states[-1].focal_id == 1


def test_jitter_at_the_edge_does_not_restart_the_hold():
    def jitter(by_m):
        return lambda t: {0: at(0.099 + by_m * (round(t * 100) % 2))}

    experiment = Show(start_zone=ZONE, hold_s=0.295)
    assert Bench(experiment).run(1, jitter(0.005)).states[-1].effective_s == 0.3
    assert Bench(experiment).run(1, jitter(0.02)).states[-1].trial == -1


@pytest.mark.parametrize(
    ("settings", "animals", "reason", "end_s"),
    [
        ({}, lambda t: {0: MIDDLE} if t < 0.3 else {}, "lost", 0.3),
        ({}, lambda t: {0: MIDDLE} if t < 0.3 else None, "lost", 0.79),
        ({}, lambda t: {0: at(0 if t < 0.3 else math.nan)}, "lost", 0.79),
        ({"stay_zone": ZONE}, lambda t: {0: at(0.2 * t)}, "left", 0.555),
        ({"inactive_after_s": 0.4}, lambda t: {0: at(0.3 * min(t, 0.21))}, "inactive", 0.61),
        ({"trial_s": 0.9}, lambda t: {0: MIDDLE}, "timeout", 0.9),
    ],
)
def test_release_gives_its_reason(settings, animals, reason, end_s):
    bench = Bench(Show(**settings)).run(1, animals)
    [row] = bench.log.rows["trials"]
    assert (row["reason"], row["end_s"]) == (reason, pytest.approx(end_s, abs=0.011))
    assert (bench.states[-1].trial, bench.states[-1].world.parameters["label"]) == (-1, "rest")


def test_between_trials_the_world_is_drawn_for_the_likeliest_next_animal():
    def animals(t):
        near = {2: at(max(0.45 - 0.1 * t, 0.05))} if t < 4.5 else {}
        return {1: at(-0.4 + 0.01 * math.sin(9 * t)), **near} if t < 5 else {}

    bench = Bench(Show(start_zone=ZONE, trial_s=0.2, rest_s=9)).run(6, animals)
    assert [(s.focal_id, s.trial) for s in bench.states] == [
        *((1, -1), (2, -1), (2, 0), (2, -1), (1, -1), (-1, -1))
    ]
    assert bench.states[1].effective_s == pytest.approx(2, abs=0.06)
    resting = flycave().changed(eye={"between_trials": "rest"})
    bench = Bench(Show(start_zone=ZONE, trial_s=0.2, rest_s=9), rig=resting).run(6, animals)
    assert [state.focal_id for state in bench.states] == [-1, 2, -1]


def test_a_sitting_animal_waits_until_it_moves():
    bench = Bench(Show(inactive_after_s=0.1)).run(2)
    assert len(bench.trials) == 1
    assert bench.run(0.01, {0: at(0.03)}).states[-1].trial == 1


def test_a_broken_track_is_picked_up_again_but_a_neighbour_is_not():
    bench = Bench(Show(reacquire_m=0.05)).run(0.1, {0: MIDDLE, 1: at(0.01)})
    bench.run(0.2, {1: at(0.01), 2: at(0.2)}).run(1, {1: at(0.01), 2: at(0.2), 3: at(0.04)})
    assert [(state.trial, state.focal_id) for state in bench.states] == [(0, 0), (0, 3)]


def test_an_animal_can_be_limited_or_refused():
    class Picky(Show):
        def accepts(self, animal):
            return animal.obj_id != 0

    bench = Bench(Picky(trial_s=0.1, trials_per_animal=2)).run(3, dict.fromkeys(range(3), MIDDLE))
    assert [trial.obj_id for trial in bench.trials] == [1, 1, 2, 2]


def test_entering_a_zone_fires_once_despite_jitter():
    class Count(Show):
        def step(self, trial, animal):
            zone = SphereZone(centre_m=MIDDLE, radius_m=0.1, margin_m=0.01)
            trial.log(entered=trial.entered(zone), inside=trial.inside(zone))

    path = [0.0, 0.2, 0.101, 0.099, 0.105, 0.099, 0.111, 0.105, 0.099]
    bench = Bench(Count()).run(0.09, lambda t: {0: at(path[round(t * 100)])})
    values = [row["value"] for row in bench.log.rows["trial_values"]]
    assert values[0::2] == [0, 0, 0, 1, 0, 0, 0, 0, 1]
    assert values[1::2] == [1, 0, 0, 1, 1, 1, 0, 0, 1]


def run_with_heads(experiment, seconds, animals, **columns):
    """`columns` of the heads are functions of the time and the `obj_id`."""
    bench = Bench(experiment)
    for frame in range(round(100 * seconds)):
        time_s = frame / 100
        places = {obj_id: (place, (0, 0, 0)) for obj_id, place in animals(time_s).items()}
        tracks = pretend_tracks(frame, time_s, places)
        heads = unseen_heads(tracks.estimates)
        for head in heads:
            for name, value in columns.items():
                head[name] = value(time_s, head["obj_id"])
        if state := bench.runner.step(replace(tracks, heads=heads), time_s):
            bench.states.append(state)
    return bench


def test_a_doubtful_track_gets_no_trial_until_it_is_cleared():
    def doubtful(time_s, obj_id):
        return obj_id == 1 or time_s < 0.5

    bench = run_with_heads(Show(), 1, lambda _: {1: MIDDLE, 2: at(0.1)}, doubtful=doubtful)
    assert [(s.effective_s, s.focal_id) for s in bench.states] == [(0, -1), (0.5, 2)]


def test_a_doubtful_track_does_not_take_over_a_trial():
    def animals(time_s):
        return {1: MIDDLE} if time_s < 0.2 else {2: at(0.001)} | {3: at(0.02)}

    bench = run_with_heads(Show(reacquire_m=0.05), 1, animals, doubtful=lambda _, i: i == 2)
    assert [(state.trial, state.focal_id) for state in bench.states] == [(0, 1), (0, 3)]


def test_without_heads_an_animal_that_has_moved_comes_before_a_speck_that_has_waited():
    def animals(time_s):
        speck = at(0.001 * math.sin(50 * time_s))
        return {1: speck, 2: at(0.1 + 0.1 * min(time_s, 0.1))}  # it rests from 0.1 s on

    bench = Bench(Show(trial_s=0.3)).run(2, animals)
    assert [trial.obj_id for trial in bench.trials] == [1, 2, 2, 2]


def test_an_experiment_is_given_the_head_and_where_it_came_from():
    seen, bodies = [], []

    class Watch(Show):
        def step(self, trial, animal):
            for each in (animal, *trial.others):
                head = each.head
                seen.append((each.head_source, head.position_m[0], head.heading_rad))
            bodies.append((*animal.position_m, animal.heading_rad))

    run_with_heads(
        Watch(),
        0.03,
        lambda _: {1: MIDDLE, 2: at(0.1)},
        source=lambda time_s, _: HeadSource(round(100 * time_s)),
        position_m=lambda _, obj_id: at(-0.04 * obj_id),
        orientation_xyzw=lambda *_: (0, 0, 1, 0),
    )
    turned = [(-0.04, math.pi), (-0.08, math.pi)]
    expected = [(source, *head) for source in ("shape", "external") for head in turned]
    assert seen[-6:] == [("travel", 0, 0), ("travel", 0.1, 0), *expected]  # after the rehearsal
    assert bodies[-3:] == [(*MIDDLE, 0)] * 3


@pytest.mark.parametrize(("waits", "start_s"), [(False, 1.0), (True, 1.45)])
def test_a_trial_can_wait_for_the_eye_to_come_from_another_animal(waits, start_s):
    bench = Bench(Show(start_zone=ZONE, waits_for_eye=waits))
    bench.run(2, lambda t: {1: at(-0.3), **({2: at(0)} if t >= 1 else {})})
    assert bench.log.rows["trial_starts"][0]["start_s"] == pytest.approx(start_s, abs=0.011)
