"""The real animal at one moment, from the recording's video."""

import math
from bisect import bisect_right
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from freemovr.arrays import Floats, Image
from freemovr.errors import InputError, suggestion
from freemovr.rig import Rig
from freemovr.tables.braid_tables import ESTIMATES
from freemovr.video.reader import SavedImage, SavedVideo
from freemovr_analysis.series import XYZ

_CLOSE_UP_LENGTHS = 4
_LEAST_CLOSE_UP_PX = 32
_STALE_PERIODS = 1.5


class Sighting(NamedTuple):
    label: str
    image: Image | None = None
    """Of the calibrated size. Around crops it is black."""
    box_px: tuple[int, int, int, int] | None = None
    """Left, top, right and bottom of a square round the animal."""


class AnimalFilm:
    """Ask it for rising times. It keeps to one camera for as long as that has the animal."""

    def __init__(
        self, video: SavedVideo, rig: Rig, camera: str | None, span_s: tuple[float, float]
    ) -> None:
        if camera is not None and camera not in video.files:
            known = suggestion(camera, video.files)
            raise InputError(f"--camera: {video.folder} holds no video of {camera!r}. {known}")
        self._video, self._rig = video, rig
        own = video.recording.calibrations  # not the rig's, if it was tracked again
        self._repaired_s = [repair.time_s for repair in own.repairs]
        self._systems = [
            replace(each, cameras=tuple(c.facing(rig.arena.centre_m) for c in each))
            for each in own.systems
        ]
        self._system = self._systems[0]
        self._names = [camera] if camera else list(video.files)
        self._current: str | None = None
        self._reels: dict[str, tuple[Iterator[SavedImage], list[SavedImage]]] = {}
        self._stale_s = _STALE_PERIODS / rig.cameras.frame_rate_hz
        self._tracks = pd.concat(
            rows[rows.timestamp.between(span_s[0] - self._stale_s, span_s[1])]
            for rows in video.recording.chunks(ESTIMATES, ["obj_id", "timestamp", *XYZ])
        )
        self.sightings = 0

    def at(self, time_s: float, focal_ids: Collection[int]) -> Sighting:
        self._system = self._systems[bisect_right(self._repaired_s, time_s)]
        system, place_m = self._system, self._animal_m(time_s, focal_ids)

        def preference(name: str) -> tuple[bool, bool, float]:
            camera, place_px = system[name], system[name].project(place_m, system.water)
            sees = camera.depth_m(place_m) > 0 and camera.contains(place_px)
            return not sees, name != self._current, math.dist(camera.centre_m, place_m)

        for name in sorted(self._names, key=preference):
            if saved := self._latest(name, time_s):
                self._current, self.sightings = name, self.sightings + 1
                return self._sighting(name, saved, place_m)
        return Sighting("No video of this moment")

    def _animal_m(self, time_s: float, focal_ids: Collection[int]) -> Floats:
        """The focal animal, or else the oldest track. NaN without any."""
        times_s = self._tracks.timestamp
        rows = self._tracks[(times_s > time_s - self._stale_s) & (times_s <= time_s)]
        if rows.empty:
            return np.full(3, np.nan)
        focal = rows[rows.obj_id.isin(focal_ids)]
        own = focal if len(focal) else rows[rows.obj_id == rows.obj_id.min()]
        return own[XYZ].to_numpy()[-1]

    def _latest(self, name: str, time_s: float) -> SavedImage | None:
        if name not in self._reels:
            self._reels[name] = self._video.images(name, time_s), []
        images, pair = self._reels[name]
        while (not pair or pair[-1].exposure_s <= time_s) and (image := next(images, None)):
            pair[:] = *pair[-1:], image
        return next((i for i in reversed(pair) if 0 <= time_s - i.exposure_s < self._stale_s), None)

    def _sighting(self, name: str, saved: SavedImage, place_m: Floats) -> Sighting:
        system = self._system
        camera, label = system[name], f"{name}, frame {saved.frame}"
        image = np.zeros(camera.size_px[::-1], np.uint8)
        for left, top, part in saved.parts:
            image[top : top + part.shape[0], left : left + part.shape[1]] = part
        steps_m = np.vstack([np.zeros(3), self._rig.body_length_m * np.eye(3)])
        middle_px, *ends_px = camera.project(place_m + steps_m, system.water)
        if not camera.contains(middle_px):
            return Sighting(label, image)
        length_px = max(math.dist(middle_px, end_px) for end_px in ends_px)
        side = min(max(round(_CLOSE_UP_LENGTHS * length_px), _LEAST_CLOSE_UP_PX), *image.shape)
        corner_px = np.round(middle_px - side / 2).clip(0, np.subtract(camera.size_px, side))
        left, top = corner_px.astype(int).tolist()
        return Sighting(label, image, (left, top, left + side, top + side))
