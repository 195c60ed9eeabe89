"""Where each view of a scan was taken from.

Tracking cameras are calibrated already. An extra camera, moved between views, is located each
time by AprilTags, or else by projector pixels that an earlier view has placed on the screen.
"""

from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import least_squares

from freemovr.arrays import Floats
from freemovr.errors import InputError, suggestion
from freemovr.formats.movies import open_movie
from freemovr.formats.movies.image_folder import image_files
from freemovr.geometry.camera import Camera, CameraSystem
from freemovr.geometry.refraction import Medium
from freemovr.geometry.triangulation import errors_px, is_seen, triangulate
from freemovr.rig import Rig
from freemovr.surfaces import Surface
from freemovr_calibration.common.outcome import Outcome
from freemovr_calibration.common.sampling import folds
from freemovr_calibration.lenses.files import Lenses
from freemovr_calibration.placing.survey import read_survey
from freemovr_calibration.placing.tag_finder import find_tags
from freemovr_calibration.scanning.folder import VIEWS_FOLDER
from freemovr_calibration.scanning.reading import DecodedScan, ExtraCamera
from freemovr_calibration.scanning.sight_lines import screen_pixels, screen_points
from freemovr_calibration.solving.camera_model import CameraModel
from freemovr_calibration.solving.resection import resect
from freemovr_calibration.solving.similarity import moved

_LEAST_TAGS, _LEAST_SHARED = 6, 200
_MOST_SHARED = 1000
_GATE_PX, _WORST_PX = 12.0, 1.0


def locate_views(
    scan: DecodedScan,
    rig: Rig,
    extra: ExtraCamera | None,
    surface: Surface | None,
    outcome: Outcome,
) -> CameraSystem:
    """Each view as a camera of its name. Without a `surface`, only tags can locate one."""
    fixed, sizes_px = rig.camera_system, {each.view: each.size_px for each in scan.all}
    for view in sizes_px.keys() & fixed.names:
        if sizes_px[view] != (fixed[view].width, fixed[view].height):
            raise InputError(
                f"{scan.folder}: {view}'s images are {sizes_px[view][0]} x {sizes_px[view][1]}, "
                f"but it is calibrated at {fixed[view].width} x {fixed[view].height}. Scan again."
            )
    located = {name: fixed[name] for name in sizes_px if name in fixed.names}
    pending = [name for name in sizes_px if name not in located]
    if pending and not extra:
        raise InputError(
            f"{scan.folder}: {pending[0]!r} is no calibrated camera. "
            f"{suggestion(pending[0], fixed.names)} For an extra camera, give --intrinsics."
        )
    if extra and pending:
        lenses, rows = Lenses([extra.lenses]), outcome.figures.setdefault("views", {})
        outcome.inputs += [path for path in extra if path]
        pairs = {view: _by_tags(scan.folder / VIEWS_FOLDER / view, rig, extra) for view in pending}
        while pending:
            for view in pending:
                if surface and not _LEAST_TAGS <= len(pairs[view][0]) < _LEAST_SHARED:
                    pairs[view] = _by_light(view, scan, located, fixed.water, surface)
            # Tags first, since each link of a chain adds error.
            view = max(
                pending, key=lambda v: (0 < len(pairs[v][0]) < _LEAST_SHARED, len(pairs[v][0]))
            )
            if len(pairs[view][0]) < _LEAST_TAGS:
                raise InputError(
                    f"{scan.folder}: nothing locates view {view}. Record it again with "
                    f"{_LEAST_TAGS} or more AprilTags in sight, which two tracking cameras see "
                    "too or which --survey lists."
                )
            (prior,) = lenses.priors([view.partition("@")[0]], [sizes_px[view]]).values()
            model = CameraModel.unposed(view, sizes_px[view], prior.pinned())
            located[view], error_px = _pose(model, *pairs[view], fixed.water)
            rows[view] = {"located_by": len(pairs[view][0]), "error_px": error_px}
            if not error_px < _WORST_PX:
                outcome.problems.append(
                    f"View {view} misses its landmarks by {error_px:.1f} px. Check that its zoom "
                    "and focus are as calibrated and that no tag has moved, and record it again."
                )
            pending.remove(view)
    return CameraSystem(tuple(located.values()), fixed.water)


def _tags_in(folder: Path) -> dict[str, dict[str, Floats]]:
    files = image_files(folder) if folder.is_dir() else []
    return {file.stem: find_tags(next(iter(open_movie(file)))[1]) for file in files}


def _rig_sightings(
    found: dict[str, dict[str, Floats]], rig: Rig, extra: ExtraCamera | None
) -> tuple[list[str], Floats, Floats]:
    """The tags' names, their pixels (cameras, tags, 2), and their surveyed places or NaN."""
    names = sorted({tag for tags in found.values() for tag in tags})
    survey = read_survey(extra.survey) if extra and extra.survey else {}
    pixels: list[Any] = [
        [found.get(camera, {}).get(tag, (np.nan,) * 2) for tag in names]
        for camera in rig.camera_system.names
    ]
    surveyed_m = np.reshape([survey.get(tag, (np.nan,) * 3) for tag in names], (-1, 3))
    return names, np.reshape(pixels, (len(pixels), -1, 2)), surveyed_m


def tags_seen_by_rig(
    scan: DecodedScan, rig: Rig, extra: ExtraCamera | None
) -> tuple[Floats, Floats]:
    """Those that can check the tracking cameras: pixels, and surveyed places or NaN."""
    found = [_tags_in(folder) for folder in sorted((scan.folder / VIEWS_FOLDER).glob("*"))]
    parts = [_rig_sightings(each, rig, extra) for each in found or [{}]]
    pixels = np.concatenate([part[1] for part in parts], 1)
    surveyed_m = np.concatenate([part[2] for part in parts])
    usable = is_seen(surveyed_m) | (is_seen(pixels).sum(0) >= 2)
    return pixels[:, usable], surveyed_m[usable]


def _by_tags(folder: Path, rig: Rig, extra: ExtraCamera) -> tuple[Floats, Floats]:
    found = _tags_in(folder)
    names, rig_px, surveyed_m = _rig_sightings(found, rig, extra)
    points_m = np.where(np.isfinite(surveyed_m), surveyed_m, _placed(rig.camera_system, rig_px))
    own = found.get(folder.name.partition("@")[0], {})
    pixels = np.reshape([own.get(tag, (np.nan,) * 2) for tag in names], (-1, 2))
    usable = is_seen(points_m) & is_seen(pixels)
    return points_m[usable][: _LEAST_SHARED - 1], pixels[usable][: _LEAST_SHARED - 1]


def _placed(system: CameraSystem, raw_px: Floats) -> Floats:
    """Without a camera that has been knocked, if the others agree far better without it."""

    def usual_px(pixels: Floats) -> float:
        errors = errors_px(system, pixels)
        return float(np.nanmean(errors)) if np.isfinite(errors).any() else np.inf

    left_out = np.eye(len(system), dtype=bool)[:, :, None, None]
    trials = np.where(left_out, np.nan, raw_px) if len(system) > 2 else [raw_px]
    best = min(trials, key=usual_px)
    return triangulate(system, best if usual_px(best) < usual_px(raw_px) / 3 else raw_px)


def _by_light(
    view: str, scan: DecodedScan, located: dict[str, Camera], water: Medium | None, surface: Surface
) -> tuple[Floats, Floats]:
    points_m, pixels = [np.empty((0, 3))], [np.empty((0, 2))]
    for decoded in scan.viewports.values():
        for own in (each.sightings for each in decoded if each.view == view):
            for other in (each for each in decoded if each.view in located):
                seen = other.sightings
                points_m.append(screen_points(located[other.view], water, surface, seen.camera_px))
                pixels.append(own.where_seen(seen.projector_px))
    points, found = np.concatenate(points_m), np.concatenate(pixels)
    rows = np.flatnonzero(is_seen(points) & is_seen(found))
    rows = rows[:: len(rows) // _MOST_SHARED + 1] if len(rows) >= _LEAST_SHARED else rows[:0]
    return points[rows], found[rows]


def _pose(
    model: CameraModel, points_m: Floats, raw_px: Floats, water: Medium | None
) -> tuple[Camera, float]:
    """With its usual miss on points that were left out."""
    rough = resect(model, points_m, raw_px, _GATE_PX)
    if rough is None or rough.mirrored:
        raise InputError(f"View {model.name} fits no place for its camera. Record it again.")
    start = rough.camera()

    def misses_px(move: Floats, rows: np.ndarray) -> Floats:
        found_px = screen_pixels(moved(start, move), water, points_m[rows], raw_px[rows])
        return (found_px - raw_px[rows]).ravel()

    def fit(rows: np.ndarray, guess: Floats) -> Floats:
        return least_squares(misses_px, guess, loss="soft_l1", f_scale=0.3, args=(rows,)).x

    best = fit(np.ones(len(points_m), bool), np.zeros(6))
    held_out = [misses_px(fit(~test, best), test) for test in folds(len(points_m), _LEAST_TAGS)]
    error_px = np.median(np.linalg.norm(np.concatenate(held_out).reshape(-1, 2), axis=1))
    return moved(start, best), float(error_px)
