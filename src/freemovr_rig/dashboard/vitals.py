"""The rig's figures, from what its nodes say on /diagnostics."""

import math
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from freemovr.rig import Rig
from freemovr_rig.graph import device_nodes

if TYPE_CHECKING:
    from freemovr_rig.health import Peer

RECENT_S = 10.0
HISTORY_STEP_S = 2.0
HISTORY_STEPS = 150
_GONE = ("silent", "stopped")
_NOT_AT_WORK = ("not started", "starting", *_GONE)


@dataclass
class NodeVitals:
    name: str
    state: str = "not started"
    trouble: str = ""
    computer: str = ""
    restarts: float = 0
    clock_ahead_ms: float = math.nan
    clock_uncertainty_ms: float = math.nan
    down: bool = False
    """It has been heard at work, and is not at work now."""


@dataclass
class DisplayVitals:
    name: str
    down: bool
    showing: str
    delay_measured: bool
    swap_basis: str
    stages_ms: dict[str, float]
    """Medians of the latest frames. NaN where unknown, as while no animal is focal."""
    total_ms: float
    frames: float
    late: float
    recent_frames: float
    recent_late: float


class Vitals:
    """Call `update` a few times a second. A figure that is unknown is NaN."""

    def __init__(self, rig: Rig, names: Sequence[str], started: Iterable[str] = ()) -> None:
        self.rig, self._names = rig, names
        self.started = set(started)
        """The nodes that have been heard at work."""
        self.display_nodes = {
            node.parameters["display"]: node.name
            for node in device_nodes(rig, {}, headless=True)
            if node.kind == "display"
        }
        self.nodes: list[NodeVitals] = []
        self.displays: list[DisplayVitals] = []
        self.history: deque[tuple[float, float]] = deque(maxlen=HISTORY_STEPS)
        """For each step, the slowest display's latency in ms, and the frames that were late."""
        self._peers: Mapping[str, Peer] = {}
        self._counts: deque[tuple[float, dict[str, tuple[float, float]]]] = deque()
        self._step_due_s, self._step_late = 0.0, 0.0
        self._since: dict[object, tuple[object, float]] = {}
        self._now_s = 0.0

    def update(self, peers: Mapping[str, "Peer"], now_s: float) -> None:
        """`now_s` is monotonic, and never simulated."""
        self._peers, self._now_s = peers, now_s
        self.started |= {name for name, peer in peers.items() if peer.state not in _NOT_AT_WORK}
        self.nodes = [self._node(name) for name in self._names]
        counts = {
            name: (self.figure(node, "frames"), self.figure(node, "late"))
            for name, node in self.display_nodes.items()
        }
        last = self._counts[-1][1] if self._counts else counts
        self._step_late += sum(_gain(last[name][1], counts[name][1]) for name in counts)
        self._counts.append((now_s, counts))
        while self._counts[0][0] < now_s - RECENT_S:
            self._counts.popleft()
        self.displays = [self._display(name) for name in counts]
        if now_s >= self._step_due_s:
            known = [each.total_ms for each in self.displays if math.isfinite(each.total_ms)]
            self.history.append((max(known, default=math.nan), self._step_late))
            self._step_due_s, self._step_late = now_s + HISTORY_STEP_S, 0.0

    def figure(self, node: str, key: str) -> float:
        peer = self._peers.get(node)
        try:
            return float(peer.values[key]) if peer and peer.state != "silent" else math.nan
        except (KeyError, ValueError):
            return math.nan

    def unchanged_s(self, subject: object, value: object) -> float:
        """For how long each call on this subject has given this value."""
        if subject not in self._since or self._since[subject][0] != value:
            self._since[subject] = value, self._now_s
        return self._now_s - self._since[subject][1]

    def summary(self) -> dict[str, Any]:
        disk = {key: self.figure("recorder", key) for key in ("free_bytes", "room_s", "lost_rows")}
        return {"nodes": self.nodes, "displays": self.displays, "disk": disk}

    def _node(self, name: str) -> NodeVitals:
        if not (peer := self._peers.get(name)):
            return NodeVitals(name, down=name in self.started)
        trouble = "" if peer.message == peer.values.get("state") else peer.message
        figures = ("restarts", "clock_ahead_ms", "clock_uncertainty_ms")
        node = NodeVitals(name, peer.state, trouble, peer.computer)
        node.restarts, node.clock_ahead_ms, node.clock_uncertainty_ms = (
            self.figure(name, key) for key in figures
        )
        node.down = node.state == "silent" or (name in self.started and node.state in _NOT_AT_WORK)
        return node

    def _display(self, name: str) -> DisplayVitals:
        node, settings = self.display_nodes[name], self.rig.display(name)
        camera_ms, tracker_ms = (self.figure("tracker", key) for key in ("camera_ms", "tracker_ms"))
        taken_ms, swapped_ms = (self.figure(node, key) for key in ("taken_ms", "swapped_ms"))
        if math.isnan(camera_ms):  # another program tracks, so its two stages are one
            tracker_ms = self.figure(node, "arrived_ms")
        before_ms = tracker_ms + (0 if math.isnan(camera_ms) else camera_ms)
        stages_ms = {
            "camera": camera_ms,
            "tracker": tracker_ms,
            "wait": taken_ms - before_ms,
            "draw": swapped_ms - taken_ms,
            "display": settings.delay_s * 1e3,
        }
        now = self._counts[-1][1][name]
        known = (counts[name] for _, counts in self._counts if math.isfinite(counts[name][0]))
        then, peer = next(known, now), self._peers.get(node)
        return DisplayVitals(
            name,
            any(each.down for each in self.nodes if each.name == node),
            peer.values.get("showing", "") if peer and peer.state not in _GONE else "",
            settings.delay_measured,
            peer.values.get("swap_basis", "") if peer else "",
            stages_ms,
            swapped_ms + stages_ms["display"],
            *now,
            *map(_gain, then, now),
        )


def _gain(before: float, after: float) -> float:
    """Of a count that starts again with its node."""
    return after - before if after > before else 0.0
