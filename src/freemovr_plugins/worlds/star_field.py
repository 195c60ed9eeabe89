"""Optic flow from a cloud of dots."""

import math
from typing import Annotated, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from freemovr import (
    Colour,
    Dots,
    EndlessDots,
    Live,
    Moment,
    Pose,
    Positive,
    Ramp,
    Scene,
    Settings,
    Vector,
    World,
)

_TILE = np.array([[2**0.5], [2**0.5], [1.0]], np.float32)
"""The part of the cloud that holds the cube however it has turned, in sides of the cube."""


class Flow(Settings):
    """Steady motion of a whole field. Its velocity stays in the rig's axes while it turns."""

    velocity_m_per_s: Vector = (0.0, 0.0, 0.0)
    turn_rad_per_s: float = 0.0
    """Anticlockwise, about the vertical through `pivot_m`."""
    pivot_m: tuple[float, float] = (0.0, 0.0)
    reference_s: float = 0.0
    """When, on the rig's clock, the field had turned by `angle_rad` and moved by `moved_m`."""
    angle_rad: float = 0.0
    moved_m: Vector = (0.0, 0.0, 0.0)

    def at(self, time_s: float) -> tuple[float, np.ndarray]:
        """How far the field has turned about the origin, and then moved."""
        span_s = time_s - self.reference_s
        turn_rad, pivot = self.turn_rad_per_s * span_s, complex(*self.pivot_m)
        # The velocity of each instant has been turning ever since: this is the sum of them all.
        swept_s = span_s * np.sinc(turn_rad / math.tau) * np.exp(0.5j * turn_rad)
        moved = pivot + (complex(*self.moved_m[:2]) - pivot) * np.exp(1j * turn_rad)
        moved += swept_s * complex(*self.velocity_m_per_s[:2])
        z_m = self.moved_m[2] + self.velocity_m_per_s[2] * span_s
        return self.angle_rad + turn_rad, np.array([moved.real, moved.imag, z_m])

    def steered(
        self, velocity_m_per_s: ArrayLike, turn_rad_per_s: float, pivot_m: ArrayLike, time_s: float
    ) -> "Flow":
        """Carries on without a jump. To turn about an animal, give its place in every step."""
        angle_rad, moved_m = self.at(time_s)
        return Flow(
            velocity_m_per_s=np.asarray(velocity_m_per_s, float).tolist(),
            turn_rad_per_s=turn_rad_per_s,
            pivot_m=np.asarray(pivot_m, float)[:2].tolist(),
            reference_s=time_s,
            angle_rad=angle_rad,
            moved_m=moved_m.tolist(),
        )


class StarField(World):
    """Stars at random places. They flow past as the field, or the animal, moves."""

    count: Annotated[int, Field(ge=1, le=1_000_000)] = 2500
    """How many are within `radius_m` of the eye, or in the cube, on average."""
    radius_m: Positive = 2.0
    cube_m: Positive | None = None
    """The side of a fixed cube about the origin, which they fill instead."""
    lifetime_s: Positive | None = None
    """After this long, a star of the cube goes out and another appears elsewhere."""
    diameter_m: Positive = 0.02
    diameter_deg: Annotated[float, Field(gt=0, lt=90)] | None = None
    """Gives all stars one angular size instead."""
    velocity_m_per_s: Vector = (0.0, 0.0, 0.0)
    x_m: Live[Ramp] = Ramp()
    """With `y_m` and `z_m`: moves the field, on top of its velocity."""
    y_m: Live[Ramp] = Ramp()
    z_m: Live[Ramp] = Ramp()
    rotation_rad: Live[Ramp] = Ramp()
    """Then turns it anticlockwise about the rig's z axis."""
    flow: Live[Flow] = Flow()
    """Then carries it along, and turns it about any vertical."""
    colour: Colour = "white"
    background: Colour = "black"

    @model_validator(mode="after")
    def _expires_only_in_a_cube(self) -> Self:
        if self.lifetime_s and not self.cube_m:
            raise ValueError("only the stars of a cube expire. Give cube_m with lifetime_s")
        return self

    def build(self, scene: Scene) -> None:
        diameter_m = None if self.diameter_deg else self.diameter_m
        look = {"diameter_m": diameter_m, "diameter_deg": self.diameter_deg, "colour": self.colour}
        scene.background = self.background
        if self.cube_m:
            scene.data["draws"] = scene.rng().random((7, 2 * self.count))
            scene.add(Dots(np.zeros((0, 3)), name="stars", **look))  # type: ignore[arg-type]
        else:
            places = scene.rng().random((3, round(self.count * 6 / math.pi)), np.float32).T
            scene.add(EndlessDots(places, name="stars", radius_m=self.radius_m, **look))  # type: ignore[arg-type]

    def pose(self, scene: Scene, moment: Moment) -> None:
        moved_m = np.multiply(self.velocity_m_per_s, moment.elapsed_s)
        moved_m += [ramp.at(moment.time_s) for ramp in (self.x_m, self.y_m, self.z_m)]
        angle_rad, carried_m = self.flow.at(moment.time_s)
        turned = Pose.from_heading((0, 0, 0), self.rotation_rad.at(moment.time_s) + angle_rad)

        middle_m = np.zeros(3) if self.cube_m else moment.eye.position_m
        centre_m = (middle_m - carried_m) @ turned.rotation - moved_m
        stars = scene["stars"]
        if self.cube_m:
            offsets = self._places(scene.data["draws"], moment.elapsed_s)
            offsets = offsets - centre_m[:, None] / (self.cube_m * _TILE)
            offsets = turned.rotation @ ((offsets - np.rint(offsets)) * _TILE)
            stars.positions_m = self.cube_m * offsets[:, (np.abs(offsets[:2]) < 0.5).all(0)].T
        else:
            stars.centre_m, stars.position_m = centre_m, middle_m
            stars.orientation_xyzw = turned.orientation_xyzw

    def _places(self, draws: np.ndarray, elapsed_s: float) -> np.ndarray:
        """In tiles. Each new life moves a star by a random stride of its own."""
        places, strides, ages = draws[:3], draws[3:6], draws[6]
        if not self.lifetime_s:
            return places
        return places + strides * np.floor(elapsed_s / self.lifetime_s + ages)
