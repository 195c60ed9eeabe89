"""MultiCamSelfCal's folders: the wand points that go in, and the cameras that come out."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from freemovr.arrays import Floats
from freemovr.errors import InputError, suggestion
from freemovr.formats import camera_values as values
from freemovr.geometry.camera import Camera, CameraSystem, Distortion
from freemovr.plumbing.drafts import filling
from freemovr.plumbing.textfiles import read_text

_METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001}
_ORDER, _CONFIG = "camera_order.txt", "multicamselfcal.cfg"


@dataclass(frozen=True, eq=False)
class WandPoints:
    """One light, seen by several cameras over many frames."""

    names: tuple[str, ...]
    sizes_px: tuple[tuple[int, int], ...]
    """Width and height."""
    lenses: tuple[Distortion | None, ...]
    raw_px: Floats
    """(cameras, frames, 2); NaN where unseen."""
    rough_centres_m: Floats | None = None
    """(cameras, 3), to align the result to."""


def read_multicamselfcal(folder: Path) -> CameraSystem:
    """The calibrated cameras, in metres if the folder declares another unit."""
    names, sizes, lenses = _read_cameras(folder)
    scale, cameras = _metres_per_unit(folder), []
    for number, (name, size, lens) in enumerate(zip(names, sizes, lenses, strict=True), 1):
        path = _file(folder, f"camera{number}.Pmat.cal")
        if not path.exists():
            raise InputError(f"{folder}: it has no {path.name}. Calibrate its wand points first.")
        matrix = values.numbers(_rows(path), (3, 4), str(path))
        cameras.append(Camera(name, *size, values.in_metres(matrix, scale, str(folder)), lens))
    eccentricity = CameraSystem.minimum_eccentricity
    if (path := _file(folder, "minimum_eccentricity.txt")).exists():
        eccentricity = values.number(read_text(path), str(path))
    return CameraSystem(tuple(cameras), None, eccentricity)


def read_wand_points(folder: str | Path) -> WandPoints:
    """MultiCamSelfCal's input."""
    folder = Path(folder)
    names, sizes, lenses = _read_cameras(folder)
    flags = _rows(_file(folder, "IdMat.dat"))
    shape = (len(names), len(flags[0]) if flags else 0)
    seen = values.numbers(flags, shape, str(_file(folder, "IdMat.dat"))) != 0
    rows = _rows(_file(folder, "points.dat"))
    try:
        points = np.array(rows, float).reshape(shape[0], 3, shape[1])
    except ValueError:
        raise InputError(
            f"{_file(folder, 'points.dat')} should be {3 * shape[0]} rows of {shape[1]} numbers, "
            "to match IdMat.dat. Restore it from a copy."
        ) from None
    raw_px = points[:, :2].transpose(0, 2, 1).copy()
    raw_px[~(seen & np.isfinite(raw_px).all(-1))] = np.nan
    centres_m = None
    if (path := _file(folder, "original_cam_centers.dat")).exists():
        centres_m = values.numbers(_rows(path), (shape[0], 3), str(path)) * _metres_per_unit(folder)
    return WandPoints(names, sizes, lenses, raw_px, centres_m)


def _read_cameras(
    folder: Path,
) -> tuple[tuple[str, ...], tuple[tuple[int, int], ...], tuple[Distortion | None, ...]]:
    if not _file(folder, _ORDER).exists():
        raise InputError(
            f"{folder} is neither a recording nor MultiCamSelfCal's folder: it has no {_ORDER}. "
            "Give the calibration file itself."
        )
    names, sizes = tuple(_lines(_file(folder, _ORDER))), _rows(_file(folder, "Res.dat"))
    if not 0 < len(names) == len(sizes) <= values.MAX_CAMERAS:
        raise InputError(
            f"{folder}: {_ORDER} has {len(names)} lines and Res.dat has {len(sizes)}. "
            "Give each a line for every camera."
        )
    config = read_text(_file(folder, _CONFIG)) if _file(folder, _CONFIG).exists() else ""
    named = re.search(r"(?im)^Basename:\s*([\w.-]+)", config)
    paths = [
        _file(folder, f"{named[1] if named else 'basename'}{n + 1}.rad") for n in range(len(names))
    ]
    # With Undo-Radial off, the matrices were fitted to raw pixels and the lens files went unused.
    unused = re.search(r"(?im)^Undo-Radial:\s*0\s*$", config) or not any(p.exists() for p in paths)
    return (
        names,
        tuple(values.image_size(size, str(_file(folder, "Res.dat"))) for size in sizes),
        tuple(None if unused else _read_lens(path) for path in paths),
    )


def _read_lens(path: Path) -> Distortion:
    found = re.findall(r"(?m)^[ \t]*(k\w+)[ \t]*=[ \t]*([^;#%\s]*)", read_text(path).lower())
    written = values.with_decimal_points([value for _, value in found])
    entries = {"kc5": "0", **{key: value for (key, _), value in zip(found, written, strict=True)}}
    keys = [f"k{row}{column}" for row in "123" for column in "123"] + [f"kc{n}" for n in "12345"]
    numbers = np.array([values.number(entries.get(key), f"{path}: {key}") for key in keys])
    return values.lens(numbers[:9].reshape(3, 3), numbers[9:], str(path))


def _metres_per_unit(folder: Path) -> float:
    path = _file(folder, "calibration_units.txt")
    text = read_text(path).strip().lower() if path.exists() else "m"
    unit = re.sub(r"met(er|re)s?", "m", text).replace("milli", "m").replace("centi", "c")
    if unit not in _METRES_PER_UNIT:
        raise InputError(f"{path}: unknown unit {text!r:.40}. {suggestion(unit, _METRES_PER_UNIT)}")
    return _METRES_PER_UNIT[unit]


def _file(folder: Path, name: str) -> Path:
    """In any letter case, which Windows and macOS do not keep apart."""
    path = folder / name
    alike = (other for other in folder.glob("*") if other.name.lower() == name.lower())
    return path if path.exists() else next(alike, path)


def _lines(path: Path) -> list[str]:
    lines = (line.strip() for line in read_text(path).split("\n"))
    return [line for line in lines if line and not line.startswith(("#", "%"))]


def _rows(path: Path) -> list[list[str]]:
    rows = [re.findall(r"[^\s;]+", line) for line in _lines(path)]
    if all(len(row) == 1 for row in rows):  # no table here has one column: commas part the cells
        return [row[0].split(",") for row in rows]
    cells = iter(values.with_decimal_points([cell for row in rows for cell in row]))
    return [[next(cells) for _ in row] for row in rows]


def write_multicamselfcal(system: CameraSystem, folder: Path) -> list[str]:
    """Writes cameras as MultiCamSelfCal's output. Returns notes on what Flydra will miss."""
    lenses = [values.lens_or_pinhole(camera) for camera in system]
    files = {
        _ORDER: "".join(f"{name}\n" for name in system.names),
        "Res.dat": _matrix(np.array([(camera.width, camera.height) for camera in system])),
        "minimum_eccentricity.txt": f"{float(system.minimum_eccentricity)}\n",
        "calibration_units.txt": "meters\n",
        "Pmatrices.dat": _matrix(np.vstack([camera.matrix for camera in system])),
    }
    for number, (camera, lens) in enumerate(zip(system, lenses, strict=True), 1):
        files[f"camera{number}.Pmat.cal"] = _matrix(camera.matrix)
        files[f"basename{number}.rad"] = _lens_text(lens)
    _write_folder(folder, files)
    return [
        f"MultiCamSelfCal and Flydra do not apply the k3 or lens skew of camera {name!r}."
        for name, lens in zip(system.names, lenses, strict=True)
        if lens.k3 or lens.skew
    ]


def _lens_text(lens: Distortion) -> str:
    cells = np.ndenumerate(values.lens_matrix(lens))
    lines = [f"K{row + 1}{column + 1} = {float(value)}" for (row, column), value in cells]
    coefficients = values.lens_coefficients(lens)[: 5 if lens.k3 else 4]
    lines += ["", *(f"kc{n} = {value}" for n, value in enumerate(coefficients, 1)), ""]
    return "\n".join(lines)


def _matrix(array: np.ndarray) -> str:
    return "".join(" ".join(map(repr, row)) + "\n" for row in array.tolist())


def _write_folder(folder: Path, files: dict[str, str]) -> None:
    """Refuses a used folder, where files left over from other cameras would change the meaning."""
    with filling(folder):
        if any(folder.iterdir()):
            raise InputError(f"{folder} is not empty, and is left as it is. Choose a new folder.")
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8")
