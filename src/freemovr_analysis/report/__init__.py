"""The report: one self-contained page about a recording.

A section is a function from a `Study` to a `Section`. To add one, list it in `write_report`'s
`makers`, whose order is the page's.
"""

import base64
import hashlib
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import partial
from importlib.resources import files
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import jinja2

from freemovr.errors import InputError
from freemovr.plumbing.drafts import drafted
from freemovr_analysis.recorded_run import DISTANCES_M
from freemovr_analysis.report import animals, animation, exhibits, plots, quality, record, rig
from freemovr_analysis.report.blocks import Section, Toned, duration, number
from freemovr_analysis.report.link import link
from freemovr_analysis.report.triggers import triggers
from freemovr_analysis.report.video import video
from freemovr_analysis.study import Study

REPORT_FILE = "report.html"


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
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{out}: a report is a web page. Give a name that ends in .html.")
    plugins = list(plugins)
    own = partial(exhibits.from_plugin, trusted=trust_plugins, own=plugins)
    makers: Sequence[Callable[[Study], Section]] = (
        partial(animation.what_was_seen, trust_plugins=trust_plugins, plugins=plugins),
        animals.results,
        triggers,
        partial(own, role="experiment"),
        animals.paths,
        partial(own, role="animal"),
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
    with (
        Study(folder, distances_m=distances_m, progress=progress) as study,
        drafted(out, replace=True) as draft,
        plots.style(),
    ):
        sections = [make(study) for make in makers]
        draft.write_text(_page(study, sections), encoding="utf-8", errors="backslashreplace")
    summary = {key: value for section in sections for key, value in section.summary.items()}
    alerts = [alert for section in sections for alert in section.alerts]
    summary["notes"] = [note for section in sections for note in section.summary.get("notes", ())]
    return {"report": str(out), **summary, "alerts": alerts}


def _page(study: Study, sections: list[Section]) -> str:
    data = files("freemovr_analysis") / "data"
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["cell"] = _cell
    environment.tests["toned"] = lambda value: isinstance(value, Toned)
    environment.tests["numeric"] = lambda value: isinstance(value, Real)
    script = (data / "report.js").read_text("utf-8")
    manifest = study.recording.manifest
    experiment = manifest.get("experiment", {})
    facts = [
        f"{datetime.fromisoformat(manifest['created']):%d %B %Y, %H:%M}",
        duration(study.end_s - study.start_s),
        f"rig {study.rig.name}" if study.rig else "tracking alone",
        *(f"{key} {value}" for key, value in manifest.get("plan", {}).get("subject", {}).items()),
    ]
    return environment.from_string((data / "report.html").read_text("utf-8")).render(
        title=experiment.get("name") or study.recording.folder.resolve().name,
        description=(experiment.get("description") or "").split("\n\n")[0],
        facts=facts,
        simulated=study.simulated,
        sections=sections,
        style=(data / "report.css").read_text("utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _cell(value: Any) -> str:
    if isinstance(value, Integral):
        return f"{value:,}"
    return number(float(value)) if isinstance(value, Real) else str(value)
