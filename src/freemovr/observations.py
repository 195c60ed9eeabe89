"""What flows from cameras to displays. Each datum carries its exposure's time and that clock."""

from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from freemovr.arrays import Floats, Records

WALL_CLOCK = "wall"
"""Unix time on the tracker's computer."""
SIMULATED_CLOCK = "simulated"
"""Seconds since a simulation began."""
NO_ANIMAL = -1
MAX_KEYPOINTS = 256
FLY_LENGTH_M = 0.005
"""The length of an animal about which nothing is known."""

POINT = np.dtype(
    [
        (name, np.float64)
        for name in ("x", "y", "area", "slope", "eccentricity", "cur_val", "mean_val", "sumsqf_val")
    ]
)
"""A blob in raw pixels, with the meanings of Braid's columns. NaN where unknown."""

SHAPE = np.dtype(
    [
        ("head_x", np.float64),  # the tip of the end that is more likely the head
        ("head_y", np.float64),
        ("head_rad", np.float64),  # where that end points, from the image's +x towards its +y
        ("head_weight", np.float64),  # how well it is seen, from 0 (hidden) to 1
        ("tail_x", np.float64),  # the same of the other end, which points away from the head
        ("tail_y", np.float64),
        ("tail_rad", np.float64),
        ("tail_weight", np.float64),
        ("eye_share", np.float64),  # the eyes lie this share of the length behind the tip
        ("certainty", np.float64),  # log odds that the ends are the right way round; inf if known
    ]
)
"""The two ends of a blob's body, in raw pixels. NaN where it is too small to have a shape."""

OUTLINE_CORNERS = 32

ESTIMATE = np.dtype(
    [
        ("obj_id", np.int64),
        ("position_m", np.float64, 3),
        ("velocity_m_per_s", np.float64, 3),
        ("covariance", np.float64, 9),  # P00 P01 P02 P11 P12 P22 P33 P44 P55
        ("heading_rad", np.float64),  # NaN until known
        ("orientation_xyzw", np.float64, 4),  # arena_from_body; the identity until known
        ("body_axis", np.float64, 3),  # unit; NaN unless the blobs give one
        ("views", np.int64),  # cameras used in this frame; 0 while coasting
    ]
)


class HeadSource(IntEnum):
    TRAVEL = 0
    """No head was seen. It is the tracked point, facing as the body does."""
    SHAPE = 1
    """Measured in the images."""
    EXTERNAL = 2
    """Given by another system, such as motion capture."""


HEAD = np.dtype(
    [
        ("obj_id", np.int64),
        ("position_m", np.float64, 3),  # midway between the eyes
        ("velocity_m_per_s", np.float64, 3),
        ("orientation_xyzw", np.float64, 4),  # arena_from_head; x is where the head points
        ("views", np.int64),  # cameras that saw the head in this frame
        ("source", np.int64),  # a HeadSource
        ("doubtful", np.int64),  # 1 while it may be a speck or a glint, and no animal
    ]
)

ASSOCIATION = np.dtype(
    [
        ("obj_id", np.int64),
        ("camera", np.int64),  # index in the CameraSystem
        ("point", np.int64),  # index in that camera's Detections.points
        ("residual_px", np.float64),
    ]
)


@dataclass(frozen=True, slots=True)
class Detections:
    """The blobs in one image."""

    camera: str
    frame: int
    """The rig's frame number, which all cameras share."""
    exposure_s: float
    received_s: float
    clock: str
    points: Records
    shapes: Records | None = None
    """A SHAPE for each point; None if no point has one."""
    outlines: NDArray[np.float32] | None = None
    """For each point, OUTLINE_CORNERS raw pixels, or NaN. To look at; they are not recorded."""
    keypoints: Floats | None = None
    """From a Finder: for each point and each of its keypoints, x, y and a score. NaN if unseen."""


@dataclass(frozen=True, slots=True)
class Tracks:
    """Every live animal in one frame. An animal that is absent has been lost."""

    frame: int
    exposure_s: float
    clock: str
    estimates: Records
    associations: Records = field(default_factory=lambda: np.zeros(0, ASSOCIATION))
    heads: Records = field(default_factory=lambda: np.zeros(0, HEAD))
    """A HEAD for each estimate, in the same order; or none, from a source that gives none."""

    def find(self, obj_id: int) -> np.void | None:
        ids = self.estimates["obj_id"].tolist()
        return self.estimates[ids.index(obj_id)] if obj_id in ids else None

    def find_head(self, obj_id: int) -> np.void | None:
        ids = self.heads["obj_id"].tolist()
        return self.heads[ids.index(obj_id)] if obj_id in ids else None


def blank_shapes(count: int) -> Records:
    return np.full(count, np.nan, SHAPE)


def blank_points(count: int) -> Records:
    return np.full(count, np.nan, POINT)


def blank_estimates(count: int) -> Records:
    """Rows to fill in, with no orientation known."""
    estimates = np.zeros(count, ESTIMATE)
    estimates["heading_rad"] = estimates["body_axis"] = np.nan
    estimates["orientation_xyzw"] = (0, 0, 0, 1)
    return estimates


def unseen_heads(estimates: Records) -> Records:
    """The heads of animals of which only the tracked points are known."""
    heads = np.zeros(len(estimates), HEAD)
    for name in ("obj_id", "position_m", "velocity_m_per_s", "orientation_xyzw"):
        heads[name] = estimates[name]
    return heads
