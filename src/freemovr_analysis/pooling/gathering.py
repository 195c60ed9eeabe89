"""Turns one recording's digest into rows of the study's tables."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from freemovr_analysis.behaviour import SPEED
from freemovr_analysis.motion import SACCADE_COLUMNS
from freemovr_analysis.pooling.digest import RESPONSES, SIGNALS, Gauge

SACCADE_RATE, SACCADE_SIZE = "saccades_per_s", "saccade_size_deg"
_RESERVED = ("recording", "unit", "group", "kept", "level", "moving_s", "saccades")


class Quantity(NamedTuple):
    meaning: str
    unit: str
    chance: float = math.nan


BUILT_IN = {
    SPEED: Quantity("Mean speed", "m/s"),
    SACCADE_RATE: Quantity("Saccades while moving", "1/s"),
    SACCADE_SIZE: Quantity("Mean size of a saccade", "°"),
}
OF_EVENTS = {
    "speed_change_m_per_s": Quantity("Change in speed", "m/s"),
    "turn_deg": Quantity("Turn to the left", "°"),
    "turn_size_deg": Quantity("Turn either way", "°"),
}


class Rows(NamedTuple):
    """Those with `total` and `weight` are sums, whose ratio is a mean. All have a `grade`."""

    trials: pd.DataFrame
    saccades: pd.DataFrame
    events: pd.DataFrame
    sums: pd.DataFrame
    curves: pd.DataFrame
    cells: pd.DataFrame


def rows_of(
    findings: Mapping[str, Any],
    movement: Mapping[str, Any],
    gauge: Gauge,
    level: Callable[[str], str],
    quantities: dict[str, Quantity],
) -> Rows:
    """`level` renames conditions. `quantities` gains the recording's own measures."""
    trials = pd.DataFrame(findings["trials"]).astype({"counted": bool, "trial": int})
    levels = {name: level(name) for name in trials.condition.unique()}
    trials["condition"] = trials.condition.map(levels)
    columns = ["trial", SPEED, "moving_s", "saccades", SACCADE_SIZE]
    moved = pd.DataFrame(np.reshape(movement["trials"], (-1, len(columns))), columns=columns)
    moved[SACCADE_RATE] = moved.saccades / moved.moving_s.where(moved.moving_s > 0)
    trials = trials.merge(moved.astype({"trial": int}), "left", on="trial")
    values, own = pd.DataFrame(findings["values"]), []
    for each in findings["measures"]:
        quantity = Quantity(each["meaning"] or each["name"], each["unit"], each["chance"])
        name = _free_name(each["name"], quantity, quantities, {*trials, *_RESERVED})
        by_trial = values[values.name == each["name"]].set_index("trial").value
        trials[name] = trials.trial.map(by_trial).astype(float)
        own.append(name)
    counted = trials[trials.counted]
    weights = {SACCADE_RATE: counted.moving_s, SACCADE_SIZE: counted.saccades}
    sums = [
        _sums(counted, name, weights.get(name, 1.0)).assign(event="", treatment="")
        for name in (*own, *BUILT_IN)
    ]
    of_trial = counted[["trial", "condition", "grade"]]
    events = pd.DataFrame(movement["events"]).astype({"trial": int}).merge(of_trial, on="trial")
    sums += [_sums(events, name, 1.0, "event", "treatment") for name in RESPONSES]
    columns = ["trial", *SACCADE_COLUMNS]
    saccades = pd.DataFrame(np.reshape(movement["saccades"], (-1, len(columns))), columns=columns)
    return Rows(
        trials,
        of_trial.merge(saccades.astype({"trial": int}), on="trial"),
        events,
        _stacked(filter(len, sums)),
        _stacked(_curves(movement["curves"], gauge, levels)),
        _stacked(_cells(movement["occupancy"], levels)),
    )


def _free_name(
    name: str, quantity: Quantity, quantities: dict[str, Quantity], taken: set[str]
) -> str:
    """Measures of one name but different units are never pooled."""
    while name in taken:
        name = f"measure_{name}"
    if quantities.setdefault(name, quantity).unit != quantity.unit:
        name = f"{name} ({quantity.unit or 'no unit'})"
        quantities.setdefault(name, quantity)
    return name


def _sums(rows: pd.DataFrame, measure: str, weights: Any, *keys: str) -> pd.DataFrame:
    rows = rows.assign(total=rows[measure] * weights, weight=weights, count=1)
    rows = rows[np.isfinite(rows.total.astype(float))]
    parts = rows.groupby(["condition", "grade", *keys])[["total", "weight", "count"]]
    return parts.sum().reset_index().assign(measure=measure)


def _curves(curves: list[Any], gauge: Gauge, levels: Mapping[str, str]) -> Iterator[pd.DataFrame]:
    lags_s = gauge.lags_s
    for _, event, treatment, condition, grade, totals, counts in curves:
        kind = {"event": event, "treatment": treatment, "condition": levels[condition]}
        signals = {
            "signal": np.repeat(SIGNALS, len(lags_s)),
            "lag_s": np.tile(lags_s, len(SIGNALS)),
        }
        sums = {"total": np.ravel(totals), "weight": np.ravel(counts)}
        yield pd.DataFrame(kind | signals | sums | {"grade": grade})


def _cells(maps: list[Any], levels: Mapping[str, str]) -> Iterator[pd.DataFrame]:
    for condition, grade, counts in maps:
        sums = {"cell": range(np.size(counts)), "total": np.ravel(counts), "weight": np.sum(counts)}
        yield pd.DataFrame(sums | {"condition": levels[condition], "grade": grade})


def _stacked(parts: Iterator[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat([*parts] or [pd.DataFrame()], ignore_index=True)
