"""Projectors: where each pixel lands on the screen, how overlaps blend, and what light results."""

from freemovr.formats.display_config import (
    DisplayConfig,
    copy_display_config,
    display_config,
    is_display_config,
    read_display_config,
)
from freemovr.maps.projector_map import ProjectorMap
from freemovr.maps.response import Response
from freemovr.projection.blending import blend
from freemovr.projection.light import ScreenSamples, screen_light
from freemovr.projection.pinhole import Viewport, pinhole_map
from freemovr.projection.rig_maps import projector_maps

__all__ = [
    "DisplayConfig",
    "ProjectorMap",
    "Response",
    "ScreenSamples",
    "Viewport",
    "blend",
    "copy_display_config",
    "display_config",
    "is_display_config",
    "pinhole_map",
    "projector_maps",
    "read_display_config",
    "screen_light",
]
