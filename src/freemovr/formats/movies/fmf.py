"""FlyMovieFormat, versions 1 and 3: raw frames, each after its time."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from freemovr.errors import InputError
from freemovr.formats.depth import Depth, sample_of
from freemovr.formats.movies.base import Movie, unpack
from freemovr.formats.pixels import PixelFormat, require_sensible_size


class FmfMovie(Movie):
    def __init__(self, path: Path, bit_depth: int | None = None) -> None:
        super().__init__(path, bit_depth)
        with self._open() as file:
            (version,), name = unpack(file, "I"), b"MONO8"
            if version == 3:
                name = file.read(min(unpack(file, "I")[0], 256))
                unpack(file, "I")  # bits per pixel, which the name implies
            elif version != 1:
                raise InputError(f"{path}: not an .fmf of version 1 or 3. Is it the right file?")
            height, width, chunk_bytes, declared = unpack(file, "IIQQ")
            self._start = file.tell()
        self._pixels = PixelFormat(name.decode("latin-1"), str(path))
        self.depth = Depth(str(path), bit_depth or self._pixels.bits, self._sample)
        row_bytes, padding = divmod(chunk_bytes - 8, height or 1)
        if row_bytes == width:  # some writers give the width in bytes
            width, padding = width // self._pixels.size, padding or width % self._pixels.size
        require_sensible_size(width, height, str(path))
        if padding or row_bytes != width * self._pixels.size:
            raise InputError(f"{path}: its header contradicts itself. Restore it from a copy.")
        self._shape = (height, width, self._pixels.channels)
        self._image_bytes = chunk_bytes - 8
        # The header's count stays 0, or stale, if the writer never closed the file.
        self.frame_count, rest = divmod(path.stat().st_size - self._start, chunk_bytes)
        if rest or declared > self.frame_count:
            self._note_cut(self.frame_count)

    def _frames(self) -> Iterator[tuple[float | None, np.ndarray]]:
        return self._read(range(self.frame_count))

    def _sample(self) -> Iterator[np.ndarray]:
        return (levels for _, levels in self._read(sample_of(self.frame_count)))

    def _read(self, frames: Iterable[int]) -> Iterator[tuple[float | None, np.ndarray]]:
        with self._open() as file:
            for frame in frames:
                file.seek(self._start + frame * (self._image_bytes + 8))
                time_s, data = unpack(file, f"d{self._image_bytes}s")
                values = np.frombuffer(data, self._pixels.dtype).reshape(self._shape)
                yield time_s if np.isfinite(time_s) else None, self._pixels.levels(values)
