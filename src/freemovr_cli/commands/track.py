"""`freemovr track`: detections or movies in, a recording with 3D tracks out."""

from pathlib import Path
from typing import Annotated

import typer

from freemovr_cli.common import JsonOption, PluginsOption, print_result, progress, warn


def command(
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT...",
            help="A recording, .braidz, Flydra .h5 or bag; or one movie for each camera, "
            "named after it, or their folder; or RECORDING/video.",
        ),
    ],
    out: Annotated[Path, typer.Option(help="The new recording, such as OUT.braid.")],
    calibration: Annotated[
        Path | None, typer.Option(help="The cameras, in place of the input's or the rig's.")
    ] = None,
    rig: Annotated[
        str | None, typer.Option(help="A rig to take the settings and the calibration from.")
    ] = None,
    preset: Annotated[
        str | None, typer.Option(help="fly, fish or mouse. By default fish in water, else fly.")
    ] = None,
    plane_z: Annotated[
        float | None, typer.Option(help="Track on the level plane at this height, in metres.")
    ] = None,
    water_z: Annotated[
        float | None,
        typer.Option(help="The height of the water's surface, in metres. Adds water if need be."),
    ] = None,
    free_running: Annotated[
        bool, typer.Option("--free-running", help="The cameras did not expose together.")
    ] = False,
    frame_rate: Annotated[
        float | None, typer.Option(help="Frames a second, in place of the input's.")
    ] = None,
    offset: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[CAMERA=]X,Y",
            help="For cropped images: where their top left pixel lies in the calibrated image.",
        ),
    ] = None,
    bit_depth: Annotated[
        int | None,
        typer.Option(min=8, max=16, help="For 16-bit images: how many bits the cameras used."),
    ] = None,
    threshold: Annotated[
        int | None, typer.Option(help="For images: the least contrast, in grey levels.")
    ] = None,
    polarity: Annotated[
        str | None, typer.Option(help="For images: dark, light or either animals.")
    ] = None,
    smooth: Annotated[
        bool, typer.Option("--smooth", help="Also store smoothed tracks, apart from the live ones.")
    ] = False,
    same_frame: Annotated[
        bool,
        typer.Option(
            "--same-frame",
            help="Keep the experiment, however far the calibration moves the tracks.",
        ),
    ] = False,
    plugins: PluginsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Track animals in 3D, with the same causal estimates as a live rig.

    The recording of an experiment keeps its trials and other tables, to be graded again.
    """
    from flydra_tracker.inputs import open_for_tracking
    from flydra_tracker.retracking import retrack
    from freemovr.recording import require_unused

    require_unused(out)
    job = open_for_tracking(
        inputs,
        rig=rig,
        calibration=calibration,
        water_z_m=water_z,
        frame_rate_hz=frame_rate,
        detector={"threshold": threshold, "polarity": polarity},
        tracker={"preset": preset, "plane_z_m": plane_z, "free_running": free_running or None},
        offsets=offset or (),
        bit_depth=bit_depth,
        plugin_paths=plugins or (),
    )
    with progress("Tracking") as advance:
        summary = retrack(job, out, advance, same_frame=same_frame)
    if smooth:
        from flydra_tracker.smoother import smooth_recording

        summary["smoothed_rows"] = smooth_recording(out)
    warn(*summary["warnings"] if as_json else summary.pop("warnings"))
    print_result({"recording": str(out), **summary}, as_json)
