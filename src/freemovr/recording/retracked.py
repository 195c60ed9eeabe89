"""What a re-tracked recording keeps of the live tracks, and which new track each one became."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from freemovr.errors import InputError
from freemovr.formats.manifest import MANIFEST_FILE, RETRACKED_KEY
from freemovr.recording.reader import Recording
from freemovr.tables.tracking_tables import NO_MATCH, TRACK_MATCHES

LIVE_FOLDER = "live"
_REACH_S = 1.0
"""A new track may begin a little after the live one, and a trial outlast both."""


def live_part(recording: Recording) -> Recording:
    """Holds the tracks that the world was drawn from, and the tables that name them."""
    if RETRACKED_KEY not in recording.manifest:
        return recording
    folder = recording.folder / LIVE_FOLDER
    if not (folder / MANIFEST_FILE).is_file():
        raise InputError(f"{folder} is missing. Restore it, or track the original again.")
    return Recording(folder)


class TrackMatches:
    """Looks up the table `track_matches`."""

    def __init__(self, recording: Recording) -> None:
        self._by_live_id = dict(list(recording[TRACK_MATCHES].groupby("live_id")))
        self._rate_hz = recording.manifest["frame_rate_hz"]

    def new_ids(
        self, live_ids: ArrayLike, moments: ArrayLike, *, frames: bool, reach_s: float = _REACH_S
    ) -> NDArray[np.int64]:
        """At those frames, or else times. Where that is NaN, the track's longest match."""
        old, when = np.asarray(live_ids, np.int64), np.asarray(moments, float)
        new = np.where(old < 0, old, NO_MATCH)
        reach = reach_s * (self._rate_hz if frames else 1)
        for live_id in self._by_live_id.keys() & set(np.unique(old).tolist()):
            rows, own = self._by_live_id[live_id], old == live_id
            span = rows[["start_frame", "end_frame"] if frames else ["start_s", "end_s"]]
            starts, ends = span.to_numpy(float).T
            nearest = np.searchsorted((ends[:-1] + starts[1:]) / 2, when[own])
            away = np.maximum(starts[nearest] - when[own], when[own] - ends[nearest])
            nearest[np.isnan(away)] = np.argmax(ends - starts)
            new[own] = np.where(away > reach, NO_MATCH, rows.obj_id.to_numpy()[nearest])
        return new

    def stretches(
        self, live_id: int, start_s: float, end_s: float
    ) -> list[tuple[int, float, float]]:
        """`obj_id`, start and end of each new track that a live one was in that time."""
        rows = self._by_live_id.get(live_id)
        if rows is not None:
            rows = rows[(rows.end_s >= start_s) & (rows.start_s < end_s)]
        if rows is None or rows.empty:
            return [(NO_MATCH, start_s, end_s)]
        changes_s = rows.start_s.tolist()[1:]
        starts_s, ends_s = [start_s, *changes_s], [*changes_s, end_s]
        return list(zip(rows.obj_id.tolist(), starts_s, ends_s, strict=True))
