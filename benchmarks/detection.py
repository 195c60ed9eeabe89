"""The detector's time for one image, beside OpenCV's usual recipe and beside one plain pass.

    python benchmarks/detection.py [--size 1280 1024] [--animals 5] [--texture 0] [--cold]

All run on one thread, in turns, on the same noisy images of dark animals. The detector's time
includes learning the background and measuring each blob. Fine texture is its worst case.
Each image has just been copied into a buffer, as a camera's driver leaves it. With --cold it comes
from main memory instead, and fetching it takes most of the detector's time.

A second table has real frames, from each folder of --clips that holds a `top.*` and a `clip.json`.
The detector is tuned first, and finds heads. OpenCV gets the same background and threshold, and
only connectedComponentsWithStats is timed, without the subtraction that must come before it.
"""

import argparse
import json
import os
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from flydra_tracker import Detector, _native
from flydra_tracker.body_plans import PLANS
from flydra_tracker.detector import SIMD_VARIABLE
from flydra_tracker.preview import spread_over
from freemovr.arrays import Image
from freemovr.formats import open_movie
from freemovr.rig.tracking import Appearance, DetectorSettings
from freemovr_calibration.tuning.appearance import measure
from freemovr_calibration.tuning.scene import learn_scene

SHARED = Path(os.environ.get("FREEMOVR_SHARED", Path(__file__).parents[2] / "shared"))
IMAGES, ROUNDS = 16, 100
RECIPE, PLAIN = "absdiff, threshold, findContours", "cv2.norm of image and background"


def make_images(width: int, height: int, animals: int, texture: float) -> tuple[Image, list[Image]]:
    rng = np.random.default_rng(0)
    floor = 150 + 30 * np.cos(np.hypot(*np.mgrid[:height, :width]) / 300)
    floor += rng.uniform(-texture, texture, floor.shape)
    places = rng.uniform(0.1, 0.8, (animals, 2)) * (width, height)
    images = []
    for number in range(IMAGES):
        image = rng.normal(floor, 1.5).round().astype(np.uint8)
        for x, y in (places + 2 * number).tolist():
            cv2.ellipse(image, ((x, y), (12, 5), 10 * number), 40, cv2.FILLED, cv2.LINE_AA)
        images.append(image)
    return floor.round().astype(np.uint8), images


def contenders(background: Image) -> dict[str, Callable[[Image], int]]:
    """Each gives the number of blobs that it found."""
    settings, scratch = DetectorSettings(), np.empty_like(background)

    def recipe(image: Image) -> int:
        cv2.absdiff(image, background, scratch)
        cv2.threshold(scratch, settings.threshold, 255, cv2.THRESH_BINARY, scratch)
        return len(cv2.findContours(scratch, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0])

    def ours(instruction_set: str, bodies: bool = True) -> Callable[[Image], int]:
        os.environ[SIMD_VARIABLE] = instruction_set
        detector = Detector(settings.changed(bodies=bodies), *background.shape[::-1])
        detector.detect(background)
        return lambda image: len(detector.detect(image))

    return {
        RECIPE: recipe,
        PLAIN: lambda image: 0 * int(cv2.norm(image, background, cv2.NORM_INF)),
        **{f"Detector, {name}": ours(name) for name in _native.instruction_sets()},
        "Detector, without shapes": ours(_native.instruction_sets()[0], bodies=False),
    }


def real_row(clip: Path) -> str:
    about, path = json.loads((clip / "clip.json").read_text()), next(clip.glob("top.*"))
    samples = spread_over(image for _, image in open_movie(path))
    expected = Appearance(**{key: about[key] for key in ("species", "animals", "length_px")})
    watched, plan = np.ones(samples[0].shape, bool), PLANS[about["species"]]
    scene = learn_scene(samples, watched, plan, about["length_px"], about["animals"])
    settings = DetectorSettings(cameras={"top": expected})
    tuned = measure(samples, scene, settings, "top", empty=False).appearance
    detector = Detector(settings.changed(cameras={"top": tuned}), *about["size_px"], camera="top")
    detector.start(scene.background)
    buffer, labels = samples[0].copy(), np.empty(watched.shape, np.int32)
    times_ms, heads = [], 0
    for _, image in open_movie(path):
        buffer[:] = image
        began_s = time.perf_counter()
        shapes = detector.find(buffer).shapes
        ours_s = time.perf_counter() - began_s
        heads += 0 if shapes is None else np.count_nonzero(shapes["head_weight"] > 0)
        changed = (cv2.absdiff(buffer, scene.background) > detector.threshold).view(np.uint8)
        began_s = time.perf_counter()
        cv2.connectedComponentsWithStats(changed, labels)
        times_ms.append((1e3 * ours_s, 1e3 * (time.perf_counter() - began_s)))
    ours_ms, theirs_ms = np.median(times_ms, axis=0)
    return (
        f"| {clip.name} | {'×'.join(map(str, about['size_px']))} | {heads / len(times_ms):.2f} "
        f"| {ours_ms:.3f} | {np.quantile(times_ms, 0.99, axis=0)[0]:.3f} | {theirs_ms:.3f} "
        f"| {theirs_ms / ours_ms:.1f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, nargs=2, default=(1280, 1024))
    parser.add_argument("--animals", type=int, default=5)
    parser.add_argument("--texture", type=float, default=0, help="in grey levels, up to 50")
    parser.add_argument("--cold", action="store_true")
    parser.add_argument("--clips", type=Path, default=SHARED / "data" / "animals")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    background, images = make_images(*options.size, options.animals, options.texture)
    methods = contenders(background)
    times_ms: dict[str, list[float]] = {name: [] for name in methods}
    blobs, buffer = {}, background.copy()
    for _ in range(ROUNDS):
        for name, method in methods.items():
            for image in images:
                if not options.cold:
                    buffer[:] = image
                began_s = time.perf_counter()
                blobs[name] = method(image if options.cold else buffer)
                times_ms[name].append(1e3 * (time.perf_counter() - began_s))
    medians_ms = {name: np.median(times) for name, times in times_ms.items()}
    print("| Method | Blobs | Median, ms | 99%, ms | Speed over OpenCV's | Time over one pass |")
    print("|---|---|---|---|---|---|")
    for name, median_ms in medians_ms.items():
        print(
            f"| {name} | {blobs[name]} | {median_ms:.3f} | {np.quantile(times_ms[name], 0.99):.3f} "
            f"| {medians_ms[RECIPE] / median_ms:.1f} | {median_ms / medians_ms[PLAIN]:.2f} |"
        )
    del os.environ[SIMD_VARIABLE]
    clips = sorted(path.parent for path in options.clips.glob("*/clip.json"))
    if not clips:
        print(f"\nThere are no real clips in {options.clips}. Name their folder with --clips.")
        return
    print("\n| Real frames | Size | Heads | Median, ms | 99%, ms | OpenCV's, ms | Speed over it |")
    print("|---|---|---|---|---|---|---|")
    for clip in clips:
        print(real_row(clip))


if __name__ == "__main__":
    main()
