"""Blind animals that follow a given path."""

import math
from collections.abc import Iterator
from typing import Self

import numpy as np
from pydantic import model_validator

from freemovr import Animal, ExistingPath, Habitat, InputError, Pose, Positive, Vector, log_assets
from freemovr_plugins.animals.paths import TimedPath, read_path


class Waypoints(Animal):
    """Moves in straight lines through timed points, and then stays at the last."""

    points: tuple[tuple[float, float, float, float], ...]
    """Each is time in seconds, then x, y, z in metres."""

    @model_validator(mode="after")
    def _rising(self) -> Self:
        if not self.points or (np.diff([point[0] for point in self.points]) <= 0).any():
            raise ValueError("points: give at least one [time, x, y, z], with rising times")
        return self

    def live(self, habitat: Habitat) -> Iterator[Pose]:
        points = np.array(self.points)
        return _follow(TimedPath(points[:, 0], points[:, 1:]), habitat, math.inf)


class Replay(Animal):
    """Follows a recorded path to its end."""

    file: ExistingPath
    """A recording, .braidz, Flydra .h5 or bag; or a table of time, x, y and z."""
    obj_id: int | None = None
    """The longest track by default."""
    frame_rate_hz: Positive | None = None
    """Goes by the file's frame numbers, at this rate, instead of its times."""
    shift_m: Vector = (0.0, 0.0, 0.0)
    """Moves the path into this rig's arena."""

    def live(self, habitat: Habitat) -> Iterator[Pose]:
        arena, path = habitat.arena, read_path(self.file, self.obj_id, self.frame_rate_hz)
        positions_m = np.tile(arena.centre_m, (len(path.times_s), 1))
        positions_m[:, : path.positions_m.shape[1]] = path.positions_m
        positions_m += self.shift_m
        beyond_m = np.maximum(arena.lower_m - positions_m, positions_m - arena.upper_m).max(1)
        if np.mean(beyond_m > 0.05 * arena.size_m.max()) > 0.5:
            low_m, high_m = (np.round(f(positions_m, 0), 3).tolist() for f in (np.min, np.max))
            raise InputError(
                f"{self.file}: the path spans {low_m} to {high_m} m, mostly outside the arena. "
                "Set shift_m, or give the columns' unit, as in `x (mm)`."
            )
        if self.file.is_file():
            log_assets(habitat.log, [self.file])
        return _follow(path._replace(positions_m=positions_m), habitat, path.times_s[-1])


def _follow(path: TimedPath, habitat: Habitat, end_s: float) -> Iterator[Pose]:
    """Without orientations, it faces the way that it moves."""
    from scipy.spatial.transform import Rotation, Slerp

    turns, heading_rad = None, 0.0
    if path.orientations_xyzw is not None:
        known = np.linalg.norm(path.orientations_xyzw, axis=1) > 0
        if np.count_nonzero(known) > 1:
            turns = Slerp(path.times_s[known], Rotation.from_quat(path.orientations_xyzw[known]))
    times_s, *axes = np.vstack([path.times_s, path.positions_m.T]).copy()
    while habitat.time_s <= end_s + 1e-9:
        span_s = (habitat.time_s, habitat.time_s + habitat.step_s)
        here, ahead = np.transpose([np.interp(span_s, times_s, axis) for axis in axes])
        dx, dy, _ = ahead - here
        if math.hypot(dx, dy) > 1e-12:
            heading_rad = math.atan2(dy, dx)
        if turns:
            yield Pose(here, turns(np.clip(habitat.time_s, *turns.times[[0, -1]])).as_quat())
        else:
            yield Pose.from_heading(here, heading_rad)
