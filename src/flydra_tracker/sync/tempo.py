"""The history of a trigger's trims."""

from bisect import bisect_right
from operator import attrgetter
from typing import NamedTuple

_REMEMBERED = 4096
"""At ten trims a second, about seven minutes."""
_PLACE, _ELAPSED = attrgetter("place"), attrgetter("elapsed")


class _Span(NamedTuple):
    place: float
    elapsed: float
    stretch: float


class Tempo(NamedTuple):
    """From a place, such as a pulse's number, to the time elapsed by then, in the same unit.

    The two are equal until the first trim. It never changes, so any thread may read it.
    """

    spans: tuple[_Span, ...] = (_Span(0.0, 0.0, 1.0),)

    def elapsed_at(self, place: float) -> float:
        span = self.spans[bisect_right(self.spans, place, lo=1, key=_PLACE) - 1]
        return span.elapsed + (place - span.place) * span.stretch

    def place_at(self, elapsed: float) -> float:
        span = self.spans[bisect_right(self.spans, elapsed, lo=1, key=_ELAPSED) - 1]
        return span.place + (elapsed - span.elapsed) / span.stretch

    def stretched(self, place: float, stretch: float) -> "Tempo":
        """The same up to that place. After it, each unit takes `stretch`."""
        end = bisect_right(self.spans, place, lo=1, key=_PLACE)
        kept = self.spans[max(end - _REMEMBERED, 0) : end]
        return Tempo((*kept, _Span(place, self.elapsed_at(place), stretch)))
