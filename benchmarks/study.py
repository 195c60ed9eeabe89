"""`freemovr study` on quick rehearsals: its time and memory, and how often its intervals are wrong.

    python benchmarks/study.py size [--recordings 30] [--hours 1] [--keep DIR]
    python benchmarks/study.py intervals [--studies 200] [--keep DIR]

`size` rehearses once, and links that recording's tables into each folder. `intervals` rehearses a
pool of nights that differ in speed, and gives each study eight of them, with genotypes by chance.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

POOL, PER_GROUP, NIGHT_S = 60, 4, 10
SPEED, SPREAD, PLANTED = 0.2, 0.02, 0.06
"""In m/s: a fly's usual speed, how nights differ in it, and what the mutant adds."""


def size(folder: Path, options: argparse.Namespace) -> None:
    if not (source := folder / "hour.braid").exists():
        rehearsal = ["simulate", "flycave", "--experiment=virtual_post", "--animal=wanderer"]
        run(*rehearsal, "--quick", f"--seconds={3600 * options.hours}", f"--out={source}")
    shutil.rmtree(nights := folder / "nights", ignore_errors=True)
    manifest = json.loads((source / "manifest.json").read_text())
    for night in range(options.recordings):
        leave = shutil.ignore_patterns("manifest.json", "smoothed*")
        copy = shutil.copytree(source, nights / str(night), copy_function=os.link, ignore=leave)
        manifest["plan"] |= {"seed": night, "subject": {"genotype": "ab"[night % 2]}}
        (copy / "manifest.json").write_text(json.dumps(manifest))
    study = ["study", *map(str, nights.iterdir()), "--by=genotype", f"--out={folder / 'study'}"]
    first, second = run(*study), run(*study)
    print("first run:", first, "\nsecond run:", second)
    print(f"ratio: {second['wall_s'] / first['wall_s']:.3f} by the clock")


def run(*arguments: str) -> dict[str, float]:
    began_s = time.perf_counter()
    command = [sys.executable, "-m", "freemovr_cli", *arguments]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    assert not status
    return {
        "wall_s": round(time.perf_counter() - began_s, 1),
        "processor_s": round(usage.ru_utime + usage.ru_stime, 1),
        "peak_mb": round(usage.ru_maxrss / 1e3),
    }


def intervals(folder: Path, options: argparse.Namespace) -> None:
    import numpy as np
    import pandas as pd

    from freemovr_analysis import Cohort
    from freemovr_cli.plan_options import make_plan
    from freemovr_sim import simulate

    def night(seed: int, speed: float) -> Path:
        if not (out := folder / f"night{seed}").exists():
            settings = {"settings": ["trial_s=2"], "animal_settings": [f"speed_m_per_s={speed}"]}
            when = {"seconds": NIGHT_S, "seed": seed}
            plan = make_plan("flycave", "virtual_post", animal="wanderer", **when, **settings)
            simulate(plan, out, quick=True)
        return out

    def effects(wild: list[Path], mutant: list[Path]) -> pd.DataFrame:
        rows = [f"{path.name},{'wt' if path in wild else 'mutant'}" for path in wild + mutant]
        (sheet := folder / "facts.csv").write_text("\n".join(["recording,genotype", *rows]))
        found = Cohort(wild + mutant, "genotype", facts=sheet).effects
        return found.query("trials == 'kept' and condition == 'all conditions'").set_index(
            "measure"
        )

    def true_speed(path: Path) -> float:
        steps_m = pd.read_csv(path / "truth.csv")[["x", "y", "z"]].diff()
        speeds, trials = 100 * np.linalg.norm(steps_m, axis=1), pd.read_csv(path / "trials.csv")
        trials["speed"] = [speeds[t.start_frame : t.end_frame].mean() for t in trials.itertuples()]
        return trials[trials.counted == 1].groupby("condition").speed.mean().mean()

    rng = np.random.default_rng(0)
    pool = [night(seed, rng.normal(SPEED, SPREAD)) for seed in range(POOL)]
    mutants = [night(POOL + seed, rng.normal(SPEED + PLANTED, SPREAD)) for seed in range(8)]
    found = effects(pool[:8], mutants).loc["speed_m_per_s"]
    true = np.mean(list(map(true_speed, mutants))) - np.mean(list(map(true_speed, pool[:8])))
    print(f"planted: {found.effect:.4f} m/s ({found.low:.4f} to {found.high:.4f}); true {true:.4f}")
    missed = []
    for seed in range(options.studies):
        chosen = [pool[i] for i in np.random.default_rng(seed).permutation(POOL)[: 2 * PER_GROUP]]
        table = effects(chosen[:PER_GROUP], chosen[PER_GROUP:])
        missed.append((table.low > 0) | (table.high < 0))
    print(f"with none planted, the percentage of {len(missed)} intervals that miss zero:")
    print((100 * pd.DataFrame(missed).mean()).to_string())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("size", "intervals"))
    parser.add_argument("--recordings", type=int, default=30)
    parser.add_argument("--hours", type=float, default=1)
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--keep", type=Path, help="keep the rehearsals here, or use them again")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CACHE_HOME"] = scratch
        (folder := options.keep or Path(scratch)).mkdir(exist_ok=True)
        {"size": size, "intervals": intervals}[options.part](folder, options)


if __name__ == "__main__":
    main()
