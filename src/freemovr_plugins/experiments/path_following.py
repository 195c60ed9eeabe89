"""What the experiments share that steer an animal after a target, which runs ahead on a path."""

import math
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from freemovr import (
    AnyWorld,
    Condition,
    CylinderZone,
    Experiment,
    GuidePath,
    Layers,
    Measure,
    NonNegative,
    Perturbation,
    Positive,
    Settings,
    TrackedAnimal,
    Trial,
    World,
)
from freemovr.arrays import Floats
from freemovr_plugins.worlds import Blank, ModelFile

FULL_GAIN_SPEED_M_PER_S = 0.05
EIGHT = GuidePath(
    points_m=tuple(
        (round(0.3 * math.sin(angle), 5), round(0.15 * math.sin(2 * angle), 5))
        for angle in np.linspace(0, math.tau, 64, endpoint=False)
    ),
    closed=True,
)


class PathOnset(Settings):
    """Starts a perturbation's clock once the target has come far enough."""

    after_laps: float = 0.0
    stretches: Annotated[tuple[tuple[NonNegative, NonNegative], ...], Field(min_length=1)] = (
        (0, 1),
    )
    """It must then be in one of these, each from and up to a share of the path."""

    def is_met(self, laps: float, share: float) -> bool:
        return laps > self.after_laps and any(low <= share < high for low, high in self.stretches)


class Guided(Condition):
    """Each of the last five is the experiment's setting of that name, unless it is given."""

    z_gain_per_s: float = 2.0
    perturbation: Perturbation | None = None
    perturb_at: PathOnset | None = None
    """Without it, the perturbation's clock starts with the trial."""
    target_m: tuple[float, float] | None = None
    """A target that stays in one place, instead of a path."""
    path: GuidePath | None = None
    target_z_m: float | None = None
    ahead_m: Positive | None = None
    max_rate_rad_per_s: Positive | None = None
    model: ModelFile | None = None


class PathFollowing(Experiment):
    measures = {
        "path_error_m": Measure("Mean distance from the path", unit="m"),
        "laps": Measure("Laps flown", summary="last"),
    }
    start_zone = CylinderZone(radius_m=0.35, z_range_m=(0.1, 0.9))
    stay_zone = CylinderZone(radius_m=0.5, z_range_m=(0, 0.95))
    trial_s = 30
    inactive_after_s = 5

    path: GuidePath = EIGHT
    target_z_m: float = 0.5
    ahead_m: Positive = 0.1
    """The target moves on along the path whenever the fly comes this near."""
    max_rate_rad_per_s: Positive = 10.0
    speed_factor: Literal["fade_in", "original"] = "fade_in"
    """A slow fly has no sure course, so the gain fades in up to 5 cm/s: min(20 v, 1).

    FreemoVR's comment says the same, but its code has max(20 v, 1), which is "original".
    """
    model: ModelFile | None = None
    """Stands still in the scenery that moves."""
    between: AnyWorld = Blank()
    """Shown between trials."""

    def between_trials(self) -> World:
        return self.between

    def _own(self, trial: Trial, name: str) -> Any:
        given = getattr(trial.condition, name, None)
        return getattr(self, name, None) if given is None else given

    def _begin(self, trial: Trial, scenery: World) -> None:
        along_m = self._own(trial, "path").along_m(trial.animal.position_m)
        trial.memory.first_m = trial.memory.along_m = along_m
        trial.show(self._with_model(trial, scenery))

    def _with_model(self, trial: Trial, scenery: World) -> World:
        model = self._own(trial, "model")
        return Layers(scenery=scenery, model=model) if model else scenery

    def _scenery(self, trial: Trial) -> Any:
        return dict(trial.world).get("scenery", trial.world)

    def _change_scenery(self, trial: Trial, **changes: Any) -> None:
        trial.update(**({"scenery": changes} if isinstance(trial.world, Layers) else changes))

    def _target_m(self, trial: Trial, animal: TrackedAnimal) -> Floats:
        """Moves it on, and logs how well the animal follows."""
        if fixed_m := self._own(trial, "target_m"):
            trial.log(target_m=fixed_m, path_error_m=animal.distance_m(fixed_m), laps=0)
            return np.array(fixed_m)
        path, memory = self._own(trial, "path"), trial.memory
        memory.along_m = path.advance(
            memory.along_m, animal.position_m, self._own(trial, "ahead_m")
        )
        target_m, laps = (
            path.point_m(memory.along_m),
            (memory.along_m - memory.first_m) / path.length_m,
        )
        trial.log(target_m=target_m, path_error_m=path.distance_m(animal.position_m), laps=laps)
        onset = self._own(trial, "perturb_at")
        if onset and onset.is_met(laps, memory.along_m / path.length_m % 1):
            vars(memory).setdefault("onset_s", trial.elapsed_s)
        return target_m

    def _turn_rad_per_s(
        self, trial: Trial, animal: TrackedAnimal, target_m: Floats, gain_per_s: float
    ) -> float:
        speed = math.hypot(*animal.velocity_m_per_s[:2]) / FULL_GAIN_SPEED_M_PER_S
        factor = min(speed, 1) if self.speed_factor == "fade_in" else max(speed, 1)
        turn = gain_per_s * factor * animal.bearing_rad(target_m, from_course=True)
        limit: float = self._own(trial, "max_rate_rad_per_s")
        return min(max(turn, -limit), limit)

    def _below_m(self, trial: Trial, animal: TrackedAnimal) -> float:
        return float(self._own(trial, "target_z_m") - animal.position_m[2])

    def _perturbing_s(self, trial: Trial) -> float | None:
        """The time on the perturbation's clock while it is active. It ends the trial after it."""
        perturbation = trial.condition.perturbation
        if not perturbation:
            return None
        started_s = vars(trial.memory).get(
            "onset_s", math.inf if self._own(trial, "perturb_at") else 0
        )
        clock_s: float = trial.elapsed_s - started_s
        trial.log(perturbing=perturbation.active(clock_s))
        if perturbation.finished(clock_s):
            trial.end("perturbed")
        return clock_s if perturbation.active(clock_s) else None
