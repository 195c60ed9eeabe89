"""The `freemovr` command. Sub-commands import their libraries late, so that it starts at once."""

import errno
import gc
import os
import sys
from importlib import import_module
from io import TextIOWrapper
from pkgutil import iter_modules

import typer

from freemovr.errors import FreemoVRError
from freemovr_cli import commands
from freemovr_cli.common import announce_damage

app = typer.Typer(
    help="Virtual reality for freely moving animals.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def _group() -> None:
    pass


def command_names() -> list[str]:
    return [module.name for module in iter_modules(commands.__path__)]


def register(names: list[str]) -> None:
    for name in names:
        command = import_module(f"{commands.__name__}.{name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)


def main() -> None:
    # Imports make many objects and no garbage. Searching them, also on exit, takes a tenth of a
    # short command.
    gc.set_threshold(50_000)
    if isinstance(sys.stdout, TextIOWrapper):  # a user's text, on a terminal that lacks its letters
        sys.stdout.reconfigure(errors="backslashreplace")
    names = command_names()
    register([name for name in sys.argv[1:2] if name in names] or names)
    announce_damage()
    try:
        app()
    except FreemoVRError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
    except OSError as error:  # any library may write a temporary file
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        problem = f"{error.filename or 'A file'} could not be written ({os.strerror(error.errno)})"
        sys.exit(f"Error: {problem}. Free space where the results go, and in TMPDIR.")
    finally:
        gc.freeze()
