"""What `report`, `replay` and `export` share."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from freemovr_cli.common import print_result, warn

RecordingArgument = Annotated[Path, typer.Argument(metavar="DIR", help="A recording's folder.")]
TrustOption = Annotated[
    bool,
    typer.Option("--trust-plugins", help="Run the plugin source that the recording holds."),
]


def print_brief(result: Mapping[str, Any], as_json: bool) -> None:
    """Without --json, the single figures, and then whatever needs attention."""
    if as_json:
        print_result(result, True)
        return
    single = {k: v for k, v in result.items() if not isinstance(v, list | dict) and v == v}
    print_result(single, False)
    for key, label in (("notes", "Note"), ("alerts", "Warning")):
        warn(*result.get(key, ()), label=label)
