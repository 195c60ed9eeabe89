"""The one reader of users' CSV-like tables, as instruments and spreadsheets save them."""

import csv
import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from freemovr.arrays import Floats
from freemovr.errors import InputError
from freemovr.plumbing.textfiles import read_text

Row = tuple[int, list[str]]
"""A line number and its cells."""

_DELIMITERS = "\t;,| "
_MAX_TITLE_ROWS = 200
_UNIT = re.compile(r"\s*[(\[](.*)[)\]]\s*$")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
"""A number whose one separator could mark decimals or thousands."""
_SPREADSHEET_ERROR = re.compile(r"#N/A|#[A-ZÄÖÜ/0_]+[!?]")
_SUMMARY = re.compile(
    r"(?i)((grand |sub-?)?total[se]?|sum|mean|average|avg|median"
    r"|summe|gesamt(ergebnis)?|mittelwert|somme|moyenne)( of .*| ?\(.*\))?[:.]?"
)
_LINE = re.compile(r".*\n|.+")
_ROW_BYTES = 420
"""Ample, and 4 MiB for 10,000 rows."""
_BLANKS = {"", "na", "n/a", "nan", "#n/a", "null", "none", "-"}


@dataclass(frozen=True)
class TextTable:
    """Columns go by name, whatever their letter case, spacing or unit in brackets."""

    path: Path
    header: tuple[str, ...]
    rows: tuple[Row, ...]
    delimiter: str

    def find(self, *names: str) -> str | None:
        """The first of these names that a column has."""
        keys = [_key(title) for title in self.header]
        return next((name for name in names if _key(name) in keys), None)

    def unit(self, name: str) -> str:
        """What the column's title has in brackets, in lower case. Empty if nothing."""
        match = _UNIT.search(unicodedata.normalize("NFKC", self.header[self._index(name)]))
        return match[1].strip().casefold() if match else ""

    def text(self, name: str) -> list[str]:
        index = self._index(name)
        return [cells[index] for _, cells in self.rows]

    def numbers(self, name: str, *, blanks: bool = False) -> Floats:
        """Finite numbers, with a decimal point or comma. `blanks` allows gaps, as NaN."""
        cells = [_plain_digits(cell) for cell in self.text(name)]
        decimal = self._decimal_mark(name, cells)
        values = np.full(len(cells), np.nan)
        for index, cell in enumerate(cells):
            if blanks and cell.casefold() in _BLANKS:
                continue
            plain = _without_groups(cell, decimal)
            if not _NUMBER.fullmatch(plain) or not math.isfinite(float(plain)):
                raise self.error(index, f"{name} is {cell[:40]!r}, not a number. Correct it.")
            values[index] = float(plain)
        return values

    def error(self, row: int, message: str) -> InputError:
        return InputError(f"{self.path}, line {self.rows[row][0]}: {message}")

    def _index(self, name: str) -> int:
        found = [index for index, title in enumerate(self.header) if _key(title) == _key(name)]
        if len(found) != 1:
            raise InputError(
                f"{self.path}: it needs one column named {name!r}, and has {len(found)}. "
                f"Its columns are {', '.join(self.header)}."
            )
        return found[0]

    def _decimal_mark(self, name: str, cells: list[str]) -> str:
        """Decided by the column, or else by the whole table. Never guessed where it matters."""
        everything = (_plain_digits(cell) for _, row in self.rows for cell in row)
        marks = _evident_marks(cells) or _evident_marks(everything)
        if len(marks) == 1:
            return marks.pop()
        # Semicolons are the habit of countries where 1.234 is over a thousand.
        doubtful = ",." if self.delimiter == ";" and not marks else ","
        for index, cell in enumerate(cells):
            if any(mark in cell for mark in doubtful):
                raise self.error(
                    index,
                    f"the separator in {name}, {cell[:40]!r}, could mark decimals or thousands. "
                    "Save the table with commas between columns, and plain decimal points.",
                )
        return "."


def read_table(
    path: Path,
    *columns: str | Collection[str],
    most_rows: int | None = None,
    labels: Collection[str] = (),
) -> TextTable:
    """The table whose header has all `columns`, each a name or a choice of names.

    Titles above the header, blank rows, `#` comments, totals and repeats of the header are skipped.
    `labels` are the titles of a column of names. With them, a first cell `#1` may be a name.
    """
    text = read_text(path, most_rows and most_rows * _ROW_BYTES)
    choices = [[column] if isinstance(column, str) else list(column) for column in columns]
    wanted = [{_key(name) for name in choice} for choice in choices]
    for delimiter in _DELIMITERS:
        rows = _split(text, delimiter, path)
        for _, (_, cells) in zip(range(_MAX_TITLE_ROWS), rows, strict=False):
            header = cells[1:] if cells[0] == "#" and delimiter == " " else cells
            header = [header[0].lstrip("# ") if header else "", *header[1:]]
            if all(names.intersection(map(_key, header)) for names in wanted):
                named = bool(labels) and (
                    _key(header[0]) in map(_key, labels)
                    or not any(_key(header[0]) in names for names in wanted)
                )
                body = _body(rows, header, path, labels, named=named)
                kept = tuple(islice(body, most_rows and most_rows + 1))
                if most_rows and len(kept) > most_rows:
                    raise InputError(
                        f"{path}: it has over {most_rows:,} rows. Is it the right file?"
                    )
                table = TextTable(path, tuple(header), kept, delimiter)
                return _without_struck_rows(table) if named else table
    needed = "; ".join(" or ".join(choice) for choice in choices)
    raise InputError(f"{path}: found no header row. Name these columns above the data: {needed}.")


def read_numbers(path: Path) -> TextTable:
    """The columns of numbers in a table that may have no header, or be a single row.

    Without a header they are named 1, 2 and so on. Columns of text, and those that a header leaves
    without a title, as the numbers of rows are, get an empty name.
    """
    text = read_text(path)
    for delimiter in _DELIMITERS:
        rows = [row for row in _split(text, delimiter, path) if not _is_remark(row[1])]
        samples = (_number_places(rows[place][1]) for place in (len(rows) // 2, -1) if rows)
        if not (places := next(filter(None, samples), None)):
            continue
        first = next(n for n, (_, cells) in enumerate(rows) if _number_places(cells) == places)
        while first > 1 and _is_spoilt(rows[first - 1][1], places):
            first -= 1
        titles, (line, cells) = rows[first - 1][1] if first else [], rows[first]
        if len(cells) == len(titles) == 1 and cells[0].count(",") == titles[0].count(",") > 0:
            with suppress(InputError):  # `3,512` under `n,sample` is two numbers
                return _only(read_table(path, titles[0].rpartition(",")[2]), None)
        if first == len(rows) - 1 and len(places) > 2:
            return TextTable(path, ("1",), tuple((line, [cells[n]]) for n in places), delimiter)
        body = [row for row in rows[first:] if row[1] != titles]
        if len(titles) == len(cells) - 1:  # R gives the numbers of rows no title
            titles = ["", *titles]
        header = (titles + [""] * len(cells))[: len(cells)]
        if not any(header[place] for place in places):
            header = [str(place + 1) for place in range(len(cells))]
        return _only(TextTable(path, tuple(header), tuple(body), delimiter), places)
    raise InputError(f"{path}: found no numbers. Is it the right file?")


def _is_spoilt(cells: list[str], places: list[int]) -> bool:
    """A row of data with a gap or a slip, which would pass for the header that is above it."""
    own = [part for n in places if n < len(cells) for part in cells[n].split(",")]
    partly_numbers = len(own) >= len(places) and all(own) and bool(_number_places(own))
    return partly_numbers or any(
        cell.casefold() in {*_BLANKS, "inf"} - {""}
        or _SPREADSHEET_ERROR.fullmatch(cell)
        or re.fullmatch(r"(?i)(about|ca?\.?|~|<|>) ?[\d.,]+", cell)
        for cell in own
    )


def _only(table: TextTable, places: list[int] | None) -> TextTable:
    places = places or _number_places(table.rows[len(table.rows) // 2][1])
    header = [title * (place in places) for place, title in enumerate(table.header)]
    rows = tuple((line, cells + [""] * (len(header) - len(cells))) for line, cells in table.rows)
    return TextTable(table.path, tuple(header), rows, table.delimiter)


def _number_places(cells: list[str]) -> list[int]:
    return [
        place
        for place, cell in enumerate(map(_plain_digits, cells))
        if any(_NUMBER.fullmatch(_without_groups(cell, mark)) for mark in ".,")
        and not cell.startswith(",")  # `,0` is an empty cell and another, as in pandas's header
    ]


def _is_remark(cells: list[str]) -> bool:
    """A comment, or a spreadsheet's total."""
    if cells[0].startswith("#"):
        return not _SPREADSHEET_ERROR.fullmatch(cells[0])
    return bool(_SUMMARY.fullmatch(cells[0] or next(filter(None, cells))))


def _may_be_named_row(cells: list[str]) -> bool:
    return bool(re.match(r"#[^\s#]", cells[0])) and len(_number_places(cells[1:])) > 1


def _without_struck_rows(table: TextTable) -> TextTable:
    """Between `1` and `3`, `#2` is struck out, as in Braid's lists of tags. `#post` may be."""
    names = [cells[0] for _, cells in table.rows]
    if _number_places(names):
        return replace(table, rows=tuple(row for row in table.rows if row[1][0][:1] != "#"))
    marked = [row for row, name in enumerate(names) if name.startswith("#")]
    for row in marked if len(marked) < len(names) else ():
        if not names[row][1:].isdecimal():
            raise table.error(
                row,
                f"{names[row][:40]!r} may be a name or a comment. Remove the # to use the row, or "
                "put a space after it to leave the row out.",
            )
    return table


def _split(text: str, delimiter: str, path: Path) -> Iterator[Row]:
    reader = csv.reader(
        (line[0] for line in _LINE.finditer(text)), delimiter=delimiter, skipinitialspace=True
    )
    try:
        for cells in reader:
            stripped = [cell.replace("\xa0", " ").strip().strip("\ufeff\u200b") for cell in cells]
            if any(stripped):
                yield reader.line_num, stripped
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}. Check its quotes.") from None


def _body(
    rows: Iterator[Row], header: list[str], path: Path, labels: Collection[str], *, named: bool
) -> Iterator[Row]:
    empty = True
    places = [place for place, title in enumerate(header) if _key(title) in map(_key, labels)]
    width = max(index for index, title in enumerate(header) if title) + 1
    for line, cells in rows:
        if cells == header or (_is_remark(cells) and not (named and _may_be_named_row(cells))):
            continue
        if any(_SUMMARY.fullmatch(cells[place]) for place in places if place < len(cells)):
            continue
        if any(cells[width:]):
            raise InputError(
                f"{path}, line {line}: it has more cells than the header's {width}. "
                "If numbers have decimal commas, separate the columns with semicolons."
            )
        empty = False
        yield line, (cells + [""] * len(header))[: len(header)]
    if empty:
        raise InputError(f"{path}: there are no rows below its header. Is it the right file?")


def _key(title: str) -> str:
    bare = _UNIT.sub("", unicodedata.normalize("NFKC", title))
    return re.sub(r"[\s_-]+", "", bare).casefold()


def _plain_digits(cell: str) -> str:
    """Without typeset minus signs, a spreadsheet's text marks, or spaces between thousands."""
    text = unicodedata.normalize("NFKC", cell).replace("−", "-").lstrip("'")
    return re.sub(r"(?<=\d)[ '\u2019](?=\d{3}(\D|$))", "", text)


def _evident_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks of those numbers that can be read in only one way."""
    marks: set[str] = set()
    for cell in cells:
        if not GROUPED.fullmatch(cell) and ("," in cell or "." in cell):
            marks.update(mark for mark in ".," if _NUMBER.fullmatch(_without_groups(cell, mark)))
    return marks


def _without_groups(cell: str, decimal: str) -> str:
    """With a decimal point. A misplaced thousands separator is left to fail as a number."""
    group = "," if decimal == "." else "."
    if re.match(rf"[-+]?[1-9]\d{{0,2}}(\{group}\d{{3}})+(\{decimal}\d*)?$", cell):
        cell = cell.replace(group, "")
    return cell.replace(group, "?").replace(decimal, ".")
