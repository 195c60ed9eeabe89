"""The screen, the water's surface and a tank's walls: prediction carries the eye through none."""

import math
from contextlib import suppress
from dataclasses import dataclass
from operator import mul, sub
from typing import Self

import numpy as np

from freemovr.errors import InputError
from freemovr.eye.screen import screen_of
from freemovr.geometry.refraction import Wall
from freemovr.rig import Rig
from freemovr.settings import Vector
from freemovr.surfaces import Surface

GAP_M = 0.001
"""A step ends this far from a barrier, or half as far as it began if that is less."""
HELD_GAP_M = 0.0001
"""An estimate that has come nearer than this, or gone through, is put back to here."""
_TOUCHING_M = 1e-5
"""An eye this near to the screen is on neither side, to the precision of a mesh."""
_SLIDES = 8


@dataclass(frozen=True)
class Barriers:
    screen: Surface | None = None
    water_height_m: float | None = None
    walls: tuple[Wall, ...] = ()
    """Those that no animal can be beyond."""

    @classmethod
    def of(cls, rig: Rig) -> Self:
        """Slow for a mesh, which is indexed here so that no frame waits for it."""
        if rig.rendering.tethered:  # the tracked eye moves through the world, and not the rig
            return cls()
        screen, water = screen_of(rig), None
        screen.clearance_m(rig.resting_eye_m)
        screen.first_hit(rig.resting_eye_m, (0.0, 0.0, 1.0))
        if tank := rig.glazing:
            level = math.isfinite(tank.height_m)
            walls = tuple(wall for wall in tank.walls if wall.layers or not wall.is_level_top)
            return cls(screen, tank.height_m if level else None, walls)
        with suppress(InputError):  # a display also runs before the cameras are calibrated
            water = rig.camera_system.water
        return cls(screen, water.height_m if water else None)

    def limit(self, start_m: Vector, end_m: Vector) -> Vector:
        """Where a straight step ends. It keeps the part of its motion that runs along a barrier."""
        return self._step(start_m, end_m, None) or start_m

    def hold(self, start_m: Vector, end_m: Vector) -> Vector:
        """As `limit`, but with a gap that does not shrink, so that steps can follow one another.

        A start that lies on a barrier has no side to be held to.
        """
        return self._step(start_m, end_m, HELD_GAP_M) or end_m

    def _step(self, start_m: Vector, end_m: Vector, gap_m: float | None) -> Vector | None:
        """None if it starts on the screen and leaves it."""
        end_m = self._same_side_of_water(start_m, end_m, gap_m)
        screen, step_m = self.screen, math.dist(start_m, end_m)
        if screen is None or not 2 * step_m + (gap_m or 0.0) > screen.clearance_m(start_m):
            return end_m
        start = np.array(start_m)
        for slide in range(_SLIDES):
            if not (step_m := math.dist(start_m, end_m)):
                break
            way = (end_m - start) / step_m
            reach_m, normal = screen.first_hit(start - _TOUCHING_M * way, way)
            if (reach_m := reach_m - _TOUCHING_M) < _TOUCHING_M:
                return start_m if slide else None
            slope = float(way @ normal)
            wanted_m = gap_m or min(reach_m * abs(slope) / 2, GAP_M)
            left_m = (reach_m - step_m) * abs(slope)
            # A slide along a curved screen uses up some of the gap.
            if math.isnan(reach_m) or left_m >= (wanted_m / 2 if slide else wanted_m):
                return end_m
            x, y, z = (end_m - math.copysign(wanted_m - left_m, slope) * normal).tolist()
            end_m = self._same_side_of_water(start_m, (x, y, z), gap_m)
        return start_m

    def _same_side_of_water(self, start_m: Vector, end_m: Vector, gap_m: float | None) -> Vector:
        for wall in self.walls:
            beyond_m = sum(map(mul, map(sub, end_m, wall.point_m), wall.normal)) + HELD_GAP_M
            if beyond_m > 0:
                x, y, z = (
                    own - beyond_m * out for own, out in zip(end_m, wall.normal, strict=True)
                )
                end_m = x, y, z
        if (height_m := self.water_height_m) is None:
            return end_m
        (x, y, z), half_m = end_m, (start_m[2] - height_m) / 2
        if gap_m and not half_m:
            return end_m
        gap_m = gap_m or min(abs(half_m), GAP_M)
        return x, y, min(z, height_m - gap_m) if half_m < 0 else max(z, height_m + gap_m)
