"""Writes one camera's pictures to files that can be played however the writing ends."""

import os
import time
from collections.abc import Sequence
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from av.video.reformatter import ColorRange

from freemovr.arrays import Image
from freemovr.video.layout import INDEX_SUFFIX, Layout, file_name, index_table

MOST_BYTES = 10**9
LONGEST_S = 600.0
SYNC_EVERY_S = 0.5
_LONGEST_GAP = 1000
"""In periods. A file fills a gap with an empty chunk for each."""
# An AVI gets each picture at once. Matroska and MP4 hold the last back until another follows.
_MUXING = {"flush_packets": "1", "fflags": "+bitexact"}


def codec_for(quality: str, layout: Layout, rate_hz: float) -> tuple[str, dict[str, str]]:
    """FFmpeg's name and options. Neither codec holds a picture back."""
    if quality == "lossless":
        return "ffvhuff", {"pred": "median", "context": "1"}
    # Without a limit, a sensor with twice the noise can take twenty times the disk.
    bits_per_s = round(8 * layout.picture_bytes(quality) * rate_hz)
    limit = {"maxrate": str(bits_per_s), "bufsize": str(min(2 * bits_per_s, 2**31 - 1))}
    finest = {"crf": "10", "qmin": "23", "g": "250"}
    return "libx264", {"preset": "ultrafast", "tune": "zerolatency", **finest, **limit}


class VideoFile:
    """A new video, and beside it the table of its pictures."""

    def __init__(
        self,
        folder: Path,
        camera: str,
        start_s: float,
        layout: Layout,
        quality: str,
        rate_hz: float,
    ) -> None:
        self._table, self._start_s = index_table(layout.crops), start_s
        self._rate = Fraction(rate_hz).limit_denominator(1001)
        self._bytes, self._last_tick = 0, -1
        self._synced_at_s, self._synced = time.monotonic(), True
        with ExitStack() as stack:
            self.path, self._descriptor = _claim(folder, camera, max(int(start_s * 1e3), 0))
            stack.callback(os.close, self._descriptor)
            self._index = stack.enter_context(self.path.with_suffix(INDEX_SUFFIX).open("w"))
            self._index.write(",".join(self._table.column_names) + "\n")
            self._container = stack.enter_context(
                av.open(str(self.path.absolute()), "w", container_options=_MUXING)
            )
            codec, options = codec_for(quality, layout, rate_hz)
            stream = self._container.add_stream(codec, self._rate, options)
            assert isinstance(stream, av.VideoStream)
            encoder = stream.codec_context
            encoder.height, encoder.width = layout.shape
            encoder.pix_fmt, encoder.color_range, encoder.thread_count = "gray", ColorRange.JPEG, 1
            self._stream, self._closing = stream, stack.pop_all()

    def has_room_for(self, exposure_s: float) -> bool:
        age_s = exposure_s - self._start_s
        follows = abs(age_s * self._rate - self._last_tick) < _LONGEST_GAP
        return follows and self._bytes < MOST_BYTES and 0 <= age_s < LONGEST_S

    def write(self, picture: Image, row: Sequence[Any]) -> None:
        """The row goes first, so that no picture is without one."""
        self._index.write(self._table.format([row]))
        self._index.flush()
        frame = av.VideoFrame.from_numpy_buffer(picture, "gray")
        tick = round((row[1] - self._start_s) * self._rate)
        frame.pts = self._last_tick = max(tick, self._last_tick + 1)
        frame.color_range = ColorRange.JPEG
        for packet in self._stream.encode(frame):
            self._bytes += packet.size
            self._container.mux_one(packet)
        self._synced = False

    def sync_if_due(self) -> None:
        """Against a power cut; and so that a slow disk shows here, and holds up no table."""
        if not self._synced and time.monotonic() - self._synced_at_s > SYNC_EVERY_S:
            self._synced_at_s = time.monotonic()
            self._sync()

    def close(self) -> None:
        with self._closing:
            self._container.close()
            self._sync()

    def _sync(self) -> None:
        os.fdatasync(self._index.fileno())
        os.fdatasync(self._descriptor)
        self._synced = True


def _claim(folder: Path, camera: str, start_ms: int) -> tuple[Path, int]:
    """A clock that was set back can give a name twice."""
    folder.mkdir(parents=True, exist_ok=True)
    while True:
        path = folder / file_name(camera, start_ms)
        try:
            return path, os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
        except FileExistsError:
            start_ms += 1
