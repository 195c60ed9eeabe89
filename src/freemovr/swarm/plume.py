"""Odour that diffuses and decays on a grid."""

from collections.abc import Iterable
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from freemovr.arrays import Floats

_STENCIL = np.hstack([np.zeros((3, 1)), np.eye(3), -np.eye(3)])[..., None] / 2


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
        self._amplitudes *= self._step[1]
        self._amplitudes += self._step[2]
        # Fading amplitudes would end as subnormal numbers, which are a hundred times slower.
        self._amplitudes[np.abs(self._amplitudes) < 1e-100] = 0
        amounts = self._amplitudes
        for basis in self._bases:  # each turns the first axis into cells, and puts it last
            amounts = amounts.reshape(len(basis), -1).T @ basis.T
        # Rounding leaves empty cells at ±1e-17.
        self.amounts = amounts.clip(0, np.inf, out=amounts).reshape(self.amounts.shape)

    def at(self, points_m: Floats) -> Floats:
        """The concentration, as the amount that the whole box would hold at that level."""
        return self._levels(self._places(points_m)).reshape(points_m.T.shape[1:]).T

    def gradient_per_m(self, points_m: Floats, threshold: float = -np.inf) -> Floats:
        """From the levels half a cell to either side. Zero unless the level exceeds `threshold`."""
        levels = self._levels(self._places(points_m)[:, None] + _STENCIL).reshape(7, -1)
        rises = (levels[1:4] - levels[4:]) * (levels[0] > threshold)
        return rises.reshape(points_m.T.shape).T / self.cell_m

    def _places(self, points_m: Floats) -> Floats:
        """(3, points), in cells from the first."""
        places = points_m.T.reshape(3, -1) - self._first_m[:, None]
        return np.multiply(places, 1 / self.cell_m[:, None], out=places)

    def _levels(self, places: Floats) -> Floats:
        """Trilinear, and level beyond the outer centres. SciPy's takes much longer."""
        shares, shape = places.reshape(3, -1), self.amounts.shape
        for along, count in zip(shares, shape, strict=True):
            along.clip(0.0, count - 1.0, out=along)
        below = np.floor(shares)
        shares -= below
        strides = shape[1] * shape[2], shape[2], 1
        first = (np.array(strides, float) @ below).astype(int)
        axes = [(strides[axis], shares[axis]) for axis in range(3) if shape[axis] > 1]
        return self.amounts.size * _blend(self.amounts.ravel(), first, axes)

    def _point(self, position_m: ArrayLike) -> Floats:
        """The amplitudes of one unit, shared among the cells round a point."""
        place = (np.asarray(position_m, float) - self._first_m) / self.cell_m
        axes = []
        for index, basis in zip(place, self._bases, strict=True):
            away = np.abs(np.arange(len(basis)) - np.clip(index, 0, len(basis) - 1))
            axes.append(np.maximum(1 - away, 0) @ basis)
        return reduce(np.multiply.outer, axes)


def _blend(values: Floats, first: np.ndarray, axes: list[tuple[int, Floats]]) -> Floats:
    """Linear from `values[first]` to the next ones. An axis is a stride, and a share of it."""
    if not axes:
        return values.take(first, mode="clip")  # what lies beyond the last has no share
    (stride, share), *rest = axes
    low = _blend(values, first, rest)
    high = _blend(values[stride:], first, rest)
    high -= low
    high *= share
    high += low
    return high


def _cosines(count: int) -> Floats:
    """Orthonormal columns, each level at both ends: no odour crosses a wall."""
    waves = np.cos(np.pi * np.outer(np.arange(count) + 0.5, np.arange(count)) / count)
    return waves / np.linalg.norm(waves, axis=0)
