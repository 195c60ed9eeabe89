"""Hands cameras and settings to the C++ side."""

from dataclasses import astuple

from flydra_tracker import _native
from freemovr.errors import InputError
from freemovr.geometry.camera import CameraSystem
from freemovr.geometry.refraction import Water
from freemovr.rig.tank import require_outside
from freemovr.rig.tracking import TrackerSettings


def native_cameras(cameras: CameraSystem) -> list[_native.Camera]:
    water = cameras.water
    for camera in cameras:
        if isinstance(water, Water) and camera.centre_m[2] <= water.height_m:
            raise InputError(
                f"Camera {camera.name!r} is at z = {camera.centre_m[2]:.3f} m, below the water's "
                f"surface at {water.height_m:g} m. Align the calibration so that z points up and "
                "the cameras are above the water, or remove its water."
            )
        if water:
            require_outside(water, f"Camera {camera.name!r}", camera.centre_m)
    model = None
    if water:
        walls = [(wall.point_m, wall.normal, wall.layers) for wall in water.walls]
        model = _native.WaterModel(water.index, walls, water.slack_m)
    return [
        _native.Camera(
            matrix=camera.matrix,
            lens=astuple(camera.distortion) if camera.distortion else None,
            width=camera.width,
            height=camera.height,
            water=model,
        )
        for camera in cameras
    ]


def native_settings(
    cameras: CameraSystem, settings: TrackerSettings, frame_rate_hz: float
) -> _native.TrackerSettings:
    resolved = settings.resolved(water=cameras.water is not None)
    values = resolved.model_dump(exclude={"preset"})
    # However slow the cameras, a track survives a missed frame.
    values["max_unseen_s"] = max(values["max_unseen_s"], 1 / frame_rate_hz)
    return _native.TrackerSettings(
        **values, min_eccentricity=max(cameras.minimum_eccentricity, 1.0)
    )
