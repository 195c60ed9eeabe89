"""Many frames' detections as a few arrays, which is far cheaper than an object for each image."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from freemovr.arrays import Floats, Records
from freemovr.formats.bundles import Bundle
from freemovr.observations import POINT, SHAPE, Detections, blank_shapes

Integers = NDArray[np.int64]
NO_IMAGE = -1


@dataclass(frozen=True)
class FrameBlock:
    """The tables have a row for each frame and a column for each camera."""

    names: tuple[str, ...]
    clock: str
    frames: Integers
    counts: Integers
    """Of points, or NO_IMAGE."""
    stamps_s: Floats
    """Along the last axis, exposure and arrival. NaN where there is no image."""
    points: Records
    """By frame, then by camera."""
    shapes: Records | None = None
    """A SHAPE for each point; None if no image has any."""
    keypoints: Floats | None = None
    """For each point and each keypoint, x, y and a score; None if no image has any."""

    @classmethod
    def of_images(
        cls,
        names: Sequence[str],
        clock: str,
        images: Floats,
        counts: Integers,
        points: Records,
        shapes: Records | None = None,
        keypoints: Floats | None = None,
    ) -> Self:
        """`images` are rows of frame, camera, exposure and arrival, sorted by the first two."""
        frames, rows = np.unique(images[:, 0].astype(np.int64), return_inverse=True)
        shape, cells = (len(frames), len(names)), (rows, images[:, 1].astype(int))
        table, stamps_s = np.full(shape, NO_IMAGE, np.int64), np.full((*shape, 2), np.nan)
        table[cells], stamps_s[cells] = counts, images[:, 2:]
        return cls(tuple(names), clock, frames, table, stamps_s, points, shapes, keypoints)

    @classmethod
    def of_bundles(cls, names: Sequence[str], clock: str, bundles: Iterable[Bundle]) -> Self:
        numbers = {name: number for number, name in enumerate(names)}
        images = [image for bundle in bundles for image in bundle.detections]
        images.sort(key=lambda image: (image.frame, numbers[image.camera]))
        return cls.of_images(
            names,
            clock,
            np.array([(i.frame, numbers[i.camera], i.exposure_s, i.received_s) for i in images]),
            np.array([len(image.points) for image in images]),
            # np.concatenate would compare the fields of every part.
            np.frombuffer(b"".join([image.points.tobytes() for image in images]), POINT),
            _shapes_of(images),
            _keypoints_of(images),
        )

    @cached_property
    def exposures_s(self) -> Floats:
        """Of each frame: the median, so that one camera's bad stamp does not move it."""
        middle = ((self.counts != NO_IMAGE).sum(1) - 1) // 2
        return np.sort(self.stamps_s[..., 0])[np.arange(len(middle)), middle]

    @cached_property
    def leads_s(self) -> Floats:
        """By which each image's exposure follows its frame's."""
        return self.stamps_s[..., 0] - self.exposures_s[:, None]

    @cached_property
    def first_points(self) -> Integers:
        """Where each frame's points begin; and lastly where they end."""
        return np.r_[0, self.counts.clip(0).sum(1).cumsum()]

    def image_rows(self, *, least: int) -> Floats:
        """For each point: camera, frame, exposure, arrival, and its number in the image.

        An image with fewer than `least` points gets that many rows.
        """
        rows, cameras = np.nonzero(self.counts != NO_IMAGE)
        counts = self.counts[rows, cameras].clip(least)
        images = np.column_stack([cameras, self.frames[rows], self.stamps_s[rows, cameras]])
        return np.column_stack([np.repeat(images, counts, axis=0), places_within(counts)])

    def __iter__(self) -> Iterator[Bundle]:
        return map(self.bundle, range(len(self.frames)))

    def bundle(self, row: int) -> Bundle:
        frame, end, images = int(self.frames[row]), int(self.first_points[row]), []
        cells = zip(self.names, self.counts[row].tolist(), self.stamps_s[row].tolist(), strict=True)
        for name, count, (exposure_s, received_s) in cells:
            if count != NO_IMAGE:
                part = slice(end, end := end + count)
                images.append(
                    Detections(
                        *(name, frame, exposure_s, received_s, self.clock, self.points[part]),
                        shapes=None if self.shapes is None else self.shapes[part],
                        keypoints=None if self.keypoints is None else self.keypoints[part],
                    )
                )
        return Bundle(frame, float(self.exposures_s[row]), images)


def places_within(counts: Integers) -> Integers:
    """The number of each point in its image."""
    return np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)


def _shapes_of(images: list[Detections]) -> Records | None:
    if all(image.shapes is None for image in images):
        return None
    parts = [blank_shapes(len(i.points)) if i.shapes is None else i.shapes for i in images]
    return np.frombuffer(b"".join([part.tobytes() for part in parts]), SHAPE)


def _keypoints_of(images: list[Detections]) -> Floats | None:
    each = next((i.keypoints.shape[1:] for i in images if i.keypoints is not None), None)
    if each is None:
        return None
    return np.concatenate(
        [
            np.full((len(image.points), *each), np.nan)
            if image.keypoints is None
            else image.keypoints
            for image in images
        ]
    )
