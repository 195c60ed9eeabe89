"""Whether two computers, or two parts of one recording, run the same rig; and where it stood."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from flydra_tracker.drift.keeper import MEMORY_KEY
from freemovr.errors import InputError
from freemovr.formats.manifest import RETRACKED_KEY, read_manifest
from freemovr.plan import Choice, Plan
from freemovr.plugins import Plugins
from freemovr.plumbing.textfiles import read_yaml
from freemovr.recording import Recording
from freemovr.recording.assets import file_sha256
from freemovr.recording.calibration_check import calibration_hashes
from freemovr.recording.reader import RIG_FOLDER
from freemovr.rig import RIG_FILE_NAME, Rig
from freemovr.subjects import RECORD_KEY, is_daily
from freemovr.tables.braid_tables import ESTIMATES
from freemovr.tables.loop_tables import FRAMES, TRACKER_TIMING

SETUP_KEY = "setup_sha256"


def setup_digest(rig: Rig, plugin_files: Iterable[Path], earlier: Any = None) -> str:
    """Of the settings and of the files' contents, wherever those are kept.

    `earlier` is a recording's copy of the rig. Keys that came after it count only if they are used.
    """
    settings = rig.model_dump(exclude={"network", "supervision", "sync_pulses", "video"})
    settings = _without_newer(settings, earlier, rig.model_dump(exclude_defaults=True))
    contents = sorted([*calibration_hashes(rig).values(), *map(file_sha256, plugin_files)])
    text = json.dumps([settings, contents], sort_keys=True, default=lambda path: path.name)
    return hashlib.sha256(text.encode()).hexdigest()


def _without_newer(settings: Any, earlier: Any, used: Any) -> Any:
    if isinstance(settings, tuple) and isinstance(earlier, list) and len(settings) == len(earlier):
        return list(map(_without_newer, settings, earlier, used or [{}] * len(settings)))
    if not (isinstance(settings, dict) and isinstance(earlier, dict)):
        return settings
    return {
        key: _without_newer(value, earlier.get(key), used.get(key, {}))
        for key, value in settings.items()
        if key in earlier or key in used
    }


def require_same_run(folder: Path, plan: Plan, rig: Rig) -> None:
    manifest = read_manifest(folder)
    if RETRACKED_KEY in manifest:
        original = manifest[RETRACKED_KEY]["source"]
        raise InputError(f"{folder} was tracked again, so it cannot be resumed. Resume {original}.")
    if SETUP_KEY not in manifest:
        raise InputError(f"{folder} was not made by `freemovr run`, so it cannot be resumed.")
    if damage := Recording(folder).damage():  # closing it again would vouch for what is left
        raise InputError(f"{damage[0]} Or leave it as it is, and choose another --out.")
    given = plan.model_dump(mode="json", exclude={"rig", "plugins", "seconds"})
    began = dict(manifest["plan"])
    with suppress(InputError):  # an experiment may have gained settings, which take their defaults
        begun = plan.changed(experiment=manifest["plan"].get("experiment"))
        began["experiment"] = Choice.of(begun.make_experiment(Plugins(plan.plugins))).model_dump()
    for each in (given, began):
        each["subject"] = _who(each.get("subject", {}))
    changed = [key for key, value in given.items() if not _same(value, began.get(key))]
    earlier = read_yaml(folder / RIG_FOLDER / RIG_FILE_NAME)
    if manifest[SETUP_KEY] != setup_digest(rig, plan.plugins, earlier):
        changed.append("rig, calibration or plugin files")
    if changed:
        raise InputError(
            f"{folder} was begun with another {' and '.join(changed)}, and is left as it is. "
            "Resume with the same ones, or choose another --out."
        )


def _same(now: Any, then: Any) -> bool:
    """An earlier release left out settings that it lacked, and wrote out a zone's usual margin."""
    if not (isinstance(now, dict) and isinstance(then, dict)):
        return now == then
    usual = {"margin_m": None} if then.get("margin_m") == 0.002 != now.get("margin_m") else {}
    return all(_same(now.get(key), (then | usual).get(key)) for key in {*now, *then})


def _who(facts: dict[str, str]) -> dict[str, str]:
    """Less what may change by tomorrow. A record has checked the rest itself."""
    if RECORD_KEY in facts:
        return {key: facts.get(key, "") for key in ("id", RECORD_KEY)}
    return {key: text for key, text in facts.items() if not is_daily(key)}


def memories(folder: Path) -> dict[str, str]:
    """By node, what it would have left for its successor, as far as the recording tells."""
    recording = Recording(folder)
    last: dict[str, float] = {}
    wanted = ((TRACKER_TIMING, "frame", "exposure_s"), (ESTIMATES, "obj_id"), (FRAMES, "swap_s"))
    for table, *columns in wanted:
        for chunk in recording.chunks(table, columns):
            for column in columns if len(chunk) else ():
                last[column] = max(last.get(column, 0), chunk[column].to_numpy().max().item())
    stood: dict[str, Any] = {
        key: last[key] for key in ("frame", "exposure_s", "obj_id") if key in last
    }
    if recording.repairs:
        stood[MEMORY_KEY] = recording.repairs[-1]
    return {
        "tracker": json.dumps(stood),
        "simulator": json.dumps({"time_s": last.get("swap_s", 0.0)}),
    }
