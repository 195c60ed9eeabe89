"""Counts the images that were to be saved and were not, and warns of them."""

import time
from collections import Counter
from pathlib import Path

from freemovr.plumbing.throttle import Throttle
from freemovr.recording import Log
from freemovr.tables.video_tables import VIDEO_DROPS

SOURCE = "video"
REASONS = {
    "slow": "the disk or the processor was too slow",
    "full": "the disk was nearly full",
    "failed": "writing failed",
}
_REMEDIES = {
    "slow": "Use a faster disk, free a core, or set video.quality or video.crop_px.",
    "full": "What is left is kept for the tables. Free space, and the video goes on.",
    "failed": "Check the disk.",
}
_ROW_EVERY_S = 0.5


class Drops:
    def __init__(self, log: Log, folder: Path) -> None:
        self._log, self._folder, self._throttle = log, folder, Throttle(longest_s=600.0)
        self._unlogged: dict[tuple[str, str], tuple[float, float, int]] = {}
        self._details: dict[str, str] = {}
        self._logged_at_s = self._last_s = 0.0
        self._told = Counter[str]()
        self.counts = Counter[str]()
        """By reason."""

    def add(self, camera: str, exposure_s: float, reason: str, detail: str = "") -> None:
        start_s, end_s, count = self._unlogged.get((camera, reason), (exposure_s, exposure_s, 0))
        self._unlogged[camera, reason] = min(start_s, exposure_s), max(end_s, exposure_s), count + 1
        self.counts[reason] += 1
        self._details[reason], self._last_s = f" ({detail})" * (reason == "failed"), exposure_s

    def doubt(self, camera: str, time_s: float, detail: str) -> None:
        """Every picture was written, but the disk did not confirm them."""
        if self._throttle.allows(("doubt", camera), time.monotonic()):
            message = (
                f"{self._folder}: the last file of camera {camera!r} may have lost its end "
                f"({detail}). Check the disk."
            )
            self._log.add_event(time_s, SOURCE, "warning", message)

    def log(self, *, last: bool = False) -> None:
        at_s = time.monotonic()
        if self._unlogged and (last or at_s - self._logged_at_s > _ROW_EVERY_S):
            rows = [(*span, name, n, why) for (name, why), (*span, n) in self._unlogged.items()]
            self._log.add(VIDEO_DROPS, rows)
            self._unlogged, self._logged_at_s = {}, at_s
        for reason, count in self.counts.items():
            if count > self._told[reason] and (last or self._throttle.allows(reason, at_s)):
                self._told[reason] = count
                message = (
                    f"{self._folder}: {count:,} images were left out of the video so far, since "
                    f"{self.cause(reason)}. {_REMEDIES[reason]}"
                )
                self._log.add_event(self._last_s, SOURCE, "warning", message)

    def cause(self, reason: str) -> str:
        return REASONS[reason] + self._details[reason]
