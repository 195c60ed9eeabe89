"""A screen of any shape, as triangles. Embree casts the rays."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from freemovr.arrays import Floats, unit
from freemovr.errors import InputError, SetupError
from freemovr.settings import Vector
from freemovr.surfaces.clearance import ClearanceGrid
from freemovr.surfaces.surface import Surface, dot

Indices = NDArray[np.intp]
MAX_TRIANGLES = 2_000_000
_NO_TRIANGLE = -1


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
        self.triangles: Indices = indices[_has_area(self.vertices_m[indices])]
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
        return unit(_area_vectors(self._corners_m))

    @cached_property
    def _face_offsets_m(self) -> Floats:
        return dot(self._face_normals, self._corners_m[:, 0])

    @cached_property
    def _clearances(self) -> ClearanceGrid:
        return ClearanceGrid(self._corners_m)

    @cached_property
    def _caster(self) -> "_Caster":
        return _Caster(self._corners_m)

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
        return np.where(face == _NO_TRIANGLE, np.nan, reach), normals

    def points_m(self, uv: ArrayLike) -> Floats:
        flat = np.pad(self._corner_uv, [(0, 0), (0, 0), (0, 1)])
        mapped = _has_area(flat)
        if not mapped.any():
            raise InputError("The mesh's texture coordinates cover no area. Unwrap it again.")
        flat, corners_m = flat[mapped], self._corners_m[mapped]
        array = np.asarray(uv, float)
        above = np.concatenate([array, np.ones_like(array[..., :1])], -1)
        face = _Caster(flat).first_faces(above, np.broadcast_to([0.0, 0.0, -1.0], above.shape))
        metres_per_uv = np.linalg.solve(
            (flat[:, 1:] - flat[:, :1])[..., :2], corners_m[:, 1:] - corners_m[:, :1]
        )
        offset = array - flat[face, 0, :2]
        points = corners_m[face, 0] + np.einsum("...i,...ij->...j", offset, metres_per_uv[face])
        return np.where(face[..., None] == _NO_TRIANGLE, np.nan, points)

    def uv(self, points_m: ArrayLike) -> Floats:
        corner_uv = self._corner_uv
        face, points = self._nearest(points_m)
        shares = _barycentric(self._corners_m[face], points)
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
    def _search(self) -> "_NearestSearch":
        return _NearestSearch(self._corners_m)


class _Caster:
    def __init__(self, corners: Floats) -> None:
        try:
            from embreex.mesh_construction import TriangleMesh
            from embreex.rtcore_scene import EmbreeScene
        except ImportError as error:
            raise SetupError(f"Mesh screens need Embree ({error}): pip install embreex") from None
        self._centre = corners.mean((0, 1))
        self._size = np.abs(corners - self._centre).max()
        local = (corners - self._centre) / self._size
        # Grown a little past single precision, so that no ray slips through along an edge.
        local += 2e-6 * unit(local - local.mean(1, keepdims=True))
        self._scene: Any = EmbreeScene(robust=True)
        TriangleMesh(self._scene, local.astype(np.float32))

    def first_faces(self, origins: Floats, directions: Floats) -> Indices:
        start = ((origins - self._centre) / self._size).astype(np.float32).reshape(-1, 3)
        step = directions.astype(np.float32).reshape(-1, 3)
        usable = np.isfinite(dot(start, step))
        faces = np.full(len(start), _NO_TRIANGLE, np.intp)
        if usable.any():
            faces[usable] = self._scene.run(start[usable], step[usable])
        return faces.reshape(origins.shape[:-1])


class _NearestSearch:
    """Finds the closest triangle exactly, by trying ever more of those with near centres."""

    _PAIRS_AT_ONCE = 200_000

    def __init__(self, corners_m: Floats) -> None:
        from scipy.spatial import KDTree

        self._corners_m = corners_m
        centres_m = corners_m.mean(1)
        self._radii_m = np.linalg.norm(corners_m - centres_m[:, None], axis=-1).max(1)
        self._tree = KDTree(centres_m)

    def nearest(self, points_m: Floats) -> tuple[Indices, Floats]:
        faces, nearest_m = np.zeros(len(points_m), np.intp), np.empty_like(points_m)
        gaps_m = np.full(len(points_m), np.inf)
        pending, tried, total = np.arange(len(points_m)), 0, len(self._corners_m)
        # A point this close is on its triangle, to the precision of a projector map.
        touching_m, largest_m = 1e-7, self._radii_m.max()
        while len(pending) and tried < total:
            ranks = np.arange(tried, min(total, 3 * tried + 2)) + 1
            unsettled = []
            for rows in np.array_split(
                pending, len(pending) * len(ranks) // self._PAIRS_AT_ONCE + 1
            ):
                centre_gaps_m, candidates = self._tree.query(points_m[rows], ranks)
                possible = centre_gaps_m - self._radii_m[candidates] < gaps_m[rows, None]
                row, face = rows[possible.nonzero()[0]], candidates[possible]
                closest_m = _closest_on(self._corners_m[face], points_m[row])
                gap_m = np.linalg.norm(closest_m - points_m[row], axis=-1)
                np.minimum.at(gaps_m, row, gap_m)
                best = gap_m == gaps_m[row]
                faces[row[best]], nearest_m[row[best]] = face[best], closest_m[best]
                bound_m = np.maximum(centre_gaps_m[:, -1] - largest_m, touching_m)
                unsettled.append(rows[gaps_m[rows] > bound_m])
            pending, tried = np.concatenate(unsettled), int(ranks[-1])
        return faces, nearest_m


def _area_vectors(corners: Floats) -> Floats:
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2


def _has_area(corners: Floats) -> np.ndarray:
    longest = np.linalg.norm(corners - np.roll(corners, 1, 1), axis=-1).max(1)
    return np.linalg.norm(_area_vectors(corners), axis=-1) > 1e-9 * longest**2


def _barycentric(corners: Floats, points: Floats) -> Floats:
    """Each corner's share in the foot of the point on the triangle's plane."""
    first, second = corners[..., 1, :] - corners[..., 0, :], corners[..., 2, :] - corners[..., 0, :]
    offset = points - corners[..., 0, :]
    a, b, c = dot(first, first), dot(first, second), dot(second, second)
    d, e = dot(offset, first), dot(offset, second)
    s, t = (c * d - b * e) / (a * c - b * b), (a * e - b * d) / (a * c - b * b)
    return np.stack([1 - s - t, s, t], -1)


def _closest_on(corners: Floats, points: Floats) -> Floats:
    """For (n, 3, 3) triangles and a point for each."""
    shares = _barycentric(corners, points)
    closest = np.einsum("ni,nij->nj", shares, corners)
    outside = (shares < 0).any(-1)
    starts, beside = corners[outside], points[outside, None]
    edges = np.roll(starts, -1, 1) - starts
    feet = starts + (dot(beside - starts, edges) / dot(edges, edges)).clip(0, 1)[..., None] * edges
    closest[outside] = feet[np.arange(len(feet)), dot(feet - beside, feet - beside).argmin(1)]
    return closest
