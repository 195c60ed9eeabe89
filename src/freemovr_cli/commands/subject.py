"""`freemovr subject`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from freemovr.errors import InputError
from freemovr_cli.common import JsonOption, print_result
from freemovr_cli.plan_options import key_values


def command(
    folder: Annotated[Path, typer.Argument(help="The subject's record.")],
    facts: Annotated[
        list[str] | None, typer.Argument(metavar="[KEY=TEXT]...", help="Today's, as weight_g=23.4.")
    ] = None,
    new: Annotated[
        bool, typer.Option("--new", help="Start the record, with the facts as its identity.")
    ] = False,
    simulated: Annotated[
        bool, typer.Option("--simulated", help="With --new: only simulations may use it.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Start or show the record of one animal, or add today's weight to it."""
    from freemovr.subjects import SubjectRecord

    if simulated and not new:
        raise InputError("--simulated is for a record that is being started. Add --new.")
    given = key_values("The fact", facts)
    record = (
        SubjectRecord.start(folder, given, simulated=simulated) if new else SubjectRecord(folder)
    )
    if given.keys() - record.identity.keys():
        record.add_day(record.facts(given))
    else:
        record.facts(given)
    days, state = record.days(), record.state()
    if as_json:
        whole = {"identity": record.identity, "simulated": record.simulated}
        print_result({**whole, "days": days, "state": state}, True)
        return
    print_result(record.identity | ({"simulated": "yes"} if record.simulated else {}), False)
    for day in days:
        said = [f"{key} {text}" for key, text in day["facts"].items()]
        print("  ".join([day["time"][:16].replace("T", " "), *said, day["recording"]]).rstrip())
    print(f"state: {json.dumps(state, ensure_ascii=False)}")
