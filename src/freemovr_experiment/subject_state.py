"""Keeps what a plugin carries over for its subject, as of the last trial that did not fail."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np

from freemovr import Subject
from freemovr.errors import InputError
from freemovr.recording import Log
from freemovr.tables.trial_tables import SUBJECT_STATES
from freemovr.world_state import NO_TRIAL

MAX_STATE_BYTES = 100_000


class SubjectState:
    def __init__(
        self, subject: Subject, log: Log, on_change: Callable[[dict[str, Any]], object] | None
    ) -> None:
        self.subject, self._log, self._on_change = Subject(subject.facts), log, on_change
        self.restore(_as_json(subject.state))
        self._logged = "{}"

    def restore(self, saved: str | None = None) -> None:
        """Always by way of JSON, so that the next trial gets just what tomorrow's would."""
        self.saved: str = saved or self.saved
        self.subject.state.clear()
        self.subject.state.update(json.loads(self.saved))

    def keep(self, now_s: float, trial: int = NO_TRIAL) -> None:
        """Raises InputError if it cannot be saved."""
        self.restore(_as_json(self.subject.state))
        if self.saved != self._logged:
            self._logged = self.saved
            self._log.add(SUBJECT_STATES, [(now_s, trial, self.saved)])
            if self._on_change:
                self._on_change(json.loads(self.saved))


def _as_json(state: dict[str, Any]) -> str:
    def plain(value: object) -> object:
        if isinstance(value, np.generic | np.ndarray):
            return value.tolist()
        raise TypeError(f"{value!r:.80} is none of these")

    try:
        text = json.dumps(state, default=plain)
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
