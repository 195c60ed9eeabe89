"""Our lens model, fitted to one of OpenCV's that it cannot hold: fisheye, rational, thin prism."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.optimize import least_squares

from freemovr.arrays import Floats
from freemovr.formats.foreign_cameras.stated import StatedCamera
from freemovr.geometry.camera import Distortion

_GRID = 33
_STEP = 1e-6
_WIDEST_RAD = np.radians(85)


class FittedLens(NamedTuple):
    lens: Distortion
    rms_px: float
    worst_px: float
    lost_share: float
    """Of the image, the part where either model has no sight line ahead of the camera."""


def fitted_lens(camera: StatedCamera, size_px: tuple[int, int]) -> FittedLens | None:
    """None if most of the image has no sight line to fit."""
    sides = (np.linspace(0, side - 1, _GRID) for side in size_px)
    pixels = np.stack(np.meshgrid(*sides), -1).reshape(-1, 2)
    with np.errstate(all="ignore"):
        ideal = _sight_lines(camera, pixels)
    seen = np.isfinite(ideal).all(1)
    if seen.mean() < 0.5:
        return None
    pixels, ideal = pixels[seen], ideal[seen]

    def misses_px(terms: Floats) -> Floats:
        return Distortion(*terms).distort(ideal * terms[:2] + terms[2:4]) - pixels

    (fx, _, cx), (_, fy, cy), _ = camera.intrinsics
    start = np.r_[fx, fy, cx, cy, np.zeros(5)]
    terms = least_squares(lambda terms: misses_px(terms).ravel(), start, x_scale="jac").x
    lens, errors_px = Distortion(*terms.tolist()), np.linalg.norm(misses_px(terms), axis=1)
    kept = np.isfinite(lens.undistort(pixels)).all(1).sum() / len(seen)
    return FittedLens(lens, float(np.sqrt((errors_px**2).mean())), errors_px.max(), 1 - kept)


def _sight_lines(camera: StatedCamera, pixels: Floats) -> Floats:
    """x/z and y/z, or NaN. By Newton's method, as OpenCV's own inverses fail without saying so."""
    target = np.column_stack([pixels, np.ones(len(pixels))]) @ np.linalg.inv(camera.intrinsics).T
    target = target[:, :2]
    ideal = np.zeros_like(target)
    for _ in range(40):
        bent = _bent(camera, ideal)
        (a, c), (b, d) = ((_bent(camera, ideal + h) - bent).T / _STEP for h in _STEP * np.eye(2))
        x, y = (target - bent).T
        step = np.column_stack([d * x - b * y, a * y - c * x]) / (a * d - b * c)[:, None]
        longest = 0.2 * (1 + np.linalg.norm(ideal, axis=1, keepdims=True))
        ideal = ideal + np.nan_to_num(step).clip(-longest, longest)
    settled = np.linalg.norm(_bent(camera, ideal) - target, axis=1) < 1e-7
    ahead = np.linalg.norm(ideal, axis=1) < np.tan(_WIDEST_RAD)
    unfolded = (a * d > b * c) & ((ideal * target).sum(1) >= 0)
    return np.where((settled & ahead & unfolded)[:, None], ideal, np.nan)


def _bent(camera: StatedCamera, ideal: Floats) -> Floats:
    points, zero = np.column_stack([ideal, np.ones(len(ideal))])[:, None], np.zeros(3)
    project = cv2.fisheye.projectPoints if camera.model == "fisheye" else cv2.projectPoints
    bent = project(points, zero, zero, np.eye(3), camera.coefficients)[0]
    return np.asarray(bent, float).reshape(-1, 2)
