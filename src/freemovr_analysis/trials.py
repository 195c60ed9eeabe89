"""A recording's trials, those that a crash cut short included, and what each one showed."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np
import pandas as pd

from freemovr.arrays import Floats
from freemovr.experiment.endings import CUT_SHORT, STOPPED, counts_though_stopped
from freemovr.recording import Recording
from freemovr.tables.loop_tables import TRACKER_TIMING, WORLD_STATES
from freemovr.tables.trial_tables import DISTURBANCES, TRIAL_STARTS, TRIALS
from freemovr.tables.virtual_tables import STIMULI
from freemovr.world_state import NO_TRIAL
from freemovr_analysis.series import Ints, SeriesStore

_MAX_REASONS = 3


def read_trials(recording: Recording, end_s: float) -> pd.DataFrame:
    """The `trials` table in order, with a row that ends at `end_s` for one that never ended.

    It gains `seen_s`, when the animal was last seen.
    """
    ended, started = recording[TRIALS], recording[TRIAL_STARTS]
    cut = started[~started.trial.isin(ended.trial)]
    cut = cut.assign(end_s=np.fmax(cut.start_s, end_s), end_frame=-1, reason=CUT_SHORT)
    trials = pd.concat([ended, cut.assign(counted=False)]).drop_duplicates("trial")
    trials = trials.sort_values("start_s", kind="stable", ignore_index=True)
    trials["end_s"] = np.fmin(trials.end_s, trials.start_s.shift(-1))
    _recount_stopped(trials)
    seen_s = np.fmin(trials.start_s + _watched_s(recording, trials), trials.end_s)
    return trials.assign(seen_s=seen_s.where(trials.end_frame >= 0, trials.end_s))


def _recount_stopped(trials: pd.DataFrame) -> None:
    """Version 0.1 counted every trial that the run's end cut off, however short."""
    lengths_s = trials.end_s - trials.start_s
    for row in trials.index[trials.counted & (trials.reason == STOPPED)]:
        before = trials.counted & (trials.index < row)
        earlier = zip(trials.condition[before], lengths_s[before], strict=True)
        counts = counts_though_stopped(trials.condition[row], lengths_s[row], earlier)
        trials.loc[row, "counted"] = counts


def _watched_s(recording: Recording, trials: pd.DataFrame) -> pd.Series:
    """From each trial's first frame to its last. Locked cameras keep their display's rate."""
    frames, rig = trials.end_frame - trials.start_frame, recording.rig
    if not (rig and rig.cameras.sync.lock_to):
        return frames / recording.manifest["frame_rate_hz"]
    wanted = {*trials.start_frame, *trials.end_frame}
    times_s: dict[int, float] = {}
    for rows in recording.chunks(TRACKER_TIMING, ["frame", "exposure_s"]):
        times_s |= rows[rows.frame.isin(wanted)].set_index("frame").exposure_s.to_dict()
    stamped_s = trials.end_frame.map(times_s) - trials.start_frame.map(times_s)
    return stamped_s.fillna(frames / rig.steady_frame_rate_hz)


def rows_at(trials: pd.DataFrame, times_s: Floats) -> Ints:
    """The row of the trial that was running at each time, or -1."""
    rows = np.searchsorted(trials.start_s.to_numpy(), times_s, side="right") - 1
    return np.where(times_s < np.append(trials.end_s.to_numpy(), -np.inf)[rows], rows, -1)


def disturbances_of(recording: Recording, trials: pd.DataFrame) -> list[str]:
    """For each trial, the first few reasons for which it was disturbed; empty if it was not."""
    reasons: list[dict[str, None]] = [{} for _ in range(len(trials))]
    starts_s, ends_s = trials.start_s.to_numpy(), trials.end_s.to_numpy()
    for chunk in recording.chunks(DISTURBANCES):
        for start_s, end_s, reason in chunk.itertuples(index=False):
            for row in np.flatnonzero((ends_s >= start_s) & (starts_s <= np.fmax(start_s, end_s))):
                if len(reasons[row]) < _MAX_REASONS:
                    reasons[row][reason or "no reason given"] = None
    return ["; ".join(own) for own in reasons]


def worst_stimuli(recording: Recording, trials: pd.DataFrame) -> pd.DataFrame:
    """For each trial, its row of `stimuli` that was most off the screen; NaN if it has none."""
    rows = recording[STIMULI].sort_values("off_screen_percent", kind="stable")
    return rows.drop_duplicates("trial", keep="last").set_index("trial").reindex(trials.trial)


class Showings(ExitStack):
    """The world states, boiled down to the stretches with one trial and one focal animal."""

    def __init__(self, recording: Recording) -> None:
        def changes(states: pd.DataFrame) -> pd.DataFrame:
            keys = states[["trial", "focal_id"]]
            return states[(keys != keys.shift()).any(axis=1)]

        super().__init__()
        self.replaced = self.enter_context(SeriesStore(2))
        """One series: by a world state's number, when the next one took effect."""
        found, last = [], np.empty((0, 2))
        for chunk in recording.chunks(WORLD_STATES, ["number", "effective_s", "trial", "focal_id"]):
            found.append(changes(chunk))
            states = np.vstack([last, chunk[["number", "effective_s"]].to_numpy(float)])
            rows, last = np.column_stack([states[:-1, 0], states[1:, 1]]), states[-1:]
            self.replaced.add(np.zeros(len(rows), int), rows)
        runs = changes(pd.concat(found, ignore_index=True))
        self._numbers, self._trials = runs.number.to_numpy(), runs.trial.to_numpy()
        self._focal: dict[int, list[tuple[int, float]]] = {}
        for run in runs[runs.focal_id >= 0].itertuples():
            self._focal.setdefault(run.trial, []).append((run.focal_id, run.effective_s))

    def trials_of(self, states: Ints) -> Ints:
        """The trial of each state's number."""
        runs = np.searchsorted(self._numbers, states, side="right") - 1
        return np.append(self._trials, NO_TRIAL)[runs]

    def tracks_of(self, trial: Any) -> Iterator[tuple[int, float, float]]:
        """`obj_id`, start and end of each track in a trial: several if one was lost and found."""
        obj_id, start_s = trial.obj_id, trial.start_s
        for next_id, next_s in self._focal.get(trial.trial, ()):
            if next_id != obj_id:
                yield obj_id, start_s, next_s
                obj_id, start_s = next_id, next_s
        yield obj_id, start_s, trial.end_s
