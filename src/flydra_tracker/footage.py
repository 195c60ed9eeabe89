"""Detects in movies or a bag of images, with the numbers that the same frames would get live."""

import heapq
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from math import inf
from pathlib import Path
from typing import NamedTuple

from flydra_tracker.cameras import movie_set
from flydra_tracker.cameras.crop import Pair, uncropped
from flydra_tracker.cameras.movie import timed_images
from flydra_tracker.cameras.source import Grab
from flydra_tracker.finding import make_detectors
from flydra_tracker.loop import FrameLoop, LoopResult
from flydra_tracker.options import InputOptions
from flydra_tracker.sync import FrameNumberer
from flydra_tracker.sync.clocks import Timing
from flydra_tracker.sync.losses import losses
from freemovr.arrays import Image
from freemovr.errors import InputError, suggestion
from freemovr.formats.bundles import Bundle, measured_rate_hz
from freemovr.formats.cameras import read_cameras
from freemovr.formats.depth import Depth
from freemovr.formats.detections import match_names
from freemovr.formats.facing import facing_the_scene
from freemovr.formats.frame_block import FrameBlock
from freemovr.formats.image_topics import topics_by_camera
from freemovr.formats.kinds import Kind, kind_of
from freemovr.formats.movies import find_movies
from freemovr.geometry.camera import CameraSystem
from freemovr.observations import WALL_CLOCK
from freemovr.recording import MemoryLog
from freemovr.rig.cameras import ANY_CAMERA, CameraSettings
from freemovr.tables.video_tables import VIDEO_DROPS
from freemovr.video.reader import SavedVideo, has_its_table, saved_video

MOVIE_CLOCK = "movie"
"""Seconds since the first frame of movies that hold no times."""
_SAMPLE_FRAMES = 50
_BLOCK_FRAMES = 100
_HOLD_FRAMES = 256
_TOGETHER_FRAMES = 0.25
_NO_VIDEO = (
    "A run saves it only with --video. To track the stored blobs, give the recording itself."
)

_Grabs = Callable[[Collection[str]], Iterator[tuple[str, Grab]]]
"""The images of the named cameras, in the order of their times."""


class Filmed(NamedTuple):
    """What is known of one camera's images before they are read."""

    image_count: int
    depth: Depth
    stored_offset_px: Pair | None = None


class Footage:
    """Has the attributes of a DetectionSource, and is iterated over like one."""

    keypoint_names: tuple[str, ...] = ()

    def __init__(
        self,
        path: Path,
        grabs: _Grabs,
        filmed: Mapping[str, Filmed],
        options: InputOptions,
        clock: str,
        notes: Callable[[], list[str]],
        steps_per_period: int = 1,
        *,
        numbered: bool = False,
    ) -> None:
        """Unevenly timed images get frame numbers that are `steps_per_period` times as dense.

        If they are `numbered`, their counters are their frames, and gaps may be on purpose.
        """
        self._numbered = numbered
        cameras, mode = options.cameras, options.mode
        self.path, self.clock, names = path, clock, list(filmed)
        self.image_counts = {name: each.image_count for name, each in filmed.items()}
        """How many images each filmed camera has. Damaged ones may turn out to be unreadable."""
        self.frame_count = max(self.image_counts.values()) * steps_per_period
        self.camera_names = cameras.names if cameras else tuple(names)
        self.counts: dict[str, Counter[str]] = {}
        """What became of each camera's images in the last iteration."""
        self._raw_grabs, self._options, self._source_notes = grabs, options, notes
        self._filmed, self.steps_per_period, self._own_notes = filmed, steps_per_period, list[str]()
        self._offsets_px = {name: options.device(name).offset_px for name in names}
        self._log = MemoryLog()
        self._sizes_px = {c.name: c.size_px for c in cameras or ()}
        self._first: dict[str, list[Timing]] = {name: [] for name in names}
        for name, grab in islice(grabs(names), _SAMPLE_FRAMES * len(names)):
            if not self._first[name] and grab.image is not None:
                self._settle_offset(name, grab.image)
            self._first[name].append(grab.timing)
        times_s = [[t.exposure_s or t.received_s for t in ts] for ts in self._first.values()]
        longest_s = max(times_s, key=len)
        rate_hz = options.frame_rate_hz or measured_rate_hz(list(enumerate(longest_s)))
        if rate_hz is None:
            raise InputError(f"{path}: too few time stamps to measure a frame rate. Give the rate.")
        self.free_running = mode == "free" if mode else not _fire_together(times_s, rate_hz)
        """Whether the cameras exposed at different times."""
        self.frame_rate_hz = rate_hz * steps_per_period
        if steps_per_period > 1:
            self._own_notes.append(
                f"{path}: the images came at uneven times, usually {rate_hz:.4g} a second. Frame "
                f"numbers count {self.frame_rate_hz:.4g} a second, so most frames have no image."
            )
        sample = (bundle.detections for bundle in islice(self, _SAMPLE_FRAMES))
        self.cameras = cameras and facing_the_scene(cameras, sample)

    def _settle_offset(self, name: str, image: Image) -> None:
        """One that the user gave comes before the file's own."""
        given_px, stored_px = self._offsets_px[name], self._filmed[name].stored_offset_px
        if name not in self._sizes_px or image.shape[::-1] == self._sizes_px[name]:
            self._offsets_px[name] = None
            if any(given_px or ()):
                self._own_notes.append(
                    f"The images of camera {name!r} are no crop, so its offset was not used."
                )
        elif stored_px and not given_px:
            self._offsets_px[name] = stored_px
            self._own_notes.append(
                f"The images of camera {name!r} were placed at {stored_px[0]}, {stored_px[1]}, as "
                "their file says. If the calibrated image was itself a crop, give another --offset."
            )
        if name in self._sizes_px:  # a misfit is refused now, before any recording is begun
            uncropped(name, image, self._sizes_px[name], self._offsets_px[name])

    @property
    def image_settings(self) -> dict[str, dict[str, object]]:
        """How each camera's images were read, to be kept with the tracks."""
        return {
            name: {"offset_px": self._offsets_px[name], "bit_depth": each.depth.bits}
            for name, each in self._filmed.items()
        }

    def _grabs(self, names: Collection[str]) -> Iterator[tuple[str, Grab]]:
        for name, grab in self._raw_grabs(names):
            if grab.image is not None and (size_px := self._sizes_px.get(name)):
                image = uncropped(name, grab.image, size_px, self._offsets_px.get(name))
                yield name, grab._replace(image=image)
            else:
                yield name, grab

    @property
    def movie_notes(self) -> list[str]:
        """What is amiss with the files, whatever is detected in them."""
        return self._source_notes() + self._own_notes

    @property
    def notes(self) -> list[str]:
        """Every image or frame that was left out, and why. Show these after iterating."""
        events = [row["message"] for row in self._log.rows["events"]]
        notes = self.movie_notes + events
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
        self._log, rate_hz = MemoryLog(), self.frame_rate_hz
        names = [name for name in self.camera_names if name in self._first]
        mode = "given" if self._numbered else "free" if self.free_running else "stamps"
        even = self.steps_per_period == 1 and not self._numbered
        log = self._log if even else None  # it would warn of the frames between images
        numberer = FrameNumberer(dict.fromkeys(names, 0.0), rate_hz, mode, log=log)
        numberer.begin((name, timings[0]) for name, timings in self._first.items() if timings)
        sizes_px = {name: self.size_px(name) for name in names}
        detectors = make_detectors(self._options.detector, sizes_px, self._options.plugins)
        wait_s = _HOLD_FRAMES / rate_hz
        loop = FrameLoop(
            numberer, detectors, self.clock, self._log, max_wait_s=wait_s, patient=True
        )
        frames = last = 0
        for outcome in _outcomes(loop, self._grabs(names)):
            if outcome.framed:
                frames, last = frames + 1, outcome.bundle.frame
                yield outcome.bundle
        self.counts = loop.counts
        for counts in self.counts.values():  # also the frames that no camera has
            counts["missing"] += last + 1 - frames if frames and even else 0

    def blocks(self) -> Iterator[FrameBlock]:
        """The same frames, many at a time."""
        frames = iter(self)
        while bundles := list(islice(frames, _BLOCK_FRAMES)):
            yield FrameBlock.of_bundles(self.camera_names, self.clock, bundles)

    def size_px(self, name: str) -> Pair:
        shapes = (image.shape[::-1] for image in self.images(name))
        return self._sizes_px.get(name) or next(shapes, (1, 1))


def _outcomes(loop: FrameLoop, grabs: Iterator[tuple[str, Grab]]) -> Iterator[LoopResult]:
    for name, grab in grabs:
        loop.put(name, grab)
        yield from loop.take()
    loop.close()
    yield from loop.take()


def _fire_together(times_s: list[list[float]], rate_hz: float) -> bool:
    """Whether nearly all the stamps lie close to whole periods from the first camera's."""
    leader = max(times_s, key=len)
    gaps = [min(abs(t - other) for other in leader) * rate_hz for ts in times_s for t in ts]
    return sum(abs(gap - round(gap)) > _TOGETHER_FRAMES for gap in gaps) <= 0.02 * len(gaps)


def open_footage(paths: Sequence[Path], options: InputOptions) -> Footage:
    """Opens one movie a camera, a folder of them, a bag of images, or a recording's video.

    A movie belongs to the camera whose name is in its own. Without cameras, a bag's calibration
    or a `calibration.xml` beside the movies is used. Rate and sync mode default to the stamps'.
    """
    if video := saved_video(paths):
        return _open_saved(video, options)
    is_bag = len(paths) == 1 and kind_of(paths[0]) is Kind.BAG
    return _open_bag(paths[0], options) if is_bag else _open_movies(paths, options)


def _open_saved(video: SavedVideo, options: InputOptions) -> Footage:
    recording, notes = video.recording, list[str]()
    cameras, drops = options.cameras or recording.cameras, recording[VIDEO_DROPS]
    if not video.files:
        raise InputError(f"{video.folder}: there is no video. {' '.join(video.notes) or _NO_VIDEO}")
    names = match_names(list(video.files), cameras.names, str(video.folder), notes)
    unfilmed = [name for name in cameras.names if name not in names.values()]
    notes += [f"There is no video of camera {name!r}." for name in unfilmed]
    if len(drops):
        notes.append(f"The video lacks {drops.images.sum():,} images that the rig had to drop.")
    if recording.rig and recording.rig.video.selective:
        notes.append(
            f"Only {recording.rig.video.save} were saved. Backgrounds and tracks begin afresh in "
            "the video, so the tracks differ from the live ones."
        )

    def from_files(own: str) -> Iterator[tuple[str, Grab]]:
        for frame, exposure_s, received_s, ((_, _, image), *others) in video.images(own):
            if others or image.shape[::-1] != recording.cameras[own].size_px:
                raise InputError(
                    f"{video.folder} holds crops, round what was found live, and no background to "
                    f"find anything else against. Track the blobs themselves: {recording.folder}."
                )
            yield names[own], Grab(image, Timing(received_s, exposure_s, counter=frame))

    def grabs(wanted: Collection[str]) -> Iterator[tuple[str, Grab]]:
        return _in_order(from_files(own) for own, name in names.items() if name in wanted)

    rate_hz = options.frame_rate_hz or recording.manifest["frame_rate_hz"]
    return Footage(
        video.folder,
        grabs,
        {name: Filmed(video.count(own), Depth(own, 8)) for own, name in names.items()},
        # The images were saved as the detector got them, so the rig's offsets no longer apply.
        replace(options, cameras=cameras, frame_rate_hz=rate_hz, devices={}),
        clock=recording.manifest["clock"],
        notes=lambda: notes + video.notes,
        numbered=True,
    )


def _in_order(each: Iterable[Iterator[tuple[str, Grab]]]) -> Iterator[tuple[str, Grab]]:
    return heapq.merge(*each, key=lambda named: named[1].timing.received_s)


def _open_bag(path: Path, options: InputOptions) -> Footage:
    from freemovr.formats.bags import Bag

    bag = Bag(path)
    notes = bag.notes
    if not any(bag.image_counts.values()):
        next(bag.images({}))  # which refuses it
    cameras = options.cameras or bag.cameras()
    _check_names(options.devices, cameras)
    calibrated = cameras.names if cameras else ()
    stated = {n: d.topic for n, d in options.devices.items() if d.topic}
    stated = {n: topic for n, topic in stated.items() if n in calibrated or not cameras}
    topics = topics_by_camera(bag.image_counts, calibrated, stated, str(path), notes)
    names = {topic: name for name, topic in topics.items()}
    depths = {topic: bag.depth(topic, options.device(n).bit_depth) for topic, n in names.items()}

    def grabs(wanted: Collection[str]) -> Iterator[tuple[str, Grab]]:
        chosen = {topic: depth for topic, depth in depths.items() if names[topic] in wanted}
        for topic, exposure_s, recorded_s, image in bag.images(chosen):
            yield names[topic], Grab(image, Timing(recorded_s, exposure_s))

    return Footage(
        path,
        grabs,
        {name: Filmed(bag.image_counts[topic], depths[topic]) for topic, name in names.items()},
        replace(options, cameras=cameras),
        clock=WALL_CLOCK,
        notes=lambda: notes + [note for depth in depths.values() for note in depth.notes],
    )


def _open_movies(paths: Sequence[Path], options: InputOptions) -> Footage:
    path, cameras, mode, notes = paths[0], options.cameras, options.mode, list[str]()
    files = [file for given in paths for file in find_movies(given)]
    if strayed := next(filter(has_its_table, files), None):
        notes.append(
            f"{strayed} is a recording's video, away from its recording. Its table was not used: "
            "frames and times count from each file's first picture, so cameras may be out of "
            "step. Put the files back in RECORDING/video, or make that a link to their folder."
        )
    # A folder that holds only TIFFs is itself the one movie found.
    places = (files[0].parent, files[0])
    if cameras is None and (beside := [c for p in places if (c := p / "calibration.xml").exists()]):
        cameras = read_cameras(beside[0])
    _check_names(options.devices, cameras)
    named = movie_set.files_by_camera(files, cameras.names if cameras else (), notes)
    movies = {n: movie_set.open_files(named[n], options.device(n).bit_depth) for n in named}
    stamped = movie_set.all_stamped(movies)
    rates_hz = dict.fromkeys(movies, options.frame_rate_hz) if options.frame_rate_hz else {}
    rates_hz = rates_hz or ({} if stamped else movie_set.declared_rates_hz(movies))
    steps = movie_set.steps_per_period(movies)
    if steps > 1 and not movie_set.share_their_times(movies):
        # Their images must meet in frames. Free-running cameras are numbered without drift.
        steps, mode = 1, "free"
        notes.append(
            f"{path}: each camera's images came at uneven times of their own. They were put in the "
            "nearest frames, so velocities are noisy. Fire the cameras together."
        )

    def from_movie(name: str) -> Iterator[tuple[str, Grab]]:
        for time_s, image in timed_images(movies[name], rates_hz.get(name, inf)):
            yield name, Grab(image, Timing(time_s, time_s))

    fastest_hz = max(rates_hz.values(), default=None)
    return Footage(
        path,
        lambda wanted: _in_order(map(from_movie, wanted)),
        {name: Filmed(m.frame_count, m.depth, m.offset_px) for name, m in movies.items()},
        replace(options, cameras=cameras, frame_rate_hz=fastest_hz, mode=mode),
        clock=WALL_CLOCK if stamped else MOVIE_CLOCK,
        notes=lambda: notes + [note for movie in movies.values() for note in movie.notes],
        steps_per_period=steps,
    )


def _check_names(devices: Mapping[str, CameraSettings], cameras: CameraSystem | None) -> None:
    for name, device in devices.items():
        if cameras and device.offset_px and name not in (ANY_CAMERA, *cameras.names):
            known = suggestion(name, cameras.names)
            raise InputError(f"An offset is given for {name!r}, which is no camera. {known}")
