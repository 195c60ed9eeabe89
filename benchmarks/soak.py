"""Memory, threads and descriptors of every process of a rig, over a million camera frames.

    python benchmarks/soak.py [--frames 1000000] [--rate 500]

Two small cameras film one fly, and trials change every second. It needs 2.5 GB of temporary disk.
"""

import argparse
import re
import signal
import tempfile
import time
from pathlib import Path

import pandas as pd
from movie_rig import movie_rig

from freemovr import Recording

PROCESSES = ("tracker", "experiment", "display_left", "recorder", "dashboard")


def usage(pid: int) -> tuple[float, int, int]:
    status = Path(f"/proc/{pid}/status").read_text()
    kilobytes, threads = (
        int(re.findall(rf"{key}:\s*(\d+)", status)[0]) for key in ("VmRSS", "Threads")
    )
    return kilobytes / 1024, threads, len(list(Path(f"/proc/{pid}/fd").iterdir()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=1_000_000)
    parser.add_argument("--rate", type=float, default=500)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        film = {"frames": given.frames, "rate_hz": given.rate, "size_px": (40, 30)}
        with movie_rig(Path(folder), cameras=2, animals=1, refresh_hz=60, **film) as rig:
            rig.run()
            time.sleep(given.frames / given.rate / 10 + 15)
            pids = {name: rig.node(name) for name in PROCESSES if rig.pids(f"__name:={name} ")}
            pids |= {"master": rig.pids("rosmaster_main")[0], "launcher": rig.process.pid}
            samples = []
            while rig.events().count("ended.") < 2:
                samples.append({name: usage(pid) for name, pid in pids.items()})
                time.sleep(5)
            rig.process.send_signal(signal.SIGINT)
            rig.process.wait()
        recording = Recording(rig.out)
        tracked = sum(len(chunk) for chunk in recording.chunks("tracker_timing", ["frame"]))
        print(f"{tracked} frames tracked, {len(recording['trials'])} trials.")
        print(f"Rows lost: {recording.manifest.get('lost_rows', 0)}.")
        shown = pd.concat(recording.chunks("frames", ["status", "late"]))
        print(f"Display frames: {shown.status.value_counts().to_dict()}; {shown.late.sum()} late.")
        print(recording["events"].query("level != 'info'").message.str[:70].value_counts()[:8])
    print("At a tenth of the run, half way, and at the end:")
    print("| Process | Memory (MiB) | Threads | Descriptors |\n|---|---|---|---|")
    for name in pids:
        columns = zip(*(samples[i][name] for i in (0, len(samples) * 4 // 9, -1)), strict=True)
        print(f"| {name} |", *(", ".join(f"{v:.4g}" for v in values) + " |" for values in columns))


if __name__ == "__main__":
    main()
