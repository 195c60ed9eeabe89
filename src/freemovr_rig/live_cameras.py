"""A node's own cameras, and small copies of their images for the dashboard."""

import time
from collections.abc import Callable
from functools import partial
from itertools import cycle

import cv2
import numpy as np
import rospy
from freemovr_msgs import msg

from flydra_tracker.cameras import CameraGroup
from freemovr.observations import Detections
from freemovr_rig import topics
from freemovr_rig.images import open_image_topic
from freemovr_rig.node import Node

PREVIEW_WIDTH_PX = 320
PREVIEW_EVERY_S = 0.5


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


class Previews:
    """One camera at a time, so that no frame waits for many."""

    def __init__(self, cameras: CameraGroup) -> None:
        self._cameras, self._names, self._due_s = cameras, cycle(cameras.names), 0.0
        self._sent: dict[str, Detections] = {}
        self._publisher = rospy.Publisher(topics.CAMERA_PREVIEWS, msg.CameraPreview, queue_size=5)

    def send(self) -> None:
        cameras = self._cameras
        if time.monotonic() < self._due_s or not cameras.names:
            return
        self._due_s = time.monotonic() + PREVIEW_EVERY_S / len(cameras.names)
        latest = cameras.latest(name := next(self._names))
        if (
            self._publisher.get_num_connections()
            and latest
            and latest[1] is not self._sent.get(name)
        ):
            image, found = latest
            self._sent[name] = found
            height, width = image.shape
            scale = min(PREVIEW_WIDTH_PX / width, 1.0)
            small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            jpeg = cv2.imencode(".jpg", small)[1].tobytes()
            points = np.column_stack([found.points["x"], found.points["y"]]).ravel().tolist()
            self._publisher.publish(name, width, height, jpeg, points)
