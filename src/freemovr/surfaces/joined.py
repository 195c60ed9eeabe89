"""Several screens as one."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from freemovr.arrays import Floats
from freemovr.settings import Vector
from freemovr.surfaces.surface import MeshSurface, Surface


@dataclass(frozen=True)
class JoinedSurface(Surface):
    """Their texture coordinates lie side by side along u, in equal shares."""

    parts: tuple[Surface, ...]

    def reach(self, origins_m: ArrayLike, directions: ArrayLike) -> Floats:
        return np.fmin.reduce([part.reach(origins_m, directions) for part in self.parts])

    def points_m(self, uv: ArrayLike) -> Floats:
        own = np.asarray(uv, float) * (len(self.parts), 1)
        places = np.nan_to_num(own[..., 0]).clip(0, len(self.parts) - 1).astype(int)
        each = [part.points_m(own - (place, 0)) for place, part in enumerate(self.parts)]
        return _chosen(each, places)

    def uv(self, points_m: ArrayLike) -> Floats:
        each = [np.add(part.uv(points_m), (place, 0)) for place, part in enumerate(self.parts)]
        return _chosen(each, self._nearest(points_m)[1]) / (len(self.parts), 1)

    def nearest_m(self, points_m: ArrayLike) -> Floats:
        return _chosen(*self._nearest(points_m))

    def clearance_m(self, point_m: Vector) -> float:
        return min(part.clearance_m(point_m) for part in self.parts)

    def normals(self, points_m: ArrayLike) -> Floats:
        return _chosen([part.normals(points_m) for part in self.parts], self._nearest(points_m)[1])

    def mesh(self) -> MeshSurface:
        meshes = [part.mesh() for part in self.parts]
        firsts = np.cumsum([0, *(len(mesh.vertices_m) for mesh in meshes)])
        uv = [m.vertex_uv + (n, 0) for n, m in enumerate(meshes) if m.vertex_uv is not None]  # noqa: RUF005
        return MeshSurface(
            np.concatenate([mesh.vertices_m for mesh in meshes]),
            np.concatenate([m.triangles + n for m, n in zip(meshes, firsts, strict=False)]),
            np.concatenate(uv) / (len(uv), 1) if len(uv) == len(meshes) else None,
        )

    def _nearest(self, points_m: ArrayLike) -> tuple[list[Floats], np.ndarray]:
        """Each part's nearest points, and which part has the nearest of all."""
        each = [part.nearest_m(points_m) for part in self.parts]
        return each, np.linalg.norm(np.subtract(each, points_m), axis=-1).argmin(0)


def joined(*parts: Surface) -> Surface:
    distinct = tuple(dict.fromkeys(parts))
    return distinct[0] if len(distinct) == 1 else JoinedSurface(distinct)


def _chosen(each: list[Floats], places: np.ndarray) -> Floats:
    return np.take_along_axis(np.array(each), places[None, ..., None], 0)[0]
