"""Marks the times at which a part of the rig was out of action as disturbances."""

from freemovr.tables.log import Log

_MARK_EVERY_S = 1.0
"""So that a crash loses no more of a gap than this."""


class Outages:
    def __init__(self, log: Log, reason: str) -> None:
        self._log, self._reason = log, reason
        self.out = False
        """At the latest note."""
        self._latest_s: float | None = None
        self._since_s = 0.0

    def note(self, out: bool, time_s: float) -> None:
        """Call it often. A gap runs from the last time that all was well to the next."""
        if not self.out:
            self._since_s = time_s if self._latest_s is None else self._latest_s
        self._latest_s = time_s
        changed, self.out = out != self.out, out or self.out
        if changed or time_s - self._since_s >= _MARK_EVERY_S:
            self.mark()
        self.out = out

    def mark(self) -> None:
        """As much of a gap as has passed."""
        if self.out and self._latest_s is not None:
            self._log.add_disturbance(self._since_s, self._latest_s, self._reason)
            self._since_s = self._latest_s
