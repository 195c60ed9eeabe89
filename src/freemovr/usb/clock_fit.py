"""Fits a board's counter to the times at which this computer asked for it."""

from typing import NamedTuple

import numpy as np

USB_FRAME_S = 0.001
"""What is sent waits up to this long for its turn on the bus."""
RESONATOR_TOLERANCE = 0.005
"""By how much an Arduino's rate may be off."""
_SCATTER_S = USB_FRAME_S / 12**0.5
_PROMPT_S = 1.5 * USB_FRAME_S


class CounterLine(NamedTuple):
    at_count: float
    time_s: float
    period_s: float

    def time_of(self, count: float) -> float:
        return self.time_s + (count - self.at_count) * self.period_s


def fit_askings(
    counts: np.ndarray, asked_s: np.ndarray, nominal_period_s: float, tolerance: float
) -> CounterLine:
    """When a question that went out promptly was asked, for each count. The caller adds its way.

    An adapter holds answers back, by up to 16 ms, but not questions. So a board is taken to read
    its counter just after it is asked, and not halfway through the round trip. `tolerance` is the
    oscillator's.
    """
    count, time_s = counts.mean(), asked_s[0]
    along_s = (counts - count) * nominal_period_s
    lead_s = asked_s - time_s - along_s
    prompt = _sent_promptly(along_s, lead_s, 2 * tolerance)
    middle_s, mean_lead_s = along_s[prompt].mean(), lead_s[prompt].mean()
    lever_s = along_s[prompt] - middle_s
    # While the readings span little time, the oscillator is the better guide to the rate.
    doubt = (2 * _SCATTER_S / tolerance) ** 2
    slowness = lever_s @ (lead_s[prompt] - mean_lead_s) / (lever_s @ lever_s + doubt)
    time_s += mean_lead_s - slowness * middle_s
    return CounterLine(float(count), float(time_s), float(nominal_period_s * (1 + slowness)))


def _sent_promptly(along_s: np.ndarray, lead_s: np.ndarray, steepest: float) -> np.ndarray:
    """A question that was held up lies below the lowest line that passes above them all."""
    low, high = -steepest, steepest
    for _ in range(16):
        slope = (low + high) / 2
        left_s = lead_s - slope * along_s
        low, high = (slope, high) if along_s[left_s.argmax()] > 0 else (low, slope)
    return left_s > left_s.max() - _PROMPT_S
