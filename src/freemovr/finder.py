"""The Finder plugin: turns an image into named keypoints, which the tracker triangulates."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import ClassVar

from numpy.typing import ArrayLike

from freemovr.arrays import Image
from freemovr.settings import Settings


@dataclass(frozen=True)
class FinderTask:
    """What a Finder is to look at, and for."""

    camera: str
    width: int
    height: int
    keypoints: tuple[str, ...]
    """As the rig lists them."""
    min_score: float
    """A keypoint that scores less will be taken as unseen."""


class Finder(Settings):
    """Subclass it, declare settings as annotated fields, and write `find`.

    Each camera has an instance of its own, and may have a thread of its own. Settings cannot
    change, so keep anything else in attributes whose names begin with an underscore.
    """

    plugin_name: ClassVar[str]

    def start(self, task: FinderTask) -> None:
        """Runs once, before the first image. Load a network here."""

    @abstractmethod
    def find(self, image: Image) -> Iterable[Mapping[str, ArrayLike]]:
        """For each animal in an 8-bit grey image, its keypoints by name.

        A keypoint is (x, y) or (x, y, score): a column and a row, with pixel centres on whole
        numbers, and a confidence from 0 to 1. Leave out one that is not seen.
        """
