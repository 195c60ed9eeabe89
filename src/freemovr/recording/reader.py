"""Opens a recording as data frames, even one that a crash cut short."""

import warnings
import zlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from freemovr.errors import DamageWarning, InputError, suggestion
from freemovr.formats.manifest import GUARDED_KEY, INHERITED_KEY, MANIFEST_FILE, read_manifest
from freemovr.geometry.camera import CameraSystem
from freemovr.recording.catalogue import catalogue_with, own_tables, stored
from freemovr.recording.derived import Derived
from freemovr.recording.inventory import CUT, expected_files, fault_of
from freemovr.recording.repairs import Calibrations, Repair
from freemovr.tables.braid_tables import ASSOCIATIONS, CAM_INFO, DETECTIONS, ESTIMATES
from freemovr.tables.formulas import unguarded
from freemovr.tables.rows import GZIP_END_BYTES, ends_after_flush, whole_rows, written_bytes
from freemovr.tables.table import Table
from freemovr.tables.tracking_tables import CALIBRATIONS, SMOOTHED

if TYPE_CHECKING:
    from pandas import DataFrame

    from freemovr.rig import Rig

RIG_FOLDER = "rig"
SMOOTHING_INPUTS = (
    *(MANIFEST_FILE, "calibration.xml", f"{RIG_FOLDER}/rig.yaml"),
    *(table.file for table in (CAM_INFO, DETECTIONS, ASSOCIATIONS, ESTIMATES, CALIBRATIONS)),
)


class Recording:
    """`Recording("run.braid")["kalman_estimates"]` is a pandas data frame."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.manifest = read_manifest(self.folder)
        self._own = own_tables(self.manifest, self.folder / MANIFEST_FILE)
        self.catalogue = catalogue_with(self._own)
        """Every table that it could hold, those of its plugins included, by name."""
        self.contents = expected_files(self.folder, self.manifest)
        """The files that it should have."""
        self._faults: dict[str, str] = {}
        self._inherited: list[str] | None = None

    def damage(self, *names: str) -> list[str]:
        """What is wrong with those files or folders, or with any. Each warns when it is found."""
        if self._inherited is None:
            texts = " ".join(self.manifest.get(INHERITED_KEY, ()))
            words = f"{self.folder} was tracked from a damaged recording. {texts} Then track again."
            self._inherited = [words] * bool(texts)
            for text in self._inherited:
                self._warn(text, MANIFEST_FILE)
        closed = {t.file for t in self.catalogue.values()} if self.manifest["complete"] else ()
        inside = tuple(f"{name}/" for name in names) or ""
        for name, entry in self.contents.items():
            if name not in self._faults and f"{name}/".startswith(inside):
                self._note(name, fault_of(self.folder, name, entry, closed))
        found = [n for n, fault in self._faults.items() if fault and f"{n}/".startswith(inside)]
        return [*map(self._words, found), *(() if names else self._inherited)]

    def _note(self, name: str, fault: str) -> None:
        self._faults[name] = fault
        if fault:
            self._warn(self._words(name), name)

    def _words(self, name: str) -> str:
        return f"{self.folder / name} {self._faults[name]}. Restore it from a copy."

    def _warn(self, text: str, name: str, kind: type[Warning] = DamageWarning) -> None:
        # `warn` would say it only once, and a notebook's cell that is run again loses that.
        warnings.warn_explicit(text, kind, str(self.folder / name), 0, module=__name__)

    @property
    def truncated(self) -> set[str]:
        """Files read so far that were once whole, and have lost their end."""
        return {name for name, fault in self._faults.items() if fault.startswith(CUT)}

    def smoothing(self) -> Derived:
        return Derived(self.folder / SMOOTHED.file, self.folder, SMOOTHING_INPUTS)

    @property
    def is_smoothed(self) -> bool:
        """Whether it holds smoothed tracks that were made from the files as they are now."""
        if not (self.folder / SMOOTHED.file).exists():
            return False
        return "sha256" in self.contents.get(SMOOTHED.file, ()) or self.smoothing().is_current()

    @property
    def tables(self) -> list[str]:
        """The names of the tables that this recording holds."""
        return [name for name, t in self.catalogue.items() if (self.folder / t.file).exists()]

    @cached_property
    def cameras(self) -> CameraSystem:
        from freemovr.formats.cameras import read_cameras

        self.damage("calibration.xml")
        return read_cameras(self.folder / "calibration.xml")

    @cached_property
    def repairs(self) -> list[Repair]:
        return list(map(Repair._make, self[CALIBRATIONS].to_numpy().tolist()))

    @cached_property
    def calibrations(self) -> Calibrations:
        """`cameras` is the one that the run began with. `calibrations.at(frame)` knows repairs."""
        return Calibrations(self.cameras, self.repairs)

    @cached_property
    def rig(self) -> "Rig | None":
        """The rig as it was, from the recording's own copy. None for tracking alone."""
        from freemovr.rig import RIG_FILE_NAME, load_rig

        self.damage(RIG_FOLDER)
        path = self.folder / RIG_FOLDER / RIG_FILE_NAME
        return load_rig(path) if path.exists() else None

    def __getitem__(self, table: str | Table) -> "DataFrame":
        """The whole table; without rows if it was never written."""
        import pandas as pd

        return pd.concat(list(self.chunks(table)), ignore_index=True)

    def chunks(
        self, table: str | Table, columns: Sequence[str] | None = None
    ) -> Iterator["DataFrame"]:
        """The table in order, in one or more pieces of a few megabytes."""
        if isinstance(table, str):
            if table not in self.catalogue:
                known = suggestion(table, self.catalogue)
                raise InputError(f"{self.folder} has no table {table!r}. {known}")
            table = self.catalogue[table]
        table = stored(table, self._own)
        for name in columns or ():
            if name not in table.column_names:
                known = suggestion(name, table.column_names)
                raise InputError(f"The table {table.name} has no column {name!r}. {known}")
        path = self.folder / table.file
        self.damage(table.file)
        if table == SMOOTHED and not self.is_smoothed:
            problem = (
                f"{path} is damaged, or is not known to be made from the files as they are now."
                if path.exists()
                else f"{self.folder} has not been smoothed, so {table.name} has no rows."
            )
            remedy = f"First call flydra_tracker.smooth_recording({str(self.folder)!r})."
            self._warn(f"{problem} {remedy}", table.file, UserWarning)
        texts = table.guarded_columns if self.manifest.get(GUARDED_KEY) else []
        header = b""
        try:
            for block in self._blocks(path):
                rows = _parse(table, header + block, columns)
                for name in rows.columns.intersection(texts) if b"'" in block else ():
                    rows[name] = rows[name].map(unguarded).astype(rows[name].dtype)
                yield rows
                header = header or block[: block.index(b"\n") + 1]
        except (zlib.error, ValueError, KeyError) as error:
            raise InputError(
                f"{path} is damaged ({error!s:.200}). Restore it from a copy."
            ) from None
        except OSError as error:
            raise InputError(f"{path}: cannot read it ({error.strerror}). Check it.") from None
        if not header:
            yield _parse(table, ",".join(table.column_names).encode() + b"\n", columns)

    def _blocks(self, path: Path) -> Iterator[bytes]:
        if not path.exists():
            return
        with path.open("rb") as file:
            compressed, size = path.suffix == ".gz", written_bytes(file)
            if compressed and not self.manifest["complete"] and ends_after_flush(file, size):
                size -= GZIP_END_BYTES  # a running writer is about to replace these
            whole = yield from whole_rows(file, compressed=compressed, size=size)
        if not whole and self.manifest["complete"] and not self._faults.get(path.name):
            self._note(path.name, CUT)


def arrow_type(kind: type) -> str:
    return {int: "int64", float: "float64", bool: "bool", str: "string"}[kind]


def _parse(table: Table, text: bytes, columns: Sequence[str] | None) -> "DataFrame":
    """With Arrow, which reads every bit of a float several times faster than pandas does."""
    import pyarrow as pa
    from pyarrow import csv

    kinds = {column.name: column.kind for column in table.columns}
    parsed = csv.read_csv(
        pa.py_buffer(text),
        csv.ReadOptions(use_threads=False, block_size=len(text) + 1),
        csv.ParseOptions(newlines_in_values=str in kinds.values()),
        csv.ConvertOptions(
            column_types={name: arrow_type(kind) for name, kind in kinds.items()},
            include_columns=list(columns or kinds),
            null_values=[""],
        ),
        memory_pool=pa.system_memory_pool(),
    )
    for name in parsed.column_names:
        if kinds[name] is not float and parsed[name].null_count:
            raise ValueError(f"a row has no {name}")
    return parsed.to_pandas(pa.system_memory_pool(), use_threads=False)
