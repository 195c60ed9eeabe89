"""Shows what the detector finds in a movie, and works out a threshold for it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from flydra_tracker.detector import Detector
from freemovr.arrays import Image, Records
from freemovr.errors import InputError
from freemovr.rig.tracking import DetectorSettings

SAMPLES = 64
_CLEAR_SIGMAS = 6
"""Gaussian noise passes this about once in a thousand megapixel images."""
_LEAST_THRESHOLD = 4
_CLOSE_UP_PX = 128
# Blue, green, red.
_FOUND, _PATH, _MASKED, _TEXT = (0, 220, 255), (255, 170, 40), (40, 40, 200), (255, 255, 255)


@dataclass(frozen=True)
class Preview:
    picture: Image
    """Blue, green and red."""
    summary: dict[str, Any]


def preview(images: Iterable[Image], settings: DetectorSettings, camera: str) -> Preview:
    """Draws the last image that has a blob, over the places of all the earlier blobs."""
    detector: Detector | None = None
    shown: tuple[int, Image] | None = None
    found: list[Records] = []

    def watched() -> Iterator[Image]:
        nonlocal detector, shown
        for number, image in enumerate(images):
            detector = detector or Detector(settings, *image.shape[::-1], camera=camera)
            found.append(detector.detect(image))
            if shown is None or len(found[-1]) or not len(found[shown[0]]):
                shown = number, image.copy()
            yield image

    samples = spread_over(watched())
    if detector is None or shown is None or len(found) < 3:
        raise InputError(f"{camera} has {len(found)} frames. A background needs three or more.")
    counts = [len(points) for points in found[1:]]
    areas = np.concatenate([points["area"] for points in found])
    summary = {
        "frames": len(found),
        "frames_with_blobs": int(np.count_nonzero(counts)),
        "blobs_per_frame": float(np.mean(counts)),
        "median_area_px": float(np.median(areas)) if len(areas) else None,
        "background_restarts": detector.restarts,
        "threshold": detector.threshold,
        **suggest(np.stack(samples), detector.watched),
    }
    caption = f"frame {shown[0]}: {len(found[shown[0]])} found at threshold {detector.threshold}"
    return Preview(_draw(shown[1], found, found[shown[0]], detector.watched, caption), summary)


def spread_over(images: Iterable[Image]) -> list[Image]:
    """Copies of up to SAMPLES of the images, evenly spaced, however many there turn out to be."""
    samples, stride = [], 1
    for number, image in enumerate(images):
        if number % stride == 0:
            samples.append(image.copy())
            if len(samples) > SAMPLES:
                samples, stride = samples[::2], 2 * stride
    return samples


def noise_levels(pixels: Image) -> float:
    """A pixel's standard deviation, from rows of the same pixels in several images."""
    # Between images, not from their median, which is one of them. Clipping leaves the animals out.
    some = pixels[:, :: max(pixels.shape[1] // 50_000, 1)].astype(np.int16)
    steps = np.abs(np.diff(some, axis=0))
    quiet = steps[steps <= 6 * np.median(steps) + 3]
    return float(np.sqrt(np.mean(np.square(quiet, dtype=float)) / 2))


def clear_of_noise(noise: float) -> float:
    return max(_CLEAR_SIGMAS * noise, _LEAST_THRESHOLD)


def save_picture(picture: Image, path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(cv2.imencode(".png", picture)[1].tobytes())
    except OSError as error:
        raise InputError(
            f"{path}: cannot write it ({error.strerror}). Choose another --out."
        ) from None


def suggest(images: Image, watched: np.ndarray) -> dict[str, Any]:
    """A threshold between the noise and the animals' contrast. It ignores the current one."""
    pixels = images[:, watched]
    middle = len(pixels) // 2
    changes = pixels.astype(np.int16) - np.partition(pixels, middle, axis=0)[middle]
    noise = noise_levels(pixels)
    floor = clear_of_noise(noise)
    dark, light = (float(np.quantile(peaks, 0.75)) for peaks in (-changes.min(1), changes.max(1)))
    contrast = max(dark, light)
    seen, threshold, polarity = contrast > 1.25 * floor, floor, "either"
    if seen:
        threshold = max(floor, np.sqrt(floor * contrast / 2))
        one_sided = min(dark, light) < max(contrast / 2, floor)
        polarity = ("dark" if dark > light else "light") if one_sided else "either"
    return {
        "noise_levels": noise,
        "contrast_levels": contrast if seen else None,
        "suggested_threshold": min(round(threshold), 254),
        "suggested_polarity": polarity,
    }


def tinted(image: Image, watched: np.ndarray) -> Image:
    """In colour, with the masked pixels red."""
    picture = np.dstack([image] * 3)
    picture[~watched] = picture[~watched] // 2 + np.array(_MASKED, np.uint8) // 2
    return picture


def _draw(
    image: Image, found: list[Records], points: Records, watched: np.ndarray, caption: str
) -> Image:
    picture = tinted(image, watched)
    width = max(picture.shape[1], 4 * _CLOSE_UP_PX)
    strip = np.zeros((_CLOSE_UP_PX + 24, width, 3), np.uint8)
    for slot, point in enumerate(points[: width // _CLOSE_UP_PX]):
        left = slot * _CLOSE_UP_PX
        strip[24:, left : left + _CLOSE_UP_PX - 2] = _close_up(image, point)[:, :-2]
    cv2.putText(strip, caption, (4, 17), cv2.FONT_HERSHEY_SIMPLEX, 0.5, _TEXT, 1, cv2.LINE_AA)
    for earlier in found:
        picture[np.rint(earlier["y"]).astype(int), np.rint(earlier["x"]).astype(int)] = _PATH
    for point in points:
        _outline(picture, point, (point["x"], point["y"]), zoom=1, margin_px=6)
    return np.vstack([np.pad(picture, ((0, 0), (0, width - picture.shape[1]), (0, 0))), strip])


def _half_axes_px(point: np.void) -> np.ndarray:
    """Of the ellipse with the blob's area and second moments."""
    return np.sqrt(point["area"] / np.pi) * point["eccentricity"] ** np.array([0.25, -0.25])


def _outline(
    picture: Image, point: np.void, centre: tuple[float, float], zoom: float, margin_px: float
) -> None:
    size = 2 * (_half_axes_px(point) * zoom + margin_px)
    angle_deg = float(np.degrees(np.arctan(point["slope"])))
    cv2.ellipse(picture, (centre, tuple(size), angle_deg), _FOUND, 1, cv2.LINE_AA)


def _close_up(image: Image, point: np.void) -> Image:
    zoom, middle = _CLOSE_UP_PX / max(16, 3 * _half_axes_px(point)[0]), _CLOSE_UP_PX // 2
    close_from_raw = np.array(
        [[zoom, 0, middle - zoom * point["x"]], [0, zoom, middle - zoom * point["y"]]]
    )
    grey = cv2.warpAffine(image, close_from_raw, (_CLOSE_UP_PX,) * 2, flags=cv2.INTER_NEAREST)
    picture = np.dstack([grey] * 3).astype(np.uint8)
    _outline(picture, point, (middle, middle), zoom, margin_px=0)
    cv2.drawMarker(picture, (middle, middle), _FOUND, cv2.MARKER_CROSS, 7)
    return picture
