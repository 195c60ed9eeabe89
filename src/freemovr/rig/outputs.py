"""The rig file's `outputs` and `sync_pulses`: on/off lines for light, reward and other clocks."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from freemovr.rig.wiring import LineSettings
from freemovr.settings import Positive

_Interval = Annotated[float, Field(ge=0.01, le=60)]


class OutputSettings(LineSettings):
    """A topic carries `std_msgs/Bool`. With `invert`, on is a low `pin` or a released `line`."""

    line: Literal["dtr", "rts"] | None = None
    """Switches this control line of the port, and sends no text."""
    max_on_s: Positive | None = None
    """It is switched off after this long, whatever the experiment says."""

    @model_validator(mode="after")
    def _one_way_out(self) -> Self:
        ways = [self.on or self.off, self.line, self.pin]
        if self.topic and self.line:
            raise ValueError("`line` is for a serial port. Remove it")
        if self.port and (sum(map(bool, ways)) != 1 or bool(self.on) != bool(self.off)):
            raise ValueError("give the port a `pin`, both `on` and `off` texts, or a `line`")
        if self.invert and not (self.line or self.pin):
            raise ValueError("`invert` is for a `pin` or a `line`. Remove it")
        self.require_digital_pin()
        return self


class SyncPulseSettings(OutputSettings):
    width_s: Annotated[float, Field(ge=0.001, le=10)] = 0.05
    interval_s: tuple[_Interval, _Interval] = (0.2, 0.8)
    """From one rising edge to the next: the least and the most."""

    @model_validator(mode="after")
    def _can_be_told_apart(self) -> Self:
        least_s, most_s = self.interval_s
        if most_s < 1.5 * least_s:
            raise ValueError(
                "interval_s is the least time between pulses and then the most. Make the second "
                "at least 1.5 times the first, since regular pulses cannot be told apart"
            )
        if self.width_s > least_s / 2:
            raise ValueError(f"width_s is over half of the least interval, {least_s:g} s. Lower it")
        if self.max_on_s:
            raise ValueError("`max_on_s` is for an experiment's outputs. Remove it")
        return self
