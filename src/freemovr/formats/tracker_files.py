"""The files in which trackers save their cameras, detections and tracks."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

import numpy as np

from freemovr.arrays import Floats
from freemovr.errors import InputError
from freemovr.formats.frame_order import BRAID_COLUMNS
from freemovr.formats.kinds import Kind, kind_of
from freemovr.formats.point_details import PointDetails
from freemovr.geometry.camera import CameraSystem
from freemovr.observations import WALL_CLOCK
from freemovr.tables.braid_tables import DETECTIONS, ESTIMATES

if TYPE_CHECKING:
    from pandas import DataFrame

READERS = {
    Kind.BRAID: "freemovr.formats.braid:BraidArchive",
    Kind.FLYDRA: "freemovr.formats.flydra_h5:FlydraFile",
    Kind.BAG: "freemovr.formats.bags:Bag",
}
"""Each is a TrackerFile. They go by name, so that only the library that is needed loads."""


def open_tracker_file(path: Path) -> "TrackerFile | None":
    """None for any other kind of file."""
    reader = READERS.get(kind_of(path))
    return resolve_name(reader)(path) if reader else None


class TrackerFile(ABC):
    """The defaults are for a format that does not say."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.notes: list[str] = []
        """What was found wrong in the parts read so far."""

    @abstractmethod
    def detection_rows(self, details: PointDetails) -> Iterable[Floats]:
        """Blocks in the layout of `frame_order`. Shapes and keypoints are added to `details`."""

    @abstractmethod
    def camera_names(self) -> dict[int, str]:
        """By their numbers in those rows. It may fill only as they are read."""

    def estimates(self) -> "DataFrame":
        """The columns of `kalman_estimates`."""
        raise no_tracks(self.path)

    def cameras(self) -> CameraSystem | None:
        return None

    def frame_rate_hz(self) -> float | None:
        return None

    def clock(self) -> str:
        return WALL_CLOCK

    def keypoint_names(self) -> tuple[str, ...]:
        return ()


class FileOfTables(TrackerFile):
    """Braid took its tables over from Flydra."""

    detection_columns: Sequence[str] = BRAID_COLUMNS

    @abstractmethod
    def has(self, table: str) -> bool: ...

    @abstractmethod
    def numbers(
        self, table: str, columns: Sequence[str], required: Sequence[str]
    ) -> Iterator[Floats]:
        """Blocks (rows, columns) of a table. A missing cell or optional column is NaN."""

    def detection_rows(self, details: PointDetails) -> Iterable[Floats]:
        if not self.has(DETECTIONS.name):
            raise InputError(
                f"{self.path}: it has no 2D detections ({DETECTIONS.name}). Give the original "
                "recording, not a retracked file."
            )
        return self.numbers(DETECTIONS.name, self.detection_columns, ("frame", "camn", "x", "y"))

    def estimates(self) -> "DataFrame":
        required = ("obj_id", "frame", "x", "y", "z")
        return as_estimates(self.numbers(ESTIMATES.name, ESTIMATES.column_names, required))


def no_tracks(path: Path) -> InputError:
    return InputError(f"{path}: it holds no tracks. Give a recording, .braidz, .h5 or bag.")


def as_estimates(blocks: Iterable[Floats]) -> "DataFrame":
    import pandas as pd

    names = ESTIMATES.column_names
    return pd.DataFrame(np.concatenate([np.empty((0, len(names))), *blocks]), columns=names)


def declared_rate_hz(messages: Iterable[str]) -> float | None:
    """The frame rate in a text log of Braid or Flydra, which may call it `unknown`."""
    for message in messages:
        if match := re.match(r"\w+ running at (\d+\.?\d*(?:e\+?\d)?) fps", message):
            return float(match[1]) or None
    return None
