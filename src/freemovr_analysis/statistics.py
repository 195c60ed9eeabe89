"""Summaries that take the same memory however long a recording is."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from freemovr.arrays import Floats

_LOWEST_EXPONENT, _DECADES = -7, 11
_FIRST_STEP_S, _STRETCHES = 0.01, 1024


class Distribution:
    """The sizes of a quantity, for one group or many. Quantiles are right to within one bin."""

    def __init__(self, groups: int = 1, bins_per_decade: int = 1000) -> None:
        self._bins_per_decade = bins_per_decade
        self._counts = np.zeros((groups, _DECADES * bins_per_decade), np.uint32)
        self._squares = np.zeros(groups)
        self._least, self._most = np.full(groups, np.inf), np.full(groups, -np.inf)

    def add(self, values: ArrayLike, groups: ArrayLike = 0) -> None:
        """NaN is no value."""
        array = np.asarray(values, float)
        known = np.isfinite(array)
        if not known.any():
            return
        rows = np.asarray(groups)
        array, rows = array[known], rows[known] if rows.ndim else rows
        exponents = np.log10(array.clip(10.0**_LOWEST_EXPONENT)) - _LOWEST_EXPONENT
        width = self._counts.shape[1]
        bins = (exponents * self._bins_per_decade).astype(int).clip(0, width - 1)
        np.add.at(self._counts.reshape(-1), rows * width + bins, np.uint32(1))
        squares, least, most = array**2, array, array
        if not rows.ndim:
            squares, least, most = squares.sum(), array.min(), array.max()
        np.add.at(self._squares, rows, squares)
        np.minimum.at(self._least, rows, least)
        np.maximum.at(self._most, rows, most)

    def joined(self, size: int) -> "Distribution":
        """With each `size` groups in a row made one."""
        firsts = np.arange(0, len(self._counts), size)
        whole = Distribution(len(firsts), self._bins_per_decade)
        whole._counts = np.add.reduceat(self._counts, firsts, dtype=np.uint32)
        whole._squares = np.add.reduceat(self._squares, firsts)
        whole._least = np.minimum.reduceat(self._least, firsts)
        whole._most = np.maximum.reduceat(self._most, firsts)
        return whole

    def count(self, group: int = 0) -> int:
        return int(self._counts[group].sum())

    def rms(self, group: int = 0) -> float:
        count = self.count(group)
        return math.sqrt(self._squares[group] / count) if count else math.nan

    def quantile(self, share: float, group: int = 0) -> float:
        """0 and 1 give the exact extremes. NaN without values."""
        totals = self._counts[group].cumsum()
        if not totals[-1]:
            return math.nan
        if share in (0, 1):
            return float((self._most if share else self._least)[group])
        place = np.searchsorted(totals, share * totals[-1]) + 0.5
        value = 10 ** (place / self._bins_per_decade + _LOWEST_EXPONENT)
        return float(np.clip(value, self._least[group], self._most[group]))


class Envelope:
    """The largest value in each stretch of time. Stretches double to keep their number down."""

    def __init__(self) -> None:
        self._step_s, self.values = _FIRST_STEP_S, np.full(_STRETCHES, np.nan)

    @property
    def times_s(self) -> Floats:
        return (np.arange(len(self.values)) + 0.5) * self._step_s

    def add(self, elapsed_s: Floats, values: Floats) -> None:
        known = np.isfinite(elapsed_s) & np.isfinite(values)
        elapsed_s = elapsed_s[known].clip(0)
        while elapsed_s.max(initial=0) / self._step_s >= len(self.values):
            halved = np.fmax(self.values[::2], self.values[1::2])
            self.values = np.concatenate([halved, np.full(len(halved), np.nan)])
            self._step_s *= 2
        np.fmax.at(self.values, (elapsed_s / self._step_s).astype(int), values[known])


class Mean(NamedTuple):
    value: float
    margin: float
    """Half the 95% confidence interval; NaN for fewer than two values."""
    n: int


def mean_of(values: ArrayLike) -> Mean:
    """Of independent values."""
    array = np.asarray(values, float)
    array = array[np.isfinite(array)]
    n = len(array)
    margin = margin_of(array.std(ddof=1), n) if n > 1 else math.nan
    return Mean(float(array.mean()) if n else math.nan, float(margin), n)


def margin_of(deviation: ArrayLike, n: ArrayLike) -> Floats:
    """Half the 95% confidence interval of a mean of `n` values, by Student's t."""
    from scipy.special import stdtrit

    return stdtrit(np.subtract(n, 1.0), 0.975) * np.divide(deviation, np.sqrt(n))
