"""The TOML of Anipose and of Caliscope, which both hold OpenCV's lens and pose.

Anipose has a table for each camera, in the unit that its board was measured in. Caliscope works in
metres. It has `[cameras.N]` in camera_array.toml, and before that had `[cam_N]` with a `port` in
config.toml, at first under other keys and with its numbers in quotes.
"""

import tomllib
from pathlib import Path
from typing import Any

from freemovr.errors import InputError
from freemovr.formats import camera_values as values
from freemovr.formats.foreign_cameras import stated

_EARLY_KEYS = {"resolution": "size", "camera_matrix": "matrix", "distortion": "distortions"}
_MARKS = {"matrix", "distortions", "port", "cam_id"}


def read(text: str, path: Path, options: stated.ImportOptions) -> stated.StatedFile:
    try:
        data = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML ({error}). Correct it.") from None
    except ValueError:
        raise InputError(f"{path}: a number has thousands of digits. Correct it.") from None
    if isinstance(data.get("cameras"), dict):
        data = {f"cam_{number}": table for number, table in data["cameras"].items()}
    tables = {key: _plain(table) for key, table in data.items() if isinstance(table, dict)}
    tables = {key: table for key, table in tables.items() if _MARKS & table.keys()}
    is_caliscope = bool(tables) and all({"port", "cam_id"} & t.keys() for t in tables.values())
    file = stated.StatedFile([], "m" if is_caliscope else None)
    for key, table in tables.items():
        name = str(table.get("name") or key)
        if table.get("ignore") is True:
            file.notes.append(f"Camera {name!r} is left out, as the file says to ignore it.")
        elif is_caliscope and "matrix" not in table:
            file.notes.append(f"Camera {name!r} is left out, as its lens was never calibrated.")
        else:
            file.cameras.append(_camera(name, table, f"{path}: [{key}]"))
    if not file.cameras:
        raise InputError(
            f"{path}: this TOML has no calibrated camera. Give Anipose's calibration.toml, or "
            "Caliscope's camera_array.toml (config.toml in older versions)."
        )
    return file


def _plain(table: dict[str, Any]) -> dict[str, Any]:
    """Some versions of Caliscope write "null" for what is not known yet."""
    known = {key.lower(): value for key, value in table.items() if value != "null"}
    return {_EARLY_KEYS.get(key, key): value for key, value in known.items()}


def _camera(name: str, table: dict[str, Any], where: str) -> stated.StatedCamera:
    fisheye = table.get("fisheye", False)
    if not isinstance(fisheye, bool):
        raise InputError(f"{where} fisheye should be true or false, without quotes. Correct it.")
    posed = "rotation" in table or "translation" in table
    return stated.StatedCamera(
        name,
        values.image_size(table["size"], f"{where} size") if "size" in table else None,
        stated.camera_matrix(table.get("matrix"), f"{where} matrix"),
        stated.coefficients(table.get("distortions"), f"{where} distortions"),
        "fisheye" if fisheye else "pinhole",
        stated.pose(table.get("rotation"), table.get("translation"), where) if posed else None,
    )
