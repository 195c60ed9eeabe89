"""FlyGym's fly on a level floor. Its millimetres, grams and w-first quaternions end here.

Adhesion presses a foot on to the floor, with 40 µN when steered and 1 µN in a replay, and the
ground pushes back against that too. Ground plus adhesion averages to the fly's weight of 10 µN.
"""

import importlib
import math
import os
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from freemovr import Arena, FreemoVRError, Log, Pose, SetupError
from freemovr.arrays import Floats
from freemovr_plugins.animals.neuromechfly.tables import (
    FLY_BODY,
    FLY_FORCES,
    FLY_LEGS,
    JOINTS,
    LEGS,
    PASSIVE_JOINTS,
    PLACES,
    dof_name,
)

STEP_S = 1e-4
THORAX_HEIGHT_M = 0.001
_M_PER_MM, _N_PER_UNIT, _N_M_PER_UNIT = 1e-3, 1e-6, 1e-9
_SPAWN_MM = (0.0, 0.0, 0.7)
_REPLAY_GAIN = 150.0
_NAME = "fly"
_DECIMALS = {"s": 4, "": 0, "N": 9, "rad": 4, "N m": 12, "m": 7}
_LEG_SCALES = 10.0 ** np.array([_DECIMALS[column.unit] for column in FLY_LEGS.columns])


def require_flygym() -> None:
    if sys.platform == "linux":
        os.environ.setdefault("MUJOCO_GL", "egl")  # MuJoCo reads it once, on import
    try:
        importlib.import_module("flygym.compose")
    except ImportError as error:
        raise SetupError(
            f"NeuroMechFly needs FlyGym 2, on Python 3.12 or newer ({error}). "
            "Install it with `pip install 'freemovr[neuromechfly]'`."
        ) from None


def floor_z_m(arena: Arena) -> float:
    """An arena without height is the plane of the thorax."""
    return arena.lower_m[2] - (0 if arena.size_m[2] else THORAX_HEIGHT_M)


def replay_fly() -> Any:
    """With stiff actuators, which follow recorded angles closely."""
    require_flygym()
    from flygym.anatomy import ActuatedDOFPreset, AxisOrder, JointPreset, Skeleton
    from flygym.compose import ActuatorType, KinematicPosePreset, NeuroMechFly

    fly, neutral = NeuroMechFly(name=_NAME), KinematicPosePreset.NEUTRAL
    skeleton = Skeleton(axis_order=AxisOrder.YAW_PITCH_ROLL, joint_preset=JointPreset.LEGS_ONLY)
    fly.add_joints(skeleton, neutral_pose=neutral)
    driven = skeleton.get_actuated_dofs_from_preset(ActuatedDOFPreset.LEGS_ACTIVE_ONLY)
    fly.add_actuators(driven, ActuatorType.POSITION, kp=_REPLAY_GAIN, neutral_input=neutral)
    fly.add_leg_adhesion()
    return fly


def walking_fly() -> Any:
    """With eyes, and the joints and adhesion that FlyGym's walking controllers are tuned for."""
    require_flygym()
    from flygym_demo.complex_terrain import make_locomotion_fly

    fly = make_locomotion_fly(_NAME)
    fly.add_vision()
    return fly


class FlyBody:
    """Legs go in the order of `LEGS`, and their joints in that of `JOINTS`."""

    def __init__(self, fly: Any, rig_from_floor: Pose) -> None:
        import mujoco
        from flygym import Simulation
        from flygym.compose import FlatGroundWorld
        from flygym.utils.math import Rotation3D

        world = FlatGroundWorld()
        world.add_fly(fly, _SPAWN_MM, Rotation3D("quat", (1, 0, 0, 0)))
        self.simulation = Simulation(world, timestep=STEP_S)
        self.model, self.data = self.simulation.mj_model, self.simulation.mj_data
        self.steps = 0
        """Since the end of the warm-up."""
        self._measured: list[Floats] = []
        self._mujoco, self._rig_from_floor = mujoco, rig_from_floor
        self._rig_from_floor_mm = rig_from_floor.rotation.T * _M_PER_MM

        def by_leg(find: Callable[[str, Any], int], parts: dict[str, Any]) -> np.ndarray:
            return np.array([[find(leg, part) for part in parts.values()] for leg in LEGS])

        model = self.model
        self._angles = by_leg(
            lambda leg, dof: model.joint(f"{_NAME}/{dof_name(leg, *dof)}").qposadr[0],
            JOINTS | PASSIVE_JOINTS,
        )
        self._motors = by_leg(
            lambda leg, dof: model.actuator(f"{_NAME}/{dof_name(leg, *dof)}-position").id, JOINTS
        )
        self._links = by_leg(lambda leg, link: model.body(f"{_NAME}/{leg}_{link}").id, PLACES)
        self._pads = np.array(
            [model.actuator(f"{_NAME}/{leg}_tarsus5-adhesion").id for leg in LEGS]
        )

    def warm_up(self) -> None:
        """Lets it settle on the floor, with its feet stuck down."""
        self.grip(np.ones(len(LEGS)))
        self.simulation.warmup()

    def aim(self, angles_rad: Floats) -> None:
        self.data.ctrl[self._motors] = angles_rad

    def grip(self, adhesion: np.ndarray) -> None:
        self.data.ctrl[self._pads] = adhesion

    def step(self, count: int = 1, *, measuring: bool = False) -> None:
        """The next `record` averages the forces of the steps that were `measuring`, if any were."""
        if measuring:
            for _ in range(count):
                self._mujoco.mj_step(self.model, self.data)
                self._measured.append(self._forces())
        else:
            self._mujoco.mj_step(self.model, self.data, count)
        self.steps += count

    @property
    def pose(self) -> Pose:
        """Of the thorax, in the rig."""
        # MuJoCo answers a blow-up by quietly starting again from the origin.
        if self.data.time < self.steps * STEP_S:
            raise FreemoVRError(
                f"MuJoCo became unstable before {self.steps * STEP_S:.3f} s. Check the joint "
                "angles or the drives."
            )
        x, y, z, qw, qx, qy, qz = self.data.qpos[:7].tolist()
        floor_from_thorax = Pose((_M_PER_MM * value for value in (x, y, z)), (qx, qy, qz, qw))
        return self._rig_from_floor @ floor_from_thorax

    def eyes(self) -> tuple[Floats, Floats]:
        """Left and right: where they are on the thorax (2, 3), and thorax_from_camera (2, 3, 3)."""
        model, data = self.model, self.data
        ids = [model.camera(f"{_NAME}/{side}_eye_cam_camera").id for side in "lr"]
        thorax = data.body(f"{_NAME}/c_thorax")
        floor_from_thorax = thorax.xmat.reshape(3, 3)
        places_m = (data.cam_xpos[ids] - thorax.xpos) @ floor_from_thorax * _M_PER_MM
        return places_m, floor_from_thorax.T @ data.cam_xmat[ids].reshape(2, 3, 3)

    def record(self, log: Log, time_s: float, drives: tuple[float, float] | None = None) -> None:
        pose, data = self.pose, self.data
        row = (*pose.position_m, *pose.orientation_xyzw, *(drives or (math.nan, math.nan)))
        log.add(FLY_BODY, [(time_s := round(time_s, 6), *row)])
        touches, forces, *_ = self.simulation.get_ground_contact_info(_NAME)
        places_m = data.xpos[self._links] @ self._rig_from_floor_mm
        legs = np.empty((len(LEGS), len(FLY_LEGS.columns)))
        legs[:, 0], legs[:, 1], legs[:, 2] = time_s, range(len(LEGS)), touches > 0
        legs[:, 3] = np.abs(forces[:, 2]) * _N_PER_UNIT  # net forces come in the floor's frame
        parts = (
            data.ctrl[self._motors],
            data.qpos[self._angles],
            data.actuator_force[self._motors] * _N_M_PER_UNIT,
            (places_m + self._rig_from_floor.position_m).reshape(len(LEGS), -1),
        )
        np.concatenate(parts, 1, out=legs[:, 4:])
        # Rounded, since writing every digit would take a tenth as long as the physics.
        log.add(FLY_LEGS, (np.rint(legs * _LEG_SCALES) / _LEG_SCALES).tolist())
        on_legs = np.mean(self._measured or [self._forces()], 0) @ self._rig_from_floor.rotation.T
        self._measured.clear()
        forces_n = (on_legs.reshape(len(LEGS), -1) * _N_PER_UNIT).round(_DECIMALS["N"]) + 0.0
        log.add(FLY_FORCES, np.column_stack([legs[:, :2], forces_n]).tolist())

    def _forces(self) -> Floats:
        """On each leg, in the floor's axes: the ground's reaction and the pad's pull. (6, 2, 3).

        A pad's moment arms for the free joint's three slides are the direction of its force on the
        fly, and are zero without a contact. The sensors give the legs' force on the floor.
        """
        data, arms = self.data, np.zeros((len(LEGS), self.model.nv))
        for leg, pad in enumerate(self._pads):
            own = slice(start := data.moment_rowadr[pad], start + data.moment_rownnz[pad])
            arms[leg, data.moment_colind[own]] = data.actuator_moment[own]
        on_floor = self.simulation.get_ground_contact_info(_NAME)[1]
        return np.stack([-on_floor, arms[:, :3] * data.actuator_force[self._pads, None]], 1)

    def place(self, pose: Pose, angles_rad: Floats) -> None:
        """Sets a recorded posture, passive joints included, for drawing."""
        floor_from_thorax = self._rig_from_floor.inverse() @ pose
        qx, qy, qz, qw = floor_from_thorax.orientation_xyzw
        self.data.qpos[:7] = *np.divide(floor_from_thorax.position_m, _M_PER_MM), qw, qx, qy, qz
        self.data.qpos[self._angles] = angles_rad
        self.simulation.forward()
