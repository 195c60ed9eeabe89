"""Wall-clock latency over ROS, by stage, from images in memory to the buffer swap.

    python benchmarks/latency.py [--json] [--real-time] [--seconds 20] [--video [--rounds 3]]

Five 640x512 cameras film two flies. The whole rig runs: tracker, experiment, recorder, dashboard
and one headless display at 120 Hz. It needs 500 MB of temporary disk, and a quiet computer.

    quiet    The cameras are movies at 100 fps, for which the loop's own threads wake.
    locked   They run at 120 fps, locked to the display.
    drivers  As quiet, but a Python thread wakes for each image, as with real cameras.
    busy     Only with --real-time: as quiet, with the dashboard open and a busy process.

With --video it gives what saving video costs the pose, in the case `drivers` or that of --only.
Runs with and without take turns. `clips` saves 4 s in every 5, whole and lossless, of which 2 s
come from the buffer at once. `crops` saves two of 64 pixels from every image, and `all` everything.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import yaml
from movie_rig import movie_rig

from flydra_tracker.cameras.movie import AS_DRIVER_VARIABLE
from freemovr_rig.master import ros_graph
from support.dashboard import watching
from support.live_rig import LiveRig, wait_until
from support.ros import stop

RATE_HZ, REFRESH_HZ = 100, 120
SETTLE_S = 8
CASES = ["quiet", "locked", "drivers", "busy"]
PRIORITIES = {"tracker": {"priority": 60}, "display_left": {"priority": 50}}
VIDEO = {
    "off": {},
    "clips": {"save": "clips", "buffer_s": 2},
    "crops": {"save": "all", "crop_px": 64, "crops": 2},
    "all": {"save": "all"},
}
CLIPPING = """
from freemovr import Experiment
from freemovr_plugins.worlds import Blank

class Clipping(Experiment):
    folder: str = ""
    clips: bool = False
    trial_s = 5.0
    rest_s = 0.0

    def start(self, trial):
        trial.show(Blank())
        if self.clips:
            trial.save_clip(2, 2)
"""
STAGES = {
    "detect": "Detection, summed over cameras",
    "track": "Tracking",
    "pose": "**Images in memory to pose published**",
    "arrival": "Images in memory to pose in the display",
    "draw": "Drawing",
    "taken": "Images in memory to drawing begun",
    "swap": "**Images in memory to buffer swapped**",
}


def measure(rig: LiveRig, seconds: float, case: str, *options: object) -> dict[str, float]:
    """Each stage's median and 99th percentile, in milliseconds."""
    rig.run(*options, **{AS_DRIVER_VARIABLE: "1"} if case == "drivers" else {})
    wait_until(lambda: len(rig.table("tracker_timing")))
    with ExitStack() as load:
        if case == "busy":
            load.enter_context(watching(rig))
            load.callback(stop, subprocess.Popen(["sh", "-c", "while :; do :; done"]))
        began_s = time.time() + SETTLE_S
        time.sleep(SETTLE_S + seconds)
        # Of its last 500 arrivals. Some meet the start of the process that asks.
        display = rig.ask("health")["/display_left"]
    rig.process.send_signal(signal.SIGINT)
    rig.process.wait()

    during = f"{began_s} < exposure_s < {began_s + seconds}"
    timing = rig.table("tracker_timing").query(during)
    frames = rig.table("frames").query(f"{during} and status == 'world'")
    # A frame that was overtaken, and never sent, counts as published with the next.
    stages = {
        "detect": timing.detect_s,
        "track": timing.track_s,
        "pose": timing.published_s.bfill().ffill() - timing.exposure_s,
        "draw": frames.draw_s,
        "taken": frames.started_s - frames.exposure_s,
        "swap": frames.swap_s - frames.exposure_s,
    }
    figures = {"arrival_ms": display["arrived_ms"], "arrival_p99_ms": display["arrived_p99_ms"]}
    for name, times_s in stages.items():
        figures[f"{name}_ms"], figures[f"{name}_p99_ms"] = np.percentile(times_s, [50, 99]) * 1e3
    figures["late_frames"] = frames.late.mean()
    figures["whole_frames"] = (timing.cameras == timing.cameras.max()).mean()
    return {name: round(float(value), 4) for name, value in figures.items()}


@contextmanager
def rig_for(case: str, *, real_time: bool) -> Iterator[LiveRig]:
    lock = case == "locked"
    film = {"cameras": 5, "animals": 2, "size_px": (640, 512), "frames": None, "lock": lock}
    rates = {"rate_hz": REFRESH_HZ if lock else RATE_HZ, "refresh_hz": REFRESH_HZ}
    sections = {"supervision": {"nodes": PRIORITIES}} if real_time else {}
    with (
        tempfile.TemporaryDirectory() as folder,
        movie_rig(Path(folder), **film, **rates, **sections) as rig,
    ):
        os.sync()  # or the movies would still be on their way to the disk
        yield rig


def run_case(case: str, seconds: float, *, real_time: bool) -> dict[str, float]:
    with rig_for(case, real_time=real_time) as rig:
        return measure(rig, seconds, case)


def video_costs(case: str, seconds: float, rounds: int, *, real_time: bool) -> dict[str, float]:
    """For each way of saving, medians over the rounds; and the pose's beside that without video."""
    runs: dict[str, list[tuple[float, float, float]]] = {name: [] for name in VIDEO}
    with rig_for(case, real_time=real_time) as rig:
        plain, rig.plugins = yaml.safe_load(rig.rig.read_text()), rig.folder / "clipping.py"
        rig.plugins.write_text(CLIPPING)
        for name in list(VIDEO) * rounds:
            rig.rig.write_text(yaml.safe_dump(plain | {"video": VIDEO[name]}))
            options = ["--experiment", "clipping", "--set", f"clips={name == 'clips'}"]
            figures = measure(rig, seconds, case, *options)
            dropped = rig.table("video_drops").images.sum()
            runs[name].append((figures["pose_ms"], figures["pose_p99_ms"], dropped))
            shutil.rmtree(rig.out)
            os.sync()
    costs: dict[str, float] = {}
    for name, own in runs.items():
        medians_ms, tails_ms, dropped = np.transpose(own)
        costs[f"{name}_pose_ms"] = float(np.median(medians_ms))
        costs[f"{name}_pose_spread_ms"] = float(np.ptp(medians_ms))
        costs[f"{name}_pose_p99_ms"] = float(np.median(tails_ms))
        costs[f"{name}_cost"] = costs[f"{name}_pose_ms"] / costs["off_pose_ms"] - 1
        costs[f"{name}_dropped"] = int(dropped.sum())
    return costs


def print_video_costs(costs: dict[str, float]) -> None:
    print("| Video | Pose (ms) | Range of medians | Cost to the median | Images dropped |")
    print("|---" * 5 + "|")
    for name in VIDEO:
        keys = ("pose_ms", "pose_p99_ms", "pose_spread_ms", "cost", "dropped")
        cells = "{:.3f} / {:.2f} | {:.3f} | {:+.1%} | {}"
        print(f"| {name} | {cells.format(*(costs[f'{name}_{key}'] for key in keys))} |")


def hop_ms() -> float:
    with tempfile.TemporaryDirectory() as name, LiveRig(folder := Path(name)) as rig:
        with ros_graph(folder) as master:
            rig.uri = master.uri
            rig.ros(Path(__file__).with_name("ros_hop.py"), folder / "hop.txt").wait()
        return round(float((folder / "hop.txt").read_text()) * 1e3, 4)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=20, help="measured in each run")
    parser.add_argument("--real-time", action="store_true", help="give the hot threads priority")
    parser.add_argument("--only", choices=CASES, help="run this case alone")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--video", action="store_true", help="measure what saving video costs")
    parser.add_argument("--rounds", type=int, default=3, help="with --video, runs of each kind")
    given = parser.parse_args()
    if given.video:
        case = given.only or "drivers"
        costs = video_costs(case, given.seconds, given.rounds, real_time=given.real_time)
        print(json.dumps(costs)) if given.json else print_video_costs(costs)
        return
    cases = [given.only] if given.only else CASES[: 3 + given.real_time]
    results = {case: run_case(case, given.seconds, real_time=given.real_time) for case in cases}
    if given.json:
        flat = {
            f"{case}_{name}".removeprefix("quiet_"): value
            for case, figures in results.items()
            for name, value in figures.items()
        }
        print(json.dumps({**flat, "hop_ms": hop_ms()}))
        return
    print(f"Milliseconds: median / 99th percentile. A bare rospy hop takes {hop_ms():.2f}.")
    print("| Stage |", *(f"{case.capitalize()} |" for case in cases))
    print("|---" * (len(cases) + 1) + "|")
    for name, title in STAGES.items():
        pairs = ((each[f"{name}_ms"], each[f"{name}_p99_ms"]) for each in results.values())
        print(f"| {title} |", *(f"{median:.2f} / {tail:.2f} |" for median, tail in pairs))
    print("| Late frames |", *(f"{each['late_frames']:.1%} |" for each in results.values()))


if __name__ == "__main__":
    main()
