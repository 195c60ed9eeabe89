"""Runs one computer's cameras, each on its own thread."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Self

from flydra_tracker.cameras.drivers import RosOpener, open_camera
from flydra_tracker.cameras.pipeline import Pipeline
from flydra_tracker.cameras.playback import Playback
from flydra_tracker.cameras.source import CameraLost, CameraSource, Grab
from flydra_tracker.sync import FrameNumberer, TriggerBox, log_losses
from flydra_tracker.sync.clocks import Timing
from freemovr.arrays import Image
from freemovr.camera import CameraSystem
from freemovr.errors import SetupError
from freemovr.observations import WALL_CLOCK, Detections
from freemovr.plugins import Plugins
from freemovr.recording import Log
from freemovr.rig.cameras import CamerasSettings
from freemovr.rig.tracking import DetectorSettings

REOPEN_EVERY_S = 0.5
_READ_S = 0.1
_FIRST_IMAGES_S = 0.1
_DRAIN_S = 0.2


class CameraGroup:
    """Use it in a `with` block. `deliver(detections, detect_s)` runs on the camera's thread."""

    def __init__(
        self,
        settings: CamerasSettings,
        cameras: CameraSystem,
        detector: DetectorSettings,
        deliver: Callable[[Detections, float], object],
        *,
        computer: str | None = None,
        log: Log | None = None,
        open_ros: RosOpener | None = None,
        origin_s: float | None = None,
        clock: str = WALL_CLOCK,
        now: Callable[[], float] = time.time,
        plugins: Plugins | None = None,
    ) -> None:
        """`computer` is None on the tracker's. `origin_s` is the time of frame 0."""
        self._settings, self._cameras, self._detector = settings, cameras, detector
        self._deliver, self._log, self._open_ros = deliver, log or Log(), open_ros
        self._origin_s, self._clock, self._now = origin_s, clock, now
        self._plugins = plugins
        self._devices = settings.resolve(cameras.names)
        self.names = tuple(n for n, device in self._devices.items() if device.computer == computer)
        """The cameras on this computer."""
        self._port = settings.sync.port if computer is None else None
        self._box: TriggerBox | None = None
        self._playback = Playback(now, settings.frame_rate_hz)
        self._numberer = self._make_numberer()
        self._sources: dict[str, CameraSource] = {}
        self._threads: list[threading.Thread] = []
        self._latest: dict[str, tuple[Image, Detections]] = {}
        self._first_images: dict[str, Timing] = {}
        self._all_began, self._closing = threading.Event(), threading.Event()
        self._failure: Exception | None = None

    def _make_numberer(self) -> FrameNumberer:
        return FrameNumberer(
            {name: device.delay_s for name, device in self._devices.items()},
            self._settings.frame_rate_hz,
            self._settings.sync.mode,
            origin_s=self._origin_s,
            box=self._box,
            log=self._log,
        )

    def start(self) -> None:
        """Opens every camera, or raises and leaves none open."""
        try:
            if self._port:
                rate_hz = self._settings.frame_rate_hz
                self._box = TriggerBox(self._port, rate_hz, log=self._log, now=self._now)
                self._numberer = self._make_numberer()
            pipelines = [
                Pipeline(
                    name,
                    self._size_px(name),
                    self._detector,
                    self._numberer,
                    self._clock,
                    self._log,
                    plugins=self._plugins,
                    period_s=1 / self._settings.frame_rate_hz,
                )
                for name in self.names
            ]
            for name in self.names:  # now, so that no image waits while a Finder loads
                self._sources[name] = self._open(name)
            for pipeline in pipelines:
                thread = threading.Thread(
                    target=self._run, args=(pipeline,), name=f"camera {pipeline.name}", daemon=True
                )
                thread.start()
                self._threads.append(thread)
            if self._box:
                time.sleep(_DRAIN_S)  # images from before the box was stopped are still on the way
                self._box.start()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._closing.set()
        for thread in self._threads:
            thread.join()
        for name in list(self._sources):
            self._close_source(name)
        log_losses(self._log, self._now(), self.counts)
        if self._box:
            self._box.close()
            self._box = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def check(self) -> None:
        """Raises the error that stopped a camera's thread, if any has."""
        if self._failure:
            raise self._failure

    @property
    def running(self) -> bool:
        """False once every movie has ended, or every camera has failed."""
        return any(thread.is_alive() for thread in self._threads)

    @property
    def trigger(self) -> TriggerBox | Playback | None:
        """Once started: what fires every camera of the rig, if its period can be trimmed."""
        movies = all(d.driver == "movie" and not d.computer for d in self._devices.values())
        return self._box or (self._playback if movies else None)

    @property
    def counts(self) -> dict[str, Counter[str]]:
        """By camera: FrameNumberer's counts, with images `failed` in transit or `dropped` here."""
        dropped = {name: source.dropped for name, source in list(self._sources.items())}
        return {
            name: Counter(dict(counts)) + Counter(dropped=dropped.get(name, 0))
            for name, counts in self._numberer.counts.items()
        }

    def latest(self, name: str) -> tuple[Image, Detections] | None:
        """The camera's newest image and its blobs, for showing. Do not change them."""
        return self._latest.get(name)

    def adopt(self, detections: Detections) -> Detections | None:
        """Gives the rig's frame number to detections from another computer; None for a repeat."""
        if detections.camera not in self._devices:
            return detections
        if self._port:
            timing = Timing(self._now(), counter=detections.frame)
        else:
            timing = Timing(self._now(), detections.exposure_s)
        numbered = self._numberer.number(detections.camera, timing)
        return numbered and replace(detections, frame=numbered[0], exposure_s=numbered[1])

    def _size_px(self, name: str) -> tuple[int, int]:
        return self._cameras[name].width, self._cameras[name].height

    def _open(self, name: str) -> CameraSource:
        return open_camera(
            name,
            self._devices[name],
            frame_rate_hz=self._settings.frame_rate_hz,
            mode=self._settings.sync.mode,
            size_px=self._size_px(name),
            playback=self._playback,
            open_ros=self._open_ros,
        )

    def _close_source(self, name: str) -> None:
        source = self._sources.pop(name)
        self._numberer.counts[name]["dropped"] += source.dropped
        source.close()

    def _run(self, pipeline: Pipeline) -> None:
        name = pipeline.name
        try:
            while not self._closing.is_set():
                try:
                    grab = self._sources[name].read(_READ_S)
                except CameraLost as error:
                    self._reopen(name, error)
                    continue
                if grab:
                    self._agree_on_frame_zero(name, grab)
                    if (result := pipeline.process(grab)) and grab.image is not None:
                        self._deliver(*result)
                        self._latest[name] = (grab.image, result[0])
        except EOFError as end:
            message = " ".join([f"The movie of {name!r} ended.", *end.args])
            self._log.add_event(self._now(), "cameras", "info", message)
        except Exception as error:  # raised again by `check`
            self._failure = self._failure or error
            self._log.add_event(self._now(), "cameras", "error", f"{name!r} stopped: {error}")

    def _agree_on_frame_zero(self, name: str, grab: Grab) -> None:
        """Waits a moment for the others' first images, so that no race between threads decides."""
        if self._all_began.is_set() or grab.image is None:
            return
        if self._origin_s is None and self._settings.sync.mode != "triggerbox":
            self._first_images[name] = grab.timing
            if len(self._first_images) < len(self.names):
                self._all_began.wait(_FIRST_IMAGES_S)
            self._numberer.begin(list(self._first_images.items()))
        self._all_began.set()

    def _reopen(self, name: str, error: CameraLost) -> None:
        message = f"Camera {name!r} is lost, and will rejoin when it is back. {error}"
        self._log.add_event(self._now(), "cameras", "warning", message)
        self._close_source(name)
        while not self._closing.wait(REOPEN_EVERY_S):
            try:
                self._sources[name] = self._open(name)
            except SetupError:
                continue
            self._numberer.reopened(name)
            self._log.add_event(self._now(), "cameras", "info", f"Camera {name!r} is open again.")
            return
