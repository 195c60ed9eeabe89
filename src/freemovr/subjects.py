"""A subject's record: a folder that outlives its recordings."""

import json
import math
from collections.abc import Mapping
from datetime import date, datetime
from pathlib import Path
from typing import Any, Literal, Self

import yaml
from pydantic import field_validator

from freemovr.errors import InputError
from freemovr.plumbing.drafts import drafted, unused_path
from freemovr.plumbing.textfiles import read_json, read_yaml
from freemovr.settings import Name, Settings, validate

RECORD_KEY = "subject_record"
"""The fact that says where a run's subject has its record."""
_IDENTITY_FILE, _STATE_FILE, _DAYS = "subject.yaml", "state.json", "days"
_DAILY = ("weight", "age", "water", "food", "note")


class _Identity(Settings):
    format_version: Literal[1, "1"]
    simulated: bool = False
    identity: dict[Name, str]

    @field_validator("identity", mode="before")
    @classmethod
    def _dates_are_text(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {k: v.isoformat() if isinstance(v, date) else v for k, v in given.items()}


class _Day(Settings):
    time: datetime
    recording: str = ""
    facts: dict[Name, str] = {}


def is_daily(key: str) -> bool:
    """Whether a fact is one that changes while the animal stays the same."""
    return key.casefold().split("_")[0].removesuffix("s") in _DAILY


def identity_in(facts: Mapping[str, str]) -> str:
    """The name of the individual that these facts are of. Empty if they give none."""
    folded = {key.casefold(): str(text).strip() for key, text in facts.items()}
    return folded.get("id") or folded.get("subject_id", "")


class SubjectRecord:
    def __init__(self, folder: Path) -> None:
        self.folder = folder = folder.expanduser().absolute()
        if not (folder / _IDENTITY_FILE).is_file():
            raise InputError(
                f"{folder} is no subject's record. Correct the path, or start one with `freemovr "
                "subject FOLDER --new`. A fact is written as key=value."
            )
        file = folder / _IDENTITY_FILE
        head = validate(_Identity, read_yaml(file), str(file))
        self.identity, self.simulated = head.identity, head.simulated

    @classmethod
    def start(cls, folder: Path, facts: Mapping[str, str], *, simulated: bool = False) -> Self:
        """Its `id` is the folder's name, unless one is given."""
        _check(facts)
        identity = {"id": folder.absolute().name} | {
            k: v for k, v in facts.items() if not is_daily(k)
        }
        head = {"format_version": 1, "simulated": simulated, "identity": identity}
        with drafted(folder / _IDENTITY_FILE) as draft:
            draft.write_text(yaml.safe_dump(head, sort_keys=False, allow_unicode=True), "utf-8")
        return cls(folder)

    def facts(self, today: Mapping[str, str]) -> dict[str, str]:
        """All that a recording should say. Raises InputError if `today` is of another animal."""
        known = {key.casefold(): text for key, text in self.identity.items()}
        for key, text in today.items():
            if (own := known.get(key.casefold(), text)) != text:
                raise InputError(
                    f"{self.folder} has {key} {own!r}, not {text!r}. Name the right "
                    f"subject, or correct its {_IDENTITY_FILE}."
                )
        facts = {**self.identity, **today, RECORD_KEY: str(self.folder)}
        _check(facts)
        if born := facts.get("date_of_birth"):
            facts.setdefault("age", f"{(date.today() - date.fromisoformat(born)).days} days")
        return facts

    def add_day(self, facts: Mapping[str, str], recording: Path | None = None) -> None:
        """A file for each, so that none is ever rewritten."""
        now = datetime.now().astimezone()
        own = {k: v for k, v in facts.items() if k not in self.identity and k != RECORD_KEY}
        day = _Day(time=now, recording=str(recording.absolute()) if recording else "", facts=own)
        with drafted(unused_path(self.folder / _DAYS / f"{now:%Y-%m-%d_%H%M%S}.json")) as draft:
            draft.write_text(day.model_dump_json(indent=1) + "\n", "utf-8")

    def days(self) -> list[dict[str, Any]]:
        """Oldest first."""
        files = (self.folder / _DAYS).glob("[!.]*.json")
        days = [validate(_Day, read_json(file), str(file)) for file in files]
        days.sort(key=lambda day: day.time.timestamp())
        return [day.model_dump(mode="json") for day in days]

    def state(self) -> dict[str, Any]:
        file = self.folder / _STATE_FILE
        state = read_json(file) if file.exists() else {}
        if not isinstance(state, dict):
            raise InputError(
                f"{file}: should be a JSON object. Restore it from the last row of the latest "
                "recording's subject_states.csv, or delete it to start afresh."
            )
        return state

    def save_state(self, state: Mapping[str, Any]) -> None:
        with drafted(self.folder / _STATE_FILE, replace=True) as draft:
            draft.write_text(json.dumps(state, indent=1) + "\n", "utf-8")


def _check(facts: Mapping[str, str]) -> None:
    for key, is_right, example in (
        ("weight_g", lambda text: 0 < float(text) < math.inf, "a number of grams, such as 23.4"),
        ("date_of_birth", lambda text: date.fromisoformat(text) <= date.today(), "2026-10-31"),
    ):
        try:
            right = key not in facts or is_right(facts[key])
        except ValueError:
            right = False
        if not right:
            raise InputError(f"The subject's {key} is {facts[key]!r:.80}. Write it as {example}.")
