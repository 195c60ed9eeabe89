"""The camera model: a general 3x4 matrix, with lens distortion kept apart from it.

Real matrices are mirrored, skewed, unnormalised and of either sign, and the focal lengths of the
distortion need not match those inside the matrix. So nothing here decomposes the matrix.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from freemovr.arrays import Floats, unit
from freemovr.errors import InputError, suggestion
from freemovr.geometry.rays import meeting_points
from freemovr.geometry.refraction import Medium


@dataclass(frozen=True)
class Distortion:
    """Radial and tangential ("plumb bob") distortion, between ideal and raw pixels."""

    fx: float
    fy: float
    cx: float
    cy: float
    k1: float = 0.0
    k2: float = 0.0
    p1: float = 0.0
    p2: float = 0.0
    k3: float = 0.0
    skew: float = 0.0
    """As a fraction of fx: flydra's `alpha_c`."""

    def distort(self, ideal_px: ArrayLike) -> Floats:
        x, y = self._normalise(ideal_px)
        straight = not any((self.k1, self.k2, self.k3, self.p1, self.p2))
        return self._to_pixels(x, y) if straight else self._to_pixels(*self._bend(x, y))

    def undistort(self, raw_px: ArrayLike) -> Floats:
        """NaN for a pixel that the lens model cannot have produced."""
        target_x, target_y = x, y = self._normalise(raw_px)
        with np.errstate(all="ignore"):
            for _ in range(30):
                bent_x, bent_y = self._bend(x, y)
                error_x, error_y = bent_x - target_x, bent_y - target_y
                unsettled = np.hypot(error_x, error_y) > 1e-12
                if not unsettled.any():
                    break
                r2 = x * x + y * y
                gain = self._radial_gain(r2)
                slope = 2 * (self.k1 + r2 * (2 * self.k2 + 3 * self.k3 * r2))
                xx = gain + slope * x * x + 2 * self.p1 * y + 6 * self.p2 * x
                yy = gain + slope * y * y + 6 * self.p1 * y + 2 * self.p2 * x
                xy = slope * x * y + 2 * self.p1 * x + 2 * self.p2 * y
                determinant = xx * yy - xy * xy
                x = x - (yy * error_x - xy * error_y) / determinant
                y = y - (xx * error_y - xy * error_x) / determinant
            folded = unsettled | (self._radial_gain(x * x + y * y) <= 0)
        return np.where(folded[..., None], np.nan, self._to_pixels(x, y))

    def _radial_gain(self, r2: Floats) -> Floats:
        return 1 + r2 * (self.k1 + r2 * (self.k2 + r2 * self.k3))

    def _bend(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        r2 = x * x + y * y
        gain = self._radial_gain(r2)
        return (
            gain * x + 2 * self.p1 * x * y + self.p2 * (r2 + 2 * x * x),
            gain * y + self.p1 * (r2 + 2 * y * y) + 2 * self.p2 * x * y,
        )

    def _normalise(self, pixels: ArrayLike) -> tuple[Floats, Floats]:
        array = np.asarray(pixels, float)
        y = (array[..., 1] - self.cy) / self.fy
        return (array[..., 0] - self.cx) / self.fx - self.skew * y, y

    def _to_pixels(self, x: Floats, y: Floats) -> Floats:
        return np.stack([self.fx * (x + self.skew * y) + self.cx, self.fy * y + self.cy], -1)


@dataclass(frozen=True, eq=False)
class Camera:
    """A camera, or a projector seen as one. Pixels are (column, row), centred on integers."""

    name: str
    width: int
    height: int
    matrix: Floats
    """3x4, from metres to ideal (undistorted) pixels."""
    distortion: Distortion | None = None

    def __post_init__(self) -> None:
        matrix = np.array(self.matrix, float)
        if matrix.shape != (3, 4) or not np.isfinite(matrix).all():
            raise InputError(f"Camera {self.name!r} needs a 3x4 matrix of finite numbers.")
        if np.linalg.matrix_rank(matrix[:, :3]) < 3:
            raise InputError(f"Camera {self.name!r} has a singular matrix. Calibrate it again.")
        matrix.flags.writeable = False
        object.__setattr__(self, "matrix", matrix)

    @classmethod
    def looking_at(
        cls,
        name: str,
        *,
        position_m: ArrayLike,
        target_m: ArrayLike,
        size_px: tuple[int, int],
        focal_px: float,
        up: ArrayLike = (0.0, 0.0, 1.0),
        k1: float = 0.0,
    ) -> Self:
        """A camera with square pixels and a centred lens. `size_px` is width, height."""
        position = np.asarray(position_m, float)
        forward = unit(np.asarray(target_m, float) - position)
        right = np.cross(forward, np.asarray(up, float))
        if not np.linalg.norm(right) > 1e-9:
            raise InputError(f"Camera {name!r} looks along its up direction. Give another `up`.")
        rotation = np.stack([unit(right), np.cross(forward, unit(right)), forward])
        cx, cy = (size_px[0] - 1) / 2, (size_px[1] - 1) / 2
        intrinsics = np.array([[focal_px, 0, cx], [0, focal_px, cy], [0, 0, 1]])
        matrix = intrinsics @ np.column_stack([rotation, -rotation @ position])
        return cls(name, *size_px, matrix, Distortion(focal_px, focal_px, cx, cy, k1))

    @property
    def size_px(self) -> tuple[int, int]:
        return self.width, self.height

    @cached_property
    def centre_m(self) -> Floats:
        return -self._ray_from_pixel @ self.matrix[:, 3]

    @cached_property
    def axis(self) -> Floats:
        """The unit direction of view, provided that the matrix's sign is right: see `facing`."""
        return unit(self.matrix[2, :3])

    @cached_property
    def focal_px(self) -> float:
        """Along its rows."""
        rows = self.matrix[:, :3]
        return float(np.linalg.norm(np.cross(rows[0], rows[2])) / (rows[2] @ rows[2]))

    @cached_property
    def _ray_from_pixel(self) -> Floats:
        return np.linalg.inv(self.matrix[:, :3]).astype(float)

    def depth_m(self, points_m: ArrayLike) -> Floats:
        """Distance along the axis; negative behind the camera."""
        return (np.asarray(points_m, float) - self.centre_m) @ self.axis

    def facing(self, point_m: ArrayLike) -> Self:
        """The same projection, with the matrix's sign chosen so that the point is in front."""
        return self if self.depth_m(point_m) >= 0 else replace(self, matrix=-self.matrix)

    def moved(self, turn_rad: ArrayLike, shift_m: ArrayLike) -> Self:
        """Turned about its centre, by a rotation vector in the arena's axes, and then shifted."""
        angle, cross = np.linalg.norm(turn_rad), np.cross(np.eye(3), np.asarray(turn_rad, float))
        turn = np.eye(3) + np.sinc(angle / np.pi) * cross
        turn += np.sinc(angle / (2 * np.pi)) ** 2 / 2 * cross @ cross
        rows = self.matrix[:, :3] @ turn.T
        return replace(self, matrix=np.column_stack([rows, -rows @ np.add(self.centre_m, shift_m)]))

    def project(self, points_m: ArrayLike, water: Medium | None = None) -> Floats:
        """Raw pixels of points (..., 3)."""
        points = np.asarray(points_m, float)
        if water is not None:
            points = water.apparent_points(self.centre_m, points)
        homogeneous = points @ self.matrix[:, :3].T + self.matrix[:, 3]
        ideal = homogeneous[..., :2] / homogeneous[..., 2:]
        return self.distortion.distort(ideal) if self.distortion else ideal

    def undistort(self, raw_px: ArrayLike) -> Floats:
        return self.distortion.undistort(raw_px) if self.distortion else np.asarray(raw_px, float)

    def rays(self, raw_px: ArrayLike) -> Floats:
        """Unit directions from the centre through raw pixels (..., 2)."""
        inverse = self._ray_from_pixel
        return unit(self.undistort(raw_px) @ inverse[:, :2].T + inverse[:, 2])

    def contains(self, raw_px: ArrayLike) -> np.ndarray:
        x, y = np.asarray(raw_px, float).T
        return ((x >= -0.5) & (x < self.width - 0.5) & (y >= -0.5) & (y < self.height - 0.5)).T


@dataclass(frozen=True, eq=False)
class CameraSystem:
    """Cameras calibrated in one frame. Iterate over it, or index it by name."""

    cameras: tuple[Camera, ...]
    water: Medium | None = None
    minimum_eccentricity: float = 1.4
    """Blobs rounder than this give no body axis."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "cameras", tuple(self.cameras))
        for name in self.names:
            if self.names.count(name) > 1:
                raise InputError(f"Two cameras are named {name!r}. Rename one.")

    def __iter__(self) -> Iterator[Camera]:
        return iter(self.cameras)

    def __len__(self) -> int:
        return len(self.cameras)

    def __getitem__(self, name: str) -> Camera:
        if name not in self.names:
            raise InputError(f"No camera {name!r} is calibrated. {suggestion(name, self.names)}")
        return self.cameras[self.names.index(name)]

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(camera.name for camera in self.cameras)

    def with_camera(self, camera: Camera) -> Self:
        """It replaces the one of its name."""
        old = self[camera.name]
        return replace(self, cameras=tuple(camera if each is old else each for each in self))

    @property
    def level_m(self) -> float | None:
        """The height of the water's surface, if there is one."""
        return self.water.height_m if self.water and self.water.height_m < np.inf else None

    def risen(self, by_m: float) -> Self:
        """With the water's surface that much higher."""
        if self.water is None or self.level_m is None:
            raise InputError("These cameras look through no water's surface, so none can move.")
        return replace(self, water=self.water.risen(by_m))

    def triangulate(self, raw_px: Mapping[str, ArrayLike]) -> Floats:
        """The point nearest to the sight lines of two or more cameras, bent by any water.

        A pixel is left out if it is NaN, or if its camera's lens cannot have produced it.
        """
        with np.errstate(all="ignore"):
            rays = np.array([self[name].rays(pixel) for name, pixel in raw_px.items()])
        blind = [name for name, ray in zip(raw_px, rays, strict=True) if np.isnan(ray).any()]
        if len(raw_px) - len(blind) < 2:
            why = f" The pixel of {', '.join(blind)} is NaN or beyond the lens." if blind else ""
            raise InputError(f"Triangulation needs a pixel in two cameras or more.{why}")
        origins = np.array([self[name].centre_m for name in raw_px])
        return meeting_points(self.water, origins[:, None], rays[:, None])[0]
