"""A few pixels of a projector's frame, laid out as a small frame that the engine can draw."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_ROW_PX = 64


class Texels(NamedTuple):
    """What the warp needs of each pixel, with four numbers on the last axis."""

    points: np.ndarray
    streaks: np.ndarray | None

    def take(self, pixels: np.ndarray) -> "Texels":
        streaks = None if self.streaks is None else self.streaks.reshape(-1, 4).take(pixels, 0)
        return Texels(self.points.reshape(-1, 4).take(pixels, 0), streaks)


def as_frame(parts: Sequence[Texels]) -> Texels:
    """One after the other. The frame's size stays the same while their number varies a little."""
    count = sum(len(part.points) for part in parts)
    across = max(_ROW_PX, 2 ** (count.bit_length() // 2))
    shape = -(-count // (16 * across)) * 16, across, 4
    points, start = np.full(shape, np.nan, np.float32), 0
    streaked = any(part.streaks is not None for part in parts)
    streaks = np.zeros(shape, np.float32) if streaked else None
    for part in parts:
        own = slice(start, start := start + len(part.points))
        points.reshape(-1, 4)[own] = part.points
        if streaks is not None and part.streaks is not None:
            streaks.reshape(-1, 4)[own] = part.streaks
    return Texels(points, streaks)
