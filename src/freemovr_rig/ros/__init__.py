"""The one adapter to rospy: all that a node may ask of it."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeAlias
from weakref import WeakSet

import rospy
from rospy.impl import simtime

from freemovr_rig.processes import set_on_signals

_RECEIVE_BUFFER_BYTES = 2**22
"""rospy drops stale messages only among those that one read of this size brings."""

Publisher: TypeAlias = rospy.Publisher
Subscriber: TypeAlias = rospy.Subscriber
Time: TypeAlias = rospy.Time
AnyMessage = rospy.AnyMsg
Service, ServiceException = rospy.Service, rospy.ServiceException
get_name, get_namespace, resolve_name = rospy.get_name, rospy.get_namespace, rospy.resolve_name
get_param, myargv = rospy.get_param, rospy.myargv
get_time, get_rostime_cond = rospy.get_time, rospy.rostime.get_rostime_cond
is_shutdown = rospy.is_shutdown
loginfo, logwarn = rospy.loginfo, rospy.logwarn
logerr, logerr_once = rospy.logerr, rospy.logerr_once


def join(name: str) -> threading.Event:
    """Makes this process a node. The event is set when a signal tells it to stop."""
    sys.setswitchinterval(0.0005)  # a busy thread would otherwise keep a message waiting for 5 ms
    rospy.init_node(name, disable_signals=True)
    stopping = threading.Event()
    set_on_signals(stopping, (signal.SIGINT, signal.SIGTERM))
    return stopping


def leave() -> None:
    rospy.core._TIMEOUT_SHUTDOWN_JOIN = 0  # or it waits half a second for a thread that only naps
    rospy.signal_shutdown("finished")


@contextmanager
def visiting(name: str) -> Iterator[None]:
    """Makes a command a node for a while. Its arguments and signals stay its own."""
    rospy.init_node(name, argv=[], anonymous=True, disable_signals=True, disable_rosout=True)
    try:
        yield
    finally:
        leave()


def choose_clock(*, simulated: bool) -> None:
    """Whether to follow /clock, whatever /use_sim_time says. Only a node can."""
    simtime._is_use_simtime = lambda: simulated
    if simulated:
        simtime.init_simtime()


def stamp(time_s: float) -> Time:
    return Time.from_sec(max(time_s, 0.0))


def advertise(
    topic: str,
    kind: type,
    *,
    queue_size: int,
    latch: bool = False,
    headers: Mapping[str, str] | None = None,
) -> Publisher:
    return Publisher(
        topic, kind, queue_size=queue_size, latch=latch, headers=headers, tcp_nodelay=True
    )


def subscribe(
    topic: str,
    kind: type,
    take: Callable[[Any], object],
    *,
    queue_size: int | None,
    buffer_bytes: int = _RECEIVE_BUFFER_BYTES,
) -> Subscriber:
    return Subscriber(
        topic, kind, take, queue_size=queue_size, buff_size=buffer_bytes, tcp_nodelay=True
    )


def sender_headers(subscriber: Subscriber) -> list[Mapping[str, str]]:
    """rospy's own count includes those still shaking hands, whose messages would be lost."""
    links = subscriber.impl.connections if subscriber.impl else ()  # none once it is unregistered
    return [link.header for link in links if link.header]


class HandOver(rospy.SubscribeListener):
    """Gives `take` each connection that a topic accepts: its subscriber's name, and its socket."""

    def __init__(self, publisher: Publisher, take: Callable[[str, int], object]) -> None:
        self._topic, self._take = publisher.impl, take
        self._handed_over, self._lock = WeakSet[Any](), threading.Lock()
        self._topic.add_subscriber_listener(self)
        self.peer_subscribe()

    def peer_subscribe(self, *_: object) -> None:
        with self._lock:
            for link in set(self._topic.connections).difference(self._handed_over):
                self._handed_over.add(link)
                if socket := link.socket:
                    self._take(link.endpoint_id, socket.fileno())
