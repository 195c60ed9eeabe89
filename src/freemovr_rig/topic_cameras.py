"""Image topics for a command that is not one of a rig's nodes, such as a calibration step."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from flydra_tracker.cameras import CameraSource, QueueSource
from flydra_tracker.cameras.drivers import RosOpener
from freemovr.errors import InputError, SetupError
from freemovr.formats.depth import Depth
from freemovr.formats.pixels import image_from_message
from freemovr.rig.cameras import CameraSettings
from freemovr_rig.master import ros_graph

_RECEIVE_BUFFER_BYTES = 2**24


@contextmanager
def topic_cameras() -> Iterator[RosOpener]:
    """Joins the master in ROS_MASTER_URI when the first topic is opened."""
    with ExitStack() as stack:
        joined = False

        def open_topic(name: str, settings: CameraSettings) -> CameraSource:
            nonlocal joined
            if not joined:
                _join(stack, name)
                joined = True
            return _subscribe(str(settings.topic), settings.bit_depth)

        yield open_topic


def _join(stack: ExitStack, name: str) -> None:
    if not (master_uri := os.environ.get("ROS_MASTER_URI")):
        raise SetupError(
            f"Camera {name!r} is a ROS topic. Start its driver and set ROS_MASTER_URI, or give it "
            "another driver under cameras.devices."
        )
    logs = stack.enter_context(TemporaryDirectory(ignore_cleanup_errors=True))
    stack.enter_context(ros_graph(Path(logs), master_uri))
    import rospy

    rospy.init_node("calibrate", argv=[], anonymous=True, disable_signals=True, disable_rosout=True)
    stack.callback(rospy.signal_shutdown, "done")


def _subscribe(topic: str, bit_depth: int | None) -> CameraSource:
    import rospy
    from sensor_msgs.msg import Image

    source = QueueSource(on_close=lambda: subscriber.unregister(), capacity=20)
    depth = Depth(topic, bit_depth)

    def receive(message: Any) -> None:
        try:
            image = image_from_message(message, topic, depth)
            source.put(image, message.header.stamp.to_sec(), time.time())
        except InputError as error:
            rospy.logerr_once(str(error))

    subscriber = rospy.Subscriber(
        topic, Image, receive, queue_size=10, buff_size=_RECEIVE_BUFFER_BYTES, tcp_nodelay=True
    )
    return source
