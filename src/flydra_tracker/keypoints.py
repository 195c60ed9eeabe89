"""Triangulates a Finder's keypoints, from the views that the tracker gave to each animal."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from freemovr.arrays import Floats, Records
from freemovr.errors import InputError
from freemovr.geometry.camera import CameraSystem
from freemovr.geometry.rays import meeting_points, plane_points
from freemovr.geometry.refraction import Tank
from freemovr.geometry.triangulation import errors_px, is_seen, sight_lines
from freemovr.observations import Detections
from freemovr.rig.tracking import TrackerSettings
from freemovr.tables.log import Log
from freemovr.tables.tracking_tables import KEYPOINTS

if TYPE_CHECKING:
    from freemovr.rig import Rig

Frame = tuple[Records, Sequence[Detections]]
"""A frame's ASSOCIATION rows, and its images."""


class KeypointRecorder:
    """Writes the table `keypoints`. Each frame stands alone, and nothing here steers a display."""

    def __init__(
        self, cameras: CameraSystem, settings: TrackerSettings, names: Sequence[str] = ()
    ) -> None:
        """Without `names`, keypoints go by their numbers."""
        settings = settings.resolved(water=cameras.water is not None)
        self._names = tuple(names)
        self._plane_z_m, self._tolerance_px = settings.plane_z_m, settings.tolerance_px
        self.recalibrate(cameras)

    def recalibrate(self, cameras: CameraSystem) -> None:
        self._cameras = cameras
        self._centres_m = np.array([camera.centre_m for camera in cameras])[:, None]

    @classmethod
    def of_rig(cls, rig: "Rig") -> Self:
        finder = rig.detector.finder
        return cls(rig.camera_system, rig.tracker, finder.keypoints if finder else ())

    def log(self, log: Log, frames: Iterable[Frame]) -> None:
        animals = [animal for frame in frames for animal in self._animals(*frame)]
        if not animals:
            return
        views = np.stack([seen for _, _, seen in animals], axis=1)
        names = self._names or tuple(map(str, range(views.shape[2])))
        views = views.reshape(len(views), -1, 3)
        points_m, residuals_px = self._locate(views[..., :2])
        used = np.isfinite(residuals_px)
        counts = used.sum(0)
        scores = np.where(used, views[..., 2], 0).sum(0) / counts.clip(1)
        worst_px = np.fmax.reduce(residuals_px)
        columns = (points_m.tolist(), counts.tolist(), worst_px.tolist(), scores.tolist())
        labels = ((obj_id, frame, name) for obj_id, frame, _ in animals for name in names)
        rows: list[tuple[Any, ...]] = [
            (*label, *point_m, count, residual_px, score)
            for label, point_m, count, residual_px, score in zip(labels, *columns, strict=True)
            if count
        ]
        if rows:
            log.add(KEYPOINTS, rows)

    def _animals(
        self, associations: Records, images: Sequence[Detections]
    ) -> Iterator[tuple[int, int, Floats]]:
        """Each track's number, its frame, and its (cameras, keypoints, 3)."""
        found = {
            self._cameras.names.index(image.camera): image.keypoints
            for image in images
            if image.keypoints is not None
        }
        if not found:
            return
        counts = {keypoints.shape[1] for keypoints in found.values()}
        count = len(self._names) or max(counts)
        if counts != {count}:
            raise InputError(
                f"The detections have {min(counts - {count})} keypoints for each animal, where "
                f"{count} were expected. Use the rig whose detector.finder made them."
            )
        claims = associations[["obj_id", "camera", "point"]].tolist()
        owners = Counter((camera, point) for _, camera, point in claims)
        animals: dict[int, Floats] = {}
        for obj_id, camera, point in claims:
            # Nothing says whose keypoints those of a shared point are.
            if camera in found and owners[camera, point] == 1:
                blank = np.full((len(self._cameras), count, 3), np.nan)
                animals.setdefault(obj_id, blank)[camera] = found[camera][point]
        for obj_id in sorted(animals):
            yield obj_id, images[0].frame, animals[obj_id]

    def _locate(self, raw_px: Floats) -> tuple[Floats, Floats]:
        """The points, and each view's residual, which is NaN for a view that was not used.

        While three views or more disagree, the one is dropped without which the rest agree best.
        """
        raw_px, cameras = raw_px.copy(), len(raw_px)
        points_m, residuals_px = self._fit(raw_px)
        while True:
            too_far = np.fmax.reduce(residuals_px) > self._tolerance_px
            doubted = np.flatnonzero(too_far & (is_seen(raw_px).sum(0) > 2))
            if not len(doubted):
                return points_m, residuals_px
            trials = np.repeat(raw_px[:, None, doubted], cameras, axis=1)
            trials[range(cameras), range(cameras)] = np.nan
            worst_px = np.fmax.reduce(self._fit(trials.reshape(cameras, -1, 2))[1])
            worst_px = np.nan_to_num(worst_px.reshape(cameras, -1), nan=1e300)
            dropped = np.where(is_seen(raw_px[:, doubted]), worst_px, np.inf).argmin(0)
            raw_px[dropped, doubted] = np.nan
            points_m[doubted], residuals_px[:, doubted] = self._fit(raw_px[:, doubted])

    def _fit(self, raw_px: Floats) -> tuple[Floats, Floats]:
        rays = sight_lines(self._cameras, raw_px)
        points_m = meeting_points(self._cameras.water, self._centres_m, rays)
        if self._plane_z_m is not None:
            lone = is_seen(rays) & (is_seen(rays).sum(0) == 1)
            cameras, places = np.nonzero(lone)
            origins_m = self._centres_m[cameras, 0]
            points_m[places] = plane_points(
                self._cameras.water, origins_m, rays[lone], self._plane_z_m
            )
        residuals_px = errors_px(self._cameras, raw_px, points_m)
        if isinstance(tank := self._cameras.water, Tank):
            # Near a corner, a camera may have seen it by the longer of two ways.
            entries_m, _ = tank.bend(self._centres_m, rays)
            views = zip(self._cameras, entries_m, raw_px, residuals_px, strict=True)
            for camera, own_m, pixels, own_px in views:
                walls = np.array([wall.beyond_m(own_m) for wall in tank.walls]).argmax(0)
                wet = tank.holds(points_m) & is_seen(own_m)
                for wall in np.unique(walls[wet]).tolist():
                    rows = wet & (walls == wall)
                    face_m = tank.passage(points_m[rows], camera.centre_m, wall).dry_face_m
                    own_px[rows] = np.linalg.norm(camera.project(face_m) - pixels[rows], axis=1)
        return points_m, residuals_px
