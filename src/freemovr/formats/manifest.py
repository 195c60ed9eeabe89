"""The file that says what a recording is and how it was made."""

import json
import math
import os
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from freemovr.errors import InputError
from freemovr.plumbing.textfiles import read_json

FORMAT_VERSION = 1
MANIFEST_FILE = "manifest.json"
RETRACKED_KEY = "retracked"
CONTENTS_KEY, INHERITED_KEY, GUARDED_KEY = "contents", "damaged_inputs", "formulas_guarded"
_NUMBER = int | float
_CHOICE = {"name!": str, "settings!": dict}
_SHAPE: dict[str, Any] = {
    "created!": datetime,
    "clock!": str,
    "complete!": bool,
    "plan": {"subject": dict, "experiment": _CHOICE, "animal": _CHOICE},
    "experiment": {"name": str, "description": str, "settings": {"conditions": dict}},
    "calibration_check": {"verdict!": str, "findings": [str]},
    "working_folder": str,
    "reopened": [str],
    **{key: {"*": str} for key in ("plugins", "rig_files", "versions")},
    "lost_rows": {"*": int},
    CONTENTS_KEY: {"*": {"size!": int, "sha256": str}},
    INHERITED_KEY: [str],
    GUARDED_KEY: bool,
    RETRACKED_KEY: {"source!": str, "date!": str, "original!": dict, "warnings": [str]},
}
"""What readers rely on. `!` marks a key that must be there, and `*` stands for every key."""
_CHECKED = {"calibration_check": {"date!": datetime, "error_mm!": _NUMBER, "error_deg!": _NUMBER}}


def write_manifest(folder: Path, manifest: Mapping[str, Any]) -> None:
    """Replaces it in one step, so that a crash leaves the old or the new."""
    draft = folder / f"{MANIFEST_FILE}.new"
    with draft.open("w") as file:
        file.write(json.dumps(manifest, indent=2, default=str) + "\n")
        file.flush()
        os.fdatasync(file.fileno())
    draft.replace(folder / MANIFEST_FILE)


def read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST_FILE
    if not path.is_file():
        raise InputError(
            f"{folder} is not a recording: it has no {MANIFEST_FILE}. Give the folder that --out "
            "named. `freemovr track` makes one from Braid's or Flydra's files."
        )
    manifest = read_json(path)
    version = manifest.get("format_version") if isinstance(manifest, dict) else None
    if version != FORMAT_VERSION:
        raise InputError(
            f"{path}: format_version is {version}, but this FreemoVR reads {FORMAT_VERSION}. "
            "Upgrade FreemoVR, or restore the file from a copy."
        )
    rate_hz = manifest.get("frame_rate_hz")
    if not isinstance(rate_hz, int | float) or not 0 < rate_hz < math.inf:
        raise InputError(f"{path}: frame_rate_hz is {rate_hz!r:.40}. Restore the file from a copy.")
    wrong = _misfit(manifest, _SHAPE)
    if not wrong and manifest.get("calibration_check", {}).get("verdict") in ("pass", "fail"):
        wrong = _misfit(manifest, _CHECKED)
    if wrong:
        raise InputError(
            f"{path}: {wrong[1:-1]} is missing or wrong. Restore the file from a copy."
        )
    return manifest


def _misfit(value: Any, shape: Any) -> str:
    """The way to the first value of the wrong kind, such as `.plan.subject.`, or nothing."""
    if isinstance(shape, list):
        fits = isinstance(value, list) and not any(_misfit(item, shape[0]) for item in value)
    elif isinstance(shape, dict) and isinstance(value, dict):
        for label, inner in shape.items():
            for key in value if label == "*" else [label.rstrip("!")]:
                given = key in value and (value[key] is not None or inner is not _CHOICE)
                if (given or label.endswith("!")) and (wrong := _misfit(value.get(key), inner)):
                    return f".{key}{wrong}"
        fits = True
    elif shape is datetime:
        try:
            fits = datetime.fromisoformat(value).tzinfo is not None
        except (TypeError, ValueError):
            fits = False
    else:
        fits = not isinstance(shape, dict) and isinstance(value, shape)
    return "" if fits else "."
