"""The swarm as a crowd for the tracker, and as a stimulus."""

import hashlib

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from freemovr import InputError, Recording, load_rig
from freemovr.tables.loop_tables import decode_arrays
from freemovr_analysis.replay import Replay
from freemovr_cli.plan_options import make_plan
from freemovr_experiment import load_experiment, rehearse
from freemovr_plugins.animals import Se3Swarm
from freemovr_plugins.experiments import Swarm
from freemovr_sim import simulate
from support.experiments import Bench
from support.rigs import changed_rig

XYZ = ["x", "y", "z"]
FISH_M = (0.05, 0.02, -0.03)
CROWDED = """swarm_format_version: 1
attractors: [{position_m: [0.15, 0, 0.5]}]
repellents: [{position_m: [-0.2, 0.1, 0.4]}]
"""


def followed(recording):
    """By frame and animal: whether a track of its own is within 5 mm."""
    tracks = recording["kalman_estimates"]
    rows = []
    for frame, truth in recording["truth"].groupby("frame"):
        near = cdist(truth[XYZ], tracks[tracks.frame == frame][XYZ]) < 0.005
        animals, matches = linear_sum_assignment(near, maximize=True)
        rows.append(np.isin(np.arange(len(truth)), animals[near[animals, matches]]))
    return np.array(rows)


@pytest.mark.parametrize(
    ("seconds", "seed", "first_frame"),
    [
        # Animals that are there from the start must first move out of the background image.
        (0.5, 0, 15),
        pytest.param(8, 1, 0, marks=pytest.mark.slow),
        pytest.param(8, 2, 0, marks=pytest.mark.slow),
    ],
)
def test_the_tracker_follows_twenty_agents(freemovr, tmp_path, seconds, seed, first_frame):
    (file := tmp_path / "crowded.yaml").write_text(CROWDED)
    freemovr(
        *("simulate", "flycave", "--experiment", "virtual_post", "--animal", "se3_swarm"),
        *("--animal-set", f"scenario={file}", "--seconds", seconds, "--seed", seed),
        *("--out", tmp_path / "run"),
    )
    recording = Recording(tmp_path / "run")
    covered = followed(recording)
    print(
        f"covered {covered.mean():.4f} by {recording['kalman_estimates'].obj_id.nunique()} tracks"
    )
    assert covered.shape == (100 * seconds, 20) and covered[first_frame:].mean() >= 0.98

    kept = recording.manifest["plan"]["animal"]["settings"]["scenario"]
    assert kept["attractors"][0]["position_m"] == [0.15, 0, 0.5]
    (plot,) = Se3Swarm.report(recording)
    assert sum(line.get_ydata() for line in plot.figure.axes[0].lines) == pytest.approx(1)


def test_the_cameras_see_bodies_of_the_presets_size():
    assert Se3Swarm().size_m == (0.003, 0.0015, 0.0015)
    assert Se3Swarm(preset="fish").size_m == (0.01, 0.002, 0.002)
    assert Se3Swarm(preset="fish", size_m=(0.02, 0.01, 0.01)).size_m[0] == 0.02


def test_a_fish_is_shown_the_swarm_and_it_replays_bit_for_bit(tmp_path):
    rig = changed_rig(
        tmp_path / "rig", "fishvr", rendering={"cube_px": 128}, simulation={"eye_source": "truth"}
    )
    (file := tmp_path / "shoal.yaml").write_text("swarm_format_version: 1\npreset: fish\ncount: 40")
    settings = [f"scenario={file}", "trial_s=0.08", "rest_s=0", "order=sequential", "repeats=1"]
    plan = make_plan(str(rig), "swarm", animal="wanderer", seconds=0.2, seed=4, settings=settings)
    file.unlink()
    drawn, dark_px = {}, {}

    def keep(display, record):
        pixels = display.read_pixels()
        drawn[record.count] = hashlib.sha256(pixels).digest()
        dark_px[record.state] = (pixels[..., 0] < 128).sum()

    simulate(plan, tmp_path / "first", draw_all=True, on_frame=keep)
    with Replay(tmp_path / "first") as replay:
        assert {r.count: hashlib.sha256(p.tobytes()).digest() for r, p in replay.frames()} == drawn

    recording = Recording(tmp_path / "first")
    assert list(recording["trials"].condition) == ["swarm", "empty"]
    states = recording["world_states"]
    among, alone = (
        [dark_px[n] for n in states.number[states.trial == trial] if n in dark_px]
        for trial in recording["trials"].trial
    )
    assert len(among) > 5 and min(among) > max(alone) + 100
    simulate(plan, tmp_path / "second")
    assert Recording(tmp_path / "second")["world_states"].equals(states)
    assert decode_arrays(states.arrays[states.world == "agents"].iloc[0])["positions_m"].size == 120


def bench(condition="swarm", **settings):
    conditions = {condition: Swarm().conditions[condition]}
    return Bench(Swarm(conditions=conditions, **settings), rig=load_rig("fishvr"), seed=2)


def test_the_control_measures_the_same_agents_unseen():
    shown, empty = (bench(name, trial_s=0.3).run(0.4, {0: FISH_M}) for name in ("swarm", "empty"))
    assert shown.trials[0].measures == empty.trials[0].measures
    assert {state.world.name for state in empty.states} == {"blank"}
    assert not any(state.arrays for state in empty.states)
    streamed = [state.arrays["positions_m"] for state in shown.states if state.arrays]
    nearest_m = np.linalg.norm(np.subtract(streamed, FISH_M), axis=-1).min(1).mean()
    assert shown.trials[0].measures["nearest_m"] == pytest.approx(nearest_m, rel=0.02)


def test_the_tracked_fish_draws_the_agents_to_it():
    run = bench(animal_is="attractor", scenario={"preset": "fish", "count": 6}).run(5, {0: FISH_M})
    first, last = (
        np.linalg.norm(state.arrays["positions_m"] - FISH_M, axis=1)
        for state in (next(state for state in run.states if state.arrays), run.states[-1])
    )
    assert first.mean() > 0.07 and last.mean() < 0.04 and last.min() > 0.01


def test_agents_do_not_jump_when_a_lost_fish_is_found_again():
    run = bench().run(0.2, {0: FISH_M}).run(0.7, {}).run(0.2, {0: FISH_M})
    streamed = np.array([state.arrays["positions_m"] for state in run.states if state.arrays])
    assert not run.trials and len(streamed) >= 39
    assert 0.001 < np.linalg.norm(np.diff(streamed, axis=0), axis=-1).max() < 0.05 * 0.101


def test_a_scenario_lies_beside_the_experiments_file_and_must_suit_the_rig(tmp_path):
    (tmp_path / "crowded.yaml").write_text(CROWDED)
    (tmp_path / "run.yaml").write_text("experiment: swarm\nscenario: crowded.yaml")
    experiment, _ = load_experiment(str(tmp_path / "run.yaml"), settings=["scenario.count=3"])
    assert experiment.scenario.count == 3 and len(experiment.scenario.repellents) == 1
    with pytest.raises(InputError, match=r"attractors\.0.*outside the bowl"):
        rehearse(experiment, load_rig("fishvr"))
