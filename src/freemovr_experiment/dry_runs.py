"""For testing a plugin: runs it on a scripted path, without cameras, displays or ROS."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from freemovr import Experiment, Subject, TrialResult
from freemovr.errors import FreemoVRError
from freemovr.observations import SIMULATED_CLOCK
from freemovr.recording import MemoryLog
from freemovr.rig import Rig, load_rig
from freemovr.world_state import WorldState
from freemovr_experiment.lines.desk import Desk
from freemovr_experiment.lines.scripts import Script
from freemovr_experiment.pretend import pretend_tracks
from freemovr_experiment.runner import Runner


@dataclass(frozen=True)
class DryRun:
    trials: list[TrialResult]
    states: list[WorldState]
    log: MemoryLog
    """`log.rows["trial_values"]`, and so on for each table."""

    def shown(self, trial: TrialResult) -> list[WorldState]:
        return [state for state in self.states if state.trial == trial.trial]


def dry_run(
    experiment: Experiment,
    rig: Rig | str | Path,
    path: Callable[[float], ArrayLike | None],
    seconds: float,
    *,
    condition: str | None = None,
    seed: int = 0,
    rate_hz: float = 100.0,
    inputs: Mapping[str, Script] | None = None,
    subject: Subject | None = None,
) -> DryRun:
    """`path` gives the animal's x, y, z at a time; or None, after which it is a new track.

    Each of `inputs` is a list of times and values, a function of time, or a script as in the rig
    file. Unlike a real run, it raises as soon as the plugin has.
    """
    rig = rig if isinstance(rig, Rig) else load_rig(rig)
    log, states = MemoryLog(), []
    desk = Desk.simulated(rig, log, seed, scripts=inputs)
    runner = Runner(
        experiment,
        rig,
        log,
        seed=seed,
        clock=SIMULATED_CLOCK,
        condition=condition,
        desk=desk,
        subject=subject,
    )
    obj_id, previous_m = 0, None
    for frame in range(round(seconds * rate_hz)):
        time_s = frame / rate_hz
        animals = {}
        if (place := path(time_s)) is None:
            obj_id, previous_m = obj_id + (previous_m is not None), None
        else:
            position_m = np.array(place, float)
            moved_m = position_m - (position_m if previous_m is None else previous_m)
            animals[obj_id], previous_m = (position_m, moved_m * rate_hz), position_m
        if state := runner.step(pretend_tracks(frame, time_s, animals), time_s):
            states.append(state)
            _raise_errors(log)
    states.append(runner.finish(seconds))
    _raise_errors(log)
    return DryRun(runner.results, states, log)


def _raise_errors(log: MemoryLog) -> None:
    for event in log.rows["events"]:
        if event["level"] == "error":
            raise FreemoVRError(event["message"])
