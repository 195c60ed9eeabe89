"""What pages have yet to fetch. They ask, and nothing waits for one that does not."""

import threading
import time
import uuid
from collections import deque
from typing import Any

WATCHED_FOR_S = 3.0
OPEN_FOR_S = 5.0
TRAIL_S = 5.0
TRAIL_HZ = 50


class Shelf:
    """The newest value under each key, and the last seconds of tracks. For any thread."""

    def __init__(self) -> None:
        self._lock, self._epoch, self._serial = threading.Lock(), uuid.uuid4().hex, 0
        self._values: dict[str, tuple[int, Any]] = {}
        self._tracks: deque[tuple[int, Any]] = deque(maxlen=round(TRAIL_S * TRAIL_HZ))
        self._watched_s = -float("inf")
        self._pages: dict[str, tuple[float, int]] = {}
        """When each page that is open last asked, and the serial that it was given."""

    def put(self, key: str, value: Any) -> None:
        with self._lock:
            if key not in self._values or self._values[key][1] != value:
                self._serial += 1
                self._values[key] = self._serial, value

    def add_tracks(self, sample: Any) -> None:
        with self._lock:
            self._serial += 1
            self._tracks.append((self._serial, sample))

    def forget_tracks(self) -> None:
        with self._lock:
            self._tracks.clear()

    def since(self, cursor: str, page: str = "") -> dict[str, Any]:
        """What changed after the answer that gave this cursor; all, if another process gave it."""
        epoch, _, digits = cursor.partition(".")
        seen = (
            int(digits) if epoch == self._epoch and digits.isdecimal() and len(digits) < 20 else 0
        )
        with self._lock:
            self._pages = self._open_pages() | {page: (time.monotonic(), self._serial)}
            return {
                "cursor": f"{self._epoch}.{self._serial}",
                "changed": {
                    k: value for k, (serial, value) in self._values.items() if serial > seen
                },
                "tracks": [sample for serial, sample in self._tracks if serial > seen],
            }

    def wait_until_fetched(self, patience_s: float) -> None:
        """Until every open page has all that is here. With none open, it returns at once."""
        deadline_s, wanted = time.monotonic() + patience_s, self._serial
        while time.monotonic() < deadline_s and any(
            serial < wanted for _, serial in self._open_pages().values()
        ):
            time.sleep(0.02)

    def _open_pages(self) -> dict[str, tuple[float, int]]:
        since_s = time.monotonic() - OPEN_FOR_S
        return {page: last for page, last in self._pages.items() if last[0] > since_s}

    def note_watched(self) -> None:
        self._watched_s = time.monotonic()

    @property
    def watched(self) -> bool:
        return time.monotonic() - self._watched_s < WATCHED_FOR_S
