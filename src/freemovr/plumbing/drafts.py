"""Writes results without harm to older ones, and turns a failure into a message for the user."""

import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from freemovr.errors import InputError


def cache_folder() -> Path:
    """For what can be worked out again."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "freemovr")


def unused_path(path: Path) -> Path:
    """That path if it is free, or else the first of `NAME-2.EXT`, `NAME-3.EXT`, ... that is."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(each for each in itertools.chain([path], numbered) if not each.exists())


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{error.filename or path}: cannot write it ({error.strerror}). Check the path, and "
            "the free space there."
        ) from None


def write_file(path: Path, content: bytes) -> None:
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def require_writable(path: Path, *, replace: bool = False) -> None:
    """Fails now, and not after the work."""
    if path.is_dir() or (path.exists() and not replace):
        raise InputError(f"{path} exists already, and is left as it is. Choose another name.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        (trial := _draft_of(path)).touch()
        trial.unlink()
    except OSError as error:
        raise InputError(
            f"{path}: cannot write there ({error.strerror}). Choose another place."
        ) from None


def _draft_of(path: Path) -> Path:
    return path.with_name(f".draft{os.urandom(4).hex()}{path.suffix}")


@contextmanager
def drafted(path: Path, *, replace: bool = False) -> Iterator[Path]:
    """Yields a path to write, which becomes `path` if all goes well."""
    require_writable(path, replace=replace)
    draft = _draft_of(path)
    try:
        yield draft
        draft.replace(path)
    except OSError as error:
        raise InputError(
            f"{path} was not written ({error}). Check for free space there and in TMPDIR."
        ) from None
    finally:
        if draft.exists():
            draft.unlink()
