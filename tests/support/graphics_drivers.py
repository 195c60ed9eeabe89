"""Graphics drivers on a simulated clock. Each keeps, in `shown_s`, when its frames truly showed."""

import numpy as np

from display_server.drivers import Flip
from freemovr_sim.refreshes import ModelledDriver


class Mesa(ModelledDriver):
    """DRI3: the swap is queued, and glXWaitForSbcOML then waits for its flip and gives the time.

    A frame must come `deadline_s` before its refresh. Every wait overruns by `waking_s` on average.
    """

    def __init__(self, refresh_hz, stalls_s=(), deadline_s=0.0005, waking_s=0.0, seed=0):
        super().__init__(refresh_hz, stalls_s)
        self.deadline_s, self.waking_s, self.shown_s = deadline_s, waking_s, []
        self._rng = np.random.default_rng(seed)

    def sleep(self, seconds):
        assert seconds >= 0
        if seconds:
            super().sleep(seconds + self._rng.exponential(self.waking_s))

    def swap(self):
        self.shown_s.append(self.flip_s())
        self.wait_until(self.shown_s[-1])
        return Flip(self.shown_s[-1], self.refresh)

    def flip_s(self):
        return self.book(self.time_s + self.deadline_s)

    def wait_until(self, time_s):
        self.sleep(max(time_s - self.time_s, 0))


class Blocking(Mesa):
    """Two buffers and no flip times, as on NVIDIA: a write after the swap waits for the flip."""

    def swap(self):
        super().swap()


class Queueing(Mesa):
    """Three buffers and no flip times: a swap waits only for the flip of the frame before."""

    def swap(self):
        self.wait_until(self.shown_s[-1] if self.shown_s else 0)
        self.shown_s.append(self.flip_s())


class Variable(Mesa):
    """The screen starts a refresh when it is given a frame, but at `refresh_hz` at most."""

    varies = True

    def flip_s(self):
        if not self.varies:
            return super().flip_s()
        self.refresh += 1
        rested_s = self.shown_s[-1] + 1 / self.refresh_hz if self.shown_s else 0
        return max(self.time_s + 0.0002, rested_s)


class VariableBlocking(Blocking, Variable):
    pass


class Unsynced(Mesa):
    """No vertical blank: a swap is a copy that takes `deadline_s`."""

    def swap(self):
        self.sleep(self.deadline_s)
        self.shown_s.append(self.time_s)
