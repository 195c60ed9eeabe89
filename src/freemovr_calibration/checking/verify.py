"""`calibrate verify`: is the rig still as it was calibrated, and if not, what has moved?"""

from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from freemovr.arrays import Floats
from freemovr.geometry.camera import CameraSystem
from freemovr.geometry.triangulation import is_seen, reproject, triangulate
from freemovr.maps.patches import nearest_pixel, slopes
from freemovr.projection import ProjectorMap
from freemovr.recording.calibration_check import (
    CalibrationCheck,
    check_path,
    checked_hashes,
    write_check,
)
from freemovr.rig import Rig
from freemovr_calibration.checking.suspects import (
    Culprit,
    Suspect,
    culprits,
    picture_moves,
    rig_suspects,
)
from freemovr_calibration.common.current import evidence_of
from freemovr_calibration.common.outcome import Outcome, publish
from freemovr_calibration.common.pictures import new_panels
from freemovr_calibration.projectors.baking import unjudged_warnings
from freemovr_calibration.projectors.baseline import (
    Offsets,
    measure_offsets,
    sharpness,
    stored_trends,
)
from freemovr_calibration.projectors.errors import ScreenErrors
from freemovr_calibration.scanning.decoding import square_on
from freemovr_calibration.scanning.folder import SEQUENCE_FILE
from freemovr_calibration.scanning.reading import (
    DecodedScan,
    ExtraCamera,
    read_decoded,
    scanned_maps,
)
from freemovr_calibration.scanning.sight_lines import screen_pixels
from freemovr_calibration.scanning.views import locate_views, tags_seen_by_rig
from freemovr_calibration.solving.camera_model import lens_of

CAMERA_LIMIT_PX, DISPLAY_LIMIT_PX, WATER_LIMIT_M = 1.0, 1.0, 0.001
WALL_LIMIT_RAD = np.radians(0.2)
"""Smaller moves are not named."""
_TAG_WEIGHT = 2.0
"""A tag counts for more than a block of a scan, since there are far fewer."""


def verify(
    rig: Rig,
    folder: Path,
    *,
    extra: ExtraCamera | None = None,
    limit_deg: float = 0.5,
    progress: Callable[[float], None] = lambda share: None,
) -> Outcome:
    scan = read_decoded(folder, rig, None, progress)
    files = filter(Path.is_file, map(Path, checked_hashes(rig)))
    outcome = Outcome("verify", [folder, *files], warnings=scan.complaints)
    maps, views = scanned_maps(rig, scan), locate_views(scan, rig, extra, None, outcome)
    trends = {each.name: stored_trends(rig, evidence_of(each)) for each in rig.displays}
    measured = _measure(scan, rig, views, maps, trends, outcome)
    if not measured:
        return outcome
    errors = {name: _errors(own, rig, outcome) for name, own in _by_display(measured, rig).items()}
    everything = ScreenErrors(*map(np.concatenate, zip(*errors.values(), strict=True)))
    outcome.figures |= {
        **everything.figures(),
        "displays": {name: each.figures() for name, each in errors.items()},
        "moved": {},
    }
    changes = [o.less(trends[o.decoded.display].get(o.decoded.key, 0 * o.trend)) for o in measured]
    # A monitor has no baseline, so the error of its ruler would be blamed on the cameras.
    if projected := [each for each in changes if not rig.display(each.decoded.display).monitor]:
        for culprit in _blame(projected, rig, *tags_seen_by_rig(scan, rig, extra)):
            _report(culprit, projected, rig, outcome)
    for name, figures in outcome.figures["displays"].items():
        if figures["error_deg"] > limit_deg and not outcome.problems:
            remedy = (
                ". Measure its corners again, and correct `monitor`. If they are right, a camera "
                "has moved."
                if rig.display(name).monitor
                else ", and no one device explains it. Check that the screen has not moved, and "
                "run `calibrate projectors` on this scan."
            )
            outcome.problems.append(
                f"{name} is off by {figures['error_deg']:.2f}°, over the limit of {limit_deg:g}°"
                + remedy
            )
    outcome.pictures["offsets"] = _picture(changes)
    return outcome


def publish_check(outcome: Outcome, rig_file: Path, rig: Rig, folder: Path) -> dict[str, Any]:
    """Leaves the check that recordings show. Its date is the scan's, however old that is."""
    path = check_path(rig_file)
    scanned_s = min(path.stat().st_mtime for path in folder.glob(f"*/{SEQUENCE_FILE}"))
    if "error_deg" not in outcome.figures:  # nothing was measured, so the last check is in doubt
        return publish(outcome, path, None, lambda: path.unlink(missing_ok=True))
    check = CalibrationCheck(
        format_version=1,
        date=datetime.fromtimestamp(int(scanned_s), UTC),
        error_mm=outcome.figures["error_mm"],
        error_deg=outcome.figures["error_deg"],
        verdict=outcome.verdict,
        findings=tuple(outcome.problems),
        sha256=checked_hashes(rig),
    )
    return publish(outcome, path, None, lambda: write_check(rig_file, check))


def _measure(
    scan: DecodedScan,
    rig: Rig,
    views: CameraSystem,
    maps: dict[str, ProjectorMap],
    trends: dict[str, dict[str, Any]],
    outcome: Outcome,
) -> list[Offsets]:
    found = (measure_offsets(each, views, maps[each.display]) for each in scan.all)
    measured = list(filter(None, found))
    lit, seeing = {o.decoded.display for o in measured}, {o.decoded.view for o in measured}
    for name in maps:
        if name not in lit and rig.display(name).monitor:
            outcome.report(
                f"No camera can read the monitor {name}, so it is unchecked. See for yourself that "
                "it is on and in its place, or scan it with an extra camera.",
                fails=not lit,
            )
        elif name not in lit:
            outcome.problems.append(f"No camera sees {name}'s light. Is it on, and uncovered?")
    could = {d.view for d in scan.all if d.display in lit and d.key in trends[d.display]}
    for name in sorted(could - seeing):
        outcome.problems.append(
            f"{name} no longer sees the screen. Check its lens cap, its exposure and its aim."
        )
    return measured


def _by_display(measured: list[Offsets], rig: Rig) -> dict[str, list[Offsets]]:
    """Without those that no camera sees."""
    found = {d.name: [o for o in measured if o.decoded.display == d.name] for d in rig.displays}
    return {name: own for name, own in found.items() if own}


def _errors(own: list[Offsets], rig: Rig, outcome: Outcome) -> ScreenErrors:
    """Between where each of a display's pixels is meant to land and where the cameras see it."""
    pixels = np.concatenate([each.seen.projector_px for each in own])
    points_m = np.concatenate([each.points_m for each in own])
    shifts_px = np.concatenate([o.seen.slopes @ o.offsets_px[..., None] for o in own])
    at = nearest_pixel(pixels, own[0].baked.on_screen.shape)[::-1]
    down, across = (each[at] for each in slopes(own[0].baked.points_m))
    seen_m = points_m + across * shifts_px[:, 0] + down * shifts_px[:, 1]
    slants = np.concatenate([each.seen.slants for each in own])
    usable, name = square_on(slants), own[0].decoded.display
    outcome.warnings += unjudged_warnings(name, pixels, usable, own[0].baked.on_screen)
    return ScreenErrors.between(points_m[usable], seen_m[usable], rig)


def _picture_moves(offsets: Offsets) -> Floats:
    return picture_moves(offsets.seen.projector_px, (offsets.baked.width, offsets.baked.height))


def _blame(changes: list[Offsets], rig: Rig, tags_px: Floats, surveyed_m: Floats) -> list[Culprit]:
    def expected_tags(system: CameraSystem) -> Floats:
        points_m = np.where(np.isfinite(surveyed_m), surveyed_m, triangulate(system, tags_px))
        return reproject(system, points_m, is_seen(tags_px))[is_seen(tags_px)]

    def expect(system: CameraSystem) -> Floats:
        parts = []
        for each in changes:
            name = each.decoded.view
            camera = system[name] if name in system.names else each.camera
            parts.append(screen_pixels(camera, system.water, each.points_m, each.seen.camera_px))
        return np.concatenate([*parts, expected_tags(system)]).ravel() * weights

    tag_offsets = tags_px[is_seen(tags_px)] - expected_tags(rig.camera_system)
    rows = [sharpness(each.seen) for each in changes]
    weights = np.concatenate([*rows, np.full(len(tag_offsets), _TAG_WEIGHT)]).repeat(2)
    suspects = rig_suspects(rig.camera_system, expect, rig.arena.centre_m)
    for name in _by_display(changes, rig):
        effects = [
            np.linalg.inv(each.seen.slopes) @ _picture_moves(each) * (each.decoded.display == name)
            for each in changes
        ]
        stacked = np.concatenate([*effects, np.zeros((len(tag_offsets), 2, 8))]).reshape(-1, 8)
        suspects.append(Suspect("display", name, stacked * weights[:, None]))
    offsets_px = np.concatenate([*(each.offsets_px for each in changes), tag_offsets])
    return culprits(offsets_px.ravel() * weights, suspects)


def _report(culprit: Culprit, changes: list[Offsets], rig: Rig, outcome: Outcome) -> None:
    kind, name, move = culprit.suspect.kind, culprit.suspect.name, culprit.move
    if kind == "water":
        size, figures = abs(move[0]) / WATER_LIMIT_M, {"rise_mm": 1000 * move[0]}
        finding = (
            f"The water has {'risen' if move[0] > 0 else 'fallen'} by {1000 * abs(move[0]):.1f} mm."
            f" Bring it back to its mark, or run `calibrate {'tank' if rig.tank else 'water'}`."
        )
    elif kind == "wall":
        turn_rad = np.hypot(*move[1:])
        size = max(abs(move[0]) / (2 * WATER_LIMIT_M), turn_rad / WALL_LIMIT_RAD)
        figures = {"turn_deg": np.degrees(turn_rad), "step_mm": 1000 * move[0]}
        finding = (
            f"The wall {name} has turned by {np.degrees(turn_rad):.2f}° and moved by "
            f"{1000 * abs(move[0]):.1f} mm. Put the tank back, or run `calibrate tank`."
        )
    elif kind == "display":
        own = _by_display(changes, rig)[name]
        shifts = np.concatenate([_picture_moves(each) for each in own])[..., : len(move)]
        shift_px = float(np.sqrt(((shifts @ move) ** 2).sum(1).mean()))
        size, figures = shift_px / DISPLAY_LIMIT_PX, {"shift_px": shift_px}
        finding = (
            f"{name}'s picture has moved by {shift_px:.1f} px. Run `calibrate projectors` and "
            "`calibrate blend` on this scan."
        )
    else:
        camera = rig.camera_system[name]
        turn_rad, step_m = np.linalg.norm(move[:3]), np.linalg.norm(move[3:])
        depth_m = np.median(camera.depth_m(np.concatenate([each.points_m for each in changes])))
        size = lens_of(camera).fx * (turn_rad + step_m / abs(depth_m)) / CAMERA_LIMIT_PX
        figures = {"turn_deg": np.degrees(turn_rad), "step_mm": 1000 * step_m}
        stepped = f" and moved by {1000 * step_m:.1f} mm" if step_m else ""
        finding = (
            f"{name} has turned by {np.degrees(turn_rad):.2f}°{stepped}. Tighten its mount, and "
            "calibrate the cameras again."
        )
    if size >= 1:
        if culprit.alike:
            others = " or ".join(each.name for each in culprit.alike)
            finding += f" A less simple move of {others} would look the same."
        outcome.figures["moved"][name] = figures
        outcome.problems.append(finding)


def _picture(changes: list[Offsets]) -> Any:
    names = list(dict.fromkeys(each.decoded.view for each in changes))
    figure, panels = new_panels(names)
    lengths_px = np.linalg.norm(np.concatenate([each.offsets_px for each in changes]), axis=1)
    longest_px = max(1, np.percentile(lengths_px, 98))
    figure.suptitle(
        f"Change since calibration. The arrows' scale: a long one is {longest_px:.1f} px"
    )
    for each in changes:
        axes, camera = panels[names.index(each.decoded.view)], each.camera
        some = np.s_[:: len(each.offsets_px) // 120 + 1]
        arrows = *each.seen.camera_px[some].T, *each.offsets_px[some].T
        axes.quiver(*arrows, angles="xy", scale=12 * longest_px, width=0.004)
        axes.set(xlim=(0, camera.width), ylim=(camera.height, 0), aspect="equal")
    return figure
