"""The sections on how faithfully the world reached the animal."""

import math
from datetime import datetime
from functools import partial
from typing import Any

from freemovr.rig import Rig
from freemovr.tables.truth_tables import SAMPLED_PIXELS
from freemovr_analysis.fidelity import angle_name, how_far
from freemovr_analysis.grades import GRADES, LIMITS, RARE_PERCENT
from freemovr_analysis.report import plots
from freemovr_analysis.report.blocks import (
    Chart,
    Grid,
    Headline,
    Section,
    Text,
    Tone,
    Toned,
    counted,
    duration,
    number,
)
from freemovr_analysis.statistics import Distribution
from freemovr_analysis.study import Study

MAX_LISTED_TRIALS = 500
STALE_CHECK_DAYS = 7
_WORST_FIRST: dict[Tone, str] = {
    "poor": "Not acceptable in some",
    "unknown": "Not known for some",
    "fair": "Marginal in some",
    "good": "Acceptable in all",
}
_OTHERWISE = (
    "A trial that the operator or the rig marked as disturbed is always poor. None is better than "
    "fair if the rig had failed its calibration check, clocks disagreed, or a camera seems to have "
    "moved. One with a track for under half of its frames is unknown."
)
SPREAD = ("Median", "95th percentile", "Largest")


def spread(values: Distribution, scale: float = 1.0) -> list[float]:
    """The cells under `SPREAD`."""
    return [scale * values.quantile(share) for share in (0.5, 0.95, 1)]


def fidelity(study: Study) -> Section:
    section = Section("Fidelity")
    if not study.rig:
        return section
    delivery, errors = study.delivery, study.delivery.errors
    if delivery.failed_frames:
        section.alerts.append(
            f"A world failed to draw in {counted(delivery.failed_frames, 'frame')}, which showed "
            "the safe background. See Events."
        )
    if errors["error_m"].count():
        _errors(study, section)
    else:
        section.blocks.append(Text("No frame was drawn for a tracked animal."))
    if delivery.tracked_frames:
        _heads(study, study.rig, section)
    if study.rig.rendering.tethered:
        section.blocks.append(Text("This rig is tethered. Errors of orientation are not shown."))
    _calibration(study, section)
    return section


def _errors(study: Study, section: Section) -> None:
    delivery, errors = study.delivery, study.delivery.errors
    p95_deg, p95_mm = errors["error_deg"].quantile(0.95), 1e3 * errors["error_m"].quantile(0.95)
    section.summary = {"eye_error_p95_mm": p95_mm, "eye_error_p95_deg": p95_deg}
    detail = f"{number(p95_mm, 'mm')} from lag and tracking; 95% of frames are better"
    headline = Headline("Error at the eye", number(p95_deg, "°"), detail)
    remedy = "Look at the latency and the tracking, and at how near the screen the animal came."
    section.announce(headline.judged(p95_deg, LIMITS["error_p95_deg"], "°"), remedy)
    lagged = delivery.most_added_lag_s > 0
    rows: list[list[Any]] = [["Eye drawn to smoothed eye", *spread(errors["error_m"], 1e3), "mm"]]
    for distance_m in study.distances_m:
        where = how_far(distance_m)
        rows.append([f"Shift of an object {where}", *spread(errors[angle_name(distance_m)]), "°"])
    lines = {"unwanted error": delivery.timelines["error_m"]}
    if lagged:
        rows.append(["Eye, with the added lag", *spread(errors["total_error_m"], 1e3), "mm"])
        lines["with the added lag"] = delivery.timelines["total_error_m"]
    if errors["true_error_m"].count():
        for name, label in (("error", ""), ("total", ", with the added lag"))[: 1 + lagged]:
            rows += [
                [f"Eye drawn to true eye{label}", *spread(errors[f"true_{name}_m"], 1e3), "mm"],
                [f"True total error{label}", *spread(errors[f"true_{name}_deg"]), "°"],
            ]
        if errors["true_gaze_deg"].count():
            rows.append(["Head's gaze to true gaze", *spread(errors["true_gaze_deg"]), "°"])
        true_deg = errors["true_error_deg"].quantile(0.95)
        true_mm = 1e3 * errors["true_error_m"].quantile(0.95)
        section.summary |= {"true_eye_error_p95_mm": true_mm, "true_eye_error_p95_deg": true_deg}
        if math.isfinite(true_deg):
            whole = "lag, tracking and calibration, against the truth"
            true = Headline("True total error", number(true_deg, "°"), whole)
            remedy = "Look at the calibration, the tracking and the eye's place on the body."
            section.announce(true.judged(true_deg, LIMITS["true_error_p95_deg"], "°"), remedy)
    trials = study.trials
    draw = partial(
        plots.timeline,
        lines,
        study.end_s - study.start_s,
        "error of the eye (mm)",
        trials.assign(start_s=trials.start_s - study.start_s, end_s=trials.end_s - study.start_s),
        plots.colours_of(study.conditions),
        [s.start_s - study.start_s for s in delivery.stalls.longest] if delivery.stalls else [],
    )
    note = (
        "Angles are upper bounds, for the worst direction of view: an object on the screen itself "
        "never shifts, and others shift more as the animal nears the screen."
    )
    if errors["true_error_m"].count():
        note += (
            " The true total error is exact: it uses the simulated animal's own eye and the rig's"
            " true geometry, so it includes calibration. Each frame gives the worst of the"
            f" distances, and of about {SAMPLED_PIXELS} of its pixels."
        )
    section.blocks += [
        Text(
            "Each frame is drawn for where the eye is expected to be when its light arrives. "
            "Afterwards the smoothed track, which also knows what came next, says where the eye "
            "was. The difference is the error due to lag and tracking."
            + (" Lag that the experiment added on purpose is kept apart from it." if lagged else "")
        ),
        Chart("eye error", "The largest error in each stretch of time. Bands mark trials.", draw),
        Grid("Error at the eye", ("", *SPREAD, "Unit"), rows, note),
    ]


def _heads(study: Study, rig: Rig, section: Section) -> None:
    frames, offset = study.delivery.tracked_frames, any(rig.eye.offset_m)
    point = "the tracked point" + " plus the rig's eye.offset_m" * offset
    if not rig.eye.uses_head:
        section.blocks.append(Text(f"The world was drawn from {point}, as the rig file asks."))
        return
    without = frames - study.delivery.head_frames
    section.summary["no_head_percent"] = percent = 100 * without / frames
    if not without:
        section.blocks.append(Text("Every frame for an animal was drawn from its head."))
        return
    text = (
        f"For want of a head, the world was drawn from {point} in {without:,} of "
        f"{counted(frames, 'frame')} ({number(percent)}%). That includes any that were drawn from "
        "a guess at a head that was briefly hidden. "
    )
    if not offset:
        text += (
            "The eyes may be half a body from there. The errors above include that distance only "
            "for tracks whose head was seen at some other time."
        )
    headline = Headline("Without a head", f"{number(percent)}%", f"of frames, drawn from {point}")
    if offset or percent <= RARE_PERCENT:
        verdict = "Acceptable: " + ("the rig gives the eye's place" if offset else "it is rare")
        section.headlines.append(headline._replace(tone="good", verdict=verdict))
    else:
        shift_deg = study.delivery.half_body_deg
        detail = f"of frames; half a body shifts far objects by {number(shift_deg, '°')} mid-arena"
        headline = headline._replace(detail=detail).judged(shift_deg, LIMITS["no_head_deg"], "°")
        section.announce(headline, "Check the heads with `freemovr preview`, or set eye.offset_m.")
    section.blocks.append(Text(text.strip()))


def _calibration(study: Study, section: Section) -> None:
    manifest = study.recording.manifest
    check = manifest.get("calibration_check", {})
    verdict, findings = check.get("verdict", "unverified"), " ".join(check.get("findings", ()))
    section.summary["calibration"] = verdict
    tone: Tone
    if verdict == "unverified":
        tone, detail = "unknown", "its error is unknown"
        said = "Not known: run `calibrate verify`"
        text = (
            f"Calibration: unverified. {findings} Its error adds to the errors of lag and tracking."
        )
        if check.get("nominal") and not study.simulated:
            tone, verdict, said = "poor", "nominal", "Not acceptable"
            section.alerts.append(findings)
        if study.simulated:
            detail, said = "its error is in the true total", "Judge by the true total error"
            text = f"Calibration: unverified. {findings} The true total error includes its error."
    else:
        checked = datetime.fromisoformat(check["date"])
        age_s = (datetime.fromisoformat(manifest["created"]) - checked).total_seconds()
        stale = not 0 <= age_s <= STALE_CHECK_DAYS * 86400
        tone, said = "good", "Acceptable"
        if verdict == "fail":
            tone, said = "poor", "Not acceptable"
        elif check["error_deg"] > (limit := LIMITS["checked_error_deg"]).fair:
            *_, tone, said = Headline("", "").judged(check["error_deg"], limit, "°")
        elif stale:
            tone, said = "fair", f"Marginal: not from the {STALE_CHECK_DAYS} days before"
        error = f"{number(check['error_mm'], 'mm')}, {number(check['error_deg'], '°')}"
        when = f"{duration(abs(age_s))} {'before' if age_s >= 0 else 'after'} this recording"
        detail = f"{error}; checked {when}"
        text = (
            f"Calibration: {verdict}, with an error of {error}, checked on {checked:%Y-%m-%d}, "
            f"{when}. {findings} That error adds to the errors of lag and tracking."
        )
        section.summary["calibration_age_days"] = age_s / 86400
        if verdict == "fail":
            section.alerts.append(f"The rig failed its last calibration check. {findings}")
    section.headlines.append(Headline("Calibration", verdict, detail, tone, said))
    section.blocks.append(Text(text, tone))
    for repair in study.recording.repairs:
        when = duration(max(repair.time_s - study.start_s, 0))
        section.blocks.append(Text(f"Version {repair.version}, after {when}: {repair.reason}."))


def grades(study: Study) -> Section:
    section = Section("Trials")
    if study.trials.empty:
        return section
    trials = study.trials.join(study.delivery.grades)
    totals = {grade: int((trials.grade == grade).sum()) for grade in GRADES}
    marked = trials[trials.grade.isin(("fair", "poor"))]
    section.summary = {
        "grades": totals,
        "marked_trials": marked.trial.tolist(),
        "trial_grades": study.graded_trials().drop(columns="parameters").to_dict("records"),
    }
    others = ", ".join(f"{n:,} {grade}" for grade, n in totals.items() if n and grade != "good")
    worst = next(grade for grade in _WORST_FIRST if totals[grade])
    value = f"{totals['good']:,} of {len(trials):,}"
    verdict = "None is acceptable" if totals["poor"] == len(trials) else _WORST_FIRST[worst]
    section.headlines.append(Headline("Graded good", value, others, worst, verdict))
    if poor := int(((trials.grade == "poor") & trials.counted).sum()):
        section.alerts.append(
            f"The results include {counted(poor, 'trial')} of poor fidelity. Trials says why."
        )
    worst_first = trials.grade.map(list(_WORST_FIRST).index)
    listed = trials.loc[worst_first.sort_values(kind="stable").index[:MAX_LISTED_TRIALS]]
    rows = [
        (
            *(t.trial, t.condition, Toned(t.grade, t.grade), t.marks),
            *(t.reason + ("" if t.counted else " (not counted)"), t.obj_id),
            *(round(t.start_s - study.start_s, 1), t.end_s - t.start_s),
            *(t.error_p95_deg, _whole(t.added_lag_ms), _whole(t.measured_lag_ms)),
            *(_whole(t.longest_stall_ms), t.no_head_percent),
        )
        for t in listed.sort_index().itertuples()
    ]
    header = (
        *("Trial", "Condition", "Grade", "Why", "Ended by", "Track", "Start (s)", "Length (s)"),
        *("Error (°)", "Added lag (ms)", "Measured lag (ms)", "Stall (ms)", "No head (%)"),
    )
    note = (
        "Error is the 95th percentile. Added lag is what the experiment asked for; measured lag is "
        "how far the eye drawn trailed the animal's path, and is near 0 when prediction works. "
        "No head is the share of frames drawn from the tracked point for want of one."
    )
    if len(listed) < len(trials):
        note += f" These are the worst {len(listed)}; `freemovr export --table trials` gives all."
    limits = [
        (label, *(f"{limit:g}".replace("inf", "never") for limit in LIMITS[name][:2]))
        for name, label in (
            ("error_p95_deg", "Error, 95th percentile (°)"),
            ("checked_error_deg", "That, plus the error at the last calibration check (°)"),
            ("no_head_deg", "Often without a head: the shift of far objects by half a body (°)"),
            ("unwanted_lag_ms", "Measured lag less added lag (ms)"),
            ("extra_latency_ms", "Latency above this recording's median (ms)"),
            ("longest_stall_ms", "Longest stall (ms)"),
            ("stalled_percent", "Time stalled (%)"),
            ("blank_ms", "Time without the trial's world (ms)"),
            ("unrecorded_ms", "Time whose frames are missing from the recording (ms)"),
            ("untimed_ms", "Time in which it is not known when frames were shown (ms)"),
            ("true_error_p95_deg", "Simulations: true total error, 95th percentile (°)"),
            ("far_off_ms", "Simulations: time with that over 5°, or facing backwards (ms)"),
            ("off_screen_percent", "An object's time on show with no screen behind it (%)"),
        )
    ]
    section.blocks += [
        Grid("Each trial's fidelity", header, rows, note),
        Grid(
            "How trials are graded",
            ("", "Fair above", "Poor above"),
            limits,
            _OTHERWISE,
            folded=True,
        ),
    ]
    return section


def _whole(value: float) -> float:
    return round(value) if math.isfinite(value) else value
