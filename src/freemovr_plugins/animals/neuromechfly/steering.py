"""From what NeuroMechFly senses to its left and right drives."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from freemovr import wrap_angle
from freemovr.arrays import Floats
from freemovr_plugins.animals.vision import Slip, nearest_post, ring_azimuths_rad

_COLUMNS = 72
_BAND_DEG = (10, 32)
"""Above the floor, however the body sways, and below the top of the screen."""
_LAG_S = 0.25


@dataclass(frozen=True, slots=True)
class Senses:
    time_s: float
    ommatidia: Floats
    """(2, 721, 2): left and right eye; yellow type (green light) and pale type (blue light)."""
    directions: Floats
    """(2, 721, 3): their axes, with x ahead, y to the left and z up. They never change."""


Controller = Callable[[Senses], tuple[float, float]]
"""Gives the left and right drives. (1, 1) walks straight, and (1.2, 0.4) turns right."""


def turning_drives(leftwards: float) -> tuple[float, float]:
    """From -1 for the sharpest right turn to 1 for the sharpest left one."""
    size = min(abs(leftwards), 1)
    inner, outer = 1 - 0.6 * size, 1 + 0.2 * size
    return (inner, outer) if leftwards > 0 else (outer, inner)


class Reflexes:
    """Turns with the scenery, and towards a post."""

    def __init__(self, optomotor_gain_s: float, attraction_per_rad: float) -> None:
        self._optomotor_gain_s, self._attraction_per_rad = optomotor_gain_s, attraction_per_rad
        self._slip, self._slip_rad_per_s, self._time_s = Slip(), 0.0, 0.0
        self._pooling: tuple[np.ndarray, Floats] | None = None

    def __call__(self, senses: Senses) -> tuple[float, float]:
        used, weights = self._pooling = self._pooling or _ring_pooling(senses.directions)
        picture = (weights @ senses.ommatidia.reshape(-1, 2)[used]).sum(1)[None]
        # Its body swings at each step, which the lag smooths away.
        share, self._time_s = -math.expm1((self._time_s - senses.time_s) / _LAG_S), senses.time_s
        slip = self._slip.rad_per_s(senses.time_s, picture)
        self._slip_rad_per_s += share * (slip - self._slip_rad_per_s)
        turn = self._optomotor_gain_s * self._slip_rad_per_s
        if post := nearest_post(picture):
            turn += self._attraction_per_rad * post.azimuth_rad
        return turning_drives(turn)


def _ring_pooling(directions: Floats) -> tuple[np.ndarray, Floats]:
    """The ommatidia that make up a panorama, and their weights. NaN for its blind columns."""
    x, y, z = directions.reshape(-1, 3).T
    elevations_deg = np.degrees(np.arcsin(z))
    used = np.flatnonzero((elevations_deg > _BAND_DEG[0]) & (elevations_deg < _BAND_DEG[1]))
    gaps_rad = wrap_angle(np.arctan2(y, x)[used] - ring_azimuths_rad(_COLUMNS)[:, None])
    weights = np.exp(-0.5 * (gaps_rad / (math.pi / _COLUMNS)) ** 2)
    totals = weights.sum(1, keepdims=True)
    return used, weights / np.where(totals > 1, totals, np.nan)
