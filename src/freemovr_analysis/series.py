"""Time series that wait on disk, so that a night's tracks can be looked up in little memory."""

import os
import tempfile
from bisect import insort
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from freemovr.arrays import Floats

Ints = NDArray[np.int64]
XYZ, QUATERNION = ["x", "y", "z"], ["qx", "qy", "qz", "qw"]
"""The columns that hold a position and an orientation, in any table."""


class _Piece(NamedTuple):
    first: float
    last: float
    offset: int
    rows: int


def groups(labels: NDArray[np.integer]) -> Iterator[tuple[int, NDArray[np.intp]]]:
    """Each label, with the places that hold it, in order."""
    order = np.argsort(labels, kind="stable")
    for places in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
        if len(places):
            yield int(labels[places[0]]), places


class SeriesStore(ExitStack):
    """Numbered series of rows. A row starts with its key, a time or a frame, which rises."""

    def __init__(self, width: int, chunks: Iterable[tuple[ArrayLike, Floats]] = ()) -> None:
        """Each chunk gives the series' number for each row, and the rows."""
        super().__init__()
        self._width = width
        self._file = self.enter_context(tempfile.TemporaryFile(prefix="freemovr-"))  # noqa: SIM115
        self._pieces: dict[int, list[_Piece]] = {}
        for numbers, rows in chunks:
            self.add(numbers, rows)

    def add(self, numbers: ArrayLike, rows: Floats) -> None:
        for number, places in groups(np.asarray(numbers)):
            places = places[np.isfinite(rows[places, 0])]
            if len(places):
                part = rows[places[np.argsort(rows[places, 0], kind="stable")]]
                piece = _Piece(part[0, 0], part[-1, 0], self._file.tell(), len(part))
                insort(self._pieces.setdefault(number, []), piece)
                self._file.write(np.ascontiguousarray(part, float).data)
        self._file.flush()

    @property
    def numbers(self) -> list[int]:
        return sorted(self._pieces)

    def span(self, number: int) -> tuple[float, float]:
        return self._pieces[number][0].first, self._pieces[number][-1].last

    def count(self, number: int) -> int:
        return sum(piece.rows for piece in self._pieces[number])

    def pieces(self, number: int, low: float = -np.inf, high: float = np.inf) -> Iterator[Floats]:
        """The rows with keys from `low` to `high`, a few thousand at a time."""
        for piece in self._pieces.get(number, ()):
            if piece.last >= low and piece.first <= high:
                rows = self._read(piece)
                keys = rows[:, 0]
                rows = rows[keys.searchsorted(low) : keys.searchsorted(high, "right")].copy()
                if len(rows):
                    yield rows

    def rows(self, number: int, start: int, stop: int) -> Floats:
        """By their places in the series."""
        found, place = [], 0
        for piece in self._pieces[number]:
            if place < stop and place + piece.rows > start:
                found.append(self._read(piece)[max(start - place, 0) : stop - place])
            place += piece.rows
        return np.concatenate(found)

    def _read(self, piece: _Piece) -> Floats:
        data = os.pread(self._file.fileno(), piece.rows * self._width * 8, piece.offset)
        return np.frombuffer(data).reshape(-1, self._width)

    def at(self, numbers: ArrayLike, keys: Floats, max_gap: float) -> Floats:
        """The values between rows, without the key. NaN outside a series, or in a wider gap."""
        values = np.full((self._width - 1, len(keys)), np.nan)  # NumPy is quicker by columns
        for number, places in groups(np.broadcast_to(np.asarray(numbers), keys.shape)):
            places = places[np.isfinite(keys[places])]
            if not len(places):
                continue
            wanted = keys[places]
            near = list(self.pieces(number, wanted.min() - max_gap, wanted.max() + max_gap))
            if not near:
                continue
            rows = np.concatenate(near)
            if (np.diff(rows[:, 0]) < 0).any():  # a restart can use a key again
                rows = rows[np.argsort(rows[:, 0], kind="stable")]
            columns = np.ascontiguousarray(rows.T)
            after = columns[0].searchsorted(wanted).clip(0, len(rows) - 1)
            exact = columns[0][after] == wanted
            before = np.where(exact, after, (after - 1).clip(0))
            first, second = columns.take(before, 1), columns.take(after, 1)
            gap = second[0] - first[0]
            known = (first[0] <= wanted) & (wanted <= second[0]) & (gap <= max_gap)
            share = np.where(known, (wanted - first[0]) / np.where(gap > 0, gap, 1), np.nan)
            for own, low, high in zip(values, first[1:], second[1:], strict=True):
                own[places] = low + share * (high - low)
        return values.T
