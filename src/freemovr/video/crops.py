"""Cuts squares round the animals, each of which keeps its place in the saved picture."""

import math
from collections.abc import Iterable, Sequence

from freemovr.arrays import Image
from freemovr.video.layout import Layout

_COVERED = 0.25
"""Of a crop's side. A blob so near the middle of one gets no crop of its own."""


class Cropper:
    """For one camera. A crop with no blob to follow stays, since its animal may only be resting."""

    def __init__(self, layout: Layout, size_px: tuple[int, int]) -> None:
        self._layout, self._size_px = layout, size_px
        self._middles_px: list[Sequence[float]] = [(size_px[0] / 2, size_px[1] / 2)] * layout.crops

    def follow(self, blobs_px: Iterable[Sequence[float]]) -> None:
        """The likeliest animals come first."""
        chosen: list[Sequence[float]] = []
        near_px = _COVERED * min(self._layout[:2])
        for blob_px in blobs_px:
            if math.isfinite(sum(blob_px)) and all(math.dist(blob_px, c) > near_px for c in chosen):
                chosen.append(blob_px)
                if len(chosen) == self._layout.crops:
                    break
        pairs = sorted(
            (math.dist(blob_px, middle_px), blob, crop)
            for blob, blob_px in enumerate(chosen)
            for crop, middle_px in enumerate(self._middles_px)
        )
        blobs, crops = set[int](), set[int]()
        for _, blob, crop in pairs:
            if blob not in blobs and crop not in crops:
                self._middles_px[crop] = chosen[blob]
                blobs.add(blob)
                crops.add(crop)

    def cut(self, image: Image, picture: Image) -> list[int]:
        """Fills the picture, and returns each crop's left and top."""
        (width, height, _), corners = self._layout, list[int]()
        for crop, (x, y) in enumerate(self._middles_px):
            left = min(max(round(x) - width // 2, 0), self._size_px[0] - width)
            top = min(max(round(y) - height // 2, 0), self._size_px[1] - height)
            part = image[top : top + height, left : left + width]
            picture[:, crop * width : (crop + 1) * width] = part
            corners += left, top
        return corners
