"""The board's pins, and what each can do."""

from collections.abc import Sequence
from typing import NamedTuple

from freemovr.errors import InputError

NUMBERS = {str(n): n for n in range(2, 14)} | {f"A{n}": 14 + n for n in range(8)}
"""As the firmware and Arduino count them."""
DIGITAL = tuple(pin for pin in NUMBERS if pin not in ("13", "A6", "A7"))
ANALOGUE = tuple(pin for pin in NUMBERS if pin.startswith("A"))
DIMMABLE = ("3", "5", "6", "11")
_LEAST_HZ, _MOST_HZ = 0.01, 1000
_MOST_DEBOUNCE_S = 0.1


class OutputPin(NamedTuple):
    pin: str
    invert: bool = False
    """On is low."""


class InputPin(NamedTuple):
    pin: str
    pull_up: bool = False
    debounce_s: float = 0.0
    """A new level counts once it has held for this long, and is dated by its first contact."""
    rate_hz: float = 0.0
    """Above 0, the input is analogue."""


class PinEvent(NamedTuple):
    time_s: float
    pin: str
    value: float
    """Volts, an input's level, or 1 for an output that went on and 0 for one that went off."""


def check_pins(outputs: Sequence[OutputPin], inputs: Sequence[InputPin]) -> None:
    uses = [(each.pin, "an output", DIGITAL) for each in outputs]
    for each in inputs:
        use = ("an analogue input", ANALOGUE) if each.rate_hz else ("a digital input", DIGITAL)
        uses.append((each.pin, *use))
        if not 0 <= each.debounce_s <= _MOST_DEBOUNCE_S:
            raise InputError(f"Give pin {each.pin} a debounce of 0 to {_MOST_DEBOUNCE_S} s.")
        if each.rate_hz and not each.rate_hz >= _LEAST_HZ:
            raise InputError(f"Give pin {each.pin} a rate of at least {_LEAST_HZ} Hz.")
    for pin, what, able in uses:
        if pin not in able:
            raise InputError(f"Pin {pin} cannot be {what}. Choose from: {', '.join(able)}.")
        if sum(pin == other for other, *_ in uses) > 1:
            raise InputError(f"Pin {pin} is used twice. Give each line a pin of its own.")
    if sum(each.rate_hz for each in inputs) > _MOST_HZ:
        raise InputError(f"A board takes {_MOST_HZ} samples a second in all. Lower the rates.")
