"""Commands the board, keeps it from switching off, and puts what it saw on the rig's clock."""

import math
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from serial import SerialTimeoutException

from freemovr.errors import InputError, SetupError
from freemovr.plumbing.clocks import read_both
from freemovr.plumbing.throttle import Throttle
from freemovr.rig.wiring import PWM_PINS
from freemovr_experiment.board import protocol
from freemovr_experiment.board.greeting import (
    Wait,
    await_bytes,
    check_firmware,
    open_board,
    receive,
)
from freemovr_experiment.board.pins import (
    NUMBERS,
    InputPin,
    OutputPin,
    PinEvent,
    check_pins,
)
from freemovr_experiment.board.protocol import Message, Says
from freemovr_experiment.board.timebase import FIRST_READINGS, Timebase

_PING_S, _FIRST_PING_S = 0.04738, 0.00738
"""No whole numbers of USB frames, so that questions meet the bus in every phase."""
_SILENCE_S = 2.0
_LONGEST_AWAY_S = 600.0
_DRAIN_S = 0.03
"""The board can send all that it holds in this time."""
_GATHER_S = 0.005
"""Fast samples are handed on several at once, since each handing costs the rig a message."""
_NUMBERS = 2**16
_NAMES = {number: pin for pin, number in NUMBERS.items()}


class _Sent(NamedTuple):
    number: int
    command: bytes
    pin: str | None
    """The output that it switches."""
    earliest_s: float
    """When it would arrive with no delay but the wire's."""


def _warn(start_s: float, end_s: float, sentence: str) -> None:
    warnings.warn(sentence, stacklevel=2)


class IoBoard:
    """Its outputs go off unless `read` is called at least five times a second.

    Inside, times are on the monotonic clock, so a step of `now` disturbs nothing.
    """

    def __init__(
        self,
        port: str,
        outputs: Sequence[OutputPin],
        inputs: Sequence[InputPin],
        *,
        now: Callable[[], float] = time.time,
        complain: Callable[[float, float, str], object] = _warn,
        monotonic: Callable[[], float] = time.monotonic,
        wait: Wait = await_bytes,
    ) -> None:
        """`complain` is told, from `read` and `close`, from when to when what went wrong."""
        check_pins(outputs, inputs)
        self._name, self._now, self._complain = port, now, complain
        self._monotonic, self._wait = monotonic, wait
        self._outputs = {each.pin for each in outputs}
        self._analogue = {each.pin for each in inputs if each.rate_hz}
        self._samples_at_once = max([1, *(int(each.rate_hz * _GATHER_S) for each in inputs)])
        self._timebase, self._unframer = Timebase(), protocol.Unframer()
        self._writing, self._reading = threading.RLock(), threading.Lock()
        self._unconfirmed: deque[_Sent] = deque()
        self._number = 0
        self._taken: int | None = None
        """The board's count of the commands that it has taken."""
        self._next_message: int | None = None
        self._pinged_s = self._answered_s = -math.inf
        """The second is that of the last command that the board has answered."""
        self._unanswered_s = 0.0
        self._events: list[PinEvent] = []
        self._last = {pin: PinEvent(-math.inf, pin, 0.0) for pin in self._outputs}
        self._troubles: dict[str, tuple[float, float]] = {}
        self._throttle = Throttle(1.0)
        self._listening = self._levels_in_doubt = False
        self._lost: str | None = None
        self._port = open_board(port)
        try:
            check_firmware(self._port, port, monotonic, wait)
            self._set_up(outputs, inputs)
        except BaseException as error:
            self._port.close()
            if isinstance(error, OSError):
                message = f"The I/O board at {port} did not start ({error}). Check its cable."
                raise SetupError(message) from None
            raise

    def read(self, timeout_s: float) -> list[PinEvent]:
        """Returns as soon as there is an edge, or enough samples. Each pin's are in order."""
        with self._reading:
            with self._in_use():
                self._listen(timeout_s, self._has_news)
            return self._deliver(everything=False)

    def drive(
        self,
        pin: str,
        width_s: float,
        period_s: float,
        count: int,
        intensity: float,
        limit_s: float,
    ) -> None:
        """Replaces what the pin was doing. It is off `limit_s` from now, whatever else."""
        if not 0 <= intensity <= 1 or (0 < intensity < 1 and pin not in PWM_PINS):
            raise InputError(
                f"Pin {pin} cannot have an intensity of {intensity}. Only {', '.join(PWM_PINS)} "
                "can have one between 0 and 1."
            )
        train = (width_s, period_s, count, intensity, limit_s, self._timebase.tick_s)
        command = protocol.drive(self._output(pin), *train)
        with self._in_use():
            self._send(command, pin)

    def off(self, pin: str) -> None:
        with self._in_use():
            self._send(protocol.off(self._output(pin)), pin)

    def close(self) -> list[PinEvent]:
        """Switches everything off, and returns the events that `read` has not."""
        with self._reading:
            with self._writing:  # from here on, no other thread can switch anything on
                lost, self._lost = self._lost, self._lost or "it is closed"
            if not lost:
                self._switch_all_off()
            with self._writing, suppress(OSError):
                self._port.close()
            return self._deliver(everything=True)

    def _has_news(self) -> bool:
        edges = (each for each in self._events if each.pin not in self._analogue)
        return len(self._events) >= self._samples_at_once or any(edges)

    def _set_up(self, outputs: Sequence[OutputPin], inputs: Sequence[InputPin]) -> None:
        uses: dict[str, OutputPin | InputPin] = {each.pin: each for each in outputs}
        uses |= {each.pin: each for each in inputs if not each.rate_hz}
        self._confirm(protocol.ALL_OFF)
        for pin in NUMBERS:
            self._confirm(protocol.configure(pin, uses.get(pin), protocol.TICK_S))
        self._listen(math.inf, lambda: self._timebase.readings >= FIRST_READINGS)
        self._listening = True
        for each in inputs:
            if each.rate_hz:
                self._confirm(protocol.configure(each.pin, each, self._timebase.tick_s))
        self._confirm(protocol.REPORT_LEVELS)

    def _switch_all_off(self) -> None:
        try:
            self._confirm(protocol.ALL_OFF)
            self._listen(_DRAIN_S, lambda: False)
            self._confirm(protocol.ALL_OFF)  # whose answer comes after the last edge
        except OSError as error:
            self._missed(f"was lost as it was closed ({error}), so its last events are missing.")

    def _output(self, pin: str) -> str:
        if pin not in self._outputs:
            raise InputError(f"Pin {pin} is not an output of the I/O board at {self._name}.")
        return pin

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        """After one failure nothing more is sent, so a board that still runs switches off."""
        if self._lost:
            raise OSError(self._lost)
        try:
            yield
        except OSError as error:
            self._lost = str(error)
            raise

    def _send(self, command: bytes, pin: str | None = None) -> None:
        with self._writing:
            if pin and self._lost:
                raise OSError(self._lost)
            self._number = (self._number + 1) % _NUMBERS
            frame = protocol.framed(self._number, command)
            earliest_s = self._monotonic() + len(frame) * 10 / protocol.BAUD
            self._unconfirmed.append(_Sent(self._number, command, pin, earliest_s))
            # pySerial also says this if we were held up as it wrote. The answer shows if it went.
            with suppress(SerialTimeoutException):
                self._port.write(frame)

    def _confirm(self, command: bytes) -> None:
        """For a command that may be repeated, which it is until the board has taken it."""
        self._send(command)
        self._listen(math.inf, lambda: all(each.command != command for each in self._pending()))

    def _pending(self) -> list[_Sent]:
        with self._writing:
            return list(self._unconfirmed)

    def _listen(self, seconds: float, done: Callable[[], bool]) -> None:
        end_s = self._monotonic() + seconds
        while True:
            next_s = self._keep_alive()
            wait_s = 0 if done() else min(next_s, end_s) - self._monotonic()
            for message in self._unframer.feed(receive(self._port, self._wait, wait_s)):
                self._take(message)
            if done() or self._monotonic() >= end_s:
                return

    def _keep_alive(self) -> float:
        """Returns when it is next due. Only time in which we asked counts as a silence."""
        every_s = _PING_S if self._timebase.readings >= FIRST_READINGS else _FIRST_PING_S
        now_s = self._monotonic()
        if now_s >= self._pinged_s + every_s:
            if self._unanswered_s > _SILENCE_S:
                raise OSError("it has stopped answering")
            if self._listening and now_s - self._pinged_s > _LONGEST_AWAY_S:
                raise OSError("it was left alone for too long to date what it saw")
            self._pinged_s, self._unanswered_s = now_s, self._unanswered_s + every_s
            self._send(protocol.PING)
            if self._levels_in_doubt:
                self._levels_in_doubt = False
                self._send(protocol.REPORT_LEVELS)
        return self._pinged_s + every_s

    def _take(self, message: Message) -> None:
        kind, number, body = message
        hello = protocol.hello_in(message)
        if hello and hello.fresh and self._taken is not None:
            raise OSError("it has restarted")
        if number != self._next_message:
            self._missed(
                "lost messages on their way here, so events may be missing. Unless this computer "
                "stalled, change the cable."
            )
        self._next_message = (number + 1) % _NUMBERS
        if kind == Says.ACK and len(body) == protocol.ACK.size:
            self._take_ack(*protocol.ACK.unpack(body))
        elif kind == Says.RECORDS and self._listening:
            for pin, value, tick in protocol.records_in(body):
                self._take_record(pin, value, self._timebase.time_of(tick))

    def _take_ack(self, number: int, taken: int, tick: int) -> None:
        with self._writing:
            count = (
                (number - self._unconfirmed[0].number) % _NUMBERS + 1 if self._unconfirmed else 0
            )
            if not 0 < count <= len(self._unconfirmed):
                return
            *earlier, sent = (self._unconfirmed.popleft() for _ in range(count))
            if self._taken is None or (taken - self._taken) % _NUMBERS != count:
                self._make_good(earlier, sent)
        if sent.command == protocol.PING:
            self._timebase.add(tick, sent.earliest_s, self._monotonic())
        self._taken, self._unanswered_s = taken, 0.0
        self._answered_s = max(self._answered_s, sent.earliest_s)

    def _make_good(self, doubtful: list[_Sent], taken: _Sent) -> None:
        """A pulse is not repeated, since it would be late. Its pin is switched off."""
        since = {each.pin for each in (taken, *self._unconfirmed)}
        for each in doubtful:
            if each.pin:
                trouble = f"missed a command for pin {each.pin}. Change its cable."
                self._note(trouble, each.earliest_s)
                if each.pin not in since and not self._lost:
                    self._send(protocol.off(each.pin), each.pin)
            elif each.command != protocol.PING:
                self._send(each.command)

    def _take_record(self, number: int, value: int, time_s: float) -> None:
        if number == protocol.QUIET_RECORD:
            trouble = "heard nothing from this computer for 0.24 s, and switched its outputs off."
            self._note(trouble, time_s)
        elif number == protocol.LOST_RECORD:
            trouble = "had more events than it can send, and lost some. Look for a loose input."
            self._missed(trouble, time_s)
        elif pin := _NAMES.get(number):
            last = self._last.get(pin)
            if pin in self._analogue or not last or last.value != value:
                scale = protocol.VOLTS_PER_STEP if pin in self._analogue else 1.0
                time_s = max(time_s, last.time_s) if last else time_s  # the fit may have moved
                self._last[pin] = event = PinEvent(time_s, pin, value * scale)
                self._events.append(event)

    def _missed(self, trouble: str, since_s: float | None = None) -> None:
        if self._listening:
            self._levels_in_doubt = True
            self._note(trouble, self._answered_s - _DRAIN_S if since_s is None else since_s)

    def _note(self, trouble: str, since_s: float) -> None:
        first_s, _ = self._troubles.get(trouble, (since_s, 0))
        self._troubles[trouble] = min(first_s, since_s), self._monotonic()

    def _deliver(self, everything: bool) -> list[PinEvent]:
        """A trouble that goes on is told once a second, with all the time that it covered."""
        now_s, monotonic_s = read_both(self._now, self._monotonic)
        ahead_s = now_s - monotonic_s
        for trouble in list(self._troubles):
            if everything or self._throttle.allows(trouble, monotonic_s):
                start_s, end_s = self._troubles.pop(trouble)
                sentence = f"The I/O board at {self._name} {trouble}"
                self._complain(start_s + ahead_s, end_s + ahead_s, sentence)
        events, self._events = self._events, []
        return [PinEvent(time_s + ahead_s, pin, value) for time_s, pin, value in events]
