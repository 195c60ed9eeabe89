"""Detections and tracks each have two topics: a full one for the loop, and a plain one.

A plain message is the first field of a full one. Our nodes publish it too while anyone listens,
and take it from programs that publish nothing else.
"""

import threading
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakSet

import rospy
from freemovr_msgs import msg

from freemovr_rig import topics
from freemovr_rig.node import Node

if TYPE_CHECKING:
    from flydra_tracker.loop import FrameLoop

Header = Mapping[str, str]
"""That of a ROS connection, which its publisher fills."""

_COPY_OF, _RECORDED_IN = "copy_of", "recorded_in"
_TURNS = {"display": 0, "experiment": 2}
"""The experiment comes last, since on waking it may take the sender's core."""


class Twins(NamedTuple):
    full_topic: str
    full_kind: Any
    plain_topic: str
    plain_kind: Any
    queue_size: int


DETECTIONS = Twins(
    topics.DETECTIONS_WITH_SHAPES, msg.DetectionsWithShapes, topics.DETECTIONS, msg.Detections, 500
)
TRACKS = Twins(topics.TRACKS_WITH_HEADS, msg.TracksWithHeads, topics.TRACKS, msg.Tracks, 100)


class TwinPublisher(rospy.SubscribeListener):
    def __init__(self, node: Node, twins: Twins, loop: "FrameLoop | None" = None) -> None:
        """A `loop` sends the full messages itself, down the connections that rospy accepts."""
        options = {"queue_size": twins.queue_size, "tcp_nodelay": True}
        self._full = rospy.Publisher(
            twins.full_topic,
            twins.full_kind,
            headers={_RECORDED_IN: node.parameters.run},
            **options,
        )
        self._plain = rospy.Publisher(
            twins.plain_topic, twins.plain_kind, headers={_COPY_OF: twins.full_topic}, **options
        )
        self._field, self._loop = twins.full_kind.__slots__[0], loop
        self._handed_over, self._lock = WeakSet[Any](), threading.Lock()
        if loop:
            self._full.impl.add_subscriber_listener(self)
            self.peer_subscribe()

    def peer_subscribe(self, *_: object) -> None:
        with self._lock:
            for link in set(self._full.impl.connections).difference(self._handed_over):
                self._handed_over.add(link)
                if self._loop and (socket := link.socket):
                    kind = link.endpoint_id.rpartition("/")[2].partition("_")[0]
                    self._loop.connect(socket.fileno(), _TURNS.get(kind, 1))

    @property
    def heard(self) -> bool:
        """Whether anyone would get what `publish` is given."""
        topics = [self._plain] if self._loop else [self._plain, self._full]
        return any(topic.get_num_connections() for topic in topics)

    def publish(self, message: Any) -> None:
        if not self._loop:
            self._full.publish(message)
        if self._plain.get_num_connections():
            self._plain.publish(getattr(message, self._field))


def subscribe_to_twins(
    node: Node,
    twins: Twins,
    take: Callable[[Any, Header], object],
    *,
    queue_size: int,
    publishers: int = 1,
) -> list[rospy.Subscriber]:
    """`take` gets every message once, as a full one. The node is ready with its `publishers`."""

    def take_full(message: Any) -> None:
        take(message, message._connection_header)

    def take_plain(message: Any) -> None:
        if not is_copy(header := message._connection_header):
            take(twins.full_kind(**{twins.full_kind.__slots__[0]: message}), header)

    def is_copy(header: Header) -> bool:
        """`rosbag play` drops our mark, but is known by sending the full topic too."""
        links = getattr(full.impl, "connections", ())  # it has none once it is unregistered
        senders = (link.header.get("callerid") for link in links if link.header)
        return _COPY_OF in header or header.get("callerid") in senders

    subscribe = partial(node.subscribe, read=lambda message: message, queue_size=queue_size)
    full = subscribe(twins.full_topic, twins.full_kind, take=take_full)
    plain = subscribe(twins.plain_topic, twins.plain_kind, take=take_plain)
    node.links.hang_up(plain.name, is_copy)
    node.need([plain, full], publishers)
    return [plain, full]


def is_ours(header: Header) -> bool:
    """Whether the sender is one of our nodes, of any run."""
    return _RECORDED_IN in header


def is_recorded(header: Header, node: Node) -> bool:
    """Whether the sender is a node of this run, which saves what it publishes."""
    return header.get(_RECORDED_IN) == node.parameters.run
