"""What passes between the saver and its encoder's process."""

import mmap
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from freemovr.arrays import Image
from freemovr.video.layout import Layout


class Order(NamedTuple):
    """The first message."""

    folder: Path
    layouts: Mapping[str, Layout]
    slots: int
    """For each camera's pictures, in the shared memory."""
    quality: str
    rate_hz: float
    kept_bytes: int
    """Of the disk, which video must leave free."""
    yielding: bool


Task = tuple[int, tuple[Any, ...]] | None
"""A picture's slot and its row; or None, which ends the file."""


class Receipt(NamedTuple):
    """For one camera's tasks."""

    begun: list[tuple[float, Path]]
    """Each new file, with its first exposure."""
    done: int
    """How many tasks were carried out. The others were not, for the reason below."""
    reason: str = ""
    detail: str = ""


def slots_in(memory: mmap.mmap, order: Order) -> dict[str, Image]:
    """By camera, its pictures along the first axis."""
    slots, offset = {}, 0
    for camera, layout in order.layouts.items():
        slots[camera] = np.ndarray((order.slots, *layout.shape), np.uint8, memory, offset)
        offset += slots[camera].nbytes
    return slots
