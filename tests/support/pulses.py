"""Sync pulses as a rig stamps them and as another system does, with the true clocks known."""

import numpy as np

from freemovr_analysis.alignment.aligning import mapping_of
from freemovr_analysis.alignment.stored import AlignmentInputs

UNIX_S = 1.8e9
_REAL = {"start_s": UNIX_S, "jitter_s": 5e-5, "late": 0.01}
_SPOILT = {"missed": 0.1, "cut": (0.25, 0)}
CASES = {
    "simulated, 20 s": {"seconds": 20, **_SPOILT},
    "0.05 ms, 20 s": {"seconds": 20, **_SPOILT, **_REAL},
    "0.05 ms, 30 s": {"seconds": 30, **_SPOILT, **_REAL},
    "0.2 ms, 30 s": {"seconds": 30, **_SPOILT, **_REAL, "jitter_s": 2e-4},
    "1 ms, 30 s": {"seconds": 30, **_SPOILT, **_REAL, "jitter_s": 1e-3},
    "1 ms, 20 min": {"seconds": 1200, **_SPOILT, **_REAL, "jitter_s": 1e-3},
    "ten pulses": {"seconds": 5.25, **_REAL},
    "9000 ppm": {"seconds": 60, "ppm": -9000, **_SPOILT, **_REAL},
    "half missed": {"seconds": 120, "missed": 0.5, **_REAL},
    "noisy line": {"seconds": 60, "false": 0.3, "edges_s": (2e-4, 1e-3, 0.05), **_SPOILT, **_REAL},
    "within a night": {"seconds": 20, "around_s": 3000, "missed": 0.1, **_REAL},
    "camera": {"seconds": 60, "sample_hz": 30, "ppm": 1000, **_SPOILT, **_REAL},
    "jumps": {"seconds": 200, "jumps": ((50, -0.004), (90, -20), (160, 0.3)), **_REAL},
    "night": {"seconds": 50_000, "wander_s": 0.02, "false": 0.01, **_SPOILT, **_REAL},
    "night, camera": {"seconds": 50_000, "sample_hz": 30, "wander_s": 0.02, **_SPOILT, **_REAL},
}


def sent_s(rng, seconds, range_s=(0.2, 0.8), grid_s=None):
    times_s = rng.uniform(*range_s, round(seconds / np.mean(range_s))).cumsum()
    return np.ceil(times_s / grid_s) * grid_s if grid_s else times_s


class Pulses:
    """`late` is the share of our stamps that are up to 20 ms late, `cut` the shares of the run that
    the other system lacks at either end, and `around_s` how long it saw other runs round it.
    At each of `jumps`, a time and a size, its clock leaps; a leap back is time that it missed."""

    def __init__(
        self,
        seed,
        seconds,
        *,
        start_s=0.0,
        jitter_s=0.0,
        late=0.0,
        ppm=100,
        wander_s=0.0,
        jumps=(),
        sample_hz=30_000,
        missed=0.0,
        false=0.0,
        edges_s=(),
        cut=(0, 0),
        around_s=0,
    ):
        rng = np.random.default_rng(seed)
        self.start_s, self.ppm, self.wander_s, self.jumps = start_s, ppm, wander_s, jumps
        self.offset_s = around_s + rng.uniform(10, 100)
        true_s = sent_s(rng, seconds)
        self.run_s = np.linspace(0, true_s[-1], 5000)
        delays_s = (rng.random(len(true_s)) < late) * rng.uniform(0, 0.02, len(true_s))
        self.ours_s = start_s + true_s + rng.normal(0, jitter_s, len(true_s)) + delays_s
        seen = (true_s > cut[0] * true_s[-1]) & (true_s <= (1 - cut[1]) * true_s[-1])
        for at_s, size_s in jumps:
            seen &= (true_s < at_s) | (true_s > at_s - size_s)
            self.run_s = self.run_s[(self.run_s < at_s) | (self.run_s > at_s - size_s)]
        seen_s = true_s[seen & (rng.random(len(true_s)) >= missed)]
        self.seen_s = self.run_s[(self.run_s > seen_s[0]) & (self.run_s < seen_s[-1])]
        edges = [seen_s + after_s for after_s in (0, *edges_s)]
        edges.append(rng.uniform(seen_s[0], seen_s[-1], round(false * len(seen_s))))
        edges += [-2 - sent_s(rng, around_s), true_s[-1] + 2 + sent_s(rng, around_s)]
        self.samples = np.round(np.sort(self.other_s(np.concatenate(edges))) * sample_hz)
        self.theirs_s = np.unique(self.samples) / sample_hz

    def other_s(self, since_s):
        """The other clock, truly, so long after the run began."""
        wander_s = self.wander_s * np.sin(since_s / 700) * np.cos(since_s / 4100)
        leaps_s = sum(size_s * (since_s >= at_s) for at_s, size_s in self.jumps)
        return self.offset_s + (1 + self.ppm * 1e-6) * since_s + wander_s + leaps_s

    def line_error_ms(self, result):
        line_s = result["offset_s"] + result["rate"] * (self.start_s + self.run_s)
        return 1e3 * np.abs(line_s - self.other_s(self.run_s)).max()

    def mapping_error_ms(self, fit):
        mapped_s = mapping(fit).to_other(self.start_s + self.seen_s)
        return 1e3 * np.nanmax(np.abs(mapped_s - self.other_s(self.seen_s)))


def mapping(fit):
    unnamed = dict.fromkeys(("times", "times_sha256", "sync_pulses_sha256"), "")
    return mapping_of(fit, AlignmentInputs(column=None, rate_hz=None, **unnamed), {})
