"""A CSV table that declares its columns."""

import csv
import io
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from freemovr.tables.formulas import guarded


class Column(NamedTuple):
    name: str
    kind: type
    """int, float, bool or str."""
    unit: str
    meaning: str


class RowBlock(ABC):
    """Many rows of numbers that can write themselves faster than `Table.format` would."""

    @abstractmethod
    def __iter__(self) -> Iterator[Sequence[Any]]: ...

    @abstractmethod
    def csv(self) -> str: ...


@dataclass(frozen=True)
class Table:
    file: str
    meaning: str
    columns: tuple[Column, ...]

    @property
    def name(self) -> str:
        return self.file.split(".")[0]

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def guarded_columns(self) -> list[str]:
        """Its text, if a spreadsheet can open the file."""
        return [c.name for c in self.columns if c.kind is str and self.file.endswith(".csv")]

    def format(self, rows: Iterable[Sequence[Any]], *, guard: bool = False) -> str:
        """CSV lines. Floats keep every bit, and a missing one is `NaN`, as Braid spells it.

        With `guard`, no cell of `guarded_columns` is a formula.
        """
        if guard and self.guarded_columns:
            texts = [column.kind is str for column in self.columns]
            cells = (zip(map(_cell, row), texts, strict=True) for row in rows)
            return _lines([guarded(cell) if text else cell for cell, text in row] for row in cells)
        if isinstance(rows, RowBlock):
            return rows.csv()
        if all(column.kind is not str for column in self.columns):
            line = ",".join("%s" if c.kind is float else "%d" for c in self.columns) + "\n"
            return "".join([line % tuple(row) for row in rows]).replace("nan", "NaN")
        return _lines(rows)


def format_text(text: str) -> str:
    """One cell of a row, quoted if need be."""
    return _lines([(text, "")])[:-2]


def _lines(rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, bool):
        return int(value)
    if isinstance(value, str):
        return value.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "")
    return "NaN" if value != value else value
