"""A node's threads may publish while rospy closes their topics."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.ros

NODE = """
import runpy, sys, types

def main():
    import rospy
    from std_msgs.msg import String

    rospy.init_node("talker", disable_signals=True)
    publisher = rospy.Publisher("words", String, queue_size=1)
    try:
        publisher.publish("too", "many")
    except TypeError:
        print("a mistake is still raised")

    def publish_after_closing(reason):
        print("closed:", publisher.impl.closed, "and admitted:", rospy.is_shutdown())
        publisher.publish("late")
        print("went on")

    rospy.core.add_preshutdown_hook(publish_after_closing)
    rospy.signal_shutdown("finished")

sys.modules["freemovr_rig.nodes.display_server"] = types.SimpleNamespace(main=main)
sys.argv[1:] = ["display_server"]
runpy.run_module("freemovr_rig.nodes", run_name="__main__")
"""


def test_a_message_published_during_shutdown_is_dropped_in_silence(graph):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    said, errors = graph.start(sys.executable, "-c", NODE, **pipes).communicate(timeout=60)
    assert errors == ""
    assert said == "a mistake is still raised\nclosed: True and admitted: False\nwent on\n"
