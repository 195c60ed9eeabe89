"""Cameras of every kind behind one interface."""

from flydra_tracker.cameras.drivers import open_camera
from flydra_tracker.cameras.group import CameraGroup
from flydra_tracker.cameras.source import CameraLost, CameraSource, Grab, QueueSource
from flydra_tracker.sync.clocks import Timing

__all__ = [
    "CameraGroup",
    "CameraLost",
    "CameraSource",
    "Grab",
    "QueueSource",
    "Timing",
    "open_camera",
]
