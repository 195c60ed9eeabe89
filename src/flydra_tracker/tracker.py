"""Blobs from several cameras in, animals in 3D out.

The filters observe pixels, so one camera is enough for an update, and each camera is weighed by its
measured noise. A track is born of spare blobs that agree, once the next frames confirm them. One
that begins where a just-lost animal could have darted takes its number. Of two tracks on one
animal, the younger ends. In a tank, each track claims the blobs of its own mirror images.
"""

import math
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from flydra_tracker import _native
from flydra_tracker.health import AnimalWatch, CameraWatch, RateWatch
from flydra_tracker.native_model import native_cameras, native_settings
from freemovr.arrays import Records
from freemovr.errors import InputError, suggestion
from freemovr.formats.frame_block import FrameBlock, Integers
from freemovr.geometry.camera import CameraSystem
from freemovr.observations import Detections, Tracks
from freemovr.recording.repairs import Calibrations, Repair
from freemovr.rig.tracking import TrackerSettings
from freemovr.tables.log import Log

SOURCE = "tracker"
CHECK_INTERVAL_S = 1.0


class TrackBlock(NamedTuple):
    """The tracks of a FrameBlock."""

    estimates: Records
    associations: Records
    counts: Integers
    """For each frame, its numbers of estimates and of associations."""
    heads: Records


class Tracker:
    """Causal and deterministic: tracks depend on the frames so far, and on nothing else."""

    def __init__(
        self,
        cameras: CameraSystem,
        settings: TrackerSettings,
        frame_rate_hz: float,
        *,
        log: Log | None = None,
        first_obj_id: int = 1,
        repairs: Sequence[Repair] = (),
    ) -> None:
        """`log` gets the events that name a faulty camera or clock.

        `repairs` are those of a recording, which `update` and `update_block` make again.
        """
        self.settings = settings.resolved(water=cameras.water is not None)
        _check(cameras, self.settings, frame_rate_hz)
        self.cameras, self._log = cameras, log or Log()
        self._indices = {name: index for index, name in enumerate(cameras.names)}
        self.native = _native.Tracker(
            native_settings(cameras, settings, frame_rate_hz), native_cameras(cameras), first_obj_id
        )
        self._rate = RateWatch(frame_rate_hz)
        self.native.set_period(self._rate.period_s)
        self._cameras = CameraWatch(cameras.names)
        self._animals = AnimalWatch(self.settings.animals)
        self._frames_between_checks = max(round(frame_rate_hz * CHECK_INTERVAL_S), 50)
        self._last_frame: int | None = None
        self._next_check = -math.inf
        self.calibrations = Calibrations(cameras, repairs)
        self._repair_frames = deque(self.calibrations.frames)

    def recalibrate(self, cameras: CameraSystem) -> int:
        """The tracks go on. Returns the first frame that a FrameLoop will track with it."""
        self.cameras = cameras
        return self.native.recalibrate(native_cameras(cameras))

    def update(
        self, frame: int, exposure_s: float, clock: str, detections: Sequence[Detections]
    ) -> Tracks:
        """Takes one frame, with its cameras in any order. Frames and cameras may be missing."""
        points: list[Records | None] = [None] * len(self._indices)
        shapes, leads_s = points.copy(), [0.0] * len(points)
        for image in detections:
            index = self._indices.get(image.camera)
            if index is None:
                known = suggestion(image.camera, self._indices)
                raise InputError(f"Camera {image.camera!r} is not in the calibration. {known}")
            if points[index] is not None:
                raise InputError(f"Frame {frame} has two images from camera {image.camera!r}.")
            points[index], shapes[index] = image.points, image.shapes
            leads_s[index] = image.exposure_s - exposure_s
        step_s = self._step_to(frame, exposure_s)
        found = self.native.update(step_s, points, shapes, leads_s)
        return Tracks(frame, exposure_s, clock, *found)

    def update_block(self, block: FrameBlock) -> TrackBlock:
        """Gives what `update` would for each frame. The block has the calibration's cameras."""
        if block.names != tuple(self._indices):
            raise InputError(f"The cameras {block.names} are not those of the calibration.")
        frames, parts, start = block.frames, [], 0
        while start < len(frames):
            first_s = self._step_to(int(frames[start]), float(block.exposures_s[start]))
            end = int(frames.searchsorted(min([self._next_check, *self._repair_frames])))
            steps_s = np.diff(frames[start:end], prepend=0) * self._rate.period_s
            steps_s[0], self._last_frame = first_s, int(frames[end - 1])
            rows = slice(block.first_points[start], block.first_points[end])
            parts.append(
                self.native.update_many(
                    steps_s,
                    block.counts[start:end],
                    block.leads_s[start:end],
                    block.points[rows],
                    None if block.shapes is None else block.shapes[rows],
                )
            )
            start = end
        return TrackBlock(*map(np.concatenate, zip(*parts, strict=True)))

    def _step_to(self, frame: int, exposure_s: float) -> float:
        """The time since the last frame."""
        frames = 1 if self._last_frame is None else frame - self._last_frame
        if frames < 1:
            message = f"Frame {frame} came after frame {self._last_frame}, so all tracks ended."
            self._log.add_event(exposure_s, SOURCE, "warning", message)
            self.native.clear()
            frames, self._next_check = 1, frame
        self._last_frame = frame
        while self._repair_frames and self._repair_frames[0] <= frame:
            self.recalibrate(self.calibrations.at(self._repair_frames.popleft()))
        self.check_health(frame, exposure_s)
        return frames * self._rate.period_s

    @property
    def noise_px(self) -> dict[str, float]:
        """Each camera's centroid noise as now measured, with its calibration error."""
        return {name: self.native.noise_px(index) for name, index in self._indices.items()}

    def check_health(self, frame: int, exposure_s: float) -> None:
        """Give it each frame. It looks about once a second."""
        if frame < self._next_check:
            return
        self._next_check = frame + self._frames_between_checks
        events = [
            *self._rate.check(frame, exposure_s),
            *self._cameras.check(self.native, self._rate.period_s),
            *self._animals.check(self.native),
        ]
        self.native.set_period(self._rate.period_s)
        for level, message in events:
            self._log.add_event(exposure_s, SOURCE, level, message)

    def braid_parameters(self) -> dict[str, Any]:
        """The nearest equivalents of these settings, under the keys that Braid's reader needs."""
        values = self.settings.model_dump()
        parameters = {
            "motion_noise_scale": 2 * values["acceleration_m_per_s2"] ** 2 * values["turn_s"],
            "initial_position_std_meters": values["body_length_m"],
            "initial_vel_std_meters_per_sec": values["speed_m_per_s"],
            "ekf_observation_covariance_pixels": values["pixel_noise_px"] ** 2,
            "accept_observation_min_likelihood": 1e-8,
            "max_position_std_meters": values["speed_m_per_s"] * values["max_unseen_s"],
            "num_observations_to_visibility": 2,
        }
        if self.settings.plane_z_m is None:
            parameters["hypothesis_test_params"] = {
                "minimum_number_of_cameras": values["min_cameras"],
                "hypothesis_test_max_acceptable_error": values["tolerance_px"],
                "minimum_pixel_abs_zscore": 0.0,
            }
        return parameters


def _check(cameras: CameraSystem, settings: TrackerSettings, frame_rate_hz: float) -> None:
    if not 0 < frame_rate_hz < math.inf:
        raise InputError(f"The frame rate must be above 0, not {frame_rate_hz}.")
    require_enough_cameras(cameras, settings)


def require_enough_cameras(cameras: CameraSystem, settings: TrackerSettings) -> None:
    if len(cameras) == 1 and settings.plane_z_m is None:
        raise InputError(
            "One camera gives no depth. Track on a plane: set tracker.plane_z_m in the rig file, "
            "or give --plane-z."
        )
    if len(cameras) < (settings.min_cameras or 1):
        raise InputError(
            f"tracker.min_cameras is {settings.min_cameras}, but the calibration has "
            f"{len(cameras)}. Lower it."
        )
