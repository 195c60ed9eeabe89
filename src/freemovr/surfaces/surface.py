"""What every screen can answer, and the mesh of triangles that any screen can become."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from freemovr.arrays import Floats, dot, unit
from freemovr.errors import InputError
from freemovr.settings import Vector
from freemovr.surfaces.clearance import ClearanceGrid
from freemovr.surfaces.triangles import (
    NO_TRIANGLE,
    Caster,
    Indices,
    NearestSearch,
    area_vectors,
    barycentric,
    has_area,
)

MAX_TRIANGLES = 2_000_000


class Surface(ABC):
    """A screen. Points are (..., 3) and texture coordinates (..., 2); NaN means no answer."""

    @abstractmethod
    def reach(self, origins_m: ArrayLike, directions: ArrayLike) -> Floats:
        """How far each ray goes to its first hit, in lengths of its direction."""

    @abstractmethod
    def points_m(self, uv: ArrayLike) -> Floats:
        """The points at texture coordinates, by the original FreemoVR's convention."""

    @abstractmethod
    def uv(self, points_m: ArrayLike) -> Floats:
        """The texture coordinates of points on the screen."""

    @abstractmethod
    def nearest_m(self, points_m: ArrayLike) -> Floats:
        """The closest points of the screen."""

    @abstractmethod
    def clearance_m(self, point_m: Vector) -> float:
        """The screen is at least this far from one point. It takes about a microsecond."""

    @abstractmethod
    def normals(self, points_m: ArrayLike) -> Floats:
        """Unit normals at points on the screen: outwards, or towards an anticlockwise face."""

    @abstractmethod
    def mesh(self) -> "MeshSurface":
        """Triangles that approximate the screen, for drawing it."""

    def first_hit(self, origin_m: ArrayLike, direction: ArrayLike) -> tuple[float, Floats]:
        """One ray's `reach`, and the normal there."""
        reach = float(self.reach(origin_m, direction))
        return reach, self.normals(np.add(origin_m, np.multiply(reach, direction)))

    def intersect(self, origins_m: ArrayLike, directions: ArrayLike) -> Floats:
        """The first point of the screen in front of each ray, from either side."""
        reach = self.reach(origins_m, directions)
        return np.asarray(origins_m, float) + reach[..., None] * np.asarray(directions, float)


class MeshSurface(Surface):
    """Texture coordinates are optional: only the original FreemoVR's p2g files need them."""

    def __init__(
        self, vertices_m: ArrayLike, triangles: ArrayLike, vertex_uv: ArrayLike | None = None
    ) -> None:
        """`vertices_m` is (n, 3), `triangles` (m, 3) indices into it, and `vertex_uv` (n, 2)."""
        self.vertices_m: Floats = np.array(vertices_m, float)
        self.vertex_uv: Floats | None = None if vertex_uv is None else np.array(vertex_uv, float)
        indices = np.array(triangles, np.intp)
        count = len(self.vertices_m)
        if self.vertices_m.shape != (count, 3) or not np.isfinite(self.vertices_m).all():
            raise InputError("A mesh's vertices need three finite numbers each.")
        if indices.shape[1:] != (3,) or not 0 < len(indices) <= MAX_TRIANGLES:
            raise InputError(f"A mesh needs from 1 to {MAX_TRIANGLES:,} triangles.")
        if indices.min() < 0 or indices.max() >= count:
            raise InputError(f"A triangle names a vertex that is not among the mesh's {count}.")
        if self.vertex_uv is not None and not (
            self.vertex_uv.shape == (count, 2) and np.isfinite(self.vertex_uv).all()
        ):
            raise InputError("A mesh needs one finite (u, v) for each vertex, or none at all.")
        self.triangles: Indices = indices[has_area(self.vertices_m[indices])]
        if not len(self.triangles):
            raise InputError("The mesh's triangles have no area.")

    @cached_property
    def _corners_m(self) -> Floats:
        return self.vertices_m[self.triangles]

    @cached_property
    def _corner_uv(self) -> Floats:
        if self.vertex_uv is None:
            raise InputError(
                "The screen's mesh has no texture coordinates, which p2g files refer to. "
                "Unwrap it in a modelling program and export it with its UVs."
            )
        return self.vertex_uv[self.triangles]

    @cached_property
    def _face_normals(self) -> Floats:
        return unit(area_vectors(self._corners_m))

    @cached_property
    def _face_offsets_m(self) -> Floats:
        return dot(self._face_normals, self._corners_m[:, 0])

    @cached_property
    def _clearances(self) -> ClearanceGrid:
        return ClearanceGrid(self._corners_m)

    @cached_property
    def _caster(self) -> Caster:
        return Caster(self._corners_m)

    def reach(self, origins_m: ArrayLike, directions: ArrayLike) -> Floats:
        return self._hits(origins_m, directions)[0]

    def first_hit(self, origin_m: ArrayLike, direction: ArrayLike) -> tuple[float, Floats]:
        reach, normal = self._hits(origin_m, direction)
        return float(reach), normal

    def _hits(self, origins_m: ArrayLike, directions: ArrayLike) -> tuple[Floats, Floats]:
        start, step = np.broadcast_arrays(
            np.asarray(origins_m, float), np.asarray(directions, float)
        )
        face = self._caster.first_faces(start, step)
        # Embree works in single precision: it finds the triangle, and this finds the point.
        normals = self._face_normals[face]
        with np.errstate(divide="ignore", invalid="ignore"):
            reach = (self._face_offsets_m[face] - dot(normals, start)) / dot(normals, step)
        return np.where(face == NO_TRIANGLE, np.nan, reach), normals

    def points_m(self, uv: ArrayLike) -> Floats:
        flat = np.pad(self._corner_uv, [(0, 0), (0, 0), (0, 1)])
        mapped = has_area(flat)
        if not mapped.any():
            raise InputError("The mesh's texture coordinates cover no area. Unwrap it again.")
        flat, corners_m = flat[mapped], self._corners_m[mapped]
        array = np.asarray(uv, float)
        above = np.concatenate([array, np.ones_like(array[..., :1])], -1)
        face = Caster(flat).first_faces(above, np.broadcast_to([0.0, 0.0, -1.0], above.shape))
        metres_per_uv = np.linalg.solve(
            (flat[:, 1:] - flat[:, :1])[..., :2], corners_m[:, 1:] - corners_m[:, :1]
        )
        offset = array - flat[face, 0, :2]
        points = corners_m[face, 0] + np.einsum("...i,...ij->...j", offset, metres_per_uv[face])
        return np.where(face[..., None] == NO_TRIANGLE, np.nan, points)

    def uv(self, points_m: ArrayLike) -> Floats:
        corner_uv = self._corner_uv
        face, points = self._nearest(points_m)
        shares = barycentric(self._corners_m[face], points)
        return np.einsum("...i,...ij->...j", shares, corner_uv[face])

    def nearest_m(self, points_m: ArrayLike) -> Floats:
        return self._nearest(points_m)[1]

    def clearance_m(self, point_m: Vector) -> float:
        return self._clearances.at(point_m)

    def normals(self, points_m: ArrayLike) -> Floats:
        face, points = self._nearest(points_m)
        return self._face_normals[face] + 0 * points

    def mesh(self) -> Self:
        return self

    def _nearest(self, points_m: ArrayLike) -> tuple[Indices, Floats]:
        array = np.asarray(points_m, float)
        finite = np.isfinite(array).all(-1)
        face, nearest = np.zeros(finite.shape, np.intp), np.full(array.shape, np.nan)
        face[finite], nearest[finite] = self._search.nearest(array[finite])
        return face, nearest

    @cached_property
    def _search(self) -> NearestSearch:
        return NearestSearch(self._corners_m)
