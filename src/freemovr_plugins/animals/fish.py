"""A simple young zebrafish that sees."""

import math
from collections.abc import Iterator

import numpy as np

from freemovr import BodyPlan, Habitat, NonNegative, Pose, Positive
from freemovr_plugins.animals.responses import Reflex
from freemovr_plugins.animals.roaming import (
    Roamer,
    bearing_rad,
    eased_steps,
    level_way,
    nears_wall,
    open_place,
)
from freemovr_plugins.animals.vision import Panorama, dark_figures

_BURST_S = 0.1
_GLIDE_S = 0.2
"""The time constant of the water's drag."""
_ROW_DEG = 1.0
_ELEVATIONS_DEG = tuple(np.arange(-15, 15.5, _ROW_DEG))


class Fish(Roamer):
    """Swims in bursts and glides. Each burst turns it towards the largest fish in sight."""

    size_m: tuple[Positive, Positive, Positive] = (0.01, 0.002, 0.002)
    body_plan: BodyPlan | None = "fish"
    speed_m_per_s: Positive = 0.035
    """On average, when alone. It swims up to twice as fast to catch up."""
    bursts_per_s: Positive = 3.0
    attraction: NonNegative = 0.8
    """The share of the other's bearing that one burst turns through."""
    spacing_m: Positive = 0.02
    """It judges this from the other's apparent height, taking it for as tall as itself."""
    eyes_covered: bool = False

    def roam(self, habitat: Habitat) -> Iterator[Pose]:
        arena, rng, step_s = habitat.arena, habitat.rng, habitat.step_s
        eye, shares = Panorama(360, _ELEVATIONS_DEG), eased_steps(_BURST_S, step_s)
        usual_m, margin_m = self.speed_m_per_s / self.bursts_per_s, 0.3 * arena.room_m
        usual_m = min(usual_m, 0.1 * arena.size_m[:2].min())
        home_z_m = arena.upper_m[2] - arena.size_m[2] / 3
        position_m, heading_rad = open_place(habitat), rng.uniform(-math.pi, math.pi)
        position_m[2], speed, slope = home_z_m, 0.0, 0.0
        reflex = Reflex(habitat, self.response)
        while True:
            turn_rad, length_m = rng.normal(0, 0.5), usual_m
            aim = (home_z_m - position_m[2]) / (5 * usual_m)
            body = Pose.from_heading(position_m, heading_rad)
            if others := [] if self.eyes_covered else dark_figures(eye.see(habitat, body)):
                other = others[0]
                turn_rad = turn_rad / 4 + self.attraction * other.azimuth_rad
                distance_m = self.size_m[2] / math.radians(_ROW_DEG * other.height_rows)
                length_m *= min(max(distance_m / self.spacing_m, 0.3), 2)
                aim += math.radians(_ELEVATIONS_DEG[0] + _ROW_DEG * other.row)
            ahead_m = 2 * length_m * level_way(heading_rad + turn_rad)
            if nears_wall(arena, position_m, ahead_m, margin_m):
                turn_rad = bearing_rad(position_m, heading_rad, open_place(habitat))
            bout_s = rng.uniform(0.7, 1.3) / self.bursts_per_s
            for step in range(max(round(bout_s / step_s), len(shares))):
                yield Pose.from_heading(position_m, heading_rad)
                share = shares[step] if step < len(shares) else 0.0
                haste, swerve_rad = reflex.step()
                heading_rad += share * turn_rad + swerve_rad
                slope += share * (min(max(aim, -0.3), 0.3) - slope)
                speed = speed * math.exp(-step_s / _GLIDE_S) + share * length_m / _GLIDE_S
                way = level_way(heading_rad)
                way[2] = slope if arena.size_m[2] else 0
                if arena.clearance_m(moved_m := position_m + haste * speed * step_s * way) > 0:
                    position_m = moved_m
