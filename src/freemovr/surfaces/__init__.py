"""The shapes of projection screens."""

from freemovr.surfaces.analytic import CylinderSurface, RectangleSurface, SphereSurface
from freemovr.surfaces.surface import MeshSurface, Surface

__all__ = ["CylinderSurface", "MeshSurface", "RectangleSurface", "SphereSurface", "Surface"]
