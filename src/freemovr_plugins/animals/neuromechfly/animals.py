"""The two NeuroMechFly plugins."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, ClassVar

import numpy as np
from pydantic import Field

from freemovr import (
    Animal,
    BodyPlan,
    ExistingPath,
    Habitat,
    InputError,
    NonNegative,
    Pose,
    Positive,
    Vector,
    log_assets,
)
from freemovr_plugins.animals.neuromechfly import body as bodies
from freemovr_plugins.animals.neuromechfly.body import STEP_S, FlyBody
from freemovr_plugins.animals.neuromechfly.clips import Convention, flygym_clip, read_clip
from freemovr_plugins.animals.neuromechfly.eyes import CompoundEyes
from freemovr_plugins.animals.neuromechfly.gait import Gait
from freemovr_plugins.animals.neuromechfly.steering import (
    Controller,
    Reflexes,
    Senses,
    turning_drives,
)
from freemovr_plugins.animals.roaming import bearing_rad, level_way, nears_wall

if TYPE_CHECKING:
    from freemovr import Exhibit, Recording

MAX_DRIVE = 2.0
_GAIT_STEPS = 10
"""Steps of physics for each step of the gait."""
_WALL_AHEAD_M, _WALL_MARGIN_M = 0.006, 0.004
_RecordRate = Annotated[float, Field(ge=1, le=10_000)]


class _Walker(Animal):
    eyes_from_pose_m: ClassVar[Vector | None] = (0.00023, 0.0, 0.0)
    """FlyGym puts the thorax's origin at the neck."""

    size_m: tuple[Positive, Positive, Positive] = (0.003, 0.001, 0.001)
    body_plan: BodyPlan | None = "fly"
    start_m: tuple[float, float] | None = None
    """The arena's centre by default."""
    heading_deg: float = 0.0
    record_hz: _RecordRate = 250.0
    """For the tables of its body and legs."""

    @classmethod
    def report(cls, recording: "Recording") -> Iterator["Exhibit"]:
        from freemovr_plugins.animals.neuromechfly.exhibits import exhibits

        return exhibits(recording)

    @property
    def _record_steps(self) -> int:
        return round(1 / (self.record_hz * STEP_S))

    def _rig_from_floor(self, habitat: Habitat) -> Pose:
        arena = habitat.arena
        x_m, y_m = self.start_m or arena.centre_m[:2]
        if arena.clearance_m((x_m, y_m, arena.centre_m[2])) < 0:
            raise InputError(f"start_m is {self.start_m}, outside the arena. Give metres.")
        place_m = x_m, y_m, bodies.floor_z_m(arena)
        return Pose.from_heading(place_m, math.radians(self.heading_deg))


class NeuroMechFlyReplay(_Walker):
    """NeuroMechFly, with its legs driven through recorded joint angles. It sees nothing."""

    plugin_name: ClassVar[str] = "neuromechfly_replay"

    file: ExistingPath | None = None
    """A table or an .npz of joint angles. By default, FlyGym's two seconds of walking."""
    convention: Convention | None = None
    """Of that file. By default it is told from the symmetry of the legs."""

    def live(self, habitat: Habitat) -> Iterator[Pose]:
        rig_from_floor, start_s = self._rig_from_floor(habitat), habitat.time_s
        if self.file:
            clip = read_clip(self.file, self.convention)
            log_assets(habitat.log, [self.file])
        else:
            bodies.require_flygym()
            clip = flygym_clip()
        body, angles_at = FlyBody(bodies.replay_fly(), rig_from_floor), clip.smoothed()
        body.warm_up()
        last, record_steps = round(clip.duration_s / STEP_S), self._record_steps
        while (due := round((habitat.time_s - start_s) / STEP_S)) <= last:
            for angles_rad in angles_at(np.arange(body.steps, due, dtype=float) * STEP_S):
                body.aim(angles_rad)
                if not body.steps % record_steps:
                    body.record(habitat.log, start_s + body.steps * STEP_S)
                body.step()
            yield body.pose


class NeuroMechFly(_Walker):
    """NeuroMechFly, walking and steered by what its compound eyes see."""

    plugin_name: ClassVar[str] = "neuromechfly"

    record_hz: _RecordRate = 125.0
    optomotor_gain_s: NonNegative = 1.2
    """The share of its sharpest turn for each radian a second of slip over the eyes."""
    attraction_per_rad: NonNegative = 3.0
    """The same for each radian of a post's bearing."""
    avoids_walls: bool = True
    """Near a wall it turns away, whatever the controller says. Otherwise it walks through."""
    eyes_covered: bool = False

    def controller(self, habitat: Habitat) -> Controller:
        """Override this to steer it yourself. What it returns is called at each camera frame."""
        return Reflexes(self.optomotor_gain_s, self.attraction_per_rad)

    def live(self, habitat: Habitat) -> Iterator[Pose]:
        body, start_s = FlyBody(bodies.walking_fly(), self._rig_from_floor(habitat)), habitat.time_s
        gait, control = Gait(_GAIT_STEPS * STEP_S, habitat.rng), self.controller(habitat)
        body.aim(gait.rest_rad)
        body.warm_up()
        eyes, record_steps = CompoundEyes(body), self._record_steps
        darkness = np.zeros((*eyes.directions.shape[:2], 2))
        while True:
            pose = body.pose
            light = darkness if self.eyes_covered else eyes.see(habitat, pose)
            drives = _checked(control(Senses(habitat.time_s, light, eyes.directions)))
            if self.avoids_walls:
                drives = _away_from_wall(habitat, pose) or drives
            yield pose
            due = round((habitat.time_s - start_s) / STEP_S)
            count = len(range(body.steps + -body.steps % _GAIT_STEPS, due, _GAIT_STEPS))
            postures = zip(*gait.walk(*drives, count), strict=True)
            while (steps := body.steps) < due:
                if not steps % _GAIT_STEPS:
                    angles_rad, grips = next(postures)
                    body.aim(angles_rad)
                    body.grip(grips)
                if not steps % record_steps:
                    body.record(habitat.log, start_s + steps * STEP_S, drives)
                to_gait, to_record = (n - steps % n for n in (_GAIT_STEPS, record_steps))
                # Each step of the gait jolts the legs, so forces at one phase of it are biased.
                measuring = to_record <= _GAIT_STEPS
                wait = to_record if measuring else to_record - _GAIT_STEPS
                body.step(min(due - steps, to_gait, wait), measuring=measuring)


def _checked(drives: tuple[float, float]) -> tuple[float, float]:
    try:
        left, right = map(float, drives)
    except (TypeError, ValueError):
        left = right = math.nan
    if not (abs(left) <= MAX_DRIVE and abs(right) <= MAX_DRIVE):
        raise InputError(
            f"Its controller returned {drives!r:.80}. Return a left and a right drive, each from "
            f"-{MAX_DRIVE:g} to {MAX_DRIVE:g}."
        )
    return left, right


def _away_from_wall(habitat: Habitat, pose: Pose) -> tuple[float, float] | None:
    centre_m, heading_rad = habitat.arena.centre_m, pose.heading_rad
    place_m = np.array([*pose.position_m[:2], centre_m[2]])
    if not nears_wall(
        habitat.arena, place_m, _WALL_AHEAD_M * level_way(heading_rad), _WALL_MARGIN_M
    ):
        return None
    return turning_drives(math.copysign(1, bearing_rad(place_m, heading_rad, centre_m)))
