"""Writes videos whose times and stored levels are exactly those given."""

from fractions import Fraction

import av
import numpy as np


def write_timed_video(
    path, images, times_s, codec="libx264", kind="yuv420p", *, rate_hz=50, tags=None, **options
):
    """A grey image goes into the luma plane unchanged. `options` are the encoder's."""
    tick_s = Fraction(1, rate_hz) if path.suffix == ".avi" else Fraction(1, 60_000)
    muxing = {"movflags": "faststart"} if path.suffix == ".mp4" else {}
    with av.open(str(path), "w", container_options=muxing) as container:
        stream = container.add_stream(codec, rate_hz, options=options, time_base=tick_s)
        encoder = stream.codec_context
        encoder.height, encoder.width = images[0].shape[:2]
        encoder.pix_fmt, encoder.thread_count = kind, 1
        for name, value in (tags or {}).items():
            setattr(encoder, name, value)
        for image, time_s in zip(images, times_s, strict=True):
            frame = _frame(image, kind)
            frame.pts, frame.time_base = round(time_s / tick_s), tick_s
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def _frame(image, kind):
    if image.ndim == 3:
        rgb = "rgb24" if image.dtype == np.uint8 else "rgb48le"
        return av.VideoFrame.from_ndarray(image, rgb).reformat(format=kind)
    height, width = image.shape
    frame = av.VideoFrame(width, height, kind)
    for index, plane in enumerate(frame.planes):
        neutral = 2 ** (frame.format.components[0].bits - 1)
        rows = np.full((plane.height, plane.line_size // image.itemsize), neutral, image.dtype)
        if index == 0:
            rows[:, :width] = image
        plane.update(rows)
    return frame


def packet_spans(path):
    """Where each packet starts in the file, and its size."""
    with av.open(str(path)) as container:
        return [(packet.pos, packet.size) for packet in container.demux() if packet.size]
