"""The `convert` step: cameras from one format to another, checked by reading them back."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from freemovr.errors import InputError
from freemovr.formats.cameras import read_cameras, write_cameras
from freemovr.formats.facing import facing_the_scene
from freemovr.formats.foreign_cameras import foreign_format, import_cameras
from freemovr.formats.foreign_cameras.stated import ImportOptions
from freemovr.geometry.camera import Camera, CameraSystem
from freemovr.geometry.refraction import Tank
from freemovr.plumbing.drafts import drafted
from freemovr.plumbing.textfiles import read_yaml
from freemovr.rig import RIG_FILE_NAME, Rig, built_in_rigs, load_rig
from freemovr_calibration.common.coverage import pixel_grid
from freemovr_calibration.common.outcome import keep_previous, stored_result

CAMERA_SUFFIXES = (".xml", ".json", ".yaml", ".yml")
_LENS_ONLY = (".yaml", ".yml")


def rig_named(source: str | Path) -> Rig | None:
    """The rig, if that is what `source` is rather than a calibration."""
    path = Path(source)
    if path.is_file() and path.suffix.lower() in _LENS_ONLY and not foreign_format(path):
        data = read_yaml(path)
        is_rig = isinstance(data, dict) and "cameras" in data
    else:
        is_rig = (path / RIG_FILE_NAME).is_file() and not (path / "calibration.xml").exists()
        is_rig |= not path.exists() and str(source) in built_in_rigs()
    return load_rig(source) if is_rig else None


def cameras_in(source: str | Path) -> CameraSystem:
    """Of a calibration, a recording, a rig, or a folder of camera_info files."""
    path = Path(source)
    if rig := rig_named(source):
        return rig.camera_system
    files = sorted(path.iterdir()) if path.is_dir() else []
    if files and all(file.suffix.lower() in _LENS_ONLY for file in files):
        return CameraSystem(tuple(camera for file in files for camera in read_cameras(file)))
    return read_cameras(path)


def facing_cameras(source: str | Path) -> CameraSystem:
    """Our own steps sign each matrix to face its scene. For other files that must be guessed."""
    system = cameras_in(source)
    return system if stored_result(Path(source)) else facing_the_scene(system)


def convert(
    source: str,
    out: Path,
    names: Sequence[str] = (),
    keep_water: bool = True,
    options: ImportOptions | None = None,
) -> dict[str, Any]:
    lenses_only = out.suffix.lower() in _LENS_ONLY and not out.is_dir()
    imported = import_cameras(Path(source), options, names, lenses_only=lenses_only)
    system, read_notes = imported or (cameras_in(source), [])
    if not imported and options not in (None, ImportOptions(), ImportOptions(units="m")):
        raise InputError(
            f"{source}: this format gives its own units, sizes and lenses. Leave out the options "
            "for other labs' files."
        )
    chosen = tuple(system[name] for name in names) or system.cameras
    system = replace(system, cameras=chosen, water=system.water if keep_water else None)
    suffix = "" if out.is_dir() else out.suffix.lower()
    if system.water and suffix in ("", *CAMERA_SUFFIXES[1:]):
        what = "tank" if isinstance(system.water, Tank) else "water"
        raise InputError(
            f"{out}: only .xml can hold the {what} in {source}. Write that, or add --no-water and "
            "apply the refraction yourself."
        )
    if suffix in _LENS_ONLY and len(system) > 1:
        raise InputError(
            f"{out}: camera_info holds one camera. Choose it with --camera: "
            f"{', '.join(system.names)}."
        )
    if out.is_file() and suffix in CAMERA_SUFFIXES:
        with drafted(out, replace=True) as draft:
            notes = read_notes + write_cameras(system, draft)
            keep_previous(out)
    else:
        notes = read_notes + write_cameras(system, out)
    result: dict[str, Any] = {"file": str(out), "cameras": list(system.names)}
    if suffix not in _LENS_ONLY:
        pairs = zip(system, read_cameras(out), strict=True)
        result["largest_change_px"] = max(_change_px(*pair) for pair in pairs)
    return result | {"warnings": notes}


def _change_px(before: Camera, after: Camera) -> float:
    pixels = pixel_grid((before.width, before.height), 9)
    points = before.centre_m + before.rays(pixels) * np.array([0.3, 3.0])[:, None, None, None]
    return float(np.nan_to_num(np.linalg.norm(after.project(points) - pixels, axis=-1)).max())
