"""One table as a Parquet file, with each column's unit and meaning in its metadata."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from freemovr.errors import InputError, suggestion
from freemovr.recording.reader import arrow_type
from freemovr.tables.table import Column
from freemovr.tables.tracking_tables import SMOOTHED
from freemovr.world_state import NO_TRIAL
from freemovr_analysis.export.clocks import OtherClocks
from freemovr_analysis.fidelity import fidelity_columns
from freemovr_analysis.study import Study
from freemovr_analysis.trials import rows_at

_IN_TRIAL = (
    Column("trial", int, "", "the trial that was following this track, or -1"),
    Column("condition", str, "", "that trial's"),
)


def write_parquet(study: Study, path: Path, name: str = "tracks") -> dict[str, Any]:
    """`name` is `tracks`, `fidelity` or one of the recording's tables."""
    chunks: Iterable[pd.DataFrame]
    columns: Sequence[Column]
    if name == "tracks":
        columns, chunks = (*SMOOTHED.columns, *_IN_TRIAL), _tracks(study)
    elif name == "fidelity":
        columns, chunks = fidelity_columns(study.distances_m), study.fidelity()
    elif name == "trials":
        columns, chunks = study.graded_columns(), [study.graded_trials()]
    elif name in study.recording.catalogue:
        columns = study.recording.catalogue[name].columns
        chunks = study.smoothed() if name == SMOOTHED.name else study.recording.chunks(name)
    else:
        known = suggestion(name, ["tracks", "fidelity", *study.recording.catalogue])
        raise InputError(f"--table: there is no table {name!r}. {known}")
    clocks = OtherClocks(study.recording)
    fields = [
        pa.field(c.name, arrow_type(c.kind), metadata={"unit": c.unit, "meaning": c.meaning})
        for c in (*columns, *clocks.columns(columns))
    ]
    schema, rows = pa.schema(fields, {"freemovr": json.dumps(study.recording.manifest)}), 0
    with parquet.ParquetWriter(path, schema, compression="zstd") as writer:
        for chunk in chunks:
            timed = clocks.added(chunk, columns)
            writer.write_table(pa.Table.from_pandas(timed, schema, preserve_index=False))
            rows += len(chunk)
    return {"table": name, "rows": rows, "notes": clocks.notes}


def _tracks(study: Study) -> Iterator[pd.DataFrame]:
    trials = study.trials
    stretches = [s for _, trial in trials.iterrows() for s in study.showings.tracks_of(trial)]
    followed = pd.DataFrame(stretches, columns=["obj_id", "start_s", "end_s"])
    numbers, names = np.append(trials.trial, NO_TRIAL), np.append(trials.condition, "")
    for rows in study.smoothed():
        times_s = rows.timestamp.to_numpy()
        focal_ids = np.append(followed.obj_id, -1)[rows_at(followed, times_s)]
        places = np.where(focal_ids == rows.obj_id, rows_at(trials, times_s), -1)
        yield rows.assign(trial=numbers[places], condition=names[places])
