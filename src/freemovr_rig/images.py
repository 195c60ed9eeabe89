"""Cameras as ROS image topics: reading any driver's, and publishing simulated ones."""

from collections.abc import Mapping

import rospy
from sensor_msgs.msg import CompressedImage
from sensor_msgs.msg import Image as ImageMessage

from flydra_tracker.cameras import CameraSource, QueueSource
from freemovr.arrays import Image
from freemovr.formats.depth import Depth
from freemovr.formats.pixels import image_from_message
from freemovr.rig import Rig
from freemovr.rig.cameras import CameraSettings
from freemovr_rig.node import Node


def open_image_topic(node: Node, name: str, settings: CameraSettings) -> CameraSource:
    """The header's stamp is taken as the exposure, unless the driver leaves it at 0."""
    source = QueueSource(on_close=lambda: subscriber.unregister())
    topic, depth = str(settings.topic), Depth(f"camera {name!r}", settings.bit_depth)

    def take(message: ImageMessage | CompressedImage) -> None:
        stamp_s, received_s, image = message.header.stamp.to_sec(), node.rig_clock.local_s(), None
        if node.simulated:
            received_s = stamp_s + node.rig.simulation.camera_delay_s
        try:
            image = image_from_message(message, f"camera {name!r}", depth)
        finally:  # an unreadable image is counted too
            source.put(image, stamp_s if stamp_s or node.simulated else None, received_s)

    kind = CompressedImage if topic.endswith("/compressed") else ImageMessage
    subscriber = node.subscribe(
        topic, kind, lambda message: message, take, queue_size=10, publishers=1
    )
    return source


class ImagePublishers:
    def __init__(self, rig: Rig) -> None:
        self._publishers = {
            name: rospy.Publisher(camera.topic, ImageMessage, queue_size=10, tcp_nodelay=True)
            for name, camera in rig.cameras.resolve(rig.camera_system.names).items()
        }

    def publish(self, exposure_s: float, images: Mapping[str, Image]) -> None:
        for name, image in images.items():
            self._publishers[name].publish(image_message(name, exposure_s, image))


def image_message(camera: str, exposure_s: float, image: Image) -> ImageMessage:
    height, width = image.shape
    message = ImageMessage(None, height, width, "mono8", 0, width, image.tobytes())
    message.header.frame_id = camera
    message.header.stamp = rospy.Time(0, round(exposure_s * 1e9))
    return message
