"""`freemovr align`."""

from pathlib import Path
from typing import Annotated

import typer

from freemovr_cli.common import JsonOption
from freemovr_cli.recording_options import RecordingArgument, print_brief


def command(
    folder: RecordingArgument,
    times: Annotated[
        Path, typer.Argument(help="When the other system saw the pulses: text, CSV, .npy or .mat.")
    ],
    rate_hz: Annotated[
        float | None,
        typer.Option(help="The times are sample or frame numbers at this rate; 1000 for ms."),
    ] = None,
    column: Annotated[
        str | None, typer.Option(help="Which column, variable or Open Ephys line, of several.")
    ] = None,
    name: Annotated[str, typer.Option(help="Names the other system, to keep several.")] = "other",
    as_json: JsonOption = False,
) -> None:
    """Map another system's clock to the rig's: other = offset_s + rate × ours."""
    from freemovr_analysis.alignment.aligning import align

    result = align(folder, times, rate_hz=rate_hz, column=column, name=name)
    # Ours may be Unix time, and then the last digit of the rate is worth a microsecond.
    exact = {} if as_json else {key: repr(result[key]) for key in ("offset_s", "rate")}
    print_brief(result | exact, as_json)
