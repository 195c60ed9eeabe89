from types import SimpleNamespace

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from freemovr import InputError, Pose, load_rig
from freemovr.rig.arena import Arena
from freemovr.swarm import STRATEGIES, Flock, Guest, Scenario
from freemovr.swarm.critic import Balls, Critic
from freemovr.swarm.walls import reflect

CAVE = Arena(shape="cylinder", lower_m=(-0.5, -0.5, 0), upper_m=(0.5, 0.5, 1))
HALL = Arena(shape="box", lower_m=(-2, -2, 0), upper_m=(2, 2, 1))
SPOT = (0.2, -0.1, 0.6)
AT_SPOT = [{"position_m": SPOT}]
seeds = pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 8))]
)


def fly(seed, seconds, arena=CAVE, guest=None, step_s=0.02, **scenario):
    flock = Flock(Scenario(arena=arena, **scenario), seed, step_s)
    poses, twists = [], []
    for _ in range(round(seconds / step_s)):
        flock.step(guest)
        poses.append(flock.poses)
        twists.append(flock.twists)
    poses = np.array(poses)
    return SimpleNamespace(
        poses=poses,
        twists=np.array(twists),
        positions_m=poses[..., :3, 3],
        away_m=np.linalg.norm(poses[..., :3, 3] - SPOT, axis=-1),
        weights=dict(zip(STRATEGIES, flock.mixture.mean(0), strict=True)),
    )


@seeds
def test_they_gather_at_an_attractor_and_keep_apart(seed):
    run = fly(seed, 5, attractors=AT_SPOT)
    assert np.median(run.away_m[0]) > 0.3
    assert np.median(run.away_m[-1]) < 0.12 and run.away_m[-1].max() < 0.25
    careless = fly(seed, 5, attractors=AT_SPOT, weights={"collision": 0})
    gaps_m, careless_m = ([pdist(p).min() for p in r.positions_m[50:]] for r in (run, careless))
    assert min(gaps_m) > 0.003, "a body's length"
    assert np.median(gaps_m[-50:]) > 0.04 > 2 * np.median(careless_m[-50:])


@seeds
def test_each_goes_to_the_attractor_nearest_to_it(seed):
    pair = [{"position_m": (x, 0, 0.5)} for x in (-0.28, 0.28)]
    first, last = fly(seed, 3, attractors=pair).positions_m[[0, -1], :, 0]
    sure = np.abs(first) > 0.1
    assert (np.sign(first[sure]) * last[sure] > 0.1).all()


@seeds
def test_they_keep_out_of_a_repellent_even_to_reach_an_attractor_in_it(seed):
    run = fly(seed, 4, attractors=AT_SPOT, repellents=[{"position_m": SPOT, "radius_m": 0.25}])
    assert run.away_m[100:].min() > 0.21 and np.median(run.away_m[-1]) < 0.3


@seeds
def test_they_climb_a_plume(seed):
    run = fly(seed, 5, plumes=AT_SPOT)
    assert np.median(run.away_m[0]) > 0.3 and np.median(run.away_m[-1]) < 0.13


@seeds
@pytest.mark.parametrize(
    ("pays", "idle", "weights"),
    [("attractor", "plume", {"plume": 0}), ("plume", "attractor", {"goal": 0, "plume": 5})],
)
def test_learning_shifts_weight_to_the_strategy_that_pays(seed, pays, idle, weights):
    """Both strategies are on offer in both runs. Only what the critic values differs."""
    sites = {"attractors": [{"position_m": (2, 2, 0.5)}], "plumes": [{"position_m": (-2, -2, 0.5)}]}
    learnt = fly(seed, 5, HALL, weights=weights, **sites).weights
    assert learnt[pays] > 0.4 and learnt[idle] < 0.2, "both began at 0.25"
    assert max(learnt, key=learnt.get) == pays


def test_nothing_is_learnt_where_nothing_pays():
    flat = dict.fromkeys(("goal", "plume", "wall", "collision"), 0)
    for off in ({"weights": flat}, {"learning_per_s": 0}):
        run = fly(0, 0.4, attractors=AT_SPOT, plumes=AT_SPOT, **off)
        assert set(run.weights.values()) == {0.25}


@pytest.mark.parametrize(
    ("role", "low_m", "high_m"), [("attractor", 0.02, 0.13), ("repellent", 0.18, 1)]
)
def test_the_real_animal_attracts_or_repels(role, low_m, high_m):
    lure = AT_SPOT if role == "repellent" else []
    away_m = fly(0, 4, guest=Guest(SPOT, role=role), attractors=lure).away_m[-50:]
    assert low_m < away_m.min() and np.median(away_m) < high_m


@pytest.mark.parametrize(
    ("rig", "preset"),
    [("flycave", "fly"), ("fishvr", "fish"), ("walking", "fly"), ("mousemaze", "fly")],
)
def test_blind_to_the_walls_they_stay_inside_rigid_and_within_their_limits(rig, preset):
    arena = load_rig(rig).arena
    scenario = {"count": 60, "preset": preset, "weights": {"wall": 0}, "jitter": 2}
    run, limits = fly(0, 2, arena, **scenario), Scenario(arena=arena, **scenario).limits
    clearance_m = arena.clearance_m(run.positions_m)
    assert 0 < clearance_m.min() < limits.length_m, "some met a wall"
    speeds = np.linalg.norm(np.diff(run.positions_m, axis=0), axis=-1) / 0.02
    assert speeds.max() <= limits.max_speed_m_per_s * (1 + 1e-9)
    rotations = run.poses[..., :3, :3]
    assert np.abs(rotations @ rotations.mT - np.eye(3)).max() < 1e-14
    assert np.linalg.det(rotations).min() > 0.999
    free = clearance_m[1:] > limits.length_m + 0.02 * limits.max_speed_m_per_s  # of bounces
    turns = Rotation.from_matrix((rotations[:-1].mT @ rotations[1:])[free]).magnitude() / 0.02
    assert 0.5 < turns.max() / limits.max_turn_rad_per_s <= 1 + 1e-9
    assert speeds[free].min() > 0.99 * limits.min_speed_m_per_s
    if not arena.size_m[2]:
        assert np.abs(run.positions_m[..., 2] - arena.lower_m[2]).max() < 1e-12


def test_absurd_speeds_do_not_get_out_either():
    bowl, wild = load_rig("fishvr").arena, {"min_speed_m_per_s": 20, "max_turn_rad_per_s": 100}
    run = fly(0, 10, bowl, step_s=0.5, motion=wild, attractors=[{"position_m": (0, 0, 0)}])
    assert bowl.clearance_m(run.positions_m).min() > 0


@pytest.mark.parametrize(
    ("beyond_m", "mirrored_m", "flips"),
    [
        ((2.01, 0, 0.5), (1.99, 0, 0.5), (-1, 1, 1)),
        ((0, 0, 1.02), (0, 0, 0.98), (1, 1, -1)),
        ((2.01, 2.03, 1.02), (1.99, 1.97, 0.98), (-1, -1, -1)),
    ],
)
def test_a_wall_mirrors_position_and_velocity_and_leaves_the_body_upright(
    beyond_m, mirrored_m, flips
):
    poses = Pose.from_heading(beyond_m, 0.6, 0.3).matrix[None]
    twists = np.array([[1.0, 2, 3, 0.3, 0.02, -0.01]])
    velocity = poses[0, :3, :3] @ twists[0, 3:]
    reflect(HALL, 0.0, poses, twists, np.zeros((1, 3)))
    assert poses[0, :3, 3] == pytest.approx(mirrored_m)
    assert poses[0, :3, :3] @ twists[0, 3:] == pytest.approx(velocity * flips)
    assert np.linalg.det(poses[0]) == pytest.approx(1) and poses[0, 2, 2] > 0.9


def test_the_critic_by_hand():
    weights = {"goal": 1, "plume": 2, "repellent": 3, "wall": 4, "collision": 5}
    odour = {"diffusion_m2_per_s": 1000, "decay_per_s": 1, "head_start_s": 100, "threshold": 0.5}
    scenario = Scenario(arena=HALL, weights=weights, plumes=AT_SPOT, odour=odour)
    critic, reach_m = Critic(scenario, Flock(scenario).plume), 0.07
    # Head on, they would pass 3 cm apart: half their spacing.
    bodies_m, drifts_m = (
        np.array([(0, 0, 0), (0.08, 0.03, 0)]),
        np.array([(0, 0, 0), (-0.07, 0, 0)]),
    )
    collision = critic.collision(np.array([[(0.07, 0, 0)]]), bodies_m, drifts_m)
    assert collision == pytest.approx(1)
    attractor = Balls(np.array([(1.0, 0, 0.5), (-1, 0, 0.5)]), np.array([0.1, 0.1]))
    repellent = Balls(np.array([(1.95, 0.1, 0.5)]), np.array([0.3]))
    terms = critic.terms(np.array([[(1.95, 0, 0.5)]]), attractor, repellent, collision)
    by_hand = {"goal": -0.85, "repellent": -3 * 0.2, "wall": -4 * 0.02}
    assert {name: terms[name].item() * reach_m for name in by_hand} == pytest.approx(by_hand)
    score = sum(terms.values())
    lengths_m = -1 * 0.85 - 3 * 0.2 - 4 * 0.02
    assert score == pytest.approx(lengths_m / reach_m + 2 * np.log(1 + 1 / 0.5) - 5, abs=0.01)


def test_without_inertia_a_step_is_the_exponential_of_the_best_twist():
    flock = Flock(Scenario(arena=CAVE, attractors=AT_SPOT, motion={"inertia_s": 0}), 3)
    flock.step()
    made = flock.decision
    for agent, pose in enumerate(flock.poses):
        x, y, z, u, v, w = 0.01 * made.twists[agent, made.scores[agent].argmax()]
        step = expm([[0, -z, y, u], [z, 0, -x, v], [-y, x, 0, w], [0, 0, 0, 0]])
        assert pose == pytest.approx(made.starts[agent] @ step, abs=1e-12)


def test_one_seed_gives_one_run():
    first, again, other = (fly(s, 0.5, attractors=AT_SPOT, plumes=AT_SPOT) for s in (5, 5, 6))
    assert (first.poses == again.poses).all() and first.weights == again.weights
    assert not np.isclose(first.positions_m, other.positions_m).all(-1).any()


def test_one_agent_flies_alone_and_a_guest_must_be_somewhere():
    assert np.isfinite(fly(0, 0.1, count=1, plumes=AT_SPOT).poses).all()
    with pytest.raises(InputError, match="finite"):
        fly(0, 0.1, guest=Guest((0, np.nan, 0)))
