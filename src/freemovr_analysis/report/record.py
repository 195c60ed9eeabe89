"""The sections on the recording itself: what happened during it, and how it was made."""

from typing import Any

from freemovr.recording.assets import ASSETS, copy_path
from freemovr.recording.detector_warnings import is_detector_warning
from freemovr.tables.loop_tables import EVENTS
from freemovr.version import VERSION
from freemovr_analysis.recorded_run import RecordedRun
from freemovr_analysis.report.blocks import Grid, Section, Toned, counted
from freemovr_analysis.settings_text import flattened
from freemovr_analysis.study import Study

MAX_MESSAGES = 100
"""Of each level, so that chatter cannot crowd out an error."""
MAX_MESSAGE_LENGTH = 3000
MAX_LISTED_ASSETS = 200
MAX_DETECTOR_ALERTS = 10


def events(study: Study) -> Section:
    section = Section("Events")
    totals = dict.fromkeys(("error", "warning", "info"), 0)
    seen: dict[str, dict[tuple[str, str], list[Any]]] = {level: {} for level in totals}
    for chunk in study.recording.chunks(EVENTS):
        for time_s, source, level, message in chunk.itertuples(index=False):
            level = level if level in totals else "info"
            totals[level] += 1
            key = source, _shortened(message)
            urgent = len(section.alerts) < MAX_DETECTOR_ALERTS and key not in seen[level]
            if urgent := urgent and is_detector_warning(source, level, key[1]):
                section.alerts.append(key[1])
            if urgent or key in seen[level] or len(seen[level]) < MAX_MESSAGES:
                seen[level].setdefault(key, [time_s - study.start_s, 0])[1] += 1
    section.summary = {"errors": totals["error"], "warnings": totals["warning"]}
    if problems := [
        counted(totals[level], level) for level in ("error", "warning") if totals[level]
    ]:
        section.alerts.append(f"The rig logged {' and '.join(problems)}. See Events.")
    badges = {"error": Toned("error", "poor"), "warning": Toned("warning", "fair"), "info": "note"}
    for title, levels in (("Errors and warnings", ("error", "warning")), ("Notes", ("info",))):
        rows = [
            (f"{first_s:,.1f}", count, badges[level], source, message)
            for level in levels
            for (source, message), (first_s, count) in seen[level].items()
        ]
        more = sum(totals[level] for level in levels) - sum(row[1] for row in rows)
        if rows:
            header = ("First at (s)", "Times", "Level", "Source", "Message")
            note = f"{EVENTS.file} has {more:,} more." if more else ""
            section.blocks.append(
                Grid(title, header, rows, note, "info" in levels and len(rows) > 10)
            )
    return section


def _shortened(text: str) -> str:
    """Keeps both ends, since a traceback's last line matters most."""
    half = MAX_MESSAGE_LENGTH // 2
    return text if len(text) <= MAX_MESSAGE_LENGTH else f"{text[:half]} … {text[-half:]}"


def provenance(study: Study) -> Section:
    """Comes last, when every table has been read."""
    recording, section = study.recording, Section("How it was made")
    manifest = recording.manifest
    section.summary = {"duration_s": study.end_s - study.start_s, "complete": manifest["complete"]}
    section.alerts += recording.damage()
    if not manifest["complete"]:
        section.alerts.append(
            "This recording was cut short, or is still running. The report covers what was saved."
        )
    if lost := manifest.get("lost_rows"):
        section.summary["lost_rows"] = lost
        tables = ", ".join(f"{count} of {name}" for name, count in lost.items())
        section.alerts.append(f"Rows were lost to a full or slow disk, or a broken link: {tables}.")
    if study.unsmoothed:
        section.alerts.append(
            "The tracks could not be smoothed, so the live ones stand in for them, and the error "
            f"at the eye leaves out that of tracking. {study.unsmoothed}"
        )
    section.alerts += manifest.get("retracked", {}).get("warnings", [])
    plan = manifest.get("plan", {})
    animal = plan.get("animal") or {}
    facts = {
        "Recording": str(recording.folder.resolve()),
        "Started": manifest["created"],
        "Carried on after a stop": ", ".join(map(str, manifest.get("reopened", ()))),
        "Cameras": f"{study.frame_rate_hz:g} frames a second, on the {manifest['clock']} clock",
        "Rig file": plan.get("rig"),
        "Seed": plan.get("seed"),
        "Only condition": plan.get("condition"),
        "Simulated animal": animal.get("name"),
        **{f"Animal: {key}": text for key, text in flattened(animal.get("settings"))},
        "Tracked again from": manifest.get("retracked", {}).get("source"),
        **{f"Subject: {key}": value for key, value in plan.get("subject", {}).items()},
        "Software": f"FreemoVR {manifest.get('software_version')}; this report by {VERSION}",
        "Libraries": ", ".join(f"{k} {v}" for k, v in manifest.get("versions", {}).items()),
    }
    rows = [(key, str(value)) for key, value in facts.items() if value or value == 0]
    section.blocks.append(Grid("", (), rows))
    given = flattened(manifest.get("experiment", {}).get("settings"))
    if settings := [(key, _shortened(text)) for key, text in given]:
        note = "Those left at their defaults are included. The manual's Experiments explains each."
        section.blocks.append(Grid("The experiment's settings", (), settings, note, folded=True))
    assets = recording[ASSETS].head(MAX_LISTED_ASSETS)
    own = manifest.get("plugins", {}) | dict(zip(assets.path, assets.sha256, strict=True))
    files = [(path, sha256[:16], "yes") for path, sha256 in manifest.get("rig_files", {}).items()]
    files += [
        (path, sha256[:16], "yes" if copy_path(recording.folder, path).exists() else "no")
        for path, sha256 in own.items()
    ]
    if files:
        section.blocks.append(Grid("Files", ("Path", "SHA-256", "Copy kept"), files, folded=True))
    return section


def badges(study: RecordedRun) -> list[str]:
    """What kind of recording it is, unless a plain real one."""
    manifest = study.recording.manifest
    kind = "quick rehearsal: no images" if manifest.get("quick") else "simulation"
    return [kind] * study.simulated + ["tracked again"] * ("retracked" in manifest)
