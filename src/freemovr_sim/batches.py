"""Gathers the rows that come with every frame, and hands them to the recording many at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from flydra_tracker.blocks import FrameStamps, MixedBlock, log_all_detections, log_all_tracks
from flydra_tracker.tracker import TrackBlock
from freemovr.arrays import Records
from freemovr.formats.frame_block import NO_IMAGE, FrameBlock
from freemovr.observations import SIMULATED_CLOCK, Tracks
from freemovr.tables.braid_tables import DETECTIONS
from freemovr.tables.log import HeldLog, Rows
from freemovr.tables.loop_tables import FRAMES, TRACKER_TIMING, TRUTH, WORLD_STATES
from freemovr.tables.table import RowBlock, Table
from freemovr.tables.tracking_tables import SHAPES
from freemovr.tables.trial_tables import TRIAL_VALUES
from freemovr.tables.truth_tables import TRUE_HEADS
from freemovr.tables.virtual_tables import VIRTUAL_ANIMALS
from freemovr_sim.sketches import Sketch

_BUSY = (
    *(DETECTIONS, SHAPES, TRACKER_TIMING, TRUTH, TRUE_HEADS),
    *(TRIAL_VALUES, VIRTUAL_ANIMALS, WORLD_STATES, FRAMES),
)


class BatchLog(HeldLog):
    """Call `flush` now and then, and at the end."""

    def __init__(self, cameras: Sequence[str]) -> None:
        super().__init__()
        self._cameras = tuple(cameras)
        self._rows: dict[int, list[Sequence[Any]]] = {id(table): [] for table in _BUSY}
        self._tracks: list[Tracks] = []
        self._sketches: list[tuple[int, float, float, Sketch]] = []

    def add(self, table: Table, rows: Rows) -> None:
        if (held := self._rows.get(id(table))) is None or isinstance(rows, RowBlock):
            super().add(table, rows)
        else:
            held += rows

    def add_tracks(self, tracks: Tracks) -> None:
        self._tracks.append(tracks)

    def add_sketch(self, frame: int, exposure_s: float, received_s: float, sketch: Sketch) -> None:
        self._sketches.append((frame, exposure_s, received_s, sketch))

    def flush(self) -> None:
        for table in _BUSY:
            if rows := self._rows[id(table)]:
                self._rows[id(table)] = []
                # A block would make floats of seeds, and round them.
                super().add(table, rows if table is WORLD_STATES else MixedBlock(table, rows))
        tracks, sketches, self._tracks, self._sketches = self._tracks, self._sketches, [], []
        if tracks := [each for each in tracks if len(each.estimates)]:
            block = TrackBlock(
                _joined([each.estimates for each in tracks]),
                _joined([each.associations for each in tracks]),
                np.array([(len(each.estimates), len(each.associations)) for each in tracks]),
                _joined([each.heads for each in tracks]),
            )
            stamps = FrameStamps([t.frame for t in tracks], [t.exposure_s for t in tracks])
            log_all_tracks(self, stamps, block)
        if sketches:
            frames, exposures_s, received_s, found = zip(*sketches, strict=True)
            counts, points, shapes = zip(*found, strict=True)
            grid, stamps_s = np.array(counts), np.column_stack([exposures_s, received_s])
            stamps_s = np.where((grid == NO_IMAGE)[..., None], np.nan, stamps_s[:, None])
            images = np.array(frames), grid, stamps_s, _joined(points), _joined(shapes)
            log_all_detections(self, FrameBlock(self._cameras, SIMULATED_CLOCK, *images))


def _joined(parts: Sequence[Records]) -> Records:
    """np.concatenate would compare the fields of every part."""
    return np.frombuffer(b"".join([part.tobytes() for part in parts]), parts[0].dtype)
