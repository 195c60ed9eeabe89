"""The image of an object on a collision course."""

import math
from typing import Annotated, Self

from pydantic import Field

from freemovr import Colour, Live, Moment, Positive, Scene, Shader, Spot, World

_Angle = Annotated[float, Field(gt=0, lt=180)]
# It has no distance of its own, so nothing in another layer may hide it.
_IN_FRONT = "vec4 shade(vec4 colour) { gl_FragDepth = 0.0; return colour; }"


class LoomingDisc(World):
    """A disc that grows as if it came straight at the eye, at a steady speed."""

    azimuth_deg: Live[float] = 0.0
    elevation_deg: Live[Annotated[float, Field(ge=-90, le=90)]] = 0.0
    follows_heading: bool = False
    """The azimuth then counts from the eye's heading in each frame, and not from the rig's +x."""
    half_size_over_speed_s: Positive = 0.04
    """The l/|v| of the literature. Smaller is more sudden."""
    start_deg: _Angle = 2.0
    end_deg: _Angle = 120.0
    """Below `start_deg`, the disc recedes: the same sizes in reverse, as a control."""
    onset_s: Live[float] = 0.0
    """How long it waits at its first size, from when the world is shown."""
    visible: Live[bool] = True
    colour: Colour = "black"
    background: Colour = "white"

    def aimed(self, heading_rad: float, azimuth_deg: float) -> Self:
        """At an azimuth from the animal's heading now. Unless it `follows_heading`, it stays."""
        ahead_deg = 0.0 if self.follows_heading else math.degrees(heading_rad)
        return self.changed(azimuth_deg=ahead_deg + azimuth_deg)

    def diameter_deg(self, elapsed_s: float) -> float:
        # The object's distance, as its time to collision, changes by a second every second.
        start_s, end_s = (
            self.half_size_over_speed_s / math.tan(math.radians(angle_deg / 2))
            for angle_deg in (self.start_deg, self.end_deg)
        )
        moved_s = min(max(elapsed_s - self.onset_s, 0), abs(end_s - start_s))
        to_collision_s = start_s + math.copysign(moved_s, end_s - start_s)
        return 2 * math.degrees(math.atan2(self.half_size_over_speed_s, to_collision_s))

    def build(self, scene: Scene) -> None:
        scene.background = self.background
        disc = Spot(name="disc", diameter_deg=1, colour=self.colour, shader=Shader(_IN_FRONT))
        scene.add(disc).follows_eye = "heading" if self.follows_heading else "xyz"

    def pose(self, scene: Scene, moment: Moment) -> None:
        disc = scene["disc"]
        disc.azimuth_deg, disc.elevation_deg = self.azimuth_deg, self.elevation_deg
        disc.diameter_deg, disc.visible = self.diameter_deg(moment.elapsed_s), self.visible
