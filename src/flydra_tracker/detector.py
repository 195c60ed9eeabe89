"""Finds the animals in one camera's images, by background subtraction.

Blobs are judged against the animals' own size and contrast. Whatever is under 30% of a body's width
is peeled off, as a leg or a cable. Whatever has under 40% of their contrast is a shadow. A newcomer
beside a distinct animal needs 60%, and one within a known count of two or more needs only 25%.

`FREEMOVR_SIMD=portable` forces the plain loops in place of AVX2's. They give the same bits.
"""

import os
from importlib import import_module
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flydra_tracker import _native
from flydra_tracker.body_plans import LEAST_LENGTH_PX, PLANS
from flydra_tracker.masks import read_picture, watched_pixels
from flydra_tracker.sight_watch import IMAGES_BETWEEN_LOOKS, TUNE, SightWatch
from freemovr.arrays import Floats, Image, Records
from freemovr.errors import InputError, SetupError, suggestion
from freemovr.rig.tracking import Appearance, DetectorSettings, Mask

MAX_PIXELS = 2**27
SIMD_VARIABLE = "FREEMOVR_SIMD"
SIGNS = {"dark": (-1,), "light": (1,), "either": (-1, 1)}
_STALE_SHARE = 0.03
"""Of the watched pixels. A stored background is stale if more differ, and are no animal."""
_IMAGES_BETWEEN_SEARCHES = 100
_POINT_PX = 7
"""The blob of a shorter animal has the shape of its blur, however large it is."""


class Found(NamedTuple):
    """What one image holds, as the last fields of `Detections`."""

    points: Records
    shapes: Records | None = None
    outlines: NDArray[np.float32] | None = None
    keypoints: Floats | None = None


class Detector:
    """Give it one camera's images in order. With no stored background, the first starts one."""

    def __init__(
        self, settings: DetectorSettings, width: int, height: int, *, camera: str | None = None
    ) -> None:
        """`camera` chooses the mask and the entry of `settings.cameras`, and is named in errors."""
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
        self._expected = expected = settings.cameras.get(camera or "", Appearance())
        self._most_bodies = None if expected.mirrors else expected.animals
        self.threshold = expected.threshold or settings.threshold
        self._plan = PLANS[expected.species or "fly"]
        self.signs = SIGNS[expected.polarity or settings.polarity]
        self._length_px = (expected.length_px or 0) * settings.bodies
        shaped = settings.bodies and not 0 < self._length_px < _POINT_PX
        traits = _native.BodyTraits(*self._plan)
        self.traits = traits if shaped else None
        """Of the bodies whose shapes it finds. None if every blob is a point."""
        bodies = _native.Expected(
            plan=traits,
            length_px=self._length_px,
            least_length_px=self._length_px * (expected.far_share or 1),
            area_px=expected.area_px or 0,
            contrast=expected.contrast or 0,
            animals=self._most_bodies or 0,
        )
        self.native = _native.Detector(
            watched=self.watched.astype(np.uint8),
            threshold=self.threshold,
            sigmas=settings.noise_sigmas,
            adaptation_frames=settings.adaptation_frames,
            polarity=sum(self.signs),
            min_area_px=settings.min_area_px,
            max_area_px=settings.max_area_px,
            max_points=settings.max_points,
            instruction_set=self.instruction_set,
            bodies=bodies if shaped else None,
        )
        if self._length_px >= LEAST_LENGTH_PX:
            import_module("flydra_tracker.standing")  # now, lest OpenCV's import delay an image
        self._watch = SightWatch(expected, settings.max_points)
        self._stale_px = _STALE_SHARE * np.count_nonzero(self.watched)
        self._warnings: list[str] = []
        self._watched_images = self._next_search = self._restarts = 0
        if expected.background:
            remedy = f"{TUNE} again."
            self.start(
                read_picture(expected.background, "L", (width, height), "background", remedy)
            )

    def start(self, background: Image) -> None:
        """Takes a picture of the arena without animals, and forgets all earlier images."""
        self.native.start(background, settled=True)
        self.native.images, self._next_search = 0, _IMAGES_BETWEEN_SEARCHES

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
        found = Found(*self.native.find(image))
        if self.native.take_upset():
            found = self.settle(image, found)
        self.watch(found.points, self.native.condition)
        return found

    def watch(self, points: Records, condition: _native.SceneCondition) -> None:
        """Give it what each image held, in order."""
        self._watched_images += 1
        if self._watched_images % IMAGES_BETWEEN_LOOKS == 0:
            self._warnings += self._watch.look(points, condition)

    def settle(self, image: Image, found: Found) -> Found:
        """For the first image, a restart or a nudge. It may find otherwise."""
        condition, first = self.native.condition, self.native.images == 1
        restarted, self._restarts = condition.restarts > self._restarts, condition.restarts
        stored = self._expected.background
        if first and stored and (restarted or condition.clutter_px > self._stale_px):
            self._watch.excuse(condition)
            self._warnings.append(
                f"The stored background {stored.name} no longer matches what the camera sees, so "
                f"it was learnt afresh. {TUNE} to store the new one."
            )
            if not restarted and found.outlines is not None:
                return self._start_from(self._keeping_floor(image, found.outlines), image)
            self.native.start(image, settled=False)
            return self._start_around_animals(image) or found
        self._warnings += self._watch.changes(condition)
        if (first or restarted) and self.native.images > self._next_search:
            return self._start_around_animals(image) or found
        return found

    def _start_around_animals(self, image: Image) -> Found | None:
        """Takes the image as the background, except where animals seem to stand."""
        self._next_search = self.native.images - 1 + _IMAGES_BETWEEN_SEARCHES
        if self._length_px < LEAST_LENGTH_PX:
            return None
        from flydra_tracker.standing import StillPicture

        still = StillPicture(image, self._length_px, self.watched)
        animals = still.animals(self._plan, self.signs)[: self._most_bodies]
        if not animals:
            return None
        return self._start_from(still.without(animals), image)

    def _keeping_floor(self, image: Image, outlines: NDArray[np.float32]) -> Image:
        """The image, with the old background in and around these outlines."""
        picture, old = image.copy(), self.background
        for outline in outlines[np.isfinite(outlines).all((1, 2))]:
            margin = np.ptp(outline, axis=0).max() / 3
            (x0, y0), (x1, y1) = np.array(
                [outline.min(0) - margin, outline.max(0) + margin], int
            ).clip(0)
            picture[y0:y1, x0:x1] = old[y0:y1, x0:x1].round()
        return picture

    def _start_from(self, background: Image, image: Image) -> Found:
        self.native.start(background, settled=False)
        return Found(*self.native.find(image))

    def take_warnings(self) -> list[str]:
        """What the user should hear about the images since the last call."""
        warnings, self._warnings = self._warnings, []
        return warnings

    @property
    def background(self) -> NDArray[np.float32]:
        """A copy of each pixel's mean level."""
        return self.native.background()

    @property
    def nudges(self) -> int:
        """How often the whole scene moved, and the background with it."""
        return self.native.condition.nudges

    @property
    def restarts(self) -> int:
        """How often the light changed so much that the background was taken afresh."""
        return self.native.condition.restarts


def _instruction_set() -> str:
    available = _native.instruction_sets()
    wanted = os.environ.get(SIMD_VARIABLE) or available[0]
    if wanted not in available:
        raise SetupError(
            f"{SIMD_VARIABLE} is {wanted!r}, which this processor cannot run. "
            + suggestion(wanted, available)
        )
    return wanted
