"""Publishes tracks: for the loop first, and then in the forms that other ROS software reads."""

import math
from functools import partial

from freemovr_msgs import msg
from geometry_msgs.msg import (
    Point,
    Pose,
    PoseArray,
    Quaternion,
    Transform,
    TransformStamped,
    Vector3,
)
from ros_flydra.msg import flydra_mainbrain_packet, flydra_mainbrain_super_packet, flydra_object
from std_msgs.msg import Header, String
from tf2_msgs.msg import TFMessage

from flydra_tracker.loop import FrameLoop
from freemovr.formats.flydra_xml import TANK_NOTE, format_flydra_xml
from freemovr.observations import Tracks
from freemovr_rig import messages, ros, topics
from freemovr_rig.node import Node
from freemovr_rig.twin_topics import TRACKS, TwinPublisher


class TrackPublishers:
    def __init__(self, node: Node, loop: FrameLoop | None = None) -> None:
        publisher = partial(ros.advertise, queue_size=100)
        rig, self._tracks = node.rig, TwinPublisher(node, TRACKS, loop)
        self._poses = publisher(topics.POSES, PoseArray)
        self._tf = publisher("/tf", TFMessage)
        external = rig.cameras.external_tracker
        xml, self._packets = format_flydra_xml(rig.camera_system)[0], None
        texts = {topics.CALIBRATION: xml}
        if not (external and external.kind == "flydra"):  # else Flydra itself publishes these
            self._packets = publisher(topics.SUPER_PACKETS, flydra_mainbrain_super_packet)
            as_path = rig.flydra_calibration_topic == "path"
            texts[topics.FLYDRA_CALIBRATION] = str(rig.cameras.calibration) if as_path else xml
            if rig.glazing:
                node.say("info", f"On {topics.FLYDRA_CALIBRATION}: {TANK_NOTE}")
        self._calibrations = [publisher(topic, String, latch=True) for topic in texts]
        for topic, text in zip(self._calibrations, texts.values(), strict=True):
            topic.publish(text)
        self._prefix = ros.get_namespace().lstrip("/")
        self._alive: set[int] = set()

    @property
    def heard(self) -> bool:
        others = filter(None, (self._poses, self._tf, self._packets))
        return self._tracks.heard or any(topic.get_num_connections() for topic in others)

    def publish(self, tracks: Tracks, now_s: float) -> None:
        alive = set(tracks.estimates["obj_id"].tolist())
        died, self._alive = self._alive - alive, alive
        if not self.heard:
            return
        self._tracks.publish(full := messages.heads_message(tracks))
        message = full.tracks
        if self._packets and self._packets.get_num_connections():
            self._packets.publish(_super_packet(message, sorted(died), now_s))
        if self._poses.get_num_connections():
            poses = [
                Pose(Point(*animal.position_m), Quaternion(*animal.orientation_xyzw))
                for animal in message.estimates
            ]
            self._poses.publish(self._header(tracks), poses)
        if self._tf.get_num_connections() and alive:
            self._tf.publish([self._transform(tracks, animal) for animal in message.estimates])

    def _header(self, tracks: Tracks) -> Header:
        return Header(0, ros.stamp(tracks.exposure_s), f"{self._prefix}arena")

    def _transform(self, tracks: Tracks, animal: msg.Estimate) -> TransformStamped:
        pose = Transform(Vector3(*animal.position_m), Quaternion(*animal.orientation_xyzw))
        return TransformStamped(self._header(tracks), f"{self._prefix}animal_{animal.obj_id}", pose)


def _super_packet(tracks: msg.Tracks, died: list[int], now_s: float) -> object:
    objects = [
        flydra_object(
            animal.obj_id,
            Point(*animal.position_m),
            Vector3(*animal.velocity_m_per_s),
            [animal.covariance[index] for index in (0, 3, 5, 6, 7, 8)],
        )
        for animal in tracks.estimates
    ]
    frame, now = max(tracks.frame, 0), ros.stamp(now_s)
    packets = [flydra_mainbrain_packet(frame, now, ros.stamp(tracks.exposure_s), objects)]
    for obj_id in died:  # Flydra's sign of a death: a packet of its own, at NaN, with no stamp
        dead = flydra_object(obj_id, Point(math.nan, math.nan, math.nan), Vector3(), [0.0] * 6)
        packets.append(flydra_mainbrain_packet(frame, now, ros.Time(), [dead]))
    return flydra_mainbrain_super_packet(packets)
