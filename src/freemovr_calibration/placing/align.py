"""The `align` step: scale, handedness, origin and directions, from points of known place."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from freemovr.arrays import Floats
from freemovr.errors import InputError
from freemovr.geometry.camera import CameraSystem
from freemovr.geometry.refraction import Water
from freemovr_calibration.common.outcome import Outcome
from freemovr_calibration.common.pictures import point_errors
from freemovr_calibration.common.sampling import folds
from freemovr_calibration.placing.survey import check_metres
from freemovr_calibration.solving.similarity import (
    Similarity,
    extents,
    fit_similarity,
    is_left_handed,
    needs_mirror,
)

GOOD_SHARE, WORST_SHARE = 0.005, 0.1
"""Held-out errors, as shares of the points' radius."""
_OUTLIER_GAIN = 6.0
_MOST_FOLDS = 50
MOST_TILT_RAD = np.radians(0.5)


def align_to_points(
    system: CameraSystem,
    found_m: Mapping[str, Floats],
    surveyed_m: Mapping[str, Floats],
    max_error_m: float | None = None,
) -> tuple[CameraSystem, Outcome]:
    """`found_m` are the same points in the present frame, in which the cameras face their scene."""
    outcome = Outcome("align")
    check_metres(surveyed_m, outcome.warnings)
    names = [name for name in surveyed_m if name in found_m]
    if len(names) < 3:
        raise InputError(
            f"Only {len(names)} points are both surveyed ({_listed(surveyed_m)}) and seen "
            f"({_listed(found_m)}). Give three at least, under the same names."
        )
    source, target = (np.array([points[n] for n in names]) for points in (found_m, surveyed_m))
    if any(spread[1] <= 0.01 * spread[0] for spread in map(extents, (source, target))):
        raise InputError("The points lie on one line, and leave a turn about it. Add one off it.")
    if unseen := [name for name in surveyed_m if name not in found_m]:
        outcome.warnings.append(f"Surveyed but not seen: {_listed(unseen)}.")
    expected = is_left_handed(system)
    kept = _without_outliers(source, target, expected)
    mirror = needs_mirror(source[kept], target[kept], expected)
    similarity = fit_similarity(source[kept], target[kept], mirror)
    misses = similarity.apply(source) - target
    error_m = np.linalg.norm(misses[kept], axis=1).mean()
    if kept.sum() > 3:
        misses[kept] = _held_out(source[kept], target[kept], mirror)
    else:
        outcome.warnings.append("Three points leave none to hold out. Survey six or more.")
    lengths_m = np.linalg.norm(misses, axis=1)
    outcome.figures = {
        "points": int(kept.sum()),
        "scale": similarity.scale,
        "mirrored": mirror,
        "error_mm": 1000 * error_m,
        "held_out_error_mm": 1000 * lengths_m[kept].mean(),
    }
    for index in np.flatnonzero(~kept):
        outcome.warnings.append(
            f"Left out point {names[index]}, {1000 * lengths_m[index]:.3g} mm off. "
            "Measure it again."
        )
    if mirror != expected:
        outcome.warnings.append(
            "These coordinates are left-handed, so worlds would be shown mirrored. Unless the "
            "cameras look through mirrors, reverse one axis of the survey and run this again."
        )
    worst = names[int(np.argmax(lengths_m * kept))]
    judge_error(
        outcome,
        float(lengths_m[kept].mean()),
        float(np.linalg.norm(extents(target[kept]))),
        max_error_m,
        f"The worst is point {worst}. Check the survey's names, signs and numbers.",
    )
    outcome.pictures["points"] = point_errors(names, target, misses)
    return carried(system, similarity, outcome), outcome


def facing_points(system: CameraSystem, points_m: Mapping[str, Floats]) -> CameraSystem:
    """A camera that has points in its image, but all of them behind it, has the wrong sign."""
    points, cameras = np.array(list(points_m.values())).reshape(-1, 3), []
    for camera in system:
        with np.errstate(all="ignore"):
            in_view = points[camera.contains(camera.project(points))]
        backwards = len(in_view) > 1 and (camera.depth_m(in_view) < 0).all()
        cameras.append(camera.facing(in_view[0]) if backwards else camera)
    return replace(system, cameras=tuple(cameras))


def judge_error(
    outcome: Outcome, error_m: float, radius_m: float, max_error_m: float | None, remedy: str
) -> None:
    limit_m = max_error_m or WORST_SHARE * radius_m
    good_m = min(limit_m, GOOD_SHARE * radius_m)
    if not error_m <= good_m:
        outcome.report(
            f"Held-out points are off by {1000 * error_m:.3g} mm (up to {1000 * good_m:.3g} is "
            f"good, and the limit is {1000 * limit_m:.3g}). {remedy}",
            fails=not error_m <= limit_m,
        )


def carried(system: CameraSystem, similarity: Similarity, outcome: Outcome) -> CameraSystem:
    """The cameras in the new frame, with their water if it stays level."""
    moved = similarity.carry(system)
    outcome.figures["cameras"] = {c.name: {"position_m": c.centre_m} for c in moved}
    outcome.stored["new_from_old"] = np.c_[
        similarity.scale * similarity.rotation, similarity.translation_m
    ]
    if system.water is None:
        return moved
    if not isinstance(system.water, Water):
        raise InputError(
            "These cameras go with a `tank`, whose walls `align` cannot move. Align the cameras "
            "that `wand` or `tags` gave in the empty tank, and then run `calibrate tank`."
        )
    tilt_rad = np.arccos(np.clip(similarity.rotation[2, 2], -1, 1))
    if tilt_rad > MOST_TILT_RAD:
        outcome.problems.append(
            f"In this frame the water would tilt by {np.degrees(tilt_rad):.2g}°. Check that the "
            "survey's z is up. Or drop the water (`calibrate convert --no-water`), align, and "
            "run `calibrate water` again."
        )
    middle = np.mean([camera.centre_m for camera in system], 0)
    return replace(moved, water=similarity.carry_water(system.water, middle))


def _listed(names: Mapping[str, Floats] | list[str]) -> str:
    return ", ".join(list(names)[:12]) + (", ..." if len(names) > 12 else "") or "none"


def _held_out(source: Floats, target: Floats, mirror: bool) -> Floats:
    misses = np.zeros_like(target)
    for test in folds(len(source), _MOST_FOLDS):
        fit = fit_similarity(source[~test], target[~test], mirror)
        misses[test] = fit.apply(source[test]) - target[test]
    return misses


def _without_outliers(source: Floats, target: Floats, expected: bool) -> np.ndarray:
    """Peels off the worst points, up to a quarter, and drops those that stand far from the rest."""
    kept = best = np.ones(len(source), bool)
    floor_m = 0.1 * GOOD_SHARE * np.linalg.norm(extents(target))
    for _ in range(min(len(source) // 4, len(source) - 5, _MOST_FOLDS)):
        mirror = needs_mirror(source[kept], target[kept], expected)
        errors = np.linalg.norm(_held_out(source[kept], target[kept], mirror), axis=1)
        kept = kept & (np.arange(len(kept)) != np.flatnonzero(kept)[errors.argmax()])
        mirror = needs_mirror(source[kept], target[kept], expected)
        usual_m = np.linalg.norm(_held_out(source[kept], target[kept], mirror), axis=1).mean()
        fit = fit_similarity(source[kept], target[kept], mirror)
        dropped_m = np.linalg.norm(fit.apply(source[~kept]) - target[~kept], axis=1)
        if dropped_m.min() > _OUTLIER_GAIN * max(usual_m, floor_m):
            best = kept
    return best
