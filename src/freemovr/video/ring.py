"""One camera's latest pictures: which wait to be asked for, or to be saved."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from freemovr.arrays import Image

_LINGER_S = 0.5
"""A file stays open this long after its last picture, in case the next clip joins on."""


@dataclass(slots=True)
class Picture:
    serial: int
    row: tuple[Any, ...]
    """As the table beside a file has it."""
    slot: int | None
    """None if there was no room for its pixels."""

    @property
    def exposure_s(self) -> float:
        return self.row[1]


class Ring:
    """The memory is fixed. A picture that is wanted keeps its slot until it is `release`d."""

    def __init__(self, slots: Image, most_held: int, on_drop: Callable[[Picture], object]) -> None:
        self.slots, self._most_held, self._on_drop = slots, most_held, on_drop
        self._free = list(range(len(slots)))
        self._held: deque[Picture] = deque()
        self._serial = 0
        self._last_wanted: Picture | None = None
        self.due: deque[Picture | None] = deque()
        """To be written, in order. None ends a file."""

    @property
    def has_room(self) -> bool:
        return bool(self._free)

    def claim(self) -> int | None:
        return self._free.pop() if self._free else None  # the last used, which is in the cache

    def release(self, picture: Picture) -> None:
        if picture.slot is not None:
            self._free.append(picture.slot)

    def add(self, row: tuple[Any, ...], slot: int | None, *, wanted: bool) -> None:
        self._serial += 1
        picture = Picture(self._serial, row, slot)
        if wanted:
            self._want(picture)
        else:
            self._held.append(picture)
            last = self._last_wanted
            if last and abs(picture.exposure_s - last.exposure_s) > _LINGER_S:
                self._end_file()
        while self._held and self._held[0].serial <= self._serial - self._most_held:
            self.release(self._held.popleft())

    def ask_for(self, start_s: float, end_s: float) -> None:
        held, self._held = self._held, deque()
        for picture in held:
            if start_s <= picture.exposure_s <= end_s:
                self._want(picture)
            else:
                self._held.append(picture)

    def _want(self, picture: Picture) -> None:
        if self._last_wanted and picture.serial != self._last_wanted.serial + 1:
            self._end_file()
        self._last_wanted = picture
        if picture.slot is None:
            self._on_drop(picture)
        else:
            self.due.append(picture)

    def _end_file(self) -> None:
        if not self.due or self.due[-1] is not None:
            self.due.append(None)
        self._last_wanted = None
