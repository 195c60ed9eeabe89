"""Gives exported times on the other systems' clocks too."""

from collections.abc import Iterable, Iterator

import pandas as pd

from freemovr.recording import Recording
from freemovr.recording.catalogue import TABLES
from freemovr.tables.table import Column
from freemovr_analysis.alignment.stored import Alignment, alignment_names, alignment_path

_NAMES = ("timestamp", "time_s", "start_s", "end_s", "asked_s")
_LOOP_NAMES = ("exposure_s", "effective_s", "display_s", "last_display_s")
MOMENTS = {c for table in TABLES.values() for c in table.columns if c.name in _NAMES + _LOOP_NAMES}
"""Columns on the rig's clock. A plugin's may bear the same names, and be durations."""
_MINOR_NAMES = (
    "started_s",
    "arrays_s",
    "target_s",
    "swap_s",
    "received_s",
    "published_s",
    "known_s",
)
ALL_MOMENTS = MOMENTS | {c for t in TABLES.values() for c in t.columns if c.name in _MINOR_NAMES}
"""With those that are not worth a column on each other clock."""


class OtherClocks:
    def __init__(self, recording: Recording) -> None:
        folder = recording.folder
        self.by_name = {
            name: Alignment.read(alignment_path(folder, name)) for name in alignment_names(folder)
        }
        doubts = {name: each.outdated(recording) for name, each in self.by_name.items()}
        self.notes = [f"{name}: {doubt}" for name, doubt in doubts.items() if doubt]

    def columns(self, ours: Iterable[Column]) -> list[Column]:
        """Those that `added` adds."""
        return [theirs for _, theirs, _ in self._pairs(ours)]

    def added(self, rows: pd.DataFrame, ours: Iterable[Column]) -> pd.DataFrame:
        pairs = self._pairs(ours)
        return rows.assign(**{new.name: each.to_other(rows[old.name]) for old, new, each in pairs})

    def _pairs(self, ours: Iterable[Column]) -> Iterator[tuple[Column, Column, Alignment]]:
        for column in filter(MOMENTS.__contains__, ours):
            for name, alignment in self.by_name.items():
                meaning = f"{column.meaning}, on the clock of {name}; NaN within a jump"
                yield column, Column(f"{column.name}_{name}", float, "s", meaning), alignment
