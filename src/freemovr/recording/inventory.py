"""The manifest's list of a recording's files, and how they are checked against it.

An entry with a hash is the whole file. One without gives the least that the file must hold.
"""

import hashlib
import json
import os
import zlib
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from freemovr.errors import InputError
from freemovr.formats.manifest import CONTENTS_KEY, MANIFEST_FILE
from freemovr.plumbing.drafts import cache_folder, write_file
from freemovr.recording.assets import COPIES_FOLDER, file_sha256
from freemovr.recording.braid_files import METADATA_FILE
from freemovr.recording.catalogue import catalogue_with, own_tables
from freemovr.tables import braid_tables
from freemovr.tables.loop_tables import WORLD_STATES
from freemovr.tables.rows import ends_after_flush, whole_rows, written_bytes
from freemovr.tables.tracking_tables import SMOOTHED
from freemovr.tables.trial_tables import MEASURES, TRIAL_STARTS, TRIALS
from freemovr.tables.video_tables import VIDEO_FOLDER

Entry = dict[str, Any]
MISSING, CUT, CHANGED = "is missing", "has lost its end", "has changed since it was recorded"
CUT_OR_SAVED = f"{CUT}, or a spreadsheet has saved it"
BEGUN: Entry = {"size": 0}
_COPIES = ("rig/**/*", f"{COPIES_FOLDER}/**/*", "live/*")
_BULKY = (f"{VIDEO_FOLDER}/*", "*.bag")
_REMEMBERED_BYTES = 2**22
_READ_BYTES = 2**20


def recorded_files(folder: Path, manifest: Mapping[str, Any]) -> list[str]:
    """Those that are there, less video, bags, and whatever was made or put there later."""
    tables = catalogue_with(own_tables(manifest, folder / MANIFEST_FILE)).values()
    own = [table.file for table in tables if table != SMOOTHED]
    return _files(folder, (*own, "calibration.xml", METADATA_FILE, *_COPIES))


def bulky_sizes(folder: Path) -> dict[str, Entry]:
    """Of the video and bags, which are not worth hashing."""
    return {name: {"size": (folder / name).stat().st_size} for name in _files(folder, _BULKY)}


def _files(folder: Path, patterns: Iterable[str]) -> list[str]:
    paths = (path for pattern in patterns for path in folder.glob(pattern))
    names = (path.relative_to(folder) for path in paths if path.is_file())
    return sorted(str(n) for n in names if n.name[0] != "." and "__pycache__" not in n.parts)


def known_sha256(path: Path) -> str | None:
    """None for a missing file. A large one is read only once, until it is touched."""
    try:
        status = path.stat()
        if status.st_size < _REMEMBERED_BYTES:
            return file_sha256(path)
        stamp = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        memo = cache_folder() / "hashes" / path_key(path)
        with suppress(OSError, ValueError):
            *then, sha256 = json.loads(memo.read_bytes())
            if then == stamp:
                return sha256
        sha256 = file_sha256(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise InputError(f"{path}: cannot read it ({error.strerror}). Check it.") from None
    with suppress(InputError):  # it costs only time
        write_file(memo, json.dumps([*stamp, sha256]).encode())
    return sha256


def path_key(path: Path) -> str:
    """A name for what the cache keeps about a path."""
    return hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:32]


class GrowingHash:
    """Follows a file as it is written, so that closing a night's recording takes no longer."""

    def __init__(self, path: Path) -> None:
        self._path, self._hash, self.done_bytes = path, hashlib.sha256(), 0

    def advance(self, end: int) -> None:
        """Nothing before `end` may change any more."""
        with self._path.open("rb") as file:
            file.seek(self.done_bytes)
            while data := file.read(min(end - self.done_bytes, _READ_BYTES)):
                self._hash.update(data)
                self.done_bytes += len(data)

    def entry(self, most_bytes: float) -> Entry:
        """Without the hash, if that would mean reading more than so much."""
        size = self._path.stat().st_size
        if not 0 <= size - self.done_bytes <= most_bytes:
            return {"size": size}
        self.advance(size)
        return {"size": size, "sha256": self._hash.hexdigest()}


def take_inventory(
    folder: Path,
    manifest: Mapping[str, Any],
    begun: Mapping[str, GrowingHash] | None = None,
    most_bytes: float = float("inf"),
) -> dict[str, Entry]:
    hashes = {name: GrowingHash(folder / name) for name in recorded_files(folder, manifest)}
    hashes |= {name: own for name, own in (begun or {}).items() if (folder / name).exists()}
    return {name: own.entry(most_bytes) for name, own in hashes.items()} | bulky_sizes(folder)


def expected_files(folder: Path, manifest: Mapping[str, Any]) -> dict[str, Entry]:
    """For a recording from before the list, those that it has and those that it must have had."""
    if CONTENTS_KEY in manifest:
        return manifest[CONTENTS_KEY]
    names = {*recorded_files(folder, manifest), "calibration.xml"}
    tables = (braid_tables.DETECTIONS, braid_tables.ESTIMATES, braid_tables.ASSOCIATIONS)
    names |= {table.file for table in (*tables, braid_tables.CAM_INFO)}
    if MEASURES.file in names or (manifest["complete"] and TRIAL_STARTS.file in names):
        names.add(TRIALS.file)
    if TRIALS.file in names:
        names |= {TRIAL_STARTS.file, WORLD_STATES.file}
    if "plan" in manifest and METADATA_FILE in names:  # `live/` has neither that nor a rig
        names.add("rig/rig.yaml")
    return dict.fromkeys(sorted(names), BEGUN)


def fault_of(folder: Path, name: str, entry: Entry, closed_tables: Collection[str]) -> str:
    """Nothing, if it is sound. `closed_tables` are the files that must end in a row."""
    path = folder / name
    if path.suffix == ".bag" and "sha256" not in entry:
        return ""  # no result comes from it, and labs pack it or leave it behind
    if not path.is_file():
        return "" if name.startswith(f"{VIDEO_FOLDER}/") else MISSING  # its reader says where
    if (size := path.stat().st_size) < entry["size"]:
        return CUT_OR_SAVED if path.suffix == ".csv" and _ends_whole(path) else CUT
    if "sha256" in entry:
        return "" if size == entry["size"] and known_sha256(path) == entry["sha256"] else CHANGED
    return CUT if name in closed_tables and not _ends_whole(path) else ""


def _ends_whole(path: Path) -> bool:
    """Any worse damage is for whoever reads the table to word."""
    with suppress(OSError, ValueError, zlib.error), path.open("rb") as file:
        size = written_bytes(file)
        if path.suffix != ".gz":
            return size > 0 and os.pread(file.fileno(), 1, size - 1) == b"\n"
        if not ends_after_flush(file, size):
            blocks = whole_rows(file, compressed=True, size=size)
            try:
                while True:
                    next(blocks)
            except StopIteration as end:
                return end.value
    return True
