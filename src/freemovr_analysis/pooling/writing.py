"""Writes a study into a folder: a page, its plots, and its tables."""

import json
from pathlib import Path
from typing import Any

from freemovr.plumbing.drafts import require_writable
from freemovr_analysis.pooling import sections
from freemovr_analysis.pooling.cohort import Cohort
from freemovr_analysis.report.blocks import Links, Section, Text, listed
from freemovr_analysis.report.page import Page, as_csv, replacing, require_replaceable
from freemovr_analysis.report.record import badges

STUDY_FILE, METHODS_FILE, FIGURES_FOLDER = "study.html", "methods.txt", "figures"
TABLES = {
    "effects": "each difference, with its interval",
    "means": "each measure's mean across units, with its interval",
    "units": "each unit's value of each measure",
    "measures": "what each measure means, and what it is measured in",
    "trials": "every trial, with its grade and measures",
    "events": "each event that responses are aligned to, with its response",
    "responses": "speed and turning against the time from an event",
    "saccades": "every saccade",
    "occupancy": "the share of the time spent in each cell of the arena",
    "exclusions": "the number of trials with each grade",
    "recordings": "each recording, with its subject's facts and its warnings",
    "differences": "each setting that is not the same in all recordings",
}


def require_free(out: Path) -> None:
    """Only an earlier study is ever replaced."""
    require_replaceable(out)
    require_replaceable(out / FIGURES_FOLDER)
    require_writable(out if not out.exists() else out / STUDY_FILE, replace=True)


def write_study(cohort: Cohort, out: str | Path) -> dict[str, Any]:
    """Returns the main results, as `freemovr study --json` prints them."""
    require_free(out := Path(out))
    makers = (sections.results, sections.responses, sections.saccades, sections.occupancy)
    parts = [make(cohort) for make in (*makers, sections.exclusions, sections.recordings)]
    methods, members = sections.methods_text(cohort), cohort.roster.members
    files = {f"{name}.csv": meaning for name, meaning in TABLES.items()}
    parts += [
        Section("Methods", [*map(Text, methods.split("\n\n"))]),
        Section("Tables", [Links(files)]),
    ]
    experiments = [m.manifest.get("experiment", {}).get("name") for m in members]
    subject = listed(list(dict.fromkeys(filter(None, experiments))), 3) or "Tracks"
    page = Page(
        "study",
        f"{subject} by {listed(cohort.roster.by)}",
        parts,
        badges=list(dict.fromkeys(badge for member in members for badge in badges(member.run))),
        lead=sections.in_short(cohort),
    )
    contents = {f"{name}.csv": as_csv(getattr(cohort, name)) for name in TABLES}
    contents[METHODS_FILE] = f"{methods}\n".encode(errors="backslashreplace")
    with replacing(out, contents):
        page.write(out / STUDY_FILE, out / FIGURES_FOLDER)
    return {
        "study": str(out / STUDY_FILE),
        "in_short": " ".join(text.text for text in page.lead),
        "by": cohort.roster.by,
        "unit": cohort.unit,
        "n": cohort.n,
        **{name: _records(cohort, name) for name in ("effects", "means", "exclusions", "measures")},
        "methods": {"text": methods},
        "tables": {name: str(out / f"{name}.csv") for name in TABLES},
        "figures": page.figures,
        "notes": list(cohort.notes),
        "alerts": cohort.warnings,
    }


def _records(cohort: Cohort, table: str) -> list[dict[str, Any]]:
    return json.loads(getattr(cohort, table).to_json(orient="records", double_precision=15))
