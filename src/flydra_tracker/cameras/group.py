"""Runs cameras, for whatever wants their images."""

import threading
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Self

from flydra_tracker.cameras.crop import Pair
from flydra_tracker.cameras.drivers import RosOpener, open_camera
from flydra_tracker.cameras.movie_trigger import MovieTrigger
from flydra_tracker.cameras.source import CameraLost, CameraSource, Grab
from flydra_tracker.sync import FrameNumberer, TriggerBox
from flydra_tracker.sync.clocks import Timing
from flydra_tracker.sync.losses import LASTING_S, LONGEST_PAUSE_S
from freemovr.errors import SetupError
from freemovr.plumbing.throttle import Throttle
from freemovr.recording import Log
from freemovr.rig.cameras import CamerasSettings

REOPEN_EVERY_S = 0.5
_READ_S = 0.1
_FIRST_IMAGES_S = 0.1
_DRAIN_S = 0.2


class CameraGroup:
    """Use it in a `with` block. `deliver(name, grab)` runs on the thread that got the image."""

    def __init__(
        self,
        settings: CamerasSettings,
        sizes_px: Mapping[str, Pair | None],
        deliver: Callable[[str, Grab], object],
        numberer: FrameNumberer | None = None,
        *,
        with_box: bool = True,
        log: Log | None = None,
        open_ros: RosOpener | None = None,
        now: Callable[[], float] = time.time,
        hurry: Callable[[], object] = lambda: None,
    ) -> None:
        """It opens the cameras of `sizes_px`, which gives their calibrated sizes, if any.

        They are fired as the rig says, and the `numberer` is told what it must know of that.
        Without one they run free, which will do for a still scene.
        """
        self.names = tuple(sizes_px)
        self._settings, self._sizes_px, self._numberer = settings, sizes_px, numberer
        self._deliver, self._log, self._open_ros = deliver, log or Log(), open_ros
        self._now, self._hurry = now, hurry
        self._devices = settings.resolve(list(dict.fromkeys([*sizes_px, *settings.devices])))
        self._port = settings.sync.port if numberer and with_box else None
        self._box: TriggerBox | None = None
        self._movie_trigger = MovieTrigger(now, settings.frame_rate_hz)
        self._throttle = Throttle(longest_s=LONGEST_PAUSE_S)
        self._sources: dict[str, CameraSource] = {}
        self._threads: list[threading.Thread] = []
        self._first_images: dict[str, Timing] = {}
        self._all_began, self._closing = threading.Event(), threading.Event()
        self._failure: Exception | None = None
        self._have_worked: set[str] = set()
        self.failed_at_once = False
        """Whether the error that `check` raises came before its camera had delivered an image."""
        self._mode = settings.sync.mode if numberer else "free"
        self._starting = self._mode == "ptp"
        self._views: dict[str, Mapping[str, object]] = {}
        self.notes: list[str] = []
        """Warnings about how the cameras were set up. They are in the log too."""

    def __enter__(self) -> Self:
        """Opens every camera, or raises and leaves none open."""
        try:
            if self._port and self._numberer:
                rate_hz = self._settings.frame_rate_hz
                self._box = TriggerBox(self._port, rate_hz, log=self._log, now=self._now)
                self._numberer.follow(self._box)
            for name in self.names:
                self._open(name)
            for name in self.names:
                self._sources[name].start()
                run = partial(self._guarded, self._read, name)
                self._threads.append(threading.Thread(target=run, name=name, daemon=True))
                self._threads[-1].start()
            self._starting = False
            if self._box:
                time.sleep(_DRAIN_S)  # images from before the box was stopped are still on the way
                self._box.start()
        except BaseException:
            self.close()
            raise
        return self

    def close(self) -> None:
        self._closing.set()
        for thread in self._threads:
            thread.join()
        for name in list(self._sources):
            self._close_source(name)
        if self._box:
            self._box.close()
            self._box = None

    def __exit__(self, *exception: object) -> None:
        self.close()

    def check(self) -> None:
        """Raises the error that stopped a camera, if any has."""
        if self._failure:
            raise self._failure

    @property
    def running(self) -> bool:
        """False once every movie has ended, or every camera has failed."""
        return any(thread.is_alive() for thread in self._threads)

    @property
    def trigger(self) -> TriggerBox | MovieTrigger | None:
        """Once started: what fires every camera of the rig, if its period can be trimmed."""
        everyone = self._numberer.names if self._numberer else self.names
        movies = all(n in self.names and self._devices[n].driver == "movie" for n in everyone)
        return self._box or (self._movie_trigger if movies else None)

    def _open(self, name: str) -> None:
        self._sources[name] = source = open_camera(
            name,
            self._devices[name],
            frame_rate_hz=self._settings.frame_rate_hz,
            mode=self._mode,
            size_px=self._sizes_px[name],
            trigger=self._movie_trigger,
            open_ros=self._open_ros,
        )
        before = self._views.setdefault(name, source.view)
        changed = [f"{k} is {v}, not {before[k]}" for k, v in source.view.items() if v != before[k]]
        if changed:
            raise SetupError(
                f"Its calibration no longer holds, since {' and '.join(changed)}. Give these in "
                "the rig file, under region_px or features, so that they outlast a loss of power."
            )
        for note in source.notes:
            if note not in self.notes:
                self.notes.append(note)
                self._log.add_event(self._now(), "cameras", "warning", note)
        source.push_to(partial(self._guarded, self._take, name))

    def _close_source(self, name: str) -> None:
        source = self._sources.pop(name)
        if self._numberer:
            self._numberer.counts[name]["dropped"] += source.dropped
        source.close()

    def _guarded(self, work: Callable[..., None], name: str, *given: Grab) -> None:
        try:
            work(name, *given)
        except EOFError as end:
            message = " ".join([f"The movie of {name!r} ended.", *end.args])
            self._log.add_event(self._now(), "cameras", "info", message)
        except Exception as error:  # raised again by `check`
            if not self._failure:
                self.failed_at_once, self._failure = name not in self._have_worked, error
                self._log.add_event(self._now(), "cameras", "error", f"{name!r} stopped: {error}")

    def _read(self, name: str) -> None:
        while not self._closing.is_set():
            try:
                if grab := self._sources[name].read(_READ_S):
                    self._take(name, grab)
            except CameraLost as error:
                self._reopen(name, error)

    def _take(self, name: str, grab: Grab) -> None:
        if self._starting and grab.timing.device_s:
            return  # it fires itself, and others have yet to lock to PTP
        if grab.due_at_s is None:  # a movie is decoded ahead, in no hurry
            self._hurry()
        if not self._all_began.is_set() and grab.image is not None:
            self._agree_on_frame_zero(name, grab.timing)
        self._deliver(name, grab)
        if grab.image is not None:
            self._have_worked.add(name)

    def _agree_on_frame_zero(self, name: str, timing: Timing) -> None:
        """Waits a moment for the others' first images, so that no race between threads decides."""
        if self._numberer and self._numberer.needs_beginning:
            self._first_images[name] = timing
            if len(self._first_images) < len(self.names):
                self._all_began.wait(_FIRST_IMAGES_S)
            self._numberer.begin(list(self._first_images.items()))
        self._all_began.set()

    def _reopen(self, name: str, error: CameraLost) -> None:
        said, lost_at_s, hindrance = False, time.monotonic(), ""
        while True:
            at_s = time.monotonic()
            if not said and (
                said := self._throttle.allows(name, at_s) or at_s - lost_at_s > LASTING_S
            ):
                message = f"Camera {name!r} is lost, and will rejoin when it is back. {error}"
                self._log.add_event(self._now(), "cameras", "warning", message)
            if name in self._sources:  # after the warning, since it may wait for an answer
                self._close_source(name)
            if self._closing.wait(REOPEN_EVERY_S):
                return
            if self._numberer:
                self._numberer.reopened(name)
            try:
                self._open(name)
                self._sources[name].start()
                break
            except SetupError as again:
                if not isinstance(again, CameraLost) and hindrance != (hindrance := str(again)):
                    message = f"Camera {name!r} is back, but cannot rejoin. {again}"
                    self._log.add_event(self._now(), "cameras", "warning", message)
        if said:
            self._log.add_event(self._now(), "cameras", "info", f"Camera {name!r} is open again.")
