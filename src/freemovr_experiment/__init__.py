"""Runs an Experiment plugin: tracks in; world states, trials and digital outputs out."""

from freemovr_experiment.dry_runs import DryRun, dry_run
from freemovr_experiment.history import History, read_history
from freemovr_experiment.lines.ports import open_outputs
from freemovr_experiment.loading import describe_experiment, load_experiment
from freemovr_experiment.rehearsal import rehearse, try_world
from freemovr_experiment.runner import Runner

__all__ = [
    "DryRun",
    "History",
    "Runner",
    "describe_experiment",
    "dry_run",
    "load_experiment",
    "open_outputs",
    "read_history",
    "rehearse",
    "try_world",
]
