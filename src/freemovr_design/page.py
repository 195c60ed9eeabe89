"""The page of a rig's design, and its figures."""

import math
from functools import partial
from pathlib import Path
from typing import Any

from freemovr.rig import Rig
from freemovr_analysis.latency import STAGES
from freemovr_analysis.report import plots
from freemovr_analysis.report.blocks import (
    Chart,
    Grid,
    Headline,
    Section,
    Text,
    counted,
    listed,
    number,
)
from freemovr_analysis.report.page import Page, figures_beside
from freemovr_design import judging, pictures, viewing
from freemovr_design.rehearsing import Rehearsal, rehearse
from freemovr_design.survey import Survey

_MAPS = {
    "cameras_in_view": ("Cameras in view", True),
    "animal_px": ("Animal's length (px)", True),
    "defocus_px": ("Defocus (px)", False),
    "motion_blur_px": ("Motion blur (px)", False),
    "tracking_mm": ("Tracking error (mm)", False),
    "screen_percent": ("View that is on a display (%)", True),
    "pixel_deg": ("A display's pixel (°)", False),
    "eye_error_deg": ("Error at the eye (°)", False),
}
"""Each one's title, and whether more is better."""
_ASSUMED = {
    "pixel_um": f"{1e6 * viewing.ASSUMED_PIXEL_M:g} µm pixels",
    "f_number": f"f/{viewing.ASSUMED_F_NUMBER:g}",
    "exposure_s": f"an exposure of {1e3 * viewing.ASSUMED_EXPOSURE_S:g} ms",
}
_OFTEN_LOST = 0.95


def design_rig(
    rig: Rig, page: Path | None = None, *, seconds: float | None = None, seed: int = 0
) -> dict[str, Any]:
    """Returns its figures, and draws them if there is a `page` to write."""
    if page:
        figures = figures_beside(page)
    rehearsal = rehearse(rig, seconds, seed)
    survey = Survey(rig, rehearsal)
    found = judging.findings(rig, survey, rehearsal)
    # What is out of view has no other figures, and is the cause of that.
    weakest = max(found, key=lambda each: each.strain) if survey.tracked.any() else found[0]
    verdict = (
        f"The weakest part is: {weakest.part.lower()}, {number(weakest.value, weakest.unit)}. "
        + (weakest.remedy if weakest.strain > 1 else "Even that is acceptable.")
    )
    if not rehearsal.tracked_share:
        verdict = f"This rig did not track the animal at all. {verdict}"
    streams, stages_ms = judging.streams(rig), judging.latency_ms(rig, rehearsal)
    result = {
        "weakest": weakest.key,
        "in_short": verdict,
        **{each.key: each.value for each in found},
        "arena_tracking_mm_p95": survey.percentile("tracking_mm", 95),
        "rehearsal_tracked_percent": 100 * rehearsal.tracked_share,
        "bandwidth_mb_per_s": sum(stream.mb_per_s for stream in streams),
        "latency_stages_ms": stages_ms,
        "streams": [stream._asdict() for stream in streams],
        "maps": {m: {f"p{p}": survey.percentile(m, p) for p in (5, 50, 95)} for m in _MAPS},
        "nominal": rig.nominal_devices,
        "notes": _notes(rig),
        "alerts": _alerts(rehearsal),
    }
    if page:
        sections = [_overview(rig, found, result), _maps(rig, survey), _sums(streams, stages_ms)]
        lead = Text(verdict, _headline(weakest).tone)
        facts = [counted(len(streams), "camera"), counted(len(rig.displays), "display")]
        facts.append(f"an animal {1e3 * rig.body_length_m:g} mm long")
        badges = ["nominal"] * bool(rig.nominal_devices)
        Page("design", rig.name, sections, facts=facts, badges=badges, lead=[lead]).write(
            page, figures
        )
    return {"page": str(page), **result} if page else result


def _headline(finding: judging.Finding) -> Headline:
    headline = Headline(finding.part, number(finding.value, finding.unit), finding.meaning)
    unit = finding.unit if finding.unit in "°%" else f" {finding.unit}"
    if math.isnan(finding.value):
        return headline._replace(tone="poor", verdict="Nowhere to be had")
    return headline.judged(finding.value, finding.limit, unit)


def _notes(rig: Rig) -> list[str]:
    keys = {key for camera in rig.camera_system for key in viewing.optics_of(rig, camera)[1]}
    assumed = listed([text for key, text in _ASSUMED.items() if key in keys])
    notes = [f"Where cameras.nominal does not say, blur assumes {assumed}."] * bool(keys)
    if rig.tracker.plane_z_m is not None and rig.arena.size_m[2]:
        notes.append(
            "The tracker keeps to a plane, but the rehearsed animal uses the arena's whole height, "
            "and the errors include that. For a walking animal, give the arena no height."
        )
    return notes


def _alerts(rehearsal: Rehearsal) -> list[str]:
    lost = (
        f"The rehearsed animal had a track for only {rehearsal.tracked_share:.0%} of the time, and "
        "the errors are of that part alone."
    )
    return [lost] * (0 < rehearsal.tracked_share < _OFTEN_LOST) + rehearsal.warnings


def _overview(rig: Rig, found: list[judging.Finding], result: dict[str, Any]) -> Section:
    section = Section("The rig", headlines=list(map(_headline, found)), alerts=result["alerts"])
    caption = "Cameras are blue, and projectors orange. Each image's top edge is red."
    section.blocks += [Chart("layout", caption, partial(pictures.layout, rig))]
    section.blocks += map(Text, result["notes"])
    if weak := [(f.part, f.remedy) for f in sorted(found, key=lambda f: -f.strain) if f.strain > 1]:
        section.blocks.append(Grid("What to change", ("Part", "Remedy"), weak))
    return section


def _maps(rig: Rig, survey: Survey) -> Section:
    text = (
        "Each map cuts the arena at some heights, which are drawn apart. Yellow is best, and grey "
        "has no value. Length and blur are those in the camera with the smallest image, among the "
        "best that a track needs. The errors are 95th percentiles with a perfect calibration: "
        "their level comes from filming and tracking a simulated animal, and their pattern from "
        "the geometry."
    )
    charts = [
        Chart(name, title, partial(pictures.layers, rig, survey, name, title, more))
        for name, (title, more) in _MAPS.items()
    ]
    return Section("Over the arena", [Text(text), *charts])


def _sums(streams: list[judging.Stream], stages_ms: dict[str, float]) -> Section:
    header = ("Camera", "Link", "MB/s", "Of its link (%)", "Least delay (ms)")
    total = sum(stream.mb_per_s for stream in streams)
    controllers = math.ceil(sum(stream.link_percent for stream in streams) / 80)
    note = (
        f"In all {number(total, 'MB/s')}. USB controllers or network ports needed: {controllers}. "
        "A camera is taken to use USB 3 unless cameras.devices says GigE."
    )
    draw = partial(plots.cascade, {STAGES[name]: ms for name, ms in stages_ms.items()})
    caption = f"Latency: {number(sum(stages_ms.values()), 'ms')}, from the rig file's delays."
    return Section(
        "Bandwidth and latency", [Grid("", header, streams, note), Chart("latency", caption, draw)]
    )
