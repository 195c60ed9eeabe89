"""A simulated rig's displays: every frame is logged, and drawn only if something looks at it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import partial
from operator import attrgetter

from display_server.display import Display
from freemovr.recording import Log
from freemovr.world_state import FrameRecord
from freemovr_sim.refreshes import Draw
from freemovr_sim.sight import Screen

_SAMPLED_FRAMES_HZ = 2
_ALL_BUT_DISPLAY = attrgetter(*(field.name for field in fields(FrameRecord)[1:]))


def sample_interval_s(displays: int) -> float:
    """Unless all are asked for, a frame of each display is drawn in full this often, to time it."""
    return displays / _SAMPLED_FRAMES_HZ


class Projectors:
    def __init__(
        self,
        displays: Mapping[str, Display],
        screen: Screen,
        log: Log,
        on_frame: Callable[[Display, FrameRecord], None],
        *,
        draw_all: bool,
        quick: bool,
    ) -> None:
        """Displays of one refresh rate and delay choose the same state and eye for each frame.
        If `quick`, the first chooses for the others too, and no frame is drawn to be timed.
        """
        self._screen, self._log, self._on_frame = screen, log, on_frame
        self._draw_all, self._quick = draw_all, quick
        alike: dict[object, list[Display]] = {}
        for name, display in displays.items():
            timing = display.settings.refresh_hz, display.settings.delay_s
            alike.setdefault(timing if quick else name, []).append(display)
        self._teams = {first.name: (first, others) for first, *others in alike.values()}
        self.leaders = [first for first, _ in self._teams.values()]
        """Only these need tracks, states and times to draw."""
        self._drawn_s = dict.fromkeys(self._teams, -math.inf)
        self._interval_s = sample_interval_s(len(displays))

    def draw(self, event: Draw) -> None:
        name, now_s = event.display, event.time_s
        due = not self._quick and (
            self._draw_all or now_s - self._drawn_s[name] >= self._interval_s
        )
        if due:
            self._drawn_s[name] = now_s
        display, others = self._teams[name]
        record = display.draw(now_s, event.swap_s, planned_swap_s=event.planned_swap_s, pixels=due)
        self._screen.show(name, record.display_s, display.shot)
        self._on_frame(display, record)
        shared = _ALL_BUT_DISPLAY(record) if others else ()
        for other in others:
            copy = FrameRecord(other.name, *shared)
            self._log.add_frame(copy)
            shot = partial(other.shot_of, copy, display.state)
            self._screen.show(other.name, copy.display_s, shot)
            self._on_frame(other, copy)
