"""Acts on what a DriftWatch finds in a run: warns, marks the trials, and repairs between them."""

import math
from collections.abc import Iterator

from flydra_tracker.drift.watch import LOOK_EVERY_S, DriftWatch, Fault
from flydra_tracker.tracker import CHECK_INTERVAL_S, Tracker
from freemovr.recording import Log
from freemovr.rig import Rig

SOURCE = "drift"
_BLIND_S = 300.0
_TOO_FEW = (
    f"For {_BLIND_S / 60:g} minutes, animals have been seen in too few places to tell whether a "
    "camera or the water has moved."
)


class CalibrationKeeper:
    def __init__(self, rig: Rig, tracker: Tracker, log: Log) -> None:
        self._rig, self._tracker, self._log = rig, tracker, log
        self._names = rig.camera_system.names
        self._watch: DriftWatch | None = None
        self._work: Iterator[None] = iter(())
        self._sampled_s = self._looked_s = self._now_s = self._blind_since_s = -math.inf
        self._said: str | None = None
        """The title of the fault that stands."""
        self._marked_s = -math.inf

    def step(self, time_s: float) -> None:
        """Give it each frame's time, once the frame is on its way. It does one piece of work."""
        self._now_s = time_s
        if next(self._work, True) and abs(time_s - self._sampled_s) >= CHECK_INTERVAL_S:
            self._sampled_s = time_s
            self._work = self._tend(time_s)

    def finish(self) -> None:
        """Marks the trials up to the end."""
        self._mark(self._now_s + CHECK_INTERVAL_S)

    def _tend(self, time_s: float) -> Iterator[None]:
        if len(self._names) < 2:
            return
        if self._watch is None:
            self._watch = DriftWatch(self._tracker.cameras, self._body_length_m, time_s)
            self._looked_s = time_s
        watch = self._watch
        watch.add(time_s, self._tracker.native.take_samples())
        if abs(time_s - self._looked_s) < LOOK_EVERY_S:
            return
        self._looked_s = time_s
        yield from watch.look()
        self._report(watch.fault)
        if time_s - watch.judged_s > _BLIND_S and watch.judged_s != self._blind_since_s:
            self._blind_since_s = watch.judged_s
            self._log.add_event(time_s, SOURCE, "info", _TOO_FEW)

    @property
    def _body_length_m(self) -> float:
        return self._tracker.settings.body_length_m or 0.0

    def _report(self, fault: Fault | None) -> None:
        now_s, title = self._now_s, fault and fault.diagnosis.title(self._names)
        if fault and title != self._said:
            self._marked_s = self._marked_s if self._said else fault.since_s
            message = (
                f"By the animals' tracks, {fault.diagnosis.words(self._names)}. The trials of the "
                f"last {now_s - fault.since_s:.0f} s are marked, as are those to come. "
                + self._remedy(fault)
            )
            self._log.add_event(now_s, SOURCE, "warning", message)
        elif self._said and not fault:
            self._log.add_event(now_s, SOURCE, "info", "The calibration fits the tracks again.")
        self._said = title
        self._mark(now_s)

    def _remedy(self, fault: Fault) -> str:
        diagnosis = fault.diagnosis
        if diagnosis.rivals:
            return "Run `freemovr calibrate verify`, or calibrate again."
        if any(each.kind == "late" for each in diagnosis.suspects):
            return "Check its trigger, then synchronise again."
        return "Calibrate again."

    def _mark(self, until_s: float) -> None:
        if self._said and until_s > self._marked_s:
            self._log.add_disturbance(self._marked_s, until_s, self._said)
            self._marked_s = until_s
