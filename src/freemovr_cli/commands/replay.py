"""`freemovr replay`."""

from pathlib import Path
from typing import Annotated

import typer

from freemovr_cli.common import BackendOption, JsonOption, PluginsOption, progress
from freemovr_cli.recording_options import RecordingArgument, TrustOption, print_brief


def command(
    folder: RecordingArgument,
    out: Annotated[Path | None, typer.Option(help="A new folder. DIR/replay by default.")] = None,
    trial: Annotated[int | None, typer.Option(help="Replay this trial.")] = None,
    start_s: Annotated[
        float | None, typer.Option(help="Start this far into the recording, or into the trial.")
    ] = None,
    seconds: Annotated[
        float | None, typer.Option(help="For how long, up to 600. By default 20, or the trial.")
    ] = None,
    fps: Annotated[float, typer.Option(help="Pictures a second in the video.")] = 20.0,
    every_frame: Annotated[
        bool,
        typer.Option("--every-frame", help="Save every projector frame, not only the video's."),
    ] = False,
    follow_head: Annotated[
        bool,
        typer.Option("--follow-head", help="Turn the views, to keep the head's direction central."),
    ] = False,
    camera: Annotated[
        str | None, typer.Option(help="Show this camera's video. By default, one with the animal.")
    ] = None,
    backend: BackendOption = None,
    trust_plugins: TrustOption = False,
    plugins: PluginsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Draw the projectors' frames again, with a video of the intended and delivered views."""
    from freemovr_analysis.replay import write_replay

    with progress("Replaying") as advance:
        result = write_replay(
            folder,
            out,
            trial=trial,
            start_s=start_s,
            seconds=seconds,
            fps=fps,
            every_frame=every_frame,
            follow_head=follow_head,
            camera=camera,
            backend=backend,
            trust_plugins=trust_plugins,
            plugins=plugins or (),
            progress=advance,
        )
    print_brief(result, as_json)
