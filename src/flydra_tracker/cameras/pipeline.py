"""From one camera's image to its numbered detections: the same steps live and offline."""

import time

from flydra_tracker.cameras.crop import require_size
from flydra_tracker.cameras.source import Grab
from flydra_tracker.finding import make_detector
from flydra_tracker.sync import FrameNumberer
from freemovr.observations import Detections
from freemovr.plugins import Plugins
from freemovr.recording.log import Log
from freemovr.rig.tracking import DetectorSettings


class Pipeline:
    def __init__(
        self,
        name: str,
        size_px: tuple[int, int],
        settings: DetectorSettings,
        numberer: FrameNumberer,
        clock: str,
        log: Log,
        *,
        plugins: Plugins | None = None,
        period_s: float | None = None,
    ) -> None:
        """`period_s` is the time between images, if they will not wait."""
        self.name, self.size_px, self._numberer, self._clock = name, size_px, numberer, clock
        self._detector = make_detector(
            settings, *size_px, camera=name, plugins=plugins, period_s=period_s
        )
        self._log = log

    def process(self, grab: Grab) -> tuple[Detections, float] | None:
        """The detections and the seconds that finding them took; None for an image left out."""
        if grab.image is None:
            self._numberer.counts[self.name]["failed"] += 1
            return None
        require_size(self.name, grab.image, self.size_px)
        numbered = self._numberer.number(self.name, grab.timing)
        if numbered is None:
            return None
        started_s = time.perf_counter()
        blobs = self._detector.find(grab.image)
        detect_s = time.perf_counter() - started_s
        frame, exposure_s = numbered
        found = Detections(
            self.name, frame, exposure_s, grab.timing.received_s, self._clock, *blobs
        )
        for advice in self._detector.take_warnings():
            message = f"Camera {self.name!r}, frame {found.frame}: {advice}"
            self._log.add_event(found.exposure_s, "cameras", "warning", message)
        return found, detect_s
