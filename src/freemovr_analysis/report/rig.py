"""The sections on how the rig performed: latency, late frames, tracking and cameras."""

import math
from functools import partial

from freemovr.rig.tracking import FLY_LENGTH_M
from freemovr_analysis.accuracy import FOUND_WITHIN_M, moved_cameras
from freemovr_analysis.grades import LIMITS, Limit
from freemovr_analysis.latency import COMPUTE, STAGES
from freemovr_analysis.report import plots
from freemovr_analysis.report.blocks import Chart, Grid, Headline, Section, Text, counted, number
from freemovr_analysis.report.quality import SPREAD, spread
from freemovr_analysis.study import Study

_SWAP_DOUBTS = {
    "unknown": "not always known",
    "headless": "timed with no screen",
    "inferred": "inferred",
}
"""The worst first."""
LATENCY_MS = Limit(50, 100)
"""By default, prediction reaches 50 ms ahead."""
_LATE_PERCENT = Limit(1, 5)
TRACKING_BODIES = Limit(0.25, 1)


def latency(study: Study) -> Section:
    section, found = Section("Latency"), study.delivery.latency
    stages = {name: values for name, values in found.stages.items() if values.count()}
    if study.rig and stages:
        basis = dict.fromkeys(STAGES, "modelled" if study.simulated else "measured")
        if not study.simulated and not all(d.delay_measured for d in study.rig.displays):
            basis["display"] = "assumed"
        kind = "modelled" if study.simulated else f"measured; display delay {basis['display']}"
        if doubt := next((each for each in _SWAP_DOUBTS if each in found.swap_bases), None):
            basis["draw"] = _SWAP_DOUBTS[doubt]
            kind = f"swaps {basis['draw']}; display delay {basis['display']}"
        rows = [(STAGES[name], *spread(v, 1e3), basis[name]) for name, v in stages.items()]
        medians_ms = {name: 1e3 * values.quantile(0.5) for name, values in stages.items()}
        section.summary = {"latency_basis": kind, "latency_stages_ms": medians_ms}
        if found.total.count():
            total_ms = 1e3 * found.total.quantile(0.5)
            rows.append(("Total, exposure to light", *spread(found.total, 1e3), kind))
            section.summary["latency_median_ms"] = total_ms
            headline = Headline("Latency", number(total_ms, "ms"), f"median, {kind}")
            headline = headline.judged(math.nan if found.skews_s else total_ms, LATENCY_MS, " ms")
            if headline.tone == "good" and not {*basis.values()} <= {"measured", "modelled"}:
                headline = headline._replace(tone="unknown", verdict="Acceptable, if as assumed")
            section.announce(headline, "Latency says which stage is slow.")
        title = "Modelled latency" if study.simulated else "Latency by stage"
        note = "Prediction hides most of this from the animal. Lag added on purpose is left out."
        if study.simulated:
            note = f"These delays come from the rig file, and no hardware was timed. {note}"
        draw = partial(plots.cascade, {STAGES[n]: max(ms, 0) for n, ms in medians_ms.items()})
        section.blocks += [
            Chart("latency", f"{title}: the median of each stage.", draw),
            Grid(f"{title} (ms)", ("Stage", *SPREAD, "Basis"), rows, note),
        ]
        section.alerts += [
            f"Between {clocks}, clocks disagreed by {number(1e3 * skew_s, 'ms')} or more, so "
            "latency and fidelity cannot be trusted. Synchronise the rig's computers and cameras."
            for clocks, skew_s in found.skews_s.items()
        ]
    compute = {name: values for name, values in found.compute.items() if values.count()}
    if compute:
        rows = [(COMPUTE[name], *spread(v, 1e3), "measured") for name, v in compute.items()]
        note = "Timed on the computer that made this recording."
        note += " It never steers a simulation." * study.simulated
        if study.simulated and study.rig and "draw" in compute:
            refresh_hz = max(display.refresh_hz for display in study.rig.displays)
            if compute["draw"].quantile(0.5) > 1 / refresh_hz:
                note += f" This computer draws too slowly for a real display at {refresh_hz:g} Hz."
        section.blocks.append(
            Grid("Measured compute time (ms)", ("Work", *SPREAD, "Basis"), rows, note)
        )
        section.summary["compute_median_ms"] = {
            n: 1e3 * v.quantile(0.5) for n, v in compute.items()
        }
    return section


def late_frames(study: Study) -> Section:
    section, stalls = Section("Late frames"), study.delivery.stalls
    if not stalls:
        return section
    frames, late = sum(stalls.frames.values()), sum(stalls.late.values())
    longest_ms = 1e3 * stalls.longest[0].duration_s if stalls.longest else 0.0
    section.summary = {"frames_shown": frames, "late_frames": late, "longest_stall_ms": longest_ms}
    detail = f"of {frames:,}" + f"; longest stall {number(longest_ms, 'ms')}" * bool(longest_ms)
    headline = Headline("Late frames", f"{late:,}", detail)
    headline = headline.judged(100 * late / frames if frames else math.nan, _LATE_PERCENT, "%")
    if headline.tone == "good" and LIMITS["longest_stall_ms"].level(longest_ms):
        headline = headline._replace(tone="fair", verdict="Marginal: few, but a long stall")
    section.announce(headline, "The computer draws too slowly, or is busy with something else.")
    section.alerts += [
        f"Display {name} drew no frame." for name, count in stalls.frames.items() if not count
    ]
    rows = [
        (name, count, stalls.late[name], stalls.count[name], 1e3 * stalls.stalled_s[name])
        for name, count in stalls.frames.items()
    ]
    header = ("Display", "Frames", "Late", "Stalls", "Time stalled (ms)")
    note = "In a stall, the old picture stays on the screen after the next one was due."
    section.blocks.append(Grid("By display", header, rows, note))
    if stalls.longest:
        longest = [
            (stall.display, f"{stall.start_s - study.start_s:,.2f}", 1e3 * stall.duration_s)
            for stall in stalls.longest
        ]
        header_of_longest = ("Display", "At (s)", "Length (ms)")
        section.blocks.append(
            Grid("Longest stalls", header_of_longest, longest, folded=len(longest) > 6)
        )
    return section


def tracking(study: Study) -> Section:
    section, error = Section("Tracking"), study.tracking_error
    if error:
        rms_mm = 1e3 * error.live.rms()
        section.summary = {"tracking_rms_mm": rms_mm, "tracked_percent": 100 * error.tracked_share}
    if error and error.live.count():
        bypassed = bool(study.rig and study.rig.simulation.eye_source == "truth")
        detail = "the tracker was bypassed" if bypassed else "RMS, against the truth"
        body_mm = 1e3 * (study.rig.body_length_m if study.rig else FLY_LENGTH_M)
        limit = Limit(TRACKING_BODIES.fair * body_mm, TRACKING_BODIES.poor * body_mm)
        headline = Headline("Tracking error", number(round(rms_mm, 6), "mm"), detail)
        remedy = "That is over a body's length. Look for false tracks, and at the calibration."
        section.announce(headline.judged(rms_mm, limit, " mm"), remedy)
        lines, duration_s = {"live tracks": error.timeline}, study.end_s - study.start_s
        draw = partial(plots.timeline, lines, duration_s, "tracking error (mm)")
        note = (
            f"An animal had a track within {1e3 * FOUND_WITHIN_M:g} mm for "
            f"{number(100 * error.tracked_share, '%')} of its time."
        )
        row = ("Live track to the nearest true animal", rms_mm, *spread(error.live, 1e3))
        section.blocks += (
            [Text("The displays were given the true pose, so no camera or tracker was tested.")]
            if bypassed
            else [
                Chart(
                    "tracking error", "The largest tracking error in each stretch of time.", draw
                ),
                Grid("Tracking error against the truth (mm)", ("", "RMS", *SPREAD), [row], note),
            ]
        )
    if not study.residuals.empty:
        _cameras(study, section)
    return section


def _cameras(study: Study, section: Section) -> None:
    residuals = study.residuals
    section.summary["camera_residuals"] = residuals.to_dict("records")
    unused = residuals.camera[residuals.median_px.isna()]
    section.alerts += [f"No track used camera {name}. Check its view." for name in unused]
    section.alerts += [f"Camera {name} {how}." for name, how in moved_cameras(residuals).items()]
    header = ("Camera", "Used (%)", *SPREAD[:2], "First third", "Last third")
    note = (
        f"From each blob that a track used to where that track projects, for "
        f"{counted(len(residuals), 'camera')}. The last two columns are medians over parts of the "
        "recording: a rise means that a camera moved."
    )
    rows = list(residuals.itertuples(index=False))
    section.blocks.append(Grid("Camera residuals (px)", header, rows, note))
