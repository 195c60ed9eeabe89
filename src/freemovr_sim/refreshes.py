"""When a simulated display draws and swaps: the rig's own presenter, on a modelled driver."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from display_server.drivers import Flip
from display_server.presenter import Presenter
from display_server.probing import Behaviour
from freemovr.rig.displays import DisplaySettings
from freemovr.rig.simulation import SimulationSettings

_SETTLED_FRAMES = 500
"""After so many alike, with no stall to come, the presenter need not be asked any more."""


@dataclass(slots=True)
class Draw:
    """A display takes the newest track and starts to draw."""

    time_s: float
    display: str
    planned_swap_s: float
    swap_s: float


class ModelledDriver:
    """A fixed refresh from time zero, with flip times. Time passes only when it is waited for."""

    def __init__(self, refresh_hz: float, stalls_s: Iterable[tuple[float, float]] = ()) -> None:
        """Nothing is flipped from the start of a stall until its end."""
        self.refresh_hz, self._stalls_s = refresh_hz, sorted(stalls_s)
        self.time_s, self.refresh = 0.0, 0

    def now_s(self) -> float:
        return self.time_s

    def sleep(self, seconds: float) -> None:
        self.time_s += seconds

    def swap(self) -> Flip | None:
        self.time_s = max(self.time_s, self.book(self.time_s))
        return Flip(self.refresh / self.refresh_hz, self.refresh)

    def book(self, ready_s: float) -> float:
        """Gives a frame the first free refresh from then on, and returns its time."""
        self.refresh = max(self.refresh + 1, self._refresh_from(ready_s))
        for start_s, end_s in self._stalls_s:
            if self._refresh_from(start_s) <= self.refresh < self._refresh_from(end_s):
                self.refresh = self._refresh_from(end_s)
        return self.refresh / self.refresh_hz

    def _refresh_from(self, time_s: float) -> int:
        return math.ceil(time_s * self.refresh_hz - 1e-6)


def draws(display: DisplaySettings, model: SimulationSettings, from_s: float = 0) -> Iterator[Draw]:
    """One for each refresh. A stall holds up the frame in hand until a refresh after its end.

    Every frame needs exactly `draw_delay_s`, which the pacer learns. Whole refreshes of that are
    spent in a queue, where they overlap other frames.
    """
    rate_hz = display.refresh_hz
    queued = math.floor(model.draw_delay_s * rate_hz + 1e-6)
    need_s = max(model.draw_delay_s - queued / rate_hz, 0.0)
    # The driver's clock starts two refreshes early, and at zero, since a bag's times are coarse.
    zero = math.ceil((from_s + model.draw_delay_s) * rate_hz) - 2
    starts_s = ((stall.at_s - zero / rate_hz, stall.duration_s) for stall in model.stalls)
    first_s = 2 / rate_hz
    stalls_s = [(max(start_s, first_s), start_s + length_s) for start_s, length_s in starts_s]
    driver = ModelledDriver(rate_hz, stalls_s)
    behaviour = Behaviour("fixed", 1 / rate_hz, tells_flips=True)
    presenter = Presenter(driver, behaviour, rate_hz, driver_s=0.0, margin_s=0.0)

    def frame() -> tuple[float, int, int]:
        """Its lead, the refresh that it was planned for, and the one that it got."""
        due_s = presenter.begin()
        lead_s = round(due_s - driver.now_s() + queued / rate_hz, 9)
        driver.sleep(need_s)
        # Counted in refreshes, so that two processes that began apart agree to the bit.
        swap_s = presenter.show().swap_s
        return lead_s, zero + round(due_s * rate_hz), zero + round(swap_s * rate_hz)

    lead_s, planned, shown = frame()  # the pacer has no lead until it has seen one
    calm_s, steady = max((end_s for _, end_s in stalls_s), default=0.0), 0
    while True:
        usual = lead_s, shown + 1, shown + 1
        lead_s, planned, shown = this = usual if steady > _SETTLED_FRAMES else frame()
        steady = steady + 1 if this == usual and driver.time_s > calm_s else 0
        yield Draw(planned / rate_hz - lead_s, display.name, planned / rate_hz, shown / rate_hz)
