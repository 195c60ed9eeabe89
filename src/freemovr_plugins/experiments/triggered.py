"""Does a loom or a pulse of light change the flight of a fly that crosses a volume?"""

import math
from typing import Annotated, Self

from pydantic import Field, model_validator

from freemovr import (
    AnyWorld,
    CylinderZone,
    Experiment,
    Layers,
    Measure,
    Positive,
    TrackedAnimal,
    Trial,
    Trigger,
    World,
    suggestion,
)
from freemovr_plugins.worlds import LoomingDisc

_TREATMENTS = ("loom", "light", "sham")


class Triggered(Experiment):
    """A fly that crosses a volume gets a loom, a light pulse or a sham. For flycave."""

    measures = {"events": Measure("Events", summary="sum")}

    trigger: Trigger = Trigger(
        name="crossing",
        zone=CylinderZone(radius_m=0.15),
        treatments=("loom", "light"),
        refractory_s=2.0,
    )
    loom: LoomingDisc = LoomingDisc(start_deg=4, half_size_over_speed_s=0.02)
    background: AnyWorld | None = None
    """A world to show behind the loom, in trials and between them."""
    side_deg: Annotated[float, Field(ge=0, le=180)] = 90.0
    """The loom comes from this far to the left or right of the fly's heading, by chance."""
    loom_s: Positive = 1.0
    """For how long the disc is there."""
    light: str = "opto"
    """The rig's output."""
    light_s: Positive = 0.3

    @model_validator(mode="after")
    def _knows_its_treatments(self) -> Self:
        for name in set(self.trigger.treatments).difference(_TREATMENTS):
            raise ValueError(f"there is no treatment {name!r}. {suggestion(name, _TREATMENTS)}")
        if self.trigger.refractory_s < max(self.loom_s, self.light_s):
            raise ValueError("one stimulus could run into the next. Raise trigger.refractory_s")
        if not self._has_time_at(self.trigger.after_s or 0):
            raise ValueError("a trial would end before any stimulus did. Raise trial_s")
        return self

    def _has_time_at(self, elapsed_s: float) -> bool:
        """The trial's end would cut a loom short, and not a light."""
        return elapsed_s + max(self.loom_s, self.light_s) < (self.trial_s or math.inf)

    @property
    def outputs(self) -> list[str]:  # type: ignore[override]
        return [self.light] if "light" in self.trigger.treatments else []

    @property
    def inputs(self) -> list[str]:  # type: ignore[override]
        return [self.trigger.input] if self.trigger.input else []

    def between_trials(self) -> World:
        return self._with_background(self.loom.changed(visible=False))

    def start(self, trial: Trial) -> None:
        trial.show(self.between_trials())
        trial.log(events=0)

    def step(self, trial: Trial, animal: TrackedAnimal) -> None:
        event = trial.fired(self.trigger) if self._has_time_at(trial.elapsed_s) else None
        loom = trial.world.loom if self.background else trial.world
        if event:
            trial.log(events=1)
        if event and event.treatment == "loom":
            side = trial.rng.choice((-1, 1))
            loom = loom.aimed(animal.heading_rad, side * self.side_deg)
            trial.show(self._with_background(loom.changed(visible=True, onset_s=trial.elapsed_s)))
            trial.log(from_left=side > 0)
        elif event and event.treatment == "light":
            trial.pulse(self.light, self.light_s)
        elif loom.visible and trial.elapsed_s > loom.onset_s + self.loom_s:
            trial.show(self._with_background(loom.changed(visible=False)))

    def _with_background(self, loom: LoomingDisc) -> World:
        return Layers(background=self.background, loom=loom) if self.background else loom
