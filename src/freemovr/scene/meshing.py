"""The triangles of the built-in shapes."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from freemovr.surfaces.triangles import grid_corners

_MAX_SAG_PX = 0.1
_COARSE_SEGMENTS = 8, 16, 32


class Triangles(NamedTuple):
    vertices_m: np.ndarray
    corners: np.ndarray
    """(M, 3) indices of vertices."""
    normals: np.ndarray | None = None
    uv: np.ndarray | None = None
    colours: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Form:
    """A mesh of unit size, which any number of shapes share."""

    triangles: Triangles
    stand_ins: tuple[tuple[Triangles, float], ...] = ()
    """Coarser meshes, each with the most pixels that a unit may span for it to look the same."""

    @cached_property
    def ends(self) -> np.ndarray:
        """The lower and the upper corner of the box that holds it."""
        return np.array([self.triangles.vertices_m.min(0), self.triangles.vertices_m.max(0)])


@lru_cache(maxsize=32)
def sphere_form(segments: int) -> Form:
    fine = sphere(1.0, segments)
    stand_ins = []
    for count in _COARSE_SEGMENTS:
        if count < segments:
            # A convex body's mean silhouette is a quarter of its area, so this keeps its light.
            coarse = sphere(math.sqrt(_area(fine) / _area(sphere(1.0, count))), count)
            stand_ins.append((coarse, _MAX_SAG_PX / (1 - math.cos(math.pi / count))))
    return Form(fine, tuple(stand_ins))


@lru_cache(maxsize=32)
def cylinder_form(segments: int, capped: bool) -> Form:
    wall = revolve([(1, 0), (1, 1)], (1, 0), segments)
    return Form(join(wall, *(disc(1.0, z, segments) for z in (0, 1) if capped)))


@lru_cache(maxsize=1)
def box_form() -> Form:
    return Form(box((1, 1, 1)))


def revolve(profile_m: ArrayLike, normals: ArrayLike, segments: int) -> Triangles:
    """Turns a line of (radius, z) points about z. u is the azimuth, and v runs along the line."""
    profile = np.asarray(profile_m, float)
    u, v = np.meshgrid(np.linspace(0, 1, segments + 1), np.linspace(0, 1, len(profile)))
    azimuth = 2 * np.pi * (u % 1)  # so that the seam's two edges are the same points

    def turned(line: np.ndarray) -> np.ndarray:
        radius, z = np.broadcast_to(line, profile.shape).T[..., None]
        points = radius * np.cos(azimuth), radius * np.sin(azimuth), z + 0 * azimuth
        return np.stack(points, -1).reshape(-1, 3)

    uv = np.stack([u, v], -1).reshape(-1, 2)
    return Triangles(turned(profile), grid_corners(*u.shape), turned(np.asarray(normals)), uv)


def sphere(radius_m: float, segments: int) -> Triangles:
    elevation = np.linspace(-np.pi / 2, np.pi / 2, segments // 2 + 1)
    outwards = np.stack([np.cos(elevation), np.sin(elevation)], -1)
    return revolve(radius_m * outwards, outwards, segments)


def disc(radius_m: float, z_m: float, segments: int) -> Triangles:
    azimuth = 2 * np.pi * np.arange(segments) / segments
    flat = np.vstack([np.stack([np.cos(azimuth), np.sin(azimuth)], -1), (0, 0)])
    rim = np.arange(segments)
    return Triangles(
        np.column_stack([radius_m * flat, np.full(len(flat), z_m)]),
        np.stack([rim, (rim + 1) % segments, np.full(segments, segments)], -1),
        np.tile((0.0, 0.0, 1.0), (len(flat), 1)),
        flat / 2 + 0.5,
    )


def quad(centre_m: ArrayLike, half_u_m: ArrayLike, half_v_m: ArrayLike) -> Triangles:
    uv = np.array([(0.0, 0.0), (1, 0), (0, 1), (1, 1)])
    normal = np.cross(np.asarray(half_u_m, float), np.asarray(half_v_m, float))
    vertices_m = centre_m + (2 * uv - 1) @ np.array([half_u_m, half_v_m], float)
    normals = np.tile(normal / np.linalg.norm(normal), (4, 1))
    return Triangles(vertices_m, grid_corners(2, 2), normals, uv)


def box(size_m: ArrayLike) -> Triangles:
    """From outside, each side shows a texture upright."""
    x, y, z = np.diag(np.asarray(size_m, float) / 2)
    sides = (x, y, z), (-x, -y, z), (y, -x, z), (-y, x, z), (z, x, y), (-z, x, -y)
    return join(*(quad(*side) for side in sides))


def join(*parts: Triangles) -> Triangles:
    """The parts all have normals and uv."""
    starts = np.cumsum([0, *(len(part.vertices_m) for part in parts)])
    return Triangles(
        np.vstack([part.vertices_m for part in parts]),
        np.vstack([part.corners + start for part, start in zip(parts, starts, strict=False)]),
        np.vstack([np.asarray(part.normals) for part in parts]),
        np.vstack([np.asarray(part.uv) for part in parts]),
    )


def _face_normals(vertices_m: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """Each is twice as long as its triangle's area."""
    a, b, c = vertices_m[corners.T].astype(float)
    return np.cross(b - a, c - a)


def _area(mesh: Triangles) -> float:
    return np.linalg.norm(_face_normals(mesh.vertices_m, mesh.corners), axis=1).sum() / 2


def smooth_normals(vertices_m: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """Each vertex's mean over its triangles, by area. Not of unit length."""
    faces = np.repeat(_face_normals(vertices_m, corners), 3, axis=0)
    sums = np.stack([np.bincount(corners.ravel(), axis, len(vertices_m)) for axis in faces.T], -1)
    return sums / (np.abs(sums).max(-1, keepdims=True) + 1e-300)
