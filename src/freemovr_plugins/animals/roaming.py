"""What animals that roam an arena have in common. They feel its walls without seeing them."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from typing import Annotated

import numpy as np
from pydantic import Field

from freemovr import Animal, Arena, Habitat, Pose
from freemovr.arrays import Floats
from freemovr_plugins.animals.responses import Response


class Roamer(Animal):
    count: Annotated[int, Field(ge=1, le=1000)] = 1
    response: Response | None = None

    def live(self, habitat: Habitat) -> Iterator[list[Pose]]:
        paths = [self.roam(habitat) for _ in range(self.count)]
        while True:
            yield [next(path) for path in paths]

    @abstractmethod
    def roam(self, habitat: Habitat) -> Iterator[Pose]:
        """The life of one member of the group."""


def open_place(habitat: Habitat) -> Floats:
    """A random point well clear of the walls."""
    arena = habitat.arena
    while True:
        place = habitat.rng.uniform(arena.lower_m, arena.upper_m)
        if arena.clearance_m(place) > 0.35 * arena.room_m:
            return place


def level_way(heading_rad: float) -> Floats:
    return np.array([math.cos(heading_rad), math.sin(heading_rad), 0.0])


def bearing_rad(position_m: Floats, heading_rad: float, target_m: Floats) -> float:
    """The turn that faces the target: positive to the left."""
    dx, dy = target_m[:2] - position_m[:2]
    return math.remainder(math.atan2(dy, dx) - heading_rad, math.tau)


def nears_wall(arena: Arena, position_m: Floats, step_m: Floats, margin_m: float) -> bool:
    """Whether that step leads further into the margin along the walls."""
    here_m, there_m = arena.clearance_m([position_m, position_m + step_m])
    return bool(there_m < min(here_m, margin_m))


def eased_steps(duration_s: float, step_s: float) -> Floats:
    """Shares of a movement that starts and ends at rest, one for each time step."""
    count = max(round(duration_s / step_s), 1)
    return np.diff(-np.cos(np.linspace(0, math.pi, count + 1))) / 2
