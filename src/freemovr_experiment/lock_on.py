"""Chooses the animal for a trial, follows it, and says when to let it go."""

import math
from collections import Counter

import numpy as np

from freemovr import Experiment, TrackedAnimal, TrialResult
from freemovr.arrays import Floats
from freemovr.observations import Tracks
from freemovr.rig import Rig
from freemovr_experiment.stillness import Stillness


def animals_in(tracks: Tracks) -> list[TrackedAnimal]:
    """Leaves out any whose estimate is not finite."""
    heads = dict(zip(tracks.heads["obj_id"].tolist(), tracks.heads, strict=True))
    return [
        TrackedAnimal.from_estimate(estimate, tracks.exposure_s, heads.get(int(estimate["obj_id"])))
        for estimate in tracks.estimates
        if _is_finite(estimate)
    ]


def _is_finite(estimate: np.void) -> bool:
    return math.isfinite(
        sum(estimate["position_m"].tolist()) + sum(estimate["velocity_m_per_s"].tolist())
    )


class StartGate:
    """Watches the start zone between trials."""

    def __init__(self, experiment: Experiment, rig: Rig, still: Stillness) -> None:
        self._experiment, self._arena, self._still = experiment, rig.arena, still
        self._length_m = rig.body_length_m
        self._entered_s: dict[int, float] = {}
        self._sitting_at_m: dict[int, Floats] = {}
        self._counted: Counter[int] = Counter()

    def waiting(
        self, tracks: Tracks, animals: list[TrackedAnimal], now_s: float
    ) -> list[TrackedAnimal]:
        """Those in the start zone: any that has moved first, and then by length of wait."""
        present = set(tracks.estimates["obj_id"].tolist())
        self._sitting_at_m = {k: v for k, v in self._sitting_at_m.items() if k in present}
        waiting = [animal for animal in animals if self._is_eligible(animal)]
        self._entered_s = {a.obj_id: self._entered_s.get(a.obj_id, now_s) for a in waiting}
        return sorted(
            (animal for animal in waiting if not self._still.bars(animal.obj_id, now_s)),
            key=lambda a: (a.obj_id in self._still, self._entered_s[a.obj_id], a.obj_id),
        )

    def ready(
        self, tracks: Tracks, waiting: list[TrackedAnimal], now_s: float
    ) -> list[TrackedAnimal]:
        """Those of them that may start a trial now."""
        coasting = set(tracks.estimates["obj_id"][tracks.estimates["views"] == 0].tolist())
        latest_s = now_s - self._experiment.hold_s
        return [
            a for a in waiting if self._entered_s[a.obj_id] <= latest_s and a.obj_id not in coasting
        ]

    def forget_waiting(self) -> None:
        self._entered_s = {}

    def count(self, result: TrialResult) -> None:
        self._counted[result.obj_id] += result.counted

    def bar_until_it_moves(self, animal: TrackedAnimal) -> None:
        self._sitting_at_m[animal.obj_id] = animal.position_m

    def _is_eligible(self, animal: TrackedAnimal) -> bool:
        rules, position_m = self._experiment, animal.position_m
        if animal.doubtful:
            return False
        if rules.trials_per_animal and self._counted[animal.obj_id] >= rules.trials_per_animal:
            return False
        if animal.obj_id in self._sitting_at_m:
            if animal.distance_m(self._sitting_at_m[animal.obj_id]) <= rules.inactive_within_m:
                return False
            del self._sitting_at_m[animal.obj_id]
        if rules.stay_zone and not rules.stay_zone.contains(position_m):
            return False
        if rules.start_zone:
            was_inside = animal.obj_id in self._entered_s
            return rules.start_zone.contains(
                position_m, was_inside=was_inside, body_length_m=self._length_m
            )
        return bool(self._arena.clearance_m(position_m) >= -self._arena.slack_m)


class Lock:
    """Holds one animal for one trial."""

    def __init__(
        self,
        experiment: Experiment,
        animal: TrackedAnimal,
        tracks: Tracks,
        now_s: float,
        body_length_m: float = 0.0,
    ) -> None:
        self.animal, self.tracks = animal, tracks
        self._experiment, self._length_m = experiment, body_length_m
        self._start_s = self._seen_s = self._moved_s = now_s
        self._spot_m = animal.position_m
        self._gone = False

    def follow(self, tracks: Tracks | None, now_s: float) -> bool:
        """True if these tracks have the animal."""
        if tracks is None:
            return False
        estimate = tracks.find(self.animal.obj_id)
        if estimate is None:
            self._gone = not self._experiment.reacquire_m
            animal = None if self._gone else self._successor(tracks)
        elif _is_finite(estimate):
            head = tracks.find_head(self.animal.obj_id)
            animal = TrackedAnimal.from_estimate(estimate, tracks.exposure_s, head)
        else:
            animal = None
        if animal is None:
            return False
        self.animal, self.tracks, self._seen_s = animal, tracks, now_s
        if animal.distance_m(self._spot_m) > self._experiment.inactive_within_m:
            self._spot_m, self._moved_s = animal.position_m, now_s
        return True

    def others(self) -> list[TrackedAnimal]:
        return [other for other in animals_in(self.tracks) if other.obj_id != self.animal.obj_id]

    def release_reason(self, now_s: float) -> str | None:
        rules = self._experiment
        if self._gone or now_s - self._seen_s >= rules.lost_after_s:
            return "lost"
        if rules.stay_zone and not rules.stay_zone.contains(
            self.animal.position_m, was_inside=True, body_length_m=self._length_m
        ):
            return "left"
        if rules.inactive_after_s and self._seen_s - self._moved_s >= rules.inactive_after_s:
            return "inactive"
        if rules.trial_s and now_s - self._start_s >= rules.trial_s:
            return "timeout"
        return None

    def _successor(self, tracks: Tracks) -> TrackedAnimal | None:
        """The nearest track that was not there when the animal was last seen."""
        known = set(self.tracks.estimates["obj_id"].tolist())
        born = [new for new in animals_in(tracks) if new.obj_id not in known and not new.doubtful]
        nearest = min(born, key=lambda new: new.distance_m(self.animal.position_m), default=None)
        if nearest and nearest.distance_m(self.animal.position_m) <= self._experiment.reacquire_m:
            return nearest
        return None
