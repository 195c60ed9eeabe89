"""Runs one computer's cameras, and publishes their points."""

from flydra_tracker.loop import FrameLoop
from freemovr_rig import messages
from freemovr_rig.live_cameras import filming, own_detectors, own_numberer
from freemovr_rig.node import IDLE_S, Node
from freemovr_rig.twin_topics import DETECTIONS, TwinPublisher


def run(node: Node) -> None:
    parts = (own_numberer(node), own_detectors(node), node.clock, node.log)
    loop = FrameLoop(*parts, live=True, patient=node.simulated)
    if node.remote:
        clock = node.rig_clock
        loop.ahead_of_rig_s = lambda: clock.ahead_s if clock.measured.is_set() else None
    publisher = TwinPublisher(node, DETECTIONS, loop)
    with filming(node, loop, loop.take) as cameras:
        node.start()
        while node.running:
            loop.wait(IDLE_S, prompt=publisher.heard)
            for outcome in loop.take():
                if publisher.heard:
                    publisher.publish(messages.shapes_message(*outcome.images[0]))
            loop.warn_of_losses(node.now_s())
            cameras.check()
