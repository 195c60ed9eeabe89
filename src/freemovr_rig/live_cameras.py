"""A node's own cameras, and the loop that they feed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from flydra_tracker.cameras import CameraGroup, Grab
from flydra_tracker.finding import Detectors
from flydra_tracker.loop import FrameLoop
from flydra_tracker.rig_loop import rig_detectors
from flydra_tracker.sync import FrameNumberer, log_losses
from freemovr.errors import InputError
from freemovr_rig.images import open_image_topic
from freemovr_rig.node import Node
from freemovr_rig.numbering import last_frame
from freemovr_rig.previews import previewing
from freemovr_rig.video import open_video


def own_detectors(node: Node) -> Detectors:
    """For the cameras on this computer."""
    rig, here = node.rig, node.parameters.computer or None
    devices = rig.cameras.resolve(rig.camera_system.names) if node.parameters.cameras else {}
    names = [name for name, device in devices.items() if device.computer == here]
    return rig_detectors(rig, names, node.plugins if rig.detector.finder else None, live=True)


def own_numberer(node: Node) -> FrameNumberer:
    rig = node.rig
    return FrameNumberer.of(
        *(rig.cameras, rig.camera_system.names, node.log),
        mode=None if node.parameters.cameras else "given",
        origin_s=0.0 if node.simulated else None,
        after=last_frame(node.memory),
    )


@contextmanager
def filming(node: Node, loop: FrameLoop, take: Callable[[], object]) -> Iterator[CameraGroup]:
    """`take` gets the last outcomes, once the loop has closed."""
    video = loop.video = open_video(node, list(loop.sizes_px))

    def put_in_turn(name: str, grab: Grab) -> None:
        """The simulator waits for each frame's tracks, and so for the encoder."""
        assert video
        with video.waiting:
            loop.put(name, grab)

    deliver = put_in_turn if video and node.simulated else loop.put
    cameras = CameraGroup(
        *(node.rig.cameras, loop.sizes_px, deliver, loop.numberer),
        with_box=node.parameters.cameras and not node.parameters.computer,
        log=node.log,
        open_ros=partial(open_image_topic, node),
        now=node.rig_clock.local_s,
        hurry=node.hurry,
    )
    loop.start(node.hurry)
    try:
        with cameras, previewing(loop):
            try:
                yield cameras
            except InputError:  # such as images of another size, which no restart would mend
                if cameras.failed_at_once:
                    node.blame_set_up()
                raise
    finally:
        loop.close()
        take()
        if video:
            video.close()
        log_losses(node.log, node.now_s(), loop.counts)
