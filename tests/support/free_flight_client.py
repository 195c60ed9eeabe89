"""A plain rospy script that drives each stimulus of the original's free-flight experiments.

python -m support.free_flight_client SCRIPT FOLDER

The eye is at the origin unless it says otherwise, so that a pixel's direction is (1, y, z).
"""

import math
import sys
import time
from pathlib import Path

import numpy as np
import rospy
from freemovr_engine.display_client import DisplayServerProxy, StimulusSlave
from geometry_msgs.msg import Point, Pose, Vector3
from PIL import Image
from scipy import ndimage
from std_msgs.msg import Bool, Float32, Int32, String, UInt8
from strawlab_freeflight_experiments.msg import CylinderGratingInfo

from support.original import BLUE, pixel_of, shows
from support.original_client import Watched, send, until

ORIGIN = (0, 0, 0)
Z, Y = np.meshgrid(0.595 - np.arange(120) / 100, 0.795 - np.arange(160) / 100, indexing="ij")
AZIMUTH = np.arctan(Y)


def contrast(frame):
    return frame[..., 1].std() / frame[..., 1].mean()


def timed(server, measure):
    """What a frame measures, and two times between which it was drawn."""
    before_s = time.time()
    server.frame()
    value = measure(server.frame())
    return value, before_s, time.time()


def moves_at(server, measure, rate, by, error):
    """However slow the computer, the change fits the times between which it must have come."""
    first, *early_s = timed(server, measure)
    while abs((now := timed(server, measure))[0] - first) < by:
        assert now[1] - early_s[1] < (by + error) / abs(rate)
    moved = (now[0] - first) * np.sign(rate)
    assert (
        abs(rate) * (now[1] - early_s[1]) - error
        < moved
        < abs(rate) * (now[2] - early_s[0]) + error
    )


def bright(frame, of):
    return np.average(of, weights=frame[..., 1] + 1e-9)


def drum(server, folder):
    publisher = DisplayServerProxy.set_stimulus_mode("StimulusCylinder")
    send("cylinder_centre", Vector3(0, 0, -0.5))
    server.until(lambda frame: frame[5].any() and frame[115].any() and contrast(frame) > 0.95)
    send("cylinder_image", String("gray.png"))
    server.until(lambda frame: abs(frame - 127.5).max() == 0.5)

    bar = np.zeros((16, 72), np.uint8)
    bar[7:9, 0] = 255  # from 0 to 5 degrees, about the drum's middle
    Image.fromarray(bar).save(folder / "bar.png")
    send("cylinder_image", String("bar.png"))
    send("cylinder_radius", Float32(10))
    send("cylinder_height", Float32(16))
    send("cylinder_rotation", Float32(-0.5))
    where_rad = -0.5 + math.radians(2.5)
    server.until(lambda frame: abs(bright(frame, AZIMUTH) - where_rad) < 0.006)
    send("cylinder_rotation_rate", Float32(0.03))
    server.until(lambda frame: bright(frame, AZIMUTH) > where_rad + 0.015)
    moves_at(server, lambda frame: bright(frame, AZIMUTH), 0.03, 0.08, 0.008)

    def height_m(frame):
        return bright(frame, 10 * Z / np.hypot(1, Y))

    send("cylinder_rotation", Float32(0))
    send("cylinder_v_offset_value", Float32(-0.25))
    server.until(lambda f: abs(height_m(f) - 4) < 0.06 and abs(bright(f, AZIMUTH) - 0.044) < 0.006)
    send("cylinder_v_offset_rate", Float32(0.02))
    server.until(lambda frame: height_m(frame) < 3.85)
    moves_at(server, height_m, -0.02 * 16, 0.8, 0.1)

    send("cylinder_v_offset_value", Float32(0))
    send("/pose", Pose(position=Point(0, 0, 0.3)))
    send("cylinder_radius", Float32(1))
    send("cylinder_height", Float32(2))
    send("cylinder_lock_pose_z", UInt8(1))
    server.until(lambda frame: not frame.any())
    send("cylinder_v_offset_value", Float32(0.25))  # from 0.5 m above the eye down to its level
    server.until(lambda frame: abs(bright(frame, Z) - 0.3) < 0.01)

    send("/pose", Pose())
    send("cylinder_radius", Float32(5))
    send("model_filename", String("blue.osg"))
    send("model_pose", Pose(position=Point(2, -0.5, 0)))
    send("model_scale", Vector3(1, 1, 2))
    assert not (server.frame()[..., 2] > server.frame()[..., 0]).any()
    publisher.publish("StimulusCylinderAndModel")
    server.until(lambda frame: shows(frame, BLUE, pixel_of((2, -0.5, 0.2), ORIGIN)))


def wave(frame, cycles):
    """The contrast and the phase of the sine that fits best."""
    terms = [np.ones_like(cycles), np.sin(math.tau * cycles), np.cos(math.tau * cycles)]
    terms = np.reshape(terms, (3, -1)).T
    mean, sine, cosine = np.linalg.lstsq(terms, frame[..., 1].ravel() / 255)[0]
    return math.hypot(sine, cosine) / mean, math.atan2(cosine, sine)


def fits(frame, cycles, amount, phase_rad):
    return np.allclose(wave(frame, cycles), (amount, phase_rad), atol=0.04)


def grating(server):
    StimulusSlave(server.proxy, "StimulusCylinderGrating")
    assert abs(wave(server.frame(), AZIMUTH / math.radians(20))[0] - 1) < 0.03
    send("grating_info", CylinderGratingInfo(True, -3, 0, 0.5, 0.4, 0))
    server.until(lambda frame: fits(frame, AZIMUTH / 0.5, 0.4, -3))
    send("grating_info", CylinderGratingInfo(False, 9, 0.2, 0.5, 0.8, 0))
    server.until(lambda frame: wave(frame, AZIMUTH / 0.5)[0] > 0.75)
    # A phase that grows moves the crests to lower azimuths, which is clockwise.
    moves_at(server, lambda frame: wave(frame, AZIMUTH / 0.5)[1], 0.2, 0.5, 0.02)

    from_top = np.arctan2(np.hypot(1, Y), Z)
    send("grating_info", CylinderGratingInfo(True, 1, 0, 0.5, 0.5, 0.6))
    tilted = (AZIMUTH * math.cos(0.6) + from_top * math.sin(0.6)) / 0.5
    server.until(lambda frame: fits(frame, tilted, 0.5, 1))
    send("grating_info", CylinderGratingInfo(True, 1, 0, 0.5, 10000, 0.6))
    server.until(lambda frame: contrast(frame) > 0.95)

    send("grating_info", CylinderGratingInfo(True, 1, 0, 0.02, 0.6, math.pi / 2))
    send("grating_geometry_type", Int32(1))
    send("grating_lock_z", Bool(True))
    send("/pose", Pose(position=Point(0, 0, -0.2)))
    y_m = (Y * 0.016 / (-0.2 - Z))[100:]
    server.until(lambda frame: fits(frame[100:], y_m / 0.02, 0.6, 1) and not frame[:75].any())
    send("/pose", Pose())


def spots(frame):
    labels, count = ndimage.label(frame[..., 1] > 128)
    return np.array(ndimage.center_of_mass(frame[..., 1], labels, range(1, count + 1)))


def stars(server):
    server.proxy.set_mode("StimulusCUDAStarFieldAndModel")
    send("num_particles", Int32(0))
    server.until(lambda f: shows(f, BLUE, pixel_of((2, -0.5, 0.1), ORIGIN)))  # it takes no scale
    send("model_filename", String("/dev/null"))
    send("num_particles", Int32(300))
    send("particles_angular_size_fixed", Bool(True))
    send("star_size", Float32(8))
    send("star_color", Vector3(0, 1, 0))
    send("background_color", Vector3(0.2, 0, 0))
    server.until(
        lambda f: (
            f[..., 0].max() == 51 and not f[..., 2].any() and 0 < (f[..., 1] > 128).mean() < 0.05
        )
    )
    last, turned_rad = server.frame(), 0.0

    def azimuth_rad(frame):
        nonlocal last, turned_rad
        old, new = (np.arctan(0.795 - spots(each)[:, 1] / 100) for each in (last, frame))
        level = abs(spots(frame)[:, None, 0] - spots(last)[:, 0]) < 1.5
        gaps = (new[:, None] - old)[level]
        now_rad = turned_rad + np.median(gaps[abs(gaps) < 0.1])
        if abs(now_rad - turned_rad) > 0.015:  # a step of under a pixel would be lost to rounding
            turned_rad, last = now_rad, frame
        return now_rad

    send("star_rotation_rate", Float32(0.01))
    server.until(lambda frame: azimuth_rad(frame) > 0.005)
    moves_at(server, azimuth_rad, 0.01, 0.03, 0.008)

    server.proxy.set_mode("StimulusStarField")
    send("star_size", Float32(2.5))
    server.until(lambda frame: frame[..., 2].any() and frame.mean() < 20 and not np.median(frame))
    server.proxy.set_mode("StimulusStarFieldAndModel")
    send("model_pose", Pose(position=Point(0.2, 0.05, 0)))
    server.until(lambda frame: not frame[:, 51:59].any() and np.median(frame) == 255)


def edge(server):
    server.proxy.set_mode("StimulusAltitudeEdge")
    send("edge_height", Float32(0.15))
    above = 0.5 * Z / np.hypot(1, Y) > 0.15
    server.until(lambda frame: ((frame[..., 1] > 128) == above).mean() > 0.99)


def stimuli(folder):
    server = Watched(folder)
    drum(server, folder)
    grating(server)
    stars(server)
    edge(server)


def seam(folder):
    """The slave hears none of the script's messages, and the eye comes from `send_pose`."""
    servers = [Watched(folder, name) for name in ("master", "slave")]
    for server in servers:
        server.proxy.set_mode("StimulusCylinder")
    assert rospy.wait_for_message("/pose", Pose, 60).position == Point(0.1, 0, 0.5)
    unturned = servers[1].frame()
    send("/master/cylinder_rotation", Float32(0.2))
    until(lambda: (servers[0].frame() != unturned).mean() > 0.2)
    until(lambda: (servers[0].frame() == servers[1].frame()).all())


if __name__ == "__main__":
    rospy.init_node("lab")
    globals()[sys.argv[1]](Path(sys.argv[2]))
