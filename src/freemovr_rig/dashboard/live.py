"""Tracks, camera images and projector frames. The loop sends them only while a page shows them."""

import gc
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing, suppress
from typing import Any

import numpy as np
from freemovr_msgs import msg

from freemovr.errors import InputError, SetupError
from freemovr.eye.prediction import is_seen
from freemovr.formats.pictures import data_uri
from freemovr.geometry.pose import Pose
from freemovr_rig import messages, ros, topics
from freemovr_rig.dashboard.closeups import Closeups
from freemovr_rig.dashboard.overlay import MAX_BLOBS
from freemovr_rig.dashboard.painter import Painter, Shown
from freemovr_rig.dashboard.shelf import TRAIL_HZ, Shelf
from freemovr_rig.foreign_tracks import subscribe_to_tracks
from freemovr_rig.node import Node
from freemovr_rig.twin_topics import Header

PAINT_EVERY_S = 0.2
MAX_ANIMALS = 100
_REST_PER_PAINT = 3
"""It rests this many times as long as the drawing took."""
_RETRY_S = 10.0
_KEEP_PAINTER_S = 120.0
_KEPT_STATES = 100
_TICK_S = 0.1


class LiveFeeds:
    """On threads of its own, since a master that is away blocks whoever subscribes."""

    def __init__(self, node: Node, shelf: Shelf, closeups: Mapping[str, Shelf]) -> None:
        self._node, self._shelf, self._closeups = node, shelf, Closeups(node, closeups)
        self._cameras = set(node.rig.camera_system.names)
        self._displays = {display.name for display in node.rig.displays}
        self._frames: dict[str, msg.FrameWithPartners] = {}
        self._states: dict[int, msg.WorldState] = {}
        self._jpegs: dict[str, bytes] = {}
        self._sampled_s = -float("inf")
        for name, work in (("feeds", self._follow_pages), ("painter", self._keep_painting)):
            threading.Thread(target=work, name=name, daemon=True).start()

    def _follow_pages(self) -> None:
        wanted: list[tuple[str, type, Callable[[Any], None]]] = [
            (topics.WORLD_STATE, msg.WorldState, self._take_state),
            (topics.FRAMES_WITH_PARTNERS, msg.FrameWithPartners, self._take_frame)
            if "link" in self._node.parameters.peers
            else (topics.FRAMES, msg.FrameShown, self._take_plain_frame),
            (topics.CAMERA_PREVIEWS, msg.CameraPreview, self._take_preview),
        ]
        while self._wait_until_watched():
            with ExitStack() as stack:
                for topic, kind, take in wanted:
                    stack.callback(ros.subscribe(topic, kind, take, queue_size=20).unregister)
                for subscriber in subscribe_to_tracks(
                    self._node, self._take_tracks, queue_size=200, publishers=0
                ):
                    stack.callback(subscriber.unregister)
                while self._shelf.watched:
                    self._closeups.follow_pages()
                    if self._node.stopping.wait(_TICK_S):
                        stack.pop_all()
                        return
            self._closeups.follow_pages()
            gc.collect()  # rospy leaves each topic's descriptor in a cycle
            self._frames.clear()
            self._states.clear()
            self._shelf.forget_tracks()

    def _wait_until_watched(self, patience_s: float = float("inf")) -> bool:
        deadline_s = time.monotonic() + patience_s
        while not (self._shelf.watched or self._node.stopping.wait(_TICK_S)):
            if time.monotonic() > deadline_s:
                return False
        return not self._node.stopping.is_set()

    def _take_tracks(self, message: msg.TracksWithHeads, _: Header) -> None:
        self._closeups.take_tracks(message)
        if not abs(message.tracks.exposure_s - self._sampled_s) < 0.95 / TRAIL_HZ:
            tracks = messages.read_tracks(message)
            self._sampled_s = tracks.exposure_s
            animals = [
                (each.obj_id, *(round(v, 4) for v in (*each.position_m, *each.velocity_m_per_s)))
                for each in message.tracks.estimates[:MAX_ANIMALS]
            ]
            heads = [_head(head) for head in tracks.heads[:MAX_ANIMALS]]
            self._shelf.add_tracks((tracks.exposure_s, animals, heads))

    def _take_plain_frame(self, frame: msg.FrameShown) -> None:
        self._take_frame(msg.FrameWithPartners(frame, []))

    def _take_frame(self, message: msg.FrameWithPartners) -> None:
        if message.frame.display in self._displays:
            self._frames[message.frame.display] = message

    def _take_state(self, state: msg.WorldState) -> None:
        self._states[state.number] = state
        for number in list(self._states)[:-_KEPT_STATES]:
            self._states.pop(number, None)

    def _take_preview(self, preview: msg.CameraPreview) -> None:
        # A camera that has stopped may go on offering its last image.
        if preview.camera in self._cameras and preview.jpeg != self._jpegs.get(preview.camera):
            self._jpegs[preview.camera] = preview.jpeg
            picture = {
                "image": data_uri("image/jpeg", preview.jpeg),
                "size_px": (preview.width_px, preview.height_px),
                "blobs": len(preview.points) // 2,
                "points": [round(value, 1) for value in preview.points[: 2 * MAX_BLOBS]],
                "heard_s": time.monotonic(),
            }
            self._shelf.put(f"camera:{preview.camera}", picture)

    def _keep_painting(self) -> None:
        given = self._node.parameters
        while self._wait_until_watched():
            try:
                with closing(Painter(given.rig, given.plugins)) as painter:
                    while self._wait_until_watched(_KEEP_PAINTER_S):
                        self._paint(painter)
            except (SetupError, OSError) as error:
                self._shelf.put("trouble", str(error))
                self._node.stopping.wait(_RETRY_S)

    def _paint(self, painter: Painter) -> None:
        began_s = time.monotonic()
        if shown := self._shown():
            for key, value in painter.paint(shown).items():
                self._shelf.put(key, value)
        took_s = time.monotonic() - began_s
        self._node.stopping.wait(min(max(PAINT_EVERY_S - took_s, _REST_PER_PAINT * took_s), 2.0))

    def _shown(self) -> list[Shown]:
        """Each display's newest frame, once."""
        shown: list[Shown] = []
        for name in list(self._frames):
            with suppress(KeyError, InputError):  # the displays report a state that is malformed
                frame = messages.read_frame_with_partners(self._frames.pop(name))
                state = self._states[frame.state] if frame.status == "world" else None
                shown.append((frame, state and messages.read_world_state(state)))
        return shown


def _head(head: np.void) -> dict[str, Any]:
    """With `at` and `ahead` only if it was seen."""
    facts = {"id": int(head["obj_id"]), "doubtful": bool(head["doubtful"])}
    if not is_seen(head):
        return facts
    ahead = Pose(head["position_m"], head["orientation_xyzw"]).rotation[:, 0]
    return facts | {"at": head["position_m"].round(5).tolist(), "ahead": ahead.round(3).tolist()}
