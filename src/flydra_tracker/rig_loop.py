"""The loop as a rig file describes it, and the rows that a recording keeps of it."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable
from statistics import median_low
from typing import Any

from flydra_tracker.drift.keeper import CalibrationKeeper
from flydra_tracker.finding import Detectors, make_detectors
from flydra_tracker.keypoints import KeypointRecorder
from flydra_tracker.loop import FrameLoop, LoopResult
from flydra_tracker.sync import FrameNumberer
from flydra_tracker.tracker import Tracker
from freemovr.plugins import Plugins
from freemovr.recording import Log
from freemovr.rig import Rig
from freemovr.tables.loop_tables import TRACKER_TIMING


def rig_detectors(
    rig: Rig, names: Iterable[str], plugins: Plugins | None, *, live: bool
) -> Detectors:
    system, period_s = rig.camera_system, 1 / rig.cameras.frame_rate_hz
    sizes_px = {name: system[name].size_px for name in names}
    return make_detectors(rig.detection, sizes_px, plugins, period_s if live else None)


class RigLoop(FrameLoop):
    def __init__(
        self,
        rig: Rig,
        numberer: FrameNumberer,
        detectors: Detectors,
        clock: str,
        log: Log,
        *,
        live: bool = False,
        patient: bool = False,
        now: Callable[[], float] = time.time,
        first_obj_id: int = 1,
        memory: dict[str, Any] | None = None,
    ) -> None:
        rate_hz = rig.steady_frame_rate_hz
        self.tracker = Tracker(
            rig.camera_system, rig.tracker, rate_hz, log=log, first_obj_id=first_obj_id
        )
        super().__init__(
            *(numberer, detectors, clock, log),
            max_wait_s=rig.cameras.sync.max_wait_s,
            tracker=self.tracker,
            live=live,
            patient=patient,
            now=now,
        )
        self.keeper = CalibrationKeeper(rig, self.tracker, log, {} if memory is None else memory)
        self._keypoints = KeypointRecorder.of_rig(rig)
        self._keypoints.recalibrate(self.tracker.cameras)
        self._timings: deque[tuple[int, int, float, float]] = deque(maxlen=100)

    def record(self, outcome: LoopResult, published_s: float) -> None:
        """A late image's blobs are kept too, so that tracking the recording again has them all."""
        log, (frame, exposure_s, images) = self._log, outcome.bundle
        if tracks := outcome.tracks:
            received_s = max(image.received_s for image in images)
            stamps = (frame, exposure_s, received_s, published_s)
            if not math.isnan(published_s):
                delays_s = (received_s - exposure_s, published_s - received_s)
                self._timings.append((frame, len(images), *delays_s))
            compute_s = (sum(outcome.detect_s), outcome.track_s)
            log.add(TRACKER_TIMING, [(*stamps, len(images), *compute_s)])
            log.add_tracks(tracks)
            self._keypoints.log(log, [(tracks.associations, images)])
            cameras = self.tracker.cameras
            self.keeper.step(frame, exposure_s)
            if self.tracker.cameras is not cameras:
                self._keypoints.recalibrate(self.tracker.cameras)
        for image in images:
            log.add_detections(self._indices[image.camera], image)

    def figures(self) -> dict[str, object]:
        """The last frame that was recorded, and medians of the latest. Any thread may call it."""
        if not (timings := list(self._timings)):
            return {}
        _, cameras, camera_s, tracker_s = map(median_low, zip(*timings, strict=True))
        times_ms = {"camera_ms": round(camera_s * 1e3, 3), "tracker_ms": round(tracker_s * 1e3, 3)}
        return {"frame": timings[-1][0], "cameras": cameras, **times_ms}
