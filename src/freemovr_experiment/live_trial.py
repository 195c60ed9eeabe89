"""One trial in progress: calls the plugin, and carries out what it asks for."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from freemovr import Experiment, Subject, Trial, TrialEvent, TrialResult, Trigger
from freemovr.experiment.trial import Requests, Situation
from freemovr.observations import Tracks
from freemovr.plugins import Plugins
from freemovr.recording import Log
from freemovr.rig import Rig
from freemovr.tables.trial_tables import TRIAL_STARTS, TRIAL_VALUES
from freemovr.world_state import NO_TRIAL
from freemovr_experiment.company import Company, LinkedAnimals
from freemovr_experiment.events import Events
from freemovr_experiment.lines.desk import Desk
from freemovr_experiment.lines.switchboard import SOURCE
from freemovr_experiment.lock_on import Lock
from freemovr_experiment.views import OnScreen, Tape, TapeEntry, TapePlayer, requested_view

_TRIAL_STREAM = 1


@dataclass(frozen=True)
class Run:
    """What all the trials of a run share."""

    experiment: Experiment
    rig: Rig
    log: Log
    seed: int
    plugins: Plugins | None
    desk: Desk
    results: list[TrialResult]
    events: Events
    subject: Subject
    save_clip: Callable[[float, float, float], object] = lambda now_s, before_s, after_s: None
    linked: LinkedAnimals = field(default_factory=LinkedAnimals)


def declared_inputs(experiment: Experiment) -> Sequence[str]:
    """None, if the plugin has taken that name for a setting or a method of its own."""
    own = "inputs" in type(experiment).model_fields
    return experiment.inputs if not own and isinstance(experiment.inputs, list | tuple) else ()


class LiveTrial:
    """Its methods pass on whatever the plugin raises."""

    def __init__(
        self,
        run: Run,
        lock: Lock,
        now_s: float,
        *,
        number: int,
        block: int,
        condition: str,
        replay: Tape | None = None,
    ) -> None:
        experiment = run.experiment
        self.lock, self.number, self.condition, self.start_s = lock, number, condition, now_s
        self.view = self._bare_view = OnScreen(started_s=now_s)
        self.requests = Requests(seed=run.seed, shown_s=now_s)
        is_replayed = any(other.replay_of == condition for other in experiment.conditions.values())
        self.tape = Tape(number, now_s) if is_replayed else None
        self._player = replay and TapePlayer(replay, now_s)
        self.company = Company(
            self.requests, run.linked, run.rig.eye, now_s, tape=self.tape, replay=replay
        )
        self._run, self._stepped_s = run, now_s
        self._events: dict[str, TrialEvent] = {}
        self._situation = Situation(
            rig=run.rig,
            number=number,
            condition_name=condition,
            condition=experiment.conditions[condition],
            start_s=now_s,
            now_s=now_s,
            animal=lock.animal,
            seed=run.seed,
            rng=np.random.default_rng([run.seed, _TRIAL_STREAM, number]),
            earlier=run.results,
            outputs=experiment.outputs,
            others=lock.others,
            inputs=declared_inputs(experiment),
            levels=run.desk.sensors.levels,
            subject=run.subject,
            fired=self._fired,
            partners=self.company.at,
        )
        self._trial = Trial(self._situation, self.requests)
        self.start_row: Mapping[str, Any] = {
            "trial": number,
            "block": block,
            "condition": condition,
            "obj_id": lock.animal.obj_id,
            "start_s": now_s,
            "start_frame": lock.tracks.frame,
            "replay_of": replay.trial if replay else NO_TRIAL,
            "parameters": self._situation.condition.model_dump_json(),
        }
        run.log.add(TRIAL_STARTS, [tuple(self.start_row.values())])

    def start(self) -> str | None:
        """Like `step`, returns the reason if the trial is over."""
        self._run.experiment.start(self._trial)
        if not self.requests.reason:
            self._run.experiment.step(self._trial, self.lock.animal)
        return self._carry_out(self.start_s)

    def step(self, tracks: Tracks | None, now_s: float) -> str | None:
        seen = self.lock.follow(tracks, now_s)
        situation = self._situation
        situation.now_s, situation.animal = now_s, self.lock.animal
        if reason := self.lock.release_reason(now_s):
            return reason
        if self._player and self._player.finished(now_s):
            return "replay_ended"
        if seen:
            situation.dt_s, self._stepped_s = now_s - self._stepped_s, now_s
            self._take_readings()
            self._run.experiment.step(self._trial, self.lock.animal)
        return self._carry_out(now_s)

    def finish(self, reason: str, now_s: float) -> None:
        self._situation.now_s, self.requests.reason = now_s, reason
        self._take_readings()
        self._run.experiment.finish(self._trial)
        self._carry_out(now_s)

    def result(self, reason: str, now_s: float, *, counted: bool) -> TrialResult:
        self._log_values(now_s)
        measures, tallies = self._run.experiment.measures, self.requests.tallies
        values = {name: getattr(tallies[name], m.summary) for name, m in measures.items()}
        if reason == "error":
            values = dict.fromkeys(values, math.nan)
        if self.tape:
            self.tape.duration_s = now_s - self.start_s
        return TrialResult(
            **self.start_row,
            end_s=now_s,
            end_frame=self.lock.tracks.frame,
            reason=reason,
            counted=counted,
            measures=values,
        )

    def _carry_out(self, now_s: float) -> str | None:
        requests = self.requests
        self._log_values(now_s)
        while requests.clips:
            self._run.save_clip(now_s, *requests.clips.pop(0))
        if self._player:
            cue = self._player.due(now_s)
            for event in cue.events:
                self._run.events.record(self._trial, event, self.lock.tracks.frame)
        else:
            view = requested_view(requests, self._run.plugins) if requests.changed else None
            acts = (requests.switches, requests.sounds, list(self._events.values()))
            cue = TapeEntry(now_s - self.start_s, view, *acts)
        requests.changed, requests.switches, requests.sounds, self._events = False, [], [], {}
        if self.tape and (cue.view or cue.switches or cue.sounds or cue.events):
            self.tape.add(cue)
        self._bare_view = cue.view or self._bare_view
        self.view = self.company.dress(self._bare_view, now_s)
        for name, drive in cue.switches:
            self._run.desk.switch(name, drive, now_s, self.number)
        for sound in cue.sounds:
            self._run.desk.play(sound, now_s, self.number)
        return requests.reason

    def _fired(self, trigger: Trigger) -> TrialEvent | None:
        """Never in a replay, whose events are those of the trial that it replays."""
        if self._player:
            return None
        if event := self._run.events.fired(self._trial, trigger, self.lock.tracks.frame):
            self._events[event.name] = event
        return event

    def _take_readings(self) -> None:
        """One that was on its way at lock-on is not this trial's."""
        readings = self._run.desk.sensors.take()
        self._situation.readings = [each for each in readings if each.time_s > self.start_s]

    def _log_values(self, now_s: float) -> None:
        requests, log = self.requests, self._run.log
        if requests.values:
            stamp = (self.number, self.lock.tracks.frame, now_s)
            log.add(TRIAL_VALUES, [(*stamp, *value) for value in requests.values])
        for text in requests.notes:
            log.add_event(now_s, SOURCE, "info", f"Trial {self.number}: {text}")
        requests.values, requests.notes = [], []
