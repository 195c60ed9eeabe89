"""Between a camera's pixels and the screen, through any water."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from freemovr.arrays import Floats
from freemovr.geometry.camera import Camera
from freemovr.geometry.refraction import Medium
from freemovr.surfaces import Surface


def water_seen_by(camera: Camera, water: Medium | None) -> Medium | None:
    """A camera below the surface looks at the outside of the screen, through air alone."""
    return water if water and camera.centre_m[2] > water.height_m else None


def screen_points(camera: Camera, water: Medium | None, surface: Surface, raw_px: Floats) -> Floats:
    """(n, 3), with NaN for pixels that miss the screen."""
    rays = camera.rays(raw_px)
    points_m = surface.intersect(camera.centre_m, rays)
    if water := water_seen_by(camera, water):
        wet = (rays[:, 2] < 0) & ~(points_m[:, 2] >= water.height_m)
        points_m[wet] = surface.intersect(*water.bend(camera.centre_m, rays[wet]))
    return points_m


def pixels_in_view(
    camera: Camera, water: Medium | None, points_m: Floats, surface: Surface | None = None
) -> Floats:
    """Raw pixels (n, 2), with NaN for points that are out of the picture or behind the screen."""
    if water := water_seen_by(camera, water):
        points_m = water.apparent_points(camera.centre_m, points_m)
    pixels = camera.project(points_m)
    seen = camera.contains(pixels)
    offsets_m = points_m[seen] - camera.centre_m
    # Far outside the field of view, a lens polynomial folds points back into the image.
    along_m = np.einsum("ni,ni->n", camera.rays(pixels[seen]), offsets_m)
    true = along_m > 0.9999 * np.linalg.norm(offsets_m, axis=1)
    if surface:
        true &= ~(surface.reach(camera.centre_m, offsets_m) < 0.995)
    seen[seen] = true
    return np.where(seen[:, None], pixels, np.nan)


def moved(camera: Camera, move: Floats) -> Camera:
    """Turned about its centre by the rotation vector `move[:3]`, and carried by `move[3:]`."""
    block = camera.matrix[:, :3] @ Rotation.from_rotvec(-move[:3]).as_matrix()
    return replace(camera, matrix=np.column_stack([block, -block @ (camera.centre_m + move[3:])]))
