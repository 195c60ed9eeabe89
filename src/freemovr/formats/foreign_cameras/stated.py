"""What another program's file states of its cameras, and what the user must add."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from freemovr.arrays import Floats
from freemovr.errors import InputError
from freemovr.formats import camera_values as values

Units = Literal["m", "cm", "mm"]
Pixels = Literal["dltdv8", "dltdv7", "argus", "opencv"]
LensModel = Literal["pinhole", "fisheye"]

_OPENCV_COUNTS = (4, 5, 8, 12, 14)


@dataclass(frozen=True)
class ImportOptions:
    """The options of `calibrate convert`."""

    units: Units | None = None
    size_px: tuple[int, int] | None = None
    pixels: Pixels | None = None
    lens_model: LensModel | None = None
    companion: Path | None = None
    """An Argus profile, or OpenCV's file with R and T."""
    allow_px: float = 1.0
    """How far our lens model may be from one that it is fitted to."""


class MissingOptionError(InputError):
    """The file leaves open something that must not be guessed."""

    def __init__(self, path: Path, lack: str, option: str) -> None:
        super().__init__(
            f"{path}: {lack} Add {option} to `freemovr calibrate convert {path} cameras.xml`."
        )


@dataclass(frozen=True, eq=False)
class StatedCamera:
    """In our pixels, but in the file's unit of length."""

    name: str
    size_px: tuple[int, int] | None
    intrinsics: Floats
    coefficients: Floats
    """In OpenCV's order."""
    model: str = "pinhole"
    """Or `fisheye`, or the name of one that is not read."""
    camera_from_world: Floats | None = None
    """3x4. From a DLT it is not quite rigid."""


@dataclass(frozen=True, eq=False)
class StatedFile:
    cameras: list[StatedCamera]
    units: Units | None = None
    notes: list[str] = field(default_factory=list)


def camera_matrix(cells: Any, where: str) -> Floats:
    matrix = values.numbers(cells, (3, 3), where)
    if matrix[1, 0] or matrix[2].tolist() != [0, 0, 1] or min(matrix[0, 0], matrix[1, 1]) <= 0:
        raise InputError(
            f"{where} should have the rows [fx, 0, cx], [0, fy, cy] and [0, 0, 1], with fx and fy "
            "above 0. Is it transposed, as MATLAB's is?"
        )
    return matrix


def coefficients(cells: Any, where: str) -> Floats:
    count = np.array(cells, object).size
    return values.numbers(cells, (count if count in _OPENCV_COUNTS else 5,), where)


def pose(rotation: Any, translation: Any, where: str) -> Floats:
    """3x4, from a rotation matrix or a Rodrigues vector."""
    from scipy.spatial.transform import Rotation

    if np.array(rotation, object).size == 9:
        turn = values.numbers(rotation, (3, 3), f"{where}: the rotation")
        if not np.allclose(turn @ turn.T, np.eye(3), atol=2e-3) or np.linalg.det(turn) < 0:
            raise InputError(f"{where}: the rotation is not a rotation matrix. Correct it.")
    else:
        vector = values.numbers(rotation, (3,), f"{where}: the rotation")
        turn = Rotation.from_rotvec(vector).as_matrix()
    return np.column_stack([turn, values.numbers(translation, (3,), f"{where}: the translation")])
