"""Puts flesh on the poses that an animal yields: a posture, eyes, and a figure to film."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from freemovr.animal import Animal, BodyPlan
from freemovr.arrays import Floats
from freemovr.geometry.pose import Pose
from freemovr.rig import Rig
from freemovr.rig.arena import Arena
from freemovr.settings import Vector
from freemovr_sim.anatomy import ANATOMIES, Part, Posture
from freemovr_sim.figures import Figure, Link

_SPINE = np.linspace(-0.2, 2.0, 45)
"""In body lengths from the snout."""
_POSTURE_LAG_S = 0.02
_DRAG_PER_S = 5.0
_STILL, _AT_REST = (0.0, 0.0, 0.0), Posture()


def _sections(trunk: Sequence[Part], at: Floats) -> tuple[Floats, Floats, Floats]:
    """So far from the snout: half width times half height, their ratio, and the opacity."""
    axial = sorted(
        (bead.back, *bead.radii, opacity)
        for opacity, beads in trunk
        for bead in beads
        if not bead.left
    )
    backs, reaches, widths, heights, opacities = np.transpose(axial)
    rounded = widths * heights * (1 - ((at[:, None] - backs) / reaches) ** 2)
    sections = np.maximum(np.interp(at, backs, widths * heights, 0, 0), rounded.max(1))
    return sections, np.interp(at, backs, widths / heights), np.interp(at, backs, opacities)


class Build:
    """An anatomy at one size. Its frame has the centre of mass at the origin."""

    def __init__(self, plan: BodyPlan, size_m: ArrayLike) -> None:
        self.anatomy, self.size_m = ANATOMIES[plan], np.array(size_m, float)
        self.length_m = float(self.size_m[0])
        sections = _sections(self.anatomy.trunk, _SPINE)[0]
        self._masses = sections / sections.sum()
        self.eyes_m = (self.length_m * float(self._masses @ _SPINE - self.anatomy.eyes), 0.0, 0.0)
        """Midway between them, at rest."""
        self.head_at_rest = Pose(self.eyes_m)
        self.speck_radii_m = np.maximum(self.size_m, self.anatomy.speck_girth * self.length_m) / 2

    @classmethod
    def of(cls, animal: Animal, rig: Rig) -> Self:
        """What the animal leaves unsaid comes from the species that the rig is set up for."""
        species = rig.tracker.resolved(water=rig.camera_system.water is not None).preset
        assert species
        plan, length_m = animal.body_plan or species, rig.tracker.body_length_m
        if plan != species or not length_m or animal.has_own_size:
            return cls(plan, animal.size_m)
        return cls(plan, length_m * np.array([1, *[ANATOMIES[plan].girth] * 2]))

    def sections(self, backs: Floats) -> tuple[Floats, Floats, Floats]:
        """The trunk's half width and half height in metres, and its opacity, at those places."""
        products, ratios, opacities = _sections(self.anatomy.trunk, backs)
        _, width_m, height_m = self.size_m
        return (
            width_m * (products * ratios) ** 0.5,
            height_m * (products / ratios) ** 0.5,
            opacities,
        )

    def spine(self, posture: Posture) -> tuple[np.ndarray, Floats]:
        """At each of `_SPINE`: its place as x + iy in metres, and how far left it points."""
        bend = self.anatomy.spine
        angles_rad = bend(_SPINE, posture) if bend else np.zeros_like(_SPINE)
        steps = np.exp(0.5j * (angles_rad[1:] + angles_rad[:-1])) * (_SPINE[0] - _SPINE[1])
        places = np.concatenate([[0], np.cumsum(steps)])
        return self.length_m * (places - self._masses @ places), angles_rad


@dataclass  # not frozen, which is slow to make
class Body:
    build: Build
    centre: Pose
    """Of its mass, facing as its trunk does."""
    velocity_m_per_s: Vector = _STILL
    posture: Posture = _AT_REST

    @cached_property
    def centre_from_head(self) -> Pose:
        """The head's origin is midway between the eyes, and its x is the gaze."""
        if not self.build.anatomy.spine:
            return self.build.head_at_rest
        place_m, angle_rad = (np.interp(self.build.anatomy.eyes, _SPINE, v) for v in self._spine)
        return Pose.from_heading((place_m.real, place_m.imag, 0), angle_rad)

    def spine_m(self, backs: Floats) -> np.ndarray:
        """In its own frame, as x + iy, at so many body lengths from the snout."""
        return np.interp(backs, _SPINE, self._spine[0])

    @cached_property
    def figure(self) -> Figure:
        anatomy = self.build.anatomy
        return self._figure([*anatomy.trunk, *anatomy.limbs(self.posture)])

    @cached_property
    def speck(self) -> Figure:
        """All that is left of it at a few pixels."""
        axes_m = self.centre.rotation.T * self.build.speck_radii_m[:, None]
        return Figure(np.vstack([self.centre.position_m, axes_m])[None])

    @cached_property
    def _spine(self) -> tuple[np.ndarray, Floats]:
        return self.build.spine(self.posture)

    def _figure(self, parts: Sequence[Part]) -> Figure:
        links: list[Link] = []
        rows: list[tuple[float, ...]] = []
        for opacity, beads in parts:
            starts = range(len(rows), len(rows) + max(len(beads) - 1, 1))
            links += [(opacity, start, start + min(len(beads), 2)) for start in starts]
            rows += [(back, left, up, yaw, *radii) for back, left, up, radii, yaw in beads]
        table, (_, width_m, height_m) = np.array(rows), self.build.size_m
        places_m, angles_rad = (np.interp(table[:, 0], _SPINE, values) for values in self._spine)
        radii_m, ahead = table[:, 4:] * self.build.size_m, np.exp(1j * (angles_rad + table[:, 3]))
        level_m = np.zeros((len(rows), 4), complex)
        level_m[:, 0] = places_m + 1j * np.exp(1j * angles_rad) * table[:, 1] * width_m
        level_m[:, 1], level_m[:, 2] = ahead * radii_m[:, 0], 1j * ahead * radii_m[:, 1]
        local_m = np.zeros((len(rows), 4, 3))
        local_m[..., 0], local_m[..., 1] = level_m.real, level_m.imag
        local_m[:, 0, 2], local_m[:, 3, 2] = table[:, 2] * height_m, radii_m[:, 2]
        ellipsoids_m = local_m @ self.centre.rotation.T
        ellipsoids_m[:, 0] += self.centre.position_m
        return Figure(ellipsoids_m, sorted(links))


class Troupe:
    """Follows the members of a group from frame to frame, since posture comes from movement."""

    def __init__(
        self,
        build: Build,
        eyes_m: Vector | None,
        arena: Arena,
        step_s: float,
        rng: np.random.Generator,
    ) -> None:
        """`eyes_m` is the animal's `eyes_from_pose_m`."""
        self._build, self._arena, self._step_s, self._rng = build, arena, step_s, rng
        self.pose_from_centre = eyes_m and Pose(np.subtract(eyes_m, build.eyes_m))
        self._bodies: list[Body] = []

    def step(self, poses: Sequence[Pose], step_s: float | None = None) -> list[Body]:
        """With `step_s`, the time between frames changes to that."""
        self._step_s = step_s or self._step_s
        if shift := self.pose_from_centre:
            poses = [pose @ shift for pose in poses]
        if len(poses) == len(self._bodies):
            self._bodies = list(map(self._moved, self._bodies, poses))
        else:
            self._bodies = [
                Body(self._build, pose, _STILL, Posture(0, 0, time_s, 0, self._airborne(pose)))
                for pose, time_s in zip(poses, self._rng.uniform(0, 100, len(poses)), strict=True)
            ]
        return self._bodies

    def _moved(self, before: Body, centre: Pose) -> Body:
        step_s, length_m, last = self._step_s, self._build.length_m, before.posture
        (x, y, z), (last_x, last_y, last_z) = centre.position_m, before.centre.position_m
        x, y, z = (x - last_x) / step_s, (y - last_y) / step_s, (z - last_z) / step_s
        speed, last_speed = math.hypot(x, y, z), math.hypot(*before.velocity_m_per_s)
        turn_rad = math.remainder(centre.heading_rad - before.centre.heading_rad, math.tau)
        thrust = ((speed - last_speed) / step_s + _DRAG_PER_S * speed) / length_m
        share = -math.expm1(-step_s / _POSTURE_LAG_S)
        posture = Posture(
            last.turn_rad_per_s + share * (turn_rad / step_s - last.turn_rad_per_s),
            last.thrust_per_s2 + share * (thrust - last.thrust_per_s2),
            last.time_s + step_s,
            last.travel + speed * step_s / length_m,
            self._airborne(centre),
        )
        return Body(self._build, centre, (x, y, z), posture)

    def _airborne(self, centre: Pose) -> bool:
        low_m, high_m = self._arena.lower_m[2], self._arena.upper_m[2]
        return high_m > low_m and centre.position_m[2] > low_m + self._build.length_m
