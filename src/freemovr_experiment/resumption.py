"""Brings a new runner's schedule to where an earlier one stopped."""

from collections.abc import Mapping
from typing import Any

from freemovr import TrialResult
from freemovr.errors import InputError
from freemovr.observations import Tracks
from freemovr_experiment.history import History
from freemovr_experiment.lock_on import StartGate
from freemovr_experiment.schedule import INTERRUPTED, Schedule


def catch_up(history: History, schedule: Schedule, gate: StartGate) -> None:
    fits = not history.position or schedule.return_to(*history.position)
    cut = [interrupted(row, row["start_s"], None) for row in history.unfinished]
    for result in sorted([*history.trials, *cut], key=lambda result: result.trial):
        if result.trial >= history.position_at:
            fits = fits and schedule.follow(result)
            schedule.count(result)
        gate.count(result)
    if not fits:
        raise InputError(
            "The recorded trials do not follow this experiment's schedule. Resume with the "
            "conditions, order and seed that the recording began with, or start a new one."
        )


def interrupted(start: Mapping[str, Any], now_s: float, tracks: Tracks | None) -> TrialResult:
    """The result of a trial that a crash cut off."""
    frame = tracks.frame if tracks else start["start_frame"]
    end_s = max(now_s, start["start_s"])
    return TrialResult(**start, end_s=end_s, end_frame=frame, reason=INTERRUPTED, counted=False)
