"""Tracks from its own cameras and other computers' points, or relays an external tracker."""

import time
from pathlib import Path

from freemovr_msgs import msg

from flydra_tracker.cameras import CameraGroup
from flydra_tracker.rig_loop import RigLoop
from flydra_tracker.sync.lock import NO_TRIGGER, RefreshCue, RefreshLock, warn_unlocked
from freemovr.errors import InputError, suggestion
from freemovr_rig import messages, topics
from freemovr_rig.live_cameras import filming, own_detectors, own_numberer
from freemovr_rig.node import IDLE_S, Node
from freemovr_rig.numbering import claim_ids, remember
from freemovr_rig.relay import relay
from freemovr_rig.track_publishers import TrackPublishers
from freemovr_rig.twin_topics import DETECTIONS, Header, TwinPublisher, subscribe_to_twins

_SILENCE_S = 1.0


def run(node: Node) -> None:
    source = node.rig.cameras.external_tracker
    if source is None:
        _Tracker(node).run()
    elif source.kind != "tracks":
        relay(node, source, TrackPublishers(node))
    else:  # It advertises nothing, so that the run waits for the node that does.
        node.idle()


class _Tracker:
    """The loop tracks and publishes on threads of its own. This one records what it has done."""

    def __init__(self, node: Node) -> None:
        # A replay must give the same frames however fast it runs, so its data is its clock.
        self._node, self._live = node, node.parameters.cameras and not node.simulated
        self._loop = RigLoop(
            *(node.rig, own_numberer(node), own_detectors(node), node.clock, node.log),
            live=self._live,
            patient=not self._live,
            now=node.rig_clock.local_s,
            first_obj_id=claim_ids(node.memory) + 1,
            memory=node.memory,
        )
        self._publishers = TrackPublishers(node, self._loop)
        self._echo = TwinPublisher(node, DETECTIONS) if node.parameters.cameras else None
        self._lock: RefreshLock | None = None
        node.figures = lambda: self._loop.figures() | (self._lock.figures() if self._lock else {})

    def run(self) -> None:
        node, loop = self._node, self._loop
        with filming(node, loop, self._record) as cameras:
            # Only now, since the trigger box must number other computers' blobs too.
            if len(loop.sizes_px) < len(loop.numberer.names):
                subscribe_to_twins(node, DETECTIONS, self._take_message, queue_size=10_000)
            self._lock_to_display(cameras)
            self._follow_trials()
            node.start()
            while node.running:
                loop.wait(IDLE_S, prompt=self._publishers.heard)
                silent = time.monotonic() - loop.heard_at_s > _SILENCE_S
                # A bag has ended. In a run it is the simulator that is silent, and it will go on.
                if silent and not (self._live or node.parameters.run):
                    loop.flush()
                self._record()
                loop.warn_of_losses(node.now_s())
                cameras.check()
        loop.keeper.finish()

    def _follow_trials(self) -> None:
        node, keeper = self._node, self._loop.keeper
        if node.parameters.out:
            keeper.name_files(Path(node.parameters.rig), node.parameters.out)
        if node.rig.calibration.repair:
            node.subscribe(
                *(topics.WORLD_STATE, msg.WorldState),
                lambda state: keeper.note_trial(state.trial, state.effective_s),
                queue_size=100,
            )

    def _lock_to_display(self, cameras: CameraGroup) -> None:
        """On /clock it is the simulator that steers."""
        node, settings = self._node, self._node.rig.cameras
        if not (self._live and (display := settings.sync.lock_to)):
            return
        if cameras.trigger is None:
            warn_unlocked(node.log, node.now_s(), display, NO_TRIGGER)
            return
        self._lock = RefreshLock(display, settings.frame_rate_hz, cameras.trigger.trim, node.log)
        node.subscribe(topics.BEAT, msg.Beat, self._lock.hear, read=_read_beat, queue_size=1)

    def _take_message(self, full: msg.DetectionsWithShapes, _: Header) -> None:
        name, loop = full.detections.camera, self._loop
        if name not in loop.numberer.names:
            hint = suggestion(name, loop.numberer.names)
            raise InputError(f"no camera {name!r} is calibrated. {hint}")
        if name not in loop.sizes_px:  # or it is our own echo
            self._node.hurry()
            loop.put_found(messages.read_detections(full), full.detections.detect_s)

    def _record(self) -> None:
        node, loop = self._node, self._loop
        for outcome in loop.take():
            modelled_s = outcome.closed_s + node.rig.simulation.tracker_delay_s
            sent_s = modelled_s if node.simulated else outcome.published_s
            if tracks := outcome.tracks:
                self._publishers.publish(tracks, sent_s if node.simulated else node.now_s())
                remember(node.memory, tracks)
                if self._lock:
                    self._lock.steer(tracks.exposure_s)
            loop.record(outcome, sent_s)
            # So that a bag holds every camera's points.
            for found, detect_s in outcome.images:
                if self._echo and self._echo.heard and found.camera in loop.sizes_px:
                    self._echo.publish(messages.shapes_message(found, detect_s))


def _read_beat(beat: msg.Beat) -> RefreshCue:
    return RefreshCue(beat.start_s, beat.period_s, beat.arrival_s)
