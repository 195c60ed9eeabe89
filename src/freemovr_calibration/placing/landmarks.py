"""Where surveyed points lie in a calibration's present frame, from whatever shows them."""

from collections.abc import Collection
from pathlib import Path

import cv2
import numpy as np

from flydra_tracker.detector import Detector
from freemovr.arrays import Floats, Image
from freemovr.errors import InputError, suggestion
from freemovr.geometry.camera import CameraSystem, Distortion
from freemovr_calibration.common.stills import images_of, sources_by_camera
from freemovr_calibration.lenses.files import same_name
from freemovr_calibration.placing.survey import point_name, read_points_table, read_survey
from freemovr_calibration.placing.tag_finder import read_tag_views
from freemovr_calibration.solving.matching import match
from freemovr_calibration.wand.sightings import LIGHT, MAX_BLOBS, Sightings, blob_pixels, facing

DARK = "dark"
"""The folder of images without the light."""
_NAMES = ("name", "id", "point", "tag", "label")
_CAMERAS = ("camera", "cam_id")
_MOST_IMAGES = 20
_GATE_WIDTHS = 0.004

Spots = dict[tuple[str, str], Floats]
"""(blobs, 2), by point and camera."""


def locate(
    system: CameraSystem, seen: Path, surveyed: Collection[str], survey: Path, warnings: list[str]
) -> dict[str, Floats]:
    """`seen` is a table of points or of pixels, or a folder of images of a light or of tags."""
    if seen.is_dir():
        lit = any(f.is_dir() and point_name(f.name) in surveyed for f in seen.iterdir())
        spots = _lights(system, seen) if lit else _tags(system, seen, survey)
    else:
        table = read_points_table(seen, ("x", "x_m", "x_cm", "x_mm", "u"))
        if not table.find(*_CAMERAS) or table.find("z"):
            return read_survey(seen)
        spots = _pixels(system, seen)
    names = [name for name in dict.fromkeys(point for point, _ in spots) if name in surveyed]
    blobs = np.full((len(system), len(names), MAX_BLOBS, 2), np.nan)
    for (point, camera), pixels in spots.items():
        if point in names:
            blobs[system.names.index(camera), names.index(point), : len(pixels)] = pixels
    if len(system) < 2:
        raise InputError("One camera cannot locate points. Place it with `calibrate tags`.")
    sizes = tuple((camera.width, camera.height) for camera in system)
    system = facing(system, Sightings(system.names, sizes, blobs, np.arange(len(names))))
    matches = match(system, blobs, _GATE_WIDTHS * max(map(max, sizes)))
    if lost := [name for name, views in zip(names, matches.views, strict=True) if views < 2]:
        warnings.append(f"No two cameras agree on point {', '.join(lost)}, which is left out.")
    found = zip(names, matches.points_m, strict=True)
    return {name: point for name, point in found if name not in lost}


def read_centres(path: Path, system: CameraSystem) -> dict[str, Floats]:
    known, centres = {point_name(name): name for name in system.names}, {}
    for label, place in read_survey(path).items():
        if not (name := same_name(label, list(known))):
            raise InputError(
                f"{path}: no camera {label!r} is calibrated. Name each in a column `camera`. "
                + suggestion(label, system.names)
            )
        centres[known[name]] = place
    return centres


def _camera(system: CameraSystem, name: str, source: Path) -> str:
    if found := same_name(name, system.names):
        return found
    raise InputError(
        f"{source}: no camera {name!r} is calibrated. {suggestion(name, system.names)}"
    )


def _check_size(system: CameraSystem, name: str, size_px: tuple[int, ...], source: Path) -> None:
    if size_px != (system[name].width, system[name].height):
        raise InputError(
            f"{source}: the image of camera {name!r} is {size_px[0]}x{size_px[1]}, but it was "
            f"calibrated at {system[name].width}x{system[name].height}. Restore its size."
        )


def _stills(system: CameraSystem, folder: Path) -> dict[str, Image]:
    stills = {}
    for label, files in sources_by_camera([folder], numbered=False).items():
        name, images = _camera(system, label, folder), []
        for _, image in images_of(files, _MOST_IMAGES):
            _check_size(system, name, image.shape[::-1], folder)
            images.append(image)
        if images:
            stills[name] = np.median(images, 0).round().astype(np.uint8)
    return stills


def _lights(system: CameraSystem, folder: Path) -> Spots:
    places = (f for f in sorted(folder.iterdir()) if f.is_dir() and not f.name.startswith("."))
    stills = {point_name(place.name): _stills(system, place) for place in places}
    dark = stills.pop(DARK, {})
    for name in set(system.names) - set(dark):
        views = [images[name] for images in stills.values() if name in images]
        if len(views) > 2:  # the light is elsewhere in most of them
            dark[name] = np.median(views, 0).round().astype(np.uint8)
    return {
        (point, name): _spots(image, dark.get(name))
        for point, images in stills.items()
        for name, image in images.items()
    }


def _spots(image: Image, dark: Image | None) -> Floats:
    """(spots, 2), strongest first. `dark` is the same view without the light."""
    height, width = image.shape
    detector = Detector(LIGHT, width, height)
    window = min(max(width, height) // 16 | 1, 255)
    detector.detect(np.asarray(cv2.medianBlur(image, window), np.uint8) if dark is None else dark)
    return blob_pixels(detector.detect(image), (width, height))


def _tags(system: CameraSystem, folder: Path, survey: Path) -> Spots:
    def lens_for(name: str) -> Distortion | None:
        return system[_camera(system, name, folder)].distortion

    spots: Spots = {}
    for label, view in read_tag_views([folder], lens_for, ignore=survey).items():
        name = _camera(system, label, folder)
        _check_size(system, name, view.size_px, folder)
        spots |= {(tag, name): centre[None] for tag, centre in view.centres_px.items()}
    return spots


def _pixels(system: CameraSystem, path: Path) -> Spots:
    table = read_points_table(path, _NAMES, _CAMERAS, ("u", "x"), ("v", "y"))
    points, cameras = (table.text(str(table.find(*names))) for names in (_NAMES, _CAMERAS))
    pixels = np.column_stack([table.numbers(str(table.find(*n))) for n in ("ux", "vy")])
    spots: Spots = {}
    for row, (point, camera) in enumerate(zip(points, cameras, strict=True)):
        key = point_name(point), _camera(system, camera, path)
        if key in spots:
            raise table.error(row, f"camera {camera!r} has point {point!r} twice. Keep one.")
        spots[key] = pixels[row, None]
    return spots
