"""Tracks from its own cameras and other computers' points, or relays an external tracker."""

import queue
import threading
import time
from collections import deque
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import replace
from statistics import median_low
from typing import NamedTuple

from freemovr_msgs import msg

from flydra_tracker import Tracker, log_tracks
from flydra_tracker.cameras import CameraGroup
from flydra_tracker.keypoints import KeypointRecorder
from flydra_tracker.sync import FrameBundler, log_losses
from flydra_tracker.sync.lock import RefreshLock
from freemovr.errors import InputError, suggestion
from freemovr.formats.bundles import Bundle
from freemovr.observations import Detections, Tracks
from freemovr.recording.loop_tables import TRACKER_TIMING
from freemovr_rig import messages
from freemovr_rig.live_cameras import camera_group
from freemovr_rig.locking import refresh_lock
from freemovr_rig.node import Node
from freemovr_rig.numbering import Numbering
from freemovr_rig.previews import previewing
from freemovr_rig.relay import relay
from freemovr_rig.track_publishers import TrackPublishers
from freemovr_rig.twin_topics import DETECTIONS, Header, TwinPublisher, subscribe_to_twins

_IDLE_S = 0.1
_SILENCE_S = 1.0
_JUMP_S = 5.0


class _Tracked(NamedTuple):
    tracks: Tracks
    detections: list[Detections]
    detect_s: dict[str, float]
    track_s: float
    received_s: float
    published_s: float


def run(node: Node) -> None:
    source = node.rig.cameras.external_tracker
    if source is None:
        LiveTracker(node, TrackPublishers(node)).run()
    elif source.kind != "tracks":
        relay(node, source, TrackPublishers(node))
    else:  # It advertises nothing, so that the run waits for the node that does.
        node.start()
        while node.running:
            node.stopping.wait(_IDLE_S)


class LiveTracker:
    """The thread that brings a frame's last image tracks it, which spares a hand-over."""

    def __init__(self, node: Node, publishers: TrackPublishers) -> None:
        self._node, self._publishers, rig = node, publishers, node.rig
        self._names = rig.camera_system.names
        rate_hz = rig.cameras.frame_rate_hz
        self._numbering = Numbering(node.memory, rate_hz, own_ids=True)
        self._tracker = Tracker(rig.camera_system, rig.tracker, rate_hz, log=node.log)
        self._keypoints = KeypointRecorder.of_rig(rig)
        self._timings: deque[tuple[float, float, float]] = deque(maxlen=100)
        self._refresh_lock: RefreshLock | None = None
        node.figures = self._figures
        self._bundler = FrameBundler(self._names, rate_hz, rig.cameras.sync, node.log)
        self._cameras: CameraGroup | None = None
        self._echo = TwinPublisher(node, DETECTIONS) if node.parameters.cameras else None
        self._lock, self._period_s = threading.Lock(), 1 / rate_hz
        self._unrecorded: deque[_Tracked] = deque()
        self._detect_s: dict[str, float] = {}
        self._failures: queue.SimpleQueue[Exception] = queue.SimpleQueue()
        # A replay must give the same frames however fast it runs, so its data is its clock.
        self._on_data_time = node.simulated or not node.parameters.cameras
        self._data_time_s, self._heard_s = -float("inf"), time.monotonic()

    def run(self) -> None:
        node = self._node
        own = camera_group(node, self.take) if node.parameters.cameras else nullcontext()
        with own as self._cameras:
            if not self._cameras or len(self._cameras.names) < len(self._names):
                subscribe_to_twins(node, DETECTIONS, self._take_message, queue_size=10_000)
            self._refresh_lock = refresh_lock(node, self._cameras)
            node.start()
            with previewing(self._cameras) if self._cameras else nullcontext():
                while node.running:
                    node.stopping.wait(self._close_overdue_frames())
                    self._record()
                    if not self._failures.empty():
                        raise self._failures.get()
                    if self._cameras:
                        self._cameras.check()
        with self._lock:
            self._track(self._bundler.flush())
        self._record()
        log_losses(node.log, node.now_s(), self._bundler.counts)

    def take(self, found: Detections, detect_s: float) -> None:
        """Any thread may call it."""
        with self._lock:
            self._detect_s[found.camera] = detect_s
            self._heard_s = time.monotonic()
            # It may go back a long way, or one stamp from the future would stop it for good.
            if not 0 < self._data_time_s - found.received_s < _JUMP_S:
                self._data_time_s = found.received_s
            now_s = self._data_time_s if self._on_data_time else self._heard_s
            try:
                self._track(self._bundler.add(found, now_s))
            except Exception as error:  # rospy would only print it
                self._failures.put(error)

    def _take_message(self, full: msg.DetectionsWithShapes, _: Header) -> None:
        message = full.detections
        if message.camera not in self._names:
            hint = suggestion(message.camera, self._names)
            raise InputError(f"no camera {message.camera!r} is calibrated. {hint}")
        if self._cameras and message.camera in self._cameras.names:
            return  # our own echo
        found: Detections | None = messages.read_detections(full)
        if found and self._cameras:
            found = self._cameras.adopt(found)
        if found:
            self.take(found, message.detect_s)

    def _close_overdue_frames(self) -> float:
        """Returns how long to wait before looking again."""
        with self._lock:
            now_s = time.monotonic()
            if self._on_data_time:
                # In a run it is the simulator that is silent, and it will go on.
                if now_s - self._heard_s > _SILENCE_S and not self._node.parameters.run:
                    self._track(self._bundler.flush())
                return _IDLE_S
            self._track(self._bundler.poll(now_s))
            due_s = self._bundler.deadline_s
        # Between two frames, so that the writing of rows holds up neither.
        lull_s = self._period_s - (now_s - self._heard_s - self._period_s / 3) % self._period_s
        return min(due_s - now_s if due_s else _IDLE_S, lull_s, _IDLE_S)

    def _track(self, bundles: Iterable[Bundle]) -> None:
        node = self._node
        for frame, exposure_s, detections in bundles:
            if (number := self._numbering.frame(frame, exposure_s)) != frame:
                frame = number
                detections = [replace(found, frame=frame) for found in detections]
            began_s = time.perf_counter()
            tracks = self._tracker.update(frame, exposure_s, detections[0].clock, detections)
            self._numbering.take(tracks)
            track_s = time.perf_counter() - began_s
            received_s = max(found.received_s for found in detections)
            modelled_s = received_s + node.rig.simulation.tracker_delay_s
            published_s = modelled_s if node.simulated else node.now_s()
            self._publishers.publish(tracks, published_s)
            times_s = (self._detect_s.copy(), track_s, received_s, published_s)
            self._unrecorded.append(_Tracked(tracks, detections, *times_s))

    def _record(self) -> None:
        log = self._node.log
        for _ in range(len(self._unrecorded)):
            tracks, detections, detect_s, track_s, received_s, sent_s = self._unrecorded.popleft()
            if self._refresh_lock:
                self._refresh_lock.steer(tracks.exposure_s)
            stamps = (tracks.frame, tracks.exposure_s, received_s, sent_s)
            summed_s = sum(detect_s[found.camera] for found in detections)
            log.add(TRACKER_TIMING, [(*stamps, len(detections), summed_s, track_s)])
            log_tracks(log, tracks)
            self._keypoints.log(log, [(tracks.associations, detections)])
            for found in detections:
                log.add_detections(self._names.index(found.camera), found)
                self._echo_own(found, detect_s[found.camera])
            delays_s = (received_s - tracks.exposure_s, sent_s - received_s)
            self._timings.append((*delays_s, len(detections)))

    def _figures(self) -> dict[str, object]:
        """Medians of the latest frames."""
        if not (timings := list(self._timings)):
            return {}
        camera_s, tracker_s, cameras = map(median_low, zip(*timings, strict=True))
        return {
            "frame": self._node.memory.get("frame"),
            "cameras": cameras,
            "camera_ms": round(camera_s * 1e3, 3),
            "tracker_ms": round(tracker_s * 1e3, 3),
            **(self._refresh_lock.figures() if self._refresh_lock else {}),
        }

    def _echo_own(self, found: Detections, detect_s: float) -> None:
        """So that a bag holds every camera's points."""
        own = self._cameras and found.camera in self._cameras.names
        if own and self._echo and self._echo.heard:
            self._echo.publish(messages.shapes_message(found, detect_s))
