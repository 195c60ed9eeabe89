"""A rig on the wall clock whose cameras are movies, so that their images are in memory when due."""

import struct
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from freemovr import Camera, CameraSystem, Pose
from freemovr.formats.cameras import write_cameras
from freemovr.rig.simulation import SimulationSettings
from freemovr_sim.bodies import Body, Build
from freemovr_sim.cameras import VirtualCamera
from support.live_rig import LiveRig
from support.rigs import WALL, Beamer, write_rig

LAP_FRAMES = 300


def write_movie(path: Path, camera: Camera, animals: int, frames: int, rate_hz: float) -> None:
    """The animals fly round and round, so one lap's images serve for all."""
    virtual = VirtualCamera(
        camera, None, SimulationSettings(specks=0, glints=0), np.random.default_rng(0)
    )
    build = Build("ellipsoid", np.array([3.0, 1.5, 1.5]) / 1000 * 640 / camera.width)
    radius_m, lap = 0.15 * min(100 / rate_hz, 1) ** 0.5, []
    for frame in range(LAP_FRAMES):
        angles = 2 * np.pi * (frame / LAP_FRAMES + np.arange(animals) / animals)
        places_m = [(radius_m * np.cos(a), radius_m * np.sin(a), 0.5) for a in angles]
        lap.append(virtual.expose([Body(build, Pose(place)) for place in places_m]).tobytes())
    with path.open("wb") as movie:
        movie.write(struct.pack("<IIIQQ", 1, camera.height, camera.width, len(lap[0]) + 8, frames))
        for frame in range(frames):
            movie.write(struct.pack("<d", 1 + frame / rate_hz) + lap[frame % LAP_FRAMES])


def movie_rig(
    folder: Path,
    *,
    cameras: int,
    size_px: tuple[int, int],
    animals: int,
    frames: int | None,
    rate_hz: float,
    refresh_hz: float,
    lock: bool = False,
    **sections: object,
) -> LiveRig:
    """Its one display is small, since a software rasteriser would take the loop's cores.

    Without `frames`, its movies are of one lap, and repeat.
    """
    rig, system = LiveRig(folder), []
    for index in range(cameras):
        angle = 2 * np.pi * index / max(cameras, 3)
        view = {"target_m": (0, 0, 0.5), "size_px": size_px, "focal_px": 1.5 * size_px[0]}
        place_m = (np.cos(angle), np.sin(angle), 1.2)
        system.append(Camera.looking_at(f"cam{index}", position_m=place_m, **view))
        write_movie(folder / f"cam{index}.fmf", system[-1], animals, frames or LAP_FRAMES, rate_hz)
    write_cameras(CameraSystem(tuple(system)), folder / "cameras.xml")
    movie = {"driver": "movie", "repeat": not frames}
    devices = {each.name: {**movie, "path": f"{each.name}.fmf"} for each in system}
    sync = {"sync": {"lock_to": "left"}} if lock else {}
    write_rig(
        folder,
        WALL,
        [Beamer("left", (2, 0, 0.5), (0, 0, 0.5), 200, (160, 120))],
        [{"name": "left", "refresh_hz": refresh_hz}],
        cameras={
            "calibration": "cameras.xml",
            "frame_rate_hz": rate_hz,
            "devices": devices,
            **sync,
        },
        detector={"polarity": "dark"},
        rendering={"cube_px": 64},
        **sections,
    )
    return rig
