"""The times at which another system saw the sync pulses, as its software or its user saved them."""

import zlib
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from freemovr.arrays import Floats
from freemovr.errors import InputError, refusing, suggestion
from freemovr.formats.tables import read_numbers

_OPEN_EPHYS_TIMES = ("sample_numbers.npy", "timestamps.npy")
_OPEN_EPHYS_STATES = ("states.npy", "channel_states.npy")
"""Beside the times: each edge's line, which is negative where it falls."""


def read_pulse_times(path: Path, column: str | None = None) -> Floats:
    """In the file's own unit, rising strictly. `column` chooses where the file holds several."""
    if not path.is_file():
        raise InputError(f"{path}: no such file. Check the path.")
    reader = {".npy": _from_npy, ".mat": _from_mat}.get(path.suffix.lower(), _from_text)
    times = np.array(reader(path, column), float)
    times = times[~np.isnan(times)]
    if not np.isfinite(times).all() or np.abs(times).max(initial=0) > 1e20:
        raise InputError(f"{path}: it holds numbers too large for times. Is it the right file?")
    if (back := np.flatnonzero(np.diff(times) < 0)).size:
        before, after = times[back[0] : back[0] + 2]
        raise InputError(
            f"{path}: time {back[0] + 2} goes back, from {before:.15g} to {after:.15g}. Give the "
            "times of the pulses in order, not the signal. If the system's clock began again, "
            "align each part under its own --name."
        )
    return np.unique(times)


def _chosen(path: Path, names: list[str], column: str | None) -> str:
    if not names:
        raise InputError(f"{path}: it holds no list of times. Is it the right file?")
    if column in names or (column is None and len(names) == 1):
        return column or names[0]
    problem = f"it has no column {column!r}" if column else "it holds several lists of numbers"
    raise InputError(f"{path}: {problem}. Give --column. {suggestion(column or '', names[:20])}")


def _from_text(path: Path, column: str | None) -> Floats:
    table = read_numbers(path)
    names = list(filter(None, table.header))
    name = (column and table.find(column)) or _chosen(path, names, column)
    return table.numbers(name, blanks=True)


def _is_numeric(array: Any) -> bool:
    return isinstance(array, np.ndarray) and array.dtype.kind in "iuf"


def _load(path: Path) -> np.ndarray:
    damage = OSError, ValueError, EOFError, SyntaxError, TokenError
    with refusing(path, "cannot read it as a NumPy array", damage, "Save one array of numbers."):
        array = np.lib.format.open_memmap(path, "r").squeeze()
    if not _is_numeric(array) or array.ndim > 2:
        raise InputError(f"{path}: it holds no list of numbers. Is it the right file?")
    return array


def _from_npy(path: Path, column: str | None) -> np.ndarray:
    array = _load(path)
    for states_path in map(path.with_name, _OPEN_EPHYS_STATES):
        if path.name in _OPEN_EPHYS_TIMES and states_path.exists():
            states = _load(states_path)
            if states.shape != array.shape:
                raise InputError(f"{states_path} does not go with {path.name}. Copy both again.")
            lines = [str(int(line)) for line in np.unique(states[states > 0])]
            return array[states == int(_chosen(path, lines, column))]
    rows = np.atleast_2d(array)
    rows = rows.T if rows.shape[0] > rows.shape[1] else rows
    return rows[int(_chosen(path, [str(n + 1) for n in range(len(rows))], column)) - 1]


def _from_mat(path: Path, column: str | None) -> np.ndarray:
    from scipy.io.matlab import MatReadError, loadmat

    damage = OSError, ValueError, TypeError, IndexError, NotImplementedError, zlib.error
    remedy = "In MATLAB, save it with the option -v7."
    with refusing(path, "cannot read it", (*damage, MatReadError), remedy):
        variables = loadmat(str(path), squeeze_me=True)
    names = [name for name, value in variables.items() if _is_numeric(value) and value.ndim == 1]
    return variables[_chosen(path, names, column)]
