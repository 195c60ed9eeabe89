"""A simple mouse that sees depth."""

import math
from collections.abc import Iterator

import numpy as np

from freemovr import BodyPlan, Habitat, Pose, Positive
from freemovr.arrays import Floats
from freemovr_plugins.animals.responses import Reflex
from freemovr_plugins.animals.roaming import (
    Roamer,
    bearing_rad,
    eased_steps,
    level_way,
    open_place,
)
from freemovr_plugins.animals.vision import drift

_PIVOT_S = 0.4
_PACE_LAG_S = 0.12
_GLANCE_M = 0.008
_GLANCES = 5
"""It goes by the middle one of its last so many impressions of depth."""
_TANGENT_STEP = 0.02
# Ahead and down past both its sides, at even steps along a level floor.
_RAYS = np.stack(
    np.broadcast_arrays(
        np.arange(-10, 51) * _TANGENT_STEP + np.linspace(0, _TANGENT_STEP, 6, False)[:, None],
        np.array([-0.83, -0.59, -0.35, 0.41, 0.65, 0.89])[:, None],
        -1.0,
    ),
    -1,
)


class Mouse(Roamer):
    """Runs to and fro, and turns back where the floor drops away. It judges that by parallax."""

    size_m: tuple[Positive, Positive, Positive] = (0.07, 0.03, 0.03)
    body_plan: BodyPlan | None = "mouse"
    speed_m_per_s: Positive = 0.2
    """Less in a small arena."""
    drop_ratio: Positive = 1.4
    """It shuns a floor this many times deeper than the shallowest that it has lately seen."""
    memory_s: Positive = 10.0
    eyes_covered: bool = False

    def roam(self, habitat: Habitat) -> Iterator[Pose]:
        step_s, length_m = habitat.step_s, habitat.arena.size_m[:2].max()
        pace, share = min(self.speed_m_per_s, length_m / 4), -math.expm1(-step_s / _PACE_LAG_S)
        position_m, heading_rad = open_place(habitat), habitat.rng.uniform(-math.pi, math.pi)
        safe = _SafePlace(self.memory_s)
        frightened, reflex = False, Reflex(habitat, self.response)
        while True:
            fleeing = frightened
            goal_m = _goal_m(habitat, position_m, safe.position_m if fleeing else None)
            turn_rad = bearing_rad(position_m, heading_rad, goal_m)
            for part in eased_steps(_PIVOT_S * math.sqrt(abs(turn_rad) / math.pi), step_s):
                yield Pose.from_heading(position_m, heading_rad)
                heading_rad += part * turn_rad + reflex.step()[1]
            left_m, speed = math.dist(goal_m[:2], position_m[:2]), 0.0
            depth, frightened, stopping = _DepthSense(), False, False
            while not stopping or speed > 0.05 * pace:
                body = Pose.from_heading(position_m, heading_rad)
                if not self.eyes_covered and (depth_m := depth.judge_m(habitat, body)):
                    safe.note(habitat.time_s, depth_m, position_m)
                    frightened |= not fleeing and depth_m > self.drop_ratio * safe.depth_m
                yield body
                stopping = frightened or left_m <= speed * _PACE_LAG_S
                speed += share * ((0 if stopping else pace) - speed)
                haste, swerve_rad = reflex.step()
                heading_rad += swerve_rad
                moved_m = position_m + haste * speed * step_s * level_way(heading_rad)
                if self.response and habitat.arena.clearance_m(moved_m) <= 0:
                    break
                position_m, left_m = moved_m, left_m - haste * speed * step_s


def _goal_m(habitat: Habitat, position_m: Floats, safe_m: Floats | None) -> Floats:
    """A random place some way off. When it flees, that is beyond the safe place."""
    for _ in range(100):
        goal_m = open_place(habitat)
        far = math.dist(goal_m[:2], position_m[:2]) > 0.2 * habitat.arena.size_m[:2].max()
        if far and (safe_m is None or (goal_m - safe_m)[:2] @ (safe_m - position_m)[:2] > 0):
            return goal_m
    return goal_m if safe_m is None else safe_m


class _DepthSense:
    """On a straight run, the floor slides by at the distance run over its depth."""

    def __init__(self) -> None:
        self._last: tuple[Pose, Floats] | None = None
        self._nearness: list[float] = []

    def judge_m(self, habitat: Habitat, body: Pose) -> float | None:
        """None between glances, and over a floor with no texture."""
        last = self._last
        run_m = math.dist(last[0].position_m, body.position_m) if last else math.inf
        if run_m < _GLANCE_M:
            return None
        self._last = body, habitat.look(body, _RAYS, detail_deg=1.0).mean(-1)
        if last:
            self._nearness.append(-drift(last[1], self._last[1], blur=3) * _TANGENT_STEP / run_m)
        if len(self._nearness) < _GLANCES:
            return None
        nearness = float(np.median(self._nearness[-_GLANCES:]))
        return 1 / nearness if nearness > 0.1 else None


class _SafePlace:
    """The shallowest floor lately seen, and the middle of where that was."""

    def __init__(self, memory_s: float) -> None:
        self._memory_s = memory_s
        self._seen: list[tuple[float, float, Floats]] = []

    def note(self, time_s: float, depth_m: float, position_m: Floats) -> None:
        self._seen = [entry for entry in self._seen if entry[0] > time_s - self._memory_s]
        self._seen.append((time_s, depth_m, position_m))

    @property
    def depth_m(self) -> float:
        return min(depth_m for _, depth_m, _ in self._seen)

    @property
    def position_m(self) -> Floats:
        limit_m = 1.15 * self.depth_m
        return np.mean([place for _, depth_m, place in self._seen if depth_m <= limit_m], axis=0)
