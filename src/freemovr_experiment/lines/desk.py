"""All that an experiment can sense, switch or sound. By itself it only logs."""

import math
from collections.abc import Callable, Mapping

from freemovr.experiment.drive import Drive
from freemovr.experiment.sounds import Sound, SoundFile
from freemovr.experiment.trial import sound_lag_s
from freemovr.recording import Log
from freemovr.recording.assets import log_assets
from freemovr.rig import Rig
from freemovr.rig.inputs import ANY_SOUND
from freemovr.tables.device_tables import SOUNDS
from freemovr_experiment.lines.scripts import Script, Scripts
from freemovr_experiment.lines.sensors import Sensors
from freemovr_experiment.lines.switchboard import Switch, Switchboard
from freemovr_experiment.lines.sync_line import SyncLine


class Desk:
    """The Runner's side of the lines. On a rig, a subclass passes all this on to the `io` node."""

    def __init__(self, rig: Rig, log: Log, switches: Mapping[str, Switch] | None = None) -> None:
        self._log, self._sound_delay_s = log, sound_lag_s(rig)
        self.sensors = Sensors(rig.inputs, log)
        self._switchboard = Switchboard(rig.outputs, switches or {}, log)
        self._stand_ins: list[Callable[[float], None]] = []
        self._playing: list[tuple[float, float, int, Sound]] = []

    @classmethod
    def simulated(
        cls,
        rig: Rig,
        log: Log,
        seed: int,
        switches: Mapping[str, Switch] | None = None,
        scripts: Mapping[str, Script] | None = None,
    ) -> "Desk":
        """Its inputs follow their scripts, and it logs sync pulses."""
        desk = cls(rig, log, switches)
        scripted = Scripts(rig, scripts or {}, desk.sensors)
        desk._switchboard.on_rise = scripted.cue
        desk._stand_ins.append(scripted.tick)
        if rig.sync_pulses:
            desk._stand_ins.append(SyncLine(rig.sync_pulses, {}, log, seed).tick)
        return desk

    @property
    def outputs_on(self) -> list[str]:
        return self._switchboard.on

    @property
    def sensed(self) -> dict[str, float]:
        return ({ANY_SOUND: 1.0} if self._playing else {}) | self._switchboard.intensities

    @property
    def ready(self) -> bool:
        """Whether a trial may start."""
        return True

    def tick(self, now_s: float) -> None:
        self._switchboard.tick(now_s)
        for tick in self._stand_ins:
            tick(now_s)
        self._end_sounds(now_s, stop=False)

    def switch(self, name: str, drive: Drive, now_s: float, trial: int) -> None:
        self._switchboard.switch(name, drive, now_s, trial)

    def prepare(self, sound: Sound) -> None:
        """It may be played later."""

    def play(self, sound: Sound | None, now_s: float, trial: int) -> None:
        """None stops all that is playing."""
        if sound:
            self._playing.append((now_s, now_s + sound.length_s, trial, sound))
            log_assets(self._log, [sound.path] if isinstance(sound, SoundFile) else [])
            self._switchboard.on_rise(ANY_SOUND, now_s + self._sound_delay_s)
        else:
            self._end_sounds(now_s, stop=True)

    def release(self, now_s: float, *, pulses_too: bool) -> None:
        """Sounds are like pulses, which run their course unless something has gone wrong."""
        self._switchboard.release(now_s, pulses_too=pulses_too)
        self._end_sounds(now_s, stop=pulses_too)

    def _end_sounds(self, now_s: float, *, stop: bool) -> None:
        playing, self._playing, delay_s = self._playing, [], self._sound_delay_s
        for asked_s, due_s, trial, sound in playing:
            if (end_s := min(due_s, now_s if stop else math.inf)) > now_s:
                self._playing.append((asked_s, due_s, trial, sound))
            else:
                times_s = (asked_s + delay_s, end_s + delay_s, asked_s)
                self._log.add(SOUNDS, [(*times_s, trial, sound.model_dump_json())])
