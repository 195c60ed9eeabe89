"""The tracker's end of the cameras' lock to a display."""

from freemovr_msgs import msg

from flydra_tracker.cameras import CameraGroup
from flydra_tracker.sync.lock import NO_TRIGGER, Cue, RefreshLock, warn_unlocked
from freemovr_rig import topics
from freemovr_rig.node import Node


def refresh_lock(node: Node, cameras: CameraGroup) -> RefreshLock | None:
    """For cameras that have started."""
    display, rate_hz = node.rig.cameras.sync.lock_to, node.rig.cameras.frame_rate_hz
    if display is None:
        return None
    if cameras.trigger is None:
        warn_unlocked(node.log, node.now_s(), display, NO_TRIGGER)
        return None
    lock = RefreshLock(display, rate_hz, cameras.trigger.trim, node.log)
    node.subscribe(topics.BEAT, msg.Beat, _read, lock.hear, queue_size=1)
    return lock


def _read(beat: msg.Beat) -> Cue:
    return Cue(beat.start_s, beat.period_s, beat.arrival_s)
