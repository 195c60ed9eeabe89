"""How fast the simulation runs.

    python benchmarks/simulation.py [physics|rigs|quick] [--seconds 4]

`physics` sets the steered NeuroMechFly, rendering aside, against bare MuJoCo stepping through the
very same motion. `rigs` runs each built-in rig's whole loop, and says where the time goes.
`quick` sets a quick rehearsal of a blind animal against one with images.
All go by processor time, summed over threads, so that other work on the machine counts less.
"""

import argparse
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from display_server import Display
from freemovr import Habitat, Pose, load_rig
from freemovr.plan import Choice, Plan
from freemovr.projection import projector_maps
from freemovr.recording import Log
from freemovr.rig import find_rig
from freemovr.tables.log import Rows
from freemovr.tables.table import Table
from freemovr_experiment import Runner
from freemovr_plugins.animals import NeuroMechFly
from freemovr_plugins.animals.neuromechfly.body import FlyBody
from freemovr_sim import loop
from freemovr_sim.cameras import VirtualCamera
from freemovr_sim.sight import Sight
from freemovr_sim.tracking import Tracking

RUNS = (
    ("flycave", "virtual_post", "post", "wanderer"),
    ("flycave", "virtual_post", "post", "fly"),
    ("flycave", "figure_eight", "texture", "fly"),
    ("fishvr", "leader", "omega_0", "fish"),
    ("mousemaze", "elevated_maze", "shallow_left", "mouse"),
    ("walking", "virtual_post", "post", "neuromechfly_replay"),
    ("walking", "virtual_post", "post", "neuromechfly"),
)
PARTS = {
    "eyes": (Sight, "__call__"),
    "cameras": (VirtualCamera, "expose"),
    "tracker": (Tracking, "deliver"),
    "displays": (Display, "draw"),
    "experiment": (Runner, "step"),
    "physics": (FlyBody, "step"),
}


class FormattingLog(Log):
    """Pays for turning rows into text, as a recording does."""

    def add(self, table: Table, rows: Rows) -> None:
        table.format(rows)


@contextmanager
def around(owner: type, name: str, wrapper: Callable[..., Any]) -> Iterator[None]:
    original = getattr(owner, name)
    with mock.patch.object(owner, name, lambda *a, **k: wrapper(original, *a, **k)):
        yield


def steered_life(spent: Counter[str]) -> Iterator[Pose]:
    """In a drum of stripes that turns, so that it steers. The time to look is counted apart."""

    def look(body: Pose, directions: np.ndarray, **_: object) -> np.ndarray:
        began_s = time.process_time()
        azimuths = np.arctan2(directions[..., 1], directions[..., 0]) + body.heading_rad
        light = np.repeat(0.5 + 0.5 * np.sin(12 * (azimuths - habitat.time_s))[..., None], 3, -1)
        spent["rendering"] += time.process_time() - began_s
        return light

    rng = np.random.default_rng(0)
    habitat = Habitat(load_rig("walking").arena, 0.01, rng, FormattingLog(), look)  # type: ignore[arg-type]
    for pose in NeuroMechFly().live(habitat):
        yield pose
        habitat.time_s += habitat.step_s


def physics(seconds: float) -> None:
    frames, controls, bodies = round(100 * seconds), [], []

    def note(step: Callable[..., None], body: FlyBody, count: int = 1, **how: bool) -> None:
        if not bodies:
            bodies.append((body.model, body.data.__copy__()))
        controls[-1].append((body.data.ctrl.copy(), count))
        step(body, count, **how)

    with around(FlyBody, "step", note):
        next(life := steered_life(Counter()))
        for _ in range(frames):
            controls.append([])
            next(life)

    import mujoco

    # Frame by frame in turn, so that both meet the same load.
    (model, data), spent = bodies[0], Counter[str]()
    next(life := steered_life(spent))
    spent.clear()
    for frame_controls in controls:
        began_s = time.process_time()
        pose = next(life)
        spent["steered"] += (between_s := time.process_time()) - began_s
        for data.ctrl[:], count in frame_controls:
            mujoco.mj_step(model, data, count)
        spent["bare"] += time.process_time() - between_s
    assert np.allclose(data.qpos[:2] / 1000, pose.position_m[:2]), "both made the same walk"
    steered_s = spent["steered"] - spent["rendering"]
    print(f"bare MuJoCo:  {seconds / spent['bare']:.3f} simulated s per s")
    print(f"NeuroMechFly: {seconds / steered_s:.3f}, or {spent['bare'] / steered_s:.0%} of bare")
    bare_rate, rate = seconds / spent["bare"], flygym_controller_rate()
    print(f"FlyGym's HybridTurningController: {rate:.3f}, or {rate / bare_rate:.0%} of bare")


def flygym_controller_rate(steps: int = 500) -> float:
    import flygym_demo.complex_terrain as demo

    from freemovr_plugins.animals.neuromechfly.body import STEP_S, walking_fly

    body = FlyBody(fly := walking_fly(), Pose())
    body.warm_up()
    simulation, controller = body.simulation, demo.HybridTurningController(timestep=STEP_S)
    began_s = time.process_time()
    for _ in range(steps):
        sensed = demo.HybridControllerObservation.from_sim(simulation, fly.name)
        action = controller.step(np.array([1.2, 0.4]), sensed)
        demo.apply_locomotion_action(simulation, fly.name, action)
        simulation.step()
    return steps * STEP_S / (time.process_time() - began_s)


def whole_loop(rig: str, experiment: str, condition: str, animal: str, seconds: float) -> str:
    spent, stamps = Counter[str](), []

    def timer(part: str) -> Callable[..., Any]:
        def timed(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
            began_s = time.process_time()
            result = function(*arguments, **options)
            spent[part] += time.process_time() - began_s
            return result

        return timed

    def progress(share: float) -> None:
        if share * seconds < 0.2:  # start-up, and the driver's first compilations
            spent.clear()
        else:
            stamps.append((share * seconds, time.process_time(), time.perf_counter()))

    choices = {"experiment": Choice(name=experiment), "animal": Choice(name=animal)}
    plan = Plan(rig=find_rig(rig), condition=condition, seconds=seconds, **choices)
    with ExitStack() as stack:
        for part, (owner, name) in PARTS.items():
            stack.enter_context(around(owner, name, timer(part)))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        loop.simulate(plan, folder / "run", progress=progress)
    simulated_s, processor_s, wall_s = np.subtract(stamps[-1], stamps[0])
    shares = ", ".join(f"{part} {s / processor_s:.0%}" for part, s in spent.most_common(3))
    return f"{simulated_s / processor_s:.2f} | {simulated_s / wall_s:.2f} | {shares}"


def hardware(name: str) -> str:
    rig = load_rig(name)
    camera, light = rig.camera_system.cameras[0], next(iter(projector_maps(rig).values()))
    refresh_hz = statistics.mean(display.refresh_hz for display in rig.displays)
    return (
        f"{len(rig.camera_system)} of {camera.width}×{camera.height} at "
        f"{rig.cameras.frame_rate_hz:g} Hz | {len(rig.displays)} of {light.width}×{light.height} "
        f"at {refresh_hz:g} Hz"
    )


def rigs(seconds: float) -> None:
    print("| Rig | Cameras | Displays | Experiment | Animal | Per CPU s | Per wall s | Most time |")
    print("|---" * 8 + "|")
    for rig, experiment, condition, animal in RUNS:
        speed = whole_loop(rig, experiment, condition, animal, seconds)
        print(f"| `{rig}` | {hardware(rig)} | `{experiment}` | `{animal}` | {speed} |", flush=True)


def pace(rig: str, seconds: float, *, quick: bool) -> np.ndarray:
    """Simulated seconds for each of the processor's and of the clock's, after start-up."""
    stamps = []

    def progress(share: float) -> None:
        if share * seconds >= 0.2 and not stamps:
            stamps.append((share * seconds, time.process_time(), time.perf_counter()))

    choices = {"experiment": Choice(name="virtual_post"), "animal": Choice(name="wanderer")}
    plan = Plan(rig=find_rig(rig), seconds=seconds, **choices)
    with tempfile.TemporaryDirectory() as folder:
        loop.simulate(plan, Path(folder) / "run", quick=quick, progress=progress)
        spent_s = np.subtract((seconds, time.process_time(), time.perf_counter()), stamps[0])
    return spent_s[0] / spent_s[1:]


def quick(seconds: float) -> None:
    print("| Rig | With images, per CPU s | Quick, per CPU s | Ratio | Quick, per wall s |")
    print("|---" * 5 + "|")
    for rig in "flycave", "fishvr", "mousemaze":
        filmed, _ = pace(rig, seconds, quick=False)
        cpu, wall = pace(rig, 30 * seconds, quick=True)
        print(
            f"| `{rig}` | {filmed:.1f} | {cpu:.0f} | {cpu / filmed:.1f} | {wall:.0f} |", flush=True
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", nargs="?", choices=("physics", "rigs", "quick"))
    parser.add_argument("--seconds", type=float, default=4.0)
    options = parser.parse_args()
    for part in physics, rigs, quick:
        if options.part in (None, part.__name__):
            part(options.seconds)
