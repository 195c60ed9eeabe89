"""The light that projectors put on the screen: what a simulated eye or camera sees."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from freemovr.arrays import Floats, Image
from freemovr.errors import InputError
from freemovr.maps.patches import Patch, surrounding_pixels
from freemovr.maps.projector_map import ProjectorMap

_UNLIT = (np.empty(0, np.intp),) * 3 + (np.empty(0),)


def _lighting(patch: Patch, points_m: Floats) -> tuple[np.ndarray, ...]:
    """Columns and rows of the patch's pixels, the point that each lights, and its share there."""
    located = patch.locate(points_m)
    found = np.isfinite(located[:, 0]).nonzero()[0]
    columns, rows, shares = surrounding_pixels(located.take(found, 0), patch.mask.shape)
    columns, rows, shares = columns.T, rows.T, shares.T
    # At a patch's edge, its own pixels stand in for their dark neighbours.
    used = patch.mask[rows, columns]
    shares = (shares + 1e-9) * used
    shares /= np.maximum(shares.sum(0), 1e-12)
    return columns[used], rows[used], np.array([found] * 4)[used], shares[used]


class _Contribution(NamedTuple):
    projector: ProjectorMap
    points: NDArray[np.intp]
    """For each of the projector's `pixels`, the point that it lights..."""
    shares: Floats
    """...and how much of its light counts there."""


class ScreenSamples:
    """Points of the screen, tied to the pixels that light them. Reuse it while they stay put."""

    def __init__(self, maps: Mapping[str, ProjectorMap], points_m: ArrayLike) -> None:
        array = np.asarray(points_m, float)
        self._shape, points = array.shape, array.reshape(-1, 3)
        self.pixels: dict[str, NDArray[np.intp]] = {}
        """For each display, (n, 2) columns and rows: the only pixels that need be drawn."""
        self._contributions: dict[str, _Contribution] = {}
        for name, projector in maps.items():
            parts = [_lighting(patch, points) for patch in projector.patches] or [_UNLIT]
            columns, rows, lit_points, shares = map(np.concatenate, zip(*parts, strict=True))
            if projector.irradiance is not None:
                shares = shares * projector.irradiance[rows, columns]
            self.pixels[name] = np.array([columns, rows]).T
            self._contributions[name] = _Contribution(projector, lit_points, shares)

    def light(self, frames: Mapping[str, Image]) -> Floats:
        """Linear RGB at each point, where 1 is the screen's white and 0 is unlit or off it.

        Each display gives its whole frame (height, width, 3), or just its `pixels` (n, 3).
        One that is left out is switched off. The others add their `black` to every colour.
        """
        total = np.zeros(self._shape).reshape(-1, 3)
        for name, frame in frames.items():
            projector, points, shares = self._contributions[name]
            if frame.shape == projector.points_m.shape:
                frame = frame[self.pixels[name][:, 1], self.pixels[name][:, 0]]
            if frame.shape != (len(points), 3) or frame.dtype != np.uint8:
                raise InputError(
                    f"Display {name!r} needs a uint8 frame of shape {projector.points_m.shape}, "
                    f"or the colours of its {len(points)} sampled pixels."
                )
            for channel, light_at_level in enumerate(projector.response.levels.T):
                light = (light_at_level + projector.black).take(frame[:, channel]) * shares
                total[:, channel] += projector.brightness * np.bincount(points, light, len(total))
        return total.reshape(self._shape)


def screen_light(maps: Mapping[str, ProjectorMap], points_m: ArrayLike) -> ScreenSamples:
    """Prepares to read the light at points (..., 3) of the screen. NaN points stay dark."""
    return ScreenSamples(maps, points_m)
