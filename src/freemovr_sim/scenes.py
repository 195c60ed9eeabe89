"""What a camera sees of the empty arena: its floor, and specks and glints in places of its own."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from flydra_tracker._native import Film
from flydra_tracker.masks import read_picture
from freemovr.arrays import Floats
from freemovr.geometry.camera import Camera
from freemovr.rig.simulation import SimulationSettings
from freemovr.rig.tracking import DetectorSettings

_REACH_PX = 6
_OFFSETS = np.arange(-_REACH_PX, _REACH_PX + 1)
_SIGMAS_PX = (0.7, 1.8)
_FLICKER_HZ = (0.5, 8.0)


class EmptyArena(NamedTuple):
    background: Floats
    animal_level: float
    """The grey level of an animal against it."""


def made_up_scene(
    shape: tuple[int, int], model: SimulationSettings, places_px: Floats, rng: np.random.Generator
) -> EmptyArena:
    """A mottled floor, with specks at some of those places that stand out nearly as animals do."""
    mottle = cv2.resize(rng.uniform(0.85, 1.0, (5, 6)), shape[::-1], interpolation=cv2.INTER_CUBIC)
    background = model.background_level * np.asarray(mottle, float)
    for place_px in rng.choice(places_px, model.specks):
        box, spot = _spot(place_px, shape, rng)
        background[box] += rng.uniform(0.2, 0.9) * spot * (model.animal_level - background[box])
    return EmptyArena(background, model.animal_level)


def stored_scene(
    camera: Camera, detector: DetectorSettings, model: SimulationSettings, places_px: Floats
) -> EmptyArena | None:
    """The real floor, if `freemovr tune` stored it. Animals stand out as it found them to."""
    tuned = detector.cameras.get(camera.name)
    if not (tuned and tuned.background):
        return None
    size_px, remedy = (camera.width, camera.height), "Run `freemovr tune` again."
    background = read_picture(tuned.background, "L", size_px, "background", remedy).astype(float)
    columns, rows = places_px.clip(0).astype(int).T
    floor_level = float(np.median(background[rows, columns]))
    polarity = tuned.polarity or detector.polarity
    lighter = floor_level < 128 if polarity == "either" else polarity == "light"
    contrast = tuned.contrast or abs(model.animal_level - model.background_level)
    return EmptyArena(
        background, min(max(floor_level + (contrast if lighter else -contrast), 0), 255)
    )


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

    def shine(self, film: Film, time_s: float) -> None:
        for (rows, columns), spot, levels, (one, other), start_s in self._glints:
            swell = 1 + math.sin(one * (start_s + time_s)) * math.sin(other * (start_s + time_s))
            film.shine(columns.start, rows.start, spot, levels * swell / 2)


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
