"""The `wand` step: solve, judge on held-out frames, and put the result in a sensible frame."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from freemovr.arrays import Floats
from freemovr.errors import InputError
from freemovr.geometry.camera import CameraSystem
from freemovr.geometry.refraction import Tank
from freemovr_calibration.common.outcome import Outcome
from freemovr_calibration.common.sampling import held_out
from freemovr_calibration.solving.camera_model import CameraModel, LensPrior, lens_of
from freemovr_calibration.solving.matching import match
from freemovr_calibration.wand.frames import in_fresh_frame, in_start_frame
from freemovr_calibration.wand.growth import LEAST_SHARED, Growth, system_of, wide_gate_px
from freemovr_calibration.wand.sightings import Sightings, facing
from freemovr_calibration.wand.solver import (
    ROUGH_FRAMES,
    Solution,
    agreement,
    complete,
    plainly_right,
    refine,
    sampled,
    solve,
)
from freemovr_calibration.wand.verdict import judge, report_unplaced

LEAST_FRAMES = 30
_ANCHOR_SHARE = 0.0005


@dataclass(frozen=True)
class WandOptions:
    priors: Mapping[str, LensPrior] = field(default_factory=dict)
    """They replace any lenses that came with the sightings."""
    start: CameraSystem | None = None
    """A calibration to refine. The result keeps its frame."""
    animals: bool = False
    """A frame may hold several."""
    keep_lenses: bool = False
    max_error_px: float | None = None


def calibrate_wand(
    sightings: Sightings,
    options: WandOptions = WandOptions(),
    progress: Callable[[float], None] = lambda share: None,
) -> tuple[CameraSystem | None, Outcome]:
    outcome = Outcome("wand", warnings=list(sightings.notes))
    moving = sightings.moving()
    if len(moving.frames) < LEAST_FRAMES:
        raise InputError(
            f"Only {len(moving.frames)} frames show a moving light to two cameras at once, and "
            f"{LEAST_FRAMES} are the least. Wave it for longer; check the threshold and the "
            "cameras' trigger."
        )
    start = facing(options.start, moving) if options.start else None
    models = _models(moving, options, start)
    rough = _from_start(models, moving, start, options) if start else None
    if rough is None or (len(rough.rows) < len(models) and not rough.water):
        rough = _best(rough, _from_nothing(models, moving, options, outcome, progress))
    progress(0.7)
    blobs, test = moving.blobs_px, held_out(len(moving.frames))
    trained = rough and _polish(rough, blobs[:, ~test], options)
    progress(0.85)
    final = trained and _polish(trained, blobs, options)
    if trained is None or final is None:
        report_unplaced(outcome, moving, [])
        return None, outcome
    judge(outcome, sightings, moving, trained, final, options.max_error_px)
    if start:
        return in_start_frame(final, moving, start, outcome), outcome
    if isinstance(sightings.water, Tank):
        outcome.warnings.append(
            "The recording's own calibration has a tank, which was not used. If the light was in "
            "the water, add --start with the rig file. If not, run `calibrate tank` after `align`."
        )
    elif sightings.water:
        outcome.warnings.append(
            "The recording's own calibration has water, and this result has none. If the light "
            "was under water, add --start with that calibration. If not, run `calibrate water`."
        )
    return in_fresh_frame(final, sightings.rough_centres_m, outcome), outcome


def _models(
    sightings: Sightings, options: WandOptions, start: CameraSystem | None
) -> list[CameraModel]:
    models = []
    for name, size_px in zip(sightings.names, sightings.sizes_px, strict=True):
        camera = start[name] if start and name in start.names else None
        lens = lens_of(camera) if camera else sightings.lenses.get(name)
        prior = options.priors.get(name) or (LensPrior.measured(lens, size_px) if lens else None)
        if options.keep_lenses:
            if prior is None:
                raise InputError(f"--keep-lenses needs the lens of {name!r}. Give --intrinsics.")
            prior = prior.pinned()
        model = CameraModel.unposed(name, size_px, prior)
        if camera and start and start.water:
            # Bent light tells the cameras' distance from the water only faintly.
            spread_m = _ANCHOR_SHARE * abs(float(start.water.outside_m(camera.centre_m))) + 1e-6
            model = replace(model, anchor=(camera.centre_m, spread_m))
        models.append(model.posed_like(camera) if camera else model)
    return models


def _from_start(
    models: list[CameraModel], sightings: Sightings, start: CameraSystem, options: WandOptions
) -> Solution | None:
    """Cameras that no longer agree with the others are placed afresh."""
    rows = [row for row, model in enumerate(models) if model.name in start.names]
    blobs = sampled(sightings.blobs_px[rows], ROUGH_FRAMES)
    system = system_of([models[row] for row in rows], start.water)
    checked, agreed = agreement(blobs, match(system, blobs, 2 * wide_gate_px(models)))
    shares = agreed.sum(1) / np.maximum(checked.sum(1), LEAST_SHARED)
    sound = {row: models[row] for row, s in zip(rows, shares, strict=True) if s > shares.max() / 2}
    if len(sound) < 2 or (shares.max() < 0.3 and not start.water):
        return None
    growth = Growth(models, sightings.blobs_px, start.water)
    return complete(growth, sound, options.animals)


def _from_nothing(
    models: list[CameraModel],
    sightings: Sightings,
    options: WandOptions,
    outcome: Outcome,
    progress: Callable[[float], None],
) -> Solution | None:
    """Lens files are sometimes of another lens, or made up, so a poor fit is tried without."""
    if options.start and options.start.water:
        return None
    models = [CameraModel.unposed(m.name, m.size_px, m.prior) for m in models]
    found = solve(models, sightings.blobs_px, progress)
    doubtful = found is None or not plainly_right(found, len(models), most_strain=25)
    if doubtful and not options.keep_lenses and any(model.prior.known for model in models):
        blind = [CameraModel.unposed(m.name, m.size_px) for m in models]
        if (better := _best(found, solve(blind, sightings.blobs_px, progress))) is not found:
            outcome.warnings.append(
                "The given lenses do not fit these points, and were not used. Check that each "
                "belongs to its camera, at this zoom and focus."
            )
            return better
    return found


def _best(first: Solution | None, second: Solution | None) -> Solution | None:
    return second if first is None or (second and second.merit > 1.01 * first.merit) else first


def _polish(found: Solution, blobs_px: Floats, options: WandOptions) -> Solution | None:
    return refine(found.placed, blobs_px, found.gate_px, found.water, options.animals, fine=True)
