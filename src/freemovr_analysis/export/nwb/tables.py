"""Copies every table of the recording, a plugin's too, unless it is listed here."""

import itertools
import json
from collections.abc import Iterable, Iterator

import pandas as pd
from hdmf.common import DynamicTable

from freemovr.recording.catalogue import TABLES
from freemovr.tables.table import Column, Table
from freemovr.tables.tracking_tables import SMOOTHED
from freemovr_analysis.export.clocks import ALL_MOMENTS
from freemovr_analysis.export.nwb.columns import is_json, label, table_parts, unpacked
from freemovr_analysis.export.nwb.draft import Draft, free_name
from freemovr_analysis.export.smoothing import tracks_are

_RAW = "raw 2D detections, which only tracking again needs"
LEFT_OUT = {
    **dict.fromkeys(("data2d_distorted", "shapes", "keypoints_2d", "data_association"), _RAW),
    **dict.fromkeys(("cam_info", "textlog"), "Braid's own bookkeeping"),
}
AS_INTERVALS = {
    **dict.fromkeys(("trials", "trial_starts", "measures"), "intervals/trials"),
    "disturbances": "intervals/invalid_times",
}
_PAIR = (
    Column("row", int, "", "the id of the row that it belongs to"),
    Column("key", str, "", "its name, with dots between the levels"),
    Column("value", str, "", "a number, text or list, as JSON"),
)


def add_tables(draft: Draft) -> tuple[dict[str, str], dict[str, str]]:
    """Returns where each table went, and why the others did not."""
    recording, held, left_out = draft.study.recording, dict[str, str](), dict[str, str]()
    ours_by_content = {(t.meaning, t.columns): t for t in TABLES.values()}
    present = set(recording.tables) - {SMOOTHED.name}
    if tracks_are(draft.study) == "smoothed":  # those of a killed recording are kept elsewhere
        present.add(SMOOTHED.name)
    for name, table in recording.catalogue.items():
        ours = ours_by_content.get((table.meaning, table.columns))  # a plugin may take our name
        if name not in present:
            continue
        if ours and ours.name in LEFT_OUT:
            left_out[name] = LEFT_OUT[ours.name]
        elif ours and ours.name in AS_INTERVALS:
            held[name] = AS_INTERVALS[ours.name]
        elif _add_table(draft, name, ours):
            held[name] = f"acquisition/{name}"
    known = {table.file for table in recording.catalogue.values()}
    for path in sorted([*recording.folder.glob("*.csv"), *recording.folder.glob("*.csv.gz")]):
        if path.name not in known:
            left_out[path.name] = "not described by the manifest or by this version"
    if reasons := dict.fromkeys(left_out.values()):
        lists = (f"{', '.join(n for n in left_out if left_out[n] == r)} ({r})" for r in reasons)
        draft.notes.append(f"Left out, and kept in the recording: {'; '.join(lists)}.")
    return held, left_out


def _add_table(draft: Draft, name: str, ours: Table | None) -> bool:
    """Returns whether it has rows. For DANDI, each of our JSON columns becomes a table."""
    table = draft.study.recording.catalogue[name]
    packed = [c.name for c in table.columns if draft.dandi and ours and is_json(c)]
    plain = [c for c in _columns(draft, table) if c.name not in packed]
    chunks = (rows.drop(columns=packed) for rows in _rows(draft, name, ours))
    meaning = table.meaning or name
    for column in packed:
        pairs = _pairs(rows[column] for rows in _rows(draft, name, ours))
        about = f"The column {column} of {name}, with a row for each value."
        if parts := table_parts(draft, about, _PAIR, pairs):
            taken = {*draft.file.acquisition, *draft.study.recording.catalogue}
            own_name = free_name(f"{name}_{column}", taken)
            draft.file.add_acquisition(DynamicTable(name=own_name, **parts))
            meaning += f" Its {column}: see {own_name}."
    if parts := table_parts(draft, meaning, plain, chunks):
        draft.file.add_acquisition(DynamicTable(name=name, **parts))
    return bool(parts)


def _pairs(chunks: Iterable[pd.Series]) -> Iterator[pd.DataFrame]:
    ids = itertools.count()
    for texts in chunks:
        pairs = {
            text: [(key, json.dumps(value)) for key, value in unpacked(json.loads(text or "{}"))]
            for text in texts.unique()
        }
        rows = [(row, *pair) for text, row in zip(texts, ids, strict=False) for pair in pairs[text]]
        yield pd.DataFrame(rows, columns=[column.name for column in _PAIR])


def _columns(draft: Draft, table: Table) -> list[Column]:
    columns: list[Column] = []
    for column in (*table.columns, *draft.clocks.columns(table.columns)):
        meaning = column.meaning
        if column in ALL_MOMENTS:
            meaning += ", from the session's start"
        elif column.unit == "s" and column in table.columns and draft.zero_s:
            meaning += f", as recorded; the session starts at {draft.zero_s!r} on the rig's clock"
        name = label(column.name, "log_", (c.name for c in columns))
        columns.append(column._replace(name=name, meaning=meaning))
    return columns


def _rows(draft: Draft, name: str, ours: Table | None) -> Iterator[pd.DataFrame]:
    study, table = draft.study, draft.study.recording.catalogue[name]
    for rows in study.smoothed() if ours is SMOOTHED else study.recording.chunks(name):
        if ours and "time_s" in rows:  # nodes report out of turn
            rows = rows.sort_values("time_s", kind="stable")
        rows = draft.clocks.added(rows, table.columns)
        for column in table.columns:
            if column in ALL_MOMENTS:
                rows[column.name] -= draft.zero_s
        yield rows
