"""Scores the poses that agents propose."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from freemovr.arrays import Floats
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
        from scipy.spatial.distance import cdist

        distances_m = cdist(self.centres_m, points_m.reshape(-1, 3, order="F"))
        return (distances_m.T - self.radii_m).reshape(*points_m.shape[:-1], len(self), order="F")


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
        wall = np.maximum(self.margin_m - self._arena.clearance_m(ends_m), 0) / reach_m
        terms = {"wall": -weights.wall * wall, "collision": -weights.collision * collision}
        if attractors:
            goal = -np.maximum(attractors.gaps_m(ends_m).min(-1), 0) / reach_m
            terms["goal"] = weights.goal * goal
        if repellents:
            repellent = np.maximum(-repellents.gaps_m(ends_m), 0).sum(-1) / reach_m
            terms["repellent"] = -weights.repellent * repellent
        if self._plume.has_odour:
            terms["plume"] = weights.plume * np.log1p(self._plume.at(ends_m) / self._threshold)
        return terms

    def collision(self, moves_m: Floats, bodies_m: Floats, drifts_m: Floats) -> Floats:
        """How deep each of `moves_m` (agents, candidates, 3) cuts into its neighbours' space.

        `bodies_m` are the agents' positions, then any others'. They go on by `drifts_m`.
        """
        count = len(moves_m)
        others = self._neighbours.of(bodies_m)[:, :count]
        # Axes are xyz, candidate, agent. Taking one neighbour at a time keeps them in the cache.
        bodies_m, drifts_m, moves_m = bodies_m.T.copy(), drifts_m.T.copy(), moves_m.T
        depths = np.zeros(moves_m.shape[1:])
        for other in others:
            towards_m = bodies_m.take(other, 1) - bodies_m[:, :count]
            closing_m = moves_m - drifts_m.take(other, 1)[:, None]
            along = np.einsum("ia,ica->ca", towards_m, closing_m)
            square = np.einsum("ica,ica->ca", closing_m, closing_m)
            share = (along / square.clip(1e-30, np.inf)).clip(_SOONEST, 1)
            closest = (towards_m**2).sum(0) + share * (share * square - 2 * along)
            # It soars towards contact, so that no goal is worth a crash.
            depths += self._spacing_m / np.sqrt(closest.clip(1e-18, self._spacing_m**2)) - 1
        return depths.T
