"""Inputs and outputs that are ROS topics."""

import math
from collections.abc import Callable
from typing import Any

from std_msgs import msg

from freemovr.errors import InputError
from freemovr.tables.outages import Outages
from freemovr_experiment.lines.ports import Deliver
from freemovr_experiment.lines.sensors import Reading
from freemovr_rig import ros
from freemovr_rig.node import Node

_WHOLE = [f"{kind}{bits}" for kind in ("Int", "UInt") for bits in (8, 16, 32, 64)]
_KINDS = {
    f"std_msgs/{name}": getattr(msg, name) for name in ("Bool", "Float32", "Float64", *_WHOLE)
}


def _resolved(topic: str) -> str:
    """A private name is the experiment's."""
    return topic.replace("~", "experiment/")


def topic_switch(node: Node, key: str, topic: str) -> Callable[[bool], None]:
    publisher = ros.advertise(_resolved(topic), msg.Bool, queue_size=10, latch=True)
    publisher.publish(False)

    def switch(on: bool) -> None:
        publisher.publish(on)
        if on and key.startswith("outputs.") and not publisher.get_num_connections():
            node.complain(key, f"{key} came on, but nothing listens to {topic}. Start its node.")

    return switch


class TopicInput:
    """Its messages are stamped as they arrive."""

    def __init__(self, node: Node, key: str, topic: str, deliver: Deliver) -> None:
        self._node, self._key, self._topic, self._deliver = node, key, topic, deliver
        self._outages = Outages(node.log, f"{topic} ({key}) had no publisher")
        self._subscriber = node.subscribe(
            _resolved(topic), ros.AnyMessage, self._take, queue_size=10_000
        )
        self.trouble: str | None = None

    def check(self) -> str | None:
        """Why it cannot be read, if nothing publishes. Raises InputError for a wrong type."""
        kinds = [header.get("type") for header in ros.sender_headers(self._subscriber)]
        if kinds and not any(kind in _KINDS for kind in kinds):
            raise InputError(
                f"{self._key}.topic: {self._topic} carries {kinds[0]}. Publish std_msgs/Bool, "
                "Float64, Int32 or the like."
            )
        return None if kinds else f"Nothing publishes {self._topic}, for {self._key}. Start it."

    def tend(self) -> None:
        try:
            trouble = self.check()
        except InputError as error:
            trouble = str(error)
        now_s = self._node.now_s()
        if trouble and not self.trouble:
            self._node.say("error", trouble)
            self._deliver([Reading(now_s, self._key, math.nan)])
        elif self.trouble and not trouble:
            self._node.say("info", f"{self._topic} is published again.")
        self.trouble = trouble
        self._outages.note(bool(trouble), now_s)

    def close(self) -> None:
        self._outages.mark()

    def _take(self, raw: Any) -> None:
        time_s = self._node.now_s()
        if kind := _KINDS.get(raw._connection_header["type"]):
            value = float(kind().deserialize(raw._buff).data)
            self._deliver([Reading(time_s, self._key, value if math.isfinite(value) else math.nan)])
