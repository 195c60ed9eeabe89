"""Which of 16 bits a camera's images use, apart from a stamp or a few hot pixels."""

from collections.abc import Iterable

import numpy as np

_MOST_STAMPED, _MOST_HOT = 64, 16
_PIXELS_PER_STRAY = 100


class UsedBits:
    def __init__(self, first: np.ndarray, others: Iterable[np.ndarray]) -> None:
        self._ever, self._dimmest = np.atleast_2d(first).copy(), np.atleast_2d(first).copy()
        for levels in others:
            if levels.shape == self._ever.shape:
                self._ever |= levels
                np.minimum(self._dimmest, levels, out=self._dimmest)
            else:
                self._ever |= np.bitwise_or.reduce(levels, axis=None)

    @property
    def count(self) -> int:
        return int(self._ever.max()).bit_length()

    def strays(self, mask: int, *, anywhere: bool) -> int | None:
        """How many pixels ever have a bit of `mask`, or None if they are part of the picture.

        A stamp lies in the first or last row. A bright animal may be as small as a hot pixel, so
        unless strays may be `anywhere`, others must be alone and have such a bit in every image.
        """
        found = (self._ever & mask) != 0
        if not (count := int(np.count_nonzero(found))):
            return 0
        inner = found[1:-1]
        hot = int(np.count_nonzero(inner))
        few = hot <= _MOST_HOT and count - hot <= _MOST_STAMPED
        if not few or count * _PIXELS_PER_STRAY > np.count_nonzero(self._ever):
            return None
        if not anywhere:
            touch = (inner[1:] & inner[:-1]).any() or (inner[:, 1:] & inner[:, :-1]).any()
            if touch or not (self._dimmest[1:-1][inner] & mask).all():
                return None
        return count
