"""Finds each body's nearest neighbours, step after step."""

import numpy as np

from freemovr.arrays import Floats, squares

_FEW = 200
"""For fewer bodies than this, a new tree is quickest."""
_TINY = 1e-30
_BLOCK = 96
_MOST_EACH = 20
"""Once this many bodies are as near as the old neighbours, on average, those are no help."""


class Neighbours:
    """The answer is exact. The last one only makes it quick.

    A body's nearest are no further off than its old ones now are, which leaves few to compare.
    """

    def __init__(self, count: int) -> None:
        self._count = count
        self._last = np.empty((0, 0), int)
        self._densities = np.empty(0)
        """Round each body: the number within a span, over that span cubed."""

    def of(self, bodies_m: Floats) -> np.ndarray:
        """Indices (neighbour, body), in no order. There are `count`, or all the others."""
        from scipy.spatial import KDTree

        xyz_m, wanted = np.ascontiguousarray(bodies_m.T), min(self._count, len(bodies_m) - 1)
        if not wanted:
            return np.empty((0, 1), int)
        if self._last.shape[1] == len(bodies_m) >= _FEW:
            spans_m2 = squares(xyz_m.take(self._last, 1) - xyz_m[:, None]).max(0) + _TINY**2
            cubes_m3 = spans_m2 * np.sqrt(spans_m2)
            if self._densities @ cubes_m3 < _MOST_EACH * len(bodies_m):
                self._last, counts = _nearest_within(xyz_m, spans_m2, wanted)
                self._densities = counts / cubes_m3
                return self._last
        tree = KDTree(bodies_m, balanced_tree=False, compact_nodes=False)
        distances_m, nearest = tree.query(bodies_m, range(2, wanted + 2))
        self._last, self._densities = nearest.T, wanted / (distances_m[:, -1] + _TINY) ** 3
        # Where bodies coincide, the tree may have left out another in place of the body itself.
        if not distances_m.all():
            self._densities[:] = np.inf
        return self._last


def _nearest_within(xyz_m: Floats, spans_m2: Floats, wanted: int) -> tuple[np.ndarray, np.ndarray]:
    """The nearest to each body, and how many others are in its span: `wanted` or more."""
    lows_m, highs_m = xyz_m.min(1), xyz_m.max(1)
    axis = (highs_m - lows_m).argmax()
    order = np.argsort(xyz_m[axis])
    xyz_m, spans_m2 = xyz_m.take(order, 1), spans_m2[order]
    body, other = _pairs_within(xyz_m - (lows_m + highs_m)[:, None] / 2, spans_m2, axis)
    counts = np.bincount(body)
    # Most bodies have no more than they want. The others' are put in order of distance.
    spare = np.flatnonzero((counts > wanted)[body])
    own, theirs = body[spare], other[spare]
    squares_m2 = squares(xyz_m.take(own, 1) - xyz_m.take(theirs, 1))
    keys = own + np.minimum(squares_m2 / spans_m2[own], 1.5) / 2
    other[spare] = theirs[np.argsort(keys, kind="stable")]
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    firsts = (np.cumsum(counts) - counts)[ranks]
    return order.take(other.take(firsts + np.arange(wanted)[:, None])), counts[ranks]


def _pairs_within(xyz_m: Floats, spans_m2: Floats, axis: np.intp) -> tuple[np.ndarray, np.ndarray]:
    """Each body in turn, paired with the others in its span, and any that rounding lets in.

    They are sorted along `axis`, so a block of bodies can only reach a run of the others.
    """
    squares_m2, ones = squares(xyz_m), np.ones(len(spans_m2))
    spans_m2 = spans_m2 + 1e-5 * (spans_m2 + squares_m2) + _TINY  # for single precision
    # A row times a column is |body − other|² − span².
    rows = np.array([*(-2 * xyz_m), ones, squares_m2 - spans_m2], np.float32).T.copy()
    columns = np.array([*xyz_m, squares_m2, ones], np.float32)

    along_m, spans_m, tops = xyz_m[axis], np.sqrt(spans_m2), np.arange(0, len(ones), _BLOCK)
    firsts = along_m.searchsorted(np.minimum.reduceat(along_m - spans_m, tops))
    ends = along_m.searchsorted(np.maximum.reduceat(along_m + spans_m, tops), "right")
    bodies, others = [], []
    for top, first, end in zip(tops.tolist(), firsts.tolist(), ends.tolist(), strict=True):
        near = (rows[top : top + _BLOCK] @ columns[:, first:end] <= 0).ravel()
        near[top - first :: end - first + 1] = False  # each body and itself
        (found,) = near.nonzero()
        row = found // (end - first)
        bodies.append(row + top)
        others.append(found - row * (end - first) + first)
    return np.concatenate(bodies), np.concatenate(others)
