"""Whatever a file holds, a reader gives a result or an InputError, in little time and memory."""

import contextlib
import gzip
import io
import json
import struct
import subprocess
import sys
import zipfile
import zlib
from random import Random

import cv2
import h5py
import numpy as np
import pytest

from freemovr.errors import InputError
from freemovr.formats.braidz import write_braidz
from freemovr.formats.cameras import read_cameras, write_cameras
from freemovr.formats.detections import open_detections
from freemovr.formats.flydra_xml import parse_flydra_xml
from freemovr.formats.movies import open_movie
from support import foreign_files as foreign
from support.videos import write_timed_video

FLYTRAX = """# -- start of yaml config --
# camera: {model: a}
# created_at: "2020-01-01T00:00:00+01:00"
time_microseconds,frame,x_px,y_px
""" + "".join(f"{10_000 * frame},{frame},1.5,2\n" for frame in range(5))


def detections(path):
    return list(open_detections(path))


def frames(path):
    return list(open_movie(path))


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("sound"), foreign.detection_rows(4)
    for name, lenses in (("a.xml", 2), ("a.json", 2), ("a.yaml", 1), ("mcsc", 2)):
        system = parse_flydra_xml(foreign.flydra_xml(foreign.LENSES[:lenses]), "file")
        write_cameras(system, folder / name)
    write_braidz(foreign.write_braid(folder / "gz", rows), folder / "a.braidz")
    foreign.write_braid(folder / "plain", rows, suffix=".csv")
    foreign.write_flydra_h5(folder / "a.h5", rows, water=True)
    image = np.arange(12, dtype="u1").reshape(3, 4)
    (folder / "a.csv").write_text(FLYTRAX)
    (folder / "a.fmf").write_bytes(foreign.fmf_bytes([(1.0, image), (2.0, image)]))
    (folder / "a.ufmf").write_bytes(foreign.ufmf_bytes([(1.0, image), (1.0, [(1, 1, image)])], 4))
    cv2.imwrite(str(folder / "a.png"), image)
    cv2.imwritemulti(str(folder / "a.tif"), [image.astype("u2") * 99] * 3)
    for name in ("a.mp4", "a.mkv", "a.avi"):
        write_timed_video(folder / name, [np.tile(image, (8, 8))] * 5, [0, 0.02, 0.04, 0.08, 0.1])
    return folder


@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::UserWarning:PIL")
@pytest.mark.parametrize(
    ("name", "read"),
    [
        *((name, read_cameras) for name in ("a.xml", "a.json", "a.yaml")),
        *((f"mcsc/{n}", read_cameras) for n in ("basename1.rad", "camera1.Pmat.cal", "Res.dat")),
        *((name, detections) for name in ("a.braidz", "a.h5", "a.csv", "gz/cam_info.csv.gz")),
        *((f"plain/{n}.csv", detections) for n in ("data2d_distorted", "cam_info", "textlog")),
        *((name, frames) for name in ("a.fmf", "a.ufmf", "a.png", "a.tif")),
        *((name, frames) for name in ("a.mp4", "a.mkv", "a.avi")),
    ],
)
@pytest.mark.parametrize("seeds", [40, pytest.param(600, marks=pytest.mark.slow)])
def test_a_damaged_file_is_read_or_refused_and_never_crashes(samples, name, read, seeds):
    path, opened = samples / name, samples / name.split("/")[0]
    sound = path.read_bytes()
    words = [b"", b"0", b"-", b"nan", b"1e999", b"9" * 30, b"\n", b",", b'"', b"[", b"\xff" * 4]

    def check(random):
        data = bytearray(sound)
        for _ in range(random.randint(1, 3)):
            start = random.randrange(len(data) + 1)
            word = random.choice([*words, random.randbytes(1), random.randbytes(4)])
            data[start : start + random.choice([len(word)] * 6 + [0, 1, 20, len(data)])] = word
        path.write_bytes(data)
        with contextlib.suppress(InputError):
            read(opened)

    assert len(read(opened))
    try:
        for seed in range(seeds):
            check(Random(seed))
    finally:
        path.write_bytes(sound)


def deflated(piece, times):
    """A raw deflate stream of one piece many times over, made without compressing it all."""
    stream = zlib.compressobj(wbits=-15)
    return (stream.compress(piece) + stream.flush(zlib.Z_FULL_FLUSH)) * times + stream.flush()


def write_bombs(folder):
    """{file: (reader, what the refusal says)}. Most would unpack to gigabytes."""
    rows = foreign.detection_rows(2)
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    aliases = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(10))
    png_header = b"IHDR" + struct.pack(">IIBBBBB", 13_000, 13_000, 8, 0, 0, 0, 0)
    png = b"\x89PNG\r\n\x1a\n\0\0\0\r" + png_header + struct.pack(">I", zlib.crc32(png_header))
    files = {
        "entities.xml": f'<!DOCTYPE a [<!ENTITY e0 "x">{entities}]><a>&e10;</a>'.encode(),
        "deep.xml": b"<a>" * 10**6,
        "deep.json": b'{"a":' * 10**5,
        "aliases.yaml": f"a0: &a0 x\n{aliases}camera_matrix: *a10".encode(),
        "wide.fmf": struct.pack("<IIIQQ", 1, 60_000, 60_000, 60_000**2 + 8, 1),
        "wide.ufmf": struct.pack("<IIdII", 1, 2, 0.0, 2**31, 2**31),
        "wide.png": png + b"\0\0\0\0IDAT",
    }
    for name, content in files.items():
        (folder / name).write_bytes(content)

    table = foreign.write_braid(folder / "gzip.braid", rows) / "data2d_distorted.csv.gz"
    header = gzip.compress(b"camn,frame,x,y\n")
    table.write_bytes(header + header[:10] + deflated(b"\n" * 2**22, 1000))
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("cam_info.csv", deflated(b"0" * 2**22, 900))
        entry = archive.filelist[0]
        entry.compress_type, entry.file_size = zipfile.ZIP_DEFLATED, 900 * 2**22
    (folder / "zip.braidz").write_bytes(packed.getvalue())
    with h5py.File(foreign.write_flydra_h5(folder / "sparse.h5", rows), "a") as file:
        row = file.pop("data2d_distorted")[:1]
        file.create_dataset("data2d_distorted", (10**12,), row.dtype, chunks=(16,))[:1] = row
    return {
        "entities.xml": ("read_cameras", "entities"),
        "deep.xml": ("read_cameras", "over 1 MiB"),
        "deep.json": ("read_cameras", "nested"),
        "aliases.yaml": ("read_cameras", "aliases"),
        "wide.fmf": ("open_movie", "60000 by 60000"),
        "wide.ufmf": ("open_movie", "2147483648 by"),
        "wide.png": ("open_movie", "13000 by 13000"),
        "gzip.braid": ("open_detections", "unpacks to over"),
        "zip.braidz": ("open_detections", "unpacks to 3,774,873,600"),
        "sparse.h5": ("open_detections", "never filled in"),
    }


UNDER_A_CAP = """
import json, resource, sys
import h5py, PIL.Image, pyarrow.csv
from freemovr.errors import InputError
from freemovr.formats import bags
from freemovr.formats.cameras import read_cameras
from freemovr.formats.detections import open_detections
from freemovr.formats.movies import open_movie

used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**29,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
said = {}
for name, (reader, _) in json.loads(sys.argv[1]).items():
    try:
        list(globals()[reader](name))
    except InputError as error:
        said[name] = str(error)
print(json.dumps(said))
"""


def test_bombs_are_refused_within_half_a_gigabyte_and_seconds(tmp_path):
    bombs = write_bombs(tmp_path)
    command = [sys.executable, "-c", UNDER_A_CAP, json.dumps(bombs)]
    said = json.loads(subprocess.check_output(command, cwd=tmp_path))
    for name, (_, cause) in bombs.items():
        assert name in said[name] and cause in said[name]


@pytest.mark.parametrize("compression", ["BZ2", "LZ4"])
def test_a_bags_chunks_are_unpacked_only_up_to_a_limit(tmp_path, monkeypatch, compression):
    from rosbags.rosbag1 import Writer
    from rosbags.typesys import Stores, get_typestore

    from freemovr.formats import bags

    store, writer = get_typestore(Stores.ROS1_NOETIC), Writer(tmp_path / "a.bag")
    writer.set_compression(Writer.CompressionFormat[compression])
    with writer:
        link = writer.add_connection("/calibration", "std_msgs/msg/String", typestore=store)
        for text in (bytes(5 * 2**20), foreign.flydra_xml().encode()):
            writer.write(link, 1, struct.pack("<I", len(text)) + text)
    assert len(read_cameras(tmp_path / "a.bag")) == 3
    monkeypatch.setattr(bags, "MAX_CHUNK_BYTES", 4 * 2**20)
    with pytest.raises(InputError, match="over 4 MiB"):
        read_cameras(tmp_path / "a.bag")


def test_an_h5_table_kept_in_another_file_is_not_followed(tmp_path):
    path = foreign.write_flydra_h5(tmp_path / "a.h5", foreign.detection_rows(2))
    with h5py.File(path, "a") as file:
        rows = file.pop("cam_info")[:]
        file.create_dataset("cam_info", data=rows, external=[(tmp_path / "other", 0, rows.nbytes)])
    with pytest.raises(InputError, match="another file"):
        open_detections(path)
