"""The rig file's `simulation` section: how the hardware is modelled where there is none."""

import math
from collections.abc import Iterator
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from freemovr.arrays import Floats
from freemovr.errors import InputError
from freemovr.geometry.camera import CameraSystem
from freemovr.rig.arena import require_volume
from freemovr.rig.inputs import InputScript
from freemovr.rig.projectors import ProjectorSettings
from freemovr.rig.screen import ScreenSettings
from freemovr.rig.tank import TankSettings
from freemovr.settings import ExistingPath, Name, Positive, Settings, Vector

Delay = Annotated[float, Field(ge=0, le=1)]
GreyLevel = Annotated[float, Field(ge=0, le=255)]


class Stall(Settings):
    """The displays draw nothing for a while."""

    at_s: Annotated[float, Field(ge=0)]
    duration_s: Positive


class Lag(Settings):
    """Images exposed for a while arrive later than usual. Those after them wait their turn."""

    at_s: Annotated[float, Field(ge=0)]
    duration_s: Positive
    delay_s: Delay


class Bump(Settings):
    """A camera is knocked, and stays so."""

    at_s: Annotated[float, Field(ge=0)]
    camera: Name
    turn_deg: Vector = (0.0, 0.0, 0.0)
    """A rotation vector in the arena's axes, about the camera's own centre."""
    shift_m: Vector = (0.0, 0.0, 0.0)


class Leak(Settings):
    """The water's surface falls at once, as the cameras see it."""

    at_s: Annotated[float, Field(ge=0)]
    fall_m: Annotated[float, Field(ge=-0.1, le=0.1)]


class Obstacle(Settings):
    """A box that cameras cannot see through. Animals pass through it, and do not see it."""

    lower_m: Vector
    upper_m: Vector
    level: GreyLevel = 100.0

    @model_validator(mode="after")
    def _has_volume(self) -> Self:
        require_volume(self.lower_m, self.upper_m)
        return self

    def reach(self, origins_m: Floats, directions: Floats) -> Floats:
        """To where each ray enters it, in lengths of its direction. NaN if it misses."""
        with np.errstate(divide="ignore", invalid="ignore"):
            faces = [
                (corner_m - origins_m) / directions for corner_m in (self.lower_m, self.upper_m)
            ]
        enters, leaves = np.fmin(*faces).max(-1).clip(0), np.fmax(*faces).min(-1)
        return np.where(enters < leaves, enters, np.nan)


class TrueDisplay(ProjectorSettings):
    """Replaces all that the display of this name says about its light."""

    @model_validator(mode="after")
    def _own_format(self) -> Self:
        if self.original_config:
            raise ValueError("`original_config` cannot be used here. Give a `calibration`")
        return self


class SimulationSettings(Settings):
    camera_delay_s: Delay = 0.006
    """From the middle of the exposure to the image in memory."""
    tracker_delay_s: Delay = 0.001
    """From there to the track's arrival at the experiment and the displays."""
    draw_delay_s: Delay = 0.003
    """From taking the newest track to the buffer swap."""
    stalls: tuple[Stall, ...] = ()
    lags: tuple[Lag, ...] = ()
    bumps: tuple[Bump, ...] = ()
    leaks: tuple[Leak, ...] = ()
    background_level: GreyLevel = 180.0
    animal_level: GreyLevel = 30.0
    noise_levels: GreyLevel = 2.0
    """The standard deviation of each pixel."""
    blur_px: Annotated[float, Field(ge=0.3, le=10)] = 0.7
    exposure_s: Annotated[float, Field(ge=0, le=0.1)] = 0.0
    """A moving animal is smeared over this time."""
    shadow: Annotated[float, Field(ge=0, le=1)] = 0.2
    """The share of the floor's light that an animal can block."""
    lamp_direction: Vector = (-0.5, 0.4, 1.0)
    """Towards the lamp that casts the shadows."""
    lamp_width_deg: Annotated[float, Field(ge=0, le=120)] = 20.0
    """As the animal sees it. A wider lamp casts softer shadows."""
    specks: Annotated[int, Field(ge=0, le=10_000)] = 20
    """Fixed ones, in each camera's view of the arena."""
    glints: Annotated[int, Field(ge=0, le=1000)] = 2
    """Flickering ones, likewise."""
    droppings_per_minute: Annotated[float, Field(ge=0, le=600)] = 3.0
    """From each animal."""
    obstacles: Annotated[tuple[Obstacle, ...], Field(max_length=100)] = ()
    dropped_frames: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """The chance that a camera loses an image."""
    eye_source: Literal["tracker", "truth"] = "tracker"
    """With "truth", displays and experiment get the true pose, with its orientation."""
    full_detail: bool = False
    """Eyes sample frames drawn at the rig's own `cube_px`, however coarse their vision."""
    inputs: dict[Name, InputScript] = {}
    """What the rig's inputs do. One that is not listed stays at 0."""

    true_cameras: ExistingPath | None = None
    """With the other three: the hardware as it is, if its calibration is off."""
    true_screen: ScreenSettings | None = None
    true_tank: TankSettings | None = None
    true_displays: tuple[TrueDisplay, ...] = ()

    @model_validator(mode="after")
    def _lit_from_above(self) -> Self:
        x, y, z = self.lamp_direction
        if z <= 0.1 * math.hypot(x, y):
            raise ValueError(
                "lamp_direction must point upwards, by 6° or more. Raise its z. For light from "
                "beneath, set shadow to 0"
            )
        return self

    def mishaps(self, true: CameraSystem) -> Iterator[tuple[float, CameraSystem]]:
        """When the cameras or the water change, and how they are from then on."""
        mishaps: list[Bump | Leak] = [*self.bumps, *self.leaks]
        for each in sorted(mishaps, key=lambda each: each.at_s):
            try:
                if isinstance(each, Leak):
                    true = true.risen(-each.fall_m)
                else:
                    bumped = true[each.camera].moved(np.radians(each.turn_deg), each.shift_m)
                    true = true.with_camera(bumped)
            except InputError as error:
                raise InputError(f"Correct simulation.bumps or simulation.leaks. {error}") from None
            yield each.at_s, true
