"""Stands in for a rig's inputs."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count, islice
from typing import Any

from freemovr.rig import Rig
from freemovr.rig.inputs import InputScript
from freemovr.rig.simulation import SimulationSettings
from freemovr.settings import validate
from freemovr_experiment.lines.sensors import Sensors

Script = InputScript | Mapping[str, Any] | Sequence[tuple[float, float]] | Callable[[float], float]
"""As in the rig file; or its `changes` alone; or the value as a function of time."""
Change = tuple[float, float]
_NEVER = (math.inf, 0.0)


class Scripts:
    def __init__(self, rig: Rig, given: Mapping[str, Script], sensors: Sensors) -> None:
        """Those that are `given` replace the rig's own. Any other input stays at 0."""
        self._sensors, self._started = sensors, False
        self._functions = {name: each for name, each in given.items() if callable(each)}
        written = {
            name: each if isinstance(each, InputScript | Mapping) else {"changes": each}
            for name, each in given.items()
            if not callable(each)
        }
        checked = validate(SimulationSettings, {"inputs": written}, "The scripts").inputs
        rig.require_scriptable({**dict.fromkeys(self._functions), **checked})
        scripts = {**rig.simulation.inputs, **checked}
        self._scripts = {k: script for k, script in scripts.items() if k not in self._functions}
        self._coming: dict[str, Iterator[Change]] = {}
        self._next: dict[str, Change] = {}
        for name, script in self._scripts.items():
            if not script.after:
                self._begin(name, 0.0)

    def cue(self, output: str, time_s: float) -> None:
        """Pulses that are still going on are not begun again."""
        for name, script in self._scripts.items():
            if script.after == output and self._next.get(name, _NEVER) is _NEVER:
                self._begin(name, time_s)

    def tick(self, now_s: float) -> None:
        sensors = self._sensors
        due: list[tuple[float, str, float]] = []
        for name in self._next:
            while self._next[name][0] <= now_s + 1e-9:
                due.append((self._next[name][0], name, self._next[name][1]))
                self._next[name] = next(self._coming[name], _NEVER)
        due += [(now_s, name, float(level(now_s))) for name, level in self._functions.items()]
        if not self._started:
            self._started = True
            # After a restart, what came before it has been logged already.
            latest = dict.fromkeys(sensors.levels, 0.0) | {name: value for _, name, value in due}
            due = [(now_s, name, value) for name, value in latest.items()]
        for reading in sorted(due):
            sensors.note(*reading)

    def _begin(self, name: str, time_s: float) -> None:
        script = self._scripts[name]
        self._coming[name] = iter(script.changes) if script.changes else _pulses(script, time_s)
        self._next[name] = next(self._coming[name])


def _pulses(script: InputScript, time_s: float) -> Iterator[Change]:
    endless = script.rate_hz and not script.after
    for number in islice(count(), script.count or (None if endless else 1)):
        rise_s = time_s + script.delay_s + number / (script.rate_hz or 1)
        yield from ((rise_s, 1.0), (rise_s + script.width_s, 0.0))
