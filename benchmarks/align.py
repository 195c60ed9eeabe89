"""How well `freemovr align` maps a clock, and how often it takes another run for this one.

python benchmarks/align.py [SEEDS]
"""

import sys
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from freemovr import InputError
from freemovr_analysis.alignment.aligning import fit_pulses
from freemovr_analysis.alignment.matching import first_edges, match_pulses
from support.pulses import CASES, Pulses, sent_s


def accuracy(seeds):
    print("case: refused; the line's worst error in the run, ms: median, 99%, most; the mapping's")
    print("among the pulses seen: most; runs within 1.05 of the stated error; processor s")
    for name, case in CASES.items():
        count = max(round(seeds * min(1, 300 / case["seconds"])), 3)
        rows, began_s = [], time.process_time()
        for seed in range(count):
            pulses = Pulses(seed, **case)
            try:
                fit, result = fit_pulses(pulses.ours_s, pulses.theirs_s)
            except InputError:
                continue
            line_ms = pulses.line_error_ms(result)
            rows.append((line_ms, pulses.mapping_error_ms(fit), result["line_error_ms"]))
        line_ms, mapping_ms, stated_ms = np.array(rows or [[np.nan] * 3]).T
        spread = " ".join(f"{each:.3f}" for each in np.quantile(line_ms, (0.5, 0.99, 1)))
        print(
            f"{name}: {count - len(rows)}/{count}; {spread}; {mapping_ms.max():.3f}; "
            f"{(line_ms <= 1.05 * stated_ms).sum()}; {(time.process_time() - began_s) / count:.2f}"
        )


def false_matches(seeds):
    print("unrelated runs: how many got a chance below 1e-1, 1e-2, 1e-3 and 1e-6")
    kinds = {"usual": {}, "narrow": {"range_s": (0.45, 0.55)}, "on a grid": {"grid_s": 1 / 60}}
    for name, kind in kinds.items():
        chances = []
        for seed in range(seeds):
            rng = np.random.default_rng(seed)
            ours_s, theirs_s = (sent_s(rng, rng.choice([8, 20, 300]), **kind) for _ in range(2))
            chances.append(match_pulses(ours_s, first_edges(theirs_s, ours_s)).chance)
        counts = [int((np.array(chances) < limit).sum()) for limit in (1e-1, 1e-2, 1e-3, 1e-6)]
        print(f"{name}, of {seeds}: {counts}")


if __name__ == "__main__":
    seeds = int(sys.argv[1]) if sys.argv[1:] else 1000
    accuracy(seeds)
    false_matches(seeds)
