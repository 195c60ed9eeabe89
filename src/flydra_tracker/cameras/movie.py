"""Movies as cameras."""

import time
from collections.abc import Iterator
from itertools import islice
from math import inf

from flydra_tracker.cameras.playback import Playback
from flydra_tracker.cameras.source import CameraSource, Grab
from flydra_tracker.sync.clocks import Timing
from freemovr.arrays import Image
from freemovr.errors import InputError
from freemovr.formats.movies import Movie


def is_stamped(movie: Movie) -> bool:
    """Whether it holds the true times of its frames. Some programs write 0 for all of them."""
    times_s = [time_s for time_s, _ in islice(movie, 3)]
    if not times_s:
        raise InputError(f"{movie.path}: it holds no frames. Restore it from a copy.")
    rising = len(set(times_s)) > 1 or len(times_s) == 1
    return movie.frame_rate_hz is None and None not in times_s and rising


def timed_images(movie: Movie, frame_rate_hz: float) -> Iterator[tuple[float, Image]]:
    """A movie without stamps starts at 0, and its usual period becomes that of this rate."""
    stamped, time_s = is_stamped(movie), 0.0
    for index, (stored_s, image) in enumerate(movie):
        if stamped:
            time_s = time_s + 1 / frame_rate_hz if stored_s is None else stored_s
        elif movie.frame_rate_hz and stored_s is not None:
            periods = stored_s * movie.frame_rate_hz
            time_s = (round(periods) if movie.uneven_times_s is None else periods) / frame_rate_hz
        else:
            time_s = (movie.slots[index] if movie.slots else index) / frame_rate_hz
        yield time_s, image


class MovieSource(CameraSource):
    """Plays in real time, and never drops a frame for a slow reader."""

    def __init__(self, movie: Movie, frame_rate_hz: float, playback: Playback) -> None:
        self._images, self._playback = timed_images(movie, frame_rate_hz), playback
        self._next: tuple[float, Image] | None = next(self._images)
        self._movie, self._period_s, self._decode_s = movie, 1 / frame_rate_hz, -inf
        playback.first_s = min(playback.first_s, self._next[0])

    def read(self, timeout_s: float) -> Grab | None:
        if self._next is None:
            # Decoding straight away would hold up the other cameras' images of the last frame.
            time.sleep(min(max(self._decode_s - self._playback.now(), 0.0), timeout_s))
            self._next = next(self._images, None)
        if self._next is None:
            raise EOFError(*self._movie.notes)
        due_s = self._playback.due_s(self._next[0])
        early_s = self._playback.early_s(self._next[0])
        time.sleep(min(max(early_s, 0.0), timeout_s))
        if early_s > timeout_s:
            return None
        image, self._next, self._decode_s = self._next[1], None, due_s + self._period_s / 3
        return Grab(image, Timing(self._playback.now(), due_s))

    def close(self) -> None:
        self._images, self._next = iter(()), None
