"""A node's own cameras."""

from collections.abc import Callable
from functools import partial

from flydra_tracker.cameras import CameraGroup
from freemovr.observations import Detections
from freemovr_rig.images import open_image_topic
from freemovr_rig.node import Node


def camera_group(node: Node, deliver: Callable[[Detections, float], None]) -> CameraGroup:
    """It keeps this computer's own time, as its cameras' drivers do."""
    origin_s = 0.0 if node.simulated else None
    if origin_s is None and "frame" in node.memory:
        origin_s = node.memory["exposure_s"] - node.memory["frame"] / node.rig.cameras.frame_rate_hz
    return CameraGroup(
        node.rig.cameras,
        node.rig.camera_system,
        node.rig.detection,
        deliver,
        computer=node.parameters.computer or None,
        log=node.log,
        open_ros=partial(open_image_topic, node),
        origin_s=origin_s,
        clock=node.clock,
        now=node.rig_clock.local_s,
        plugins=node.plugins if node.rig.detector.finder else None,
    )
