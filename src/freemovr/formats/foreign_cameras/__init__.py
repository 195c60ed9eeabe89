"""Calibrations that we read but do not write. Each may leave out what the user must then give."""

import re
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np

from freemovr.errors import InputError, suggestion
from freemovr.formats import camera_values as values
from freemovr.formats.foreign_cameras.stated import (
    ImportOptions,
    MissingOptionError,
    StatedCamera,
    StatedFile,
)
from freemovr.formats.kinds import Kind, kind_of
from freemovr.geometry.camera import Camera, CameraSystem, Distortion
from freemovr.plumbing.textfiles import read_text

_METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001}
_LEAST_SPREAD_M = 0.01
_SIGNS = {
    "kalibr": r"(?mi)^[\"']?cam\d+[\"']?[ \t]*:",
    "opencv": r"\A\s*%YAML:|<opencv_storage|opencv-matrix",
    "anipose": r"(?m)^[ \t]*\[[\w. \"'-]+\][ \t]*(#.*)?\n(?:[ \t]*(?:#.*)?\n)*[ \t]*\w+[ \t]*=",
    "dlt": r"\A(?![\s\S]*camera_matrix)\s*+(?![<{])(?:.*\n)*?(?:[-+.,;\t \deE\"]*+\n){11}",
}
"""The module that reads a text with this in it."""
_SUFFIXES = {".toml": "anipose", ".csv": "dlt", ".tsv": "dlt"}


class ImportedCameras(NamedTuple):
    system: CameraSystem
    notes: list[str]
    """For the user: what was fitted, left out or looks wrong."""


def foreign_format(path: Path) -> str | None:
    if not path.is_file() or kind_of(path) is not Kind.OTHER:
        return None
    start = re.sub(r"\n\s*\n", "\n", read_text(path)[:20_000] + "\n")
    signed = (name for name, sign in _SIGNS.items() if re.search(sign, start))
    if path.suffix.lower() in (".yaml", ".yml"):  # a long list looks like a column of numbers
        signed = (name for name in signed if name != "dlt")
    return next(signed, _SUFFIXES.get(path.suffix.lower()))


def import_cameras(
    path: Path,
    options: ImportOptions | None = None,
    names: Sequence[str] = (),
    *,
    lenses_only: bool = False,
) -> ImportedCameras | None:
    """None for any other kind of file. With `lenses_only`, every camera stands at the origin."""
    if not (module := foreign_format(path)):
        return None
    options = options or ImportOptions()
    _refuse_unused(path, module, options)
    file: StatedFile = import_module(f"{__name__}.{module}").read(read_text(path), path, options)
    known, notes = [camera.name for camera in file.cameras], list(file.notes)
    for name in set(names) - set(known):
        raise InputError(f"{path}: it has no camera {name!r}. {suggestion(name, known)}")
    chosen = [file.cameras[known.index(name)] for name in names] or file.cameras
    posed = [camera for camera in chosen if camera.camera_from_world is not None]
    if lenses_only or not posed:
        if len(chosen) > 1 and not lenses_only:
            hint = " If R and T are in another file, give it to --with." * (module == "opencv")
            notes.append(f"It has no poses, so the result serves only as --intrinsics.{hint}")
        chosen = [_at_origin(camera) for camera in chosen]
    else:
        notes += [
            f"Camera {c.name!r} is left out, as it has no pose." for c in chosen if c not in posed
        ]
        chosen = posed
    cameras = [_camera(camera, path, options, notes) for camera in chosen]
    if any(camera.centre_m.any() for camera in cameras):
        cameras = _in_metres(cameras, file, path, options, notes)
    return ImportedCameras(CameraSystem(tuple(cameras)), notes)


def exact_cameras(path: Path) -> CameraSystem | None:
    """For callers that cannot pass notes on to the user."""
    imported = import_cameras(path)
    if imported and imported.notes:
        raise InputError(
            f"{path}: it cannot be used as it is. {' '.join(imported.notes)} To accept that, run "
            f"`freemovr calibrate convert {path} cameras.xml`, and use the result."
        )
    return imported.system if imported else None


def _refuse_unused(path: Path, module: str, options: ImportOptions) -> None:
    for flag, given, modules in (
        ("--pixels", options.pixels, ("dlt",)),
        ("--lens-model", options.lens_model, ("opencv",)),
        ("--with", options.companion, ("dlt", "opencv")),
    ):
        if given and module not in modules:
            raise InputError(f"{path}: {flag} does not apply to this format. Leave it out.")


def _at_origin(camera: StatedCamera) -> StatedCamera:
    """A DLT's own focal lengths and centre are kept, which need not be those of its lens."""
    if camera.camera_from_world is None:
        return camera
    own = values.decompose(Camera(camera.name, 1, 1, camera.camera_from_world))[0]
    own = np.eye(3) if np.allclose(own, np.eye(3), atol=2e-3) else own
    return replace(camera, camera_from_world=own @ np.eye(3, 4))


def _camera(camera: StatedCamera, path: Path, options: ImportOptions, notes: list[str]) -> Camera:
    say, size_px = f"camera {camera.name!r}", camera.size_px or options.size_px
    if camera.model not in ("pinhole", "fisheye"):
        raise InputError(
            f"{path}: {say} has the lens model {camera.model!r}, which is not read. Calibrate it "
            "with a pinhole model, or leave it out with --camera in `freemovr calibrate convert`."
        )
    if not size_px:
        raise MissingOptionError(path, f"{say} has no image size.", "--size WIDTHxHEIGHT")
    if options.size_px not in (None, size_px):
        raise InputError(f"{path}: {say} is {size_px[0]}x{size_px[1]}. Leave --size out.")
    if camera.model == "fisheye" or camera.coefficients[5:].any():
        lens = _fitted(camera, size_px, path, options, notes)
    else:
        lens = values.lens(camera.intrinsics, camera.coefficients, f"{path}: {say}", skewed=False)
        if camera.intrinsics[0, 1]:
            notes.append(f"The skew of {say} is left out, as OpenCV leaves it out in projecting.")
    if not (0 < lens.cx < size_px[0] and 0 < lens.cy < size_px[1]):
        notes.append(f"The centre of {say} lies outside its image. Is the image size right?")
    pose = np.eye(3, 4) if camera.camera_from_world is None else camera.camera_from_world
    return Camera(camera.name, *size_px, values.lens_matrix(lens) @ pose, lens)


def _fitted(
    camera: StatedCamera,
    size_px: tuple[int, int],
    path: Path,
    options: ImportOptions,
    notes: list[str],
) -> Distortion:
    from freemovr.formats.foreign_cameras.lens_fit import fitted_lens

    fisheye, count = camera.model == "fisheye", len(camera.coefficients)
    kind = "fisheye (equidistant)" if fisheye else f"rational ({count}-term)"
    say = f"{camera.name!r} has a {kind} lens"
    if fisheye and count != 4:
        raise InputError(f"{path}: {say}, which needs 4 coefficients, not {count}. Correct it.")
    if not (fit := fitted_lens(camera, size_px)):
        raise InputError(f"{path}: {say}, which ours cannot be fitted to. Use a narrower lens.")
    say += f". Ours, fitted to it, is off by {fit.rms_px:.2f} px RMS and {fit.worst_px:.2f} at most"
    say += f", and {fit.lost_share:.1%} of the image has no sight line." if fit.lost_share else "."
    if not fit.worst_px <= options.allow_px:
        lack = f"camera {say} Calibrate it again with `calibrate intrinsics`, or accept that."
        raise MissingOptionError(path, lack, f"--allow-px {np.ceil(fit.worst_px):g}")
    notes.append(f"Camera {say}")
    return fit.lens


def _in_metres(
    cameras: list[Camera], file: StatedFile, path: Path, options: ImportOptions, notes: list[str]
) -> list[Camera]:
    centres = np.array([camera.centre_m for camera in cameras])
    spread = np.linalg.norm(centres[:, None] - (centres if len(cameras) > 1 else 0), axis=-1).max()
    reach = "its cameras stand up to {:.4g}{} " + ("apart" if len(cameras) > 1 else "from 0")
    if not (units := file.units or options.units):
        lack = f"it does not give its unit of length, and {reach.format(spread, '')}."
        raise MissingOptionError(path, lack, "--units m|cm|mm")
    if options.units not in (None, units):
        raise InputError(f"{path}: this format is always in {units}. Leave --units out.")
    scale = _METRES[units]
    if len(cameras) > 1 and not _LEAST_SPREAD_M < spread * scale < values.MAX_SPREAD_M:
        notes.append(f"Read in {units}, {reach.format(spread * scale, ' m')}. Is that the unit?")
    return [replace(c, matrix=values.in_metres(c.matrix, scale, str(path))) for c in cameras]
