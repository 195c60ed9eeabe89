"""A wand gives no scale, origin or directions. These choose them."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from freemovr.arrays import Floats, unit
from freemovr.geometry.camera import Camera, CameraSystem
from freemovr.geometry.refraction import Water
from freemovr.geometry.triangulation import is_seen
from freemovr_calibration.common.outcome import Outcome
from freemovr_calibration.solving.matching import match
from freemovr_calibration.solving.similarity import (
    Similarity,
    extents,
    fit_similarity,
    is_left_handed,
    is_mirrored,
)
from freemovr_calibration.wand.sightings import Sightings
from freemovr_calibration.wand.solver import Solution, sampled

_ROUGH_SHARE = 0.25
_ANCHOR_FRAMES = 150


def in_fresh_frame(
    solution: Solution, centres_m: Mapping[str, Floats], outcome: Outcome
) -> CameraSystem:
    """Fitted to rough camera centres if there are any; else upright, about the wand's middle."""
    system, middle = solution.system, np.median(solution.fit.points_m, 0)
    if is_left_handed(system):
        system, middle = Similarity(1.0, -np.eye(3), np.zeros(3)).carry(system), -middle
    for camera in system:
        if is_mirrored(camera):
            outcome.warnings.append(
                f"Camera {camera.name!r} sees a mirror image. If it has no mirror and no flip "
                "setting, it has followed a reflection: mask that, and record again."
            )
    known = [camera for camera in system if camera.name in centres_m]
    if len(known) > 2:
        found = np.array([camera.centre_m for camera in known])
        given = np.array([centres_m[camera.name] for camera in known])
        spread = extents(given)
        if spread[1] > 0.02 * spread[0]:
            similarity = fit_similarity(found, given, mirror=None)
            miss_m = float(np.linalg.norm(similarity.apply(found) - given, axis=1).mean())
            if miss_m < _ROUGH_SHARE * np.linalg.norm(spread):
                outcome.figures |= {"frame": "the input's camera centres"}
                outcome.figures["centre_error_mm"] = 1000 * miss_m
                if similarity.mirrors:
                    outcome.warnings.append("The input's camera centres are left-handed.")
                return similarity.carry(system)
        outcome.warnings.append("The input's camera centres do not fit, and were not used.")
    outcome.figures["frame"] = "arbitrary"
    outcome.warnings.append(
        "Scale, origin and directions are arbitrary. Set them with `calibrate align`."
    )
    return _upright(system, middle).carry(system)


def _upright(system: CameraSystem, middle: Floats) -> Similarity:
    """Cameras are taken to look down, or else to be the right way up, from 1 m away."""
    backward = -np.mean([camera.axis for camera in system], 0)
    tops = [c.rays([(c.width / 2, c.height * share) for share in (0.4, 0.6)]) for c in system]
    up = unit(backward + 0.2 * np.mean([unit(top - bottom) for top, bottom in tops], 0))
    offsets = np.array([camera.centre_m for camera in system]) - middle
    across = np.cross(up, offsets)
    y = unit(across[np.argmax(np.linalg.norm(across, axis=1) > 1e-6)])
    rotation = np.array([np.cross(y, up), y, up])
    scale = 1 / float(np.median(np.linalg.norm(offsets, axis=1)))
    return Similarity(scale, rotation, -scale * rotation @ middle)


def in_start_frame(
    solution: Solution, sightings: Sightings, start: CameraSystem, outcome: Outcome
) -> CameraSystem:
    """In the frame where most of the earlier cameras are still right, so that a bumped one
    does not drag the origin along."""
    system, blobs = solution.system, sightings.blobs_px[solution.rows]
    matches = match(system, sampled(blobs, _ANCHOR_FRAMES), solution.gate_px)
    views: list[tuple[Camera, Floats, Floats]] = []
    for camera, pixels in zip(system, matches.raw_px, strict=True):
        if camera.name in start.names and is_seen(pixels).any():
            points = matches.points_m[is_seen(pixels)]
            if system.water:
                points = system.water.apparent_points(camera.centre_m, points)
            views.append((start[camera.name], points, pixels[is_seen(pixels)]))
    names = [camera.name for camera, _, _ in views]
    if len(names) < 2:
        return in_fresh_frame(solution, {}, outcome)
    mirror = is_left_handed(system) != is_left_handed(start)
    guess = fit_similarity(_anchors(system, names), _anchors(start, names), mirror)

    def similarity(x: Floats) -> Similarity:
        turned = Rotation.from_rotvec(x[:3]).as_matrix() @ guess.rotation
        return Similarity(guess.scale * np.exp(x[6]), turned, guess.translation_m + x[3:6])

    def errors(x: Floats) -> list[Floats]:
        return [old.project(similarity(x).apply(points)) - pixels for old, points, pixels in views]

    x = np.zeros(7)
    for scale_px in np.geomspace(100 * solution.noise_px, 2 * solution.noise_px, 4):
        options = {"loss": "cauchy", "f_scale": scale_px, "x_scale": "jac", "max_nfev": 30}
        x = least_squares(lambda x: np.vstack(errors(x)).ravel(), x, **options).x
    for name, own in zip(names, errors(x), strict=True):
        outcome.figures["cameras"][name]["was_off_px"] = np.median(np.linalg.norm(own, axis=1))
    outcome.figures["frame"] = "that of --start"
    moved = similarity(x).carry(system)
    if isinstance(system.water, Water):  # a tank stays where the rig file has it
        water = similarity(x).carry_water(system.water, np.nanmedian(matches.points_m, 0))
        moved = replace(moved, water=water)
        outcome.figures["water_height_m"] = water.height_m
    absent = tuple(camera for camera in start if camera.name not in system.names)
    outcome.warnings += [f"Camera {c.name!r} is kept as it was, unchecked." for c in absent]
    by_name = {camera.name: camera for camera in (*start, *moved)}
    return replace(start, cameras=tuple(by_name.values()), water=moved.water)


def _anchors(system: CameraSystem, names: list[str]) -> Floats:
    """Each camera's centre, and a point ahead of it."""
    centres = np.array([system[name].centre_m for name in names])
    axes = np.array([system[name].axis for name in names])
    return np.vstack([centres, centres + np.linalg.norm(extents(centres)) * axes])
