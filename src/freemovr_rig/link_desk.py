"""The experiment node's side of the link node."""

from collections import deque

from std_msgs.msg import String

from freemovr.plan import Link
from freemovr.plumbing.textfiles import parse_json
from freemovr.settings import validate
from freemovr_experiment import Runner
from freemovr_experiment.link.datagram import HEARTBEAT_S, Heard, Stance
from freemovr_experiment.link.pact import Pact
from freemovr_rig import ros, topics
from freemovr_rig.node import Node


class LinkDesk:
    def __init__(self, node: Node, link: Link) -> None:
        self.pact = Pact(link, node.log)
        self._heard: deque[Heard] = deque(maxlen=1000)
        self._stances = ros.advertise(topics.LINK_STANCE, String, queue_size=10)
        self._told: Stance | None = None
        self._told_s = 0.0
        node.subscribe(topics.LINK_HEARD, String, self._heard.append, queue_size=20, read=_read)

    def listen(self) -> None:
        while self._heard:
            self.pact.hear(self._heard.popleft())

    def tell(self, runner: Runner, now_s: float) -> None:
        stance = runner.stance(now_s)
        if stance != self._told or abs(now_s - self._told_s) >= HEARTBEAT_S:
            self._told, self._told_s = stance, now_s
            self._stances.publish(stance.model_dump_json())


def _read(message: String) -> Heard:
    return validate(Heard, parse_json(message.data, "The link's news"), "The link's news")
