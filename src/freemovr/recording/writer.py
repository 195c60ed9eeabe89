"""Writes a recording: append-only, flushed twice a second, off the caller's thread."""

import fcntl
import math
import os
import queue
import threading
import time
import zlib
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from freemovr.errors import FreemoVRError, InputError
from freemovr.formats.manifest import (
    CONTENTS_KEY,
    FORMAT_VERSION,
    GUARDED_KEY,
    MANIFEST_FILE,
    read_manifest,
    write_manifest,
)
from freemovr.geometry.camera import CameraSystem
from freemovr.plumbing.drafts import filling
from freemovr.recording.braid_files import write_braid_files
from freemovr.recording.catalogue import TABLES, describe_table, own_tables, stored
from freemovr.recording.derived import record_of
from freemovr.recording.inventory import (
    BEGUN,
    GrowingHash,
    expected_files,
    recorded_files,
    take_inventory,
)
from freemovr.recording.table_file import TableFile
from freemovr.tables.log import Log, Rows
from freemovr.tables.loop_tables import TRUTH
from freemovr.tables.table import Table
from freemovr.tables.tracking_tables import SMOOTHED
from freemovr.tables.trial_tables import MEASURES, TRIALS
from freemovr.version import VERSION

FLUSH_INTERVAL_S = 0.5
MAX_PENDING = 20_000
"""Calls of `add` that a slow disk may fall behind by."""
MAX_WAITING_BYTES = 16 * 2**20
"""Of each table, while the disk is full."""
SLOW_S = 3.0
CLOSING_PATIENCE_S = 20.0
_HASH_STEP_BYTES, _CLOSING_HASH_BYTES = 2**24, 2**28
"""A reopened table is hashed a little at each flush. A live writer has only seconds to close."""
_KEY_COLUMNS = {TRIALS.name: 1, MEASURES.name: 2}
_REMEDY = "Free space, or record to another disk."


def require_unused(folder: Path) -> None:
    """No command overwrites a recording."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists already, and is left as it is. Choose another --out.")


class RecordingWriter(Log):
    """Use it in a `with` block.

    By default `add` waits for a slow disk and raises on a full one. A `live` writer serves a rig
    that cannot wait: it holds rows back for as long as it has room, and then counts them as lost.
    """

    def __init__(
        self,
        folder: Path,
        *,
        cameras: CameraSystem,
        frame_rate_hz: float,
        clock: str,
        tracking_params: Mapping[str, Any],
        manifest: Mapping[str, Any] | None = None,
        live: bool = False,
    ) -> None:
        """`tracking_params` are Braid's; `manifest` adds entries to the manifest."""
        require_unused(folder)
        entries = {
            "format_version": FORMAT_VERSION,
            "software_version": VERSION,
            "created": _now(),
            "clock": clock,
            "frame_rate_hz": frame_rate_hz,
            "complete": False,
            GUARDED_KEY: True,
            **(manifest or {}),
        }
        with filling(folder):
            write_braid_files(folder, entries, cameras, tracking_params)
            entries[CONTENTS_KEY] = dict.fromkeys(recorded_files(folder, entries), BEGUN)
            write_manifest(folder, entries)
        self._start(folder, entries, live=live)

    @classmethod
    def reopen(cls, folder: Path) -> Self:
        """A live writer that appends to a recording, however that ended."""
        writer, manifest = cls.__new__(cls), read_manifest(folder)
        writer._start(folder, manifest, live=True)
        for path in (folder / SMOOTHED.file, record_of(folder / SMOOTHED.file)):
            with suppress(OSError):
                path.unlink()  # another program would take it for the whole
        names = [name for name in expected_files(folder, manifest) if name != SMOOTHED.file]
        writer.update_manifest(
            complete=False,
            reopened=[*manifest.get("reopened", ()), _now()],
            **{CONTENTS_KEY: dict.fromkeys(names, BEGUN)},
        )
        for table in TABLES.values():
            if (folder / stored(table, writer._inherited).file).exists():
                writer.add(table, [])  # mends it, even if it gets no more rows
        return writer

    def _start(self, folder: Path, manifest: dict[str, Any], *, live: bool) -> None:
        self.folder, self.manifest, self._live = folder, manifest, live
        self._claim = _claim(folder)
        self._files: dict[str, TableFile] = {}
        self._hashes: dict[str, GrowingHash] = {}
        self._guard = bool(manifest.get(GUARDED_KEY))
        self._pending: queue.Queue[tuple[Table, Rows] | None]
        self._pending = queue.Queue(0 if live else MAX_PENDING)
        self._recent_keys: deque[tuple[Any, ...]] = deque(maxlen=1000)
        self._own: set[Table] = set()
        self._inherited = own_tables(manifest, folder / MANIFEST_FILE)
        self._lost = Counter[str](manifest.get("lost_rows", {}))
        self._lock, self._manifest_changed = threading.RLock(), False
        self._failure: Exception | None = None
        self._disk_error: OSError | None = None
        self._flushed_s = time.monotonic()
        self._thread = threading.Thread(target=self._drain, name="recording", daemon=True)
        self._thread.start()

    def add(self, table: Table, rows: Rows) -> None:
        self.raise_failure()
        known = TABLES.get(table.name)
        ours, table = known is table or known == table, stored(table, self._inherited)
        if not ours:
            rows = self._own_rows(table, rows)
        elif self._live and table.name in _KEY_COLUMNS:
            rows = [row for row in rows if self._is_new(table.name, row)]
        # Trials, events and the other small tables have a reserve.
        room = MAX_PENDING if table.file.endswith(".gz") or table is TRUTH else 2 * MAX_PENDING
        if self._live and self._pending.qsize() >= room:
            self.count_lost(table.name, sum(1 for _ in rows))
        else:
            self._pending.put((table, rows))

    def catch_up(self) -> None:
        """Waits until it has taken all rows so far. For one who adds very many at a time."""
        self._pending.join()

    def _is_new(self, table_name: str, row: Sequence[Any]) -> bool:
        """A restarted experiment sends again those results that had not yet reached the disk."""
        with self._lock:
            if (key := (table_name, *row[: _KEY_COLUMNS[table_name]])) in self._recent_keys:
                return False
            self._recent_keys.append(key)
            return True

    def count_lost(self, table_name: str, rows: int) -> None:
        with self._lock:
            self._lost += {table_name: rows}  # type: ignore[arg-type]
            self.update_manifest(lost_rows=dict(self._lost))

    @property
    def lost_rows(self) -> dict[str, int]:
        """By table, since the recording began."""
        with self._lock:
            return dict(self._lost)

    @property
    def trouble(self) -> str | None:
        """What is wrong now, and the remedy."""
        if error := self._disk_error:
            return f"{self.folder}: writing fails ({error.strerror}). {_REMEDY}"
        if self._thread.is_alive() and (late_s := time.monotonic() - self._flushed_s) > SLOW_S:
            return (
                f"{self.folder}: the disk has saved nothing for {late_s:.0f} s. Stop whatever "
                "else is using it, or record to a faster one."
            )
        return f"{self.folder}: {self._failure}" if self._failure else None

    def update_manifest(self, **entries: Any) -> None:
        """They are saved with the next flush."""
        with self._lock:
            self.manifest.update(entries)
            self._manifest_changed = True

    def close(self, *, complete: bool = True) -> None:
        if self._claim is None:
            return
        self._pending.put(None)
        self._thread.join(CLOSING_PATIENCE_S if self._live else None)
        if self._thread.is_alive():
            raise FreemoVRError(f"{self.trouble} The recording has lost its end.")
        try:
            self.raise_failure()
            if not self._disk_error:
                self._attempt(self._list_contents)
                self.update_manifest(complete=complete)
                self._attempt(self._save_manifest)
            self._raise_disk_error()
        finally:
            os.close(self._claim)
            self._claim = None

    def _list_contents(self) -> None:
        most_bytes = _CLOSING_HASH_BYTES if self._live else math.inf
        found = take_inventory(self.folder, self.manifest, self._hashes, most_bytes)
        for name in found.keys() & self._files.keys():  # another program may have saved over it
            found[name]["size"] = self._files[name].size
        self.update_manifest(**{CONTENTS_KEY: self.manifest[CONTENTS_KEY] | found})

    def _follow_files(self) -> None:
        """Lists each table once it is on the disk, so that its loss shows after a crash too."""
        for name, file in self._files.items():
            if not file.saved_bytes:
                continue
            if name not in self.manifest[CONTENTS_KEY]:
                names = [name, *recorded_files(self.folder, self.manifest)]
                listed = dict.fromkeys(names, BEGUN) | self.manifest[CONTENTS_KEY]
                self.update_manifest(**{CONTENTS_KEY: listed})
            growing = self._hashes.setdefault(name, GrowingHash(self.folder / name))
            with suppress(OSError):  # closing tries again
                growing.advance(min(file.saved_bytes, growing.done_bytes + _HASH_STEP_BYTES))

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.close(complete=error is None)

    def raise_failure(self) -> None:
        """Raises what went wrong on the writing thread, unless this is a live writer."""
        if not self._live:
            self._raise_disk_error()
            if self._failure:
                raise self._failure

    def _raise_disk_error(self) -> None:
        if error := self._disk_error:
            raise FreemoVRError(
                f"{self.folder}: writing failed ({error.strerror}). What was written before can "
                f"be read. {_REMEDY}"
            )

    def _own_rows(self, table: Table, rows: Rows) -> Rows:
        """Checks a plugin's table and rows now, while its own code is on the stack."""
        if table not in self._own:
            with self._lock:
                described, entry = self.manifest.get("tables", []), describe_table(table)
                if entry not in described:
                    if any(other["file"].split(".")[0] == table.name for other in described):
                        raise InputError(f"Two tables are named {table.name!r}. Rename one.")
                    self.update_manifest(tables=[*described, entry])
                self._own.add(table)
        rows = [tuple(row) for row in rows]
        for row in rows:
            if len(row) != len(table.columns):
                raise InputError(
                    f"A row of {table.file} has {len(row)} values. Give one for each of its "
                    f"{len(table.columns)} columns."
                )
        return rows

    def _drain(self) -> None:
        closing = False
        while not closing:
            try:
                item = self._pending.get(timeout=FLUSH_INTERVAL_S / 5)
                closing = item is None
            except queue.Empty:
                item = None
            try:
                if item:
                    self._write(*item)
            except Exception as error:  # the other tables go on
                self._failure = self._failure or error
            if item:
                self._pending.task_done()
            if closing or time.monotonic() - self._flushed_s > FLUSH_INTERVAL_S:
                steps = [file.close if closing else file.flush for file in self._files.values()]
                if all([self._attempt(step) for step in (self._save_manifest, *steps)]):  # noqa: C419
                    self._disk_error = None if self._live else self._disk_error
                self._follow_files()
                self._flushed_s = time.monotonic()

    def _write(self, table: Table, rows: Rows) -> None:
        # Only a live writer may need to count them.
        rows = list(rows) if self._live else rows
        try:
            if table.file not in self._files:
                self._files[table.file] = TableFile(self.folder, table)
            file, text = self._files[table.file], table.format(rows, guard=self._guard)
        except (OSError, ValueError, TypeError, OverflowError, zlib.error) as error:
            self.count_lost(table.name, sum(1 for _ in rows))
            raise FreemoVRError(f"{table.file} cannot take its rows ({error}).") from error
        if self._live and file.waiting_bytes > MAX_WAITING_BYTES:
            self.count_lost(table.name, sum(1 for _ in rows))
        else:
            self._attempt(lambda: file.write(text))

    def _save_manifest(self) -> None:
        with self._lock:
            changed, manifest = self._manifest_changed, dict(self.manifest)
            self._manifest_changed = False
        try:
            if changed:
                write_manifest(self.folder, manifest)
        except OSError:
            self._manifest_changed = True
            raise

    def _attempt(self, step: Callable[[], None]) -> bool:
        try:
            step()
        except OSError as error:
            self._disk_error = error
            return False
        return True


def _now() -> str:
    return datetime.now().astimezone().isoformat()


def _claim(folder: Path) -> int | None:
    """Two writers would ruin each other's files. The claim ends with the process."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        raise InputError(f"{folder} is still being recorded. Stop that run first.") from None
    except OSError:
        pass  # some network file systems have no locks
    return descriptor
