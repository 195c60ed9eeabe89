"""The built-in experiments' controllers and measures, on paths whose answers are known."""

import math

import numpy as np
import pytest

from freemovr import Condition, Step
from freemovr_experiment import dry_run
from freemovr_experiment.pretend import pretend_tracks
from freemovr_plugins.experiments import (
    Confinement,
    ElevatedMaze,
    FigureEight,
    Leader,
    Looming,
    Portals,
    VirtualPost,
)
from support.experiments import Bench


def logged(run, name):
    return [row["value"] for row in run.log.rows["trial_values"] if row["name"] == name]


def test_a_fly_that_turns_with_the_scenery_flies_the_eight():
    def measures(condition):
        runner = Bench(FigureEight(trial_s=15), condition=condition).runner
        position_m, heading_rad = np.array([0.1, -0.2, 0.3]), 1.0
        for frame in range(1501):
            parameters = runner.state.world.parameters if frame else {}
            turn, rise = (
                parameters.get(key, {"rate": 0})["rate"] for key in ("rotation_rad", "rise_m")
            )
            heading_rad += 0.01 * turn
            velocity = np.array([0.25 * math.cos(heading_rad), 0.25 * math.sin(heading_rad), rise])
            position_m = position_m + 0.01 * velocity
            runner.step(
                pretend_tracks(frame, frame / 100, {0: (position_m, velocity)}), frame / 100
            )
        return runner.results[0], position_m

    steered, position_m = measures("texture")
    assert steered.measures["path_error_m"] < 0.03 and steered.measures["laps"] > 1.7
    assert position_m[2] == pytest.approx(0.5, abs=0.001)
    assert measures("zero_gain")[0].reason == "left"


@pytest.mark.parametrize(
    ("speed", "law", "factor"),
    [(0.02, "fade_in", 0.4), (0.3, "fade_in", 1), (0.02, "original", 1), (0.3, "original", 6)],
)
def test_the_speed_factor(speed, law, factor):
    experiment = FigureEight(
        path={"points_m": [(0.3, 0.3), (0.4, 0.4)]},
        speed_factor=law,
        conditions={"low": {"gain_per_s": 0.3}},
    )
    run = dry_run(experiment, "flycave", lambda t: (speed * (t - 0.01), 0, 0.5), 0.02)
    assert logged(run, "turn_rad_per_s")[1] == pytest.approx(0.3 * factor * math.pi / 4)


def test_a_perturbation_takes_over_and_then_ends_the_trial():
    step = Step(amplitude=1.8, onset_s=0.095, duration_s=0.1)
    experiment = FigureEight(conditions={"step": {"gain_per_s": 0, "perturbation": step}})
    run = dry_run(experiment, "flycave", lambda t: (0.1 * t, 0, 0.5), 0.3)
    assert logged(run, "turn_rad_per_s") == [0] * 10 + [1.8] * 10 + [0]
    assert run.trials[0].reason == "perturbed"


@pytest.mark.parametrize(
    ("experiment", "rig", "condition", "path", "measures"),
    [
        (
            VirtualPost(),
            "flycave",
            "none",
            lambda t: (0.1 - 0.1 * abs(t - 1), 0, 0.5),
            {"distance_m": 0.2, "facing": 0.5},
        ),
        (Confinement(), "flycave", "lag_20", lambda t: (0, 0.16 * t, 0.5), {"confined_s": 1.25}),
        (
            ElevatedMaze(),
            "mousemaze",
            "shallow_right",
            lambda t: None if 1.49 < t < 1.51 else (0.2 * t - 0.1, 0, 0.33),
            {"on_shallow": 0.75},
        ),
        (
            Portals(),
            "fishvr",
            "sham_left",
            lambda t: (-0.04 * t, 0, -0.03),
            {"chose_plants": 1, "choice_s": 1},
        ),
    ],
)
def test_measures(experiment, rig, condition, path, measures):
    trial = dry_run(experiment, rig, path, 2, condition=condition).trials[0]
    assert trial.measures == pytest.approx(measures, rel=0.02)


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_measures_follow_the_side_that_was_drawn(seed):
    def circling(time_s):
        return (0.08 * math.cos(time_s / 2), 0.08 * math.sin(time_s / 2), -0.03)

    run = dry_run(Leader(), "fishvr", circling, 1, seed=seed)
    assert run.trials[0].measures["led_m"] == pytest.approx(
        0.04 * logged(run, "sense")[0], rel=0.02
    )
    run = dry_run(Looming(), "flycave", lambda t: (0, -0.1 * t, 0.5), 1, seed=seed)
    away_m = 0.099 if logged(run, "from_left")[0] else -0.099
    assert run.trials[0].measures == pytest.approx({"away_m": away_m, "speed_m_per_s": 0.1})


def test_a_subclass_of_confinement_keeps_its_own_conditions_and_eye():
    class Mine(Condition):
        lag_s: float = 0.0
        contrast: float = 0.5

    class Held(Confinement):
        conditions = {"mine": Mine()}

        def start(self, trial):
            trial.fixed_eye = True
            super().start(trial)
            trial.log(held=trial.fixed_eye)

    run = dry_run(Held(), "flycave", lambda t: (0, 0.16 * t, 0.5), 1.5)
    assert logged(run, "held") == [1] and run.trials[0].reason == "escaped"


def test_a_subclass_of_figure_eight_keeps_its_own_world_and_seed():
    class Seeded(FigureEight):
        def start(self, trial):
            super().start(trial)
            trial.show(trial.world.changed(checks=(4, 4)), seed=77)

    run = dry_run(Seeded(), "flycave", lambda t: (0.1 * t, 0, 0.5), 0.05, condition="texture")
    worlds = [state.world for state in run.shown(run.trials[0])]
    assert len(worlds) > 2 and {(w.seed, *w.parameters["checks"]) for w in worlds} == {(77, 4, 4)}
