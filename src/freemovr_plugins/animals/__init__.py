"""The built-in simulated animals."""

from freemovr_plugins.animals.fish import Fish
from freemovr_plugins.animals.fly import Fly
from freemovr_plugins.animals.mouse import Mouse
from freemovr_plugins.animals.neuromechfly import (
    Controller,
    NeuroMechFly,
    NeuroMechFlyReplay,
    Senses,
)
from freemovr_plugins.animals.replay import Replay, Waypoints
from freemovr_plugins.animals.responses import Response
from freemovr_plugins.animals.se3_swarm import Se3Swarm
from freemovr_plugins.animals.wander import Wanderer

__all__ = [
    "Controller",
    "Fish",
    "Fly",
    "Mouse",
    "NeuroMechFly",
    "NeuroMechFlyReplay",
    "Replay",
    "Response",
    "Se3Swarm",
    "Senses",
    "Wanderer",
    "Waypoints",
]
