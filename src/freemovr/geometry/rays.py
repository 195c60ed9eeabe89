"""Where sight lines meet, bent by any water. Every triangulation starts here."""

import numpy as np
from numpy.typing import ArrayLike

from freemovr.arrays import Floats
from freemovr.geometry.refraction import Medium


def meeting_points(water: Medium | None, origins_m: Floats, rays: Floats) -> Floats:
    """The points nearest to unit sight lines (lines, points, 3); NaN with under two lines."""
    points = _nearest(origins_m, rays)
    if water:
        with np.errstate(all="ignore"):
            bent_m = _nearest(*water.bend(origins_m, rays))
        points = np.where(water.holds(bent_m)[:, None], bent_m, points)
    return points


def plane_points(water: Medium | None, origins_m: Floats, rays: Floats, z_m: ArrayLike) -> Floats:
    """Where sight lines (points, 3) meet the level plane at a height, or at one for each."""
    heights_m = np.reshape(z_m, (-1, 1))
    with np.errstate(all="ignore"):
        if water:
            wet, bent = heights_m < water.height_m, water.bend(origins_m, rays)
            origins_m, rays = np.where(wet, bent[0], origins_m), np.where(wet, bent[1], rays)
        return origins_m + (heights_m - origins_m[..., 2:]) / rays[:, 2:] * rays


def _nearest(origins_m: Floats, rays: Floats) -> Floats:
    seen = np.isfinite(rays[..., 0])
    rays, origins = np.where(seen[..., None], rays, 0), np.where(seen[..., None], origins_m, 0)
    count = seen.sum(0)
    normal = (count + 1e-12)[:, None, None] * np.eye(3) - np.einsum("cni,cnj->nij", rays, rays)
    across = origins - rays * np.einsum("cni,cni->cn", rays, origins)[..., None]
    points = np.linalg.solve(normal, across.sum(0)[..., None])[..., 0]
    return np.where(count[:, None] > 1, points, np.nan)
