"""Tries each setting of a rig that refers to another, as the part that uses it would."""

import numpy as np

from flydra_tracker import Detector
from flydra_tracker.options import check_mask_names
from flydra_tracker.tracker import require_enough_cameras
from freemovr import Rig
from freemovr.errors import InputError
from freemovr.projection import projector_maps
from freemovr.rig.rig_file import as_built
from freemovr_rig.graph import require_node_names

_GRID_POINTS = 16


def require_consistent(rig: Rig) -> None:
    cameras, detector = rig.camera_system, rig.detector
    rig.cameras.require_regions(cameras)
    rig.require_plane_in_arena()
    _require_eye_in_arena(rig)
    check_mask_names(detector, cameras.names)
    if not rig.cameras.external_tracker:
        require_enough_cameras(cameras, rig.tracker)
        _require_arena_in_view(rig)
    if (detector.cameras or detector.masks) and not detector.finder:
        for camera in cameras:  # each reads its background and its mask
            Detector(rig.detection, camera.width, camera.height, camera=camera.name)
    for name, light in projector_maps(rig).items():
        if photodiode := rig.display(name).photodiode:
            photodiode.require_fit(name, *light.points_m.shape[1::-1])
    require_node_names(rig)
    list(rig.simulation.mishaps(as_built(rig).camera_system))


def _require_eye_in_arena(rig: Rig) -> None:
    arena, eye_m = rig.arena, rig.resting_eye_m
    beyond_m = max(-float(arena.clearance_m(eye_m)), arena.beyond_level_m(eye_m[2]))
    allowed_m = arena.slack_m + rig.body_length_m + np.linalg.norm(rig.eye.offset_m)
    if beyond_m > allowed_m and not rig.rendering.tethered:
        raise InputError(f"eye.rest_m is {beyond_m:.3g} m outside the arena. Correct one of them.")


def _require_arena_in_view(rig: Rig) -> None:
    axes = np.linspace(rig.arena.lower_m, rig.arena.upper_m, _GRID_POINTS).T
    points_m = np.reshape(np.meshgrid(*axes), (3, -1)).T
    views = sum(camera.contains(camera.project(points_m)) for camera in rig.camera_system)
    needed = rig.tracker.resolved(water=False).min_cameras or 1
    if np.max(views) < needed:
        raise InputError(
            f"No part of the arena is in view of {needed} of the cameras. Correct `arena`, or put "
            "the calibration in its frame with `freemovr calibrate align`."
        )
