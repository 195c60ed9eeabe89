"""A trial's partners, as fish."""

import math
from typing import Annotated

from pydantic import Field

from freemovr import Colour, InputError, Moment, NonNegative, Positive, Scene, World
from freemovr_plugins.worlds.fish_shape import fish_shape
from freemovr_plugins.worlds.parameters import Fraction
from freemovr_plugins.worlds.swimming import tail_effort


class PartnerFish(World):
    """Draws each of the trial's partners as a fish: live, replayed and modelled ones alike."""

    length_m: Positive = 0.01
    most: Annotated[int, Field(ge=1, le=100)] = 7
    """How many it can draw."""
    tail_beat_hz: NonNegative = 4.0
    colour: Colour = 0.05
    markings: Fraction = 1.0
    """With 0, each is a silhouette of plain `colour`."""
    background: Colour = "white"

    def build(self, scene: Scene) -> None:
        scene.background = self.background
        for index in range(self.most):
            fish = scene.add(fish_shape(self.colour, f"fish{index}"))
            fish.scale, fish.visible = self.length_m, False
            fish.shader["markings"] = self.markings

    def pose(self, scene: Scene, moment: Moment) -> None:
        if (count := len(moment.partners)) > self.most:
            raise InputError(f"PartnerFish has {count} partners to draw. Raise its `most`.")
        for index, partner in enumerate(moment.partners):
            fish = scene[f"fish{index}"]
            fish.position_m, fish.heading_rad = partner.position_m, partner.pose.heading_rad
            fish.visible = True
            fish.shader["beat_cycles"] = self.tail_beat_hz * moment.elapsed_s % 1
            speed, gain = math.hypot(*partner.velocity_m_per_s), partner.speed_gain_m_per_s2
            fish.shader["effort"] = float(tail_effort(speed, gain, self.length_m))
