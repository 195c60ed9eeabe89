"""Measures how far this computer's clock is from another's."""

import math
import threading
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

_REMEMBERED = 32
_DRIFT = 50e-6
"""A quartz clock's, by which an old measurement counts for less."""


class _Exchange(NamedTuple):
    at_s: float
    ahead_s: float
    uncertainty_s: float


class RigClock:
    """The main computer read its clock somewhere between question and answer, so the quickest
    recent exchange bounds the offset best."""

    def __init__(self, local_s: Callable[[], float]) -> None:
        self.local_s = local_s
        self.ahead_s = 0.0
        """How far this computer's clock is ahead of the rig's."""
        self.uncertainty_s = math.inf
        self.measured = threading.Event()
        self._exchanges: deque[_Exchange] = deque(maxlen=_REMEMBERED)

    def now_s(self) -> float:
        return self.local_s() - self.ahead_s

    def measure(self, ask: Callable[[], float]) -> None:
        """`ask` fetches the main computer's time."""
        self.note(self.local_s(), ask(), self.local_s())

    def note(self, asked_s: float, theirs_s: float, answered_s: float) -> None:
        if answered_s < asked_s - 1e-9:
            return  # this clock was set back meanwhile
        middle_s = (asked_s + answered_s) / 2
        new = _Exchange(middle_s, middle_s - theirs_s, abs(answered_s - asked_s) / 2)

        def uncertainty_s(old: _Exchange) -> float:
            return old.uncertainty_s + _DRIFT * abs(new.at_s - old.at_s)

        # Bounds that do not overlap mean that one of the clocks was set since.
        if any(
            abs(old.ahead_s - new.ahead_s) > uncertainty_s(old) + new.uncertainty_s
            for old in self._exchanges
        ):
            self._exchanges.clear()
        self._exchanges.append(new)
        best = min(self._exchanges, key=uncertainty_s)
        self.ahead_s, self.uncertainty_s = best.ahead_s, uncertainty_s(best)
        if len(self._exchanges) >= _REMEMBERED // 2:
            self.measured.set()
