"""Bursts and glides, and what a tail does during them."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from freemovr_plugins.animals.paths import TimedPath

_BURST_SHARE = 0.3
"""Of the time from one burst to the next."""
_SLOWEST = 0.25
"""The speed at the end of a glide, as a share of that at its start."""
_GLIDING_PER_S = 0.5
"""A fish that loses its speed at this rate, or faster, is gliding."""
_ADRIFT_LENGTHS_PER_S = 0.2
_EASE_S = 0.02
"""How long a tail takes to start or stop, and over how long a track's jitter is smoothed."""


def tail_effort(speed: ArrayLike, acceleration: ArrayLike, length_m: float) -> np.ndarray:
    """1 while a fish gains or holds its speed, and 0 while it glides or is at rest."""
    speed, adrift = np.asarray(speed, float), _ADRIFT_LENGTHS_PER_S * length_m
    pushing = 1 + np.asarray(acceleration) / (_GLIDING_PER_S * np.maximum(speed, adrift))
    return np.clip(pushing, 0, 1) * np.clip(speed / adrift - 1, 0, 1)


def eased_effort(
    effort: ArrayLike, speeds: tuple[ArrayLike, ArrayLike], dt_s: float, length_m: float
) -> np.ndarray:
    """A step later. `speeds` are those before and after it."""
    if dt_s <= 0:
        return np.asarray(effort, float)
    wanted = tail_effort(speeds[1], np.subtract(speeds[1], speeds[0]) / dt_s, length_m)
    return wanted + (effort - wanted) * math.exp(-dt_s / _EASE_S)


class Bout(NamedTuple):
    way_s: float
    """The distance swum, as the time that it takes at the mean speed."""
    speed: float
    """As a multiple of the mean."""
    effort: float


def bout(time_s: float, bursts_per_s: float) -> Bout:
    """Speed rises evenly in each burst, and decays in the glide. With no bursts, it is steady."""
    if not bursts_per_s:
        return Bout(time_s, 1.0, 1.0)
    whole, phase = divmod(time_s * bursts_per_s, 1)
    drag = -math.log(_SLOWEST) / (1 - _BURST_SHARE)
    in_burst = _BURST_SHARE * (1 + _SLOWEST) / 2
    mean = in_burst + (1 - _SLOWEST) / drag
    if phase < _BURST_SHARE:
        speed = _SLOWEST + (1 - _SLOWEST) * phase / _BURST_SHARE
        way = phase * (_SLOWEST + speed) / 2
        effort = min(2 * math.sin(math.pi * phase / _BURST_SHARE), 1.0)
    else:
        speed = math.exp(-drag * (phase - _BURST_SHARE))
        way, effort = in_burst + (1 - speed) / drag, 0.0
    return Bout((whole + way / mean) / bursts_per_s, speed / mean, effort)


def swum(path: TimedPath, length_m: float) -> tuple[np.ndarray, np.ndarray]:
    """The heading and the tail's effort at each of a path's times.

    Without orientations, the fish faces the way that it moves, or last moved.
    """
    from scipy.ndimage import gaussian_filter1d
    from scipy.spatial.transform import Rotation

    times_s = path.times_s
    rows = _EASE_S / np.median(np.diff(times_s))
    velocities = gaussian_filter1d(np.gradient(path.positions_m, times_s, axis=0), rows, 0)
    speeds = np.linalg.norm(velocities, axis=1)
    efforts = tail_effort(speeds, np.gradient(speeds, times_s), length_m)
    efforts[-1] = 0  # it stays there
    turns, ahead = path.orientations_xyzw, velocities
    if turns is not None and (known := np.linalg.norm(turns, axis=1) > 0).any():
        ahead = Rotation.from_quat(turns[known]).apply((1, 0, 0))
    else:
        level = np.hypot(*velocities[:, :2].T)
        known = level >= min(2 * _ADRIFT_LENGTHS_PER_S * length_m, level.max())
        ahead = ahead[known]
    headings_rad = np.unwrap(np.arctan2(ahead[:, 1], ahead[:, 0]))
    return headings_rad[np.maximum(np.cumsum(known) - 1, 0)], efforts
