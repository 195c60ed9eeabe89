"""Runs one computer's nodes through roslaunch, and leaves no process behind.

Each node's keeper restarts that node. What is left for here is a lost master or a frozen keeper.
"""

import contextlib
import io
import os
import queue
import signal
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Self

from freemovr.errors import FreemoVRError
from freemovr_rig.keeper import FROZEN_PATIENCE_S, STOP_PATIENCE_S
from freemovr_rig.master import CALLER, MASTER_ERRORS, Master
from freemovr_rig.processes import is_frozen, set_on_signals

TICK_S = 0.25


class Supervisor:
    """Use it in a `with` block, on the main thread."""

    def __init__(self, master: Master, launch_text: str, folder: Path) -> None:
        import roslaunch

        self._master, path = master, folder / "rig.launch"
        path.write_text(launch_text)
        self._exits: queue.SimpleQueue[tuple[str, int | None]] = queue.SimpleQueue()
        self._frozen_s: dict[int, float] = {}
        self._extra: dict[str, Any] = {"/run_id": master.get("/run_id") or str(uuid.uuid1())}
        self.ended: dict[str, int] = {}
        """The exit status of each node that has finished, or has failed in its first set-up."""
        roslaunch.pmon._sig_initialized = True  # keeps it from taking over Ctrl-C
        self._parent = roslaunch.parent.ROSLaunchParent(
            self._extra["/run_id"],
            [str(path)],
            show_summary=False,
            process_listeners=[self],
            sigint_timeout=STOP_PATIENCE_S + 1,
        )
        self._stack = contextlib.ExitStack()

    def __enter__(self) -> Self:
        import roslaunch

        with contextlib.ExitStack() as stack:
            # roslaunch narrates on stdout, which belongs to the command's result.
            stack.enter_context(contextlib.redirect_stdout(_Nowhere()))
            stack.callback(self._stop)
            try:
                self._parent.start(auto_terminate=False)
            except roslaunch.RLException as error:
                raise FreemoVRError(f"roslaunch failed: {error}") from None
            if absent := {node.name for node in self._parent.config.nodes} - set(self._keepers()):
                raise FreemoVRError(f"roslaunch could not start {', '.join(sorted(absent))}.")
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def process_died(self, name: str, status: int | None) -> None:
        """roslaunch calls this."""
        self._exits.put((_node_name(name), status))

    def set_parameter(self, name: str, value: object) -> None:
        self._extra[name] = value
        with contextlib.suppress(*MASTER_ERRORS):
            self._master.proxy.setParam(CALLER, name, value)

    def tend(self) -> bool:
        """Call it every `TICK_S`. False once a node has ended of its own accord."""
        while not self._exits.empty():
            name, status = self._exits.get()
            if status is not None and status >= 0:
                self.ended[name] = status
        if not self.ended:
            self._kill_frozen_keepers()
            self._master.replace_if_lost()
            with contextlib.suppress(*MASTER_ERRORS):
                self._restore_parameters()
        return not self.ended

    def _keepers(self) -> dict[str, Any]:
        processes = {_node_name(process.name): process.popen for process in self._parent.pm.procs}
        return {name: process for name, process in processes.items() if process}

    def _kill_frozen_keepers(self) -> None:
        pids, now_s = [process.pid for process in self._keepers().values()], time.monotonic()
        self._frozen_s = {pid: self._frozen_s.get(pid, now_s) for pid in pids if is_frozen(pid)}
        for pid, since_s in self._frozen_s.items():
            if now_s - since_s > FROZEN_PATIENCE_S:
                os.kill(pid, signal.SIGKILL)

    def _restore_parameters(self) -> None:
        """A new master has none. The nodes register with it by themselves."""
        parameters = {name: each.value for name, each in self._parent.config.params.items()}
        if self._master.get(last := next(reversed(parameters))) is None:
            for name, value in (self._extra | parameters).items():
                # What a node has remembered since is newer than what it was launched with.
                if name == last or self._master.get(name) is None:
                    self._master.proxy.setParam(CALLER, name, value)

    def _stop(self) -> None:
        keepers = self._keepers() if self._parent.pm else {}
        for process in keepers.values():
            if process.poll() is None:
                process.send_signal(signal.SIGCONT)
        self._parent.shutdown()
        for name, process in keepers.items():
            # One that is still starting when told to stop dies of the signal, and loses nothing.
            if process.wait() > 0:
                self.ended[name] = process.returncode


class _Nowhere(io.TextIOBase):
    def write(self, text: str) -> int:
        return len(text)


def _node_name(process_name: str) -> str:
    return process_name.rsplit("-", 1)[0].rsplit("/", 1)[-1]


@contextlib.contextmanager
def stop_request() -> Iterator[Callable[[float], bool]]:
    """Yields a function that waits a while for Ctrl-C, SIGTERM or a closed terminal."""
    requested = threading.Event()
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        numbers.append(signal.SIGHUP)
    previous = set_on_signals(requested, numbers)
    try:
        yield requested.wait
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
