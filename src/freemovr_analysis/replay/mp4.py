"""H.264 in the form that slide programs and browsers take."""

from collections.abc import Generator, Iterable
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path

import numpy as np

from freemovr.arrays import Image
from freemovr.errors import SetupError

_OPTIONS = {"crf": "18", "preset": "veryfast", "colorspace": "smpte170m", "color_range": "tv"}
"""The colour space is that in which FFmpeg converts from RGB. Players guess if it is not named."""


def saved_as_mp4(path: Path, pictures: Iterable[Image], fps: float) -> Generator[Image]:
    """Passes the pictures on. The file is whole after the last, and is not made without any."""
    import av

    with ExitStack() as stack:
        stream = None
        for picture in pictures:
            height, width = picture.shape[:2]
            even = np.pad(picture, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
            try:
                if stream is None:
                    index_first = {"movflags": "+faststart"}
                    file = stack.enter_context(av.open(path.absolute(), "w", options=index_first))
                    rate = Fraction(fps).limit_denominator(1001)
                    stream = file.add_stream("libx264", rate, _OPTIONS)
                    codec = stream.codec_context
                    codec.height, codec.width = even.shape[:2]
                    codec.pix_fmt = "yuv420p"
                file.mux(stream.encode(av.VideoFrame.from_ndarray(even, "rgb24")))
            except (av.FFmpegError, ValueError) as error:
                raise SetupError(
                    f"Cannot write {path} ({error}). Check that place, and that PyAV has libx264."
                ) from None
            yield picture
        if stream is not None:
            file.mux(stream.encode())
