"""Copies every table of the recording, a plugin's too, unless it is listed here."""

from collections.abc import Iterator

import pandas as pd
from hdmf.common import DynamicTable

from freemovr.recording.catalogue import TABLES
from freemovr.tables.table import Column, Table
from freemovr.tables.tracking_tables import SMOOTHED
from freemovr_analysis.export.clocks import ALL_MOMENTS
from freemovr_analysis.export.nwb.columns import label, spread_json, table_parts
from freemovr_analysis.export.nwb.draft import Draft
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
        elif parts := table_parts(
            draft, table.meaning or name, _columns(draft, table), _rows(draft, name, ours)
        ):
            draft.file.add_acquisition(DynamicTable(name=name, **parts))
            held[name] = f"acquisition/{name}"
    known = {table.file for table in recording.catalogue.values()}
    for path in sorted([*recording.folder.glob("*.csv"), *recording.folder.glob("*.csv.gz")]):
        if path.name not in known:
            left_out[path.name] = "not described by the manifest or by this version"
    if reasons := dict.fromkeys(left_out.values()):
        lists = (f"{', '.join(n for n in left_out if left_out[n] == r)} ({r})" for r in reasons)
        draft.notes.append(f"Left out, and kept in the recording: {'; '.join(lists)}.")
    return held, left_out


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
            elif column.kind is str and "JSON" in column.meaning:
                rows[column.name] = spread_json(rows[column.name])
        yield rows
