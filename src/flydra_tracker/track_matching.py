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
_HOLE_S = 0.5
"""A track that is lost for longer, and found again under its number, matches nothing meanwhile."""
_XYZ = ["x", "y", "z"]
_NEW_XYZ = [f"{axis}_new" for axis in _XYZ]


@dataclass
class _Piece:
    """Of a track, without a hole."""

    obj_id: int
    start: tuple[int, float]
    end: tuple[int, float]
    """Each a frame, with its time."""


@dataclass
class _Stretch:
    """In which a live piece matches this new one."""

    piece: int
    start: tuple[int, float]
    end: tuple[int, float]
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
        self.pieces: list[_Piece] = []
        self._latest: dict[int, int] = {}

    def before(self, frame: float) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The next estimates, and the blobs that they used, each with its place in `pieces`."""
        estimates = self.estimates.before(frame)
        estimates["piece"] = self._pieces_of(estimates)
        keys = ["frame", "camn", "frame_pt_idx"]
        links = self._links.before(frame).set_axis([*keys, "obj_id"], axis=1)
        links = links.drop_duplicates(keys, keep=False)  # a blob of two animals names neither
        blobs = links.merge(self._blobs.before(frame), on=keys)
        blobs = blobs.merge(estimates[["frame", "obj_id", "piece"]])
        return estimates, blobs.assign(camn=blobs.camn.map(self._cameras).astype(float))

    def _pieces_of(self, estimates: pd.DataFrame) -> np.ndarray:
        places = np.zeros(len(estimates), int)
        frames, times_s = estimates.frame.to_numpy(int), estimates.timestamp.to_numpy()
        for obj_id, own in estimates.groupby(estimates.obj_id.astype(int)).indices.items():
            for rows in np.split(own, np.flatnonzero(np.diff(times_s[own]) > _HOLE_S) + 1):
                start, end = ((int(frames[row]), float(times_s[row])) for row in rows[[0, -1]])
                place = self._latest.get(obj_id)
                if place is None or start[1] - self.pieces[place].end[1] > _HOLE_S:
                    place = self._latest[obj_id] = len(self.pieces)
                    self.pieces.append(_Piece(int(obj_id), start, end))
                self.pieces[place].end, places[rows] = end, place
        return places


def match_tracks(live: Recording, new: Recording, body_length_m: float) -> list[tuple[Any, ...]]:
    """The rows of `track_matches`."""
    old, fresh = (_Side(recording, new.cameras.names) for recording in (live, new))
    has_blobs = len(next(live.chunks(ASSOCIATIONS, ["frame"]))) > 0
    found: dict[int, list[_Stretch]] = defaultdict(list)
    while (frame := min(old.estimates.next_frame, fresh.estimates.next_frame)) < np.inf:
        tracks, blobs = old.before(frame + _BLOCK_FRAMES)
        new_tracks, new_blobs = fresh.before(frame + _BLOCK_FRAMES)
        keys = ["frame", "piece_new"]
        new_tracks = new_tracks.add_suffix("_new").rename(columns={"frame_new": "frame"})
        if has_blobs:
            pairs = _sharing_blobs(blobs, new_blobs).merge(tracks).merge(new_tracks, on=keys)
        else:  # the live tracks were another program's, or a simulation's truth
            pairs = tracks.merge(new_tracks, on="frame").assign(blobs=0)
        shifts_m = np.linalg.norm(pairs[_XYZ].to_numpy() - pairs[_NEW_XYZ].to_numpy(), axis=1)
        pairs = pairs.assign(shift_m=shifts_m)[has_blobs | (shifts_m < body_length_m)]
        order = ["piece", "frame", "blobs", "shift_m"]
        best = pairs.sort_values(order, ascending=[True, True, False, True])
        _add_stretches(found, best.drop_duplicates(order[:2]))
    return sorted(
        (row for place in found for row in _rows(old.pieces[place], found[place], fresh.pieces)),
        key=lambda row: (row[0], row[2]),
    )


def _sharing_blobs(blobs: pd.DataFrame, new_blobs: pd.DataFrame) -> pd.DataFrame:
    """For each frame and pair of tracks, the number of blobs that they have in common."""
    pairs = blobs.merge(new_blobs, on=["frame", "camn"], suffixes=("", "_new"))
    pairs["gap_px"] = np.hypot(pairs.x - pairs.x_new, pairs.y - pairs.y_new)
    same = pairs[pairs.gap_px <= _SAME_BLOB_PX + np.sqrt(pairs.area.fillna(0).clip(lower=0)) / 2]
    same = same.sort_values("gap_px").drop_duplicates(["frame", "camn", "frame_pt_idx"])
    return same.groupby(["frame", "piece", "piece_new"]).size().reset_index(name="blobs")


def _add_stretches(found: dict[int, list[_Stretch]], best: pd.DataFrame) -> None:
    ids = best[["piece", "piece_new"]]
    for _, run in best.groupby((ids != ids.shift()).any(axis=1).cumsum()):
        first, last = run.iloc[0], run.iloc[-1]
        own, piece = found[int(first.piece)], int(first.piece_new)
        start, end = ((int(row.frame), float(row.timestamp)) for row in (first, last))
        if own and own[-1].piece != piece and own[-1].frames < _LEAST_FRAMES:
            own.pop()
        if not own or own[-1].piece != piece:
            own.append(_Stretch(piece, start, end))
        own[-1].end = end
        own[-1].frames += len(run)
        own[-1].blobs += int(run.blobs.sum())
        own[-1].shift_sum_m += float(run.shift_m.sum())


def _rows(live: _Piece, found: list[_Stretch], new: list[_Piece]) -> Iterator[tuple[Any, ...]]:
    """A match goes on through frames without evidence, for as long as both tracks last."""
    own = [stretch for stretch in found if stretch.frames >= _LEAST_FRAMES]
    for stretch, following in pairwise([*own, None]):
        assert stretch
        end = min(live.end, new[stretch.piece].end)
        if following is None or end < following.start:
            stretch.end = end
    for earlier, stretch in pairwise([None, *own]):
        assert stretch
        start = max(live.start, new[stretch.piece].start)
        if earlier is None or start > earlier.end:
            stretch.start = start
        frames, times_s = zip(stretch.start, stretch.end, strict=True)
        shift_m = stretch.shift_sum_m / stretch.frames
        yield live.obj_id, new[stretch.piece].obj_id, *frames, *times_s, stretch.blobs, shift_m
