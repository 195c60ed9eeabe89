"""H.264 in the form that slide programs and browsers take."""

from collections.abc import Generator, Iterable
from pathlib import Path

from freemovr.arrays import Image
from freemovr.formats.pictures import saved_as_video

_OPTIONS = {"crf": "18", "preset": "veryfast"}
_INDEX_FIRST = {"movflags": "+faststart"}


def saved_as_mp4(path: Path, pictures: Iterable[Image], fps: float) -> Generator[Image]:
    """Passes the pictures on."""
    return saved_as_video(path, pictures, fps, "libx264", _OPTIONS, _INDEX_FIRST)
