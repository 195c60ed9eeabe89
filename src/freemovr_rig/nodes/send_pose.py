"""Holds the eye of the original's display servers in one place."""

import argparse

from geometry_msgs.msg import Point, Pose, Quaternion

from freemovr_rig import ros


def point(text: str) -> Point:
    x, y, z = map(float, text.split(","))
    return Point(x, y, z)


def main() -> None:
    parser = argparse.ArgumentParser("send_pose", description=__doc__)
    parser.add_argument("--xyz", type=point, default=Point(), metavar="X,Y,Z", help="in metres")
    place = parser.parse_args(ros.myargv()[2:]).xyz
    stopping = ros.join("send_pose")
    try:
        ros.advertise("pose", Pose, latch=True, queue_size=1).publish(place, Quaternion(w=1))
        while not (stopping.wait(0.5) or ros.is_shutdown()):
            pass
    finally:
        ros.leave()
