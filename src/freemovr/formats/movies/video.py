"""MP4, AVI and the other videos that FFmpeg decodes, through PyAV.

An AVI holds only the times of decoding, so with B-frames a gap may be placed a few frames off.
"""

from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from freemovr.errors import InputError
from freemovr.formats.depth import sample_of
from freemovr.formats.movies.base import Movie
from freemovr.formats.movies.luma import Luma
from freemovr.formats.movies.timeline import even_rate_hz, usual_rate_hz
from freemovr.formats.pixels import require_sensible_size

_BARE_STREAMS = ("h264", "hevc", "mjpeg", "jpeg_pipe")
"""They hold no times, and FFmpeg makes up 25 frames a second."""
# Playlists can name other files and URLs, so only true containers reach the decoder.
_CONTAINERS = ("mov", "avi", "matroska", "mpegts", "asf", *_BARE_STREAMS)
_MOST_REORDERED = 32


class VideoMovie(Movie):
    """Opening reads the times of all packets, without decoding any."""

    def __init__(self, path: Path, bit_depth: int | None = None) -> None:
        super().__init__(path, bit_depth)
        self._times_s: list[float] = []
        self._reordered = 0
        """How far a frame may be shown before its stamp says, where stamps follow the packets."""
        with self._container() as container:
            stream = container.streams.video[0]
            decoder = stream.codec_context
            stamps, self._keys, end_s = self._survey(container)
            self.frame_count = len(stamps)
            if not self.frame_count:
                raise InputError(f"{path}: it holds no frames. Restore it from a copy.")
            require_sensible_size(decoder.width, decoder.height, str(path))
            self._places = np.arange(self.frame_count)
            """Of each packet, among the frames as they are shown."""
            if container.format.name not in _BARE_STREAMS:
                self._read_times(stream, np.array(stamps, float))
            if (np.diff(self._places) == 1).all():
                self._reordered = decoder.reorder_depth
            self._check_length(container, end_s)

    @contextmanager
    def _container(self) -> Iterator[InputContainer]:
        options = {"format_whitelist": ",".join(_CONTAINERS), "fflags": "-genpts"}
        with self._open():  # for its message, if the file cannot be read
            pass
        try:
            container = av.open(str(self.path.absolute()), "r", container_options=options)
        except av.FFmpegError:
            raise InputError(
                f"{self.path}: not a movie that we can read. Give an MP4, AVI, MKV, .fmf, .ufmf or "
                "a folder of images. An MP4 whose recording was cut off cannot be opened."
            ) from None
        with container:
            if not (container.streams.video and container.streams.video[0].codec_context):
                raise InputError(f"{self.path}: it holds no video that we can decode. Convert it.")
            yield container

    def _packets(self, container: InputContainer, *, video_only: bool) -> Iterator[av.Packet]:
        """The whole packets, up to any damage that stops the reading."""
        try:
            for packet in container.demux(video=0) if video_only else container.demux():
                if packet.size and not packet.is_corrupt:
                    yield packet
        except av.FFmpegError as error:
            self._note(f"{self.path} cannot be read to its end ({error.strerror}).")

    def _survey(self, container: InputContainer) -> tuple[list[int | None], list[int], float]:
        """The video packets' stamps, which are key frames, and when the last stream ends."""
        video, end_s = container.streams.video[0].index, 0.0
        shown, stored, keys = list[int | None](), list[int | None](), list[int]()
        for packet in self._packets(container, video_only=False):
            if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                end_s = max(end_s, (stamp + (packet.duration or 0)) * float(packet.time_base or 0))
            if packet.stream_index == video and not packet.is_discard:
                if packet.is_keyframe:
                    keys.append(len(shown))
                shown.append(packet.pts)
                stored.append(packet.dts)
        # An AVI has only the times of decoding, from which FFmpeg guesses some of the others.
        return stored if None in shown or container.format.name == "avi" else shown, keys, end_s

    def _read_times(self, stream: av.VideoStream, stamps: np.ndarray) -> None:
        declared_hz = [float(rate) for rate in (stream.guessed_rate, stream.average_rate) if rate]
        tick_s, places = float(stream.time_base or 0), stamps.argsort(kind="stable").argsort()
        times_s = (np.sort(stamps) - stamps.min()) * tick_s
        jumbled = np.abs(places - self._places).max() > _MOST_REORDERED
        if jumbled or np.isnan(times_s).any() or np.sum(np.diff(times_s) == 0) > len(stamps) / 10:
            self._note(
                f"The times in {self.path} are missing, repeat or run backwards, so its frames "
                "were taken to be evenly spaced. A dropped frame would not be noticed."
            )
            return  # the declared rate is often made from these times
        self._places = places
        if rate_hz := even_rate_hz(times_s, tick_s, declared_hz):
            self.frame_rate_hz, times_s = rate_hz, np.round(times_s * rate_hz) / rate_hz
        else:
            self.frame_rate_hz, self.uneven_times_s = usual_rate_hz(times_s), times_s
        self._times_s = times_s.tolist() if self.frame_rate_hz else []

    def _check_length(self, container: InputContainer, end_s: float) -> None:
        stream, kind = container.streams.video[0], container.format.name.split(",")[0]
        if kind == "mov":
            declared = sum(not entry.is_discard for entry in stream.index_entries)
            whole = self.frame_count >= declared
        elif kind == "avi":  # it counts ticks, and 0 if it was never closed
            whole = 0 < stream.frames * float(stream.time_base or 0) <= end_s + self._period_s() / 2
        elif kind == "matroska":
            whole = 0 < (container.duration or 0) / av.time_base <= end_s + self._period_s() / 2
        else:
            return
        if not whole:
            self._note_cut(self.frame_count)

    def _period_s(self) -> float:
        return 1 / self.frame_rate_hz if self.frame_rate_hz else 0.0

    def _decode(self, only: Container[int] | None = None) -> Iterator[av.VideoFrame | None]:
        """Frames with their packets' places as `pts`, and None for damage. `only` picks packets."""
        with self._container() as container:
            decoder, number = container.streams.video[0].codec_context, -1
            decoder.thread_type = "AUTO"
            if decoder.name == "mjpeg":  # which would otherwise pass half an image as whole
                decoder.options = {"err_detect": "explode"}
            for packet in self._packets(container, video_only=True):
                if not packet.is_discard:
                    number += 1
                    if number == self.frame_count:  # it is still being written
                        break
                    packet.pts = int(self._places[number])
                if only is None or number in only:
                    yield from _decoded(decoder, packet)
            yield from _decoded(decoder, None)

    def _sound_frames(self, only: Container[int] | None) -> Iterator[tuple[int, av.VideoFrame]]:
        """With their places. Damage smears the animals until the next key frame."""
        last, sound = -1, True
        for frame in self._decode(only):
            place = (frame.pts or 0) if frame else last
            if frame and self._reordered:
                place = max(last + 1, place - self._reordered)
            sound = frame is not None and (sound or frame.key_frame)
            if frame and last < place < self.frame_count:
                last = place
                if sound:
                    yield place, frame

    def placed(self, first: int) -> Iterator[tuple[int, np.ndarray]]:
        """From that place on, each sound frame's place and levels. None may be out of order."""
        key = max((key for key in self._keys if key <= first), default=0)
        for place, frame in self._sound_frames(range(key, self.frame_count)):
            if place >= first:
                yield place, Luma(frame).levels(frame)

    def _frames(self) -> Iterator[tuple[float | None, np.ndarray]]:
        luma, frames, first_lost = None, 0, None
        for place, frame in self._sound_frames(None):
            if first_lost is None and place > frames:
                first_lost = frames
            luma, frames = luma or Luma(frame), frames + 1
            if luma.layout != (frame.format.name, frame.width, frame.height):
                raise InputError(
                    f"{self.path}: its images change in size or kind at frame {place:,}. "
                    "Cut it in two there."
                )
            yield self._times_s[place] if self._times_s else None, luma.levels(frame)
        if lost := self.frame_count - frames:
            first_lost = frames if first_lost is None else first_lost
            self._note(
                f"{self.path} is damaged: {lost:,} of its {self.frame_count:,} frames were left "
                f"out, from about frame {first_lost:,}. Restore it from a copy."
            )

    def _sample(self) -> Iterator[np.ndarray]:
        keys = {self._keys[index] for index in sample_of(len(self._keys))}
        return (Luma(frame).levels(frame) for frame in self._decode(keys) if frame)


def _decoded(decoder: av.VideoCodecContext, packet: av.Packet | None) -> list[av.VideoFrame | None]:
    try:
        return [None if frame.is_corrupt else frame for frame in decoder.decode(packet)]
    except av.FFmpegError:
        return [None]
