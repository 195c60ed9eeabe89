"""A tracked animal, as an experiment sees it."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from freemovr.arrays import Floats, wrap_angle
from freemovr.eye.prediction import is_seen
from freemovr.geometry.pose import Pose
from freemovr.observations import HeadSource


@dataclass(frozen=True, slots=True, eq=False)
class TrackedAnimal:
    obj_id: int
    position_m: Floats
    velocity_m_per_s: Floats
    heading_rad: float
    """Anticlockwise from +x. Its direction of travel, until the tracker knows better."""
    exposure_s: float
    """When the cameras saw it here."""
    orientation_xyzw: tuple[float, ...] = (0.0, 0.0, 0.0, 1.0)
    seen_head: Pose | None = None
    head_source: str = "travel"
    """`shape` or `external`; or `travel` while no head is seen."""
    doubtful: bool = False
    """It may be a speck or a glint, and gets no trial."""

    @classmethod
    def from_estimate(
        cls, estimate: np.void, exposure_s: float, head: np.void | None = None
    ) -> Self:
        seen_head, source = None, "travel"
        if head is not None and is_seen(head):
            seen_head = Pose(head["position_m"].tolist(), head["orientation_xyzw"].tolist())
            source = HeadSource(int(head["source"])).name.lower()
        velocity = estimate["velocity_m_per_s"].copy()
        heading_rad = float(estimate["heading_rad"])
        if not math.isfinite(heading_rad):
            heading_rad = math.atan2(velocity[1], velocity[0])
        return cls(
            int(estimate["obj_id"]),
            estimate["position_m"].copy(),
            velocity,
            heading_rad,
            exposure_s,
            tuple(estimate["orientation_xyzw"].tolist()),
            seen_head,
            source,
            head is not None and bool(head["doubtful"]),
        )

    @property
    def speed_m_per_s(self) -> float:
        return math.hypot(*self.velocity_m_per_s)

    @property
    def course_rad(self) -> float:
        """Its direction of travel, anticlockwise from +x. A fly can slip sideways."""
        return math.atan2(self.velocity_m_per_s[1], self.velocity_m_per_s[0])

    @property
    def pose(self) -> Pose:
        return Pose(self.position_m, self.orientation_xyzw)

    @property
    def head(self) -> Pose:
        """Midway between the eyes, looking along its +x. It is `pose` while no head is seen."""
        return self.seen_head or self.pose

    def distance_m(self, point_m: ArrayLike) -> float:
        """To a point x, y, z; or, seen from above, to a point x, y."""
        point = np.asarray(point_m, float)
        return math.dist(point.tolist(), self.position_m.tolist()[: len(point)])

    def bearing_rad(self, point_m: ArrayLike, *, from_course: bool = False) -> float:
        """The turn that would make it face a point, or travel towards it: positive to its left."""
        dx, dy = (np.asarray(point_m, float)[:2] - self.position_m[:2]).tolist()
        ahead_rad = self.course_rad if from_course else self.heading_rad
        return float(wrap_angle(math.atan2(dy, dx) - ahead_rad))
