"""Tables of named points, as measured with a tape or read from a drawing."""

from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np

from freemovr.arrays import Floats
from freemovr.errors import InputError, suggestion
from freemovr.formats.tables import TextTable, read_table
from freemovr.rig.arena import MAX_ARENA_M

NAME_COLUMNS = ("name", "id", "point", "tag", "tag id", "label", "camera", "cam_id")
MAX_POINTS = 10_000
_METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}
_FARTHEST_M = 1e7


def read_points_table(path: Path, *columns: str | Collection[str]) -> TextTable:
    return read_table(path, *columns, most_rows=MAX_POINTS, labels=NAME_COLUMNS)


def read_survey(path: Path) -> dict[str, Floats]:
    """Places in metres, by name. Without a column of names, rows are numbered from 1."""
    spellings = [[axis, *(f"{axis}_{unit}" for unit in _METRES)] for axis in "xyz"]
    table = read_points_table(path, *spellings)
    columns = [str(table.find(*names)) for names in spellings]
    if len({bool(table.unit(column) or column[1:]) for column in columns}) > 1:
        raise InputError(
            f"{path}: only some of x, y and z have a unit. Give it in all three titles."
        )
    points = np.column_stack([_metres(table, column) for column in columns])
    column = table.find(*NAME_COLUMNS)
    names = table.text(column) if column else [str(row + 1) for row in range(len(points))]
    survey: dict[str, Floats] = {}
    for row, (name, point) in enumerate(zip(map(point_name, names), points, strict=True)):
        if not name or name in survey:
            fault = f"{name!r} is listed twice" if name else "it has no name"
            raise table.error(row, f"{fault}. Give each point its own name.")
        if np.abs(point).max() > _FARTHEST_M:
            raise table.error(row, f"point {name!r} is impossibly far away. Correct it.")
        survey[name] = point
    return survey


def point_name(text: str) -> str:
    """`007`, `7` and a spreadsheet's `7.0` are one name."""
    text = text.strip().lstrip("'")
    whole, _, fraction = text.replace(",", ".").partition(".")
    return (whole.lstrip("0") or "0") if whole.isdecimal() and not fraction.strip("0") else text


def _metres(table: TextTable, column: str) -> Floats:
    unit = table.unit(column) or column[2:] or "m"
    for word, short in (("milli", "m"), ("centi", "c"), ("metre", "m"), ("meter", "m")):
        unit = unit.replace(word, short)
    unit = "in" if unit.startswith("inch") else unit.removesuffix("s")
    if unit not in _METRES:
        raise InputError(
            f"{table.path}: column {column} is in {table.unit(column)!r}. "
            + suggestion(unit, _METRES)
        )
    return table.numbers(column) * _METRES[unit]


def check_metres(survey: Mapping[str, Floats], warnings: list[str]) -> None:
    span_m = float(np.ptp(np.array(list(survey.values())), axis=0).max())
    if span_m > MAX_ARENA_M:
        warnings.append(
            f"The survey spans {span_m:.3g} m. If it is in another unit, title its columns as "
            "`x (mm)` or `x (cm)`, and run this again."
        )
