"""Opens a port, and finds out which firmware is behind it."""

import select
from collections.abc import Callable
from typing import Any

from freemovr.errors import SetupError
from freemovr.usb import trigger_box
from freemovr.usb.ports import open_port
from freemovr_experiment.board.protocol import BAUD, VERSION, Unframer, hello_in

Wait = Callable[[Any, float], object]
"""Returns when the port has something to read, or after so many seconds."""

_STALE_S = 0.1
"""What an adapter held from before the reset arrives within this time."""
_BOOT_S = 3.0
_TRIGGER_BOX_BOOT_S = 7.0
_WRITE_S = 0.05


def await_bytes(port: Any, seconds: float) -> None:
    select.select([port], [], [], seconds)


def open_board(name: str) -> Any:
    """This resets an Arduino."""
    return open_port(name, BAUD, "the I/O board", "its name", timeout_s=0, write_timeout_s=_WRITE_S)


def receive(port: Any, wait: Wait, seconds: float) -> bytes:
    wait(port, max(seconds, 0))
    return port.read(4096)


def our_version(port: Any, monotonic: Callable[[], float], wait: Wait) -> int | None:
    """It only listens, because a bootloader may take stray bytes for an order to erase."""
    unframer, began_s = Unframer(), monotonic()
    while (passed_s := monotonic() - began_s) < _BOOT_S:
        data = receive(port, wait, _BOOT_S - passed_s)
        if monotonic() - began_s > _STALE_S:
            for hello in filter(None, map(hello_in, unframer.feed(data))):
                return hello.version
    return None


def is_trigger_box(port: Any, monotonic: Callable[[], float]) -> bool:
    """For a port on which `our_version` has heard nothing. It is left at the box's settings."""
    port.baudrate, port.timeout, port.write_timeout = trigger_box.BAUD, trigger_box.ANSWER_S, 1
    end_s = monotonic() + _TRIGGER_BOX_BOOT_S
    # A sketch that chatters ends each try early, so only the time may end them all.
    version = trigger_box.await_version(port, 3600, port.write, lambda: monotonic() > end_s)
    return version is not None


def check_firmware(port: Any, name: str, monotonic: Callable[[], float], wait: Wait) -> None:
    version = our_version(port, monotonic, wait)
    if version == VERSION:
        return
    if version is not None:
        raise SetupError(
            f"The I/O board at {name} has version {version} of the firmware, and this FreemoVR "
            f"needs version {VERSION}. Run `freemovr flash {name}`."
        )
    if is_trigger_box(port, monotonic):
        raise SetupError(
            f"{name} is the cameras' trigger box, and not an I/O board. Give the other board's "
            "port, by its name under /dev/serial/by-id, which stays the same."
        )
    raise SetupError(
        f"What is at {name} does not have the I/O board's firmware. If it is the Arduino Uno or "
        f"Nano that you mean, run `freemovr flash {name}`."
    )
