"""A serial device that is not our I/O board: it takes and prints text, or has control lines."""

import math
import re
import select
import termios
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

import serial

from freemovr.errors import InputError, SetupError
from freemovr.rig.inputs import InputSettings
from freemovr.rig.outputs import OutputSettings
from freemovr.rig.wiring import LineSettings
from freemovr.usb.ports import cannot_open
from freemovr_experiment.lines.sensors import Reading

WRITE_TIMEOUT_S = 0.02
_UNENDED_S = 1.0


class TextPort:
    """Its lines go by their keys in the rig file. It is a `Link`."""

    def __init__(
        self,
        name: str,
        lines: Mapping[str, LineSettings],
        now: Callable[[], float],
        warn: Callable[[str], object],
    ) -> None:
        self._outputs = {k: line for k, line in lines.items() if isinstance(line, OutputSettings)}
        self._inputs = {k: line for k, line in lines.items() if isinstance(line, InputSettings)}
        self._now, self._warn = now, warn
        self._unended, self._unended_s, self._began_whole = "", 0.0, False
        first = next(iter(lines.values()))
        if any(line.baud != first.baud for line in lines.values()):
            raise InputError(f"{', '.join(lines)} share {first.port}, but differ in baud. Use one.")
        self._port = port = serial.Serial(
            baudrate=first.baud, timeout=0, write_timeout=WRITE_TIMEOUT_S, exclusive=True
        )
        port.port = name
        for key, output in self._outputs.items():
            if output.line:
                self.set(key, on=False)  # pySerial would assert it on opening
        try:
            port.open()
        except (OSError, ValueError) as error:
            raise cannot_open(name, "the device", "its name", error) from None
        try:
            self._set_up(max(line.boot_s for line in lines.values()))
        except (OSError, termios.error) as error:
            port.close()
            raise SetupError(f"{port.port} does not switch ({error}). Check its device.") from None

    def _set_up(self, boot_s: float) -> None:
        port = self._port
        if any(output.invert for output in self._outputs.values()):
            modes = termios.tcgetattr(port)
            modes[2] &= ~termios.HUPCL  # or closing would release the lines, and switch these on
            termios.tcsetattr(port, termios.TCSANOW, modes)
        with suppress(ValueError):  # an FTDI chip otherwise holds text back for up to 16 ms
            port.set_low_latency_mode(True)
        time.sleep(boot_s)
        port.reset_input_buffer()  # or it would all be stamped now
        for key in self._outputs:
            self.set(key, on=False)

    def set(self, key: str, on: bool) -> None:
        output = self._outputs[key]
        if output.line:
            setattr(self._port, output.line, on != output.invert)
        else:
            self._port.write(((output.on if on else output.off) or "").encode("latin-1"))

    def read(self, timeout_s: float) -> list[Reading]:
        """Also on a port without inputs, since this is how its loss shows."""
        if not select.select([self._port], [], [], timeout_s)[0]:
            if self._unended and time.monotonic() > self._unended_s + _UNENDED_S:
                self._warn(f"prints {self._unended!r:.40} with no line end. Use println.")
            return []
        time_s, text = self._now(), self._port.read(4096).decode("latin-1")
        if not self._inputs:
            return []
        if not self._unended:
            self._unended_s = time.monotonic()
        *whole, self._unended = re.split(r"[\r\n]", self._unended[-4096:] + text)
        readings = []
        for line in whole:
            readings += [Reading(time_s, *each) for each in self._values(line.strip())]
            self._began_whole, self._unended_s = True, time.monotonic()
        return readings

    def _values(self, text: str) -> list[tuple[str, float]]:
        for key, line in self._inputs.items() if text else ():
            if line.digital and text == (line.on or "").strip():
                return [(key, 1.0)] if line.off else [(key, 1.0), (key, 0.0)]
            if line.digital and text == (line.off or "").strip():
                return [(key, 0.0)]
        # The longest first, so that the prefix `A1` does not read `A10=5`.
        for key, line in sorted(self._inputs.items(), key=lambda each: -len(each[1].prefix)):
            if not line.digital and text.startswith(prefix := line.prefix.strip()):
                with suppress(ValueError):
                    if math.isfinite(value := float(text[len(prefix) :])):
                        return [(key, value)] if prefix or self._began_whole else []
        if text and self._began_whole:
            self._warn(f"prints {text!r:.40}, which is no input's. Check `baud` and the texts.")
        return []

    def close(self) -> list[Reading]:
        for key in reversed(self._outputs):
            with suppress(OSError):  # that was reported then, and must not keep the others on
                self.set(key, on=False)
        self._port.close()
        return []
