"""Finds the one fault, or the two, that account for the evidence.

Each suspect is fitted to half of the sightings, and judged on the other half. It is named only if
it explains nearly all that moving every camera at once could, and no other suspect does as well.
A calibration's own residuals, and a body that each camera sees differently, spread over them all.
"""

import math
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np

from flydra_tracker.drift.evidence import (
    AHEAD,
    LAG,
    PER_CAMERA,
    POSITION,
    SHIFT,
    SIZE_PX,
    TURN,
    Evidence,
    Gauge,
    bodily,
    corrected,
)
from freemovr.arrays import Floats
from freemovr.geometry.camera import CameraSystem

_RUN_S = 3.0
"""Sightings are held out in runs, since neighbours share their errors."""
_PRIOR_SD = (*[0.05] * 3, *[0.01] * 3, 0.05, 0.01), 0.05
"""Of each camera's unknowns, and of the water's."""
_ALIKE = 10
"""About this many sightings in a row are worth one."""
_LEAST_NOISE_PX = 0.01
_LEAST_GAIN, _LEAST_GAIN_OF_TWO, _NEARLY_ALL = 0.04, 0.3, 0.9
"""Shares: of the squared misses, and the last of what all unknowns together can explain."""
_RIVAL_SHARE, _RIVAL_SIGHTINGS = 0.1, 60
"""A suspect is ruled out if it leaves more than the best does, by both."""
_SHIFT_PAYS = 0.95
_LEAST_SIGMAS = 5.0
_LEAST_SEEN = 0.1
"""The share of the sightings that a fault must bear on."""
_LEAST_PX, _LEAST_BODIES = 1.0, 0.15
"""A camera's image must have moved by both. The second is a share of the animal's size."""
_LEAST_FALL_M, _LEAST_FALL_BODIES = 0.0015, 0.15
"""Likewise. A rise is rarer than a fall, and must be twice as large."""
_IN_DOUBT = 1.6
"""So much larger again, if a camera's sliding by a far shorter way would look the same."""


class Suspect(NamedTuple):
    kind: Literal["moved", "late", "water"]
    camera: int = -1

    def columns(self, *, shifts: bool = True) -> list[int]:
        if self.kind == "water":
            return [-1]
        own = [LAG] if self.kind == "late" else range(SHIFT.stop if shifts else TURN.stop)
        return [PER_CAMERA * self.camera + column for column in own]

    def title(self, names: Sequence[str]) -> str:
        if self.kind == "water":
            return "the water's level changed"
        return f"camera {names[self.camera]} {'was late' if self.kind == 'late' else 'moved'}"

    def size(self, names: Sequence[str], unknowns: Floats) -> str:
        values = unknowns[self.columns()]
        if self.kind == "water":
            return f"the water has {'risen' if values[0] > 0 else 'fallen'} by {_mm(values)}"
        camera = f"camera {names[self.camera]!r}"
        if self.kind == "late":
            side = "late" if values[0] > 0 else "early"
            return f"{camera} has not moved, but is {1e3 * abs(values[0]):.1f} ms {side}"
        turned = f"{camera} has turned by {math.degrees(math.hypot(*values[TURN])):.2f}°"
        return f"{turned} and shifted by {_mm(values[SHIFT])}"


def _mm(values_m: Floats) -> str:
    return f"{1e3 * math.hypot(*values_m):.1f} mm"


@dataclass(frozen=True)
class Diagnosis:
    suspects: tuple[Suspect, ...]
    rivals: tuple[Suspect, ...]
    """Others that would explain it as well."""
    unknowns: Floats
    columns: list[int]
    """The unknowns that were fitted."""
    sigmas: float
    """Their effect, over its standard error."""

    @property
    def remedy(self) -> str | None:
        """None if a repair is the remedy."""
        if self.rivals:
            wet = Suspect("water") in (*self.suspects, *self.rivals)
            first = (
                "Measure the water's level, and restore it. If it is right, run" if wet else "Run"
            )
            return f"{first} `freemovr calibrate verify`, or calibrate again."
        late = any(each.kind == "late" for each in self.suspects)
        return "Check its trigger, then synchronise again." if late else None

    def title(self, names: Sequence[str]) -> str:
        joint = " or " if self.rivals else " and "
        return joint.join(each.title(names) for each in sorted({*self.suspects, *self.rivals}))

    def words(self, names: Sequence[str]) -> str:
        if self.rivals:
            return f"the cameras disagree, and it cannot be told whether {self.title(names)}"
        return ", and ".join(each.size(names, self.unknowns) for each in self.suspects)


class Fits:
    """The normal equations of each half of the sightings, with outliers weighed down."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence, unknowns = evidence, evidence.slopes.shape[-1]
        self._prior = 1 / np.r_[np.tile(_PRIOR_SD[0], unknowns // PER_CAMERA), _PRIOR_SD[1]] ** 2
        self._body = list(range(AHEAD, unknowns, PER_CAMERA))
        self.everything = [column for column in range(unknowns) if column not in self._body]

    def settle(self) -> Generator[None, None, None]:
        evidence = self._evidence
        odd = evidence.times_s // _RUN_S % 2 == 1
        left_px2 = (evidence.misses_px**2).sum(1)
        for _ in range(4):
            self._noise_px2 = max(float(np.median(left_px2)), _LEAST_NOISE_PX**2)
            self._roots, self._sums = 1 / (1 + left_px2 / (9 * self._noise_px2)), []
            for half in (odd, ~odd):
                rows = np.concatenate([evidence.slopes[half], evidence.misses_px[half, :, None]], 2)
                rows *= self._roots[half, None, None]
                rows = rows.reshape(-1, rows.shape[-1])
                self._sums.append(rows.T @ rows)
                yield
            left_px2 = evidence.left_px2(self.solve(self.everything))

    def solve(self, columns: list[int], half: int | None = None) -> Floats:
        """For those unknowns, and always for the body's."""
        columns = columns + self._body
        sums = self._sums[0] + self._sums[1] if half is None else self._sums[half]
        own, unknowns = sums[:-1][columns], np.zeros(len(self._prior))
        prior = np.diag(_ALIKE * self._noise_px2 * self._prior[columns])
        unknowns[columns] = np.linalg.solve(own[:, :-1][:, columns] + prior, own[:, -1])
        return unknowns

    def cost(self, columns: list[int]) -> float:
        """The squared misses that are left in each half by a fit to the other."""
        fitted = [np.append(self.solve(columns, half), -1) for half in (1, 0)]
        return float(sum(x @ sums @ x for x, sums in zip(fitted, self._sums, strict=True)))

    def sigmas(self, unknowns: Floats) -> float:
        """The standard error comes from the scatter between runs of sightings."""
        evidence, weights = self._evidence.less(body := bodily(unknowns)), self._roots**2
        effects_px = evidence.slopes @ (unknowns - body).astype(np.float32)
        pulls = weights * (effects_px * (evidence.misses_px - effects_px)).sum(1)
        runs = np.unique(evidence.times_s // _RUN_S, return_inverse=True)[1]
        scatter = np.linalg.norm(np.bincount(runs, pulls))
        return float(weights @ (effects_px**2).sum(1) / max(scatter, 1e-12))


def diagnose(
    system: CameraSystem, evidence: Evidence, body_length_m: float
) -> Generator[None, None, Diagnosis | None]:
    """None if nothing stands out."""
    off = (evidence.misses_px**2).sum(1) > (_LEAST_PX / 2) ** 2
    if system.level_m is None and off.mean() < _LEAST_SEEN / 2:
        return None  # no fault that matters would leave so little
    fits = Fits(evidence)
    yield from fits.settle()
    as_it_is, at_best = fits.cost([]), fits.cost(fits.everything)
    cameras = range(len(system))
    singles = [*(Suspect("moved", c) for c in cameras), *(Suspect("late", c) for c in cameras)]
    singles += [Suspect("water")] * (system.level_m is not None)
    costs: dict[tuple[Suspect, ...], float] = {}
    for count in (1, 2) if at_best < (1 - _LEAST_GAIN_OF_TWO) * as_it_is else (1,):
        for group in combinations(singles, count):
            # Of two faults, the rest must be able to vouch for one another.
            if count == 1 or len(system) - sum(each.kind != "water" for each in group) > 2:
                costs[group] = fits.cost(_columns(group))
                if len(costs) % 4 == 0:
                    yield
        best = min(costs, key=costs.__getitem__)
        if as_it_is - costs[best] > max(_NEARLY_ALL * (as_it_is - at_best), _LEAST_GAIN * as_it_is):
            break
    else:
        return None
    margin = max(_RIVAL_SHARE, _RIVAL_SIGHTINGS / len(evidence.times_s)) * costs[best]
    bar = costs[best] + min(margin, (1 - _NEARLY_ALL) * (as_it_is - costs[best]))
    close = [group for group, cost in costs.items() if cost < bar]
    if best == (water := (Suspect("water"),)):
        # A side camera that slid straight down would fit almost as well, but seldom does just so.
        close = [group for group in close if fits.cost(_columns(group, shifts=False)) < bar]
    # A slide that is too small to matter may win by a hair over a fall that is not.
    for group in (best, water) if water in close else (best,):
        rivals = tuple({each for other in close for each in other} - {*group})
        columns, turns = _columns(group), _columns(group, shifts=False)
        columns = columns if costs[group] < _SHIFT_PAYS * fits.cost(turns) else turns
        unknowns = fits.solve(columns)
        least_m = max(_LEAST_FALL_M, _LEAST_FALL_BODIES * body_length_m)
        least_m *= _IN_DOUBT if rivals else 1
        if all(_matters(each, system, evidence, unknowns, least_m) for each in group):
            diagnosis = Diagnosis(group, rivals, unknowns, columns, fits.sigmas(unknowns))
            return diagnosis if diagnosis.sigmas > _LEAST_SIGMAS else None
    return None


def _columns(group: Sequence[Suspect], *, shifts: bool = True) -> list[int]:
    return [column for each in group for column in each.columns(shifts=shifts)]


def _matters(
    suspect: Suspect, system: CameraSystem, evidence: Evidence, unknowns: Floats, fall_m: float
) -> bool:
    """Whether it is more than the shape of a body could feign. `fall_m` is the least that does."""
    columns, size_px = suspect.columns(), float(np.median(evidence.samples[:, SIZE_PX]))
    shifts_px = np.linalg.norm(evidence.slopes[..., columns] @ unknowns[columns], axis=1)
    shifts_px = shifts_px[shifts_px > 1e-6]
    if len(shifts_px) < _LEAST_SEEN * len(evidence.times_s):
        return False
    if suspect.kind == "water":
        return not -fall_m <= unknowns[-1] <= 2 * fall_m
    shown_px = moved_px = np.median(shifts_px)
    if suspect.kind == "moved":  # the animals' positions take up much of it
        camera, own = system.cameras[suspect.camera], unknowns[columns]
        points_m = evidence.samples[:, POSITION]
        gaps_px = camera.moved(own[TURN], own[SHIFT]).project(points_m) - camera.project(points_m)
        moved_px = np.median(np.linalg.norm(gaps_px, axis=1))
    return bool(min(moved_px, 2 * shown_px) > max(_LEAST_PX, _LEAST_BODIES * size_px))


def gains(evidence: Evidence, unknowns: Floats) -> Floats:
    """For each sighting, from -1 to 1, how much better it agrees with those faults than without."""
    before, after = evidence.left_px2(bodily(unknowns)), evidence.left_px2(unknowns)
    return (before - after) / (before + after + _LEAST_NOISE_PX**2)


class Correction(NamedTuple):
    system: CameraSystem
    before_px: float
    after_px: float
    """The root mean square miss of sightings that had no part in the fit, outliers capped."""

    @property
    def words(self) -> str:
        return f"held-out sightings miss by {self.after_px:.3f} px, down from {self.before_px:.3f}"


def correct(
    system: CameraSystem, evidence: Evidence, diagnosis: Diagnosis, usual: Floats
) -> Generator[None, None, Correction | None]:
    """None unless held-out sightings agree better. `usual` is the calibration's own residual."""
    held = evidence.times_s // _RUN_S % 4 == 0
    if not 0 < held.sum() < len(held) / 2:
        return None
    fitting, test = evidence.only(~held), evidence.only(held)
    before_px2 = test.left_px2(body := bodily(usual + diagnosis.unknowns))
    for _ in range(2):  # a large fault is not linear
        fits = Fits(fitting.less(usual))
        yield from fits.settle()
        gauge = Gauge(system := corrected(system, fits.solve(diagnosis.columns)))
        yield
        fitting = yield from gauge.weigh(fitting.times_s, fitting.samples)
    test = yield from gauge.weigh(test.times_s, test.samples)
    before_px, after_px = (
        math.sqrt(each.clip(max=2 * np.quantile(before_px2, 0.9)).mean())
        for each in (before_px2, test.left_px2(body))
    )
    better = after_px**2 < (1 - _LEAST_GAIN) * before_px**2
    return Correction(system, before_px, after_px) if better else None
