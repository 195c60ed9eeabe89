"""`freemovr calibrate`: the group that holds every calibration step."""

import typer

from freemovr_cli.calibrate_steps import cameras, frames, projectors, rehearsal, repair, views

command = typer.Typer(
    help="Calibrate cameras and projectors, and check them.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

for _module in (cameras, frames, projectors, rehearsal, repair, views):
    for _step in _module.STEPS:
        command.command()(_step)
