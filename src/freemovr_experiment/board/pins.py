"""The board's pins, and what each can do."""

from collections.abc import Sequence
from typing import NamedTuple

from freemovr.errors import InputError
from freemovr.rig.inputs import MOST_DEBOUNCE_S, MOST_SAMPLES_HZ
from freemovr.rig.wiring import ANALOGUE_PINS, DIGITAL_PINS

NUMBERS = {str(n): n for n in range(2, 14)} | {f"A{n}": 14 + n for n in range(8)}
"""As the firmware and Arduino count them."""
_LEAST_HZ = 0.01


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
    uses = [(each.pin, "an output", DIGITAL_PINS) for each in outputs]
    for each in inputs:
        use = (
            ("an analogue input", ANALOGUE_PINS)
            if each.rate_hz
            else ("a digital input", DIGITAL_PINS)
        )
        uses.append((each.pin, *use))
        if not 0 <= each.debounce_s <= MOST_DEBOUNCE_S:
            raise InputError(f"Give pin {each.pin} a debounce of 0 to {MOST_DEBOUNCE_S} s.")
        if each.rate_hz and not each.rate_hz >= _LEAST_HZ:
            raise InputError(f"Give pin {each.pin} a rate of at least {_LEAST_HZ} Hz.")
    for pin, what, able in uses:
        if pin not in able:
            raise InputError(f"Pin {pin} cannot be {what}. Choose from: {', '.join(able)}.")
        if sum(pin == other for other, *_ in uses) > 1:
            raise InputError(f"Pin {pin} is used twice. Give each line a pin of its own.")
    if sum(each.rate_hz for each in inputs) > MOST_SAMPLES_HZ:
        raise InputError(
            f"A board takes {MOST_SAMPLES_HZ:g} samples a second in all. Lower the rates."
        )
