"""What every screen can answer."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from freemovr.arrays import Floats
from freemovr.settings import Vector

if TYPE_CHECKING:
    from freemovr.surfaces.mesh import MeshSurface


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


def dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Along the last axis; several times quicker than summing a product."""
    return np.einsum("...i,...i->...", first, second)
