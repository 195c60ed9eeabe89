"""Finds the animals in one camera's images, by background subtraction."""

import os
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flydra_tracker import _native
from flydra_tracker.masks import watched_pixels
from freemovr.arrays import Floats, Image, Records
from freemovr.errors import InputError, SetupError, suggestion
from freemovr.rig.tracking import DetectorSettings, Mask

MAX_PIXELS = 2**27
SIMD_VARIABLE = "FREEMOVR_SIMD"
_SIGNS = {"dark": -1, "light": 1, "either": 0}


class Found(NamedTuple):
    """What one image holds, as the last fields of `Detections`."""

    points: Records
    shapes: Records | None = None
    outlines: NDArray[np.float32] | None = None
    keypoints: Floats | None = None


class Detector:
    """Give it one camera's images in order. The first only starts the background."""

    def __init__(
        self, settings: DetectorSettings, width: int, height: int, *, camera: str | None = None
    ) -> None:
        """`camera` chooses the mask, and is named in errors."""
        self._name = f"Camera {camera!r}" if camera else "The camera"
        if min(width, height) < 1 or width * height > MAX_PIXELS:
            raise InputError(
                f"{self._name} has images of {width}x{height}. They may have from 1 to "
                f"{MAX_PIXELS:,} pixels."
            )
        self.watched = watched_pixels(settings.masks.get(camera or "", Mask()), width, height)
        if not self.watched.any():
            raise InputError(
                f"detector.masks.{camera} hides all of the {width}x{height} image. Correct it."
            )
        self.instruction_set = _instruction_set()
        self._restarts_to_report = 1
        self._native = _native.Detector(
            watched=self.watched.astype(np.uint8),
            threshold=settings.threshold,
            sigmas=settings.noise_sigmas,
            adaptation_frames=settings.adaptation_frames,
            polarity=_SIGNS[settings.polarity],
            min_area_px=settings.min_area_px,
            max_area_px=settings.max_area_px,
            max_points=settings.max_points,
            instruction_set=self.instruction_set,
        )

    def detect(self, image: Image) -> Records:
        """The blobs as POINT rows, strongest first."""
        return self.find(image).points

    def find(self, image: Image) -> Found:
        """The blobs, strongest first, with their shapes. Other threads run meanwhile."""
        if image.shape != self.watched.shape or image.dtype != np.uint8:
            height, width = self.watched.shape
            raise InputError(
                f"{self._name} gave a {image.dtype} image of shape {image.shape}, but 8-bit grey "
                f"images of {width}x{height} were expected. Set it to Mono8, at the size that it "
                "was calibrated with."
            )
        return Found(self._native.detect(image))

    def take_warnings(self) -> list[str]:
        """What the user should hear about the images since the last call."""
        if self.restarts < self._restarts_to_report:
            return []
        self._restarts_to_report *= 10
        return [restart_warning(self.restarts)]

    @property
    def background(self) -> NDArray[np.float32]:
        """A copy of each pixel's mean level."""
        return self._native.background()

    @property
    def restarts(self) -> int:
        """How often the light changed so much that the background was taken afresh."""
        return self._native.restarts


def restart_warning(restarts: int) -> str:
    times = "" if restarts == 1 else f" ({restarts:,} times by now)"
    return (
        f"Much of the image changed at once, so the background was taken afresh{times}. An animal "
        "that was in view is unseen until it moves. Check that the light is steady, and that the "
        "camera cannot see the displays."
    )


def _instruction_set() -> str:
    available = _native.instruction_sets()
    wanted = os.environ.get(SIMD_VARIABLE) or available[0]
    if wanted not in available:
        raise SetupError(
            f"{SIMD_VARIABLE} is {wanted!r}, which this processor cannot run. "
            + suggestion(wanted, available)
        )
    return wanted
