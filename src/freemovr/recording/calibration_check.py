"""The result of the last check of a rig's calibration, kept beside the rig file."""

from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from pydantic import AwareDatetime

from freemovr.errors import InputError
from freemovr.plumbing.drafts import write_file
from freemovr.plumbing.textfiles import read_json
from freemovr.recording.assets import file_sha256, files_under
from freemovr.recording.rig_copy import rig_paths
from freemovr.rig import Rig
from freemovr.settings import NonNegative, Settings, validate


class CalibrationCheck(Settings):
    format_version: Literal[1]
    date: AwareDatetime
    error_mm: NonNegative
    error_deg: NonNegative
    verdict: Literal["pass", "fail"]
    findings: tuple[str, ...] = ()
    """Sentences, such as which camera has moved."""
    sha256: dict[str, str]
    """What was checked, from `checked_hashes`."""


def check_path(rig_file: Path) -> Path:
    """`rig.yaml` has `rig.check.json`, so that several rigs can share a folder."""
    return rig_file.with_suffix(".check.json")


def calibration_hashes(rig: Rig) -> dict[str, str]:
    """The hash of every file that the rig names, by its path, and of those that they name."""
    from freemovr.formats.display_config import copy_display_config

    hashes = {str(file): file_sha256(file) for path in rig_paths(rig) for file in files_under(path)}
    for config in {display.original_config for display in rig.displays if display.original_config}:
        with TemporaryDirectory() as folder:
            copy = copy_display_config(config, Path(folder))
            named = [file for file in files_under(Path(folder)) if file != copy]
            hashes |= {f"{config}: {file.name}": file_sha256(file) for file in named}
    return hashes


def checked_hashes(rig: Rig) -> dict[str, str]:
    """Of the files and sections that a check vouches for.

    Backgrounds and a Finder's files change no geometry.
    """
    detector = rig.detector.changed(cameras={}, finder=None)
    hashes = calibration_hashes(rig.model_copy(update={"detector": detector}))
    typed = {"tank": rig.tank} | {f"monitor {each.name}": each.monitor for each in rig.displays}
    texts = {name: section.model_dump_json() for name, section in typed.items() if section}
    return hashes | {name: sha256(text.encode()).hexdigest() for name, text in texts.items()}


def write_check(rig_file: Path, check: CalibrationCheck) -> None:
    write_file(check_path(rig_file), f"{check.model_dump_json(indent=2)}\n".encode())


def last_check(rig_file: Path, rig: Rig) -> dict[str, Any]:
    """For the manifest: the check, or else the verdict "unverified" with the reason.

    A bad file never stops a run, since an animal may be waiting.
    """
    if rig.nominal_devices:
        return _unverified(nominal_warning(rig)) | {"nominal": rig.nominal_devices}
    path = check_path(rig_file)
    if not path.exists():
        return _unverified("This rig's calibration has not been checked.")
    try:
        check = validate(CalibrationCheck, read_json(path), str(path))
    except InputError as error:
        return _unverified(f"The last check cannot be read. {error}")
    # By content alone, so that moving or renaming the rig's folder keeps its check.
    if sorted(check.sha256.values()) != sorted(checked_hashes(rig).values()):
        return _unverified(f"The check of {check.date:%Y-%m-%d} was of other calibration files.")
    return check.model_dump(mode="json")


def after_repair(check: dict[str, Any]) -> dict[str, Any]:
    """What is left of `last_check` once a run has repaired its calibration. A failure stands."""
    if check.get("verdict") != "pass":
        return check
    reason = "It was repaired during the run, and only the calibration before that was checked."
    return _unverified(reason) | {"before_repair": check}


def nominal_warning(rig: Rig) -> str:
    return (
        f"These are nominal, and not calibrated: {', '.join(rig.nominal_devices)}. That will do "
        "for a design or a rehearsal. Calibrate them before you use an animal."
    )


def _unverified(reason: str) -> dict[str, Any]:
    return {"verdict": "unverified", "findings": [reason]}
