"""Shapes and keypoints, which are saved apart from their points, joined to them again."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from freemovr.arrays import Floats
from freemovr.errors import InputError
from freemovr.formats.frame_order import FRAME, INDEX, FrameCursor, SortedRows, find_points
from freemovr.observations import MAX_KEYPOINTS, Detections
from freemovr.tables.tracking_tables import SHAPE_FIELDS, keypoint_2d_rows, shape_rows

_VALUES = INDEX + 1


class PointDetails:
    """Takes blocks of the tables `shapes` and `keypoints_2d`, whose rows may be in any order."""

    def __init__(self, source: str) -> None:
        self._source, self._keypoint_count = source, 0
        self._shapes, self._keypoints = SortedRows(), SortedRows()

    def add_images(self, images: Sequence[tuple[int, Detections]]) -> None:
        """Each with its camera's number."""
        if shapes := [row for camn, image in images for row in shape_rows(camn, image)]:
            self.add_shapes(np.array(shapes, float))
        if keypoints := [row for camn, image in images for row in keypoint_2d_rows(camn, image)]:
            self.add_keypoints(np.array(keypoints, float))

    def add_shapes(self, rows: Floats) -> None:
        self._shapes.add(self._checked(rows, "shapes"))

    def add_keypoints(self, rows: Floats) -> None:
        if not np.isin(rows[:, _VALUES], range(MAX_KEYPOINTS)).all():
            raise InputError(
                f"{self._source}: a keypoint's number in keypoints_2d is not from 0 to "
                f"{MAX_KEYPOINTS - 1}. Restore it from a copy."
            )
        self._keypoint_count = int(rows[:, _VALUES].max(initial=self._keypoint_count - 1)) + 1
        self._keypoints.add(self._checked(rows, "keypoints_2d"))

    def _checked(self, rows: Floats, table: str) -> Floats:
        if not (abs(rows[:, :_VALUES]) < 2**53).all():
            raise InputError(
                f"{self._source}: a row of {table} does not say which blob it is of. Restore it "
                "from a copy."
            )
        return rows

    def widen(self, blocks: Iterable[Floats]) -> Iterator[Floats]:
        """Sorted blocks of whole frames, with further columns if there are any details.

        These are the fields of SHAPE, and then x, y and the score of each keypoint.
        """
        if not (self._shapes or self._keypoints):
            yield from blocks
            return
        all_shapes = FrameCursor(self._shapes, _VALUES + len(SHAPE_FIELDS), self._source)
        all_keypoints = FrameCursor(self._keypoints, _VALUES + 4, self._source)
        for rows in blocks:
            shapes = np.full((len(rows), len(SHAPE_FIELDS)), np.nan)
            places, values = _joined(rows, all_shapes)
            shapes[places] = values
            keypoints = np.full((len(rows), self._keypoint_count, 3), np.nan)
            places, values = _joined(rows, all_keypoints)
            keypoints[places, values[:, 0].astype(int)] = values[:, 1:]
            yield np.hstack([rows, shapes, keypoints.reshape(len(rows), -1)])


def _joined(rows: Floats, details: FrameCursor) -> tuple[np.ndarray, Floats]:
    """For the next block of points, gives the row that each detail is of, and its values."""
    due = details.through(rows[-1, FRAME])
    places, found = find_points(rows, due)
    return places[found], due[found, _VALUES:]
