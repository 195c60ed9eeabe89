"""Finds each body's nearest neighbours, step after step."""

import numpy as np

from freemovr.arrays import Floats

_FEW = 200
"""For fewer bodies than this, a new tree is quickest."""
_BLOCK = 64
_MOST_GROWTH = 4
"""Once the old neighbours span this many times their volume, they are no help."""


class Neighbours:
    """The answer is exact. The last one only makes it quick.

    A body's nearest are no further off than its old ones now are, which leaves few to compare.
    """

    def __init__(self, count: int) -> None:
        self._count = count
        self._last = np.empty((0, 0), int)
        self._spans_m2 = np.empty(0)

    def of(self, bodies_m: Floats) -> np.ndarray:
        """Indices (neighbour, body), nearest first. There are `count`, or all the others."""
        from scipy.spatial import KDTree

        # Each body counts as its own nearest.
        xyz_m, wanted = bodies_m.T.copy(), min(self._count + 1, len(bodies_m))
        if self._last.shape[1] == len(bodies_m) >= _FEW:
            spans_m2 = _squares(xyz_m.take(self._last, 1) - xyz_m[:, None]).max(0)
            growth = spans_m2 / np.maximum(self._spans_m2, 1e-30)
            if growth @ np.sqrt(growth) < _MOST_GROWTH * len(growth):
                self._last, self._spans_m2 = _nearest_within(xyz_m, spans_m2, wanted)
                return self._last[1:]
        tree = KDTree(bodies_m, balanced_tree=False, compact_nodes=False)
        distances_m, nearest = tree.query(bodies_m, range(1, wanted + 1))
        self._last, self._spans_m2 = nearest.T, distances_m[:, -1] ** 2
        return self._last[1:]


def _nearest_within(xyz_m: Floats, spans_m2: Floats, wanted: int) -> tuple[np.ndarray, Floats]:
    """Each span holds `wanted` bodies or more. Gives the nearest, and the span that they need."""
    body, other = _pairs_within(xyz_m, spans_m2)
    squares_m2 = _squares(xyz_m.take(body, 1) - xyz_m.take(other, 1))
    shares = squares_m2 / (squares_m2 + spans_m2[body] + 1e-300)
    order = np.argsort(body + 0.5 * shares)  # by body, then by distance
    counts = np.bincount(body)
    picks = order[np.cumsum(counts) - counts + np.arange(wanted)[:, None]]
    return other[picks], squares_m2[picks[-1]]


def _pairs_within(xyz_m: Floats, spans_m2: Floats) -> tuple[np.ndarray, np.ndarray]:
    """Each body, paired with all within its span, and with a few that rounding lets in.

    Sorted along the crowd's longest axis, a block of bodies can only reach a run of the others.
    """
    lows_m, highs_m = xyz_m.min(1), xyz_m.max(1)
    axis = (highs_m - lows_m).argmax()
    order = np.argsort(xyz_m[axis])
    xyz_m = xyz_m.take(order, 1) - (lows_m + highs_m)[:, None] / 2
    squares_m2, ones = _squares(xyz_m), np.ones(len(order))
    spans_m2 = spans_m2[order] * (1 + 1e-5) + 1e-5 * squares_m2  # for single precision
    # A row times a column is |body − other|² − span².
    rows = np.array([*(-2 * xyz_m), ones, squares_m2 - spans_m2], np.float32).T.copy()
    columns = np.array([*xyz_m, squares_m2, ones], np.float32)

    along_m, spans_m, tops = xyz_m[axis], np.sqrt(spans_m2), np.arange(0, len(order), _BLOCK)
    firsts = along_m.searchsorted(np.minimum.reduceat(along_m - spans_m, tops))
    ends = along_m.searchsorted(np.maximum.reduceat(along_m + spans_m, tops), "right")
    found = [
        (rows[top : top + _BLOCK] @ columns[:, first:end] <= 0).ravel().nonzero()[0]
        for top, first, end in zip(tops.tolist(), firsts.tolist(), ends.tolist(), strict=True)
    ]
    tops, firsts, widths = np.repeat([tops, firsts, ends - firsts], list(map(len, found)), 1)
    row, column = np.divmod(np.concatenate(found), widths)
    return order[tops + row], order[firsts + column]


def _squares(xyz: Floats) -> Floats:
    return np.einsum("i...,i...", xyz, xyz)
