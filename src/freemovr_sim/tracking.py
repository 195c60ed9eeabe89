"""The rig's own tracking loop, on the simulated clock. It gets images or blobs, never the truth."""

import math
from collections import deque

from flydra_tracker.cameras import Grab, Timing
from flydra_tracker.rig_loop import RigLoop, rig_detectors
from flydra_tracker.sync import FrameNumberer, log_losses
from freemovr.observations import Tracks
from freemovr.plugins import Plugins
from freemovr.rig import Rig
from freemovr.tables.loop_tables import TRACKER_TIMING
from freemovr_sim.batches import BatchLog
from freemovr_sim.stage import Exposure
from freemovr_sim.timeline import Event, Publish

_ROUNDING_S = 2e-9


class Tracking:
    def __init__(self, rig: Rig, clock: str, log: BatchLog, plugins: Plugins, quick: bool) -> None:
        self._log, self._delay_s, self._quick = log, rig.simulation.tracker_delay_s, quick
        names = rig.camera_system.names
        numberer = FrameNumberer.of(rig.cameras, names, log, mode="stamps", origin_s=0.0)
        detectors = {} if quick else rig_detectors(rig, names, plugins, live=False)
        self.loop = RigLoop(rig, numberer, detectors, clock, log)
        self._on_their_way: deque[tuple[float, Tracks]] = deque()
        self._open_frame: int | None = None
        """The newest of those that were sketched, until it has been tracked."""
        self._had_losses = False

    def deliver(self, exposure: Exposure, now_s: float) -> None:
        for name, image in exposure.images.items():
            self.loop.put(name, Grab(image, Timing(now_s, exposure.time_s)))
        if sketch := exposure.sketch:
            self._log.add_sketch(exposure.frame, exposure.time_s, now_s, sketch)
            self.loop.put_frame(exposure.frame, exposure.time_s, now_s, *sketch)
            self._open_frame = exposure.frame
            self._had_losses |= min(sketch.counts) < 0
        if exposure.true_tracks:
            self._log.add_tracks(exposure.true_tracks)
            self._on_their_way.append((now_s + self._delay_s, exposure.true_tracks))
        if self._had_losses or not self._quick:
            self.loop.warn_of_losses(now_s)

    def arrivals(self, event: Event) -> list[tuple[float, Tracks]]:
        """The tracks that reach the displays before this event, or as it, and when they do."""
        now_s, arrived = event.time_s, []
        if self._open_frame is not None or not self._quick:
            self.loop.advance(now_s)
            self._take()
        while self._on_their_way and self._on_their_way[0][0] < now_s + (
            _ROUNDING_S if isinstance(event, Publish) else -_ROUNDING_S
        ):
            time_s, tracks = self._on_their_way.popleft()
            arrived.append((now_s if time_s > now_s - _ROUNDING_S else time_s, tracks))
        return arrived

    def finish(self, now_s: float) -> None:
        self.loop.close()
        self._take()
        self.loop.keeper.finish()
        log_losses(self._log, now_s, self.loop.counts)

    def _take(self) -> None:
        if self._quick:
            self._take_sketched()
            return
        for outcome in self.loop.take():
            self.loop.record(outcome, published_s := outcome.closed_s + self._delay_s)
            if outcome.tracks:
                self._on_their_way.append((published_s, outcome.tracks))

    def _take_sketched(self) -> None:
        for tracks, received_s, images, closed_s, track_s in self.loop.take_frames():
            stamps = tracks.frame, tracks.exposure_s, received_s, closed_s + self._delay_s
            self._log.add(TRACKER_TIMING, [(*stamps, images, math.nan, track_s)])
            self._log.add_tracks(tracks)
            self.loop.keeper.step(tracks.frame, tracks.exposure_s)
            self._on_their_way.append((stamps[-1], tracks))
            if tracks.frame == self._open_frame:
                self._open_frame = None
