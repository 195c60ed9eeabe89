"""Tells what a file is from its content, so that a renamed file still opens."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto
from pathlib import Path

from freemovr.errors import InputError


class Kind(Enum):
    BRAID = auto()
    """A .braidz, a .braid folder, or one of our recordings."""
    FLYDRA = auto()
    BAG = auto()
    """A file of ROS 1, or a file or folder of ROS 2."""
    FOLDER = auto()
    OTHER = auto()


ROS1_BAG = b"#ROSBAG"
_ROS2_STORE = re.compile(r"\.(db3|mcap)(-wal|-shm|\.zstd)?$")
_SIGNATURES = {
    b"BRAIDZ": Kind.BRAID,
    b"PK\x03\x04": Kind.BRAID,
    b"\x89HDF\r\n\x1a\n": Kind.FLYDRA,
    **dict.fromkeys((ROS1_BAG, b"\x89MCAP0", b"SQLite format 3"), Kind.BAG),
}
_BRAID_FILES = ("cam_info.csv", "data2d_distorted.csv", "kalman_estimates.csv", "braid_metadata")


def kind_of(path: Path) -> Kind:
    if not path.is_dir():
        start = signature(path)
        return next((k for mark, k in _SIGNATURES.items() if start.startswith(mark)), Kind.OTHER)
    with _readable(path):
        names = [entry.name for entry in path.iterdir()]
    if any(name.startswith(_BRAID_FILES) for name in names):
        return Kind.BRAID
    stores = [name for name in names if _ROS2_STORE.search(name)]
    # A recorder that was killed leaves no metadata.
    return Kind.BAG if stores and ("metadata.yaml" in names or stores == names) else Kind.FOLDER


def signature(path: Path) -> bytes:
    with _readable(path), path.open("rb") as file:
        return file.read(16)


@contextmanager
def _readable(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot read it ({error.strerror}). Check the path.") from None
