"""The heads that were seen, and which frames were drawn from one."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from freemovr.arrays import Floats
from freemovr.eye.prediction import eye_positions_m
from freemovr.observations import HeadSource
from freemovr.recording import Recording
from freemovr.recording.retracked import live_part
from freemovr.rig.arena import EyeSettings
from freemovr.tables.braid_tables import ESTIMATES
from freemovr.tables.loop_tables import FRAMES
from freemovr.tables.tracking_tables import HEADS
from freemovr_analysis.series import QUATERNION, XYZ, SeriesStore

_A_METRE_AHEAD = (1.0, 0.0, 0.0)

Times = Callable[[pd.DataFrame], Floats]
"""Gives the time of each row of tracks."""


class Heads(ExitStack):
    def __init__(self, recording: Recording, times_s: Times, eye: EyeSettings) -> None:
        super().__init__()
        self._eye = eye
        self._counts: Counter[int] = Counter()
        self._reach_sums_m: dict[int, float] = {}
        self.seen = self.enter_context(SeriesStore(8, self._seen_rows(recording, times_s)))
        """By `obj_id`: time, position and orientation. Stand-ins and guesses are left out."""
        self._drawn_live: SeriesStore | None = None
        """After tracking again: the `display_s` of the frames that were drawn from a live head."""
        if eye.uses_head and (live := live_part(recording)) is not recording:
            with Heads(live, times_s, eye) as then:
                chunks = live.chunks(FRAMES, ["focal_id", "exposure_s", "display_s"])
                drawn = (frames.display_s[then.drew(frames)].to_numpy() for frames in chunks)
                rows = ((np.zeros(len(s), int), np.column_stack([s, s])) for s in drawn)
                self._drawn_live = self.enter_context(SeriesStore(2, rows))

    def _seen_rows(
        self, recording: Recording, times_s: Times
    ) -> Iterator[tuple[pd.Series, Floats]]:
        with ExitStack() as stack:
            bodies = None
            for rows in recording.chunks(HEADS):
                rows = rows[(rows.source != HeadSource.TRAVEL) & (rows.views > 0)]
                if rows.empty:
                    continue
                bodies = bodies or stack.enter_context(_live_tracks(recording, times_s))
                body = bodies.at(rows.obj_id, rows.frame.to_numpy(float), 0)
                reach_m = pd.Series(np.linalg.norm(rows[XYZ] - body[:, 1:], axis=1), rows.index)
                for obj_id, own_m in reach_m.dropna().groupby(rows.obj_id):
                    self._counts[obj_id] += len(own_m)
                    self._reach_sums_m[obj_id] = self._reach_sums_m.get(obj_id, 0) + own_m.sum()
                yield rows.obj_id, np.column_stack([body[:, 0], rows[XYZ + QUATERNION]])

    def drew(self, frames: pd.DataFrame) -> NDArray[np.bool_]:
        """Which frames were drawn from a head that was seen, and not only carried on."""
        if not self._eye.uses_head:
            return np.zeros(len(frames), bool)
        if self._drawn_live:
            return np.isfinite(self._drawn_live.at(0, frames.display_s.to_numpy(), 0)[:, 0])
        return np.isfinite(self.seen.at(frames.focal_id, frames.exposure_s.to_numpy(), 0)[:, 0])

    def missed_m(self, frames: pd.DataFrame, from_head: NDArray[np.bool_]) -> Floats:
        """From the tracked point to the head, in frames that were drawn for want of one.

        It is taken to lie ahead, as far as it did on average. Zero if that track never had one, or
        if the rig says by its offset where the eye is.
        """
        eye = self._eye
        if not (self._counts and eye.uses_head) or any(eye.offset_m):
            return np.zeros((len(frames), 3))
        means_m = {obj_id: self._reach_sums_m[obj_id] / n for obj_id, n in self._counts.items()}
        reach_m = np.where(from_head, 0, frames.focal_id.map(means_m).fillna(0))
        return reach_m[:, None] * gazes(frames)


def gazes(rows: pd.DataFrame) -> Floats:
    """The unit direction in which each row's orientation faces."""
    turns, unit = rows[QUATERNION].to_numpy(), EyeSettings(offset_m=_A_METRE_AHEAD)
    return eye_positions_m((0, 0, 0), turns, unit)


def _live_tracks(recording: Recording, times_s: Times) -> SeriesStore:
    """By `obj_id`: frame, time and position."""
    chunks = recording.chunks(ESTIMATES, ["obj_id", "frame", "timestamp", *XYZ])
    return SeriesStore(
        5, ((r.obj_id, np.column_stack([r.frame, times_s(r), r[XYZ]])) for r in chunks)
    )
