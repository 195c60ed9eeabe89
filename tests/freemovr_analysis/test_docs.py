"""The manual lists every column of every table, with its unit."""

import re
from pathlib import Path

import pytest

from freemovr.recording.catalogue import TABLES
from freemovr_analysis.fidelity import fidelity_columns
from freemovr_analysis.grades import GRADE_COLUMNS, LIMITS
from freemovr_analysis.recorded_run import DISTANCES_M

DOCS = Path(__file__).parents[2] / "docs"
DEFINED = {
    **{table.file: ("recordings.md", table.columns) for table in TABLES.values()},
    "fidelity": ("analysis.md", fidelity_columns(DISTANCES_M)),
    "trials": ("analysis.md", GRADE_COLUMNS),
}
ENDINGS = {unit: unit for unit in ("s", "ms", "m", "mm", "px", "rad")}
ENDINGS |= {"deg": "°", "hz": "Hz", "percent": "%"}


def unit_by_ending(name):
    stem, _, ending = name.rpartition("_")
    return ENDINGS.get(ending, "") if stem else ""


def documented(page, heading):
    """The names and units after "Columns:" under that heading. Meanings are in round brackets."""
    text = (DOCS / page).read_text()
    found = re.search(rf"(?ms)^### `{re.escape(heading)}`$.*?^Columns:(.*?)(?=^#|\Z)", text)
    assert found, f"docs/{page} needs a section for {heading}"
    groups = re.findall(r"`([^`]+)`(?:\s\[(.+?)\])?", re.sub(r"\([^()]*\)", "", found[1]))
    return [
        (name, unit or unit_by_ending(name))
        for names, unit in groups
        for name in re.split(r",\s", names)
    ]


def test_the_endings_that_give_units_are_explained():
    text = (DOCS / "recordings.md").read_text()
    assert re.findall(r"`_(\w+)`", text) == list(ENDINGS)


@pytest.mark.parametrize("heading", DEFINED)
def test_every_column_has_its_unit(heading):
    page, columns = DEFINED[heading]
    assert documented(page, heading) == [(column.name, column.unit) for column in columns]


def test_no_table_is_documented_that_does_not_exist():
    headings = re.findall(r"(?m)^### `(.+)`$", (DOCS / "recordings.md").read_text())
    assert sorted(headings) == sorted(table.file for table in TABLES.values())


def test_the_limits_of_the_grades():
    text = (DOCS / "analysis.md").read_text()
    stated = {
        name: (float(fair), float(poor.replace("never", "inf")))
        for names, fair, poor in re.findall(r"(?m)^\| (`.+`) \| (\w+) \| (\w+) \|$", text)
        for name in re.findall("`(.+?)`", names)
    }
    assert stated == {name: (fair, poor) for name, (fair, poor, _) in LIMITS.items()}
