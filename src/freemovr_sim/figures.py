"""A thing in the arena as cameras take it, and the share of each pixel that it covers."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from freemovr.arrays import Floats

_CORNERS = 24
_ANGLES = np.arange(_CORNERS) * math.tau / _CORNERS
_RING = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_EQUAL_AREA = math.sqrt(math.tau / _CORNERS / math.sin(math.tau / _CORNERS))
_SHIFT = 4
"""OpenCV's corners have this many binary places."""
_SAMPLES_ALONG = 200
_MAX_SMEAR_STEPS = 32

Link = tuple[float, int, int]
"""An opacity, and the start and stop of a run of ellipsoids with a skin stretched round them."""


class Figure(NamedTuple):
    ellipsoids_m: Floats
    """(n, 4, 3): each one's centre, and its three semi-axes."""
    links: Sequence[Link] = ((1.0, 0, 1),)
    """The faintest first."""
    soft_m: float = 0.0
    """The standard deviation of a blur of its own, as a shadow has."""


def outlines_px(centres_px: Floats, axes_px: Floats) -> Floats:
    """Polygons (n, corners, 2) round ellipsoids, from their imaged semi-axes (n, 3, 2)."""
    spread = axes_px.transpose(0, 2, 1) @ axes_px
    a, b, c = spread[:, 0, 0], spread[:, 0, 1], spread[:, 1, 1]
    area = np.sqrt(np.maximum(a * c - b * b, 0))[:, None, None]
    root = (spread + area * np.eye(2)) / np.sqrt((a + c)[:, None, None] + 2 * area + 1e-30)
    return centres_px[:, None] + _EQUAL_AREA * _RING @ root


def coverage(
    outlines: Floats,
    links: Sequence[Link],
    smear_px: Sequence[float],
    blur_px: float,
    size_px: tuple[int, int],
) -> tuple[tuple[slice, slice], NDArray[np.float32]] | None:
    """A box of an image of that width and height, and the opacity there. None if it is outside."""
    corners = outlines.reshape(-1, 2)
    low, high = corners.min(0).tolist(), corners.max(0).tolist()
    first, stop, inside = [], [], []
    for least, most, smear, size in zip(low, high, smear_px, size_px, strict=True):
        margin = min(math.ceil(abs(smear) / 2 + 3 * blur_px), size)
        first.append(max(math.floor(least + 0.5) - margin, -margin))
        stop.append(min(math.floor(most + 1.5) + margin, size + margin))
        inside.append(slice(max(first[-1], 0), min(stop[-1], size)))
        if inside[-1].stop <= inside[-1].start:
            return None
    width, height = stop[0] - first[0], stop[1] - first[1]
    fine = 2 ** min(max(round(math.log2(_SAMPLES_ALONG / math.sqrt(width * height))), 1), 4)
    canvas = np.zeros((height * fine, width * fine), np.uint8)
    # OpenCV fills every sample that an edge touches, which adds half a sample all round.
    samples = (outlines - first + 0.5) * fine - 0.5 - 0.5 * _RING
    points = np.rint(samples * 2**_SHIFT).astype(np.int32)
    for opacity, start, end in links:
        hull = cv2.convexHull(points[start:end].reshape(-1, 2))
        cv2.fillConvexPoly(canvas, hull, (255 * opacity,), cv2.LINE_8, _SHIFT)
    # The lens blurs before the pixels sample, or a speck would cling to a pixel's centre.
    middle = max(fine // 4, 1)
    blurred: np.ndarray = _shrunk(canvas, width * middle, height * middle).astype(np.float32)
    if any(smear_px):
        blurred = _smeared(blurred, np.multiply(smear_px, middle), blur_px * middle)
    blurred = cv2.GaussianBlur(blurred, (0, 0), blur_px * middle)
    columns, rows = (slice(s.start - f, s.stop - f) for s, f in zip(inside, first, strict=True))
    return (inside[1], inside[0]), _shrunk(blurred, width, height)[rows, columns] / np.float32(255)


def _shrunk(picture: np.ndarray, width: int, height: int) -> np.ndarray:
    while picture.shape[1] > width:  # OpenCV halves much faster than it divides by four
        half = picture.shape[1] // 2, picture.shape[0] // 2
        picture = cv2.resize(picture, half, interpolation=cv2.INTER_AREA)
    return picture


def _smeared(picture: np.ndarray, smear: Floats, step: float) -> np.ndarray:
    count = min(1 + int(math.hypot(*smear) / step), _MAX_SMEAR_STEPS)
    total = np.zeros_like(picture)
    for index in range(count):
        shift = np.column_stack([np.eye(2), smear * ((index + 0.5) / count - 0.5)])
        total += cv2.warpAffine(picture, shift, picture.shape[::-1])
    return total / count
