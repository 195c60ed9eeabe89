"""Turns a camera's mask settings into pixels."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from freemovr.errors import InputError
from freemovr.formats.pixels import open_picture
from freemovr.rig.tracking import Mask, Region


def watched_pixels(mask: Mask, width: int, height: int) -> NDArray[np.bool_]:
    """True where blobs are sought."""
    watched = np.full((height, width), not mask.watch)
    for region in mask.watch:
        watched |= _pixels(region, width, height)
    for region in mask.ignore:
        watched &= ~_pixels(region, width, height)
    return watched


def _pixels(region: Region, width: int, height: int) -> NDArray[np.bool_]:
    if region.image:
        remedy = "Draw the mask over one of that camera's images."
        colours = read_picture(region.image, "RGBA", (width, height), "mask", remedy)
        return colours[..., :3].any(-1) & (colours[..., 3] > 0)
    if region.centre_px and region.radius_px:
        rows, columns = np.ogrid[:height, :width]
        return np.hypot(columns - region.centre_px[0], rows - region.centre_px[1]) <= (
            region.radius_px
        )
    from PIL import Image, ImageDraw

    picture = Image.new("1", (width, height))
    ImageDraw.Draw(picture).polygon(region.polygon_px or (), fill=1)
    return np.asarray(picture)


def read_picture(
    path: Path, mode: str, wanted_px: tuple[int, int], role: str, remedy: str
) -> NDArray[np.uint8]:
    """A picture that must be of a camera's size, in one of Pillow's modes."""
    try:
        with open_picture(path, str(path)) as picture:
            size = picture.size
            if size == wanted_px:
                return np.asarray(picture.convert(mode))
    except InputError:
        raise
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"{path} is not a readable picture ({error}). Save it as PNG.") from None
    raise InputError(
        f"The {role} {path} is {size[0]}x{size[1]}, but the camera's images are "
        f"{wanted_px[0]}x{wanted_px[1]}. {remedy}"
    )
