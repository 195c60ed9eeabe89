"""Runs one computer's cameras, and publishes their points."""

from dataclasses import replace

from freemovr.observations import Detections
from freemovr_rig import messages
from freemovr_rig.live_cameras import camera_group
from freemovr_rig.node import Node
from freemovr_rig.previews import previewing
from freemovr_rig.twin_topics import DETECTIONS, TwinPublisher


def run(node: Node) -> None:
    publisher, clock = TwinPublisher(node, DETECTIONS), node.rig_clock
    stamped_by_ptp = node.rig.cameras.sync.mode == "ptp"

    def on_rig_clock(found: Detections) -> Detections:
        if not node.remote:
            return found
        exposure_s = found.exposure_s - (0.0 if stamped_by_ptp else clock.ahead_s)
        return replace(found, exposure_s=exposure_s, received_s=found.received_s - clock.ahead_s)

    def deliver(found: Detections, detect_s: float) -> None:
        if not node.remote or clock.measured.is_set():
            publisher.publish(messages.shapes_message(on_rig_clock(found), detect_s))

    with camera_group(node, deliver) as cameras:
        node.start()
        with previewing(cameras, on_rig_clock):
            while node.running:
                node.stopping.wait(0.1)
                cameras.check()
