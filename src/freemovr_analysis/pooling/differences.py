"""Finds what differs between recordings, besides what the study compares."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import pandas as pd

from freemovr.recording.assets import ASSETS
from freemovr_analysis.recorded_run import RecordedRun
from freemovr_analysis.report.blocks import listed
from freemovr_analysis.report.record import badges
from freemovr_analysis.settings_text import flattened

Setup = Mapping[str, Mapping[str, str]]
"""By area, such as "rig", its keys and values."""

_MAX_KEYS, _MAX_NAMES, _MAX_LETTERS = 3, 3, 60
_ABSENT = "not set"


def setup_of(run: RecordedRun) -> Setup:
    manifest, assets = run.recording.manifest, run.recording[ASSETS]
    experiment, rig = manifest.get("experiment", {}), run.rig
    keys = (
        rig.model_dump(mode="json", exclude=None if run.simulated else {"simulation"})
        if rig
        else {}
    )
    read = _by_name(dict(zip(assets.path, assets.sha256, strict=True)))
    areas = {
        "kind": {"recording": ", ".join(badges(run)) or "real", "frame rate": run.frame_rate_hz},
        "rig": keys | _by_name(manifest.get("rig_files", {})),
        "plugin": {"experiment": experiment.get("name")} | _by_name(manifest.get("plugins", {})),
        "settings": experiment.get("settings", {}) | read,
        "software": {"version": manifest.get("software_version")},
        "simulated animal": manifest.get("plan", {}).get("animal"),
    }
    # A file is known by its hash. Its path depends on the computer, or on the recording's folder.
    return {
        area: {k: Path(v).name if v.startswith("/") else v for k, v in flattened(own, most=None)}
        for area, own in areas.items()
    }


def differences(setups: Mapping[str, Setup], wanted: Collection[str]) -> pd.DataFrame:
    """A row for each recording and each key that is not the same in all, nor `wanted` to differ."""
    keys = dict.fromkeys((a, key) for own in setups.values() for a in own for key in own[a])
    rows = []
    for area, key in keys:
        values = {name: own[area].get(key, _ABSENT) for name, own in setups.items()}
        # A file that only some nights came to read is no difference.
        seen = {v for v in values.values() if not (key.startswith("file ") and v == _ABSENT)}
        if len(seen) > 1 and key.casefold() not in wanted:
            rows += [(area, key, *pair) for pair in values.items()]
    return pd.DataFrame(rows, columns=["area", "key", "recording", "value"])


def warnings_of(found: pd.DataFrame, groups: Mapping[str, str]) -> Iterator[str]:
    """One for each area. `groups` is by recording."""
    for area, rows in found.groupby("area", sort=False):
        parts, confounded = [], []
        for key, own in rows.groupby("key", sort=False):
            sides = [
                f"{value[:_MAX_LETTERS]} in {listed(list(names), _MAX_NAMES)}"
                for value, names in own.groupby("value", sort=False).recording
            ]
            more = ["; and more"] * (len(sides) > _MAX_NAMES)
            parts.append("".join([f"Its {key} is ", "; ".join(sides[:_MAX_NAMES]), *more, "."]))
            own_groups = own.recording.map(groups)
            if own_groups.nunique() > 1 and own_groups.groupby(own.value).nunique().max() == 1:
                confounded += [key] * (own.value.nunique() < len(own) or own_groups.is_unique)
        text = f"The recordings differ in {area}. " + " ".join(parts[:_MAX_KEYS])
        text += f" So do {len(parts) - _MAX_KEYS} more keys." * (len(parts) > _MAX_KEYS)
        if confounded:
            text += f" The groups share no value of {confounded[0]}, so it could explain an effect."
        yield text


def _by_name(hashes: Mapping[str, str]) -> dict[str, str]:
    return {f"file {Path(path).name}": f"hash {sha256[:8]}" for path, sha256 in hashes.items()}
