"""From paths of light to a point for every pixel, including those that no camera saw."""

from collections.abc import Iterable, Mapping

import cv2
import numpy as np

from freemovr.arrays import Floats
from freemovr.geometry.camera import CameraSystem
from freemovr.maps.patches import Mask, Points, nearest_pixel
from freemovr.projection import ProjectorMap
from freemovr.surfaces import Surface
from freemovr_calibration.projectors.paths import LightPath
from freemovr_calibration.scanning.reading import DecodedScan
from freemovr_calibration.scanning.sight_lines import pixels_in_view, screen_pixels

_MARGIN = 0.025
_MOST_UNJUDGED_SHARE = 0.2
"""Of the image's width: the band at the edge of what a camera sees, in which it reads nothing."""
_RIGID_PX = 3.0
"""With less warp than this, the optics are trusted far from any sample."""
_PIXELS_AT_ONCE = 2**15
_SHADOW_STEP_PX = 3


def distance_px(pixels: Floats, shape: tuple[int, ...]) -> np.ndarray:
    """From each pixel of an image to the nearest of these."""
    empty = np.ones(shape, np.uint8)
    empty[nearest_pixel(pixels, shape)[::-1]] = 0
    return cv2.distanceTransform(empty, cv2.DIST_L2, cv2.DIST_MASK_5)


def seen_pixels(paths: Iterable[LightPath], shape: tuple[int, ...]) -> Mask:
    pixels = np.concatenate([path.samples.projector_px for path in paths])
    return distance_px(pixels, shape) < _MARGIN * max(shape)


def unjudged_warnings(name: str, pixels: Floats, judged: Mask, on_screen: Mask) -> list[str]:
    """If much of a picture was seen at those pixels, but far from all that were judged."""
    seen, checked = (
        distance_px(each, on_screen.shape)[on_screen] < _MARGIN * max(on_screen.shape)
        for each in (pixels, pixels[judged])
    )
    if (share := (seen & ~checked).mean()) <= _MOST_UNJUDGED_SHARE:
        return []
    return [
        f"{share:.0%} of {name}'s picture was seen only from the screen's edge, so its error "
        "there is unknown. Add a view of that part with an extra camera."
    ]


def bake(points_m: Points, viewport: Mask, paths: list[LightPath], surface: Surface) -> None:
    """Fills the viewport's pixels. Each goes to the path that was seen nearest to it."""
    distances = np.stack([distance_px(p.samples.projector_px, viewport.shape) for p in paths])
    owner = distances.argmin(0)
    for index, path in enumerate(paths):
        own, sampled = viewport & (owner == index), path.samples.projector_px
        if len(paths) > 1 or np.abs(path.optics.warp_px(sampled)).max() > _RIGID_PX:
            own &= _around(sampled, viewport.shape)
        rows, columns = own.nonzero()
        for start in range(0, len(rows), _PIXELS_AT_ONCE):
            at = rows[start : start + _PIXELS_AT_ONCE], columns[start : start + _PIXELS_AT_ONCE]
            points_m[at] = path.optics.points_m(surface, np.column_stack(at[::-1]).astype(float))


def _around(pixels: Floats, shape: tuple[int, ...]) -> Mask:
    outside = np.ones(shape, np.uint8)
    cv2.fillConvexPoly(outside, cv2.convexHull(np.rint(pixels).astype(np.int32)), 0)
    return cv2.distanceTransform(outside, cv2.DIST_L2, cv2.DIST_MASK_5) < _MARGIN * max(shape)


def shadows(
    key: tuple[str, int], scan: DecodedScan, points_m: Points, views: CameraSystem, surface: Surface
) -> Mask:
    """Pixels of that display and viewport that something stops on their way to the screen.

    Darkness alone might be a strut in front of the camera. It is a shadow where the camera does
    see another projector's light, and no camera sees this one's.
    """
    step = _SHADOW_STEP_PX
    coarse = points_m[step // 2 :: step, step // 2 :: step]
    on = np.isfinite(coarse[..., 0])
    points, dark, clear = coarse[on].astype(float), *np.zeros((2, on.sum()), bool)
    for decoded in scan.viewports[key]:
        others = [d.clear for d in scan.all if d.view == decoded.view and d is not decoded]
        if not others:
            continue
        camera = views[decoded.view]
        pixels = screen_pixels(camera, views.water, points)
        column, row = nearest_pixel(pixels, decoded.dark.shape)
        inside = camera.contains(pixels)
        clear |= inside & decoded.clear[row, column]
        maybe = inside & (decoded.dark & np.any(others, 0))[row, column]
        dark[maybe] |= np.isfinite(
            pixels_in_view(camera, views.water, points[maybe], surface)[:, 0]
        )
    found = np.zeros(on.shape, np.uint8)
    found[on] = dark & ~clear
    for operation in cv2.MORPH_CLOSE, cv2.MORPH_OPEN:
        found = cv2.morphologyEx(found, operation, np.ones((3, 3))).astype(np.uint8)
    height, width = points_m.shape[:2]
    full = np.pad(found.repeat(step, 0).repeat(step, 1), (0, step), "edge")[:height, :width]
    return cv2.dilate(full, np.ones((4 * step + 1,) * 2)).view(bool) & np.isfinite(points_m[..., 0])


def give_up_shadows(
    maps: Mapping[str, ProjectorMap], shadowed: Mapping[str, Mask]
) -> dict[str, ProjectorMap]:
    """Only where other pixels light the same points, so that a mistake leaves no hole."""

    def without(name: str, pixels: Mask) -> ProjectorMap:
        one = maps[name]
        if not pixels.any():
            return one
        return ProjectorMap(np.where(pixels[..., None], np.nan, one.points_m), one.weight)

    bare = {name: without(name, shadowed[name]) for name in maps}
    result = {}
    for name, one in maps.items():
        points_m, covered = one.points_m[shadowed[name]].astype(float), shadowed[name].copy()
        if len(points_m):
            patches = [patch for other in bare.values() for patch in other.patches]
            lit = [np.isfinite(patch.locate(points_m)[:, 0]) for patch in patches]
            covered[shadowed[name]] = np.any(lit, 0)
        result[name] = without(name, covered)
    return result
