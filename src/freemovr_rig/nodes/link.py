"""Carries this rig's animal and stance to the linked rigs, and theirs to the displays."""

import platform
import threading
from contextlib import closing

from freemovr_msgs import msg
from std_msgs.msg import String

from freemovr.plumbing.textfiles import parse_json
from freemovr.settings import validate
from freemovr_experiment.link.datagram import HEARTBEAT_S, Stance
from freemovr_experiment.link.wire import Wire
from freemovr_rig import messages, ros, topics
from freemovr_rig.foreign_tracks import subscribe_to_tracks
from freemovr_rig.link_socket import LinkSocket
from freemovr_rig.node import Node
from freemovr_rig.twin_topics import Header


def run(node: Node) -> None:
    plan, lock, sent_s = node.read_plan(), threading.Lock(), 0.0
    assert plan.link
    partners = ros.advertise(topics.PARTNERS, msg.Partner, queue_size=20)
    news = ros.advertise(topics.LINK_HEARD, String, queue_size=20)

    def send() -> None:
        nonlocal sent_s
        wire.send(sent_s := node.now_s())

    def take_tracks(message: msg.TracksWithHeads, _: Header) -> None:
        node.hurry()
        tracks = messages.read_tracks(message)
        with lock:
            wire.set_tracks(tracks)
            send()

    def take_stance(message: String) -> None:
        stance = validate(Stance, parse_json(message.data, "The stance"), "The stance")
        with lock:
            wire.set_stance(stance, node.now_s())
            send()

    with closing(LinkSocket(plan.link)) as port:
        wire = Wire(plan, f"{platform.node()}:{node.parameters.out}", node.log, port.send)
        subscribe_to_tracks(node, take_tracks, queue_size=10, publishers=0)
        node.subscribe(topics.LINK_STANCE, String, take_stance, queue_size=10)
        node.start()
        node.hurry()
        while node.running:
            received = port.receive()
            now_s = node.now_s()
            with lock:
                heard = wire.take(*received, now_s) if received else None
                if abs(now_s - sent_s) >= HEARTBEAT_S:
                    send()
            if heard:
                if heard.animal:
                    partners.publish(heard.name, "live", heard.animal)
                news.publish(heard.model_dump_json())
