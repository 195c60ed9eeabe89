"""Maps of projectors that are modelled as pinhole cameras, with their viewports and mirrors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from freemovr.arrays import Floats, unit
from freemovr.errors import InputError
from freemovr.geometry.camera import Camera
from freemovr.maps.patches import Mask, PinholePatch
from freemovr.maps.projector_map import ProjectorMap, check_size
from freemovr.surfaces import RectangleSurface, Surface

_ROWS_AT_ONCE = 32
"""Few enough for the intermediate arrays to stay in the processor's cache."""


@dataclass(frozen=True, eq=False)
class Viewport:
    """A part of a projector's image that takes one path to the screen."""

    projector: Camera
    """As the screen sees it: behind any mirrors."""
    polygon_px: Sequence[tuple[float, float]] = ()
    """Corners as (column, row). The whole image if empty."""

    def reflected(self, point_m: ArrayLike, normal: ArrayLike) -> "Viewport":
        """The same viewport after a flat mirror."""
        across = unit(normal)
        reflection = np.eye(4)
        reflection[:3, :3] -= 2 * np.outer(across, across)
        reflection[:3, 3] = 2 * (across @ np.asarray(point_m, float)) * across
        matrix = self.projector.matrix @ reflection
        return replace(self, projector=replace(self.projector, matrix=matrix))


def pinhole_map(
    surface: Surface, viewports: Sequence[Viewport], *, may_turn: bool = True
) -> ProjectorMap:
    """At full weight. Where viewports share a pixel, the later one has it."""
    sizes = {(viewport.projector.width, viewport.projector.height) for viewport in viewports}
    if len(sizes) != 1:
        raise InputError(f"One projector's viewports need one image size, not {sorted(sizes)}.")
    width, height = sizes.pop()
    check_size(width, height, f"Projector {viewports[0].projector.name!r}")
    points_m = np.full((height, width, 3), np.nan, np.float32)
    free, patches = np.ones((height, width), bool), []
    for viewport in reversed(viewports):
        pixels = polygon_mask(viewport.polygon_px, width, height) & free
        free &= ~pixels
        projector = viewport.projector
        # Many files give a camera's matrix an arbitrary sign. As in the original, a projector
        # that sees nothing of the screen is turned round.
        for _ in range(1 + may_turn):
            _cast(projector, surface, pixels, points_m)
            if (lit := pixels & np.isfinite(points_m[..., 0])).any():
                break
            projector = replace(projector, matrix=-projector.matrix)
        else:
            raise InputError(
                f"No pixel of projector {projector.name!r} reaches the screen. Check the screen's "
                "size and place, the projector's aim, and the viewport's corners and mirrors."
            )
        patches.append(PinholePatch(lit, projector, surface, pixels))
    return ProjectorMap(points_m, np.ones((height, width), np.float32), known_patches=(*patches,))


def monitor_map(name: str, picture: RectangleSurface, width: int, height: int) -> ProjectorMap:
    """A flat panel is the same as a projector whose image just fills it."""
    # The first pixel's centre, and those of its neighbours to the right and below.
    pixels = np.array([(0.5, 0.5), (1.5, 0.5), (0.5, 1.5)]) / (width, -height) + (0, 1)
    first_m, *next_m = picture.points_m(pixels)
    centre_m = picture.points_m((0.5, 0.5)) + picture.normals(first_m)
    inverse = np.linalg.inv(np.column_stack([*(next_m - first_m), first_m - centre_m]))
    model = Camera(name, width, height, np.column_stack([inverse, -inverse @ centre_m]))
    return pinhole_map(picture, [Viewport(model)])


def polygon_mask(polygon_px: Sequence[tuple[float, float]], width: int, height: int) -> Mask:
    """The pixels whose centres are inside, by the even-odd rule.

    Top and left edges are inside and the others outside, so neighbours share no pixel.
    """
    if not len(polygon_px):
        return np.ones((height, width), bool)
    inside = np.zeros((height, width), bool)
    corners: Floats = np.asarray(polygon_px, float)
    for (x0, y0), (x1, y1) in zip(corners, np.roll(corners, -1, 0), strict=True):
        rows = np.flatnonzero((y0 > np.arange(height)) != (y1 > np.arange(height)))
        inside[rows] ^= np.arange(width) < (x0 + (rows - y0) * (x1 - x0) / (y1 - y0))[:, None]
    return inside


def _cast(projector: Camera, surface: Surface, pixels: Mask, points_m: np.ndarray) -> None:
    lens = projector.distortion
    if lens and not any((lens.k1, lens.k2, lens.k3, lens.p1, lens.p2)):
        projector = replace(projector, distortion=None)
    for top in range(0, projector.height, _ROWS_AT_ONCE):
        columns = np.flatnonzero(pixels[top : top + _ROWS_AT_ONCE].any(0))
        if len(columns):
            block = np.s_[
                top : min(top + _ROWS_AT_ONCE, projector.height), columns[0] : columns[-1] + 1
            ]
            rays = projector.rays(np.moveaxis(np.mgrid[block][::-1], 0, -1))
            hits_m = surface.intersect(projector.centre_m, rays)
            np.copyto(points_m[block], hits_m, "same_kind", where=pixels[block][..., None])
