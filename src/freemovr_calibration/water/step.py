"""The `water` step: the surface's height, from a light waved beneath it.

Sight lines that are bent at the right height meet; at any other they miss one another slightly.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from freemovr.arrays import Floats
from freemovr.errors import InputError
from freemovr.geometry.camera import CameraSystem
from freemovr.geometry.refraction import Tank, Water
from freemovr.geometry.triangulation import errors_px, is_seen, noise_px, reproject, triangulate
from freemovr_calibration.common.coverage import pixel_allowance
from freemovr_calibration.common.outcome import Outcome
from freemovr_calibration.common.pictures import new_figure
from freemovr_calibration.common.sampling import held_out, spread_evenly
from freemovr_calibration.placing.align import MOST_TILT_RAD
from freemovr_calibration.solving.matching import match
from freemovr_calibration.solving.similarity import Similarity
from freemovr_calibration.wand.sightings import Sightings, facing
from freemovr_calibration.wand.verdict import WORST_PX

_MOST_FRAMES, _SEARCH_FRAMES, _LEAST_FRAMES = 3000, 200, 50
_GOOD_M, _WORST_M = 0.001, 0.005
_RUNS = 10
_DEEPEST_M = 10.0
HAS_TANK = "These cameras look into a `tank`, whose surface `calibrate tank` finds. Run that."


def set_water(
    system: CameraSystem, height_m: float, refractive_index: float
) -> tuple[CameraSystem, Outcome]:
    """From a ruler alone."""
    if isinstance(system.water, Tank):
        raise InputError(HAS_TANK)
    heights_m = np.array([camera.centre_m[2] for camera in system])
    if height_m >= heights_m.min() or heights_m.min() - height_m > _DEEPEST_M:
        raise InputError(
            f"--height is {height_m:g} m, and the lowest camera is at z = {heights_m.min():.3f} m. "
            "Give the surface's z in metres, in the cameras' frame, and align them with z up."
        )
    outcome = Outcome("water", figures={"height_m": height_m})
    outcome.warnings.append("Nothing has checked this height. A light waved under water would.")
    return replace(system, water=Water(height_m, refractive_index)), outcome


def calibrate_water(
    system: CameraSystem,
    sightings: Sightings,
    refractive_index: float = Water.refractive_index,
    measured_m: float | None = None,
) -> tuple[CameraSystem, Outcome]:
    """With `measured_m`, that height is written, and the light only checks it."""
    if isinstance(system.water, Tank):
        raise InputError(HAS_TANK)
    outcome, sightings = Outcome("water", warnings=list(sightings.notes)), sightings.moving()
    system = facing(replace(system, water=Water(0.0, refractive_index)), sightings)
    used, blobs = sightings.seen_by(replace(system, water=None), _MOST_FRAMES)
    frames = blobs.shape[1]
    side_px = max(max(camera.width, camera.height) for camera in used)

    def wet(height_m: float) -> CameraSystem:
        return replace(used, water=Water(height_m, refractive_index))

    def pixels(cameras: CameraSystem, gate_px: float) -> tuple[Floats, Floats]:
        matches = match(cameras, blobs, gate_px)
        if (matches.views > 1).sum() < max(_LEAST_FRAMES, frames / 3):
            raise InputError(
                f"The cameras agree on {(matches.views > 1).sum()} of {frames} frames with a "
                "moving light. Record for longer; check that the calibration is aligned with z "
                "up, and that no camera has moved."
            )
        return matches.only(matches.views > 1)

    raw_px, points = pixels(used, 0.012 * side_px)
    lowest_m, top_m = np.percentile(points[:, 2], 2), min(c.centre_m[2] for c in used)
    if top_m <= np.median(points[:, 2]):
        raise InputError("Not all the cameras are above the light. Align them first, with z up.")
    heights = lowest_m + (top_m - lowest_m) * np.linspace(0, 0.95, 30) ** 2
    sample = raw_px[:, spread_evenly(np.arange(raw_px.shape[1]), _SEARCH_FRAMES)]
    curve = np.array([noise_px(errors_px(wet(height), sample)) for height in heights])
    height_m, noise = float(heights[curve.argmin()]), max(float(curve.min()), 0.005)
    raw_px = pixels(wet(height_m), max(8 * noise, 1.0))[0]
    test = held_out(raw_px.shape[1])

    def fit(chosen_px: Floats, start: list[float]) -> tuple[Floats, Floats]:
        """The height, then any tilt; and their standard errors, from runs of frames."""
        seen = is_seen(chosen_px)
        pivot = np.array([*np.median(points[:, :2], 0), start[0]])

        def errors(x: Floats) -> Floats:
            turn = Rotation.from_rotvec(np.r_[x[1:], 0, 0, 0][:3]).as_matrix()
            cameras = Similarity(1.0, turn, pivot - turn @ pivot).carry(wet(float(x[0])))
            expected = reproject(cameras, triangulate(cameras, chosen_px, 2), seen)
            return np.nan_to_num(expected - chosen_px).transpose(1, 0, 2).ravel()

        origin = np.array(start) - 1  # SciPy scales its differences by the variable
        options = {"loss": "cauchy", "f_scale": 3 * noise, "diff_step": 1e-5, "xtol": 1e-6}
        found = least_squares(
            lambda x: errors(origin + x), np.ones(len(start)), max_nfev=15, **options
        )
        pulls = found.jac * found.fun.clip(-3 * noise, 3 * noise)[:, None]
        shifts = [run.sum(0) for run in np.array_split(pulls, _RUNS)]
        spread = np.linalg.norm(shifts @ np.linalg.pinv(found.jac.T @ found.jac), axis=0)
        return origin + found.x, spread

    trained_m = float(fit(raw_px[:, ~test], [height_m])[0][0])
    (height_m,), (spread_m,) = fit(raw_px, [trained_m])
    (_, *tilt), (_, *tilt_spread) = fit(raw_px[:, ::3], [height_m, 0, 0])
    written_m = float(height_m if measured_m is None else measured_m)
    tested = wet(trained_m if measured_m is None else measured_m)
    error_px, dry_px = (float(np.nanmean(errors_px(c, raw_px[:, test]))) for c in (tested, used))
    depths_m = written_m - triangulate(wet(written_m), raw_px)[:, 2]
    outcome.figures = {
        "frames": raw_px.shape[1],
        "height_m": written_m,
        **({} if measured_m is None else {"wand_height_m": height_m}),
        "height_sd_mm": 1000 * spread_m,
        "tilt_deg": np.degrees(np.hypot(*tilt)),
        "wet_share": (depths_m > 0).mean(),
        "held_out_error_px": error_px,
        "held_out_error_without_water_px": dry_px,
    }
    if (depths_m > 0).mean() < 0.2 or (measured_m is None and error_px > 0.99 * dry_px):
        outcome.problems.append(
            "These points fit as well without water. Wave the light deep under the surface and "
            "out to the sides, or measure the height with a ruler and give --height."
        )
    elif measured_m is None and spread_m > _GOOD_M:
        outcome.report(
            f"The height is known only to {1000 * spread_m:.1f} mm. Record for longer, deeper and "
            "out to the sides, or measure it with a ruler and give --height.",
            fails=spread_m > _WORST_M,
        )
    if abs(written_m - height_m) > max(4 * spread_m, 2 * _GOOD_M):
        outcome.report(
            f"The light puts the surface at {height_m:.4f} m, not {written_m:g}. Measure again.",
            fails=abs(written_m - height_m) > max(6 * spread_m, 2 * _WORST_M),
        )
    if np.hypot(*tilt) > max(4 * np.hypot(*tilt_spread), MOST_TILT_RAD):
        outcome.warnings.append(
            f"The surface tilts by {outcome.figures['tilt_deg']:.1f}° in this frame. Level the "
            "survey, and run `calibrate align` again."
        )
    if error_px > WORST_PX * pixel_allowance((side_px, side_px)):
        outcome.problems.append(
            f"Held-out frames are off by {error_px:.2f} px. Move the light slowly, so that it "
            "makes no waves; if a camera has moved, run `calibrate wand` again."
        )
    figure = outcome.pictures["height"] = new_figure(11, 4.5)
    left = figure.add_subplot(121, xlabel="height tried (m)", ylabel="error (px)", yscale="log")
    left.plot(heights, curve, ".-")
    left.axvline(written_m, color="k")
    right = figure.add_subplot(122, xlabel="frame", ylabel="z of the light (m)")
    right.plot(written_m - depths_m, ".", markersize=2)
    right.axhline(written_m, color="k")
    figure.suptitle(f"The black lines mark the surface, at {written_m:.4f} m")
    return replace(system, water=Water(written_m, refractive_index)), outcome
