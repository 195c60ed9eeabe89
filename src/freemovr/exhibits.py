"""What an Experiment's or an Animal's `report` method can add to the report."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from freemovr.arrays import Image

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Note:
    """A paragraph of plain text."""

    text: str


@dataclass(frozen=True)
class Plot:
    caption: str
    figure: "Figure"
    """Up to 10 inches wide. One of 3.5 fits a phone, and a journal's column."""


@dataclass(frozen=True)
class Video:
    caption: str
    frames: Iterable[Image]
    """RGB images of one size. They are taken one at a time, and no more than 1,800."""
    fps: float = 30.0


Exhibit = Note | Plot | Video
