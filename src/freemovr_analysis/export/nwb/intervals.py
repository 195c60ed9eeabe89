"""Trials, with a column for each parameter of their conditions; and times not to be trusted.

The parameters' JSON stays too, for programs that read it. With a line for each key, DANDI's
inspector does not take it for a dictionary.
"""

import json
import math
from typing import Any

import numpy as np
import pandas as pd
from hdmf.common import ElementIdentifiers
from pynwb.epoch import TimeIntervals

from freemovr.tables.table import Column
from freemovr.tables.trial_tables import DISTURBANCES, MEASURES
from freemovr_analysis.export.nwb.columns import label, table_parts, unpacked
from freemovr_analysis.export.nwb.draft import Draft

_INSTANT_S = 1e-6
"""NWB wants every interval to last."""
_LONGEST_VECTOR = 8


def add_trials(draft: Draft) -> None:
    study = draft.study
    described = study.graded_columns()
    trials = draft.clocks.added(study.graded_trials(), described)
    if trials.empty:
        return
    conditions = [dict(unpacked(json.loads(t or "{}"), _LONGEST_VECTOR)) for t in trials.parameters]
    if draft.dandi:
        # Programs read this column, so it stays beside the unpacked ones. nwbinspector asks for
        # JSON to be unpacked only if it stands on one line.
        trials["parameters"] = [
            json.dumps(json.loads(t or "{}"), indent=0) for t in trials.parameters
        ]
    measures = study.recording[MEASURES].dropna(subset="chance")
    chances = {(m.name, m.meaning): m.chance for m in measures.itertuples()}
    held = _span(draft, trials, "lock-on", "release")
    for column in (*described, *draft.clocks.columns(described)):
        if column.name not in ("trial", "start_s", "end_s"):
            chance = chances.get((column.name, column.meaning))
            chance = chances.get((column.name.removeprefix("measure_"), column.meaning), chance)
            meaning = column.meaning + f"; {chance} by chance" * (chance is not None)
            name = label(column.name, "measure_", (c.name for c in held))
            held[column._replace(name=name, meaning=meaning)] = trials[column.name]
    given = (key for each in conditions for key, value in each.items() if value is not None)
    for key in dict.fromkeys(given):
        kind, values = _typed([condition.get(key) for condition in conditions])
        name = label(key, "condition_", (c.name for c in held))
        held[Column(name, kind, "", f"the condition's {key}; NaN or empty if it has none")] = values
    parts = _parts(draft, "Trials with their conditions, fidelity and measures.", held)
    parts["id"] = ElementIdentifiers(name="id", data=trials.trial.to_numpy())
    draft.file.trials = TimeIntervals(name="trials", **parts)


def add_invalid_times(draft: Draft) -> None:
    rows = draft.study.recording[DISTURBANCES].sort_values("start_s", kind="stable")
    if len(rows):
        start, end, reason = DISTURBANCES.columns
        held = _span(draft, rows, start.meaning, end.meaning) | {reason: rows.reason}
        timed = draft.clocks.added(rows, DISTURBANCES.columns)
        held |= {c: timed[c.name] for c in draft.clocks.columns(DISTURBANCES.columns)}
        parts = _parts(draft, DISTURBANCES.meaning, held)
        draft.file.invalid_times = TimeIntervals(name="invalid_times", **parts)


def _span(draft: Draft, rows: pd.DataFrame, start: str, stop: str) -> dict[Column, Any]:
    starts_s = rows.start_s - draft.zero_s
    ends_s = rows.end_s.replace(math.inf, draft.study.end_s) - draft.zero_s
    stop += "; at least 1 µs after the start"
    return {
        Column("start_time", float, "s", start): starts_s,
        Column("stop_time", float, "s", stop): np.fmax(ends_s, starts_s + _INSTANT_S),
    }


def _parts(draft: Draft, meaning: str, held: dict[Column, Any]) -> dict[str, Any]:
    rows = pd.DataFrame({column.name: list(values) for column, values in held.items()})
    return table_parts(draft, meaning, list(held), [rows]) or {}


def _typed(values: list[Any]) -> tuple[type, list[Any]]:
    """The narrowest kind that holds them all. Failing that, they are JSON."""
    kinds = {type(value) for value in values}
    given = kinds - {type(None)}
    exact = all(abs(value) < 2**53 for value in values if isinstance(value, int))
    if exact and kinds in ({bool}, {int}):
        return kinds.pop(), values
    if exact and given <= {bool, int, float}:
        return float, [math.nan if value is None else float(value) for value in values]
    if given == {str}:
        return str, [value or "" for value in values]
    return str, ["" if value is None else json.dumps(value) for value in values]
