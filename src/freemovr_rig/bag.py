"""Records the loop's topics in a rosbag. ROS's own recorder would listen on every interface."""

import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from freemovr_msgs import msg
from std_msgs.msg import String

from freemovr.plumbing.drafts import unused_path
from freemovr_rig import ros, topics
from freemovr_rig.node import Node

_RECORDED = {
    topics.CALIBRATION: String,
    topics.FLYDRA_CALIBRATION: String,
    topics.DETECTIONS: msg.Detections,
    topics.DETECTIONS_WITH_SHAPES: msg.DetectionsWithShapes,
    topics.TRACKS: msg.Tracks,
    topics.TRACKS_WITH_HEADS: msg.TracksWithHeads,
    topics.WORLD_STATE: msg.WorldState,
    topics.FRAMES: msg.FrameShown,
    topics.PARTNERS: msg.Partner,
}
_CHUNK_BYTES = 16 * 1024
"""A crash loses the open chunk, so chunks are small."""


def _open(path: Path) -> Any:
    """Importing rosbag warns of its own source, and of a compression that is not used here."""
    logging.getLogger("rosout").addFilter(lambda record: "LZ4 support" not in record.getMessage())
    with warnings.catch_warnings(action="ignore"):
        import rosbag
    return rosbag.Bag(str(path), "w", chunk_threshold=_CHUNK_BYTES)


@contextmanager
def recording_bag(node: Node, folder: Path) -> Iterator[None]:
    """A restarted recorder begins another bag, and leaves the first as it is."""
    path = unused_path(folder / "topics.bag")
    bag = _open(path)
    lock, writing = threading.Lock(), True

    def write(topic: str, message: Any) -> None:
        nonlocal writing
        stamp = max(ros.Time.now(), ros.Time(0, 1))  # a bag refuses the time 0
        header = message._connection_header  # says whether it was latched
        with lock:
            try:
                if writing:
                    bag.write(topic, message, stamp, connection_header=header)
            except OSError as error:
                writing = False
                text = f"{path} ends here ({error.strerror}). `rosbag reindex` makes it readable."
                node.say("error", text)

    for topic, kind in _RECORDED.items():
        ros.subscribe(topic, kind, partial(write, ros.resolve_name(topic)), queue_size=10_000)
    try:
        yield
    finally:
        with lock, suppress(OSError):
            writing = False
            bag.close()
