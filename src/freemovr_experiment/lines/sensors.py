"""Keeps the level of each input, and logs its readings."""

import math
from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

from freemovr.recording import Log
from freemovr.rig.inputs import InputSettings
from freemovr.tables.device_tables import INPUTS

_MOST_WAITING = 1_000_000


class Reading(NamedTuple):
    time_s: float
    name: str
    value: float
    """NaN if the line is lost."""


class Sensors:
    def __init__(self, settings: Mapping[str, InputSettings], log: Log) -> None:
        self._settings, self._log = settings, log
        self.levels = dict.fromkeys(settings, math.nan)
        self._known = dict.fromkeys(settings, 0.0)
        """Less the NaNs, so that a line which comes back as it went has made no edge."""
        self._fresh = deque[Reading](maxlen=_MOST_WAITING)

    def note(self, time_s: float, name: str, value: float) -> None:
        lost, digital = math.isnan(value), self._settings[name].digital
        value = float(bool(value) if digital and not lost else value)
        before, self.levels[name] = self.levels[name], value
        if (lost and math.isnan(before)) or (digital and value == before):
            return
        self._log.add(INPUTS, [(time_s, name, value)])
        if not lost and not (digital and value == self._known[name]):
            self._known[name] = value
            self._fresh.append(Reading(time_s, name, value))

    def assume(self, levels: Mapping[str, float]) -> None:
        """As another process knows them. It makes no edge."""
        self.levels.update(levels)
        self._known.update({name: level for name, level in levels.items() if not math.isnan(level)})

    def take(self) -> list[Reading]:
        """The digital inputs' edges and the analogue ones' samples, since the last call."""
        fresh = list(self._fresh)
        self._fresh.clear()
        return fresh
