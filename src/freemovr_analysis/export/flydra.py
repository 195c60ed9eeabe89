"""Flydra's "simple" HDF5 file, which labs' analysis scripts read: smoothed tracks, one by one."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from freemovr.formats.hdf5_output import hdf5_output
from freemovr_analysis.export.dates import start_date
from freemovr_analysis.series import SeriesStore
from freemovr_analysis.study import Study

_ROW = np.dtype([("obj_id", "u4"), ("framenumber", "i8"), ("x", "f4"), ("y", "f4"), ("z", "f4")])
_START = np.dtype(
    [("obj_id", "u4"), ("first_timestamp_secs", "u8"), ("first_timestamp_nsecs", "u8")]
)


def write_simple_h5(study: Study, path: Path) -> dict[str, Any]:
    start, notes = start_date(study)
    offset_s = start.timestamp() - study.start_s if notes else 0
    columns = ["frame", "x", "y", "z", "timestamp"]
    chunks = ((rows.obj_id, rows[columns].to_numpy(float)) for rows in study.smoothed())
    with SeriesStore(len(columns), chunks) as tracks, hdf5_output(path) as file:
        total = sum(map(tracks.count, tracks.numbers))
        table = file.create_dataset(
            "trajectories", (total,), _ROW, compression="gzip", maxshape=(None,), chunks=(16384,)
        )
        table.attrs["frames_per_second"] = float(study.frame_rate_hz)
        starts, written = np.zeros(len(tracks.numbers), _START), 0
        for place, obj_id in enumerate(tracks.numbers):
            for piece, rows in enumerate(tracks.pieces(obj_id)):
                if not piece:
                    share, seconds = math.modf(rows[0, 4] + offset_s)
                    starts[place] = obj_id, seconds, int(share * 1e9)
                fields = [np.full(len(rows), obj_id), *rows[:, :4].T]
                table[written : written + len(rows)] = np.rec.fromarrays(fields, dtype=_ROW)
                written += len(rows)
        # Scripts pass this to pytz, and a recording knows only its offset, not its zone's name.
        file.create_dataset("trajectory_start_times", data=starts).attrs["timezone"] = "UTC"
        file["experiment_info"] = np.array([(study.identifier,)], [("uuid", "S32")])
    return {"tracks": len(starts), "rows": total, "notes": notes}
