"""Lenses calibrated earlier, as beliefs that later steps start from."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from freemovr.arrays import Floats
from freemovr.errors import InputError
from freemovr.formats.cameras import read_cameras
from freemovr.formats.detections import ros_safe
from freemovr.formats.foreign_cameras import import_cameras
from freemovr.geometry.camera import Camera, Distortion
from freemovr_calibration.common.outcome import stored_result
from freemovr_calibration.solving.camera_model import LensPrior, lens_of

COVARIANCE_KEY = "lens_covariance"
_SUFFIXES = (".yaml", ".yml")


def same_name(name: str, known: Sequence[str]) -> str | None:
    """`Basler-123` is also spelt `Basler_123`."""
    alike = (other for other in known if ros_safe(other).lower() == ros_safe(name).lower())
    return name if name in known else next(alike, None)


def calibrated_size_px(cameras: Iterable[Camera] | None, name: str) -> tuple[int, int] | None:
    sizes_px = {camera.name: (camera.width, camera.height) for camera in cameras or ()}
    found = same_name(name, list(sizes_px))
    return sizes_px[found] if found else None


class Lenses:
    """From calibration files of any format, and folders of camera_info files."""

    def __init__(self, paths: Sequence[Path] = ()) -> None:
        self.paths = list(paths)
        self.warnings: list[str] = []
        self._cameras: dict[str, tuple[Camera, Floats | None, Path]] = {}
        for path in paths:
            inside = sorted(path.iterdir()) if path.is_dir() else []
            for file in [f for f in inside if f.suffix.lower() in _SUFFIXES] or [path]:
                self._read(file)

    def _read(self, file: Path) -> None:
        stored = (stored_result(file) or {}).get(COVARIANCE_KEY)
        cameras, notes = import_cameras(file, lenses_only=True) or (read_cameras(file), [])
        self.warnings += notes
        for camera in cameras:
            if twin := same_name(camera.name, list(self._cameras)):
                raise InputError(
                    f"{self._cameras[twin][2]} and {file} both have camera {twin!r}. Give one."
                )
            self._cameras[camera.name] = camera, _covariance(stored, camera.name), file

    def size_px(self, name: str) -> tuple[int, int] | None:
        return calibrated_size_px((camera for camera, _, _ in self._cameras.values()), name)

    def lens(self, name: str) -> Distortion | None:
        found = same_name(name, list(self._cameras))
        return self._cameras[found][0].distortion if found else None

    def priors(
        self, names: Sequence[str], sizes_px: Sequence[tuple[int, int]]
    ) -> dict[str, LensPrior]:
        priors = {}
        for name, size_px in zip(names, sizes_px, strict=True):
            found = same_name(name, list(self._cameras))
            if len(names) == len(self._cameras) == 1 and not found:
                found = next(iter(self._cameras))
                self.warnings.append(f"The lens of {found!r} is used for camera {name!r}.")
            if found:
                camera, covariance, file = self._cameras[found]
                if (camera.width, camera.height) != size_px:
                    raise InputError(
                        f"{file}: camera {found!r} was calibrated at {camera.width}x"
                        f"{camera.height}, but its images are {size_px[0]}x{size_px[1]}. "
                        "Restore its size, binning and offsets, or calibrate its lens again."
                    )
                priors[name] = LensPrior.measured(lens_of(camera), size_px, covariance)
            elif self.paths:
                self.warnings.append(f"--intrinsics has no lens for camera {name!r}.")
        if self.paths and not priors:
            raise InputError(
                f"--intrinsics has lenses for {', '.join(self._cameras)}, but the cameras are "
                f"{', '.join(names)}. Give their own lenses, or make the names agree."
            )
        return priors


def _covariance(stored: object, name: str) -> Floats | None:
    """What `intrinsics` left beside its result, if that is still whole."""
    try:
        matrix = np.array(stored[name] if isinstance(stored, dict) else (), float).reshape(9, 9)
        np.linalg.cholesky(matrix + 1e-18 * np.eye(9))
    except (KeyError, TypeError, ValueError, np.linalg.LinAlgError):
        return None
    return matrix if np.isfinite(matrix).all() else None
