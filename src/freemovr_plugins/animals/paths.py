"""Reads one animal's path from a recording or a table."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from freemovr import InputError, suggestion
from freemovr.arrays import Floats
from freemovr.formats.kinds import Kind, kind_of
from freemovr.formats.tables import TextTable, read_table
from freemovr_plugins.animals.units import METRES, RADIANS, SECONDS, TIME_NAMES, converted

_TRACK_FILES = ("kalman_estimates", "braid_metadata", "cam_info", "textlog", "manifest")
_QUATERNION = ("qx", "qy", "qz", "qw")
_MOST_RAD = 6.3
"""A whole turn, however it was rounded."""


class TimedPath(NamedTuple):
    times_s: Floats
    """Rising from 0."""
    positions_m: Floats
    """(n, 3), or (n, 2) if it has no heights."""
    orientations_xyzw: Floats | None = None
    """NaN where unknown."""


class _Rows(NamedTuple):
    ids: Floats
    times_s: Floats | None
    frames: Floats | None
    positions_m: Floats
    orientations_xyzw: Floats | None = None


def read_path(file: Path, obj_id: int | None, frame_rate_hz: float | None) -> TimedPath:
    """The longest track, unless `obj_id` names another. Rows with gaps are left out."""
    rows = _from_table(file) if kind_of(file) is Kind.OTHER else _from_tracks(file)
    if frame_rate_hz and rows.frames is not None:
        times_s = rows.frames / frame_rate_hz
    elif rows.times_s is not None and np.isfinite(rows.times_s).any():
        times_s = rows.times_s
    else:
        raise InputError(f"{file}: it holds no times. Set frame_rate_hz, to go by its frames.")
    turns = rows.orientations_xyzw
    known = np.isfinite(times_s + rows.positions_m.sum(1))
    ids, counts = np.unique(rows.ids[known], return_counts=True)
    if obj_id is not None and obj_id not in ids:
        longest = (f"{number:.0f}" for number in ids[np.argsort(-counts)[:10]])
        raise InputError(f"{file}: it has no track {obj_id}. {suggestion(str(obj_id), longest)}")
    if len(ids):
        known &= rows.ids == (ids[counts.argmax()] if obj_id is None else obj_id)
    times_s = times_s[known]
    if len(times_s) < 2:
        raise InputError(f"{file}: the path has fewer than two points. Give a longer one.")
    if len(back := np.flatnonzero(np.diff(times_s) <= 0)):
        raise InputError(
            f"{file}: its times do not rise after {times_s[back[0]]:g} s. Sort the rows, or tell "
            "the animals apart by an obj_id column."
        )
    turns = None if turns is None else turns[known]
    return TimedPath(times_s - times_s[0], rows.positions_m[known], turns)


def files_of(file: Path) -> list[Path]:
    """The file itself, or those of a recording that its tracks are read from."""
    if file.is_file():
        return [file]
    return sorted(each for each in file.iterdir() if each.name.startswith(_TRACK_FILES))


def _from_tracks(file: Path) -> _Rows:
    from freemovr.formats import read_tracks

    tracks = read_tracks(file)
    ids, times_s, frames = (tracks[key].to_numpy(float) for key in ("obj_id", "timestamp", "frame"))
    return _Rows(ids, times_s, frames, tracks[["x", "y", "z"]].to_numpy())


def _headings_rad(table: TextTable) -> Floats | None:
    if table.find("heading_deg"):
        return np.radians(table.numbers("heading_deg", blanks=True))
    if not (name := table.find("heading", "heading_rad")):
        return None
    headings_rad = converted(table, name, RADIANS, blanks=True)
    # Without a unit, smooth degrees look just like radians that count whole turns.
    doubtful = headings_rad if name == "heading" and not table.unit(name) else np.diff(headings_rad)
    if (np.abs(doubtful) > _MOST_RAD).any():
        raise InputError(
            f"{table.path}: heading reaches {np.nanmax(np.abs(headings_rad)):g}, so it may be in "
            "degrees, not in radians. Title it `heading (deg)`, or else `heading (rad)`."
        )
    return None if np.isnan(headings_rad).all() else headings_rad


def _from_table(file: Path) -> _Rows:
    table = read_table(file, (*TIME_NAMES, "frame"), ("x", "x_m"), ("y", "y_m"))

    def column(units: dict[str, float], *names: str) -> Floats | None:
        name = table.find(*names)
        values = converted(table, name, units, blanks=True) if name else np.array(np.nan)
        return None if np.isnan(values).all() else values

    axes = [column(METRES, axis, f"{axis}_m") for axis in "xyz"]
    if axes[0] is None or axes[1] is None:
        raise InputError(f"{file}: its x or y column is empty. Is it the right file?")
    turns = None
    if all(map(table.find, _QUATERNION)):
        turns = np.transpose([table.numbers(name, blanks=True) for name in _QUATERNION])
    elif (headings_rad := _headings_rad(table)) is not None:
        turns = np.zeros((len(headings_rad), 4))
        turns[:, 2], turns[:, 3] = np.sin(headings_rad / 2), np.cos(headings_rad / 2)
    id_name = table.find("obj_id", "animal")
    return _Rows(
        table.numbers(id_name) if id_name else np.zeros(len(table.rows)),
        column(SECONDS, *TIME_NAMES),
        table.numbers("frame") if table.find("frame") else None,
        np.transpose([axis for axis in axes if axis is not None]),
        turns,
    )
