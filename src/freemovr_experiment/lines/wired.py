"""A real rig's lines and sound, which a process of their own looks after."""

import math
import time
from collections.abc import Callable, Iterable, Mapping

from freemovr.experiment.drive import Drive
from freemovr.recording import Log
from freemovr.rig import Rig
from freemovr_experiment.lines.sensors import Reading, Sensors
from freemovr_experiment.lines.switchboard import Switch, Switchboard, TimedSwitch
from freemovr_experiment.lines.sync_line import SYNC, SyncLine

QUIET_S = 0.25
"""Outputs go off when the experiment has been silent for this long."""
_SOURCE = "io"


class WiredLines:
    """Call it from one thread. Its timers run on the monotonic clock, which is never set."""

    def __init__(
        self,
        rig: Rig,
        switches: Mapping[str, Switch],
        log: Log,
        seed: int,
        now: Callable[[], float] = time.time,
        monotonic: Callable[[], float] = time.monotonic,
    ) -> None:
        """`switches`, like readings, go by their keys in the rig file."""
        self._rig, self._switches, self._log = rig, switches, log
        self._now, self._monotonic, self._heard_s = now, monotonic, monotonic()
        own = {name: switches[f"outputs.{name}"] for name in rig.outputs}
        self.outputs = Switchboard(rig.outputs, own, log, now)
        self.sensors = Sensors(rig.inputs, log)
        self._boards = {"outputs": self.outputs}
        if rig.sync_pulses:
            self._boards[SYNC] = SyncLine(rig.sync_pulses, {SYNC: switches[SYNC]}, log, seed, now)

    def hear_experiment(self) -> None:
        self._heard_s = self._monotonic()

    def switch(self, name: str, drive: Drive, asked_s: float, trial: int) -> bool:
        """False if it was to come on, and has not. Its trial is then marked."""
        if drive.width_s and (late_s := self._now() - asked_s) > QUIET_S:
            reason = f"output {name} did not switch on, since the request was {late_s:.2f} s old."
        else:
            try:
                self.outputs.switch(name, drive, self._monotonic(), trial)
            except OSError as error:
                reason = str(error)
            else:
                return True
        self._log.add_event(now_s := self._now(), _SOURCE, "error", f"Trial {trial}: {reason}")
        self._log.add_disturbance(min(asked_s, now_s), now_s, f"output {name} did not switch on")
        return False

    def release(self, *, pulses_too: bool) -> None:
        self.outputs.release(self._monotonic(), pulses_too=pulses_too)

    def take(self, readings: Iterable[Reading]) -> None:
        for time_s, key, value in readings:
            section, _, name = key.partition(".")
            if section == "inputs":
                line = self._rig.inputs[name]
                flipped = line.invert and not math.isnan(value)
                self.sensors.note(time_s, name, float(not value) if flipped else value)
            elif isinstance(self._switches[key], TimedSwitch):
                self._boards[section].note_edge(name or SYNC, value == 1, time_s)

    def tick(self, *, all_heard: bool = True) -> float:
        """Returns how long it may be until the next. Silence counts only once `all_heard`."""
        now_s = self._monotonic()
        for board in self._boards.values():
            board.tick(now_s)
        if all_heard and (on := self.outputs.on) and now_s - self._heard_s >= QUIET_S:
            self.release(pulses_too=True)
            end_s, reason = self._now(), f"the experiment fell silent, so {', '.join(on)} went off"
            self._log.add_disturbance(end_s - (now_s - self._heard_s), end_s, reason)
            remedy = "Look for a long call in the plugin, or a busy computer."
            self._log.add_event(end_s, _SOURCE, "warning", f"T{reason[1:]}. {remedy}")
        quiet_s = self._heard_s + QUIET_S if self.outputs.on else math.inf
        due_s = min(quiet_s, *(board.due_s for board in self._boards.values()))
        return max(due_s - self._monotonic(), 0.0)

    def close(self) -> None:
        for board in self._boards.values():
            board.release(self._monotonic(), pulses_too=True)
