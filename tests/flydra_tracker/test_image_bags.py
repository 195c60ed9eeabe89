"""Bags of images, of ROS 1 and 2, under the topics that drivers really use."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from flydra_tracker.inputs import open_input
from flydra_tracker.options import InputOptions
from freemovr.errors import InputError
from freemovr.formats.cameras import read_cameras
from freemovr.geometry.camera import CameraSystem
from freemovr.rig.cameras import CameraSettings
from freemovr.rig.tracking import DetectorSettings
from support import foreign_files as foreign
from support.sightings import ring, system

FRAMES = 12
LEFT, RIGHT = "/left/camera/image_raw", "/right/camera/image_raw"
LENS = next(iter(system(ring())))


def write(path, topics, storage=None, compression=None, empty=()):
    """The nth topic shows a spot at x = 20 n + 10, from its fourth image on."""
    store = get_typestore(Stores.ROS2_HUMBLE if storage else Stores.ROS1_NOETIC)
    types, serialize = store.types, store.serialize_cdr if storage else store.serialize_ros1
    if storage:
        bag = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[storage])
    else:
        bag = rosbag1.Writer(path)
    if compression:
        bag.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    kind, text = "sensor_msgs/msg/Image", "std_msgs/msg/String"
    with bag:
        links = [bag.add_connection(topic, kind, typestore=store) for topic in (*topics, *empty)]
        if storage:
            link = bag.add_connection("/calibration", text, typestore=store)
            bag.write(link, 1, serialize(types[text](foreign.flydra_xml()), text))
        for frame in range(FRAMES):
            stamp = types["builtin_interfaces/msg/Time"](5, frame * 10**7)
            header = types["std_msgs/msg/Header"](*([] if storage else [frame]), stamp, "")
            for number, link in enumerate(links[: len(topics)]):
                image = np.full((48, 64), 200, np.uint8)
                image[19:22, 20 * number + 9 : 20 * number + 12] = 20 if frame > 2 else 200
                message = types[kind](header, 48, 64, "mono8", 0, 64, image.ravel())
                bag.write(link, 5 * 10**9 + frame * 10**7, serialize(message, kind))
    return path


def seen(path, names=(), **stated):
    """The number of the topic that each camera got, and the warnings."""
    cameras = [replace(LENS, name=name, width=64, height=48) for name in names]
    devices = {name: CameraSettings(topic=topic) for name, topic in stated.items()}
    calibration = CameraSystem(tuple(cameras)) if names else None
    source = open_input([path], InputOptions(calibration, DetectorSettings(), None, None, devices))
    *_, (_, _, images) = source
    return {i.camera: round(i.points["x"][0] - 10) // 20 for i in images}, list(source.notes)


@pytest.mark.parametrize(
    ("topics", "names", "expected"),
    [
        ([LEFT, RIGHT], (), {"left_camera": 0, "right_camera": 1}),
        ([LEFT, RIGHT], ("right", "left"), {"left": 0, "right": 1}),
        ([LEFT, RIGHT], ("right-camera", "left/camera"), {"left/camera": 0, "right-camera": 1}),
        (["/rig/a/image_raw", "/a/b/image_raw"], ("a", "b"), {"a": 0, "b": 1}),
        (["/rig/cam_1/image_raw"], (), {"cam_1": 0}),
        (["/image_raw"], (), {"camera": 0}),
        (["/image_raw"], ("top",), {"top": 0}),
        (["/camera/image_raw", "/x/camera/image_raw"], (), {"camera": 0, "x_camera": 1}),
    ],
)
def test_each_topic_finds_its_camera(tmp_path, topics, names, expected):
    assert seen(write(tmp_path / "a.bag", topics), names) == (expected, [])


def test_the_rigs_topics_come_first(tmp_path):
    path = write(tmp_path / "a.bag", [LEFT, RIGHT, "/usb/image_mono"])
    topics = {"left": RIGHT, "right": LEFT[1:], "top": "usb/image_mono"}
    assert seen(path, list(topics), **topics) == ({"left": 1, "right": 0, "top": 2}, [])


@pytest.mark.parametrize(
    "other",
    [
        "/cameras/top/image_rect",
        "/cameras/top/image_raw/compressed",
        "/b/top/image_raw",
        "/image_raw",
    ],
)
def test_a_topic_that_is_left_out_is_named(tmp_path, other):
    found, notes = seen(write(tmp_path / "a.bag", [other, "/cameras/top/image_raw"]), ["top"])
    assert found == {"top": 1} and len(notes) == 1 and notes[0].startswith(f"Left out {other}:")


@pytest.mark.parametrize(
    ("topics", "names"),
    [([LEFT, RIGHT], ["camera"]), (["/image_raw"], ["a", "b"]), (["/a/image_rect"], ["a"])],
)
def test_a_doubtful_match_is_refused(tmp_path, topics, names):
    with pytest.raises(InputError, match=f"{topics[0]}.*cameras.devices"):
        seen(write(tmp_path / "a.bag", topics), names)


@pytest.mark.parametrize(
    ("storage", "compression", "inside"),
    [
        *[("SQLITE3", None, ""), ("SQLITE3", None, "*.db3"), ("SQLITE3", "FILE", "")],
        *[("MCAP", None, ""), ("MCAP", "STORAGE", "*.mcap"), ("MCAP", "MESSAGE", "")],
    ],
)
def test_ros2_bags_are_read(tmp_path, storage, compression, inside):
    path = write(tmp_path / "séance 1", [LEFT, RIGHT], storage, compression, ["/c/image_raw"])
    path = next(path.glob(inside)) if inside else path
    found, notes = seen(path, ["left", "right"])
    assert found == {"left": 0, "right": 1}
    assert notes == ["Left out /c/image_raw: it holds no images."]
    assert len(read_cameras(path)) == 3


def test_an_old_database_without_definitions_is_read_and_lost_messages_are_counted(tmp_path):
    path = write(tmp_path / "a", [LEFT], "SQLITE3")
    with closing(sqlite3.connect(path / "a.db3")) as database:
        database.executescript(
            "DROP TABLE message_definitions; UPDATE schema SET schema_version = 3;"
            "DELETE FROM messages WHERE timestamp > 5095000000;"
        )
    found, notes = seen(path, ["left"])
    assert found == {"left": 0} and f"2 of the messages that it lists on {LEFT}" in notes[0]


@pytest.mark.parametrize("storage", ["SQLITE3", "MCAP"])
def test_what_a_killed_ros2_recorder_leaves_is_refused_with_the_remedy(tmp_path, storage):
    path = write(tmp_path / "a", [LEFT], storage)
    (path / "metadata.yaml").unlink()
    (file,) = path.iterdir()
    file.write_bytes(file.read_bytes()[:30_000])
    for given in (path, file):
        with pytest.raises(InputError, match="ros2 bag reindex"):
            seen(given, ["left"])
