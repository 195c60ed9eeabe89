"""How far a calibrated rig is from the truth, which only a simulation can say."""

from pathlib import Path

import numpy as np

from freemovr.arrays import Floats, angle_deg
from freemovr.geometry.camera import CameraSystem
from freemovr.geometry.rays import plane_points
from freemovr.geometry.refraction import CONTACT_M, Tank
from freemovr.geometry.triangulation import triangulate
from freemovr.projection import ProjectorMap, projector_maps
from freemovr.rig import Rig
from freemovr_calibration.common.current import interpolate
from freemovr_calibration.common.outcome import Outcome
from freemovr_calibration.projectors.errors import sight
from freemovr_calibration.projectors.pictures import dark_screen
from freemovr_calibration.rehearsal.footage import arena_points
from freemovr_calibration.rehearsal.room import screen_samples
from freemovr_calibration.rehearsal.truth import TrueRig
from freemovr_calibration.scanning.sight_lines import pixels_in_view

TARGETS = {"tracking_mm": 0.5, "object_deg": 0.25, "seam_percent": 2.0, "dark_percent": 2.0}
EYE_CLEARANCE_M = 0.1
_ANIMALS, _SPOTS = 1000, 20_000
_GREYS = (1.0, 0.5, 0.2)


def score(truth: TrueRig, rig: Rig, rig_file: Path) -> Outcome:
    """Errors of place are 95th percentiles, and those of light 99th."""
    animals_m = arena_points(truth, _ANIMALS, np.random.default_rng(0))
    tracked_m = _tracked(truth, rig, animals_m)
    errors_mm = 1000 * np.linalg.norm(tracked_m - animals_m, axis=1)
    clearance_m = np.linalg.norm(truth.surface.nearest_m(animals_m) - animals_m, axis=1)
    # A small arena has no place so far from its screen, so its farthest places stand in.
    least_m = min(EYE_CLEARANCE_M, float(np.percentile(clearance_m, 95)))
    eyes = np.resize(np.flatnonzero(clearance_m >= least_m), _SPOTS)
    spots_m, maps = screen_samples(truth, _SPOTS), projector_maps(rig)
    light, full, meant = np.zeros((len(_GREYS) + 1, _SPOTS)), [], []
    beams, within = np.zeros(_SPOTS, int), np.zeros(_SPOTS, bool)
    for name, projector in truth.projectors.items():
        frames = (maps[name].frame([grey] * 3) for grey in (*_GREYS, 0))
        emitted = [projector.light(frame) + projector.black for frame in frames]
        for pixels, irradiance in projector.lighting(truth.surface, spots_m):
            lit, own = irradiance > 0, np.zeros_like(light)
            own[:, lit] = [interpolate(each, pixels[lit]) * irradiance[lit] for each in emitted]
            light += own
            beams += lit
            within[lit] |= interpolate(maps[name].on_screen.astype(float), pixels[lit]) > 1 - 1e-6
            full.append(own[0])
            meant.append(_meant_m(maps[name], pixels))
    light, black = light[:-1] - light[-1], light[-1]
    shown = light[0] > 0.1 * np.median(light[0][light[0] > 0])
    shares = np.array(full) / np.maximum(light[0], 1e-12)
    angles_deg = _object_errors(
        truth, rig, spots_m, np.array(meant), animals_m[eyes], tracked_m[eyes]
    )
    counted = np.isfinite(angles_deg[0]) & shown
    # Light fades over the last pixel of a screen. Where two screens butt, that is no overlap.
    even = shown & within
    in_seam = even & (beams > 1)
    unevenness = 100 * np.abs(light / np.median(light[:, shown], axis=1, keepdims=True) - 1)
    figures = {
        "tracking_mm": np.percentile(errors_mm, 95),
        "object_deg": max(
            np.quantile(each[counted], 0.95, weights=shares[counted], method="inverted_cdf")
            for each in angles_deg
        ),
        "eye_clearance_m": least_m,
        "seam_percent": _worst(unevenness[:, in_seam]),
        "screen_percent": _worst(unevenness[:, even]),
        "dark_percent": 100 * (1 - shown[beams > 0].mean()),
        "black_percent": _worst(100 * np.abs(black[None, shown] / np.median(black[shown]) - 1)),
    }
    outcome = Outcome("score", [rig_file], figures)
    outcome.pictures["black"] = dark_screen(
        "A black world", spots_m - rig.resting_eye_m, black / np.median(light[0, shown])
    )
    for key, limit in TARGETS.items():
        if figures[key] is not None and not figures[key] <= limit:
            outcome.problems.append(f"{key} is {figures[key]:.3g}, over the target of {limit:g}.")
    return outcome


def _worst(percent: Floats) -> float | None:
    """Of the grey levels. None where there is nothing to measure, as with no seam."""
    return float(np.percentile(percent, 99, axis=1).max()) if percent.size else None


def _tracked(truth: TrueRig, rig: Rig, animals_m: Floats) -> Floats:
    """From the true cameras' exact pixels, so that all the error is the calibration's."""
    water, found = truth.cameras.water, rig.camera_system
    pixels = np.stack([pixels_in_view(c, water, animals_m, truth.surface) for c in truth.cameras])
    system = CameraSystem(tuple(found[name] for name in truth.cameras.names), found.water)
    if len(system) > 1:
        return triangulate(system, pixels)
    camera = system.cameras[0]
    return plane_points(found.water, camera.centre_m, camera.rays(pixels[0]), animals_m[:, 2])


def _meant_m(baked: ProjectorMap, pixels: Floats) -> Floats:
    """Where the calibration believes that these pixels land."""
    points_m, lit = np.full((len(pixels), 3), np.nan), np.isfinite(pixels[:, 0])
    points_m[lit] = interpolate(baked.points_m, pixels[lit])
    return points_m


def _object_errors(
    truth: TrueRig, rig: Rig, spots_m: Floats, meant_m: Floats, eyes_m: Floats, tracked_m: Floats
) -> Floats:
    """For objects at the screen and far beyond it: the angle at the true eye between the object
    that a pixel draws and the place where the pixel's light is."""
    tank = truth.cameras.water if isinstance(truth.cameras.water, Tank) else None
    seen = sight(tank, eyes_m, spots_m)
    if tank:  # no light comes from a spot whose way misses every wall
        seen[tank.outside_m(tank.passage(eyes_m, spots_m).wet_face_m) > CONTACT_M] = np.nan
    drawn = (sight(rig.glazing, each_m, meant_m) for each_m in (eyes_m, tracked_m))
    return np.array([angle_deg(each, seen) for each in drawn])
