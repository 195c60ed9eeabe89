"""Speaks to the Straw lab's trigger box, and knows how its two firmwares differ."""

import math
import struct
from collections.abc import Callable
from contextlib import closing, suppress
from typing import NamedTuple

from freemovr.errors import InputError, SetupError
from freemovr.usb.clock_fit import RESONATOR_TOLERANCE
from freemovr.usb.ports import open_port
from freemovr.usb.trigger_box import ANSWER_S, BAUD, ask, await_version

FIRMWARE = 14
TIMER_TICKS = 2**16
_CRYSTAL_HZ = 16e6
_PRESCALERS = {8: b"1", 64: b"2"}
_PICO_GAINS = {8: 125e6 / 62 / 2e6, 64: 125e6 / 255 / 250e3}
"""The Pico's own ticks in one of the Arduino's, for each prescaler that it imitates."""
_ROOM_TO_TRIM = 1.02
_ARDUINO_PULSE_TICKS = 1000
_ARDUINO_MOST_HZ = 1800
_INTERRUPT_TICKS = 24
_COMMAND_GAP_S = 0.02
"""The Pico takes one command from each USB packet, so commands must not share one."""
_TELLING_TOP = 2**15
"""A period of 131 ms, which both firmwares reach."""
_TRIES = 20


class Reading(NamedTuple):
    pulse: int
    ticks: int
    asked_s: float
    trip_s: float


class Timer(NamedTuple):
    """The setting for a rate, in the Arduino's terms."""

    prescaler: int
    top: int

    @classmethod
    def of(cls, rate_hz: float) -> "Timer":
        fine, coarse = (cls(scale, round(_CRYSTAL_HZ / scale / rate_hz)) for scale in _PRESCALERS)
        if coarse.top >= TIMER_TICKS:
            raise InputError("The trigger box cannot go below 4 Hz. Raise cameras.frame_rate_hz.")
        return fine if fine.top * _PICO_GAINS[8] * _ROOM_TO_TRIM < TIMER_TICKS else coarse

    @property
    def rate_hz(self) -> float:
        return _CRYSTAL_HZ / self.prescaler / self.top


class BoxPort:
    """Once open, the box stands still between two pulses. It raises OSError when unplugged."""

    def __init__(
        self,
        name: str,
        timer: Timer,
        now: Callable[[], float],
        pause: Callable[[float], object],
        boot_s: float,
        given_up: Callable[[], bool],
    ) -> None:
        self._name, self._timer, self._now, self._pause, self._tag = name, timer, now, pause, 0
        self._serial = open_port(
            name,
            BAUD,
            "the trigger box",
            "cameras.sync.port",
            timeout_s=ANSWER_S,
            write_timeout_s=1,
        )
        try:
            self._check_firmware(boot_s, given_up)
            self.is_arduino = self._counts_its_first_period()
            self._check_rate()
            self.parked = self._park()
            """Where it stands. The first pulse after a start is the next."""
        except BaseException as error:
            self.close()
            if isinstance(error, OSError):
                message = f"The trigger box at {name} is gone ({error}). Check its cable."
                raise SetupError(message) from None
            raise

    @property
    def tolerance(self) -> float:
        """Of its rate. A Nano has a resonator. Beside a Pico's crystal, our own slewing counts."""
        return RESONATOR_TOLERANCE if self.is_arduino else 0.0005

    @property
    def blind_ticks(self) -> int:
        """Until then the count may be one low: an Arduino counts a pulse only as it ends."""
        pulse_ticks = _ARDUINO_PULSE_TICKS if self.is_arduino else self._timer.top // 100
        return pulse_ticks + _INTERRUPT_TICKS

    @property
    def highest_top(self) -> int:
        gain = 1 if self.is_arduino else _PICO_GAINS[self._timer.prescaler]
        return math.floor((TIMER_TICKS - 1) / gain)

    def stretch(self, top: int) -> float:
        """The period that this top really gives, as a share of the nominal one."""
        if self.is_arduino:
            return (top + 1) / self._timer.top
        gain = _PICO_GAINS[self._timer.prescaler]
        return math.floor(top * gain) / gain / self._timer.top

    def start(self) -> None:
        self._command(b"S1")

    def set_top(self, top: int, prescaler: int | None = None) -> None:
        key = _PRESCALERS[prescaler or self._timer.prescaler]
        self._command(b"T=" + struct.pack("<H", top) + key)

    def read(self) -> Reading | None:
        """None if it does not answer."""
        self._tag = (self._tag + 1) % 256
        self.drain()
        asked_s = self._now()
        reply = ask(self._serial, b"P" + bytes([self._tag]))
        trip_s = self._now() - asked_s
        if reply is None or reply[0] != self._tag or trip_s < 0:
            return None
        return Reading(*reply[1:], asked_s, trip_s)

    def drain(self) -> None:
        """Drops late answers to earlier questions."""
        self._serial.read(self._serial.in_waiting)

    def close(self) -> None:
        """Stops the pulses."""
        with closing(self._serial), suppress(OSError):  # unplugged, and so without power
            self._serial.write(b"S0")

    def _check_firmware(self, boot_s: float, given_up: Callable[[], bool]) -> None:
        version = await_version(self._serial, boot_s, self._command, given_up)
        if version is None:
            raise SetupError(f"No trigger box answers at {self._name}. Check cameras.sync.port.")
        if version != FIRMWARE:
            raise SetupError(
                f"The trigger box at {self._name} has firmware {version}. Flash version {FIRMWARE}."
            )

    def _counts_its_first_period(self) -> bool:
        """Only an Arduino does. The period is made so long that no delay can mislead."""
        slow = Timer(64, _TELLING_TOP)
        for _ in range(_TRIES):
            self._reset(slow)
            began_s = self._now()
            self.start()
            for _ in range(_TRIES):
                reading = self.read()
                if reading and reading.ticks > _ARDUINO_PULSE_TICKS + _INTERRUPT_TICKS:
                    if not reading.pulse or (self._now() - began_s) * slow.rate_hz < 0.9:
                        return bool(reading.pulse)
                    break
                if not reading and self._now() - began_s > 1 / slow.rate_hz:
                    break
        raise self._no_time()

    def _check_rate(self) -> None:
        if self._timer.top > self.highest_top:
            least_hz = Timer(self._timer.prescaler, self.highest_top).rate_hz
            raise InputError(
                f"The trigger box at {self._name} is a Pico, which cannot go below "
                f"{least_hz:.1f} Hz. Raise cameras.frame_rate_hz."
            )
        if self.is_arduino and round(self._timer.rate_hz) > _ARDUINO_MOST_HZ:
            raise InputError(
                f"The trigger box at {self._name} is an Arduino, whose pulses of 0.5 ms run "
                f"together above {_ARDUINO_MOST_HZ} Hz. Lower cameras.frame_rate_hz, or use a Pico."
            )

    def _park(self) -> Reading:
        """From a reset, whether the start itself fires depends on the chip and on its pin's level.

        From the middle of a period it does not, and a timer that stands can be read at leisure.
        """
        (_, top), rate_hz, ticks = self._timer, self._timer.rate_hz, 0
        self._reset(self._timer)
        # Where a pulse fills most of the period, the rest is narrower than USB's jitter.
        for _ in range(_TRIES * (8 if self.blind_ticks > top / 2 else 1)):
            to_go = ((self.blind_ticks + top) / 2 - ticks) / top
            self.start()
            self._pause((to_go - _COMMAND_GAP_S * rate_hz) % 1 / rate_hz)
            self._command(b"S2")
            if reading := self.read() or self.read():
                if self.blind_ticks < reading.ticks < top - _INTERRUPT_TICKS:
                    return reading
                ticks = reading.ticks
        raise self._no_time()

    def _reset(self, timer: Timer) -> None:
        self._command(b"S0")
        self.set_top(timer.top, timer.prescaler)

    def _no_time(self) -> SetupError:
        return SetupError(
            f"The trigger box at {self._name} does not tell its time. Plug it straight into this "
            "computer."
        )

    def _command(self, command: bytes) -> None:
        self._serial.write(command)
        self._pause(_COMMAND_GAP_S)
