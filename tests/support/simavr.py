"""The I/O board's real firmware in simavr, with its pins watched from outside.

    with Bench(tmp_path) as bench:      # keeps up with the wall clock, behind a pseudo-terminal
        board = IoBoard(bench.port, ...)
        bench.set_pin("2", 1)
        bench.pulses("9")               # each one's start and end, on the clock of time.time

A `SteppedBench` has no port, and its time passes only while it is waited for. What it shows is the
same on a busy computer.
"""

import errno
import subprocess
import tempfile
import threading
import time
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from freemovr_experiment.board import IoBoard
from freemovr_experiment.board.flashing import compile_firmware
from freemovr_experiment.board.protocol import VERSION

_ARDUINO = Path("/usr/share/arduino/hardware/arduino/avr/bootloaders")
OPTIBOOT = _ARDUINO / "optiboot/optiboot_atmega328.hex"
OLD_BOOTLOADER = _ARDUINO / "atmega/ATmegaBOOT_168_atmega328.hex"
HOLDS_PIN_5_ON = """
import math, sys
from freemovr_experiment.board import IoBoard, OutputPin
board = IoBoard(sys.argv[1], [OutputPin("5")], [], complain=lambda *_: None)
while True:
    board.drive("5", math.inf, math.inf, 1, 1, math.inf)
    board.read(0.02)
"""
_PINS = [*map(str, range(14)), *(f"A{number}" for number in range(8))]
_BUILT = tempfile.TemporaryDirectory(prefix="simavr")


class Edge(NamedTuple):
    time_s: float
    cycle: int
    pin: str
    level: int | None
    """None once the pin floats."""


@cache
def firmware(version=VERSION):
    return compile_firmware(Path(tempfile.mkdtemp(dir=_BUILT.name)), version)


def sketch(folder, source):
    """Another program for the board, from C."""
    elf, image = folder / "sketch.elf", folder / "sketch.hex"
    command = ["avr-gcc", "-mmcu=atmega328p", "-Os", "-xc", "-", "-o", elf]
    subprocess.run(command, input=source, text=True, check=True)
    subprocess.run(["avr-objcopy", "-O", "ihex", elf, image], check=True)
    return image


@cache
def _program():
    program, source = Path(_BUILT.name) / "bench", Path(__file__).with_name("simavr_bench.c")
    subprocess.run(["cc", "-O1", source, "-o", program, "-lsimavr", "-lm"], check=True)
    return program


def _load(flash, hex_file):
    """Returns its first address."""
    records = [bytes.fromhex(line[1:]) for line in hex_file.read_text().split()]
    pieces = {int.from_bytes(each[1:3]): each[4:-1] for each in records if each[3] == 0}
    for address, data in pieces.items():
        flash[address : address + len(data)] = data
    return min(pieces)


class _Board:
    def __init__(
        self, mode, *, program=None, bootloader=None, error=0.0, frame_s=0.001, hold_s=0.001
    ):
        """`error` is the oscillator's. What is sent waits for the next of the bus's frames, and
        what is answered for the adapter's timer: an FTDI's takes 1 or 16 ms, and an Uno's 4 ms."""
        flash = bytearray(b"\xff" * 2**15)
        _load(flash, program or firmware())
        start = _load(flash, bootloader) if bootloader else 0
        self._edges, self._unread, self._lock, self._epoch_s = [], b"", threading.Lock(), 0.0
        with tempfile.NamedTemporaryFile() as image:
            image.write(flash)
            image.flush()
            command = [_program(), mode, *map(str, (error, frame_s, hold_s, start)), image.name]
            self.process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
            )
            self._ask("")

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.close()

    def close(self):
        self.process.communicate()

    def now(self):
        self._ask("")
        return self._time_s + self._epoch_s

    def read(self, board, seconds):
        """All that the driver gives in that time."""
        events, end_s = [], self.now() + seconds
        while (left_s := end_s - self.now()) > 0:
            events += board.read(left_s)
        return events

    def set_pin(self, pin, level, at_s=None):
        """Returns when, which is exact."""
        return self._apply(f"pin {_PINS.index(pin)} {int(level)}", at_s)

    def set_volts(self, pin, volts, at_s=None):
        return self._apply(f"millivolts {int(pin[1:])} {round(volts * 1000)}", at_s)

    def edges(self, pin=None):
        """Every change of the level that the chip gives a pin, also each cycle of its PWM."""
        self._ask("")
        chosen = (edge for edge in self._edges if pin in (None, edge.pin))
        return [edge._replace(time_s=edge.time_s + self._epoch_s) for edge in chosen]

    def level(self, pin):
        return next((edge.level for edge in reversed(self.edges(pin))), None)

    def pulses(self, pin, level=1):
        """The start and end of each finished time at that level."""
        edges = self.edges(pin)
        pairs = pairwise(edges)
        return [(start.time_s, end.time_s) for start, end in pairs if start.level == level]

    def last_heard_s(self):
        """When the last byte reached the chip."""
        self._ask("")
        return self._heard_s + self._epoch_s

    def longest_deaf_s(self):
        """For how long at most interrupts have been off, since this was last asked."""
        self._ask("deaf")
        return self._deaf_s

    def set_error(self, error):
        self._ask(f"error {error}")

    def press_reset(self):
        self._ask("reset")

    def hang(self):
        """Sends the main program into an endless loop."""
        self._ask("hang")

    def _apply(self, command, at_s):
        self._ask(f"{command} {0 if at_s is None else at_s - self._epoch_s:.9f}")
        return self._time_s + self._epoch_s if at_s is None else at_s

    def _ask(self, command):
        with self._lock:
            self.process.stdin.write(command + "\n")
            self.process.stdin.flush()
            while line := self.process.stdout.readline():
                match line.split():
                    case "edge", time_s, cycle, pin, level:
                        level = None if level == "-1" else int(level)
                        self._edges.append(Edge(float(time_s), int(cycle), _PINS[int(pin)], level))
                    case "bytes", text:
                        self._unread += bytes.fromhex(text)
                    case "port", name:
                        self._terminal = name
                    case "deaf", seconds:
                        self._deaf_s = float(seconds)
                    case "ok", *times_s:
                        self._time_s, self._heard_s, self._started_s = map(float, times_s)
                        return
        raise RuntimeError(f"simavr has ended with status {self.process.wait()}")


class Bench(_Board):
    """Opening `port` resets the board. Times are on the clock of `time.time`."""

    def __init__(self, folder, **options):
        super().__init__("paced", **options)
        self._epoch_s = self._started_s + (time.time() - time.monotonic())
        self._link = Path(folder) / "ttyACM0"
        self._link.symlink_to(self._terminal)
        self.port = str(self._link)

    def unplug(self):
        self._link.unlink()
        self._ask("power 0")

    def plug(self):
        self._ask("power 1")
        self._link.symlink_to(self._terminal)

    def close(self):
        self._link.unlink(missing_ok=True)
        super().close()


class SteppedBench(_Board):
    """It stands in for pySerial's port too. `to_board` and `to_computer` may damage bytes."""

    def __init__(self, *, resets=True, **options):
        super().__init__("stepped", **options)
        self.to_board = self.to_computer = lambda data: data
        self.timeout, self.complaints, self._resets, self._plugged = 0, [], resets, True

    def now(self):
        return self._time_s

    def connect(self, outputs=(), inputs=(), **options):
        """Our driver, with this bench for its port and its clocks."""
        options = {"now": self.now, "complain": lambda *all: self.complaints.append(all)} | options
        with patch("serial.Serial", self.open):
            return IoBoard("bench", outputs, inputs, monotonic=self.now, wait=self.wait, **options)

    def idle(self, seconds):
        """Time passes, and nobody reads."""
        end_s = self._time_s + seconds
        while self._time_s < end_s:
            self._run(end_s)

    def wait(self, port, seconds):
        if not self._unread:
            self._run(self._time_s + seconds)

    def unplug(self):
        self._plugged = False
        self._ask("power 0")

    def open(self, name, baud, timeout=0, **options):
        self._unread, self.baudrate, self.timeout = b"", baud, timeout
        if self._resets:
            self.press_reset()
        return _Port(self)

    def send(self, data):
        self._ask(f"send {data.hex()}")

    def _run(self, end_s):
        self._ask(f"run {end_s + 1e-9:.9f}")

    @property
    def baudrate(self):
        return self._baud

    @baudrate.setter
    def baudrate(self, baud):
        self._baud = baud
        self._ask(f"baud {baud}")


class _Port:
    """As much of pySerial's port as is used."""

    def __init__(self, bench):
        self._bench, self.timeout = bench, bench.timeout

    baudrate = property(fset=lambda self, baud: setattr(self._bench, "baudrate", baud))

    @property
    def in_waiting(self):
        self._check()
        return len(self._bench._unread)

    def write(self, data):
        self._check()
        self._bench.send(self._bench.to_board(data))

    def read(self, size):
        bench, end_s = self._bench, self._bench.now() + self.timeout
        while self.in_waiting < size and bench.now() < end_s:
            bench._run(end_s)
        data, bench._unread = bench._unread[:size], bench._unread[size:]
        return bench.to_computer(data)

    def read_until(self, expected, size):
        data, end_s = b"", self._bench.now() + self.timeout
        while not data.endswith(expected) and len(data) < size and self._bench.now() < end_s:
            data += self.read(1)
        return data

    def set_low_latency_mode(self, on):
        pass

    def close(self):
        pass

    def _check(self):
        if not self._bench._plugged:
            raise OSError(errno.EIO, "Input/output error")
