"""A blind animal that roams the arena."""

import math
from collections.abc import Iterator

import numpy as np

from freemovr import Habitat, Pose, Positive
from freemovr_plugins.animals.responses import Reflex
from freemovr_plugins.animals.roaming import Roamer, open_place


class Wanderer(Roamer):
    """Heads for one random place after another, turning smoothly. It sees nothing."""

    speed_m_per_s: Positive = 0.3
    """Less in an arena too small to turn round in."""
    turning_time_s: Positive = 0.15

    def roam(self, habitat: Habitat) -> Iterator[Pose]:
        room_m = habitat.arena.size_m[:2].min()
        speed = min(self.speed_m_per_s, 0.08 * room_m / self.turning_time_s)
        share = -math.expm1(-habitat.step_s / self.turning_time_s)
        position = goal = open_place(habitat)
        velocity, swerve_rad, reflex = np.zeros(3), 0.0, Reflex(habitat, self.response)
        while True:
            while (distance := math.sqrt((way := goal - position) @ way)) < 0.1 * room_m:
                goal = open_place(habitat)
            if not swerve_rad:
                velocity += share * (speed * way / distance - velocity)
            x, y, z = velocity.tolist()
            pitch = math.atan2(z, math.hypot(x, y))
            yield Pose.from_heading(position.tolist(), math.atan2(y, x), pitch / 2)
            haste, swerve_rad = reflex.step()
            if swerve_rad:
                velocity = Pose.from_heading((0, 0, 0), swerve_rad).apply(velocity)
            moved = position + haste * velocity * habitat.step_s
            if not self.response or habitat.arena.clearance_m(moved) > 0:
                position = moved
