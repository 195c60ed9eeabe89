"""What every object in a scene has, and the objects that have no shape of their own."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypedDict, Unpack

from numpy.typing import ArrayLike

from freemovr.errors import InputError, suggestion
from freemovr.geometry.pose import Pose
from freemovr.scene import values
from freemovr.scene.materials import Texture
from freemovr.scene.posable import Posable, Posed
from freemovr.scene.values import AnyColour

ORIGIN = (0.0, 0.0, 0.0)
UNTURNED = (0.0, 0.0, 0.0, 1.0)


def _following(value: Any) -> str:
    if isinstance(value, bool):
        return "xyz" if value else ""
    if value in ("heading", "pose") or (isinstance(value, str) and set(value) <= set("xyz")):
        return value
    raise InputError(f"must be letters of 'xyz', 'heading' or 'pose', not {value!r}.")


class ObjectOptions(TypedDict, total=False):
    name: str | None
    orientation_xyzw: Iterable[float]
    heading_rad: float
    scale: float | Iterable[float]
    visible: bool
    opacity: float
    follows_eye: str | bool


class Item(Posable):
    """Anything that a scene can hold."""

    name: str | None

    def files(self) -> list[Path]:
        """Those that it reads."""
        return []

    def members(self) -> "tuple[Item, ...]":
        return ()


class SceneObject(Item):
    """It is scaled, then turned, then moved to `position_m`."""

    position_m = Posed(values.vector)
    orientation_xyzw = Posed(values.quaternion)
    scale = Posed(values.scale)
    visible = Posed(bool)
    opacity = Posed(values.share)
    follows_eye = Posed(_following)
    """Which of the eye's coordinates it moves with: letters of "xyz". With "heading" it also
    turns with the eye about the vertical, and with "pose" in every way."""

    def __init__(self, position_m: ArrayLike = ORIGIN, **options: Unpack[ObjectOptions]) -> None:
        self.name = options.pop("name", None)
        self.position_m, self.orientation_xyzw, self.scale = position_m, UNTURNED, 1.0
        self.visible, self.opacity, self.follows_eye = True, 1.0, ""
        for key, value in options.items():
            if not isinstance(getattr(type(self), key, None), Posed | property):
                raise InputError(f"{self}: it takes no {key!r}. {suggestion(key, self._options())}")
            setattr(self, key, value)

    @classmethod
    def _options(cls) -> set[str]:
        import inspect

        found = set(ObjectOptions.__annotations__)
        for base in cls.__mro__[: cls.__mro__.index(SceneObject)]:
            found |= set(inspect.signature(base).parameters)
        return found - {"options"}

    @property
    def heading_rad(self) -> float:
        """Setting it replaces the orientation with a turn about +z."""
        return Pose(ORIGIN, self.orientation_xyzw).heading_rad

    @heading_rad.setter
    def heading_rad(self, angle_rad: float) -> None:
        half = self.checked("heading_rad", values.number, angle_rad) / 2
        self.orientation_xyzw = (0.0, 0.0, math.sin(half), math.cos(half))

    def placement(self, eye: Pose) -> tuple[Sequence[float], Sequence[float]]:
        """Its position and orientation, once it has followed the eye."""
        if (axes := self.follows_eye) in ("heading", "pose"):
            anchor = eye if axes == "pose" else Pose.from_heading(eye.position_m, eye.heading_rad)
            placed = anchor @ Pose(self.position_m, self.orientation_xyzw)
            return placed.position_m, placed.orientation_xyzw
        both = zip("xyz", self.position_m, eye.position_m, strict=True)
        position_m = [own + eyes if axis in axes else own for axis, own, eyes in both]
        return position_m, self.orientation_xyzw


class Group(SceneObject):
    """Objects that move, hide and fade together. Their positions are in the group's frame."""

    children: tuple[SceneObject, ...]

    def __init__(
        self,
        *children: SceneObject,
        position_m: ArrayLike = ORIGIN,
        **options: Unpack[ObjectOptions],
    ) -> None:
        super().__init__(position_m, **options)
        for child in children:
            if not isinstance(child, SceneObject):
                raise InputError(f"{self}: it cannot hold {child!s:.80}. Write Group(a, b, ...).")
        self.children = children

    def members(self) -> tuple[Item, ...]:
        return self.children


def _towards(value: Any) -> tuple[float, float, float]:
    towards = values.vector(value)
    if not any(towards):
        raise InputError("is a direction, and cannot be all zeros.")
    return towards


class Light(Item):
    """A far light that lies `towards` some direction, or a lamp at `position_m`. No shadows."""

    towards = Posed(_towards)
    position_m = Posed(values.optional(values.vector))
    colour = Posed(values.rgba)

    def __init__(
        self,
        *,
        towards: ArrayLike = (0.0, 0.0, 1.0),
        position_m: ArrayLike | None = None,
        colour: AnyColour = 0.7,
        name: str | None = None,
    ) -> None:
        self.name, self.towards, self.position_m, self.colour = name, towards, position_m, colour


class Overlay(Item):
    """An image in a projector's own pixels. It skips the warp, weight, gamma and red_max.

    `display` names the only one to show it. With `stretch`, it fills the frame.
    """

    left_px = Posed(values.number)
    top_px = Posed(values.number)
    visible = Posed(bool)
    texture: Texture
    display: str | None
    stretch: bool

    def __init__(
        self,
        image: Texture | str | Path | ArrayLike,
        left_px: float = 0,
        top_px: float = 0,
        *,
        display: str | None = None,
        stretch: bool = False,
        visible: bool = True,
        name: str | None = None,
    ) -> None:
        self.name, self.left_px, self.top_px, self.visible = name, left_px, top_px, visible
        self.texture = image if isinstance(image, Texture) else Texture(image, smooth=False)
        self.display, self.stretch = display, stretch

    @property
    def image(self) -> Any:
        return self.texture.image

    @image.setter
    def image(self, image: Any) -> None:
        self.texture.image = image

    def files(self) -> list[Path]:
        return [self.texture.path] if self.texture.path else []
