"""Chooses whom the world is drawn for between trials: the animal likeliest to get the next."""

import math
from collections.abc import Sequence

from freemovr import TrackedAnimal, Zone
from freemovr.observations import NO_ANIMAL

_LEAST_TURN_S = 1.0
"""So that two animals at like distances do not pass the picture to and fro."""


class Escort:
    def __init__(self, start_zone: Zone | None) -> None:
        self._zone, self._since_s = start_zone, -math.inf
        self.obj_id = NO_ANIMAL

    def choose(
        self, animals: Sequence[TrackedAnimal], waiting: Sequence[int], now_s: float
    ) -> None:
        """`waiting` are those in the start zone, with the next to get a trial first."""
        away_m = {
            animal.obj_id: -self._zone.clearance_m(animal.position_m) if self._zone else 0.0
            for animal in animals
            if not animal.doubtful or animal.obj_id == self.obj_id
        }
        nearest = min(away_m, key=away_m.__getitem__, default=NO_ANIMAL)
        if waiting:
            chosen = waiting[0]
        elif self.obj_id not in away_m:
            chosen = nearest
        else:
            much_nearer = 0 < 2 * away_m[nearest] < away_m[self.obj_id]
            settled = abs(now_s - self._since_s) >= _LEAST_TURN_S
            chosen = nearest if much_nearer and settled else self.obj_id
        if chosen != self.obj_id:
            self.obj_id, self._since_s = chosen, now_s
