"""Writes a recording in the formats that other programs read."""

from collections.abc import Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from freemovr.errors import InputError
from freemovr.plumbing.drafts import drafted
from freemovr.recording import Recording
from freemovr.recording.derived import record_of
from freemovr.tables.tracking_tables import SMOOTHED
from freemovr_analysis.export.smoothing import unsmoothed_notes
from freemovr_analysis.study import Study

WRITERS = {
    ".nwb": "freemovr_analysis.export.nwb:write_nwb",
    ".braidz": "freemovr.formats.braidz:write_braidz",
    ".parquet": "freemovr_analysis.export.parquet:write_parquet",
    ".h5": "freemovr_analysis.export.flydra:write_simple_h5",
}
"""A new one takes a Study and a path. They go by name, so that only one library loads."""


def export(
    folder: str | Path,
    out: Path,
    *,
    table: str | None = None,
    subject: Mapping[str, str] | None = None,
    session: Mapping[str, Any] | None = None,
    as_recorded: bool = False,
) -> dict[str, Any]:
    """The format is chosen by the suffix of `out`, which must not exist.

    `table` chooses what a Parquet file holds, and `subject` adds to an NWB file's subject.
    `session` gives its `experimenter`, `institution`, `lab`, `session_id` and `start`.
    Its tables are laid out as DANDI asks, unless `as_recorded`.
    """
    suffix = out.suffix.lower()
    if suffix not in WRITERS:
        raise InputError(f"{out}: no format ends so. Choose from: {', '.join(WRITERS)}.")
    if table and suffix != ".parquet":
        raise InputError(f"{out}: --table is for .parquet files. Remove it.")
    if subject and suffix != ".nwb":
        raise InputError(f"{out}: --subject is for .nwb files. Remove it.")
    if (session or as_recorded) and suffix != ".nwb":
        option = min(session or ["as_recorded"]).replace("_", "-")
        raise InputError(f"{out}: --{option} is for .nwb files. Remove it.")
    if suffix == ".braidz":  # it packs the files as they are
        return _packed(Recording(folder), out)
    options = (subject, session, not as_recorded) if suffix == ".nwb" else (table,) if table else ()
    with Study(folder) as study, drafted(out) as draft:
        result = resolve_name(WRITERS[suffix])(study, draft, *options)
    result["notes"] = list(dict.fromkeys([*result.get("notes", ()), *unsmoothed_notes(study)]))
    return {"file": str(out), **result, **_alerts(study.recording)}


def _packed(recording: Recording, out: Path) -> dict[str, Any]:
    listed = recording.contents.items()
    whole = [name for name, entry in listed if "sha256" in entry and not recording.damage(name)]
    alerts, smoothed = _alerts(recording), [SMOOTHED.file, record_of(Path(SMOOTHED.file)).name]
    whole, stale = (whole + smoothed, []) if recording.is_smoothed else (whole, smoothed)
    notes = resolve_name(WRITERS[".braidz"])(recording.folder, out, whole=whole, left_out=stale)
    if stale and SMOOTHED.name in recording.tables:
        notes.append(
            f"{SMOOTHED.file} was left out, since it may be out of date or damaged: "
            f"{smoothed[1]} does not vouch for it."
        )
    return {"file": str(out), "notes": notes, **alerts}


def _alerts(recording: Recording) -> dict[str, list[str]]:
    return {"alerts": damage} if (damage := recording.damage()) else {}
