"""`freemovr calibrate pattern`, `intrinsics`, `wand` and `tags`: lenses and cameras."""

import re
from pathlib import Path
from typing import Annotated

import typer

from freemovr.errors import InputError
from freemovr_cli import camera_step_options as shared
from freemovr_cli.common import JsonOption, finish, progress


def pattern(
    out: Annotated[Path, typer.Option(help="The page to write: .pdf or .png.")],
    board: shared.BoardOption = shared.DEFAULT_BOARD,
    tags: Annotated[str | None, typer.Option(help="AprilTags instead, such as 0-11.")] = None,
    tag_mm: Annotated[
        float,
        typer.Option(min=5, max=500, callback=shared.finite, help="A tag's black square's side."),
    ] = 55.0,
    paper: Annotated[
        str | None, typer.Option(help="a4, letter, or a3 to a0. By default the smallest that fits.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Make a board, or AprilTags, to print."""
    from freemovr_calibration.common.outcome import check_output
    from freemovr_calibration.lenses.boards import Board
    from freemovr_calibration.preparing.pattern import board_page, tag_pages

    check_output(out, (".pdf", ".png"))
    chosen = Board.parse(board)
    pages = tag_pages(tags, tag_mm, paper) if tags else board_page(chosen, paper)
    pages.save(out)
    result = {"file": str(out), "paper": pages.paper, "pages": len(pages.pages)}
    finish(result | {"warnings": [] if tags else chosen.warnings}, as_json)


def intrinsics(
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT...",
            help="A folder with a subfolder or a movie for each camera; or images such as "
            "left01.jpg.",
        ),
    ],
    out: Annotated[Path, typer.Option(help="The lenses: .xml, .json, or .yaml for one camera.")],
    board: shared.BoardOption = shared.DEFAULT_BOARD,
    camera: Annotated[
        str | None, typer.Option(help="The one camera that all the images are of, or to record.")
    ] = None,
    live: shared.LiveOption = None,
    views: Annotated[int, typer.Option(min=5, max=60, help="With --live: views a camera.")] = 20,
    as_json: JsonOption = False,
) -> None:
    """Calibrate lenses from views of a board."""
    from freemovr_calibration.common.stills import sources_by_camera
    from freemovr_calibration.converting.cameras import CAMERA_SUFFIXES
    from freemovr_calibration.lenses.boards import Board
    from freemovr_calibration.lenses.step import calibrate_lenses
    from freemovr_calibration.preparing.capture import record_boards

    shared.check_cameras_out(out, CAMERA_SUFFIXES)
    chosen = Board.parse(board)
    if live:
        with shared.cameras_to_record(live, inputs[0]) as cameras:
            names = [camera] if camera else cameras.names
            record_boards(cameras, inputs[0], chosen, names, views)
    sources = sources_by_camera(inputs, numbered=True)
    if camera:
        sources = {camera: sources.get(camera) or [f for files in sources.values() for f in files]}
    if len(sources) > 1 and out.suffix.lower() in (".yaml", ".yml"):
        raise InputError(
            f"--out {out} holds one camera, but the images are of {', '.join(sources)}. "
            "Write .xml, or give --camera."
        )
    with progress("Finding boards") as advance:
        system, outcome = calibrate_lenses(sources, chosen, advance)
    shared.finish_with_cameras(system, outcome, out, as_json)


def wand(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="INPUT",
            help="A recording, .braidz, Flydra .h5, bag, MultiCamSelfCal folder, or a folder with "
            "a movie or a subfolder of images for each camera.",
        ),
    ],
    out: shared.OutOption,
    intrinsics: shared.IntrinsicsOption = None,
    keep_lenses: Annotated[
        bool, typer.Option("--keep-lenses", help="Do not refine the given lenses.")
    ] = False,
    start: Annotated[
        Path | None,
        typer.Option(help="A calibration or a rig to refine. Its frame, water and tank are kept."),
    ] = None,
    animals: Annotated[
        bool,
        typer.Option("--animals", help="The input is of animals: refine its own, or --start."),
    ] = False,
    leave_out: Annotated[list[str] | None, typer.Option(help="A camera. Repeatable.")] = None,
    size: Annotated[
        str | None, typer.Option(help="Such as 1280x1024, for a recording that does not say.")
    ] = None,
    max_error_px: shared.MaxErrorOption = None,
    threshold: shared.ThresholdOption = None,
    rig: shared.RigOption = None,
    live: shared.LiveOption = None,
    seconds: shared.SecondsOption = 60.0,
    as_json: JsonOption = False,
) -> None:
    """Place cameras from a waved light, or refine them from animals."""
    from freemovr.formats.camera_values import image_size
    from freemovr.formats.cameras import read_cameras
    from freemovr.rig import load_rig
    from freemovr_calibration.converting.cameras import cameras_in
    from freemovr_calibration.lenses.files import Lenses, calibrated_size_px
    from freemovr_calibration.wand.step import WandOptions, calibrate_wand

    shared.check_cameras_out(out)
    lenses = Lenses(intrinsics or ())
    given_px = image_size(re.sub(r"[x×,]", " ", size.lower()), "--size") if size else None
    try:
        earlier = cameras_in(start) if start else read_cameras(source) if animals else None
    except InputError as error:
        raise error if start else InputError(f"--animals needs --start here. {error}") from None
    has_tank = (name := live or rig) and load_rig(name).tank
    if earlier and not earlier.water and has_tank:
        raise InputError(
            f"{start or source} holds the cameras without their `tank`. Give the rig file as "
            "--start. For an empty tank, leave out --start."
        )
    sightings = shared.light_sightings(
        source,
        request="Let the animals move." if animals else "Wave the light through the whole volume.",
        size_of=lambda name: given_px or lenses.size_px(name) or calibrated_size_px(earlier, name),
        live=live,
        seconds=seconds,
        rig=rig,
        threshold=threshold,
        animals=animals,
        leave_out=leave_out or (),
    )
    priors = lenses.priors(sightings.names, sightings.sizes_px)
    options = WandOptions(priors, earlier, animals, keep_lenses, max_error_px)
    with progress("Solving") as advance:
        system, outcome = calibrate_wand(sightings, options, advance)
    outcome.inputs += [source, *lenses.paths, *([start] if start else [])]
    outcome.warnings += lenses.warnings
    shared.finish_with_cameras(system, outcome, out, as_json)


def tags(
    survey: Annotated[Path, typer.Argument(help="A table of the tags' centres: id, x, y, z.")],
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT...",
            help="Images or movies named after their cameras, Braid's CSVs, or their folder.",
        ),
    ],
    out: shared.OutOption,
    intrinsics: shared.IntrinsicsOption = None,
    max_error_px: shared.MaxErrorOption = None,
    live: shared.LiveOption = None,
    as_json: JsonOption = False,
) -> None:
    """Place cameras from surveyed AprilTags."""
    from freemovr_calibration.lenses.files import Lenses
    from freemovr_calibration.placing.survey import read_survey
    from freemovr_calibration.placing.tag_finder import read_tag_views
    from freemovr_calibration.placing.tags import calibrate_from_tags
    from freemovr_calibration.preparing.capture import record_still

    shared.check_cameras_out(out)
    places, lenses = read_survey(survey), Lenses(intrinsics or ())
    if live:
        with shared.cameras_to_record(live, inputs[0]) as cameras:
            record_still(cameras, inputs[0], "Light the tags, and step out of view.")
    views = read_tag_views(inputs, lenses.lens, ignore=survey)
    priors = lenses.priors(list(views), [view.size_px for view in views.values()])
    system, outcome = calibrate_from_tags(places, views, priors, max_error_px)
    outcome.inputs += [survey, *inputs, *lenses.paths]
    outcome.warnings += lenses.warnings
    shared.finish_with_cameras(system, outcome, out, as_json)


STEPS = (pattern, intrinsics, wand, tags)
