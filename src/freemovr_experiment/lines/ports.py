"""Keeps a real rig's serial ports open. A simulation never calls this."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial

from freemovr.errors import SetupError
from freemovr.experiment.drive import Drive
from freemovr.plumbing.throttle import Throttle
from freemovr.recording import Log
from freemovr.rig import Rig
from freemovr.rig.outputs import OutputSettings
from freemovr.rig.wiring import LineSettings
from freemovr.tables.outages import Outages
from freemovr.usb.ports import lasting_name
from freemovr_experiment.lines.board_port import BoardPort
from freemovr_experiment.lines.sensors import Reading
from freemovr_experiment.lines.switchboard import Switch, TimedSwitch
from freemovr_experiment.lines.text_port import TextPort

REOPEN_EVERY_S = 0.5
_READ_S = 0.05
_SOURCE = "io"

Link = BoardPort | TextPort
Deliver = Callable[[list[Reading]], object]


class KeptPort:
    """Reads one port on a thread of its own, and opens it again whenever it is lost."""

    def __init__(
        self,
        lines: Mapping[str, LineSettings],
        deliver: Deliver,
        log: Log,
        now: Callable[[], float] = time.time,
        *,
        may_be_absent: bool = False,
        hurry: Callable[[], object] = lambda: None,
    ) -> None:
        """`lines`, and the readings that are delivered, go by their keys in the rig file."""
        self._lines, self._deliver, self._log, self._now = lines, deliver, log, now
        key, first = next(iter(lines.items()))
        self.name, self._is_board = str(first.port), bool(first.pin)
        self._path = lasting_name(self.name)
        self._outages = Outages(log, f"{self.name} ({', '.join(lines)}) was lost")
        self._throttle, self._closing = Throttle(longest_s=600), threading.Event()
        self._link: Link | None = None
        self._using = threading.Lock()
        self.trouble: str | None = None
        self.failure: Exception | None = None
        """What ended the thread, for its owner to raise."""
        try:
            self._link = self._open()
        except SetupError as error:
            if not may_be_absent:
                raise SetupError(f"{key}.port: {error}") from None
            self._lose(error)
        self._thread = threading.Thread(target=self._keep, args=(hurry,), name="port", daemon=True)
        self._thread.start()

    @property
    def switches(self) -> dict[str, Switch]:
        keys = [key for key, line in self._lines.items() if isinstance(line, OutputSettings)]
        return {k: _Pin(self, k) if self._is_board else partial(self._set, k) for k in keys}

    def close(self) -> None:
        """With every output off."""
        self._closing.set()
        self._thread.join()
        self._drop_link()
        self._outages.note(self.trouble is not None, self._now())
        self._outages.mark()

    @contextmanager
    def link(self) -> Iterator[Link]:
        with self._using:
            if self._link is None:
                raise OSError(f"{self.name} is lost")
            yield self._link

    def _set(self, key: str, on: bool) -> None:
        with self.link() as link:
            assert isinstance(link, TextPort)
            link.set(key, on)

    def _open(self) -> Link:
        if self._is_board:
            return BoardPort(self._path, self._lines, self._now, self._spoil)
        return TextPort(self._path, self._lines, self._now, self._warn)

    def _keep(self, hurry: Callable[[], object]) -> None:
        try:
            hurry()
            while not self._closing.is_set():
                self._read(self._link) if self._link else self._reopen()
                self._outages.note(self._link is None, self._now())
        except Exception as error:
            self.failure = error

    def _read(self, link: Link) -> None:
        try:
            if readings := link.read(_READ_S):
                self._deliver(readings)
        except OSError as error:
            self._lose(error)

    def _lose(self, error: Exception) -> None:
        self.trouble = f"{self.name} is lost, and will be opened again when it is back. {error}"
        self._log.add_event(now_s := self._now(), _SOURCE, "error", self.trouble)
        self._drop_link()
        self._deliver([Reading(now_s, key, math.nan) for key in self._lines])

    def _drop_link(self) -> None:
        with self._using:
            link, self._link = self._link, None
        if link:
            self._deliver(link.close())

    def _reopen(self) -> None:
        if self._closing.wait(REOPEN_EVERY_S):
            return
        try:
            self._link, self.trouble = self._open(), None
        except SetupError as error:
            self._warn(f"is still lost: {error}")
        else:
            self._log.add_event(self._now(), _SOURCE, "info", f"{self.name} is open again.")

    def _warn(self, message: str) -> None:
        if self._throttle.allows(self._link is None, time.monotonic()):
            self._log.add_event(self._now(), _SOURCE, "warning", f"{self.name} {message}")

    def _spoil(self, start_s: float, end_s: float, message: str) -> None:
        self._log.add_disturbance(start_s, end_s, message.partition(". ")[0].rstrip("."))
        self._log.add_event(end_s, _SOURCE, "warning", message)


@dataclass
class _Pin(TimedSwitch):
    port: KeptPort
    key: str

    def drive(self, drive: Drive, limit_s: float) -> None:
        # A board that is lost has switched itself off.
        with suppress(*() if drive.width_s else (OSError,)), self.port.link() as link:
            assert isinstance(link, BoardPort)
            link.drive(self.key, drive, limit_s)


def by_port(lines: Mapping[str, LineSettings]) -> list[dict[str, LineSettings]]:
    ports = dict.fromkeys(line.port for line in lines.values() if line.port)
    return [{key: line for key, line in lines.items() if line.port == port} for port in ports]


@contextmanager
def open_outputs(
    rig: Rig, ros: Callable[[str], Switch] | None = None
) -> Iterator[dict[str, Switch]]:
    """Every output by name, switched off on the way in and on the way out.

    `ros` makes the switch for a topic.
    """
    lines = {f"outputs.{name}": output for name, output in rig.outputs.items()}
    with ExitStack() as stack:
        switches: dict[str, Switch] = {}
        for sharing in by_port(lines):
            switches |= stack.enter_context(closing(KeptPort(sharing, len, Log()))).switches
        for key, output in lines.items():
            if output.topic and not ros:
                raise SetupError(f"{key} is a ROS topic, so it needs `freemovr run`.")
            if output.topic and ros:
                switches[key] = ros(output.topic)
                switches[key](False)
                stack.callback(switches[key], False)
        yield {name: switches[f"outputs.{name}"] for name in rig.outputs}
