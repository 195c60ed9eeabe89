"""Grey and RGB pictures, and videos of them, in the formats that browsers show."""

import base64
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from freemovr.arrays import Floats, Image
from freemovr.errors import InputError, SetupError
from freemovr.plumbing.drafts import write_file, writing

_COLOURS = {"colorspace": "smpte170m", "color_range": "tv"}
"""Those in which FFmpeg converts from RGB. Players guess if they are not named."""
_VP8 = {"crf": "10", "b": "20M", "qmax": "30", "cpu-used": "4"}


def for_monitor(light: Floats) -> Image:
    """From linear light."""
    return (255 * light.clip(0, 1) ** (1 / 2.2) + 0.5).astype(np.uint8)


def encoded(image: Image, suffix: str, jpeg_quality: int | None = None) -> bytes:
    import cv2

    options = [cv2.IMWRITE_JPEG_QUALITY, jpeg_quality] if jpeg_quality else []
    blue_first = image if image.ndim == 2 else image[..., ::-1]
    return cv2.imencode(suffix, blue_first, options)[1].tobytes()


def save_image(path: Path, image: Image) -> None:
    write_file(path, encoded(image, ".png"))


def data_uri(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def write_webm(path: Path, pictures: Iterable[Image], fps: float) -> int:
    """Returns the number of pictures. Without any, it writes no file."""
    return sum(1 for _ in saved_as_video(path, _alike(pictures), fps, "libvpx", _VP8))


def _alike(pictures: Iterable[Image]) -> Iterator[Image]:
    shape = None
    for count, picture in enumerate(map(np.asarray, pictures)):
        shape = shape or (*picture.shape[:2], 3)
        if picture.shape != shape or picture.dtype != np.uint8:
            raise InputError(
                f"Picture {count} of a video is {picture.dtype} {picture.shape}. Give uint8 "
                "arrays of one shape, (height, width, 3)."
            )
        yield picture


def saved_as_video(
    path: Path,
    pictures: Iterable[Image],
    fps: float,
    codec: str,
    options: Mapping[str, str],
    muxing: Mapping[str, str] | None = None,
) -> Generator[Image]:
    """Passes the pictures on. The file is whole after the last, and is not made without any."""
    import av

    if codec not in av.codecs_available:
        raise SetupError(f"Cannot write {path}: PyAV has no {codec}. Install PyAV with pip.")
    file = None
    try:
        for picture in pictures:
            height, width = picture.shape[:2]
            even = np.pad(picture, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
            with writing(path):
                if file is None:
                    file = av.open(path.absolute(), "w", options=dict(muxing or {}))
                    rate = Fraction(fps).limit_denominator(1001)
                    stream: Any = file.add_stream(codec, rate, {**options, **_COLOURS})
                    context = stream.codec_context
                    context.height, context.width = even.shape[:2]
                    context.pix_fmt = "yuv420p"
                file.mux(stream.encode(av.VideoFrame.from_ndarray(even, "rgb24")))
            yield picture
        if file is not None:
            with writing(path):
                file.mux(stream.encode())
                file.close()
    finally:
        if file is not None:
            with suppress(av.FFmpegError):  # the first failure has the cause
                file.close()
