"""Brings 16-bit pixels down to 8 bits, on one scale for all of a camera's images.

A camera may fill the lower or the upper bits. A stamp and hot pixels do not set the scale: they
become white, as does a later pixel that is too bright for it.
"""

from collections.abc import Callable, Iterable

import numpy as np

from freemovr.arrays import Image
from freemovr.errors import InputError
from freemovr.formats.used_bits import UsedBits

SAMPLE_IMAGES = 32
_USUAL_BITS = (8, 10, 12, 14, 16)
_HOW_TO_STATE = "with --bit-depth, or as the camera's bit_depth in the rig file"


def sample_of(count: int) -> list[int]:
    """Which of so many images to look at: the first, the last, and evenly between."""
    return np.linspace(0, count - 1, min(count, SAMPLE_IMAGES)).round().astype(int).tolist()


class Depth:
    """Unless `bits` is stated, it is the least that holds the `sample`. With neither, it is 16."""

    def __init__(
        self,
        source: str,
        bits: int | None = None,
        sample: Callable[[], Iterable[np.ndarray]] | None = None,
    ) -> None:
        if bits is not None and not 8 <= bits <= 16:
            raise InputError(f"{source}: the bit depth must be from 8 to 16, not {bits}.")
        self._source, self._stated, self._sample = source, bits, sample
        self._most_clipped = self._strays = 0
        self.bits: int | None = None
        """What the scale rests on; None until the first 16-bit image."""

    @property
    def notes(self) -> list[str]:
        if not self._most_clipped:
            return []
        if self._most_clipped <= self._strays:
            return [
                f"{self._source} was read as {self.bits}-bit. Brighter pixels, {self._strays} in "
                "all, were taken for a camera's stamp or hot pixels, and became white. If they are "
                f"the animal, give the true depth {_HOW_TO_STATE}."
            ]
        return [
            f"{self._source} was read as {self.bits}-bit, but has brighter pixels, which became "
            f"white. Give its true depth {_HOW_TO_STATE}."
        ]

    def grey(self, levels: np.ndarray) -> Image:
        """From 8- or 16-bit levels."""
        if levels.dtype == np.uint8:
            return levels
        if self.bits is None:
            self.bits = self._settle(levels)
        levels = levels >> (self.bits - 8)
        if self.bits < 16 and levels.max() > 255:
            self._most_clipped = max(self._most_clipped, int(np.count_nonzero(levels > 255)))
            levels = levels.clip(max=255)
        return levels.astype(np.uint8)

    def _settle(self, first: np.ndarray) -> int:
        if not (self._stated or self._sample):
            return 16
        used = UsedBits(first, self._sample() if self._sample else ())
        stated = self._stated

        def fits(mask: int) -> bool:
            """Whether no pixels but strays have any of those bits."""
            strays = used.strays(mask, anywhere=stated is not None)
            self._strays = strays or 0
            return strays is not None

        if stated is None:
            if fits(0xFF):  # if the low byte is empty, the high one is all
                return 16
            return next(bits for bits in _USUAL_BITS if fits(2**16 - 2**bits))
        if fits(2**16 - 2**stated):
            return stated
        if fits(2 ** (16 - stated) - 1):
            return 16  # the camera's bits are the upper ones
        raise InputError(
            f"{self._source}: its pixels take {used.count} bits, not {stated}. "
            f"Give its true depth {_HOW_TO_STATE}."
        )
