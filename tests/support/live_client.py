"""live_client.py ANSWER.json REQUEST...: what other ROS programs might do to a running rig."""

import json
import math
import os
import sys
import time
from pathlib import Path
from xmlrpc.client import ServerProxy

import rosgraph
import rospy
import std_msgs.msg
from diagnostic_msgs.msg import DiagnosticArray
from freemovr_msgs import msg, srv
from sensor_msgs.msg import Image
from std_msgs.msg import String


def health():
    heard = {}

    def note(message):
        for status in message.status:
            values = {pair.key: pair.value for pair in status.values}
            heard[status.name] = {"level": status.level, "message": status.message, **values}

    rospy.Subscriber("/diagnostics", DiagnosticArray, note)
    published, _, _ = rosgraph.Master("/client").getSystemState()
    nodes, deadline_s = set(dict(published).get("/diagnostics", ())), time.monotonic() + 10
    while not nodes <= set(heard) and time.monotonic() < deadline_s:
        time.sleep(0.02)
    return dict(heard)


def control(*commands):
    """Each is `action:text`. Gives each one's answer, with the status that followed."""
    call, answers = rospy.ServiceProxy("experiment/control", srv.Control), []
    for command in commands:
        answer = call(*command.partition(":")[::2])
        time.sleep(0.1)
        stopped = command == "stop"
        status = stopped or json.loads(rospy.wait_for_message("experiment/status", String).data)
        answers.append({"done": answer.done, "message": answer.message, "status": status})
    return answers


def listeners(node, prefix):
    """By topic, the nodes that this one is sending to."""
    links = ServerProxy(rosgraph.Master("/client").lookupNode(node)).getBusInfo("/client")[2]
    sent = sorted((link[4], link[1]) for link in links if link[2] == "o")
    return {t: [n for own, n in sent if own == t] for t, _ in sent if t.startswith(prefix)}


def advertise_cameras(*names):
    drivers = [rospy.Publisher(f"cameras/{name}/image_raw", Image, queue_size=1) for name in names]
    while drivers:
        time.sleep(1)


def publish_file(topic, kind, path):
    """Publishes the number in a file, over and over."""
    publisher = rospy.Publisher(topic, getattr(std_msgs.msg, kind), queue_size=10)
    while True:
        if text := Path(path).read_text():
            publisher.publish(text if kind == "String" else int(text))
        time.sleep(0.05)


class Garbled(msg.Tracks):
    def serialize(self, buffer):
        buffer.write(b"\x01\x02\x03")


def rubbish():
    lost = msg.Estimate(obj_id=1, position_m=[math.nan] * 3, orientation_xyzw=[0, 0, 0, 1])
    state = msg.WorldState(number=10**9, world=msg.WorldSpec("shade", "{not json", 0), clock="wall")
    sent = {
        "tracks": [
            msg.Tracks(1, time.time(), "wall", [lost]),
            msg.Tracks(1, math.inf, "wall", []),
            Garbled(),
        ],
        "world_state": [state],
    }
    for topic, messages in sent.items():
        publisher = rospy.Publisher(topic, type(messages[0]), queue_size=10)
        while publisher.get_num_connections() < (3 if topic == "tracks" else 2):
            time.sleep(0.05)
        time.sleep(0.2)
        for message in messages:
            publisher.publish(message)
            time.sleep(0.1)


if __name__ == "__main__":
    rospy.init_node("client", anonymous=True, disable_signals=True)
    Path(sys.argv[1]).write_text(json.dumps(globals()[sys.argv[2]](*sys.argv[3:])))
    os._exit(0)
