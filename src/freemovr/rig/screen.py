"""The rig file's `screen` section."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from freemovr.errors import InputError
from freemovr.rig.arena import MAX_ARENA_M, refuse_millimetres
from freemovr.settings import ExistingPath, Positive, Settings, Vector
from freemovr.surfaces import CylinderSurface, RectangleSurface, SphereSurface, Surface
from freemovr.surfaces.joined import joined

MAX_RECTANGLES = 64
_REQUIRED_AND_OPTIONAL = {
    "cylinder": (("radius_m", "axis_m"), ("base_m",)),
    "sphere": (("radius_m", "centre_m"), ("top_m",)),
    "rectangle": (("lower_left_m", "lower_right_m", "upper_left_m"), ()),
    "rectangles": (("rectangles",), ()),
    "mesh": (("file",), ("metres_per_unit", "up")),
}
_ANALYTIC = {"cylinder": CylinderSurface, "sphere": SphereSurface, "rectangle": RectangleSurface}


class RectangleSettings(Settings):
    shape: Literal["rectangle"] = "rectangle"
    lower_left_m: Vector
    lower_right_m: Vector
    upper_left_m: Vector

    @model_validator(mode="after")
    def _plausible(self) -> Self:
        refuse_millimetres("a corner", (self.lower_left_m, self.lower_right_m, self.upper_left_m))
        self.surface()
        return self

    def surface(self) -> RectangleSurface:
        return RectangleSurface(self.lower_left_m, self.lower_right_m, self.upper_left_m)


class ScreenSettings(Settings):
    """Each shape takes the arguments of its Surface class. A mesh comes from a file."""

    shape: Literal["cylinder", "sphere", "rectangle", "rectangles", "mesh"]
    radius_m: Positive | None = None
    base_m: Vector | None = None
    axis_m: Vector | None = None
    centre_m: Vector | None = None
    top_m: float | None = None
    lower_left_m: Vector | None = None
    lower_right_m: Vector | None = None
    upper_left_m: Vector | None = None
    rectangles: (
        Annotated[tuple[RectangleSettings, ...], Field(min_length=1, max_length=MAX_RECTANGLES)]
        | None
    ) = None
    file: ExistingPath | None = None
    metres_per_unit: Positive | None = None
    up: Literal["y", "z"] | None = None

    @model_validator(mode="before")
    @classmethod
    def _a_list_is_of_rectangles(cls, given: Any) -> Any:
        return {"shape": "rectangles", "rectangles": given} if isinstance(given, list) else given

    @model_validator(mode="after")
    def _fits_the_shape(self) -> Self:
        required, optional = _REQUIRED_AND_OPTIONAL[self.shape]
        given = self.model_dump(exclude_none=True, exclude={"shape"})
        if missing := [key for key in required if key not in given]:
            raise ValueError(f"a {self.shape} needs {' and '.join(missing)}")
        if stray := [key for key in given if key not in required + optional]:
            raise ValueError(
                f"a {self.shape} has no {stray[0]}. It takes {', '.join(required + optional)}"
            )
        if self.shape != "mesh":
            self.surface()
        return self

    def surface(self) -> Surface:
        if self.rectangles:
            return joined(*(each.surface() for each in self.rectangles))
        given = self.model_dump(exclude_none=True, exclude={"shape", "file"})
        if self.file is None:
            surface, source, remedy = _ANALYTIC[self.shape](**given), "", "Give lengths in metres."
        else:
            from freemovr.formats.meshes import read_mesh

            surface, source = read_mesh(self.file, **given), f"{self.file}: "
            remedy = "If it is in millimetres, add `metres_per_unit: 0.001` to the rig's screen."
        if (size_m := np.ptp(surface.mesh().vertices_m, axis=0).max()) > MAX_ARENA_M:
            raise InputError(f"{source}the screen is {size_m:g} m across. {remedy}")
        return surface
