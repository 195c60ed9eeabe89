"""Kalibr's camera chains, in metres and in the frame of the first camera.

The IMU's pose and time shift are not used.
"""

import re
from pathlib import Path
from typing import Any

import numpy as np

from freemovr.arrays import Floats
from freemovr.errors import InputError
from freemovr.formats import camera_values as values
from freemovr.formats.foreign_cameras import stated
from freemovr.plumbing.textfiles import parse_yaml

_MODELS = {"radtan": "pinhole", "none": "pinhole", "equidistant": "fisheye"}


def read(text: str, path: Path, options: stated.ImportOptions) -> stated.StatedFile:
    # Chains that were adapted for programs built on OpenCV have its header and tags.
    data = parse_yaml(re.sub(r"(?m)^%YAML.*|!!opencv-matrix", "", text), str(path))
    blocks = {str(key).lower(): block for key, block in data.items()}
    count = sum(bool(re.fullmatch(r"cam\d+", key)) for key in blocks)
    cameras = []
    chained: Floats | None = np.eye(4)
    for number in range(count):
        name = f"cam{number}"
        where = f"{path}: {name}"
        if not isinstance(blocks.get(name), dict):
            raise InputError(f"{where} is missing from the chain. Restore it.")
        block = {str(key).lower(): value for key, value in blocks[name].items()}
        if number:  # each transform starts from the camera before, not from the first
            link = block.get("t_cn_cnm1")
            chained = None if chained is None or link is None else _step(link, where) @ chained
        posed = chained is not None and "t_cn_cnm1" in text.lower()
        cameras.append(_camera(name, block, chained if posed else None, where))
    return stated.StatedFile(cameras, "m")


def _step(cells: Any, where: str) -> Floats:
    where = f"{where}: T_cn_cnm1"
    step = values.numbers(cells.get("data") if isinstance(cells, dict) else cells, (4, 4), where)
    if step[3].tolist() != [0, 0, 0, 1]:
        raise InputError(f"{where} should end in the row [0, 0, 0, 1]. Is it transposed?")
    return np.vstack([stated.pose(step[:3, :3], step[:3, 3], where), step[3]])


def _camera(
    name: str, block: dict[str, Any], chained: Floats | None, where: str
) -> stated.StatedCamera:
    for key in ("camera_model", "distortion_model"):
        if key not in block:
            raise InputError(f"{where}: {key} is missing. Add it.")
    projection, bending = str(block["camera_model"]).lower(), str(block["distortion_model"]).lower()
    size = block.get("resolution")
    size_px = None if size is None else values.image_size(size, f"{where}: resolution")
    pose = None if chained is None else chained[:3]
    if projection != "pinhole" or bending not in _MODELS:
        model = f"{projection}-{bending}"
        return stated.StatedCamera(name, size_px, np.eye(3), np.zeros(4), model, pose)
    fx, fy, cx, cy = values.numbers(block.get("intrinsics"), (4,), f"{where}: intrinsics")
    cells = [0] * 4 if bending == "none" else block.get("distortion_coeffs")
    return stated.StatedCamera(
        name,
        size_px,
        stated.camera_matrix([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], f"{where}: intrinsics"),
        values.numbers(cells, (4,), f"{where}: distortion_coeffs"),
        _MODELS[bending],
        pose,
    )
