"""The one path from image to pose, for a rig, a simulation and files alike.

A frame's wait begins once half its cameras have reported. It lasts as long as the missing camera
has needed in 98% of its last 256 images, with a margin, and is `max_wait_s` until that is known.
A late image is tracked in afterwards, unless that would take over a quarter of a period.

`published_s` is the end of the last write to a subscriber, less any time in which a reader other
than a display had the sender's core.
"""

import math
import os
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from flydra_tracker import _native
from flydra_tracker._native import Fate
from flydra_tracker.cameras.crop import require_size
from flydra_tracker.cameras.source import Grab
from flydra_tracker.detector import Detector, Found
from flydra_tracker.finding import Detectors, FinderDetector
from flydra_tracker.sync import FrameNumberer
from flydra_tracker.sync.losses import LossWatch
from flydra_tracker.tracker import Tracker
from freemovr.arrays import Image, Records
from freemovr.formats.bundles import Bundle, StampWatch
from freemovr.observations import Detections, Tracks, blank_points
from freemovr.plumbing.clocks import read_both
from freemovr.recording import Log

if TYPE_CHECKING:
    from freemovr.video.saver import VideoSaver

_SET_BACK_S = 5.0
_LEAST_BATCH_S = 0.005
_LULL = 0.4
"""How far into a period the slow work is done, so that it holds up neither frame."""


class LoopResult(NamedTuple):
    """A frame. Or one image, which came late or is not to be bundled."""

    bundle: Bundle
    framed: bool
    detect_s: list[float]
    """For each of the bundle's images."""
    tracks: Tracks | None
    track_s: float
    closed_s: float
    published_s: float
    """When its sending had ended. NaN if it was not sent, since a newer frame was waiting."""

    @property
    def images(self) -> list[tuple[Detections, float]]:
        return list(zip(self.bundle.detections, self.detect_s, strict=True))


@dataclass(slots=True)
class _Parcel:
    """What the native loop carries along with an image, and gives back."""

    camera: str
    frame: int
    exposure_s: float
    received_s: float
    clock: str
    shown: Image | None = None
    detector: Detector | FinderDetector | None = None
    found: Found | None = None
    detect_s: float | None = None
    warnings: list[str] = field(default_factory=list)
    failure: BaseException | None = None
    taken: Detections | None = None
    tracked: Sequence[int] = ()
    """Which of its blobs are animals. Only for crops."""

    def detections(self, found: Found) -> Detections:
        stamps = (self.frame, self.exposure_s, self.received_s, self.clock)
        return Detections(self.camera, *stamps, *found)

    def examine(self, image: Image, arrays: tuple[Any, ...]) -> Found | None:
        """The only Python on the loop's threads: a Finder, or the settling of a new background."""
        assert self.detector
        try:
            if isinstance(self.detector, Detector):
                self.found = self.detector.settle(image, Found(*arrays))
            else:
                self.found = self.detector.find(image)
            self.warnings = self.detector.take_warnings()
        except BaseException as error:
            self.failure = error
        return self.found


class FrameLoop:
    """Any thread may put images in. One thread takes what comes of them, and should do so soon.

    A live loop works on threads of its own, between `start` and `close`. Any other works in the
    thread that puts an image, and tells the time by the images' arrivals.
    """

    def __init__(
        self,
        numberer: FrameNumberer,
        detectors: Detectors,
        clock: str,
        log: Log,
        *,
        max_wait_s: float | None = None,
        tracker: Tracker | None = None,
        live: bool = False,
        patient: bool = False,
        now: Callable[[], float] = time.time,
    ) -> None:
        """Without `max_wait_s` nothing is bundled. If `patient`, results do not depend on speed."""
        self.numberer, self._detectors, self._tracker = numberer, detectors, tracker
        self._clock, self._log, self._live, self._now = clock, log, live, now
        self._period_s, free = 1 / numberer.frame_rate_hz, numberer.mode == "free"
        # Free-running cameras expose one frame's images up to a period and a half apart.
        self._wait_s = max_wait_s and max_wait_s + 1.5 * self._period_s * free
        self._indices = {name: index for index, name in enumerate(numberer.names)}
        self.sizes_px = {name: each.watched.shape[::-1] for name, each in detectors.items()}
        """Of the cameras whose images it takes."""
        own = map(detectors.get, numberer.names)
        self._native = _native.Loop(
            detectors=[each.native if isinstance(each, Detector) else None for each in own],
            tracker=tracker.native if tracker else None,
            names=numberer.names,
            period_s=self._period_s,
            max_wait_s=self._wait_s,
            patient=patient,
            live=live,
        )
        self._threads: list[threading.Thread] = []
        self._stamps = StampWatch(numberer.frame_rate_hz, free_running=free)
        self._losses, self._latest = LossWatch(log), dict[str, tuple[Image, Detections]]()
        self._data_s, self._set_back_s, self._data_lock = -math.inf, 0.0, threading.Lock()
        self._closed_at_s, self._failures = 0.0, list[Exception]()
        self.ahead_of_rig_s: Callable[[], float | None] = lambda: 0.0
        """How far this computer's clock is ahead. Until that is known, images are passed over."""
        self.heard_at_s = -math.inf
        """When an image last came, on the monotonic clock."""
        self.video: VideoSaver | None = None
        """Set before the first image, it gets them all from `take`, even the skipped ones."""
        self._filmed = {name: deque[_Parcel]() for name in detectors}

    def start(self, hurry: Callable[[], object] = lambda: None) -> None:
        """Each of a live loop's threads calls `hurry` first."""

        def serve() -> None:
            try:
                hurry()
                self._native.serve()
            except Exception as error:
                self._failures.append(error)

        # A Finder may be waiting for a graphics card, and not for a core.
        finds = any(isinstance(each, FinderDetector) for each in self._detectors.values())
        cores = math.inf if finds else max(len(os.sched_getaffinity(0)), 2)
        for _ in range(int(min(len(self._detectors) or 1, cores)) * self._live):
            self._threads.append(threading.Thread(target=serve, name="loop", daemon=True))
            self._threads[-1].start()

    def close(self) -> None:
        """Finishes the images in hand. Call `take` once more."""
        self._native.stop()
        while self._threads:
            self._threads.pop().join()
        self.flush()

    def flush(self) -> None:
        """Closes every frame that still waits."""
        self._native.flush()

    def connect(self, socket: int, turn: int = 0) -> None:
        """Sends it the tracks from now on, or unbundled blobs, as ROS messages. Turn 0 is first."""
        self._native.connect(socket, turn)

    def put(self, name: str, grab: Grab) -> None:
        if grab.image is None:
            self.numberer.counts[name]["failed"] += 1
            return
        require_size(name, grab.image, self.sizes_px[name])
        numbered, ahead_s = self.numberer.number(name, grab.timing), self.ahead_of_rig_s()
        if numbered and ahead_s is not None:
            frame, exposure_s = numbered
            exposure_s -= ahead_s * (self.numberer.mode != "ptp")
            stamps = (frame, exposure_s, grab.timing.received_s - ahead_s, self._clock)
            # Files are not watched, and their frames may wait too long for images to be kept.
            shown = grab.image if self._live or self._tracker else None
            parcel = _Parcel(name, *stamps, shown, self._detectors[name])
            if self.video:
                self._filmed[name].append(parcel)
            self._put(parcel, grab.image, grab.due_at_s)

    def put_found(self, image: Detections, detect_s: float) -> None:
        """Blobs from another computer, or from a bag."""
        timing = self.numberer.timing_of(image, self._now())
        if numbered := self.numberer.number(image.camera, timing):
            found = Found(image.points, image.shapes, image.outlines, image.keypoints)
            stamps = (*numbered, image.received_s, image.clock)
            self._put(_Parcel(image.camera, *stamps, found=found, detect_s=detect_s), None, None)

    def put_frame(
        self,
        frame: int,
        exposure_s: float,
        received_s: float,
        counts: Sequence[int],
        points: Records,
        shapes: Records,
    ) -> None:
        """Every camera's blobs at once, already numbered, as in a row of a FrameBlock.

        It is the only input of a loop that is not live. Call `advance`, and then `take_frames`.
        """
        stamps = frame, exposure_s, received_s, self.advance(received_s)
        self._native.put_frame(*stamps, counts, points, shapes)

    def take_frames(self) -> list[tuple[Tracks, float, int, float, float]]:
        """Each one's tracks, arrival and count of images, and `closed_s` and `track_s`."""
        assert self._tracker
        taken: list[Any] = []
        for frame, exposure_s, rows, *rest in self._native.take_frames():
            self._tracker.check_health(frame, exposure_s)
            taken.append((Tracks(frame, exposure_s, self._clock, *rows), *rest))
        return taken

    def _put(self, parcel: _Parcel, image: Image | None, due_at_s: float | None) -> None:
        self.heard_at_s = at_s = time.monotonic()
        due_at_s = (due_at_s or at_s) if self._live else self.advance(parcel.received_s)
        stamps = (parcel.frame, parcel.exposure_s, parcel.received_s, parcel.clock, due_at_s)
        self._native.put(parcel, self._indices[parcel.camera], *stamps, image, parcel.found)
        if not self._live:
            self._native.advance(due_at_s)

    def advance(self, time_s: float) -> float:
        """Tells the time to a loop that is not live. Returns it on the loop's own clock."""
        with self._data_lock:
            # It may go back a long way, or one stamp from the future would stop it for good.
            if self._data_s - time_s > _SET_BACK_S:
                self._set_back_s, self._data_s = self._set_back_s + self._data_s - time_s, time_s
            self._data_s = max(self._data_s, time_s)
            at_s = self._data_s + self._set_back_s
        self._native.advance(at_s)
        return at_s

    def wait(self, timeout_s: float, *, prompt: bool) -> None:
        """Until there is something to take. If not `prompt`, until a lull between frames."""
        if prompt or not self._live:
            self._native.wait(timeout_s)
            return
        since_s = time.monotonic() + _LEAST_BATCH_S - self._closed_at_s
        lull_s = _LEAST_BATCH_S + (_LULL * self._period_s - since_s) % self._period_s
        time.sleep(min(lull_s, timeout_s))

    def take(self) -> list[LoopResult]:
        """Also logs whatever the user should hear of. Raises the error of a Finder."""
        if self._failures:
            raise self._failures[0]
        now_s, at_s = read_both(self._now)
        outcomes, sent_ahead_s = [], now_s - at_s
        ahead_s = sent_ahead_s if self._live else -self._set_back_s
        for result in self._native.take():
            fate, images, frame, exposure_s, rows, closed_at_s, sent_at_s, track_s = result
            parcel = images[0][0]
            if parcel.failure:
                raise parcel.failure
            if fate in (Fate.SKIPPED, Fate.AMENDED):
                count = "dropped" if fate == Fate.SKIPPED else "amended"
                self.numberer.counts[parcel.camera][count] += 1
            if fate == Fate.SKIPPED:
                parcel.taken = parcel.detections(Found(blank_points(0)))
                continue
            detections, detect_s = zip(*(self._unpack(*image) for image in images), strict=True)
            bundle, tracks = Bundle(frame, exposure_s, list(detections)), None
            if framed := fate == Fate.FRAMED:
                self._closed_at_s = closed_at_s
                for complaint in self._stamps.check(bundle):
                    self._log.add_event(exposure_s, "sync", "warning", complaint)
                if self._tracker:
                    tracks = Tracks(frame, exposure_s, parcel.clock, *rows)
                    self._tracker.check_health(frame, exposure_s)
                    if self.video and self.video.crops:
                        self._mark_tracked(tracks, [image[0] for image in images])
            times_s = (track_s, closed_at_s + ahead_s, sent_at_s + sent_ahead_s)
            outcomes.append(LoopResult(bundle, framed, list(detect_s), tracks, *times_s))
        if self.video:
            self._save(self.video)
        return outcomes

    def _mark_tracked(self, tracks: Tracks, parcels: list[_Parcel]) -> None:
        used = tracks.associations.tolist()
        for parcel in parcels:
            own = self._indices[parcel.camera]
            parcel.tracked = [point for _, camera, point, _ in used if camera == own]

    def _save(self, video: "VideoSaver") -> None:
        """In the order in which they came, which a late or skipped image's result does not keep."""
        for parcels in self._filmed.values():
            while parcels and (found := parcels[0].taken):
                parcel = parcels.popleft()
                assert parcel.shown is not None
                video.put(parcel.shown, found, parcel.tracked)
        video.tend()

    def _unpack(
        self,
        parcel: _Parcel,
        arrays: tuple[Any, ...],
        condition: _native.SceneCondition,
        took_s: float,
    ) -> tuple[Detections, float]:
        found, name = parcel.found or Found(*arrays), parcel.camera
        parcel.taken = image = parcel.detections(found)
        if isinstance(parcel.detector, Detector):
            parcel.detector.watch(found.points, condition)
            parcel.warnings += parcel.detector.take_warnings()
        for advice in parcel.warnings:
            message = f"Camera {name!r}, frame {parcel.frame}: {advice}"
            self._log.add_event(parcel.exposure_s, "cameras", "warning", message)
        if parcel.shown is not None:
            self._latest[name] = parcel.shown, image
        return image, took_s if parcel.detect_s is None else parcel.detect_s

    def warn_of_losses(self, time_s: float) -> None:
        """For a run that someone may be watching. Call it now and then."""
        at_s = time.monotonic() if self._live else self._data_s + self._set_back_s
        for name, record in zip(self.numberer.names, self._native.attendance(), strict=True):
            self._losses.check_images(name, self.numberer.counts[name], time_s, at_s)
            self._losses.check_presence(name, record, self._wait_s or 0.0, time_s, at_s)

    @property
    def counts(self) -> dict[str, Counter[str]]:
        """By camera, the numberer's; and images `used` or `late`, and frames it was `missing`."""
        records = zip(self.numberer.counts.items(), self._native.attendance(), strict=True)
        return {
            name: Counter(dict(own)) + Counter(used=met.used, late=met.late, missing=met.missing)
            for (name, own), met in records
        }

    def latest(self, name: str) -> tuple[Image, Detections] | None:
        """The camera's newest image and its blobs, for showing. Do not change them."""
        return self._latest.get(name)
