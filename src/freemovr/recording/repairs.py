"""The calibrations that a run put in place of its first, as rows of a table and back."""

import json
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from freemovr.errors import InputError
from freemovr.geometry.camera import CameraSystem


class Repair(NamedTuple):
    """A row of the table `calibrations`."""

    version: int
    frame: int
    time_s: float
    reason: str
    changes: str

    def applied_to(self, first: CameraSystem) -> CameraSystem:
        try:
            changes = json.loads(self.changes)
            for name, matrix in changes.get("matrices", {}).items():
                first = first.with_camera(replace(first[name], matrix=matrix))
            return first.risen(changes["rise_m"]) if "rise_m" in changes else first
        except (ValueError, TypeError, AttributeError) as error:
            raise InputError(
                f"Version {self.version} in calibrations.csv is damaged ({error}). Restore the "
                "file from a copy."
            ) from None


def changes_between(first: CameraSystem, later: CameraSystem) -> str:
    moved = [c for c in later if not np.array_equal(c.matrix, first[c.name].matrix)]
    rise_m = (later.level_m or 0.0) - (first.level_m or 0.0)
    changes = {"matrices": {c.name: c.matrix.tolist() for c in moved}, "rise_m": rise_m}
    return json.dumps({key: value for key, value in changes.items() if value})


class Calibrations:
    """Which one holds at each frame."""

    def __init__(self, first: CameraSystem, repairs: Iterable[Repair] = ()) -> None:
        self.repairs = sorted(repairs, key=lambda repair: repair.frame)
        self.frames = [repair.frame for repair in self.repairs]
        """The first of each but the first."""
        self.systems = [first, *(repair.applied_to(first) for repair in self.repairs)]

    def at(self, frame: float) -> CameraSystem:
        return self.systems[bisect_right(self.frames, frame)]
