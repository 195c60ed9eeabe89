"""Opens a board's serial port, or says why it cannot."""

import errno
from contextlib import suppress
from pathlib import Path
from typing import Any

from freemovr.errors import SetupError

_BUSY = "Another program is using it. End that run, or close the Arduino IDE's serial monitor."
_REMEDIES: dict[int | None, str] = {
    errno.EACCES: "You may not use it. Run `sudo adduser $USER dialout`, and log in again.",
    errno.EAGAIN: _BUSY,
    errno.EBUSY: _BUSY,
}


def lasting_name(port: str) -> str:
    """Its name under /dev/serial/by-id, if it has one. A ttyUSB0 may come back as ttyUSB1."""
    aliases = sorted(Path(port).parent.glob("serial/by-id/*"))
    return next((str(each) for each in aliases if each.resolve() == Path(port).resolve()), port)


def cannot_open(name: str, device: str, setting: str, error: Exception) -> SetupError:
    code = getattr(error, "errno", None)
    cause = "There is no such port" if code == errno.ENOENT else f"It says: {error}"
    remedy = _REMEDIES.get(
        code, f"{cause}. Plug it in, and check {setting} against `ls /dev/serial/by-id`."
    )
    return SetupError(f"Cannot open {device} at {name}. {remedy}")


def open_port(
    name: str, baud: int, device: str, setting: str, *, timeout_s: float, write_timeout_s: float
) -> Any:
    """pySerial's port, for us alone. `setting` says where the user gave its name."""
    import serial

    try:
        port = serial.Serial(
            name, baud, timeout=timeout_s, write_timeout=write_timeout_s, exclusive=True
        )
    except (OSError, ValueError) as error:
        raise cannot_open(name, device, setting, error) from None
    with suppress(ValueError):  # an FTDI chip would hold each answer for up to 16 ms
        port.set_low_latency_mode(True)
    return port
