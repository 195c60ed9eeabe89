"""The tracker's node where another system tracks: Braid, Flydra or motion capture."""

import queue
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial

from geometry_msgs.msg import PoseStamped
from ros_flydra.msg import flydra_mainbrain_super_packet

from flydra_tracker.poses import PoseTracker
from flydra_tracker.sync.counting import Resumption
from freemovr.errors import InputError
from freemovr.formats.braid_stream import BraidStream
from freemovr.formats.poses import BodyPose, PoseSocket, read_pose_stamped, read_poses_json
from freemovr.formats.super_packets import SuperPacketReader
from freemovr.observations import Tracks
from freemovr.rig.external_tracker import POSE_KINDS, ExternalTrackerSettings
from freemovr_rig.node import Node
from freemovr_rig.numbering import claim_ids, last_frame, remember
from freemovr_rig.pose_screen import PoseScreen
from freemovr_rig.track_publishers import TrackPublishers
from freemovr_rig.track_senders import log_relayed

_POLL_S = 0.02

Forward = Callable[[Iterable[Tracks]], None]


def relay(node: Node, source: ExternalTrackerSettings, publishers: TrackPublishers) -> None:
    rig, posed = node.rig, source.kind in POSE_KINDS
    length_m, rate_hz = rig.body_length_m, rig.cameras.frame_rate_hz
    frames, used_ids = Resumption(last_frame(node.memory), rate_hz), claim_ids(node.memory)

    def forward(batch: Iterable[Tracks]) -> None:
        node.hurry()
        for theirs in batch:
            tracks = replace(theirs, frame=frames.number(theirs.frame, theirs.exposure_s))
            # Bodies that their source names, or whose tracker went on, are the same animals.
            if used_ids and not (posed or frames.went_on):
                for rows in (tracks.estimates, tracks.associations, tracks.heads):
                    rows["obj_id"] += used_ids
            remember(node.memory, tracks)
            publishers.publish(tracks, node.now_s())
            log_relayed(node.log, tracks, node.now_s())

    if rig.glazing and not posed:
        node.say("warning", "Flydra and Braid know no tank, so their positions ignore its glass.")
    if posed:
        _follow_poses(node, source, forward)
    elif source.kind == "flydra":
        kind, reader = flydra_mainbrain_super_packet, SuperPacketReader(length_m, rate_hz, node.log)
        node.subscribe(source.topic, kind, forward, read=reader.read, queue_size=100, publishers=1)
        node.idle()
    else:
        braid = BraidStream(
            source.url,
            expected=rig.camera_system,
            log=node.log,
            body_length_m=length_m,
            frame_rate_hz=rate_hz,
        )
        with ThreadPoolExecutor(1) as pool, closing(braid):
            relaying = pool.submit(forward, braid)
            node.idle(until=relaying.done)
        relaying.result()


def _follow_poses(node: Node, source: ExternalTrackerSettings, forward: Forward) -> None:
    tracker = PoseTracker(node.rig, node.log, node.memory.setdefault("bodies", []))
    screen = PoseScreen(source, partial(node.say, "warning"))
    inbox, port = queue.Queue[Iterable[BodyPose]](maxsize=10), None
    if source.kind == "pose_stamped":
        for topic in source.topics:
            read = partial(read_pose_stamped, topic)
            node.subscribe(topic, PoseStamped, inbox.put, read=read, queue_size=100, publishers=1)
    else:
        port = PoseSocket(source.address, source.port, _POLL_S)  # it closes with the process
    node.start()
    while node.running:
        poses: Iterable[BodyPose] = ()
        try:
            if port is None:
                poses = inbox.get(timeout=_POLL_S)
            elif (datagram := port.receive()) is not None:
                poses = read_poses_json(datagram)
        except InputError as error:
            node.complain("datagram", f"{error}")
        except queue.Empty:
            pass
        forward(tracker.update(screen.passed(poses), node.now_s()))
