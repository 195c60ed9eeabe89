"""Options and plumbing that the camera steps of `freemovr calibrate` share."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import freemovr
from freemovr.errors import InputError
from freemovr_cli.common import finish, live_cameras, progress

if TYPE_CHECKING:
    from freemovr_calibration.common.live import RigCameras
    from freemovr_calibration.common.outcome import Outcome
    from freemovr_calibration.wand.sightings import Sightings

DEFAULT_BOARD = "charuco:9x6:25mm"


def finite(value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise typer.BadParameter("give a finite number.")
    return value


OutOption = Annotated[Path, typer.Option(help="The calibration to write: .xml or .json.")]
BoardOption = Annotated[
    str, typer.Option(help="checker or charuco, its inner corners, and a square's side.")
]
IntrinsicsOption = Annotated[
    list[Path] | None,
    typer.Option(help="Lenses: any calibration, or a folder of camera_info files. Repeatable."),
]
LiveOption = Annotated[
    str | None,
    typer.Option(metavar="RIG", help="First record the input, a new folder, from this rig."),
]
RigOption = Annotated[str | None, typer.Option(help="A rig whose detector masks to use.")]
SecondsOption = Annotated[
    float, typer.Option(min=0.1, max=3600, callback=finite, help="With --live: how long to record.")
]
ThresholdOption = Annotated[
    int | None, typer.Option(min=1, max=254, help="For images: the least contrast, in grey levels.")
]
MaxErrorOption = Annotated[
    float | None,
    typer.Option(min=1e-3, callback=finite, help="The held-out error above which it fails."),
]


def cameras_to_record(rig: str, folder: Path) -> AbstractContextManager["RigCameras"]:
    """Those of the rig that --live names. The folder is the step's input, and must be new."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(
            f"{folder} exists already, and is left as it is. Name a new folder to record into, "
            "or leave out --live to solve from this one."
        )
    return live_cameras(freemovr.load_rig(rig))


def light_sightings(
    source: Path,
    *,
    request: str,
    size_of: Callable[[str], tuple[int, int] | None],
    live: str | None,
    seconds: float,
    rig: str | None = None,
    threshold: int | None = None,
    animals: bool = False,
    leave_out: Sequence[str] = (),
) -> "Sightings":
    """The blobs in `source`, recorded there first if a `live` rig is named."""
    from freemovr_calibration.preparing.capture import record_wand
    from freemovr_calibration.wand.reading import read_sightings
    from freemovr_calibration.wand.sightings import LIGHT

    chosen = freemovr.load_rig(name) if (name := live or rig) else None
    detector = LIGHT.changed(masks=chosen.detector.masks) if chosen else LIGHT
    if animals:
        detector = (
            chosen.detector.changed(finder=None, cameras={})
            if chosen
            else LIGHT.changed(polarity="either")
        )
    if threshold:
        detector = detector.changed(threshold=threshold)
    if live:
        with cameras_to_record(live, source) as cameras, progress("Recording") as advance:
            record_wand(cameras, source, detector, seconds, request, advance)
    with progress("Reading") as advance:
        return read_sightings(
            source, detector, size_of=size_of, leave_out=leave_out, progress=advance
        )


def check_cameras_out(out: Path, suffixes: Sequence[str] = (".xml", ".json")) -> None:
    from freemovr_calibration.common.outcome import check_output

    check_output(out, suffixes)
    spare_recordings(out)


def spare_recordings(out: Path) -> None:
    from freemovr.formats.kinds import Kind, kind_of

    if out.is_file() and kind_of(out.absolute().parent) is Kind.BRAID:
        raise InputError(f"{out} is part of a recording, and stays as it is. Choose another.")


def finish_with_cameras(
    system: "freemovr.CameraSystem | None", outcome: "Outcome", out: Path, as_json: bool
) -> None:
    from freemovr.formats.cameras import write_cameras
    from freemovr_calibration.common.outcome import publish, tagged

    if system is None:  # the report must not displace that of a good file
        finish(publish(outcome, tagged(out, "rejected"), None), as_json)
    else:
        finish(publish(outcome, out, partial(write_cameras, system)), as_json)
