"""The trigger of movie cameras."""

import time
from collections.abc import Callable
from math import inf


class Playback:
    """Plays movies together, with the earliest frame of any of them at the first read."""

    def __init__(self, now: Callable[[], float] = time.time) -> None:
        self.now = now
        self.first_s = inf
        self._starts_s: list[float] = []

    def due_s(self, time_s: float) -> float:
        if not self._starts_s:
            self._starts_s.append(self.now())  # of threads that race here, the first one counts
        return self._starts_s[0] + (time_s - self.first_s)
