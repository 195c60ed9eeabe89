"""`calibrate pinhole`: a pinhole model for each viewport, from a few points matched by eye."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from scipy.optimize import least_squares

from freemovr.arrays import Floats
from freemovr.errors import InputError
from freemovr.formats.camera_values import lens_coefficients, lens_matrix
from freemovr.formats.cameras import write_cameras
from freemovr.formats.p2g import write_p2g
from freemovr.formats.point_map import write_point_map
from freemovr.geometry.camera import Camera, CameraSystem, Distortion
from freemovr.projection import Viewport, pinhole_map
from freemovr.surfaces import Surface
from freemovr_calibration.common.outcome import Outcome
from freemovr_calibration.common.pictures import new_figure, plain
from freemovr_calibration.common.sampling import folds
from freemovr_calibration.projectors.correspondences import Correspondences, MatchedPoints
from freemovr_calibration.projectors.optics import fit_optics, is_flat
from freemovr_calibration.solving.similarity import is_mirrored, moved

SUFFIXES = (".xml", ".npz", ".exr")
_LEAST_BOARDS = 3
_MOST_FOLDS = 12
_USUAL_LIMIT = 0.02
"""Of the image's width."""
_GOOD_PX = 3.0

Fit = Callable[[Floats, Floats], Camera]


@dataclass(frozen=True)
class PinholeModels:
    viewports: list[Viewport]
    surface: Surface | None

    def write(self, path: Path) -> list[str]:
        """The models themselves, or a map of every pixel, as the suffix says."""
        if path.suffix.lower() == ".xml":
            return write_cameras(CameraSystem(tuple(v.projector for v in self.viewports)), path)
        assert self.surface
        baked = pinhole_map(self.surface, self.viewports)
        if path.suffix.lower() == ".exr":
            write_p2g(path, baked, self.surface)
        else:
            polygons = [each.polygon_px for each in self.viewports if len(each.polygon_px)]
            write_point_map(path, baked, evidence={"viewports": polygons})
        return []


def calibrate_pinhole(
    found: Correspondences, source: Path, limit_px: float | None = None
) -> tuple[Outcome, PinholeModels]:
    if found.size_px is None:
        raise InputError(f"{source}: give the projector's size with --size, or its rig with --rig.")
    outcome, size_px = Outcome("pinhole", [source]), found.size_px
    lens = _lens(found.boards, size_px, outcome)
    rows, viewports, shown = outcome.figures.setdefault("viewports", {}), [], {}
    for name, matches in found.viewports.items():
        if not matches.names and any(each.names for each in found.viewports.values()):
            outcome.warnings.append(f"Viewport {name} has no points, and stays dark.")
            continue
        least = 5 if lens or (len(matches.names) > 2 and is_flat(matches.points_m)) else 7
        if len(matches.names) < least:
            raise InputError(
                f"{source}: viewport {name} has {len(matches.names)} points. It takes {least} to "
                "fit a model and check it, and 12 or more, well spread, to do it well."
            )
        try:
            model, held_out_px = _best(matches, size_px, lens)
        except (cv2.error, InputError, np.linalg.LinAlgError, ValueError):
            raise InputError(
                f"{source}: the points of viewport {name} fit no projector. Spread them over its "
                "picture, not along a line."
            ) from None
        rays_m = matches.points_m - model.centre_m
        if found.surface and np.mean(found.surface.reach(model.centre_m, rays_m) < 0.9) > 0.5:
            outcome.warnings.append(
                f"The screen itself hides most points of viewport {name} from its model. "
                "Check its `mirror` setting."
            )
        model = replace(model, name=name)
        viewports.append(Viewport(model, matches.polygon_px))
        limit = limit_px or _USUAL_LIMIT * size_px[0]
        rows[name] = _judge(matches, model, held_out_px, limit, outcome)
        shown[name] = matches, held_out_px
    outcome.pictures["points"] = _picture(shown)
    return outcome, PinholeModels(viewports, found.surface)


def _lens(
    boards: list[tuple[Floats, Floats]], size_px: tuple[int, int], outcome: Outcome
) -> Distortion | None:
    if len(boards) < _LEAST_BOARDS:
        if boards:
            outcome.warnings.append(f"Under {_LEAST_BOARDS} checkerboards are of no use.")
        return None
    corners, pixels = ([b[side].astype(np.float32) for b in boards] for side in (0, 1))
    none: Any = None
    try:
        rms_px, matrix, terms, _, _ = cv2.calibrateCamera(
            corners, pixels, size_px, none, none, flags=cv2.CALIB_FIX_K3
        )
    except cv2.error:
        raise InputError("The checkerboards fit no lens. Hold them at several slants.") from None
    (fx, _, cx), (_, fy, cy), _ = matrix.tolist()
    lens = Distortion(fx, fy, cx, cy, *terms.ravel().tolist())
    figures = {"fx": fx, "fy": fy, "cx": cx, "cy": cy, "k1": lens.k1, "rms_px": rms_px}
    outcome.figures["lens"] = figures
    return lens


def _best(
    matches: MatchedPoints, size_px: tuple[int, int], lens: Distortion | None
) -> tuple[Camera, Floats]:
    """The model that best predicts points left out of its fit, and those predictions."""
    points_m, pixels = matches.points_m, matches.pixels
    fits: list[Fit] = [partial(_general, size_px)]
    if lens:
        fits = [partial(_posed, size_px, lens, bool(matches.mirrored))]
    elif not is_flat(points_m):
        fits.append(partial(_with_square_pixels, size_px))
    trials = []
    for fit in fits:
        predicted = np.empty_like(pixels)
        for rows in folds(len(pixels), _MOST_FOLDS):
            predicted[rows] = fit(points_m[~rows], pixels[~rows]).project(points_m[rows])
        trials.append((np.median(np.linalg.norm(predicted - pixels, axis=1)), fit, predicted))
    _, fit, predicted = min(trials, key=lambda trial: trial[0])
    return fit(points_m, pixels), predicted


def _general(size_px: tuple[int, int], points_m: Floats, pixels: Floats) -> Camera:
    return fit_optics(size_px, pixels, points_m, np.ones(len(pixels)), lens=False).pinhole


def _with_square_pixels(size_px: tuple[int, int], points_m: Floats, pixels: Floats) -> Camera:
    """Two numbers fewer than a general matrix, which tells with few points."""
    general = _general(size_px, points_m, pixels)
    inner = general.matrix[:, :3] / np.linalg.norm(general.matrix[2, :3])
    cx, cy = inner[:2] @ inner[2]
    focal_px = np.linalg.norm(np.cross(inner[:2], inner[2]), axis=1).mean()
    mirrored = is_mirrored(general)
    start = _posed(size_px, Distortion(focal_px, focal_px, cx, cy), mirrored, points_m, pixels)

    def changed(values: Floats) -> Camera:
        zoom, across, down = np.exp(values[6]), focal_px * values[7], focal_px * values[8]
        matrix = np.array([[zoom, 0, across], [0, zoom, down], [0, 0, 1]]) @ start.matrix
        return moved(Camera("projector", *size_px, matrix), values[:6])

    def misses_px(values: Floats) -> Floats:
        return (changed(values).project(points_m) - pixels).ravel()

    best = least_squares(misses_px, np.zeros(9), loss="soft_l1", f_scale=_GOOD_PX, max_nfev=30)
    return changed(best.x)


def _posed(
    size_px: tuple[int, int], lens: Distortion, mirrored: bool, points_m: Floats, pixels: Floats
) -> Camera:
    """A mirror turns the world over, and leaves the lens as it is."""
    mirror = np.diag([-1.0 if mirrored else 1, 1, 1])
    data = points_m @ mirror, pixels, lens_matrix(lens), np.array(lens_coefficients(lens))
    _, turn, step = cv2.solvePnP(*data, flags=cv2.SOLVEPNP_SQPNP)
    turn, step = cv2.solvePnPRefineLM(*data, turn, step)
    pose = np.column_stack([cv2.Rodrigues(turn)[0] @ mirror, step])
    return Camera("projector", *size_px, lens_matrix(lens) @ pose, lens)


def _judge(
    matches: MatchedPoints, model: Camera, predicted: Floats, limit_px: float, outcome: Outcome
) -> dict[str, Any]:
    errors_px = np.linalg.norm(predicted - matches.pixels, axis=1)
    offsets_m = matches.points_m - model.centre_m
    turned = model.rays(matches.pixels) - model.rays(predicted)
    errors_mm = 1000 * np.linalg.norm(offsets_m, axis=1) * np.linalg.norm(turned, axis=1)
    error_px, worst = float(np.median(errors_px)), int(errors_px.argmax())
    subject = f"Viewport {model.name} misses points that were left out by {error_px:.1f} px"
    if not error_px <= limit_px:
        outcome.problems.append(
            f"{subject}, over the limit of {limit_px:g}. Match its points again, starting with "
            f"point {matches.names[worst]}."
        )
    elif error_px > _GOOD_PX:
        outcome.warnings.append(f"{subject}. `calibrate projectors` does far better.")
    if errors_px[worst] > max(5 * error_px, 2 * _GOOD_PX):
        outcome.warnings.append(
            f"Point {matches.names[worst]} is {errors_px[worst]:.0f} px from where the others "
            "put it. Match it again."
        )
    misses_px = model.project(matches.points_m) - matches.pixels
    return {
        "points": len(errors_px),
        "rms_px": float(np.sqrt((misses_px**2).sum(1).mean())),
        "held_out_px": error_px,
        "held_out_mm": float(np.median(np.nan_to_num(errors_mm, nan=np.inf))),
        "mirrored": None if is_flat(matches.points_m) else is_mirrored(model),
    }


def _picture(shown: dict[str, tuple[MatchedPoints, Floats]]) -> Any:
    figure = new_figure(8, 5)
    axes = figure.subplots()
    for number, (name, (matches, predicted)) in enumerate(shown.items()):
        colour = f"C{number}"
        axes.plot(*matches.pixels.T, "o", color=colour, label=plain(name))
        axes.plot(*np.stack([matches.pixels, predicted]).transpose(2, 0, 1), color=colour)
        if matches.polygon_px:
            axes.fill(*np.transpose(matches.polygon_px), color=colour, alpha=0.1)
    axes.invert_yaxis()
    axes.set(xlabel="column", ylabel="row", aspect="equal")
    axes.set_title("Each line ends where the other points predict its point")
    axes.legend()
    return figure
