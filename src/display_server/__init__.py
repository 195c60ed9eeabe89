"""Worlds in, projector frames out."""

from display_server.display import Beat, Display
from display_server.renderer import Renderer
from display_server.views import VIEWS, DebugCamera
from display_server.windows import Monitor, monitors

__all__ = ["VIEWS", "Beat", "DebugCamera", "Display", "Monitor", "Renderer", "monitors"]
