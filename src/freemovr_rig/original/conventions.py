"""Reads the original's messages. Each of its conventions is converted here, and only here."""

import io
import math
from typing import Any, NamedTuple

import numpy as np

from display_server import DebugCamera
from freemovr.arrays import Image
from freemovr.errors import InputError
from freemovr.geometry.pose import Pose
from freemovr.maps.projector_map import check_size
from freemovr.scene.objects import ORIGIN, UNTURNED
from freemovr.settings import Vector

_IMAGE_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "PPM", "TGA")
_CAMERA_FROM_BODY = (-0.5, 0.5, 0.5, 0.5)
"""An OpenSceneGraph camera looks along -z with +y up, and ours along +x with +z up."""


def finite(message: Any, fields: str | tuple[str, ...]) -> Any:
    numbers = tuple(float(getattr(message, field)) for field in fields)
    if not math.isfinite(sum(numbers)):
        raise InputError("it holds a number that is not finite. Check its sender.")
    return numbers


def read_pose(message: Any) -> Pose:
    """A sender that sets only the position leaves a quaternion of zeros."""
    return Pose(finite(message.position, "xyz"), _quaternion(message.orientation))


def _quaternion(message: Any) -> tuple[float, ...]:
    xyzw = finite(message, "xyzw")
    return xyzw if any(xyzw) else UNTURNED


def read_colour(message: Any) -> Vector:
    return colour_of(finite(message, "rgb"))


def colour_of(levels: Vector) -> Vector:
    red, green, blue = (min(max(level, 0.0), 1.0) for level in levels)
    return red, green, blue


class GratingInfo(NamedTuple):
    resets_phase: bool
    phase_rad: float
    rad_per_s: float
    wavelength: float
    contrast: float
    orientation_rad: float

    @classmethod
    def read(cls, message: Any) -> "GratingInfo":
        numbers = ("phase_position", "phase_velocity", "wavelength", "contrast", "orientation")
        return cls(bool(message.reset_phase_position), *finite(message, numbers))


class SubmodelPose(NamedTuple):
    pose: Pose
    scale: float
    visible: bool


def read_submodel_pose(message: Any) -> SubmodelPose:
    """A submodel's pose: x, y and z of its orientation turn about the fixed axes, and w scales."""
    *angles_rad, scale = finite(message.orientation, "xyzw")
    pose = Pose()
    for axis, angle_rad in zip(np.eye(3), angles_rad, strict=True):
        pose = Pose(ORIGIN, (*(math.sin(angle_rad / 2) * axis), math.cos(angle_rad / 2))) @ pose
    placed = Pose(finite(message.position, "xyz"), pose.orientation_xyzw)
    return SubmodelPose(placed, scale if scale > 0 else 1.0, scale != 0)


def read_image(message: Any) -> Image:
    """RGBA. The bytes say what kind of file they are, so `format` is not needed."""
    from PIL import Image as Pillow

    try:
        with Pillow.open(io.BytesIO(message.data), formats=_IMAGE_FORMATS) as file:
            check_size(*file.size, "The image")
            if file.mode.startswith("I"):  # converting would clip 16 bits to 8
                grey = (np.asarray(file) >> 8).astype(np.uint8)
                return np.asarray(Pillow.fromarray(grey).convert("RGBA"))
            return np.asarray(file.convert("RGBA"))
    except InputError:
        raise
    except (OSError, ValueError, SyntaxError, Pillow.DecompressionBombError):
        raise InputError(
            f"its {len(message.data)} bytes are not a whole image. Send a PNG file's contents."
        ) from None


class Trackball(NamedTuple):
    """A debug camera, `distance_m` along +z of a frame at the point that it looks at."""

    pivot: Pose
    distance_m: float

    @classmethod
    def read(cls, message: Any) -> "Trackball":
        pivot = Pose(finite(message.center, "xyz"), _quaternion(message.rotation))
        return cls(pivot, *finite(message, ("distance",)))

    @classmethod
    def around(cls, centre_m: np.ndarray, distance_m: float) -> "Trackball":
        body = DebugCamera.orbiting(centre_m, distance_m).pose
        return cls(body @ Pose((0, 0, distance_m), _CAMERA_FROM_BODY).inverse(), distance_m)

    def camera(self) -> DebugCamera:
        return DebugCamera(self.pivot @ Pose((0, 0, self.distance_m), _CAMERA_FROM_BODY))
