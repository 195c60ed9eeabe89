"""Fires a trial's triggers, chooses their treatments, and records when each reached the screen."""

import math
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from freemovr import Trial, wrap_angle
from freemovr.errors import InputError
from freemovr.experiment.triggers import TrialEvent, Trigger
from freemovr.recording import Log
from freemovr.tables.trial_tables import TRIAL_EVENTS
from freemovr.world_state import NO_STATE, FrameRecord

HEADING_MARGIN_DEG = 15.0
"""An animal that faced the right way has turned away only once it is this much further off."""
SHOWN_WITHIN_S = 1.0
_EVENT_STREAM = 3

Tallies = dict[str, dict[str, Any]]
"""By trigger, as JSON values: `last_s`, and its `counts` by condition."""


def treatment_for(trigger: Trigger, condition: str, number: int, seed: int) -> str:
    """Every round has each treatment once, in an order of its own."""
    rounds, place = divmod(number, len(trigger.choices))
    whose = zlib.crc32(f"{trigger.name}\0{condition}".encode())
    order = np.random.default_rng([seed, _EVENT_STREAM, whose, rounds])
    return trigger.choices[order.permutation(len(trigger.choices))[place]]


@dataclass
class _Watch:
    trigger: Trigger
    asked_s: float = -math.inf
    held: bool | None = None
    facing: bool = False
    event: TrialEvent | None = None


@dataclass
class _Unseen:
    row: tuple[Any, ...]
    time_s: float
    state: int = NO_STATE
    last_state: float = math.inf
    """Of its trial."""
    shown_s: dict[str, float] = field(default_factory=dict)


class Events:
    """Of one run. Rounds and refractory times go on from one trial to the next."""

    def __init__(self, log: Log, seed: int, displays: int = 0) -> None:
        """A row waits for `note_frame` from that many displays."""
        self._log, self._seed, self._displays = log, seed, displays
        self.tallies: Tallies = {}
        self.count = 0
        self._watches: dict[str, _Watch] = {}
        self._unseen: list[_Unseen] = []

    def fired(self, trial: Trial, trigger: Trigger, frame: int) -> TrialEvent | None:
        watch = self._watches.setdefault(trigger.name, _Watch(trigger))
        if watch.trigger.choices != trigger.choices or (
            watch.asked_s == trial.now_s and watch.trigger != trigger
        ):
            raise InputError(f"Two triggers are called {trigger.name!r}. Give each its own `name`.")
        if watch.asked_s != trial.now_s:
            watch.trigger, watch.asked_s = trigger, trial.now_s
            due = self._is_due(trial, watch) and not trial.reason
            watch.event = self._fire(trial, trigger, frame) if due else None
        return watch.event

    def _is_due(self, trial: Trial, watch: _Watch) -> bool:
        trigger, was_held = watch.trigger, watch.held
        if trigger.heading_deg is not None:
            off_rad = wrap_angle(trial.animal.heading_rad - math.radians(trigger.heading_deg))
            limit_deg = trigger.within_deg + HEADING_MARGIN_DEG * watch.facing
            watch.facing = abs(math.degrees(off_rad)) <= limit_deg
        placed = (trigger.zone is None or trial.inside(trigger.zone)) and (
            trigger.heading_deg is None or watch.facing
        )
        watch.held = placed and trial.elapsed_s + 1e-9 >= (trigger.after_s or 0)
        if trigger.input:
            began = bool(trial.rose(trigger.input) or trigger.repeat * trial.input(trigger.input))
        else:
            # An animal that is in place at lock-on has crossed nothing.
            began = trigger.repeat or was_held is False or (not was_held and trigger.after_s == 0)
        last_s = self.tallies.get(trigger.name, {}).get("last_s", -math.inf)
        rested = not 0 <= trial.now_s - last_s < trigger.refractory_s - 1e-9
        return watch.held and began and rested

    def _fire(self, trial: Trial, trigger: Trigger, frame: int) -> TrialEvent:
        name, condition = trigger.name, trial.condition_name
        number = tally(self.tallies, name, condition, trial.now_s)
        treatment = treatment_for(trigger, condition, number, self._seed)
        self.record(trial, event := TrialEvent(name, treatment, trial.now_s, number), frame)
        return event

    def record(self, trial: Trial, event: TrialEvent, frame: int) -> None:
        """As of now, also if it is an earlier trial's that is replayed."""
        animal = trial.animal
        where = (frame, animal.obj_id, *animal.position_m.tolist(), animal.heading_rad)
        row = (trial.number, trial.condition_name, event.name, event.treatment, trial.now_s, *where)
        self._unseen.append(_Unseen(row, trial.now_s))
        self.count += 1

    @property
    def awaits_frames(self) -> bool:
        return bool(self._unseen)

    def end_trial(self, last_state: int) -> None:
        self._watches = {}
        for event in self._unseen:
            event.last_state = min(event.last_state, last_state)

    def note_state(self, number: int) -> None:
        """Each event is followed by a new world state, so that a sham has an onset too."""
        for event in self._unseen:
            if event.state == NO_STATE:
                event.state = number

    def note_frame(self, frame: FrameRecord) -> None:
        for event in self._unseen:
            if frame.status in ("world", "idle") and 0 <= event.state <= frame.state:
                shown_s = frame.display_s if frame.state <= event.last_state else math.nan
                event.shown_s.setdefault(frame.display, shown_s)

    def write(self, now_s: float) -> None:
        """Those that every display has shown, or that have waited long enough."""
        while self._unseen:
            event = self._unseen[0]
            everywhere = len(event.shown_s) >= self._displays
            if not everywhere and abs(now_s - event.time_s) < SHOWN_WITHIN_S:
                return
            shown_s = [time_s for time_s in event.shown_s.values() if not math.isnan(time_s)]
            last_s = max(shown_s) if shown_s and len(shown_s) >= self._displays else math.nan
            onsets_s = (min(shown_s, default=math.nan), last_s)
            self._log.add(TRIAL_EVENTS, [(*self._unseen.pop(0).row, event.state, *onsets_s)])


class RehearsedEvents(Events):
    """Gives each treatment in turn, a step apart, so that their mistakes show too."""

    def __init__(self) -> None:
        super().__init__(Log(), 0)
        self.asked = False

    def fired(self, trial: Trial, trigger: Trigger, frame: int) -> TrialEvent | None:
        super().fired(trial, trigger, frame)
        self.asked, choices = True, list(dict.fromkeys(trigger.choices))
        if not 0 < frame <= len(choices) or trial.reason:
            return None
        return TrialEvent(trigger.name, choices[frame - 1], trial.now_s, frame - 1)


def tally(tallies: Tallies, name: str, condition: str, time_s: float) -> int:
    """Counts an event, and returns its number."""
    own = tallies.setdefault(name, {"counts": {}})
    number = own["counts"].get(condition, 0)
    own["counts"][condition], own["last_s"] = number + 1, time_s
    return number


def further(first: Mapping[str, Any], second: Mapping[str, Any]) -> Tallies:
    """For each trigger, whichever tally has gone on for longer."""
    both = sorted([*first.items(), *second.items()], key=lambda each: each[1]["last_s"])
    return dict(both)
