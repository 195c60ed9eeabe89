"""Keeps linked rigs in the same trial. One leads: it owns the schedule, and calls each trial."""

import math
from collections.abc import Collection, Sequence

from freemovr import TrackedAnimal
from freemovr.observations import NO_ANIMAL
from freemovr.partners import Partner
from freemovr.plan import Link
from freemovr.recording import Log
from freemovr_experiment.link.datagram import SILENCE_S, Call, Ending, Heard, Stance

NOTICE_S = 0.2
"""A trial is called so long before it starts."""
LATE_S = 0.1
"""A rig that cannot start within this of the time called misses the trial."""
_READY_S = 0.25
_SHARED_REASONS = ("timeout", "replay_ended")
"""These come to every rig in its own time, so that one that began late has its whole trial."""
_MAX_REASON_LENGTH = 100


class Pact:
    """For the runner's thread."""

    def __init__(self, link: Link, log: Log) -> None:
        self.others, self.leader, self.leads = link.others, link.leader, link.leader == link.name
        self.seen: dict[str, Partner] = {}
        """Each other rig's animal, as last seen."""
        self.finished = False
        """Whether the leader's schedule is."""
        self._log = log
        self._heard: dict[str, Heard] = {}
        self._gaps_s = dict.fromkeys(self.others, 0.0)
        """The longest silence of each, in this trial."""
        self._call: Call | None = None
        self._ended: Ending | None = None
        self._running, self._next_trial = False, 0
        self._obj_id, self._ready_s = NO_ANIMAL, -math.inf
        self._due_s = math.inf

    @property
    def promised(self) -> int:
        """The animal that a trial has been called for, if any."""
        return self._obj_id if self._call else NO_ANIMAL

    def hear(self, heard: Heard) -> None:
        if last := self._heard.get(heard.name):
            self._gaps_s[heard.name] = max(self._gaps_s[heard.name], heard.time_s - last.time_s)
        self._heard[heard.name] = heard
        if heard.animal:
            self.seen[heard.name] = Partner.from_numbers(heard.name, "live", heard.animal)
        if heard.name == self.leader and (stance := heard.stance):
            self.finished = stance.finished
            if stance.call and stance.call.trial >= self._next_trial and not self._running:
                self._call = stance.call

    def stance(self, now_s: float, tapes: Collection[str], *, finished: bool) -> Stance:
        return Stance(
            next_trial=self._next_trial,
            obj_id=self._obj_id,
            ready=not self._call and 0 <= now_s - self._ready_s <= _READY_S,
            call=self._call,
            running=self._running,
            ended=self._ended,
            tapes=tuple(tapes),
            finished=finished,
        )

    def tick(self, next_trial: int, now_s: float) -> None:
        """Between trials."""
        self._next_trial = max(self._next_trial, next_trial)
        if (call := self._call) and now_s > call.start_s + LATE_S:
            self._close(call, "absent", counted=False)
            message = f"This rig missed trial {call.trial}: its animal or the call came too late."
            self._log.add_event(now_s, "link", "warning", message)

    def can_replay(self, condition: str) -> bool:
        return all(not h.stance or condition in h.stance.tapes for h in self._heard.values())

    def offer(self, animal: TrackedAnimal, block: int, condition: str, now_s: float) -> None:
        """This animal could start. If every rig has one, the leader calls that condition."""
        if self._call:
            return
        self._obj_id, self._ready_s = animal.obj_id, now_s
        stances = [self._stance_of(name, now_s) for name in self.others]
        if self.leads and all(stance and stance.ready for stance in stances):
            trial = max(self._next_trial, *(stance.next_trial for stance in stances if stance))
            start_s = now_s + NOTICE_S
            self._call = Call(trial=trial, block=block, condition=condition, start_s=start_s)

    def start(
        self, animals: Sequence[TrackedAnimal], now_s: float
    ) -> tuple[TrackedAnimal, Call] | None:
        """When the time called has come, the animal that was offered, wherever it now is."""
        animal = next((each for each in animals if each.obj_id == self._obj_id), None)
        if not (animal and self._call and now_s >= self._call.start_s - 1e-6):
            return None
        self._running, self._next_trial = True, self._call.trial + 1
        self._due_s, self._gaps_s = math.inf, dict.fromkeys(self.others, 0.0)
        return animal, self._call

    def reason_to_end(self, obj_id: int, now_s: float) -> str | None:
        """During a trial, whose animal this is."""
        assert self._call
        self._obj_id = obj_id
        for name in self.others:
            if ended := self._ending_of(name):
                if ended.reason not in _SHARED_REASONS:
                    return _passed_on(ended.reason)
                self._due_s = min(self._due_s, now_s + LATE_S)
                if now_s >= self._due_s:
                    return ended.reason
                continue
            if name not in self._heard or now_s - self._heard[name].time_s > SILENCE_S:
                return "link_lost"
            if not self._takes_part(name) and now_s > self._call.start_s + SILENCE_S:
                return "partner_absent"
        return None

    def end(self, reason: str, now_s: float, quiet_s: float, *, counted: bool) -> bool:
        """Whether the trial counts. Every rig must be in it, and never silent for `quiet_s`."""
        if not (self._running and (call := self._call)):
            return counted
        quiet_s = min(quiet_s, SILENCE_S)
        for name in self.others:
            silent_s = now_s - self._heard[name].time_s if name in self._heard else math.inf
            if max(silent_s, self._gaps_s[name]) > quiet_s:
                fault = "it was cut off"
            elif ended := self._ending_of(name):
                fault = "" if ended.counted else f"its trial there ended as {ended.reason}"
            else:
                fault = "" if self._takes_part(name) else "it did not take part"
            if fault:
                counted = False
                self._log.add_disturbance(now_s, now_s, f"linked rig {name}: {fault}")
        counted = counted and reason != "lost"
        self._close(call, reason[:_MAX_REASON_LENGTH], counted=counted)
        return counted

    def _close(self, call: Call, reason: str, *, counted: bool) -> None:
        self._ended = Ending(trial=call.trial, reason=reason, counted=counted)
        self._next_trial = max(self._next_trial, call.trial + 1)
        self._call, self._running, self._ready_s = None, False, -math.inf

    def _stance_of(self, name: str, now_s: float) -> Stance | None:
        heard = self._heard.get(name)
        return heard.stance if heard and now_s - heard.time_s <= _READY_S else None

    def _ending_of(self, name: str) -> Ending | None:
        ended = (heard := self._heard.get(name)) and heard.stance and heard.stance.ended
        return ended if ended and self._call and ended.trial == self._call.trial else None

    def _takes_part(self, name: str) -> bool:
        stance = (heard := self._heard.get(name)) and heard.stance
        call = stance.call if stance and stance.running else None
        return bool(call and self._call and call.trial == self._call.trial)


def _passed_on(reason: str) -> str:
    return reason if reason.startswith(("partner_", "link_")) else f"partner_{reason}"
