"""Finds which of another system's pulses are which of ours, from their irregular intervals.

Runs of similar intervals give guesses. A guess is believed only if so many pulses near it lie on
one line that chance cannot explain them, and is then followed both ways until the clocks jump.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial import KDTree
from scipy.special import gammaln

from freemovr.arrays import Floats
from freemovr.errors import InputError
from freemovr_analysis.series import Ints

MIN_PULSES = 7
MAX_CHANCE = 1e-6
"""That pulses of another run are taken for this one's."""
MAX_DRIFT = 0.01
_RATES = 1 + 1.2 * MAX_DRIFT * np.linspace(-1, 1, 25)
_WINDOWS = (48, 24, 12)
_FEWEST_GUESSES = 4000
_PATIENCE = 30
"""Guesses in a row that add nothing, after which the worse ones are not tried."""
_STRIDE = 48
_SILENCE = 20
"""Usual intervals. Across a longer one a line can be tilted to hit anything, so none is drawn."""
_FINEST_S = 5e-4
_MOST_RIVALS = 30
_AMBIGUOUS = (
    "The pulses fit the recording's in more than one way, so the match is ambiguous. If the file "
    "holds several runs that had the same pulses, cut it to this one."
)


class Line(NamedTuple):
    x: float
    y: float
    slope: float

    @classmethod
    def through(cls, xs: Floats, ys: Floats) -> "Line":
        x, y = float(xs.mean()), float(ys.mean())
        return cls(x, y, float((xs - x) @ (ys - y) / ((xs - x) @ (xs - x))))

    def at(self, xs: Floats) -> Floats:
        return self.y + self.slope * (xs - self.x)


class Match(NamedTuple):
    ours: Ints
    theirs: Ints
    """Indices, both rising. They are empty if nothing was believed."""
    chance: float
    """Of the best evidence, or a better, between unrelated runs."""


class _Evidence(NamedTuple):
    log_chance: float
    ours: Ints
    theirs: Ints
    within_s: float


def is_regular(times_s: Floats) -> bool:
    low, middle, high = np.quantile(np.diff(times_s), (0.1, 0.5, 0.9))
    return bool(high - low < 0.02 * middle)


def first_edges(theirs_s: Floats, ours_s: Floats) -> Floats:
    """Without bounces and falling edges: whatever follows sooner than a pulse of ours could."""
    dead_s, kept = 0.75 * np.quantile(np.diff(ours_s), 0.02), [-math.inf]
    for time_s in theirs_s.tolist():
        if time_s - kept[-1] > dead_s:
            kept.append(time_s)
    return np.array(kept[1:])


def match_pulses(ours_s: Floats, theirs_s: Floats) -> Match:
    """Both rise strictly, and hold `MIN_PULSES` or more. Raises InputError if it is ambiguous."""
    search = _Search(ours_s - ours_s[0], theirs_s - theirs_s[0])
    partners, owners = np.full(len(theirs_s), -1), np.full(len(ours_s), -1)
    least, idle = 0.0, 0
    for i, j in search.guesses():
        if partners[j] == i:
            continue
        evidence, idle = search.weigh(i, j), idle + 1
        least = min(least, evidence.log_chance)
        believed = evidence.log_chance < math.log(MAX_CHANCE)
        if believed and (partners[evidence.theirs] == evidence.ours).mean() < 0.9:
            ours, theirs = search.follow(evidence)
            free = (partners[theirs] < 0) & (owners[ours] < 0)
            if (~free & (partners[theirs] != ours)).sum() > min(len(ours) / 2, _MOST_RIVALS):
                raise InputError(_AMBIGUOUS)
            partners[theirs[free]], owners[ours[free]] = ours[free], theirs[free]
            idle *= not free.any()
        if idle >= _PATIENCE:
            break
    ours = np.flatnonzero(owners >= 0)
    theirs = owners[ours]
    in_order = (np.maximum.accumulate(theirs) == theirs) & (
        np.minimum.accumulate(theirs[::-1])[::-1] == theirs
    )
    if (~in_order).sum() > len(ours) / 2:
        raise InputError(_AMBIGUOUS)
    return Match(ours[in_order], theirs[in_order], math.exp(least))


class _Search:
    def __init__(self, ours_s: Floats, theirs_s: Floats) -> None:
        self._ours_s, self._theirs_s = ours_s, theirs_s
        self._borders_s = (ours_s[1:] + ours_s[:-1]) / 2
        intervals_s = np.diff(ours_s)
        low_s, self._usual_s, high_s = np.quantile(intervals_s, (0.25, 0.5, 0.75)).tolist()
        silences = np.flatnonzero(np.diff(theirs_s) > _SILENCE * self._usual_s) + 1
        self._stretches = np.array([0, *silences, len(theirs_s)])
        self._density_hz = 0.5 / max(high_s - low_s, 1e-9) + 0.7 / self._usual_s
        """The most pulses that a second holds on average, at any one delay after a pulse."""
        # Two runs whose pulses fall on one grid, such as a simulation's steps, often agree exactly.
        grids_hz = np.arange(5 / self._usual_s, 0.5 / _FINEST_S, 0.05 / self._usual_s)[:20_000]
        agreement = np.cos(math.tau * np.outer(grids_hz, intervals_s[:16]))
        on_grid = agreement.mean(axis=1) > 1 - (agreement.shape[1] / 40) ** 2
        self._finest_s = 0.5 / grids_hz[on_grid][0] if on_grid.any() else _FINEST_S

    def guesses(self) -> Iterator[tuple[int, int]]:
        """An index of ours and one of theirs, the likeliest first."""
        swap = len(self._ours_s) < len(self._theirs_s)
        few_s, many_s = (self._ours_s, self._theirs_s) if swap else (self._theirs_s, self._ours_s)
        each = min(max(2, _FEWEST_GUESSES // len(few_s)), len(many_s) - MIN_PULSES + 1)
        # An interval that a slow camera saw tells about one in ten from the rest.
        run = min(math.ceil(math.log10(len(many_s) / each)) + 1, MIN_PULSES - 1)
        few_runs, many_runs = (sliding_window_view(np.diff(t), run) for t in (few_s, many_s))
        many = KDTree(many_runs).query(few_runs, each, eps=0.5)[1].ravel() + run // 2
        few = np.arange(len(few_runs)).repeat(each) + run // 2
        ours, theirs = (few, many) if swap else (many, few)
        scores = np.zeros(len(ours))
        for step in (*range(-8, 0), *range(1, 9)):
            near = np.clip(theirs + step, 0, len(self._theirs_s) - 1)
            after_s = self._theirs_s[near] - self._theirs_s[theirs]
            fit = self._closeness(self._ours_s[ours] + after_s, after_s)
            scores += np.log(0.3 + 10 * fit) * (near == theirs + step)
        order = np.argsort(-scores)
        return zip(ours[order].tolist(), theirs[order].tolist(), strict=True)

    def weigh(self, i: int, j: int) -> _Evidence:
        """Of the widest window round the guess that is believed, or else of the best."""
        best, (first, stop) = (
            _Evidence(math.inf, np.array([i]), np.array([j]), 0),
            self._stretch_of(j),
        )
        for size in sorted({min(size, stop - first) for size in _WINDOWS}, reverse=True):
            window = np.arange(size) + min(max(j - size // 2, first), stop - size)
            times_s = self._theirs_s[window]
            tried_s = self._ours_s[i] + np.outer(_RATES, times_s - self._theirs_s[j])
            expected_s = tried_s[self._closeness(tried_s, 0.0).sum(axis=1).argmax()]
            for _ in range(4):
                evidence = self._evidence(window, expected_s)
                best = min(best, evidence, key=lambda each: each.log_chance)
                if len(evidence.ours) < 3:
                    break
                line = Line.through(self._theirs_s[evidence.theirs], self._ours_s[evidence.ours])
                if not _RATES[0] < line.slope < _RATES[-1]:
                    break
                expected_s = line.at(times_s)
            if best.log_chance < math.log(MAX_CHANCE):
                break
        return best

    def follow(self, evidence: _Evidence) -> tuple[Ints, Ints]:
        """All the pairs on either side, as long as hits outweigh misses."""
        gate_s = min(max(2 * evidence.within_s, 0.05 * self._usual_s), 0.15 * self._usual_s)
        by_luck = 2 * gate_s / self._usual_s
        worth = np.log([0.3 / (1 - by_luck), 0.7 / by_luck])
        middle, found = int(np.median(evidence.theirs)), [np.empty((2, 0), int)]
        first, stop = self._stretch_of(middle)
        for way, start in ((1, middle), (-1, middle - 1)):
            recent = np.array([evidence.ours, evidence.theirs])
            recent = recent[:, np.argsort(way * evidence.theirs)]
            while first <= start < stop:
                theirs = start + way * np.arange(_STRIDE)
                theirs = theirs[(theirs >= first) & (theirs < stop)]
                line = Line.through(self._theirs_s[recent[1]], self._ours_s[recent[0]])
                ours, off_s = self._nearest(line.at(self._theirs_s[theirs]))
                hit = off_s < gate_s
                balance = worth[hit.astype(int)].cumsum()
                if balance.max() <= 0:
                    break
                count = int(balance.argmax()) + 1
                found.append(np.array([ours, theirs])[:, :count][:, hit[:count]])
                recent, start = np.hstack([recent, found[-1]])[:, -_STRIDE:], start + way * count
        ours, theirs = np.hstack(found)
        ours, once = np.unique(ours, return_index=True)
        return ours, theirs[once]

    def _stretch_of(self, j: int) -> tuple[int, int]:
        """The range of their pulses that no silence parts from this one."""
        after = np.searchsorted(self._stretches, j, "right")
        return int(self._stretches[after - 1]), int(self._stretches[after])

    def _nearest(self, times_s: Floats) -> tuple[Ints, Floats]:
        ours = np.searchsorted(self._borders_s, times_s)
        return ours, np.abs(self._ours_s[ours] - times_s)

    def _closeness(self, times_s: Floats, after_s: Floats | float) -> Floats:
        """From 1 on a pulse to 0 far from any. Drift widens it `after_s` from what is known."""
        scale_s = 0.02 * self._usual_s + 0.3 * MAX_DRIFT * np.abs(after_s)
        return 1 / (1 + (self._nearest(times_s)[1] / scale_s) ** 2) ** 2

    def _evidence(self, window: Ints, expected_s: Floats) -> _Evidence:
        """The closest pulses, as many as are least likely by chance.

        That is the chance that so many of them fall so near ours, of which two are free since they
        fix the line, times the number of lines, windows and counts that could have been tried.
        """
        ours, off_s = self._nearest(expected_s)
        order = np.argsort(off_s)
        order = order[off_s[order] < 0.2 * self._usual_s]
        margin_s = 0.2 * self._usual_s
        total = int(((expected_s > -margin_s) & (expected_s < self._ours_s[-1] + margin_s)).sum())
        if len(order) < 3:
            return _Evidence(math.inf, ours[order], window[order], 0)
        counts = np.arange(3, len(order) + 1)
        within_s = np.maximum(off_s[order[2:]], self._finest_s)
        tries = len(self._ours_s) * len(self._theirs_s) * len(_WINDOWS) * total**3
        ways = gammaln(total - 1) - gammaln(counts - 1) - gammaln(total - counts + 1)
        logs = math.log(tries) + ways + (counts - 2) * np.log(2 * within_s * self._density_hz)
        best = int(logs.argmin())
        kept = order[: counts[best]]
        return _Evidence(float(logs[best]), ours[kept], window[kept], float(within_s[best]))
