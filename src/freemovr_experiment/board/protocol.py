"""The bytes between the computer and the board. `data/board.h` is the other side.

A frame is escaped and ended as in SLIP. Its last two bytes are a CRC-16/CCITT-FALSE, high byte
first, and other numbers have their low byte first. A0 is pin 14. Sizes in brackets are in bytes.

A command is a number (2), a letter and its arguments. Any command keeps the outputs alive.

    p  Nothing.
    c  Pin, role, flag, ticks (4). The flag inverts or pulls up. The ticks are the debounce, or the
       time between samples.
    d  Pin, duty, last width (5); for a train also the count less one (3), width (5), gap (5) and
       256ths of a tick for the gap. It drives the pin at (duty + 1)/256.
    o  Pin, which it switches off.
    x  Switches all off.
    l  Records each digital pin's level.

A message from the board is a letter, a number (2) and a body.

    H  `FVIO` and a `Hello`, every 0.3 s while no commands come.
    A  An `ACK`, for one command or several.
    R  Up to 8 records, each of pin * 1024 + value (2) and a tick (4).
"""

import math
import struct
from binascii import crc_hqx
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from freemovr.errors import InputError
from freemovr_experiment.board.pins import NUMBERS, InputPin, OutputPin

VERSION = 1
"""Raise it with any change in what the firmware does, so that older boards are refused."""
BAUD = 250_000
TICK_S = 0.5e-6
VOLTS_PER_STEP = 5 / 1024
QUIET_RECORD, LOST_RECORD = 30, 31
"""In place of a pin's number."""
PING, REPORT_LEVELS, ALL_OFF = b"p", b"l", b"x"
ACK = struct.Struct("<HHI")
"""The last command's number, how many have been taken, and the tick at which it arrived."""

_NAME = b"FVIO"
_RECORD = struct.Struct("<HI")
_END, _ESCAPE = b"\xc0", b"\xdb"
_LONGEST_FRAME = 128
_FOR_EVER = 2**40 - 1
_LONGEST_S, _MOST_PULSES, _SHORTEST_S = 48 * 3600, 2**24, 1e-4
_UNUSED, _OUTPUT, _DIGITAL, _ANALOGUE = range(4)


class Says(IntEnum):
    HELLO = ord("H")
    ACK = ord("A")
    RECORDS = ord("R")


class Message(NamedTuple):
    kind: int
    number: int
    body: bytes


class Hello(NamedTuple):
    """Every version sends this, at the same baud."""

    version: int
    fresh: bool
    """It has had no command since it started."""


def hello_in(message: Message) -> Hello | None:
    kind, _, body = message
    if kind == Says.HELLO and body.startswith(_NAME) and len(body) >= len(_NAME) + 2:
        return Hello(body[len(_NAME)], bool(body[len(_NAME) + 1]))
    return None


def records_in(body: bytes) -> Iterator[tuple[int, int, int]]:
    """Each one's pin, value and tick."""
    return ((word >> 10, word & 1023, tick) for word, tick in _RECORD.iter_unpack(body))


def framed(number: int, command: bytes) -> bytes:
    data = number.to_bytes(2, "little") + command
    data += crc_hqx(data, 0xFFFF).to_bytes(2, "big")
    return _END + data.replace(_ESCAPE, b"\xdb\xdd").replace(_END, b"\xdb\xdc") + _END


class Unframer:
    """Drops what is damaged, which shows as a gap in the messages' numbers."""

    def __init__(self) -> None:
        self._rest = b""

    def feed(self, data: bytes) -> Iterator[Message]:
        *frames, rest = (self._rest + data).split(_END)
        self._rest = rest[-_LONGEST_FRAME:]
        for frame in frames:
            plain = frame.replace(b"\xdb\xdc", _END).replace(b"\xdb\xdd", _ESCAPE)
            if len(plain) >= 5 and not crc_hqx(plain, 0xFFFF):
                yield Message(plain[0], int.from_bytes(plain[1:3], "little"), plain[3:-2])


def configure(pin: str, use: OutputPin | InputPin | None, tick_s: float) -> bytes:
    role, flag, span_s = _UNUSED, False, 0.0
    if isinstance(use, OutputPin):
        role, flag = _OUTPUT, use.invert
    elif use and use.rate_hz:
        role, flag, span_s = _ANALOGUE, use.pull_up, 1 / use.rate_hz
    elif use:
        role, flag, span_s = _DIGITAL, use.pull_up, use.debounce_s
    return struct.pack("<cBB?I", b"c", NUMBERS[pin], role, flag, round(span_s / tick_s))


def off(pin: str) -> bytes:
    return b"o" + bytes([NUMBERS[pin]])


def drive(
    pin: str,
    width_s: float,
    period_s: float,
    count: int,
    intensity: float,
    limit_s: float,
    tick_s: float,
) -> bytes:
    """The limit is worked into the train, as fewer pulses and a shorter last one."""

    def span(seconds: float) -> bytes:
        if not (seconds <= _LONGEST_S or seconds == math.inf):
            raise InputError(f"Pin {pin} cannot time {seconds} s. Stay under 48 hours.")
        return (_FOR_EVER if seconds == math.inf else round(seconds / tick_s)).to_bytes(5, "little")

    if not (width_s >= 0 and 0 <= count <= _MOST_PULSES and not math.isnan(limit_s)):
        raise InputError(f"Pin {pin} cannot give {count} pulses of {width_s} s in {limit_s} s.")
    if min(width_s, count, intensity, limit_s) <= 0:
        return off(pin)
    head = b"d" + bytes([NUMBERS[pin], max(round(intensity * 256) - 1, 0)])
    if count == 1 or width_s >= limit_s or period_s >= limit_s:
        return head + span(min(width_s, limit_s))
    if not period_s - width_s >= _SHORTEST_S:
        raise InputError(f"Pulses of {width_s} s every {period_s} s leave pin {pin} no gap.")
    more = math.ceil(min(count, (limit_s - tick_s) / period_s)) - 1
    last, width = span(min(width_s, limit_s - more * period_s)), span(width_s)
    # The gap has eight bits more, or a long train would gather its period's rounding.
    gap, fraction = divmod(round((period_s / tick_s - round(width_s / tick_s)) * 256), 256)
    return head + last + more.to_bytes(3, "little") + width + span(gap * tick_s) + bytes([fraction])
