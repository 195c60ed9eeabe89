"""Makes Tracks of another tracker's rows, with frames that only rise and ids that never repeat."""

from collections.abc import Mapping, Sequence

import numpy as np

from freemovr.formats.courses import Courses
from freemovr.observations import WALL_CLOCK, Tracks, blank_estimates
from freemovr.tables.log import Log

_RESTART_FRAMES = 50
_RESTART_S = 1.0
_RATE_TOLERANCE = 0.05
_STEPS_TO_MEASURE, _STEPS_TO_JUDGE = 20, 500
_LONGEST_STEP_S = 0.25


class ForeignTracks:
    def __init__(
        self, body_length_m: float, frame_rate_hz: float = 0.0, log: Log | None = None
    ) -> None:
        """`frame_rate_hz` is the rig file's, which holds until the stream has shown its own."""
        self._courses, self._log = Courses(body_length_m), log or Log()
        self._stated_hz = self._rate_hz = frame_rate_hz
        self._steps, self._steps_s = 0, 0.0
        self._latest: tuple[int, float] | None = None
        """The other tracker's own number for a frame, and its time."""
        self.last: Tracks | None = None
        self._offset = self._id_offset = self._unused_id = 0

    def make(
        self, frame: int, exposure_s: float, rows: Mapping[int, Sequence[float]]
    ) -> list[Tracks]:
        """One Tracks, or none if that frame has been given out already.

        A row, by `obj_id`, is position, velocity and the nine terms of the covariance.
        """
        if self.last and self._has_restarted(frame, exposure_s):
            self._offset = max(self.last.frame + 1 - frame, self._offset)
            self._id_offset = self._unused_id
            self._warn(
                exposure_s,
                f"The tracker has restarted, by its frame numbers. From here on, {self._id_offset} "
                f"is added to its obj_ids and {self._offset} to its frames.",
            )
        elif self._latest and frame == self._latest[0] + 1:
            self._measure_rate(exposure_s - self._latest[1], exposure_s)
        self._latest = frame, exposure_s
        if self.last and frame + self._offset <= self.last.frame:
            return []
        return self._emit(frame + self._offset, exposure_s, rows)

    def all_lost(self, exposure_s: float) -> list[Tracks]:
        """An empty frame, if the last one held animals: neither tracker sends empty frames."""
        if self.last is None or not len(self.last.estimates):
            return []
        return self._emit(self.last.frame + 1, max(exposure_s, self.last.exposure_s), {})

    def _has_restarted(self, frame: int, exposure_s: float) -> bool:
        """A new count may have passed the old one by the time that it sees an animal."""
        assert self._latest
        step, gap_s = frame - self._latest[0], exposure_s - self._latest[1]
        least = ((1 - _RATE_TOLERANCE) * gap_s - _RESTART_S) * self._rate_hz
        # If the very next frame is that late, it was the clock that jumped.
        return step < -_RESTART_FRAMES or (step != 1 and least > 0 and step < least)

    def _measure_rate(self, step_s: float, time_s: float) -> None:
        """A mean: a stream's stamps may be arrivals, in bursts that would mislead a median."""
        if not 0 <= step_s < _LONGEST_STEP_S:
            return
        self._steps, self._steps_s = self._steps + 1, self._steps_s + step_s
        if self._steps >= _STEPS_TO_MEASURE and self._steps_s:
            self._rate_hz = self._steps / self._steps_s
        off_hz = abs(self._rate_hz - self._stated_hz)
        if self._steps == _STEPS_TO_JUDGE and 0 < _RATE_TOLERANCE * self._stated_hz < off_hz:
            self._warn(
                time_s,
                f"The tracker gives {self._rate_hz:.0f} frames a second, but cameras.frame_rate_hz "
                f"is {self._stated_hz:g}. Correct it in the rig file.",
            )

    def _warn(self, time_s: float, message: str) -> None:
        self._log.add_event(time_s, "tracker", "warning", message)

    def _emit(self, frame: int, time_s: float, rows: Mapping[int, Sequence[float]]) -> list[Tracks]:
        values = np.array(list(rows.values()), float).reshape(-1, 15)
        estimates = blank_estimates(len(rows))
        ids = [obj_id + self._id_offset for obj_id in rows]
        estimates["obj_id"], self._unused_id = ids, max(self._unused_id, max(ids, default=-1) + 1)
        estimates["position_m"], estimates["velocity_m_per_s"] = values[:, :3], values[:, 3:6]
        estimates["covariance"] = values[:, 6:]
        estimates["views"] = 1  # neither tracker says whether it saw the animal
        self._courses.orient(estimates := estimates[np.isfinite(values[:, :6]).all(1)])
        self.last = Tracks(frame, time_s, WALL_CLOCK, estimates)
        return [self.last]
