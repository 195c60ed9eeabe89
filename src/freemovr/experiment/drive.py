"""What a trial asks of a digital output."""

import math
from typing import NamedTuple

from freemovr.errors import InputError
from freemovr.rig.outputs import OutputSettings
from freemovr.rig.wiring import PWM_PINS

MOST_PULSES = 1_000_000
_BOARD_LEAST_S, _BOARD_MOST_S, _BOARD_MOST_HZ = 0.0002, 86_400.0, 500.0
_PLAIN_MOST_HZ = 100.0


class Drive(NamedTuple):
    """Off, a level, a pulse or a train."""

    width_s: float
    """0 for off, and infinite until further notice."""
    period_s: float = math.inf
    pulses: int = 1
    intensity: float = 1.0

    @property
    def length_s(self) -> float:
        """From the first edge to the last."""
        return self.width_s + (self.period_s * (self.pulses - 1) if self.pulses > 1 else 0.0)

    def check(self, name: str, output: OutputSettings) -> None:
        """Raises InputError unless that output can do it."""
        board, train = bool(output.pin), self.pulses > 1
        most_hz = _BOARD_MOST_HZ if board else _PLAIN_MOST_HZ
        shortest_s = min(self.width_s, self.period_s - self.width_s) if train else self.width_s
        if not (self.width_s >= 0 and 1 <= self.pulses <= MOST_PULSES):
            problem = f"give a duration above 0 seconds, and from 1 to {MOST_PULSES:,} pulses"
        elif not 0 <= self.intensity <= 1:
            problem = f"its intensity is {self.intensity:g}. Give one from 0 to 1"
        elif 0 < self.intensity < 1 and output.pin not in PWM_PINS:
            problem = f"only pins {', '.join(PWM_PINS)} of the I/O board can be dimmed. Use one"
        elif train and not self.width_s < self.period_s < math.inf:
            problem = "a train's pulses must be shorter than 1 / rate_hz. Lower one of the two"
        elif train and self.period_s * most_hz < 1 - 1e-9:
            remedy = "Lower it" if board else "Lower it, or use the I/O board"
            problem = f"its rate_hz may be up to {most_hz:g}. {remedy}"
        elif board and 0 < shortest_s < _BOARD_LEAST_S - 1e-12:
            problem = f"pulses and gaps must last {_BOARD_LEAST_S * 1e3:g} ms. Lengthen them"
        elif board and _BOARD_MOST_S < self.length_s < math.inf:
            problem = "the I/O board times up to 24 hours. Shorten it"
        else:
            return
        raise InputError(f"Output {name}: {problem}.")


OFF, ON = Drive(0.0), Drive(math.inf)
