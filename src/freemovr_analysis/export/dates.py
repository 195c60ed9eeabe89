"""The date at which a recording began, which not every clock knows."""

import zipfile
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import yaml

from freemovr.errors import InputError
from freemovr_analysis.recorded_run import RecordedRun


def start_date(run: RecordedRun, given: str | None = None) -> tuple[datetime, list[str]]:
    """The date of `run.start_s`, and a note if it was not the clock that gave it."""
    manifest = run.recording.manifest
    created = datetime.fromisoformat(manifest["created"])
    if not run.unix_offset_s:
        start = datetime.fromtimestamp(run.start_s, created.tzinfo)
        if given:
            raise InputError(f"The recording's clock says that it began at {start}. Drop --start.")
        return start, []
    if given:
        start, basis = _parsed(given), "the one given with --start"
    elif original := _original(manifest.get("input", [])):
        start, basis = original, f"when {Path(manifest['input'][0]).name} says that it was made"
    elif "input" in manifest:
        start, basis = created, "when it was tracked, NOT when it was filmed (for NWB, see --start)"
    else:
        start, basis = created, "when the recording was made"
    return start, [f"The clock has no date. The start, {start:%F %T %z}, is {basis}."]


def _parsed(text: str) -> datetime:
    try:
        start = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(f"--start {text}: write it as 2026-10-31T21:30+01:00.") from None
    return start if start.tzinfo else start.astimezone()


def _original(inputs: list[str]) -> datetime | None:
    """What the Braid folder or .braidz that was tracked again says, if it is still there."""
    with suppress(OSError, LookupError, TypeError, ValueError, zipfile.BadZipFile, yaml.YAMLError):
        source = Path(inputs[0])
        root = source if source.is_dir() else zipfile.Path(source)
        metadata = yaml.safe_load((root / "braid_metadata.yml").read_text())
        start = datetime.fromisoformat(str(metadata["original_recording_time"]))
        return start if start.tzinfo else None
    return None
