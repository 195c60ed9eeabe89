"""Cameras from the blobs of a waved light, or of animals.

The best pair of cameras starts, by RANSAC, and the others join one at a time. In each frame, the
point that most cameras agree on picks the light from among reflections. Bundle adjustment then
refines poses, lenses and points. A doubtful result is tried again from other starts.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy.spatial.transform import Rotation

from freemovr.arrays import Floats
from freemovr.geometry.camera import CameraSystem
from freemovr.geometry.refraction import Medium
from freemovr.geometry.triangulation import is_seen, noise_px
from freemovr_calibration.common.sampling import spread_evenly
from freemovr_calibration.solving.bundle import Adjusted, adjust
from freemovr_calibration.solving.camera_model import CameraModel
from freemovr_calibration.solving.matching import Matches, match, match_all
from freemovr_calibration.wand.growth import LEAST_SHARED, Growth, Placed, system_of, wide_gate_px

ROUGH_FRAMES, FINE_FRAMES = 500, 5000
"""For each camera, while searching and in the last fits."""
_MOST_POINTS = 8000
_STARTS = 4
_SHALLOW = 0.04
"""Typical relief of the points, as a share of their distance."""
_LEAST_NOISE_PX = 0.005


@dataclass(frozen=True, eq=False)
class Solution:
    rows: list[int]
    """The cameras that were placed, as rows of the blobs."""
    fit: Adjusted
    noise_px: float
    gate_px: float
    agreement: Floats
    """For each placed camera, the share of its frames in which it agrees with others."""
    errors_px: Floats
    """Each placed camera's median."""
    water: Medium | None

    @property
    def placed(self) -> Placed:
        return dict(zip(self.rows, self.fit.models, strict=True))

    @property
    def system(self) -> CameraSystem:
        return system_of(self.fit.models, self.water)

    @property
    def odd_handed(self) -> np.ndarray:
        """Cameras mirrored unlike the rest. They may have followed a reflection of the light."""
        mirrored = np.array([model.mirrored for model in self.fit.models])
        return mirrored != (mirrored.mean() > 0.5)

    @property
    def misfits(self) -> np.ndarray:
        usual = np.median(self.agreement), np.median(self.errors_px)
        return (self.agreement < 0.7 * usual[0]) | ~(self.errors_px < 2.5 * usual[1])

    @property
    def suspects(self) -> list[int]:
        return np.array(self.rows)[self.misfits | self.odd_handed].tolist()

    @property
    def merit(self) -> float:
        """Rises with the views explained, and with how tightly."""
        trust = np.where(self.odd_handed, 0.6, 1.0)
        return float((trust * self.agreement * np.log1p(100 / (self.errors_px + 0.02))).sum())

    @property
    def strain(self) -> float:
        """How many standard deviations the oddest lens lies from what was believed of it."""
        return max(float(np.abs(model.lens_sigmas).max()) for model in self.fit.models)


def sampled(blobs_px: Floats, each: int) -> Floats:
    """In frames spread over the recording, with about `each` for even the least busy camera."""
    seen = is_seen(blobs_px[:, :, 0])
    each = min(each, max(_MOST_POINTS * int(seen.sum(0).mean()) // len(seen), 100))
    chosen = np.zeros(seen.shape[1], bool)
    for row in np.argsort(seen.sum(1), kind="stable"):
        for useful, wanted in ((seen[row] & (seen.sum(0) > 2), each // 2), (seen[row], each)):
            if (lacking := wanted - int((chosen & useful).sum())) > 0:
                chosen[spread_evenly(np.flatnonzero(useful & ~chosen), lacking)] = True
    return blobs_px[:, chosen]


def agreement(blobs_px: Floats, matches: Matches) -> tuple[np.ndarray, np.ndarray]:
    """(cameras, frames): where a camera could be checked against others, and where it agreed."""
    seen, agreed = is_seen(blobs_px[:, :, 0]), is_seen(matches.raw_px)
    return seen & (seen.sum(0) > 1), agreed


def refine(
    placed: Placed,
    blobs_px: Floats,
    gate_px: float,
    water: Medium | None,
    animals: bool,
    *,
    fine: bool,
) -> Solution | None:
    """Matches and adjusts in turn, while the gate closes on the noise."""
    rows = sorted(placed)
    models = [placed[row] for row in rows]
    each, rounds = (FINE_FRAMES, 2) if fine else (ROUGH_FRAMES, 6)
    blobs = sampled(blobs_px[rows], each)
    widest_px = wide_gate_px(models)
    for _ in range(rounds):
        system = system_of(models, water)
        matches = (match_all if animals else match)(system, blobs, gate_px)
        matches = matches.only(spread_evenly(np.flatnonzero(matches.views > 1), _MOST_POINTS))
        if len(matches.points_m) < 2 * LEAST_SHARED:
            return None
        noise = max(noise_px(matches.errors_px(system)), _LEAST_NOISE_PX)
        fit = adjust(models, *matches, noise, water=water, iterations=30, tolerance=0.1)
        models, system = fit.models, system_of(fit.models, water)
        errors = Matches(matches.raw_px, fit.points_m).errors_px(system)
        settled = max(noise_px(errors), _LEAST_NOISE_PX)
        last_gate_px = gate_px
        gate_px = float(np.clip(10 * settled, max(widest_px, gate_px) / 3, widest_px))
        if settled > 0.9 * noise and gate_px > 0.8 * last_gate_px:
            break
    blobs = sampled(blobs, ROUGH_FRAMES)
    checked, agreed = agreement(blobs, match(system, blobs, gate_px))
    shares = agreed.sum(1) / np.maximum(checked.sum(1), 1)
    medians = [np.median(e[np.isfinite(e)]) if np.isfinite(e).any() else np.inf for e in errors]
    return Solution(rows, fit, settled, gate_px, shares, np.array(medians), water)


def solve(
    models: Sequence[CameraModel], blobs_px: Floats, progress: Callable[[float], None]
) -> Solution | None:
    """From nothing. Further starts are tried until one is plainly right, or two agree."""
    growth, best = Growth(models, blobs_px), None
    for index, start in enumerate(islice(growth.starts(), _STARTS)):
        progress(0.2 + 0.1 * index)
        found = complete(growth, start)
        if found is None:
            continue
        repeated = best is not None and abs(found.merit / best.merit - 1) < 0.01
        best = found if best is None or found.merit > best.merit else best
        if repeated or plainly_right(best, len(models)):
            break
    return best


def complete(growth: Growth, start: Placed, animals: bool = False) -> Solution | None:
    """Grows a start to all the cameras. Any that fit badly are placed again from the others."""
    blobs_px, water = growth.blobs_px, growth.water

    def grown(placed: Placed) -> Solution | None:
        gate_px = wide_gate_px(list(placed.values()))
        return refine(growth.grow(placed), blobs_px, gate_px, water, animals, fine=False)

    best = grown(start)
    for _ in range(2):
        if best is None or (len(best.rows) == len(blobs_px) and not best.suspects):
            break
        sound = {row: model for row, model in best.placed.items() if row not in best.suspects}
        again = grown(sound) if len(sound) > 1 else None
        if again is None or again.merit < 1.005 * best.merit:
            break
        best = again
    if best and water is None and (twin := _depth_reversed(best, blobs_px)):
        again = grown(twin)
        best = again if again and again.merit > best.merit else best
    return best


def _depth_reversed(solution: Solution, blobs_px: Floats) -> Placed | None:
    """Long lenses see a shape much as they see its mirror image in depth, so both are tried."""
    blobs = sampled(blobs_px[solution.rows], ROUGH_FRAMES)
    matches, twin, reliefs = match(solution.system, blobs, solution.gate_px), {}, []
    for (row, model), seen in zip(solution.placed.items(), is_seen(matches.raw_px), strict=True):
        if not seen.any():
            return None
        middle = np.median(matches.points_m[seen], 0)
        local = model.rotation @ middle + model.parameters[3:6]
        reliefs.append(
            np.median(np.abs((matches.points_m[seen] - middle) @ model.rotation[2])) / local[2]
        )
        turned = model.rotation * np.array([[-1], [-1], [1]])
        twin[row] = model.with_pose(
            Rotation.from_matrix(turned).as_rotvec(), local + turned @ middle
        )
    return twin if np.median(reliefs) < _SHALLOW else None


def plainly_right(solution: Solution, cameras: int, most_strain: float = 6) -> bool:
    tight = solution.noise_px < wide_gate_px(solution.fit.models) / 12
    whole = len(solution.rows) == cameras and not solution.misfits.any()
    return bool(
        tight and whole and solution.strain < most_strain and solution.agreement.min() > 0.6
    )
