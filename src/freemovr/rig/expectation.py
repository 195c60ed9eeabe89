"""Works out how each camera should see the animals, from the calibration and the body length."""

from itertools import product

import numpy as np

from freemovr.arrays import Floats
from freemovr.geometry.camera import Camera, CameraSystem
from freemovr.geometry.refraction import Tank
from freemovr.rig.arena import Arena
from freemovr.rig.tracking import Appearance, DetectorSettings, TrackerSettings

_STEP_M = 1e-4


def expecting(
    detector: DetectorSettings,
    tracker: TrackerSettings,
    cameras: CameraSystem,
    arena: Arena | None = None,
) -> DetectorSettings:
    """The detector's settings, with the gaps in `detector.cameras` filled in where they can be."""
    species, filled = tracker.resolved(water=cameras.water is not None).preset, {}
    for camera in cameras:
        given = detector.cameras.get(camera.name, Appearance())
        values = {"species": species, "animals": tracker.animals, "length_px": given.length_px}
        if isinstance(cameras.water, Tank):
            values["mirrors"] = True
        if arena and (scales := px_per_m(camera, cameras, arena, tracker.plane_z_m)):
            if tracker.body_length_m and not given.length_px:
                values["length_px"] = tracker.body_length_m * scales[0]
            values["far_share"] = scales[1] / scales[0]
        filled[camera.name] = Appearance.model_validate(
            values | given.model_dump(exclude_none=True)
        )
    return detector.changed(cameras=detector.cameras | filled)


def px_per_m(
    camera: Camera, cameras: CameraSystem, arena: Arena, plane_z_m: float | None
) -> tuple[float, float] | None:
    """The median and the least over the part of the arena in view. None if none of it is."""
    points_m: Floats = np.array(list(product(*np.linspace(arena.lower_m, arena.upper_m, 7).T)))
    points_m[:, 2] = points_m[:, 2] if plane_z_m is None else plane_z_m
    points_m = points_m[camera.depth_m(points_m) > 0]
    steps_m = points_m[:, None] + _STEP_M * np.vstack([np.zeros(3), np.eye(3)])
    pixels = camera.project(steps_m, cameras.water)
    seen = ((pixels[:, 0] >= 0) & (pixels[:, 0] < (camera.width, camera.height))).all(1)
    scales = np.sqrt(np.square(pixels[seen, 1:] - pixels[seen, :1]).sum((1, 2)) / 2) / _STEP_M
    scales = scales[scales > 0]
    return (float(np.median(scales)), float(scales.min())) if len(scales) else None
