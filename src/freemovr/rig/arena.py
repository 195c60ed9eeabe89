"""The rig file's `arena` and `eye` sections."""

from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from freemovr.arrays import Floats
from freemovr.settings import Settings, Vector

MAX_ARENA_M = 30.0
MAX_EYE_OFFSET_M = 1.0
_SLACK = 0.02


def refuse_millimetres(what: str, lengths_m: ArrayLike, most_m: float = MAX_ARENA_M) -> None:
    if (longest_m := np.abs(np.asarray(lengths_m, float)).max()) > most_m:
        raise ValueError(f"{what} reaches {longest_m:g} m. Give lengths in metres, not millimetres")


def require_volume(lower_m: Vector, upper_m: Vector) -> None:
    if any(low >= high for low, high in zip(lower_m, upper_m, strict=True)):
        raise ValueError("upper_m must exceed lower_m in x, y and z")


class Arena(Settings):
    """The space that the animal can reach: a box, or the upright cylinder or bowl inside it."""

    shape: Literal["box", "cylinder", "bowl"]
    lower_m: Vector
    upper_m: Vector

    @model_validator(mode="after")
    def _plausible(self) -> Self:
        if (self.size_m < 0).any() or not self.size_m[:2].all():
            raise ValueError("upper_m must exceed lower_m in x and y, and not be below it in z")
        if self.size_m.max() > MAX_ARENA_M:
            raise ValueError(
                f"it is {self.size_m.max():g} m across. Give lengths in metres, not millimetres"
            )
        return self

    @property
    def centre_m(self) -> Floats:
        return np.add(self.lower_m, self.upper_m) / 2

    @property
    def size_m(self) -> Floats:
        return np.subtract(self.upper_m, self.lower_m)

    @property
    def room_m(self) -> float:
        """From the centre to the nearest wall."""
        return float(self.clearance_m(self.centre_m))

    @property
    def slack_m(self) -> float:
        """An animal on a wall may be tracked this far beyond it."""
        return _SLACK * float(self.size_m.max())

    def beyond_level_m(self, z_m: float) -> float:
        """How far a height is above the top or below the floor; negative between them."""
        return max(self.lower_m[2] - z_m, z_m - self.upper_m[2])

    def clearance_m(self, points_m: ArrayLike) -> Floats:
        """Distance to the nearest wall, floor or top; negative outside.

        An arena without height is a plane, and only its walls count.
        """
        points = np.asarray(points_m, float)
        (x0, y0, z0), (x1, y1, z1) = self.lower_m, self.upper_m
        offset = np.abs(points - ((x0 + x1) / 2, (y0 + y1) / 2, (z0 + z1) / 2))
        x, y, z = offset[..., 0], offset[..., 1], offset[..., 2]
        rim_m, depth_m = min(x1 - x0, y1 - y0) / 2, z1 - z0
        if self.shape == "box":
            wall = np.minimum((x1 - x0) / 2 - x, (y1 - y0) / 2 - y)
        elif self.shape == "cylinder" or depth_m == 0:
            wall = rim_m - np.hypot(x, y)
        else:  # a spherical cap through the rim and the lowest point
            radius_m = (rim_m**2 + depth_m**2) / (2 * depth_m)
            centre_m = ((x0 + x1) / 2, (y0 + y1) / 2, z0 + radius_m)
            wall = radius_m - np.linalg.norm(points - centre_m, axis=-1)
        return np.minimum(wall, depth_m / 2 - z) if depth_m else wall


class EyeSettings(Settings):
    offset_m: Vector = (0.0, 0.0, 0.0)
    """From the tracked point, in the body's frame: forward, left, up."""
    from_head: bool | None = None
    """Draws from the head whenever one is seen. By default, unless there is an `offset_m`."""
    rest_m: Vector | None = None
    """Where worlds are drawn from until an animal is seen. The arena's centre by default."""
    between_trials: Literal["follow", "rest"] = "follow"
    """With `rest`, the eye jumps to `rest_m` at the end of each trial, and back at the next."""
    handover_m_per_s: Annotated[float, Field(gt=0)] | None = None
    """The eye's top speed on its way to another animal. By default, an arena's width a second."""
    max_prediction_s: Annotated[float, Field(ge=0, le=0.5)] = 0.05
    lost_after_s: Annotated[float, Field(gt=0, le=10)] = 0.25
    """An older track than this is not drawn from."""

    @model_validator(mode="after")
    def _in_metres(self) -> Self:
        refuse_millimetres("offset_m", self.offset_m, MAX_EYE_OFFSET_M)
        refuse_millimetres("rest_m", self.rest_m or 0)
        return self

    @property
    def uses_head(self) -> bool:
        return not any(self.offset_m) if self.from_head is None else self.from_head
