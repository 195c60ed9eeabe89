"""Finds each camera's movie among the files given, and the clock that they share."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from flydra_tracker.cameras.movie import is_stamped
from freemovr.errors import InputError
from freemovr.formats.detections import ros_safe
from freemovr.formats.movies import Movie, open_movie
from freemovr.formats.movies.image_folder import ImageFolder, image_files, is_image
from freemovr.formats.movies.timeline import subdivisions

_SAME_TIME_S = 0.0011
"""Matroska rounds times to milliseconds."""


def files_by_camera(
    files: list[Path], cameras: Sequence[str], notes: list[str]
) -> dict[str, list[Path]]:
    """One movie or folder for each, or its images. Without `cameras`, each names its own."""
    if len(cameras) == 1 and (len(files) == 1 or all(map(is_image, files))):
        if len(files) == 1 or not any(_camera_in(file, cameras) for file in files):
            return {cameras[0]: files}
    elif cameras and len(files) == 1 and files[0].is_dir():
        inside = image_files(files[0])
        if any(_camera_in(file, cameras) for file in inside) and not _camera_in(files[0], cameras):
            files = inside
    named: dict[str, list[Path]] = {}
    for file in files:
        if (name := _camera_in(file, cameras or [_label(file)])) is None:
            notes.append(f"Left out {file}: no calibrated camera's name is in its own.")
            continue
        own = named.setdefault(name, [])
        if own and own[0] != file and not (is_image(own[0]) and is_image(file)):
            raise InputError(f"{own[0]} and {file} are both of camera {name!r}. Give one.")
        own.append(file)
    if not named:
        raise InputError(
            f"{files[0]}: put its camera's name in each movie's name. The calibrated cameras are "
            f"{', '.join(cameras)}."
        )
    notes += [f"There is no movie of camera {name!r}." for name in cameras if name not in named]
    return {name: list(dict.fromkeys(own)) for name, own in named.items()}


def open_files(files: list[Path], bit_depth: int | None) -> Movie:
    if len(files) == 1:
        return open_movie(files[0], bit_depth=bit_depth)
    return ImageFolder(files[0], bit_depth, files)


def _label(file: Path) -> str:
    return file.name if file.is_dir() else file.stem


def _camera_in(file: Path, cameras: Sequence[str]) -> str | None:
    label = ros_safe(_label(file))
    found = (n for n in cameras if re.search(rf"(?<![a-z\d]){ros_safe(n)}(?![a-z\d])", label, re.I))
    return max(found, key=len, default=None)


def all_stamped(movies: Mapping[str, Movie]) -> bool:
    by_kind = {is_stamped(movie): movie.path for movie in movies.values()}
    if len(by_kind) > 1:
        raise InputError(
            f"{by_kind[True]} has time stamps and {by_kind[False]} has none, so their frames "
            "cannot be matched. Give movies of one kind."
        )
    return True in by_kind


def declared_rates_hz(movies: Mapping[str, Movie]) -> dict[str, float]:
    """Evenly timed movies share one, to be matched frame by frame. The others keep their own."""
    own_hz = {name: movie.frame_rate_hz for name, movie in movies.items() if movie.frame_rate_hz}
    if not own_hz:
        first = next(iter(movies.values())).path
        raise InputError(
            f"{first}: it holds no times or frame rate. Give the frame rate, with --frame-rate."
        )
    uneven_hz = {n: hz for n, hz in own_hz.items() if movies[n].uneven_times_s is not None}
    even_hz = [rate_hz for name, rate_hz in own_hz.items() if name not in uneven_hz]
    if even_hz and max(even_hz) > 1.05 * min(even_hz):
        listed = ", ".join(f"{movies[name].path} at {hz:g}" for name, hz in own_hz.items())
        raise InputError(f"The movies' frame rates differ: {listed}. Give the true frame rate.")
    return dict.fromkeys(movies, max(even_hz or own_hz.values())) | uneven_hz


def steps_per_period(movies: Mapping[str, Movie]) -> int:
    """How many frame numbers a period must span, since the tracker tells time by counting them."""
    return max(
        subdivisions(movie.uneven_times_s, movie.frame_rate_hz)
        if movie.uneven_times_s is not None and movie.frame_rate_hz
        else 1
        for movie in movies.values()
    )


def share_their_times(movies: Mapping[str, Movie]) -> bool:
    """Whether one uneven trigger fired them all. Some may lack a few frames."""
    times_s = [
        movie.uneven_times_s for movie in movies.values() if movie.uneven_times_s is not None
    ]
    if len(times_s) < len(movies):
        return False
    fullest_s = max(times_s, key=len)
    nearest = [np.interp(own_s, fullest_s, np.arange(len(fullest_s))).round() for own_s in times_s]
    return all(
        np.mean(np.abs(fullest_s[index.astype(int)] - own_s) <= _SAME_TIME_S) >= 0.98
        for index, own_s in zip(nearest, times_s, strict=True)
    )
