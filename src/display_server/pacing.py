"""When to start each frame, so that it takes the newest track and still meets its refresh."""

import math
from collections import deque
from typing import NamedTuple

MARGIN_S = 0.0015
"""For waking up late, and for the driver's share of the swap."""
_REMEMBERED_FRAMES = 120


class Plan(NamedTuple):
    start_s: float
    swap_s: float


class Beat(NamedTuple):
    """When a recent frame was planned to take its track and to be swapped, on the rig's clock."""

    start_s: float
    swap_s: float
    period_s: float
    """Between refreshes, as measured."""


class Pacer:
    def __init__(self, refresh_hz: float) -> None:
        self.period_s = 1 / refresh_hz
        self._refresh_s: float | None = None
        self._draws_s: deque[float] = deque(maxlen=_REMEMBERED_FRAMES)
        self._intervals_s: deque[float] = deque(maxlen=_REMEMBERED_FRAMES)

    def plan(self, now_s: float) -> Plan:
        """Aims at the first refresh that a usual frame can meet, with time for a slow one."""
        if self._refresh_s is None or now_s < self._refresh_s - self.period_s:
            self._refresh_s = now_s  # the first frame, or the clock was set back
            return Plan(now_s, now_s + self.period_s)
        draws_s = sorted(self._draws_s) or [0.0]
        swap_s = self.next_refresh_s(now_s + draws_s[len(draws_s) // 2])
        return Plan(max(now_s, swap_s - draws_s[-1] - MARGIN_S), swap_s)

    def next_refresh_s(self, time_s: float) -> float:
        last_s = time_s if self._refresh_s is None else self._refresh_s
        return last_s + max(1, math.ceil((time_s - last_s) / self.period_s)) * self.period_s

    def swapped(self, refresh_s: float, draw_s: float) -> None:
        if self._refresh_s is not None:
            self._intervals_s.append(refresh_s - self._refresh_s)
        self._refresh_s = refresh_s
        self._draws_s.append(draw_s)

    def measured_hz(self) -> float | None:
        """The usual rate of swaps, once there have been enough."""
        if len(self._intervals_s) < _REMEMBERED_FRAMES:
            return None
        return 1 / max(sorted(self._intervals_s)[_REMEMBERED_FRAMES // 2], 1e-9)


def is_late(swap_s: float, planned_s: float, previous_s: float | None, period_s: float) -> bool:
    """True if the frame missed the refresh that it was drawn for, or one passed with no frame."""
    skipped = previous_s is not None and swap_s - previous_s > 1.5 * period_s
    return skipped or swap_s - planned_s > period_s / 2
