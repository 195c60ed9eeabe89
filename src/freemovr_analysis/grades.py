"""Grades each trial by how faithfully its world reached the animal."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from freemovr.arrays import Floats
from freemovr.observations import NO_ANIMAL
from freemovr.tables.table import Column
from freemovr_analysis.latency import Latency
from freemovr_analysis.series import Ints, SeriesStore
from freemovr_analysis.stalls import Stalls
from freemovr_analysis.statistics import Distribution
from freemovr_analysis.trials import rows_at

GRADES = ("good", "fair", "poor", "unknown")
EXCLUDED = ("poor", "unknown")
"""The grades whose trials are best left out."""


class Limit(NamedTuple):
    fair: float
    poor: float
    """Above the first a trial is only fair, and above the second poor. If they fall, below."""
    mark: str = ""
    """What is then said of it."""

    def level(self, value: float) -> int:
        """Its place in GRADES."""
        way = 1 if self.fair < self.poor else -1
        return sum(way * abs(value) > way * limit for limit in (self.fair, self.poor))


LIMITS = {
    "error_p95_deg": Limit(2, 5, "error of {:.1f}°"),
    "checked_error_deg": Limit(2, 5, "error of {:.1f}° with that of the calibration"),
    "no_head_deg": Limit(2, 5, "no head, and half a body shifts objects by {:.1f}°"),
    "unwanted_lag_ms": Limit(10, 25, "unwanted lag of {:.0f} ms"),
    "extra_latency_ms": Limit(15, 50, "latency {:.0f} ms above the usual"),
    "longest_stall_ms": Limit(20, 100, "stall of {:.0f} ms"),
    "stalled_percent": Limit(1, 5, "stalled for {:.1f}% of the time"),
    "blank_ms": Limit(20, 100, "its world was missing or out of date for {:.0f} ms"),
    "unrecorded_ms": Limit(20, 1000, "no record of {:.0f} ms of frames"),
    "untimed_ms": Limit(100, math.inf, "for {:.0f} ms it is not known when frames were shown"),
    "true_error_p95_deg": Limit(2, 5, "true error of {:.1f}°"),
    "far_off_ms": Limit(50, 250, "the eye was far off for {:.0f} ms"),
    "off_screen_percent": Limit(50, 90, "{stimulus!r} had no screen for {:.0f}% of its showing"),
}
GRADE_COLUMNS = (
    Column("error_p95_mm", float, "mm", "95th percentile of `error_m`"),
    Column("error_p95_deg", float, "°", "the same as an angle, at the worst of the distances"),
    Column(
        "checked_error_deg", float, "°", "that, plus the last calibration check's; NaN with none"
    ),
    Column("total_error_p95_mm", float, "mm", "95th percentile of `total_error_m`"),
    Column("added_lag_ms", float, "ms", "mean lag that the experiment asked for"),
    Column("measured_lag_ms", float, "ms", "how far the eye drawn trailed the animal's path"),
    Column("unwanted_lag_ms", float, "ms", "measured less added lag; NaN if it hardly moved"),
    Column("latency_ms", float, "ms", "mean time from exposure to light, less added lag"),
    Column("extra_latency_ms", float, "ms", "that, less the recording's median"),
    Column("late_frames", int, "", "over all displays"),
    Column("longest_stall_ms", float, "ms", "the part of it that fell within the trial"),
    Column("stalled_percent", float, "%", "of the trial, taken as at least 2 s long"),
    Column("blank_ms", float, "ms", "time that a display showed no world, or not the state due"),
    Column("unrecorded_ms", float, "ms", "time whose frames were shown, but not saved"),
    Column("untimed_ms", float, "ms", "time in which a display's `swap_basis` was `unknown`"),
    Column(
        "no_head_percent", float, "%", "of frames, drawn from the tracked point for want of a head"
    ),
    Column(
        "no_head_deg", float, "°", "if that is over 5%: the shift of far objects by half a body"
    ),
    Column("true_error_p95_deg", float, "°", "simulations: 95th percentile of `true_error_deg`"),
    Column(
        "far_off_ms", float, "ms", "simulations: time with that over 5°, or the gaze over 90° off"
    ),
    Column("off_screen_percent", float, "%", "the worst of its rows in `stimuli`; NaN with none"),
    Column("disturbed", str, "", "the reasons of the `disturbances` that it overlaps"),
    Column("grade", str, "", "`good`, `fair`, `poor` or `unknown`"),
    Column("marks", str, "", "why it is not good"),
)
RARE_PERCENT = 5
"""Of frames. Fewer do not reach a 95th percentile."""
_FAR_OFF_DEG = LIMITS["true_error_p95_deg"].poor
_BACKWARDS_DEG = 90.0
_SWITCH_S = 0.1
"""Allowed for a trial's first state to reach the displays."""
_STATE_REFRESHES, _STATE_S = 2, 0.02
"""Allowed for any later one: the longer of the two."""
_MAX_LAG_SCATTER_S = 0.02
_MIN_FRAMES = 10


class Circumstances(NamedTuple):
    """What is known of the whole recording, and bears on every trial."""

    calibration_deg: float
    """The error that the last check found, or NaN."""
    half_body_deg: float
    """How far that shifts far objects, in mid-arena. NaN if the rig gives the eye's place."""
    faults: list[str]
    """Errors of unknown size. With any, no trial is better than fair."""


class Grader:
    """Sums up the fidelity record by trial."""

    def __init__(
        self, trials: pd.DataFrame, stalls: Stalls, uses_head: bool, replaced: SeriesStore
    ) -> None:
        """`replaced` is from `Showings`."""
        self._replaced, self._periods_s = replaced, stalls.periods_s
        self._trials, self._stalls, self._uses_head = trials, stalls, uses_head
        self._rows = pd.Index(trials.trial)
        self._spreads = {
            name: Distribution(len(trials), 50)
            for name in ("error_m", "error_deg", "total_error_m", "true_error_deg")
        }
        summed = ("follows", "late", "added_lag_s", "latency_s", "trailing", "speed_squared")
        self._sums = {name: np.zeros(len(trials)) for name in (*summed, "from_head")}
        self._fixed = np.zeros(len(trials), bool)
        """Whether it drew from the resting eye, which has no error."""
        self._blank_s, self._far_off_s = np.zeros((2, len(self._periods_s), len(trials)))
        """A row for each display."""
        self._has_truth = np.zeros(len(trials), bool)

    def add(self, frames: pd.DataFrame) -> None:
        """Takes a chunk from `frame_errors`."""
        rows = self._rows.get_indexer(frames.trial)
        displays, showing = frames.display_place.to_numpy(), frames.showing.to_numpy()
        self._add_blanks(frames, displays, np.where(showing, rows, -1))
        used = (rows >= 0) & frames.follows.to_numpy()
        used_rows = rows[used]
        self._fixed[rows[(rows >= 0) & showing & (frames.focal_id.to_numpy() == NO_ANIMAL)]] = True
        for name, spread in self._spreads.items():
            spread.add(frames[name].to_numpy()[used], used_rows)
        for name, sums in self._sums.items():
            values = frames[name].to_numpy(float)[used]
            if not np.isfinite(values).all():
                values = np.nan_to_num(values)
            sums += np.bincount(used_rows, values, len(sums))
        self._has_truth[rows[used & ~np.isnan(frames.true_error_m.to_numpy())]] = True
        far = frames.true_error_deg.to_numpy() > _FAR_OFF_DEG
        far |= frames.true_gaze_deg.to_numpy() > _BACKWARDS_DEG
        self._far_off_s += self._time_shown_s(displays, rows, used & far)

    def _add_blanks(self, frames: pd.DataFrame, displays: Ints, shown_rows: Ints) -> None:
        """`displays` gives the place of each frame's display in the rig, or -1."""
        times_s = frames.display_s.to_numpy()
        due = rows_at(self._trials, times_s)
        periods_s = np.array([*self._periods_s.values(), np.nan])
        allowed_s = np.maximum(_STATE_REFRESHES * periods_s, _STATE_S)[displays]
        replaced_s = self._replaced.at(0, frames.state.to_numpy(float), 0)[:, 0]
        stale = frames.started_s.to_numpy() - allowed_s > replaced_s
        wrong = np.flatnonzero((due >= 0) & ((due != shown_rows) | stale))
        settled = times_s[wrong] > self._trials.start_s.to_numpy()[due[wrong]] + _SWITCH_S
        wrong = wrong[settled & (times_s[wrong] < self._trials.seen_s.to_numpy()[due[wrong]])]
        if not len(wrong):
            return
        # A trial may ask for the safe background, which is then what its own state shows.
        shown = frames.iloc[wrong]
        asked = (shown.status == "idle") & (self._rows.get_indexer(shown.trial) == due[wrong])
        asked &= ~stale[wrong]
        self._blank_s += self._time_shown_s(displays[wrong], due[wrong], ~asked.to_numpy())

    def _time_shown_s(self, displays: Ints, rows: Ints, chosen: np.ndarray) -> Floats:
        """Of the chosen frames, by display and trial. `rows` gives each frame's trial."""
        times_s = []
        for place, period_s in enumerate(self._periods_s.values()):
            own = rows[chosen & (displays == place)]
            times_s.append(np.bincount(own, minlength=len(self._trials)) * period_s)
        return np.array(times_s)

    def grades(
        self, latency: Latency, disturbed: list[str], stimuli: pd.DataFrame, known: Circumstances
    ) -> pd.DataFrame:
        """One row for each trial, in the trials' order. `stimuli` is from `worst_stimuli`."""
        stalls, usual_latency_s = self._stalls, latency.total.quantile(0.5)
        blank_s, stalled_s = self._blank_s.max(0), stalls.trial_stalled_s
        untimed_s = latency.untimed_s(self._trials)
        durations_s = (self._trials.end_s - self._trials.start_s).to_numpy()
        records, unrecorded_s = [], stalls.trial_unrecorded_s
        far_off_s = np.where(self._has_truth, self._far_off_s.max(0), np.nan)
        for row, duration_s in enumerate(durations_s):
            frames = self._sums["follows"][row] or math.nan
            added_ms = 1e3 * self._sums["added_lag_s"][row] / frames
            latency_s, lag_ms = self._sums["latency_s"][row] / frames, 1e3 * self._lag_s(row)
            no_head = 1 - self._sums["from_head"][row] / frames if self._uses_head else math.nan
            error_deg = self._spreads["error_deg"].quantile(0.95, row)
            record: dict[str, Any] = {
                "error_p95_mm": 1e3 * self._spreads["error_m"].quantile(0.95, row),
                "error_p95_deg": error_deg,
                "checked_error_deg": np.nan_to_num(error_deg) + known.calibration_deg,
                "total_error_p95_mm": 1e3 * self._spreads["total_error_m"].quantile(0.95, row),
                "added_lag_ms": added_ms,
                "measured_lag_ms": added_ms + lag_ms,
                "unwanted_lag_ms": lag_ms,
                "latency_ms": 1e3 * latency_s,
                "extra_latency_ms": 1e3 * (latency_s - usual_latency_s),
                "late_frames": int(self._sums["late"][row]),
                "longest_stall_ms": 1e3 * stalls.trial_longest_s[row],
                # One missed refresh is no fault, however short the trial.
                "stalled_percent": 100 * stalled_s[row] / max(duration_s, 2.0),
                "blank_ms": 1e3 * blank_s[row],
                "unrecorded_ms": 1e3 * unrecorded_s[row],
                "untimed_ms": 1e3 * untimed_s[row],
                "no_head_percent": 100 * no_head,
                "no_head_deg": known.half_body_deg if 100 * no_head > RARE_PERCENT else math.nan,
                "true_error_p95_deg": self._spreads["true_error_deg"].quantile(0.95, row),
                "far_off_ms": 1e3 * far_off_s[row],
                "off_screen_percent": stimuli.off_screen_percent.iloc[row],
                "stimulus": stimuli.name.iloc[row],
                "disturbed": disturbed[row],
            }
            checked = self._spreads["error_m"].count(row) >= frames / 2
            checked |= bool(self._fixed[row]) and math.isnan(frames)
            records.append(record | _judge(record, checked, known.faults))
        return pd.DataFrame(records, columns=[column.name for column in GRADE_COLUMNS])

    def _lag_s(self, row: int) -> float:
        """The delay that best explains the error, by least squares: error = velocity * delay."""
        errors, speeds = self._spreads["error_m"], self._sums["speed_squared"][row]
        if errors.count(row) < _MIN_FRAMES or not speeds > 0:
            return math.nan
        lag_s = self._sums["trailing"][row] / speeds
        scatter = errors.rms(row) ** 2 * errors.count(row) / speeds - lag_s**2
        # An animal that hardly moves shows no lag, and suffers none.
        return lag_s if scatter < max(_MAX_LAG_SCATTER_S, abs(lag_s)) ** 2 else math.nan


def _judge(record: dict[str, Any], checked: bool, faults: list[str]) -> dict[str, Any]:
    levels = {name: limit.level(record[name]) for name, limit in LIMITS.items()}
    levels["extra_latency_ms"] *= record["extra_latency_ms"] > 0
    worst = max(*levels.values(), int(bool(faults)))
    levels["checked_error_deg"] *= levels["checked_error_deg"] > levels["error_p95_deg"]
    if levels["longest_stall_ms"] >= levels["stalled_percent"]:
        levels["stalled_percent"] = 0  # the same fault, told once
    marks = [LIMITS[n].mark.format(record[n], **record) for n, level in levels.items() if level]
    marks += faults
    if record["disturbed"]:
        worst, marks = GRADES.index("poor"), [f"disturbed: {record['disturbed']}", *marks]
    if not checked:
        marks.append("too few frames to compare with a track")
    known = checked or GRADES[worst] == "poor"
    return {"grade": GRADES[worst] if known else "unknown", "marks": "; ".join(marks)}
