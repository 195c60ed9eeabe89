"""Questions to the Straw lab's trigger box, which the I/O board must not be mistaken for."""

import math
import struct
from collections.abc import Callable
from typing import Any

BAUD = 115200
ANSWER_S = 0.1
"""The timeout that its port must have."""
_REPLY = struct.Struct("<BIH")


def ask(port: Any, question: bytes) -> tuple[int, int, int] | None:
    """The tag or version, the pulse number and the timer's count; None if unanswered."""
    start = question[:1] + bytes([_REPLY.size])
    port.write(question)
    if not port.read_until(start, 256).endswith(start):
        return None
    reply = port.read(_REPLY.size + 1)
    if len(reply) <= _REPLY.size or sum(reply[:-1]) % 256 != reply[-1]:
        return None
    return _REPLY.unpack(reply[:-1])


def await_version(
    port: Any, boot_s: float, command: Callable[[bytes], object], given_up: Callable[[], bool]
) -> int | None:
    """Opening the port resets an Arduino, which is deaf for over 5 s. `command` sends to it."""
    for tries in range(1, math.ceil(boot_s / ANSWER_S) + 1):
        if tries % 4 == 0:  # it reads pairs of bytes, and may have woken between two
            command(b"?")
        port.read(port.in_waiting)
        if reply := ask(port, b"V?"):
            return reply[0]
        if given_up():
            break
    return None
