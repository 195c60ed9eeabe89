"""Keeps the level of each digital output, times its pulses and logs every edge."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from freemovr.experiment.drive import OFF, ON, Drive
from freemovr.recording import Log
from freemovr.rig.outputs import OutputSettings
from freemovr.tables.device_tables import PULSE_TRAINS
from freemovr.tables.log import Level
from freemovr.tables.trial_tables import OUTPUTS
from freemovr.world_state import NO_TRIAL

Switch = Callable[[bool], None]
"""Sets one line. It raises OSError if the line is out of reach."""

SOURCE = "experiment"
RETRY_S = 1.0
LATE_S = 0.02
"""An edge that the computer times and sends later than this marks its trial."""
_REPEAT_S = 0.1
_ROUNDING_S = 1e-9


class TimedSwitch(ABC):
    """A line that times its own edges. They must be passed to `Switchboard.note_edge`."""

    @abstractmethod
    def drive(self, drive: Drive, limit_s: float) -> None: ...

    def __call__(self, on: bool) -> None:
        self.drive(ON if on else OFF, math.inf)


@dataclass
class _Driven:
    drive: Drive
    start_s: float
    limit_s: float
    """When it reaches its max_on_s, which counts a train's gaps too."""
    edge_s: float
    """When it next changes."""
    pulse: int = 0
    lit: bool = True


class Switchboard:
    def __init__(
        self,
        settings: Mapping[str, OutputSettings],
        lines: Mapping[str, Switch],
        log: Log,
        clock: Callable[[], float] | None = None,
    ) -> None:
        """An output that is not in `lines` is only logged, at its exact times.

        With a `clock`, rows take their times from that, and `now_s` may be on any other.
        """
        self._settings, self._lines, self._log, self._clock = settings, lines, log, clock
        self._driven: dict[str, _Driven] = {}
        self._asked_by: dict[str, int] = {}
        self._lit_by: dict[str, int] = {}
        """These two give a trial's number."""
        self._tripped: set[str] = set()
        self._stuck: dict[str, float] = {}
        """Lines that may be on against our will, and when to try them again."""
        self.on_rise: Callable[[str, float], object] = lambda name, time_s: None

    @property
    def on(self) -> list[str]:
        return sorted(self._driven)

    @property
    def intensities(self) -> dict[str, float]:
        """Of those that are on, or in a train."""
        return {name: driven.drive.intensity for name, driven in self._driven.items()}

    @property
    def due_s(self) -> float:
        """When `tick` next has work to do."""
        return min([math.inf, *map(self._due_s, self._driven), *self._stuck.values()])

    def switch(self, name: str, drive: Drive, now_s: float, trial: int) -> None:
        """Replaces what it was doing. Raises OSError if it does not come on."""
        before, line = self._driven.get(name), self._lines.get(name)
        if not (drive.width_s and drive.intensity):
            self._tripped.discard(name)
            self._off(name, now_s)
            return
        if trial != self._asked_by.get(name):  # its pulse may have tripped after that trial's end
            self._tripped.discard(name)
        held = before and drive == before.drive and drive.width_s == math.inf
        if name in self._tripped or (before and held and now_s - before.start_s < _REPEAT_S):
            return
        limit_s = before.limit_s if before else now_s + (self._settings[name].max_on_s or math.inf)
        self._asked_by[name] = trial
        try:
            if isinstance(line, TimedSwitch):
                line.drive(drive, limit_s - now_s)
            elif not (before and before.lit):
                self._set(name, True, now_s)
        except OSError as error:
            self._driven.pop(name, None)
            self._stuck[name] = now_s
            raise OSError(f"output {name} did not switch on ({error}). Check its cable.") from error
        self._stuck.pop(name, None)
        lasts_s = drive.length_s if isinstance(line, TimedSwitch) else drive.width_s
        self._driven[name] = _Driven(drive, now_s, limit_s, now_s + lasts_s)
        if not held and (drive.pulses > 1 or drive.intensity < 1):
            rate_hz = 1 / drive.period_s if drive.pulses > 1 else math.nan
            shape = (drive.width_s, rate_hz, drive.pulses, drive.intensity)
            self._log.add(PULSE_TRAINS, [(self._stamp(now_s), trial, name, *shape)])

    def tick(self, now_s: float) -> None:
        while self._driven:
            name = min(self._driven, key=self._due_s)
            if (due_s := self._due_s(name)) > now_s + _ROUNDING_S:
                break
            exact = name not in self._lines and due_s < now_s - _ROUNDING_S
            self._advance(name, due_s, due_s if exact else now_s)
        for name, retry_s in list(self._stuck.items()):
            if now_s >= retry_s:
                self._send_off(name, now_s)

    def release(self, now_s: float, *, pulses_too: bool) -> None:
        self.tick(now_s)
        self._tripped.clear()
        for name, driven in list(self._driven.items()):
            if pulses_too or driven.drive.width_s == math.inf:
                self._off(name, now_s)

    def note_edge(self, name: str, on: bool, time_s: float) -> None:
        if on == (name in self._lit_by):
            return
        if on:
            trial = self._lit_by[name] = self._asked_by.get(name, NO_TRIAL)
            self.on_rise(name, time_s)
        else:
            trial = self._lit_by.pop(name)
        self._log_edge(time_s, trial, name, on)

    def _log_edge(self, time_s: float, trial: int, name: str, on: bool) -> None:
        self._log.add(OUTPUTS, [(time_s, trial, name, on)])

    def _due_s(self, name: str) -> float:
        return min(self._driven[name].edge_s, self._driven[name].limit_s)

    def _advance(self, name: str, due_s: float, now_s: float) -> None:
        driven = self._driven[name]
        drive, timed = driven.drive, isinstance(self._lines.get(name), TimedSwitch)
        if driven.limit_s < driven.edge_s + _ROUNDING_S * (-1 if driven.lit else 1):
            # It stays off until asked to be, or a plugin that asks each step would undo this.
            self._tripped.add(name)
            self._off(name, now_s)
            limit_s = self._settings[name].max_on_s
            self._say(now_s, "warning", name, f"was switched off at its max_on_s of {limit_s:g} s.")
        elif timed:
            del self._driven[name]
        elif driven.lit:
            driven.lit, driven.pulse = False, driven.pulse + 1
            driven.edge_s = driven.start_s + driven.pulse * drive.period_s
            if driven.pulse == drive.pulses:
                del self._driven[name]
            self._send_off(name, now_s)
        else:
            self._next_pulse(name, driven, now_s)
        if self._clock and not timed and now_s - due_s > LATE_S:
            late = f"switched {(now_s - due_s) * 1e3:.0f} ms late"
            self._spoil(name, due_s, now_s, late, "The I/O board times pulses itself.")

    def _next_pulse(self, name: str, driven: _Driven, now_s: float) -> None:
        """After a stall, the pulses that were missed are not sent in a burst."""
        drive = driven.drive
        due = int((now_s - driven.start_s + _ROUNDING_S) / drive.period_s)
        if (missed := min(due, drive.pulses) - driven.pulse) > 0:
            remedy = "The I/O board times trains itself."
            self._spoil(name, driven.edge_s, now_s, f"missed {missed} of a train's pulses", remedy)
        if due >= drive.pulses:
            del self._driven[name]
            return
        driven.lit, driven.pulse = True, max(due, driven.pulse)
        driven.edge_s = now_s + drive.width_s
        try:
            self._set(name, True, now_s)
        except OSError as error:
            self._spoil(name, now_s, now_s, "broke off a train", f"Check its cable ({error}).")
            self._off(name, now_s)

    def _off(self, name: str, now_s: float) -> None:
        if (driven := self._driven.pop(name, None)) and driven.lit:
            self._send_off(name, now_s)

    def _send_off(self, name: str, now_s: float) -> None:
        try:
            self._set(name, False, now_s)
        except OSError as error:
            if name not in self._stuck:
                self._say(now_s, "error", name, f"did not switch off ({error}), and may be on.")
            self._stuck[name] = now_s + RETRY_S
        else:
            self._stuck.pop(name, None)

    def _set(self, name: str, on: bool, now_s: float) -> None:
        stamp_s = self._stamp(now_s)  # first, since the write may hand the core to its reader
        if line := self._lines.get(name):
            line(on)
        if not isinstance(line, TimedSwitch):
            self.note_edge(name, on, stamp_s)

    def _stamp(self, now_s: float) -> float:
        return self._clock() if self._clock else now_s

    def _say(self, now_s: float, level: Level, name: str, what: str) -> None:
        self._log.add_event(self._stamp(now_s), SOURCE, level, f"Output {name} {what}")

    def _spoil(self, name: str, since_s: float, now_s: float, what: str, remedy: str) -> None:
        end_s = self._stamp(now_s)
        self._log.add_disturbance(end_s - (now_s - since_s), end_s, f"output {name} {what}")
        self._say(now_s, "warning", name, f"{what}. {remedy}")
