"""Moves a rig's cameras, aims them and chooses their lenses, to track its whole arena well."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from freemovr.arrays import Floats, unit
from freemovr.errors import InputError
from freemovr.geometry.camera import Camera
from freemovr.rig import Rig
from freemovr.rig.nominal import Mount, NominalCamera
from freemovr.rig.tank import require_outside
from freemovr.settings import Vector, validate
from freemovr_design.viewing import Approach, View, errors_m, grid, least_views, optics_of

_LAYERS, _PER_LAYER = 4, 70
_POSITIONS, _AIMS, _ROUNDS, _NUDGES = 60, 6, 8, 12
_NEAREST_SHARE = 0.5
"""Without `mounts`, no camera comes nearer to the arena than this share of the nearest's gap."""
_LOST_COST, _FEWEST_COST = 6.0, 1.5
"""A place with no track counts as this many times the median error. With no view to spare, its
error is multiplied."""
_POWER = 4
_OF_OLD_VIEWS = (
    *(("cameras", "calibration"), ("simulation", "true_cameras")),
    *(("detector", "masks"), ("detector", "cameras")),
)


class _Choice(NamedTuple):
    sheet: NominalCamera
    view: View


def place_cameras(
    rig: Rig, seed: int = 0, progress: Callable[[float], None] = lambda share: None
) -> Rig:
    """The same rig with nominal cameras in their best places, and no calibration of them."""
    if rig.cameras.external_tracker:
        raise InputError(f"Rig {rig.name} has an external tracker, whose cameras are not ours.")
    search = _Search(rig, np.random.default_rng(seed))
    sheets = [_sheet_of(rig, camera) for camera in rig.camera_system]
    pools = {kind: search.pool(kind) for kind in dict.fromkeys(map(_kind, sheets))}
    own = [pools[_kind(sheet)] for sheet in sheets]
    chosen = [next(search.choices(s), None) or pool[0] for s, pool in zip(sheets, own, strict=True)]
    search.begin_with(chosen)
    for done in range(_ROUNDS):
        for place, pool in enumerate(own):
            near = search.around(chosen[place].sheet, 0.5 ** (1 + done / 2))
            options = [chosen[place], *near, *(pool if done < _ROUNDS / 2 else ())]
            chosen[place] = search.best(options, chosen[:place] + chosen[place + 1 :])
        progress((done + 1) / _ROUNDS)
    nominal = {name: each.sheet for name, each in zip(rig.camera_system.names, chosen, strict=True)}
    return _with_cameras(rig, nominal)


def mounts_of(rig: Rig) -> Sequence[Mount]:
    """Unless the rig file gives them: at the cameras' heights, over them and the arena."""
    if rig.cameras.mounts:
        return rig.cameras.mounts
    places_m = np.array([camera.centre_m for camera in rig.camera_system])
    lower_m, upper_m = places_m.min(0), places_m.max(0)
    lower_m[:2] = np.minimum(lower_m[:2], rig.arena.lower_m[:2])
    upper_m[:2] = np.maximum(upper_m[:2], rig.arena.upper_m[:2])
    return [Mount(lower_m=_rounded(lower_m), upper_m=_rounded(upper_m))]


class _Search:
    def __init__(self, rig: Rig, rng: np.random.Generator) -> None:
        self._rig, self._rng, self._mounts = rig, rng, mounts_of(rig)
        middles_m, cell_m = grid(rig, _LAYERS, _PER_LAYER)
        # Scattered, lest a camera's edge fit between two rows of a grid.
        spread_m = cell_m * (1, 1, rig.tracker.plane_z_m is None)
        places_m = middles_m + spread_m * rng.uniform(-0.5, 0.5, middles_m.shape)
        self._places_m = np.where(rig.arena.clearance_m(places_m)[:, None] > 0, places_m, middles_m)
        gaps_m = [self._gap_m(camera.centre_m) for camera in rig.camera_system]
        self._least_gap_m = 0.0 if rig.cameras.mounts else _NEAREST_SHARE * min(gaps_m)
        self._lost_m = math.inf

    def begin_with(self, chosen: Sequence[_Choice]) -> None:
        information = np.sum([each.view.information for each in chosen], axis=0)
        found_m = errors_m(information, np.sum([each.view.seen for each in chosen], 0), self._rig)
        known_m = found_m[np.isfinite(found_m)]
        self._lost_m = _LOST_COST * (
            np.median(known_m) if len(known_m) else self._rig.body_length_m
        )

    def best(self, options: Sequence[_Choice], others: Sequence[_Choice]) -> _Choice:
        """The first, unless another is better."""
        information = np.stack([each.view.information for each in options], axis=1)
        information += sum(each.view.information[:, None] for each in others)
        counts = np.array([each.view.seen for each in options]) + sum(
            each.view.seen.astype(int) for each in others
        )
        found_m = errors_m(information, counts, self._rig)
        found_m *= np.where(counts > least_views(self._rig), 1, _FEWEST_COST)
        # A first view of a place is a step towards a track there.
        costs = np.minimum(found_m / self._lost_m, np.where(counts > 0, 1, 1.1))
        return options[int((costs**_POWER).sum(1).argmin())]

    def pool(self, kind: NominalCamera) -> list[_Choice]:
        found: list[_Choice] = []
        for _ in range(20 * _POSITIONS):
            mount = self._mounts[int(self._rng.integers(len(self._mounts)))]
            # Corners and edges are often best.
            shares = self._rng.uniform(-0.2, 1.2, 3).clip(0, 1)
            position_m = mount.lower_m + shares * np.subtract(mount.upper_m, mount.lower_m)
            aims_m = self._rng.choice(self._places_m, (_AIMS, 2)).mean(1)
            lenses_mm = self._rig.cameras.lenses_mm
            found += self._at(kind, position_m, [(a, mm) for a in aims_m for mm in lenses_mm])
            if len(found) >= _POSITIONS * _AIMS * len(lenses_mm):
                break
        if not found:
            raise InputError(
                "From no place in cameras.mounts can a camera see the animal. They must lie "
                "outside the arena and any water, with a view past the screen."
            )
        return found

    def around(self, sheet: NominalCamera, share: float) -> Iterator[_Choice]:
        reach_m = share * math.dist(sheet.position_m, sheet.aim_m) / 2
        lenses_mm = sorted(
            self._rig.cameras.lenses_mm, key=lambda mm: abs(mm - sheet.focal_length_mm)
        )
        for _ in range(_NUDGES):
            wanted_m = sheet.position_m + self._rng.normal(0, reach_m, 3)
            held_m = (wanted_m.clip(mount.lower_m, mount.upper_m) for mount in self._mounts)
            position_m = min(held_m, key=lambda each_m: math.dist(each_m, wanted_m))
            aims_m = sheet.aim_m + self._rng.normal(0, reach_m / 2, (3, 3))
            yield from self._at(
                sheet, position_m, [(a, mm) for a in aims_m for mm in lenses_mm[:2]]
            )

    def choices(self, sheet: NominalCamera) -> Iterator[_Choice]:
        """That camera as it is, if it is allowed."""
        position_m = np.array(sheet.position_m)
        inside = (
            np.allclose(position_m, position_m.clip(mount.lower_m, mount.upper_m), atol=1e-3)
            for mount in self._mounts
        )
        if any(inside):
            lens_mm = min(
                self._rig.cameras.lenses_mm, key=lambda mm: abs(mm - sheet.focal_length_mm)
            )
            yield from self._at(sheet, position_m, [(np.array(sheet.aim_m), lens_mm)])

    def _at(
        self, kind: NominalCamera, position_m: Floats, aims: Sequence[tuple[Floats, float]]
    ) -> Iterator[_Choice]:
        """With each aim and lens, and its long side along the arena's, as far as it sees any."""
        rig, position_m = self._rig, np.array(_rounded(position_m))
        if not self._is_free(position_m):
            return
        approach = Approach.to(rig, position_m, self._places_m)
        for aim_m, lens_mm in aims if approach.clear.any() else ():
            way = unit(aim_m - position_m)
            across_m = approach.apparent_m - position_m
            across_m = across_m / (across_m @ way).clip(1e-3)[:, None] - way
            longest = np.linalg.eigh(np.cov(across_m.clip(-2, 2).T))[1][:, -1]
            up = unit(np.cross(way, longest)) if kind.size_px[0] >= kind.size_px[1] else longest
            place = {"position_m": _rounded(position_m), "aim_m": _rounded(aim_m)}
            lens = {"focal_length_mm": lens_mm, "up": _rounded(up * math.copysign(1, up[2]))}
            sheet = kind.model_copy(update=place | lens | {"focus_m": None})
            camera = sheet.model("")
            view = View.of(camera, optics_of(rig, camera, sheet)[0], approach, rig.body_length_m)
            if view.seen.any() and camera.depth_m(rig.arena.centre_m) > 0:
                yield _Choice(sheet, view)

    def _is_free(self, position_m: Floats) -> bool:
        with suppress(InputError):
            if water := self._rig.camera_system.water:
                require_outside(water, "", position_m)
            return self._gap_m(position_m) > self._least_gap_m
        return False

    def _gap_m(self, position_m: Floats) -> float:
        arena = self._rig.arena
        return math.dist(position_m, position_m.clip(arena.lower_m, arena.upper_m))


def _sheet_of(rig: Rig, camera: Camera) -> NominalCamera:
    """Where it stands now. A camera with no data sheet is given an ordinary sensor."""
    optics, _ = optics_of(rig, camera)
    given = rig.cameras.nominal.get(camera.name)
    aim_m = camera.centre_m + optics.focus_m * camera.axis
    return NominalCamera(
        position_m=_rounded(camera.centre_m),
        aim_m=_rounded(aim_m),
        size_px=camera.size_px,
        focal_length_mm=1e3 * camera.focal_px * optics.pixel_m,
        pixel_um=round(1e6 * optics.pixel_m, 4),
        f_number=given.f_number if given else None,
        exposure_s=given.exposure_s if given else None,
    )


def _kind(sheet: NominalCamera) -> NominalCamera:
    return sheet.changed(position_m=(0, 0, 1), aim_m=(0, 0, 0), focal_length_mm=1)


def _with_cameras(rig: Rig, nominal: dict[str, NominalCamera]) -> Rig:
    """Without what held only for their old views."""
    data, water = rig.model_dump(exclude_unset=True), rig.camera_system.water
    data.pop("flydra_calibration_topic", None)
    for section, key in _OF_OLD_VIEWS:
        data.get(section, {}).pop(key, None)
    data["cameras"]["nominal"] = {
        n: each.model_dump(exclude_none=True) for n, each in nominal.items()
    }
    if water and not rig.tank:
        data["cameras"]["water_z_m"] = water.height_m
    return validate(Rig, data, f"Rig {rig.name}")


def _rounded(values: Floats) -> Vector:
    x, y, z = (np.round(values, 3) + 0.0).tolist()
    return x, y, z
