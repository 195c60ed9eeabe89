"""From pairs of times to a mapping: one line if that explains them, or else several.

A jump is unknown from the pulse before it to the one after, or two pulses further if it is long
enough for one pulse to be mistaken for another. Pairs that disagree with their neighbours, or lie
beside a long jump, are outliers and enter no figure.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import median_filter
from scipy.special import stdtrit

from freemovr.arrays import Floats
from freemovr_analysis.alignment.matching import Line

TOLERANCE_S = 1e-3
_SHORTEST = 3
"""Pulses in a piece."""
_LEAST_JITTER_S = 2e-5


class Piece(NamedTuple):
    """A line through some pulses. It gives the other clock less ours."""

    line: Line
    ends_s: Floats
    pulses: int
    spread_s2: float
    squares_s2: float

    @classmethod
    def through(cls, ours_s: Floats, ahead_s: Floats) -> "Piece":
        line = Line.through(ours_s, ahead_s)
        spread_s2, squares_s2 = (np.sum(x**2) for x in (ours_s - line.x, ahead_s - line.at(ours_s)))
        return cls(line, ours_s[[0, -1]], len(ours_s), float(spread_s2), float(squares_s2))

    def doubt(self, ours_s: Floats) -> Floats:
        """Its standard error at those times, over the pulses' jitter."""
        return np.sqrt(1 / self.pulses + (ours_s - self.line.x) ** 2 / self.spread_s2)


class Fit:
    """Times may be of any size: they are counted from the first pair, `origin_s`."""

    def __init__(self, ours_s: Floats, other_s: Floats) -> None:
        self.origin_s = float(ours_s[0]), float(other_s[0])
        ours_s = ours_s - ours_s[0]
        ahead_s = other_s - other_s[0] - ours_s
        lag = min(8, len(ours_s) // 2)
        drift = np.median((ahead_s[lag:] - ahead_s[:-lag]) / (ours_s[lag:] - ours_s[:-lag]))
        level_s = ahead_s - drift * ours_s
        noise_s = _noise_s(ours_s, level_s)
        kept = np.flatnonzero(_agrees(level_s, noise_s))
        # Beside a long jump, a pulse may fall on the wrong one of ours by luck.
        least_s = np.diff(ours_s).min() / 2 + 1e-3 * np.diff(ours_s[kept])
        leaps = np.flatnonzero(np.abs(np.diff(level_s[kept])) > least_s)
        kept = kept[~np.isin(np.arange(len(kept)), leaps[:, None] + (-1, 0, 1, 2))]
        steps = np.abs(np.diff(level_s[kept])) > TOLERANCE_S + 10 * noise_s
        stretches = [s for s in np.split(kept, np.flatnonzero(steps) + 1) if len(s) >= _SHORTEST]
        stretches = stretches or [np.arange(len(ours_s))]
        kept = np.concatenate(stretches)
        ours_s, ahead_s = ours_s[kept], ahead_s[kept]
        cuts = np.cumsum([0, *map(len, stretches)]).tolist()
        self.pieces = _pieces(ours_s, ahead_s, cuts, (20 + 2 * math.log(len(kept))) * noise_s**2)
        self._knots_s = np.hstack([(p.ends_s, p.line.at(p.ends_s)) for p in self.pieces])
        self.whole = Piece.through(ours_s, ahead_s)
        self.matched_s = ours_s + self.origin_s[0]
        squares_s2 = sum(piece.squares_s2 for piece in self.pieces)
        self.jitter_s = math.sqrt(squares_s2 / (len(kept) - 2 * len(self.pieces)))
        """The pulses' scatter about the pieces."""
        self.residual_s = math.sqrt(self.whole.squares_s2 / (len(kept) - 2))
        """And about the one line."""

    @property
    def rate(self) -> float:
        return 1 + self.whole.line.slope

    @property
    def offset_s(self) -> float:
        line, (ours_s, other_s) = self.whole.line, self.origin_s
        return other_s + line.y + line.x - self.rate * (ours_s + line.x)

    @property
    def usual_rate(self) -> float:
        """Within the pieces, which is without the jumps."""
        return 1 + _common_slope(self.pieces)

    def knots_s(self) -> tuple[Floats, Floats]:
        """The first and last pulse of each piece, on our clock and on the other."""
        ours_s, ahead_s = self._knots_s
        return ours_s + self.origin_s[0], ours_s + ahead_s + self.origin_s[1]

    def jumps(self) -> dict[int, float]:
        """By the knot before it, how far the other clock leaps ahead of ours."""
        found = {}
        for number, (before, after) in enumerate(pairwise(self.pieces)):
            end_s, start_s = before.ends_s[1:], after.ends_s[:1]
            carried_s = before.line.at(end_s) + _common_slope([before, after]) * (start_s - end_s)
            slope_doubt = (start_s - end_s) / math.sqrt(before.spread_s2 + after.spread_s2)
            doubt = np.linalg.norm([before.doubt(end_s), after.doubt(start_s), slope_doubt])
            size_s = (after.line.at(start_s) - carried_s).item()
            if abs(size_s) > TOLERANCE_S + 3 * doubt * self.jitter_s:
                found[2 * number + 1] = size_s
        return found

    def wander_s(self, run_s: Floats) -> float:
        """The farthest that the pieces stray from the one line, if carried on to the run's ends."""
        ours_s, ahead_s = self._knots_s
        ends_s = run_s[[0, -1]] - self.origin_s[0]
        carried_s = ahead_s[[0, -1]] + (self.usual_rate - 1) * (ends_s - ours_s[[0, -1]])
        line_s = self.whole.line.at(np.append(ours_s, ends_s))
        return float(np.abs(np.append(ahead_s, carried_s) - line_s).max())

    def doubt_s(self, ours_s: Floats) -> float:
        """How far the scatter may have moved the one line at these times, or a piece at its ends.

        It is three standard errors, or more where few pulses tell the scatter.
        """
        doubts = [piece.doubt(piece.ends_s) for piece in self.pieces]
        worst = np.concatenate([*doubts, self.whole.doubt(ours_s - self.origin_s[0])]).max()
        freedom = self.whole.pulses - 2 * len(self.pieces)
        return float(stdtrit(freedom, 0.9987) * self.jitter_s * worst)


def _common_slope(pieces: list[Piece]) -> float:
    slopes = [piece.line.slope for piece in pieces]
    return float(np.average(slopes, weights=[piece.spread_s2 for piece in pieces]))


def _noise_s(ours_s: Floats, level_s: Floats) -> float:
    """From each pulse against its two neighbours, which wander does not touch. Of few pulses it
    errs on the high side."""
    share = (ours_s[2:] - ours_s[1:-1]) / (ours_s[2:] - ours_s[:-2])
    off_s = level_s[1:-1] - share * level_s[:-2] - (1 - share) * level_s[2:]
    off_s = np.abs(off_s) / np.sqrt(1 + share**2 + (1 - share) ** 2)
    # A false pulse spoils three of those, so two can spoil most of a short run's.
    from_line_s = max(np.median(np.abs(level_s - np.median(level_s))), np.quantile(off_s, 0.25))
    noise_s, caution = 1.5 * float(min(np.median(off_s), from_line_s)), 1 + 8 / len(ours_s)
    for _ in range(3):
        noise_s = math.sqrt(np.mean(off_s[off_s <= 4 * caution * noise_s] ** 2))
    return max(caution * noise_s, _LEAST_JITTER_S)


def _agrees(level_s: Floats, noise_s: float) -> np.ndarray:
    """With the pulses round it, and, since a false one may lie within a jump, with one side's."""
    medians_s, none = np.median(sliding_window_view(level_s, 3), axis=1), np.full(3, np.inf)
    sides_s = np.array([np.append(none, medians_s[:-1]), np.append(medians_s[1:], none)])
    with_a_side = np.abs(sides_s - level_s).min(axis=0) < 2 * TOLERANCE_S + 6 * noise_s
    return with_a_side & (np.abs(level_s - median_filter(level_s, 7, mode="mirror")) < 5 * noise_s)


def _pieces(ours_s: Floats, ahead_s: Floats, cuts: list[int], worth_s2: float) -> list[Piece]:
    """Cuts wherever two lines fit better than one by `worth_s2`, and then mends needless cuts."""

    def piece(start: int, stop: int) -> Piece:
        return Piece.through(ours_s[start:stop], ahead_s[start:stop])

    pending = list(pairwise(cuts))
    while pending:
        start, stop = pending.pop()
        if stop - start >= 2 * _SHORTEST:
            times_s = ours_s[start:stop]
            off_s = ahead_s[start:stop] - piece(start, stop).line.at(times_s)
            first, last = _explained(times_s, off_s), _explained(times_s[::-1], off_s[::-1])
            gains_s2 = first + last[::-1]
            if gains_s2.max() > worth_s2:
                cuts.append(start + _SHORTEST + int(gains_s2.argmax()))
                pending += [(start, cuts[-1]), (cuts[-1], stop)]
    pieces, begun = list[Piece](), 0
    for start, stop in pairwise(sorted(cuts)):
        own, joined = piece(start, stop), piece(begun, stop)
        if pieces and joined.squares_s2 - pieces[-1].squares_s2 - own.squares_s2 < worth_s2:
            pieces[-1] = joined
        else:
            pieces, begun = [*pieces, own], start
    return pieces


def _explained(times_s: Floats, off_s: Floats) -> Floats:
    """The squares that a line through the first so many removes, for each place of a cut."""
    x = times_s - times_s[0]
    n, sx, sy, sxx, sxy = (
        np.cumsum(values)[_SHORTEST - 1 : -_SHORTEST]
        for values in (np.ones_like(x), x, off_s, x * x, x * off_s)
    )
    return sy**2 / n + (sxy - sx * sy / n) ** 2 / (sxx - sx**2 / n)
