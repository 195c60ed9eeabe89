"""Chooses the images to save, and hands them to the encoder without ever waiting for it."""

import math
import mmap
import os
import socket
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

from freemovr.arrays import Image
from freemovr.errors import SetupError
from freemovr.observations import Detections
from freemovr.recording import Log
from freemovr.rig import Rig
from freemovr.tables.video_tables import VIDEO_FILES, VIDEO_FOLDER
from freemovr.video import needs
from freemovr.video.crops import Cropper
from freemovr.video.drops import Drops
from freemovr.video.orders import Order, Receipt, slots_in
from freemovr.video.ring import Picture, Ring
from freemovr.world_state import NO_FRAME, NO_TRIAL

TRIAL_MARGIN_S = 0.2
"""Saved before and after a trial, whose first frame was exposed before it began."""
CLOSING_PATIENCE_S = 3.0
_BATCH_S, _MOST_IN_BATCH, _MOST_BATCHES = 0.25, 200, 2
"""So that slots come back soon, and what is on its way fits in the connection's buffer."""
_RESTART_EVERY_S = 5.0
_NUDGE_AFTER_S = 0.6
_WAIT_S = 0.05

_Batch = dict[str, list[Picture | None]]


class VideoSaver:
    """One thread calls `put` for each image, `tend` after them, and lastly `close`.

    Any thread may call `clip` and `note_trial`. Times are on the rig's clock.
    """

    def __init__(
        self,
        rig: Rig,
        cameras: Sequence[str],
        folder: Path,
        log: Log,
        *,
        kept_bytes: int,
        computer: str = "",
        patient: Callable[[], bool] | None = None,
    ) -> None:
        """It leaves `kept_bytes` of the disk free. On another `computer` frames have no numbers.

        For a simulation, it waits for the encoder in place of dropping, while `patient` says so.
        """
        self._log, self._computer, self._patient = log, computer, patient
        self._mode, rate_hz = rig.video.save, rig.steady_frame_rate_hz
        layouts = {name: needs.layout_of(rig, name) for name in cameras}
        slots = needs.buffer_images(rig)
        kind = (rig.video.quality, rate_hz, kept_bytes, patient is None)
        self._order = Order(folder.absolute(), layouts, slots, *kind)
        self._memory = os.memfd_create("video")
        os.ftruncate(self._memory, slots * sum(layout.pixels for layout in layouts.values()))
        # On a rig it is all taken now, so that the run neither waits for it nor runs out.
        memory = mmap.mmap(self._memory, 0, mmap.MAP_SHARED | mmap.MAP_POPULATE * (not patient))
        self.drops = Drops(log, folder)
        self._rings = {
            name: Ring(own, needs.held_images(rig), partial(self._drop, name, "slow", ""))
            for name, own in slots_in(memory, self._order).items()
        }
        self._croppers = {
            name: Cropper(layout, rig.camera_system[name].size_px)
            for name, layout in layouts.items()
            if layout.crops
        }
        self.crops = bool(self._croppers)
        self._batch = max(min(round(_BATCH_S * rate_hz), _MOST_IN_BATCH // len(cameras)), 1)
        self._asked: deque[tuple[float, float, bool]] = deque()
        self._spans_s = [(-math.inf, math.inf)] if self._mode == "all" else []
        self._trial_since_s, self._in_trial, self._newest_s = math.inf, False, -math.inf
        self._sent: deque[_Batch] = deque()
        self._nudge_at_s = math.inf
        self.waiting = threading.Lock()
        """Held while a patient saver waits. Whoever makes the images should wait for it too."""
        self._start_encoder()
        while self._sent and self._encoder:
            self._collect(_WAIT_S)
        if not self._encoder:
            raise SetupError("The video's encoder did not start. See the message above.")

    def clip(self, start_s: float, end_s: float) -> None:
        self._asked.append((start_s, end_s, False))

    def note_trial(self, trial: int, time_s: float) -> None:
        """From each world state."""
        if self._mode == "trials" and (trial != NO_TRIAL) != self._in_trial:
            self._in_trial = trial != NO_TRIAL
            if self._in_trial:
                self._asked.append((time_s - TRIAL_MARGIN_S, math.inf, True))
            else:
                self._asked.append((math.inf, time_s + TRIAL_MARGIN_S, True))

    def put(self, image: Image, found: Detections, tracked: Sequence[int] = ()) -> None:
        """It copies what it needs. `tracked` are the blobs that are known to be animals."""
        self._hear()
        ring, cropper = self._rings[found.camera], self._croppers.get(found.camera)
        if self._patient and not ring.has_room:
            self._wait_until(lambda: ring.has_room, self._patient)
        if cropper:
            cropper.follow(_blobs_px(found, tracked))
        slot, corners = ring.claim(), list[int]()
        if slot is not None and cropper:
            corners = cropper.cut(image, ring.slots[slot])
        elif slot is not None:
            np.copyto(ring.slots[slot], image)
        self._newest_s = time_s = found.exposure_s
        wanted = time_s >= self._trial_since_s or any(a <= time_s <= b for a, b in self._spans_s)
        frame = NO_FRAME if self._computer else found.frame
        ring.add((frame, time_s, found.received_s, *corners), slot, wanted=wanted)

    def tend(self) -> None:
        """Call it even while no images come."""
        self._hear()
        self._collect(0)
        self._dispatch()
        if self._encoder and not self._sent and time.monotonic() > self._nudge_at_s:
            self._send({name: [] for name in self._rings})  # it then flushes its last pictures
            self._nudge_at_s = math.inf
        self.drops.log()

    def close(self) -> None:
        """What is not saved within a few seconds is dropped, unless it is a simulation's."""
        deadline_s = time.monotonic() + CLOSING_PATIENCE_S
        self._hear()
        for ring in self._rings.values():
            ring.due.append(None)
        self._wait_until(
            lambda: not (self._sent or any(ring.due for ring in self._rings.values())),
            lambda: time.monotonic() < deadline_s or bool(self._patient and self._patient()),
        )
        self._stop_encoder("slow", "")
        self.drops.log(last=True)
        os.close(self._memory)

    def _hear(self) -> None:
        while self._asked:
            start_s, end_s, of_trial = self._asked.popleft()
            if of_trial:  # its beginning, or else its end
                since_s, self._trial_since_s = self._trial_since_s, start_s
                start_s = min(start_s, since_s)
            for ring in self._rings.values():
                ring.ask_for(start_s, end_s)
            if end_s < math.inf:
                self._add_span(start_s, end_s)

    def _add_span(self, start_s: float, end_s: float) -> None:
        """Merges those that overlap, and forgets those that have passed."""
        apart = []
        for span in self._spans_s:
            if span[0] <= end_s and start_s <= span[1]:
                start_s, end_s = min(start_s, span[0]), max(end_s, span[1])
            elif span[1] > self._newest_s - needs.BACKLOG_S:
                apart.append(span)
        self._spans_s = [*apart, (start_s, end_s)]

    def _wait_until(self, done: Callable[[], bool], may_wait: Callable[[], bool]) -> None:
        with self.waiting:
            while not done() and may_wait():
                self._dispatch()
                self._collect(_WAIT_S)

    def _dispatch(self) -> None:
        rings = self._rings
        while len(self._sent) < _MOST_BATCHES and any(ring.due for ring in rings.values()):
            if not self._encoder:
                if time.monotonic() - self._started_at_s < _RESTART_EVERY_S:
                    self._stop_encoder("failed", "the encoder has died")
                    return
                self._start_encoder()
            batch = {
                name: [ring.due.popleft() for _ in range(min(len(ring.due), self._batch))]
                for name, ring in rings.items()
            }
            self._send(batch)

    def _send(self, batch: _Batch) -> None:
        self._sent.append(batch)
        self._nudge_at_s = time.monotonic() + _NUDGE_AFTER_S
        tasks = {name: [p and (p.slot, p.row) for p in own] for name, own in batch.items()}
        with suppress(ConnectionError):  # `_collect` finds that it has died
            self._connection.send(tasks)

    def _collect(self, timeout_s: float) -> None:
        while self._sent and self._connection.poll(timeout_s):
            try:
                receipts: dict[str, Receipt] = self._connection.recv()
            except (EOFError, ConnectionError):
                self._stop_encoder("failed", "the encoder has died")
                return
            timeout_s = 0
            for name, pictures in self._sent.popleft().items():
                begun, done, reason, detail = receipts[name]
                for time_s, path in begun:
                    place = str(path) if self._computer else f"{VIDEO_FOLDER}/{path.name}"
                    self._log.add(VIDEO_FILES, [(time_s, name, self._computer, place)])
                for picture in filter(None, pictures[:done]):
                    self._rings[name].release(picture)
                if reason and not any(pictures[done:]):
                    self.drops.doubt(name, self._newest_s, detail)
                for picture in filter(None, pictures[done:]):
                    self._drop(name, reason, detail, picture)

    def _drop(self, camera: str, reason: str, detail: str, picture: Picture) -> None:
        self._rings[camera].release(picture)
        self.drops.add(camera, picture.exposure_s, reason, detail)

    def _start_encoder(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            shared = (theirs.fileno(), self._memory)
            code = "from freemovr.video.encoder import serve; serve()"
            self._encoder: subprocess.Popen[bytes] | None = subprocess.Popen(
                [sys.executable, "-P", "-c", code, *map(str, shared)],
                stdin=subprocess.DEVNULL,
                pass_fds=shared,
                start_new_session=True,  # or its work would count against ours, in Linux's shares
            )
        self._connection, self._started_at_s = Connection(ours.detach()), time.monotonic()
        self._connection.send(self._order)
        self._sent.append({})  # it answers once it is ready

    def _stop_encoder(self, reason: str, detail: str) -> None:
        """Drops all that it has not confirmed."""
        if encoder := self._encoder:
            self._encoder = None
            encoder.kill()
            self._connection.close()
            with suppress(subprocess.TimeoutExpired):  # a stalled disk can keep even a killed one
                encoder.wait(_WAIT_S)
        for name, ring in self._rings.items():
            unsaved = [*(p for batch in self._sent for p in batch.get(name, ())), *ring.due]
            ring.due.clear()
            for picture in filter(None, unsaved):
                self._drop(name, reason, detail, picture)
        self._sent.clear()


def _blobs_px(found: Detections, tracked: Sequence[int]) -> Iterator[tuple[float, float]]:
    """The animals, and then the other blobs, which come strongest first."""
    places_px = list(zip(found.points["x"].tolist(), found.points["y"].tolist(), strict=True))
    yield from (places_px[point] for point in tracked)
    yield from places_px
