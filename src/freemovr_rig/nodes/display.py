"""Drives one projector."""

import math
import threading
from collections import deque
from collections.abc import Iterator

import numpy as np
from freemovr_msgs import msg

from display_server import Display
from display_server.windows import require_monitor
from flydra_tracker.sync.lock import CUE_EVERY_S, REMEMBERED_ARRIVALS, RefreshCue
from freemovr.world_state import NO_FRAME, NO_STATE, FrameRecord
from freemovr_rig import messages, ros, topics
from freemovr_rig.foreign_tracks import subscribe_to_tracks
from freemovr_rig.node import CLOCK_START_S, Node
from freemovr_rig.twin_topics import Header
from freemovr_sim.projectors import sample_interval_s
from freemovr_sim.refreshes import draws


def run(node: Node) -> None:
    name = node.parameters.display or node.rig.displays[0].name
    window, in_run = not node.parameters.headless, bool(node.parameters.run)
    if monitor := node.memory.get("monitor"):
        require_monitor(node.rig.display(name).window, monitor)
    with Display(node.rig, name, node.plugins, node.log, window=window, smooth=in_run) as display:
        node.memory["monitor"] = display.renderer.monitor
        shown = ros.advertise(topics.FRAMES, msg.FrameShown, queue_size=50)
        whole = ros.advertise(topics.FRAMES_WITH_PARTNERS, msg.FrameWithPartners, queue_size=50)
        inputs = _DisplayInputs(node, display)
        node.figures = inputs.figures
        node.start(slow_when_simulated=True)
        for frame in _on_ros_clock(node, display, name) if node.simulated else _live(node, display):
            inputs.count(frame)
            if shown.get_num_connections():
                shown.publish(messages.frame_message(frame))
            if whole.get_num_connections():
                whole.publish(messages.partners_message(frame))


class _DisplayInputs:
    """Hands tracks and states to the display, and keeps the figures of its latest frames."""

    def __init__(self, node: Node, display: Display) -> None:
        self._node, self._display, self._lock = node, display, threading.Lock()
        self._progress = msg.Progress(display.name, NO_FRAME, NO_STATE)
        self._publisher = node.simulated and ros.advertise(
            topics.PROGRESS, msg.Progress, queue_size=10
        )
        self._arrivals_s: deque[float] = deque(maxlen=REMEMBERED_ARRIVALS)
        self._frames: deque[FrameRecord] = deque(maxlen=100)
        self._late, self._cued_s = 0, 0.0
        leads = node.rig.cameras.sync.lock_to == display.name
        self._beats = ros.advertise(topics.BEAT, msg.Beat, queue_size=1) if leads else None
        # Queues longer than 1, since added lag needs older tracks and a state may be for later.
        subscribe_to_tracks(node, self._track, queue_size=100)
        node.subscribe(topics.WORLD_STATE, msg.WorldState, self._show, queue_size=100, publishers=1)
        read = messages.read_partner
        node.subscribe(topics.PARTNERS, msg.Partner, display.set_partner, queue_size=20, read=read)

    def count(self, frame: FrameRecord) -> None:
        self._frames.append(frame)
        self._late += frame.late
        due = self._arrivals_s and abs(frame.swap_s - self._cued_s) >= CUE_EVERY_S
        if self._beats and due and (beat := self._display.beat):
            self._cued_s = frame.swap_s
            self._beats.publish(*RefreshCue.of(beat.start_s, beat.period_s, self._arrivals_s))

    def figures(self) -> dict[str, object]:
        """Times are medians. Those of tracks count from the exposure."""
        frames, arrivals_s = list(self._frames), sorted(self._arrivals_s)
        if not frames:
            return {}
        # Lag that an experiment adds on purpose is no latency.
        tracked = [(f, f.exposure_s + f.added_lag_s) for f in frames if f.track_frame != NO_FRAME]
        times_s = {
            "arrived": arrivals_s,
            "arrived_p99": arrivals_s[len(arrivals_s) * 99 // 100 :][:1],
            "taken": [frame.started_s - due_s for frame, due_s in tracked],
            "swapped": [frame.swap_s - due_s for frame, due_s in tracked],
            "draw": [frame.draw_s for frame in frames if not math.isnan(frame.draw_s)],
        }
        medians = {f"{k}_ms": round(float(np.median(t)) * 1e3, 3) for k, t in times_s.items() if t}
        last, basis = frames[-1], self._display.swap_basis or "modelled"
        counts = {"frames": last.count + 1, "late": self._late}
        return {"showing": last.status, "swap_basis": basis, **counts, **medians}

    def _track(self, message: msg.TracksWithHeads, _: Header) -> None:
        self._node.hurry()
        self._display.set_tracks(tracks := messages.read_tracks(message))
        self._arrivals_s.append(self._node.now_s() - tracks.exposure_s)
        self._tell("frame", tracks.frame)

    def _show(self, message: msg.WorldState) -> None:
        self._display.set_world_state(state := messages.read_world_state(message))
        self._tell("state", state.number)

    def _tell(self, what: str, number: int) -> None:
        if self._publisher:
            with self._lock:
                setattr(self._progress, what, number)
                self._publisher.publish(self._progress)


def _live(node: Node, display: Display) -> Iterator[FrameRecord]:
    node.hurry()
    while node.running and not display.closed:
        yield display.draw_live(node.now_s)


def _on_ros_clock(node: Node, display: Display, name: str) -> Iterator[FrameRecord]:
    """Draws at the modelled refreshes. A clock that runs on, as a bag's does, skips some."""
    settings = node.rig.display(name)
    period_s, behind_s = 1 / settings.refresh_hz, 2 * CLOCK_START_S
    # A simulated animal's eyes draw the few pixels that they need themselves.
    unwatched, drawn_s = bool(node.parameters.run and node.parameters.headless), -math.inf
    interval_s = sample_interval_s(len(node.rig.displays))
    while node.wait_for_clock(CLOCK_START_S):
        for draw in draws(settings, node.rig.simulation, node.now_s() - behind_s):
            if not node.wait_for_clock(draw.time_s):
                return
            if due := not unwatched or abs(draw.time_s - drawn_s) >= interval_s:
                drawn_s = draw.time_s
            planned_s = draw.planned_swap_s
            yield display.draw(draw.time_s, draw.swap_s, planned_swap_s=planned_s, pixels=due)
            if node.now_s() > draw.swap_s + 2 * period_s:
                behind_s = period_s
                break
