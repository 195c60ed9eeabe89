"""Times a load trial, notes what the recording lacks, and ends the run."""

import sys
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from freemovr import disk
from freemovr_rig.graph import device_nodes
from freemovr_rig.health import HEARTBEAT_S, SILENT, STARTING, Peers
from freemovr_rig.load_notes import LONGEST_START_S, LoadNotes
from freemovr_rig.node import IDLE_S, Node

_JOINING_S = 10.0
"""How long other computers may stay silent, once this one's nodes have set up."""
_SETTLING_S = 1.0
"""For the world to be built before, and for the last images to be recorded after."""


def run(node: Node) -> None:
    out, peers = node.parameters.out, Peers(node.parameters.peers)
    assert out
    remote = {each.name for each in device_nodes(node.rig, {}, headless=True) if each.computer}

    def wait(seconds: float, until: Callable[[], object] = bool) -> None:
        end_s = time.monotonic() + seconds
        while node.running and not until() and (left_s := end_s - time.monotonic()) > 0:
            node.stopping.wait(min(left_s, IDLE_S))

    def have_set_up() -> bool:
        states = peers.unready().items()
        return not any(s == STARTING or (s == SILENT and n not in remote) for n, s in states)

    node.start()
    wait(LONGEST_START_S, have_set_up)
    wait(_JOINING_S, lambda: not peers.unready())
    wait(LONGEST_START_S, have_set_up)
    wait(_SETTLING_S)
    if not node.running:
        return
    seconds = node.parameters.load_s
    print(f"Measuring for {seconds:g} s. Ctrl-C stops it.", file=sys.stderr, flush=True)
    start_s, bytes_before = node.now_s(), _size_bytes(out)
    unready: dict[str, str] = {}
    clocks_ms, end_at_s = defaultdict(list), time.monotonic() + seconds
    while node.running and (left_s := end_at_s - time.monotonic()) > 0:
        unready |= peers.unready()
        for peer in peers.latest().values():
            if "clock_ahead_ms" in peer.values:
                keys = "clock_ahead_ms", "clock_uncertainty_ms"
                ahead_ms, uncertainty_ms = (float(peer.values[key]) for key in keys)
                clocks_ms[peer.computer].append((ahead_ms, uncertainty_ms))
        wait(min(left_s, HEARTBEAT_S))
    end_s, recorded = node.now_s(), (_size_bytes(out) - bytes_before) / seconds
    wait(_SETTLING_S)
    if not node.running:
        return
    writing = ThreadPoolExecutor(1).submit(disk.write_speed, out)  # a slow disk is no hang
    wait(LONGEST_START_S, writing.done)
    if node.running:
        speed = writing.result() if writing.done() and not writing.exception() else None
        LoadNotes(start_s, end_s, unready, clocks_ms, recorded, speed).write(out)


def _size_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.glob("*.csv*"))
