"""The experiment's side of the loop. It knows no ROS and no clock: time is an argument."""

import copy
import math
import traceback
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from freemovr import Experiment, Subject, TrackedAnimal, TrialResult
from freemovr.errors import InputError, suggestion
from freemovr.experiment.endings import STOPPED, counts_though_stopped
from freemovr.observations import NO_ANIMAL, SIMULATED_CLOCK, Tracks
from freemovr.plugins import Plugins, explain, plugin_name
from freemovr.recording import Log
from freemovr.rig import Rig
from freemovr.tables.log import Level
from freemovr.tables.trial_tables import CLIPS, MEASURES, TRIALS
from freemovr.world_state import NO_TRIAL, FrameRecord, WorldState
from freemovr_experiment.company import NOT_LINKED, LinkedAnimals
from freemovr_experiment.escort import Escort
from freemovr_experiment.events import Events
from freemovr_experiment.history import History, make_checkpoint
from freemovr_experiment.lines.desk import Desk
from freemovr_experiment.lines.switchboard import SOURCE, Switch
from freemovr_experiment.link.datagram import Stance
from freemovr_experiment.link.pact import Pact
from freemovr_experiment.live_trial import LiveTrial, Run
from freemovr_experiment.lock_on import Lock, StartGate, animals_in
from freemovr_experiment.rehearsal import rehearse
from freemovr_experiment.resumption import catch_up, interrupted
from freemovr_experiment.schedule import OUTSIDE_SCHEDULE, Block, Schedule
from freemovr_experiment.stillness import Stillness
from freemovr_experiment.subject_state import SubjectState
from freemovr_experiment.views import OnScreen, Tape
from freemovr_experiment.witness import Witness
from freemovr_experiment.world_states import WorldStates

FAILURES_PER_BLOCK = 3
"""After this many failed trials in a row, the block is given up."""
STATES_PER_CHECKPOINT = 1000
_PLUGIN_FAILURE = (Exception, SystemExit)


class Runner:
    """Call all its methods from one thread."""

    def __init__(
        self,
        experiment: Experiment,
        rig: Rig,
        log: Log,
        *,
        seed: int,
        clock: str,
        condition: str | None = None,
        plugins: Plugins | None = None,
        outputs: Mapping[str, Switch] | None = None,
        history: History | None = None,
        on_checkpoint: Callable[[dict[str, Any]], None] | None = None,
        on_clip: Callable[[float, float], object] | None = None,
        desk: Desk | None = None,
        subject: Subject | None = None,
        on_subject_state: Callable[[dict[str, Any]], object] | None = None,
        displays: int = 0,
        pact: Pact | None = None,
    ) -> None:
        """Raises InputError if the experiment fails its rehearsal.

        `condition` runs that one alone. Without `outputs`, switches are only logged. `history`
        carries on an earlier run. `on_checkpoint` is given each `checkpoint` that is worth saving,
        and `on_clip` the start and end of each clip of video. `on_subject_state` is given the
        `subject`'s state when it has changed. `displays` is how many will report to `note_frame`.
        With a `pact`, trials start and end together with those of linked rigs.
        """
        if not 0 <= seed < 2**63:
            raise InputError(f"The seed must be from 0 to 2**63 - 1, not {seed}.")
        self.experiment, self._log, self._clock = experiment, log, clock
        names = list(experiment.conditions) if condition is None else [self._known(condition)]
        self._subject = SubjectState(subject or Subject(), log, on_subject_state)
        self._subject.restore(history.subject_state if history else None)
        self._rehearsal = rehearse(experiment, rig, plugins, seed, self._subject.subject)
        self.virtual_animals = self._rehearsal.preview.virtual_animals
        understudy = self._rehearsal.preview.understudy
        self._witness = Witness(understudy, rig, log, live=clock != SIMULATED_CLOCK)
        self.close = self._witness.close
        self._pact = pact
        if not pact and (linked := set(names) & set(self._rehearsal.linked_conditions)):
            raise InputError(f"Condition {min(linked)!r} cannot run. {NOT_LINKED}")
        self._events = Events(log, seed, displays)
        following = rig.eye.between_trials == "follow"
        self._escort = Escort(experiment.start_zone, rig) if following else None
        if desk is None and clock == SIMULATED_CLOCK:
            desk = Desk.simulated(rig, log, seed, outputs)
        self._desk = desk or Desk(rig, log, outputs)
        for sound in self._rehearsal.sounds:
            self._desk.prepare(sound)
        self._run = Run(
            experiment,
            rig,
            log,
            seed,
            plugins,
            self._desk,
            [],
            self._events,
            self._subject.subject,
            self.save_clip,
            LinkedAnimals(pact.others, pact.seen) if pact else LinkedAnimals(),
        )
        self._schedule, self._names = Schedule(experiment, names, seed), names
        self._still = Stillness(rig, clock)
        self._gate = StartGate(experiment, rig, self._still)
        self._tapes: dict[str, Tape] = {}
        self._trial: LiveTrial | None = None
        self._history, self._on_checkpoint, self._on_clip = history, on_checkpoint, on_clip
        self._checkpointed: object = None
        self._states = WorldStates(log, clock, self._events, self._rehearsal, names)
        self._next_trial = self._failures = 0
        self._rest_until_s = -float("inf")
        self._idle_view: OnScreen | None = None
        self._stopped = False
        self.paused = False
        self.state: WorldState | None = None
        """The latest that `step` or `finish` returned."""
        if history:
            self._resume_from(history)
        self._vetted_trials = len(self.results)

    @property
    def finished(self) -> bool:
        """True once the experiment's `repeats` are done, or after `finish`."""
        led_to_the_end = bool(self._pact and self._pact.finished and not self._trial)
        return self._stopped or self._schedule.finished or led_to_the_end

    @property
    def results(self) -> list[TrialResult]:
        return self._run.results

    def step(self, tracks: Tracks | None, now_s: float) -> WorldState | None:
        """Returns the new state, or None if it is unchanged.

        Call it with None while no tracks come, so that trials and pulses still end.
        """
        self._close_interrupted(tracks, now_s)
        if self.state is None:
            self._subject.keep(now_s)
            for warning in self._rehearsal.preview.warnings:
                self._event(now_s, "warning", warning)
        self._desk.tick(now_s)
        if tracks is not None:
            self._still.watch(tracks, now_s)
            if self._still.found_an_animal:
                self._disown_still_bodies(now_s)
        if self._trial:
            try:
                reason = self._trial.step(tracks, now_s)
                if self._pact and not reason:
                    reason = self._pact.reason_to_end(self._trial.lock.animal.obj_id, now_s)
            except _PLUGIN_FAILURE as error:
                self._fail(error, now_s)
            else:
                self._end_trial(reason, now_s)
        else:
            self._desk.sensors.take()
            if self._pact:
                self._pact.tick(self._next_trial, now_s)
            if not (self.paused or self.finished):
                self._advance_if_due(now_s)
            if tracks is not None and not self.finished:
                self._wait_for_animal(tracks, now_s)
        state = self._publish(now_s)
        self._witness.note(state, tracks, self._run.linked.seen)
        self._events.write(now_s)
        self._offer_checkpoint()
        return state

    def finish(self, now_s: float) -> WorldState:
        """Ends the run, with every output off and the safe background shown."""
        self._close_interrupted(None, now_s)
        self._desk.tick(now_s)
        self._end_trial(STOPPED, now_s)
        self._desk.release(now_s, pulses_too=True)
        self._stopped, self._idle_view = True, OnScreen(started_s=now_s)
        self._publish(now_s)
        self._witness.finish()
        self._events.write(math.inf)
        self._offer_checkpoint()
        assert self.state is not None
        return self.state

    def pause(self, now_s: float) -> None:
        """Ends the trial, uncounted, and starts none until `resume`."""
        if not self.paused:
            self.paused = True
            self._event(now_s, "info", "Paused.")
            self.abort_trial(now_s, "paused")

    def resume(self, now_s: float) -> None:
        if self.paused:
            self.paused, self._failures = False, 0
            self._gate.forget_waiting()
            self._event(now_s, "info", "Resumed.")

    def next_condition(self, now_s: float, name: str | None = None) -> None:
        """Ends the trial, uncounted, and moves to another condition, or an extra block of `name`.

        It never ends the run: with no other condition to come, it raises InputError.
        """
        if self._pact and not self._pact.leads:
            raise InputError(f"Rig {self._pact.leader} keeps the schedule. Move on there.")
        block = self._other_block() if name is None else Block(OUTSIDE_SCHEDULE, self._known(name))
        if block is None:
            raise InputError(
                "The schedule has no other condition to come, so nothing was changed. To end the "
                "run, use Stop."
            )
        first = self._first_trial_of(block)[1]
        if name is None and self._trial and first == self._trial.condition:
            raise InputError(
                f"{block.condition} comes next, and needs a whole trial of {first} to replay, so "
                "nothing was changed. Let this trial end."
            )
        self.abort_trial(now_s, "next_condition")
        self._schedule.move_to(block)
        delay = "" if first == block.condition else f" It first needs a trial of {first} to replay."
        self._event(now_s, "info", f"The operator moved on to {block.condition}.{delay}")

    def abort_trial(self, now_s: float, reason: str = "aborted") -> None:
        """Ends the trial, if one is running, and does not count it."""
        self._end_trial(reason, now_s, counts=False)
        self._desk.release(now_s, pulses_too=True)

    def note(self, now_s: float, text: str) -> None:
        self._log.add_event(now_s, "operator", "info", text)

    @property
    def sensed(self) -> dict[str, float]:
        """For a simulated animal: the intensity of each output that is on."""
        return self._desk.sensed

    @property
    def uses_frames(self) -> bool:
        """Whether the experiment has triggers, whose events' onsets come from `note_frame`."""
        return self._rehearsal.has_triggers or self._events.count > 0

    @property
    def awaits_frames(self) -> bool:
        """If not, frames need not be passed on now. Any thread may ask."""
        return self._events.awaits_frames

    def note_frame(self, frame: FrameRecord) -> None:
        self._events.note_frame(frame)

    def sense(self, time_s: float, name: str, value: float) -> None:
        """Records a reading of one of the rig's inputs. The trial has it in its next step."""
        if name not in (known := self._desk.sensors.levels):
            raise InputError(f"The rig has no input {name!r}. {suggestion(name, known)}")
        self._desk.sensors.note(time_s, name, value)

    def save_clip(self, now_s: float, before_s: float, after_s: float) -> None:
        span_s = (now_s - before_s, now_s + after_s)
        self._log.add(CLIPS, [(now_s, self._trial.number if self._trial else NO_TRIAL, *span_s)])
        if self._on_clip:
            self._on_clip(*span_s)

    def disturb(self, now_s: float, reason: str, since_s: float | None = None) -> None:
        """Has the report mark the current trial, and any that ran after `since_s`. It goes on."""
        self._log.add_disturbance(now_s if since_s is None else since_s, now_s, reason)

    def stance(self, now_s: float) -> Stance:
        """What the linked rigs are to be told."""
        assert self._pact
        return self._pact.stance(now_s, self._tapes, finished=self._schedule.finished)

    def checkpoint(self) -> dict[str, Any]:
        """What `read_history` needs to carry on from here, as JSON values."""
        running = [self._trial.start_row] if self._trial else []
        history = self._history or History(
            trials=tuple(self.results),
            unfinished=tuple(running),
            last_state=self._states.next_number - 1,
            last_trial=self._next_trial - 1,
            position=self._schedule.position(),
            position_at=self._next_trial - len(running),
            paused=self.paused,
            events=self._events.tallies,
            subject_state=self._subject.saved,
        )
        return make_checkpoint(history)

    def status(self) -> dict[str, Any]:
        """For a dashboard, as JSON values."""
        trial, counted = self._trial, Counter(r.condition for r in self.results if r.counted)
        waiting = "finished" if self.finished else "paused" if self.paused else "waiting"
        return {
            "experiment": plugin_name(type(self.experiment)),
            "phase": "trial" if trial else waiting,
            "condition": trial.condition if trial else self._schedule.block.condition,
            "next_condition": other.condition if (other := self._other_block()) else None,
            "block": self._schedule.block.number,
            "trial": trial.number if trial else NO_TRIAL,
            "trial_start_s": trial.start_s if trial else None,
            "focal_id": trial.lock.animal.obj_id if trial else NO_ANIMAL,
            "counted_trials": {name: counted[name] for name in self.experiment.conditions},
            "reasons": dict(Counter(result.reason for result in self.results)),
            "outputs_on": self._desk.outputs_on,
            "inputs": {
                k: None if math.isnan(v) else v for k, v in self._desk.sensors.levels.items()
            },
        }

    def _known(self, condition: str) -> str:
        if condition not in self.experiment.conditions:
            raise InputError(
                f"{plugin_name(type(self.experiment))} has no condition {condition!r}. "
                + suggestion(condition, self.experiment.conditions)
            )
        return condition

    def _other_block(self) -> Block | None:
        running = self._trial.condition if self._trial else self._schedule.block.condition
        return self._schedule.first_block_without(running)

    def _resume_from(self, history: History) -> None:
        catch_up(history, self._schedule, self._gate)
        self.results.extend(history.trials)
        self._events.tallies = copy.deepcopy(history.events)
        self.paused, self._next_trial = history.paused, history.last_trial + 1
        self._states.carry_on_after(history.last_state)

    def _close_interrupted(self, tracks: Tracks | None, now_s: float) -> None:
        """The displays kept showing a trial that a crash cut off, so it ends only now."""
        history, self._history = self._history, None
        if history is None or not (self._states.next_number or self._next_trial):
            return
        cut = [interrupted(row, now_s, tracks) for row in history.unfinished]
        self.results.extend(cut)
        for result in (*history.unrecorded, *cut):
            self._log_result(result)
        self._rest_until_s = now_s + self.experiment.rest_s
        self._event(now_s, "warning", f"Restarted, and carrying on at trial {self._next_trial}.")

    def _disown_still_bodies(self, now_s: float) -> None:
        """A fixed body gets trials while it is alone, as before the animal is put in."""
        if self._trial and self._trial.lock.animal.obj_id in self._still:
            self.abort_trial(now_s)
        doubted = [r for r in self.results[self._vetted_trials :] if r.obj_id in self._still]
        self._vetted_trials = len(self.results)
        for result in doubted:
            reason = f"track {result.obj_id} never moved, and may be no animal"
            self._log.add_disturbance(result.start_s, result.end_s, reason)
        if doubted:
            message = (
                f"Track {doubted[0].obj_id} has never moved, and another has, so its trials are "
                "marked as disturbed. Send only animals, or list them under `bodies`."
            )
            self._event(now_s, "warning", message)

    def _wait_for_animal(self, tracks: Tracks, now_s: float) -> None:
        animals = animals_in(tracks)
        waiting = self._gate.waiting(tracks, animals, now_s)
        if self.paused or now_s < self._rest_until_s or not self._desk.ready:
            self._pass_eye(animals, waiting, now_s)
            return
        ready = self._gate.ready(tracks, waiting, now_s)
        try:
            block, condition = self._first_trial_of(self._schedule.block)
            coming = self.experiment.conditions[condition]
            animal = next((a for a in ready if self.experiment.accepts_in(coming, a)), None)
            arrived = self._pass_eye(animals, [animal] if animal else waiting, now_s)
            if self.experiment.waits_for_eye and not arrived:
                animal = None
            if self._pact:
                if animal:
                    self._pact.offer(animal, block, condition, now_s)
                if not (agreed := self._pact.start(animals, now_s)):
                    return
                animal, call = agreed
                self._next_trial, block, condition = call.trial, call.block, call.condition
                if not self._pact.leads:
                    self._schedule.follow(call)
            if animal is None:
                return
            reason = self._new_trial(animal, tracks, block, condition, now_s).start()
        except _PLUGIN_FAILURE as error:
            self._fail(error, now_s)
        else:
            self._end_trial(reason, now_s)

    def _pass_eye(
        self, animals: list[TrackedAnimal], waiting: list[TrackedAnimal], now_s: float
    ) -> bool:
        """False while it glides."""
        if not self._escort:
            return True
        if pact := self._pact:
            waiting = [each for each in animals if each.obj_id == pact.promised] or waiting
        alive = [each for each in animals if not self._still.bars(each.obj_id, now_s)]
        self._escort.choose(alive, [animal.obj_id for animal in waiting], now_s)
        return self._escort.has_arrived(now_s)

    def _first_trial_of(self, block: Block) -> tuple[int, str]:
        """Its block and condition. A replay with nothing to replay yet runs its source first."""
        source = self.experiment.conditions[block.condition].replay_of
        if source and not (
            source in self._tapes and (not self._pact or self._pact.can_replay(source))
        ):
            return OUTSIDE_SCHEDULE, source
        return block.number, block.condition

    def _new_trial(
        self, animal: TrackedAnimal, tracks: Tracks, block: int, condition: str, now_s: float
    ) -> LiveTrial:
        source = self.experiment.conditions[condition].replay_of
        self._trial = LiveTrial(
            self._run,
            Lock(self.experiment, animal, tracks, now_s, self._run.rig.body_length_m),
            now_s,
            number=self._next_trial,
            block=block,
            condition=condition,
            replay=self._tapes[source] if source else None,
        )
        self._next_trial += 1
        return self._trial

    def _end_trial(self, reason: str | None, now_s: float, *, counts: bool = True) -> None:
        trial = self._trial
        if trial is None or reason is None:
            return
        try:
            trial.finish(reason, now_s)
            self._subject.keep(now_s, trial.number)
        except _PLUGIN_FAILURE as error:
            self._fail(error, now_s)
            return
        counted = counts and now_s - trial.start_s >= self.experiment.min_trial_s
        if counted and reason == STOPPED:
            earlier = ((r.condition, r.end_s - r.start_s) for r in self.results if r.counted)
            counted = counts_though_stopped(trial.condition, now_s - trial.start_s, earlier)
        if trial.company.lacked_one:
            counted = False
            self._log.add_disturbance(now_s, now_s, "a live partner was missing for a time")
        if self._pact:
            counted = self._pact.end(reason, now_s, self._run.rig.eye.lost_after_s, counted=counted)
        self._record(trial.result(reason, now_s, counted=counted))
        if trial.tape and counted:
            self._tapes[trial.condition] = trial.tape
        if reason == "inactive":
            self._gate.bar_until_it_moves(trial.lock.animal)
        self._failures = 0
        self._release(OnScreen(self._rehearsal.between_trials, now_s), now_s)
        self._desk.release(now_s, pulses_too=False)
        if counts:
            self._advance_if_due(now_s)

    def _fail(self, error: BaseException, now_s: float) -> None:
        self._desk.release(now_s, pulses_too=True)
        self._subject.restore()
        trial = self._trial
        what = f"Trial {trial.number} ({trial.condition})" if trial else "Lock-on"
        trace = "".join(traceback.format_exception(error))
        self._event(now_s, "error", f"{what} failed. {explain(error)}\n{trace}")
        if self._pact:
            self._pact.end("error", now_s, math.inf, counted=False)
        if trial:
            self._record(trial.result("error", now_s, counted=False))
        self._release(OnScreen(started_s=now_s), now_s)
        self._failures += 1
        if self._failures >= FAILURES_PER_BLOCK * len(self._names):
            self.paused = True
            message = f"Paused after {self._failures} failures in a row. Correct the plugin."
            self._event(now_s, "error", message)
        elif self._failures % FAILURES_PER_BLOCK == 0:
            message = f"Skipped a block of {self._schedule.block.condition}, which keeps failing."
            self._event(now_s, "error", message)
            self._schedule.advance()

    def _release(self, view: OnScreen, now_s: float) -> None:
        if self._trial and self._escort:
            self._escort.take_over(self._trial.lock.animal)
        self._events.end_trial(self._states.next_number - 1)
        self._trial, self._idle_view = None, view
        self._rest_until_s = now_s + self.experiment.rest_s
        self._gate.forget_waiting()

    def _log_result(self, result: TrialResult) -> None:
        self._log.add(TRIALS, [[getattr(result, column) for column in TRIALS.column_names]])
        rows = [
            (result.trial, name, result.measures[name], each.unit, each.meaning, each.chance)
            for name, each in self.experiment.measures.items()
            if name in result.measures
        ]
        if rows:
            self._log.add(MEASURES, rows)

    def _record(self, result: TrialResult) -> None:
        self._log_result(result)
        self.results.append(result)
        self._schedule.count(result)
        self._gate.count(result)

    def _advance_if_due(self, now_s: float) -> None:
        if self._pact and not self._pact.leads:
            return
        self._schedule.advance_if_due(now_s)
        if self._schedule.finished:
            self._event(now_s, "info", "The schedule is finished.")

    def _publish(self, now_s: float) -> WorldState | None:
        trial = self._trial
        self._idle_view = self._idle_view or OnScreen(self._rehearsal.between_trials, now_s)
        if trial:
            view, number, condition = trial.view, trial.number, trial.condition
            focal_id = NO_ANIMAL if view.fixed_eye else trial.lock.animal.obj_id
        else:
            view, number, condition = self._idle_view, NO_TRIAL, self._schedule.block.condition
            focal_id = self._escort.obj_id if self._escort and not self._stopped else NO_ANIMAL
        state = self._states.show(
            view, now_s, trial=number, focal_id=focal_id, condition=condition, last=self._stopped
        )
        self.state = state or self.state
        return state

    def _offer_checkpoint(self) -> None:
        """Before its state is handed out, so that no display is ever far ahead of it."""
        if self._on_checkpoint:
            block, era = self._schedule.block, self._states.next_number // STATES_PER_CHECKPOINT
            now = (self._next_trial, len(self.results), block.number, block.condition, self.paused)
            if (now, era, self._events.count) != self._checkpointed:
                self._checkpointed = now, era, self._events.count
                self._on_checkpoint(self.checkpoint())

    def _event(self, now_s: float, level: Level, message: str) -> None:
        self._log.add_event(now_s, SOURCE, level, message)
