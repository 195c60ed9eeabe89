"""Writes HDF5 files so that a full disk is an ordinary error.

The library cannot close a file after a failed write, and then crashes the process.
"""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py

MOST_HELD_BYTES = 2**27


@contextmanager
def hdf5_output(path: Path, mode: str = "w", **options: Any) -> Iterator[h5py.File]:
    """As `h5py.File`. The OSError of a failed write is raised once the file is closed."""
    with _Cushion(path, "w+" if mode == "w" else mode) as stream:
        try:
            with h5py.File(stream, mode, **options) as file:
                yield file
        finally:
            if stream.failure:
                raise stream.failure from None


class _Cushion(io.FileIO):
    """From the first failure on, it holds what is written in memory."""

    def __init__(self, path: Path, mode: str) -> None:
        super().__init__(path, mode)
        self.failure: OSError | None = None
        self._held: list[tuple[int, bytes]] = []
        self._held_bytes = 0

    def write(self, data: Any) -> int:
        data, start, done = bytes(data), self.tell(), 0
        try:
            while not self.failure and done < len(data):
                done += os.pwrite(self.fileno(), data[done:], start + done)
        except OSError as error:
            self.failure = error
        self.seek(start + len(data))
        if self.failure:
            self._held.append((start, data))
            before, self._held_bytes = self._held_bytes, self._held_bytes + len(data)
            # Once only. So much comes from writing arrays, which can fail without harm.
            if before <= MOST_HELD_BYTES < self._held_bytes:
                raise self.failure
        return len(data)

    def readinto(self, buffer: Any) -> int:
        view, start = memoryview(buffer).cast("B"), self.tell()
        view[:] = os.pread(self.fileno(), len(view), start).ljust(len(view), b"\0")
        for place, data in self._held:
            low, high = max(place, start), min(place + len(data), start + len(view))
            if low < high:
                view[low - start : high - start] = data[low - place : high - place]
        self.seek(start + len(view))
        return len(view)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = self.failure or error
            return size or 0
