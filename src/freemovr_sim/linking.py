"""Several simulated rigs in one process, and the modelled network between them."""

import heapq
import math
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from string import ascii_lowercase
from typing import Any

from display_server.display import Display
from freemovr.errors import InputError
from freemovr.observations import Tracks
from freemovr.partners import Partner
from freemovr.plan import Link, Plan
from freemovr.recording import Log, require_unused
from freemovr_experiment import Runner
from freemovr_experiment.link.pact import NOTICE_S, Pact
from freemovr_experiment.link.wire import Wire
from freemovr_sim.loop import steps

DELAY_S = 0.001
MAX_RIGS = 8


class _Network:
    """Every datagram takes `delay_s`. One that is sent during a cut is lost."""

    def __init__(
        self, names: Iterable[str], delay_s: float, cuts_s: Sequence[tuple[float, float]]
    ) -> None:
        self._delay_s, self._cuts_s = delay_s, cuts_s
        self.queues = {name: deque[tuple[float, str, bytes]]() for name in names}

    def send(self, sender: str, receiver: str, data: bytes, now_s: float) -> None:
        if not any(a <= now_s < b for a, b in self._cuts_s):
            self.queues[receiver].append((now_s + self._delay_s, sender, data))


class _Port:
    """One rig's end: what the link node does on a real one."""

    def __init__(self, plan: Plan, out: Path, network: _Network, log: Log) -> None:
        assert plan.link
        self.pact, self._now_s = Pact(plan.link, log), 0.0
        name = plan.link.name
        self._queue = network.queues[name]
        self._wire = Wire(
            plan, str(out.absolute()), log, lambda to, d: network.send(name, to, d, self._now_s)
        )

    def receive(self, displays: Iterable[Display], now_s: float) -> None:
        while self._queue and self._queue[0][0] <= now_s:
            arrived_s, sender, data = self._queue.popleft()
            if heard := self._wire.take(sender, data, arrived_s):
                self.pact.hear(heard)
                for display in displays if heard.animal else ():
                    display.set_partner(Partner.from_numbers(sender, "live", heard.animal or ()))

    def send(self, runner: Runner, tracks: Tracks, now_s: float) -> None:
        self._now_s = now_s
        self._wire.set_stance(runner.stance(now_s), now_s)
        self._wire.set_tracks(tracks)
        self._wire.send(now_s)


def simulate_linked(
    plan: Plan,
    out: Path,
    rigs: int = 2,
    *,
    delay_s: float = DELAY_S,
    cuts_s: Sequence[tuple[float, float]] = (),
    video: str | None = None,
    draw_all: bool = False,
    quick: bool = False,
    progress: Callable[[float], None] | None = None,
) -> dict[str, Any]:
    """Runs the plan on copies of its rig, each with an animal, and records in `out/a`, `out/b`...

    `cuts_s` are the starts and ends of times in which the link carries nothing.
    """
    if not 2 <= rigs <= MAX_RIGS:
        raise InputError(f"Link from 2 to {MAX_RIGS} rigs, not {rigs}.")
    if not 0 <= delay_s < NOTICE_S:
        raise InputError(f"The link's delay must be from 0 to under {NOTICE_S:g} s, not {delay_s}.")
    if not all(0 <= start_s < end_s <= math.inf for start_s, end_s in cuts_s):
        raise InputError("A cut of the link must end after it starts, as in 3:5.")
    require_unused(out)
    names = list(ascii_lowercase[:rigs])
    network = _Network(names, delay_s, cuts_s)
    summaries: dict[str, dict[str, Any]] = {name: {} for name in names}
    with ExitStack() as stack:
        runs = []
        for place, name in enumerate(names):
            own = plan.changed(link=Link(name=name, rigs=dict.fromkeys(names)))
            port, told = partial(_Port, own, out / name, network), None if place else progress
            options = video, draw_all, None, told, port, place, quick
            run = steps(own, out / name, summaries[name], *options)
            runs.append(stack.enter_context(closing(run)))
        deque(heapq.merge(*runs), maxlen=0)  # whichever rig is furthest behind moves on
    warnings = [f"{n}: {text}" for n, s in summaries.items() for text in s.get("warnings", ())]
    return {
        "recordings": [summary["recording"] for summary in summaries.values()],
        **({"quick": True} if quick else {}),
        **{key: summaries["a"][key] for key in ("frames", "simulated_s", "simulated_s_per_s")},
        **({"warnings": warnings} if warnings else {}),
    }
