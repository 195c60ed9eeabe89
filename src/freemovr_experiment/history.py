"""What a restarted runner needs: from the recording so far, from a checkpoint, or from both."""

import json
import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from freemovr import TrialResult
from freemovr.errors import InputError
from freemovr.recording import Recording
from freemovr.tables.loop_tables import WORLD_STATES
from freemovr.tables.trial_tables import (
    MEASURES,
    SUBJECT_STATES,
    TRIAL_EVENTS,
    TRIAL_STARTS,
    TRIALS,
)
from freemovr.world_state import NO_STATE, NO_TRIAL
from freemovr_experiment.events import Tallies, further, tally
from freemovr_experiment.schedule import Block

CHECKPOINT_VERSION = 1
CHECKPOINT_TRIALS = 50
"""A checkpoint holds only the latest. The recording has the rest."""


@dataclass(frozen=True)
class History:
    trials: tuple[TrialResult, ...] = ()
    unfinished: tuple[Mapping[str, Any], ...] = ()
    """The rows of `trial_starts` that have none in `trials` yet."""
    last_state: int = NO_STATE
    last_trial: int = NO_TRIAL
    position: tuple[Block, Block | None] | None = None
    """Where the schedule stood, with every trial before number `position_at` counted."""
    position_at: int = 0
    paused: bool = False
    unrecorded: tuple[TrialResult, ...] = ()
    """Those of `trials` that ended, but that a crash kept from the recording."""
    events: Tallies = field(default_factory=dict)
    subject_state: str | None = None
    """JSON."""


def read_history(
    recording: Recording | None = None, checkpoint: Mapping[str, Any] | None = None
) -> History:
    """`checkpoint` is from `Runner.checkpoint`. With one, the long tables need not be read.

    Only a checkpoint knows of a pause, and only the recording has every earlier trial.
    """
    latest = _from_checkpoint(checkpoint) if checkpoint else None
    if recording is None:
        return latest or History()
    saved = _from_recording(recording)
    if latest is None or saved.last_trial > latest.last_trial:
        saved = _with_states(saved, recording)
    if latest is None:
        return saved
    recorded = {result.trial for result in saved.trials}
    saved_is_newer = max(recorded, default=-1) > max((r.trial for r in latest.trials), default=-1)
    unrecorded = tuple(result for result in latest.trials if result.trial not in recorded)
    ended = recorded | {result.trial for result in unrecorded}
    begun = {row["trial"]: row for row in (*saved.unfinished, *latest.unfinished)}
    return replace(
        latest,
        trials=tuple(sorted((*saved.trials, *unrecorded), key=lambda result: result.trial)),
        unfinished=tuple(row for trial, row in begun.items() if trial not in ended),
        last_state=max(saved.last_state, latest.last_state),
        last_trial=max(saved.last_trial, latest.last_trial),
        unrecorded=unrecorded,
        events=further(saved.events, latest.events),
        subject_state=(saved if saved_is_newer else latest).subject_state,
    )


def make_checkpoint(history: History) -> dict[str, Any]:
    entries = asdict(replace(history, trials=history.trials[-CHECKPOINT_TRIALS:], unrecorded=()))
    del entries["unrecorded"]
    text = json.dumps({"format_version": CHECKPOINT_VERSION, **entries})
    return json.loads(text, parse_constant=str)  # JSON has no NaN


def _from_checkpoint(checkpoint: Mapping[str, Any]) -> History:
    try:
        entries = dict(checkpoint)
        if (version := entries.pop("format_version")) != CHECKPOINT_VERSION:
            raise ValueError(f"its format_version is {version}")
        entries["trials"] = tuple(
            TrialResult(**row | {"measures": {k: float(v) for k, v in row["measures"].items()}})
            for row in entries["trials"]
        )
        entries["unfinished"] = tuple(
            {name: row[name] for name in TRIAL_STARTS.column_names} for row in entries["unfinished"]
        )
        if entries["position"]:
            planned, detour = entries["position"]
            entries["position"] = Block(**planned), detour and Block(**detour)
        history = History(**entries)
        if not math.isfinite(history.last_state + history.last_trial + history.position_at):
            raise ValueError("a number is not finite")
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"The experiment's checkpoint is damaged ({error}). Delete it, to resume from the "
            "recording alone."
        ) from None
    return history


def _from_recording(recording: Recording) -> History:
    measures: defaultdict[int, dict[str, float]] = defaultdict(dict)
    for row in recording[MEASURES].itertuples():
        measures[row.trial][row.name] = row.value
    trials = [
        TrialResult(**row, measures=measures[row["trial"]])
        for row in recording[TRIALS].drop_duplicates("trial").to_dict("records")
    ]
    ended = {result.trial for result in trials}
    begun = [row for row in recording[TRIAL_STARTS].to_dict("records") if row["trial"] not in ended]
    last_trial = max([NO_TRIAL, *ended, *(row["trial"] for row in begun)])
    events: Tallies = {}
    for row in recording[TRIAL_EVENTS].itertuples():
        tally(events, row.name, row.condition, row.time_s)
    state = next(reversed(recording[SUBJECT_STATES].state.tolist()), None)
    return History(
        tuple(trials), tuple(begun), last_trial=last_trial, events=events, subject_state=state
    )


def _with_states(history: History, recording: Recording) -> History:
    last_state, last_trial = NO_STATE, history.last_trial
    for chunk in recording.chunks(WORLD_STATES, ["number", "trial"]):
        if len(chunk):
            last_state = max(last_state, int(chunk["number"].max()))
            last_trial = max(last_trial, int(chunk["trial"].max()))
    return replace(history, last_state=last_state, last_trial=last_trial)
