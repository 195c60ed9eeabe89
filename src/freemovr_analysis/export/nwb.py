"""Neurodata Without Borders: tracks, trials, what each display showed, devices and the subject."""

import json
import re
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from freemovr.arrays import Floats
from freemovr.errors import InputError, SetupError
from freemovr.tables.device_tables import INPUTS, PULSE_TRAINS, SOUNDS, SYNC_PULSES
from freemovr.tables.loop_tables import EVENTS
from freemovr.tables.table import Table
from freemovr.tables.trial_tables import CLIPS, OUTPUTS, TRIAL_EVENTS
from freemovr.tables.virtual_tables import VIRTUAL_ANIMALS
from freemovr.version import VERSION
from freemovr_analysis.export.clocks import MOMENTS, OtherClocks
from freemovr_analysis.fidelity import frame_errors
from freemovr_analysis.series import QUATERNION, XYZ, SeriesStore
from freemovr_analysis.study import Study

try:
    from hdmf.common import DynamicTable, VectorData
    from hdmf.data_utils import GenericDataChunkIterator
    from pynwb import NWBHDF5IO, H5DataIO, NWBFile, TimeSeries
    from pynwb.behavior import BehavioralTimeSeries, Position, SpatialSeries
    from pynwb.epoch import TimeIntervals
    from pynwb.file import Subject
except ImportError:
    raise SetupError("Writing NWB needs pynwb. Install it: pip install pynwb") from None

_FRAME_OF_REFERENCE = "The arena's frame, as calibrated: right-handed, with z up."
_MIN_ROWS = 3
"""NWB's tools take a series with fewer rows than columns for a transposed one."""
_LAST_SHOWN_S = 1.0
"""The last trial and the last frame on a display end a little after the last image."""
_AGE_FORMATS = {"h": "PT{}H", "d": "P{}D", "w": "P{}W", "mo": "P{}M", "y": "P{}Y"}
_AGE_WORDS = r"(h)(?:ours?|pf)?|(d)(?:ays?|pf)?|(w)(?:eeks?)?|(mo)(?:nths?)?|(y)(?:ears?)?"
_N = r"\d+(?:\.\d+)?"
_ISO_AGE = rf"P(?=.)(?:{_N}Y)?(?:{_N}M)?(?:{_N}W)?(?:{_N}D)?(?:T(?=.)(?:{_N}H)?(?:{_N}M)?)?"
_SEX_WORDS = ("male", "female", "unknown", "other")
_SEXES = {said: word[0].upper() for word in _SEX_WORDS for said in (word, word[0])}
_ERRORS = (
    ("eye_error", "meters", "From the eye drawn to the smoothed eye, less added lag."),
    ("angular_error", "degrees", "The most that the eye's error displaces an object."),
)


def write_nwb(study: Study, path: Path, subject: Mapping[str, str] | None = None) -> dict[str, Any]:
    manifest, notes = study.recording.manifest, list[str]()
    experiment, plan = manifest.get("experiment", {}), manifest.get("plan", {})
    said = {**plan.get("subject", {}), **(subject or {})}
    what = f"The experiment {experiment['name']}" if "name" in experiment else "Tracking alone"
    file = NWBFile(
        session_description=what + (", with a simulated animal." if study.simulated else "."),
        identifier=study.identifier,
        session_start_time=datetime.fromtimestamp(
            study.start_s + study.unix_offset_s, datetime.fromisoformat(manifest["created"]).tzinfo
        ),
        experiment_description=experiment.get("description") or what,
        keywords=["virtual reality", "freely moving", "3D tracking"],
        data_collection=json.dumps(manifest, indent=2),
        was_generated_by=[["freemovr", VERSION]],
        subject=_subject(said, study, notes),
    )
    if study.rig:
        file.create_device(name="rig", description=study.rig.model_dump_json(indent=2))
    tracks = _add_tracks(file, study, notes)
    _add_heads(file, study)
    _add_virtual_animals(file, study)
    _add_frames(file, study)
    clocks = OtherClocks(study.recording)
    notes += clocks.notes
    _add_trials(file, study, clocks)
    _add_logs(file, study, clocks)
    _add_clocks(file, study, clocks, _add_inputs(file, study))
    with NWBHDF5IO(path, "w") as io:
        io.write(file)
    return {"tracks": tracks, "trials": len(study.trials), "notes": notes}


def _subject(said: dict[str, str], study: Study, notes: list[str]) -> Subject:
    """What was not said is written as unknown, never guessed."""
    said = {key.strip().lower(): value.strip() for key, value in said.items()}
    fields: dict[str, Any] = {
        "subject_id": said.pop("subject_id", None) or said.pop("id", None),
        **{key: said.pop(key, None) for key in ("species", "sex", "age", "genotype", "strain")},
    }
    missing = [key for key in ("subject_id", "species", "sex", "age") if not fields[key]]
    if missing and not study.simulated:
        notes.append(
            f"Unknown for the subject: {', '.join(missing)}. Add with --subject KEY=VALUE."
        )
    sex = (fields["sex"] or "u").lower()
    if sex not in _SEXES:
        raise InputError(f"NWB has no sex {fields['sex']!r}. Pass --subject sex=F, M, U or O.")
    fields["sex"], fields["age"] = _SEXES[sex], _iso_age(fields["age"]) if fields["age"] else "P0D/"
    fields["subject_id"] = (fields["subject_id"] or study.identifier[:8]).replace("/", "-")
    kind = "A simulated animal" if study.simulated else "A freely moving animal"
    rest = [f"{key}: {value}" for key, value in said.items()]
    return Subject(description="; ".join([kind, *rest]), **fields)


def _iso_age(text: str) -> str:
    if re.fullmatch(rf"{_ISO_AGE}(/({_ISO_AGE})?)?", text):
        return text
    found = re.fullmatch(
        rf"({_N})(?:\s*(?:-|to)\s*({_N}))?\s*(?:{_AGE_WORDS})(?: old)?", text.lower()
    )
    if not found:
        raise InputError(
            f"The subject's age {text!r} is not clear. Pass it with its unit, as in "
            '--subject "age=3 days" or --subject age=P3D.'
        )
    least, most, *units = found.groups()
    form = _AGE_FORMATS[next(filter(None, units))]
    return "/".join(form.format(value) for value in (least, most) if value)


class _Columns(GenericDataChunkIterator):
    """Columns of one stored series, read as they are written."""

    def __init__(
        self, store: SeriesStore, number: int, columns: int | slice, less: float = 0
    ) -> None:
        self._store, self._number, self._columns, self._less = store, number, columns, less
        shape = self._get_maxshape()
        chunk = (min(shape[0], 2**15), *shape[1:])
        super().__init__(buffer_shape=chunk, chunk_shape=chunk)

    def _get_maxshape(self) -> tuple[int, ...]:
        columns = self._columns
        width = (columns.stop - columns.start,) if isinstance(columns, slice) else ()
        return (self._store.count(self._number), *width)

    def _get_dtype(self) -> np.dtype:
        return np.dtype(float)

    def _get_data(self, selection: tuple[slice, ...]) -> Floats:
        rows = self._store.rows(self._number, selection[0].start, selection[0].stop)
        return rows[:, self._columns] - self._less


def _data(store: SeriesStore, number: int, columns: int | slice, less: float = 0) -> H5DataIO:
    return H5DataIO(_Columns(store, number, columns, less), compression="gzip", shuffle=True)


def _timing(store: SeriesStore, number: int, start_s: float) -> dict[str, Any]:
    """NWB wants a rate in place of evenly spaced times."""
    (first_s, last_s), done = store.span(number), 0
    step_s = (last_s - first_s) / (store.count(number) - 1)
    for rows in store.pieces(number):
        even_s = first_s + step_s * np.arange(done, done := done + len(rows))
        if not step_s or np.abs(rows[:, 0] - even_s).max() > 1e-6:
            return {"timestamps": _data(store, number, 0, start_s)}
    return {"starting_time": float(first_s - start_s), "rate": float(1 / step_s)}


def _positions(
    store: SeriesStore, number: int, study: Study, name: str, text: str
) -> SpatialSeries:
    """Of a series whose rows begin with the time, x, y and z."""
    return SpatialSeries(
        name=name,
        description=text,
        data=_data(store, number, slice(1, 4)),
        reference_frame=_FRAME_OF_REFERENCE,
        unit="meters",
        **_timing(store, number, study.start_s),
    )


def _timed_as(other: TimeSeries, data: H5DataIO, name: str, unit: str, text: str) -> TimeSeries:
    even = {"starting_time": other.starting_time, "rate": other.rate}
    timing = even if other.rate else {"timestamps": other}
    return TimeSeries(name=name, description=text, data=data, unit=unit, **timing)


def _behaviour(file: NWBFile) -> Any:
    if "behavior" not in file.processing:
        file.create_processing_module("behavior", "Tracks, and the eye that each display drew for.")
    return file.processing["behavior"]


def _add_tracks(file: NWBFile, study: Study, notes: list[str]) -> int:
    tracks, series = study.tracks, []
    for obj_id in tracks.numbers:
        if tracks.count(obj_id) >= _MIN_ROWS:
            text = f"The smoothed x, y and z of the track with obj_id {obj_id}."
            series.append(_positions(tracks, obj_id, study, f"track_{obj_id}", text))
    if series:
        _behaviour(file).add(Position(spatial_series=series))
    if short := len(tracks.numbers) - len(series):
        notes.append(f"Tracks of under {_MIN_ROWS} frames are left out: {short}.")
    return len(series)


def _add_heads(file: NWBFile, study: Study) -> None:
    heads = study.heads.seen
    for obj_id in heads.numbers:
        if heads.count(obj_id) <= _MIN_ROWS:
            continue
        text = f"Midway between the eyes of track {obj_id}, while seen. Not smoothed."
        _add_poses(file, study, heads, obj_id, f"head_{obj_id}", text, "the head")


def _add_virtual_animals(file: NWBFile, study: Study) -> None:
    poses, numbers = _by_name(study, VIRTUAL_ANIMALS, [*XYZ, *QUATERNION])
    for name, number in numbers.items():
        if poses.count(number) > _MIN_ROWS:
            text = f"The virtual animal {name}, at each camera frame while it was on show."
            _add_poses(file, study, poses, number, _name(f"virtual_{name}"), text, "it")


def _add_poses(
    file: NWBFile, study: Study, store: SeriesStore, number: int, name: str, text: str, what: str
) -> None:
    position = _positions(store, number, study, "position", text)
    text = f"The quaternion x, y, z, w that turns +x to where {what} points."
    orientation = _timed_as(position, _data(store, number, slice(4, 8)), "orientation", "n/a", text)
    _behaviour(file).add(BehavioralTimeSeries([position, orientation], name=name))


def _add_frames(file: NWBFile, study: Study) -> None:
    names = pd.Index([display.name for display in study.rig.displays] if study.rig else [])
    columns = ["display_s", "x", "y", "z", "error_m", "error_deg"]
    chunks = ((names.get_indexer(f.display), f[columns].to_numpy()) for f in frame_errors(study))
    frames = study.enter_context(SeriesStore(len(columns), chunks))
    for number in frames.numbers:
        if number < 0 or frames.count(number) < _MIN_ROWS:
            continue
        text = f"The eye that each frame of {names[number]} was drawn for."
        eye = _positions(frames, number, study, "eye_drawn", text)
        errors = [
            _timed_as(eye, _data(frames, number, column), *about)
            for column, about in enumerate(_ERRORS, columns.index("error_m"))
        ]
        label = _name(f"display_{number}_{names[number]}")
        _behaviour(file).add(BehavioralTimeSeries([eye, *errors], name=label))


def _add_trials(file: NWBFile, study: Study, clocks: OtherClocks) -> None:
    described = study.graded_columns()
    trials = clocks.added(study.graded_trials(), described)
    trials = trials[trials.end_s > trials.start_s]
    if trials.empty:
        return
    own = [c for c in described if c.name not in ("trial", "start_s", "end_s")]
    own += clocks.columns(described)
    columns = [
        _vector("start_time", "lock-on, in seconds", trials.start_s - study.start_s),
        _vector("stop_time", "release, in seconds", trials.end_s - study.start_s),
        *(_vector(c.name, c.meaning + f" ({c.unit})" * bool(c.unit), trials[c.name]) for c in own),
    ]
    file.trials = TimeIntervals(
        name="trials",
        description="Trials with their conditions, fidelity and measures.",
        id=trials.trial.tolist(),
        columns=columns,
    )


def _add_logs(file: NWBFile, study: Study, clocks: OtherClocks) -> None:
    for table in (EVENTS, TRIAL_EVENTS, OUTPUTS, PULSE_TRAINS, SOUNDS, SYNC_PULSES, CLIPS):
        rows = study.recording[table].sort_values("time_s", kind="stable")
        if len(rows):
            rows = clocks.added(rows, table.columns)
            rows[[c.name for c in table.columns if c in MOMENTS]] -= study.start_s
            described = (*table.columns, *clocks.columns(table.columns))
            columns = [_vector(c.name, c.meaning, rows[c.name], "log_") for c in described]
            file.add_acquisition(
                DynamicTable(name=table.name, description=table.meaning, columns=columns)
            )


def _by_name(study: Study, table: Table, columns: list[str]) -> tuple[SeriesStore, dict[str, int]]:
    """A series of the time and those columns for each `name`, as a night need not fit in memory."""
    numbers: dict[str, int] = {}

    def numbered(rows: pd.DataFrame) -> tuple[pd.Series, Floats]:
        for name in rows["name"].unique():
            numbers.setdefault(name, len(numbers))
        return rows["name"].map(numbers), rows[["time_s", *columns]].to_numpy()

    chunks = map(numbered, study.recording.chunks(table))
    return study.enter_context(SeriesStore(1 + len(columns), chunks)), numbers


def _add_inputs(file: NWBFile, study: Study) -> list[float]:
    """Returns the first and last time of each."""
    inputs, numbers = _by_name(study, INPUTS, ["value"])
    for name, number in numbers.items():
        if number in inputs.numbers:
            series = TimeSeries(
                name=_name(f"input_{name}"),
                description=f"The input {name}: {INPUTS.columns[-1].meaning}.",
                data=_data(inputs, number, 1),
                unit="n/a",
                continuity="step",
                timestamps=_data(inputs, number, 0, study.start_s),
            )
            file.add_acquisition(series)
    return [time_s for number in inputs.numbers for time_s in inputs.span(number)]


def _add_clocks(file: NWBFile, study: Study, clocks: OtherClocks, inputs_s: list[float]) -> None:
    """Each outlasts the file's other series, since interpolation repeats its ends in silence."""
    ends_s = min([study.start_s, *inputs_s]), max([study.end_s, *inputs_s]) + _LAST_SHOWN_S
    for name, alignment in clocks.by_name.items():
        knots_s = alignment.ours_s
        within_jumps_s = [(knots_s[k] + knots_s[k + 1]) / 2 for k in alignment.jumps_after]
        ours_s = np.unique([*ends_s, *knots_s, *within_jumps_s])
        series = TimeSeries(
            name=f"clock_{name}",
            description=f"The clock of {name}. Interpolate linearly; it is NaN within a jump.",
            comments=alignment.model_dump_json(include={"inputs", "result"}),
            data=alignment.to_other(ours_s),
            unit="seconds",
            timestamps=ours_s - study.start_s,
        )
        file.add_acquisition(series)


def _vector(name: str, description: str, values: pd.Series, prefix: str = "measure_") -> VectorData:
    taken = ("name", "id", "description", "columns", "colnames", "tags", "timeseries")
    label = prefix * (name in taken) + _name(name)
    data = values.tolist() if pd.api.types.is_string_dtype(values) else values.to_numpy()
    return VectorData(name=label, description=description, data=data)


def _name(text: str) -> str:
    return re.sub(r"[/\\:]", "_", text)
