"""The plots, at a journal's widths. Each comes as SVG and PDF, with the numbers that it shows."""

import io
import itertools
import logging
import math
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from freemovr_analysis.report.blocks import Drawn
from freemovr_analysis.statistics import Envelope, Mean

Colours = Mapping[str, str]
"""By condition."""

NARROW_IN, WIDE_IN = 3.5, 7.2
"""One column and two. A narrow plot fits a phone, and a wide one scrolls there."""
# Okabe and Ito's colours, which colour-blind readers can tell apart.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#444444")
GREY, INK = "#9aa3ad", "#1c2530"
_RASTER_DPI = 250
_STYLE = {
    "svg.fonttype": "none",  # the browser sets the text, so that any script can be shown
    "svg.hashsalt": "freemovr",
    "pdf.fonttype": 42,
    "text.parse_math": False,
    "font.size": 8.5,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#66707a",
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
}


class Row(NamedTuple):
    """One line of a plot of points."""

    label: str
    colour: str
    points: pd.Series
    """Indexed by what each one is of."""
    mean: Mean


@contextmanager
def style() -> Iterator[None]:
    """Draw within this. It sets aside the user's own matplotlibrc."""
    logging.getLogger("fontTools").setLevel(logging.ERROR)
    with mpl.rc_context(), warnings.catch_warnings():
        mpl.rcdefaults()
        mpl.rcParams.update(_STYLE)  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def colours_of(names: Sequence[str]) -> dict[str, str]:
    return dict(zip(names, itertools.cycle(PALETTE)))


def panel(height_in: float, width_in: float = NARROW_IN) -> tuple[Figure, Axes]:
    figure = Figure((width_in, height_in), layout="constrained")
    return figure, figure.add_subplot()


def points(rows: Sequence[Row], title: str, chance: float, of: str) -> Drawn:
    """Each row's points, with their mean and its interval. `of` says what a point is of."""
    figure, axes = listing([row.label for row in rows], title)
    jitter, tables = np.random.default_rng(0), []
    for place, (name, colour, values, mean) in enumerate(rows):
        spread = jitter.uniform(-0.25, 0.25, len(values)) * (len(values) > 1)
        many = len(values) > 200
        axes.plot(
            values.to_numpy(),
            place + spread,
            "o",
            color=colour,
            alpha=0.2 if many else 0.7,
            markersize=2 if many else 5,
            markeredgewidth=0,
            rasterized=many,
        )
        low, high = mean.value - mean.margin, mean.value + mean.margin
        axes.plot([low, high], [place] * 2, "k")
        axes.plot(mean.value, place, "k|", markersize=13, markeredgewidth=1.5)
        own = {"row": name, of: values.index, "value": values.to_numpy()}
        tables.append(pd.DataFrame(own | {"mean": mean.value, "low": low, "high": high}))
    if math.isfinite(chance):
        axes.axvline(chance, color=GREY, linestyle="--")
    return finish(figure, pd.concat(tables))


def listing(names: Sequence[str], title: str) -> tuple[Figure, Axes]:
    """A panel with a line for each name, over an axis that includes 0."""
    labels = [label(name, 20, 3) for name in names]
    lines = max(text.count("\n") + 1 for text in labels)
    figure, axes = panel(0.85 + max(0.36, 0.16 * lines) * len(names))
    axes.set_yticks(range(len(names)), labels)
    axes.set_ylim(len(names) - 0.5, -0.5)
    figure.supxlabel(label(title, 50, 3), fontsize="medium")
    axes.locator_params("x", nbins=4)
    axes.update_datalim([(0, 0)])  # else a trivial difference would fill the plot
    axes.margins(x=0.08)
    return figure, axes


def timeline(
    lines: Mapping[str, Envelope],
    duration_s: float,
    title: str,
    trials: pd.DataFrame | None = None,
    colours: Colours | None = None,
    stalls_s: Sequence[float] = (),
) -> Drawn:
    """Millimetres against time, over a band for each trial. Times count from the start."""
    figure = Figure((WIDE_IN, 1.9))
    axes = figure.add_axes((0.085, 0.22, 0.9, 0.64))
    unit_s, unit = (
        (3600, "h") if duration_s > 7200 else (60, "min") if duration_s > 300 else (1, "s")
    )
    if trials is not None and colours and len(trials) <= 100:
        for trial in trials.itertuples():
            span = (trial.start_s / unit_s, trial.end_s / unit_s)
            axes.axvspan(*span, color=colours[trial.condition], alpha=0.13, linewidth=0)
    tables = []
    for (name, line), colour in zip(lines.items(), (INK, GREY), strict=False):
        # A stretch shorter than a frame may be empty, which is no gap in the data.
        values = pd.Series(1e3 * line.values).interpolate(limit=2, limit_area="inside")
        order = 2 if colour == GREY else 3
        axes.plot(line.times_s / unit_s, values, color=colour, lw=0.7, label=name, zorder=order)
        own = {"line": name, "time_s": line.times_s, "largest_mm": 1e3 * line.values}
        tables.append(pd.DataFrame(own).dropna())
    if len(stalls_s):
        on_top = axes.get_xaxis_transform()
        times = np.divide(stalls_s, unit_s)
        axes.plot(
            times, np.full(len(times), 0.96), "v", color="#b3261e", transform=on_top, label="stall"
        )
        tables.append(pd.DataFrame({"line": "stall", "time_s": stalls_s}))
    axes.set(xlabel=f"time ({unit})", ylabel=title, xlim=(0, max(duration_s, 0.1) / unit_s))
    axes.set_ylim(bottom=0)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 0.96), ncols=3)
    return finish(figure, pd.concat(tables))


def cascade(parts_ms: Mapping[str, float]) -> Drawn:
    """Each stage begins where the one before it ended."""
    figure, axes = listing(list(parts_ms), "ms after the exposure")
    widths = np.array(list(parts_ms.values()))
    starts = widths.cumsum() - widths
    axes.barh(range(len(widths)), widths, 0.6, starts, color=PALETTE[0])
    data = {"stage": list(parts_ms), "start_ms": starts, "median_ms": widths}
    return finish(figure, pd.DataFrame(data))


def label(text: str, width: int = 24, lines: int = 2) -> str:
    """XML cannot hold control characters, and a long name would squeeze its plot away."""
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    return "\n".join(textwrap.wrap(printable, width, max_lines=lines, placeholder="…"))


def finish(figure: Figure, data: pd.DataFrame) -> Drawn:
    svg, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(svg, format="svg", dpi=_RASTER_DPI, metadata={"Date": None, "Creator": None})
    figure.set_layout_engine(None)
    figure.savefig(pdf, format="pdf", dpi=_RASTER_DPI, metadata={"CreationDate": None})
    return Drawn(svg.getvalue(), pdf.getvalue(), data, figure.get_figwidth())
