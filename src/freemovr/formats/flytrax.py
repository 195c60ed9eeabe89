"""The CSV of one camera's detections that Strand Camera saves, known as flytrax."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import numpy as np

from freemovr.arrays import Floats
from freemovr.errors import InputError
from freemovr.formats import frame_order as columns
from freemovr.formats.braid import csv_numbers
from freemovr.tables.rows import whole_rows
from freemovr.textfiles import parse_yaml

_NEEDED = ("frame", "time_microseconds", "x_px", "y_px")
_MAX_HEADER_BYTES = 2**20


def read_flytrax(path: Path) -> tuple[str, Iterator[Floats]]:
    """The camera's name, and blocks of rows in the layout of `frame_order`."""
    comments, start = [], 0
    with path.open("rb") as file:
        while (line := file.readline(4096)).startswith(b"#") and start < _MAX_HEADER_BYTES:
            start += len(line)
            if not line.startswith(b"# -- "):
                comments.append(line[2:].decode(errors="replace"))
    try:
        header = parse_yaml("".join(comments), str(path))
        name = str(header.get("camera", {}).get("model") or "camera")
        created_s = datetime.fromisoformat(str(header["created_at"])).timestamp()
    except (ValueError, LookupError, AttributeError):
        raise InputError(
            f"{path}: not Strand Camera's detections, which begin with `#` lines that give "
            "created_at. Give the file as it was saved."
        ) from None
    return name, _blocks(path, start, created_s)


def _blocks(path: Path, start: int, created_s: float) -> Iterator[Floats]:
    with path.open("rb") as file:
        file.seek(start)
        wanted = (*_NEEDED, "central_moment", "orientation_radians_mod_pi")
        done = 0
        try:
            for block in csv_numbers(
                whole_rows(file, compressed=False), wanted, _NEEDED, str(path)
            ):
                frame, time_us, x, y, area, angle_rad = block.T
                rows = np.full((len(block), columns.COLUMNS), np.nan)
                rows[:, columns.FRAME], rows[:, columns.CAMERA] = frame, 0
                rows[:, columns.INDEX] = done + np.arange(len(block))
                rows[:, columns.EXPOSURE] = rows[:, columns.RECEIVED] = created_s + time_us / 1e6
                rows[:, columns.X : columns.X + 4] = np.c_[x, y, area, np.tan(angle_rad)]
                done += len(block)
                yield rows
        except InputError:
            raise
        except ValueError as error:
            raise InputError(f"{path}: cannot be read ({error!s:.200}). Restore it.") from None
