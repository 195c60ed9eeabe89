"""A virtual zebrafish that circles, is steered, or replays a track."""

import math
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import model_validator

from freemovr import (
    Colour,
    ExistingPath,
    Live,
    Moment,
    NonNegative,
    Positive,
    Ramp,
    Scene,
    Vector,
    World,
)
from freemovr_plugins.animals.paths import files_of, read_path
from freemovr_plugins.worlds.fish_shape import fish_shape
from freemovr_plugins.worlds.parameters import Fraction
from freemovr_plugins.worlds.swimming import bout, eased_effort, swum


class VirtualFish(World):
    """A fish that swims in a circle, along a recorded track, or where an experiment steers it."""

    virtual_animals = ("fish",)

    length_m: Positive = 0.02
    x_m: Live[Ramp] = Ramp()
    """With `y_m` and `z_m`: the centre of its circle."""
    y_m: Live[Ramp] = Ramp()
    z_m: Live[Ramp] = Ramp(value=-0.03)
    heading_rad: Live[Ramp] = Ramp()
    circle_radius_m: NonNegative = 0.08
    """With 0, the fish is at that centre, and only the ramps move it."""
    speed_m_per_s: float = 0.04
    """Round the circle, on average. Positive is anticlockwise."""
    bursts_per_s: NonNegative = 0.0
    """Round the circle, with glides between them. With 0, its speed is steady."""
    file: ExistingPath | None = None
    """A track to swim instead: a recording, .braidz, Flydra .h5, bag, or table of time, x, y, z."""
    obj_id: int | None = None
    """The longest track by default."""
    frame_rate_hz: Positive | None = None
    """Goes by the file's frame numbers, at this rate, instead of its times."""
    shift_m: Vector = (0.0, 0.0, 0.0)
    """Moves the track into this rig's arena."""
    tail_beat_hz: NonNegative = 4.0
    tail_effort: Live[Fraction] = 1.0
    """Scales the tail's swing. `steered` sets it."""
    visible: Live[bool] = True
    colour: Colour = 0.05
    markings: Fraction = 1.0
    """With 0, it is a silhouette of plain `colour`."""
    background: Colour = "white"

    @model_validator(mode="after")
    def _bursts_on_its_circle(self) -> Self:
        if self.bursts_per_s and (self.file or not self.circle_radius_m):
            raise ValueError(
                "bursts_per_s is for the circle. A replayed or steered fish's bursts are those of "
                "its own speed, so leave it out"
            )
        return self

    def steered(
        self,
        position_m: ArrayLike,
        velocity_m_per_s: ArrayLike,
        now_s: float,
        heading_rad: float | None = None,
    ) -> Self:
        """There now, and coasting on. Its tail follows the change of speed since the last call.

        By default it faces the way that it moves.
        """
        old, velocity = (self.x_m, self.y_m, self.z_m), np.asarray(velocity_m_per_s, float)
        speeds = math.hypot(*(ramp.rate for ramp in old)), math.hypot(*velocity)
        effort = eased_effort(self.tail_effort, speeds, now_s - self.x_m.reference_s, self.length_m)
        if heading_rad is None and velocity[:2].any():
            heading_rad = math.atan2(velocity[1], velocity[0])
        ramps = {
            f"{axis}_m": Ramp(value=value, rate=rate, reference_s=now_s)
            for axis, value, rate in zip("xyz", np.asarray(position_m), velocity, strict=False)
        }
        return self.changed(
            **ramps,
            heading_rad=self.heading_rad.at(now_s) if heading_rad is None else heading_rad,
            tail_effort=float(effort),
            circle_radius_m=0,
        )

    def build(self, scene: Scene) -> None:
        scene.background = self.background
        fish = scene.add(fish_shape(self.colour, "fish"))
        fish.scale, fish.shader["markings"] = self.length_m, self.markings
        if self.file:
            path = read_path(self.file, self.obj_id, self.frame_rate_hz)
            columns = path.times_s, *swum(path, self.length_m), *path.positions_m.T
            scene.data["track"] = np.array(columns)
            for file in files_of(self.file):
                scene.add_file(file)

    def pose(self, scene: Scene, moment: Moment) -> None:
        place_m = np.array([ramp.at(moment.time_s) for ramp in (self.x_m, self.y_m, self.z_m)])
        heading_rad, effort = self.heading_rad.at(moment.time_s), 1.0
        if self.file:
            times_s, *columns = scene.data["track"]
            heading_rad, effort, *at_m = (np.interp(moment.elapsed_s, times_s, c) for c in columns)
            place_m[: len(at_m)] = at_m
            place_m += self.shift_m
        elif self.circle_radius_m:
            way_s, _, effort = bout(moment.elapsed_s, self.bursts_per_s)
            heading_rad += self.speed_m_per_s * way_s / self.circle_radius_m
            to_the_left_m = math.copysign(self.circle_radius_m, self.speed_m_per_s)
            place_m[:2] += to_the_left_m * np.array([math.sin(heading_rad), -math.cos(heading_rad)])
        fish = scene["fish"]
        fish.position_m, fish.heading_rad, fish.visible = place_m, heading_rad, self.visible
        fish.shader["beat_cycles"] = self.tail_beat_hz * moment.elapsed_s % 1
        fish.shader["effort"] = float(effort * self.tail_effort)
