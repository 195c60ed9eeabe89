"""Writes the built-in rigs' cameras.xml and projectors.xml: the hardware as it was designed.

    python rigs/make_nominal.py [FOLDER]

Copy a function to plan your own rig. On real hardware, calibration replaces these files.
"""

import math
import sys
from pathlib import Path

import numpy as np

from freemovr import Camera, CameraSystem, Water
from freemovr.formats.cameras import write_cameras

Design = tuple[CameraSystem, CameraSystem]
"""The cameras, and the projectors."""


def on_ring(radius_m: float, azimuth_deg: float, z_m: float) -> tuple[float, float, float]:
    azimuth_rad = math.radians(azimuth_deg)
    return radius_m * math.cos(azimuth_rad), radius_m * math.sin(azimuth_rad), z_m


def camera_ring(
    count: int,
    radius_m: float,
    z_m: float,
    aim_m: tuple[float, float],
    focal_px: float,
    up: tuple[float, float, float] = (0, 0, 1),
) -> tuple[Camera, ...]:
    """`aim_m` is how far past the axis they look, and at what height."""
    return tuple(
        Camera.looking_at(
            f"camera{index + 1}",
            position_m=on_ring(radius_m, azimuth_deg, z_m),
            target_m=on_ring(-aim_m[0], azimuth_deg, aim_m[1]),
            up=up,
            size_px=(640, 512),
            focal_px=focal_px,
            k1=-0.1 - 0.01 * index,
        )
        for index, azimuth_deg in enumerate((np.arange(count) + 0.5) * 360 / count)
    )


def flycave() -> Design:
    # Inside the cylinder's radius, so that its wall hides nothing.
    cameras = camera_ring(6, radius_m=0.45, z_m=1.6, aim_m=(0.1, 0.75), focal_px=660)
    projectors = tuple(
        Camera.looking_at(
            f"projector{index + 1}",
            position_m=on_ring(2.5, 120 * index, 0.5),
            target_m=(0, 0, 0.5),
            size_px=(800, 600),
            focal_px=1180,
        )
        for index in range(3)
    )
    return CameraSystem(cameras), CameraSystem(projectors)


def fishvr() -> Design:
    cameras = camera_ring(4, radius_m=0.25, z_m=0.55, aim_m=(0, -0.01), focal_px=950)
    projector = Camera.looking_at(
        "projector1",
        position_m=(-0.6, 0, -0.4),
        target_m=(0, 0, -0.4),
        size_px=(1024, 768),
        focal_px=2250,
    )
    return CameraSystem(cameras, Water(height_m=0.0)), CameraSystem((projector,))


def tank() -> Design:
    above = camera_ring(3, radius_m=0.12, z_m=0.65, aim_m=(0, -0.02), focal_px=1100, up=(0, 1, 0))
    side = Camera.looking_at(
        "side",
        position_m=(0.02, -0.8, -0.04),
        target_m=(0, 0, -0.045),
        size_px=(640, 512),
        focal_px=1100,
        k1=-0.1,
    )
    projector = Camera.looking_at(
        "floor",
        position_m=(0, 0, -0.9),
        target_m=(0, 0, 0),
        up=(0, 1, 0),
        size_px=(800, 600),
        focal_px=1580,
    )
    return CameraSystem((*above, side)), CameraSystem((projector,))


def mousemaze() -> Design:
    camera = Camera.looking_at(
        "camera1",
        position_m=(0, 0, 1.5),
        target_m=(0, 0, 0),
        up=(0, 1, 0),
        size_px=(640, 512),
        focal_px=620,
        k1=-0.1,
    )
    # A flat panel is the same as a projector square on to it. Its image just fills the screen.
    panel = Camera.looking_at(
        "floor",
        position_m=(0, 0, 2.0),
        target_m=(0, 0, 0),
        up=(0, 1, 0),
        size_px=(1024, 768),
        focal_px=1280,
    )
    return CameraSystem((camera,)), CameraSystem((panel,))


def walking() -> Design:
    cameras = camera_ring(2, radius_m=0.02, z_m=0.25, aim_m=(0, 0), focal_px=1300)
    projector = Camera.looking_at(
        "projector1",
        position_m=(-0.6, 0, 0.04),
        target_m=(0, 0, 0.04),
        size_px=(854, 480),
        focal_px=1700,
    )
    return CameraSystem(cameras), CameraSystem((projector,))


def main(folder: Path) -> None:
    for design in flycave, fishvr, tank, mousemaze, walking:
        rig = folder / design.__name__
        rig.mkdir(parents=True, exist_ok=True)
        for name, system in zip(("cameras.xml", "projectors.xml"), design(), strict=True):
            write_cameras(system, rig / name)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
