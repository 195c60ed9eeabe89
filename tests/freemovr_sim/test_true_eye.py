"""The whole loop, judged against the eyes of the body that was filmed."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from freemovr.plan import Choice, Plan
from freemovr.rig import find_rig
from freemovr.rig.displays import SHADER_VARIABLE
from freemovr_analysis.study import Study
from freemovr_sim import simulate
from support.rigs import changed_rig
from support.simulations import orientations, positions_m

RUN = {"points": [(0, -0.2, 0, 0.33), (2, 0.1, 0, 0.33)]}


def judged(run):
    with Study(run.folder) as study:
        frames = pd.concat(study.fidelity()).dropna(subset="true_error_m")
        return frames, study.graded_trials().iloc[0]


def run_along_the_maze(simulations, folder, seconds=1.5, **sections):
    rig = changed_rig(folder, "mousemaze", **sections)
    return simulations.run(rig, "elevated_maze", "shallow_left", "waypoints", seconds, **RUN)


@pytest.mark.parametrize("seed", range(4))
def test_a_mouse_that_is_in_the_first_image_is_drawn_for_from_its_eyes(simulations, seed):
    run = simulations.run("mousemaze", "elevated_maze", "shallow_left", "mouse", 1.5, seed)
    frames, trial = judged(run)
    heads = run["heads"]
    assert heads.obj_id.nunique() == 1 and heads.frame[heads.source == 1].min() < 10
    assert frames.display_s.min() < 0.35  # the trial waits until the mouse has stirred
    assert frames.from_head.all() and frames.true_error_m.max() < 0.01
    assert frames.true_error_deg.max() < 5 and trial.far_off_ms == 0


@pytest.mark.parametrize("seed", range(4))
def test_one_fish_that_follows_a_leader_has_one_track(simulations, monkeypatch, seed):
    monkeypatch.setenv(SHADER_VARIABLE, "1")  # a level of light can alter its path, and the grade
    run = simulations.run("fishvr", "leader", "omega_0", "fish", 1, seed)
    tracks, (frames, trial) = run["kalman_estimates"], judged(run)
    assert tracks.obj_id.nunique() == 1 and len(tracks) > 94
    assert frames.true_error_m.median() < 0.0005 and trial.grade == "good"


@pytest.mark.parametrize("seed", [2, 4])
def test_a_fish_is_drawn_for_as_closely_by_the_soft_warp(simulations, seed):
    """These two pass so near the leader that 2 mm at the eye is over 2°, which is only fair."""
    run = simulations.run("fishvr", "leader", "omega_0", "fish", 1, seed)
    frames, trial = judged(run)
    assert run["kalman_estimates"].obj_id.nunique() == 1 and trial.far_off_ms == 0
    assert frames.true_error_m.median() < 0.0005 and trial.true_error_p95_deg < 3


def test_an_eye_drawn_from_the_centre_of_a_mouse_is_an_error(simulations, tmp_path):
    frames, trial = judged(run_along_the_maze(simulations, tmp_path, eye={"from_head": False}))
    assert 0.025 < frames.true_error_m.median() < 0.04  # of a body of 70 mm
    assert trial.error_p95_deg < 2 and trial.grade == "poor" and "true error" in trial.marks


@pytest.mark.parametrize("eye_source", ["tracker", "truth"])
def test_an_offset_in_the_rig_still_says_where_the_eye_is(simulations, tmp_path, eye_source):
    sections = {"eye": {"offset_m": [0.02, 0, 0.01]}, "simulation": {"eye_source": eye_source}}
    run = run_along_the_maze(simulations, tmp_path, **sections)
    offsets_m = run["true_heads"][["x", "y", "z"]].to_numpy() - positions_m(run)
    assert np.allclose(offsets_m, (0.02, 0, 0.01), atol=1e-6)
    assert judged(run)[0].true_error_m.median() < (0.005 if eye_source == "tracker" else 1e-5)


@pytest.mark.parametrize(
    ("columns", "wrong"), [(["y"], [0.028]), (["qx", "qy", "qz", "qw"], [0, 0, 1, 0])]
)
def test_a_short_spell_far_off_spoils_a_long_trial(simulations, tmp_path, columns, wrong):
    run = run_along_the_maze(simulations, tmp_path, 8, simulation={"eye_source": "truth"})
    frames, trial = judged(run)
    assert frames.from_head.all() and frames.true_gaze_deg.median() < 2 and trial.grade == "good"
    heads = run["true_heads"]
    heads.loc[heads.frame.between(300, 329), columns] = wrong
    heads.to_csv(run.folder / "true_heads.csv.gz", index=False)
    trial = judged(run)[1]
    assert trial.true_error_p95_deg < 2 and trial.far_off_ms == pytest.approx(300, abs=20)
    assert trial.grade == "poor" and "far off" in trial.marks


def test_an_animal_looks_out_of_the_eyes_that_are_recorded(simulations, tmp_path, monkeypatch):
    from freemovr_sim.sight import Screen

    origins_m, light = [], Screen.light
    monkeypatch.setattr(Screen, "light", lambda *a: origins_m.append(a[1]) or light(*a))
    run = simulations.run("fishvr", "leader", "omega_0", "fish", 0.01)
    eye_m = run["true_heads"][["x", "y", "z"]].to_numpy()[0]
    ahead_m = orientations(run["truth"]).inv().apply(eye_m - positions_m(run))[0]
    assert origins_m[0] == pytest.approx(eye_m, abs=1e-6)
    assert ahead_m == pytest.approx((0.0028, 0, 0), abs=4e-4)


def test_a_rig_that_was_tuned_on_a_white_mouse_and_a_black_floor_simulates(simulations, tmp_path):
    floor = np.random.default_rng(0).integers(20, 60, (512, 640), np.uint8)
    Image.fromarray(floor).save(tmp_path / "floor.png")
    tuned = {"background": "floor.png", "polarity": "light", "contrast": 120, "threshold": 30}
    run = run_along_the_maze(simulations, tmp_path, detector={"cameras": {"camera1": tuned}})
    frames, _ = judged(run)
    assert run["events"].query("level != 'info'").empty
    assert run["kalman_estimates"].obj_id.nunique() == 1 and frames.true_error_m.median() < 0.004


def summary(rig, animal, out, seconds):
    experiment = "elevated_maze" if rig == "mousemaze" else "virtual_post"  # a floor shows no post
    choices = {"experiment": Choice(name=experiment), "animal": Choice(name=animal)}
    return simulate(Plan(rig=find_rig(rig), seconds=seconds, **choices), out)


def test_an_animal_of_another_size_than_the_rig_expects_is_pointed_out(tmp_path):
    (warning,) = summary("mousemaze", "fly", tmp_path / "fly", 0.05)["warnings"]
    assert "3 mm long" in warning and "expects 70 mm" in warning
    assert "warnings" not in summary("mousemaze", "wanderer", tmp_path / "wanderer", 0.05)


def test_the_detectors_warnings_are_recorded(tmp_path):
    sections = {"detector": {"polarity": "either"}, "simulation": {"glints": 100}}
    rig = changed_rig(tmp_path / "rig", "flycave", tracker={"animals": 1}, **sections)
    first, *_ = summary(rig, "wanderer", tmp_path / "run", 0.7)["warnings"]
    assert first.startswith("Camera 'camera") and "tracker.animals is 1" in first
    assert first in pd.read_csv(tmp_path / "run/events.csv").message.tolist()
