"""Reads ROS 1 and 2 bags without ROS: our detections, camera images and Flydra's super packets."""

import bz2
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import lz4.frame
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from freemovr.arrays import Floats, Image
from freemovr.errors import InputError, refusing
from freemovr.formats.depth import Depth, sample_of
from freemovr.formats.flydra_xml import parse_flydra_xml
from freemovr.formats.frame_order import point_rows
from freemovr.formats.kinds import ROS1_BAG, signature
from freemovr.formats.point_details import PointDetails
from freemovr.formats.ros_detections import detections_from
from freemovr.formats.ros_images import image_from_message, levels_from_message
from freemovr.formats.super_packets import SuperPacketReader, seconds
from freemovr.formats.tracker_files import (
    TrackerFile,
    as_estimates,
)
from freemovr.geometry.camera import CameraSystem
from freemovr.observations import Detections
from freemovr.tables.braid_tables import estimate_rows

if TYPE_CHECKING:
    from pandas import DataFrame

_DETECTIONS = "freemovr_msgs/msg/Detections"
_SHAPES = "freemovr_msgs/msg/DetectionsWithShapes"
_SUPER_PACKET = "ros_flydra/msg/flydra_mainbrain_super_packet"
_IMAGES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
MAX_CHUNK_BYTES = 256 * 2**20
_BLOCK_IMAGES = 2**11
_DECOMPRESSORS: dict[object, Callable[[], Any]] = {
    bz2.decompress: bz2.BZ2Decompressor,
    lz4.frame.decompress: lz4.frame.LZ4FrameDecompressor,
}
_ROS1_REMEDY = "If its recorder was killed, run `rosbag reindex` on a copy."
_ROS2_REMEDY = (
    "Give a ROS 2 bag's whole folder. If its recorder was killed, run `ros2 bag reindex` on a copy."
)


def _unpack(make_decompressor: Callable[[], Any], data: bytes) -> bytes:
    """rosbags itself would unpack a chunk of any size."""
    decompressor, pieces = make_decompressor(), list[bytes]()
    while not decompressor.eof:
        pieces.append(decompressor.decompress(data, 2**22))
        data = b""
        if not (pieces[-1] or decompressor.eof) or len(pieces) * 2**22 > MAX_CHUNK_BYTES:
            raise ValueError(f"a chunk is cut short, or over {MAX_CHUNK_BYTES >> 20} MiB")
    return b"".join(pieces)


class Bag(TrackerFile):
    def __init__(self, path: str | Path) -> None:
        super().__init__(path)
        self._camera_names: dict[int, str] = {}
        self._is_ros1 = not self.path.is_dir() and signature(self.path).startswith(ROS1_BAG)
        self._counts: Counter[str] = Counter()
        with self._open() as reader:
            kinds = {link.topic: link.msgtype for link in reader.connections}
            for link in reader.connections:
                self._counts[link.topic] += link.msgcount
        self._types = {topic: kind for topic, kind in kinds.items() if self._counts[topic]}
        self.image_counts = {t: self._counts[t] for t, kind in kinds.items() if kind in _IMAGES}
        """By topic."""
        self.has_detections = bool(self._topics(_DETECTIONS, _SHAPES))

    @contextmanager
    def _open(self) -> Iterator[rosbag1.Reader | rosbag2.Reader]:
        remedy = _ROS1_REMEDY if self._is_ros1 else _ROS2_REMEDY
        # rosbags passes on whatever its parsers, its database and its decompressors raise.
        with (
            refusing(self.path, "cannot read this bag", (Exception,), remedy),
            (rosbag1 if self._is_ros1 else rosbag2).Reader(self.path) as reader,
        ):
            for position, chunk in reader.chunks.items() if self._is_ros1 else ():
                if make := _DECOMPRESSORS.get(chunk.decompressor):
                    reader.chunks[position] = chunk._replace(decompressor=partial(_unpack, make))
            yield reader

    def _topics(self, *types: str) -> list[str]:
        return [topic for topic, kind in self._types.items() if kind in types]

    def _messages(self, topics: Collection[str], what: str) -> Iterator[tuple[str, float, Any]]:
        if not topics:
            listed = ", ".join(self._types) or "none"
            raise InputError(f"{self.path}: it holds no {what}. Its topics are: {listed:.500}.")
        with self._open() as reader:
            links = [link for link in reader.connections if link.topic in topics]
            # Before Iron, a ROS 2 database did not hold its messages' definitions.
            store = get_typestore(Stores.EMPTY if self._is_ros1 else Stores.LATEST)
            for link in links:
                if link.msgtype not in store.types:
                    store.register(get_types_from_msg(link.msgdef.data, link.msgtype))
            decode = store.deserialize_ros1 if self._is_ros1 else store.deserialize_cdr
            unread = Counter({topic: self._counts[topic] for topic in topics})
            for link, time_ns, data in reader.messages(links):
                unread[link.topic] -= 1
                yield link.topic, time_ns / 1e9, decode(data, link.msgtype)
        for topic, count in (+unread).items():
            note = f"{self.path}: {count:,} of the messages that it lists on {topic} are missing."
            self.notes += [note] * (note not in self.notes)

    def detections(self) -> Iterator[Detections]:
        """In the order in which they were recorded; with shapes, for a camera on both topics."""
        shaped, plain = self._topics(_SHAPES), self._topics(_DETECTIONS)
        cameras = set()
        if shaped and plain:
            cameras = {found.camera for _, found in self._detections(shaped)}
        for topic, found in self._detections(shaped + plain):
            if topic in shaped or found.camera not in cameras:
                yield found

    def _detections(self, topics: list[str]) -> Iterator[tuple[str, Detections]]:
        for topic, _, m in self._messages(topics, "freemovr_msgs/Detections"):
            try:
                shaped = self._types[topic] == _SHAPES
                found = detections_from(*((m.detections, m.shapes, m.keypoints) if shaped else [m]))
            except (InputError, AttributeError):
                raise InputError(
                    f"{self.path}: its Detections are not of this version of FreemoVR."
                ) from None
            yield topic, found

    def detection_rows(self, details: PointDetails) -> Iterator[Floats]:
        found, numbers = self.detections(), dict[str, int]()
        if images_on := ", ".join(self._topics(*_IMAGES)):
            self.notes.append(f"The bag's detections are used, not its images on {images_on:.500}.")
        while some := list(islice(found, _BLOCK_IMAGES)):
            images = [(numbers.setdefault(image.camera, len(numbers)), image) for image in some]
            self._camera_names.update(enumerate(numbers))
            details.add_images(images)
            yield np.array([row for each in images for row in point_rows(*each)], float)

    def camera_names(self) -> dict[int, str]:
        return self._camera_names

    def clock(self) -> str:
        return next(self.detections()).clock

    def images(
        self, depths: Mapping[str, Depth]
    ) -> Iterator[tuple[str, float | None, float, Image]]:
        """Of the topics that are given a depth: topic, stamp unless 0, time recorded, and image."""
        for topic, time_s, message in self._messages(depths, "images"):
            image = image_from_message(message, f"{self.path}: {topic}", depths[topic])
            yield topic, seconds(message.header.stamp) or None, time_s, image

    def depth(self, topic: str, bits: int | None = None) -> Depth:
        """The scale for this topic's 16-bit images."""
        source, chosen = f"{self.path}: {topic}", sample_of(self._counts[topic])

        def sample() -> Iterator[np.ndarray]:
            for index, (_, _, message) in enumerate(self._messages([topic], "images")):
                if index in chosen:
                    yield levels_from_message(message, source)

        return Depth(source, bits, sample)

    def estimates(self) -> "DataFrame":
        packets, rows = SuperPacketReader(), list[tuple[float, ...]]()
        for _, _, message in self._messages(self._topics(_SUPER_PACKET), "Flydra super packets"):
            for tracks in packets.read(message):
                rows += estimate_rows(tracks)
        return as_estimates([np.array(rows, float)] if rows else [])

    def cameras(self) -> CameraSystem | None:
        """From flydra XML on a topic named `calibration`."""
        topics = [t for t in self._topics("std_msgs/msg/String") if t.endswith("calibration")]
        for topic, _, message in self._messages(topics, "calibration") if topics else ():
            if message.data.lstrip().startswith("<"):
                return parse_flydra_xml(message.data, f"{self.path}: {topic}")
        return None
