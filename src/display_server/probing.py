"""Finds out what a driver does with a swap, by trying it."""

from itertools import pairwise
from statistics import mean, median
from typing import Literal, NamedTuple

from display_server.drivers import Driver, RealDriver
from display_server.renderer import Renderer
from freemovr.projection import ProjectorMap
from freemovr.rig.displays import WindowSettings

Kind = Literal["fixed", "queued", "variable", "unsynced", "vsync_off", "headless"]

_SETTLING_SWAPS, _BURST_SWAPS = 4, 16
_PHASES = (0.25, 0.65, 0.35, 0.75, 0.45, 0.55)
"""Where between two refreshes the trial swaps are made."""
_TOLERANCE = 0.1
_SHORTEST_PERIOD_S = 0.001
_LONGEST_BURST_S = 2.0
_ATTEMPTS = 2

_COMPOSITOR = "Run it full screen in an X11 session, with the desktop's compositor off."
_NO_VRR = (
    "On NVIDIA, untick Allow G-SYNC in nvidia-settings, or set __GL_VRR_ALLOWED=0. On AMD and "
    'Intel, set Option "VariableRefresh" to "false" in xorg.conf.'
)
_TROUBLES: dict[Kind, tuple[str, str]] = {
    "queued": (
        "The driver queues a frame and gives no flip times. Frames are shown at least one refresh "
        "later than they could be, and their times are inferred.",
        f'Set Option "TripleBuffer" to "false" in xorg.conf. {_COMPOSITOR}',
    ),
    "variable": (
        "The refresh is variable, so the display keeps to refresh_hz by sleeping.",
        _NO_VRR,
    ),
    "unsynced": (
        "Swaps do not keep to a fixed refresh, so the display keeps to refresh_hz by sleeping.",
        "Unset vblank_mode and __GL_SYNC_TO_VBLANK, and turn variable refresh (G-SYNC, FreeSync) "
        f"off. {_COMPOSITOR}",
    ),
    "vsync_off": ("Frames may tear, since window.vsync is false.", "Set it to true."),
}


class Behaviour(NamedTuple):
    kind: Kind
    period_s: float | None = None
    """As measured, where swaps keep to a fixed refresh."""
    tells_flips: bool = False

    def describe(self) -> tuple[str, str | None]:
        """What is known of when frames are shown, and the remedy if something is wrong."""
        if self.kind == "headless":
            return "There is no window, so frames are shown nowhere.", None
        if self.kind in _TROUBLES:
            trouble, remedy = _TROUBLES[self.kind]
            if not (self.tells_flips or self.kind == "queued"):
                trouble += " When frames are shown is not known."
            return trouble, remedy
        if self.tells_flips:
            return "The driver tells when each frame is flipped to the screen.", None
        return "The driver gives no flip times, so a frame's time is when its swap returns.", None


class _Swap(NamedTuple):
    time_s: float
    waited_s: float
    refresh: int | None


def probe(driver: Driver, vsync: bool = True) -> Behaviour:
    """Shows the present frame again for about 40 refreshes.

    A window that has just opened may not be settled, so bad news is checked a second time.
    """
    if not vsync:
        return Behaviour("vsync_off")
    for _ in range(_ATTEMPTS):
        if (found := _probe(driver)).kind == "fixed":
            break
    return found


def probe_window(projector_map: ProjectorMap, window: WindowSettings) -> Behaviour:
    """Opens it for the while, in plain grey."""
    with Renderer(projector_map, window=window) as renderer:
        return probe(RealDriver(renderer, window=True), window.vsync)


def _probe(driver: Driver) -> Behaviour:
    burst, end_s = list[_Swap](), driver.now_s() + _LONGEST_BURST_S
    while len(burst) < _SETTLING_SWAPS + _BURST_SWAPS:
        burst.append(_swap(driver))
        if driver.now_s() > end_s:  # X swaps once a second while the screen is blanked
            flips = burst[-1].refresh is not None
            return Behaviour("fixed" if flips else "unsynced", None, flips)
    burst = burst[_SETTLING_SWAPS:]
    flips = all(swap.refresh is not None for swap in burst)
    intervals_s = [
        (b.time_s - a.time_s) / (max((b.refresh or 0) - (a.refresh or 0), 1) if flips else 1)
        for a, b in pairwise(burst)
    ]
    usual_s = median(intervals_s)
    if usual_s < _SHORTEST_PERIOD_S:
        return Behaviour("unsynced")
    period_s = mean(each_s for each_s in intervals_s if abs(each_s / usual_s - 1) < _TOLERANCE)

    # After a pause any queue is empty. A swap then either waits for a refresh, or only the next
    # one does, or the screen starts a refresh whenever it is given a frame.
    last, firsts, seconds, prompt = burst[-1], 0, 0, 0
    for phase in _PHASES:
        driver.sleep(max(last.time_s + (1 + phase) * period_s - driver.now_s(), 0.0))
        first, second = _swap(driver), _swap(driver)
        firsts += _in_step(first, last, period_s)
        seconds += _in_step(second, last, period_s)
        prompt += first.waited_s < period_s / 4
        last = second
    most = 2 * len(_PHASES) / 3
    if firsts >= most:
        return Behaviour("fixed", period_s, flips)
    if prompt < most:
        return Behaviour("unsynced", None, flips)
    if seconds >= most and not flips:
        return Behaviour("queued", period_s)
    return Behaviour("variable", None, flips)


def _swap(driver: Driver) -> _Swap:
    before_s, flip = driver.now_s(), driver.swap()
    time_s = flip.time_s if flip else driver.now_s()
    return _Swap(time_s, time_s - before_s, flip.refresh if flip else None)


def _in_step(swap: _Swap, earlier: _Swap, period_s: float) -> bool:
    refreshes = (swap.time_s - earlier.time_s) / period_s
    return abs(refreshes - round(refreshes)) < _TOLERANCE
