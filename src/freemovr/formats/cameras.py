"""Reads and writes camera calibrations in every format that we know."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from freemovr.errors import InputError
from freemovr.formats.camera_info import format_camera_info, parse_camera_info
from freemovr.formats.camera_values import MAX_CAMERAS
from freemovr.formats.flydra_xml import format_flydra_xml, parse_flydra_xml
from freemovr.formats.foreign_cameras import exact_cameras
from freemovr.formats.multicamselfcal import read_multicamselfcal, write_multicamselfcal
from freemovr.formats.pymvg_json import format_pymvg_json, parse_pymvg_json
from freemovr.formats.tracker_files import (
    open_tracker_file,
)
from freemovr.geometry.camera import CameraSystem
from freemovr.geometry.refraction import Tank
from freemovr.plumbing.drafts import drafted
from freemovr.plumbing.textfiles import read_text


class CalibrationFormat(NamedTuple):
    parse: Callable[[str, str], CameraSystem]
    """Takes the text, and the file's name for messages."""
    format: Callable[[CameraSystem], tuple[str, list[str]]]
    """Gives the text, and notes for the user."""
    opening: str | None = None
    """What its text starts with, if that tells it from the others."""


FORMATS = {
    ".xml": CalibrationFormat(parse_flydra_xml, format_flydra_xml, "<"),
    ".json": CalibrationFormat(parse_pymvg_json, format_pymvg_json, "{"),
    ".yaml": CalibrationFormat(parse_camera_info, format_camera_info),
    ".yml": CalibrationFormat(parse_camera_info, format_camera_info),
}


def read_cameras(path: str | Path) -> CameraSystem:
    """Cameras in metres, from a calibration or a recording. Each matrix keeps its stored sign."""
    path = Path(path)
    try:
        system = _read(path)
    except InputError as error:
        if str(path) in str(error):
            raise
        raise InputError(f"{path}: {error}") from None
    if system is None or not 0 < len(system) <= MAX_CAMERAS:
        count = len(system) if system else 0
        raise InputError(
            f"{path}: it holds {count} calibrated cameras, not 1 to {MAX_CAMERAS}. "
            "Give a calibration file."
        )
    return system


def _read(path: Path) -> CameraSystem | None:
    if file := open_tracker_file(path):
        return file.cameras()
    if path.is_dir():
        return read_multicamselfcal(path)
    if system := exact_cameras(path):
        return system
    text = read_text(path)
    for known in FORMATS.values():
        if known.opening and text.lstrip().startswith(known.opening):
            return known.parse(text, str(path))
    suffix = path.suffix.lower()
    if suffix == ".xml" or suffix not in FORMATS:
        suffix = ".yaml"  # whose refusal lists the formats
    return FORMATS[suffix].parse(text, str(path))


def write_cameras(system: CameraSystem, path: str | Path) -> list[str]:
    """Writes the format that the suffix names; no suffix means a MultiCamSelfCal folder.

    Returns notes, for the user, on what was left out or other programs will read differently.
    """
    path = Path(path)
    suffix = "" if path.is_dir() else path.suffix.lower()
    if suffix and suffix not in FORMATS:
        raise InputError(
            f"{path}: cannot write cameras as {suffix}. Use .xml (Flydra, Braid), .json (pymvg), "
            ".yaml (ROS), or no suffix for a MultiCamSelfCal folder."
        )
    if system.water and suffix != ".xml":
        what = "tank" if isinstance(system.water, Tank) else "water surface"
        raise InputError(f"{path}: this format cannot hold the {what}. Write .xml.")
    if not suffix:
        return write_multicamselfcal(system, path)
    text, notes = FORMATS[suffix].format(system)
    with drafted(path, replace=True) as draft:
        draft.write_text(text, encoding="utf-8")
    return notes
