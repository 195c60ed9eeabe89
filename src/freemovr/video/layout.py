"""The shape of what is saved: file names, the table beside each file, and crops in a picture."""

from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from freemovr.tables.braid_tables import FRAME
from freemovr.tables.table import Column, Table

SUFFIX = ".avi"
INDEX_SUFFIX = ".csv"
# Of whole images, and of crops, in which more moves. Compact video is held to its figure. That of
# lossless video is for a sensor whose noise is 3 grey levels.
_BYTES_PER_PIXEL = {"lossless": (0.55, 0.6), "compact": (0.01, 0.1)}
_LEAST_BYTES = 400


class Layout(NamedTuple):
    """A saved picture is a whole image, or else crops of one, side by side."""

    width: int
    height: int
    """Of the image, or of each crop."""
    crops: int = 0

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width * max(self.crops, 1)

    @property
    def pixels(self) -> int:
        return self.shape[0] * self.shape[1]

    def picture_bytes(self, quality: str) -> float:
        return max(self.pixels * _BYTES_PER_PIXEL[quality][bool(self.crops)], _LEAST_BYTES)


def index_table(crops: int) -> Table:
    """It lies beside a file, and has a row for each of its pictures."""
    corners = [
        Column(f"{side}_{crop}", int, "px", "of that crop, in the calibrated image")
        for crop in range(crops)
        for side in ("left", "top")
    ]
    times = [Column(name, float, "s", "") for name in ("exposure_s", "received_s")]
    return Table(f"index{INDEX_SUFFIX}", "", (FRAME, *times, *corners))


def file_name(camera: str, start_ms: int) -> str:
    return f"{quote(camera, safe='')}_{start_ms:013d}{SUFFIX}"


def parse_name(path: Path) -> tuple[str, float] | None:
    """The camera, and about when the file begins. None if it is not one of ours."""
    camera, _, start_ms = path.stem.rpartition("_")
    ours = camera and start_ms.isdecimal() and path.suffix == SUFFIX
    return (unquote(camera), int(start_ms) / 1e3) if ours else None
