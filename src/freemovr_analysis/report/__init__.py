"""The report: one self-contained page about a recording.

A section is a function from a `Study` to a `Section`. To add one, list it in `CHECKS` if it bears
on whether the recording can be trusted, or else in `write_report`. Their order is the page's.
"""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from freemovr.subjects import RECORD_KEY
from freemovr_analysis.recorded_run import DISTANCES_M
from freemovr_analysis.report import animals, animation, exhibits, outline, quality, record, rig
from freemovr_analysis.report.blocks import Section, duration, gathered
from freemovr_analysis.report.link import link
from freemovr_analysis.report.page import Page, figures_beside
from freemovr_analysis.report.triggers import triggers
from freemovr_analysis.report.video import video
from freemovr_analysis.study import Study

REPORT_FILE = "report.html"
Maker = Callable[[Study], Section]
CHECKS: Sequence[Maker] = (
    triggers,
    quality.fidelity,
    quality.grades,
    rig.latency,
    link,
    rig.late_frames,
    rig.tracking,
    video,
    record.events,
    record.provenance,
)


def write_report(
    folder: str | Path,
    *,
    out: Path | None = None,
    trust_plugins: bool = False,
    plugins: Iterable[Path] = (),
    distances_m: Sequence[float] = DISTANCES_M,
    progress: Callable[[float], None] | None = None,
) -> dict[str, Any]:
    """Writes `report.html` into the recording, or to `out`, and returns its main figures.

    The animation and plugins' own sections need their code: see `Replay` for the options.
    """
    out = Path(out or Path(folder) / REPORT_FILE)
    plugins = list(plugins)
    own = partial(exhibits.from_plugin, trusted=trust_plugins, own=plugins)
    makers: Sequence[Maker] = (
        partial(animation.what_was_seen, trust_plugins=trust_plugins, plugins=plugins),
        animals.results,
        partial(own, role="experiment"),
        partial(animals.paths, trust_plugins=trust_plugins, plugins=plugins),
        partial(own, role="animal"),
        *CHECKS,
    )
    with Study(folder, distances_m=distances_m, progress=progress) as study:
        figures = figures_beside(out)
        sections = [make(study) for make in makers]
        sections.insert(-1, outline.paper(study, gathered(sections)))
        summary, page = gathered(sections), _page(study, sections)
        advice, summary["trials_to_exclude"] = outline.what_to_exclude(
            study, len(summary["alerts"])
        )
        page.lead = [outline.what_happened(study), advice][: 2 if len(study.trials) else 1]
        page.write(out, figures)
    in_short = " ".join(text.text for text in page.lead)
    return {"report": str(out), "in_short": in_short, **summary, "figures": page.figures}


def _page(study: Study, sections: list[Section]) -> Page:
    manifest = study.recording.manifest
    experiment, subject = (
        manifest.get("experiment", {}),
        manifest.get("plan", {}).get("subject", {}),
    )
    return Page(
        "report",
        experiment.get("name") or study.recording.folder.resolve().name,
        sections,
        description=(experiment.get("description") or "").split("\n\n")[0],
        facts=[
            f"{datetime.fromisoformat(manifest['created']):%d %B %Y, %H:%M}",
            duration(study.end_s - study.start_s),
            f"rig {study.rig.name}" if study.rig else "tracking alone",
            *(f"{key} {value}" for key, value in subject.items() if key != RECORD_KEY),
        ],
        badges=record.badges(study),
    )
