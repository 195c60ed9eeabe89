"""Videos' times, levels and damage. Each frame shows its own number, so a shift cannot hide."""

from fractions import Fraction

import av
import numpy as np
import pytest

from freemovr.errors import InputError
from freemovr.formats.movies import find_movies, open_movie
from freemovr.formats.movies.luma import Luma
from support.videos import packet_spans, write_timed_video

B_FRAMES = {"x264-params": "bframes=3:b-adapt=0:keyint=12:scenecut=0"}
TEXTURE = np.random.default_rng(0).integers(60, 200, (32, 64), np.uint8)


def numbered(number):
    """Eight black or white bars, above a texture that moves."""
    bars = np.unpackbits(np.uint8([number])).repeat(8) * 160 + 40
    return np.vstack([np.tile(bars, (16, 1)), np.roll(TEXTURE, number, 1)]).astype(np.uint8)


def number_in(image):
    return int(np.packbits(image[8, 4::8] > 120)[0])


def film(path, numbers, times_s=None, codec="libx264", kind="yuv420p", rate_hz=50, **options):
    times_s = [n / rate_hz for n in numbers] if times_s is None else times_s
    images = [numbered(n) for n in numbers]
    return write_timed_video(path, images, times_s, codec, kind, rate_hz=rate_hz, **options)


def times_by_number(movie):
    return {number_in(image): time_s for time_s, image in movie}


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        *((f"a.{end}", "libx264", B_FRAMES) for end in ("mp4", "mov", "mkv", "mts")),
        ("a.avi", "ffv1", {}),
        ("a.avi", "libx264", {"bf": "0"}),
        ("a.mp4", "mpeg4", {"bf": "2"}),
        ("a.webm", "libvpx-vp9", {}),
    ],
)
@pytest.mark.parametrize("rate_hz", [30, 400])
def test_dropped_frames_shift_no_others(tmp_path, name, codec, options, rate_hz):
    numbers = [*range(20), *range(20, 80, 2), *range(91, 100)]
    movie = open_movie(film(tmp_path / name, numbers, None, codec, rate_hz=rate_hz, **options))
    assert times_by_number(movie) == pytest.approx({n: n / rate_hz for n in numbers})
    assert (movie.frame_rate_hz, movie.frame_count, movie.notes) == (rate_hz, len(numbers), [])


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [("a.avi", "libx264", B_FRAMES), ("a.avi", "mpeg4", {"bf": "2"}), ("a.wmv", "wmv2", {})],
)
def test_containers_that_have_no_times_of_showing(tmp_path, name, codec, options):
    movie = open_movie(film(tmp_path / name, range(40), None, codec, **options))
    assert times_by_number(movie) == pytest.approx({n: n / 50 for n in range(40)})
    assert movie.notes == []


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.mts"])
def test_uneven_times_are_kept_and_count_from_the_first_frame(tmp_path, name):
    times_s = np.cumsum(np.random.default_rng(1).uniform(0.015, 0.03, 40)) + 7
    movie = open_movie(film(tmp_path / name, range(40), times_s, **B_FRAMES))
    assert times_by_number(movie) == pytest.approx(dict(enumerate(times_s - times_s[0])), abs=1e-3)
    assert movie.notes == []


def remux(source, path, stamp):
    """With `stamp(packet's number, packet)` as both of its times."""
    with av.open(str(source)) as old, av.open(str(path), "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for number, packet in enumerate(p for p in old.demux() if p.size):
            packet.pts = packet.dts = stamp(number, packet)
            packet.stream = stream
            new.mux(packet)
    return path


def test_b_frames_that_were_stamped_in_the_order_of_their_packets(tmp_path):
    source = film(tmp_path / "a.mkv", range(40), **B_FRAMES)
    movie = open_movie(remux(source, tmp_path / "b.mkv", lambda number, _: 20 * number))
    assert times_by_number(movie) == pytest.approx({n: n / 50 for n in range(40)})
    assert movie.notes == []


def test_times_that_say_nothing_are_dropped_with_a_warning(tmp_path):
    source = film(tmp_path / "a.mkv", range(20), None, "ffv1")
    movie = open_movie(remux(source, tmp_path / "b.mkv", lambda number, _: number // 10))
    assert times_by_number(movie) == dict.fromkeys(range(20)) and movie.frame_rate_hz is None
    assert "evenly spaced" in movie.notes[0]


@pytest.mark.parametrize(
    ("name", "codec", "kind"),
    [
        ("a.h264", "libx264", "yuv420p"),
        ("a.hevc", "libx265", "yuv420p"),
        ("a.mjpeg", "mjpeg", "yuvj420p"),
    ],
)
def test_a_bare_stream_gets_no_made_up_rate(tmp_path, name, codec, kind):
    movie = open_movie(film(tmp_path / name, range(30), None, codec, kind))
    assert [(time_s, number_in(image)) for time_s, image in movie] == [(None, n) for n in range(30)]
    assert (movie.frame_rate_hz, movie.notes) == (None, [])
    assert find_movies(tmp_path) == [tmp_path / name]
    assert find_movies(film(tmp_path / "a.mp4", range(2)).parent) == [tmp_path / "a.mp4"]


LIMITED, FULL = {"color_range": 1}, {"color_range": 2}


@pytest.mark.parametrize(
    ("kind", "tags", "stored", "grey"),
    [
        ("yuv420p", LIMITED, (16, 89, 235), (0, 85, 255)),
        ("yuv420p", {}, (16, 89, 235), (0, 85, 255)),
        ("yuv420p", {}, (2, 89, 250), (2, 89, 250)),  # a recorder that stores the sensor's levels
        ("yuv444p", FULL, (16, 89, 235), (16, 89, 235)),
        ("gray", {}, (16, 89, 235), (16, 89, 235)),
        ("yuv420p10le", LIMITED, (64, 356, 940), (0, 85, 255)),
        ("yuv422p12le", FULL, (0, 1600, 4095), (0, 100, 255)),
        ("yuv444p16le", LIMITED, (4096, 22784, 60160), (0, 85, 255)),
        ("gray10le", {}, (0, 100, 200), (0, 25, 50)),
        ("gray12le", {}, (0, 1600, 4095), (0, 100, 255)),
        ("gray16le", {}, (1, 25600, 65535), (0, 100, 255)),
        ("gray16le", {}, (1, 1600, 4095), (0, 100, 255)),
    ],
)
def test_stored_levels_become_grey_from_0_to_255(tmp_path, kind, tags, stored, grey):
    dtype = np.uint16 if kind.endswith("le") else np.uint8
    image = np.tile(np.array(stored, dtype).repeat(6), (10, 1))
    path = write_timed_video(tmp_path / "a.mkv", [image] * 2, [0, 0.02], "ffv1", kind, tags=tags)
    expected = np.tile(np.repeat(grey, 6), (10, 1))
    assert np.array_equal([found for _, found in open_movie(path)], [expected] * 2)


@pytest.mark.parametrize(
    ("name", "codec", "kind", "red"),
    [
        ("a.avi", "rawvideo", "bgr24", np.uint8(200)),
        ("a.avi", "rawvideo", "yuyv422", np.uint8(200)),
        ("a.mkv", "ffv1", "bgr0", np.uint8(200)),
        ("a.mkv", "ffv1", "gbrp12le", np.uint16(200 * 257)),
        ("a.mov", "png", "rgb48be", np.uint16(200 * 16)),
    ],
)
def test_colour_video_becomes_its_brightness_right_way_up(tmp_path, name, codec, kind, red):
    image = np.zeros((8, 18, 3), red.dtype)
    image[:4, :, 0], image[4:] = red, red
    path = write_timed_video(tmp_path / name, [image] * 2, [0, 0.02], codec, kind)
    [(_, grey), _] = open_movie(path)
    assert grey[[0, 7], 9] == pytest.approx([0.299 * 200, 200], abs=2)


def test_a_frame_that_is_stored_bottom_up():
    graph = av.filter.Graph()
    source = graph.add_buffer(width=64, height=48, format="gray", time_base=Fraction(1))
    graph.link_nodes(source, graph.add("vflip"), graph.add("buffersink")).configure()
    graph.push(av.VideoFrame.from_ndarray(numbered(5), "gray"))
    frame = graph.pull()
    assert frame.planes[0].line_size < 0
    assert np.array_equal(Luma(frame).levels(frame), numbered(5)[::-1])


def test_the_depth_of_a_16_bit_video_is_told_from_all_along_it(tmp_path):
    images = [np.full((8, 8), 161 if n < 90 else 3200, np.uint16) for n in range(100)]
    path = write_timed_video(tmp_path / "a.mkv", images, np.arange(100) / 50, "ffv1", "gray16le")
    assert [image[0, 0] for _, image in open_movie(path)] == [10] * 90 + [200] * 10


@pytest.mark.parametrize(
    ("name", "codec", "kind"),
    [
        ("a.mp4", "libx264", "yuv420p"),
        ("a.mkv", "libx264", "yuv420p"),
        ("a.avi", "libx264", "yuv420p"),
        ("a.avi", "mjpeg", "yuvj420p"),
        ("a.mkv", "ffv1", "gray"),
    ],
)
@pytest.mark.parametrize(("packet", "share"), [(25, 0), (25, 0.5), (39, 0.5)])
def test_a_video_cut_anywhere_gives_true_frames_and_says_so(
    tmp_path, name, codec, kind, packet, share
):
    path = film(tmp_path / name, range(40), None, codec, kind, bf="0")
    start, size = packet_spans(path)[packet]
    path.write_bytes(path.read_bytes()[: start + int(size * share)])
    movie = open_movie(path)
    assert times_by_number(movie) == pytest.approx({n: n / 50 for n in range(packet)})
    assert movie.notes == [f"{path} is cut short or damaged after {packet} frames."]


@pytest.mark.parametrize(
    ("name", "codec", "kind", "options"),
    [
        ("a.mp4", "libx264", "yuv420p", B_FRAMES),
        ("a.mkv", "libx264", "yuv420p", B_FRAMES),
        ("a.avi", "mjpeg", "yuvj420p", {}),
    ],
)
@pytest.mark.parametrize("spoilt", [(0, 1), (0.5, 0.9)])
def test_damage_in_the_middle_is_named_and_later_frames_keep_their_times(
    tmp_path, name, codec, kind, options, spoilt
):
    path = film(tmp_path / name, range(60), None, codec, kind, **options)
    (start, size), data = packet_spans(path)[24], bytearray(path.read_bytes())
    first, last = (start + 4 * (name == "a.mkv") + int(size * share) for share in spoilt)
    data[first:last] = b"\xff" * (last - first)
    path.write_bytes(data)
    movie = open_movie(path)
    found = [(round(time_s * 50), number_in(image)) for time_s, image in movie]
    assert all(place == number for place, number in found)
    assert {*range(20), *range(36, 60)} <= {place for place, _ in found}
    assert len(movie.notes) == 1 and "is damaged" in movie.notes[0]


def test_sound_that_outlasts_the_picture_is_no_damage_and_sound_alone_is_refused(tmp_path):
    for name, frames in (("a.mkv", 10), ("b.mkv", 0)):
        with av.open(str(tmp_path / name), "w") as container:
            sound = container.add_stream("pcm_s16le", 8000, layout="mono")
            if frames:
                video = container.add_stream("ffv1", 50, width=64, height=48, pix_fmt="gray")
                for n in range(frames):
                    container.mux(video.encode(av.VideoFrame.from_ndarray(numbered(n), "gray")))
            samples = av.AudioFrame.from_ndarray(np.zeros((1, 8000), "i2"), "s16", "mono")
            samples.sample_rate, samples.pts = 8000, 0
            container.mux(sound.encode(samples))
    movie = open_movie(tmp_path / "a.mkv")
    assert (list(times_by_number(movie)), movie.notes) == (list(range(10)), [])
    with pytest.raises(InputError, match="no video"):
        open_movie(tmp_path / "b.mkv")


def test_a_playlist_is_refused_though_what_it_names_is_a_movie(tmp_path):
    film(tmp_path / "real.mkv", range(3))
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile real.mkv\n")
    with pytest.raises(InputError, match="not a movie"):
        open_movie(tmp_path / "a.mp4")
