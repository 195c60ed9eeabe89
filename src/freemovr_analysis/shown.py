"""What each condition showed: its worlds' parameters, and the objects that stood in the arena."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import cv2
import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

from freemovr import Instances, Model, Moment, Pose, Scene, SceneObject, WorldState
from freemovr.arrays import Floats
from freemovr.observations import NO_ANIMAL
from freemovr.scene.shapes import Shape, Spot
from freemovr.scene.sky import Backdrop
from freemovr.scene.whereabouts import placed, vertices_m
from freemovr.tables.loop_tables import WORLD_STATES, world_state_from_row
from freemovr_analysis.recorded_run import RecordedRun
from freemovr_analysis.settings_text import flattened
from freemovr_analysis.sources import Sources
from freemovr_experiment.witness import Understudy

BETWEEN_TRIALS = "between trials"
MAX_VALUES = 4
"""A parameter that took more than so many is said to have varied."""
MAX_POSED_TRIALS = 8
MAX_LANDMARKS = 200
_STATES_PER_CHUNK = 20
_SHARES = (0.2, 0.8)
"""Of a trial: when its world is looked at."""
_GLANCE_S = 0.37

Values = dict[str, list[str]]
"""For each parameter, the values that it took."""


class Landmark(NamedTuple):
    name: str
    outline_m: Floats
    """Its convex outline from above, which ends where it began."""
    heights_m: tuple[float, float]


class Shown:
    """One pass over the world states."""

    def __init__(self, run: RecordedRun) -> None:
        self._run, trials = run, run.trials
        self.worlds: dict[str, dict[str, Values]] = {name: {} for name in run.conditions}
        """By condition, and by world."""
        self.fixed_eye: set[str] = set()
        """The conditions that drew a world for the resting eye."""
        self._states: dict[tuple[int, float], Any] = {}
        self._posed = pd.concat(
            [trials[:0], *(_evenly(own) for _, own in trials[trials.counted].groupby("condition"))]
        )
        conditions = dict(zip(trials.trial, trials.condition, strict=True))
        for states in run.recording.chunks(WORLD_STATES):
            self._keep_states(states)
            shown = states[["trial", "focal_id", "world", "parameters", "added_lag_s"]]
            states = shown[(shown != shown.shift()).any(axis=1) & (shown.world != "")]
            states = states.assign(
                condition=[conditions.get(n, BETWEEN_TRIALS) for n in states.trial.tolist()]
            )
            for (condition, world), own in states.groupby(["condition", "world"], sort=False):
                if condition != BETWEEN_TRIALS and (own.focal_id == NO_ANIMAL).any():
                    self.fixed_eye.add(condition)
                values = self.worlds.setdefault(condition, {}).setdefault(world, {})
                for text in _evenly(own.parameters.drop_duplicates(), _STATES_PER_CHUNK):
                    add_values(values, flattened(json.loads(text)))
                if own.added_lag_s.any():
                    lags_s = _evenly(own.added_lag_s.drop_duplicates(), _STATES_PER_CHUNK)
                    add_values(values, (("added_lag_s", f"{lag_s:g}") for lag_s in lags_s))

    def _keep_states(self, states: pd.DataFrame) -> None:
        for trial in self._posed[self._posed.trial.isin(states.trial)].itertuples():
            own = states[states.trial == trial.trial]
            for share in _SHARES:
                time_s = trial.start_s + share * (trial.end_s - trial.start_s)
                for row in own[own.effective_s <= time_s].tail(1).itertuples():
                    self._states[trial.trial, time_s] = row

    def landmarks(self, sources: Sources) -> tuple[dict[str, list[Landmark]], bool]:
        """By condition, the objects that stood still in some trials; and whether any was a model.

        It runs the worlds' own code, and raises whatever that does.
        """
        rig, clock = self._run.rig, self._run.recording.manifest["clock"]
        states = {key: world_state_from_row(row, clock) for key, row in self._states.items()}
        worlds = [state.world for state in states.values() if state.world]
        if not (rig and worlds):
            return {}, False
        understudy = Understudy(rig, sources.plugins(worlds))
        eyes = [Pose.from_heading(rig.resting_eye_m + n * rig.arena.size_m / 9, n) for n in (0, 1)]
        found: dict[str, dict[bytes, Landmark]] = {}
        has_models = False
        for trial in self._posed.itertuples():
            looks: dict[tuple[str, int, int], list[Landmark]] = {}
            for (number, time_s), state in states.items():
                if number != trial.trial or not state.world:
                    continue
                spec = state.world._replace(parameters=sources.relocated(state.world.parameters))
                for moment in _moments(replace(state, world=spec), time_s, eyes):
                    with understudy.posed(understudy.world(spec), moment) as scene:
                        for key, item, points_m in _solids(scene, moment.eye):
                            has_models |= isinstance(item, Model)
                            if len(points_m):
                                mark = _landmark(item.name or spec.name, points_m)
                                looks.setdefault((spec.name, *key), []).append(mark)
            own = found.setdefault(trial.condition, {})
            for first, *later in looks.values():
                if all(np.array_equal(first.outline_m, each.outline_m) for each in later):
                    own.setdefault(first.outline_m.tobytes(), first)
        return {name: list(own.values())[:MAX_LANDMARKS] for name, own in found.items()}, has_models


def add_values(values: Values, more: Iterable[tuple[str, str]]) -> None:
    for key, text in more:
        known = values.setdefault(key, [])
        if len(known) <= MAX_VALUES and text not in known:
            known.append(text)


def describe_values(values: Mapping[str, list[str]]) -> str:
    return ", ".join(
        f"{key} {'varied' if len(texts) > MAX_VALUES else ' or '.join(texts)}"
        for key, texts in values.items()
    )


def _evenly(rows: Any, most: int = MAX_POSED_TRIALS) -> Any:
    return rows.iloc[np.linspace(0, len(rows) - 1, min(most, len(rows))).round().astype(int)]


def _moments(state: WorldState, time_s: float, eyes: list[Pose]) -> Iterator[Moment]:
    """At different times and from different eyes, so that whatever follows either one moves."""
    assert state.world
    for place, eye in enumerate(eyes):
        now_s = time_s + place * _GLANCE_S
        elapsed_s = now_s - state.started_s
        yield Moment(now_s, elapsed_s, eye, state.world.seed, state.arrays, state.arrays_s)


def _solids(scene: Scene, eye: Pose) -> Iterator[tuple[tuple[int, int], SceneObject, Floats]]:
    """Each object on show, with a key that lasts and its vertices. A model's are not known."""
    tops = [item for item in scene.items if isinstance(item, SceneObject)]
    for place, top in enumerate(tops[:MAX_LANDMARKS]):
        parts = [
            (item, own_m @ matrix[:3, :3].T + matrix[:3, 3])
            for item, matrix in placed(top, eye)
            for own_m in _copies_m(item)
        ]
        for part, (item, points_m) in enumerate(parts[:MAX_LANDMARKS]):
            yield (place, part), item, points_m


def _copies_m(item: SceneObject) -> Iterator[Floats]:
    if isinstance(item, Model):
        yield np.empty((0, 3))
    elif isinstance(item, Shape) and not isinstance(item, Backdrop | Spot):
        yield vertices_m(item)
    elif isinstance(item, Instances):
        shape = item.shape
        own_m = Pose(shape.position_m, shape.orientation_xyzw).apply(
            vertices_m(shape) * shape.scale
        )
        for row in item.rows()[:MAX_LANDMARKS].astype(float):
            yield Rotation.from_quat(row[3:7]).apply(own_m * row[7:10]) + row[:3]


def _landmark(name: str, points_m: Floats) -> Landmark:
    hull_m = cv2.convexHull(points_m[:, :2].astype(np.float32))[:, 0].astype(float).round(6)
    heights_m = points_m[:, 2]
    return Landmark(name, np.vstack([hull_m, hull_m[:1]]), (heights_m.min(), heights_m.max()))
