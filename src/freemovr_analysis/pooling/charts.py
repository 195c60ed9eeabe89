"""A study's own plots. Each takes rows of one of its tables."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from freemovr_analysis.pooling.cohort import ALL, KEPT
from freemovr_analysis.pooling.effects import FACTORS
from freemovr_analysis.report import plots
from freemovr_analysis.report.blocks import Drawn
from freemovr_analysis.statistics import mean_of

_TURN_EDGES_DEG = np.arange(-180, 181, 15)
_DASHES = ("-", "--", ":", "-.")


class Legend:
    """Names and colours the cells of a table, by those factors that vary in it."""

    def __init__(self, rows: pd.DataFrame, groups: Sequence[str]) -> None:
        self.factors = [f for f in FACTORS if f in rows and rows[f].nunique() > 1] or ["group"]
        self._first = groups if self.factors[0] == "group" else list(rows[self.factors[0]].unique())
        self._rest = list(dict.fromkeys(map(tuple, rows[self.factors[1:]].to_numpy())))

    def colour(self, key: tuple[str, ...]) -> str:
        return plots.colours_of(self._first)[key[0]]

    def dashes(self, key: tuple[str, ...]) -> str:
        return _DASHES[self._rest.index(key[1:]) % len(_DASHES)]


def units(rows: pd.DataFrame, legend: Legend, title: str, chance: float) -> Drawn:
    lines = [
        plots.Row(
            ", ".join(key), legend.colour(key), own.set_index("unit").value, mean_of(own.value)
        )
        for key, own in rows.groupby(legend.factors, sort=False)
    ]
    lines = [row._replace(label=f"{row.label} (n={row.mean.n})") for row in lines]
    return plots.points(lines, title, chance, "unit")


def effects(rows: pd.DataFrame, title: str, both: bool) -> Drawn:
    """`rows` are from `both_ways`."""
    names = list(rows.comparison)
    figure, axes = plots.listing(names, f"Difference: {title}")
    ways = [(KEPT, "_kept", plots.INK, -0.15), (ALL, "", plots.GREY, 0.15)]
    tables = []
    for which, end, colour, shift in ways if both else [(ALL, "", plots.INK, 0.0)]:
        own = {name: rows[name + end].to_numpy(float) for name in ("effect", "low", "high")}
        places = np.arange(len(rows)) + shift
        axes.hlines(places, own["low"], own["high"], color=colour)
        axes.plot(own["effect"], places, "o", color=colour, markersize=4, label=f"{which} trials")
        tables.append(pd.DataFrame({"comparison": names, "trials": which, **own}))
    axes.axvline(0, color=plots.GREY, linewidth=0.8)
    if both:
        figure.legend(loc="outside upper right", ncols=2)
    return plots.finish(figure, pd.concat(tables))


def curves(rows: pd.DataFrame, legend: Legend, along: str, labels: Mapping[str, str]) -> Drawn:
    """Each cell's `mean` against the column `along`, in a band from `low` to `high`."""
    cells = rows.groupby(legend.factors, sort=False)
    figure, axes = plots.panel(2.3 + 0.17 * ((len(cells) + 1) // 2))
    for key, own in cells:
        colour, name = legend.colour(key), plots.label(", ".join(key), 20, 1)
        axes.plot(own[along], own["mean"], legend.dashes(key), color=colour, lw=1.2, label=name)
        axes.fill_between(own[along], own.low, own.high, color=colour, alpha=0.15, lw=0)
    axes.axvline(0, color=plots.GREY, linewidth=0.8)
    axes.set(**{name: plots.label(text, 40) for name, text in labels.items()})
    axes.margins(x=0)
    figure.legend(loc="outside upper center", ncols=2)
    return plots.finish(figure, rows)


def turn_shares(saccades: pd.DataFrame) -> pd.DataFrame:
    """For each unit in each cell, the percentage of its saccades in each bin of size."""
    middles_deg, edges_deg = _TURN_EDGES_DEG[1:] - 7.5, _TURN_EDGES_DEG
    tables = []
    for (group, condition, _), own in saccades.groupby(["group", "condition", "unit"], sort=False):
        counts = np.histogram(own.turn_deg.clip(edges_deg[0], edges_deg[-1]), edges_deg)[0]
        columns = {"turn_deg": middles_deg, "value": 100 * counts / len(own)}
        tables.append(pd.DataFrame({"group": group, "condition": condition, **columns}))
    return pd.concat(tables)
