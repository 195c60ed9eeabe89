"""How much lag can an illusion bear?"""

from typing import Annotated, Self

from pydantic import Field, model_validator

from freemovr import (
    AnyWorld,
    Condition,
    CylinderZone,
    Experiment,
    Measure,
    NonNegative,
    Positive,
    TrackedAnimal,
    Trial,
    World,
    Zone,
)
from freemovr_plugins.worlds import Blank, ModelFile, TexturedCylinder

SINK_RANGE_M = 5.0


class Walls(Condition):
    lag_s: Annotated[float, Field(ge=0, le=2)] = 0.0
    contrast: Annotated[float, Field(ge=0, le=1)] = 1.0
    fixed_eye: bool = False
    walls: AnyWorld | None = None
    """In place of the drum. Only `stay_in` then says where they are."""
    sink_m_per_s: NonNegative = 0.0
    """A model's walls go down from z = 0 to -5 m, and then start again."""
    start_in: tuple[Zone, ...] = ()
    """If there are any, a trial starts only in one of these."""
    stay_in: tuple[Zone, ...] = ()
    """A fly that is in none of them has escaped."""
    show_in: tuple[Zone, ...] = ()
    """Once the fly is in none of them, the walls are gone for the rest of the trial."""

    @model_validator(mode="after")
    def _only_a_model_sinks(self) -> Self:
        if self.sink_m_per_s and not isinstance(self.walls, ModelFile):
            raise ValueError("sink_m_per_s moves a model. Give `walls: {world: model_file, ...}`")
        return self


class Confinement(Experiment):
    """Virtual walls close round a fly, with 0, 20 or 200 ms of added lag. For flycave."""

    conditions = {
        "lag_0": Walls(),
        "lag_20": Walls(lag_s=0.02),
        "lag_200": Walls(lag_s=0.2),
        "no_walls": Walls(contrast=0),
    }
    measures = {"confined_s": Measure("Time before it crossed the walls", unit="s", summary="last")}
    start_zone = CylinderZone(radius_m=0.12, z_range_m=(0.1, 0.9))
    trial_s = 30
    inactive_after_s = 5

    radius_m: Positive = 0.2

    def between_trials(self) -> World:
        return Blank()

    def accepts_in(self, condition: Walls, animal: TrackedAnimal) -> bool:
        condition = _or_plain(condition)
        return self.accepts(animal) and all(
            not zones or any(zone.contains(animal.position_m) for zone in zones)
            for zones in (condition.start_in, condition.stay_in)
        )

    def start(self, trial: Trial) -> None:
        condition = _or_plain(trial.condition)
        trial.lag_s = trial.condition.lag_s
        trial.fixed_eye |= condition.fixed_eye
        drum = TexturedCylinder(diameter_m=2 * self.radius_m, contrast=trial.condition.contrast)
        trial.show(condition.walls or drum)

    def step(self, trial: Trial, animal: TrackedAnimal) -> None:
        condition = _or_plain(trial.condition)
        trial.log(confined_s=trial.elapsed_s)
        beyond_drum = not condition.walls and animal.distance_m((0, 0)) > self.radius_m
        if beyond_drum or _has_left(trial, condition.stay_in):
            trial.end("escaped")
        if _has_left(trial, condition.show_in):
            trial.show(self.between_trials())
        elif condition.sink_m_per_s and isinstance(trial.world, ModelFile):
            x_m, y_m, z_m = trial.condition.walls.position_m
            z_m = (z_m - condition.sink_m_per_s * trial.elapsed_s) % -SINK_RANGE_M
            trial.update(position_m=(x_m, y_m, z_m))


def _or_plain(condition: Condition) -> Walls:
    """A subclass may have conditions of its own, which know nothing of walls and zones."""
    return condition if isinstance(condition, Walls) else Walls()


def _has_left(trial: Trial, zones: tuple[Zone, ...]) -> bool:
    inside = [trial.inside(zone) for zone in zones]  # each must be asked in every step
    return bool(zones) and not any(inside)
