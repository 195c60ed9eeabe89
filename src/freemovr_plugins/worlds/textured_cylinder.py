"""The classic optomotor drum, with any picture on its wall."""

import math
from typing import Annotated

from pydantic import Field

from freemovr import (
    Colour,
    Cylinder,
    ExistingPath,
    Live,
    Moment,
    Positive,
    Ramp,
    Scene,
    Shader,
    Texture,
    Vector,
    World,
)
from freemovr_plugins.worlds.parameters import Fraction
from freemovr_plugins.worlds.waves import WAVES

_CHECKS = """
vec4 shade(vec4 colour) {
    return vec4(vec3(0.5 + 0.5 * contrast * chequer((uv - slide) * checks)), 1.0);
}
"""
_IMAGE = """
vec4 shade(vec4 colour) {
    vec4 texel = texture(image, uv - slide);
    return vec4(mix(vec3(0.5), texel.rgb, contrast), max(texel.a, least_alpha));
}
"""
SHARP_UP_TO_PX = 180
"""A pixel of an image this narrow spans 2° or more, so smoothing would take away its contrast."""
Even = Annotated[int, Field(gt=0, multiple_of=2)]


class TexturedCylinder(World):
    """An open cylinder whose pattern can turn and rise."""

    image: ExistingPath | None = None
    """Wraps once, anticlockwise from +x, with values taken as linear light. Checks by default."""
    sharp: bool | None = None
    """Whether the image's pixels have crisp edges. By default, if it is at most 180 wide."""
    see_through: bool = False
    """Whether the image's transparent parts show what is behind them."""
    checks: tuple[Even, Even] = (16, 8)
    """Round, and up."""
    contrast: Live[Fraction] = 1.0
    """0 is plain grey."""
    diameter_m: Positive = 1.0
    height_m: Positive = 1.0
    centre_m: Live[Vector] = (0.0, 0.0, 0.5)
    follows_eye: Annotated[str, Field(pattern="^x?y?z?$")] = ""
    """These coordinates of the centre are the eye's instead."""
    rotation_rad: Live[Ramp] = Ramp()
    """Anticlockwise, seen from above."""
    rise_m: Live[Ramp] = Ramp()
    """Slides the pattern up the wall."""
    v_offset: Live[Ramp] = Ramp()
    """Slides it down, in heights of the drum, as in the original."""
    background: Colour = "grey"

    def build(self, scene: Scene) -> None:
        pattern: dict[str, object] = {"checks": self.checks}
        holes = False
        if self.image:
            image = Texture(self.image, smooth=not self.sharp)
            if self.sharp is None and image.image.shape[1] <= SHARP_UP_TO_PX:
                image = Texture(self.image, smooth=False)
            holes = self.see_through and bool(image.image[..., 3].min() < 255)
            pattern = {"image": image, "least_alpha": float(not holes)}
        shader = Shader(
            fragment=_IMAGE if self.image else WAVES + _CHECKS,
            uniforms={"contrast": 0.0, "slide": (0.0, 0.0), **pattern},
            blend=holes,
        )
        scene.background = self.background
        scene.add(
            Cylinder(
                name="wall",
                diameter_m=self.diameter_m,
                height_m=self.height_m,
                capped=False,
                shader=shader,
            )
        )

    def pose(self, scene: Scene, moment: Moment) -> None:
        x_m, y_m, z_m = (
            eye_m if axis in self.follows_eye else own_m
            for axis, eye_m, own_m in zip("xyz", moment.eye.position_m, self.centre_m, strict=True)
        )
        wall = scene["wall"]
        wall.position_m = (x_m, y_m, z_m - self.height_m / 2)
        wall.shader["contrast"] = self.contrast
        wall.shader["slide"] = (
            self.rotation_rad.at(moment.time_s) / math.tau % 1,
            (self.rise_m.at(moment.time_s) / self.height_m - self.v_offset.at(moment.time_s)) % 1,
        )
