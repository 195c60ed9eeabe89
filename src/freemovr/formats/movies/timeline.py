"""What a video's time stamps say of its frame rate.

Uneven frames are numbered at a multiple of the usual rate, so that velocities stay true. Only a
gap of two whole periods then counts as a missing frame.
"""

from collections.abc import Iterable

import numpy as np

from freemovr.arrays import Floats
from freemovr.formats.bundles import measured_rate_hz

_WINDOW_FRAMES = 50
_SHORT_WINDOW_FRAMES = 10
_TOLERANCE = 0.01
_MOST_SUBDIVISIONS = 50


def even_rate_hz(times_s: Floats, tick_s: float, declared_hz: Iterable[float]) -> float | None:
    """The rate of a camera that took these frames and some that are missing, if there is one.

    The times start at 0 and were rounded to the container's tick. A declared rate is only a
    candidate, as many containers declare the mean, which every dropped frame lowers.
    """
    steps_s = np.diff(times_s)
    if not len(steps_s):
        return next(iter(declared_hz), None)
    short_s = float(np.quantile(steps_s, 0.1, method="lower"))
    for rate_hz in (*declared_hz, round(1 / max(short_s, tick_s), 6)):
        slots = np.round(times_s * rate_hz)
        steps = np.diff(slots)
        on_time = np.abs(times_s - slots / rate_hz).max() <= 1.01 * tick_s
        if on_time and steps.min() == 1 and np.mean(steps == 1) >= 0.1:
            return rate_hz
    return None


def usual_rate_hz(times_s: Floats) -> float | None:
    """The mean rate of a steady camera whose stamps jitter, or else that of the median step."""
    rate_hz, steps_s = measured_rate_hz(list(enumerate(times_s.tolist()))), np.diff(times_s)
    if rate_hz is None or _only_jitters(steps_s * rate_hz):
        return rate_hz
    return 1 / float(np.quantile(steps_s[steps_s > 0], 0.5, method="lower"))


def subdivisions(times_s: Floats, rate_hz: float) -> int:
    """Into how many parts to cut a period, so that counting the parts between frames keeps time."""
    periods = np.diff(times_s) * rate_hz
    if _only_jitters(periods):
        return 1
    true = _sums(periods, _SHORT_WINDOW_FRAMES)
    for parts in range(2, _MOST_SUBDIVISIONS):
        counted = np.round(periods * parts) / parts
        keeps_time = np.abs(_sums(counted, _SHORT_WINDOW_FRAMES) - true) <= _TOLERANCE * true
        if np.mean(counted == 0) <= _TOLERANCE and keeps_time.all():
            return parts
    return _MOST_SUBDIVISIONS


def _only_jitters(periods: Floats) -> bool:
    """Whether whole periods give nearly every frame a number of its own, and do not drift."""
    counted = np.round(periods)
    drift = np.abs(_sums(counted - periods, _WINDOW_FRAMES)).max()
    return bool(np.mean(counted == 0) <= _TOLERANCE and drift <= 1)


def _sums(values: Floats, window: int) -> Floats:
    return np.convolve(values, np.ones(min(window, len(values))), "valid")
