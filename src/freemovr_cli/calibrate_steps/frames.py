"""`freemovr calibrate align`, `water` and `tank`: the cameras' frame, and the water in it."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from freemovr.errors import InputError
from freemovr_cli import camera_step_options as shared
from freemovr_cli.common import JsonOption, RigArgument, finish

CamerasArgument = Annotated[Path, typer.Argument(help="The calibration to start from.")]


def align(
    cameras: CamerasArgument,
    out: shared.OutOption,
    survey: Annotated[Path | None, typer.Option(help="A table of points: name, x, y, z.")] = None,
    seen: Annotated[
        Path | None,
        typer.Option(help="Images, pixels or present places of those points; or traced edges."),
    ] = None,
    centres: Annotated[
        Path | None, typer.Option(help="A table of the cameras' places: camera, x, y, z.")
    ] = None,
    arena: Annotated[
        str | None, typer.Option(help="A rig or a Flydra arena file, whose edges were traced.")
    ] = None,
    max_error_mm: shared.MaxErrorOption = None,
    live: shared.LiveOption = None,
    seconds: shared.SecondsOption = 60.0,
    as_json: JsonOption = False,
) -> None:
    """Set scale, handedness and origin from known points or the arena's edges."""
    from freemovr.rig import find_rig, load_rig
    from freemovr_calibration.converting.cameras import facing_cameras
    from freemovr_calibration.lenses.files import calibrated_size_px
    from freemovr_calibration.placing.align import align_to_points, facing_points
    from freemovr_calibration.placing.arena_fit import align_to_arena
    from freemovr_calibration.placing.landmarks import locate, read_centres
    from freemovr_calibration.placing.outlines import read_flydra_arena
    from freemovr_calibration.placing.survey import read_survey
    from freemovr_calibration.preparing.capture import record_points

    shared.check_cameras_out(out)
    system, limit_m = facing_cameras(cameras), max_error_mm and max_error_mm / 1000
    inputs, warnings = [path for path in (cameras, survey, seen, centres) if path], list[str]()
    if survey and seen and not (arena or centres):
        places = read_survey(survey)
        if live:
            with shared.cameras_to_record(live, seen) as real:
                record_points(real, seen, places)
        found = locate(system, seen, places, survey, warnings)
        system, outcome = align_to_points(facing_points(system, found), found, places, limit_m)
    elif arena and seen and not survey:
        is_flydra = arena.lower().endswith(".xml")
        rig = None if is_flydra else load_rig(arena)
        inputs.append(Path(arena) if is_flydra else find_rig(arena))
        shape = rig.arena if rig else read_flydra_arena(Path(arena))
        planned = {c.name: c.centre_m for c in rig.camera_system} if rig else {}
        sightings = shared.light_sightings(
            seen,
            request="Run the light along every edge of the arena.",
            size_of=partial(calibrated_size_px, system),
            live=live,
            seconds=seconds,
        )
        rough = read_centres(centres, system) if centres else planned
        system, outcome = align_to_arena(system, sightings, shape, rough, limit_m)
    elif centres and not (survey or seen or arena or live):
        found = {camera.name: camera.centre_m for camera in system}
        system, outcome = align_to_points(system, found, read_centres(centres, system), limit_m)
    else:
        raise InputError("Give --survey with --seen, or --arena with --seen, or --centres alone.")
    outcome.inputs += inputs
    outcome.warnings += warnings
    shared.finish_with_cameras(system, outcome, out, as_json)


def water(
    cameras: CamerasArgument,
    out: Annotated[Path, typer.Option(help="The calibration to write: .xml.")],
    source: Annotated[
        Path | None,
        typer.Argument(
            metavar="[INPUT]", help="A light waved under water, as for `wand`. --height needs none."
        ),
    ] = None,
    index: Annotated[
        float, typer.Option(min=1.1, max=2, callback=shared.finite, help="The refractive index.")
    ] = 1.333,
    height: Annotated[
        float | None,
        typer.Option(callback=shared.finite, help="The surface's z in metres, if measured."),
    ] = None,
    threshold: shared.ThresholdOption = None,
    rig: shared.RigOption = None,
    live: shared.LiveOption = None,
    seconds: shared.SecondsOption = 60.0,
    as_json: JsonOption = False,
) -> None:
    """Find the height of the water's surface."""
    from freemovr.formats.cameras import read_cameras
    from freemovr.rig import load_rig
    from freemovr_calibration.lenses.files import calibrated_size_px
    from freemovr_calibration.water.step import HAS_TANK, calibrate_water, set_water

    shared.check_cameras_out(out, (".xml",))
    if (name := live or rig) and load_rig(name).tank:
        raise InputError(HAS_TANK)
    system = read_cameras(cameras)
    if source is None:
        if height is None or live:
            raise InputError("Name a folder for the light's footage, or give --height alone.")
        system, outcome = set_water(system, height, index)
        outcome.inputs.append(cameras)
        shared.finish_with_cameras(system, outcome, out, as_json)
        return
    sightings = shared.light_sightings(
        source,
        request="Move the light slowly under water, deep and out to the sides.",
        size_of=partial(calibrated_size_px, system),
        live=live,
        seconds=seconds,
        rig=rig,
        threshold=threshold,
    )
    system, outcome = calibrate_water(system, sightings, index, height)
    outcome.inputs += [cameras, source]
    shared.finish_with_cameras(system, outcome, out, as_json)


def tank(
    rig: RigArgument,
    source: Annotated[
        Path, typer.Argument(metavar="INPUT", help="A light waved under water, as for `wand`.")
    ],
    without_glass: Annotated[
        bool,
        typer.Option("--without-glass", help="The cameras were calibrated with the tank away."),
    ] = False,
    threshold: shared.ThresholdOption = None,
    live: Annotated[bool, typer.Option("--live", help="First record the input.")] = False,
    seconds: shared.SecondsOption = 60.0,
    as_json: JsonOption = False,
) -> None:
    """Find a glass tank's walls and its surface."""
    from freemovr.rig import load_rig
    from freemovr_calibration.common.rig_change import own_rig_file
    from freemovr_calibration.lenses.files import calibrated_size_px
    from freemovr_calibration.water.tank import calibrate_tank, publish_tank, tank_of

    loaded = load_rig(path := own_rig_file(rig))
    tank_of(loaded)
    if (cameras := loaded.cameras.calibrated).suffix.lower() != ".xml":
        raise InputError(
            f"{cameras}: this step rewrites the rig's cameras, as .xml. Make one with "
            "`calibrate convert`, and name it as `cameras.calibration`."
        )
    shared.spare_recordings(cameras)
    sightings = shared.light_sightings(
        source,
        request="Move the light slowly through all the water, a finger's width from the glass.",
        size_of=partial(calibrated_size_px, loaded.camera_system),
        live=str(path) if live else None,
        seconds=seconds,
        rig=str(path),
        threshold=threshold,
    )
    system, outcome = calibrate_tank(loaded, sightings, without_glass=without_glass)
    outcome.inputs += [cameras, source]
    finish(publish_tank(outcome, path, system), as_json)


STEPS = (align, water, tank)
