"""Every table that a recording can hold, by name, and how a plugin's own are described."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from freemovr.errors import InputError
from freemovr.recording import assets
from freemovr.tables import (
    braid_tables,
    device_tables,
    link_tables,
    loop_tables,
    tracking_tables,
    trial_tables,
    truth_tables,
    video_tables,
    virtual_tables,
)
from freemovr.tables.table import Column, Table

TABLES: dict[str, Table] = {
    table.name: table
    for module in (
        *(braid_tables, tracking_tables, loop_tables, trial_tables),
        *(device_tables, video_tables, virtual_tables, link_tables, truth_tables, assets),
    )
    for table in vars(module).values()
    if isinstance(table, Table)
}
_RESERVED = (
    *("trials", "trial_starts", "measures", "trial_values", "outputs", "disturbances", "events"),
    *("world_states", "frames", "assets", "kalman_estimates", "smoothed_estimates", "orientations"),
    *("data2d_distorted", "data_association", "tracker_timing", "cam_info", "textlog", "truth"),
    *("true_screen", "tracks", "fidelity"),  # the last two are `freemovr export --table`'s
)
"""Names that no plugin could ever use. The list cannot grow: some plugin has any other name."""
_OUR_PREFIX = "freemovr_"
_KINDS = {kind.__name__: kind for kind in (int, float, bool, str)}


def describe_table(table: Table) -> dict[str, Any]:
    """A plugin's own table, as JSON values."""
    _check_own(table)
    columns = [column._asdict() | {"kind": column.kind.__name__} for column in table.columns]
    return {"file": table.file, "meaning": table.meaning, "columns": columns}


def own_tables(manifest: Mapping[str, Any], path: Path) -> dict[str, Table]:
    """Those that a manifest, read from `path`, describes."""
    try:
        return {table.name: table for table in map(_described, manifest.get("tables", ()))}
    except InputError as error:
        raise InputError(f"{path}: `tables` is damaged. Restore the file. ({error})") from None
    except TypeError:
        raise InputError(f"{path}: `tables` is damaged. Restore the file.") from None


def catalogue_with(own: Mapping[str, Table]) -> dict[str, Table]:
    """A plugin's table keeps its name. Ours of that name is then `freemovr_NAME`."""
    ours = {_OUR_PREFIX * (name in own) + name: stored(t, own) for name, t in TABLES.items()}
    return ours | dict(own)


def stored(table: Table, own: Mapping[str, Table]) -> Table:
    """The table with the file that it has in a recording of which those are the plugins' tables.

    A plugin's gives up a file name that we use, unless the recording is from before we did.
    """
    ours, theirs = TABLES.get(table.name), own.get(table.name)
    if ours is None or table.file != ours.file or table.name in _RESERVED:
        return table
    theirs_came_first = theirs is not None and theirs.file == ours.file
    if table == ours:
        return replace(table, file=_OUR_PREFIX + table.file) if theirs_came_first else table
    return table if theirs_came_first else replace(table, file=table.file.replace(".", ".own.", 1))


def table_key(table: Table) -> str:
    """Names a table to another process, which need not know the plugin that made it."""
    return table.name if TABLES.get(table.name) == table else json.dumps(describe_table(table))


@lru_cache(256)
def table_for(key: str) -> Table:
    try:
        return TABLES.get(key) or _described(json.loads(key))
    except ValueError:
        raise InputError(f"There is no table {key!r:.80}. Run one version of FreemoVR.") from None


def _described(entry: Any) -> Table:
    try:
        columns = (Column(**each | {"kind": _KINDS[each["kind"]]}) for each in entry["columns"])
        table = Table(entry["file"], entry["meaning"], tuple(columns))
        _check_own(table)
    except (KeyError, TypeError):
        raise InputError(f"{entry!r:.80} does not describe a table.") from None
    return table


def _check_own(table: Table) -> None:
    names = table.column_names
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,99}(\.own)?\.csv(\.gz)?", table.file):
        problem = "Name it with a-z, 0-9 and _, and end it with .csv or .csv.gz"
    elif table.name in _RESERVED:
        problem = "FreemoVR has a table of that name. Choose another"
    elif not names or len(set(names)) < len(names):
        problem = "Give it at least one column, and each column a name of its own"
    elif not all(re.fullmatch(r'[^,"\r\n]+', name) for name in names):
        problem = "Leave commas, quotes and line breaks out of its columns' names"
    elif any(column.kind not in _KINDS.values() for column in table.columns):
        problem = "Give each column the kind int, float, bool or str"
    else:
        return
    raise InputError(f"The table {table.file!r} cannot be recorded. {problem}.")
