"""`freemovr flash`."""

import sys
from functools import partial
from typing import Annotated

import typer

from freemovr_cli.common import JsonOption, print_result


def command(
    port: Annotated[str, typer.Argument(help="The board's serial port, such as /dev/ttyACM0.")],
    force: Annotated[
        bool, typer.Option("--force", help="Do not look first whether it is a trigger box.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Make an Arduino Uno or Nano an I/O board. This replaces the sketch that it has."""
    from freemovr_experiment.board.flashing import flash

    print_result(flash(port, force=force, say=partial(print, file=sys.stderr))._asdict(), as_json)
