"""Boils one recording down to the few numbers that a study needs of it."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import astuple, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from freemovr.arrays import Floats
from freemovr.tables.trial_tables import MEASURES, SUBJECT_FACTS
from freemovr_analysis.behaviour import ALL_TRACKS, bounds_m, whole_tracks
from freemovr_analysis.grades import GRADE_COLUMNS
from freemovr_analysis.motion import SACCADE_COLUMNS, Steering, Stretch, dwelling
from freemovr_analysis.pooling.cache import hashes, remembered
from freemovr_analysis.pooling.differences import setup_of
from freemovr_analysis.pooling.onsets import onsets
from freemovr_analysis.report import CHECKS, animals, methods, quality
from freemovr_analysis.report.blocks import gathered
from freemovr_analysis.study import Study

UNGRADED = "ungraded"
SIGNALS = ("speed_m_per_s", "turn_deg", "turn_size_deg")
RESPONSES = ("speed_change_m_per_s", "turn_deg", "turn_size_deg")
"""One number for each event, from the signal at the same place."""
_STEP_S, _MOST_LAGS = 0.01, 600
_TRIAL_COLUMNS = ("trial", "block", "condition", "obj_id", "start_s", "end_s", "reason", "counted")


@dataclass(frozen=True)
class Gauge:
    """How movement is measured, which is the same for all of a study's recordings."""

    lower_m: tuple[float, ...]
    upper_m: tuple[float, ...]
    before_s: float
    after_s: float
    saccade_deg_per_s: float
    moving_m_per_s: float

    @property
    def lags_s(self) -> Floats:
        step_s = _STEP_S * math.ceil((self.before_s + self.after_s) / _STEP_S / _MOST_LAGS)
        first, last = (max(round(s / step_s), 1) for s in (self.before_s, self.after_s))
        return np.round(step_s * np.arange(-first, last + 1, dtype=np.float64), 6)


class Digest(ExitStack):
    """It opens the recording only for what has not been remembered."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder

    @cached_property
    def _study(self) -> Study:
        return self.enter_context(Study(self._folder))

    def bounds_m(self) -> list[list[float]]:
        return remembered(self._folder, "bounds", None, lambda: bounds_m(self._study))

    def findings(self) -> dict[str, Any]:
        """Its trials with their grades and measures, how it was made, and its warnings."""
        return remembered(self._folder, "findings", None, self._findings)

    def landmarks(self, trusted: bool, own: Sequence[Path]) -> tuple[dict[str, Any], list[str]]:
        options = trusted, hashes(file for path in own for file in (path, *path.glob("**/*.py")))
        return remembered(
            self._folder, "landmarks", options, lambda: animals.landmarks(self._study, trusted, own)
        )

    def movement(self, trials: pd.DataFrame, gauge: Gauge) -> dict[str, Any]:
        """`trials` is from `findings`. What is summed stays apart by condition and by grade."""
        counted = trials[trials.counted.astype(bool)]
        return remembered(
            self._folder, "movement", astuple(gauge), lambda: _movement(self._study, counted, gauge)
        )

    def _findings(self) -> dict[str, Any]:
        study = self._study
        sections = {make: make(study) for make in (animals.counts, *CHECKS)}
        sections[quality.grades].alerts.clear()  # a study leaves those trials out
        figures, measures = gathered(sections.values()), study.recording[MEASURES]
        facts = study.recording[SUBJECT_FACTS].groupby("name").value.nunique()
        values = measures.drop_duplicates(["trial", "name"], keep="last")
        return {
            "trials": _trials(study).to_dict("list"),
            "values": values[["trial", "name", "value"]].to_dict("list"),
            "measures": measures.drop_duplicates("name").to_dict("records"),
            "conditions": study.conditions,
            "duration_s": figures["duration_s"],
            "alerts": figures["alerts"],
            "particulars": methods.particulars(study, figures),
            "setup": setup_of(study),
            "changed_facts": facts.index[facts > 1].tolist(),
        }


def _trials(study: Study) -> pd.DataFrame:
    """Where there was no experiment, each track stands for a trial."""
    if study.rig:
        columns = [*_TRIAL_COLUMNS, *(column.name for column in GRADE_COLUMNS)]
        return study.trials.join(study.delivery.grades)[columns]
    tracks = pd.DataFrame(whole_tracks(study), columns=["obj_id", "start_s", "end_s"])
    return tracks.assign(trial=tracks.obj_id, condition=ALL_TRACKS, counted=True, grade=UNGRADED)


def _movement(study: Study, trials: pd.DataFrame, gauge: Gauge) -> dict[str, Any]:
    steering = Steering(study.tracks, study.frame_rate_hz, gauge.moving_m_per_s)
    corners_m = np.array(gauge.lower_m), np.array(gauge.upper_m)
    rows, saccades = [], [np.empty((0, 1 + len(SACCADE_COLUMNS)))]
    spans: list[tuple[int, int, float, float]] = []
    occupancy: dict[tuple[str, str], Floats] = {}
    for place, trial in enumerate(trials.itertuples()):
        whole: Stretch = trial.obj_id, trial.start_s, trial.end_s
        stretches = list(study.showings.tracks_of(trial)) if study.rig else [whole]
        counts, speed = dwelling(study.tracks, stretches, *corners_m)
        found, moving_s = steering.saccades(stretches, gauge.saccade_deg_per_s)
        key = trial.condition, trial.grade
        occupancy[key] = occupancy.get(key, 0) + counts
        size_deg = np.abs(found[:, 1]).mean() if len(found) else math.nan
        rows.append((trial.trial, speed, moving_s, len(found), size_deg))
        saccades.append(np.insert(found.round(5), 0, trial.trial, axis=1))
        spans += [(place, *stretch) for stretch in stretches] if study.rig else []
    events, curves = _responses(study, steering, trials, np.reshape(spans, (-1, 4)), gauge.lags_s)
    return {
        "trials": rows,
        "saccades": np.concatenate(saccades),
        "occupancy": [(*key, counts) for key, counts in occupancy.items()],
        "events": events.to_dict("list"),
        "curves": [(*key, *sums) for key, sums in curves.items()],
    }


def _responses(
    study: Study, steering: Steering, trials: pd.DataFrame, spans: Floats, lags_s: Floats
) -> tuple[pd.DataFrame, dict[tuple[str, ...], Floats]]:
    """Each event within a trial; and for each kind of event, its signals' sums and counts.

    A row of `spans` is a trial's place and one of its stretches.
    """
    events = onsets(study.recording, trials).sort_values("time_s", kind="stable")
    within = np.searchsorted(spans[:, 2], events.time_s, side="right") - 1
    inside = events.time_s.to_numpy() <= np.append(spans[:, 3], -np.inf)[within]
    events, (places, ids) = events[inside], spans[within[inside], :2].astype(int).T
    events = events.assign(**{c: trials[c].array[places] for c in ("trial", "condition", "grade")})
    kinds = events[["source", "event", "treatment", "condition", "grade"]]
    numbers = np.full((len(events), len(RESPONSES)), np.nan)
    curves: dict[tuple[str, ...], Floats] = {}
    for near, signals in steering.around(ids, events.time_s.to_numpy(), lags_s):
        signals = np.concatenate([signals, np.abs(signals[:, 1:])], axis=1)
        after, before = _means(signals[:, 0], lags_s > 0, lags_s < 0)
        numbers[near] = np.column_stack([after - before, signals[:, 1:, -1]])
        for key, own in kinds.iloc[near].groupby(list(kinds)).indices.items():
            sums = np.array([np.nansum(signals[own], 0), np.isfinite(signals[own]).sum(0)])
            curves[key] = curves.get(key, 0) + sums
    events[list(RESPONSES)] = numbers
    return events.drop(columns=["condition", "grade"]), curves


def _means(values: Floats, *spans: np.ndarray) -> Iterator[Floats]:
    """Of each row over each span. NaN where over half of it is missing."""
    for span in spans:
        known = np.isfinite(values[:, span]).sum(1)
        yield np.nansum(values[:, span], 1) / np.where(2 * known >= span.sum(), known, np.nan)
