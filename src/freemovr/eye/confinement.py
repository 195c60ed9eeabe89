"""Keeps the eye on the animal's side of the barriers, though the tracker's estimate strays."""

import math

from freemovr.eye.barriers import Barriers
from freemovr.observations import NO_ANIMAL
from freemovr.rig import Rig
from freemovr.settings import Vector
from freemovr.tables.log import Level

OVERSHOOT_M = 0.005
"""A filter or a calibration may put an animal this far beyond a barrier for any time."""
OVERSHOOT_S = 0.2
"""And any distance beyond it for this long."""


class EyeConfinement:
    """For each frame call `attend`, and then `limit`.

    The side follows the measured path, so that an animal may go round the edge of a screen. A track
    starts on the side of the resting eye.
    """

    def __init__(self, barriers: Barriers, rig: Rig) -> None:
        self._barriers, self._arena = barriers, rig.arena
        self._rest_m, self._forget_s = rig.resting_eye_m, rig.eye.lost_after_s
        self._obj_id, self._time_s, self._measured = NO_ANIMAL, -math.inf, False
        self._last_m = self._rest_m
        """Where it was last measured, on its own side."""
        self._beyond_from_s = -math.inf
        self.news: tuple[Level, str] | None = None
        """What the user should know of the latest frame."""

    def attend(self, obj_id: int, exposure_s: float, *, measured: bool) -> None:
        """An estimate that coasts is not `measured`."""
        if obj_id != self._obj_id or abs(exposure_s - self._time_s) > self._forget_s:
            self._last_m, self._beyond_from_s = self._rest_m, -math.inf
        self._obj_id, self._time_s, self._measured = obj_id, exposure_s, measured

    def limit(self, estimate_m: Vector, predicted_m: Vector) -> Vector:
        held_m, self.news = self._barriers.hold(self._last_m, estimate_m), None
        if held_m != estimate_m and self._measured and self._comes_home(estimate_m):
            held_m = estimate_m
        if held_m is not estimate_m and (beyond_m := math.dist(held_m, estimate_m)) > OVERSHOOT_M:
            if self._has_crossed(estimate_m, beyond_m):
                held_m, self._beyond_from_s = estimate_m, math.inf
        else:
            self._beyond_from_s = math.inf
        if self._measured:
            self._last_m = held_m
        return self._barriers.limit(held_m, predicted_m)

    def _comes_home(self, estimate_m: Vector) -> bool:
        """Noise can lead a track under a screen's rim, or out of the water. It returns at once."""
        height_m = self._barriers.water_height_m
        surfaced = (
            height_m is not None and (self._last_m[2] - height_m) * (self._rest_m[2] - height_m) < 0
        )
        astray = surfaced or bool(self._arena.clearance_m(self._last_m) <= 0)
        return astray and self._barriers.hold(self._rest_m, estimate_m) == estimate_m

    def _has_crossed(self, estimate_m: Vector, beyond_m: float) -> bool:
        lasting = False
        if self._measured:
            new = self._beyond_from_s == -math.inf
            self._beyond_from_s = min(math.inf if new else self._beyond_from_s, self._time_s)
            lasting = self._time_s - self._beyond_from_s >= OVERSHOOT_S
            passable = Barriers(self._barriers.screen).hold(self._last_m, estimate_m) is estimate_m
            if (new or lasting or passable) and self._arena.clearance_m(estimate_m) > 0:
                return True
        message = (
            f"The track of animal {self._obj_id} is {1e3 * beyond_m:.0f} mm beyond the screen, a "
            "wall or the water's surface, so its eye is held on this side."
        )
        remedy = "It is measured there, so check the calibration, the screen and the arena."
        self.news = ("warning", f"{message} {remedy}") if lasting else ("info", message)
        return False
