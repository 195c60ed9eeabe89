"""The pixels that one core can save in a second, and their size, beside bare ffmpeg.

    python benchmarks/video.py [--clips FOLDER] [--json]

The images are a simulated camera's, and those of each folder of --clips that holds a `top.*` and a
`clip.json`. Times are processor time, of the saver and its encoder together, with the copy into
the buffer and the writing. `ffmpeg` gets the same pictures from a raw file, and the same codec and
options. Neither's start counts. For crops, pixels are those of the crops.
"""

import argparse
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from flydra_tracker import Detector
from freemovr import Camera, CameraSystem, Pose, Rig, load_rig
from freemovr.arrays import Image
from freemovr.formats import open_movie
from freemovr.formats.cameras import write_cameras
from freemovr.observations import Detections
from freemovr.recording import Log
from freemovr.rig.tracking import Appearance, DetectorSettings
from freemovr.video.files import codec_for
from freemovr.video.needs import layout_of
from freemovr.video.saver import VideoSaver
from freemovr_sim.bodies import Body, Build
from freemovr_sim.cameras import VirtualCamera
from support.saved_video import files_of, played

SHARED = Path(os.environ.get("FREEMOVR_SHARED", Path(__file__).parents[2] / "shared"))
IMAGES, CROP_LAPS, ROUNDS = 500, 6, 3


def simulated() -> list[Image]:
    rig = load_rig("walking")
    camera = VirtualCamera(
        rig.camera_system["camera1"], None, rig.simulation, np.random.default_rng(0)
    )
    fly, angles = Build("ellipsoid", np.array([3.0, 1.5, 1.5]) / 1000), np.arange(IMAGES) / 100
    places_m = np.column_stack([0.02 * np.cos(angles), 0.02 * np.sin(angles), 0 * angles])
    return [camera.expose([Body(fly, Pose(place_m))]) for place_m in places_m]


def sources(clips: Path) -> Iterator[tuple[str, list[Image], float, Appearance]]:
    yield "simulated", simulated(), 100.0, Appearance(species="fly", length_px=16, animals=1)
    for facts in sorted(clips.glob("*/clip.json")):
        told, movie = json.loads(facts.read_text()), open_movie(next(facts.parent.glob("top.*")))
        seen = Appearance(**{key: told[key] for key in ("species", "length_px", "animals")})
        images = [image for _, image in islice(movie, IMAGES)]
        yield facts.parent.name, images, told["frame_rate_hz"], seen


def processor_s() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def save_s(rig: Rig, folder: Path, filmed: list[tuple[Image, Detections]]) -> float:
    began_s = processor_s()
    with closing(
        VideoSaver(rig, ["top"], folder, Log(), kept_bytes=0, patient=lambda: True)
    ) as saver:
        for image, found in filmed:
            saver.put(image, found)
            saver.tend()
    return processor_s() - began_s


def ffmpeg_s(raw: Path, rig: Rig, frames: int) -> float:
    layout, rate_hz = layout_of(rig, "top"), rig.cameras.frame_rate_hz
    (codec, options), shape = codec_for(rig.video.quality, layout, rate_hz), layout.shape
    given = (
        f"-v error -y -f rawvideo -pix_fmt gray -r {rate_hz} -s {shape[1]}x{shape[0]} -i".split()
    )
    chosen = [word for key, value in options.items() for word in (f"-{key}", value)]
    output = ["-frames:v", str(frames), "-threads", "1", "-c:v", codec, *chosen]
    began_s = processor_s()
    subprocess.run(["ffmpeg", *given, raw, *output, raw.with_suffix(".avi")], check=True)
    return processor_s() - began_s


def measure(rig: Rig, filmed: list[tuple[Image, Detections]]) -> dict[str, float]:
    shape, ours_s, theirs_s = layout_of(rig, "top").shape, [], []
    with tempfile.TemporaryDirectory() as name:
        folder, raw = Path(name, "video"), Path(name, "pictures.raw")
        save_s(rig.changed(video=rig.video.changed(quality="lossless")), folder, filmed)
        raw.write_bytes(played(*files_of(folder, "top"), shape)[0].tobytes())
        for _ in range(ROUNDS):
            start_s = save_s(rig, folder, filmed[:1])
            shutil.rmtree(folder)
            ours_s.append(save_s(rig, folder, filmed) - start_s)
            size = sum(path.stat().st_size for path in folder.iterdir())
            theirs_s.append(ffmpeg_s(raw, rig, len(filmed)) - ffmpeg_s(raw, rig, 1))
    pixels = len(filmed) * shape[0] * shape[1]
    return {
        "mpx_per_s": pixels / float(np.median(ours_s)) / 1e6,
        "ffmpeg_mpx_per_s": pixels / float(np.median(theirs_s)) / 1e6,
        "bytes_per_px": size / pixels,
        "gb_per_hour": size / len(filmed) * rig.cameras.frame_rate_hz * 3600 / 1e9,
    }


def measure_source(
    images: list[Image], rate_hz: float, seen: Appearance
) -> Iterator[tuple[str, dict[str, float]]]:
    size_px = images[0].shape[::-1]
    detector = Detector(DetectorSettings(cameras={"top": seen}), *size_px, camera="top")
    blobs = [detector.detect(image) for image in images]
    # There and back, so that a longer film has no jump.
    order = [*range(len(images)), *reversed(range(len(images)))] * (CROP_LAPS // 2)
    filmed = [
        (
            images[index],
            Detections("top", frame, frame / rate_hz, frame / rate_hz, "", blobs[index]),
        )
        for frame, index in enumerate(order)
    ]
    crops = {"crop_px": max(64, 2 * round(seen.length_px or 0)), "crops": seen.animals}
    with tempfile.TemporaryDirectory() as name:
        view = {"position_m": (1, 0, 1), "target_m": (0, 0, 0), "size_px": size_px, "focal_px": 500}
        write_cameras(
            CameraSystem((Camera.looking_at("top", **view),)), file := Path(name, "c.xml")
        )
        rig = load_rig("walking").changed(cameras={"calibration": file, "frame_rate_hz": rate_hz})
        for quality in ("lossless", "compact"):
            video = {"save": "all", "quality": quality}
            yield quality, measure(rig.changed(video=video), filmed[: len(images)])
            label = f"{quality}, {crops['crops']} of {crops['crop_px']} px"
            yield label, measure(rig.changed(video=video | crops), filmed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=Path, default=SHARED / "data/animals")
    parser.add_argument("--json", action="store_true")
    given = parser.parse_args()
    results = {
        f"{name}: {setting}": figures
        for name, *source in sources(given.clips)
        for setting, figures in measure_source(*source)
    }
    if given.json:
        print(json.dumps(results))
        return
    print(
        "| Images | Saved as | Mpx/s | ffmpeg | Bytes a pixel | GB an hour |\n" + "|---" * 6 + "|"
    )
    for name, figures in results.items():
        cells = "{:.0f} | {:.0f} | {:.2g} | {:.3g}".format(*figures.values())
        print(f"| {name.replace(':', ' |')} | {cells} |")


if __name__ == "__main__":
    main()
