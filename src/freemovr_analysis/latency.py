"""Where the time went between an exposure and the light that answered it.

Clocks are compared between an exposure and its images' arrival, and between that arrival and both
the sending of its tracks and the start of each frame drawn from them. A frame that started before
its tracks were stamped as sent has waited no time. Tracks never sent are left out.
"""

import numpy as np
import pandas as pd

from freemovr.recording import Recording
from freemovr.tables.loop_tables import SWAP_BASIS, TRACKER_TIMING
from freemovr_analysis.series import SeriesStore
from freemovr_analysis.statistics import Distribution

STAGES = {
    "camera": "Exposure to image in memory",
    "tracker": "Detection and tracking",
    "wait": "Waiting for the next frame",
    "draw": "Drawing, to the buffer swap",
    "display": "Buffer swap to light",
}
COMPUTE = {
    "detect": "Detection, all cameras",
    "track": "3D tracking",
    "draw": "Drawing one display's frame",
}
_SKEW_S = 0.001
_SUSTAINED = 10, 100
"""So many frames among so many in a row. A lone frame may be stamped, held up, and only then take
a track, whereas a wrong clock stays wrong."""


class Latency:
    def __init__(self, recording: Recording) -> None:
        self.stages = {name: Distribution() for name in STAGES}
        self.compute = {name: Distribution() for name in COMPUTE}
        self.total = Distribution()
        self.skews_s: dict[str, float] = {}
        """By pair of clocks that disagreed: the most by which an effect preceded its cause."""
        self._bases = recording[SWAP_BASIS.name].sort_values("swap_s")
        self._published = SeriesStore(3, map(self._add_timing, recording.chunks(TRACKER_TIMING)))

    @property
    def swap_bases(self) -> set[str]:
        """What the times of frames rest on. Empty for a simulation, or an older recording."""
        return set(self._bases.basis)

    def untimed_s(self, trials: pd.DataFrame) -> np.ndarray:
        """For each trial, the longest time that a display did not know when it showed frames."""
        longest_s = np.zeros(len(trials))
        for _, changes in self._bases.groupby("display"):
            unknown = (changes.basis == "unknown").to_numpy()
            starts_s = changes.swap_s.to_numpy()
            ends_s = np.append(starts_s[1:], trials.end_s.max())
            edges_s = np.column_stack([starts_s, np.fmax(starts_s, ends_s)])[unknown]
            if len(edges_s):
                so_far_s = np.repeat(np.r_[0, np.diff(edges_s).cumsum()], 2)[1:-1]
                by = np.interp(trials[["start_s", "end_s"]], edges_s.ravel(), so_far_s)
                longest_s = np.fmax(longest_s, by[:, 1] - by[:, 0])
        return longest_s

    def close(self) -> None:
        self._published.close()

    def add(self, frames: pd.DataFrame) -> None:
        """Takes a chunk from `frame_errors`."""
        started_s, swap_s = frames.started_s.to_numpy(), frames.swap_s.to_numpy()
        self.compute["draw"].add(frames.draw_s.to_numpy())
        self.stages["draw"].add(swap_s - started_s)
        self.stages["display"].add(frames.display_s.to_numpy() - swap_s)
        self.total.add(frames.latency_s.to_numpy())
        # Added lag is spent waiting for an older track, which would blur this stage.
        prompt = frames.follows.to_numpy() & ~(frames.added_lag_s.to_numpy() > 0)
        tracked = np.where(prompt, frames.track_frame.to_numpy(), np.nan)
        published_s, ready_s = self._published.at(0, tracked, 0).T
        # A display can have the tracks before the tracker has stamped them as sent.
        self.stages["wait"].add((started_s - published_s).clip(0))
        if (started_s - ready_s < -_SKEW_S).any():
            for name, elapsed_s in (frames.started_s - ready_s).groupby(frames.display):
                self._check_order(f"display {name} and the tracker", elapsed_s)

    def _add_timing(self, timing: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        camera_s = timing.received_s - timing.exposure_s
        # A frame that was overtaken, and not sent, took effect with the next.
        tracker_s = timing.published_s.bfill() - timing.received_s
        self.stages["camera"].add(camera_s)
        self.stages["tracker"].add(tracker_s)
        self._check_order("a camera and its computer", camera_s)
        self._check_order("a camera's computer and the tracker", tracker_s)
        self.compute["detect"].add(timing.detect_s)
        self.compute["track"].add(timing.track_s)
        # The last stamp that surely precedes the sending. Another program's tracks have only one.
        ready_s = np.fmin(timing.received_s.fillna(timing.exposure_s), timing.published_s)
        rows = np.column_stack([timing.frame, timing.published_s, ready_s]).astype(float)
        return np.zeros(len(timing), int), rows

    def _check_order(self, clocks: str, elapsed_s: pd.Series) -> None:
        """`elapsed_s` runs from a cause's stamp on one clock to its effect's on the other."""
        (least, among), elapsed_s = _SUSTAINED, elapsed_s.dropna()
        early = elapsed_s < -_SKEW_S
        if (sustained := early & (early.rolling(among, min_periods=1).sum() >= least)).any():
            skew_s = -float(elapsed_s[sustained].min())
            self.skews_s[clocks] = max(self.skews_s.get(clocks, 0.0), skew_s)
