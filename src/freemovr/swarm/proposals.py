"""The four ways to propose a twist, and the learning of their mixture."""

from collections.abc import Iterable
from itertools import accumulate

import numpy as np

from freemovr import se3
from freemovr.arrays import Floats, squares
from freemovr.swarm.sampling import haar_quaternions, von_mises_fisher
from freemovr.swarm.scenario import Scenario

STRATEGIES = ("explore", "attractor", "plume", "jitter")
EXPLORE, ATTRACTOR, PLUME, JITTER = range(4)
STRATEGY_COLOURS = dict(zip(STRATEGIES, ("#d08cff", "#ffc83d", "#4aa3ff", "#4fd6a0"), strict=True))
_CARRIED = slice(2, 4)
"""Jitter is about the present yaw rate and forward speed."""
_SLIP = 0.25
"""Jitter sideways and upwards, as a share of that forwards."""


def softmax(logits: Floats) -> Floats:
    weights = np.exp(logits - logits.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def draw_strategies(rng: np.random.Generator, mixture: Floats, candidates: int) -> np.ndarray:
    """Indices (agents, candidates), each with its chance in that agent's row of `mixture`."""
    draws = rng.random((len(mixture), candidates)).T.copy()
    strategies = np.zeros(draws.shape, np.int8)
    for edge in accumulate(mixture.T[:-1]):
        strategies += draws >= edge
    return strategies.T


def reinforce(mixture: Floats, winners: np.ndarray, rewards: Floats, eta: float) -> Floats:
    """Δα_c = η (1[c = winner] − softmax(α)_c) reward."""
    return eta * (np.eye(len(STRATEGIES)).take(winners, 1).T - mixture) * rewards[:, None]


class Proposer:
    """Twists are rates in the body's frame: rad/s about its axes, then m/s along them."""

    def __init__(self, scenario: Scenario) -> None:
        self._motion = motion = scenario.limits
        self._concentration = scenario.aim_concentration
        self._level = not scenario.walls.size_m[2]
        turn, speed = motion.max_turn_rad_per_s, motion.max_speed_m_per_s
        self._jitter = scenario.jitter * np.array([turn, turn, turn, speed, *[_SLIP * speed] * 2])
        # Random numbers are drawn agent by agent, but twists are kept in Fortran's order.
        self._agents, slots = np.indices((scenario.count, scenario.candidates)).reshape(2, -1)
        self._places = slots * scenario.count + self._agents

    def propose(
        self,
        rng: np.random.Generator,
        strategies: np.ndarray,
        rotations: Floats,
        twists: Floats,
        aims: Floats,
    ) -> Floats:
        """A twist for each of `strategies` (agents, candidates).

        `aims` (agents, 2, 3) are unit vectors in the world: to the attractor, and up the plume.
        """
        motion = self._motion
        slowest, fastest = motion.min_speed_m_per_s, motion.max_speed_m_per_s
        proposed = np.zeros((*strategies.shape, 6), order="F")
        parts, kinds = proposed.T.reshape(6, -1), strategies.ravel()
        agents, places = self._agents, self._places

        # Haar measure is invariant: an orientation uniform in the body's frame is so in the world.
        which = np.flatnonzero(kinds == EXPLORE)
        turns_rad = se3.rotation_vectors(haar_quaternions(rng, len(which)))
        speeds = rng.uniform(slowest, fastest, len(which))
        _put(parts[:4], places[which], [*turns_rad.T / motion.horizon_s, speeds])

        which = np.flatnonzero((kinds == ATTRACTOR) | (kinds == PLUME))
        own_aims = np.einsum("jia,ika->jka", rotations.T, aims.T).reshape(3, -1)
        means = own_aims.take((kinds[which] == PLUME) * len(aims) + agents[which], 1).T
        ahead, left, up = von_mises_fisher(rng, means, self._concentration).T
        aside = np.maximum(np.sqrt(left**2 + up**2), 1e-300)
        # An arc's chord turns half as far as its heading. This one ends on the line of aim.
        rate = 2 * np.arctan2(aside, ahead) / motion.horizon_s
        speeds = slowest + (fastest - slowest) * (1 + ahead) / 2
        _put(parts[1:4], places[which], [-rate * (up / aside), rate * (left / aside), speeds])

        which = np.flatnonzero(kinds == JITTER)
        noise = rng.standard_normal((len(which), 6))
        jittered = np.multiply(noise.T, self._jitter[:, None], order="C")
        jittered[_CARRIED] += twists.T[_CARRIED].take(agents[which], 1)
        _put(parts, places[which], jittered)

        roll_per_s, pitch_per_s = motion.righting_per_s
        proposed[..., 0] -= roll_per_s * np.arctan2(rotations[:, 2, 1:2], rotations[:, 2, 2:])
        proposed[..., 1] += pitch_per_s * rotations[:, 2, :1]
        return self.bounded(proposed)

    def bounded(self, twists: Floats) -> Floats:
        """Within the limits, in place. They are convex, so a blend of such twists is within too."""
        motion = self._motion
        slowest, fastest = motion.min_speed_m_per_s, motion.max_speed_m_per_s
        if self._level:
            twists[..., [0, 1, 5]] = 0
        twists[..., 3] = np.clip(twists[..., 3], slowest, fastest)
        _shorten(twists[..., :3], motion.max_turn_rad_per_s)
        _shorten(twists[..., 4:], np.sqrt(fastest**2 - twists[..., 3] ** 2))
        return twists


def _put(rows: Floats, places: np.ndarray, values: Iterable[Floats]) -> None:
    for row, value in zip(rows, values, strict=True):
        row[places] = value


def _shorten(vectors: Floats, longest: Floats | float) -> None:
    lengths = np.sqrt(squares(vectors.T)).T
    vectors *= (np.minimum(lengths, longest) / np.maximum(lengths, 1e-300))[..., None]
