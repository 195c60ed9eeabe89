"""Scores the poses that agents propose."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from freemovr.arrays import Floats, squares
from freemovr.swarm.neighbours import Neighbours
from freemovr.swarm.plume import Plume
from freemovr.swarm.scenario import Scenario, Site

NEIGHBOURS = 6
_SOONEST = 0.1
"""Closeness counts from this share of the horizon on, so that moving apart pays."""


@dataclass(frozen=True)
class Balls:
    """Attractors, or repellents."""

    centres_m: Floats
    radii_m: Floats

    @classmethod
    def of(cls, scenario: Scenario, sites: tuple[Site, ...], *, repels: bool) -> Self:
        centres_m = np.reshape([site.position_m for site in sites], (-1, 3))
        usual_m = scenario.usual_radius_m(repels=repels)
        return cls(centres_m, np.array([site.radius_m or usual_m for site in sites]))

    def __len__(self) -> int:
        return len(self.radii_m)

    def plus(self, centre_m: Floats, radius_m: float) -> Self:
        return type(self)(np.vstack([self.centres_m, centre_m]), np.append(self.radii_m, radius_m))

    def gaps_m(self, points_m: Floats) -> Floats:
        """From each point to each ball's surface, negative inside: (..., balls)."""
        squares_m2 = np.zeros((len(self), points_m.size // 3))
        for ours_m, theirs_m in zip(self.centres_m.T, points_m.T.reshape(3, -1), strict=True):
            squares_m2 += (theirs_m - ours_m[:, None]) ** 2
        gaps_m = np.sqrt(squares_m2) - self.radii_m[:, None]
        return gaps_m.reshape(len(self), *points_m.T.shape[1:]).T


class Critic:
    """w_g goal + w_p plume − w_r repellent − w_w wall − w_c collision.

    Distances count in reaches, so one set of weights suits a fly and a fish.
    """

    def __init__(self, scenario: Scenario, plume: Plume) -> None:
        self._weights, self._arena, self._plume = scenario.weights, scenario.walls, plume
        self._threshold, motion = scenario.odour.threshold, scenario.limits
        self._reach_m, self._spacing_m = motion.reach_m, motion.spacing_m
        self.margin_m = min(max(motion.reach_m, motion.length_m), 0.4 * self._arena.room_m)
        """The wall's penalty starts this far from it."""
        self._neighbours = Neighbours(NEIGHBOURS)

    def terms(
        self, ends_m: Floats, attractors: Balls, repellents: Balls, collision: Floats
    ) -> dict[str, Floats]:
        """By its weight's name, each term that applies, weighted. Their sum is the score.

        `ends_m` (agents, candidates, 3) are where the candidates lead.
        """
        weights, reach_m = self._weights, self._reach_m
        wall_m = (self.margin_m - self._arena.clearance_m(ends_m)).clip(0.0, np.inf)
        terms = {
            "wall": -weights.wall / reach_m * wall_m,
            "collision": -weights.collision * collision,
        }
        if attractors:
            goal_m = attractors.gaps_m(ends_m).min(-1).clip(0.0, np.inf)
            terms["goal"] = -weights.goal / reach_m * goal_m
        if repellents:
            repellent_m = repellents.gaps_m(ends_m).clip(-np.inf, 0.0).sum(-1)
            terms["repellent"] = weights.repellent / reach_m * repellent_m
        if self._plume.has_odour:
            terms["plume"] = weights.plume * np.log1p(self._plume.at(ends_m) / self._threshold)
        return terms

    def collision(self, moves_m: Floats, bodies_m: Floats, drifts_m: Floats) -> Floats:
        """How deep each of `moves_m` (agents, candidates, 3) cuts into its neighbours' space.

        `bodies_m` are the agents' positions, then any others'. They go on by `drifts_m`.
        """
        count = len(moves_m)
        others = self._neighbours.of(bodies_m)[:, :count]
        # Axes are xyz, then candidate or neighbour or both, then agent.
        xyz_m, moves_m = np.ascontiguousarray(bodies_m.T), moves_m.T
        towards_m, theirs_m = xyz_m.take(others, 1), drifts_m.T.take(others, 1)
        towards_m -= xyz_m[:, None, :count]
        # Each pair closes by move − theirs. Its products are multiplied out, and worked in place.
        along = np.einsum("ica,ina->cna", moves_m, towards_m)
        along -= np.einsum("ina,ina->na", theirs_m, towards_m)
        square = np.einsum("ica,ina->cna", -2 * moves_m, theirs_m)
        square += squares(moves_m)[:, None]
        square += squares(theirs_m)
        share = along / square.clip(1e-30, np.inf, out=square)
        share.clip(_SOONEST, 1, out=share)
        closest = np.multiply(share, square, out=square)
        closest -= np.add(along, along, out=along)
        closest *= share
        closest += squares(towards_m)
        closest_m = np.sqrt(closest.clip(1e-18, self._spacing_m**2, out=closest), out=closest)
        # It soars towards contact, so that no goal is worth a crash.
        return np.divide(self._spacing_m, closest_m, out=closest_m).sum(1).T - len(others)
