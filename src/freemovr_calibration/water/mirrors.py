"""A light's mirror images in a tank's walls, which show walls that no camera looks through.

A pane gives two: one from its wet face, and one from its dry face, which at a glance reflects all
that reaches it. They lie a few millimetres apart, and may run together.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from freemovr.arrays import Floats
from freemovr.geometry.camera import Camera, CameraSystem
from freemovr.geometry.refraction import CONTACT_M, Tank, Wall
from freemovr.geometry.triangulation import is_seen
from freemovr_calibration.solving.matching import Matches
from freemovr_calibration.water.walls import RULER, is_surface, shifted

DOUBLING_M = 0.0005
"""How far off a wall may come out, if a blob is the brighter image alone and not both."""
_FAINTEST = 0.03
_BRIGHT = 0.3
_LEAST_IMAGES = 12
_ASIDE_PX = 1.5
_REACHES_M = (0.012, 0.004, 0.002)


class MirrorImages(NamedTuple):
    """From the wet face, and from the dry one."""

    raw_px: Floats
    """(2, points, 2). NaN where there is none."""
    shares: Floats
    """(2, points), of the light's own brightness."""
    wall_m: Floats
    """(points, 3): where the first is reflected."""


def mirror_images(camera: Camera, tank: Tank, place: int, points_m: Floats) -> MirrorImages:
    """In the wall at that place. Light that is reflected twice or more is left out."""
    wall, centre_m = tank.walls[place], camera.centre_m
    shape = 2, len(points_m)
    found = MirrorImages(np.full((*shape, 2), np.nan), np.zeros(shape), np.nan * points_m)
    indices = [tank.index, *(layer.refractive_index for layer in wall.layers), 1.0]
    for window, other in enumerate(tank.walls):
        if window == place or other.beyond_m(centre_m) <= other.thickness_m:
            continue
        way = tank.passage(mirrored_m := wall.mirrored(points_m), centre_m, through=window)
        rows = np.flatnonzero((way.wall == window) & (tank.outside_m(way.wet_face_m) < CONTACT_M))
        back = tank.leave(way.wet_face_m[rows], -way.wet_way[rows])
        rows = rows[back.wall == place]
        found.wall_m[rows] = back.wet_face_m[back.wall == place]
        cosines = np.abs(way.wet_way[rows] @ wall.normal)
        sines = tank.index * np.sqrt(1 - cosines**2)
        found.raw_px[0, rows] = camera.project(way.dry_face_m[rows])
        found.shares[0, rows] = first = _reflected(sines, *indices[:2])
        if not wall.layers or min(indices[1:-1]) <= tank.index:
            continue
        found.shares[1, rows] = (1 - first) ** 2 * _reflected(sines, *indices[-2:])
        for _ in range(3):
            # Crossing the glass and back, it gets as far along as by way of a mirror this deep.
            sines = tank.index * np.sqrt(1 - cosines**2)
            deep_m = sum(
                m * tank.index * cosines / np.sqrt(n**2 - sines**2) for m, n in wall.layers
            )
            deeper_m = mirrored_m[rows] + 2 * np.outer(deep_m, wall.normal)
            way = tank.passage(deeper_m, centre_m, through=window)
            cosines = np.abs(way.wet_way @ wall.normal)
        found.raw_px[1, rows] = camera.project(way.dry_face_m)
    found.raw_px[found.shares < _FAINTEST] = np.nan
    return found


def _reflected(sines: Floats, before: float, after: float) -> Floats:
    """Fresnel's share of unpolarised light. `sines` are of its angles, times the index."""
    a, b = (np.sqrt(index**2 - sines**2 + 0j) for index in (before, after))
    pairs = (a, b), (a * after**2, b * before**2)
    return np.mean([np.abs((c - d) / (c + d)) ** 2 for c, d in pairs], 0)


def mirror_wall(
    system: CameraSystem, tank: Tank, place: int, lights: Matches, blobs_px: Floats, near_m: Floats
) -> tuple[Wall, Floats] | None:
    """That wall and its standard errors, from the blobs of the frames that have these lights.

    None unless half of the images predict the other half.
    """
    others_px = np.where(
        (blobs_px == lights.raw_px[:, :, None]).all(-1)[..., None], np.nan, blobs_px
    )
    wall = tank.walls[place]
    prior = RULER * (1, 0, 0) if is_surface(wall) else RULER
    for reach_m in _REACHES_M:
        tank = Tank((*tank.walls[:place], wall, *tank.walls[place + 1 :]), tank.index)
        views = zip(system, others_px, strict=True)
        parts = [_gaps(camera, tank, place, lights.points_m, own, reach_m) for camera, own in views]
        gaps_m, spots_m = map(np.concatenate, zip(*parts, strict=True))
        if (found := np.isfinite(gaps_m)).sum() < _LEAST_IMAGES:
            return None
        gaps_m, spots_m = gaps_m[found], spots_m[found]
        nudged = (shifted(wall, 1e-6 * move, near_m) for move in np.eye(3))
        slopes = np.column_stack([wall.beyond_m(spots_m) - w.beyond_m(spots_m) for w in nudged])
        slopes /= 1e-6
        move, spread = _fit(slopes, gaps_m, prior)
        wall = shifted(wall, move, near_m)
    misses_m = gaps_m[1::2] - slopes[1::2] @ _fit(slopes[::2], gaps_m[::2], prior)[0]
    if found.mean() < 0.3 or np.median(np.abs(misses_m)) > DOUBLING_M:
        return None
    return wall, np.hypot(spread, DOUBLING_M / np.r_[1, np.ptp(slopes[:, 1:], axis=0) + 1e-3])


def _gaps(
    camera: Camera, tank: Tank, place: int, points_m: Floats, blobs_px: Floats, reach_m: float
) -> tuple[Floats, Floats]:
    """For each bright image that is due: how much farther out its blob puts the wall, or NaN;
    and where on the wall that is."""
    wall = tank.walls[place]
    images = mirror_images(camera, tank, place, points_m)
    shares = np.where(is_seen(images.raw_px), images.shares, 0)
    due = np.flatnonzero((shares.sum(0) > _BRIGHT) & camera.contains(np.fmax(*images.raw_px)))
    weights = (shares[:, due] / shares[:, due].sum(0))[..., None]
    offsets_px = blobs_px[due] - np.nansum(images.raw_px[:, due] * weights, 0)[:, None]
    # The image moves twice as far as the wall, and the way that the light itself would.
    lights_m = points_m[due]
    steps_px = np.subtract(
        *camera.project([lights_m + 2e-6 * np.array(wall.normal), lights_m], tank)
    )
    ratios = (offsets_px @ (1, 1j)) / (steps_px @ (1, 1j) / 1e-6)[:, None]
    aside_px = np.abs(ratios.imag) * np.linalg.norm(steps_px / 1e-6, axis=1)[:, None]
    fitting = (np.abs(ratios.real) < reach_m) & (aside_px < _ASIDE_PX)
    strongest = ratios.real[np.arange(len(due)), fitting.argmax(1)]
    return np.where(fitting.any(1), strongest, np.nan), images.wall_m[due]


def _fit(slopes: Floats, gaps_m: Floats, prior: Floats) -> tuple[Floats, Floats]:
    def misses(x: Floats) -> Floats:
        return np.r_[(slopes @ (x * prior) - gaps_m) / DOUBLING_M, x]

    found = least_squares(misses, np.r_[np.median(gaps_m) / prior[0], 0, 0], loss="soft_l1")
    return found.x * prior, np.sqrt(np.diag(np.linalg.pinv(found.jac.T @ found.jac))) * prior
