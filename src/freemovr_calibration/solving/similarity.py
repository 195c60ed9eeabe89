"""Changes of scale, frame and handedness."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from freemovr.arrays import Floats, unit
from freemovr.geometry.camera import Camera, CameraSystem
from freemovr.geometry.refraction import Water

_MIRROR_GAIN = 3.0
_ROUGHNESS = 0.01


@dataclass(frozen=True, eq=False)
class Similarity:
    scale: float
    rotation: Floats
    """3x3; its determinant is -1 if it mirrors."""
    translation_m: Floats

    @property
    def mirrors(self) -> bool:
        return bool(np.linalg.det(self.rotation) < 0)

    def apply(self, points: ArrayLike) -> Floats:
        return self.scale * np.asarray(points, float) @ self.rotation.T + self.translation_m

    def carry(self, system: CameraSystem) -> CameraSystem:
        """The same cameras in the new frame. Any water is left as it is."""
        old_from_new = np.eye(4)
        old_from_new[:3] = self.rotation.T @ np.c_[np.eye(3), -self.translation_m] / self.scale
        moved = (replace(c, matrix=self.scale * c.matrix @ old_from_new) for c in system)
        return replace(system, cameras=tuple(moved))

    def carry_water(self, water: Water, near_m: Floats) -> Water:
        """Level in the new frame, at the height that the surface has there near this point."""
        return replace(water, height_m=float(self.apply([*near_m[:2], water.height_m])[2]))


def moved(camera: Camera, move: Floats) -> Camera:
    """Turned about its centre by the rotation vector `move[:3]`, and carried by `move[3:]`."""
    block = camera.matrix[:, :3] @ Rotation.from_rotvec(-move[:3]).as_matrix()
    return replace(camera, matrix=np.column_stack([block, -block @ (camera.centre_m + move[3:])]))


def needs_mirror(source: Floats, target: Floats, expected: bool = False) -> bool:
    """As expected, unless the points clearly say otherwise: those on a plane fit both ways."""
    fits = [fit_similarity(source, target, option) for option in (expected, not expected)]
    usual, other = (np.linalg.norm(fit.apply(source) - target) for fit in fits)
    floor = _ROUGHNESS * np.linalg.norm(target - target.mean(0))
    # Four points leave so little slack that errors alone can favour either.
    gain = _MIRROR_GAIN * (2 if len(source) < 5 else 1)
    return expected != bool(usual > gain * max(other, floor))


def is_mirrored(camera: Camera) -> bool:
    """Of a camera that faces its scene."""
    return bool(np.linalg.det(camera.matrix[:, :3]) < 0)


def axes_of(camera: Camera) -> Floats:
    """Of a camera that faces its scene. Rows: right (left if it is mirrored), down and forward."""
    forward = camera.axis
    down = unit(camera.matrix[1, :3] - (camera.matrix[1, :3] @ forward) * forward)
    return np.stack([np.cross(down, forward), down, forward])


def is_left_handed(system: CameraSystem) -> bool:
    return sum(map(is_mirrored, system)) > len(system) / 2


def fit_similarity(source: Floats, target: Floats, mirror: bool | None = False) -> Similarity:
    """Umeyama's least squares. With `mirror=None`, the points decide."""
    mirror = needs_mirror(source, target) if mirror is None else mirror
    a, b = source - source.mean(0), target - target.mean(0)
    u, values, vt = np.linalg.svd(b.T @ a)
    signs = np.array([1, 1, np.sign(np.linalg.det(u @ vt)) * (-1 if mirror else 1)])
    rotation, scale = (u * signs) @ vt, float(values @ signs / (a**2).sum())
    return Similarity(scale, rotation, target.mean(0) - scale * rotation @ source.mean(0))


def extents(points: Floats) -> Floats:
    """The root-mean-square spread along the three principal axes, largest first."""
    spread = np.linalg.svd(points - points.mean(0), compute_uv=False) / np.sqrt(len(points))
    return np.r_[spread, 0, 0][:3]
