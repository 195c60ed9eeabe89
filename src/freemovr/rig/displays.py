"""The rig file's `displays` and `rendering` sections."""

import os
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from freemovr.errors import InputError
from freemovr.rig.projectors import ProjectorSettings
from freemovr.settings import Name, Settings, Vector

SHADER_VARIABLE = "FREEMOVR_SHADER_WARP"
MAX_CUBE_PX = 2048


def _rgb(colour: Any) -> Vector:
    from freemovr.scene.values import rgba

    try:
        return rgba(colour)[:3]
    except TypeError:
        raise ValueError("give a colour's name, a grey level or [red, green, blue]") from None


class WindowSettings(Settings):
    monitor: Name | None = None
    """As `xrandr` names it. The primary one by default."""
    x_display: Name | None = None
    """Such as `:0.1`. By default, the DISPLAY variable."""
    fullscreen: bool = True
    left_px: int = 0
    top_px: int = 0
    """Unless full screen: from the corner of `monitor`, or else of the X screen."""
    decorated: bool = False
    """With a frame and a cursor."""
    vsync: bool = True


class PhotodiodeSettings(Settings):
    """A row of squares in a corner. The nth from the corner is white while bit n of the frame
    count is set, so the first one changes on every frame."""

    corner: Literal["top_left", "top_right", "bottom_left", "bottom_right"] = "top_left"
    size_px: Annotated[int, Field(ge=1, le=1000)] = 32
    bits: Annotated[int, Field(ge=1, le=32)] = 1

    def require_fit(self, display: str, width_px: int, height_px: int) -> None:
        if self.bits * self.size_px > width_px or self.size_px > height_px:
            raise InputError(
                f"displays.{display}.photodiode does not fit in {width_px} x {height_px} pixels. "
                "Lower its size_px or bits."
            )


class DisplaySettings(ProjectorSettings):
    """One projector, and the timing of the process that drives it."""

    computer: Name | None = None
    refresh_hz: Annotated[float, Field(gt=0, le=2000)] = 120.0
    delay_s: Annotated[float, Field(ge=0, le=0.5)] = 0.008
    """From the buffer swap to light on the screen."""
    delay_measured: bool = False
    window: WindowSettings = WindowSettings()
    photodiode: PhotodiodeSettings | None = None


def soft_warp_allowed() -> bool:
    """Whether the engine may do the warp by itself, where OpenGL has no graphics card."""
    return os.environ.get(SHADER_VARIABLE, "") in ("", "0")


class RenderingSettings(Settings):
    """What all displays share."""

    backend: Literal["gl", "cuda"] = "gl"
    """What does the warp and places dots. A display that cannot use `cuda` refuses to start."""
    tethered: bool = False
    """The screen is fixed to the animal, and the world turns with its orientation."""
    tethered_eye_m: Vector = (0.0, 0.0, 0.0)
    """Where a tethered animal's eye is held, in the screen's frame."""
    cube_px: Annotated[int, Field(ge=16, le=MAX_CUBE_PX, multiple_of=2)] = 512
    cube_bits: Literal[8, 16] = 8
    """A channel's depth before gamma. 16 gives finer steps near black."""
    antialias: bool = False
    level_black: bool = False
    """Raises all of the screen to its brightest black, at a cost in contrast."""
    near_m: Annotated[float, Field(ge=1e-6, le=1)] = 0.001
    """Objects nearer than this are drawn, but do not hide each other properly."""
    safe_background: Annotated[Vector, BeforeValidator(_rgb)] = (0.5, 0.5, 0.5)
    """Shown with no world, on losing the animal and when a World fails."""
