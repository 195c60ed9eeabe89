"""Wall-clock latency over ROS, by stage, from images in memory to the buffer swap.

    python benchmarks/latency.py [--seconds 30] [--real-time]

Five 640x512 cameras film two flies at 100 fps. The whole rig runs: tracker, experiment, recorder,
dashboard and one headless display. It needs 5 GB of temporary disk, and a quiet computer.
"""

import argparse
import os
import signal
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

import numpy as np
from movie_rig import movie_rig

from freemovr_rig.master import ros_graph
from support.dashboard import watching
from support.live_rig import LiveRig, wait_until

RATE_HZ = 100
SETTLE_S = 12


def measure(rig: LiveRig, seconds: float, page: str) -> dict[str, tuple[float, float]]:
    """By stage, the median and the 99th percentile in milliseconds."""
    rig.out = rig.folder / f"{page}.braid"
    rig.run()
    began_s = wait_until(lambda: len(t := rig.table("tracker_timing")) and t.exposure_s[0])
    with nullcontext() if page == "closed" else watching(rig, enlarged=page == "enlarged"):
        time.sleep(max(began_s + seconds - time.time(), 0) + 0.3)
    # The movies have ended, so asking disturbs nothing. The display keeps its last 500 arrivals.
    display = rig.ask("health")["/display_left"]
    hop = rig.folder / "hop.txt"
    rig.process.send_signal(signal.SIGINT)
    rig.process.wait()
    with ros_graph(rig.folder) as master:
        rig.uri = master.uri
        rig.ros(Path(__file__).with_name("ros_hop.py"), hop).wait()

    timing = rig.table("tracker_timing").query(f"exposure_s > {began_s + SETTLE_S}")
    frames = rig.table("frames").query(f"exposure_s > {began_s + SETTLE_S} and status == 'world'")
    frames = frames[frames.swap_s < timing.exposure_s.max()]
    stages = {
        "Detection, summed over cameras": timing.detect_s,
        "Tracking": timing.track_s,
        "**Images in memory to pose published**": timing.published_s - timing.exposure_s,
        "Drawing": frames.draw_s,
        "Images in memory to drawing begun": frames.started_s - frames.exposure_s,
        "Images in memory to buffer swapped": frames.swap_s - frames.exposure_s,
    }
    result = {name: tuple(np.percentile(each, [50, 99]) * 1e3) for name, each in stages.items()}
    arrived = float(display["arrived_ms"]), float(display["arrived_p99_ms"])
    hop_ms = float(hop.read_text()) * 1e3
    return result | {
        "**Images in memory to pose in the display**": arrived,
        "A bare rospy hop": (hop_ms, np.nan),
        "Pose in the display, in hops": (arrived[0] / hop_ms, np.nan),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--closed-only", action="store_true", help="skip the open dashboard")
    parser.add_argument("--real-time", action="store_true", help="use priority and pinning")
    given = parser.parse_args()
    film = {"frames": round(given.seconds * RATE_HZ), "rate_hz": RATE_HZ, "size_px": (640, 512)}
    nodes = {"tracker": {"priority": 60, "cpus": [0]}, "display_left": {"priority": 50}}
    sections = {"supervision": {"nodes": nodes}} if given.real_time else {}
    cases = ["closed"] if given.closed_only else ["closed", "open", "enlarged"]
    with (
        tempfile.TemporaryDirectory() as folder,
        movie_rig(Path(folder), cameras=5, animals=2, refresh_hz=120, **film, **sections) as rig,
    ):
        os.sync()  # or the movies would still be on their way to the disk
        results = [measure(rig, given.seconds, page) for page in cases]
    print("Milliseconds: median / 99th percentile.")
    print("| Stage |", *(f"Dashboard {page} |" for page in cases))
    print("|---" * (len(cases) + 1) + "|")
    for stage in results[0]:
        cells = (" / ".join(f"{v:.2f}" for v in each[stage] if np.isfinite(v)) for each in results)
        print(f"| {stage} |", *(f"{cell} |" for cell in cells))


if __name__ == "__main__":
    main()
