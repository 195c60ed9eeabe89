"""Cameras of every kind behind one interface."""

from typing import TYPE_CHECKING, Any

from flydra_tracker.cameras.drivers import open_camera
from flydra_tracker.cameras.group import CameraGroup
from flydra_tracker.cameras.source import CameraLost, CameraSource, Grab, QueueSource
from flydra_tracker.sync.clocks import Timing
from freemovr.lazy import load_name

if TYPE_CHECKING:
    from flydra_tracker.cameras.footage import Footage, open_footage

__all__ = [
    "CameraGroup",
    "CameraLost",
    "CameraSource",
    "Footage",
    "Grab",
    "QueueSource",
    "Timing",
    "open_camera",
    "open_footage",
]


def __getattr__(name: str) -> Any:
    return load_name(__name__, dict.fromkeys(("Footage", "open_footage"), "footage"), name)
