"""Rigid poses on SE(3). Quaternions are x, y, z, w."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from freemovr.arrays import Floats
from freemovr.errors import InputError


@dataclass(frozen=True, slots=True, init=False)
class Pose:
    """`a_from_b`: takes points in frame b to frame a. A body looks along its +x, with +z up.

    It holds plain floats, since a display makes one every frame.
    """

    position_m: tuple[float, float, float]
    orientation_xyzw: tuple[float, float, float, float]

    def __init__(
        self,
        position_m: Iterable[float] = (0.0, 0.0, 0.0),
        orientation_xyzw: Iterable[float] = (0.0, 0.0, 0.0, 1.0),
    ) -> None:
        position, quaternion = tuple(map(float, position_m)), tuple(map(float, orientation_xyzw))
        norm = math.hypot(*quaternion)
        if len(position) != 3 or not math.isfinite(sum(position)):
            raise InputError(f"A position needs three finite numbers, not {position}.")
        if len(quaternion) != 4 or not 0 < norm < math.inf:
            raise InputError(f"An orientation needs a quaternion x, y, z, w, not {quaternion}.")
        # A unit quaternion stays as it is, so that a logged pose rebuilds bit for bit.
        if abs(norm - 1) > 1e-12:
            quaternion = tuple(value / norm for value in quaternion)
        object.__setattr__(self, "position_m", position)
        object.__setattr__(self, "orientation_xyzw", quaternion)

    @classmethod
    def from_heading(
        cls, position_m: Iterable[float], heading_rad: float, pitch_rad: float = 0.0
    ) -> Self:
        """Heading is anticlockwise from +x, seen from above. Positive pitch raises the nose."""
        sin_h, cos_h = math.sin(heading_rad / 2), math.cos(heading_rad / 2)
        sin_p, cos_p = math.sin(pitch_rad / 2), math.cos(pitch_rad / 2)
        return cls(position_m, (sin_h * sin_p, -cos_h * sin_p, sin_h * cos_p, cos_h * cos_p))

    @classmethod
    def from_matrix(cls, matrix: ArrayLike) -> Self:
        from scipy.spatial.transform import Rotation

        array = np.asarray(matrix, float)
        rotation = array[:3, :3]
        if not np.allclose(rotation @ rotation.T, np.eye(3), atol=1e-6) or (
            np.linalg.det(rotation) < 0
        ):
            raise InputError("A pose's matrix must be rigid. Remove its scale, shear or mirror.")
        return cls(array[:3, 3], Rotation.from_matrix(rotation).as_quat())

    @property
    def rotation(self) -> Floats:
        x, y, z, w = self.orientation_xyzw
        return np.array(
            [
                [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w)],
                [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w)],
                [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y)],
            ]
        )

    @property
    def matrix(self) -> Floats:
        """4x4, for column vectors."""
        matrix = np.eye(4)
        matrix[:3, :3], matrix[:3, 3] = self.rotation, self.position_m
        return matrix

    @property
    def heading_rad(self) -> float:
        x, y, z, w = self.orientation_xyzw
        return math.atan2(2 * (x * y + z * w), 1 - 2 * (y * y + z * z))

    def apply(self, points_m: ArrayLike) -> Floats:
        return np.asarray(points_m, float) @ self.rotation.T + self.position_m

    def inverse(self) -> "Pose":
        x, y, z, w = self.orientation_xyzw
        return Pose(-self.rotation.T @ self.position_m, (-x, -y, -z, w))

    def __matmul__(self, other: "Pose") -> "Pose":
        ax, ay, az, aw = self.orientation_xyzw
        bx, by, bz, bw = other.orientation_xyzw
        product = (
            aw * bx + ax * bw + ay * bz - az * by,
            aw * by - ax * bz + ay * bw + az * bx,
            aw * bz + ax * by - ay * bx + az * bw,
            aw * bw - ax * bx - ay * by - az * bz,
        )
        return Pose(self.apply(other.position_m).tolist(), product)
