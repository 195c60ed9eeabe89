"""Puts a crop back in its place, so that pixels keep the coordinates that were calibrated."""

import numpy as np

from flydra_tracker.cameras.source import CameraSource, Grab
from freemovr.arrays import Image
from freemovr.errors import InputError
from freemovr.rig.cameras import crop_misfit

Pair = tuple[int, int]
"""Across, then down."""


def require_size(camera: str, image: Image, size_px: Pair) -> None:
    height, width = image.shape
    if (width, height) == size_px:
        return
    advice = "Restore its size, binning and offsets, or calibrate it again."
    if width <= size_px[0] and height <= size_px[1]:
        advice = (
            "If they are a crop, say where its top left pixel lies: set "
            f"cameras.devices.{camera}.offset_px to [X, Y] in the rig file, or give `freemovr "
            f"track` the option --offset {camera}=X,Y. If they are binned or scaled, restore their "
            "size or calibrate again."
        )
    raise InputError(
        f"Camera {camera!r} gives images of {width} by {height} pixels, but was calibrated at "
        f"{size_px[0]} by {size_px[1]}. {advice}"
    )


def uncropped(camera: str, image: Image, size_px: Pair, offset_px: Pair | None) -> Image:
    """Black around the crop, which no change of the light alters. A whole image stays as it is."""
    height, width = image.shape
    if offset_px is None or (width, height) == size_px:
        require_size(camera, image, size_px)
        return image
    if misfit := crop_misfit((width, height), offset_px, size_px):
        raise InputError(
            f"Camera {camera!r}: images of {misfit} Give the offset across, then down, from the "
            "top left of the calibrated image."
        )
    x, y = offset_px
    whole = np.zeros(size_px[::-1], np.uint8)
    whole[y : y + height, x : x + width] = image
    return whole


class CroppedSource(CameraSource):
    def __init__(self, camera: str, source: CameraSource, size_px: Pair, offset_px: Pair) -> None:
        self._camera, self._source = camera, source
        self._size_px, self._offset_px = size_px, offset_px
        self.notes, self.view = source.notes, source.view

    def start(self) -> None:
        self._source.start()

    def read(self, timeout_s: float) -> Grab | None:
        grab, self.dropped = self._source.read(timeout_s), self._source.dropped
        if grab is None or grab.image is None:
            return grab
        image = uncropped(self._camera, grab.image, self._size_px, self._offset_px)
        return grab._replace(image=image)

    def close(self) -> None:
        self._source.close()
