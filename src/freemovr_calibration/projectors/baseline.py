"""How far from its calibrated place each camera sees each projector pixel.

No calibration is perfect. What was left over on its own day is stored with the map, and taken
away later, so that only change is blamed on a device.
"""

from typing import Any, NamedTuple

import numpy as np

from freemovr.arrays import Floats
from freemovr.geometry.camera import Camera, CameraSystem
from freemovr.projection import ProjectorMap
from freemovr.recording.assets import file_sha256, files_under
from freemovr.rig import Rig
from freemovr_calibration.common.current import interpolate
from freemovr_calibration.scanning.decoding import Decoded, PixelPairs
from freemovr_calibration.scanning.reading import DecodedScan
from freemovr_calibration.scanning.sight_lines import screen_pixels

_LEAST_SIGHTINGS = 50
_MOST_SIGHTINGS = 1500
_FALSE_PX = 3.0
_POWERS = [(x, y) for x in range(4) for y in range(4 - x)]


class Offsets(NamedTuple):
    """Of one view of one viewport."""

    decoded: Decoded
    camera: Camera
    baked: ProjectorMap
    seen: PixelPairs
    points_m: Floats
    """Where the calibration puts the projector pixels that were seen."""
    offsets_px: Floats
    """In the camera: seen, less expected."""
    trend: Floats
    """The offsets as a cubic in the camera's pixel."""

    def less(self, trend: Any) -> "Offsets":
        known_px = _cubic(self.seen, self.decoded) @ np.reshape(trend, (-1, 2))
        return self._replace(offsets_px=self.offsets_px - known_px)


def measure_offsets(decoded: Decoded, views: CameraSystem, baked: ProjectorMap) -> Offsets | None:
    """None if the view sees too little of the calibrated screen."""
    camera, seen = views[decoded.view], decoded.sightings
    seen = seen[np.arange(0, len(seen), -(-len(seen) // _MOST_SIGHTINGS) or 1)]
    points_m = interpolate(baked.points_m, seen.projector_px)
    seen, points_m = seen[np.isfinite(points_m[:, 0])], points_m[np.isfinite(points_m[:, 0])]
    if len(seen) < _LEAST_SIGHTINGS:
        return None
    offsets_px = seen.camera_px - screen_pixels(camera, views.water, points_m, seen.camera_px)
    design = _cubic(seen, decoded)
    misses_px = np.linalg.norm(offsets_px - np.median(offsets_px, 0), axis=1)
    for _ in range(5):
        kept = misses_px < max(_FALSE_PX, 3 * np.median(misses_px))
        weighted = design.T * (kept * sharpness(seen) ** 2)
        ridge = 1e-3 * np.eye(len(_POWERS))
        trend = np.linalg.solve(weighted @ design + ridge, weighted @ offsets_px)
        misses_px = np.linalg.norm(offsets_px - design @ trend, axis=1)
    return Offsets(decoded, camera, baked, seen[kept], points_m[kept], offsets_px[kept], trend)


def sharpness(seen: PixelPairs) -> Floats:
    """From 0 to 1: low where the light grazes the screen, and one of its pixels covers many."""
    return 1 / np.hypot(1, np.linalg.norm(np.linalg.inv(seen.slopes), axis=(1, 2)))


def _cubic(seen: PixelPairs, decoded: Decoded) -> Floats:
    x, y = (2 * seen.camera_px / decoded.size_px - 1).T
    return np.column_stack([x**i * y**j for i, j in _POWERS])


def cameras_hash(rig: Rig) -> str:
    return "".join(file_sha256(file)[:16] for file in files_under(rig.cameras.calibrated))


def baseline_evidence(
    rig: Rig, scan: DecodedScan, display: str, baked: ProjectorMap
) -> dict[str, Any]:
    fixed = rig.camera_system
    takes = [each for each in scan.all if each.display == display and each.view in fixed.names]
    found = filter(None, (measure_offsets(each, fixed, baked) for each in takes))
    trends = {each.decoded.key: each.trend.tolist() for each in found}
    return {"cameras": cameras_hash(rig), "trends": trends}


def stored_trends(rig: Rig, evidence: dict[str, Any]) -> dict[str, Any]:
    """Empty once the cameras have been calibrated again."""
    baseline = evidence.get("baseline", {})
    return baseline.get("trends", {}) if baseline.get("cameras") == cameras_hash(rig) else {}
