"""Keeps what a plugin carries over for its subject, as of the last trial that did not fail."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from freemovr import Subject
from freemovr.errors import InputError
from freemovr.plan import Plan
from freemovr.recording import Log
from freemovr.subjects import RECORD_KEY, SubjectRecord
from freemovr.tables.trial_tables import SUBJECT_FACTS, SUBJECT_STATES
from freemovr.world_state import NO_TRIAL
from freemovr_experiment.lines.switchboard import SOURCE

MAX_STATE_BYTES = 100_000


class SubjectState:
    def __init__(
        self, subject: Subject, log: Log, on_change: Callable[[dict[str, Any]], object] | None
    ) -> None:
        self.subject, self._log, self._on_change = Subject(subject.facts), log, on_change
        self.restore(_as_json(subject.state))
        self._kept: str | None = None

    def restore(self, saved: str | None = None) -> None:
        """Always by way of JSON, so that the next trial gets just what tomorrow's would."""
        self.saved: str = saved or self.saved
        self.subject.state.clear()
        self.subject.state.update(json.loads(self.saved))

    def keep(self, now_s: float, trial: int = NO_TRIAL) -> None:
        """Raises InputError if it cannot be saved."""
        self.restore(_as_json(self.subject.state))
        if self.saved == self._kept:
            return
        if self._kept is None and self.subject.facts:
            self._log.add(SUBJECT_FACTS, [(now_s, *fact) for fact in self.subject.facts.items()])
        if self.saved != (self._kept or "{}"):
            self._log.add(SUBJECT_STATES, [(now_s, trial, self.saved)])
        self._kept = self.saved
        try:
            if self._on_change:
                self._on_change(json.loads(self.saved))
        except InputError as error:
            message = f"The subject's record is behind this recording's subject_states. {error}"
            self._log.add_event(now_s, SOURCE, "error", message)


def planned_subject(plan: Plan, out: Path | None, *, new_day: bool = True) -> dict[str, Any]:
    """The Runner's options for the plan's subject. Only a real run alters a real one's record."""
    if RECORD_KEY not in plan.subject:
        return {"subject": Subject(plan.subject)}
    record = SubjectRecord(Path(plan.subject[RECORD_KEY]))
    last = record.state()

    def save(state: dict[str, Any]) -> None:
        nonlocal last, new_day
        if new_day:
            record.add_day(plan.subject, out)
            new_day = False
        if _as_json(record.state()) != _as_json(last):
            raise InputError(f"{record.folder}: its state was changed by another run, or by hand.")
        record.save_state(state)
        last = state

    own = record.simulated == bool(plan.animal)
    return {"subject": Subject(plan.subject, last), "on_subject_state": save if own else None}


def _as_json(state: dict[str, Any]) -> str:
    def plain(value: object) -> object:
        if isinstance(value, np.generic | np.ndarray):
            return value.tolist()
        raise TypeError(f"{value!r:.80} is none of these")

    try:
        text = json.dumps(state, default=plain)
        _require_text_keys(state)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"trial.subject.state may hold numbers, text, lists and dictionaries, and {error}."
        ) from None
    if len(text) > MAX_STATE_BYTES:
        raise InputError(
            f"trial.subject.state has outgrown {MAX_STATE_BYTES // 1000} kB. Keep a summary there, "
            "and give the rest to trial.log."
        )
    return text


def _require_text_keys(value: object) -> None:
    """JSON would turn the key 1 into "1", and the next trial would not find it."""
    if isinstance(value, dict):
        for key in value:
            if not isinstance(key, str):
                raise InputError(
                    f"The keys in trial.subject.state must be text, and {key!r:.80} is not. "
                    "Use str(key)."
                )
        value = list(value.values())
    for each in value if isinstance(value, list | tuple) else ():
        _require_text_keys(each)
