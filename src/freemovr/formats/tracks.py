"""Reads the 3D tracks that Braid, Flydra or we have saved."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from freemovr.errors import DamageWarning, InputError
from freemovr.formats.tracker_files import (
    no_tracks,
    open_tracker_file,
)


def read_tracks(path: str | Path) -> pd.DataFrame:
    """The columns of `kalman_estimates`, by frame and then animal, with NaN for what is unknown.

    Takes a recording, `.braid`, `.braidz`, Flydra `.h5`, or a bag of Flydra's super packets.
    """
    path = Path(path)
    if (file := open_tracker_file(path)) is None:
        raise no_tracks(path)
    table = file.estimates()
    for note in file.notes:
        warnings.warn(note, DamageWarning, stacklevel=2)
    if not np.isfinite(table[["obj_id", "frame"]]).all(axis=None):
        raise InputError(f"{path}: a track's row lacks its obj_id or frame. Restore the file.")
    table = table.astype({"obj_id": int, "frame": int})
    return table.sort_values(["frame", "obj_id"], ignore_index=True)
