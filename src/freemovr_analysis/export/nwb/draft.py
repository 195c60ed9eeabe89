"""An NWB file in the making. Its data wait on disk, since a night does not fit in memory."""

import itertools
import re
from collections.abc import Container, Iterable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import h5py
import numpy as np
from numpy.typing import DTypeLike, NDArray
from pynwb import NWBHDF5IO, NWBFile, ProcessingModule

from freemovr.formats.hdf5_output import hdf5_output
from freemovr_analysis.export.clocks import OtherClocks
from freemovr_analysis.series import SeriesStore
from freemovr_analysis.study import Study

FRAME_OF_REFERENCE = "The arena's frame, as calibrated: right-handed, with z up."
CHUNK_ROWS = 2**13
_SLOWEST_RATE_HZ = 0.01
"""NWB's tools take a lower one for a period."""


def free_name(text: str, taken: Container[str] = ()) -> str:
    """One that NWB allows, numbered if it is taken."""
    name = re.sub(r"[/\\:]|^\.?$", "_", text)
    numbered = (f"{name}_{number}" for number in itertools.count(2))
    return next(each for each in itertools.chain([name], numbered) if each not in taken)


def append(array: h5py.Dataset, values: NDArray[Any]) -> None:
    if len(values):
        array.resize(len(array) + len(values), axis=0)
        array[-len(values) :] = values


def behaviour_of(file: NWBFile) -> ProcessingModule:
    if "behavior" not in file.processing:
        file.create_processing_module("behavior", "Tracks, and the eye that each display drew for.")
    return file.processing["behavior"]


class Draft(ExitStack):
    def __init__(
        self, study: Study, file: NWBFile, zero_s: float, notes: list[str], *, dandi: bool
    ) -> None:
        """`zero_s` is the session's start on the rig's clock. `notes` go into the file too."""
        super().__init__()
        self.study, self.file, self.zero_s, self.notes = study, file, zero_s, notes
        self.dandi = dandi
        """Whether tables follow DANDI's advice, rather than keep the recording's columns."""
        self.clocks = OtherClocks(study.recording)
        notes += self.clocks.notes
        self._folder = Path(self.enter_context(TemporaryDirectory(prefix="freemovr-")))
        self._arrays = self.enter_context(hdf5_output(self._folder / "arrays", rdcc_nbytes=0))
        self._numbers = itertools.count()

    def array(self, dtype: DTypeLike, shape: tuple[int, ...] = (0,), fill: Any = None) -> Any:
        """It can grow. Rows that are never set take no room."""
        return self._arrays.create_dataset(
            str(next(self._numbers)),
            shape,
            dtype,
            maxshape=(None, *shape[1:]),
            chunks=(min(shape[0] or CHUNK_ROWS, CHUNK_ROWS), *shape[1:]),
            compression="gzip",
            compression_opts=1,
            shuffle=True,
            fillvalue=fill,
        )

    def data(self, store: SeriesStore, number: int, columns: int | slice, less: float = 0) -> Any:
        """Those columns of one stored series."""
        count = store.count(number)
        width = (columns.stop - columns.start,) if isinstance(columns, slice) else ()
        array = self.array(float, (count, *width))
        for start in range(0, count, 4 * CHUNK_ROWS):
            rows = store.rows(number, start, start + 4 * CHUNK_ROWS)
            array[start : start + len(rows)] = rows[:, columns] - less
        return array

    def timing(self, store: SeriesStore, number: int) -> dict[str, Any]:
        """NWB wants a rate in place of evenly spaced times."""
        (first_s, last_s), count, done = store.span(number), store.count(number), 0
        step_s = (last_s - first_s) / (count - 1) if count > 2 else 0
        for rows in store.pieces(number):
            even_s = first_s + step_s * np.arange(done, done := done + len(rows))
            if not 0 < step_s <= 1 / _SLOWEST_RATE_HZ or np.abs(rows[:, 0] - even_s).max() > 1e-6:
                return {"timestamps": self.data(store, number, 0, self.zero_s)}
        return {"starting_time": float(first_s - self.zero_s), "rate": float(1 / step_s)}

    def write(self, path: Path, batches: Iterable[list[Any]]) -> None:
        """Each batch joins the module `behavior` by way of a file of its own.

        pynwb holds every object of a file in memory, and a night has thousands of tracks.
        """
        with hdf5_output(path) as file, NWBHDF5IO(mode="w", file=file) as io:
            io.write(self.file, link_data=False)
        with hdf5_output(path, "r+") as whole:
            for batch in batches:
                part = NWBFile("part", "part", self.file.session_start_time)
                behaviour_of(part).add(batch)
                with (
                    hdf5_output(self._folder / "part.nwb") as file,
                    NWBHDF5IO(mode="w", file=file) as io,
                ):
                    io.write(part, link_data=False, cache_spec=False)
                with h5py.File(self._folder / "part.nwb") as written:
                    _merge(written["processing"], whole["processing"])


def _merge(source: h5py.Group, target: h5py.Group) -> None:
    for name, member in source.items():
        if name in target:
            _merge(member, target[name])
        else:
            source.copy(member, target, name)
