"""Pulses at irregular intervals, by which another system's clock is matched to the rig's.

The intervals are drawn from the run's seed and its start, so no two nights have the same pattern.
"""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress

import numpy as np

from freemovr.experiment.drive import Drive
from freemovr.recording import Log
from freemovr.rig.outputs import SyncPulseSettings
from freemovr.tables.device_tables import SYNC_PULSES
from freemovr.world_state import NO_TRIAL
from freemovr_experiment.lines.switchboard import Switch, Switchboard

SYNC = "sync_pulses"
_SYNC_STREAM = 2


class SyncLine(Switchboard):
    def __init__(
        self,
        settings: SyncPulseSettings,
        lines: Mapping[str, Switch],
        log: Log,
        seed: int,
        clock: Callable[[], float] | None = None,
    ) -> None:
        super().__init__({SYNC: settings}, lines, log, clock)
        self._pulse, self._interval_s = Drive(settings.width_s), settings.interval_s
        self._seed, self._next_s = seed, -math.inf
        self._rng: np.random.Generator | None = None

    @property
    def due_s(self) -> float:
        return min(super().due_s, self._next_s)

    def tick(self, now_s: float) -> None:
        if self._rng is None:
            # Seeded by its start too, so that no night repeats another that had the same seed.
            started_ms = abs(round(self._stamp(now_s) * 1e3))
            self._rng = np.random.default_rng([self._seed, _SYNC_STREAM, started_ms])
            self._next_s = round(now_s, 3) + self._rng.uniform(*self._interval_s)
        while self._next_s <= now_s:
            at_s = now_s if self._lines else self._next_s
            super().tick(at_s)
            with suppress(OSError):  # its port has reported that
                self.switch(SYNC, self._pulse, at_s, NO_TRIAL)
            self._next_s = at_s + self._rng.uniform(*self._interval_s)
        super().tick(now_s)

    def _log_edge(self, time_s: float, trial: int, name: str, on: bool) -> None:
        if on:
            self._log.add(SYNC_PULSES, [(time_s,)])

    def _spoil(self, name: str, since_s: float, now_s: float, what: str, remedy: str) -> None:
        """A pulse that lasts too long does no harm."""
