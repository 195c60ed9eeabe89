"""Paths to steer an animal along, from points or from an SVG drawing."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from freemovr.arrays import Floats
from freemovr.experiment.svg import MAX_POINTS, read_outline
from freemovr.rig.arena import refuse_millimetres
from freemovr.settings import ExistingPath, Name, Positive, Settings


@dataclass(frozen=True, eq=False)
class _Segments:
    starts_m: Floats
    steps_m: Floats
    lengths_m: Floats
    along_m: Floats
    """The distance along the path at each start."""
    closed: bool

    @cached_property
    def length_m(self) -> float:
        return float(self.along_m[-1] + self.lengths_m[-1])

    @cached_property
    def as_complex(self) -> tuple[np.ndarray, np.ndarray]:
        """The starts and the steps."""
        return self.starts_m @ (1, 1j), self.steps_m @ (1, 1j)

    def point_m(self, along_m: float) -> tuple[float, float]:
        """In plain numbers, since an experiment asks several times for each frame."""
        length_m = self.length_m
        along_m = along_m % length_m if self.closed else min(max(along_m, 0.0), length_m)
        index = max(int(self.along_m.searchsorted(along_m, "right")) - 1, 0)
        share = (along_m - self.along_m.item(index)) / self.lengths_m.item(index)
        (x, y), (dx, dy) = self.starts_m[index].tolist(), self.steps_m[index].tolist()
        return x + share * dx, y + share * dy


class GuidePath(Settings):
    """A line seen from above. Places on it are named by their distance from its start."""

    points_m: Annotated[tuple[tuple[float, float], ...], Field(max_length=MAX_POINTS)] = ()
    svg: ExistingPath | None = None
    """A drawing with one shape. The page's middle is `centre_m`, and up the page is +y."""
    svg_id: Name | None = None
    """Which shape, if it has several."""
    page_width_m: Positive | None = None
    """The width in the arena of the whole page."""
    centre_m: tuple[float, float] = (0.0, 0.0)
    closed: bool | None = None
    """Whether its end joins its start. By default, only if it is drawn so."""

    @model_validator(mode="after")
    def _is_a_line(self) -> Self:
        if bool(self.points_m) == bool(self.svg):
            raise ValueError("give either `points_m` or an `svg` file")
        if bool(self.svg) != bool(self.page_width_m):
            raise ValueError("`svg` and `page_width_m`, the page's width in the arena, go together")
        if not len(self._segments.lengths_m):
            raise ValueError("it has no length. Give at least two different points")
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, GuidePath) and dict(self) == dict(other)

    def __hash__(self) -> int:
        return hash((self.svg, self.points_m[:4], self.centre_m))

    @cached_property
    def _segments(self) -> _Segments:
        points = np.array(self.points_m)
        if self.svg and self.page_width_m:
            points = read_outline(self.svg, self.svg_id) * self.page_width_m
        points = points + self.centre_m
        refuse_millimetres("the path", points)
        drawn_closed = bool(np.allclose(points[0], points[-1], rtol=0, atol=1e-9))
        if self.closed and not drawn_closed:
            points = np.vstack([points, points[0]])
        steps = np.diff(points, axis=0)
        lengths = np.hypot(*steps.T)
        keep = lengths > 1e-12
        along = np.cumsum(lengths) - lengths
        closed = drawn_closed if self.closed is None else self.closed
        return _Segments(points[:-1][keep], steps[keep], lengths[keep], along[keep], closed)

    @property
    def is_closed(self) -> bool:
        return self._segments.closed

    @property
    def length_m(self) -> float:
        return self._segments.length_m

    def point_m(self, along_m: float) -> Floats:
        """Its x and y that far along. A closed path goes round again; an open one stops."""
        return np.array(self._segments.point_m(float(along_m)))

    def along_m(self, point_m: ArrayLike) -> float:
        """How far along the path its nearest place to a point is."""
        return self._nearest(point_m)[0]

    def distance_m(self, point_m: ArrayLike) -> float:
        return self._nearest(point_m)[1]

    def advance(self, along_m: float, point_m: ArrayLike, ahead_m: float) -> float:
        """Moves a target on from `along_m` until it is at least `ahead_m` from a point.

        It never goes back, and never jumps branches where the path crosses itself.
        """
        point, length_m = np.asarray(point_m, float)[:2].tolist(), self.length_m
        limit_m = along_m + length_m if self.is_closed else length_m
        while along_m < limit_m:
            short_m = ahead_m - math.dist(self._segments.point_m(along_m), point)
            if short_m <= 0:
                return along_m
            along_m += max(short_m, length_m / 1000)
        # A loop that lies wholly within reach has no place to go, and counts no lap.
        return limit_m - length_m if self.is_closed else limit_m

    def encloses(self, point_m: ArrayLike) -> bool:
        """By the even-odd rule."""
        line = self._segments
        x, y = np.asarray(point_m, float)[:2]
        start_y = line.starts_m[:, 1]
        crossing = (start_y > y) != (np.roll(start_y, -1) > y)
        starts, steps = line.starts_m[crossing], line.steps_m[crossing]
        crossing_x = starts[:, 0] + (y - starts[:, 1]) * steps[:, 0] / steps[:, 1]
        return line.closed and bool(np.count_nonzero(crossing_x > x) % 2)

    def _nearest(self, point_m: ArrayLike) -> tuple[float, float]:
        line = self._segments
        (starts, steps), (x, y) = line.as_complex, np.asarray(point_m, float)[:2].tolist()
        # Where the point lies if each segment in turn is taken to run from 0 to 1.
        places = (complex(x, y) - starts) / steps
        shares = np.minimum(np.maximum(places.real, 0), 1)
        distances = np.abs(places - shares) * line.lengths_m
        index = distances.argmin()
        along_m = line.along_m[index] + shares[index] * line.lengths_m[index]
        return float(along_m), float(distances[index])
