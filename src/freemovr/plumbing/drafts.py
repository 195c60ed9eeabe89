"""Writes results without harm to older ones, and turns a failure into a message for the user."""

import itertools
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from freemovr.errors import FreemoVRError, InputError, WriteError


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
        raise WriteError(
            f"{path}: cannot write it ({cause(error)}). Check the path, and the free space there "
            "and in TMPDIR."
        ) from None


def cause(error: OSError) -> str:
    """In one line, whichever library raised it."""
    if error.errno and error.errno > 0:
        return os.strerror(error.errno)
    if isinstance(error, shutil.Error) and isinstance(error.args[0], list):
        return error.args[0][0][2]
    return " ".join(str(error).split())


def write_file(path: Path, content: bytes) -> None:
    """An older file stays until the new one is whole."""
    with drafted(path, replace=True) as draft:
        draft.write_bytes(content)


@contextmanager
def filling(folder: Path) -> Iterator[None]:
    """Makes the folder. If writing fails, a new or empty one is left as it was, for another try."""
    with writing(folder):
        existed = folder.exists()
        unused = not (existed and any(folder.iterdir()))
        folder.mkdir(parents=True, exist_ok=True)
        try:
            yield
        except (OSError, FreemoVRError):
            if unused:
                empty(folder)
            if not existed:
                folder.rmdir()
            raise


def empty(folder: Path) -> None:
    for path in list(folder.iterdir()):
        (shutil.rmtree if path.is_dir() and not path.is_symlink() else Path.unlink)(path)


def require_writable(path: Path, *, replace: bool = False) -> None:
    """Fails now, and not after the work."""
    if path.exists() and not (replace and path.is_file()):
        raise InputError(f"{path} exists already, and is left as it is. Choose another name.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        (trial := _draft_of(path)).touch()
        trial.unlink()
    except OSError as error:
        raise WriteError(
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
        with writing(path):
            yield draft
            draft.replace(path)
    except InputError as error:  # the user never sees the draft
        error.args = (str(error).replace(str(draft), str(path)),)
        raise
    finally:
        if draft.exists():
            draft.unlink()
