"""Turns one camera's stamps and counter into a time and a count that never jump."""

from collections import deque
from collections.abc import Callable
from math import inf
from typing import NamedTuple

TAI_AHEAD_OF_UTC_S = 37.0
_ENVELOPE_S = 2.0
_JUMP_S = 1.0
_LONG_GAP_FRAMES = 4


class Timing(NamedTuple):
    """What is known of when an image was taken."""

    received_s: float
    exposure_s: float | None = None
    """On a clock that the cameras share with this computer."""
    device_s: float | None = None
    """On the camera's own clock."""
    counter: int | None = None


class DeviceClock:
    """Maps a camera's own clock to ours by the quickest recent delivery, as queues only add."""

    def __init__(self) -> None:
        self._rising: deque[tuple[float, float]] = deque()  # device time, offset

    def offset_s(self, device_s: float, received_s: float) -> float:
        offset_s = received_s - device_s
        if self._rising and device_s < self._rising[-1][0] - _JUMP_S:
            self._rising.clear()  # the camera restarted
        while self._rising and self._rising[-1][1] >= offset_s:
            self._rising.pop()
        self._rising.append((device_s, offset_s))
        while self._rising[0][0] < device_s - _ENVELOPE_S:
            self._rising.popleft()
        return self._rising[0][1]


class Count:
    """Counts triggers from whatever a camera gives, across gaps, wraps and resets."""

    def __init__(self, frame_rate_hz: float) -> None:
        self._rate_hz = frame_rate_hz
        self._last: Timing | None = None
        self._count = 0
        self.guessed = False
        """Whether the last step rests on arrival times alone."""

    def forget(self) -> None:
        """The next step is taken from arrival times."""
        self._last = self._last and Timing(self._last.received_s)

    def of(self, timing: Timing, pulse_at: Callable[[float], float] | None = None) -> int:
        """`pulse_at` tells of a trigger whose period is trimmed."""
        last, self.guessed = self._last, False
        step = self._step(last, timing, pulse_at) if last else 0
        if last is None or step > 0:
            self._last, self._count = timing, self._count + step
            return self._count
        return self._count + step

    def _step(self, last: Timing, timing: Timing, pulse_at: Callable[[float], float] | None) -> int:
        gap_s, rate_hz = timing.received_s - last.received_s, self._rate_hz
        if pulse_at and gap_s * rate_hz > _LONG_GAP_FRAMES:
            rate_hz = (pulse_at(timing.received_s) - pulse_at(last.received_s)) / gap_s
        arrivals = gap_s * rate_hz
        # A clock also counts the triggers that the camera missed; its counter does not.
        for before, after, scale in (
            (last.device_s, timing.device_s, rate_hz),
            (last.exposure_s, timing.exposure_s, rate_hz),
            (last.counter, timing.counter, 1),
        ):
            step = inf if before is None or after is None else (after - before) * scale
            if step > -3.5 and abs(step - arrivals) < _JUMP_S * rate_hz:
                return round(step)
        self.guessed = True
        return max(round(arrivals), 1)
