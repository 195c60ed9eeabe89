"""Turns the pixel formats of movies and ROS images into the 8-bit grey that the detector takes."""

import re
import warnings
from contextlib import suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np

from freemovr.errors import InputError

if TYPE_CHECKING:
    from PIL.ImageFile import ImageFile

MAX_PIXELS = 2**27

_NAMED_BITS = {"mono10": 10, "mono12": 12, "mono14": 14}
# The type and number of a pixel's values, and the value or the conversion that gives its grey.
_LAYOUTS: dict[str, tuple[str, int, int | str]] = {
    **dict.fromkeys(("mono8", "raw8", "8uc1"), ("u1", 1, 0)),
    **dict.fromkeys(("mono16", "16uc1", *_NAMED_BITS), ("u2", 1, 0)),
    **dict.fromkeys(("yuv422", "uyvy"), ("u1", 2, 1)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), ("u1", 2, 0)),
    **dict.fromkeys(("bgr8", "8uc3"), ("u1", 3, "BGR")),
    "rgb8": ("u1", 3, "RGB"),
    "rgba8": ("u1", 4, "RGBA"),
    "bgra8": ("u1", 4, "BGRA"),
    "mono32f": ("f4", 1, 0),
    "rgb32f": ("f4", 3, "RGB"),
}
_BAYER = re.compile(r"(?:raw8:|mono8:|bayer_)(rggb|gbrg|grbg|bggr)8?")


class PixelFormat:
    def __init__(self, name: str, source: str, *, big_endian: bool = False) -> None:
        bayer = _BAYER.fullmatch(name.lower())
        layout = ("u1", 1, f"Bayer{bayer[1].upper()}") if bayer else _LAYOUTS.get(name.lower())
        if layout is None:
            raise InputError(f"{source}: cannot read {name!r:.40} pixels. Record in 8-bit grey.")
        kind, self.channels, self._grey = layout
        self.dtype = np.dtype((">" if big_endian else "<") + kind)
        self.size = self.dtype.itemsize * self.channels
        """Of one pixel, in bytes."""
        self.bits = _NAMED_BITS.get(name.lower())
        """How many of a 16-bit value's are used, if the name says."""

    def levels(self, values: np.ndarray) -> np.ndarray:
        """Grey, of 8 or 16 bits, from (height, width, channels). Floats run from 0 to 255."""
        if values.dtype.kind == "f":
            values = np.nan_to_num(values).clip(0, 255).round().astype(np.uint8)
        if isinstance(self._grey, int):
            return np.ascontiguousarray(values[..., self._grey])
        import cv2

        return np.asarray(cv2.cvtColor(values, getattr(cv2, f"COLOR_{self._grey}2GRAY")), np.uint8)


def require_sensible_size(width: int, height: int, source: str) -> None:
    if not (width > 0 and height > 0 and width * height <= MAX_PIXELS):
        raise InputError(
            f"{source}: its images are {width} by {height} pixels, and we read 1 to "
            f"{MAX_PIXELS:,}. Restore it from a copy."
        )


def open_picture(
    file: Path | IO[bytes], source: str, formats: tuple[str, ...] | None = None
) -> "ImageFile":
    """Applies our limit of size in place of Pillow's, which calls a large picture an attack."""
    from PIL import Image as Pillow

    warnings.filterwarnings("ignore", category=Pillow.DecompressionBombWarning)
    size = "too many"
    with suppress(Pillow.DecompressionBombError):
        picture = Pillow.open(file, formats=formats)
        if picture.width * picture.height <= MAX_PIXELS:
            return picture
        size = f"{picture.width} by {picture.height}"
        picture.close()
    raise InputError(
        f"{source}: it has {size} pixels, and we read up to {MAX_PIXELS:,}. Make it smaller."
    )
