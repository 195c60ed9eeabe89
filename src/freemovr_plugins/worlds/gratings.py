"""Drifting sine and square gratings: all round the eye, or on a floor."""

import math
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from freemovr import (
    Colour,
    Cylinder,
    Live,
    Moment,
    Positive,
    Ramp,
    Rectangle,
    Scene,
    Shader,
    Sky,
    Vector,
    World,
)
from freemovr_plugins.worlds.parameters import Fraction
from freemovr_plugins.worlds.waves import WAVES

_LIGHT = """
vec4 light(float cycles, float width) {
    float wave = clamp(steepness * PROFILE_wave(cycles - shift_cycles, width), -1.0, 1.0);
    return vec4(vec3(mean * (1.0 + contrast * wave)), 1.0);
}
"""
_ALL_ROUND = """
vec4 shade(vec4 colour) {
    vec2 round_axis = vec2(dot(PLACE, zero), dot(PLACE, quarter));
    float cycles = atan(round_axis.y, round_axis.x) * cycles_per_rad.x;
    float width = angle_width(round_axis) * abs(cycles_per_rad.x);
#if TILTED
    float down = atan(length(round_axis), dot(PLACE, cross(zero, quarter))) * cycles_per_rad.y;
    cycles += down;
    width += fwidth(down);
#endif
    return light(cycles, width);
}
"""
_ON_THE_FLOOR = """
vec4 shade(vec4 colour) {
    float cycles = dot(point_m.xy, cycles_per_m);
    return light(cycles, fwidth(cycles));
}
"""


class _Stripes(World):
    profile: Literal["sine", "square"] = "sine"
    mean: Fraction = 0.5
    contrast: Live[Fraction] = 1.0
    """Michelson contrast."""
    frequency_hz: float = 0.0
    """In place of a speed: how many periods pass a place in a second, in the same direction."""
    steepness: Annotated[float, Field(ge=1)] = 1.0
    """Multiplies the wave, which is then clipped."""
    follows_depth: bool = False
    """Heights count from the eye's, so that the stripes stay as far away as the animal dives."""
    background: Colour | None = None
    """Beyond a floor or a drum. By default, the mean."""

    @model_validator(mode="after")
    def _within_white(self) -> Self:
        if self.mean * (1 + self.contrast) > 1 + 1e-9:
            raise ValueError("the bright bars would be above white. Lower mean or contrast")
        return self

    def _require_one_rate(self, speed: str) -> None:
        if self.frequency_hz and getattr(self, speed):
            raise ValueError(f"frequency_hz and {speed} both set the drift. Give only one")

    def _shader(self, source: str, **uniforms: float | tuple[float, ...]) -> Shader:
        return Shader(
            fragment=WAVES + _LIGHT.replace("PROFILE", self.profile) + source,
            uniforms={
                "mean": self.mean,
                "steepness": self.steepness,
                "contrast": 0.0,
                "shift_cycles": 0.0,
                **uniforms,
            },
        )

    def _add(self, scene: Scene, surface: Cylinder | Rectangle) -> None:
        scene.background = self.mean if self.background is None else self.background
        scene.add(surface)

    def _follow(self, scene: Scene, moment: Moment, z_m: float) -> None:
        if self.follows_depth:
            scene["grating"].position_m = (0, 0, z_m + moment.eye.position_m[2])

    def _shift(self, scene: Scene, moment: Moment, cycles: float, sign: int = 1) -> None:
        cycles = sign * (cycles + self.frequency_hz * moment.elapsed_s)
        # Wrapped here, since single precision on the graphics card would stutter after hours.
        scene["grating"].shader["shift_cycles"] = cycles % 1
        scene["grating"].shader["contrast"] = self.contrast


class Grating(_Stripes):
    """Stripes all round, infinitely far, so that their period is the same from anywhere."""

    period_deg: Positive = 20.0
    """Unless it divides 360, the stripes meet unevenly behind, at an azimuth of 180 degrees."""
    speed_deg_per_s: float = 0.0
    """Positive is anticlockwise, seen from the tip of the axis."""
    shift_deg: Live[Ramp] = Ramp()
    """Added to the drift, for closed-loop control."""
    axis: Vector = (0.0, 0.0, 1.0)
    """What the stripes turn about: z gives yaw, x roll and y pitch."""
    clockwise: bool = False
    """Speeds and shifts count the other way, as in the original."""
    tilt_deg: float = 0.0
    """At 90 the stripes are rings, which drift away from the tip of the axis."""
    drum_m: tuple[Positive, Positive] | None = None
    """The diameter and height of an upright drum about the origin, to paint them on instead."""

    @model_validator(mode="after")
    def _has_axis_and_one_rate(self) -> Self:
        self._require_one_rate("speed_deg_per_s")
        if not any(self.axis):
            raise ValueError("axis is zero. Give a direction, such as [0, 0, 1]")
        return self

    def build(self, scene: Scene) -> None:
        axis = np.divide(self.axis, math.hypot(*self.axis))
        # Angles start from +x, or from +y if the axis is nearly along x.
        quarter = np.cross(axis, (1, 0, 0) if abs(axis[0]) < 0.9 else (0, 1, 0))
        quarter = quarter / np.linalg.norm(quarter)
        tilt_rad, period_rad = math.radians(self.tilt_deg), math.radians(self.period_deg)
        place = f"(local_m - vec3(0, 0, {self.drum_m[1] / 2}))" if self.drum_m else "direction"
        shader = self._shader(
            _ALL_ROUND.replace("PLACE", place).replace("TILTED", str(int(bool(tilt_rad)))),
            zero=tuple(np.cross(quarter, axis)),
            quarter=tuple(quarter),
            cycles_per_rad=(math.cos(tilt_rad) / period_rad, math.sin(tilt_rad) / period_rad),
        )
        if self.drum_m:
            wide_m, high_m = self.drum_m
            base_m = 0, 0, -high_m / 2
            drum = Cylinder(
                base_m,
                name="grating",
                diameter_m=wide_m,
                height_m=high_m,
                capped=False,
                shader=shader,
            )
            self._add(scene, drum)
        else:
            scene.add(Sky(name="grating", shader=shader))

    def pose(self, scene: Scene, moment: Moment) -> None:
        shift_deg = self.speed_deg_per_s * moment.elapsed_s + self.shift_deg.at(moment.time_s)
        self._shift(scene, moment, shift_deg / self.period_deg, -1 if self.clockwise else 1)
        if self.drum_m:
            self._follow(scene, moment, -self.drum_m[1] / 2)


class FloorGrating(_Stripes):
    """Stripes on a level plane, with their period in metres."""

    period_m: Positive = 0.02
    z_m: float = -0.1
    size_m: Positive = 10.0
    direction_deg: float = 0.0
    """The way that the stripes drift, anticlockwise from +x."""
    speed_m_per_s: float = 0.0
    shift_m: Live[Ramp] = Ramp()

    @model_validator(mode="after")
    def _has_one_rate(self) -> Self:
        self._require_one_rate("speed_m_per_s")
        return self

    def build(self, scene: Scene) -> None:
        angle_rad = math.radians(self.direction_deg)
        cycles_per_m = math.cos(angle_rad) / self.period_m, math.sin(angle_rad) / self.period_m
        self._add(
            scene,
            Rectangle(
                name="grating",
                centre_m=(0, 0, self.z_m),
                size_m=(self.size_m, self.size_m),
                shader=self._shader(_ON_THE_FLOOR, cycles_per_m=cycles_per_m),
            ),
        )

    def pose(self, scene: Scene, moment: Moment) -> None:
        shift_m = self.speed_m_per_s * moment.elapsed_s + self.shift_m.at(moment.time_s)
        self._shift(scene, moment, shift_m / self.period_m)
        self._follow(scene, moment, self.z_m)
