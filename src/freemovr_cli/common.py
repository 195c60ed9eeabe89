"""Options, output and the live cameras that the sub-commands share."""

import json
import sys
import warnings as python_warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from freemovr.errors import DamageWarning

if TYPE_CHECKING:
    from freemovr.rig import Rig
    from freemovr_calibration.common.live import RigCameras

RigArgument = Annotated[str, typer.Argument(help="A rig file, or the name of a built-in rig.")]
BackendOption = Annotated[
    Literal["gl", "cuda"] | None,
    typer.Option(help="What does the warp and places dots. By default, the rig's."),
]
ComputerOption = Annotated[
    str | None, typer.Option(help="This computer's name in the rig file, unless the main one.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
PluginsOption = Annotated[
    list[Path] | None,
    typer.Option("--plugins", help="A file or folder of your own plugins. Repeatable."),
]
_announced: set[str] = set()


def print_result(result: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        text = json.dumps(result, default=str)
        print(json.dumps(json.loads(text, parse_constant=lambda _: None)))  # JSON has no NaN
    else:
        for key, value in result.items():
            print(f"{key}: {value:.4g}" if isinstance(value, float) else f"{key}: {value}")


def warn(*warnings: str, label: str = "Warning") -> None:
    for warning in warnings:
        if warning not in _announced:
            print(f"{label}: {warning}", file=sys.stderr)


def announce_damage() -> None:
    """From now on, damage to a recording is printed as it is found, once, whatever the command."""
    usual = python_warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
        if not issubclass(category, DamageWarning):
            return usual(message, category, *place, **more)
        warn(str(message))
        return _announced.add(str(message))

    python_warnings.showwarning = show  # type: ignore[assignment]


@contextmanager
def progress(label: str) -> Iterator[Callable[[float], None]]:
    """Yields a function to call with the share done, from 0 to 1. Only a terminal shows a bar."""
    if not sys.stderr.isatty():
        yield lambda share: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(label, total=1)
        yield lambda share: bar.update(task, completed=share)


@contextmanager
def live_cameras(rig: "Rig") -> Iterator["RigCameras"]:
    """The rig's real cameras, be they devices or ROS topics."""
    from freemovr_calibration.common.live import RigCameras
    from freemovr_rig.topic_cameras import topic_cameras

    with topic_cameras() as open_ros, closing(RigCameras(rig, open_ros)) as cameras:
        yield cameras


def finish(result: Mapping[str, Any], as_json: bool) -> None:
    """Prints what `publish` returned. A failed verdict ends the command with status 1."""
    from freemovr_calibration.common.outcome import as_table, as_text

    if as_json:
        print_result(result, True)
    for key, value in () if as_json else result.items():
        if rows := as_table(key, value):
            widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
            for row in rows:
                print("  ".join(map(str.ljust, row, widths)).rstrip())
        elif key not in ("problems", "warnings"):
            print(f"{key}: {as_text(value)}")
    warn(*result.get("warnings", ()))
    for problem in result.get("problems", ()):
        print(f"Error: {problem}", file=sys.stderr)
    if result.get("verdict") == "fail":
        raise typer.Exit(1)
