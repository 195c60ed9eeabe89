"""Puts rows of 2D detections into frame order, in bounded memory, however they were saved."""

import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from freemovr.arrays import Floats
from freemovr.errors import InputError, SetupError
from freemovr.observations import POINT, Detections

FRAME, CAMERA, INDEX, EXPOSURE, RECEIVED, X, Y = range(7)
"""The columns of a block of rows. From X on they are the fields of POINT."""
POINT_FIELDS = tuple(POINT.names or ())
COLUMNS = X + len(POINT_FIELDS)
BRAID_COLUMNS = (
    *("frame", "camn", "frame_pt_idx", "timestamp", "cam_received_timestamp"),
    *POINT_FIELDS,
)
"""What Braid and Flydra call them."""

_PAGE_ROWS = 2**11
_PAGES_AT_ONCE = 4
_IN_MEMORY_BYTES = 8 * 2**20


class SortedRows:
    """An external merge sort. Iterating gives blocks of whole frames, by frame, camera and blob."""

    def __init__(self, blocks: Iterable[Floats] = ()) -> None:
        """Blocks are of one width, and begin with the columns FRAME, CAMERA and INDEX."""
        self._spool = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._spool.close)
        self._pages: list[tuple[float, int, int]] = []  # first frame, offset, size
        self.last_frame, self._width = -1, COLUMNS
        for block in blocks:
            self.add(block)

    def add(self, block: Floats) -> None:
        rows, self._width = in_order(block), block.shape[1]
        for start in range(0, len(rows), _PAGE_ROWS):
            self._add_page(rows[start : start + _PAGE_ROWS])

    def __bool__(self) -> bool:
        return bool(self._pages)

    @property
    def first_frame(self) -> int:
        return int(min(self._pages)[0]) if self._pages else 0

    def _add_page(self, rows: Floats) -> None:
        self._pages.append((float(rows[0, FRAME]), self._spool.tell(), rows.nbytes))
        self.last_frame = max(self.last_frame, int(rows[-1, FRAME]))
        try:
            self._spool.write(rows.tobytes())
        except OSError as error:
            raise SetupError(
                f"Cannot sort the detections in {tempfile.gettempdir()} ({error.strerror}). "
                "Set TMPDIR to a folder with 100 bytes free for each row."
            ) from None

    def __iter__(self) -> Iterator[Floats]:
        self._pages.sort()
        waiting = np.empty((0, self._width))
        for start in range(0, len(self._pages), _PAGES_AT_ONCE):
            end = start + _PAGES_AT_ONCE
            pages = [self._read(offset, size) for _, offset, size in self._pages[start:end]]
            rows = in_order(np.concatenate([waiting, *pages]))
            # No page still unread holds a frame before the first of the next page.
            horizon = self._pages[end][0] if end < len(self._pages) else np.inf
            ready, waiting = np.split(rows, [np.searchsorted(rows[:, FRAME], horizon)])
            if len(ready):
                yield ready

    def _read(self, offset: int, size: int) -> Floats:
        self._spool.seek(offset)
        return np.frombuffer(self._spool.read(size)).reshape(-1, self._width)


def in_order(rows: Floats, by: Sequence[int] = (FRAME, CAMERA, INDEX)) -> Floats:
    """Rows that are already in order, as most are, are not copied."""
    keys, rising = [rows[:, column] for column in reversed(by)], np.ones(len(rows[1:]), bool)
    for key in keys:
        rising = (key[1:] > key[:-1]) | (rising & (key[1:] == key[:-1]))
    return rows if rising.all() else rows.take(np.lexsort(keys), 0)


def find_points(rows: Floats, wanted: Floats) -> tuple[np.ndarray, np.ndarray]:
    """For each wanted point, its place among sorted rows, and whether it is there at all."""
    keys, wanted_keys = _keys(rows), _keys(wanted)
    places = keys.searchsorted(wanted_keys)
    return places, np.append(keys, np.nan)[places] == wanted_keys


def _keys(rows: Floats) -> np.ndarray:
    """In the order of the rows: NumPy sorts complex numbers by their real parts first."""
    return rows[:, FRAME] + 1j * (rows[:, CAMERA] * 2**24 + rows[:, INDEX])


class FrameCursor:
    """Reads blocks of rows that are in frame order, a span of frames at a time."""

    def __init__(self, blocks: Iterable[Floats], width: int, source: str) -> None:
        self._blocks, self._rows, self._source = iter(blocks), np.empty((0, width)), source

    def through(self, frame: float) -> Floats:
        while not len(self._rows) or self._rows[-1, FRAME] <= frame:
            if (block := next(self._blocks, None)) is None:
                break
            self._rows = np.vstack([self._rows, block])
            if (np.diff(self._rows[:, FRAME]) < 0).any():
                raise InputError(
                    f"{self._source} is not in frame order. Track it again with `freemovr track`."
                )
        end = self._rows[:, FRAME].searchsorted(frame, "right")
        taken, self._rows = np.split(self._rows, [end])
        return taken


def point_rows(camn: int, image: Detections) -> list[tuple[float, ...]]:
    """An image without any points has one row of NaN."""
    return [
        (image.frame, camn, index, image.exposure_s, image.received_s, *point)
        for index, point in enumerate(image.points.tolist() or [(np.nan,) * len(POINT_FIELDS)])
    ]
