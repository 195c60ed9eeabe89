"""Gets frames to the screen on time, and knows when they got there or says that it does not."""

from collections import deque
from collections.abc import Callable
from statistics import median
from typing import Literal, NamedTuple

from display_server.drivers import Driver
from display_server.pacing import DRIVER_S, MARGIN_S, Pacer, Plan
from display_server.probing import Behaviour
from freemovr.recording.log import Level

Basis = Literal["flip", "swap", "inferred", "unknown", "headless"]
"""What a frame's swap time rests on."""

_NOTICEABLE_S = DRIVER_S / 2
_WATCHED_FRAMES, _ODD_FRAMES = 32, 24
_RATE_FRAMES, _RATE_TOLERANCE = 120, 0.05


class Shown(NamedTuple):
    swap_s: float
    basis: Basis


class Presenter:
    """For each frame call `begin`, draw, and call `show`. Times are on the driver's clock."""

    def __init__(
        self,
        driver: Driver,
        behaviour: Behaviour,
        refresh_hz: float,
        say: Callable[[Level, str], None] = lambda level, message: None,
        *,
        driver_s: float = DRIVER_S,
        margin_s: float = MARGIN_S,
    ) -> None:
        self._driver, self._refresh_hz, self._say = driver, refresh_hz, say
        self._driver_s, self._margin_s = driver_s, margin_s
        self._said: set[str] = set()
        self._swaps_s: deque[float] = deque(maxlen=_RATE_FRAMES + 1)
        self._adopt(behaviour)
        self._plan = Plan(0.0, 0.0)

    @property
    def period_s(self) -> float:
        return self._pacer.refreshes.period_s

    @property
    def plan(self) -> Plan:
        """When the latest frame was meant to start, and to be shown."""
        return Plan(self._plan.start_s, self._plan.swap_s + self._queue_s)

    def begin(self) -> float:
        """Sleeps for as long as is safe. Gives the time at which the frame should be shown."""
        driver, refreshes = self._driver, self._pacer.refreshes
        now_s = driver.now_s()
        self._plan = self._pacer.plan(now_s)
        driver.sleep(self._plan.start_s - now_s)
        if refreshes.last_s is None:
            return self.plan.swap_s
        return refreshes.after(max(self._plan.swap_s, driver.now_s())) + self._queue_s

    def show(self) -> Shown:
        drawn_s = self._driver.now_s()
        swap = self._swap_on_refresh if self._follows else self._swap_on_timer
        refresh_s, shown = swap(drawn_s)
        self._pacer.swapped(refresh_s, drawn_s - self._plan.start_s)
        if self.behaviour.kind != "headless":
            self._watch(shown.swap_s)
        return shown

    @property
    def _follows(self) -> bool:
        """Whether the driver holds a frame until the refresh."""
        return self.behaviour.kind in ("fixed", "queued")

    @property
    def _queue_s(self) -> float:
        return self.period_s if self.behaviour.kind == "queued" else 0.0

    def _adopt(self, behaviour: Behaviour) -> None:
        self.behaviour, self._announced = behaviour, False
        self._odd: deque[bool] = deque(maxlen=_WATCHED_FRAMES)
        rate_hz = 1 / behaviour.period_s if behaviour.period_s else self._refresh_hz
        self._pacer = Pacer(rate_hz, self._driver_s if self._follows else 0.0, self._margin_s)

    def _swap_on_refresh(self, drawn_s: float) -> tuple[float, Shown]:
        driver, queued = self._driver, self.behaviour.kind == "queued"
        flip, refresh_s = driver.swap(), driver.now_s()
        if flip:
            refresh_s, shown = flip.time_s, Shown(flip.time_s, "flip")
        elif not queued:
            shown = Shown(refresh_s, "swap")
        elif refresh_s - drawn_s > _NOTICEABLE_S:  # it waited for the frame before to flip
            shown = Shown(refresh_s + self.period_s, "inferred")
        else:
            # The queue was empty. A copy of the frame fills it, and returns as the frame flips.
            driver.swap()
            refresh_s = driver.now_s()
            shown = Shown(refresh_s, "inferred")
        # A fixed refresh cannot come early, and a driver that tells flips waits for nothing else.
        known = self._pacer.refreshes.last_s is not None
        early = known and self._plan.swap_s - refresh_s > _NOTICEABLE_S
        self._odd.append(early)
        if not flip and (early or self.behaviour.tells_flips):
            shown = shown._replace(basis="unknown")
        return refresh_s, shown

    def _swap_on_timer(self, drawn_s: float) -> tuple[float, Shown]:
        driver, refreshes = self._driver, self._pacer.refreshes
        refresh_s = max(self._plan.swap_s, drawn_s)
        if refreshes.last_s is not None:
            refresh_s = refreshes.after(refresh_s)
        # A window can show a late frame at once. Without one, a fixed refresh is mimicked.
        headless = self.behaviour.kind == "headless"
        if not headless and refresh_s - self._plan.swap_s > self.period_s / 2:
            refresh_s -= self.period_s
        driver.sleep(max(refresh_s - drawn_s, 0.0))
        handed_s, flip = driver.now_s(), driver.swap()
        if flip and self.behaviour.tells_flips:
            self._odd.append(flip.time_s - handed_s > self.period_s / 4)
            return refresh_s, Shown(flip.time_s, "flip")
        return refresh_s, Shown(driver.now_s(), "headless" if headless else "unknown")

    def _watch(self, swap_s: float) -> None:
        """A driver can change its ways, as when a compositor steps aside for a window."""
        if sum(self._odd) >= _ODD_FRAMES:
            flips = self.behaviour.tells_flips
            if self._follows:
                self._adopt(Behaviour("variable" if flips else "unsynced", None, flips))
            else:
                self._adopt(Behaviour("fixed", None, flips))
        if not self._announced:
            self._announced = True
            news, remedy = self.behaviour.describe()
            self._say_once(news, "warning" if remedy else "info", f"{news} {remedy or ''}".strip())
        self._swaps_s.append(swap_s)
        if len(swaps_s := self._swaps_s) > _RATE_FRAMES:
            interval_s = median(swaps_s[i + 1] - swaps_s[i] for i in range(_RATE_FRAMES))
            swaps_s.clear()
            if abs(interval_s * self._refresh_hz - 1) > _RATE_TOLERANCE:
                self._say_once(
                    "rate",
                    "warning",
                    f"Frames swap at {1 / max(interval_s, 1e-6):.1f} Hz, but refresh_hz is "
                    f"{self._refresh_hz:g}. Check the projector's mode, that the compositor is "
                    "off, and that the world is not too slow.",
                )

    def _say_once(self, subject: str, level: Level, message: str) -> None:
        if subject not in self._said:
            self._said.add(subject)
            self._say(level, message)
