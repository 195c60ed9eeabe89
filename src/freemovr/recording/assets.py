"""The user's own files that a run depended on: plugin source, models, textures and movies."""

import hashlib
import shutil
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from freemovr.tables.log import Log
from freemovr.tables.table import Column, Table

Leaf = TypeVar("Leaf")

COPIES_FOLDER = "files"
MAX_COPY_BYTES = 64 * 2**20
MAX_ALL_COPIES_BYTES = 512 * 2**20

ASSETS = Table(
    "assets.csv",
    "The files that worlds read, and those that the experiment's settings name.",
    (
        Column("path", str, "", "where it was"),
        Column("size", int, "byte", "its length"),
        Column("sha256", str, "", "hash of its content"),
    ),
)


def file_sha256(path: Path) -> str:
    status = path.stat()
    return _sha256(path.absolute(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(4096)
def _sha256(path: Path, *version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_under(path: Path) -> list[Path]:
    """The file itself, or all the files in a folder."""
    return sorted(p for p in path.rglob("*") if p.is_file()) if path.is_dir() else [path]


def with_leaves(data: Any, change: Callable[[Any], Any]) -> Any:
    """A copy of nested mappings and lists, with `change` applied to all that is neither."""
    if isinstance(data, Mapping):
        return {key: with_leaves(value, change) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [with_leaves(value, change) for value in data]
    return change(data)


def leaves_of(data: Any, kind: type[Leaf]) -> list[Leaf]:
    """The texts or paths among some settings: those that may name a file."""
    leaves: list[Any] = []
    with_leaves(data, leaves.append)
    return [leaf for leaf in leaves if isinstance(leaf, kind)]


def log_assets(log: Log, paths: Iterable[Path]) -> None:
    files = [file.resolve() for path in paths for file in files_under(Path(path))]
    if rows := [(str(f), f.stat().st_size, file_sha256(f)) for f in files if f.is_file()]:
        log.add(ASSETS, rows)


def copy_path(recording: Path, original: str | Path) -> Path:
    """Copies mirror the folders that they came from, so that they still find one another."""
    parts = [part for part in Path(original).parts if part.strip("/") not in ("", "..")]
    return recording.joinpath(COPIES_FOLDER, *parts)


def keep_copy(recording: Path, original: Path) -> None:
    copy = copy_path(recording, original)
    if not copy.exists():
        copy.parent.mkdir(parents=True, exist_ok=True)
        try:
            shutil.copyfile(original, copy)
        except OSError:
            copy.unlink(missing_ok=True)  # a part would pass for the whole
            raise
