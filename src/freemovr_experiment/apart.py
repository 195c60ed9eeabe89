"""Runs a world's code in a child process, where it cannot hold up a trial or the heartbeat."""

import os
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any

from freemovr import Log
from freemovr.tables.log import Level, Rows
from freemovr.tables.table import Table

PATIENCE_S = 3.0
_MAX_WAITING = 2000
_ROWS_AT_ONCE = 200
"""Taking in a whole crowd would keep Python's lock from the parent's main thread."""
_NICENESS = 5


class Apart:
    """A child makes `make(log, *arguments)`, and runs the methods that `call` names, in order."""

    def __init__(self, log: Log, make: Callable[..., object], *arguments: object) -> None:
        self._log, self._sent, self._done = log, 0, 0
        self._pipe, theirs = Pipe()
        code = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import serve; serve()"
        with theirs:
            self._child = subprocess.Popen(
                [sys.executable, "-c", code, str(theirs.fileno()), *sys.path],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                process_group=0,  # Ctrl-C is for its parent
            )
        self._outbox: queue.SimpleQueue[object] = queue.SimpleQueue()
        self._outbox.put((make, arguments))
        self._threads = [threading.Thread(target=f, daemon=True) for f in (self._send, self._take)]
        for thread in self._threads:
            thread.start()

    def call(self, method: str, *arguments: object) -> bool:
        """Never waits. False if the child is too far behind, or has died."""
        if self._sent - self._done >= _MAX_WAITING or not self._alive:
            return False
        self._sent += 1
        self._outbox.put((method, arguments))
        return True

    def close(self, beat: Callable[[], object]) -> bool:
        """Calls `beat` while it waits for the child, and ends it. False if calls were left."""
        end_s = time.monotonic() + PATIENCE_S
        while self._done < self._sent and self._alive and time.monotonic() < end_s:
            beat()
            time.sleep(0.01)
        with suppress(ProcessLookupError):
            os.killpg(self._child.pid, signal.SIGKILL)
        self._child.wait()
        self._outbox.put(None)
        for thread in self._threads:
            thread.join()
        self._pipe.close()
        return self._done == self._sent

    @property
    def _alive(self) -> bool:
        return all(thread.is_alive() for thread in self._threads)

    def _send(self) -> None:
        with suppress(OSError):
            while message := self._outbox.get():
                self._pipe.send(message)

    def _take(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                if message := self._pipe.recv():
                    getattr(self._log, message[0])(*message[1:])
                else:
                    self._done += 1


class _ParentsLog(Log):
    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe

    def add(self, table: Table, rows: Rows) -> None:
        left = iter(rows)
        while piece := list(islice(left, _ROWS_AT_ONCE)):
            self._pipe.send(("add", table, piece))

    def add_event(self, time_s: float, source: str, level: Level, message: str) -> None:
        self._pipe.send(("add_event", time_s, source, level, message))


def serve() -> None:
    os.nice(_NICENESS)
    pipe = Connection(int(sys.argv[1]))
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def listen() -> None:
        """So that it ends with its parent, even while a world hangs."""
        try:
            while True:
                inbox.put(pipe.recv())
        finally:
            os._exit(0)

    make, arguments = pipe.recv()
    threading.Thread(target=listen, daemon=True).start()
    made = make(_ParentsLog(pipe), *arguments)
    while True:
        method, arguments = inbox.get()
        getattr(made, method)(*arguments)
        pipe.send(None)
