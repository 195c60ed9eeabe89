"""`freemovr calibrate rehearse`, `rehearse-day` and `score`: calibration without hardware."""

from pathlib import Path
from typing import Annotated

import typer

from freemovr.errors import InputError
from freemovr_cli.common import JsonOption, RigArgument, finish, print_result, progress

Rehearsal = Annotated[Path, typer.Argument(help="A folder that `calibrate rehearse` made.")]


def rehearse(
    rig: RigArgument,
    out: Annotated[Path, typer.Option(help="A new folder.")],
    seed: Annotated[int, typer.Option(min=0, help="Chooses how the rig is off its design.")] = 0,
    infrared: Annotated[
        bool, typer.Option("--infrared", help="Only an extra camera sees the projectors.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Simulate the images that you would record to calibrate a rig."""
    from freemovr.rig import load_rig
    from freemovr_calibration.rehearsal import footage
    from freemovr_calibration.rehearsal.truth import Recipe

    with progress("Recording") as advance:
        made = footage.rehearse(load_rig(rig), out, Recipe(seed=seed, infrared=infrared), advance)
    print_result({"folder": out, "holds": made if as_json else ", ".join(made)}, as_json)


def rehearse_day(
    rehearsal: Rehearsal,
    out: Annotated[Path, typer.Option(help="A new folder for the scan.")],
    turn: Annotated[str | None, typer.Option(help="A camera to turn.")] = None,
    turn_deg: Annotated[float, typer.Option(min=-10, max=10)] = 0.5,
    shift: Annotated[str | None, typer.Option(help="A display whose picture to shift.")] = None,
    shift_px: Annotated[float, typer.Option(min=-100, max=100)] = 3.0,
    lower_water_mm: Annotated[float, typer.Option(min=-50, max=50)] = 0.0,
    day: Annotated[int, typer.Option(min=1, help="Chooses the noise and the directions.")] = 1,
    as_json: JsonOption = False,
) -> None:
    """Simulate a later day's scan for `verify`, with or without a mishap."""
    import numpy as np

    from freemovr.plumbing.drafts import filling
    from freemovr_calibration.rehearsal import footage
    from freemovr_calibration.rehearsal.truth import TrueRig

    if out.exists():
        raise InputError(f"{out} exists. Give a new folder.")
    truth, rng = TrueRig.load(rehearsal), np.random.default_rng(day)
    axis, heading = rng.normal(size=3), rng.uniform(0, 2 * np.pi)
    if turn:
        truth = truth.with_camera_turned(turn, turn_deg, axis)
    if shift:
        step_px = shift_px * np.array([np.cos(heading), np.sin(heading)])
        truth = truth.with_projector_shifted(shift, step_px)
    if lower_water_mm:
        truth = truth.with_water_lowered(lower_water_mm / 1000)
    with filling(out):
        footage.scan(truth, out, day, "none")
    print_result({"scan": out}, as_json)


def score(rehearsal: Rehearsal, as_json: JsonOption = False) -> None:
    """Compare a rehearsal's calibrated rig with the truth."""
    from freemovr.rig import find_rig, load_rig
    from freemovr_calibration.common.outcome import publish
    from freemovr_calibration.rehearsal import scoring
    from freemovr_calibration.rehearsal.truth import TrueRig

    truth, path = TrueRig.load(rehearsal), find_rig(rehearsal)
    outcome = scoring.score(truth, load_rig(path), path)
    finish(publish(outcome, rehearsal / "score", None), as_json)


STEPS = (rehearse, rehearse_day, score)
