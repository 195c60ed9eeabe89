"""Tracks, heads and keypoints as ndx-pose's PoseEstimation, in the form that `movement` reads.

Its loader takes one individual at a time, and counts time from 0 at one rate, whatever the file
says. So each PoseEstimation has a row for every frame period since the session's start. Tracks that
do not overlap share one, which keeps a night's thousands of tracks to a few.
"""

import math
from bisect import bisect
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from ndx_pose import PoseEstimation, PoseEstimationSeries
from pynwb import TimeSeries

from freemovr.arrays import Floats
from freemovr.tables.tracking_tables import KEYPOINTS
from freemovr.version import VERSION
from freemovr_analysis.export.nwb.draft import (
    CHUNK_ROWS,
    FRAME_OF_REFERENCE,
    Draft,
    behaviour_of,
    free_name,
)
from freemovr_analysis.export.nwb.series import by_track
from freemovr_analysis.export.smoothing import tracks_are
from freemovr_analysis.series import XYZ, SeriesStore

_SAME_S = 1e-5
_WIDEST_STEP_FRAMES = 1.9
"""Locked cameras fire unevenly, but a missing frame stays missing."""
_LONGEST_GAP_S = 86_400
_MOST_KEYPOINTS = 2**16


class _Stretch(NamedTuple):
    start: int
    stop: int
    obj_id: int


class _Part(NamedTuple):
    name: str
    meaning: str
    store: SeriesStore
    numbers: dict[int, int]
    """For each track that has the part, its series in the store."""


def add_poses(draft: Draft) -> list[str]:
    """Returns their names."""
    parts, names = list(_parts(draft)), []
    timing = {"starting_time": 0.0, "rate": float(draft.study.frame_rate_hz)}
    for place, lane in enumerate(_lanes(draft), 1):
        name, rows = "PoseEstimation" + f"_{place}" * (place > 1), max(lane[-1].stop, len(XYZ))
        series: dict[str, PoseEstimationSeries] = {}
        for part in parts:
            if stretches := [stretch for stretch in lane if stretch.obj_id in part.numbers]:
                label = free_name(part.name, series)
                series[label] = PoseEstimationSeries(
                    name=label,
                    description=f"{part.meaning} Interpolated to even times; NaN while unseen.",
                    data=_positions(draft, part, stretches, rows),
                    reference_frame=FRAME_OF_REFERENCE,
                    unit="meters",
                    **timing,
                )
        obj_ids = draft.array(np.int64, (rows,), -1)
        for stretch in lane:
            for start, stop in _blocks(stretch):
                obj_ids[start:stop] = np.full(stop - start, stretch.obj_id)
        poses = PoseEstimation(
            name=name,
            description=f"One track after another, as {name}_obj_id says: maybe of other animals.",
            pose_estimation_series=list(series.values()),
            source_software="FreemoVR",
            source_software_version=VERSION,
        )
        text = f"The track in each row of {name}, or -1."
        ids = TimeSeries(
            name=f"{name}_obj_id", description=text, data=obj_ids, unit="n/a", **timing
        )
        behaviour_of(draft.file).add([poses, ids])
        names.append(name)
    return names


def _lanes(draft: Draft) -> list[list[_Stretch]]:
    """Focal and long tracks choose first. An empty row parts two tracks, so no speed spans them."""
    study, stretches = draft.study, []
    for obj_id in study.tracks.numbers:
        first_s, last_s = np.subtract(study.tracks.span(obj_id), draft.zero_s)
        start = math.ceil((first_s - _SAME_S) * study.frame_rate_hz)
        stop = math.floor((last_s + _SAME_S) * study.frame_rate_hz) + 1
        if stop - start > study.tracks.count(obj_id) + _LONGEST_GAP_S * study.frame_rate_hz:
            draft.notes.append(f"The clock jumps within track {obj_id}, so no pose holds it.")
        elif stop > start:
            stretches.append(_Stretch(start, stop, obj_id))
    trials = (trial for _, trial in study.trials.iterrows())
    focal = {obj_id for trial in trials for obj_id, *_ in study.showings.tracks_of(trial)}
    lanes: list[list[_Stretch]] = []
    for new in sorted(stretches, key=lambda s: (s.obj_id not in focal, s.start - s.stop)):
        for lane in lanes:
            place = bisect(lane, new)
            near = lane[max(place - 1, 0) : place + 1]
            if all(old.stop < new.start or new.stop < old.start for old in near):
                lane.insert(place, new)
                break
        else:
            lanes.append([new])
    return lanes


def _parts(draft: Draft) -> Iterator[_Part]:
    study = draft.study
    for name, meaning, store in (
        ("tracked_point", f"The {tracks_are(study)} track.", study.tracks),
        ("between_eyes", "Midway between the eyes. Not smoothed.", study.heads.seen),
    ):
        yield _Part(name, meaning, store, {obj_id: obj_id for obj_id in store.numbers})
    places: dict[str, int] = {}

    def numbers(rows: pd.DataFrame) -> pd.Series:
        for name in rows.keypoint.unique():
            places.setdefault(name, len(places))
        return rows.obj_id * _MOST_KEYPOINTS + rows.keypoint.map(places).astype(int)

    store = by_track(draft, KEYPOINTS, XYZ, numbers)
    for name, place in places.items():
        own = {n // _MOST_KEYPOINTS: n for n in store.numbers if n % _MOST_KEYPOINTS == place}
        yield _Part(name, f"The Finder's keypoint {name}. Not smoothed.", store, own)


def _blocks(stretch: _Stretch) -> Iterator[tuple[int, int]]:
    for start in range(stretch.start, stretch.stop, 4 * CHUNK_ROWS):
        yield start, min(start + 4 * CHUNK_ROWS, stretch.stop)


def _positions(draft: Draft, part: _Part, stretches: list[_Stretch], rows: int) -> Any:
    array, step_s = draft.array(float, (rows, len(XYZ)), np.nan), 1 / draft.study.frame_rate_hz
    for stretch in stretches:
        number = part.numbers[stretch.obj_id]
        for start, stop in _blocks(stretch):
            times_s = _snapped(part.store, number, draft.zero_s + step_s * np.arange(start, stop))
            array[start:stop] = part.store.at(number, times_s, _WIDEST_STEP_FRAMES * step_s)[:, :3]
    return array


def _snapped(store: SeriesStore, number: int, times_s: Floats) -> Floats:
    """A time that only rounding parts from a row's becomes that row's."""
    near = store.pieces(number, times_s[0] - _SAME_S, times_s[-1] + _SAME_S)
    known_s = np.sort(np.concatenate([[np.inf], *(rows[:, 0] for rows in near)]))
    next_s = known_s[np.searchsorted(known_s, times_s - _SAME_S)]
    return np.where(next_s <= times_s + _SAME_S, next_s, times_s)
