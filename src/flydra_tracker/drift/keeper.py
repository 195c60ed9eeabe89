"""Acts on what a DriftWatch finds in a run: warns, marks the trials, and repairs between them."""

import math
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from flydra_tracker.drift.watch import LOOK_EVERY_S, DriftWatch, Fault
from flydra_tracker.tracker import CHECK_INTERVAL_S, Tracker
from freemovr.recording import Log
from freemovr.recording.repairs import Repair, changes_between
from freemovr.rig import Rig
from freemovr.tables.tracking_tables import CALIBRATIONS
from freemovr.world_state import NO_TRIAL

SOURCE = "drift"
MEMORY_KEY = "repair"
_BLIND_S = 300.0
_TOO_FEW = (
    f"For {_BLIND_S / 60:g} minutes, no two cameras have seen animals in enough places to tell "
    "whether a camera or the water has moved."
)


class CalibrationKeeper:
    def __init__(self, rig: Rig, tracker: Tracker, log: Log, memory: dict[str, Any]) -> None:
        """`memory` keeps the last repair for a successor, and may hold that of a predecessor."""
        self._rig, self._tracker, self._log, self._memory = rig, tracker, log, memory
        self._repair = Repair(*memory.get(MEMORY_KEY, (0, 0, 0.0, "", "{}")))
        tracker.recalibrate(self._repair.applied_to(rig.camera_system))
        # A predecessor may have died between recording a repair and remembering it.
        self._restates = rig.calibration.repair and "frame" in memory
        self._trial: tuple[int, float] | None = None
        self._stepped_trial: int | None = None
        self._names = rig.camera_system.names
        self._command = "`freemovr calibrate repair RIG RECORDING`"
        self._watch: DriftWatch | None = None
        self._work: Iterator[None] = iter(())
        self._sampled_s = self._looked_s = self._now_s = self._blind_since_s = -math.inf
        self._said: str | None = None
        """The title of the fault that stands."""
        self._marked_s, self._has_failed = -math.inf, False

    def name_files(self, rig: Path, recording: Path) -> None:
        """For the command that its warnings give."""
        self._command = f"`freemovr calibrate repair {shlex.join(map(str, (rig, recording)))}`"

    def note_trial(self, trial: int, effective_s: float) -> None:
        """Of each world state. Any thread may call it."""
        if self._trial is None or trial != self._trial[0]:
            self._trial = trial, effective_s

    def step(self, frame: int, time_s: float) -> None:
        """Give it each frame, once that is on its way. It does one piece of work."""
        self._now_s = time_s
        if self._restates:
            self._restates, reason = False, "the tracker began again"
            restated = self._repair._replace(frame=frame, time_s=time_s, reason=reason)
            self._log.add(CALIBRATIONS, [restated])
        if self._rig.calibration.repair and (current := self._trial):
            (trial, began_s), earlier = current, self._stepped_trial
            self._stepped_trial = trial
            if self._watch and (trial == NO_TRIAL or earlier not in (None, trial)):
                self._apply(self._watch, time_s if trial == NO_TRIAL else min(began_s, time_s))
        if next(self._work, True) and abs(time_s - self._sampled_s) >= CHECK_INTERVAL_S:
            self._sampled_s = time_s
            self._work = self._guarded(self._tend(time_s))

    def finish(self) -> None:
        """Marks the trials up to the end."""
        self._mark(self._now_s + CHECK_INTERVAL_S)

    def _apply(self, watch: DriftWatch, between_s: float) -> None:
        if not (self._said and (fault := watch.fault) and (correction := fault.correction)):
            return
        frame, now_s = self._tracker.recalibrate(correction.system), self._now_s
        reason = f"{fault.diagnosis.words(self._names)}; {correction.words}"
        changes = changes_between(self._rig.camera_system, correction.system)
        self._repair = Repair(self._repair.version + 1, frame, now_s, reason, changes)
        self._memory[MEMORY_KEY] = self._repair
        self._log.add(CALIBRATIONS, [self._repair])
        message = (
            f"The calibration is repaired from frame {frame}, as version {self._repair.version}: "
            f"{reason}. To keep that for later runs, {self._afterwards}."
        )
        self._log.add_event(now_s, SOURCE, "warning", message)
        self._mark(math.nextafter(between_s, -math.inf))
        self._said, self._work = None, iter(())
        watch.begin(correction.system, now_s)

    def _guarded(self, work: Iterator[None]) -> Iterator[None]:
        """Tracking matters more than the watch on it, which begins again."""
        try:
            yield from work
        except (ArithmeticError, ValueError, LookupError) as error:
            self._watch = None
            if not self._has_failed:
                self._has_failed = True
                message = (
                    f"The check of the calibration against the tracks failed ({error!r}), and "
                    "begins again. Tracking goes on. Run `freemovr calibrate verify` afterwards."
                )
                self._log.add_event(self._now_s, SOURCE, "warning", message)
            self._mark(self._now_s)
            self._said = None

    def _tend(self, time_s: float) -> Iterator[None]:
        if self._watch is None:
            self._watch = DriftWatch(self._tracker.cameras, self._body_length_m, time_s)
            self._looked_s = time_s
        watch = self._watch
        if len(self._names) > 1:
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
        now_s, title = self._now_s, fault.diagnosis.title(self._names) if fault else None
        if fault and title != self._said:
            self._marked_s = self._marked_s if self._said else fault.since_s
            message = (
                f"By the animals' tracks, {fault.diagnosis.words(self._names)}. The trials of the "
                f"last {now_s - fault.since_s:.0f} s are marked, as are those to come. "
                + (fault.diagnosis.remedy or self._offer())
            )
            self._log.add_event(now_s, SOURCE, "warning", message)
        elif self._said and not fault:
            self._log.add_event(now_s, SOURCE, "info", "The calibration fits the tracks again.")
        self._said = title
        self._mark(now_s)

    def _offer(self) -> str:
        if self._rig.calibration.repair:
            return "It will be repaired between trials, once the evidence is firm."
        return f"After the run, {self._afterwards}."

    @property
    def _afterwards(self) -> str:
        if self._rig.cameras.calibration is None:  # nominal, so there is no file to repair
            return "calibrate the cameras with `freemovr calibrate wand`"
        return f"repair the rig with {self._command}"

    def _mark(self, until_s: float) -> None:
        if self._said and until_s > self._marked_s:
            self._log.add_disturbance(self._marked_s, until_s, self._said)
            self._marked_s = until_s
