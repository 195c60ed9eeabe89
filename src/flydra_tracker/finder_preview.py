"""Shows what a Finder finds in a movie, with each keypoint's name."""

import time
from collections.abc import Iterable

import cv2
import numpy as np

from flydra_tracker.detector import Found
from flydra_tracker.finding import FinderDetector, make_detector
from flydra_tracker.preview import Preview, tinted
from freemovr.arrays import Image
from freemovr.errors import InputError
from freemovr.plugins import Plugins
from freemovr.rig.tracking import DetectorSettings

# Blue, green, red.
_COLOURS = ((0, 220, 255), (255, 170, 40), (90, 220, 90), (230, 120, 255))
_ARROW_PX = 25


def preview_finder(
    images: Iterable[Image], settings: DetectorSettings, camera: str, plugins: Plugins
) -> Preview:
    """Draws the last image that has an animal, with a colour for each and an arrow on its head."""
    assert settings.finder
    names, detector, shown = settings.finder.keypoints, None, None
    counts, times_s, seen = [], [], np.zeros(len(names))
    for number, image in enumerate(images):
        height, width = image.shape
        detector = detector or make_detector(
            settings, width, height, camera=camera, plugins=plugins
        )
        began_s = time.perf_counter()
        found = detector.find(image)
        times_s.append(time.perf_counter() - began_s)
        counts.append(len(found.points))
        assert found.keypoints is not None
        seen += np.isfinite(found.keypoints[..., 0]).sum(0)
        if counts[-1] or not any(counts):
            shown = number, image.copy(), found
    if not isinstance(detector, FinderDetector) or shown is None:
        raise InputError(f"{camera} has no frames there. Lower --start.")
    summary = {
        "frames": len(counts),
        "frame_shown": shown[0],
        "frames_with_animals": int(np.count_nonzero(counts)),
        "animals_per_frame": float(np.mean(counts)),
        "share_seen": dict(zip(names, (seen / max(sum(counts), 1)).round(3).tolist(), strict=True)),
        "median_ms": float(np.median(times_s)) * 1e3,
        "warnings": detector.take_warnings(),
    }
    return Preview(_draw(tinted(shown[1], detector.watched), shown[2], names), summary)


def _draw(picture: Image, found: Found, names: tuple[str, ...]) -> Image:
    assert found.keypoints is not None
    for number, keypoints in enumerate(found.keypoints):
        colour = _COLOURS[number % len(_COLOURS)]
        for name, (x, y, _) in zip(names, keypoints.tolist(), strict=True):
            if np.isfinite(x):
                cv2.circle(picture, (round(x), round(y)), 3, colour, 1, cv2.LINE_AA)
                corner, font = (round(x) + 5, round(y) - 5), cv2.FONT_HERSHEY_SIMPLEX
                cv2.putText(picture, name, corner, font, 0.4, colour, 1, cv2.LINE_AA)
        if found.shapes is not None and np.isfinite(found.shapes["head_x"][number]):
            x, y, rad = found.shapes[["head_x", "head_y", "head_rad"]][number].tolist()
            tip = round(x + _ARROW_PX * np.cos(rad)), round(y + _ARROW_PX * np.sin(rad))
            cv2.arrowedLine(picture, (round(x), round(y)), tip, colour, 1, cv2.LINE_AA, 0, 0.3)
    return picture
