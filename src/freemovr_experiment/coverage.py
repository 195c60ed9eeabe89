"""Whether a scene's objects lie where a projector lights the screen, as seen from an eye."""

from collections.abc import Iterator
from functools import cache, cached_property, partial
from itertools import islice

import numpy as np

from freemovr import Group, Pose, Rig, Scene, SceneObject
from freemovr.arrays import Floats
from freemovr.projection import projector_maps
from freemovr.scene.whereabouts import bounds_of, placed

SCENERY = "scenery"
"""Stands for all of a layer's objects that have no name."""
_MAX_NAMED = 32
_CELLS = 40
"""Along the screen's longest side."""
_PIXELS = 160
"""Those tried, along each side of a projector's image."""
_FEW_RAYS = 400
_DIMMEST = 0.05


class Coverage:
    def __init__(self, rig: Rig) -> None:
        self._rig = rig

    @cached_property
    def _lit(self) -> tuple[Floats, float]:
        """Points (3, n) spread evenly over the lit screen, and their spacing."""
        found: list[np.ndarray] = [np.empty((0, 3))]
        for projector in projector_maps(self._rig).values():
            some = tuple(slice(None, None, -(-size // _PIXELS)) for size in projector.weight.shape)
            found.append(projector.points_m[some][projector.weight[some] > _DIMMEST])
        points_m = np.concatenate(found)
        if not len(points_m):
            return points_m.T, 0.0
        cell_m = float(np.ptp(points_m, axis=0).max()) / _CELLS or 1.0
        cells = ((points_m - points_m.min(0)) // cell_m) @ (_CELLS + 1) ** np.arange(3)
        members, counts = np.unique(cells, return_inverse=True, return_counts=True)[1:]
        return np.array([np.bincount(members, axis) / counts for axis in points_m.T]), cell_m

    def on_screen(self, scene: Scene, eye: Pose) -> dict[str, bool]:
        """For each object on show whose bounds are known, by name: does any of it meet a screen?"""
        found: dict[str, bool] = {}
        eye_m, rays = np.array(eye.position_m), cache(partial(self._rays, eye))
        for name, item in _stimuli(scene) if self._rig.displays else ():
            if found.get(name):
                continue
            for part in placed(item, eye):
                if isinstance(part.item, Group):
                    continue
                if bounds := bounds_of(part):
                    # A few of the rays nearly always settle it.
                    strides = self._lit[0].shape[1] // _FEW_RAYS + 1, 1
                    found[name] = any(bounds.is_met(eye_m, *rays(stride)) for stride in strides)
                    if found[name]:
                        break
        return found

    def _rays(self, eye: Pose, stride: int) -> tuple[Floats, Floats]:
        """The directions in the world that the lit points show, and the angle between them."""
        (points_m, cell_m), rendering = self._lit, self._rig.rendering
        points_m = points_m[:, ::stride]
        eye_m = np.array(rendering.tethered_eye_m if rendering.tethered else eye.position_m)
        rays = points_m - eye_m[:, None]
        lengths_m = np.linalg.norm(rays, axis=0)
        if tank := self._rig.glazing:
            rays = tank.sight(eye_m, points_m.T).T * lengths_m
        if rendering.tethered:
            rays = eye.rotation @ rays
        distances_m = np.maximum(lengths_m, cell_m)
        return rays / distances_m, 0.75 * cell_m / distances_m


def _stimuli(scene: Scene, prefix: str = "") -> Iterator[tuple[str, SceneObject]]:
    for name, layer in scene.layers.items():
        yield from _stimuli(layer, f"{prefix}{name}.")
    objects = [] if scene.layers else [i for i in scene.items if isinstance(i, SceneObject)]
    named = set(islice((item for item in objects if item.name), _MAX_NAMED))
    for item in objects:
        yield f"{prefix}{item.name if item in named else SCENERY}", item
