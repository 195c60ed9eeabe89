"""Chooses whom the world is drawn for between trials: the animal likeliest to get the next."""

import math
from collections.abc import Sequence

from freemovr import TrackedAnimal, Zone
from freemovr.eye.handover import glide_s
from freemovr.observations import NO_ANIMAL
from freemovr.rig import Rig

_LEAST_TURN_S = 1.0
"""So that two animals at like distances do not pass the picture to and fro."""


class Escort:
    def __init__(self, start_zone: Zone | None, rig: Rig) -> None:
        self._zone, self._rig, self._since_s = start_zone, rig, -math.inf
        self._last: TrackedAnimal | None = None
        self._gap_m = 0.0
        self.obj_id = NO_ANIMAL

    def take_over(self, animal: TrackedAnimal) -> None:
        """From a trial that has ended."""
        self.obj_id, self._last = animal.obj_id, animal

    def has_arrived(self, now_s: float) -> bool:
        """Whether the displays' eye has had the time to glide to its animal."""
        return abs(now_s - self._since_s) >= glide_s(self._gap_m, self._rig)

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
        animal = next((each for each in animals if each.obj_id == chosen), None)
        if chosen != self.obj_id:
            gap_m = animal.distance_m(self._last.position_m) if animal and self._last else 0.0
            if not self.has_arrived(now_s):  # the eye is still on its way from further back
                gap_m += self._gap_m
            self.obj_id, self._since_s = chosen, now_s
            self._gap_m = min(gap_m, float(math.hypot(*self._rig.arena.size_m)))
        self._last = animal or self._last
