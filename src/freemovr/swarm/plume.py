"""Odour that diffuses and decays on a grid."""

from collections.abc import Iterable
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from freemovr.arrays import Floats


class Plume:
    """Solves ∂c/∂t = D∇²c − kc + sources in a closed box, with the seven-point Laplacian.

    Cosines are that operator's eigenvectors, so each of their amplitudes follows an exponential.
    A step is then exact, and stable, whatever its length, D and k.
    """

    def __init__(
        self,
        lower_m: ArrayLike,
        upper_m: ArrayLike,
        cells: int,
        diffusion_m2_per_s: float,
        decay_per_s: float,
    ) -> None:
        """`cells` is along the longest side. A box without height gets one layer of them."""
        size_m = np.subtract(upper_m, lower_m, dtype=float)
        wanted_m = size_m.max() / cells
        counts = np.where(size_m > 0, np.maximum(np.round(size_m / wanted_m), 2), 1).astype(int)
        self.cell_m = np.where(size_m > 0, size_m / counts, wanted_m)
        self._first_m = np.add(lower_m, size_m / counts / 2)
        self._bases = [_cosines(count) for count in counts]
        curvatures = [
            (2 * np.sin(np.pi * np.arange(count) / (2 * count)) / step_m) ** 2
            for count, step_m in zip(counts, self.cell_m, strict=True)
        ]
        self._rates_per_s = decay_per_s + diffusion_m2_per_s * reduce(np.add.outer, curvatures)
        self._amplitudes, self._inflow_per_s = np.zeros(counts), np.zeros(counts)
        self._step: tuple[float, Floats, Floats] | None = None
        self.amounts = np.zeros(counts)
        """The odour in each cell, by x, y and z."""

    @property
    def centres_m(self) -> Floats:
        return self._first_m + np.moveaxis(np.indices(self.amounts.shape), 0, -1) * self.cell_m

    @property
    def has_odour(self) -> bool:
        return bool(self._amplitudes[0, 0, 0])

    def set_sources(self, sources: Iterable[tuple[ArrayLike, float]]) -> None:
        """Each is a position and the amount that it gives off in a second."""
        inflows = (rate * self._point(position_m) for position_m, rate in sources)
        self._inflow_per_s, self._step = sum(inflows, np.zeros(self.amounts.shape)), None

    def release(self, position_m: ArrayLike, amount: float) -> None:
        """One puff."""
        self._amplitudes += amount * self._point(position_m)
        self.advance(0.0)

    def advance(self, duration_s: float) -> None:
        if not (self.has_odour or self._inflow_per_s[0, 0, 0]):
            return
        if self._step is None or self._step[0] != duration_s:
            fall = np.maximum(self._rates_per_s * duration_s, 1e-300)
            added = self._inflow_per_s * duration_s * (-np.expm1(-fall) / fall)
            self._step = duration_s, np.exp(-fall), added
        self._amplitudes = self._amplitudes * self._step[1] + self._step[2]
        # Fading amplitudes would end as subnormal numbers, which are a hundred times slower.
        self._amplitudes[np.abs(self._amplitudes) < 1e-100] = 0
        x, y, z = self._bases
        amounts = (x @ (y @ self._amplitudes @ z.T.copy()).reshape(len(x), -1)).reshape(self.amounts.shape)
        self.amounts = np.maximum(amounts, 0)  # rounding leaves empty cells at ±1e-17

    def at(self, points_m: Floats) -> Floats:
        """The concentration, as the amount that the whole box would hold at that level."""
        return self._levels(*self._places(points_m)).T

    def gradient_per_m(self, points_m: Floats) -> Floats:
        """From the levels half a cell to either side."""
        offsets = np.array([np.eye(3), -np.eye(3)]).transpose(1, 0, 2) / 2
        places = zip(self._places(points_m), offsets, strict=True)
        ahead, behind = self._levels(*(np.add.outer(offset, place) for place, offset in places))
        return (ahead - behind).T / self.cell_m

    def _places(self, points_m: Floats) -> list[Floats]:
        """Along x, y and z, in cells from the first. The points' axes are reversed."""
        return [(points_m.T[i] - self._first_m[i]) / self.cell_m[i] for i in range(3)]

    def _levels(self, *places: Floats) -> Floats:
        """Trilinear, and level beyond the outer centres. SciPy's takes five times as long."""
        amounts, shape = self.amounts.ravel(), self.amounts.shape
        first, axes = np.zeros(np.shape(places[0])), []
        for place, count, stride in zip(places, shape, (shape[1] * shape[2], shape[2], 1), strict=True):
            if count > 1:
                inside = place.clip(0, count - 1)
                below = np.floor(inside.clip(0, count - 2))
                first += below * stride
                axes.append((stride, inside - below))
        return amounts.size * _blend(amounts, first.astype(int), axes)

    def _point(self, position_m: ArrayLike) -> Floats:
        """The amplitudes of one unit, shared among the cells round a point."""
        place = (np.asarray(position_m, float) - self._first_m) / self.cell_m
        axes = []
        for index, basis in zip(place, self._bases, strict=True):
            away = np.abs(np.arange(len(basis)) - np.clip(index, 0, len(basis) - 1))
            axes.append(np.maximum(1 - away, 0) @ basis)
        return reduce(np.multiply.outer, axes)


def _blend(values: Floats, first: np.ndarray, axes: list[tuple[int, Floats]]) -> Floats:
    """Linear between `values[first]` and the next ones: each axis is a stride, and a share of it."""
    if not axes:
        return values.take(first, mode="clip")
    (stride, share), *rest = axes
    low, high = _blend(values, first, rest), _blend(values[stride:], first, rest)
    high -= low
    high *= share
    high += low
    return high


def _cosines(count: int) -> Floats:
    """Orthonormal columns, each level at both ends: no odour crosses a wall."""
    waves = np.cos(np.pi * np.outer(np.arange(count) + 0.5, np.arange(count)) / count)
    return waves / np.linalg.norm(waves, axis=0)
