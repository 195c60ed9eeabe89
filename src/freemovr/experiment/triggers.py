"""What sets off an event within a trial, and the event that it sets off."""

from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import Field, model_validator

from freemovr.experiment.zones import Zone
from freemovr.settings import Name, NonNegative, Settings

SHAM = "sham"


class Trigger(Settings):
    """It fires when all that it names have become true together."""

    name: Name = "event"
    """In the recording. Each of an experiment's triggers needs its own."""
    zone: Zone | None = None
    heading_deg: float | None = None
    """The animal points this way, anticlockwise from +x, to `within_deg`.

    It has turned away only once it is a margin further off, so that noise cannot fire it again.
    """
    within_deg: Annotated[float, Field(gt=0, le=150)] = 30.0
    input: Name | None = None
    """A digital input comes on."""
    after_s: NonNegative | None = None
    """The trial has lasted this long."""
    treatments: Annotated[tuple[Name, ...], Field(min_length=1, max_length=1000)] = ("stimulus",)
    """Each gets its turn once in every round. List one twice for twice as many."""
    sham: bool = True
    """Adds the treatment `sham`, in which the experiment should do nothing."""
    refractory_s: NonNegative = 1.0
    """The least time to the next event, also across trials."""
    repeat: bool = False
    """It fires again after each refractory time, for as long as all stays true."""

    @model_validator(mode="after")
    def _can_fire(self) -> Self:
        if all(each is None for each in (self.zone, self.heading_deg, self.input, self.after_s)):
            raise ValueError("give a trigger a `zone`, `heading_deg`, `input` or `after_s`")
        if self.repeat and not self.refractory_s:
            raise ValueError("with `repeat` it would fire in every frame. Give a `refractory_s`")
        return self

    @property
    def choices(self) -> tuple[str, ...]:
        return self.treatments + (SHAM,) * (self.sham and SHAM not in self.treatments)


@dataclass(frozen=True, slots=True)
class TrialEvent:
    name: str
    """Its trigger's."""
    treatment: str
    time_s: float
    number: int
    """Among that trigger's events in this condition, from 0."""
