"""Holds a simulated clock until the other nodes have answered, so that no frame is lost."""

import math
import threading
import time
from collections.abc import Callable

from freemovr_msgs import msg

from freemovr_rig import topics
from freemovr_rig.health import Peers
from freemovr_rig.node import Node
from freemovr_sim.refreshes import Draw

PATIENCE_S = 30.0
_PATIENCE_AFTER_RESTART_S = 1.0
_RECONNECTED_S = 10.0


class Lockstep:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._peers = Peers(tuple(name for name in node.parameters.peers if name != "recorder"))
        self._changed = threading.Condition()
        self._progress: dict[str, msg.Progress] = {}
        self._expected: dict[str, Draw] = {}
        self._swapped_s: dict[str, float] = {}
        displays = len(node.rig.displays)
        node.subscribe(
            topics.PROGRESS, msg.Progress, self._note, queue_size=50, publishers=1 + displays
        )
        node.subscribe(
            topics.FRAMES, msg.FrameShown, self._show, queue_size=10, publishers=displays
        )
        self.sensed: dict[str, float] = {}
        """What the experiment has on, as of the last frame that it has answered."""
        self._sensed_frame = math.inf
        if node.rig.cues:
            self._sensed_frame = -1
            node.subscribe(
                topics.OUTPUT_LEVELS, msg.OutputLevels, self._sense, queue_size=50, publishers=1
            )

    def begin(self) -> float:
        """Waits for the other nodes. Returns the starting time: 0, or where the clock stood."""
        node = self._node
        node.start(slow_when_simulated=True)
        node.wait_for(self._peers)
        if "time_s" not in node.memory and not node.restarted:
            return 0.0
        self._peers.restarted_s = time.monotonic()
        stamps_s = [peer.stamp_s for peer in self._peers.latest().values()]
        return max([node.memory.get("time_s", 0.0), *stamps_s]) + 0.1

    def expect(self, draw: Draw) -> None:
        """Displays that start at one time draw side by side."""
        if any(other.time_s < draw.time_s for other in self._expected.values()):
            self.wait_for_displays()
        self._expected[draw.display] = draw

    def wait_for_displays(self) -> None:
        while self._expected:
            name, draw = self._expected.popitem()
            self._wait(f"Display {name}", lambda: self._swapped_s.get(name, -1) >= draw.swap_s)  # noqa: B023

    def wait_for_experiment(self, frame: int) -> None:
        """And until every display has that frame's tracks, and the state that they led to."""

        def answered() -> bool:
            latest = self._progress
            return (
                self._sensed_frame >= frame
                and len(latest) > len(self._node.rig.displays)
                and all(
                    each.frame >= frame and each.state >= latest[""].state
                    for each in latest.values()
                )
            )

        self._wait("The tracker, the experiment or a display", answered)

    def _wait(self, who: str, answered: Callable[[], bool]) -> None:
        """A restarted node has missed the question, so then it is not waited for long."""
        ready_s = time.monotonic()
        with self._changed:
            while not self._changed.wait_for(answered, 0.1) and self._node.running:
                now_s = time.monotonic()
                if self._peers.unready():
                    ready_s = now_s
                elif self._peers.restarted_s > ready_s - _RECONNECTED_S:
                    if now_s - ready_s > _PATIENCE_AFTER_RESTART_S:
                        return
                elif now_s - ready_s > PATIENCE_S:
                    self._node.complain("lockstep", f"{who} gave no answer in {PATIENCE_S:g} s.")
                    return

    def _note(self, progress: msg.Progress) -> None:
        with self._changed:
            self._progress[progress.display] = progress
            self._changed.notify()

    def _sense(self, levels: msg.OutputLevels) -> None:
        with self._changed:
            self.sensed = dict(zip(levels.names, levels.levels, strict=True))
            self._sensed_frame = levels.frame
            self._changed.notify()

    def _show(self, frame: msg.FrameShown) -> None:
        with self._changed:
            self._swapped_s[frame.display] = frame.swap_s
            self._changed.notify()
