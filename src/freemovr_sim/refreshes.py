"""When a simulated display draws and swaps."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from freemovr.rig.displays import DisplaySettings
from freemovr.rig.simulation import SimulationSettings


@dataclass(frozen=True, slots=True)
class Draw:
    """A display takes the newest track and starts to draw."""

    time_s: float
    display: str
    planned_swap_s: float
    swap_s: float


def draws(display: DisplaySettings, model: SimulationSettings, from_s: float = 0) -> Iterator[Draw]:
    """One for each refresh. A stall holds up the frame in hand until a refresh after its end."""
    rate_hz = display.refresh_hz
    refresh = math.ceil((from_s + model.draw_delay_s) * rate_hz)
    while True:
        planned_s = refresh / rate_hz
        for stall in sorted(model.stalls, key=lambda stall: stall.at_s):
            if stall.at_s <= refresh / rate_hz < stall.at_s + stall.duration_s:
                refresh = math.ceil((stall.at_s + stall.duration_s) * rate_hz - 1e-9)
        yield Draw(planned_s - model.draw_delay_s, display.name, planned_s, refresh / rate_hz)
        refresh += 1
