"""What locking the cameras to the refresh does for the true error at a simulated fly's eye.

    python benchmarks/lock.py [--seeds 6] [--seconds 6]

A fly flies in `flycave`, whose displays refresh at 120 Hz. Unlocked cameras at 121 frames a second
pass through every phase of the refresh once a second, which is the fair match for locked ones.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.locked_flights import EYE_AHEAD_M, flight

CASES = {
    "100 fps, unlocked": (100, None),
    "121 fps, unlocked": (121, None),
    "120 fps, locked": (120, "projector1"),
}


def figures(frames: pd.DataFrame) -> dict[str, float]:
    return {
        "Exposure to light, mean, ms": 1e3 * (frames.display_s - frames.exposure_s).mean(),
        "Error, mean, mm": 1e3 * frames.true_error_m.mean(),
        "Error, median, mm": 1e3 * frames.true_error_m.median(),
        "Error, 95th percentile, mm": 1e3 * frames.true_error_m.quantile(0.95),
        "Error, mean, °": frames.true_error_deg.mean(),
        "Error, 95th percentile, °": frames.true_error_deg.quantile(0.95),
    }


def compare(seeds: int, seconds: float, eye_ahead_m: float) -> None:
    runs = {}
    for seed in range(seeds):
        with tempfile.TemporaryDirectory() as folder:
            flights = flight(Path(folder), CASES.values(), seed, seconds, eye_ahead_m)
            runs |= {(case, seed): frames for case, frames in zip(CASES, flights, strict=True)}
    pooled = {case: pd.concat(runs[case, seed] for seed in range(seeds)) for case in CASES}
    print(f"\nWith eye.offset_m at [{eye_ahead_m:g}, 0, 0]:")
    print(pd.DataFrame({case: figures(f) for case, f in pooled.items()}).round(3).to_string())
    means_mm = pd.Series({key: 1e3 * frames.true_error_m.mean() for key, frames in runs.items()})
    print("Mean error in mm, by seed:", means_mm.unstack().round(3).to_string(), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=6)
    parser.add_argument("--seconds", type=float, default=6)
    given = parser.parse_args()
    for eye_ahead_m in (0.0, EYE_AHEAD_M):
        compare(given.seeds, given.seconds, eye_ahead_m)


if __name__ == "__main__":
    main()
