"""What happens when in a simulated rig. The delays are the rig file's, never measured ones."""

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, takewhile

from freemovr.rig import Rig
from freemovr_sim.refreshes import Draw, draws


@dataclass(frozen=True, slots=True)
class Expose:
    """The animal moves on, and the cameras see it."""

    time_s: float
    frame: int


@dataclass(frozen=True, slots=True)
class Deliver:
    """The images reach memory."""

    time_s: float
    frame: int


@dataclass(frozen=True, slots=True)
class Publish:
    """The tracks reach the experiment and the displays."""

    time_s: float
    frame: int


Event = Expose | Deliver | Publish | Draw


def timeline(rig: Rig, seconds: float | None, start_s: float = 0.0) -> Iterator[Event]:
    """Every event in order of time; it ends at the time `seconds`, wherever it starts.

    Tracks that arrive just as a display starts to draw are too late for that frame.
    """
    model, rate_hz = rig.simulation, rig.cameras.frame_rate_hz
    end_s = math.inf if seconds is None else seconds
    first = math.ceil(start_s * rate_hz - 1e-9)

    def frames() -> Iterator[int]:
        return takewhile(lambda frame: frame / rate_hz < end_s, count(first))

    def arrivals(kind: type[Deliver | Publish], delay_s: float) -> Iterator[Event]:
        last_s = 0.0
        for frame in frames():
            time_s = frame / rate_hz
            lag_s = sum(
                lag.delay_s for lag in model.lags if 0 <= time_s - lag.at_s < lag.duration_s
            )
            last_s = max(last_s, time_s + delay_s + lag_s)
            whole_s, rest_ns = divmod(nanoseconds(last_s), 10**9)
            yield kind(whole_s + rest_ns / 1e9, frame)  # to the bit, what ROS's clock would read

    return heapq.merge(
        *(
            takewhile(lambda draw: draw.time_s < end_s, draws(display, model, start_s))
            for display in rig.displays
        ),
        (Expose(frame / rate_hz, frame) for frame in frames()),
        arrivals(Deliver, model.camera_delay_s),
        arrivals(Publish, model.camera_delay_s + model.tracker_delay_s),
        key=lambda event: nanoseconds(event.time_s),
    )


def nanoseconds(time_s: float) -> int:
    return round(time_s * 1e9)
