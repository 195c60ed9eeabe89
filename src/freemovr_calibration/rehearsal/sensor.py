"""A simulated camera's pictures of flat prints and of an LED, with its blur and noise."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from freemovr.arrays import Floats, Image
from freemovr.geometry.camera import Camera
from freemovr.rig.simulation import SimulationSettings

_NOISE_SHIFTS = 2**18
_SPOT_SIGMA_PX = 1.3


class Print(NamedTuple):
    face: Image
    centre_m: Floats
    right_m: Floats
    down_m: Floats
    """The steps in space from one of the face's pixels to the next."""


class Sensor:
    def __init__(self, camera: Camera, settings: SimulationSettings, rng: np.random.Generator):
        self.camera, self.rng, self._blur_px = camera, rng, settings.blur_px
        self.shape = camera.height, camera.width
        noise = rng.standard_normal(camera.height * camera.width + _NOISE_SHIFTS, np.float32)
        self._noise = np.float32(settings.noise_levels) * noise
        self.room = cv2.resize(
            rng.uniform(0.5, 1, (5, 6)).astype(np.float32),
            self.shape[::-1],
            interpolation=cv2.INTER_CUBIC,
        )
        """The look of the surroundings, from 0.5 to 1."""

    @cached_property
    def pixels(self) -> Floats:
        """(height * width, 2)"""
        return np.indices(self.shape, float)[::-1].reshape(2, -1).T

    @cached_property
    def _ideal_px(self) -> np.ndarray:
        return self.camera.undistort(self.pixels).reshape(*self.shape, 2).astype(np.float32)

    def expose(self, scene: np.ndarray) -> Image:
        start = self.rng.integers(_NOISE_SHIFTS)
        noise = self._noise[start : start + scene.size].reshape(scene.shape)
        blurred = cv2.GaussianBlur(scene, (0, 0), self._blur_px)
        return np.asarray(cv2.add(blurred, noise, dtype=cv2.CV_8U), np.uint8)

    def of_spots(self, spots_px: Iterable[Floats], fainter: Iterable[Floats] = ()) -> Image:
        """NaN stands for a spot that is out of sight. `fainter` ones end in their share."""
        scene = 20 * self.room
        for *spot, share in [*((*spot, 1) for spot in spots_px), *fainter]:
            if np.isfinite(spot).all():
                rows, columns = (
                    np.exp(-(((np.arange(size) - centre) / _SPOT_SIGMA_PX) ** 2) / 2)
                    for size, centre in zip(self.shape, spot[::-1], strict=True)
                )
                near = rows > 1e-4
                scene[near] += 240 * share * np.outer(rows[near], columns)
        return self.expose(scene)

    def of_prints(self, prints: Iterable[Print]) -> Image:
        """Later prints lie over earlier ones."""
        scene = 110 * self.room
        for face, centre_m, right_m, down_m in prints:
            if self.camera.depth_m(centre_m) <= 0:
                continue
            height, width = face.shape
            corner_m = centre_m - right_m * (width - 1) / 2 - down_m * (height - 1) / 2
            plane = np.vstack([np.column_stack([right_m, down_m, corner_m]), (0, 0, 1)])
            ideal_from_face = self.camera.matrix @ plane
            on_face = cv2.perspectiveTransform(self._ideal_px, np.linalg.inv(ideal_from_face))
            middle = np.array([[[0, 0], [1, 0], [0, 1]]]) + np.divide((width, height), 2)
            steps = np.diff(cv2.perspectiveTransform(middle, ideal_from_face)[0], axis=0)
            # A camera's pixel gathers light over its area, which is many of the face's pixels.
            gathered = 0.5 / np.sqrt(abs(np.linalg.det(steps)))
            paper = cv2.GaussianBlur(25 + np.float32(0.75) * face, (0, 0), min(gathered, 20))
            cv2.remap(paper, on_face, None, cv2.INTER_LINEAR, scene, cv2.BORDER_TRANSPARENT)
        return self.expose(scene)
