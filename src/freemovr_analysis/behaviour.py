"""What the animals of one recording did. No frame or trial ever counts as an animal."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from freemovr.arrays import Floats
from freemovr.subjects import identity_in
from freemovr.tables.trial_tables import MEASURES
from freemovr_analysis.motion import BINS, Stretch, dwelling, rows_of
from freemovr_analysis.recorded_run import RecordedRun
from freemovr_analysis.series import groups
from freemovr_analysis.statistics import Mean, mean_of

ALL_TRACKS = "All tracks"
SPEED = "speed_m_per_s"
MAX_PATHS = 24
MAX_PATH_S = 60.0
MAX_PATH_POINTS = 1500
MAX_GROUPS = 12
_MIN_TRACK_S = 0.5


@dataclass
class Result:
    """One number for each trial."""

    meaning: str
    unit: str
    chance: float
    trials: pd.DataFrame
    """Those that were counted, with `trial`, `condition`, `obj_id` and `value`."""
    one_animal: bool

    def points(self, condition: str) -> pd.Series:
        """By track, the mean of its trials. For one animal, each trial's value."""
        own = self.trials[(self.trials.condition == condition) & np.isfinite(self.trials.value)]
        return own.groupby("trial" if self.one_animal else "obj_id").value.mean()

    def mean(self, condition: str) -> Mean:
        mean = mean_of(self.points(condition))
        return Mean(mean.value, math.nan, min(mean.n, 1)) if self.one_animal else mean


@dataclass
class PathGroup:
    """A condition's counted trials; or all tracks, where there are none."""

    paths: dict[int, Floats] = field(default_factory=dict)
    """Rows of time, x, y and z, for an even sample: by trial, or else by track."""
    occupancy: Floats = field(default_factory=lambda: np.zeros((BINS, BINS)))
    """Share of the time, by x and y. Each track weighs the same, unless all are one animal."""


class Movements:
    def __init__(self, run: RecordedRun) -> None:
        self._run, self.arena = run, run.rig.arena if run.rig else None
        self.lower_m, self.upper_m = bounds_m(run)
        self.groups: dict[str, PathGroup] = {}
        counted = run.trials[run.trials.counted]
        self.one_animal = _why_one_animal(run, counted.obj_id.unique())
        """Why the tracks must be taken for one animal's. Empty if they need not."""
        speeds = pd.Series(np.nan, counted.index)
        for condition in run.conditions:
            trials = counted[counted.condition == condition]
            if len(trials):
                stretches = {t.trial: list(run.showings.tracks_of(t)) for t in trials.itertuples()}
                ids = trials.obj_id * (not self.one_animal)
                self.groups[condition], speeds[trials.index] = self._gather(ids, stretches)
        if not self.groups and (whole := {track[0]: [track] for track in whole_tracks(run)}):
            self.groups[ALL_TRACKS] = self._gather(list(whole), whole)[0]
        self.results = dict(self._own_results(counted))
        if len(counted):
            values = counted.assign(value=speeds)
            speed = Result("Mean speed", "m/s", np.nan, values, bool(self.one_animal))
            self.results.setdefault(SPEED, speed)

    def _gather(
        self, ids: Iterable[int], trials: Mapping[int, list[Stretch]]
    ) -> tuple[PathGroup, Floats]:
        """The group, and each trial's mean speed."""
        group, speeds, tracks = PathGroup(), np.full(len(trials), np.nan), self._run.tracks
        numbers = list(trials)
        for _, places in groups(np.asarray(ids)):
            counts = np.zeros((BINS, BINS))
            for place in places:
                own = trials[numbers[place]]
                more, speeds[place] = dwelling(tracks, own, self.lower_m, self.upper_m)
                counts += more
            group.occupancy += counts / max(counts.sum(), 1)
        group.occupancy /= group.occupancy.sum() or 1
        for place in np.unique(np.linspace(0, len(trials) - 1, MAX_PATHS).round().astype(int)):
            own = trials[numbers[place]]
            first = [
                (obj_id, start, min(end, own[0][1] + MAX_PATH_S)) for obj_id, start, end in own
            ]
            if pieces := list(rows_of(tracks, first)):
                path = np.concatenate(pieces)[:, :4]
                group.paths[numbers[place]] = path[:: 1 + len(path) // MAX_PATH_POINTS].copy()
        return group, speeds

    def _own_results(self, counted: pd.DataFrame) -> Iterator[tuple[str, Result]]:
        for name, rows in self._run.recording[MEASURES].groupby("name", sort=False):
            first, last = rows.iloc[0], rows.drop_duplicates("trial", keep="last")
            values = counted.merge(last[["trial", "value"]], on="trial")
            label = first.meaning or name
            yield name, Result(label, first.unit, first.chance, values, bool(self.one_animal))


def whole_tracks(run: RecordedRun) -> list[Stretch]:
    """Without the briefest, which are mostly noise and would weigh as much as an animal."""
    tracks = [(obj_id, *run.tracks.span(obj_id)) for obj_id in run.tracks.numbers]
    return [track for track in tracks if track[2] - track[1] >= _MIN_TRACK_S] or tracks


def bounds_m(run: RecordedRun) -> tuple[Floats, Floats]:
    """Of the arena, or else of the tracks."""
    if run.rig:
        return np.array(run.rig.arena.lower_m), np.array(run.rig.arena.upper_m)
    lower, upper = np.full(3, np.inf), np.full(3, -np.inf)
    for rows in rows_of(run.tracks, whole_tracks(run)):
        lower, upper = np.fmin(lower, rows[:, 1:4].min(0)), np.fmax(upper, rows[:, 1:4].max(0))
    margin = max(0.03 * (upper - lower).max(), 1e-3)
    return lower - margin, upper + margin


def _why_one_animal(run: RecordedRun, ids: Iterable[int]) -> str:
    count = run.rig.tracker.animals if run.rig else None
    if count:
        return "the rig file says that there is one" * (count == 1)
    if name := identity_in(run.recording.manifest.get("plan", {}).get("subject", {})):
        return f"the recording is of the subject {name}"
    known, latest_s = set(run.tracks.numbers), -math.inf
    for start_s, end_s in sorted(run.tracks.span(obj_id) for obj_id in ids if obj_id in known):
        if min(end_s, latest_s) - start_s > _MIN_TRACK_S:
            return ""
        latest_s = max(latest_s, end_s)
    return "no two tracks that had trials were ever seen together"
