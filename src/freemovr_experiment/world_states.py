"""Numbers and records the states that tell the displays what to show."""

from collections.abc import Sequence

from freemovr.recording import Log
from freemovr.world_state import NO_STATE, NO_TRIAL, WorldSpec, WorldState
from freemovr_experiment.events import Events
from freemovr_experiment.rehearsal import Rehearsal
from freemovr_experiment.views import OnScreen

MAX_UPCOMING = 6
RESTART_STATE_GAP = 10_000
"""Displays may hold states that a crash kept from the recording. New numbers must pass those."""


class WorldStates:
    def __init__(
        self, log: Log, clock: str, events: Events, rehearsal: Rehearsal, conditions: Sequence[str]
    ) -> None:
        self._log, self._clock, self._events = log, clock, events
        self._rehearsal, self._conditions = rehearsal, conditions
        self._shown: object = None
        self.next_number = 0

    def carry_on_after(self, last_number: int) -> None:
        if last_number != NO_STATE:
            self.next_number = last_number + RESTART_STATE_GAP

    def show(
        self,
        view: OnScreen,
        now_s: float,
        *,
        trial: int,
        focal_id: int,
        condition: str,
        last: bool,
    ) -> WorldState | None:
        """None if nothing has changed. An event in a trial is a change, since it needs an onset."""
        current = (view, trial, focal_id, condition, 0 if trial == NO_TRIAL else self._events.count)
        if current == self._shown:
            return None
        self._shown = current
        state = WorldState(
            number=self.next_number,
            world=view.world,
            effective_s=now_s,
            started_s=view.started_s,
            clock=self._clock,
            focal_id=focal_id,
            trial=trial,
            added_lag_s=view.lag_s,
            arrays=view.arrays,
            arrays_s=view.arrays_s,
            upcoming=() if last else self._upcoming(condition),
        )
        self._events.note_state(self.next_number)
        self.next_number += 1
        self._log.add_world_state(state)
        return state

    def _upcoming(self, condition: str) -> tuple[WorldSpec, ...]:
        """All the run's worlds if they are few, so that none is built while an animal looks."""
        resting, by_condition = self._rehearsal.between_trials, self._rehearsal.by_condition
        worlds = [resting] if resting else []
        few = len(self._conditions) < MAX_UPCOMING
        for name in [condition, *self._conditions] if few else [condition]:
            worlds += [world for world in by_condition[name] if world not in worlds]
        return tuple(worlds[:MAX_UPCOMING])
