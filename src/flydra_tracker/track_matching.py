"""Finds which new track each live one was, frame by frame, from the blobs that both used."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from freemovr.formats.detections import ros_safe
from freemovr.formats.frame_order import SortedRows
from freemovr.recording import Recording
from freemovr.tables.braid_tables import ASSOCIATIONS, CAM_INFO, DETECTIONS, ESTIMATES
from freemovr.tables.table import Table

_BLOCK_FRAMES = 2000
_LEAST_FRAMES = 3
"""A shorter agreement is taken for a blob that strayed."""
_SAME_BLOB_PX = 2.0
"""With half the root of its area: how far detecting afresh may move a blob's centre."""
_XYZ = ["x", "y", "z"]
_NEW_XYZ = [f"{axis}_new" for axis in _XYZ]


@dataclass
class _Stretch:
    obj_id: int
    start: tuple[int, float]
    end: tuple[int, float]
    """Each a frame, with its time."""
    frames: int = 0
    blobs: int = 0
    shift_sum_m: float = 0.0


class _Rows:
    """A table, a span of frames at a time. A rig saves a late image's rows out of order."""

    def __init__(self, recording: Recording, table: Table, *columns: str) -> None:
        self._names = ["frame", *columns]
        chunks = recording.chunks(table, self._names)
        rows = SortedRows(chunk[self._names].to_numpy(float) for chunk in chunks)
        self._blocks, self._held = iter(rows), np.empty((0, len(self._names)))

    @property
    def next_frame(self) -> float:
        if not len(self._held):
            self._held = next(self._blocks, self._held)
        return self._held[0, 0] if len(self._held) else np.inf

    def before(self, frame: float) -> pd.DataFrame:
        parts = [self._held[:0]]
        while self.next_frame < frame:
            part, self._held = np.split(self._held, [self._held[:, 0].searchsorted(frame)])
            parts.append(part)
        return pd.DataFrame(np.concatenate(parts), columns=self._names)


class _Side:
    """One recording's tracks and their blobs."""

    def __init__(self, recording: Recording, camera_names: Sequence[str]) -> None:
        self.estimates = _Rows(recording, ESTIMATES, "obj_id", "timestamp", *_XYZ)
        self._links = _Rows(recording, ASSOCIATIONS, "cam_num", "pt_idx", "obj_id")
        self._blobs = _Rows(recording, DETECTIONS, "camn", "frame_pt_idx", "x", "y", "area")
        places = {ros_safe(name): place for place, name in enumerate(camera_names)}
        listed = recording[CAM_INFO].itertuples(index=False)
        self._cameras = {camn: places.get(ros_safe(name), -1) for camn, name in listed}
        self.starts: dict[int, tuple[int, float]] = {}
        self.ends: dict[int, tuple[int, float]] = {}

    def before(self, frame: float) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The next estimates, and the blobs that they used."""
        estimates = self.estimates.before(frame)
        for keep, known in (("first", self.starts), ("last", self.ends)):
            for row in estimates.drop_duplicates("obj_id", keep=keep).itertuples():
                if keep == "last" or row.obj_id not in known:
                    known[int(row.obj_id)] = int(row.frame), row.timestamp
        keys = ["frame", "camn", "frame_pt_idx"]
        links = self._links.before(frame).set_axis([*keys, "obj_id"], axis=1)
        links = links.drop_duplicates(keys, keep=False)  # a blob of two animals names neither
        blobs = links.merge(self._blobs.before(frame), on=keys)
        return estimates, blobs.assign(camn=blobs.camn.map(self._cameras).astype(float))


def match_tracks(live: Recording, new: Recording, body_length_m: float) -> list[tuple[Any, ...]]:
    """The rows of `track_matches`."""
    old, fresh = (_Side(recording, new.cameras.names) for recording in (live, new))
    has_blobs = len(next(live.chunks(ASSOCIATIONS, ["frame"]))) > 0
    found: dict[int, list[_Stretch]] = defaultdict(list)
    while (frame := min(old.estimates.next_frame, fresh.estimates.next_frame)) < np.inf:
        tracks, blobs = old.before(frame + _BLOCK_FRAMES)
        new_tracks, new_blobs = fresh.before(frame + _BLOCK_FRAMES)
        keys = ["frame", "obj_id_new"]
        new_tracks = new_tracks.add_suffix("_new").rename(columns={"frame_new": "frame"})
        if has_blobs:
            pairs = _sharing_blobs(blobs, new_blobs).merge(tracks).merge(new_tracks, on=keys)
        else:  # the live tracks were another program's, or a simulation's truth
            pairs = tracks.merge(new_tracks, on="frame").assign(blobs=0)
        shifts_m = np.linalg.norm(pairs[_XYZ].to_numpy() - pairs[_NEW_XYZ].to_numpy(), axis=1)
        pairs = pairs.assign(shift_m=shifts_m)[has_blobs | (shifts_m < body_length_m)]
        order = ["obj_id", "frame", "blobs", "shift_m"]
        best = pairs.sort_values(order, ascending=[True, True, False, True])
        _add_stretches(found, best.drop_duplicates(order[:2]))
    return [row for live_id in sorted(found) for row in _rows(live_id, found[live_id], old, fresh)]


def _sharing_blobs(blobs: pd.DataFrame, new_blobs: pd.DataFrame) -> pd.DataFrame:
    """For each frame and pair of tracks, the number of blobs that they have in common."""
    pairs = blobs.merge(new_blobs, on=["frame", "camn"], suffixes=("", "_new"))
    pairs["gap_px"] = np.hypot(pairs.x - pairs.x_new, pairs.y - pairs.y_new)
    same = pairs[pairs.gap_px <= _SAME_BLOB_PX + np.sqrt(pairs.area.fillna(0).clip(lower=0)) / 2]
    same = same.sort_values("gap_px").drop_duplicates(["frame", "camn", "frame_pt_idx"])
    return same.groupby(["frame", "obj_id", "obj_id_new"]).size().reset_index(name="blobs")


def _add_stretches(found: dict[int, list[_Stretch]], best: pd.DataFrame) -> None:
    ids = best[["obj_id", "obj_id_new"]]
    for _, run in best.groupby((ids != ids.shift()).any(axis=1).cumsum()):
        first, last = run.iloc[0], run.iloc[-1]
        own, obj_id = found[int(first.obj_id)], int(first.obj_id_new)
        start, end = ((int(row.frame), float(row.timestamp)) for row in (first, last))
        if own and own[-1].obj_id != obj_id and own[-1].frames < _LEAST_FRAMES:
            own.pop()
        if not own or own[-1].obj_id != obj_id:
            own.append(_Stretch(obj_id, start, end))
        own[-1].end = end
        own[-1].frames += len(run)
        own[-1].blobs += int(run.blobs.sum())
        own[-1].shift_sum_m += float(run.shift_m.sum())


def _rows(live_id: int, found: list[_Stretch], old: _Side, new: _Side) -> Iterator[tuple[Any, ...]]:
    """A match goes on through frames without evidence, for as long as both tracks last."""
    own = [stretch for stretch in found if stretch.frames >= _LEAST_FRAMES]
    for stretch, following in pairwise([*own, None]):
        assert stretch
        end = min(old.ends[live_id], new.ends[stretch.obj_id])
        if following is None or end < following.start:
            stretch.end = end
    for earlier, stretch in pairwise([None, *own]):
        assert stretch
        start = max(old.starts[live_id], new.starts[stretch.obj_id])
        if earlier is None or start > earlier.end:
            stretch.start = start
        frames, times_s = zip(stretch.start, stretch.end, strict=True)
        shift_m = stretch.shift_sum_m / stretch.frames
        yield live_id, stretch.obj_id, *frames, *times_s, stretch.blobs, shift_m
