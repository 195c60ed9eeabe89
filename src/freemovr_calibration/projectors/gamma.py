"""`calibrate gamma`: each projector's light at each level, from a camera or a photometer."""

from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from freemovr.arrays import Floats
from freemovr.errors import InputError
from freemovr.formats.gamma_table import read_gamma_readings
from freemovr.plumbing.drafts import write_file
from freemovr.projection import Response
from freemovr.rig import Rig
from freemovr_calibration.common.current import only_display
from freemovr_calibration.common.outcome import Outcome
from freemovr_calibration.common.pictures import new_figure, plain
from freemovr_calibration.common.rig_change import RigChange, file_name
from freemovr_calibration.projectors.black import (
    Untold,
    black_from_cameras,
    black_from_table,
    judge_blacks,
)
from freemovr_calibration.scanning.decoding import SATURATED
from freemovr_calibration.scanning.folder import Take, read_scan
from freemovr_calibration.scanning.sequence import LEVELS

_LEAST_LEVELS = 5
_LEAST_CONTRAST, _LEAST_PIXELS = 6, 200
_HEADROOM = 10
"""Grey levels, so that noise is not clipped."""


def calibrate_gamma(
    rig: Rig,
    source: Path,
    display: str | None = None,
    limit_percent: float = 2.0,
    level_black: bool | None = None,
) -> tuple[Outcome, RigChange]:
    """`source` is a scan, or a photometer's table for one display."""
    outcome, change = Outcome("gamma", [source], {"displays": {}}), RigChange()
    readings: dict[str, tuple[Floats, Floats]] = {}
    if source.is_dir():
        for name, takes in read_scan(source, rig, display).items():
            if (light := _from_cameras(takes, outcome)) is not None:
                readings[name] = np.array(LEVELS) / 255, light
    else:
        readings[only_display(rig, display)] = read_gamma_readings(source)
    blacks: dict[str, float | Untold] = {}
    for name, (drives, light) in readings.items():
        try:
            response, errors = Response.measured(drives, light), _held_out(drives, light)
        except InputError as error:
            outcome.problems.append(f"{name}: {error}")
            continue
        worst = 100 * float(np.abs(errors).max())
        outcome.figures["displays"][name] = {
            "gamma": list(response.gamma) if light.shape[1] == 3 else response.gamma[0],
            "error_percent": worst,
        }
        if worst > limit_percent:
            outcome.problems.append(
                f"{name}'s light at a level that was left out is {worst:.1f}% of white from the "
                "curve through the others. Switch off its automatic contrast and the camera's "
                "automatic exposure, or measure more levels."
            )
        outcome.pictures[f"gamma-{name}"] = _picture(name, drives, light, response)
        table = file_name(name, ".csv")
        change.files[table] = partial(write_readings, drives=drives, light=light)
        change.displays[name] = {"gamma_table": table, "gamma": None}
        try:
            if source.is_dir():
                blacks[name] = black_from_cameras(source, name)
            else:
                blacks[name] = black_from_table(source, drives, light)
        except Untold as reason:
            blacks[name] = reason
    if outcome.passed:
        judge_blacks(rig, blacks, level_black, outcome, change)
    return outcome, change


def write_readings(path: Path, drives: Floats, light: Floats, covered: float | None = None) -> None:
    titles = "light" if light.shape[1] == 1 else "red,green,blue"
    if covered is not None:
        titles, light = f"{titles},covered", np.column_stack([light, np.full(len(light), covered)])
    rows = (",".join(f"{value:.8g}" for value in row) for row in np.column_stack([drives, light]))
    lines = ["# FreemoVR gamma table, format version 1", f"level,{titles}", *rows]
    write_file(path, "\n".join([*lines, ""]).encode())


def _from_cameras(takes: list[Take], outcome: Outcome) -> Floats | None:
    """(levels, channels), summed over every pixel that is well lit and never clipped."""
    name, sequence = takes[0].display, takes[0].sequence
    if not sequence.channels:
        raise InputError(f"{takes[0].path.parent}: it has no ramps. Scan with --ramps grey.")
    light = np.zeros((len(LEVELS), len(sequence.channels)))
    for take in takes:
        images = take.images(skip=sequence.viewport_count * sequence.images_per_viewport)
        for column in light.T:
            ramp = list(islice(images, len(LEVELS)))
            black, white = (cv2.medianBlur(ramp[end], 5).astype(int) for end in (0, -1))
            least = max(_LEAST_CONTRAST, np.percentile(white - black, 99) / 3)
            usable = (white - black > least) & (white < SATURATED - _HEADROOM)
            if usable.sum() >= _LEAST_PIXELS:
                column += [image[usable].sum() for image in ramp]
                if np.mean(ramp[0][usable] == 0) > 0.6:
                    outcome.warnings.append(
                        f"{take.view} reads 0 for {name}'s black, which may hide the darkest "
                        "levels. Raise the camera's black level."
                    )
    if not light[-1].all():
        outcome.problems.append(
            f"No camera sees {name}'s ramps without saturating. Set the exposure so that white "
            "reads about 200, and scan again."
        )
        return None
    return light / light[-1]


def _held_out(drives: Floats, light: Floats) -> Floats:
    """Each inner level's reading, less what the other levels predict, as a share of white."""
    levels = np.unique(drives)
    if len(levels) < _LEAST_LEVELS:
        raise InputError(f"{len(levels)} levels cannot be checked. Measure 9 or more.")
    black, white = light[drives == 0].mean(0), light[drives == 1].mean(0)
    errors = []
    for level in levels[1:-1][:: len(levels) // 64 + 1]:
        left_out = drives == level
        predicted = Response.measured(drives[~left_out], light[~left_out]).light([level])
        errors.append((light[left_out].mean(0) - black) / (white - black) - predicted)
    return np.array(errors)


def _picture(name: str, drives: Floats, light: Floats, response: Response) -> Any:
    figure = new_figure(6, 4.5)
    axes = figure.subplots()
    black, white = light[drives == 0].mean(0), light[drives == 1].mean(0)
    for channel, colour in enumerate("k" if light.shape[1] == 1 else "rgb"):
        axes.plot(response.levels[:, channel], colour, linewidth=1)
        axes.plot(255 * drives, ((light - black) / (white - black))[:, channel], f"{colour}.")
    axes.set(xlabel="level", ylabel="light, as a share of white", title=plain(name))
    return figure
