"""The `intrinsics` step: each camera's lens, from views of a board."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np

from freemovr.formats.camera_values import lens_matrix
from freemovr.geometry.camera import Camera, CameraSystem
from freemovr_calibration.common.coverage import blind_share, covered_share, pixel_allowance
from freemovr_calibration.common.outcome import Outcome
from freemovr_calibration.common.pictures import CameraErrors, conclude_cameras
from freemovr_calibration.common.sampling import spread_evenly
from freemovr_calibration.common.stills import images_of
from freemovr_calibration.lenses.board_finder import BoardView, find_board
from freemovr_calibration.lenses.boards import Board
from freemovr_calibration.lenses.files import COVARIANCE_KEY
from freemovr_calibration.lenses.fit import LensFit, Size, fit_lens

LEAST_VIEWS, MOST_VIEWS, MOST_IMAGES = 5, 60, 200
_GOOD_PX, _WORST_PX = 0.5, 1.5
_GOOD_FOCAL, _WORST_FOCAL = 0.005, 0.03
_GOOD_COVER, _WORST_COVER = 0.7, 0.2


def calibrate_lenses(
    sources: Mapping[str, Sequence[Path]],
    board: Board,
    progress: Callable[[float], None] = lambda share: None,
) -> tuple[CameraSystem | None, Outcome]:
    """Each camera comes out at the origin, looking along z."""
    inputs = [file for files in sources.values() for file in files]
    outcome = Outcome("intrinsics", inputs, {"board": str(board), "cameras": {}})
    outcome.warnings += board.warnings
    cameras = []
    for index, (name, files) in enumerate(sources.items()):
        progress(index / len(sources))
        views, size_px = _find_views(name, files, board, outcome)
        if len(views) < LEAST_VIEWS:
            continue
        try:
            fit = fit_lens(board, list(views.values()), size_px)
            matrix = lens_matrix(fit.lens) @ np.eye(3, 4)
            camera = Camera(name, *size_px, matrix, fit.lens)
        except (cv2.error, ValueError):
            outcome.problems.append(
                f"Camera {name!r}: no lens fits its views. Record again, and tilt the board."
            )
            continue
        _judge(outcome, camera, views, fit)
        corners = np.vstack([view.raw_px for view in views.values()])
        kept = np.concatenate(fit.kept)
        errors_px = np.concatenate(fit.held_out_px)[kept]
        cameras.append(CameraErrors(camera, corners[kept], errors_px, corners[~kept]))
    return conclude_cameras(outcome, cameras, "coverage", dot_size=9), outcome


def is_new_view(view: BoardView, earlier: Sequence[BoardView], size_px: Size) -> bool:
    """A repeat adds no evidence, and would give a held-out view's answer away."""
    for other in earlier:
        _, own, theirs = np.intersect1d(view.corners, other.corners, return_indices=True)
        shifts_px = np.linalg.norm(view.raw_px[own] - other.raw_px[theirs], axis=1)
        if len(own) and shifts_px.mean() < 0.01 * max(size_px):
            return False
    return True


def _find_views(
    name: str, files: Sequence[Path], board: Board, outcome: Outcome
) -> tuple[dict[str, BoardView], Size]:
    images = [
        (label, (image.shape[1], image.shape[0]), find_board(board, image))
        for label, image in images_of(files, MOST_IMAGES)
    ]
    sizes = Counter(size for _, size, view in images if view) or Counter([(0, 0)])
    size_px, views = sizes.most_common(1)[0][0], dict[str, BoardView]()
    if odd := [label for label, size, view in images if view and size != size_px]:
        outcome.warnings.append(
            f"Camera {name!r}: left out {_some(odd)}, not {size_px[0]}x{size_px[1]} as the rest."
        )
    for label, size, view in images:
        if view and size == size_px and is_new_view(view, list(views.values()), size_px):
            views[label] = view
    found = sum(view is not None for _, _, view in images)
    if len(views) < LEAST_VIEWS:
        advice = (
            "Record it in more places, and tilted."
            if found > len(images) / 2
            else "Check --board, which counts inner corners, and that the board is sharp, evenly "
            "lit and has a plain margin."
        )
        outcome.problems.append(
            f"Camera {name!r} shows {board} in {found} of {len(images)} images, from "
            f"{len(views)} different views; {LEAST_VIEWS} are the least. {advice}"
        )
    elif found < len(images) / 2:
        outcome.warnings.append(
            f"Camera {name!r} shows the board in only {found} of {len(images)} images."
        )
    if mirrored := sum(view.mirrored for view in views.values()):
        outcome.warnings.append(
            f"Camera {name!r} shows the board mirrored in {mirrored} of {len(views)} views. A "
            "mirror leaves the lens as it is. If the camera or a program flipped those images, "
            "the lens holds only for images flipped in the same way."
        )
    labels = [list(views)[index] for index in spread_evenly(np.arange(len(views)), MOST_VIEWS)]
    return {label: views[label] for label in labels}, size_px


def _some(labels: list[str]) -> str:
    return ", ".join(labels[:5]) + (f" and {len(labels) - 5} more" if len(labels) > 5 else "")


def _judge(outcome: Outcome, camera: Camera, views: Mapping[str, BoardView], fit: LensFit) -> None:
    kept, size_px, lens = np.concatenate(fit.kept), camera.size_px, fit.lens
    error_px = float(np.concatenate(fit.held_out_px)[kept].mean())
    cover = covered_share(np.vstack([view.raw_px for view in views.values()])[kept], size_px)
    focal = float(np.sqrt(fit.covariance[0, 0]))
    outcome.stored.setdefault(COVARIANCE_KEY, {})[camera.name] = fit.covariance
    outcome.figures["cameras"][camera.name] = {
        "views": sum(bool(own.any()) for own in fit.kept),
        "held_out_error_px": error_px,
        "rms_px": np.sqrt((np.concatenate(fit.errors_px) ** 2).mean()),
        "coverage": cover,
        "focal_px": [lens.fx, lens.fy],
        "focal_sd_px": focal * lens.fy,
        "centre_px": [lens.cx, lens.cy],
        "k1": lens.k1,
    }
    say, wide = f"Camera {camera.name!r}", pixel_allowance(size_px)
    if dropped := [label for label, own in zip(views, fit.kept, strict=True) if not own.any()]:
        outcome.report(
            f"{say}: left out {_some(dropped)}, which fit badly. Was the board moving, or bent?",
            fails=len(dropped) > len(views) / 3,
        )
    if not error_px < _GOOD_PX * wide:
        outcome.report(
            f"{say} is off by {error_px:.2f} px on held-out views. Glue the board to something "
            "flat, hold it still, leave focus and zoom alone, and record again.",
            fails=not error_px < _WORST_PX * wide,
        )
    if not focal < _GOOD_FOCAL:
        outcome.report(
            f"{say} has its focal length only to {focal:.1%}. Add views with the board nearer, "
            "and tilted by 30° to 45° in every direction.",
            fails=not focal < _WORST_FOCAL,
        )
    if cover < _GOOD_COVER or blind_share(camera) > 0.01:
        outcome.report(
            f"{say} saw the board in {cover:.0%} of its image, and may be wrong elsewhere. Add "
            "views in the empty parts of coverage.png, out to the corners.",
            fails=cover < _WORST_COVER,
        )
