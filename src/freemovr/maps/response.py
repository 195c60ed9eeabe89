"""How a projector turns the values sent to it into light."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from freemovr.arrays import Floats
from freemovr.errors import InputError

MIN_GAMMA, MAX_GAMMA = 0.1, 10.0
_TABLE_ROWS = 1024
_NOISE = 0.02
"""A photometer's reading may fall by this share of the full range while the level rises."""


@dataclass(frozen=True, eq=False)
class Response:
    """Drive (the value sent) and light both run from 0 to 1, with channels on the last axis.

    drive = table(light ** (1 / gamma)). The gamma keeps a short table exact in the dark.
    """

    gamma: tuple[float, float, float] = (1.0, 1.0, 1.0)
    table: NDArray[np.float32] | None = None
    """(n, 3), rising, at even steps from 0 to 1. None changes nothing."""
    red_max: bool = False
    """Sends full red and no green to the whole screen, so that only blue carries the picture."""

    def __post_init__(self) -> None:
        gamma = np.ravel(np.asarray(self.gamma, float))
        if len(gamma) not in (1, 3) or not ((gamma >= MIN_GAMMA) & (gamma <= MAX_GAMMA)).all():
            raise InputError(
                f"gamma should be one number or three, from {MIN_GAMMA} to {MAX_GAMMA:g}, "
                f"not {self.gamma}."
            )
        object.__setattr__(self, "gamma", tuple(np.broadcast_to(gamma, 3).tolist()))

    @classmethod
    def measured(cls, drive: ArrayLike, light: ArrayLike, *, red_max: bool = False) -> Self:
        """From readings (n,) or (n, 3), in any unit, at drives (n,) that include 0 and 1.

        Readings at one drive are averaged, and the light at drive 0 is subtracted.
        """
        drives, rows = np.unique(np.asarray(drive, float), return_inverse=True)
        readings = np.broadcast_to(np.asarray(light, float).reshape(len(rows), -1), (len(rows), 3))
        if len(drives) < 3 or drives[0] != 0 or drives[-1] != 1 or not np.isfinite(readings).all():
            raise InputError("Measure black, full drive and at least one level between them.")
        gammas, columns = [], []
        for channel in readings.T:
            curve = _rising(drives, np.bincount(rows, channel) / np.bincount(rows))
            gamma = _fit_gamma(drives, curve)
            # Where the light stands still, the drive nearest to the working range stands for all.
            kept = np.r_[True, np.diff(curve) > 0] & (curve > 0)
            kept[np.flatnonzero(curve == 0)[-1]] = True
            even = np.linspace(0, 1, _TABLE_ROWS)
            column = np.interp(even, curve[kept] ** (1 / gamma), drives[kept])
            column[0] = 0
            gammas.append(gamma)
            columns.append(column)
        table = np.column_stack(columns).astype(np.float32)
        return cls((gammas[0], gammas[1], gammas[2]), table, red_max)

    def drive(self, light: ArrayLike) -> Floats:
        encoded = np.clip(np.asarray(light, float), 0, 1) ** (1 / np.array(self.gamma))
        return self._look_up(encoded, forwards=True)

    def light(self, drive: ArrayLike) -> Floats:
        drives = np.clip(np.asarray(drive, float), 0, 1) * np.ones(3)
        return self._look_up(drives, forwards=False) ** np.array(self.gamma)

    @cached_property
    def levels(self) -> Floats:
        """(256, 3): the light at each 8-bit value."""
        return self.light(np.linspace(0, 1, 256)[:, None])

    def _look_up(self, values: Floats, *, forwards: bool) -> Floats:
        if self.table is None:
            return values
        even = np.linspace(0, 1, len(self.table))
        pairs = [(even, column) if forwards else (column, even) for column in self.table.T]
        return np.stack([np.interp(values[..., i], *pair) for i, pair in enumerate(pairs)], -1)


def _rising(drives: Floats, readings: Floats) -> Floats:
    """Scaled to run from 0 to 1, with noise flattened so that it never falls."""
    if not readings[-1] > readings[0]:
        raise InputError("The light at full drive is no more than at black. Check the columns.")
    curve = (readings - readings[0]) / (readings[-1] - readings[0])
    highest_so_far = np.maximum.accumulate(curve)
    if (fall := highest_so_far - curve).max() > _NOISE:
        raise InputError(
            f"The light falls by {fall.max():.0%} of its range at {drives[fall.argmax()]:.0%} of "
            "full drive. Switch off the projector's automatic contrast, and measure again."
        )
    lowest_to_come = np.minimum.accumulate(curve[::-1])[::-1]
    rising = ((highest_so_far + lowest_to_come) / 2).clip(0, 1)
    rising[[0, -1]] = 0, 1
    return rising


def _fit_gamma(drives: Floats, curve: Floats) -> float:
    inner = (curve > 0) & (curve < 1)
    if not inner.any():
        raise InputError("Every level is either black or full. Measure more levels between them.")
    # Weighted by the light, since the logarithm magnifies the noise of dark readings.
    x, y = curve[inner] * np.log(drives[inner]), curve[inner] * np.log(curve[inner])
    return float(np.clip(x @ y / (x @ x), 0.5, 5))
