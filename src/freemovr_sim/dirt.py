"""Specks and glints, which each camera sees in places of its own."""

import math

import cv2
import numpy as np

from freemovr.arrays import Floats, Image

_REACH_PX = 6
_OFFSETS = np.arange(-_REACH_PX, _REACH_PX + 1)
_SIGMAS_PX = (0.7, 1.8)
_FLICKER_HZ = (0.5, 8.0)


def _spot(
    place_px: Floats, shape: tuple[int, ...], rng: np.random.Generator
) -> tuple[tuple[slice, slice], Floats]:
    """A box of the image, and a Gaussian in it that peaks at 1."""
    sigma_px, box, profiles = rng.uniform(*_SIGMAS_PX), [], []
    for middle, size in zip(place_px[::-1], shape, strict=True):
        pixels = round(middle) + _OFFSETS
        pixels = pixels[(pixels >= 0) & (pixels < size)]
        box.append(slice(pixels[0], pixels[-1] + 1))
        profiles.append(np.exp(-0.5 * ((pixels - middle) / sigma_px) ** 2))
    return (box[0], box[1]), np.outer(*profiles)


def add_specks(picture: Floats, places_px: Floats, level: float, rng: np.random.Generator) -> None:
    """The strongest are nearly at that grey level."""
    for place_px in places_px:
        box, spot = _spot(place_px, picture.shape, rng)
        picture[box] += rng.uniform(0.2, 0.9) * spot * (level - picture[box])


class Glints:
    """Bright spots that swell and fade at no steady rate, as on water or plastic."""

    def __init__(self, places_px: Floats, shape: tuple[int, ...], rng: np.random.Generator) -> None:
        self._glints = [
            (
                *_spot(place_px, shape, rng),
                rng.uniform(40, 120),
                (math.tau * rng.uniform(*_FLICKER_HZ, 2)).tolist(),
                rng.uniform(0, 100),
            )
            for place_px in places_px
        ]

    def shine(self, image: Image, time_s: float) -> None:
        for box, spot, levels, (one, other), start_s in self._glints:
            swell = 1 + math.sin(one * (start_s + time_s)) * math.sin(other * (start_s + time_s))
            image[box] = cv2.add(image[box], cv2.convertScaleAbs(spot, alpha=levels * swell / 2))
