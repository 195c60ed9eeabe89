"""A swarm of agents on SE(3) that learn which way of proposing moves pays."""

from freemovr.swarm.flock import Flock, Guest, GuestRole
from freemovr.swarm.proposals import STRATEGIES, STRATEGY_COLOURS
from freemovr.swarm.scenario import (
    Count,
    Motion,
    Odour,
    Preset,
    Scenario,
    ScenarioOrFile,
    Site,
    Source,
    Weights,
    preset_for,
    read_scenario,
    scenario_text,
)
from freemovr.swarm.walls import open_places

__all__ = [
    "STRATEGIES",
    "STRATEGY_COLOURS",
    "Count",
    "Flock",
    "Guest",
    "GuestRole",
    "Motion",
    "Odour",
    "Preset",
    "Scenario",
    "ScenarioOrFile",
    "Site",
    "Source",
    "Weights",
    "open_places",
    "preset_for",
    "read_scenario",
    "scenario_text",
]
