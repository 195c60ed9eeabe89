"""Tells the user of worlds that were not built when they were due."""

from display_server.notices import Notices
from display_server.programme import STAND_IN_S
from freemovr.tables.log import Log
from freemovr.world_state import NO_TRIAL, WorldState

UNANNOUNCED = "was not announced"
_TOLERATED_REFRESHES = 2
_INTO_STATE_S = 0.0001
"""A state can begin just as the trial before it ends."""
_REMEDY = (
    "Only the worlds that conditions start with are announced, and built ahead. Put the stimulus "
    "into one of those, hidden, and show or change it through parameters that are marked as Live."
)


class Lateness:
    def __init__(self, notices: Notices, log: Log, refresh_hz: float) -> None:
        self._notices, self._log = notices, log
        self._tolerated_s = (_TOLERATED_REFRESHES - 0.5) / refresh_hz
        self._since_s: float | None = None
        self._starting = True
        """No world has been shown, and no trial has begun."""

    def note(self, due: WorldState, shown: WorldState | None, now_s: float) -> None:
        """For each live frame. `now_s` is monotonic."""
        self._starting &= due.trial == NO_TRIAL and not (shown and shown.world)
        if shown is due or due.world is None:
            self._since_s = None
            return
        if self._since_s is None:
            self._since_s = now_s
        overdue = now_s - self._since_s > (STAND_IN_S if self._starting else self._tolerated_s)
        if overdue and self._notices.is_due("late world"):
            self._notices.say(
                "warning",
                f"World {due.world.name} is shown late. Until it is built, the display shows an "
                f"earlier state or the safe background. {_REMEDY}",
            )

    def dropped(self, state: WorldState) -> None:
        if self._starting or state.world is None:
            return
        reason = f"world {state.world.name} was never shown"
        if state.trial != NO_TRIAL:
            time_s = state.effective_s + _INTO_STATE_S
            self._log.add_disturbance(time_s, time_s, reason)
        if self._notices.is_due("dropped world"):
            message = f"The {reason}: it was replaced before it was built. {_REMEDY}"
            self._notices.say("warning", message)

    def foresee(self, state: WorldState, mid_trial: bool) -> None:
        """For a world that a simulation builds in no time, and a rig would not."""
        if state.world and self._notices.is_due(("unannounced world", mid_trial)):
            self._notices.say(
                "warning" if mid_trial else "info",
                f"World {state.world.name} {UNANNOUNCED}, so a rig shows it late by the time "
                f"that it takes to build, or never if it is replaced sooner. {_REMEDY}",
            )
