"""Finds recorded frames and draws them again with the rig's own displays."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from freemovr.arrays import Image
from freemovr.errors import InputError
from freemovr.partners import Partner
from freemovr.plugins import explain
from freemovr.projection import ProjectorMap, projector_maps
from freemovr.recording import MemoryLog, Recording
from freemovr.recording.assets import ASSETS, COPIES_FOLDER
from freemovr.tables.link_tables import PARTNERS_SHOWN
from freemovr.tables.loop_tables import (
    FRAMES,
    WORLD_STATES,
    frame_from_row,
    world_state_from_row,
)
from freemovr.version import VERSION
from freemovr.world_state import FrameRecord, WorldState
from freemovr_analysis.sources import Sources

if TYPE_CHECKING:
    from display_server import Display

_DISORDER_S = 5.0
"""Displays' rows reach the recorder in batches, so they are only this nearly in order."""


class Replay(ExitStack):
    """`for record, pixels in Replay("run").frames(): ...` Close it, or use a `with` block.

    Worlds come from installed plugins and from the files in `plugins`. The recording's own copies
    are run only with `trust_plugins`; without it, a world that needs them is an `UntrustedError`.
    """

    def __init__(
        self,
        folder: str | Path,
        *,
        backend: str | None = None,
        trust_plugins: bool = False,
        plugins: Iterable[Path] = (),
    ) -> None:
        super().__init__()
        self.recording = Recording(folder)
        if not self.recording.rig:
            raise InputError(f"{folder} holds tracks alone, so it has no frames to replay.")
        self.rig = self.recording.rig
        if backend:
            self.rig = self.rig.changed(rendering=self.rig.rendering.changed(backend=backend))
        self._sources = Sources(self.recording, trusted=trust_plugins, own=plugins)
        self._log = MemoryLog()
        self._states: dict[int, WorldState] = {}
        self.displays: dict[str, Display] = {}

    @cached_property
    def maps(self) -> dict[str, ProjectorMap]:
        return projector_maps(self.rig)

    @property
    def notes(self) -> list[str]:
        """Reasons why what was drawn so far may differ from what the animal was shown."""
        notes = self._sources.notes + [
            f"{asset['path']} is not the file that was recorded, so its world may look different."
            for asset in self._log.rows[ASSETS.name]
            if asset["sha256"] not in self._sources.asset_hashes
        ]
        if (version := self.recording.manifest.get("software_version")) != VERSION:
            notes.append(f"FreemoVR {version} made this recording, and {VERSION} drew it again.")
        return list(dict.fromkeys(notes))

    def frames(
        self, start_s: float = -np.inf, end_s: float = np.inf
    ) -> Iterator[tuple[FrameRecord, Image]]:
        """Every frame that was seen between two times of the recording's clock, with its pixels."""
        for rows in self._chunks(end_s):
            rows = rows[(rows.display_s >= start_s) & (rows.display_s < end_s)]
            for record in self._prepare(rows):
                yield record, self.draw(record)

    def on_screen(self, times_s: Sequence[float]) -> list[dict[str, FrameRecord]]:
        """For each of some rising times, the frame that each display was showing, ready to draw."""
        times, kept = np.asarray(times_s, float), []
        for rows in self._chunks(times.max(initial=-np.inf)):
            rows = rows.assign(moment=np.searchsorted(times, rows.display_s))
            kept.append(rows.drop_duplicates(["display", "moment"], keep="last"))
        shown: list[dict[str, FrameRecord]] = [{} for _ in times]
        if not kept:
            return shown
        rows = pd.concat(kept).drop_duplicates(["display", "moment"], keep="last")
        rows = rows[rows.moment < len(times)]
        records = self._prepare(rows[FRAMES.column_names])
        for moment, record in zip(rows.moment, records, strict=True):
            shown[moment][record.display] = record
        for moment in range(1, len(shown)):
            shown[moment] = shown[moment - 1] | shown[moment]
        return shown

    def state(self, record: FrameRecord) -> WorldState | None:
        return self._states.get(record.state)

    def draw(self, record: FrameRecord) -> Image:
        """Takes a frame from the latest call of `frames` or `on_screen`."""
        try:
            return self.displays[record.display].redraw(record, self.state(record))
        except Exception as error:  # a World's own code runs here
            raise InputError(
                f"Frame {record.count} of {record.display} cannot be drawn again. {explain(error)} "
                f"The files that it used are under {self.recording.folder / COPIES_FOLDER}."
            ) from error

    def _chunks(self, end_s: float) -> Iterator[pd.DataFrame]:
        for rows in self.recording.chunks(FRAMES):
            if rows.empty or rows.display_s.min() > end_s + _DISORDER_S:
                return
            yield rows

    def _prepare(self, rows: pd.DataFrame) -> list[FrameRecord]:
        """Reads the states that these frames showed, and opens the displays."""
        clock = self.recording.manifest["clock"]
        if rows.empty:
            return []
        self._states = dict(self._read_states(set(rows.state)))
        # A crash can cut the table of states off before that of frames.
        lacking = (rows.status == "world") & ~rows.state.isin(self._states)
        if lacking.any():
            self._sources.notes.append("Frames whose world state was not saved are drawn blank.")
            rows = rows.assign(status=rows.status.where(~lacking, "error"))
        plugins = self._sources.plugins([s.world for s in self._states.values() if s.world])
        self.close()
        from display_server.display import open_displays

        soft_warp = self.recording.manifest.get("soft_warp") is True
        self.displays = open_displays(self, self.rig, plugins, self._log, soft_warp=soft_warp)
        if unknown := set(rows.display) - set(self.displays):
            raise InputError(
                f"{self.recording.folder}: its rig has no display {min(unknown)!r}. "
                "Restore rig/rig.yaml from a copy."
            )
        records = [frame_from_row(row, clock) for row in rows.to_dict("records")]
        self._add_partners(records)
        return records

    def _add_partners(self, records: Sequence[FrameRecord]) -> None:
        wanted = {(record.display, record.target_s): record for record in records}
        times_s = [record.target_s for record in records]
        for chunk in self.recording.chunks(PARTNERS_SHOWN):
            rows = chunk[chunk.target_s.isin(times_s)].itertuples(index=False)
            for display, target_s, name, source, *numbers in rows:
                if record := wanted.get((display, target_s)):
                    record.partners += (Partner.from_numbers(name, source, numbers),)

    def _read_states(self, numbers: set[int]) -> Iterator[tuple[int, WorldState]]:
        for chunk in self.recording.chunks(WORLD_STATES):
            for row in chunk[chunk.number.isin(numbers)].itertuples():
                try:
                    state = world_state_from_row(row, self.recording.manifest["clock"])
                except (ValueError, TypeError, KeyError, AttributeError) as error:
                    raise InputError(
                        f"{self.recording.folder / WORLD_STATES.file}: state {row.number} is "
                        f"damaged ({error}). Restore the file from a copy."
                    ) from None
                if state.world:
                    parameters = self._sources.relocated(state.world.parameters)
                    state = replace(state, world=state.world._replace(parameters=parameters))
                yield state.number, state
            if chunk.number.max() >= max(numbers):
                return
