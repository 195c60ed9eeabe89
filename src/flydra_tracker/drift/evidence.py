"""By how much sight lines miss one another, and how each possible fault would change that."""

from collections import Counter
from collections.abc import Generator, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from freemovr.arrays import Floats
from freemovr.geometry.camera import CameraSystem

POSITION, VELOCITY, SIZE_PX, PIXELS = slice(0, 3), slice(3, 6), 6, slice(7, None)
"""The columns of the tracker's samples."""
TURN, SHIFT, LAG, AHEAD, PER_CAMERA = slice(0, 3), slice(3, 6), 6, 7, 8
"""Each camera's unknowns. After those of the last comes the water's rise.

AHEAD is no fault: it is how far along the body that camera puts the animal's centre.
"""
_NUDGE = 1e-6
_MOST_IN_A_PLACE = 4


class Evidence(NamedTuple):
    """A row for each sighting. What another position of the animal would explain is taken out."""

    times_s: Floats
    samples: Floats
    misses_px: Floats
    """Two for each camera; 0 where it saw nothing."""
    slopes: NDArray[np.float32]
    """Of each miss, by each unknown."""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def only(self, rows: np.ndarray | slice) -> Self:
        return type(self)(*(each[rows] for each in self))  # type: ignore[arg-type]

    def left_px2(self, unknowns: Floats) -> Floats:
        """Each sighting's squared miss, had those faults been allowed for."""
        return ((self.misses_px - self.slopes @ unknowns.astype(np.float32)) ** 2).sum(1)

    def less(self, unknowns: Floats) -> Self:
        return self._replace(misses_px=self.misses_px - self.slopes @ unknowns.astype(np.float32))


def places(samples: Floats, side_m: float) -> list[tuple[float, ...]]:
    """The cube that each lies in."""
    return list(map(tuple, (samples[:, POSITION] // side_m).tolist()))


def varied(samples: Floats, side_m: float) -> list[int]:
    """The first few in each place, so that an animal that sits does not outvote its own path."""
    counts, rows = Counter[tuple[float, ...]](), []
    for row, place in enumerate(places(samples, side_m)):
        counts[place] += 1
        if counts[place] <= _MOST_IN_A_PLACE:
            rows.append(row)
    return rows


class Gauge:
    """Makes evidence of the tracker's samples, under one calibration."""

    def __init__(self, system: CameraSystem) -> None:
        self.system = system
        self._nudged = [
            [camera.moved(step[TURN], step[SHIFT]) for step in _NUDGE * np.eye(LAG)]
            for camera in system
        ]
        self._higher = None if system.level_m is None else system.risen(_NUDGE).water

    def weigh(self, times_s: Floats, samples: Floats) -> Generator[None, None, Evidence]:
        system, count = self.system, len(samples)
        points_m = samples[:, POSITION] + _NUDGE * np.eye(4, 3, -1)[:, None]
        speeds = np.linalg.norm(samples[:, VELOCITY], axis=1, keepdims=True).clip(_NUDGE)
        misses_px = samples[:, PIXELS].reshape(count, len(system), 2).copy()
        by_point: Floats = np.zeros((count, len(system), 2, 3))
        slopes = np.zeros((count, len(system), 2, PER_CAMERA * len(system) + 1))
        for index, (camera, nudged) in enumerate(zip(system, self._nudged, strict=True)):
            own = slopes[:, index, :, PER_CAMERA * index :]
            apparent_m = points_m
            if system.water:
                apparent_m = system.water.apparent_points(camera.centre_m, points_m)
            pixels = camera.project(apparent_m)
            misses_px[:, index] -= pixels[0]
            by_point[:, index] = ((pixels[1:] - pixels[0]) / _NUDGE).transpose(1, 2, 0)
            own[..., LAG] = -np.einsum("nij,nj->ni", by_point[:, index], samples[:, VELOCITY])
            own[..., AHEAD] = -own[..., LAG] / speeds
            for column, other in enumerate(nudged):
                if column < TURN.stop:  # the light takes the same way
                    moved_px = other.project(apparent_m[0])
                else:
                    yield
                    moved_px = other.project(points_m[0], system.water)
                own[..., column] = (moved_px - pixels[0]) / _NUDGE
            if self._higher:
                own[..., -1] = (camera.project(points_m[0], self._higher) - pixels[0]) / _NUDGE
            yield
        both = np.concatenate([misses_px[..., None], slopes], -1)
        seen = np.isfinite(both).all((2, 3))
        both[~seen] = by_point[~seen] = 0
        rows = seen.sum(1) > 1
        both, by_point = (
            each[rows].reshape(-1, 2 * len(system), each.shape[-1]) for each in (both, by_point)
        )
        absorbed = np.linalg.qr(by_point)[0]
        both -= absorbed @ (absorbed.transpose(0, 2, 1) @ both)
        return Evidence(
            times_s[rows], samples[rows], both[..., 0].copy(), both[..., 1:].astype(np.float32)
        )


def bodily(unknowns: Floats) -> Floats:
    """The part that is the animal's, and not the rig's."""
    return unknowns * (np.arange(len(unknowns)) % PER_CAMERA == AHEAD)


def corrected(system: CameraSystem, unknowns: Floats) -> CameraSystem:
    """Cameras whose unknowns are 0 stay exactly as they are, and so hold the arena's frame."""
    for camera, own in zip(system, unknowns[:-1].reshape(-1, PER_CAMERA), strict=True):
        if own[:LAG].any():
            system = system.with_camera(camera.moved(own[TURN], own[SHIFT]))
    return system.risen(float(unknowns[-1])) if unknowns[-1] else system
