"""Tracks, heads, eyes, logged values, inputs and other systems' clocks, as NWB's time series."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pynwb import TimeSeries
from pynwb.behavior import BehavioralTimeSeries, CompassDirection, Position, SpatialSeries

from freemovr.arrays import Floats
from freemovr.tables.braid_tables import ESTIMATES
from freemovr.tables.device_tables import INPUTS
from freemovr.tables.table import Table
from freemovr.tables.tracking_tables import ORIENTATIONS
from freemovr.tables.trial_tables import TRIAL_VALUES
from freemovr.tables.virtual_tables import VIRTUAL_ANIMALS
from freemovr_analysis.export.nwb.draft import FRAME_OF_REFERENCE, Draft, behaviour_of, free_name
from freemovr_analysis.export.smoothing import tracks_are
from freemovr_analysis.fidelity import frame_errors
from freemovr_analysis.series import QUATERNION, XYZ, SeriesStore
from freemovr_analysis.study import Study

_MIN_ROWS = 3
"""NWB's tools take a series with fewer rows than columns for a transposed one."""
_TRACKS_AT_ONCE = 50
_LAST_SHOWN_S = 1.0
"""The last trial and the last frame on a display end a little after the last image."""
_ERRORS = (
    ("eye_error", "meters", "From the eye drawn to the {} eye, less added lag."),
    ("angular_error", "degrees", "The most that the eye's error displaces an object."),
)


def long_tracks(study: Study) -> list[int]:
    return [n for n in study.tracks.numbers if study.tracks.count(n) >= _MIN_ROWS]


def by_track(
    draft: Draft,
    table: Table,
    columns: list[str],
    numbers: Callable[[pd.DataFrame], Any] = lambda rows: rows.obj_id,
) -> SeriesStore:
    """The time and those columns, where known, of a table whose rows name a track and a frame."""
    study = draft.study

    def timed() -> Iterator[tuple[Any, Floats]]:
        if next(study.recording.chunks(table)).empty:
            return
        live = study.recording.chunks(ESTIMATES, ["obj_id", "frame", "timestamp"])
        stamps = (
            (rows.obj_id, np.column_stack([rows.frame, study.times_s(rows)])) for rows in live
        )
        with SeriesStore(2, stamps) as times:
            for chunk in study.recording.chunks(table):
                rows = chunk.dropna(subset=columns)
                times_s = times.at(rows.obj_id, rows.frame.to_numpy(float), 0)
                yield numbers(rows), np.column_stack([times_s, rows[columns]])

    return draft.enter_context(SeriesStore(1 + len(columns), timed()))


def add_series(draft: Draft) -> None:
    study = draft.study
    if short := len(study.tracks.numbers) - len(long_tracks(study)):
        draft.notes.append(f"Tracks of under {_MIN_ROWS} frames have no Position: {short}.")
    _add_virtual_animals(draft)
    _add_frames(draft)
    _add_values(draft)
    _add_clocks(draft, _add_inputs(draft))


def of_each_track(draft: Draft) -> Iterator[list[Any]]:
    """Positions, headings and heads, for a few tracks at a time."""
    study, obj_ids, kind = draft.study, long_tracks(draft.study), tracks_are(draft.study)
    headings, heads = by_track(draft, ORIENTATIONS, ["heading_rad"]), study.heads.seen
    with_heading = set(headings.numbers)
    with_head = {obj_id for obj_id in heads.numbers if heads.count(obj_id) > _MIN_ROWS}
    for start in range(0, len(obj_ids), _TRACKS_AT_ONCE):
        positions, directions, batch = [], [], []
        for obj_id in obj_ids[start : start + _TRACKS_AT_ONCE]:
            text = f"The {kind} x, y and z of the track with obj_id {obj_id}."
            positions.append(_positions(draft, study.tracks, obj_id, f"track_{obj_id}", text))
            if obj_id in with_heading:
                directions.append(_headings(draft, headings, obj_id))
            if obj_id in with_head:
                text = f"Midway between the eyes of track {obj_id}, while seen. Not smoothed."
                batch.append(_poses(draft, heads, obj_id, f"head_{obj_id}", text, "the head"))
        if directions:
            batch.append(CompassDirection(spatial_series=directions))
        yield [Position(spatial_series=positions), *batch]


def _headings(draft: Draft, store: SeriesStore, obj_id: int) -> SpatialSeries:
    return SpatialSeries(
        name=f"track_{obj_id}",
        description=f"Where the body of track {obj_id} pointed, once known. Not smoothed.",
        data=draft.data(store, obj_id, 1),
        reference_frame="Anticlockwise from the arena's +x, seen from above.",
        unit="radians",
        **draft.timing(store, obj_id),
    )


def _positions(draft: Draft, store: SeriesStore, number: int, name: str, text: str) -> Any:
    """Of a series whose rows begin with the time, x, y and z."""
    return SpatialSeries(
        name=name,
        description=text,
        data=draft.data(store, number, slice(1, 4)),
        reference_frame=FRAME_OF_REFERENCE,
        unit="meters",
        **draft.timing(store, number),
    )


def _timed_as(other: TimeSeries, data: Any, name: str, unit: str, text: str) -> TimeSeries:
    even = {"starting_time": other.starting_time, "rate": other.rate}
    timing = even if other.rate else {"timestamps": other}
    return TimeSeries(name=name, description=text, data=data, unit=unit, **timing)


def _poses(draft: Draft, store: SeriesStore, number: int, name: str, text: str, what: str) -> Any:
    position = _positions(draft, store, number, "position", text)
    text = f"The quaternion x, y, z, w that turns +x to where {what} points."
    turns = _timed_as(position, draft.data(store, number, slice(4, 8)), "orientation", "n/a", text)
    return BehavioralTimeSeries([position, turns], name=name)


def _add_virtual_animals(draft: Draft) -> None:
    poses, numbers = _by_name(draft, VIRTUAL_ANIMALS, [*XYZ, *QUATERNION])
    for name, number in numbers.items():
        if poses.count(number) > _MIN_ROWS:
            module = behaviour_of(draft.file)
            text = f"The virtual animal {name}, at each camera frame while it was on show."
            label = free_name(f"virtual_{name}", module.data_interfaces)
            module.add(_poses(draft, poses, number, label, text, "it"))


def _add_frames(draft: Draft) -> None:
    study, kind = draft.study, tracks_are(draft.study)
    names = [display.name for display in study.rig.displays] if study.rig else []
    columns = ["display_s", "x", "y", "z", "error_m", "error_deg"]
    chunks = ((f.display_place, f[columns].to_numpy()) for f in frame_errors(study))
    frames = draft.enter_context(SeriesStore(len(columns), chunks))
    for number in frames.numbers:
        if number < 0 or frames.count(number) < _MIN_ROWS:
            continue
        text = f"The eye that each frame of {names[number]} was drawn for."
        eye = _positions(draft, frames, number, "eye_drawn", text)
        errors = [
            _timed_as(eye, draft.data(frames, number, column), name, unit, about.format(kind))
            for column, (name, unit, about) in enumerate(_ERRORS, columns.index("error_m"))
        ]
        label = free_name(f"display_{number}_{names[number]}")
        behaviour_of(draft.file).add(BehavioralTimeSeries([eye, *errors], name=label))


def _by_name(draft: Draft, table: Table, columns: list[str]) -> tuple[SeriesStore, dict[str, int]]:
    """A series of the time and those columns for each `name`."""
    numbers: dict[str, int] = {}

    def numbered(rows: pd.DataFrame) -> tuple[pd.Series, Floats]:
        for name in rows["name"].unique():
            numbers.setdefault(name, len(numbers))
        return rows["name"].map(numbers), rows[["time_s", *columns]].to_numpy()

    chunks = map(numbered, draft.study.recording.chunks(table))
    store = draft.enter_context(SeriesStore(1 + len(columns), chunks))
    return store, {name: number for name, number in numbers.items() if number in store.numbers}


def _add_values(draft: Draft) -> None:
    values, numbers = _by_name(draft, TRIAL_VALUES, ["value"])
    group = BehavioralTimeSeries(name="logged")
    for name, number in numbers.items():
        group.create_timeseries(
            name=free_name(name, group.time_series),
            description=f"What the experiment logged as {name}, in the unit that this name gives.",
            data=draft.data(values, number, 1),
            unit="n/a",
            **draft.timing(values, number),
        )
    if numbers:
        behaviour_of(draft.file).add(group)


def _add_inputs(draft: Draft) -> list[float]:
    """Returns the first and last time of each."""
    inputs, numbers = _by_name(draft, INPUTS, ["value"])
    for name, number in numbers.items():
        series = TimeSeries(
            name=free_name(f"input_{name}", draft.file.acquisition),
            description=f"The input {name}: {INPUTS.columns[-1].meaning}.",
            data=draft.data(inputs, number, 1),
            unit="n/a",
            continuity="step",
            **draft.timing(inputs, number),
        )
        draft.file.add_acquisition(series)
    return [time_s for number in inputs.numbers for time_s in inputs.span(number)]


def _add_clocks(draft: Draft, inputs_s: Sequence[float]) -> None:
    """Each outlasts the file's other series, since interpolation repeats its ends in silence."""
    ends_s = draft.zero_s, max([draft.study.end_s, *inputs_s]) + _LAST_SHOWN_S
    for name, alignment in draft.clocks.by_name.items():
        knots_s = alignment.ours_s
        within_jumps_s = [(knots_s[k] + knots_s[k + 1]) / 2 for k in alignment.jumps_after]
        ours_s = np.unique([*ends_s, *knots_s, *within_jumps_s])
        ours_s = ours_s[ours_s >= draft.zero_s]
        series = TimeSeries(
            name=free_name(f"clock_{name}", draft.file.acquisition),
            description=f"The clock of {name}. Interpolate linearly; it is NaN within a jump.",
            comments=alignment.model_dump_json(include={"inputs", "result"}),
            data=alignment.to_other(ours_s),
            unit="seconds",
            timestamps=ours_s - draft.zero_s,
        )
        draft.file.add_acquisition(series)
