"""What happens when in a simulated rig. The delays are the rig file's, never measured ones."""

import heapq
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, count, islice, takewhile, tee

from flydra_tracker.sync.lock import CUE_EVERY_S, REMEMBERED_ARRIVALS, RefreshCue, RefreshLock
from freemovr.recording import Log
from freemovr.rig import Rig
from freemovr.rig.displays import DisplaySettings
from freemovr.rig.simulation import SimulationSettings
from freemovr.tables.log import Level
from freemovr_sim.refreshes import Draw, draws

_AHEAD = 500


@dataclass  # not frozen, which is slow to make
class _OfFrame:
    time_s: float
    frame: int


class Expose(_OfFrame):
    """The animal moves on, and the cameras see it."""


class Deliver(_OfFrame):
    """The images reach memory."""


class Publish(_OfFrame):
    """The tracks reach the experiment and the displays."""


Event = Expose | Deliver | Publish | Draw


def timeline(
    rig: Rig,
    seconds: float | None,
    start_s: float = 0.0,
    log: Log | None = None,
    displays: Iterable[DisplaySettings] | None = None,
) -> Iterator[Event]:
    """Every event in order of time; it ends at the time `seconds`, wherever it starts.

    Tracks that arrive just as a display starts to draw are too late for that frame. With
    `displays`, only those draw.
    """
    model, rate_hz = rig.simulation, rig.cameras.frame_rate_hz
    end_s = math.inf if seconds is None else seconds
    if name := rig.cameras.sync.lock_to:
        endless = _locked(rig, name, start_s, log or Log())
    else:
        endless = (Expose(n / rate_hz, n) for n in count(math.ceil(start_s * rate_hz - 1e-9)))
    exposed, filmed, tracked = tee(takewhile(lambda event: event.time_s < end_s, endless), 3)
    deliver_s = _queue(model, model.camera_delay_s)
    publish_s = _queue(model, model.camera_delay_s + model.tracker_delay_s)
    events: Iterator[Event] = heapq.merge(
        *(
            takewhile(lambda draw: draw.time_s < end_s, draws(display, model, start_s))
            for display in (rig.displays if displays is None else displays)
        ),
        exposed,
        (Deliver(deliver_s(event.time_s), event.frame) for event in filmed),
        (Publish(publish_s(event.time_s), event.frame) for event in tracked),
        key=lambda event: nanoseconds(event.time_s),
    )
    if name:  # the lock logs its events as it goes
        return events
    # Many at a time, while this code is in the processor's caches.
    return chain.from_iterable(iter(lambda: list(islice(events, _AHEAD)), []))


def _queue(model: SimulationSettings, delay_s: float) -> Callable[[float], float]:
    """Gives each exposure in turn its time of arrival. None overtakes the one before."""
    last_s, lags = 0.0, model.lags

    def arrival_s(time_s: float) -> float:
        nonlocal last_s
        lag_s = sum([lag.delay_s for lag in lags if 0 <= time_s - lag.at_s < lag.duration_s])
        last_s = max(last_s, time_s + delay_s + lag_s)
        return _as_ros_reads(last_s)

    return arrival_s


def _locked(rig: Rig, name: str, start_s: float, log: Log) -> Iterator[Expose]:
    """Steered from the time 0, so that a resumed run goes on with the same frames and times."""
    model, display, rate_hz = rig.simulation, rig.display(name), rig.cameras.frame_rate_hz
    periods_s = deque([1 / rate_hz], maxlen=1)
    lock = RefreshLock(name, rate_hz, periods_s.append, _LogFrom(start_s, log))
    publish_s = _queue(model, model.camera_delay_s + model.tracker_delay_s)
    on_the_way: deque[tuple[float, float]] = deque()
    arrivals_s: deque[float] = deque(maxlen=REMEMBERED_ARRIVALS)
    refreshes, time_s, cued_s = draws(display, model), 0.0, -math.inf
    draw = next(refreshes)
    for frame in count():
        while on_the_way and on_the_way[0][1] <= time_s:
            exposure_s, arrived_s = on_the_way.popleft()
            arrivals_s.append(arrived_s - exposure_s)
            lock.steer(exposure_s)
        while draw.swap_s <= time_s:
            if arrivals_s and draw.swap_s - cued_s >= CUE_EVERY_S:
                cued_s = draw.swap_s
                lock.hear(RefreshCue.of(draw.time_s, 1 / display.refresh_hz, arrivals_s))
            draw = next(refreshes)
        if time_s >= start_s:
            yield Expose(time_s, frame)
        on_the_way.append((time_s, publish_s(time_s)))
        time_s = _as_ros_reads(time_s + periods_s[0])


class _LogFrom(Log):
    """Leaves out the events that the run before this one has recorded."""

    def __init__(self, start_s: float, log: Log) -> None:
        self._start_s, self._log = start_s, log

    def add_event(self, time_s: float, source: str, level: Level, message: str) -> None:
        if time_s >= self._start_s:
            self._log.add_event(time_s, source, level, message)


def _as_ros_reads(time_s: float) -> float:
    """To the bit."""
    whole_s, rest_ns = divmod(nanoseconds(time_s), 10**9)
    return whole_s + rest_ns / 1e9


def nanoseconds(time_s: float) -> int:
    return round(time_s * 1e9)
