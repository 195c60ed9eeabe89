"""Reads Braid's `.braid` folders and `.braidz` archives, and so our own recordings too."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np

from freemovr.arrays import Floats
from freemovr.errors import InputError, refusing
from freemovr.formats.flydra_xml import parse_flydra_xml
from freemovr.formats.frame_order import BRAID_COLUMNS, Y
from freemovr.formats.manifest import MANIFEST_FILE
from freemovr.formats.point_details import PointDetails
from freemovr.formats.tracker_files import (
    FileOfTables,
    declared_rate_hz,
)
from freemovr.geometry.camera import CameraSystem
from freemovr.observations import WALL_CLOCK
from freemovr.plumbing.textfiles import MAX_TEXT_BYTES, parse_json, read_text
from freemovr.tables.rows import whole_rows
from freemovr.tables.tracking_tables import KEYPOINTS_2D, SHAPES

MAX_COMPRESSION_RATIO = 200
"""Of a file that unpacks to over 64 MiB. Tables of numbers shrink about 5-fold."""
_MAX_RECORDS = 100_000
_DAMAGE = (
    *(OSError, EOFError, ValueError, RuntimeError, OverflowError),
    *(zipfile.BadZipFile, zlib.error, csv.Error),
)


class BraidArchive(FileOfTables):
    def __init__(self, path: str | Path) -> None:
        super().__init__(path)
        self._entries: dict[str, zipfile.ZipInfo] = {}
        with refusing(self.path, "cannot be read", _DAMAGE):
            if self.path.is_dir():
                self._files = {entry.name for entry in self.path.iterdir()}
            else:
                self._entries = self._list_zip()
                self._files = set(self._entries)

    def _list_zip(self) -> dict[str, zipfile.ZipInfo]:
        with zipfile.ZipFile(self.path) as archive:
            entries = archive.infolist()
        for entry in entries:
            if entry.file_size > _most_bytes(entry.compress_size):
                raise ValueError(f"{entry.filename} unpacks to {entry.file_size:,} bytes")
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError(f"{entry.filename} is neither stored nor deflated: unzip it")
        # Zipping a .braid folder by hand puts the folder's name before every file.
        found = (re.fullmatch(r"(.*/)?cam_info\.csv(\.gz)?", entry.filename) for entry in entries)
        prefix = min((match[1] or "" for match in found if match), key=len, default="")
        return {
            e.filename.removeprefix(prefix): e for e in entries if e.filename.startswith(prefix)
        }

    @contextmanager
    def _open(self, name: str) -> Iterator[IO[bytes]]:
        with refusing(self.path / name, "cannot be read", _DAMAGE):
            if name in self._entries:
                with (
                    zipfile.ZipFile(self.path) as archive,
                    archive.open(self._entries[name]) as file,
                ):
                    yield file
            else:
                with (self.path / name).open("rb") as file:
                    yield file

    def text(self, name: str) -> str | None:
        """A small file's text, or None if there is no such file."""
        if name not in self._files:
            return None
        if not self._entries:
            return read_text(self.path / name)
        with self._open(name) as file:
            return file.read(MAX_TEXT_BYTES).decode("utf-8-sig")

    def _table_file(self, table: str) -> str | None:
        names = sorted(self._files & {f"{table}.csv", f"{table}.csv.gz"} - self._plugin_files())
        if len(names) > 1:
            raise InputError(f"{self.path}: it has both {' and '.join(names)}. Move one away.")
        return names[0] if names else None

    def has(self, table: str) -> bool:
        return self._table_file(table) is not None

    def records(self, table: str) -> Iterator[dict[str, str]]:
        """The rows of a small table, as text."""
        name = self._table_file(table)
        if name is None:
            return
        with self._open(name) as file:
            if name.endswith(".gz"):
                text = b"".join(self._blocks(file, name, MAX_TEXT_BYTES)).decode("utf-8-sig")
            else:
                text = self.text(name) or ""
            yield from islice(csv.DictReader(io.StringIO(text), restval=""), _MAX_RECORDS)

    def numbers(
        self, table: str, columns: Sequence[str], required: Sequence[str]
    ) -> Iterator[Floats]:
        name = self._table_file(table)
        if name is None:
            raise InputError(f"{self.path}: it has no {table}.csv. Is it the right recording?")
        with self._open(name) as file:
            entry = self._entries.get(name)
            packed_bytes = entry.compress_size if entry else (self.path / name).stat().st_size
            blocks = self._blocks(file, name, _most_bytes(packed_bytes))
            yield from csv_numbers(blocks, columns, required, str(self.path / name))

    def _blocks(self, file: IO[bytes], name: str, most_bytes: int) -> Iterator[bytes]:
        def noting_a_cut() -> Iterator[bytes]:
            if not (yield from whole_rows(file, compressed=name.endswith(".gz"))):
                self.notes.append(f"{self.path / name} is cut short. Its whole rows were read.")

        total = 0
        for block in noting_a_cut():
            total += len(block)
            if total > most_bytes:
                raise ValueError(f"it unpacks to over {most_bytes:,} bytes")
            yield block

    def detection_rows(self, details: PointDetails) -> Iterable[Floats]:
        for table, add in (SHAPES, details.add_shapes), (KEYPOINTS_2D, details.add_keypoints):
            if self.has(table.name):
                for block in self.numbers(table.name, table.column_names, table.column_names):
                    add(block)
        return super().detection_rows(details)

    def cameras(self) -> CameraSystem | None:
        text = self.text("calibration.xml")
        return None if text is None else parse_flydra_xml(text, str(self.path / "calibration.xml"))

    def camera_names(self) -> dict[int, str]:
        """By `camn`."""
        try:
            return {int(row["camn"]): row["cam_id"].strip() for row in self.records("cam_info")}
        except InputError:
            raise
        except (KeyError, ValueError):
            raise InputError(
                f"{self.path}: cam_info.csv needs a number in `camn` and a name in `cam_id`, "
                "with a comma between them. Restore it from a copy."
            ) from None

    def image_sizes_px(self) -> dict[str, tuple[int, int]]:
        """Of the one image that Braid keeps of each camera, by the name of its file."""
        sizes_px = {}
        for name in self._entries or [f"images/{p.name}" for p in self.path.glob("images/*")]:
            if found := re.fullmatch(r"images/([^/]+)\.png", name):
                with self._open(name) as file:
                    start = file.read(24)
                if len(start) == 24 and start.startswith(b"\x89PNG"):
                    sizes_px[found[1]] = int.from_bytes(start[16:20]), int.from_bytes(start[20:])
        return sizes_px

    def _manifest(self) -> dict[str, Any]:
        text = self.text(MANIFEST_FILE)
        manifest = parse_json(text, str(self.path / MANIFEST_FILE)) if text else None
        return manifest if isinstance(manifest, dict) else {}

    def clock(self) -> str:
        """The clock of the time stamps: our manifest names it, and Braid's are Unix time."""
        return str(self._manifest().get("clock", WALL_CLOCK))

    def keypoint_names(self) -> tuple[str, ...]:
        """By their numbers in `keypoints_2d`."""
        names = self._manifest().get("keypoints")
        return tuple(map(str, names)) if isinstance(names, list) else ()

    def _plugin_files(self) -> set[str]:
        """A plugin's table may have a name that we have since taken."""
        try:
            return {entry["file"] for entry in self._manifest().get("tables", ())}
        except (KeyError, TypeError):
            raise InputError(
                f"{self.path / MANIFEST_FILE}: `tables` is damaged. Restore the file."
            ) from None

    def frame_rate_hz(self) -> float | None:
        return declared_rate_hz(row.get("message", "") for row in self.records("textlog"))


class BraidPositions(BraidArchive):
    """Reads of each blob only where and when it was seen, which is quicker."""

    detection_columns = BRAID_COLUMNS[: Y + 1]

    def detection_rows(self, details: PointDetails) -> Iterable[Floats]:
        return FileOfTables.detection_rows(self, details)


def _most_bytes(packed_bytes: int) -> int:
    return max(MAX_TEXT_BYTES, MAX_COMPRESSION_RATIO * packed_bytes)


def csv_numbers(
    blocks: Iterable[bytes], columns: Sequence[str], required: Sequence[str], source: str
) -> Iterator[Floats]:
    """Numbers by column name, from blocks of whole CSV rows that begin with the header."""
    import pyarrow as pa
    from pyarrow import csv as arrow_csv

    header: list[str] = []
    for block in blocks:
        if not header:
            line, _, block = block.partition(b"\n")
            header = [cell.strip('" \r') for cell in line.decode("utf-8-sig", "replace").split(",")]
            if missing := [name for name in required if name not in header]:
                raise InputError(
                    f"{source}: it has no column {missing[0]!r}. Restore it from a copy, or save "
                    "it as UTF-8 with commas between the cells."
                )
        if block.isspace() or not block:
            continue
        table = arrow_csv.read_csv(
            pa.BufferReader(block),
            arrow_csv.ReadOptions(column_names=header, use_threads=False),
            convert_options=arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(columns, pa.float64()),
                include_columns=list(columns),
                include_missing_columns=True,
            ),
            memory_pool=pa.system_memory_pool(),
        )
        for batch in table.to_batches():
            yield batch.to_tensor(null_to_nan=True).to_numpy().astype(np.float64)
