"""How well a camera sees an animal at each of some places, and how well several locate it."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from freemovr.arrays import Floats, unit
from freemovr.eye.screen import screen_of
from freemovr.geometry.camera import Camera
from freemovr.rig import Rig
from freemovr.rig.nominal import NominalCamera
from freemovr_calibration.scanning.sight_lines import pixels_in_view

ASSUMED_PIXEL_M, ASSUMED_F_NUMBER, ASSUMED_EXPOSURE_S = 4.8e-6, 4.0, 0.001
LEAST_PX = 1.0
"""A shorter animal is too faint to find."""
_NOISE_PX = 0.1
_SHAPE_BODIES = 0.01
"""However large the image, its centre wanders over the body by about this much."""
_SHARP_PX = 2.0
_PAIRS = np.triu_indices(3)


class Optics(NamedTuple):
    pixel_m: float
    f_number: float
    focus_m: float
    exposure_s: float


def optics_of(
    rig: Rig, camera: Camera, sheet: NominalCamera | None = None
) -> tuple[Optics, list[str]]:
    """With the names of the keys whose values had to be assumed."""
    sheet = sheet or rig.cameras.nominal.get(camera.name)
    sources = rig.cameras.devices.get(camera.name), sheet, rig.simulation
    given = {
        "pixel_um": sheet.pixel_m if sheet else None,
        "f_number": sheet.f_number if sheet else None,
        "exposure_s": next((each.exposure_s for each in sources if each and each.exposure_s), None),
    }
    aim_m = sheet.aim_m if sheet else rig.arena.centre_m
    optics = Optics(
        given["pixel_um"] or ASSUMED_PIXEL_M,
        given["f_number"] or ASSUMED_F_NUMBER,
        (sheet.focus_m if sheet else None) or math.dist(camera.centre_m, aim_m),
        given["exposure_s"] or ASSUMED_EXPOSURE_S,
    )
    return optics, [key for key, value in given.items() if not value]


class Approach(NamedTuple):
    """The light from each place to one position of a camera, whatever its aim and lens."""

    apparent_m: Floats
    """Where the place seems to be, through any water."""
    ways: Floats
    """The light's direction at the place."""
    clear: NDArray[np.bool_]
    """Whether no screen or obstacle is in the way."""

    @classmethod
    def to(cls, rig: Rig, position_m: Floats, places_m: Floats) -> "Approach":
        screen, ways, out_m = screen_of(rig), unit(position_m - places_m), places_m
        apparent_m, clear = places_m, np.ones(len(places_m), bool)
        if water := rig.camera_system.water:
            wet = water.holds(places_m)[:, None]
            path = water.passage(places_m, position_m)
            ways, out_m = (
                np.where(wet, path.wet_way, ways),
                np.where(wet, path.dry_face_m, places_m),
            )
            inside_m = np.linalg.norm(out_m - places_m, axis=1, keepdims=True)
            apparent_m = np.where(wet, out_m - path.dry_way * inside_m / water.index, places_m)
            clear &= ~(screen.reach(places_m, ways) < 1.001 * inside_m[:, 0])
        clear &= ~(screen.reach(position_m, out_m - position_m) < 0.995)
        for box in rig.simulation.obstacles:
            clear &= ~(box.reach(position_m, out_m - position_m) < 1)
        return cls(apparent_m, ways, clear)


class View(NamedTuple):
    """One camera's, with a value for each place."""

    seen: NDArray[np.bool_]
    px_per_m: Floats
    defocus_px: Floats
    """The width of a point's blurred image."""
    information: Floats
    """(6, places): the upper triangle of the inverse covariance that it adds, in 1/m²."""

    @classmethod
    def of(cls, camera: Camera, optics: Optics, approach: Approach, body_m: float) -> "View":
        depths_m, focal_px = camera.depth_m(approach.apparent_m).clip(1e-6), camera.focal_px
        px_per_m, focal_m = focal_px / depths_m, focal_px * optics.pixel_m
        # A thin lens: its aperture, times how far the image lies from the sensor.
        misfocus = np.abs(depths_m - optics.focus_m) / max(optics.focus_m - focal_m, 1e-6)
        defocus_px = focal_m / optics.f_number * misfocus * px_per_m
        seen = approach.clear & np.isfinite(pixels_in_view(camera, None, approach.apparent_m)[:, 0])
        seen &= (depths_m > 1e-6) & (body_m * px_per_m >= np.hypot(LEAST_PX, defocus_px / 3))
        noise_m = _NOISE_PX * np.hypot(1, defocus_px / _SHARP_PX) / px_per_m
        weights = seen / (noise_m**2 + (_SHAPE_BODIES * body_m) ** 2)
        rows, columns = _PAIRS
        across = (rows == columns)[:, None] - approach.ways.T[rows] * approach.ways.T[columns]
        return cls(seen, px_per_m, defocus_px, weights * across)


def errors_m(information: Floats, views: NDArray[np.integer], rig: Rig) -> Floats:
    """The RMS error of a point from summed `information` (6, ...). Infinite with too few views."""
    xx, xy, xz, yy, yz, zz = information
    level = xx * yy - xy * xy
    with np.errstate(all="ignore"):
        if rig.tracker.plane_z_m is None:
            upright = yy * zz - yz * yz
            whole = xx * upright - xy * (xy * zz - yz * xz) + xz * (xy * yz - yy * xz)
            variances = (upright + xx * zz - xz * xz + level) / whole
        else:
            variances = (xx + yy) / level
        return np.where((views >= least_views(rig)) & (variances > 0), np.sqrt(variances), np.inf)


def least_views(rig: Rig) -> int:
    return rig.tracker.min_cameras or (2 if rig.tracker.plane_z_m is None else 1)


def grid(rig: Rig, layers: int, per_layer: int) -> tuple[Floats, Floats]:
    """The middles of the cells that lie in the arena, and a cell's size."""
    arena, plane_m = rig.arena, rig.tracker.plane_z_m
    side_m = math.sqrt(arena.size_m[:2].prod() / per_layer)
    flat = plane_m is not None or not arena.size_m[2]
    counts = np.r_[np.ceil(arena.size_m[:2] / side_m), 1 if flat else layers].astype(int)
    cell_m = arena.size_m / counts
    places_m = arena.lower_m + (np.indices(counts).reshape(3, -1).T + 0.5) * cell_m
    places_m = places_m[arena.clearance_m(places_m) > 0]
    if plane_m is not None:
        places_m[:, 2] = plane_m
    return places_m, cell_m
