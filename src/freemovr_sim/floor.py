"""What animals leave on the floor: their shadows, and their droppings.

Water does not bend a shadow's light here.
"""

import math
from collections.abc import Sequence

import numpy as np

from freemovr.arrays import Floats, unit
from freemovr.rig.arena import Arena
from freemovr.rig.simulation import SimulationSettings
from freemovr_sim.bodies import Body, Build
from freemovr_sim.figures import Figure

_DOWN = np.array([0.0, 0.0, -1.0])
_MARCH = np.linspace(0, 1.01, 17)
_DROPPING = (0.04, 0.018, 0.018)
"""Its radii in body lengths. A mouse's is about 6 mm by 2.5 mm."""


class ArenaFloor:
    def __init__(
        self, arena: Arena, build: Build, settings: SimulationSettings, rng: np.random.Generator
    ) -> None:
        self._arena, self._build, self._settings, self._rng = arena, build, settings, rng
        self._light = -unit(np.array(settings.lamp_direction))
        self._flat = not arena.size_m[2]
        # An arena without height is the plane of the body's centre.
        self._z_m = arena.lower_m[2] - self._flat * build.anatomy.stance * build.size_m[2]
        self._spread = math.tan(math.radians(settings.lamp_width_deg) / 2) / 2
        """A round lamp's blur, as a standard deviation for each metre that the shadow falls."""
        darkest = settings.shadow * settings.background_level / max(settings.noise_levels, 0.5)
        self._softest_m = math.sqrt(darkest * build.size_m[0] * build.size_m[1] / 8)
        """Blurred by more, a shadow is fainter than the noise."""

    def shadows(self, bodies: Sequence[Body]) -> list[Figure]:
        if not (bodies and self._settings.shadow):
            return []
        shadows, light = [], self._light
        centres_m = np.array([body.centre.position_m for body in bodies])
        for body, fall_m in zip(bodies, self._reach_m(centres_m, light).tolist(), strict=True):
            if self._spread * fall_m < self._softest_m:
                cast_m = body.figure.ellipsoids_m.copy()
                cast_m[:, 0, 2] -= (z_m := body.centre.position_m[2] + fall_m * light[2])
                cast_m -= cast_m[..., 2:] * (light / light[2])
                cast_m[:, 0, 2] = z_m
                shadows.append(Figure(cast_m, body.figure.links, self._spread * fall_m))
        return shadows

    def droppings(self, bodies: Sequence[Body], step_s: float) -> list[Figure]:
        """Those that fall in this step. They land at once, and stay."""
        chance = self._settings.droppings_per_minute * step_s / 60
        found, length_m = [], self._build.length_m
        for index in np.flatnonzero(self._rng.random(len(bodies)) < chance).tolist():
            place_m = bodies[index].centre.apply((-0.4 * length_m, 0, 0))
            place_m += self._reach_m(place_m[None], _DOWN) * _DOWN
            cos, sin = math.cos(angle_rad := self._rng.uniform(0, math.pi)), math.sin(angle_rad)
            axes = np.array([(cos, sin, 0), (-sin, cos, 0), (0, 0, 1)])
            radii_m = np.multiply(_DROPPING, length_m * self._rng.uniform(0.7, 1.3))
            found.append(Figure(np.vstack([place_m, axes * radii_m[:, None]])[None]))
        return found

    def _reach_m(self, starts_m: Floats, way: Floats) -> Floats:
        """How far rays go downwards to the floor."""
        level_m = np.maximum((self._z_m - starts_m[:, 2]) / way[2], 0)
        if self._flat or self._arena.shape != "bowl":
            return level_m
        reaches_m = level_m[:, None] * _MARCH
        gaps_m = self._arena.clearance_m(starts_m[:, None] + reaches_m[..., None] * way)
        gaps_m[:, 0] = np.maximum(gaps_m[:, 0], 1e-9)
        rows, beyond = np.arange(len(starts_m)), np.maximum((gaps_m < 0).argmax(1), 1)
        inner_m, outer_m = gaps_m[rows, beyond - 1], np.minimum(gaps_m[rows, beyond], 0)
        return reaches_m[rows, beyond - 1] + reaches_m[:, 1] * inner_m / (inner_m - outer_m)
