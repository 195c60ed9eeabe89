"""The 11 DLT coefficients of DLTdv, easyWand and Argus, and the profiles that hold their lenses.

The coefficients give undistorted pixels. Both files count pixels as the program did in which the
points were marked, and neither says which that was.
"""

import csv
import re
from pathlib import Path

import numpy as np

from freemovr.arrays import Floats
from freemovr.errors import InputError
from freemovr.formats import camera_values as values
from freemovr.formats.facing import facing_the_scene
from freemovr.formats.foreign_cameras import stated
from freemovr.geometry.camera import Camera, CameraSystem
from freemovr.plumbing.textfiles import read_text

_COUNT = 11
_STARTS_WITH_A_NUMBER = re.compile(r"[\s\"']*[-+−]?[.,]?\d[-+\d.,eE]*([\s;\"']|$)")
_PIXELS = {"dltdv8": (1, False), "dltdv7": (1, True), "argus": (0, True), "opencv": (0, False)}
"""The number of the first column, and whether rows count up from the bottom."""
_OTHER_PROFILES = {
    13: "CMei's omnidirectional lens model, which is not read. Calibrate with the pinhole model",
    19: "Scaramuzza's omnidirectional lens model, which is not read. Calibrate with the pinhole "
    "model",
    17: "no image sizes, being an sba-profile. Give the clicker-profile",
}


def read(text: str, path: Path, options: stated.ImportOptions) -> stated.StatedFile:
    columns = _coefficients(path)
    if not options.pixels:
        raise stated.MissingOptionError(
            path,
            "DLT coefficients do not say in which program the points were marked, and so whether "
            "rows count from the top or the bottom.",
            "--pixels dltdv8|dltdv7|argus|opencv, --units m|cm|mm, and --with PROFILE or --size "
            "WIDTHxHEIGHT",
        )
    notes = []
    if options.companion:
        profile = list(_profile(options.companion, len(columns)))
    elif options.size_px:
        profile = [np.r_[0, 1, options.size_px, np.zeros(8)]] * len(columns)
    else:
        lack = "DLT coefficients have no image size and no lens."
        raise stated.MissingOptionError(path, lack, "--with PROFILE or --size WIDTHxHEIGHT")
    if not any(row[7:].any() for row in profile):
        notes.append(
            "The lenses are taken to have no distortion. If the points were undistorted before "
            "the DLT, give the 12-column profile to --with."
        )
    cameras = [
        _camera(f"cam{number}", column, row, options.pixels, f"{options.companion}, row {number}")
        for number, (column, row) in enumerate(zip(columns, profile, strict=True), 1)
    ]
    facing = facing_the_scene(CameraSystem(tuple(camera for camera, _ in cameras)))
    if mirrored := [c.name for c in facing if np.linalg.det(c.matrix[:, :3]) < 0]:
        notes.append(
            f"The world is mirrored for {', '.join(mirrored)}. A mirror does that, and so do "
            "left-handed axes, which Argus's wand can leave and `calibrate align` corrects. "
            f"Otherwise --pixels {options.pixels} has the images upside down."
        )
    return stated.StatedFile(
        [
            stated.StatedCamera(
                c.name, c.size_px, lens, bends, "pinhole", np.linalg.solve(lens, c.matrix)
            )
            for c, (_, (lens, bends)) in zip(facing, cameras, strict=True)
        ],
        notes=notes,
    )


def _numbers(path: Path) -> Floats:
    """Below any titles, every cell must be a number, since a column passed over is a camera."""
    lines = list(enumerate(read_text(path).split("\n"), 1))
    first = next((n for n, line in lines if _STARTS_WITH_A_NUMBER.match(line)), len(lines) + 1)
    lines = [(n, line) for n, line in lines[first - 1 :] if line.strip(" \t,;")[:1] not in "#"]
    if not lines:
        raise InputError(f"{path}: not a calibration, as it has no rows of numbers.")
    delimiter = next((mark for mark in ";\t," if mark in lines[0][1].strip()), " ")
    rows = [
        next(csv.reader([line.strip(" \t,;")], delimiter=delimiter, skipinitialspace=True))
        for _, line in lines
    ]
    return np.array(
        [
            values.numbers(
                " ".join(cell or "?" for cell in row), (len(rows[0]),), f"{path}, line {number}"
            )
            for (number, _), row in zip(lines, rows, strict=True)
        ]
    )


def _coefficients(path: Path) -> Floats:
    """A row for each camera. The programs write a column for each."""
    cells = _numbers(path)
    if _COUNT not in cells.shape:
        raise InputError(
            f"{path}: not a calibration. DLT coefficients have {_COUNT} rows of numbers, not "
            f"{len(cells)}. If it is a camera profile, convert the coefficients, and give it to "
            "--with."
        )
    return cells.T if len(cells) == _COUNT else cells


def _profile(path: Path, count: int) -> Floats:
    """Rows of: number, focal length, width, height, cx, cy, aspect ratio, k1, k2, p1, p2, k3."""
    rows = _numbers(path)
    width = rows.shape[1]
    if width not in (7, 12):
        fault = _OTHER_PROFILES.get(width, f"{width} columns. Give a profile with 12, or 7")
        raise InputError(f"{path}: it has {fault}.")
    if len(rows) != count:
        raise InputError(
            f"{path}: it has {len(rows)} cameras, and the coefficients {count}. Give their profile."
        )
    if (np.diff(rows[:, 0]) < 0).any():
        raise InputError(f"{path}: its cameras are out of order. Sort them as the coefficients.")
    return np.pad(rows, ((0, 0), (0, 12 - width)))


def _camera(
    name: str, column: Floats, row: Floats, pixels: stated.Pixels, where: str
) -> tuple[Camera, tuple[Floats, Floats]]:
    """The camera without its lens, and the lens's matrix and coefficients."""
    width, height = values.image_size(row[2:4], f"{where}: the image size")
    first, upwards = _PIXELS[pixels]
    sign = -1 if upwards else 1
    ours_from_theirs = np.array(
        [[1, 0, -first], [0, sign, height if upwards else -first], [0, 0, 1]]
    )
    camera = Camera(name, width, height, ours_from_theirs @ np.append(column, 1).reshape(3, 4))
    bends = row[7:] * (1, 1, sign, 1, 1)
    if not bends.any():
        (fx, _, cx), (_, fy, cy), _ = values.decompose(camera)[0]
    else:  # Argus and DLTdv undistort with one focal length, whatever the aspect ratio
        fx, fy, (cx, cy, _) = row[1], row[1], ours_from_theirs @ (row[4], row[5], 1)
    return camera, (stated.camera_matrix([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], where), bends)
