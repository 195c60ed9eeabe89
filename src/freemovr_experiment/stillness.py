"""Tells animals from specks and fixed things, for a tracker that cannot: animals move."""

import math

from freemovr.observations import SIMULATED_CLOCK, Tracks
from freemovr.rig import Rig
from freemovr.rig.external_tracker import POSE_KINDS

ROLL_CALL_S = 0.5
"""Bodies may be sent one by one, so the first is not known to be alone until this has passed."""


class Stillness:
    """Holds the tracks that have never moved."""

    def __init__(self, rig: Rig, clock: str) -> None:
        source = None if clock == SIMULATED_CLOCK else rig.cameras.external_tracker
        self._body_length_m, self._external = rig.body_length_m, source is not None
        self._listed = len(source.topics + source.bodies) if source else 0
        self._named = source is not None and source.kind in POSE_KINDS
        """A rigid body that is lost comes back as itself."""
        self._strict = self._named or (source is not None and source.kind == "tracks")
        self._origins_m: dict[int, list[float] | None] = {}
        """None for a track that has been a body's length from there."""
        self._first_s = math.inf

    def watch(self, tracks: Tracks, now_s: float) -> None:
        before = self._origins_m
        self._origins_m = before if self._named else {}
        if self._external or not len(tracks.heads):
            ids, places_m = (tracks.estimates[name].tolist() for name in ("obj_id", "position_m"))
            for obj_id, place_m in zip(ids, places_m, strict=True):
                origin_m = before.get(obj_id, place_m)
                still = origin_m and not math.dist(origin_m, place_m) > self._body_length_m
                self._origins_m[obj_id] = origin_m if still else None
                self._first_s = min(self._first_s, now_s)

    def __contains__(self, obj_id: int) -> bool:
        return self._origins_m.get(obj_id) is not None

    def bars(self, obj_id: int, now_s: float) -> bool:
        """Whether it must move before it gets a trial, since it may not be the only body."""
        if not self._strict or obj_id not in self:
            return False
        if self._listed:
            return self._listed > 1
        return len(self._origins_m) > 1 or now_s - self._first_s < ROLL_CALL_S

    @property
    def found_an_animal(self) -> bool:
        """Whether some body has moved, which puts the trials of those that have not in doubt."""
        return self._strict and None in self._origins_m.values()
