"""An effect that the user plants in a simulated animal, to see whether an analysis finds it."""

import math
from collections import deque
from typing import Annotated

import numpy as np
from pydantic import Field

from freemovr import Habitat, NonNegative, Positive, Settings

_TURN_S = 0.12
_SPEED_LAG_S = 0.05


class Response(Settings):
    """What the animal does when an output comes on. Both effects grow with its intensity.

    A train counts as one stimulus. The animal goes on steering, so a turn fades as it makes for its
    goal again.
    """

    to: str
    """One of the rig's outputs, or `sound`."""
    speed_factor: Annotated[float, Field(ge=0, le=10)] = 1.0
    """0 freezes it."""
    turn_deg: Annotated[float, Field(ge=-360, le=360)] = 0.0
    """Positive is to its left."""
    either_way: bool = False
    """It turns left or right, by chance."""
    probability: Annotated[float, Field(ge=0, le=1)] = 1.0
    latency_s: NonNegative = 0.05
    lasts_s: Positive | None = None
    """Of the change in speed. By default, as long as the output is on."""


class Reflex:
    """One animal's. Its luck is its own, so a response leaves the path before it as it was."""

    def __init__(self, habitat: Habitat, response: Response | None) -> None:
        self._habitat, self._response, self._time_s = habitat, response, habitat.time_s
        self._rng: np.random.Generator = habitat.rng.spawn(1)[0]
        self._sensed = deque[tuple[float, float]]()
        self._level = self._strength = self._turn_rad = 0.0
        self._began_s, self._turned, self._factor = -math.inf, 1.0, 1.0
        if response:
            habitat.output(response.to)  # a wrong name fails now

    def step(self) -> tuple[float, float]:
        """Call it for each step. Gives the factor on its speed, and a turn to add."""
        response, now_s = self._response, self._habitat.time_s
        if response is None:
            return 1.0, 0.0
        self._sensed.append((now_s + response.latency_s, self._habitat.output(response.to)))
        while self._sensed and self._sensed[0][0] <= now_s + 1e-9:
            before, (_, self._level) = self._level, self._sensed.popleft()
            if self._level and not before:
                self._begin(response, now_s)
        since_s, step_s, self._time_s = now_s - self._began_s, now_s - self._time_s, now_s
        lasting = since_s < response.lasts_s if response.lasts_s else bool(self._level)
        wanted = 1 + (response.speed_factor - 1) * self._strength * lasting
        self._factor -= math.expm1(-step_s / _SPEED_LAG_S) * (wanted - self._factor)
        turned, self._turned = self._turned, math.sin(math.pi / 2 * min(since_s / _TURN_S, 1)) ** 2
        return self._factor, self._turn_rad * (self._turned - turned)

    def _begin(self, response: Response, now_s: float) -> None:
        self._strength = self._level * (self._rng.random() < response.probability)
        side = self._rng.choice((-1, 1)) if response.either_way else 1
        self._turn_rad = side * self._strength * math.radians(response.turn_deg)
        self._began_s, self._turned = now_s, 0.0
