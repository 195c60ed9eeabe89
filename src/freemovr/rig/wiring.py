"""What a rig's inputs and outputs share: where a line is connected, and what can go together."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from freemovr.settings import Name, Settings

RosTopic = Annotated[str, Field(pattern=r"^[/~]?[A-Za-z]\w*(/[A-Za-z]\w*)*$")]

ANALOGUE_PINS = tuple(f"A{number}" for number in range(8))
DIGITAL_PINS = (*map(str, range(2, 13)), *ANALOGUE_PINS[:6])
PWM_PINS = ("3", "5", "6", "11")
_WHY_NOT = {
    **dict.fromkeys(("0", "1"), "carries the board's serial link"),
    "13": "is flashed by the board whenever it starts",
    **dict.fromkeys(ANALOGUE_PINS[6:], "is only an analogue input"),
}


class LineSettings(Settings):
    """One line, on a serial `port` or a ROS `topic`. Several may share a port."""

    port: Name | None = None
    pin: Name | None = None
    """Given, the port is that of our I/O board."""
    baud: Annotated[int, Field(ge=50, le=12_000_000)] = 115_200
    on: Name | None = None
    """The text that stands for it on the port, one byte a character."""
    off: Name | None = None
    invert: bool = False
    boot_s: Annotated[float, Field(ge=0, le=30)] = 0.0
    """The wait after opening the port, for boards that restart then."""
    topic: RosTopic | None = None

    @field_validator("pin", mode="before")
    @classmethod
    def _as_printed_on_the_board(cls, pin: Any) -> Any:
        return pin if pin is None else re.sub(r"^D?0*(?=\d)", "", str(pin).strip().upper())

    @model_validator(mode="after")
    def _one_connection(self) -> Self:
        texts = [text for text in (self.on, self.off) if text is not None]
        if (self.port is None) == (self.topic is None):
            raise ValueError("give either a serial `port` or a ROS `topic`")
        if self.topic and (texts or self.pin):
            raise ValueError("`on`, `off` and `pin` are for a serial port. Remove them")
        if self.pin and (texts or self.boot_s or self.baud != 115_200):
            raise ValueError("the I/O board needs no `on`, `off`, `baud` or `boot_s`. Remove them")
        if texts and self.on == self.off:
            raise ValueError("`on` and `off` are the same. Give each its own text")
        if any(ord(character) > 255 for character in "".join(texts)):
            raise ValueError(r'`on` and `off` take one byte a character, "\x00" to "\xff"')
        return self

    def require_digital_pin(self) -> None:
        if self.pin and self.pin not in DIGITAL_PINS:
            why = _WHY_NOT.get(self.pin, "is not on the board")
            raise ValueError(f"pin {self.pin} {why}. Use one of 2 to 12, or A0 to A5")


def require_apart(lines: Mapping[str, LineSettings], trigger_port: str | None) -> None:
    """`lines` is by their keys in the rig file. An input may listen to an output's topic."""
    first_on_port: dict[str, str] = {}
    users: dict[tuple[object, ...], str] = {}
    for key, line in lines.items():
        is_input, is_sync = key.startswith("inputs."), key == "sync_pulses"
        if line.pin or not is_input:
            place = (line.port, line.pin, line.topic, line.on, getattr(line, "line", None))
            if (other := users.setdefault(place, key)) != key and (line.pin or is_sync):
                raise ValueError(f"{key} and {other} are the same line. Give each its own")
        if line.port is None:
            continue
        if line.port == trigger_port and (line.pin or is_input or is_sync):
            raise ValueError(f"{key}.port is the cameras' trigger box. Use another board")
        first = first_on_port.setdefault(line.port, key)
        if bool(line.pin) != bool(lines[first].pin):
            raise ValueError(
                f"{key} and {first} share {line.port}, which is either our I/O board or not. "
                "Give both a `pin`, or neither"
            )
