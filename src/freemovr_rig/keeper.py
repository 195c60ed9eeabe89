"""The one way in which a node comes back: a keeper starts it again when it dies, freezes or hangs.

A keeper needs neither the master nor the network, so losing those restarts nothing.
"""

import mmap
import os
import signal
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from freemovr_rig.processes import ask_to_stop, die_with_parent, is_frozen, wake_without_parent

PARENT_VARIABLE = "FREEMOVR_PARENT"
"""The pid of whoever starts a node, which may be gone by the time that the node could ask."""
SET_UP_PATIENCE_S = 180.0
STOP_PATIENCE_S = 7.0
_FROZEN_PATIENCE_S = 1.5
_INTERRUPT_PATIENCE_S = 0.5
_TICK_S = 0.05
_PAUSES_S = (0.0, 0.0, 0.5, 1.0, 2.0)
"""Before each of several restarts in quick succession."""
_SETTLED_S = 10.0
_HUNG = "hung"
_UNFINISHED = "Its last rows may be lost. Check the disk, and that all outputs are off."
_BEATS, _PATIENCE_S, _HAS_RUN, _SLOT, _IS_LAST = range(5)
_MEMORY_BYTES = 2**20
TOLD_TO_STOP = 3
"""The exit status of a node that stopped on request. Its keeper restarts it, unless asked too."""


class Pulse:
    """Memory that a node shares with its keeper."""

    def __init__(self) -> None:
        self._values = memoryview(mmap.mmap(-1, 40)).cast("d")
        self._slots = [mmap.mmap(-1, _MEMORY_BYTES) for _ in range(2)]
        self.last_end = ""
        """How the previous process ended, if there was one."""

    @property
    def memory(self) -> str:
        slot = self._slots[int(self._values[_SLOT])]
        return slot[: slot.find(b"\0", 0)].decode()

    @memory.setter
    def memory(self, text: str) -> None:
        """Into the spare slot, so that a death half way leaves the former text whole."""
        data, spare = text.encode() + b"\0", 1 - int(self._values[_SLOT])
        if len(data) <= _MEMORY_BYTES:
            self._slots[spare][: len(data)] = data
            self._values[_SLOT] = spare

    def beat(self) -> None:
        self._values[_BEATS] += 1

    @property
    def beats(self) -> float:
        return self._values[_BEATS]

    @property
    def patience_s(self) -> float:
        return self._values[_PATIENCE_S]

    def allow(self, silence_s: float) -> None:
        self.beat()
        self._values[_PATIENCE_S] = silence_s  # type: ignore[call-overload]

    @property
    def has_run(self) -> bool:
        """Until then a failure is a mistake in the set-up, which no restart would mend."""
        return bool(self._values[_HAS_RUN])

    def note_has_run(self, has_run: bool = True) -> None:
        self._values[_HAS_RUN] = has_run

    @property
    def is_last(self) -> bool:
        """Whether the keeper is stopping too, and will start no other process."""
        return bool(self._values[_IS_LAST])

    def note_is_last(self) -> None:
        self._values[_IS_LAST] = True


@dataclass
class Keeper:
    """Keeps one child process running."""

    start: Callable[[], int]
    """Returns the child's pid."""
    pulse: Pulse
    stopping: Callable[[], bool]
    is_final: Callable[[int], bool]
    """Of an exit status."""
    stop_patience_s: float = STOP_PATIENCE_S

    def keep(self) -> int | None:
        """Returns the exit status that ended it, or None if told to stop between two children."""
        failures = 0
        while not self.stopping():
            began_s = time.monotonic()
            status = self._watch(self.start())
            if self.stopping() or self.is_final(status):
                return status
            failures = 1 if time.monotonic() - began_s > _SETTLED_S else failures + 1
            time.sleep(_PAUSES_S[min(failures, len(_PAUSES_S)) - 1])
        return None

    def _watch(self, pid: int) -> int:
        """Counts ticks, not time, so that a stall of the whole computer is no hang."""
        pulse, beats, interrupted, killed = self.pulse, -1.0, False, False
        silent_s = frozen_s = stopping_s = 0.0
        while (ended := os.waitpid(pid, os.WNOHANG))[0] == 0:
            time.sleep(_TICK_S)
            if pulse.beats != beats:
                beats, silent_s, frozen_s, interrupted = pulse.beats, 0.0, 0.0, False
            else:
                silent_s += _TICK_S
                frozen_s = frozen_s + _TICK_S if is_frozen(pid) else 0.0
            if silent_s > pulse.patience_s and not interrupted:
                os.kill(pid, signal.SIGUSR1)
                interrupted = True
            if self.stopping():
                if not stopping_s:
                    pulse.note_is_last()
                    ask_to_stop(pid)
                stopping_s += _TICK_S
                overdue = stopping_s > self.stop_patience_s
            else:
                overdue = silent_s > pulse.patience_s + _INTERRUPT_PATIENCE_S
            if overdue or frozen_s > _FROZEN_PATIENCE_S:
                os.kill(pid, signal.SIGKILL)
                killed = True
        status = os.waitstatus_to_exitcode(ended[1])
        pulse.last_end = _HUNG if killed else describe_exit(status)
        return status


class NodeProcess:
    """What a launcher starts for a node. It keeps a fork of itself that does the work.

    The libraries are imported already, which makes a restart quick.
    """

    def __init__(self) -> None:
        """Make it before anything slow, since it takes over the signals that stop a node."""
        wake_without_parent()
        self._parent = int(os.environ.pop(PARENT_VARIABLE, os.getppid()))
        self._signalled, self._pulse = False, Pulse()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, self._note_signal)

    def run(self, work: Callable[[Pulse], int]) -> int:
        """Returns once `work` has returned 0, or has failed in its first set-up or in stopping."""
        pulse = self._pulse
        status = Keeper(partial(self._fork, work), pulse, self._stopping, self._is_final).keep()
        if status and not self._stopping():
            if status < 0:
                print(f"Error: this node {pulse.last_end} while setting up.", file=sys.stderr)
            return 1
        if status and pulse.last_end == _HUNG and pulse.has_run:
            node = " ".join(word for word in sys.argv[1:] if not word.startswith("__log"))
            print(
                f"Error: node {node} did not stop, and was killed. {_UNFINISHED}", file=sys.stderr
            )
            return 1
        if status in (0, 1):
            return status
        # Dying of the signal tells whoever started this keeper that its node had not finished.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)
        return 0

    def _stopping(self) -> bool:
        return self._signalled or os.getppid() != self._parent

    def _note_signal(self, *_: object) -> None:
        self._signalled = True

    def _fork(self, work: Callable[[Pulse], int]) -> int:
        self._pulse.allow(SET_UP_PATIENCE_S)
        with warnings.catch_warnings(action="ignore"):  # of libraries' idle threads
            pid = os.fork()
        if pid:
            return pid
        status = 1
        try:
            die_with_parent()
            signal.signal(signal.SIGUSR1, self._interrupt)
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, signal.SIG_DFL)
            status = work(self._pulse)
            sys.stdout.flush()
        finally:
            os._exit(status)  # rospy leaves threads that can block on a frozen peer for ever

    def _is_final(self, status: int) -> bool:
        return status == 0 or not self._pulse.has_run

    def _interrupt(self, *_: object) -> None:
        raise TimeoutError(
            f"This code ran for over {self._pulse.patience_s:g} s without returning, and was "
            "interrupted. Shorten it, or raise supervision.hang_s in the rig file."
        )


def describe_exit(status: int) -> str:
    if status == TOLD_TO_STOP:
        return "was told to stop"
    with suppress(ValueError):
        return f"was ended by {signal.Signals(-status).name}"
    return "failed"
