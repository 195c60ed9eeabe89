"""Keeps the level of each digital output, times its pulses and logs every switch."""

import math
from collections.abc import Callable, Mapping

from freemovr.recording import Log
from freemovr.rig.outputs import OutputSettings
from freemovr.tables.trial_tables import OUTPUTS
from freemovr.world_state import NO_TRIAL

Switch = Callable[[bool], None]
"""Sets one line. It raises OSError if the line is out of reach."""

SOURCE = "experiment"
RETRY_S = 1.0


class Switchboard:
    def __init__(
        self, settings: Mapping[str, OutputSettings], lines: Mapping[str, Switch], log: Log
    ) -> None:
        """An output that is not in `lines` is only logged."""
        self._settings, self._lines, self._log = settings, lines, log
        self._until_s: dict[str, float] = {}
        self._on: dict[str, tuple[float, int]] = {}
        """Since when, and for which trial."""
        self._tripped: set[str] = set()
        self._stuck: dict[str, float] = {}
        """Lines that may be on against our will, and when to try them again."""

    @property
    def on(self) -> list[str]:
        return sorted(self._on)

    def switch(self, name: str, on_for_s: float, now_s: float, trial: int) -> None:
        if not on_for_s:
            self._tripped.discard(name)
            self._off(name, now_s)
        elif name not in self._tripped:
            if name not in self._on:
                self._turn_on(name, now_s, trial)
            self._until_s[name] = now_s + on_for_s

    def tick(self, now_s: float) -> None:
        for name, (since_s, _) in list(self._on.items()):
            limit_s = self._settings[name].max_on_s
            if now_s + 1e-9 >= self._until_s[name]:
                self._off(name, now_s)
            elif limit_s and now_s + 1e-9 - since_s >= limit_s:
                # It stays off until asked to be, or a plugin that asks each step would undo this.
                self._tripped.add(name)
                self._off(name, now_s)
                message = f"Output {name} was switched off at its max_on_s of {limit_s:g} s."
                self._log.add_event(now_s, SOURCE, "warning", message)
        for name, retry_s in list(self._stuck.items()):
            if now_s >= retry_s:
                self._send_off(name, now_s, NO_TRIAL)

    def release(self, now_s: float, *, pulses_too: bool) -> None:
        self._tripped.clear()
        for name in list(self._on):
            if pulses_too or self._until_s[name] == math.inf:
                self._off(name, now_s)

    def _turn_on(self, name: str, now_s: float, trial: int) -> None:
        try:
            if name in self._lines:
                self._lines[name](True)
        except OSError as error:
            self._stuck[name] = now_s
            raise OSError(f"output {name} did not switch on ({error}). Check its cable.") from error
        self._stuck.pop(name, None)
        self._on[name] = (now_s, trial)
        self._log.add(OUTPUTS, [(now_s, trial, name, True)])

    def _off(self, name: str, now_s: float) -> None:
        if name in self._on:
            self._send_off(name, now_s, self._on.pop(name)[1])

    def _send_off(self, name: str, now_s: float, trial: int) -> None:
        try:
            if name in self._lines:
                self._lines[name](False)
        except OSError as error:
            if name not in self._stuck:
                message = f"Output {name} did not switch off ({error}), and may be on. Check it."
                self._log.add_event(now_s, SOURCE, "error", message)
            self._stuck[name] = now_s + RETRY_S
        else:
            self._stuck.pop(name, None)
            self._log.add(OUTPUTS, [(now_s, trial, name, False)])
