"""The process that encodes and writes. It ends, with its files closed, when its parent has.

A thread would not do: at a low priority it could be kept waiting with Python's lock in hand.
"""

import errno
import mmap
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import av

from freemovr.arrays import Image
from freemovr.video.files import VideoFile
from freemovr.video.orders import Order, Receipt, Task, slots_in

_NICENESS = 10
_FILE_BYTES = 2**16
"""More than a file's beginning and end, or a row, can add to a picture."""


class _Reel:
    """One camera's files, one after another."""

    def __init__(self, order: Order, camera: str, slots: Image) -> None:
        self._order, self._camera, self._slots = order, camera, slots
        self._file: VideoFile | None = None

    def carry_out(self, tasks: list[Task]) -> Receipt:
        begun, done = list[tuple[float, Path]](), 0
        try:
            self._require_room(sum(task is not None for task in tasks))
            for task in tasks:
                if task is None:
                    self.end_file()
                else:
                    self._write(*task, begun)
                done += 1
            if self._file:
                self._file.sync_if_due()
        except (OSError, av.FFmpegError) as error:
            with suppress(OSError, av.FFmpegError):
                self.end_file()
            full = error.errno in (errno.ENOSPC, errno.EDQUOT)
            return Receipt(begun, done, "full" if full else "failed", str(error))
        return Receipt(begun, done)

    def _require_room(self, pictures: int) -> None:
        order = self._order
        if pictures:
            order.folder.mkdir(parents=True, exist_ok=True)
            disk = os.statvfs(order.folder)
            # Once it has stopped, it starts again only with more room than it would just use up.
            margin = pictures * self._slots[0].nbytes if self._file else self._slots.nbytes // 4
            if disk.f_bavail * disk.f_frsize < order.kept_bytes + margin + _FILE_BYTES:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def _write(self, slot: int, row: tuple[Any, ...], begun: list[tuple[float, Path]]) -> None:
        order, exposure_s = self._order, row[1]
        if not (self._file and self._file.has_room_for(exposure_s)):
            self.end_file()
            kind = (order.layouts[self._camera], order.quality, order.rate_hz)
            self._file = VideoFile(order.folder, self._camera, exposure_s, *kind)
            begun.append((exposure_s, self._file.path))
        self._file.write(self._slots[slot], row)

    def end_file(self) -> None:
        file, self._file = self._file, None
        if file:
            file.close()


def _give_way() -> None:
    os.nice(_NICENESS)
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    with suppress(OSError):  # where Linux shares the cores by session, only this niceness counts
        Path("/proc/self/autogroup").write_text(str(_NICENESS))


def serve() -> None:
    """Its arguments are the descriptors of the connection and of the shared memory."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # they are for its parent
        signal.signal(number, signal.SIG_IGN)
    parent, memory = Connection(int(sys.argv[1])), mmap.mmap(int(sys.argv[2]), 0)
    reels: dict[str, _Reel] = {}
    with suppress(EOFError, ConnectionError):
        order: Order = parent.recv()
        reels = {name: _Reel(order, name, own) for name, own in slots_in(memory, order).items()}
        if order.yielding:
            _give_way()
        parent.send({})
        with ThreadPoolExecutor(min(len(reels), len(os.sched_getaffinity(0)))) as threads:
            while True:
                batch: dict[str, list[Task]] = parent.recv()
                receipts = threads.map(_Reel.carry_out, map(reels.get, batch), batch.values())
                parent.send(dict(zip(batch, receipts, strict=True)))
    for reel in reels.values():
        reel.carry_out([None])
