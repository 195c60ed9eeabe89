"""One pass over every frame shown: its error, its latency and whether it was late."""

import math
from contextlib import closing

import pandas as pd

from freemovr_analysis.accuracy import moved_cameras
from freemovr_analysis.fidelity import Parallax, angle_name, frame_errors
from freemovr_analysis.grades import GRADE_COLUMNS, Circumstances, Grader
from freemovr_analysis.latency import Latency
from freemovr_analysis.recorded_run import RecordedRun
from freemovr_analysis.stalls import Stalls
from freemovr_analysis.statistics import Distribution, Envelope
from freemovr_analysis.trials import disturbances_of, worst_stimuli


class Delivery:
    def __init__(self, run: RecordedRun, residuals: pd.DataFrame) -> None:
        self._residuals = residuals
        true = ("true_error_m", "true_error_deg", "true_total_m", "true_total_deg", "true_gaze_deg")
        names = ("error_m", "error_deg", "total_error_m", *map(angle_name, run.distances_m))
        self.errors = {name: Distribution() for name in (*names, *true)}
        self.timelines = {name: Envelope() for name in ("error_m", "total_error_m")}
        self.latency = Latency(run.recording)
        self.stalls: Stalls | None = None
        self.grades = pd.DataFrame(index=run.trials.index, columns=[c.name for c in GRADE_COLUMNS])
        self.grades = self.grades.astype(float).assign(disturbed="", grade="unknown", marks="")
        self.most_added_lag_s = 0.0
        self.half_body_deg = math.nan
        self.failed_frames = 0
        """Those whose world raised an error."""
        self.tracked_frames = self.head_frames = 0
        """Those drawn for an animal, and those of them drawn from its head."""
        with closing(self.latency):
            self._read_frames(run)

    def _read_frames(self, run: RecordedRun) -> None:
        if not run.rig:
            return
        if not any(run.rig.eye.offset_m):
            [[gain]] = Parallax(run.screen, run.rig.glazing).gains(
                run.rig.arena.centre_m[None], [math.inf]
            )
            self.half_body_deg = math.degrees(math.atan(gain * run.rig.body_length_m / 2))
        self.stalls = Stalls(run.rig, run.trials)
        grader = Grader(run.trials, self.stalls, run.rig.eye.uses_head, run.showings.replaced)
        for frames in frame_errors(run):
            for part in (self.latency, self.stalls, grader):
                part.add(frames)
            for name, errors in self.errors.items():
                errors.add(frames[name].to_numpy())
            elapsed_s = frames.display_s.to_numpy() - run.start_s
            for name, timeline in self.timelines.items():
                timeline.add(elapsed_s, frames[name].to_numpy())
            self.most_added_lag_s = max(self.most_added_lag_s, float(frames.added_lag_s.max()))
            showing = frames.showing.to_numpy()
            self.failed_frames += int((frames.status.array[~showing] == "error").sum())
            self.tracked_frames += int(frames.follows.to_numpy().sum())
            self.head_frames += int((frames.from_head.to_numpy() & showing).sum())
            run.progress(elapsed_s[-1] / max(run.end_s - run.start_s, 1e-3))
        self.stalls.finish(complete=run.recording.manifest["complete"])
        disturbed = disturbances_of(run.recording, run.trials)
        stimuli = worst_stimuli(run.recording, run.trials)
        self.grades = grader.grades(self.latency, disturbed, stimuli, self._circumstances(run))

    def _circumstances(self, run: RecordedRun) -> Circumstances:
        check = run.recording.manifest.get("calibration_check", {})
        verdict = check.get("verdict")
        faults = ["the rig had failed its calibration check"] * (verdict == "fail")
        faults += ["the rig was not calibrated"] * bool(check.get("nominal") and not run.simulated)
        faults += ["clocks disagreed"] * bool(self.latency.skews_s)
        faults += [f"camera {name} may have moved" for name in moved_cameras(self._residuals)]
        checked_deg = check["error_deg"] if verdict in ("pass", "fail") else math.nan
        return Circumstances(checked_deg, self.half_body_deg, faults)
