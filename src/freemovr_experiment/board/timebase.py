"""From the board's ticks to this computer's monotonic clock."""

from collections import deque

import numpy as np

from freemovr.usb.clock_fit import RESONATOR_TOLERANCE, CounterLine, fit_askings
from freemovr_experiment.board.protocol import TICK_S

FIRST_READINGS = 128
_READINGS = 256
_REFIT_EVERY = 8
_WRAP = 2**32
_JUMP_S = 0.02


class Timebase:
    def __init__(self) -> None:
        self.readings = 0
        self._recent: deque[tuple[int, float]] = deque(maxlen=_READINGS)
        self._line = CounterLine(0, 0, TICK_S)
        self._last_tick = 0

    @property
    def tick_s(self) -> float:
        return self._line.period_s

    def time_of(self, tick: int) -> float:
        """Ticks must come within a quarter of an hour of each other, since the counter wraps."""
        self._last_tick += (tick - self._last_tick + _WRAP // 2) % _WRAP - _WRAP // 2
        return self._line.time_of(self._last_tick)

    def add(self, tick: int, earliest_s: float, latest_s: float) -> None:
        """The board read its counter between these times. Raises OSError if that cannot be."""
        time_s = self.time_of(tick)
        if self.readings >= FIRST_READINGS:
            slack_s = _JUMP_S + RESONATOR_TOLERANCE * (earliest_s - self._recent[-1][1])
            if not earliest_s - slack_s < time_s < latest_s + slack_s:
                raise OSError("its clock has jumped, so it has restarted or this computer slept")
        self._recent.append((self._last_tick, earliest_s))
        self.readings += 1
        if self.readings % _REFIT_EVERY == 0:
            self._fit()

    def _fit(self) -> None:
        """Of so many questions one found the bus free, so the line is raised to touch it."""
        ticks, earliest_s = np.array(self._recent).T
        line = fit_askings(ticks, earliest_s, TICK_S, RESONATOR_TOLERANCE)
        quickest_s = (earliest_s - (ticks - line.at_count) * line.period_s).max()
        self._line = line._replace(time_s=float(quickest_s))
