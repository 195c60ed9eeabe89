"""The times of a trigger box's pulses, fitted to its answers."""

from typing import NamedTuple

import numpy as np

from flydra_tracker.sync.tempo import Tempo
from freemovr.usb.clock_fit import USB_FRAME_S, fit_askings
from freemovr.usb.trigger_box import BAUD

_WAY_OUT_S = USB_FRAME_S / 2 + 2 * 10 / BAUD


class PulseClock(NamedTuple):
    """From pulse number to this computer's time: a straight line, bent by the trims."""

    pulse: float
    time_s: float
    period_s: float
    """These three are the line, which counts in untrimmed periods."""
    tempo: Tempo = Tempo()

    def time_of(self, pulse: float) -> float:
        return self.time_s + (self.tempo.elapsed_at(pulse) - self.pulse) * self.period_s

    def pulse_at(self, time_s: float) -> float:
        return self.tempo.place_at(self.pulse + (time_s - self.time_s) / self.period_s)


def fit_pulse_clock(readings: np.ndarray, nominal_period_s: float, tolerance: float) -> PulseClock:
    """From rows of pulse, time of asking and round trip. `tolerance` is the oscillator's."""
    pulses, asked_s, trips_s = readings.T
    pulse, time_s, period_s = fit_askings(pulses, asked_s, nominal_period_s, tolerance)
    return PulseClock(pulse, time_s + min(float(trips_s.min()) / 2, _WAY_OUT_S), period_s)
