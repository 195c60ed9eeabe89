"""Moves the drawn eye from one animal to the next, since a jump would itself be a stimulus."""

import math
from collections.abc import Hashable

from freemovr.geometry.pose import Pose
from freemovr.rig import Rig

_PEAK_PER_MEAN = 1.5
"""Of the speed, in an eased step."""


def glide_s(gap_m: float, rig: Rig) -> float:
    return _PEAK_PER_MEAN * gap_m / (rig.eye.handover_m_per_s or float(rig.arena.size_m.max()))


class Handover:
    """For one display. Give it each frame's eye, or tell it that there is none."""

    def __init__(self, rig: Rig) -> None:
        self.eye = Pose(rig.resting_eye_m)
        """As it was last drawn."""
        self._rig, self._time_s = rig, 0.0
        self._whose: Hashable = None
        self._has_begun = False
        self._glide: tuple[Pose, float, float] | None = None
        """From where, since when and for how long."""

    @property
    def gliding(self) -> bool:
        return self._glide is not None

    def hold(self, time_s: float) -> Pose:
        """There is nobody to follow, so the eye stays where it was."""
        self._whose, self._glide, self._time_s = None, None, time_s
        return self.eye

    def blank(self) -> None:
        """No world is on show, so the next can appear from the right place at once."""
        self._has_begun, self._glide = False, None

    def follow(self, whose: Hashable, eye: Pose, time_s: float) -> Pose:
        """A run's first animal has seen no other picture, and gets its own at once."""
        if whose != self._whose and self._has_begun:
            gap_m = math.dist(self.eye.position_m, eye.position_m)
            self._glide = self.eye, self._time_s, glide_s(gap_m, self._rig)
        self._whose, self._has_begun, self._time_s = whose, True, time_s
        if self._glide:
            start, since_s, lasts_s = self._glide
            if 0 <= time_s - since_s < lasts_s:
                share = (time_s - since_s) / lasts_s
                eased = share**2 * (3 - 2 * share)
                ends = zip(start.position_m, eye.position_m, strict=True)
                eye = Pose([a + eased * (b - a) for a, b in ends], eye.orientation_xyzw)
            else:
                self._glide = None
        self.eye = eye
        return eye
