"""Finds the stretches in which a display showed nothing new."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from freemovr.rig import Rig

MAX_LISTED = 20
_CRASH_SKEW_S = 1.0
"""After a crash, tables may end this far apart."""
_FIRST_FRAME_S = 0.1


class FoundStall(NamedTuple):
    duration_s: float
    start_s: float
    """When the next frame was due."""
    display: str


class Stalls:
    def __init__(self, rig: Rig, trials: pd.DataFrame) -> None:
        self.periods_s = {display.name: 1 / display.refresh_hz for display in rig.displays}
        self._starts_s, self._ends_s = trials.start_s.to_numpy(), trials.end_s.to_numpy()
        self._last_s: dict[str, float] = {}
        self._last_count: dict[str, int] = {}
        self.longest: list[FoundStall] = []
        self.frames = dict.fromkeys(self.periods_s, 0)
        self.late = dict.fromkeys(self.periods_s, 0)
        self.count = dict.fromkeys(self.periods_s, 0)
        self.stalled_s = dict.fromkeys(self.periods_s, 0.0)
        self.trial_longest_s = np.zeros(len(trials))
        self._trial_stalled_s = {name: np.zeros(len(trials)) for name in self.periods_s}
        self._trial_unrecorded_s = {name: np.zeros(len(trials)) for name in self.periods_s}

    @property
    def trial_unrecorded_s(self) -> np.ndarray:
        """Gaps in which the display went on counting frames, so that only their rows were lost."""
        return np.max(list(self._trial_unrecorded_s.values()), axis=0)

    @property
    def trial_stalled_s(self) -> np.ndarray:
        """For each trial, on the display that did worst."""
        return np.max(list(self._trial_stalled_s.values()), axis=0)

    def add(self, frames: pd.DataFrame) -> None:
        """Takes a chunk from `frame_errors`."""
        columns = ("display_place", "display_s", "count", "late")
        places, *values = (frames[name].to_numpy() for name in columns)
        for place, (name, period_s) in enumerate(self.periods_s.items()):
            own = np.flatnonzero(places == place)
            shown_s, counts, late = (each[own] for each in values)
            if not len(shown_s):
                continue
            if name not in self._last_s:
                self._absent(name, -np.inf, shown_s[0] - _FIRST_FRAME_S)
            before_s = np.append(self._last_s.get(name, shown_s[0]), shown_s[:-1])
            gaps = shown_s - before_s > 1.5 * period_s
            skipped = np.diff(counts, prepend=self._last_count.get(name, counts[0])) > 1
            for row, within_s in self._overlaps(before_s[skipped] + period_s, shown_s[skipped]):
                self._trial_unrecorded_s[name][row] += within_s.sum()
            gaps &= ~skipped
            self._note(name, before_s[gaps] + period_s, shown_s[gaps])
            self._last_s[name], self._last_count[name] = shown_s[-1], counts[-1]
            self.frames[name] += len(shown_s)
            self.late[name] += int((late | gaps).sum())

    def finish(self, *, complete: bool) -> None:
        """Accounts for displays that stopped for good, or never started."""
        for name, period_s in self.periods_s.items():
            due_s = self._last_s.get(name, -np.inf) + period_s
            allowed_s = _FIRST_FRAME_S if complete else _CRASH_SKEW_S
            if due_s + allowed_s < self._ends_s.max(initial=-np.inf):
                self._absent(name, due_s, np.inf)

    def _absent(self, name: str, start_s: float, end_s: float) -> None:
        """Before its first frame and after its last, a display is only missed during trials."""
        if len(self._starts_s):
            start_s, end_s = max(start_s, self._starts_s[0]), min(end_s, self._ends_s.max())
            if end_s > start_s:
                self._note(name, np.array([start_s]), np.array([end_s]))

    def _note(self, name: str, starts_s: np.ndarray, ends_s: np.ndarray) -> None:
        durations_s = ends_s - starts_s
        self.count[name] += len(starts_s)
        self.stalled_s[name] += float(durations_s.sum())
        worst = np.argsort(-durations_s)[:MAX_LISTED]
        found = [FoundStall(float(durations_s[i]), float(starts_s[i]), name) for i in worst]
        self.longest = sorted(self.longest + found, reverse=True)[:MAX_LISTED]
        for row, within_s in self._overlaps(starts_s, ends_s):
            self._trial_stalled_s[name][row] += within_s.sum()
            self.trial_longest_s[row] = max(self.trial_longest_s[row], within_s.max())

    def _overlaps(
        self, starts_s: np.ndarray, ends_s: np.ndarray
    ) -> Iterator[tuple[int, np.ndarray]]:
        """The row of each trial near these stretches, and how much of each falls within it."""
        near = self._ends_s > starts_s.min(initial=np.inf)
        for row in np.flatnonzero(near & (self._starts_s < ends_s.max(initial=-np.inf))).tolist():
            from_s = np.maximum(starts_s, self._starts_s[row])
            yield row, (np.minimum(ends_s, self._ends_s[row]) - from_s).clip(0)
