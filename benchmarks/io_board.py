"""The I/O board's timing, with its real firmware in simavr.

    python benchmarks/io_board.py [--starts 20] [--trials 20]

The first figures count the chip's cycles, and are the same on any computer. The rest go through a
pseudo-terminal on the wall clock, so they want a quiet one.
"""

import argparse
import math
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from freemovr.rig.wiring import DIGITAL_PINS
from freemovr_experiment.board import InputPin, IoBoard, OutputPin
from support.simavr import HOLDS_PIN_5_ON, Bench, SteppedBench
from support.waiting import wait_until

INF = math.inf
RNG = random.Random(0)


def show(name: str, seconds: list[float]) -> None:
    sizes_ms = 1e3 * np.abs(seconds)
    print(f"  {name}: median {np.median(sizes_ms):.3f} ms, worst {sizes_ms.max():.3f} ms")


def trials(bench, board: IoBoard, count: int, figures: dict[str, list[float]]) -> None:
    """The first comes straight after the opening."""
    for trial in range(count):
        touched_s = bench.set_pin("2", 1 - trial % 2, bench.now() + RNG.uniform(0.005, 0.05))
        asked_s = bench.now()
        board.drive("9", 0.04, INF, 1, 1, INF)
        stamps_s = {event.pin: event.time_s for event in bench.read(board, RNG.uniform(0.2, 0.8))}
        start_s, end_s = bench.pulses("9")[-1]
        figures.setdefault("Error of a 40 ms pulse", []).append(end_s - start_s - 0.04)
        figures.setdefault("Error of an input's time", []).append(stamps_s["2"] - touched_s)
        figures.setdefault("Error of an output's time", []).append(stamps_s["9"] - end_s)
        figures.setdefault("From the call to the pin", []).append(start_s - asked_s)


def in_cycles(starts: int, count: int) -> None:
    figures: dict[str, list[float]] = {}
    for start in range(starts):
        error, hold_s = RNG.uniform(-0.005, 0.005), (0.001, 0.004, 0.016)[start % 3]
        with SteppedBench(error=error, hold_s=hold_s) as bench:
            board = bench.connect([OutputPin("9")], [InputPin("2")])
            board.drive("9", 1, INF, 1, 1, INF)
            bench.read(board, 1.1)
            figures.setdefault("Error of a first pulse of 1 s", []).append(
                np.diff(bench.pulses("9")[0])[0] - 1
            )
            board.close()
            trials(bench, bench.connect([OutputPin("9")], [InputPin("2")]), count, figures)
    print(f"In cycles: {starts} starts of {count} trials, the resonator up to 0.5% off")
    for name, seconds in figures.items():
        show(name, seconds)


def under_load() -> None:
    print("In cycles: trains of 0.2 ms pulses at about 500 Hz, and 1000 samples a second")
    for trains, rate_hz in (1, 1000), (2, 1000), (3, 0), (3, 1000):
        pins = DIGITAL_PINS[:trains]
        with SteppedBench(hold_s=0.016) as bench:
            board = bench.connect(list(map(OutputPin, pins)), [InputPin("A0", rate_hz=rate_hz)])
            for index, pin in enumerate(pins):
                board.drive(pin, 0.0002, 0.002 + 7e-6 * index**2, 2000, 1, INF)
            bench.read(board, 4.2)
            errors_s = np.concatenate([np.diff(bench.pulses(pin)).ravel() - 0.0002 for pin in pins])
            lost = "some lost" if bench.complaints else "none lost"
            show(f"{trains} trains, {rate_hz} samples, {lost}. Error of a width", list(errors_s))


def on_the_wall_clock(folder: str, count: int) -> None:
    def bench_s() -> float:
        fields = Path(f"/proc/{bench.process.pid}/stat").read_text().split()
        return sum(map(int, fields[13:15])) / os.sysconf("SC_CLK_TCK")

    print(f"On the wall clock: {count} trials, the resonator 0.5% slow")
    figures: dict[str, list[float]] = {}
    with Bench(folder, error=-0.005) as bench:
        with closing(IoBoard(bench.port, [OutputPin("9")], [InputPin("2")])) as board:
            trials(bench, board, count, figures)
            before_s = np.array([time.process_time(), bench_s()])
            bench.read(board, 10)
            driver, simavr = (np.array([time.process_time(), bench_s()]) - before_s) / 10
        child = subprocess.Popen([sys.executable, "-c", HOLDS_PIN_5_ON, bench.port])
        try:
            for _ in range(count):
                child.send_signal(signal.SIGCONT)
                wait_until(lambda: bench.level("5"))
                time.sleep(RNG.uniform(0.05, 0.1))
                stopped_s = time.time()
                child.send_signal(signal.SIGSTOP)
                time.sleep(0.4)
                off_s = bench.pulses("5")[-1][1]
                figures.setdefault("From kill -STOP to off", []).append(off_s - stopped_s)
        finally:
            child.kill()
    for name, seconds in figures.items():
        show(name, seconds)
    print(f"  Share of a core at rest: the driver {driver:.1%}, simavr {simavr:.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--starts", type=int, default=20)
    parser.add_argument("--trials", type=int, default=20)
    arguments = parser.parse_args()
    in_cycles(arguments.starts, arguments.trials)
    under_load()
    with tempfile.TemporaryDirectory() as folder:
        on_the_wall_clock(folder, arguments.trials)
