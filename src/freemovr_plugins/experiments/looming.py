"""Does an animal flee from a disc that grows as an approaching object would?"""

import math
from typing import Annotated

from pydantic import Field

from freemovr import (
    Condition,
    CylinderZone,
    Experiment,
    Measure,
    Positive,
    TrackedAnimal,
    Trial,
    World,
)
from freemovr_plugins.worlds import Blank, LoomingDisc

Degrees = Annotated[float, Field(gt=0, lt=180)]


class Approach(Condition):
    start_deg: Degrees = 4.0
    end_deg: Degrees = 120.0
    half_size_over_speed_s: Positive = 0.04
    colour: str = "black"


class Looming(Experiment):
    """A disc looms from one side when the animal reaches the middle. For flycave and fishvr."""

    conditions = {
        "looming": Approach(),
        "receding": Approach(start_deg=120, end_deg=4),
        "none": Approach(colour="white"),
    }
    measures = {
        "away_m": Measure("Distance moved away from it", unit="m", summary="last", chance=0),
        "speed_m_per_s": Measure("Peak speed", unit="m/s", summary="max"),
    }
    start_zone = CylinderZone(radius_m=0.12)
    waits_for_eye = True
    trial_s = 2
    rest_s = 5

    elevation_deg: Annotated[float, Field(ge=-90, le=90)] = 0.0
    side_deg: Annotated[float, Field(ge=0, le=180)] = 90.0
    """It comes from this far to the left or right of the animal's heading, by chance."""
    follows_heading: bool = False
    """The disc then turns with the animal. Otherwise it stays where it began."""

    def between_trials(self) -> World:
        return Blank(colour="white")

    def start(self, trial: Trial) -> None:
        side = trial.rng.choice((-1, 1))
        azimuth_rad = trial.animal.heading_rad + side * math.radians(self.side_deg)
        trial.memory.away = (-math.cos(azimuth_rad), -math.sin(azimuth_rad), 0)
        trial.memory.from_m = trial.animal.position_m
        trial.log(from_left=side > 0)
        disc = LoomingDisc(
            elevation_deg=self.elevation_deg,
            follows_heading=self.follows_heading,
            **trial.condition.model_dump(exclude={"replay_of"}),
        )
        trial.show(disc.aimed(trial.animal.heading_rad, side * self.side_deg))

    def step(self, trial: Trial, animal: TrackedAnimal) -> None:
        away_m = (animal.position_m - trial.memory.from_m) @ trial.memory.away
        trial.log(away_m=away_m, speed_m_per_s=animal.speed_m_per_s)
