"""Finds each body's nearest neighbours, step after step."""

import numpy as np

from freemovr.arrays import Floats, squares

_FEW = 150
"""For fewer bodies than this, a new tree is quickest."""
_MOST_EACH = 16
"""Once this many bodies are as near as the old neighbours, on average, those are no help."""
_BLOCK = 128
_TINY = 1e-30


class Neighbours:
    """The answer is exact. The last one only makes it quick.

    A body's span reaches to the furthest of its old neighbours. Only the few others that have
    come inside it can take their places.
    """

    def __init__(self, count: int) -> None:
        self._count = count
        self._last = np.empty((0, 0), int)
        self._densities = np.empty(0)
        """For each body, the number in its span over that span cubed."""

    def of(self, bodies_m: Floats) -> np.ndarray:
        """Indices (neighbour, body), in no order. There are `count`, or all the others."""
        from scipy.spatial import KDTree

        xyz_m, wanted = np.ascontiguousarray(bodies_m.T), min(self._count, len(bodies_m) - 1)
        if not wanted:
            return np.empty((0, 1), int)
        if self._last.shape[1] == len(bodies_m) >= _FEW:
            old_m2 = squares(xyz_m.take(self._last, 1) - xyz_m[:, None])
            spans_m2 = old_m2.max(0) + _TINY
            cubes_m3 = spans_m2 * np.sqrt(spans_m2)
            if self._densities @ cubes_m3 < _MOST_EACH * len(bodies_m):
                self._last, counts = _renewed(xyz_m, self._last, old_m2, spans_m2)
                self._densities = counts / cubes_m3
                return self._last
        tree = KDTree(bodies_m, balanced_tree=False, compact_nodes=False)
        distances_m, nearest = tree.query(bodies_m, wanted + 1)
        # A body is its own nearest, unless others coincide with it.
        nearest = np.where(nearest == np.arange(len(nearest))[:, None], nearest[:, :1], nearest)
        self._last, self._densities = (
            nearest.T[1:].copy(),
            wanted / (distances_m[:, -1] + _TINY) ** 3,
        )
        return self._last


def _renewed(
    xyz_m: Floats, old: np.ndarray, old_m2: Floats, spans_m2: Floats
) -> tuple[np.ndarray, np.ndarray]:
    """The nearest of the `old` and the newcomers, and how many there were to choose from."""
    body, other = _newcomers(xyz_m, spans_m2, old)
    new_m2 = squares(xyz_m.take(body, 1) - xyz_m.take(other, 1))
    counts, wanted = len(old) + np.bincount(body, minlength=len(spans_m2)), len(old)
    changed = np.flatnonzero(counts > wanted)
    bodies = np.concatenate([changed.repeat(wanted), body])
    others = np.concatenate([old.T[changed].ravel(), other])
    shares = np.concatenate([old_m2.T[changed].ravel(), new_m2]) / spans_m2[bodies]
    order = np.argsort(2 * bodies + np.minimum(shares, 1.5), kind="stable")  # by body, by distance
    nearest, sizes = old.copy(), counts[changed]
    nearest[:, changed] = others[order][np.cumsum(sizes) - sizes + np.arange(wanted)[:, None]]
    return nearest, counts


def _newcomers(xyz_m: Floats, spans_m2: Floats, old: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Bodies, paired with the others in their spans that are not `old`, or that rounding lets in.

    Sorted along the crowd's longest axis, a block of bodies can only reach a run of the others.
    """
    lows_m, highs_m, each = xyz_m.min(1), xyz_m.max(1), np.arange(len(spans_m2))
    axis = (highs_m - lows_m).argmax()
    order, ranks = np.argsort(xyz_m[axis]), np.empty_like(each)
    ranks[order] = each
    known = np.vstack([each, ranks.take(old.take(order, 1))])
    xyz_m = xyz_m.take(order, 1) - (lows_m + highs_m)[:, None] / 2
    squares_m2, ones = squares(xyz_m), np.ones(len(each))
    spans_m2 = spans_m2[order] * (1 + 1e-5) + 1e-5 * squares_m2  # for single precision
    # A row times a column is |body − other|² − span².
    rows = np.array([*(-2 * xyz_m), ones, squares_m2 - spans_m2], np.float32).T
    columns = np.array([*xyz_m, squares_m2, ones], np.float32)

    along_m, spans_m, tops = xyz_m[axis], np.sqrt(spans_m2), each[::_BLOCK]
    firsts = along_m.searchsorted(np.minimum.reduceat(along_m - spans_m, tops))
    ends = along_m.searchsorted(np.maximum.reduceat(along_m + spans_m, tops), "right")
    blocks, widths = each // _BLOCK, ends - firsts
    known = (known + ((each - tops[blocks]) * widths[blocks] - firsts[blocks])).T.copy()
    found = []
    for top, first, end in zip(tops.tolist(), firsts.tolist(), ends.tolist(), strict=True):
        near = (rows[top : top + _BLOCK] @ columns[:, first:end] <= 0).ravel()
        near[known[top : top + _BLOCK].ravel()] = False
        found.append(near.nonzero()[0])
    tops, firsts, widths = np.repeat([tops, firsts, widths], list(map(len, found)), 1)
    row, column = np.divmod(np.concatenate(found), widths)
    return order[tops + row], order[firsts + column]
