"""A partner that follows a track from a file."""

import math
from functools import lru_cache
from pathlib import Path

import numpy as np

from freemovr import ExistingPath, InputError, Partner, Pose, Positive, Settings, Trial
from freemovr_plugins.animals.paths import read_path

_VELOCITY_OVER_S = 0.02


class RecordedPartner(Settings):
    """Make it a setting of the experiment. In `step`, call `trial.set_partners(it.at(trial))`."""

    file: ExistingPath
    """A recording, .braidz, Flydra .h5 or bag; or a table of time, x, y and z."""
    obj_id: int | None = None
    """The longest track by default."""
    frame_rate_hz: Positive | None = None
    """Goes by the file's frame numbers, at this rate, instead of its times."""
    name: str = "recorded"

    def at(self, trial: Trial) -> Partner:
        """The track starts with the trial, and its end ends the trial."""
        times_s, *axes, headings_rad = _columns(self.file, self.obj_id, self.frame_rate_hz)
        if trial.elapsed_s >= times_s[-1]:
            trial.end("replay_ended")
        span_s = (trial.elapsed_s, trial.elapsed_s + _VELOCITY_OVER_S)
        here_m, ahead_m = np.transpose([np.interp(span_s, times_s, axis) for axis in axes])
        pose = Pose.from_heading(here_m, float(np.interp(trial.elapsed_s, times_s, headings_rad)))
        return Partner(self.name, pose, (ahead_m - here_m) / _VELOCITY_OVER_S, "replay")


@lru_cache(32)
def _columns(file: Path, obj_id: int | None, frame_rate_hz: float | None) -> np.ndarray:
    """Time, x, y, z and heading. Without orientations, it faces the way that it last moved."""
    times_s, positions_m, turns = read_path(file, obj_id, frame_rate_hz)
    if positions_m.shape[1] < 3:
        raise InputError(f"{file}: a partner needs a height. Add a column z.")
    dx, dy = np.gradient(positions_m[:, :2], axis=0).T
    headings_rad = np.where(np.hypot(dx, dy) > 0, np.arctan2(dy, dx), math.nan)
    if turns is not None:
        x, y, z, w = turns.T
        headings_rad = np.arctan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)
    known = np.isfinite(headings_rad)
    filled_rad = np.zeros(len(times_s))
    if known.any():
        filled_rad = np.interp(times_s, times_s[known], np.unwrap(headings_rad[known]))
    return np.vstack([times_s, positions_m.T, filled_rad])
