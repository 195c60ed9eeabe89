"""`calibrate blend`: weights that make white even over the screen, and across its seams.

A block's brightness is the projector's irradiance times the camera's sensitivity. The irradiance
is a smooth function of the pixel over the area that the pixel covers. The sensitivity is a gain
for each view and a vignetting for each lens. Overlapping views tell the two apart.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from scipy import sparse

from freemovr.arrays import Floats
from freemovr.errors import InputError
from freemovr.formats.point_map import write_point_map
from freemovr.maps.patches import nearest_pixel, slopes
from freemovr.projection import ProjectorMap, blend
from freemovr.rig import Rig
from freemovr_calibration.common.current import (
    evidence_of,
    interpolate,
    viewports_of,
    without_monitors,
)
from freemovr_calibration.common.outcome import Outcome
from freemovr_calibration.common.pictures import new_panels
from freemovr_calibration.common.rig_change import RigChange
from freemovr_calibration.projectors.black import report_bands
from freemovr_calibration.projectors.pictures import show_image
from freemovr_calibration.projectors.spline import SplineBasis, penalised_fit
from freemovr_calibration.scanning.decoding import Decoded
from freemovr_calibration.scanning.reading import read_decoded, scanned_maps

_INTERVALS = 3
_TILES_ACROSS, _LEAST_TILE_PX = 24, 25
_LEAST_BLOCKS = 100
_LEAST_LEVELS = 10.0
_IN_A_SEAM = 0.05
"""The least share of the light that a projector gives where it counts as overlapping."""


@dataclass(frozen=True, eq=False)
class _Blocks:
    """What one view saw of one patch."""

    patch: int
    decoded: Decoded
    camera_px: Floats
    projector_px: Floats
    white: Floats
    log_flux: Floats
    share: Floats

    @property
    def tiles(self) -> np.ndarray:
        side_px = max(_LEAST_TILE_PX, max(self.decoded.size_px) / _TILES_ACROSS)
        return (self.camera_px / side_px).astype(int)

    @property
    def held_out(self) -> np.ndarray:
        return self.tiles @ (1, 2) % 5 == 0


def calibrate_blend(
    rig: Rig,
    folder: Path,
    *,
    least_white: float = 0.3,
    limit_percent: float = 2.0,
    progress: Callable[[float], None] = lambda share: None,
) -> tuple[Outcome, RigChange]:
    """`least_white` is the share of the brightest place's light below which white is not dimmed."""
    scan = read_decoded(folder, rig, None, progress, monitors=False)
    rig = without_monitors(rig)
    maps = {n: one.with_light(brightness=1.0) for n, one in scanned_maps(rig, scan).items()}
    files = [each.calibration for each in rig.displays if each.calibration]
    outcome = Outcome("blend", [folder, *files], warnings=scan.complaints)
    shares = {name: one.weight for name, one in blend(maps).items()}
    log_areas = {name: _log_area(one) for name, one in maps.items()}
    patches = [(name, patch.mask) for name, one in maps.items() for patch in one.patches]
    blocks = [
        found
        for index, (name, mask) in enumerate(patches)
        for decoded in scan.all
        if decoded.display == name
        and (found := _blocks(index, decoded, mask, log_areas[name], shares[name]))
    ]
    for name in maps:
        if not any(each.decoded.display == name for each in blocks):
            raise InputError(
                f"{folder}: no camera sees {name}'s white without saturating. Set the exposure so "
                "that white reads about 200, and scan again."
            )
    bases = [SplineBasis((maps[name].width, maps[name].height), _INTERVALS) for name, _ in patches]
    model = _Model(blocks, bases)
    _judge(blocks, model.misses(model.fit(training_only=True)), limit_percent, outcome)
    coefficients = model.fit(training_only=False)
    light = {name: np.zeros_like(shares[name]) for name in maps}
    for index, (name, mask) in enumerate(patches):
        pixels = np.argwhere(mask)[:, ::-1].astype(float)
        log_flux = bases[index].values(model.of_patch(coefficients, index), pixels)
        light[name][mask] = np.exp(log_flux - log_areas[name][mask])
    return outcome, _weigh(rig, maps, shares, light, log_areas, least_white, outcome)


def _log_area(baked: ProjectorMap) -> np.ndarray:
    """Of each pixel's footprint, lightly smoothed. NaN off the screen."""
    area = np.linalg.norm(np.cross(*slopes(baked.points_m)), axis=-1)
    known = (area > 0).astype(np.float32)
    density = np.divide(1, area, out=np.zeros_like(area), where=area > 0)
    total, count = (cv2.GaussianBlur(each, (0, 0), 1.0) for each in (density, known))
    with np.errstate(divide="ignore", invalid="ignore"):
        smooth = np.nan_to_num(np.log(count / total), nan=np.log(np.median(area[area > 0])))
    return np.where(baked.on_screen, smooth, np.nan)


def _blocks(
    patch: int, decoded: Decoded, mask: np.ndarray, log_area: np.ndarray, share: np.ndarray
) -> _Blocks | None:
    seen = decoded.sightings
    at = nearest_pixel(seen.projector_px, mask.shape)[::-1]
    log_areas = interpolate(log_area, seen.projector_px)
    rows = mask[at] & (seen.white > _LEAST_LEVELS) & np.isfinite(log_areas)
    if rows.sum() < _LEAST_BLOCKS:
        return None
    seen, log_flux = seen[rows], np.log(seen.white[rows]) + log_areas[rows]
    return _Blocks(
        patch, decoded, seen.camera_px, seen.projector_px, seen.white, log_flux, share[at][rows]
    )


class _Model:
    """Linear in the logarithm of light. Its unknowns: each patch's spline, then the cameras'."""

    def __init__(self, blocks: list[_Blocks], bases: list[SplineBasis]) -> None:
        self._blocks, self._size = blocks, bases[0].side ** 2
        views = list(dict.fromkeys(each.decoded.view for each in blocks))
        lenses = list(dict.fromkeys(view.partition("@")[0] for view in views))
        rows = []
        for each in blocks:
            size_px, view = each.decoded.size_px, each.decoded.view
            radius2 = ((2 * each.camera_px - size_px) ** 2).sum(1) / np.hypot(*size_px) ** 2
            camera = np.zeros((len(radius2), len(views) + 2 * len(lenses)))
            lens = len(views) + 2 * lenses.index(view.partition("@")[0])
            camera[:, [views.index(view), lens, lens + 1]] = radius2[:, None] ** np.arange(3)
            parts = [sparse.csr_array((len(radius2), self._size)) for _ in bases]
            parts[each.patch] = bases[each.patch].design(each.projector_px)
            rows.append(sparse.hstack([*parts, sparse.csr_array(camera)], format="csr"))
        self._design = sparse.vstack(rows, format="csr")
        self._values = np.concatenate([each.log_flux for each in blocks])
        self._values -= np.median(self._values)
        # Where a lone view leaves it open, unevenness is blamed on the camera's lens.
        stiff = sum(
            weight * (bases[0].bending(order).T @ bases[0].bending(order))
            for order, weight in ((1, 0.003), (3, 3.0))
        )
        cameras = 1e-6 * sparse.eye_array(len(views) + 2 * len(lenses))
        self._penalty = sparse.block_diag([stiff] * len(bases) + [cameras]).toarray()
        self._penalty += 1e-9 * np.eye(len(self._penalty))

    def fit(self, *, training_only: bool) -> Floats:
        white = np.concatenate([each.white * np.sqrt(each.share + 0.01) for each in self._blocks])
        base = (white / np.median(white)).clip(max=1) ** 2
        if training_only:
            base[np.concatenate([each.held_out for each in self._blocks])] = 0
        weights = base
        for _ in range(5):
            coefficients = penalised_fit(self._design, self._values, weights, self._penalty)
            misses = np.abs(self._values - self._design @ coefficients)
            weights = base / (1 + (misses / (4 * np.median(misses) + 1e-4)) ** 2) ** 2
        return coefficients

    def misses(self, coefficients: Floats) -> list[Floats]:
        ends = np.cumsum([len(each.white) for each in self._blocks])[:-1]
        return np.split(self._values - self._design @ coefficients, ends)

    def of_patch(self, coefficients: Floats, patch: int) -> Floats:
        return coefficients[patch * self._size : (patch + 1) * self._size]


def _tile_medians(tiles: np.ndarray, values: Floats) -> list[float]:
    keys = tiles @ (1, _TILES_ACROSS + 1)
    groups = (values[keys == key] for key in np.unique(keys))
    return [100 * abs(float(np.median(group))) for group in groups if len(group) >= 12]


def _judge(
    blocks: list[_Blocks], misses: list[Floats], limit_percent: float, outcome: Outcome
) -> None:
    """A seam's step is how two patches' misses differ at the same camera pixels. It counts in full
    where they share the light equally, and less as one of them fades."""
    steps: dict[str, list[float]] = {}
    for (a, a_misses), (b, b_misses) in combinations(zip(blocks, misses, strict=True), 2):
        if a.decoded.view == b.decoded.view and a.patch != b.patch:
            ours, theirs = (each.camera_px @ (1, 1j) for each in (a, b))
            _, i, j = np.intersect1d(ours, theirs, return_indices=True)
            lesser = np.minimum(a.share[i], b.share[j])
            rows = a.held_out[i] & (lesser > _IN_A_SEAM)
            step = 2 * lesser * (a_misses[i] - b_misses[j])
            if found := _tile_medians(a.tiles[i][rows], step[rows]):
                steps.setdefault(f"{a.decoded.display} | {b.decoded.display}", []).extend(found)
    uneven = [
        median
        for each, own in zip(blocks, misses, strict=True)
        for rows in [each.held_out & (each.share > 0.5)]
        for median in _tile_medians(each.tiles[rows], own[rows])
    ]
    outcome.figures["unevenness_percent"] = np.percentile(uneven or [np.nan], 95)
    seams = {
        name: {"step_percent": np.percentile(found, 90), "tiles": len(found)}
        for name, found in steps.items()
    }
    outcome.figures |= {"seams": seams} if seams else {}
    for name, figures in seams.items():
        if figures["step_percent"] > limit_percent:
            outcome.problems.append(
                f"The seam {name} would show a step of {figures['step_percent']:.1f}%. Let the "
                "lamps warm up, fix the cameras' exposure and gain, and scan again."
            )
    for name in dict.fromkeys(each.decoded.display for each in blocks):
        overlaps = any(e.decoded.display == name and np.mean(e.share < 0.9) > 0.02 for e in blocks)
        if overlaps and not any(name in seam.split(" | ") for seam in steps):
            outcome.problems.append(
                f"No view sees both sides of {name}'s seams, so their brightness cannot be "
                "matched. Add a view of the overlap."
            )


def _weigh(
    rig: Rig,
    maps: dict[str, ProjectorMap],
    shares: dict[str, np.ndarray],
    light: dict[str, np.ndarray],
    log_areas: dict[str, np.ndarray],
    least_white: float,
    outcome: Outcome,
) -> RigChange:
    lit = {name: light[name] > 0 for name in maps}
    full, share, log_area = (
        np.concatenate([each[name][lit[name]] for name in maps])
        for each in (light, shares, log_areas)
    )
    area, within_reach = share * np.exp(log_area), full / np.maximum(share, 1e-6)
    peak = np.percentile(full, 99)
    dimmest = np.quantile(within_reach, 0.002, weights=area, method="inverted_cdf")
    white = max(dimmest, least_white * peak)
    short = float(area[within_reach < 0.98 * white].sum() / area.sum())
    outcome.figures |= {"white_share": white / peak, "dim_share": short}
    if short > 0.01:
        outcome.warnings.append(
            f"{short:.0%} of the screen stays dimmer than the rest, where light meets it at a "
            "slant. A lower --least-white evens it out, at the cost of brightness."
        )
    change, weights, evened = RigChange(), {}, {}
    for display in rig.displays:
        name, own = display.name, light[display.name]
        weights[name] = np.divide(white * shares[name], own, out=0 * own, where=own > 0).clip(0, 1)
        usual = np.median(own[own > 0])
        evened[name] = baked = maps[name].with_light(
            weight=weights[name],
            brightness=float(usual / white),
            irradiance=np.where(own > 0, own / usual, 1),
        )
        evidence = {**evidence_of(display), "viewports": viewports_of(display)}
        write = partial(write_point_map, projector=baked, blended=True, evidence=evidence)
        change.add_point_map(display, write)
        change.displays[name]["brightness"] = None
    outcome.pictures["weights"] = _picture(weights)
    report_bands(rig, evened, rig.rendering.level_black, outcome)
    return change


def _picture(weights: dict[str, np.ndarray]) -> Any:
    figure, panels = new_panels(list(weights))
    for axes, weight in zip(panels, weights.values(), strict=True):
        drawn = show_image(axes, weight, cmap="gray", vmin=0, vmax=1)
    figure.colorbar(drawn, ax=figure.axes, label="weight, in linear light")
    return figure
