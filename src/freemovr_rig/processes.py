"""What a rig asks of Linux for its processes."""

import _thread
import ctypes
import os
import platform
import signal
import struct
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

_PR_SET_PDEATHSIG, _PR_SET_TIMERSLACK = 1, 29
_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}
_RESET_ON_FORK = 1
_TURN_NS = 400_000


def die_with_parent() -> None:
    """Has this process killed when the thread that started it ends, even by kill -9."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))


def wake_without_parent() -> None:
    """Has this process thawed then, if it is frozen, so that it can notice and tidy up."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGCONT))


def set_on_signals(event: threading.Event, numbers: Iterable[int]) -> dict[int, Any]:
    """Returns the former handlers."""

    def handle(*_: object) -> None:
        # From another thread, since the code that the signal interrupted may hold the event's lock.
        _thread.start_new_thread(event.set, ())

    return {number: signal.signal(number, handle) for number in numbers}


def ask_to_stop(pid: int) -> None:
    """Even if it is frozen. What the leader of a group has started gets Ctrl-C, to tidy up."""
    os.kill(pid, signal.SIGTERM)
    if leads := os.getpgid(pid) == pid:
        os.killpg(pid, signal.SIGINT)
    os.kill(-pid if leads else pid, signal.SIGCONT)


def is_frozen(pid: int) -> bool:
    """True after SIGSTOP. A debugger's stop does not count."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "T"
    except (OSError, IndexError):
        return False


def pin(cpus: Sequence[int]) -> str | None:
    """Applies to every thread, now and to come. Returns why it was refused, with the remedy."""
    if not (allowed := os.sched_getaffinity(0)).issuperset(cpus):
        return f"Not pinned to CPUs {list(cpus)}. Choose among {sorted(allowed)}."
    for task in Path("/proc/self/task").iterdir() if cpus else ():
        with suppress(ProcessLookupError):
            os.sched_setaffinity(int(task.name), cpus)
    return None


def give_way() -> None:
    """This thread, and those that it starts, no longer take a core from another as they wake."""
    with suppress(OSError):
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def hurry(priority: int | None) -> str | None:
    """Applies to this thread alone, and not to those that it starts. Returns as `pin` does.

    Without a priority it asks for short turns, which lets it go first on waking, from Linux 6.12.
    """
    libc = ctypes.CDLL(None)
    libc.prctl(_PR_SET_TIMERSLACK, ctypes.c_ulong(1))
    ordinary = os.sched_getscheduler(0) == os.SCHED_OTHER  # and not started by chrt, say
    if ordinary and (number := _SCHED_SETATTR.get(platform.machine())):
        nice = os.getpriority(os.PRIO_PROCESS, 0)
        wish = struct.pack("IIQiIQQQ", 48, os.SCHED_OTHER, _RESET_ON_FORK, nice, 0, _TURN_NS, 0, 0)
        libc.syscall(number, 0, wish, 0)
    try:
        if priority:
            policy = os.SCHED_FIFO | os.SCHED_RESET_ON_FORK
            os.sched_setscheduler(0, policy, os.sched_param(priority))
    except PermissionError:
        return (
            "Real-time priority is not permitted, so this node runs without it. Add "
            f"`USER - rtprio {priority}` to /etc/security/limits.conf and log in again."
        )
    return None
