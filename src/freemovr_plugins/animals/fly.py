"""A simple flying fly that sees."""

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
from freemovr_plugins.animals.vision import (
    DarkFigure,
    Panorama,
    Sideslip,
    Slip,
    is_speckled,
    nearest_post,
)

_SACCADE_S = 0.12
_TURN_LAG_S = 0.25
_CLIMB_LAG_S = 1.0
_WALL_AHEAD_S = 0.2
_BLIND_BEHIND_RAD = 2.2
"""A post further round than this no longer draws it."""


class Fly(Roamer):
    """Flies with the scenery's turn, makes saccades, and heads for a post until it looms."""

    body_plan: BodyPlan | None = "fly"
    speed_m_per_s: Positive = 0.25
    """Less in an arena too small to turn round in."""
    optomotor_gain: NonNegative = 6.0
    """Its rate of turn for each unit of slip over the eye. It follows gain / (1 + gain)."""
    drift_gain: NonNegative = 50.0
    """Among dots, its urge to turn the way that they drift sideways, for each unit of that slip."""
    attraction_per_s: NonNegative = 35.0
    """Its urge to turn for each radian of a post's bearing, which the optomotor reflex damps."""
    avoid_deg: Positive = 35.0
    """It saccades away from a post ahead that looks this wide."""
    saccades_per_s: NonNegative = 0.4
    """Of its own accord."""
    looks_per_s: Positive = 50.0
    eyes_covered: bool = False

    def roam(self, habitat: Habitat) -> Iterator[Pose]:
        arena, rng, step_s = habitat.arena, habitat.rng, habitat.step_s
        speed, margin_m = min(self.speed_m_per_s, arena.room_m), 0.2 * arena.room_m
        eye, slip, sideslip = Panorama(72, (-12, -4, 4, 12), rays=2), Slip(), Sideslip()
        steps = max(round(1 / (self.looks_per_s * step_s)), 1)
        # Backward Euler on the loop through the eye, which is then stable at any rate.
        share = steps * step_s / (_TURN_LAG_S + (1 + self.optomotor_gain) * steps * step_s)
        position_m, heading_rad = open_place(habitat), rng.uniform(-math.pi, math.pi)
        height_m = (position_m[2] + 2 * arena.centre_m[2]) / 3
        turn_rad_per_s, reflex = 0.0, Reflex(habitat, self.response)
        while True:
            urge, post = 0.0, None
            if not self.eyes_covered:
                picture = eye.see(habitat, body := Pose.from_heading(position_m, heading_rad))
                if is_speckled(picture):
                    urge = self.drift_gain * sideslip.look(habitat, body, 2.5 * steps * step_s)
                urge += self.optomotor_gain * slip.rad_per_s(habitat.time_s, picture)
                if (post := nearest_post(picture)) and abs(post.azimuth_rad) < _BLIND_BEHIND_RAD:
                    urge += self.attraction_per_s * min(max(post.azimuth_rad, -1), 1)
            turn_rad_per_s += share * (urge - turn_rad_per_s)
            ahead_m = speed * _WALL_AHEAD_S * level_way(heading_rad)
            if nears_wall(arena, position_m, ahead_m, margin_m):
                saccade_rad = bearing_rad(position_m, heading_rad, open_place(habitat))
            else:
                saccade_rad = self._saccade_rad(post, rng, steps * step_s)
            turns_rad = np.full(steps, turn_rad_per_s * step_s)
            if saccade_rad:  # it is blind during one
                turns_rad, turn_rad_per_s = saccade_rad * eased_steps(_SACCADE_S, step_s), 0.0
                slip.forget()
            for turn_rad in turns_rad:
                yield Pose.from_heading(position_m, heading_rad)
                haste, swerve_rad = reflex.step()
                if swerve_rad:  # its own turn is no slip
                    slip.forget()
                heading_rad += turn_rad + swerve_rad
                velocity = haste * speed * level_way(heading_rad)
                velocity[2] = (height_m - position_m[2]) / _CLIMB_LAG_S
                if arena.clearance_m(moved_m := position_m + velocity * step_s) > 0:
                    position_m = moved_m

    def _saccade_rad(
        self, post: DarkFigure | None, rng: np.random.Generator, span_s: float
    ) -> float:
        if post and post.width_rad > math.radians(self.avoid_deg) and abs(post.azimuth_rad) < 1:
            return -math.copysign(rng.uniform(1.3, 2.0), post.azimuth_rad)
        if rng.random() < self.saccades_per_s * span_s:
            return rng.choice((-1, 1)) * rng.uniform(0.4, 1.4)
        return 0.0
