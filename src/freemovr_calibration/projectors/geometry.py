"""`calibrate projectors`: from a scan to the point of the screen that each pixel lights."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from freemovr.errors import InputError
from freemovr.formats.point_map import write_point_map
from freemovr.geometry.camera import CameraSystem
from freemovr.projection import ProjectorMap
from freemovr.rig import Rig
from freemovr.surfaces import Surface
from freemovr_calibration.common.current import without_monitors
from freemovr_calibration.common.outcome import Outcome
from freemovr_calibration.common.rig_change import RigChange, refuse_monitor
from freemovr_calibration.projectors import pictures
from freemovr_calibration.projectors.baking import (
    bake,
    give_up_shadows,
    seen_pixels,
    shadows,
    unjudged_warnings,
)
from freemovr_calibration.projectors.baseline import baseline_evidence
from freemovr_calibration.projectors.errors import ScreenErrors
from freemovr_calibration.projectors.meshing import mesh_screen, write_mesh
from freemovr_calibration.projectors.paths import LEAST_SAMPLES, LightPath, Samples, find_paths
from freemovr_calibration.scanning.decoding import Decoded, square_on
from freemovr_calibration.scanning.reading import DecodedScan, ExtraCamera, read_decoded
from freemovr_calibration.scanning.sight_lines import screen_points
from freemovr_calibration.scanning.views import locate_views

_LEAST_SEEN_SHARE = 0.15
_MOST_FALSE_SHARE = 0.3
_MOST_UNMESHED_SHARE = 0.05
_LEAST_SHARED_CELLS = 20


@dataclass
class _Projector:
    name: str
    points_m: np.ndarray
    paths: list[LightPath] = field(default_factory=list)
    offered: list[Samples] = field(default_factory=list)
    """Including those found to be false."""


def calibrate_projectors(
    rig: Rig,
    folder: Path,
    *,
    display: str | None = None,
    mesh: bool = False,
    extra: ExtraCamera | None = None,
    limit_deg: float = 0.5,
    progress: Callable[[float], None] = lambda share: None,
) -> tuple[Outcome, RigChange]:
    """With `mesh`, the rig's screen is ignored, and measured anew."""
    if mesh and display:
        raise InputError("--mesh measures the whole screen, with all displays. Omit --display.")
    if mesh and rig.tank:
        raise InputError("--mesh cannot measure a screen through a `tank`. Describe its `screen`.")
    if display:
        refuse_monitor(rig.display(display))
    scan = read_decoded(folder, rig, display, progress, monitors=False)
    rig = without_monitors(rig)
    outcome = Outcome("projectors", [folder, rig.cameras.calibrated], warnings=scan.complaints)
    views = locate_views(scan, rig, extra, None if mesh else rig.surface, outcome)
    change = RigChange()
    if mesh:
        parts = ((scan.sequences[key[0]], decoded) for key, decoded in scan.viewports.items())
        surface: Surface = mesh_screen(parts, views)
        change.files[Path("screen.ply")] = partial(write_mesh, mesh=surface.mesh())
        change.screen = {"shape": "mesh", "file": Path("screen.ply")}
        _judge_mesh(scan, views, surface, outcome)
    else:
        surface = rig.surface
    projectors = [_solve(name, scan, views, surface, outcome) for name in scan.sequences]
    projectors = [each for each in projectors if each.paths]
    maps = _maps(projectors, scan, views, surface)
    table = outcome.figures["displays"] = {}
    for each in projectors:
        table[each.name] = _judge(each, maps[each.name], rig, views, limit_deg, outcome)
        evidence = {
            **table[each.name],
            "viewports": scan.sequences[each.name].viewports,
            "baseline": baseline_evidence(rig, scan, each.name, maps[each.name]),
        }
        write = partial(write_point_map, projector=maps[each.name], evidence=evidence)
        change.add_point_map(rig.display(each.name), write)
    if maps:
        outcome.pictures["screen"] = pictures.screen(maps)
    if left_out := [each.name for each in rig.displays if each.name not in scan.sequences]:
        outcome.warnings.append(
            f"{', '.join(left_out)} kept the old calibration. Run `calibrate blend` on a scan of "
            "all displays, to even out the seams."
        )
    return outcome, change


def samples_of(decoded: list[Decoded], views: CameraSystem, surface: Surface) -> Samples:
    parts = []
    for each in decoded:
        seen, view = each.sightings, views.names.index(each.view)
        points_m = screen_points(views[each.view], views.water, surface, seen.camera_px)
        found = Samples(
            seen.projector_px,
            points_m,
            seen.sigma_px,
            np.full(len(seen), view),
            seen.piece * len(views) + view,
            seen.slants,
        )
        parts.append(found[np.isfinite(points_m[:, 0])])
    return Samples.joined(parts)


def _judge_mesh(scan: DecodedScan, views: CameraSystem, mesh: Surface, outcome: Outcome) -> None:
    on_mesh = len(samples_of(scan.all, views, mesh))
    missed = 1 - on_mesh / sum(len(each.sightings) for each in scan.all)
    outcome.figures |= {"triangles": len(mesh.mesh().triangles), "unmeshed_share": missed}
    if missed > _MOST_UNMESHED_SHARE:
        outcome.warnings.append(
            f"{missed:.0%} of the light that the cameras see is seen from one place only. It is "
            "left off the mesh, and will stay dark. Add views of it with an extra camera."
        )


def _solve(
    name: str, scan: DecodedScan, views: CameraSystem, surface: Surface, outcome: Outcome
) -> _Projector:
    sequence = scan.sequences[name]
    found = _Projector(name, np.full((sequence.height, sequence.width, 3), np.nan, np.float32))
    for index, mask in enumerate(sequence.masks()):
        decoded = scan.viewports[name, index]
        samples = samples_of(decoded, views, surface)
        if paths := find_paths(samples, sequence.size_px, surface):
            bake(found.points_m, mask, paths, surface)
            found.paths += paths
            found.offered.append(samples)
            continue
        subject = f"viewport {index + 1} of {name}" if sequence.viewports else name
        if sum(len(each.sightings) for each in decoded) >= 2 * max(LEAST_SAMPLES, len(samples)):
            outcome.problems.append(
                f"The cameras see {subject}'s light, but not where the rig file puts the screen. "
                "Correct `screen`, align the cameras to it, or measure it with --mesh."
            )
        else:
            outcome.problems.append(
                f"No camera can read the patterns of {subject}. Check that it is on, and scan "
                "again. If the cameras have infrared filters, scan with an extra camera (--camera)."
            )
    return found


def _maps(
    projectors: list[_Projector], scan: DecodedScan, views: CameraSystem, surface: Surface
) -> dict[str, ProjectorMap]:
    maps, shadowed = {}, {}
    for each in projectors:
        maps[each.name] = ProjectorMap(each.points_m, np.ones(each.points_m.shape[:2], np.float32))
        shadowed[each.name] = np.zeros(each.points_m.shape[:2], bool)
        masks = scan.sequences[each.name].masks()
        for index, mask in enumerate(masks if len(scan.viewports) > 1 else ()):
            own_m = np.where(mask[..., None], each.points_m, np.nan)
            shadowed[each.name] |= shadows((each.name, index), scan, own_m, views, surface)
    return give_up_shadows(maps, shadowed)


def _judge(
    found: _Projector,
    baked: ProjectorMap,
    rig: Rig,
    views: CameraSystem,
    limit_deg: float,
    outcome: Outcome,
) -> dict[str, Any]:
    name, held_out = found.name, Samples.joined([path.held_out for path in found.paths])
    predicted_m = np.concatenate([path.predicted_m for path in found.paths])
    rows = square_on(held_out.slant)
    held_out, predicted_m = held_out[rows], predicted_m[rows]
    errors = ScreenErrors.between(held_out.points_m, predicted_m, rig)
    seen = seen_pixels(found.paths, baked.on_screen.shape)
    kept = Samples.joined([path.samples for path in found.paths])
    used, judged = kept.view, square_on(kept.slant)
    outcome.warnings += unjudged_warnings(name, kept.projector_px, judged, baked.on_screen)
    offered = np.concatenate([samples.view for samples in found.offered])
    figures = {
        **errors.figures(),
        "seen_share": float(seen[baked.on_screen].mean()),
        "false_share": 1 - len(used) / len(offered),
        "paths": len(found.paths),
        "views": len(np.unique(used)),
    }
    if not figures["error_deg"] <= limit_deg:
        outcome.problems.append(
            f"{name} is off by {figures['error_deg']:.2f}° ({figures['error_mm']:.1f} mm) on "
            f"held-out points, over the limit of {limit_deg:g}°. {_cause(found, views)}"
        )
    if np.isnan(errors.mm).mean() > _MOST_FALSE_SHARE:
        outcome.problems.append(
            f"{name}'s model misses the screen where the cameras see its light. Check `screen`, "
            "and list the parts of its image that take different mirrors as `viewports`."
        )
    for view, count in zip(*np.unique(offered, return_counts=True), strict=True):
        false = 1 - np.count_nonzero(used == view) / count
        if false > _MOST_FALSE_SHARE and count > 0.05 * len(offered):
            outcome.report(
                f"{false:.0%} of what {views.names[view]} saw of {name} contradicts the rest. "
                "If the camera has moved, calibrate it again. Otherwise cover what reflects, and "
                "scan again.",
                fails=false > 0.8,
            )
    if figures["seen_share"] < 0.6:
        outcome.report(
            f"Only {figures['seen_share']:.0%} of {name}'s picture was seen, and the rest is "
            "extrapolated. Add views of the rest with an extra camera.",
            fails=figures["seen_share"] < _LEAST_SEEN_SHARE,
        )
    if len(found.paths) > len(found.offered):
        outcome.warnings.append(
            f"{name}'s image reaches the screen in {len(found.paths)} parts, whose borders are "
            "known only roughly. For sharp borders, list them as its `viewports`, and scan again."
        )
    outcome.pictures[f"display-{name}"] = pictures.projector(
        name, baked, seen, held_out.projector_px, errors
    )
    return figures


def _cause(found: _Projector, views: CameraSystem) -> str:
    """Compares views where they see the same pixels: one may stand out from all the others."""
    path = max(found.paths, key=lambda each: len(each.samples))
    samples, pinhole = path.samples, path.optics.pinhole
    cells = samples.cells((pinhole.width, pinhole.height))
    misses_px = path.optics.misses_px(samples.projector_px, samples.points_m)
    means = {}
    for view in np.unique(samples.view):
        own, size = samples.view == view, cells.max() + 1
        sums = [np.bincount(cells[own], column, size) for column in misses_px[own].T]
        with np.errstate(invalid="ignore"):
            means[views.names[view]] = np.array(sums) / np.bincount(cells[own], minlength=size)
    gaps = {}
    for pair in combinations(means, 2):
        gap_px = np.linalg.norm(means[pair[0]] - means[pair[1]], axis=0)
        if np.isfinite(gap_px).sum() >= _LEAST_SHARED_CELLS:
            gaps[pair] = float(np.nanmedian(gap_px))
    for name in means:
        own_px = [gap for pair, gap in gaps.items() if name in pair]
        others_px = [gap for pair, gap in gaps.items() if name not in pair]
        if own_px and others_px and min(own_px) > 2 * max(others_px):
            return f"{name} disagrees with the other cameras. Calibrate it again, and scan again."
    if gaps and np.median(list(gaps.values())) > 0.5:
        return (
            "The cameras disagree about where its pixels land, so the screen is not where the rig "
            "file says. Correct `screen`, align the cameras to it, or measure it with --mesh."
        )
    return "Focus it, switch off its keystone correction, keep everything still, and scan again."
