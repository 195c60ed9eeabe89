"""Differences between means, with intervals. Each number that goes in is one unit's."""

import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from freemovr_analysis.statistics import margin_of

FACTORS = ("group", "condition", "treatment")
ALL_CONDITIONS = "all conditions"
_CONTROL = re.compile(
    r"control|ctrl|wt|wild[ _-]?type|sham|none|baseline|saline|vehicle|\+/\+", re.I
)

Cells = dict[tuple[str, ...], pd.Series]
"""By a level of each of `FACTORS`, each unit's value."""


class Difference(NamedTuple):
    effect: float
    low: float
    high: float
    p: float
    n: int
    n_reference: int
    test: str


def difference(values: pd.Series, reference: pd.Series) -> Difference:
    """Both are indexed by unit. No unit is ever on both sides of an unpaired test."""
    from statsmodels.stats.weightstats import CompareMeans, DescrStatsW

    both = values.index.intersection(reference.index)
    if len(both) and 2 * len(both) >= min(len(values), len(reference)):
        values, reference, test = values[both], reference[both], "paired t"
    else:
        values, reference, test = values.drop(both), reference.drop(both), "Welch's t"
    effect, counts = values.mean() - reference.mean(), (len(values), len(reference))
    first, second = values.to_numpy(), reference.to_numpy()
    if min(counts) < 2:
        return Difference(effect, math.nan, math.nan, math.nan, *counts, "too few")
    spreads = np.ptp(first - second) if test == "paired t" else np.ptp(first) + np.ptp(second)
    if not spreads:
        return Difference(effect, math.nan, math.nan, math.nan, *counts, "no spread")
    if test == "paired t":
        changes = DescrStatsW(first - second)
        (low, high), p = changes.tconfint_mean(), changes.ttest_mean()[1]
    else:
        pair = CompareMeans.from_data(first, second)
        (low, high), p = pair.tconfint_diff(usevar="unequal"), pair.ttest_ind(usevar="unequal")[1]
    return Difference(effect, low, high, p, *counts, test)


def interaction(*cells: pd.Series) -> Difference:
    """(a − b) − (c − d), for four cells that share no unit. Welch and Satterthwaite's method."""
    from scipy.stats import t

    counts = np.array([len(cell) for cell in cells])
    effect = float(np.dot([cell.mean() for cell in cells], (1, -1, -1, 1)))
    variances = np.array([cell.var() for cell in cells]) / counts
    sizes = int(counts[:2].sum()), int(counts[2:].sum())
    if not variances.sum() > 0:
        why = "too few" if counts.min() < 2 else "no spread"
        return Difference(effect, math.nan, math.nan, math.nan, *sizes, why)
    freedom = variances.sum() ** 2 / (variances**2 / (counts - 1)).sum()
    error = t(freedom, scale=math.sqrt(variances.sum()))
    low, high = effect + np.array(error.interval(0.95))
    return Difference(effect, low, high, 2 * error.sf(abs(effect)), *sizes, "Welch's t")


def means(units: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    """Of `value`, across the rows that share those keys."""
    found = units.groupby(list(keys), sort=False).value.agg(n="count", mean="mean", sd="std")
    margins = margin_of(found.sd, found.n)
    return found.assign(low=found["mean"] - margins, high=found["mean"] + margins).reset_index()


def reference_among(levels: Sequence[str], chosen: Collection[str]) -> str:
    """The one that the user chose, or else one that is named as a control, or else the first."""
    control = max(levels, key=lambda own: sum(map(bool, map(_CONTROL.fullmatch, own.split(", ")))))
    return next((level for level in levels if level in chosen), control)


def effects(
    units: pd.DataFrame, order: Callable[[str], Any], chosen: Collection[str]
) -> pd.DataFrame:
    """For each measure, each level against its factor's reference, with the other factors fixed.

    Groups are also compared over all conditions, and in their differences between the levels of
    another factor. `order` sorts levels.
    """
    rows = []
    for (trials, measure), own in units.groupby(["trials", "measure"], sort=False):
        cells: Cells = {key: c.set_index("unit").value for key, c in own.groupby(list(FACTORS))}
        cells = dict(sorted(cells.items(), key=lambda item: list(map(order, item[0]))))
        # From all the trials, so that both ways of counting have the same reference.
        every = units[units.measure == measure]
        references = [reference_among(sorted(set(every[f]), key=order), chosen) for f in FACTORS]
        for place, factor in enumerate(FACTORS):
            pairs = _pairs(cells if place else _with_derived(cells, references), place, references)
            for key, first, second in pairs:
                result = difference(first, second)
                rows.append((trials, measure, factor, *key, references[place], *result))
        for key, result in _between_units(cells, references):
            rows.append((trials, measure, FACTORS[0], *key, references[0], *result))
    columns = ["trials", "measure", "factor", *FACTORS, "reference", *Difference._fields]
    table = pd.DataFrame(rows, columns=columns).astype({"p": float})
    holm = table.dropna(subset="p").groupby(["trials", "measure"]).p.transform(by_holm)
    table.insert(table.columns.get_loc("n"), "p_holm", holm)
    return table


def in_words(row: Any) -> str:
    """Such as "mutant − control in post", for a row of `effects`."""
    rest = [level for f in FACTORS if f != row.factor and (level := getattr(row, f))]
    text = f"{set_apart(getattr(row, row.factor))} − {set_apart(row.reference)}"
    where = ", ".join(map(set_apart, rest))
    return f"{text} {'over' if rest[0] == ALL_CONDITIONS else 'in'} {where}" if rest else text


def set_apart(level: str) -> str:
    """In brackets, if it has several parts."""
    return f"({level})" if " − " in level or ", " in level else level


def by_holm(p: pd.Series) -> pd.Series:
    """statsmodels gives the same, but collects all of Python's garbage on each call."""
    return (p.sort_values() * np.arange(len(p), 0, -1)).cummax().clip(upper=1).reindex(p.index)


def _pairs(
    cells: Mapping[tuple[str, ...], pd.Series], place: int, references: Sequence[str]
) -> Iterator[tuple[tuple[str, ...], pd.Series, pd.Series]]:
    for key, values in cells.items():
        other = _with(key, place, references[place])
        if other != key and other in cells:
            yield key, values, cells[other]


def _between_units(
    cells: Cells, references: Sequence[str]
) -> Iterator[tuple[tuple[str, ...], Difference]]:
    """Interactions of group and condition, where each unit had only one of the two conditions."""
    halves = {key: both for key, *both in _pairs(cells, 1, references)}
    for key, own in halves.items():
        other = halves.get(_with(key, 0, references[0]))
        if other and pd.concat([*own, *other]).index.is_unique:
            yield _with(key, 1, f"{key[1]} − {references[1]}"), interaction(*own, *other)


def _with_derived(cells: Cells, references: Sequence[str]) -> Cells:
    """Adds what each unit gives from several cells: its mean over conditions, and its changes."""
    conditions, derived = list(dict.fromkeys(key[1] for key in cells)), {}
    for key in cells if len(conditions) > 1 else ():
        own = [cells.get(_with(key, 1, condition)) for condition in conditions]
        if key[1] == conditions[0] and all(each is not None for each in own):
            derived[_with(key, 1, ALL_CONDITIONS)] = pd.concat(own, axis=1).mean(
                axis=1, skipna=False
            )
    derived |= cells
    for place in (1, 2):
        for key, values, reference in _pairs(cells, place, references):
            derived[_with(key, place, f"{key[place]} − {references[place]}")] = values - reference
    return {key: values.dropna() for key, values in derived.items() if values.notna().any()}


def _with(key: tuple[str, ...], place: int, level: str) -> tuple[str, ...]:
    return (*key[:place], level, *key[place + 1 :])
