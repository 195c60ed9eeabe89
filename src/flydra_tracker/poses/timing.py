"""When a pose was measured, on our clock."""

import math
from collections.abc import Callable

from flydra_tracker.sync.clocks import DeviceClock
from freemovr.rig.external_tracker import ExternalTrackerSettings

_OVERTAKEN_S = 0.25
"""A stamp further behind the last one than this comes from a clock that was set back."""
_EARLY_S, _LATE_S = 0.002, 0.25


class PoseClock:
    """For one rigid body, since each may have a sender of its own."""

    def __init__(self, source: ExternalTrackerSettings, warn: Callable[[str, str], None]) -> None:
        self._source, self._warn = source, warn
        self._device, self._stamp_s = DeviceClock(), -math.inf

    def time_s(self, stamp_s: float, received_s: float) -> float | None:
        """None for a pose that a later one has overtaken, or that has come before."""
        source = self._source
        if source.stamps == "ignored" or not math.isfinite(stamp_s):
            return received_s - source.delay_s
        if -_OVERTAKEN_S < stamp_s - self._stamp_s <= 0:
            return None
        if stamp_s < self._stamp_s:
            self._device = DeviceClock()
        self._stamp_s, offset_s = stamp_s, self._device.offset_s(stamp_s, received_s)
        if source.stamps == "shared":
            if -_EARLY_S < offset_s < _LATE_S:
                return stamp_s
            self._warn(
                "clock",
                f"has stamps that are {-offset_s:+.3f} s from this computer's clock, so they are "
                "taken as foreign. Synchronise the clocks, or set `stamps: foreign`.",
            )
        queued_s = (received_s - stamp_s) - offset_s  # exactly 0 for a stamp that runs away
        return received_s - queued_s - source.delay_s
