"""Volumes that start, end and steer trials."""

import math
from typing import Annotated, Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BeforeValidator, Discriminator, PlainSerializer, WrapValidator, model_validator

from freemovr.errors import suggestion
from freemovr.experiment.paths import GuidePath
from freemovr.rig.arena import refuse_millimetres, require_volume
from freemovr.settings import NonNegative, Positive, Settings, Vector

MARGIN_PER_LENGTH = 0.2


class _Unsaid(float):
    """The least margin, as that of a zone which was given none. In a file it is null."""


_UNSAID_M = _Unsaid(0.002)
_Margin = Annotated[
    NonNegative,
    WrapValidator(lambda m, check: _UNSAID_M if m is None or isinstance(m, _Unsaid) else check(m)),
    PlainSerializer(lambda m: None if isinstance(m, _Unsaid) else m),
]


class _Zone(Settings):
    margin_m: _Margin = _UNSAID_M
    """Hysteresis: an animal that is inside has left only once it is this far outside."""

    @model_validator(mode="after")
    def _in_metres(self) -> Self:
        for key, value in self:
            if key.endswith("_m") and value is not None:
                refuse_millimetres(key, value)
        return self

    def clearance_m(self, point_m: ArrayLike) -> float:
        """Distance to the zone's boundary; negative outside."""
        x, y, z = np.asarray(point_m, float).tolist()
        beyond = self._beyond_m(x, y, z)
        return -max(beyond) if max(beyond) <= 0 else -math.hypot(*(max(b, 0) for b in beyond))

    def contains(
        self, point_m: ArrayLike, *, was_inside: bool = False, body_length_m: float = 0.0
    ) -> bool:
        """A zone that was given no margin takes one to suit the animal's length."""
        margin_m: float = self.margin_m
        if isinstance(margin_m, _Unsaid):
            margin_m = max(margin_m, MARGIN_PER_LENGTH * body_length_m)
        return self.clearance_m(point_m) >= (-margin_m if was_inside else 0)

    def _beyond_m(self, x: float, y: float, z: float) -> list[float]:
        """How far the point is past the boundary, along directions at right angles."""
        raise NotImplementedError


class BoxZone(_Zone):
    shape: Literal["box"] = "box"
    lower_m: Vector
    upper_m: Vector

    @model_validator(mode="after")
    def _has_volume(self) -> Self:
        require_volume(self.lower_m, self.upper_m)
        return self

    def _beyond_m(self, x: float, y: float, z: float) -> list[float]:
        limits = zip((x, y, z), self.lower_m, self.upper_m, strict=True)
        return [max(low - value, value - high) for value, low, high in limits]


class SphereZone(_Zone):
    shape: Literal["sphere"] = "sphere"
    centre_m: Vector
    radius_m: Positive

    def _beyond_m(self, x: float, y: float, z: float) -> list[float]:
        return [math.dist((x, y, z), self.centre_m) - self.radius_m]


class _Upright(_Zone):
    z_range_m: tuple[float, float] | None = None
    """Its bottom and top. Any height by default."""

    @model_validator(mode="after")
    def _has_height(self) -> Self:
        if self.z_range_m and self.z_range_m[0] >= self.z_range_m[1]:
            raise ValueError("z_range_m is the bottom, then a higher top")
        return self

    def _beyond_ends_m(self, z: float) -> float:
        return max(self.z_range_m[0] - z, z - self.z_range_m[1]) if self.z_range_m else -math.inf


class CylinderZone(_Upright):
    shape: Literal["cylinder"] = "cylinder"
    centre_m: tuple[float, float] = (0.0, 0.0)
    radius_m: Positive

    def _beyond_m(self, x: float, y: float, z: float) -> list[float]:
        return [math.dist((x, y), self.centre_m) - self.radius_m, self._beyond_ends_m(z)]


class PolygonZone(_Upright):
    shape: Literal["polygon"] = "polygon"
    outline: GuidePath
    buffer_m: float = 0.0
    """Grows the outline by this much, or shrinks it if negative."""

    @model_validator(mode="after")
    def _is_closed(self) -> Self:
        if not self.outline.is_closed:
            raise ValueError("the outline is open. Give it `closed: true`")
        return self

    def _beyond_m(self, x: float, y: float, z: float) -> list[float]:
        side = -1 if self.outline.encloses((x, y)) else 1
        return [side * self.outline.distance_m((x, y)) - self.buffer_m, self._beyond_ends_m(z)]


def tagged(key: str, *tags: str) -> BeforeValidator:
    """Words the mistake of a section that does not say which of several kinds it is."""

    def check(data: Any) -> Any:
        if not isinstance(data, dict) or data.get(key) in tags:
            return data
        if (tag := str(data.get(key, "")).lower()) not in tags:
            problem = f"has no {key} {data[key]!r}" if key in data else f"needs a `{key}`"
            raise ValueError(f"{problem}. {suggestion(tag, tags)}")
        return data | {key: tag}

    return BeforeValidator(check)


Zone: TypeAlias = Annotated[
    BoxZone | SphereZone | CylinderZone | PolygonZone,
    Discriminator("shape"),
    tagged("shape", "box", "sphere", "cylinder", "polygon"),
]
"""The type of a parameter that holds any zone. In YAML, `shape` says which."""
