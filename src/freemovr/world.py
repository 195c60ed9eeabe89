"""The World plugin: what the animal sees, as a function of parameters, time and the eye."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from numbers import Real
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, TypeAlias, TypeVar

import numpy as np
from pydantic import model_validator

from freemovr.geometry.pose import Pose
from freemovr.partners import Partner
from freemovr.settings import Settings

if TYPE_CHECKING:
    from freemovr.scene.scene import Scene

_LIVE = "freemovr.live"
_T = TypeVar("_T")
Live: TypeAlias = Annotated[_T, _LIVE]
"""Marks a parameter that only `pose` reads, so that changing it does not rebuild the scene."""


class Ramp(Settings):
    """Steady motion: `value` at `reference_s` on the rig's clock, changing by `rate` a second.

    A parameter of this type also takes a plain number, which stands still.
    """

    value: float = 0.0
    rate: float = 0.0
    reference_s: float = 0.0

    @model_validator(mode="before")
    @classmethod
    def _from_number(cls, data: Any) -> Any:
        return {"value": data} if isinstance(data, Real) and not isinstance(data, bool) else data

    def at(self, time_s: float) -> float:
        return self.value + self.rate * (time_s - self.reference_s)

    def with_rate(self, rate: float, time_s: float) -> "Ramp":
        """Carries on from where this ramp is at `time_s`, at another rate."""
        return Ramp(value=self.at(time_s), rate=rate, reference_s=time_s)


@dataclass(frozen=True, slots=True)
class Moment:
    """All that a frame may depend on, besides the World's parameters."""

    time_s: float
    """When the frame will be seen, on the rig's clock."""
    elapsed_s: float
    """Since the experiment began to show this world."""
    eye: Pose
    seed: int = 0
    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Streamed by the experiment."""
    arrays_s: float = 0.0
    """The time that `arrays` describe."""
    partners: tuple[Partner, ...] = ()
    """The trial's, predicted to `time_s`."""


class World(Settings):
    """Subclass it, declare parameters as annotated fields, and fill a scene.

    A World keeps no history. Projectors then agree at their seams, and replay is exact.
    """

    plugin_name: ClassVar[str]
    """Set it to go by another name than the class's own in snake case."""
    virtual_animals: ClassVar[Sequence[str]] = ()
    """The names of those of its objects whose poses go into the table `virtual_animals`."""

    def build(self, scene: "Scene") -> None:
        """Adds objects. Runs once for each seed and set of parameters that are not `Live`."""

    def pose(self, scene: "Scene", moment: Moment) -> None:
        """Moves objects for one frame."""

    @classmethod
    def live_parameters(cls) -> set[str]:
        return set(_live_parameters(cls))


@lru_cache(1024)
def _live_parameters(kind: type[World]) -> list[str]:
    return [name for name, info in kind.model_fields.items() if _LIVE in info.metadata]


def for_building(world: World) -> World:
    """Every display must build the same scene, whichever live values it happened to meet first."""
    fields = type(world).model_fields
    defaults = {
        name: fields[name].get_default(call_default_factory=True)
        for name in world.live_parameters()
        if not fields[name].is_required()
    }
    return world.model_copy(update=defaults)


def for_posing(world: World, builder: World) -> World:
    """`world`, with any private attributes that the `build` of `builder` set."""
    if world.__pydantic_private__ is not None:
        world = world.model_copy()
        object.__setattr__(world, "__pydantic_private__", builder.__pydantic_private__)
    return world
