"""ROS camera_info YAML: one lens and no pose.

`camera_matrix` is used and not the rectified projection, since we work on raw pixels.
"""

from typing import Any

import numpy as np
import yaml

from freemovr.arrays import Floats
from freemovr.errors import InputError
from freemovr.formats import camera_values as values
from freemovr.geometry.camera import Camera, CameraSystem
from freemovr.plumbing.textfiles import parse_yaml


def parse_camera_info(text: str, source: str) -> CameraSystem:
    """One camera, in its own frame: at the origin, looking along z."""
    data = parse_yaml(text, source)
    data = _lower_keys(data) if isinstance(data, dict) else {}
    if "camera_matrix" not in data:
        raise InputError(
            f"{source}: not a calibration. Give flydra XML, pymvg JSON, ROS camera_info YAML, "
            "a MultiCamSelfCal folder, a recording, or a file of Anipose, Caliscope, OpenCV, "
            "Kalibr or DLT coefficients."
        )
    # The projection matrix describes the rectified image; we work on raw pixels.
    intrinsics = values.numbers(_cells(data, "camera_matrix"), (3, 3), f"{source}: camera_matrix")
    where = f"{source}: distortion_coefficients"
    cells = _cells(data, "distortion_coefficients")
    count = max(len(cells), 4) if isinstance(cells, list) else 5
    coefficients = values.numbers([0] * 4 if cells == [] else cells, (count,), where)
    model = str(data.get("distortion_model", "plumb_bob")).lower()
    if model not in ("plumb_bob", "rational_polynomial") or coefficients[5:].any():
        raise InputError(
            f"{source}: distortion_model {model!r} with {count} coefficients is not supported. "
            "Calibrate the lens with plumb_bob."
        )
    size = [data.get("image_width"), data.get("image_height")]
    camera = Camera(
        str(data.get("camera_name") or "camera"),
        *values.image_size(size, f"{source}: image_width, image_height"),
        np.column_stack([intrinsics, np.zeros(3)]),
        values.lens(intrinsics, coefficients, f"{source}: camera_matrix"),
    )
    return CameraSystem((camera,))


def _lower_keys(mapping: dict[Any, Any]) -> dict[str, Any]:
    return {str(key).lower(): value for key, value in mapping.items()}


def _cells(data: dict[str, Any], key: str) -> Any:
    entry = data.get(key)
    return _lower_keys(entry).get("data") if isinstance(entry, dict) else entry


def format_camera_info(system: CameraSystem) -> tuple[str, list[str]]:
    if len(system) != 1:
        raise InputError(
            f"camera_info holds one camera, not {len(system)}. Write .xml, or one file a camera."
        )
    (camera,) = system
    lens = values.lens_or_pinhole(camera)
    pinhole, rotation, translation = values.decompose(camera)
    intrinsics = values.lens_matrix(lens) if values.distorts(camera) else pinhole
    notes = []
    if not np.allclose(np.column_stack([rotation, translation]), np.eye(3, 4)):
        notes.append(f"camera_info has no pose, so that of {camera.name!r} is left out.")
    if not np.allclose(intrinsics, pinhole, atol=1e-3):
        notes.append(
            f"Camera {camera.name!r} has other intrinsics in its matrix than in its lens model. "
            "The lens model's were written."
        )
    data = {
        "image_width": int(camera.width),
        "image_height": int(camera.height),
        "camera_name": camera.name,
        "camera_matrix": _block(intrinsics),
        "distortion_model": "plumb_bob",
        "distortion_coefficients": _block(np.array([values.lens_coefficients(lens)])),
        "rectification_matrix": _block(np.eye(3)),
        "projection_matrix": _block(np.column_stack([intrinsics, np.zeros(3)])),
    }
    return yaml.safe_dump(data, sort_keys=False, default_flow_style=None, width=200), notes


def _block(matrix: Floats) -> dict[str, Any]:
    return {"rows": matrix.shape[0], "cols": matrix.shape[1], "data": matrix.ravel().tolist()}
