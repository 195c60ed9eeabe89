"""`freemovr calibrate repair`: corrects a rig from the animals' tracks in a recording of it."""

from pathlib import Path
from typing import Annotated

import typer

from freemovr_cli.common import JsonOption, finish, progress


def repair(
    rig: Annotated[str, typer.Argument(help="The rig file, which is changed.")],
    recording: Annotated[Path, typer.Argument(help="Its latest run.")],
    as_json: JsonOption = False,
) -> None:
    """Correct for a bumped camera or a changed water level, from a recording."""
    from freemovr_calibration.checking.repair import repair_rig

    with progress("Reading") as advance:
        result = repair_rig(rig, recording, advance)
    finish(result, as_json)


STEPS = (repair,)
