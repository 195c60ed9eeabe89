"""Everything to try on a computer with a graphics card, in one command.

    python benchmarks/gpu.py [--out gpu.md] [--frames 600] [--size 1920 1080] [--software]

It runs the CUDA tests, checks sight lines under the card's own OpenGL through EGL, and times
`flycave`'s three projectors with both back ends. It prints a table and saves it. The exit status
is 1 if a check failed, and 2 if there is no card. `--software` rehearses it without one.
"""

import argparse
import math
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests"))
from display_server import Display, Renderer  # noqa: E402
from freemovr import FreemoVRError, load_rig  # noqa: E402
from freemovr.observations import Tracks, blank_estimates  # noqa: E402
from freemovr.plugins import Plugins  # noqa: E402
from freemovr.projection import projector_maps  # noqa: E402
from freemovr.rig.displays import SHADER_VARIABLE  # noqa: E402
from freemovr.tables.log import MemoryLog  # noqa: E402
from freemovr.world_state import WorldSpec, WorldState  # noqa: E402
from freemovr_engine_cpp.cuda.card import CudaUnavailable, find_card  # noqa: E402
from support.sight_lines import SCREENS, Balls  # noqa: E402

RIG = "flycave"
WORLDS = {"post": {}, "textured_cylinder": {}, "star_field": {"count": 100_000}}
SOFTWARE = "llvmpipe", "softpipe", "swrast"
MAX_ERROR_DEG = 0.06
WARM_UP_FRAMES = 5
PATIENCE_S = 300


class Row(NamedTuple):
    check: str
    backend: str
    result: str
    failed: bool = False


def cuda_tests(folder: Path) -> Row:
    report = folder / "tests.xml"
    command = [sys.executable, "-m", "pytest", "-q", "-m", "gpu", "tests/cuda"]
    status = subprocess.run([*command, f"--junitxml={report}"], cwd=ROOT).returncode
    if not report.exists():
        return Row("CUDA tests", "cuda", "pytest did not start. Run scripts/setup", True)
    counts = ElementTree.parse(report).getroot()[0].attrib
    failed, skipped = int(counts["failures"]) + int(counts["errors"]), int(counts["skipped"])
    passed = int(counts["tests"]) - failed - skipped
    result = f"{passed} passed, {failed} failed, {skipped} skipped"
    return Row("CUDA tests", "cuda", result, bool(status or not passed))


def sight_lines(screen: str, backend: str, folder: Path) -> Row:
    balls, check = Balls(screen, Path(tempfile.mkdtemp(dir=folder))), f"Sight lines, {screen}"
    command = [sys.executable, "-m", "freemovr_cli", "render", *map(str, balls.arguments)]
    drawn = subprocess.run([*command, "--backend", backend], capture_output=True, text=True)
    if drawn.returncode:
        return Row(check, backend, drawn.stderr, True)
    try:
        errors_deg = np.array(balls.errors_deg())
    except AssertionError:
        return Row(check, backend, "pixels are lit far from any ball", True)
    result = f"median {np.median(errors_deg):.3f}°, worst {errors_deg.max():.3f}°"
    return Row(check, backend, result, not errors_deg.max() < MAX_ERROR_DEG)


def draw_frames(
    name: str, backend: str, size_px: tuple[int, int], frames: int, together: Any
) -> np.ndarray:
    """For each world and frame: when this display had the pose, and when its frame was finished."""
    try:
        rig, log, stamps_s = load_rig(RIG), MemoryLog(), []
        rig = rig.changed(rendering=rig.rendering.changed(backend=backend))
        light = projector_maps(rig)[name].resized(*size_px)
        with Display(rig, name, Plugins(), log, projector_map=light) as display:
            for frame in range(len(WORLDS) * frames):
                now_s, (number, within) = frame / 120, divmod(frame, frames)
                if not within:
                    world = WorldSpec(*list(WORLDS.items())[number])
                    display.set_world_state(WorldState(number, world, now_s, now_s, "wall", 0))
                estimates = blank_estimates(1)
                estimates["position_m"] = 0.2 * math.cos(now_s), 0.2 * math.sin(now_s), 0.5
                together.wait(PATIENCE_S)
                began_s = time.monotonic()
                display.set_tracks(Tracks(frame, now_s, "wall", estimates))
                if display.draw(now_s).status != "world":
                    raise FreemoVRError(log.rows["events"][-1]["message"])
                stamps_s.append((began_s, time.monotonic()))
    except BaseException:
        together.abort()
        raise
    return np.reshape(stamps_s, (len(WORLDS), frames, 2))


def frame_times(backend: str, size_px: tuple[int, int], frames: int) -> Iterator[Row]:
    """As on a rig, each display is a process, and all share the card."""
    names, context = list(projector_maps(load_rig(RIG))), multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(len(names), context) as pool:
        given = backend, size_px, WARM_UP_FRAMES + frames, manager.Barrier(len(names))
        jobs = [pool.submit(draw_frames, name, *given) for name in names]
        errors = [error for job in jobs if (error := job.exception())]
    if errors:  # those that were only waiting have no message
        yield Row("Pose to finished frames", backend, str(max(errors, key=str)), True)
        return
    began_s, ended_s = np.moveaxis([job.result()[:, WARM_UP_FRAMES:] for job in jobs], -1, 0)
    for world, times_ms in zip(WORLDS, 1e3 * (ended_s.max(0) - began_s.min(0)), strict=True):
        result = "median {:.2f} ms, 99th percentile {:.2f} ms, worst {:.2f} ms"
        figures = np.percentile(times_ms, (50, 99, 100))
        yield Row(f"Pose to finished frames, `{world}`", backend, result.format(*figures))


def rows(size_px: tuple[int, int], frames: int, folder: Path) -> Iterator[Row]:
    backends = ["gl"]
    try:
        card = find_card()
    except CudaUnavailable as error:
        yield Row("CUDA", "cuda", f"not tried: {error.problem}: {error.remedy}", not error.lacking)
    else:
        backends.append("cuda")
        yield Row("CUDA", "cuda", card.name)
        yield cuda_tests(folder)
    for backend in backends:
        for screen in SCREENS:
            yield sight_lines(screen, backend, folder)
        yield from frame_times(backend, size_px, frames)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, default=Path("gpu.md"))
    parser.add_argument("--frames", type=int, default=600)
    parser.add_argument("--size", type=int, nargs=2, default=(1920, 1080))
    parser.add_argument("--software", action="store_true")
    given = parser.parse_args()
    if min(given.frames, *given.size) < 1:
        parser.error("--frames and --size must be 1 or more.")
    os.environ[SHADER_VARIABLE] = "1"  # so that a rehearsal runs what a card would
    try:
        with Renderer(next(iter(projector_maps(load_rig(RIG)).values()))) as renderer:
            device = renderer.device
    except FreemoVRError as error:
        parser.exit(2, f"{error}\n")
    if any(name in device for name in SOFTWARE) and not given.software:
        parser.exit(
            2,
            f"EGL finds no graphics card, only the software rasteriser {device}. If there is a "
            "card, install its driver with EGL. Pass --software to rehearse without one.\n",
        )
    width, height = given.size
    heading = (
        f"# {device}\n\nThree projectors of {width} x {height}, {given.frames} frames of each "
        "world.\n\n| Check | Back end | Result |\n|---|---|---|"
    )
    failed = False
    with tempfile.TemporaryDirectory() as folder, given.out.open("w", encoding="utf-8") as saved:
        for stream in saved, sys.stdout:
            print(heading, file=stream, flush=True)
        for row in rows((width, height), given.frames, Path(folder)):
            failed |= row.failed
            result = "FAILED: " * row.failed + " ".join(row.result.split())
            for stream in saved, sys.stdout:
                print(f"| {row.check} | `{row.backend}` | {result} |", file=stream, flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
