"""Notices that a driver without flip times may have changed its ways, and has it probed again.

A queue that has filled looks exactly like a driver that blocks. Only the change itself shows,
so one such sign is enough for doubt, and only a probe ends it.
"""

import math
from collections import deque
from statistics import median

from display_server.pacing import DRIVER_S
from display_server.probing import Behaviour, Survey

NOTICEABLE_S = DRIVER_S / 2
_NO_WAIT_S, _SHORT_WAIT_S = 0.0001, 0.0004
_STEP_FRAMES, _STEP_AMONG = 8, 12
_USUAL_FRAMES, _CHANGED_FRAMES = 32, 24
_SKIP_PERIODS = 1.7
_PERIOD_TOLERANCE = 0.02
_LEAST_REST_S, _MOST_REST_S = 1.0, 60.0
IDLE_PROBE_EVERY_S = 30.0


class Doubts:
    def __init__(self, behaviour: Behaviour, period_s: float, now_s: float) -> None:
        self._period_s, self._rest_s = period_s, _LEAST_REST_S
        self._allowed_s = -math.inf
        self.settle(behaviour, now_s)

    def settle(self, behaviour: Behaviour, now_s: float) -> None:
        self._behaviour, self._settled_s = behaviour, now_s
        self._period_s = behaviour.period_s or self._period_s
        self.raised = False
        self._survey: Survey | None = None
        self._odd: deque[bool] = deque(maxlen=_STEP_AMONG)
        self._changed: deque[bool] = deque(maxlen=_USUAL_FRAMES)
        self._first_waits_s: list[float] = []

    def survey(self, now_s: float, idle: bool) -> Survey | None:
        """The probe that this frame should serve. It costs refreshes, so that it runs only in
        doubt, or while the display is `idle` and its driver is in trouble anyway."""
        kind, _, flips = self._behaviour
        troubled = kind in ("queued", "variable", "unsynced") and not flips
        routine = idle and troubled and now_s - self._settled_s >= IDLE_PROBE_EVERY_S
        if not (self.raised or routine):
            return None
        if self._survey is None and now_s >= self._allowed_s:
            again = now_s - self._allowed_s < _MOST_REST_S
            self._rest_s = min(2 * self._rest_s, _MOST_REST_S) if again else _LEAST_REST_S
            self._survey, self._allowed_s = Survey(self._period_s), now_s + self._rest_s
        return self._survey

    def after_refresh(self, waited_s: float, early_s: float, gap_s: float, period_s: float) -> bool:
        """For a swap that should return at a refresh. True if its own time cannot be trusted.

        It returned `gap_s` after the swap before it.
        """
        queued = self._behaviour.kind == "queued"
        # A short wait for the queue could as well be the copy of a driver that waits for nothing.
        odd = early_s > NOTICEABLE_S or (queued and _SHORT_WAIT_S < waited_s < DRIVER_S)
        self._odd.append(odd)
        self.raised |= sum(self._odd) >= _STEP_FRAMES
        self.raised |= abs(period_s / self._period_s - 1) > _PERIOD_TOLERANCE
        if queued:  # the frame before cannot have held it up for so long
            self.raised |= waited_s > _SHORT_WAIT_S and gap_s > _SKIP_PERIODS * period_s
        else:
            self.raised |= waited_s < (_SHORT_WAIT_S if early_s > NOTICEABLE_S else _NO_WAIT_S)
        return odd

    def after_timer(self, waited_s: float) -> None:
        """For a swap that was expected to wait for no refresh."""
        if len(self._first_waits_s) < _USUAL_FRAMES:
            self._first_waits_s.append(waited_s)
            self._usual_s = median(self._first_waits_s)
        else:
            self._note(waited_s > self._usual_s + self._period_s / 4)

    def after_promise(self, kept: bool) -> None:
        """For a swap whose flip should have been told."""
        self._note(not kept)

    def _note(self, changed: bool) -> None:
        self._changed.append(changed)
        self.raised |= sum(self._changed) >= _CHANGED_FRAMES
