"""The lines' timing in a whole run over ROS, with the I/O board's firmware in simavr.

python benchmarks/lines.py [--trials 10]
"""

import argparse
import os
import random
import signal
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.live_rig import wait_until
from support.ros import processes_marked, stop
from support.wired_rig import MAX_ON_S, light_up, wired_night


def off_after_freezing(rig, pids: list[int]) -> float:
    light_up(rig)
    time.sleep(random.uniform(0, 0.1))
    frozen_s = time.time()
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    time.sleep(0.5)
    off_s = rig.board.pulses("9")[-1][1]
    for pid in pids:
        os.kill(pid, signal.SIGCONT)
    return off_s - frozen_s


def beyond_the_limit_while_hung(rig) -> float:
    light_up(rig)
    (rig.folder / "stuck").touch()
    wait_until(lambda: not rig.lamp.on)
    (rig.folder / "stuck").unlink()
    return float(np.diff(rig.lamp.lit_s[-1])[0] - MAX_ON_S)


def measure(rig, trials: int) -> dict[str, list[float]]:
    figures, licks_s = {}, []
    for _ in range(10 * trials):
        licks_s.append(rig.board.set_pin("2", 0, time.time() + 0.02))
        rig.board.set_pin("2", 1, licks_s[-1] + 0.03)
        time.sleep(random.uniform(0.1, 0.2))
    figures["A serial output beyond its max_on_s, with the plugin hung"] = [
        beyond_the_limit_while_hung(rig) for _ in range(trials)
    ]
    for what, pids in {
        "the experiment": [rig.node("experiment")],
        "every process": list(processes_marked(rig.mark)),
    }.items():
        figures[f"From kill -STOP of {what} to a pin off"] = [
            off_after_freezing(rig, pids) for _ in range(trials)
        ]
    stop(rig.process)
    stamps_s = rig.table("inputs").query("name == 'lick' and value == 1").time_s.to_numpy()
    figures["Error of a lick's recorded time"] = stamps_s - licks_s
    true_s = [edge.time_s for edge in rig.board.edges("12") if edge.level]
    figures["Error of a sync pulse's recorded time"] = rig.table("sync_pulses").time_s - true_s
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=10)
    trials = parser.parse_args().trials
    with tempfile.TemporaryDirectory() as folder, wired_night(Path(folder), error=-0.005) as rig:
        for name, seconds in measure(rig, trials).items():
            ms = 1e3 * np.abs(seconds)
            print(f"{name}: median {np.median(ms):.2f} ms, worst {ms.max():.2f} ms, of {len(ms)}")
