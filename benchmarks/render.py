"""The time that a frame takes, as a multiple of copying one texture of 1024 x 768 pixels.

    python benchmarks/render.py [--runs 5] [--only sightline|glass|worlds|python|switch|memory]

It needs `sightline.py`, `tankcheck.py` and `fillrate.py`, beside the checkout or under
FREEMOVR_SHARED, and an otherwise idle computer. Each figure is the median over runs that alternate
with `fillrate.py`, or, for `glass`, with the same frame drawn with straight rays.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from display_server import Display, Renderer, still
from freemovr import Moment, Pose, Scene, World, load_rig
from freemovr.observations import Tracks, blank_estimates
from freemovr.plugins import Plugins
from freemovr.projection import projector_maps
from freemovr.tables.log import Log
from freemovr.world_state import WorldSpec, WorldState
from freemovr_plugins.worlds import Agents, Post, StarField, TexturedCylinder

TOOLS = Path(os.environ.get("FREEMOVR_SHARED", Path(__file__).parents[2] / "shared")) / "tools"
SURFACES = "cylinder", "bowl", "floor"
FRAMES = 100
EYE_M = (0.1, -0.15, 0.45)


class EveryPixel(still.SceneFile):
    """Its background changes on every frame, so that no tile can be kept."""

    def pose(self, scene: Scene, moment: Moment) -> None:
        scene.background = round(moment.time_s * 120) % 2 / 255


def python(*arguments: object) -> str:
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def print_ratios(cases: dict[str, Callable[[], float]], runs: int) -> None:
    results = defaultdict(list)
    for _ in range(runs):
        for name, frame_ms in cases.items():
            results[name].append((float(python(TOOLS / "fillrate.py")), frame_ms()))
    for name, pairs in results.items():
        fill_ms, own_ms = np.array(pairs).T
        ratios = own_ms / fill_ms
        print(
            f"{name:42} {np.median(own_ms):6.2f} ms  {np.median(ratios):5.2f} x  "
            f"({ratios.min():.2f} to {ratios.max():.2f}; fillrate {np.median(fill_ms):.2f} ms)"
        )


def timer(renderer: Renderer, world: World, moment: Moment) -> Callable[[], float]:
    return lambda: still.time_frames(renderer, world, moment, FRAMES)["frame_ms_median"]


def sightline(runs: int) -> None:
    def command_timer(*arguments: object) -> Callable[[], float]:
        command = "-m", "freemovr_cli", "render", *arguments, "--frames", FRAMES, "--json"
        return lambda: json.loads(python(*command))["frame_ms_median"]

    with tempfile.TemporaryDirectory() as scratch:
        cases = {}
        for surface in SURFACES:
            folder = Path(scratch) / surface
            python(TOOLS / "sightline.py", "make", surface, folder)
            config, balls = folder / "display.json", folder / "balls.osg"
            eye_m = json.loads((folder / "case.json").read_text())["eye"]
            given = "--scene", balls, "--eye", *eye_m, "--out", folder / "frame.png"
            cases[surface] = command_timer(config, *given)
            if surface == "cylinder":
                drum = "--world", "textured_cylinder", *given[2:-1], folder / "drum.png"
                cases["cylinder, textured_cylinder"] = command_timer(config, *drum)
            renderer, *_ = still.open_renderer(str(config), None)
            moment = Moment(0, 0, Pose(eye_m))
            cases[f"{surface}, every pixel redrawn"] = timer(
                renderer, EveryPixel(path=balls), moment
            )
        print_ratios(cases, runs)
        for surface in SURFACES:
            folder = Path(scratch) / surface
            score = python(TOOLS / "sightline.py", "check", folder, folder / "frame.png")
            print(f"{surface:42} {score.strip()}")


def glass(runs: int) -> None:
    """With every pixel redrawn. Processor time is of all threads, and other work sways it less."""

    def compare(name: str, config: str, display: str | None, folder: Path, eye_m: Any) -> None:
        world, moment = EveryPixel(path=folder / "balls.osg"), Moment(0, 0, Pose(eye_m))
        bent, *_ = still.open_renderer(config, display)
        straight = Renderer(bent.projector_map, bent.rendering, soft_warp=False)  # as glass is
        times_ms = []
        with bent, straight:
            for renderer in (straight, bent) * runs:
                still.draw(renderer, world, moment)
                began_s, frame_ms = time.process_time(), timer(renderer, world, moment)()
                times_ms.append((frame_ms, 1e3 * (time.process_time() - began_s) / FRAMES))
        without, through = np.array(times_ms[::2]), np.array(times_ms[1::2])
        ratio, processor = np.median(through / without, axis=0)
        print(
            f"{name:20} {np.median(through[:, 0]):6.2f} ms through glass, "
            f"{np.median(without[:, 0]):6.2f} ms without: {ratio:.2f} x "
            f"(processor time {processor:.2f} x)"
        )

    with tempfile.TemporaryDirectory() as scratch:
        for screen in "floor", "side":
            folder = Path(scratch) / screen
            python(TOOLS / "tankcheck.py", "make", screen, folder)
            eye_m = json.loads((folder / "case.json").read_text())["eye"]
            compare(screen, str(folder / "rig.yaml"), None, folder, eye_m)
            compare(f"rig tank, {screen}", "tank", screen, folder, eye_m)


def shoal(count: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    return {
        "positions_m": rng.uniform((-0.5, -0.5, 0), (0.5, 0.5, 1), (count, 3)),
        "velocities_m_per_s": rng.normal(0, 0.05, (count, 3)),
    }


def worlds(runs: int) -> None:
    """One of `flycave`'s projectors, with its gamma and blending."""
    rig = load_rig("flycave")
    light = projector_maps(rig)["projector1"]
    small, large = light.resized(1024, 768), light.resized(1920, 1080)
    renderers = {
        "": Renderer(small),
        ", 1920 x 1080": Renderer(large),
        ", antialiased": Renderer(small, rig.rendering.changed(antialias=True)),
    }
    moment = Moment(0, 0, Pose(EYE_M), arrays=shoal(500))
    cases = {
        name + variant: timer(renderer, world, moment)
        for name, world in (("post", Post()), ("textured cylinder", TexturedCylinder()))
        for variant, renderer in renderers.items()
    }
    cases["10,000 stars"] = timer(renderers[""], StarField(count=10_000), moment)
    cases["500 fish"] = timer(renderers[""], Agents(shape="fish"), moment)
    print_ratios(cases, runs)


def flight(
    display: Display, specs: list[WorldSpec], frames_each: int
) -> Iterator[Callable[[], Any]]:
    """Yields each frame's drawing, to call. Each state announces the next world."""
    estimates = blank_estimates(1)
    for frame in range(len(specs) * frames_each):
        now_s, (number, within) = frame / 120, divmod(frame, frames_each)
        estimates = estimates.copy()
        estimates["position_m"] = 0.2 * math.cos(now_s), 0.2 * math.sin(now_s), 0.5
        display.set_tracks(Tracks(frame, now_s, "wall", estimates))
        if not within:
            upcoming = tuple(specs[number + 1 : number + 2])
            display.set_world_state(
                WorldState(number, specs[number], now_s, now_s, "wall", 0, upcoming=upcoming)
            )
        elif within == 1:
            display.prepare()
        yield lambda now_s=now_s: display.draw(now_s)  # type: ignore[misc]


def open_display(size_px: tuple[int, int]) -> Display:
    rig = load_rig("flycave")
    light = projector_maps(rig)["projector1"].resized(*size_px)
    return Display(rig, "projector1", Plugins(), Log(), projector_map=light)


class TimedEngine:
    """Adds up the time spent inside the C++ renderer, or skips its drawing."""

    def __init__(self, engine: Any, draws: bool) -> None:
        self.spent_s, self._engine, self._draws = 0.0, engine, draws
        self.draw, self.finish = self._timed(engine.draw), self._timed(engine.finish)

    def _timed(self, method: Callable[..., None]) -> Callable[..., None]:
        def timed(*arguments: Any) -> None:
            began_s = time.perf_counter()
            if self._draws:
                method(*arguments)
            self.spent_s += time.perf_counter() - began_s

        return timed

    def __getattr__(self, name: str) -> Any:
        return getattr(self._engine, name)


def python_share(runs: int) -> None:
    """All of a display's frame but the C++ renderer: choosing the eye, posing and logging.

    A software rasteriser empties the processor's caches on every frame, so both cases are timed.
    """
    for draws, label in (True, "between drawn frames"), (False, "with the drawing skipped"):
        with open_display((1024, 768)) as display:
            engine: Any = TimedEngine(display.renderer._open, draws)
            display.renderer._open, shares_s = engine, []
            for draw in flight(display, [WorldSpec("post", {})], FRAMES * runs):
                engine.spent_s, began_s = 0.0, time.perf_counter()
                assert draw().status == "world"
                shares_s.append(time.perf_counter() - began_s - engine.spent_s)
        print(f"Python's share, still world, {label}: {1e3 * statistics.median(shares_s):.3f} ms")


def changing_worlds(count: int) -> list[WorldSpec]:
    """No two are the same, so each is built."""
    names = "post", "textured_cylinder", "star_field", "virtual_fish", "checkered_floors"
    return [WorldSpec(names[seed % len(names)], {}, seed) for seed in range(count)]


def switch(runs: int) -> None:
    with open_display((1024, 768)) as display:
        times_s = []
        for draw in flight(display, changing_worlds(1 + 10 * runs), 6):
            display.renderer.shoot(display.shot._replace(stage=None))  # so that no tile is kept
            times_s.append(draw().draw_s)
    draws_s = np.reshape(times_s, (-1, 6))[1:]
    extra_ms = 1e3 * (draws_s[:, 0] - np.median(draws_s[:, 1:], axis=1))
    print(
        f"The first frame of an announced world takes {np.median(extra_ms):.2f} ms more than its "
        f"next ones (90th percentile {np.percentile(extra_ms, 90):.2f} ms)"
    )


def memory(runs: int) -> None:
    resident_mb = {}
    with open_display((320, 240)) as display:
        for frame, draw in enumerate(flight(display, changing_worlds(500), 20), start=1):
            assert draw().status == "world"
            if frame % 2000 == 0:
                pages = int(Path("/proc/self/statm").read_text().split()[1])
                resident_mb[frame] = round(pages * os.sysconf("SC_PAGE_SIZE") / 1e6, 1)
    print(f"Resident MB by frame, with a new world every 20 frames: {resident_mb}")


PARTS = {
    "sightline": sightline,
    "glass": glass,
    "worlds": worlds,
    "python": python_share,
    "switch": switch,
    "memory": memory,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--only", choices=PARTS)
    given = parser.parse_args()
    for name in [given.only] if given.only else PARTS:
        if name in ("sightline", "glass", "worlds") and not TOOLS.is_dir():
            print(f"Skipped {name}: it needs the checkers in {TOOLS}.")
        else:
            PARTS[name](given.runs)


if __name__ == "__main__":
    main()
