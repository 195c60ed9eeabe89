"""Each CUDA kernel beside its twin, and as a share of the card's memory bandwidth.

    python benchmarks/cuda_kernels.py [--runs 30] [--dots 1000000] [--size 1920 1080]

It needs only CuPy and NumPy. `gpu.py` times whole frames.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

sys.path += [str(Path(__file__).parents[1] / folder) for folder in ("src", "tests")]
from freemovr_engine_cpp.cuda.card import CudaUnavailable, find_card
from freemovr_engine_cpp.cuda.kernels import DOT_BYTES, PIXEL_BYTES, Field, Kernels
from support import cuda_cases as cases

SCRUB_BYTES = 512 << 20
GAMMA = 2.2, 2.2, 2.2


def host_ms(work: Callable[[], Any], runs: int) -> float:
    work()
    times_s = []
    for _ in range(runs):
        began_s = time.perf_counter()
        work()
        times_s.append(time.perf_counter() - began_s)
    return 1e3 * statistics.median(times_s)


def card_ms(cupy: Any, launch: Callable[[], Any], runs: int) -> float:
    scrub, start, end = cupy.zeros(SCRUB_BYTES, np.uint8), cupy.cuda.Event(), cupy.cuda.Event()
    launch()
    times_ms = []
    for _ in range(runs):
        # Empties the card's cache, and keeps it busy while Python queues the launch.
        for level in range(4):
            scrub.fill(level)
        start.record()
        launch()
        end.record()
        end.synchronize()
        times_ms.append(cupy.cuda.get_elapsed_time(start, end))
    return statistics.median(times_ms)


def time_kernels(kernels: Kernels, dots: int, width: int, height: int, runs: int) -> None:
    cupy, rng = kernels.cupy, np.random.default_rng(0)
    rated = cupy.cuda.Device().attributes
    # The clock is in kHz, and memory moves data on both of its edges.
    peak_bytes_per_ms = 2 * rated["MemoryClockRate"] * rated["GlobalMemoryBusWidth"] / 8
    print(f"{kernels.card.name}, rated at {peak_bytes_per_ms / 1e6:.0f} GB/s")

    output = cupy.zeros(max(dots * DOT_BYTES, width * height * PIXEL_BYTES), np.uint8)
    points, (texels, cube) = cases.globe(width, height), cases.painted_cube(512, False)
    projector, source = kernels.projector(points, None, GAMMA, None, False), cupy.asarray(texels)
    columns = [rng.random((dots, across), np.float32) for across in (3, 1, 4)]
    sent, field = list(map(kernels.floats, columns)), Field((0.1, 0.2, 0.3), 4, 0.1, 0.02, False)
    # Each with its twin, and the bytes that it has to read and write once.
    for name, launch, twin, moved_bytes in (
        (
            f"Warp, {width} x {height}",
            lambda: kernels.warp(output.data.ptr, source.data.ptr, cube, projector),
            lambda: cases.warped(points, None, GAMMA, None, False),
            points.nbytes + texels.nbytes + projector.pixels * PIXEL_BYTES,
        ),
        (
            f"PlaceDots, {dots:,}",
            lambda: kernels.place_dots(output.data.ptr, *sent, False),
            lambda: cases.dot_rows(*columns, False),
            sum(column.nbytes for column in columns) + dots * DOT_BYTES,
        ),
        (
            f"PlaceEndlessDots, {dots:,}",
            lambda: kernels.place_endless_dots(output.data.ptr, sent[0], field),
            lambda: cases.endless_rows(columns[0], field),
            columns[0].nbytes + dots * DOT_BYTES,
        ),
    ):
        own_ms, twin_ms = card_ms(cupy, launch, runs), host_ms(twin, 3)
        share = moved_bytes / own_ms / peak_bytes_per_ms
        print(f"{name:30}{own_ms:9.3f} ms, {share:.0%} of the bandwidth; NumPy {twin_ms:.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--dots", type=int, default=1_000_000)
    parser.add_argument("--size", type=int, nargs=2, default=(1920, 1080))
    options = parser.parse_args()
    sizes = options.dots, *options.size, options.runs
    try:
        time_kernels(Kernels(find_card()), *sizes)
    except CudaUnavailable as error:
        if not error.lacking:
            raise
        print(f"Skipped: {error.problem}.")


if __name__ == "__main__":
    main()
