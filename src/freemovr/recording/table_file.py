"""A table's file. After every flush it is a whole CSV or gzip file, which any program can read."""

import os
import struct
from contextlib import suppress
from pathlib import Path

from isal import isal_zlib

from freemovr.tables.rows import GZIP_END_BYTES, ends_after_flush, whole_rows, written_bytes
from freemovr.tables.table import Table

_GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"
_LAST_BLOCK = b"\x03\0"
_SAVE_AT_BYTES = 2**20


class TableFile:
    """Rows are only ever appended. What could not be saved waits for the next flush.

    A gzip file has one member, since Braid's reader stops after the first. Each flush writes
    over the member's last ten bytes, its end mark and checksum, and ends it again.
    """

    def __init__(self, folder: Path, table: Table) -> None:
        """Carries on the file if it exists, less a row that a crash cut in two."""
        self._path = folder / table.file
        self._zipped = table.file.endswith(".gz")
        self._deflate = isal_zlib.compressobj(1, wbits=-15)
        self._descriptor: int | None = None
        self._saved_bytes = self._crc = self._length = self._new_bytes = 0
        self._saved_end, self._waiting, self._synced = b"", bytearray(), True
        if self._path.exists():
            self._carry_on(table)
        if not self._saved_bytes:
            self._waiting += _GZIP_HEADER if self._zipped else b""
            self.write(",".join(table.column_names) + "\n")

    @property
    def saved_bytes(self) -> int:
        """Those that will never change."""
        return self._saved_bytes

    @property
    def size(self) -> int:
        """What the file should hold now."""
        return self._saved_bytes + len(self._saved_end)

    @property
    def waiting_bytes(self) -> int:
        return len(self._waiting)

    def write(self, text: str) -> None:
        """The text is kept even if this raises OSError."""
        self._append(text.encode(errors="backslashreplace"))

    def flush(self) -> None:
        self._save()
        if not self._synced and self._descriptor is not None:
            os.fdatasync(self._descriptor)
            self._synced = True

    def close(self) -> None:
        try:
            self.flush()
        finally:
            if self._descriptor is not None:
                os.close(self._descriptor)
                self._descriptor = None

    def _append(self, data: bytes) -> None:
        self._new_bytes += len(data)
        if self._zipped:
            self._crc, self._length = isal_zlib.crc32(data, self._crc), self._length + len(data)
            data = self._deflate.compress(data)
        self._waiting += data
        if self._new_bytes > _SAVE_AT_BYTES:
            self._save()

    def _save(self) -> None:
        end = b""
        if self._zipped:
            self._waiting += self._deflate.flush(isal_zlib.Z_SYNC_FLUSH) if self._new_bytes else b""
            end = _LAST_BLOCK + struct.pack("<II", self._crc, self._length % 2**32)
        self._new_bytes = 0
        if not self._waiting:
            return
        if self._descriptor is None:
            self._descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o666)
        data, done = memoryview(self._waiting + end), 0
        try:
            while done < len(data):
                done += os.pwrite(self._descriptor, data[done:], self._saved_bytes + done)
        except OSError:
            with suppress(OSError):
                os.ftruncate(self._descriptor, self.size)
                os.pwrite(self._descriptor, self._saved_end, self._saved_bytes)
            raise
        self._saved_bytes += len(self._waiting)
        self._saved_end, self._waiting, self._synced = end, bytearray(), False

    def _carry_on(self, table: Table) -> None:
        with self._path.open("rb") as file:
            size = written_bytes(file)
            if not self._zipped:
                self._saved_bytes = sum(map(len, whole_rows(file, compressed=False, size=size)))
            elif ends_after_flush(file, size):
                self._saved_bytes = file.seek(size - GZIP_END_BYTES)
                self._saved_end = file.read()
                self._crc, self._length = struct.unpack("<II", self._saved_end[-8:])
            else:
                self._rewrite(table, size)
                self._carry_on(table)
                return
        os.truncate(self._path, self.size)

    def _rewrite(self, table: Table, size: int) -> None:
        """Slow, but only a power cut or a kill in mid-write needs it."""
        draft = Table(f".mending.{table.file}", "", table.columns)
        path = self._path.with_name(draft.file)
        path.unlink(missing_ok=True)
        copy = TableFile(path.parent, draft)
        try:
            with self._path.open("rb") as file:
                for place, block in enumerate(whole_rows(file, compressed=True, size=size)):
                    copy._append(block if place else block.partition(b"\n")[2])
            copy.close()
            path.replace(self._path)
        finally:
            path.unlink(missing_ok=True)
