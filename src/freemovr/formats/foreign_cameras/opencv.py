"""OpenCV's FileStorage: one lens, or a stereo pair in the frame of its first camera.

The format fixes no keys, so these are those of OpenCV's samples and their usual variants.
"""

import re
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from freemovr.errors import InputError
from freemovr.formats import camera_values as values
from freemovr.formats.foreign_cameras import stated
from freemovr.plumbing.textfiles import read_text

_MATRIX = ("cameramatrix", "intrinsicmatrix", "intrinsics", "intrinsic", "mtx", "k", "m")
_BENDS = (
    *("distortioncoefficients", "distortioncoeffs", "distortion"),
    *("distcoeffs", "distcoeff", "distcoefs", "dist", "d"),
)
_SIZE = ("imagesize", "cameraresolution", "resolution", "size")
_PAIRS = (("1", "2"), ("left", "right"), ("l", "r"))
_NAMES = {"1": "cam1", "2": "cam2", "l": "left", "r": "right"}

Entries = dict[str, Any]
"""By their keys in lower case, without underscores."""


def read(text: str, path: Path, options: stated.ImportOptions) -> stated.StatedFile:
    entries = _entries(text, path)
    if options.companion:
        entries = _entries(read_text(options.companion), options.companion) | entries
    rotation = _find(entries, ("r", "rotationmatrix", "rotation"))
    translation = _find(entries, ("t", "translationvector", "translation"))
    moved = rotation is not None or translation is not None
    for sides in _PAIRS:
        if all(np.size(_find(entries, _MATRIX, side)) > 1 for side in sides):
            second = stated.pose(rotation, translation, str(path)) if moved else None
            poses = (np.eye(3, 4) if moved else None, second)
            return stated.StatedFile(
                [
                    _camera(_NAMES.get(side, side), entries, side, pose, path, options)
                    for side, pose in zip(sides, poses, strict=True)
                ]
            )
    if _find(entries, _MATRIX) is None:
        raise InputError(
            f"{path}: this OpenCV file has no camera_matrix, nor M1 and M2. If it holds a pair's "
            "R and T, convert the file with the lenses, and give this one to --with."
        )
    name = str(entries.get("cameraname") or path.stem)
    notes = [f"R and T are left out, as {path} has only one lens."] if moved else []
    return stated.StatedFile([_camera(name, entries, "", None, path, options)], notes=notes)


def _entries(text: str, path: Path) -> Entries:
    text = text.strip() + "\n"
    if not text.startswith(("%YAML", "<?xml", "{")):
        text = ('<?xml version="1.0"?>\n' if text[0] == "<" else "%YAML:1.0\n") + text
    entries: Entries = {}
    try:
        storage = cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        for key in storage.root().keys():  # noqa: SIM118
            plain = re.sub(r"[\W_]", "", key.lower())
            if plain in entries and key in entries[""]:
                raise InputError(f"{path}: {key!r} is given twice. Keep one.")
            entries.setdefault("", []).append(key)
            entries.setdefault(plain, _value(storage.getNode(key)))
    except (cv2.error, SystemError) as error:  # its constructor wraps the one in the other
        cause = " ".join(str(error.__cause__ or error).rpartition("error: ")[2].split())[-120:]
        raise InputError(f"{path}: OpenCV cannot read it ({cause}). Correct it.") from None
    return entries


def _value(node: cv2.FileNode) -> Any:
    if node.isMap():
        data = node.getNode("data")
        if data.isSeq():
            sides = [_value(node.getNode(key)) for key in ("rows", "cols")]
            # A decimal comma makes two numbers of one, which could pass for another lens model.
            if all(isinstance(side, float) for side in sides) and data.size() != np.prod(sides):
                return f"{data.size()} numbers for {sides[0]:g} rows of {sides[1]:g}"
        return _value(data) if data.isSeq() else None
    if node.isSeq():
        return [_value(node.at(index)) for index in range(min(node.size(), 20))]
    return node.string() if node.isString() else None if node.isNone() else node.real()


def _find(entries: Entries, stems: tuple[str, ...], side: str = "") -> Any:
    keys = (key for stem in stems for key in (stem + side, side + stem))
    return next((entries[key] for key in keys if key in entries), None)


def _camera(
    name: str, entries: Entries, side: str, pose: Any, path: Path, options: stated.ImportOptions
) -> stated.StatedCamera:
    def own(*stems: str) -> Any:
        found = _find(entries, stems, side)
        return _find(entries, stems) if found is None else found

    matrix, bends = (
        (f"M{side}", f"D{side}") if side else ("camera_matrix", "distortion_coefficients")
    )
    coefficients = stated.coefficients(_find(entries, _BENDS, side), f"{path}: {bends}")
    size = [own("imagewidth", "width"), own("imageheight", "height")]
    size = size if any(size) else own(*_SIZE)
    flag, named = own("fisheyemodel", "fisheye"), str(own("distortionmodel") or "").lower()
    if own("xi") is not None:
        model = "omnidirectional"
    elif named:
        pinhole = named in ("plumb_bob", "rational_polynomial", "radtan")
        model = "pinhole" if pinhole else "fisheye" if named == "equidistant" else named
    elif flag is not None:
        model = "pinhole" if str(flag).lower() in ("0.0", "false") else "fisheye"
    elif options.lens_model or len(coefficients) != 4:
        model = options.lens_model or "pinhole"
    else:
        raise stated.MissingOptionError(
            path,
            "its four coefficients could be those of either of OpenCV's lens models.",
            "--lens-model pinhole|fisheye",
        )
    return stated.StatedCamera(
        name,
        None if size is None else values.image_size(size, f"{path}: the image size"),
        stated.camera_matrix(_find(entries, _MATRIX, side), f"{path}: {matrix}"),
        coefficients,
        model,
        pose,
    )
