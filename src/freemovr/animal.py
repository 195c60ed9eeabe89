"""The Animal plugin: what moves in a simulated rig."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike
from pydantic import SerializerFunctionWrapHandler, model_serializer

from freemovr.arrays import Floats
from freemovr.errors import InputError, suggestion
from freemovr.geometry.pose import Pose
from freemovr.rig.arena import Arena
from freemovr.settings import Positive, Settings, Vector
from freemovr.tables.log import Log

if TYPE_CHECKING:
    from freemovr.exhibits import Exhibit
    from freemovr.recording import Recording

BodyPlan = Literal["fly", "fish", "mouse", "ellipsoid"]


class Look(Protocol):
    def __call__(
        self,
        body: Pose,
        directions: ArrayLike,
        *,
        from_m: ArrayLike | None = None,
        detail_deg: float = 0.0,
    ) -> Floats:
        """The light that reaches the body now, along directions (..., 3) in its own frame.

        It is linear RGB (..., 3), where 1 is the screen's white, and NaN where a ray meets
        neither the screen nor another animal. Rays start midway between its eyes, or at
        `from_m`: one point of the body, or one for each ray. Detail finer than `detail_deg` may
        be left out, which is much quicker.
        """


@dataclass
class Habitat:
    """All that an animal can know. The experiment and its worlds are not part of it."""

    arena: Arena
    step_s: float
    rng: np.random.Generator
    log: Log
    look: Look
    time_s: float = 0.0
    """The time of the pose to yield next."""
    levels: dict[str, float] = field(default_factory=dict)

    def output(self, name: str) -> float:
        """The intensity of one of the rig's outputs, or of `sound`: 0 while it is off."""
        if name not in self.levels:
            raise InputError(f"The rig has no output {name!r}. {suggestion(name, self.levels)}")
        return self.levels[name]


class Animal(Settings):
    """Subclass it, declare parameters as annotated fields, and write `live` as a generator."""

    plugin_name: ClassVar[str]

    eyes_from_pose_m: ClassVar[Vector | None] = None
    """Midway between the eyes, in the frame of the poses, unless those are the centre of mass."""

    size_m: tuple[Positive, Positive, Positive] = (0.003, 0.0015, 0.0015)
    """Length, width and height, without tail, fins, wings or legs. Unless it is set, the animal
    is as long as the rig's `tracker.body_length_m`, if there is one for its species."""
    body_plan: BodyPlan | None = None
    """What cameras see. By default, the species of the rig's `tracker.preset`."""

    @property
    def has_own_size(self) -> bool:
        """Whether a subclass or the user has chosen `size_m`."""
        usual_m = Animal.model_fields["size_m"].default
        return "size_m" in self.model_fields_set or self.size_m != usual_m

    @model_serializer(mode="wrap")
    def _without_unchosen_size(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """So that it is still unchosen when a plan is read back."""
        return {k: v for k, v in dump(self).items() if k != "size_m" or self.has_own_size}

    @abstractmethod
    def live(self, habitat: Habitat) -> Iterator[Pose | Sequence[Pose]]:
        """Yields the body's pose, or one for each of a group, every `habitat.step_s` from time 0.

        The simulation ends early if it returns.
        """

    @classmethod
    def report(cls, recording: "Recording") -> Iterator["Exhibit"]:
        """Plots, videos and notes for the report, made from what `live` logged."""
        return iter(())
