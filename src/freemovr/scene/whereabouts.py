"""Where a posed scene's objects are in the rig, worked out without drawing them."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from freemovr.arrays import Floats
from freemovr.errors import InputError
from freemovr.geometry.pose import Pose
from freemovr.scene.crowds import Dots, Instances
from freemovr.scene.objects import Group, SceneObject
from freemovr.scene.scene import Scene
from freemovr.scene.shapes import Shape, Solid, Spot
from freemovr.scene.sky import Backdrop

_MIDDLE_RAD = math.radians(5)
"""Of a Spot only this radius counts: a loom is lost even if its rim ends up on a screen."""
_CORNERS = np.indices((2, 2, 2)).reshape(3, -1).T


class Placed(NamedTuple):
    item: SceneObject
    rig_from_object: Floats
    """4x4, with its scale."""


def placed(item: SceneObject, eye: Pose, parent: Floats | None = None) -> Iterator[Placed]:
    """It and all its members, if they are on show."""
    if item.visible and item.opacity > 0 and all(item.scale):
        matrix = Pose(*item.placement(eye)).matrix * (*item.scale, 1)
        matrix = matrix if parent is None else parent @ matrix
        yield Placed(item, matrix)
        for child in item.children if isinstance(item, Group) else ():
            yield from placed(child, eye, matrix)


def poses_of(scene: Scene, name: str, eye: Pose) -> tuple[Floats, bool]:
    """Rows of position and quaternion, none if it is hidden; and whether they are of Instances."""
    wanted = scene[name]
    if not isinstance(wanted, SceneObject):
        raise InputError(f"{wanted} has no pose, so it cannot be a virtual animal.")
    top, *members = scene.lineage(wanted)
    shown = [each for each in placed(top, eye) if each.item in (top, *members)]
    crowd = isinstance(wanted, Instances)
    if len(shown) <= len(members):
        return np.empty((0, 7)), crowd
    turn = Pose(orientation_xyzw=top.placement(eye)[1])
    for member in members:
        turn = turn @ Pose(orientation_xyzw=member.orientation_xyzw)
    matrix = shown[-1].rig_from_object
    if not isinstance(wanted, Instances):
        return np.array([(*matrix[:3, 3], *turn.orientation_xyzw)]), False
    rows, (x, y, z, w) = wanted.rows(), turn.orientation_xyzw
    turned = rows[:, 3:7] @ np.array([(w, z, -y, -x), (-z, w, x, -y), (y, -x, w, -z), (x, y, z, w)])
    return np.hstack([rows[:, :3] @ matrix[:3, :3].T + matrix[:3, 3], turned]), True


class Bounds(NamedTuple):
    """A box that holds an object."""

    axes: Floats
    """Its three directions in the rig, as columns."""
    lower_m: Floats
    upper_m: Floats

    def is_met(self, eye_m: Floats, rays: Floats, slack_rad: Floats) -> bool:
        """Whether any of the unit `rays` (3, n) passes through it, or within its own slack."""
        lower_m, upper_m = (end - eye_m @ self.axes for end in (self.lower_m, self.upper_m))
        slack_m = slack_rad * np.linalg.norm(lower_m + upper_m) / 2
        along = self.axes.T @ rays
        along[along == 0] = 1e-12
        first, second = (lower_m[:, None] - slack_m) / along, (upper_m[:, None] + slack_m) / along
        enters, leaves = np.minimum(first, second).max(0), np.maximum(first, second).min(0)
        return bool((leaves >= np.maximum(enters, 0)).any())


def bounds_of(each: Placed) -> Bounds | None:
    """None for what has no bounds, or none that are known: a sky, endless dots, a model file."""
    item, matrix = each
    if isinstance(item, Spot):
        disc, radius_m = item.disc()
        radius_m = min(radius_m, math.hypot(*disc.position_m) * math.tan(_MIDDLE_RAD))
        matrix, points_m, reach_m = matrix @ disc.matrix, np.outer((-1, 1), (0, 1, 1)), 0.0
        points_m = points_m * radius_m
    elif isinstance(item, Shape) and not isinstance(item, Backdrop):
        reach_m = item.shader.reach_m if item.shader else 0.0
        if isinstance(item, Solid) and item.is_plain():
            points_m = item.form.ends * item.stretch_m
        else:
            points_m = vertices_m(item)
    elif isinstance(item, Instances):
        points_m, shape = item.poses[:, :3], item.shape
        reach_m = np.linalg.norm(vertices_m(shape), axis=1).max() * np.abs(shape.scale).max()
        reach_m += math.hypot(*shape.position_m) + (shape.shader.reach_m if shape.shader else 0)
        reach_m *= 1 if item.scales is None else np.abs(item.scales).max(initial=0)
    elif isinstance(item, Dots):
        points_m = item.positions_m
        reach_m = 0.0 if item.diameter_m is None else float(item.diameter_m.max(initial=0)) / 2
    else:
        return None
    if not (len(points_m) and math.isfinite(reach_m)):
        return None
    ends_m = np.array([points_m.min(0) - reach_m, points_m.max(0) + reach_m], float)
    return _placed_box(ends_m.tobytes(), matrix.tobytes())


@lru_cache(maxsize=64)
def _placed_box(ends: bytes, rig_from_object: bytes) -> Bounds:
    """Most objects stay where they are from frame to frame."""
    lower_m, upper_m = np.frombuffer(ends).reshape(2, 3)
    matrix = np.frombuffer(rig_from_object).reshape(4, 4)
    corners_m = np.where(_CORNERS, upper_m, lower_m) @ matrix[:3, :3].T + matrix[:3, 3]
    axes = np.linalg.qr(matrix[:3, :3])[0]
    return Bounds(axes, (corners_m @ axes).min(0), (corners_m @ axes).max(0))


def vertices_m(shape: Shape) -> Floats:
    if isinstance(shape, Solid) and shape.is_plain():  # its `geometry` would be kept
        return shape.form.triangles.vertices_m * shape.stretch_m
    return np.asarray(getattr(shape, "vertices_m", shape.geometry.vertices_m))
