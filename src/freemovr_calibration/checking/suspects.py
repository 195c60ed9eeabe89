"""Finds the fewest devices whose moving explains what the cameras see.

Each suspect predicts, to first order, how every offset would follow its own few numbers.
Plain moves (a turned camera, a shifted picture) are preferred to general ones.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from freemovr.arrays import Floats
from freemovr.geometry.camera import CameraSystem
from freemovr.geometry.refraction import Tank
from freemovr_calibration.solving.similarity import moved
from freemovr_calibration.water.walls import is_surface, raised, with_moves

PLAIN_NUMBERS = 3
"""The first numbers of a camera's or a display's move are its plain ones."""
_NUDGE = 1e-5
_CLEARLY = 1.3
"""A device must lower the sum of squares by this factor to count."""
_QUIET_PX = 0.02


@dataclass(frozen=True, eq=False)
class Suspect:
    kind: Literal["camera", "display", "water", "wall"]
    name: str
    effects: Floats
    """(offsets, numbers)"""

    def plain(self) -> "Suspect":
        return replace(self, effects=self.effects[:, :PLAIN_NUMBERS])

    def same_device(self, other: "Suspect") -> bool:
        return (self.kind, self.name) == (other.kind, other.name)


class Culprit(NamedTuple):
    suspect: Suspect
    move: Floats
    alike: list[Suspect]
    """Other devices whose moving would look the same."""


def rig_suspects(
    system: CameraSystem,
    expect: Callable[[CameraSystem], Floats],
    near_m: Floats,
) -> list[Suspect]:
    """A camera's numbers are a rotation vector and a step in metres; the water's is its rise;
    and those of a wall that a camera looks through are its move near `near_m`.

    `expect` gives the pixels that are expected of a system, as one vector.
    """
    before, suspects = expect(system), []
    for camera in system:
        columns = []
        for move in _NUDGE * np.eye(6):
            cameras = tuple(moved(each, move) if each is camera else each for each in system)
            columns.append(expect(replace(system, cameras=cameras)) - before)
        suspects.append(Suspect("camera", camera.name, np.column_stack(columns) / _NUDGE))
    if system.water:
        risen = replace(system, water=raised(system.water, _NUDGE))
        suspects.append(Suspect("water", "water", (expect(risen) - before)[:, None] / _NUDGE))
    if isinstance(tank := system.water, Tank):
        windows = set(tank.passage(near_m, [camera.centre_m for camera in system]).wall.tolist())
        for wall in (w for n, w in enumerate(tank.walls) if n in windows and not is_surface(w)):
            tanks = (with_moves(tank, {wall.name: move}, near_m) for move in _NUDGE * np.eye(3))
            columns = [expect(replace(system, water=each)) - before for each in tanks]
            suspects.append(Suspect("wall", wall.name, np.column_stack(columns) / _NUDGE))
    return suspects


def picture_moves(projector_px: Floats, size_px: tuple[int, int]) -> Floats:
    """(n, 2, 8): shifts across and down, a roll, and the rest of a small homography."""
    x, y = ((2 * projector_px - size_px) / np.hypot(*size_px)).T
    one, none = np.ones_like(x), np.zeros_like(x)
    across = [one, none, -y, y, x, none, x * x, x * y]
    down = [none, one, x, x, none, y, x * y, y * y]
    return np.stack([np.stack(across, -1), np.stack(down, -1)], 1)


def culprits(offsets: Floats, suspects: Sequence[Suspect]) -> list[Culprit]:
    suspects = [each for each in suspects if each.effects.any()]
    plain = [each.plain() for each in suspects]
    chosen, general = _fewest(offsets, plain), _fewest(offsets, suspects)
    if len(chosen) > len(general) or _fit(offsets, chosen)[0] > 2 * _fit(offsets, general)[0]:
        chosen = general
    squares, moves = _fit(offsets, chosen)
    found = []
    for one, move in zip(chosen, moves, strict=True):
        rest = [each for each in chosen if each is not one]
        others = [s for s in suspects if not any(s.same_device(each) for each in chosen)]
        alike = [s for s in others if _fit(offsets, [*rest, s])[0] < _CLEARLY * squares]
        found.append(Culprit(one, move, alike))
    return found


def _fewest(offsets: Floats, suspects: Sequence[Suspect]) -> list[Suspect]:
    chosen: list[Suspect] = []
    squares = _fit(offsets, chosen)[0]
    while left := [each for each in suspects if each not in chosen]:
        trials = [_fit(offsets, [*chosen, each])[0] for each in left]
        if min(trials) > 0.95 * squares:
            break
        chosen.append(left[np.argmin(trials)])
        squares = min(trials)
    while chosen:
        trials = [_fit(offsets, [s for s in chosen if s is not each])[0] for each in chosen]
        if min(trials) > _CLEARLY * squares:
            break
        del chosen[np.argmin(trials)]
        squares = min(trials)
    return chosen


def _fit(offsets: Floats, chosen: Sequence[Suspect]) -> tuple[float, list[Floats]]:
    """The mean square that is left, and each suspect's numbers."""
    if not chosen:
        return float(np.mean(offsets**2)) + _QUIET_PX**2, []
    design = np.hstack([each.effects for each in chosen])
    normal = design.T @ design
    damping = np.diag(1e-9 * normal.diagonal() + 1e-30)
    numbers = np.linalg.solve(normal + damping, design.T @ offsets)
    ends = np.cumsum([each.effects.shape[1] for each in chosen])[:-1]
    left = offsets - design @ numbers
    return float(np.mean(left**2)) + _QUIET_PX**2, np.split(numbers, ends)
