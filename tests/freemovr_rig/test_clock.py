import numpy as np
import pytest

from freemovr.plumbing.rig_clock import RigClock


class TwoComputers:
    """Messages take 0.1 ms, and wait in queues for much longer on their way back."""

    def __init__(self):
        self.true_s, self.ahead_s, self.rng = 1e9, 0.006, np.random.default_rng(0)
        self.clock = RigClock(lambda: self.true_s + self.ahead_s)

    def ask(self):
        self.true_s += 0.0001 + self.rng.exponential(0.0001)
        answer_s = self.true_s
        self.true_s += 0.0001 + self.rng.exponential(0.003)
        return answer_s

    def run(self, count, drift=0.0):
        for _ in range(count):
            self.true_s += 0.2
            self.ahead_s += 0.2 * drift
            self.clock.measure(self.ask)
        return self.clock.now_s() - self.true_s


@pytest.mark.parametrize("drift", [0, 40e-6])
def test_the_offset_is_found_through_lopsided_delays_and_its_bound_holds(drift):
    pair = TwoComputers()
    pair.run(32, drift)
    for _ in range(500):
        assert abs(pair.run(1, drift)) < pair.clock.uncertainty_s < 0.001


@pytest.mark.parametrize("step_s", [-3600, 0.05])
def test_a_clock_that_is_set_is_followed_at_once(step_s):
    pair = TwoComputers()
    pair.run(40)
    pair.ahead_s += step_s
    assert abs(pair.run(1)) < 0.01 and abs(pair.run(20)) < 0.0005
