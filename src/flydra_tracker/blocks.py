"""The recording's rows for many frames at once, which is far cheaper than frame by frame."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from flydra_tracker import _native
from flydra_tracker.tracker import TrackBlock
from freemovr.arrays import Floats, Records
from freemovr.formats.frame_block import NO_IMAGE, FrameBlock
from freemovr.formats.frame_order import POINT_FIELDS
from freemovr.tables import braid_tables, tracking_tables
from freemovr.tables.log import Log
from freemovr.tables.table import RowBlock, Table, format_text


class NumberBlock(RowBlock):
    def __init__(self, table: Table, *columns: Any) -> None:
        self._kinds = [column.kind for column in table.columns]
        self._values: Floats = np.ascontiguousarray(np.column_stack(columns), float)

    def __iter__(self) -> Iterator[Sequence[Any]]:
        for row in self._values.tolist():
            yield [kind(value) for kind, value in zip(self._kinds, row, strict=True)]

    def csv(self) -> str:
        return _native.format_csv(self._values, [kind is int for kind in self._kinds])


class MixedBlock(RowBlock):
    """Rows of numbers, and of a few texts that come again and again."""

    def __init__(self, table: Table, rows: Sequence[Sequence[Any]]) -> None:
        self._table, self._rows = table, rows

    def __iter__(self) -> Iterator[Sequence[Any]]:
        return iter(self._rows)

    def csv(self) -> str:
        parts: list[Sequence[str]] = []
        columns = zip(self._table.columns, zip(*self._rows, strict=True), strict=True)
        for is_text, run in groupby(columns, lambda column: column[0].kind is str):
            if is_text:
                for _, texts in run:
                    cells = {text: format_text(text) for text in set(texts)}
                    parts.append([cells[text] for text in texts])
            else:
                kinds, values = zip(*run, strict=True)
                numbers = np.ascontiguousarray(np.array(values, float).T)
                whole = [column.kind is not float for column in kinds]
                parts.append(_native.format_csv(numbers, whole).splitlines())
        return "\n".join(map(",".join, zip(*parts, strict=True))) + "\n"


def log_all_detections(log: Log, block: FrameBlock) -> None:
    """The rows of `Log.add_detections`, for each image."""
    rows, counts = block.image_rows(least=1), block.counts[block.counts != NO_IMAGE]
    values = np.full((len(rows), len(POINT_FIELDS)), np.nan)
    values[np.repeat(counts > 0, counts.clip(1))] = block.points[:, None].view(float)
    columns = rows[:, :4], values[:, :5], rows[:, 4], np.nan_to_num(values[:, 5]), values[:, 6:]
    log.add(braid_tables.DETECTIONS, NumberBlock(braid_tables.DETECTIONS, *columns))
    if block.shapes is not None or block.keypoints is not None:
        _log_details(log, block)


def _log_details(log: Log, block: FrameBlock) -> None:
    def add(table: Table, *columns: Any) -> None:
        if len(columns[0]):
            log.add(table, NumberBlock(table, *columns))

    blobs = block.image_rows(least=0)[:, [1, 0, 4]]
    if block.shapes is not None:
        shapes = block.shapes[:, None].view(float)
        known = ~np.isnan(shapes).all(1)
        add(tracking_tables.SHAPES, blobs[known], shapes[known])
    if block.keypoints is not None:
        known = ~np.isnan(block.keypoints[..., 0]).all(1)
        count = block.keypoints.shape[1]
        add(
            tracking_tables.KEYPOINTS_2D,
            np.repeat(blobs[known], count, axis=0),
            np.tile(np.arange(count), known.sum()),
            block.keypoints[known].reshape(-1, 3),
        )


class FrameStamps(NamedTuple):
    frames: Sequence[int]
    exposures_s: Sequence[float]


def log_all_tracks(log: Log, block: FrameBlock | FrameStamps, tracks: TrackBlock) -> None:
    """The rows of `Log.add_tracks`, for each frame."""

    def add(table: Table, rows: Records, stamp: Floats, *fields: str) -> None:
        log.add(table, NumberBlock(table, rows["obj_id"], stamp, *(rows[name] for name in fields)))

    stamps = np.column_stack([block.frames, block.exposures_s])
    when = np.repeat(stamps, tracks.counts[:, 0], axis=0)
    add(braid_tables.ESTIMATES, tracks.estimates, when, *braid_tables.ESTIMATE_FIELDS)
    add(
        tracking_tables.ORIENTATIONS,
        tracks.estimates,
        when[:, 0],
        *tracking_tables.ORIENTATION_FIELDS,
    )
    add(tracking_tables.HEADS, tracks.heads, when[:, 0], *tracking_tables.HEAD_FIELDS)
    frames = np.repeat(stamps[:, 0], tracks.counts[:, 1])
    add(braid_tables.ASSOCIATIONS, tracks.associations, frames, "camera", "point", "residual_px")
