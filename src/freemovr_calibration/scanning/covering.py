"""Pictures of a projector's black, and of the same room with that projector's lens covered.

SCAN/blacks/<display>/<view>/000.png: white; then black, covered for twice as long, and black again.
"""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np

from freemovr.errors import InputError
from freemovr.formats.movies import find_movies, open_movie
from freemovr.formats.pictures import save_image
from freemovr.plumbing.drafts import filling
from freemovr_calibration.common.live import LiveCameras
from freemovr_calibration.scanning.folder import BLACKS_FOLDER
from freemovr_calibration.scanning.projecting import LiveProjectors
from freemovr_calibration.scanning.recording import refuse_to_overwrite

_REPEATS = 3


class Covering(NamedTuple):
    """What one view saw. Each is (images, height, width)."""

    white: np.ndarray
    before: np.ndarray
    covered: np.ndarray
    after: np.ndarray


def record_blacks(
    folder: Path,
    sizes_px: Mapping[str, tuple[int, int]],
    cameras: LiveCameras,
    projectors: LiveProjectors,
    views: Mapping[str, str] | None = None,
) -> None:
    """`views` is as for `record_scan`."""
    views, home = views or {name: name for name in cameras.names}, folder / BLACKS_FOLDER
    takes = (home / display / view for display in sizes_px for view in views.values())
    refuse_to_overwrite(takes, views.values())
    for display, (width, height) in sizes_px.items():
        projectors.show(display, np.full((height, width), 255, np.uint8))
        images = [cameras.grab(list(views))]
        projectors.show(display, None)
        images += [cameras.grab(list(views)) for _ in range(_REPEATS)]
        projectors.cover(display, True)
        images += [cameras.grab(list(views)) for _ in range(2 * _REPEATS)]
        projectors.cover(display, False)
        images += [cameras.grab(list(views)) for _ in range(_REPEATS)]
        with ExitStack() as stack:
            for name, view in views.items():
                stack.enter_context(filling(take := home / display / view))
                for number, grabbed in enumerate(images):
                    save_image(take / f"{number:03}.png", grabbed[name])


def read_blacks(folder: Path, display: str) -> list[Covering]:
    """Empty if none were recorded."""
    home, found = folder / BLACKS_FOLDER / display, []
    for path in find_movies(home) if home.is_dir() else ():
        images = [image for _, image in open_movie(path, bit_depth=16)]
        if len(images) != 1 + 4 * _REPEATS or len({image.shape for image in images}) > 1:
            raise InputError(
                f"{path}: it should hold {1 + 4 * _REPEATS} images of one size. Remove it, and "
                "record it again with `freemovr calibrate scan --black`."
            )
        parts = np.split(np.array(images, np.float32), [1, 1 + _REPEATS, 1 + 3 * _REPEATS])
        found.append(Covering(*parts))
    return found
