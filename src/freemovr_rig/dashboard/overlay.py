"""What to draw over one camera image: its blobs, and the tracks of its moment, in its pixels.

Blobs travel with their image. Tracks are projected through the calibration and the water, so an
offset between the two shows a poor calibration.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from freemovr.arrays import Floats
from freemovr.eye.prediction import is_seen
from freemovr.geometry.camera import CameraSystem
from freemovr.geometry.pose import Pose
from freemovr.observations import Detections, Tracks

MAX_BLOBS = 200
_LEAST_REACH_PX = 10.0
_STEP_M = 1e-4


@dataclass
class Blob:
    at: list[float]
    radius_px: float
    """To its furthest corner or keypoint."""
    outline: list[list[float]]
    keypoints: list[list[float] | None]
    head: list[float] | None
    """The detector's guess from this image alone: x, y, and radians from +x towards +y."""
    animal: int | None = None


@dataclass
class AnimalMark:
    id: int
    at: list[float]
    head: list[float] | None
    """As a Blob's, but it is the tracker's, from which displays draw."""
    doubtful: bool
    blob: int | None = None


def overlay(found: Detections, tracks: Tracks | None, cameras: CameraSystem) -> dict[str, Any]:
    """`tracks` are those of the image's frame, or None if they are not known."""
    blobs = [_blob(found, index) for index in range(min(len(found.points), MAX_BLOBS))]
    animals = _animals(found, tracks, cameras) if tracks else []
    _pair(animals, blobs)
    return {
        "exposure_s": found.exposure_s,
        "frame": tracks.frame if tracks else None,
        "blob_count": len(found.points),
        "blobs": blobs,
        "animals": animals,
    }


def _blob(found: Detections, index: int) -> Blob:
    at = np.array([found.points["x"][index], found.points["y"][index]])
    outline = _finite(found.outlines[index]) if found.outlines is not None else np.empty((0, 2))
    marks = found.keypoints[index, :, :2] if found.keypoints is not None else np.empty((0, 2))
    radius_px = np.linalg.norm(np.vstack([outline, _finite(marks)]) - at, axis=1).max(initial=0)
    head = None
    if found.shapes is not None and (shape := found.shapes[index])["head_weight"] > 0:
        head = _known([shape["head_x"], shape["head_y"], shape["head_rad"]])
    keypoints = [_known(mark) for mark in marks]
    return Blob(_rounded(at), _rounded(radius_px), _rounded(outline), keypoints, head)


def _animals(found: Detections, tracks: Tracks, cameras: CameraSystem) -> list[AnimalMark]:
    """Those in this camera's view."""
    camera, lead_s = cameras[found.camera], found.exposure_s - tracks.exposure_s

    def when_exposed_m(row: np.void) -> Floats:
        return row["position_m"] + lead_s * row["velocity_m_per_s"]

    animals = []
    for estimate in tracks.estimates:
        place_m = when_exposed_m(estimate)
        at = camera.project(place_m, cameras.water)
        if camera.depth_m(place_m) <= 0 or not camera.contains(at):
            continue
        head, pointer = tracks.find_head(obj_id := int(estimate["obj_id"])), None
        if head is not None and is_seen(head):
            pose = Pose(when_exposed_m(head), head["orientation_xyzw"])
            eye, ahead = camera.project(pose.apply([(0, 0, 0), (_STEP_M, 0, 0)]), cameras.water)
            pointer = _known([*eye, np.arctan2(*(ahead - eye)[::-1])])
        doubtful = head is not None and bool(head["doubtful"])
        animals.append(AnimalMark(obj_id, _rounded(at), pointer, doubtful))
    return animals


def _pair(animals: list[AnimalMark], blobs: list[Blob]) -> None:
    """Nearest first. The tracker's own pairs stay in its process."""
    if not (animals and blobs):
        return
    places = np.array([animal.at for animal in animals])
    gaps_px = np.linalg.norm(places[:, None] - [blob.at for blob in blobs], axis=2)
    near = np.argwhere(gaps_px <= [max(blob.radius_px, _LEAST_REACH_PX) for blob in blobs])
    for row, column in sorted(near.tolist(), key=lambda pair: gaps_px[tuple(pair)]):
        if animals[row].blob is None and blobs[column].animal is None:
            animals[row].blob, blobs[column].animal = column, animals[row].id


def _finite(pixels: np.ndarray) -> np.ndarray:
    return pixels[np.isfinite(pixels).all(1)]


def _known(values: Any) -> list[float] | None:
    return _rounded(values) if np.isfinite(values).all() else None


def _rounded(values: Any) -> Any:
    return np.round(np.asarray(values, float), 2).tolist()
