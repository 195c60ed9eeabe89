"""Blobs that several cameras saw over many frames: what the wand steps solve from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from freemovr.arrays import Floats, Records
from freemovr.errors import InputError
from freemovr.formats.facing import facing_the_scene
from freemovr.geometry.camera import CameraSystem, Distortion
from freemovr.geometry.refraction import Medium
from freemovr.geometry.triangulation import is_seen
from freemovr.observations import Detections, blank_points
from freemovr.rig.tracking import DetectorSettings
from freemovr_calibration.common.sampling import spread_evenly
from freemovr_calibration.lenses.files import same_name

MAX_BLOBS = 8
"""An image's strongest blobs are kept."""
MAX_FRAMES = 20_000
"""Longer recordings are thinned to under this."""
LIGHT = DetectorSettings(polarity="light", max_points=MAX_BLOBS, bodies=False)
_STILL_PX = 1.5


@dataclass(frozen=True, eq=False)
class Sightings:
    names: tuple[str, ...]
    sizes_px: tuple[tuple[int, int], ...]
    blobs_px: Floats
    """(cameras, frames, blobs, 2), strongest first, padded with NaN."""
    frames: np.ndarray
    lenses: Mapping[str, Distortion] = field(default_factory=dict)
    rough_centres_m: Mapping[str, Floats] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    water: Medium | None = None
    """That of the recording's own calibration."""

    def of_cameras(self, names: Sequence[str]) -> Self:
        rows = [self.names.index(name) for name in names]
        sizes = tuple(self.sizes_px[row] for row in rows)
        return replace(self, names=tuple(names), sizes_px=sizes, blobs_px=self.blobs_px[rows])

    def seen_by(self, system: CameraSystem, most_frames: int) -> tuple[CameraSystem, Floats]:
        """Those of the cameras that took part, and their blobs in evenly spread frames."""
        used = CameraSystem(tuple(c for c in system if c.name in self.names), system.water)
        frames = spread_evenly(np.arange(len(self.frames)), most_frames)
        return used, self.of_cameras(used.names).blobs_px[:, frames]

    def moving(self) -> Self:
        """Without lamps, hot pixels and the wand at rest, and frames that only one camera saw."""
        blobs = self.blobs_px.copy()
        for own in blobs:
            present = is_seen(own)
            pixels = own[present]
            sample = pixels[spread_evenly(np.arange(len(pixels)), 2000)]
            if len(sample):
                near = KDTree(sample).query_ball_point(pixels, _STILL_PX, return_length=True)
                frames_here = near * len(pixels) / len(sample)
                pixels[frames_here > max(20, 0.05 * present.any(1).sum())] = np.nan
                own[present] = pixels
        order = np.argsort(~is_seen(blobs), axis=2, kind="stable")
        blobs = np.take_along_axis(blobs, order[..., None], 2)
        shared = is_seen(blobs[:, :, 0]).sum(0) > 1
        depth = max(int(is_seen(blobs).sum(2).max(initial=0)), 1)
        return replace(self, blobs_px=blobs[:, shared, :depth], frames=self.frames[shared])


def blob_pixels(points: Records, size_px: tuple[int, int] | None) -> Floats:
    """Centres (blobs, 2), without those that the image's edge has cut and so shifted."""
    pixels = np.column_stack([points["x"], points["y"]])[:MAX_BLOBS]
    if size_px is None or not len(pixels):
        return pixels
    radius = np.sqrt(np.nan_to_num(points["area"][:MAX_BLOBS, None]).clip(0, 1000) / np.pi)
    return pixels[((pixels >= radius) & (pixels <= np.subtract(size_px, 1) - radius)).all(1)]


def gather(
    frames: Iterable[Sequence[Detections]],
    names: Sequence[str],
    sizes_px: Mapping[str, tuple[int, int]],
) -> tuple[Floats, np.ndarray]:
    """The blobs and numbers of the frames in which two cameras see something."""
    rows: list[Floats] = []
    numbers: list[int] = []
    index, stride, count = {name: row for row, name in enumerate(names)}, 1, -1
    for images in frames:
        lit = [image for image in images if len(image.points) and image.camera in index]
        if len(lit) < 2 or (count := count + 1) % stride:
            continue
        depth = min(max(len(image.points) for image in lit), MAX_BLOBS)
        rows.append(np.full((len(names), depth, 2), np.nan))
        numbers.append(lit[0].frame)
        for image in lit:
            pixels = blob_pixels(image.points, sizes_px.get(image.camera))
            rows[-1][index[image.camera], : len(pixels)] = pixels
        if len(rows) == MAX_FRAMES:
            rows, numbers, stride = rows[::2], numbers[::2], 2 * stride
    depth = max((row.shape[1] for row in rows), default=1)
    blobs = np.full((len(names), len(rows), depth, 2), np.nan)
    for frame, row in enumerate(rows):
        blobs[:, frame, : row.shape[1]] = row
    return blobs, np.array(numbers, int)


def facing(system: CameraSystem, sightings: Sightings) -> CameraSystem:
    """The calibrated cameras, under the sightings' names and signed to face what they saw."""
    renamed = [replace(c, name=same_name(c.name, sightings.names) or c.name) for c in system]
    shared = [camera for camera in renamed if camera.name in sightings.names]
    if len(shared) < 2:
        raise InputError(
            f"The calibration has cameras {', '.join(system.names)}, but the recording has "
            f"{', '.join(sightings.names)}. Two at least must be in both."
        )
    for camera in shared:
        width, height = sightings.sizes_px[sightings.names.index(camera.name)]
        if (width, height) != camera.size_px:
            raise InputError(
                f"Camera {camera.name!r} was calibrated at {camera.width}x{camera.height}, but "
                f"recorded at {width}x{height}. Restore its size, binning and offsets."
            )

    def detections(name: str, pixels: Floats) -> Detections:
        points = blank_points(int(is_seen(pixels).sum()))
        points["x"], points["y"] = pixels[is_seen(pixels)].T
        return Detections(name, 0, 0.0, 0.0, "", points)

    frames = spread_evenly(np.arange(len(sightings.frames)), 40)
    sample = [list(map(detections, sightings.names, sightings.blobs_px[:, f])) for f in frames]
    return facing_the_scene(replace(system, cameras=tuple(renamed)), sample)
