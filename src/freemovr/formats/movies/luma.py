"""The grey levels of a decoded video frame.

Video that does not state its range is taken as limited, unless over 1% of its first image lies
well outside that range.
"""

import re

import cv2
import numpy as np
from av import VideoFrame
from av.video.reformatter import ColorRange, VideoReformatter

_LUMA_FIRST = re.compile(r"gray(\d+[lb]e)?|yuv[aj]?\d+p(\d+[lb]e)?|nv12|nv21")
_BLACK, _WHITE = 16, 235
_OVERSHOOT = 8
"""Compression seldom carries a pixel further than this past black or white."""


class Luma:
    """For frames like the first. Levels have 8 bits, unless the format's 16 may not all be used."""

    def __init__(self, first: VideoFrame) -> None:
        kind = first.format
        self.layout = (kind.name, first.width, first.height)
        self._bits = max(component.bits for component in kind.components)
        self._dtype = "u1" if self._bits <= 8 else ">u2" if kind.is_big_endian else "<u2"
        self._reformatter = None if _LUMA_FIRST.fullmatch(kind.name) else VideoReformatter()
        self._table: np.ndarray | None = None
        if self._reformatter:
            return
        levels = np.arange(256 if self._bits <= 8 else 2**16) / 2 ** (self._bits - 8)
        if self._is_limited(first):
            levels = np.round((levels - _BLACK) * 255 / (_WHITE - _BLACK))
        elif self._bits in (8, 16):
            return
        self._table = levels.clip(0, 255).astype(np.uint8)

    def _is_limited(self, frame: VideoFrame) -> bool:
        if frame.format.name.startswith(("gray", "yuvj")):  # FFmpeg ignores their tags too
            return False
        if frame.color_range != ColorRange.UNSPECIFIED:
            return frame.color_range == ColorRange.MPEG
        # Untagged video is limited by convention, but some recorders store the sensor's levels.
        levels = self._plane(frame) >> (self._bits - 8)
        return bool(np.mean((levels < _BLACK - _OVERSHOOT) | (levels > _WHITE + _OVERSHOOT)) < 0.01)

    def _plane(self, frame: VideoFrame) -> np.ndarray:
        """`to_ndarray` would copy the colour planes too. Some AVIs are stored bottom up."""
        plane = frame.planes[0]
        rows = np.frombuffer(memoryview(plane), self._dtype).reshape(frame.height, -1)
        return rows[:: -1 if plane.line_size < 0 else 1, : frame.width]

    def levels(self, frame: VideoFrame) -> np.ndarray:
        if self._reformatter:
            kind = "rgb24" if self._bits <= 8 else "rgb48le"
            rgb = self._reformatter.reformat(frame, format=kind).to_ndarray()
            return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
        plane = self._plane(frame)
        if self._table is None:
            return plane.copy()  # the decoder may still refer to it
        return cv2.LUT(plane, self._table) if self._bits == 8 else self._table[plane]
