"""Images of more than 8 bits, multi-page TIFFs, and the offsets that files hold."""

import json
import struct
import zlib
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from PIL import Image

from freemovr.errors import InputError
from freemovr.formats.depth import Depth
from freemovr.formats.movies import open_movie
from freemovr.formats.ros_images import image_from_message
from support.foreign_files import fmf_bytes, ufmf_bytes


def greys(movie):
    return [image for _, image in movie]


def write_deep(folder, kind, images):
    path = folder / f"a.{kind}"
    if kind == "fmf":
        path.write_bytes(fmf_bytes(list(enumerate(images)), "MONO16"))
    elif kind == "ufmf":
        chunks = [(n, [(0, 0, image[:2])]) for n, image in enumerate(images)]
        keys = [(n, image.astype("f4")) for n, image in enumerate(images)]
        data = ufmf_bytes([chunk for pair in zip(keys, chunks, strict=True) for chunk in pair])
        path.write_bytes(data.replace(b"\5MONO8", b"\6MONO16", 1))
    elif kind in ("tiff", "colour.tiff"):
        cv2.imwritemulti(str(path), [np.dstack([i] * (1 if kind == "tiff" else 3)) for i in images])
    else:
        path.mkdir()
        for n, image in enumerate(images):
            image = {"colour.png": np.dstack([image] * 3), "float.tif": image.astype("f4")}.get(
                kind, image
            )
            cv2.imwrite(str(path / f"{n}.{kind}"), image)
    return path


@pytest.mark.parametrize(
    "kind", ["fmf", "ufmf", "tiff", "png", "pgm", "tif", "colour.png", "colour.tiff", "float.tif"]
)
@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("justified", ["low", "high"])
def test_one_scale_serves_a_movie_that_starts_in_the_dark(tmp_path, kind, bits, justified):
    random = np.random.default_rng(bits)
    expected = [random.integers(0, top, (4, 6), np.uint16) for top in (4, 30, 256)]
    fine = random.integers(0, 2 ** (bits - 8), (4, 6), np.uint16)
    shift = 16 - bits if justified == "high" else 0
    path = write_deep(tmp_path, kind, [(i * 2 ** (bits - 8) + fine) << shift for i in expected])
    for stated in (None, bits):
        movie = open_movie(path, bit_depth=stated)
        assert np.array_equal(greys(movie), expected) and movie.notes == []


def test_a_dim_movie_needs_its_depth_stated_and_a_wrong_one_is_refused(tmp_path):
    path = write_deep(tmp_path, "png", [np.full((2, 2), 801, np.uint16)])
    assert [greys(open_movie(path, bit_depth=bits))[0][0, 0] for bits in (None, 12)] == [200, 50]
    with pytest.raises(InputError, match=r"take 10 bits, not 8.*--bit-depth"):
        greys(open_movie(path, bit_depth=8))


def test_an_fmf_that_names_its_depth_is_believed(tmp_path):
    (tmp_path / "a.fmf").write_bytes(fmf_bytes([(1, np.full((2, 2), 801, "<u2"))], "MONO12"))
    assert greys(open_movie(tmp_path / "a.fmf"))[0][0, 0] == 50


def test_a_flash_that_the_sample_missed_is_white_and_reported(tmp_path):
    images = [np.full((2, 2), 4001 if n == 1 else 801, np.uint16) for n in range(200)]
    movie = open_movie(write_deep(tmp_path, "fmf", images))
    assert [image[0, 0] for image in greys(movie)[:3]] == [200, 255, 200]
    assert "read as 10-bit" in movie.notes[0]


def twelve_bits(top=256):
    expected = np.random.default_rng(0).integers(1, top, (5, 60, 80), np.uint16)
    return expected, expected * 16 + 5


@pytest.mark.parametrize("stated", [None, 12])
@pytest.mark.parametrize("where", [np.s_[0, :2], np.s_[-1, -40:], np.s_[9:50:20, 7]])
def test_a_stamp_or_hot_pixels_become_white_and_set_no_scale(tmp_path, stated, where):
    expected, images = twelve_bits()
    images[:, *where], expected[:, *where] = 0xF456, 255
    movie = open_movie(write_deep(tmp_path, "tiff", list(images)), bit_depth=stated)
    assert np.array_equal(greys(movie), expected) and "stamp or hot pixels" in movie.notes[0]


def test_a_stamp_may_fill_the_bits_that_the_camera_leaves_empty_below(tmp_path):
    expected, images = twelve_bits()
    images <<= 4
    images[:, 0, 0], expected[:, 0, 0] = 0x8123, 0x81
    movie = open_movie(write_deep(tmp_path, "tiff", list(images)), bit_depth=12)
    assert np.array_equal(greys(movie), expected) and movie.notes == []


@pytest.mark.parametrize("animal", [np.s_[range(5), 30, range(0, 50, 10)], np.s_[:, 30, 8:10]])
def test_a_tiny_bright_animal_in_the_dark_is_no_hot_pixel(tmp_path, animal):
    expected, images = twelve_bits(top=8)
    images[animal], expected[animal] = 3205, 200
    movie = open_movie(write_deep(tmp_path, "tiff", list(images)))
    assert np.array_equal(greys(movie), expected) and movie.notes == []


@pytest.mark.parametrize("stated", [None, 8])
def test_floats_from_0_to_1_are_refused(tmp_path, stated):
    path = write_deep(tmp_path, "float.tif", list(twelve_bits()[0] / 255))
    with pytest.raises(InputError, match=r"from 0 to 1.*Multiply"):
        greys(open_movie(path, bit_depth=stated))


def test_a_live_camera_keeps_its_upper_bits_unless_its_depth_is_stated():
    fields = {"height": 1, "width": 1, "step": 2, "is_bigendian": 0, "encoding": "mono16"}
    message = SimpleNamespace(data=struct.pack("<H", 3201), **fields)
    assert [image_from_message(message, "a", Depth("a", b))[0, 0] for b in (None, 12)] == [12, 200]


def write_stack(path, levels, **options):
    first, *others = (Image.new("L", (6, 4), level) for level in levels)
    first.save(path, save_all=True, append_images=others, **options)
    return path


def levels_of(movie):
    return [image[-1, -1] for image in greys(movie)]


@pytest.mark.parametrize("options", [{}, {"compression": "tiff_lzw"}])
def test_stacks_follow_each_other_in_the_order_of_their_numbers(tmp_path, options):
    for part, levels in ((9, range(5)), (10, range(5, 10)), (11, [10])):
        write_stack(tmp_path / f"part{part}.tif", levels, **options)
    movie = open_movie(tmp_path)
    assert levels_of(movie) == list(movie.slots) == list(range(11)) and movie.notes == []
    assert open_movie(tmp_path / "part10.tif").frame_count == 5


def test_a_missing_or_cut_stack_is_reported_and_shifts_no_later_frame(tmp_path):
    for part in (0, 1, 3):
        write_stack(tmp_path / f"{part}.tif", range(5 * part, 5 * part + 5))
    data = (tmp_path / "1.tif").read_bytes()
    (tmp_path / "1.tif").write_bytes(data[: data.index(bytes([8] * 24)) + 10])
    movie = open_movie(tmp_path)
    assert levels_of(movie) == list(movie.slots) == [*range(8), *range(15, 20)]
    assert "1.tif is cut short or damaged after 3 frames" in movie.notes[0]
    assert "taken to hold 5 frames" in movie.notes[1]


@pytest.mark.filterwarnings("ignore:Corrupt EXIF", "ignore:Truncated File")
@pytest.mark.parametrize("options", [{}, {"compression": "tiff_lzw"}])
def test_a_stack_cut_anywhere_is_never_silently_short(tmp_path, options):
    path = write_stack(tmp_path / "a.tif", range(1, 5), **options)
    data = path.read_bytes()
    for end in range(len(data)):
        path.write_bytes(data[:end])
        try:
            found = levels_of(movie := open_movie(path))
        except InputError:
            assert end < len(data) / 3
        else:
            assert found == [1, 2, 3, 4][: len(found)] and (len(found) == 4 or movie.notes), end


def imagej_bytes(images, description):
    """As ImageJ writes past 4 GB: one list of tags, then all the pixels, big end first."""
    text, (height, width) = f"ImageJ=1.54f\n{description}\n\0".encode(), images[0].shape
    start = 8 + 2 + 7 * 12 + 4
    tags = [(256, 4, 1, width), (257, 4, 1, height), (258, 3, 1, 16 << 16), (262, 3, 1, 1 << 16)]
    tags += [(270, 2, len(text), start), (273, 4, 1, start + len(text))]
    tags += [(279, 4, 1, images[0].nbytes)]
    header = b"MM\0*\0\0\0\x08\0\x07" + b"".join(struct.pack(">HHII", *tag) for tag in tags)
    return header + bytes(4) + text + np.array(images, ">u2").tobytes()


def test_imagejs_large_stacks_have_tags_for_the_first_page_only(tmp_path):
    path, images = tmp_path / "a.tif", [np.full((4, 6), 801 * n, np.uint16) for n in range(5)]
    path.write_bytes(imagej_bytes(images, "images=5\nframes=5"))
    assert (levels_of(movie := open_movie(path)), movie.notes) == ([0, 50, 100, 150, 200], [])
    path.write_bytes(path.read_bytes()[:-60])
    assert levels_of(movie := open_movie(path)) == [0, 50, 100] and "cut short" in movie.notes[0]
    path.write_bytes(imagej_bytes(images[:4], "images=4\nchannels=2\nframes=2"))
    with pytest.raises(InputError, match="several channels"):
        open_movie(path)


def test_a_thumbnail_is_no_frame(tmp_path):
    thumbnail = Image.new("L", (3, 2))
    thumbnail.encoderinfo = {"tiffinfo": {254: 1}}
    Image.new("L", (6, 4), 7).save(tmp_path / "a.tif", save_all=True, append_images=[thumbnail])
    assert levels_of(open_movie(tmp_path)) == [7]


def test_a_stack_among_single_images_is_refused(tmp_path):
    write_stack(tmp_path / "background.tif", [1])
    write_stack(tmp_path / "top.tif", [1, 2])
    with pytest.raises(InputError, match=r"top\.tif has many pages"):
        greys(open_movie(tmp_path))


@pytest.mark.parametrize(
    ("tags", "offset_px"),
    [
        ({282: 72.0, 283: 36.0, 286: 100 / 72, 287: 30 / 36}, (100, 30)),
        ({282: 72.0, 283: 72.0, 286: 0.0, 287: 0.0}, None),
        ({282: 72.0, 283: 72.0, 286: 1.1, 287: 2.3}, None),  # a stage's position
        ({51123: json.dumps({"ROI": "100-30-6-4", "Binning": "1"})}, (100, 30)),
        ({51123: json.dumps({"ROI": "100-30-6-4", "Binning": "2x2"})}, None),
        ({51123: "not JSON"}, None),
    ],
)
def test_a_tiffs_own_offset(tmp_path, tags, offset_px):
    assert open_movie(write_stack(tmp_path / "a.tif", [1], tiffinfo=tags)).offset_px == offset_px


def test_a_pngs_own_offset(tmp_path):
    data = cv2.imencode(".png", np.zeros((4, 6), np.uint8))[1].tobytes()
    for unit, offset_px in ((0, (100, 30)), (1, None)):
        chunk = b"oFFs" + struct.pack(">iiB", 100, 30, unit)
        chunk = struct.pack(">I", 9) + chunk + struct.pack(">I", zlib.crc32(chunk))
        (tmp_path / "a.png").write_bytes(data[:33] + chunk + data[33:])
        assert open_movie(tmp_path).offset_px == offset_px
