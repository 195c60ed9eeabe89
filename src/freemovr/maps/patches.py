"""The inverse of a projector map: which pixel lights a given point of the screen.

Mirrors let one projector light a point twice, so the inverse belongs to a patch: a part of the
image that reaches the screen in one piece.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from freemovr.arrays import Floats, dot
from freemovr.geometry.camera import Camera
from freemovr.surfaces.surface import Surface
from freemovr.surfaces.triangles import plane_shares

Mask = NDArray[np.bool_]
Points = NDArray[np.float32]
_JUMP = 4.0
"""A step this many times longer than the steps on both sides of it is a break in the image."""
_SEED_SPACING_PX = 4
_MIN_PATCH_PIXELS = 16


class Patch(ABC):
    mask: Mask
    """(height, width): its pixels."""

    @abstractmethod
    def locate(self, points_m: Floats) -> Floats:
        """(column, row) for points (n, 3) of the screen. NaN for those that it does not light."""


@dataclass(frozen=True, eq=False)
class PinholePatch(Patch):
    mask: Mask
    projector: Camera
    surface: Surface
    viewport: Mask
    """The pixels given to this path of light, whether or not they reach the screen."""

    def locate(self, points_m: Floats) -> Floats:
        centre_m, pixels = self.projector.centre_m, np.full((len(points_m), 2), np.nan)
        rays_m = points_m - centre_m
        unshadowed = np.abs(self.surface.reach(centre_m, rays_m) - 1) < 1e-4
        seen = np.flatnonzero(unshadowed & (rays_m @ self.projector.axis > 0))
        found = self.projector.project(points_m.take(seen, 0))
        column, row = nearest_pixel(found, self.viewport.shape)
        found[~(self.viewport[row, column] & self.projector.contains(found))] = np.nan
        pixels[seen] = found
        return pixels


@dataclass(frozen=True, eq=False)
class MeasuredPatch(Patch):
    """Known only by its pixels' points, which it searches.

    It reaches a pixel past its outline, so that the ragged rim of the screen counts as lit.
    """

    mask: Mask
    points_m: Points
    down_m: Points
    across_m: Points

    @cached_property
    def _seeds(self) -> tuple[Any, NDArray[np.intp], float]:
        """A tree of a grid of pixels and the outline, their indices, and their widest spacing."""
        from scipy.spatial import KDTree

        chosen = outline(self.mask)
        grid = np.s_[::_SEED_SPACING_PX, ::_SEED_SPACING_PX]
        chosen[grid] = self.mask[grid]
        down, across = self.down_m[chosen], self.across_m[chosen]
        spacing_m = _SEED_SPACING_PX * float(np.sqrt(dot(down, down) + dot(across, across)).max())
        return KDTree(self.points_m[chosen]), np.argwhere(chosen), spacing_m

    def locate(self, points_m: Floats) -> Floats:
        tree, seeds, spacing_m = self._seeds
        pixels = np.full((len(points_m), 2), np.nan)
        finite = np.flatnonzero(np.isfinite(dot(points_m, points_m)))
        gap_m, seed = tree.query(points_m[finite], distance_upper_bound=spacing_m)
        pending, (row, column) = finite[gap_m < np.inf], seeds[seed[gap_m < np.inf]].T
        for _ in range(4):
            shift_px, on_plane = self._shift(points_m[pending], row, column)
            found = np.column_stack([column, row]) + shift_px
            length_px = np.maximum(np.abs(shift_px[:, 0]), np.abs(shift_px[:, 1]))
            near = on_plane & (length_px <= 1.5)
            pixels[pending[near]] = found[near]
            next_column, next_row = nearest_pixel(np.nan_to_num(found), self.mask.shape)
            moves = self.mask[next_row, next_column] & (length_px > 0.51)
            pending, row, column = pending[moves], next_row[moves], next_column[moves]
        return pixels

    def _shift(self, points_m: Floats, row: np.ndarray, column: np.ndarray) -> tuple[Floats, Mask]:
        """From pixels to points, along the tangent plane; and whether the points lie in it."""
        across, down = self.across_m[row, column], self.down_m[row, column]
        across, down = across.astype(float), down.astype(float)
        offset = points_m - self.points_m[row, column]
        with np.errstate(divide="ignore", invalid="ignore"):
            x, y = plane_shares(offset, across, down)
            off_plane_m2 = dot(offset, offset - x[:, None] * across - y[:, None] * down)
        return np.column_stack([x, y]), off_plane_m2 <= 4 * (dot(across, across) + dot(down, down))


def find_patches(points_m: Points) -> tuple[Patch, ...]:
    import cv2

    on_screen, broken = np.isfinite(points_m[..., 0]), breaks(points_m)
    count, labels = cv2.connectedComponents((on_screen & ~broken).view(np.uint8), connectivity=4)
    down, across = slopes(points_m)
    sizes = np.bincount(labels.ravel().astype(np.intp), minlength=count)[1:]
    patches = []
    for label in np.flatnonzero(sizes >= min(_MIN_PATCH_PIXELS, int(sizes.max(initial=0)))) + 1:
        mask = labels == label
        patches.append(MeasuredPatch(mask | (_grown(mask) & broken), points_m, down, across))
    return tuple(patches)


def slopes(points_m: Points) -> tuple[Points, Points]:
    """Metres per pixel, down and across. At an edge or a break, from the unbroken side alone."""
    found = []
    for axis in 0, 1:
        before, after = _steps(points_m, axis)
        before_m2, after_m2 = _squares(before)[..., None], _squares(after)[..., None]
        slope = np.where(before_m2 > _JUMP**2 * after_m2, after, (before + after) / 2)
        slope = np.where(after_m2 > _JUMP**2 * before_m2, before, slope)
        found.append(np.nan_to_num(slope))
    return found[0], found[1]


def breaks(points_m: Points) -> Mask:
    """Pixels whose neighbour lands far away: at the edge of a shadow, or of a viewport."""
    broken = np.zeros(points_m.shape[:2], bool)
    for axis in 0, 1:
        steps = np.diff(np.moveaxis(points_m, axis, 0), axis=0)
        squares = dot(steps, steps)
        # Two steps each way, since half precision makes neighbours share a coordinate.
        padded = np.pad(squares, [(2, 2), (0, 0)], constant_values=np.nan)
        usual = np.fmax(np.fmax(padded[:-4], padded[1:-3]), np.fmax(padded[3:-1], padded[4:]))
        jump = (squares > _JUMP**2 * usual) & (usual > 0)
        view = np.moveaxis(broken, axis, 0)
        view[:-1] |= jump
        view[1:] |= jump
    return broken


def _grown(mask: Mask) -> Mask:
    """By one pixel up, down and sideways."""
    grown = mask.copy()
    grown[1:] |= mask[:-1]
    grown[:-1] |= mask[1:]
    grown[:, 1:] |= mask[:, :-1]
    grown[:, :-1] |= mask[:, 1:]
    return grown


def outline(mask: Mask) -> Mask:
    """The mask's pixels that touch a pixel outside it, or the image's border."""
    return mask & _grown(~np.pad(mask, 1))[1:-1, 1:-1]


def _steps(points_m: Points, axis: int) -> tuple[Points, Points]:
    gap = np.float32(np.nan)
    steps = np.moveaxis(np.diff(points_m, axis=axis, prepend=gap, append=gap), axis, 0)
    return np.moveaxis(steps[:-1], 0, axis), np.moveaxis(steps[1:], 0, axis)


def _squares(steps: Points) -> Floats:
    """A missing step counts as endless."""
    return np.nan_to_num(dot(steps, steps), nan=np.inf, posinf=np.inf)


def nearest_pixel(pixels: Floats, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Columns and rows, kept inside an image of that shape."""
    column, row = _within(np.rint(pixels.T, order="C"), shape)
    return column, row


def _within(columns_and_rows: Floats, shape: tuple[int, ...]) -> NDArray[np.intp]:
    last = np.array([[shape[1] - 1], [shape[0] - 1]], float)
    return np.fmin(np.fmax(columns_and_rows, 0), last).astype(np.intp)


def surrounding_pixels(
    pixels: Floats, shape: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray, Floats]:
    """Columns, rows and bilinear shares, each (n, 4), of the pixels around points (n, 2)."""
    # NumPy is slow along a short last axis, so these are made as (4, n).
    corner = np.floor(pixels.T, order="C")
    (left, top), (right, bottom) = _within(corner, shape), _within(corner + 1, shape)
    x, y = beyond = pixels.T - corner
    not_x, not_y = 1 - beyond
    shares = np.array([not_x * not_y, x * not_y, not_x * y, x * y])
    return np.array([left, right, left, right]).T, np.array([top, top, bottom, bottom]).T, shares.T
