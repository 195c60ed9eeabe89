"""`freemovr export`."""

from pathlib import Path
from typing import Annotated

import typer

from freemovr_cli.common import JsonOption
from freemovr_cli.plan_options import SubjectOption, key_values
from freemovr_cli.recording_options import RecordingArgument, print_brief


def command(
    folder: RecordingArgument,
    out: Annotated[Path, typer.Argument(help="A new file: .nwb, .braidz, .parquet or .h5.")],
    table: Annotated[
        str | None,
        typer.Option(help="For Parquet: tracks (the default), trials, fidelity or any table."),
    ] = None,
    subject: SubjectOption = None,
    experimenter: Annotated[
        list[str] | None, typer.Option(help='For NWB: "Surname, Given name". Repeatable.')
    ] = None,
    institution: Annotated[str | None, typer.Option(help="For NWB.")] = None,
    lab: Annotated[str | None, typer.Option(help="For NWB.")] = None,
    session_id: Annotated[str | None, typer.Option(help="For NWB: your name for it.")] = None,
    start: Annotated[
        str | None,
        typer.Option(help="For NWB, if the clock has no date: as in 2026-10-31T21:30+01:00."),
    ] = None,
    as_recorded: Annotated[
        bool, typer.Option("--as-recorded", help="For NWB: keep the columns that DANDI objects to.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Write a recording as NWB, Braid's .braidz, Parquet or Flydra's simple .h5."""
    from freemovr_analysis.export import export

    given = {
        "experimenter": experimenter,
        "institution": institution,
        "lab": lab,
        "session_id": session_id,
        "start": start,
    }
    session = {key: value for key, value in given.items() if value}
    facts = key_values("--subject", subject)
    result = export(
        folder, out, table=table, subject=facts, session=session, as_recorded=as_recorded
    )
    print_brief(result, as_json)
