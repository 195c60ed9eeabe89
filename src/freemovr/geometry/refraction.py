"""Water behind flat walls, and the light that bends on its way in or out.

The water is all that lies on the wet side of every wall. Light crosses one wall, whose layers
are parallel, so `index * sin(angle to the normal)` is the same in water, layers and air.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from freemovr.arrays import Floats

AIR_INDEX = 1.0003
"""That of Flydra's files, and so of `Water`. A `Tank`'s indices are relative to the air."""
CONTACT_M = 1e-4
"""A screen this near to a wall is stuck to it, with no air between."""
SURFACE = "surface"
NO_WALL = -1
_MISSING = 1e3
"""Of two paths the shorter wins, and one that misses its wall is longer by this many times that."""
_MISSING_PER_M = 1e5
"""The same for the squarer of two, as a tangent."""

Point = tuple[float, float, float]


class Layer(NamedTuple):
    thickness_m: float
    refractive_index: float


@dataclass(frozen=True)
class Wall:
    name: str
    point_m: Point
    """On its wet face."""
    normal: Point
    """Outwards, and of length 1."""
    layers: tuple[Layer, ...] = ()
    """From the inside out. The water's own surface has none."""

    @property
    def thickness_m(self) -> float:
        return sum(layer.thickness_m for layer in self.layers)

    @property
    def is_level_top(self) -> bool:
        return self.normal[2] > 1 - 1e-9

    def beyond_m(self, points_m: ArrayLike) -> Floats:
        """From its wet face; negative on the wet side."""
        return np.subtract(points_m, self.point_m) @ self.normal

    def mirrored(self, points_m: ArrayLike) -> Floats:
        return np.asarray(points_m, float) - 2 * self.beyond_m(points_m)[..., None] * self.normal


class Passage(NamedTuple):
    """Light's way from wet points to dry ones. Directions are unit vectors, and point that way."""

    wall: NDArray[np.intp]
    """Its place in `walls`, or `NO_WALL` if both ends are in the water."""
    wet_way: Floats
    wet_face_m: Floats
    dry_face_m: Floats
    dry_way: Floats


class Medium:
    """What `Water` and `Tank` share. Points and directions are arrays (..., 3) that broadcast."""

    index: float
    """The water's, relative to the air's."""
    walls: tuple[Wall, ...]
    height_m: float
    """Of its level surface. Infinite if it has none."""
    slack_m: ClassVar[float]
    """A point that is estimated to be this far outside is still taken to be in the water."""

    def outside_m(self, points_m: ArrayLike) -> Floats:
        """How far beyond the wet face of the wall that it is farthest beyond; negative if wet."""
        return np.array([wall.beyond_m(points_m) for wall in self.walls], float).max(0)

    def risen(self, by_m: float) -> "Medium":
        """With its level surface that much higher."""
        raise NotImplementedError

    def holds(self, points_m: ArrayLike) -> NDArray[np.bool_]:
        return self.outside_m(points_m) < self.slack_m

    def passage(
        self, wet_m: ArrayLike, dry_m: ArrayLike, through: int | None = None, squarest: bool = False
    ) -> Passage:
        """Near a corner there can be a way through each of two walls. This is the shorter.

        With `squarest`, it is the one that leaves the water nearer to its wall's normal.
        With `through`, it is the way through that wall, as though the wall had no end.
        """
        wet, dry = np.broadcast_arrays(np.asarray(wet_m, float), np.asarray(dry_m, float))
        shape, wet, dry = wet.shape, wet.reshape(-1, 3), dry.reshape(-1, 3)
        with np.errstate(invalid="ignore"):
            straight = (dry - wet) / np.linalg.norm(dry - wet, axis=1, keepdims=True)
        found, least = np.stack([straight, dry, dry, straight]), np.full(len(wet), np.inf)
        chosen = np.full(len(wet), NO_WALL)
        for place in range(len(self.walls)) if through is None else [through]:
            wall = self.walls[place]
            rows = np.flatnonzero(wall.beyond_m(dry) > np.maximum(wall.beyond_m(wet), 0))
            if len(rows):
                *path, cost = _cross(self.index, wall, wet[rows], dry[rows])
                if squarest:
                    tangent = np.linalg.norm(np.cross(path[0], wall.normal), axis=1)
                    tangent /= path[0] @ wall.normal
                    cost = tangent + _MISSING_PER_M * self._miss_m(place, path[1])
                elif through is None:
                    cost += _MISSING * self._miss_m(place, path[1])
                better = cost < least[rows]
                rows = rows[better]
                found[:, rows] = np.stack(path)[:, better]
                least[rows], chosen[rows] = cost[better], place
        return Passage(chosen.reshape(shape[:-1]), *found.reshape(4, *shape))

    def sight(self, eye_m: ArrayLike, points_m: ArrayLike) -> Floats:
        """The direction in which an eye in the water sees each point.

        Of two images it takes the squarer, since the other is flattened against the critical angle.
        """
        return self.passage(eye_m, points_m, squarest=True).wet_way

    def apparent_points(self, camera_m: Floats, points_m: ArrayLike) -> Floats:
        """Where each wet point's light reaches the air for the camera. Dry ones stay put."""
        points = np.array(points_m, float)
        wet = self.holds(points)
        found = self.passage(points[wet], camera_m)
        points[wet] = np.where(found.wall[:, None] == NO_WALL, points[wet], found.dry_face_m)
        return points

    def bend(self, origin_m: Floats, directions: Floats) -> tuple[Floats, Floats]:
        """Where lines from the air enter the water, and their unit directions in it.

        A line's direction has length 1, and either sign. NaN for one that misses the water.
        """
        shape = np.broadcast_shapes(np.shape(origin_m), np.shape(directions))
        found, least_m = np.full((2, *shape), np.nan), np.full(shape[:-1], self.slack_m + CONTACT_M)
        with np.errstate(divide="ignore", invalid="ignore"):
            for place, wall in enumerate(self.walls):
                air_m = wall.beyond_m(origin_m) - wall.thickness_m
                if not np.any(air_m > 0):
                    continue
                inwards = -np.array(wall.normal)
                way = directions * np.sign(directions @ inwards)[..., None]
                slabs = [(air_m[..., None], 1.0), *wall.layers[::-1], (0.0, self.index)]
                entry_m, bent = _follow(origin_m, way, inwards, slabs)
                miss_m = self._miss_m(place, entry_m)
                better = (air_m > 0) & (miss_m < least_m)
                found = np.where(better[..., None], np.broadcast_arrays(entry_m, bent), found)
                least_m = np.where(better, miss_m, least_m)
        return found[0], found[1]

    def leave(self, wet_m: ArrayLike, directions: ArrayLike) -> Passage:
        """Follows unit rays out of the water. Past the critical angle, the dry parts are NaN."""
        wet, ways = np.broadcast_arrays(np.asarray(wet_m, float), np.asarray(directions, float))
        found, chosen = np.full((3, *wet.shape), np.nan), np.full(wet.shape[:-1], NO_WALL)
        least_m = np.full(wet.shape[:-1], np.inf)
        with np.errstate(divide="ignore", invalid="ignore"):
            for place, wall in enumerate(self.walls):
                reach_m = -wall.beyond_m(wet).clip(max=0) / (slope := ways @ wall.normal)
                nearer = (slope > 0) & (reach_m < least_m)
                least_m[nearer], chosen[nearer] = reach_m[nearer], place
            for place, wall in enumerate(self.walls):
                own = chosen == place
                face_m = wet[own] + least_m[own][:, None] * ways[own]
                slabs = [(0.0, self.index), *wall.layers, (0.0, 1.0)]
                out_m, way = _follow(face_m, ways[own], np.array(wall.normal), slabs)
                found[:, own] = face_m, out_m, way
        return Passage(chosen, ways, *found)

    def first_hits(
        self, reach: Callable[[Floats, Floats], Floats], wet_m: ArrayLike, directions: ArrayLike
    ) -> Floats:
        """Where unit rays first meet a screen, in the water or out. NaN if they do not.

        `reach` is that screen's. A ray that a wall reflects is not followed.
        """
        starts, ways = np.broadcast_arrays(np.asarray(wet_m, float), np.asarray(directions, float))
        hits_m = starts + reach(starts, ways)[..., None] * ways
        left = self.leave(starts, ways)
        bent = (left.wall != NO_WALL) & ~(np.sum((hits_m - left.wet_face_m) * ways, -1) < 1e-6)
        for place in np.unique(left.wall[bent]):
            wall, own = self.walls[place], bent & (left.wall == place)
            at_m, way, normal = left.wet_face_m[own], ways[own], np.array(wall.normal)
            found_m, last_index, end_m = np.full_like(way, np.nan), self.index, 0.0
            for depth_m, index in (*wall.layers, (np.inf, 1.0)):
                end_m += depth_m
                with np.errstate(invalid="ignore"):
                    way = _follow(at_m, way, normal, [(0.0, last_index), (0.0, index)])[1]
                rows = np.flatnonzero(np.isnan(found_m[:, 0]) & np.isfinite(way[:, 0]))
                if not len(rows):
                    break
                met_m = at_m[rows] + reach(at_m[rows], way[rows])[:, None] * way[rows]
                within = wall.beyond_m(met_m) < end_m + CONTACT_M
                found_m[rows[within]], last_index = met_m[within], index
                if end_m < np.inf:
                    at_m = (
                        at_m
                        + ((end_m - wall.beyond_m(at_m)).clip(0) / (way @ normal))[:, None] * way
                    )
            hits_m[own] = found_m
        return hits_m

    def _miss_m(self, place: int, points_m: Floats) -> Floats:
        """By how much points on one wall's plane lie outside the other walls."""
        others = [wall.beyond_m(points_m) for wall in self.walls if wall is not self.walls[place]]
        return np.max([0 * points_m[..., 0], *others], axis=0)


@dataclass(frozen=True)
class Water(Medium):
    """Under a level surface that has no end."""

    height_m: float = 0.0
    refractive_index: float = 1.333
    slack_m: ClassVar[float] = 0.0

    @property
    def index(self) -> float:  # type: ignore[override]
        return self.refractive_index / AIR_INDEX

    @cached_property
    def walls(self) -> tuple[Wall, ...]:  # type: ignore[override]
        return (Wall(SURFACE, (0.0, 0.0, self.height_m), (0.0, 0.0, 1.0)),)

    def risen(self, by_m: float) -> "Water":
        return replace(self, height_m=self.height_m + by_m)


@dataclass(frozen=True)
class Tank(Medium):
    walls: tuple[Wall, ...]
    index: float = 1.333
    slack_m: ClassVar[float] = 0.005

    @property
    def height_m(self) -> float:  # type: ignore[override]
        return min((w.point_m[2] for w in self.walls if w.is_level_top), default=np.inf)

    def risen(self, by_m: float) -> "Tank":
        def own(wall: Wall) -> Wall:
            x, y, z = wall.point_m
            return replace(wall, point_m=(x, y, z + by_m)) if wall.is_level_top else wall

        return replace(self, walls=tuple(map(own, self.walls)))


def _cross(index: float, wall: Wall, wet_m: Floats, dry_m: Floats) -> tuple[Floats, ...]:
    """The arrays of a `Passage` between points (n, 3), and its optical length."""
    normal, offsets_m = np.array(wall.normal), dry_m - wet_m
    across_m = offsets_m - np.outer(offsets_m @ normal, normal)
    reach_m = np.linalg.norm(across_m, axis=1)
    across = across_m / np.maximum(reach_m, 1e-300)[:, None]
    faces_m = np.cumsum([0.0, *(layer.thickness_m for layer in wall.layers)])
    edges_m = np.r_[-np.inf, faces_m, np.inf][:, None].clip(
        wall.beyond_m(wet_m), wall.beyond_m(dry_m)
    )
    depths_m = np.diff(edges_m, axis=0)
    if wall.layers:
        stuck_m = np.where((depths_m[-1] < CONTACT_M) & (depths_m[-2] > 0), depths_m[-1], 0)
        depths_m[-2:] += stuck_m, -stuck_m
    indices = np.array([index, *(layer.refractive_index for layer in wall.layers), 1.0])[:, None]
    ratios = (np.where(depths_m > 0, indices, np.inf).min(0) / indices).clip(max=1)
    # The reach is concave and rising in the tangent of the angle in the thinnest substance, so
    # Newton's method climbs to the root from zero without overshooting.
    tangent, flatness = np.zeros_like(reach_m), 1 - ratios**2
    for _ in range(100):
        roots = np.sqrt(1 + flatness * tangent**2)
        shares_m = depths_m * ratios / roots
        shortfall_m = reach_m - tangent * shares_m.sum(0)
        if not (np.abs(shortfall_m) > 1e-13).any():
            break
        tangent += shortfall_m / (shares_m / roots**2).sum(0)
    tangents = tangent * ratios / roots
    secants = np.sqrt(1 + tangents**2)
    first, last = (normal + tangents[slab, :, None] * across for slab in (0, -1))
    return (
        first / secants[0, :, None],
        wet_m + depths_m[0, :, None] * first,
        dry_m - depths_m[-1, :, None] * last,
        last / secants[-1, :, None],
        (indices * depths_m * secants).sum(0),
    )


def _follow(
    start_m: Floats, way: Floats, normal: Floats, slabs: Sequence[tuple[Any, float]]
) -> tuple[Floats, Floats]:
    """Where a unit ray ends after slabs of a depth and an index, and its direction in the last."""
    sideways = slabs[0][1] * (way - (way @ normal)[..., None] * normal)
    squared = (sideways**2).sum(-1, keepdims=True)
    for depth_m, index in slabs:
        along = np.sqrt(index**2 - squared)
        start_m = start_m + np.multiply(depth_m, normal + sideways / along)
    return start_m, (sideways + along * normal) / index
