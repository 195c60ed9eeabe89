"""Detects in movies or a bag of images, with the numbers that the same frames would get live."""

import heapq
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from flydra_tracker.cameras.movie import is_stamped, timed_images
from flydra_tracker.cameras.pipeline import Pipeline
from flydra_tracker.cameras.source import Grab
from flydra_tracker.sync import FrameNumberer
from flydra_tracker.sync.clocks import Timing
from flydra_tracker.sync.losses import losses
from freemovr.arrays import Image
from freemovr.camera import CameraSystem
from freemovr.errors import InputError, suggestion
from freemovr.formats.bundles import Bundle, measured_rate_hz
from freemovr.formats.cameras import read_cameras
from freemovr.formats.detections import match_names, ros_safe
from freemovr.formats.facing import facing_the_scene
from freemovr.formats.kinds import Kind, kind_of
from freemovr.formats.movies import Movie, find_movies, open_movie
from freemovr.observations import WALL_CLOCK, Detections
from freemovr.recording import MemoryLog
from freemovr.rig.tracking import DetectorSettings

MOVIE_CLOCK = "movie"
"""Seconds since the first frame of movies that hold no times."""
_SAMPLE_FRAMES = 50
_HOLD_FRAMES = 256
_TOGETHER_FRAMES = 0.25

_Grabs = Callable[[Collection[str]], Iterator[tuple[str, Grab]]]
"""The images of the named cameras, in the order of their times."""


class Footage:
    """Has the attributes of a DetectionSource, and is iterated over like one."""

    def __init__(
        self,
        path: Path,
        grabs: _Grabs,
        image_counts: Mapping[str, int],
        *,
        cameras: CameraSystem | None,
        detector: DetectorSettings,
        frame_rate_hz: float | None,
        clock: str,
        mode: str | None,
        notes: Callable[[], list[str]],
    ) -> None:
        self.path, self.clock, self.frame_count = path, clock, max(image_counts.values())
        self.image_counts = dict(image_counts)
        """How many images each filmed camera has. Damaged ones may turn out to be unreadable."""
        names = list(image_counts)
        self.camera_names = cameras.names if cameras else tuple(names)
        self.counts: dict[str, Counter[str]] = {}
        """What became of each camera's images in the last iteration."""
        self._grabs, self._detector, self._source_notes = grabs, detector, notes
        self._log = MemoryLog()
        self._sizes_px = {c.name: (c.width, c.height) for c in cameras or ()}
        self._first: dict[str, list[Timing]] = {name: [] for name in names}
        for name, grab in islice(grabs(names), _SAMPLE_FRAMES * len(names)):
            self._first[name].append(grab.timing)
        times_s = [[t.exposure_s or t.received_s for t in ts] for ts in self._first.values()]
        longest_s = max(times_s, key=len)
        rate_hz = frame_rate_hz or measured_rate_hz(list(enumerate(longest_s)))
        if rate_hz is None:
            raise InputError(f"{path}: too few time stamps to measure a frame rate. Give the rate.")
        self.frame_rate_hz = rate_hz
        self.free_running = mode == "free" if mode else not _fire_together(times_s, rate_hz)
        """Whether the cameras exposed at different times."""
        sample = (bundle.detections for bundle in islice(self, _SAMPLE_FRAMES))
        self.cameras = cameras and facing_the_scene(cameras, sample)

    @property
    def notes(self) -> list[str]:
        """Every image or frame that was left out, and why. Show these after iterating."""
        notes = self._source_notes() + [row["message"] for row in self._log.rows["events"]]
        for name, counts in self.counts.items():
            notes += losses(name, counts)
        return notes

    def images(self, name: str) -> Iterator[Image]:
        """One camera's images as its detector gets them, from the first. Do not change them."""
        if name not in self.image_counts:
            known = suggestion(name, self.image_counts)
            raise InputError(f"{self.path}: there is no movie of camera {name!r}. {known}")
        return (grab.image for _, grab in self._grabs([name]) if grab.image is not None)

    def __iter__(self) -> Iterator[Bundle]:
        self._log = MemoryLog()
        delays_s = dict.fromkeys(self._first, 0.0)
        mode = "free" if self.free_running else "stamps"
        numberer = FrameNumberer(delays_s, self.frame_rate_hz, mode, log=self._log)
        numberer.begin((name, timings[0]) for name, timings in self._first.items() if timings)
        self.counts = numberer.counts
        waiting: dict[int, dict[str, Detections]] = {}
        last = -1
        for image in self._detect(numberer):
            if image.frame <= last:
                self.counts[image.camera]["late"] += 1
                continue
            waiting.setdefault(image.frame, {})[image.camera] = image
            while len(waiting) > _HOLD_FRAMES or len(waiting.get(last + 1, ())) == len(delays_s):
                frame = min(waiting)
                yield self._bundle(waiting.pop(frame), frame - last)
                last = frame
        for frame in sorted(waiting):
            yield self._bundle(waiting[frame], frame - last)
            last = frame

    def _detect(self, numberer: FrameNumberer) -> Iterator[Detections]:
        pipelines: dict[str, Pipeline] = {}
        for name, grab in self._grabs(self.image_counts):
            if name not in pipelines and grab.image is not None:
                size_px = self._sizes_px.get(name, (grab.image.shape[1], grab.image.shape[0]))
                pipelines[name] = Pipeline(
                    name, size_px, self._detector, numberer, self.clock, self._log
                )
            if result := pipelines[name].process(grab):
                yield result[0]

    def _bundle(self, images: dict[str, Detections], step: int) -> Bundle:
        for name, counts in self.counts.items():
            counts["used"] += name in images
            counts["missing"] += step - (name in images)
        return Bundle.of([images[name] for name in self.camera_names if name in images])


def _fire_together(times_s: list[list[float]], rate_hz: float) -> bool:
    """Whether nearly all the stamps lie close to whole periods from the first camera's."""
    leader = max(times_s, key=len)
    gaps = [min(abs(t - other) for other in leader) * rate_hz for ts in times_s for t in ts]
    return sum(abs(gap - round(gap)) > _TOGETHER_FRAMES for gap in gaps) <= 0.02 * len(gaps)


def open_footage(
    paths: Sequence[Path],
    cameras: CameraSystem | None,
    detector: DetectorSettings,
    frame_rate_hz: float | None = None,
    mode: str | None = None,
) -> Footage:
    """Opens one movie a camera, a folder of them, or a bag of images.

    A movie belongs to the camera whose name is in its own. Without `cameras`, a bag's calibration
    or a `calibration.xml` beside the movies is used. Rate and sync mode default to the stamps'.
    """
    path, notes = paths[0], list[str]()
    if len(paths) == 1 and kind_of(path) is Kind.BAG:
        from freemovr.formats.bags import Bag

        bag = Bag(path)
        next(bag.images())  # a bag without any is refused here
        cameras = cameras or bag.cameras()
        topics = list(bag.image_topics)
        names = match_names(topics, cameras.names if cameras else topics, str(path), notes)

        def from_bag(wanted: Collection[str]) -> Iterator[tuple[str, Grab]]:
            for name, exposure_s, recorded_s, image in bag.images():
                if names.get(name) in wanted:
                    yield names[name], Grab(image, Timing(recorded_s, exposure_s))

        return Footage(
            path,
            from_bag,
            dict.fromkeys(names.values(), bag.image_count),
            cameras=cameras,
            detector=detector,
            frame_rate_hz=frame_rate_hz,
            clock=WALL_CLOCK,
            mode=mode,
            notes=notes.copy,
        )

    files = [file for given in paths for file in find_movies(given)]
    if cameras is None and (beside := files[0].parent / "calibration.xml").exists():
        cameras = read_cameras(beside)
    movies = {name: open_movie(file) for name, file in _name_movies(files, cameras, notes).items()}
    stamped = _all_stamped(list(movies.values()))
    rate_hz = frame_rate_hz or (None if stamped else _declared_rate_hz(list(movies.values())))

    def from_movie(name: str) -> Iterator[tuple[str, Grab]]:
        for time_s, image in timed_images(movies[name], rate_hz or float("inf")):
            yield name, Grab(image, Timing(time_s, time_s))

    return Footage(
        path,
        lambda wanted: heapq.merge(*map(from_movie, wanted), key=lambda g: g[1].timing.received_s),
        {name: movie.frame_count for name, movie in movies.items()},
        cameras=cameras,
        detector=detector,
        frame_rate_hz=rate_hz,
        clock=WALL_CLOCK if stamped else MOVIE_CLOCK,
        mode=mode,
        notes=lambda: notes + [note for movie in movies.values() for note in movie.notes],
    )


def _name_movies(
    files: list[Path], cameras: CameraSystem | None, notes: list[str]
) -> dict[str, Path]:
    if cameras and len(cameras) == len(files) == 1:
        return {cameras.names[0]: files[0]}
    named: dict[str, Path] = {}
    for file in files:
        label = file.name if file.is_dir() else file.stem
        found = [
            name
            for name in (cameras.names if cameras else [label])
            if re.search(rf"(?<![a-z\d]){ros_safe(name)}(?![a-z\d])", ros_safe(label), re.I)
        ]
        if not found:
            notes.append(f"Left out {file}: no calibrated camera's name is in its own.")
        elif named.setdefault(name := max(found, key=len), file) != file:
            raise InputError(f"{named[name]} and {file} are both of camera {name!r}. Give one.")
    if not named:
        raise InputError(
            f"{files[0]}: put its camera's name in each movie's name. The calibrated cameras are "
            f"{', '.join(cameras.names if cameras else ())}."
        )
    unfilmed = [name for name in (cameras.names if cameras else ()) if name not in named]
    notes += [f"There is no movie of camera {name!r}." for name in unfilmed]
    return named


def _all_stamped(movies: list[Movie]) -> bool:
    by_kind = {is_stamped(movie): movie.path for movie in movies}
    if len(by_kind) > 1:
        raise InputError(
            f"{by_kind[True]} has time stamps and {by_kind[False]} has none, so their frames "
            "cannot be matched. Give movies of one kind."
        )
    return True in by_kind


def _declared_rate_hz(movies: list[Movie]) -> float:
    rates_hz = {movie.path: movie.frame_rate_hz for movie in movies if movie.frame_rate_hz}
    if not rates_hz:
        raise InputError(f"{movies[0].path}: it holds no times or frame rate. Give the frame rate.")
    if max(rates_hz.values()) > 1.05 * min(rates_hz.values()):
        listed = ", ".join(f"{path} at {rate_hz:g}" for path, rate_hz in rates_hz.items())
        raise InputError(f"The movies' frame rates differ: {listed}. Give the true frame rate.")
    return max(rates_hz.values())
