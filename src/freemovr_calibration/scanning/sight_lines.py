"""Between a camera's pixels and the screen, through any water and glass."""

import numpy as np

from freemovr.arrays import Floats
from freemovr.geometry.camera import Camera
from freemovr.geometry.refraction import CONTACT_M, Medium, Tank
from freemovr.surfaces import Surface

_MOST_ROUNDS = 200
_SETTLED_M = 1e-10


def screen_points(camera: Camera, water: Medium | None, surface: Surface, raw_px: Floats) -> Floats:
    """(n, 3), with NaN for pixels that miss the screen."""
    rays = camera.rays(raw_px)
    points_m = surface.intersect(camera.centre_m, rays)
    if isinstance(water, Tank):
        entry_m, ways = _entering(camera, water, rays, points_m)
        wet = np.isfinite(entry_m[:, 0])
        points_m[wet] = water.first_hits(surface.reach, entry_m[wet], ways[wet])
        points_m[water.outside_m(entry_m) > CONTACT_M] = np.nan  # by the edge of another pane
    elif water := _seen_by(camera, water):
        wet = (rays[:, 2] < 0) & ~(points_m[:, 2] >= water.height_m)
        points_m[wet] = surface.intersect(*water.bend(camera.centre_m, rays[wet]))
    return points_m


def screen_pixels(
    camera: Camera, water: Medium | None, points_m: Floats, near_px: Floats | None = None
) -> Floats:
    """Raw pixels (n, 2) of points that may lie beyond a tank, and be seen through two walls.

    Such a point can show in several places. `near_px` says which is meant.
    """
    return camera.project(_apparent(camera, water, points_m, near_px))


def pixels_in_view(
    camera: Camera, water: Medium | None, points_m: Floats, surface: Surface | None = None
) -> Floats:
    """Raw pixels (n, 2), with NaN for points that are out of the picture or behind the screen."""
    apparent_m = _apparent(camera, water, points_m)
    pixels = camera.project(apparent_m)
    seen = camera.contains(pixels)
    offsets_m = apparent_m[seen] - camera.centre_m
    # Far outside the field of view, a lens polynomial folds points back into the image.
    along_m = np.einsum("ni,ni->n", camera.rays(pixels[seen]), offsets_m)
    true = along_m > 0.9999 * np.linalg.norm(offsets_m, axis=1)
    if surface:
        true &= ~(surface.reach(camera.centre_m, offsets_m) < 0.995)
    seen[seen] = true
    if surface and isinstance(water, Tank):
        dry = seen & (water.outside_m(points_m) > CONTACT_M)
        found_m = screen_points(camera, water, surface, pixels[dry])
        seen[dry] = np.linalg.norm(found_m - points_m[dry], axis=1) < 10 * CONTACT_M
    return np.where(seen[:, None], pixels, np.nan)


def _seen_by(camera: Camera, water: Medium | None) -> Medium | None:
    """A camera below an endless surface looks at the outside of the screen, through air alone."""
    return water if water and camera.centre_m[2] > water.height_m else None


def _entering(camera: Camera, tank: Tank, rays: Floats, ends_m: Floats) -> tuple[Floats, Floats]:
    """As `bend`, with NaN too for a ray that ends before it gets there."""
    entry_m, ways = tank.bend(camera.centre_m, rays)
    entry_at, end_at = (np.linalg.norm(p - camera.centre_m, axis=1) for p in (entry_m, ends_m))
    entry_m[end_at < entry_at] = np.nan
    return entry_m, ways


def _apparent(
    camera: Camera, water: Medium | None, points_m: Floats, near_px: Floats | None = None
) -> Floats:
    centre_m = camera.centre_m
    if not isinstance(water, Tank):
        water = _seen_by(camera, water)
        return water.apparent_points(centre_m, points_m) if water else points_m
    apparent_m, wet = np.array(points_m, float), water.outside_m(points_m) < CONTACT_M
    apparent_m[wet] = water.apparent_points(centre_m, points_m[wet])
    offsets_m = points_m - centre_m
    straight = offsets_m / np.linalg.norm(offsets_m, axis=1, keepdims=True)
    rays = straight if near_px is None else camera.rays(near_px)
    entry_m = _entering(camera, water, rays, points_m)[0]
    bent = np.isfinite(entry_m[:, 0]) & (~wet | (near_px is not None))
    windows = np.abs([wall.beyond_m(entry_m) for wall in water.walls]).argmin(0)
    for window in np.unique(windows[bent]).tolist():
        rows = np.flatnonzero(bent & (windows == window))
        # Light takes the quickest way, so each of its two crossings is put right in turn.
        for _ in range(_MOST_ROUNDS):
            exit_m = water.passage(entry_m[rows], points_m[rows]).wet_face_m
            inward = water.passage(exit_m, centre_m, through=window)
            moving = np.abs(inward.wet_face_m - entry_m[rows]).max(1) > _SETTLED_M
            entry_m[rows], apparent_m[rows] = inward.wet_face_m, inward.dry_face_m
            if not len(rows := rows[moving]):
                break
    return apparent_m
