"""`freemovr report`."""

from pathlib import Path
from typing import Annotated

import typer

from freemovr_cli.common import JsonOption, PluginsOption, progress
from freemovr_cli.recording_options import RecordingArgument, TrustOption, print_brief


def command(
    folder: RecordingArgument,
    out: Annotated[
        Path | None, typer.Option(help="The page to write. DIR/report.html by default.")
    ] = None,
    distances_m: Annotated[
        list[float] | None,
        typer.Option(
            "--distance-m",
            help="Give angular errors for objects this far from the eye. Repeatable. "
            "0.1, 1 and inf by default.",
        ),
    ] = None,
    trust_plugins: TrustOption = False,
    plugins: PluginsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write one page about a recording: results, and how faithfully they were obtained."""
    from freemovr_analysis import write_report
    from freemovr_analysis.recorded_run import DISTANCES_M

    # Once it has freed a block this large, glibc keeps smaller ones for reuse. Otherwise the
    # kernel clears fresh pages for every piece of every table.
    bytes(30 * 2**20)
    with progress("Reporting") as advance:
        result = write_report(
            folder,
            out=out,
            trust_plugins=trust_plugins,
            plugins=plugins or (),
            distances_m=distances_m or DISTANCES_M,
            progress=advance,
        )
    print_brief(result, as_json)
