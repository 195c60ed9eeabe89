"""A projector's response, as measured with a photometer and saved as a table."""

from pathlib import Path

import numpy as np

from freemovr.arrays import Floats
from freemovr.errors import InputError, naming
from freemovr.formats.tables import TextTable, read_table
from freemovr.maps.response import Response

_LEVEL = ("level", "value", "drive", "input", "grey", "gray")
_LIGHT = ("light", "luminance", "intensity", "power", "output")
_CHANNELS = (("red", "r"), ("green", "g"), ("blue", "b"))
_FULL_LEVELS = (1, 100, 255, 1023, 65535)
_MOST_READINGS = 70_000


def read_gamma_table(path: Path) -> Response:
    drives, light = read_gamma_readings(path)
    with naming(path):
        return Response.measured(drives, light)


def read_gamma_readings(path: Path) -> tuple[Floats, Floats]:
    """Drives (n,) from 0 to 1, and light (n, 1) or (n, 3).

    Columns: `level`, and either `light` or all of `red`, `green` and `blue`, in any unit.
    """
    table = _open(path)
    names = [table.find(*pair) for pair in _CHANNELS]
    if not all(names):
        names = [table.find(*_LIGHT)]
    if not all(names):
        raise InputError(f"{path}: give all of red, green and blue, or one column named light.")
    level_name = table.find(*_LEVEL) or ""
    levels = table.numbers(level_name)
    full = levels.max()
    # 0 to 100 might be the start of 0 to 255, so a percentage must say that it is one.
    if (
        levels.min() != 0
        or full not in _FULL_LEVELS
        or (full == 100) != (table.unit(level_name) == "%")
    ):
        raise InputError(
            f"{path}: {level_name} runs from {levels.min():g} to {full:g}, but it must span "
            "black to full drive: 0 to 255, 0 to 1, or 0 to 100 in a column titled `level (%)`."
        )
    return levels / full, np.column_stack([table.numbers(name) for name in names if name])


def read_covered_readings(path: Path) -> Floats:
    """The optional column `covered`: readings with the projector's lens covered."""
    table = _open(path)
    readings = table.numbers("covered", blanks=True) if table.find("covered") else np.empty(0)
    return readings[np.isfinite(readings)]


def _open(path: Path) -> TextTable:
    lights = (*_LIGHT, *(name for pair in _CHANNELS for name in pair))
    return read_table(path, _LEVEL, lights, most_rows=_MOST_READINGS)
