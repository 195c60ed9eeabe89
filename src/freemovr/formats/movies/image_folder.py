"""Images and multi-page TIFFs, in the order of their names."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby, pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from freemovr.errors import InputError
from freemovr.formats.depth import sample_of
from freemovr.formats.movies.base import Movie

if TYPE_CHECKING:
    from freemovr.formats.stills import Still

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".pgm", ".ppm")
_BLACK_LEVEL = 2
"""Levels meant to end at 1 may overshoot, as after sharpening."""


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.is_dir()


def image_files(folder: Path) -> list[Path]:
    return _in_order(
        file
        for file in folder.iterdir()
        if file.suffix.lower() in IMAGE_SUFFIXES and not file.name.startswith(".")
    )


def _in_order(files: Iterable[Path]) -> list[Path]:
    """Sorted so that `frame9` comes before `frame10`."""
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(30), str(file)))


class ImageFolder(Movie):
    def __init__(
        self, path: Path, bit_depth: int | None = None, files: Sequence[Path] = ()
    ) -> None:
        """Of `files`, or else of the folder or the one file at `path`."""
        super().__init__(path, bit_depth)
        files = _in_order(files) or (image_files(path) if path.is_dir() else [path])
        if not files:
            raise InputError(f"{path}: it holds no {', '.join(IMAGE_SUFFIXES)} images.")
        with self._still(files[0]) as first:
            self.offset_px, (pages, whole) = first.offset_px(), first.survey()
            self._floats = first.holds_floats
        self._stacked = len(pages) > 1 or not whole
        self._pages: list[tuple[Path, int]] = []
        if self._stacked:
            self._list_stacks(files)
        else:  # opening every file of a long movie would take minutes
            self._pages = [(file, 0) for file in files]
            numbers = _numbers(files)
            missing = numbers[-1] + 1 - len(numbers)
            if 0 < missing < len(numbers) / 2:  # sparser numbers are times, not a count
                self.slots = numbers
        self.frame_count = len(self._pages)

    def _list_stacks(self, files: Sequence[Path]) -> None:
        """A part that is missing or cut short is taken to have been as long as the longest."""
        surveys = []
        for file in files:
            with self._still(file) as still:
                surveys.append(still.survey())
        longest, numbers = max(len(pages) for pages, _ in surveys), _numbers(files)
        if numbers[-1] >= 2 * len(files):  # these are times, or the numbers of frames
            numbers = list(range(len(files)))
        slots, start = list[int](), 0
        for index, (file, (pages, whole)) in enumerate(zip(files, surveys, strict=True)):
            if index and (missing := numbers[index] - numbers[index - 1] - 1):
                start += missing * longest
                self._note(
                    f"The files between {files[index - 1]} and {file.name} are missing, and were "
                    f"taken to hold {missing * longest:,} frames."
                )
            if not whole:
                self._note_cut(len(pages), file)
            self._pages += [(file, page) for page in pages]
            slots += range(start, start + len(pages))
            start += len(pages) if whole else longest
        self.slots = slots

    @contextmanager
    def _still(self, path: Path) -> Iterator["Still"]:
        from freemovr.formats.stills import Still

        with self._open(path) as file:
            yield Still(file, str(path))

    def _read(self, pages: Iterable[tuple[Path, int]]) -> Iterator[np.ndarray]:
        for path, wanted in groupby(pages, key=lambda page: page[0]):
            with self._still(path) as still:
                yield from (still.levels(page) for _, page in wanted)
                if not self._stacked and len(still.survey()[0]) > 1:
                    raise InputError(
                        f"{path} has many pages, but {self._pages[0][0].name} before it is a "
                        "single image. Keep only one movie's files together."
                    )

    def _frames(self) -> Iterator[tuple[float | None, np.ndarray]]:
        return ((None, levels) for levels in self._read(self._pages))

    def _sample(self) -> Iterator[np.ndarray]:
        brightest = 0
        for levels in self._read(self._pages[index] for index in sample_of(self.frame_count)):
            brightest = max(brightest, int(levels.max()))
            yield levels
        if self._floats and brightest <= _BLACK_LEVEL:
            raise InputError(
                f"{self.path}: its floating-point levels seem to run from 0 to 1, and would be "
                "black. Multiply them by 255, or save the images with 8 or 16 bits."
            )


def _numbers(files: Sequence[Path]) -> list[int]:
    """The last number in each name, counted from the first file's, if they all rise."""
    found = [re.findall(r"\d+", file.stem) for file in files]
    numbers = [int(digits[-1]) for digits in found if digits]
    if len(numbers) == len(files) and all(a < b for a, b in pairwise(numbers)):
        return [number - numbers[0] for number in numbers]
    return list(range(len(files)))
