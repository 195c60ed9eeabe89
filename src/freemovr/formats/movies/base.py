"""What every kind of movie offers."""

import struct
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from freemovr.arrays import Floats, Image
from freemovr.errors import InputError
from freemovr.formats.depth import Depth


class Movie(ABC):
    """Iterate over it, as often as you like, for each frame's time and its 8-bit grey image."""

    frame_count: int
    frame_rate_hz: float | None = None
    """Set for videos, whose times count from 0. Other movies' times are Unix time."""
    uneven_times_s: Floats | None = None
    """Set for a video whose frames are not whole periods apart: the times of them all."""
    slots: Sequence[int] = ()
    """For images without times: each one's place, counted from 0, if some are missing."""
    offset_px: tuple[int, int] | None = None
    """Where on the sensor its top left pixel lies, if the file says."""

    def __init__(self, path: Path, bit_depth: int | None = None) -> None:
        self.path = path
        self.depth = Depth(str(path), bit_depth, self._sample)
        self._notes: list[str] = []

    @property
    def notes(self) -> list[str]:
        """What could not be read. Show these to the user after iterating."""
        return self._notes + self.depth.notes

    def __iter__(self) -> Iterator[tuple[float | None, Image]]:
        return ((time_s, self.depth.grey(levels)) for time_s, levels in self._frames())

    @abstractmethod
    def _frames(self) -> Iterator[tuple[float | None, np.ndarray]]:
        """Each frame's time, and its grey levels of 8 or 16 bits."""

    @abstractmethod
    def _sample(self) -> Iterator[np.ndarray]:
        """The levels of some frames, from the start to the end."""

    def _note(self, note: str) -> None:
        if note not in self._notes:
            self._notes.append(note)

    def _note_cut(self, whole_frames: int, path: Path | None = None) -> None:
        self._note(f"{path or self.path} is cut short or damaged after {whole_frames:,} frames.")

    @contextmanager
    def _open(self, path: Path | None = None) -> Iterator[IO[bytes]]:
        path = path or self.path
        try:
            with path.open("rb") as file:
                yield file
        except OSError as error:
            raise InputError(f"{path}: cannot read it ({error.strerror}).") from None
        except (EOFError, struct.error):
            raise InputError(f"{path}: it is cut short. Restore it from a copy.") from None


def unpack(file: IO[bytes], layout: str) -> tuple[Any, ...]:
    """The next little-endian values."""
    return struct.unpack(f"<{layout}", file.read(struct.calcsize(f"<{layout}")))
