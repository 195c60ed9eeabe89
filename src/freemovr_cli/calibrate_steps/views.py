"""`freemovr calibrate convert` and `show`: a calibration in another format, or as a picture."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from freemovr_cli.common import JsonOption, finish

SourceArgument = Annotated[
    str, typer.Argument(metavar="IN", help="A calibration of any format, a recording or a rig.")
]


def convert(
    source: SourceArgument,
    out: Annotated[
        Path,
        typer.Argument(
            help=".xml (Flydra, Braid), .json (pymvg), .yaml (ROS), a new folder "
            "(MultiCamSelfCal), or .exr (a projector, for the original FreemoVR)."
        ),
    ],
    camera: Annotated[list[str] | None, typer.Option(help="Only this one. Repeatable.")] = None,
    no_water: Annotated[bool, typer.Option("--no-water", help="Leave the water out.")] = False,
    display: Annotated[str | None, typer.Option(help="For .exr: which of the rig's.")] = None,
    units: Annotated[
        Literal["m", "cm", "mm"] | None, typer.Option(help="Of Anipose, OpenCV and DLT files.")
    ] = None,
    size: Annotated[
        str | None,
        typer.Option(help="Of the images, if the file lacks it.", metavar="WIDTHxHEIGHT"),
    ] = None,
    companion: Annotated[
        Path | None,
        typer.Option("--with", help="A DLT's camera profile, or OpenCV's file with R and T."),
    ] = None,
    pixels: Annotated[
        Literal["dltdv8", "dltdv7", "argus", "opencv"] | None,
        typer.Option(help="Where a DLT's points were marked. dltdv7 is also for earlier versions."),
    ] = None,
    lens_model: Annotated[
        Literal["pinhole", "fisheye"] | None,
        typer.Option(help="Of an OpenCV lens with 4 coefficients."),
    ] = None,
    allow_px: Annotated[
        float,
        typer.Option(help="The largest error of our lens model, where it is fitted to another."),
    ] = 1.0,
    as_json: JsonOption = False,
) -> None:
    """Write a calibration in another format."""
    if out.suffix.lower() == ".exr":
        from freemovr_calibration.converting.p2g import export_p2g

        finish(export_p2g(source, out, display), as_json)
    else:
        from freemovr.formats.camera_values import image_size
        from freemovr.formats.foreign_cameras.stated import ImportOptions
        from freemovr_calibration.converting.cameras import convert as convert_cameras
        from freemovr_cli.camera_step_options import spare_recordings

        spare_recordings(out)
        size_px = image_size(size.lower().replace("x", " "), "--size") if size else None
        options = ImportOptions(units, size_px, pixels, lens_model, companion, allow_px)
        finish(convert_cameras(source, out, camera or (), not no_water, options), as_json)


def show(
    source: SourceArgument,
    out: Annotated[Path, typer.Option(help="The picture: .png, .pdf or .svg.")] = Path("rig.png"),
    as_json: JsonOption = False,
) -> None:
    """Draw the cameras in 3D, with their coverage."""
    from freemovr_calibration.checking.show import show as draw
    from freemovr_calibration.common.outcome import check_output

    check_output(out, (".png", ".pdf", ".svg"))
    finish(draw(source, out), as_json)


STEPS = (convert, show)
