"""The steps of `freemovr calibrate`. Each module here adds its own with `register(app)`."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import typer

from freemovr_cli.common import print_result

if TYPE_CHECKING:
    from freemovr.rig import Rig
    from freemovr_calibration.common.live import LiveCameras


@contextmanager
def live_cameras(rig: "Rig") -> Iterator["LiveCameras"]:
    """The rig's real cameras, be they devices or ROS topics."""
    from freemovr_calibration.common.live import RigCameras
    from freemovr_rig.topic_cameras import topic_cameras

    with topic_cameras() as open_ros, RigCameras(rig, open_ros) as cameras:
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
    for warning in result.get("warnings", ()):
        print(f"Warning: {warning}", file=sys.stderr)
    for problem in result.get("problems", ()):
        print(f"Error: {problem}", file=sys.stderr)
    if result.get("verdict") == "fail":
        raise typer.Exit(1)
