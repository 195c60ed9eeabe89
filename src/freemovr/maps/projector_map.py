"""A projector's calibration, baked: where each pixel lands, and how brightly to light it."""

from copy import copy
from dataclasses import InitVar, dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from freemovr.arrays import Image
from freemovr.errors import InputError
from freemovr.maps.patches import Patch, find_patches, slopes
from freemovr.maps.response import Response

MAX_PIXELS = 4096 * 2400


@dataclass(frozen=True, eq=False)
class ProjectorMap:
    points_m: NDArray[np.float32]
    """(height, width, 3), row 0 on top. NaN where the pixel misses the screen."""
    weight: NDArray[np.float32]
    """(height, width): the share of the picture's light that each pixel gives. 0 off the screen."""
    response: Response = field(default_factory=Response)
    brightness: float = 1.0
    """The light at full drive, where 1 is the white of the blended screen."""
    known_patches: InitVar[tuple[Patch, ...] | None] = None
    """Saves searching for `patches`."""

    def __post_init__(self, known_patches: tuple[Patch, ...] | None) -> None:
        points = np.array(self.points_m, np.float32, order="C")
        if points.ndim != 3 or points.shape[2] != 3:
            raise InputError(
                f"A projector map needs points (height, width, 3), not {points.shape}."
            )
        missed = ~np.isfinite(points[..., 0] + points[..., 1] + points[..., 2])
        if np.count_nonzero(np.isnan(points)) != 3 * np.count_nonzero(missed):
            points[missed] = np.nan
        points.flags.writeable = False  # maps are cached and shared
        vars(self).update(points_m=points, on_screen=~missed)
        vars(self).update(weight=self._checked(self.weight))
        if known_patches:
            vars(self).update(patches=known_patches)

    def _checked(self, weight: ArrayLike) -> NDArray[np.float32]:
        array = np.asarray(weight, np.float32)
        if array.shape != self.on_screen.shape:
            raise InputError(
                f"A projector map needs weights {self.on_screen.shape}, not {array.shape}."
            )
        array = np.ascontiguousarray(np.where(self.on_screen, array, np.float32(0)))
        if not (array.min() >= 0 and np.isfinite(array.max())):
            raise InputError("A projector map's weights must be finite and not negative.")
        array.flags.writeable = False
        return array

    def with_light(
        self,
        *,
        weight: ArrayLike | None = None,
        response: Response | None = None,
        brightness: float | None = None,
    ) -> "ProjectorMap":
        """The same geometry, shared and not checked again, with other light."""
        changed = copy(self)
        vars(changed).update(
            weight=self.weight if weight is None else self._checked(weight),
            response=response or self.response,
            brightness=brightness or self.brightness,
        )
        return changed

    @property
    def height(self) -> int:
        return self.weight.shape[0]

    @property
    def width(self) -> int:
        return self.weight.shape[1]

    @cached_property
    def on_screen(self) -> NDArray[np.bool_]:
        return np.isfinite(self.points_m[..., 0])

    @cached_property
    def patches(self) -> tuple[Patch, ...]:
        """The parts of the image that each reach the screen in one piece."""
        return find_patches(self.points_m)

    def frame(self, colours: ArrayLike) -> Image:
        """The image that shows `colours`, in linear light: one for all pixels, or one for each."""
        drive = self.response.drive(np.asarray(colours, float) * self.weight[..., None])
        if self.response.red_max:
            drive[self.on_screen, :2] = 1, 0
        return np.rint(255 * drive).astype(np.uint8)

    def resized(self, width: int, height: int) -> "ProjectorMap":
        """For a window of another size, whose image is stretched over the same light."""
        if (width, height) == (self.width, self.height):
            return self
        check_size(width, height, "The window")
        columns = (np.arange(width) + 0.5) * self.width / width - 0.5
        rows = (np.arange(height) + 0.5) * self.height / height - 0.5
        near_column, near_row = np.rint(columns).astype(int), np.rint(rows).astype(int)
        nearest = np.ix_(near_row, near_column)
        # Slopes that never span an edge, so that no pixel lands between two viewports.
        down, across = slopes(self.points_m)
        points = (
            self.points_m[nearest]
            + across[nearest] * (columns - near_column)[:, None]
            + down[nearest] * (rows - near_row)[:, None, None]
        )
        return ProjectorMap(points, self.weight[nearest], self.response, self.brightness)


def check_size(width: int, height: int, source: str) -> None:
    if min(width, height) < 1 or width * height > MAX_PIXELS:
        raise InputError(
            f"{source}: {width} x {height} pixels is not a projector's size. "
            f"The limit is {MAX_PIXELS:,} pixels."
        )
