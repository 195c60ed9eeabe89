"""`design`'s tracking error against longer simulations with other seeds, before and after placing.

python benchmarks/design.py [RIG ...] [--seconds 30] [--seeds 2]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from freemovr import Recording, load_rig
from freemovr.recording.rig_copy import write_rig
from freemovr.rig import built_in_rigs
from freemovr_cli.plan_options import make_plan
from freemovr_design import design_rig, place_cameras
from freemovr_sim import simulate

TUNNEL = Path(__file__).parents[1] / "examples/wind_tunnel/rig.yaml"


def simulated_mm(rig: str | Path, seconds: float, seed: int, out: Path) -> float:
    plan = make_plan(rig, "virtual_post", animal="wanderer", seconds=seconds, seed=seed)
    simulate(plan, out)
    recording = Recording(out)
    both = recording["kalman_estimates"].merge(recording["truth"], on="frame", suffixes=("", "_"))
    gaps_m = both[["x", "y", "z"]].to_numpy() - both[["x_", "y_", "z_"]].to_numpy()
    return 1e3 * float(np.percentile(np.linalg.norm(gaps_m, axis=1), 95))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rigs", nargs="*", default=[*built_in_rigs(), "tunnel", "placed"])
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--seeds", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for number, name in enumerate(options.rigs):
            rig = {"tunnel": TUNNEL, "placed": Path(scratch, "placed.yaml")}.get(name, name)
            if name == "placed":
                write_rig(place_cameras(load_rig(TUNNEL)), rig)
            found = design_rig(load_rig(rig))
            measured = [
                simulated_mm(rig, options.seconds, seed, Path(scratch, f"{number}-{seed}"))
                for seed in range(1, options.seeds + 1)
            ]
            print(
                f"{name}: design {found['tracking_mm_p95']:.3f} mm; simulated "
                f"{', '.join(f'{mm:.3f}' for mm in measured)}; over the arena "
                f"{found['arena_tracking_mm_p95']:.3f}; out of view "
                f"{found['untracked_percent']:.1f}%; weakest {found['weakest']}",
                flush=True,
            )


if __name__ == "__main__":
    main()
