"""Decides which way cameras look. A matrix and its negative give the same pixels, and real files
hold both, in worlds of either handedness."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import combinations, islice

import numpy as np

from freemovr.arrays import Floats
from freemovr.geometry.camera import Camera, CameraSystem
from freemovr.observations import Detections

_SAMPLE_FRAMES = 40
_SAMPLE_POINTS = 8
_MATCH_RAD = 0.01
_LEAST_SINE = 0.02


def facing_the_scene(
    system: CameraSystem, frames: Iterable[Sequence[Detections]] = ()
) -> CameraSystem:
    """The same cameras, each signed so that what it sees lies in front of it.

    Water is seen from outside. Otherwise the sight lines of observed points decide, and for a
    camera that shares none, the lines through the images' centres. A lone camera stays as it is.
    """
    centres = [c.rays([[(c.width - 1) / 2, (c.height - 1) / 2]])[None] for c in system]
    if system.water:
        walls = system.water.walls
        beyond_m = np.array([wall.beyond_m([c.centre_m for c in system]) for wall in walls])
        weights = beyond_m.clip(1e-9)  # a camera under an endless surface still looks down
        outwards = weights.T @ np.array([wall.normal for wall in walls])
        votes = -(np.reshape(centres, (-1, 3)) * outwards).sum(1)
    else:
        shared = (f for f in frames if sum(len(image.points) > 0 for image in f) > 1)
        sample = list(islice(shared, _SAMPLE_FRAMES)) if len(system) > 1 else []
        votes = _votes(system, [_sight_lines(camera, sample) for camera in system], _MATCH_RAD)
        if not votes.all():
            votes = np.where(votes, votes, _votes(system, centres, np.inf))
    signed = zip(system, votes, strict=True)
    return replace(
        system, cameras=tuple(replace(c, matrix=-c.matrix) if v < 0 else c for c, v in signed)
    )


def _sight_lines(camera: Camera, frames: Sequence[Sequence[Detections]]) -> Floats:
    """(frames, points, 3), padded with NaN."""
    pixels = np.full((len(frames), _SAMPLE_POINTS, 2), np.nan)
    for row, frame in zip(pixels, frames, strict=True):
        for image in frame:
            if image.camera == camera.name:
                points = image.points[:_SAMPLE_POINTS]
                row[: len(points), 0], row[: len(points), 1] = points["x"], points["y"]
    return camera.rays(pixels)


def _votes(system: CameraSystem, rays: Sequence[Floats], tolerance_rad: float) -> Floats:
    """For each camera, how many more of its lines meet another's in front of it than behind."""
    votes = np.zeros(len(system))
    for (i, first), (j, second) in combinations(enumerate(system), 2):
        a, b = rays[i][:, :, None], rays[j][:, None]
        baseline, normal = second.centre_m - first.centre_m, np.cross(a, b)
        sine = np.linalg.norm(normal, axis=-1)
        cosine, along_a, along_b = (a * b).sum(-1), a @ baseline, b @ baseline
        with np.errstate(all="ignore"):
            depth_a = (along_a - cosine * along_b) / sine**2
            depth_b = (cosine * along_a - along_b) / sine**2
            miss_rad = abs(normal @ baseline) / sine / np.minimum(abs(depth_a), abs(depth_b))
        meet = (sine > _LEAST_SINE) & (miss_rad < tolerance_rad)
        votes[i] += np.sign(depth_a[meet]).sum()
        votes[j] += np.sign(depth_b[meet]).sum()
    return votes
