"""Any ROS node can steer the displays by publishing tracks. This records the ones that do."""

import math
import threading

from flydra_tracker import log_tracks
from freemovr.formats.courses import WALKING_S_PER_LENGTH
from freemovr.observations import Tracks
from freemovr.recording import Log
from freemovr.recording.loop_tables import TRACKER_TIMING
from freemovr_rig.node import Node
from freemovr_rig.twin_topics import Header, is_recorded

_MARK_EVERY_S = 0.1


def log_relayed(log: Log, tracks: Tracks, published_s: float) -> None:
    """Of another program's tracks, with what little is known of their timing."""
    log_tracks(log, tracks)
    row = (tracks.frame, tracks.exposure_s, math.nan, published_s, 0, math.nan, math.nan)
    log.add(TRACKER_TIMING, [row])


class TrackSenders:
    """For the one node of a run that hears all that the displays do."""

    def __init__(self, node: Node) -> None:
        self._node, self._lock = node, threading.Lock()
        self._frames: dict[str, int] = {}
        """The latest of each sender that is not of this run."""
        self._sender, self._heard_s, self._marked_s = "", -math.inf, -math.inf
        self._walking_m_per_s = node.rig.body_length_m / WALKING_S_PER_LENGTH

    def note(self, tracks: Tracks, header: Header) -> None:
        node, sender = self._node, header.get("callerid", "")
        with self._lock:
            now_s = node.now_s()
            if sender != self._sender and now_s - self._heard_s < node.rig.eye.lost_after_s:
                self._mark_rivals(sender, now_s)
            self._sender, self._heard_s = sender, now_s
            if not is_recorded(header, node):
                log_relayed(node.log, tracks, now_s)
                self._check(tracks, sender, now_s)

    def _mark_rivals(self, sender: str, now_s: float) -> None:
        reason = "{} and {} both published tracks".format(*sorted((self._sender, sender)))
        self._node.complain("rivals", f"{reason}, so the displays follow each in turn. Stop one.")
        if now_s > self._marked_s:
            self._marked_s = now_s + _MARK_EVERY_S
            self._node.log.add_disturbance(self._heard_s, self._marked_s, reason)

    def _check(self, tracks: Tracks, sender: str, now_s: float) -> None:
        node, last = self._node, self._frames.get(sender)
        self._frames[sender] = tracks.frame
        if last is None:
            node.log.add_event(now_s, node.name, "info", f"Recording the tracks of {sender}.")
        elif tracks.frame <= last:
            node.complain(
                "frames",
                f"{sender} sent frame {tracks.frame} after frame {last}, so the recording's tables "
                "cannot be matched by frame. Make its numbers rise.",
            )
        if any(node.rig.eye.offset_m[:2]) and self._ignores_heading(tracks):
            node.complain(
                "heading",
                f"{sender} says that an animal faces +x while it travels another way, so "
                "eye.offset_m may point the wrong way. Make it fill in `orientation_xyzw`.",
            )

    def _ignores_heading(self, tracks: Tracks) -> bool:
        columns = (
            tracks.estimates[name].tolist() for name in ("orientation_xyzw", "velocity_m_per_s")
        )
        return any(
            not any(turn[:3]) and abs(y) > x and math.hypot(x, y) > self._walking_m_per_s
            for turn, (x, y, _) in zip(*columns, strict=True)
        )
