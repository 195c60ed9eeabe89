"""The rig file's `inputs`, and `simulation.inputs`, which stands in for them."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from freemovr.rig.wiring import ANALOGUE_PINS, LineSettings
from freemovr.settings import Name, NonNegative, Positive, Settings

ANY_SOUND = "sound"
MOST_SAMPLES_HZ = 1000.0
"""Of all the analogue inputs on one I/O board."""
MOST_DEBOUNCE_S = 0.1
_USUAL_RATE_HZ = 100.0


class InputSettings(LineSettings):
    """On a port that is not our I/O board, each line of text is one reading.

    On the board, a debounced edge has the time of its first contact, and an analogue sample may
    wait 5 ms for others on its way to the plugin.
    """

    kind: Literal["digital", "analogue"] = "digital"
    pull_up: bool = False
    debounce_s: Annotated[float, Field(ge=0, le=MOST_DEBOUNCE_S)] = 0.0
    rate_hz: Annotated[float, Field(ge=1, le=MOST_SAMPLES_HZ)] | None = None
    prefix: Annotated[str, Field(max_length=200)] = ""
    """What stands before an analogue input's number in a line of text."""

    @property
    def digital(self) -> bool:
        return self.kind == "digital"

    @property
    def sampled_hz(self) -> float:
        """By the I/O board. 0 for any other input."""
        return (self.rate_hz or _USUAL_RATE_HZ) if self.pin and not self.digital else 0.0

    @model_validator(mode="after")
    def _keys_suit_the_line(self) -> Self:
        text = self.port and not self.pin
        places = {
            "a digital input": (self.digital, ("invert", "on", "off")),
            "a digital `pin`": (self.digital and self.pin, ("pull_up", "debounce_s")),
            "a `pin` with `kind: analogue`": (not self.digital and self.pin, ("rate_hz",)),
            "text with `kind: analogue`": (not self.digital and text, ("prefix",)),
        }
        for place, (suits, keys) in places.items():
            for key in keys:
                if getattr(self, key) and not suits:
                    raise ValueError(f"`{key}` is for {place}. Remove it")
        if self.digital and text and not (self.on or "").strip():
            raise ValueError("give the port a `pin`, or the `on` text that the device prints")
        if self.digital:
            self.require_digital_pin()
        elif self.pin and self.pin not in ANALOGUE_PINS:
            raise ValueError(f"pin {self.pin} cannot measure a voltage. Use one of A0 to A7")
        return self


class InputScript(Settings):
    """What an input does in a simulation: listed `changes`, or else pulses."""

    changes: tuple[tuple[NonNegative, float], ...] = ()
    """Each is a time and the value from then on."""
    rate_hz: Annotated[float, Field(gt=0, le=1000)] | None = None
    width_s: Positive = 0.04
    count: Annotated[int, Field(ge=1)] | None = None
    """By default they go on for ever. With `after`, or without a rate, there is one."""
    after: Name | None = None
    """An output, or `sound`. The pulses begin whenever it does, and not with the run."""
    delay_s: NonNegative = 0.0

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        pulsed = self.rate_hz or self.after or self.delay_s or self.count
        if bool(self.changes) == bool(pulsed):
            raise ValueError("give either `changes`, or pulses by `rate_hz`, `after` or `delay_s`")
        if any(later[0] <= earlier[0] for earlier, later in pairwise(self.changes)):
            raise ValueError("each of the `changes` is [time_s, value]. Make the times rise")
        if (self.count or 1) > 1 and not self.rate_hz:
            raise ValueError("several pulses need a `rate_hz`. Add it")
        if self.rate_hz and self.width_s * self.rate_hz >= 1:
            raise ValueError(f"pulses of {self.width_s:g} s would overlap. Lower `width_s`")
        return self


def require_readable(inputs: Mapping[str, InputSettings]) -> None:
    for port in {line.port for line in inputs.values() if line.port}:
        sharing = {name: line for name, line in inputs.items() if line.port == port}
        if (rate_hz := sum(line.sampled_hz for line in sharing.values())) > MOST_SAMPLES_HZ:
            raise ValueError(
                f"inputs: those on {port} take {rate_hz:g} samples a second, and a board gives "
                f"{MOST_SAMPLES_HZ:g}. Lower their rate_hz"
            )
        owners: dict[tuple[bool, str], str] = {}
        for name, line in sharing.items():
            texts = filter(None, (line.on, line.off)) if line.digital else [line.prefix]
            for text in () if line.pin else texts:
                if (other := owners.setdefault((line.digital, text.strip()), name)) != name:
                    raise ValueError(
                        f"inputs.{name} and {other} would read the same lines from {port}. Give "
                        "each its own `on`, `off` or `prefix`"
                    )
