"""Finds a board's corners in an image, to a small part of a pixel."""

from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial import KDTree

from freemovr.arrays import Floats, Image
from freemovr_calibration.lenses.boards import Board
from freemovr_calibration.solving.similarity import extents

_LEAST_CORNERS = 8
_SEARCH_SIDE_PX = 1280


class BoardView(NamedTuple):
    corners: np.ndarray
    """Indices in `Board.corners_m`."""
    raw_px: Floats
    """In the image as it is, so a mirrored board is one seen from behind by the same lens."""
    mirrored: bool = False
    """Known only of a ChArUco board."""


def find_board(board: Board, image: Image) -> BoardView | None:
    if min(image.shape) < 32:
        return None
    view = _find_charuco(board, image) if board.kind == "charuco" else _find_checker(board, image)
    if view is None:
        return None
    spacing_px = KDTree(view.raw_px).query(view.raw_px, 2)[0][:, 1]
    # A ChArUco corner is symmetric only as far as the markers around it.
    blur_px = (spacing_px / (16 if board.kind == "charuco" else 9)).clip(1.0, 5.0)
    pixels = saddle_points(image, view.raw_px, blur_px)
    found = np.linalg.norm(pixels - view.raw_px, axis=1) < np.maximum(spacing_px / 4, 1.5)
    corners = view.corners[found]
    if len(corners) < _LEAST_CORNERS or extents(board.corners_m[corners])[1] < board.square_m / 2.5:
        return None
    return BoardView(corners, pixels[found], view.mirrored)


def _find_checker(board: Board, image: Image) -> BoardView | None:
    shrink = min(_SEARCH_SIDE_PX / max(image.shape), 1.0)
    small = cv2.resize(image, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    size = board.columns, board.rows
    flags = cv2.CALIB_CB_ADAPTIVE_THRESH | cv2.CALIB_CB_NORMALIZE_IMAGE | cv2.CALIB_CB_FAST_CHECK
    cv2.setRNGSeed(0)
    found, corners = cv2.findChessboardCorners(small, size, flags=flags)
    if not found:  # white on black, with a black margin
        found, corners = cv2.findChessboardCorners(cv2.bitwise_not(small), size, flags=flags)
    if not found:
        found, corners = cv2.findChessboardCornersSB(
            small, size, flags=cv2.CALIB_CB_NORMALIZE_IMAGE
        )
    if not found:
        return None
    pixels = (np.asarray(corners, float).reshape(-1, 2) + 0.5) / shrink - 0.5
    return BoardView(np.arange(len(pixels)), pixels)


def _find_charuco(board: Board, image: Image) -> BoardView | None:
    """As printed, white on black, or mirrored. The reading with the most corners wins, since a
    marker that is read the wrong way can pass for another."""
    views = []
    for mirrored, inverted in product((False, True), repeat=2):
        shown = cv2.bitwise_not(image) if inverted else image
        if view := _read_charuco(board, cv2.flip(shown, 1) if mirrored else shown):
            if mirrored:
                view.raw_px[:, 0] = image.shape[1] - 1 - view.raw_px[:, 0]
            views.append(view._replace(mirrored=mirrored))
            if len(view.corners) > len(board.corners_m) / 3:
                break
    return max(views, key=lambda view: len(view.corners), default=None)


def _read_charuco(board: Board, image: np.ndarray) -> BoardView | None:
    # Before OpenCV 4.6, boards with an even number of rows of squares began with a white one.
    for legacy in (False, True)[: 1 + board.rows % 2]:
        board.charuco.setLegacyPattern(legacy)
        corners, ids, _, _ = cv2.aruco.CharucoDetector(board.charuco).detectBoard(image)
        board.charuco.setLegacyPattern(False)
        if ids is not None and len(ids) >= _LEAST_CORNERS:
            return BoardView(np.ravel(ids), np.asarray(corners, float).reshape(-1, 2))
    return None


def saddle_points(image: Image, near_px: Floats, blur_px: Floats) -> Floats:
    """Where the image, blurred by a Gaussian, is level; NaN where it has no saddle.

    Blur, perspective and overexposure all keep a corner's symmetry about this point. The blur is
    evaluated at the point itself, so nothing draws the answer towards pixel centres.
    """
    height, width = image.shape
    room_px = np.minimum(near_px, (width - 1, height - 1) - near_px).min(1)
    sigma = np.minimum(blur_px, room_px / 3.5).clip(0.8)[:, None]
    steps = np.arange(-(reach := int(4 * sigma.max()) + 2), reach + 1)
    points = near_px.copy()
    for _ in range(8):
        columns, rows = (points.round().astype(int)[:, axis, None] + steps for axis in (0, 1))
        patches = image[rows.clip(0, height - 1)[:, :, None], columns.clip(0, width - 1)[:, None]]
        x, y = (columns - points[:, :1]) / sigma, (rows - points[:, 1:]) / sigma
        along_x, along_y = (
            np.stack([t**0, t, t * t - 1], 1) * np.exp(-t * t / 2)[:, None] for t in (x, y)
        )
        d = along_y @ (patches - patches.mean((1, 2), keepdims=True)) @ along_x.transpose(0, 2, 1)
        dx, dy, dxx, dyy, dxy = d[:, 0, 1], d[:, 1, 0], d[:, 0, 2], d[:, 2, 0], d[:, 1, 1]
        determinant = dxx * dyy - dxy**2
        step = np.column_stack([dxy * dy - dyy * dx, dxy * dx - dxx * dy])
        step = (step / np.minimum(determinant, -1e-9)[:, None]).clip(-0.7, 0.7) * sigma
        points += step
    settled = (determinant < 0) & (np.abs(step).max(1) < 0.01) & (room_px > 2.5)
    return np.where(settled[:, None], points, np.nan)
