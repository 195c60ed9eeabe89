"""Reads the 3D tracks that Braid, Flydra or we have saved."""

from pathlib import Path

import numpy as np
import pandas as pd

from freemovr.arrays import Floats
from freemovr.errors import InputError
from freemovr.formats.braid import BraidArchive
from freemovr.formats.flydra_h5 import FlydraFile
from freemovr.formats.kinds import Kind, kind_of
from freemovr.tables.braid_tables import ESTIMATES, estimate_rows

_COLUMNS = ESTIMATES.column_names
_REQUIRED = ("obj_id", "frame", "x", "y", "z")


def read_tracks(path: str | Path) -> pd.DataFrame:
    """The columns of `kalman_estimates`, by frame and then animal, with NaN for what is unknown.

    Takes a recording, `.braid`, `.braidz`, Flydra `.h5`, or a bag of Flydra's super packets.
    """
    path = Path(path)
    kind = kind_of(path)
    if kind is Kind.BRAID:
        table = _frame(list(BraidArchive(path).numbers(ESTIMATES.name, _COLUMNS, _REQUIRED)))
    elif kind is Kind.FLYDRA:
        file = FlydraFile(path)
        table = _from_export(file) if file.has("trajectories") else _from_flydra(file)
    elif kind is Kind.BAG:
        from freemovr.formats.bags import Bag

        rows = [row for tracks in Bag(path).tracks() for row in estimate_rows(tracks)]
        table = _frame([np.array(rows, float).reshape(-1, len(_COLUMNS))])
    else:
        raise InputError(f"{path}: it holds no tracks. Give a recording, .braidz, .h5 or bag.")
    if not np.isfinite(table[["obj_id", "frame"]]).all(axis=None):
        raise InputError(f"{path}: a track's row lacks its obj_id or frame. Restore the file.")
    table = table.astype({"obj_id": int, "frame": int})
    return table.sort_values(["frame", "obj_id"], ignore_index=True)


def _frame(blocks: list[Floats]) -> pd.DataFrame:
    return pd.DataFrame(np.concatenate([np.empty((0, len(_COLUMNS))), *blocks]), columns=_COLUMNS)


def _from_flydra(file: FlydraFile) -> pd.DataFrame:
    table = _frame(list(file.numbers(ESTIMATES.name, _COLUMNS, _REQUIRED)))
    # Flydra stamps an estimate with the time of computing it; the exposure's is with the 2D data.
    times_s: dict[float, float] = {}
    if file.has("data2d_distorted"):
        for block in file.numbers("data2d_distorted", ("frame", "timestamp"), ("frame",)):
            times_s.update(block[np.isin(block[:, 0], table["frame"])].tolist())
    return table.assign(timestamp=table["frame"].map(times_s).astype(float))


def _from_export(file: FlydraFile) -> pd.DataFrame:
    """Flydra's `.simple_flydra.h5`, which has positions and each track's first time."""
    columns = ["framenumber" if name == "frame" else name for name in _COLUMNS]
    table = _frame(list(file.numbers("trajectories", columns, ("obj_id", "framenumber", "x"))))
    rate_hz = file.frame_rate_hz()
    if rate_hz and file.has("trajectory_start_times"):
        names = ("obj_id", "first_timestamp_secs", "first_timestamp_nsecs")
        starts_s = {
            obj_id: whole + nanoseconds / 1e9
            for block in file.numbers("trajectory_start_times", names, names)
            for obj_id, whole, nanoseconds in block.tolist()
        }
        age = table["frame"] - table.groupby("obj_id")["frame"].transform("min")
        table["timestamp"] = table["obj_id"].map(starts_s) + age / rate_hz
    return table
