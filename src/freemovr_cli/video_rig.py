"""A rig file round one overhead video, so that it can be tracked with no calibration."""

import json
import math
from itertools import islice
from pathlib import Path
from string import Template

import numpy as np

from freemovr.errors import InputError
from freemovr.formats import open_movie
from freemovr.formats.movies.timeline import usual_rate_hz

_TEMPLATE = Path(__file__).parent / "data/templates/video/rig.yaml.in"
_WIDTHS_M = 0.002, 10.0
_TIMED_FRAMES = 200
_PIXEL_MM = 0.005
_HEIGHT_IN_WIDTHS = 2
"""On a plane, any height of the camera gives the same tracks."""


def video_rig(name: str, video: Path, width_m: float, species: str, rate_hz: float | None) -> str:
    """`width_m` is what the picture spans from left to right, where the animals are."""
    if not _WIDTHS_M[0] <= width_m <= _WIDTHS_M[1]:
        raise InputError(
            f"--width-m is in metres, from {_WIDTHS_M[0]:g} to {_WIDTHS_M[1]:g}, not {width_m:g}. "
            "For 35 mm, give 0.035."
        )
    movie, times_s, shape = open_movie(video), list[float](), None
    for time_s, image in islice(movie, 1 if rate_hz or movie.frame_rate_hz else _TIMED_FRAMES):
        shape = image.shape
        if time_s is not None:
            times_s.append(time_s)
    if shape is None:
        raise InputError(f"{video} has no image that can be read. Give another video.")
    rate_hz = rate_hz or movie.frame_rate_hz or usual_rate_hz(np.array(times_s))
    if not rate_hz:
        raise InputError(f"{video} does not say how fast it was filmed. Give --frame-rate.")
    rows, columns = shape
    x_m, y_m = width_m / 2, width_m / 2 * rows / columns
    radius_m = 1.05 * math.hypot(x_m, y_m)
    numbers = {
        "x_m": x_m,
        "y_m": y_m,
        "above_m": _HEIGHT_IN_WIDTHS * width_m,
        "lens_mm": _HEIGHT_IN_WIDTHS * columns * _PIXEL_MM,
        "radius_m": radius_m,
        "lamp_m": 1.5 * radius_m,
        "rate_hz": rate_hz,
    }
    return Template(_TEMPLATE.read_text()).substitute(
        {key: np.format_float_positional(value, 7, trim="-") for key, value in numbers.items()},
        name=json.dumps(name, ensure_ascii=False),
        path=json.dumps(str(video.absolute()), ensure_ascii=False),
        species=species,
        columns=columns,
        rows=rows,
    )
