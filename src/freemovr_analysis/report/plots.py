"""The report's figures, as SVG whose text the browser sets, so that any script can be shown."""

import io
import itertools
import math
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from freemovr.arrays import Floats
from freemovr.formats.pictures import data_uri
from freemovr.rig.wireframe import wireframe
from freemovr_analysis.behaviour import Movements, PathGroup, Result
from freemovr_analysis.statistics import Envelope

Colours = Mapping[str, str]
"""By condition."""

WIDTH_IN = 10.0
# Okabe and Ito's colours, which colour-blind readers can tell apart.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#444444")
_GREY = "#9aa3ad"
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "freemovr",
    "text.parse_math": False,
    "font.size": 9.5,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#66707a",
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
}


@contextmanager
def style() -> Iterator[None]:
    """Draw within this. It sets aside the user's own matplotlibrc."""
    with mpl.rc_context(), warnings.catch_warnings():
        mpl.rcdefaults()
        mpl.rcParams.update(_STYLE)  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def colours_of(names: Sequence[str]) -> dict[str, str]:
    return dict(zip(names, itertools.cycle(PALETTE)))


def paths_3d(behaviour: Movements, groups: Mapping[str, PathGroup], colours: Colours) -> str:
    figure = Figure((WIDTH_IN, 4.6))
    axes: Any = figure.add_axes((0.1, 0.02, 0.62, 1.0), projection="3d")
    if behaviour.arena:
        axes.plot(*_joined(wireframe(behaviour.arena)).T, color=_GREY, linewidth=0.7)
    for name, group in groups.items():
        _draw_paths(axes, group.paths, 3, colours[name])
    size_m = behaviour.upper_m - behaviour.lower_m
    size_m = np.maximum(size_m, size_m.max() / 4)
    middle_m = (behaviour.upper_m + behaviour.lower_m) / 2
    for axis, middle, size in zip("xyz", middle_m, size_m, strict=True):
        axes.set(
            **{f"{axis}lim": (middle - size / 2, middle + size / 2), f"{axis}label": f"{axis} (m)"}
        )
    axes.xaxis.labelpad = axes.yaxis.labelpad = 12
    axes.set_box_aspect(size_m, zoom=0.95)
    axes.locator_params(nbins=3)
    axes.view_init(22, -55)
    axes.grid(False)
    handles = [Line2D([], [], color=colours[name]) for name in groups]
    figure.legend(
        handles, [_label(name) for name in groups], loc="center left", bbox_to_anchor=(0.72, 0.5)
    )
    return finish(figure)


def from_above(behaviour: Movements, groups: Mapping[str, PathGroup], colours: Colours) -> str:
    """For each group, its paths and its occupancy side by side."""
    rows, columns = math.ceil(len(groups) / 2), 2 * min(len(groups), 2)
    figure = Figure((WIDTH_IN, (2.7 if columns > 2 else 3.8) * rows), layout="constrained")
    panels = figure.subplots(rows, columns, squeeze=False).ravel()
    (left, bottom), (right, top) = behaviour.lower_m[:2], behaviour.upper_m[:2]
    shares = np.concatenate([group.occupancy.ravel() for group in groups.values()])
    most = 100 * np.quantile(shares[shares > 0], 0.98) if shares.any() else 1
    shades = mpl.colormaps["magma_r"].with_extremes(bad="white")
    for index, (name, group) in enumerate(groups.items()):
        paths, occupancy = panels[2 * index : 2 * index + 2]
        _draw_paths(paths, group.paths, 2, colours[name])
        image = occupancy.imshow(
            np.ma.masked_equal(100 * group.occupancy.T, 0),
            cmap=shades,
            vmin=0,
            vmax=most,
            origin="lower",
            extent=(left, right, bottom, top),
        )
        paths.set_title(_label(name), color=colours[name], fontweight="bold")
        paths.set_ylabel("y (m)")
        occupancy.set_title(f"occupancy, n = {group.tracks}")
        occupancy.tick_params(labelleft=False)
        for axes in (paths, occupancy):
            if arena := behaviour.arena:
                rim_m = _joined(wireframe(arena, arena.upper_m[2]))
                axes.plot(*rim_m[:, :2].T, color=_GREY, linewidth=0.8, clip_on=False)
            axes.set(xlim=(left, right), ylim=(bottom, top), aspect="equal", xlabel="x (m)")
            axes.locator_params(nbins=2)
    for unused in panels[2 * len(groups) :]:
        unused.remove()
    figure.colorbar(image, ax=figure.axes, label="% of the time", shrink=0.7 / rows, extend="max")
    return finish(figure)


def together(panels: Mapping[str, tuple[Sequence[Floats], Sequence[Floats]]]) -> str:
    """For each title, the paths of the real animal and of the virtual ones."""
    figure = Figure((WIDTH_IN, 3.4), layout="constrained")
    for index, (title, (real, virtual)) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(1, len(panels), index)
        _draw_paths(axes, virtual, 2, _GREY)
        _draw_paths(axes, real, 2, PALETTE[1])
        axes.set(title=_label(title), xlabel="x (m)", ylabel="y (m)")
        axes.set_aspect("equal", adjustable="datalim")
    return finish(figure)


def results(shown: Sequence[Result], conditions: Sequence[str], colours: Colours) -> str:
    columns = min(len(shown), 2)
    rows = math.ceil(len(shown) / columns)
    figure = Figure((WIDTH_IN, rows * (1.0 + 0.42 * len(conditions))), layout="constrained")
    panels = figure.subplots(rows, columns, squeeze=False).ravel()
    jitter = np.random.default_rng(0)
    for axes, result in itertools.zip_longest(panels, shown):
        if result is None:
            axes.remove()
            continue
        for place, condition in enumerate(conditions):
            values, mean = result.by_track.get(condition, np.zeros(0)), result.mean(condition)
            spread = jitter.uniform(-0.2, 0.2, len(values)) * (len(values) > 1)
            many = len(values) > 200
            axes.plot(
                values,
                place + spread,
                "o",
                color=colours[condition],
                alpha=0.2 if many else 0.7,
                markersize=3 if many else 7,
                markeredgewidth=0,
                rasterized=many,
            )
            axes.plot([mean.value - mean.margin, mean.value + mean.margin], [place] * 2, "k")
            axes.plot(mean.value, place, "k|", markersize=16, markeredgewidth=1.5)
        if math.isfinite(result.chance):
            axes.axvline(result.chance, color=_GREY, linestyle="--")
        axes.set_yticks(range(len(conditions)), [_label(name) for name in conditions])
        axes.set_ylim(len(conditions) - 0.5, -0.5)
        axes.set_xlabel(_label(result.meaning + (f" ({result.unit})" if result.unit else ""), 60))
        axes.locator_params("x", nbins=6)
        axes.update_datalim([(0, 0)])  # else a trivial difference would fill the plot
        axes.margins(x=0.08)
    return finish(figure)


def timeline(
    lines: Mapping[str, Envelope],
    duration_s: float,
    label: str,
    trials: pd.DataFrame | None = None,
    colours: Colours | None = None,
    stalls_s: Sequence[float] = (),
) -> str:
    """Millimetres against time, over a band for each trial. Times count from the start."""
    figure = Figure((WIDTH_IN, 2.5))
    axes = figure.add_axes((0.07, 0.19, 0.91, 0.68))
    unit_s, unit = (
        (3600, "h") if duration_s > 7200 else (60, "min") if duration_s > 300 else (1, "s")
    )
    if trials is not None and colours and len(trials) <= 100:
        for trial in trials.itertuples():
            span = (trial.start_s / unit_s, trial.end_s / unit_s)
            axes.axvspan(*span, color=colours[trial.condition], alpha=0.13, linewidth=0)
    for (name, line), colour in zip(lines.items(), ("#1c2530", _GREY), strict=False):
        # A stretch shorter than a frame may be empty, which is no gap in the data.
        values = pd.Series(1e3 * line.values).interpolate(limit=2, limit_area="inside")
        order = 2 if colour == _GREY else 3
        axes.plot(line.times_s / unit_s, values, color=colour, lw=0.9, label=name, zorder=order)
    if len(stalls_s):
        on_top = axes.get_xaxis_transform()
        times = np.divide(stalls_s, unit_s)
        axes.plot(
            times, np.full(len(times), 0.96), "v", color="#b3261e", transform=on_top, label="stall"
        )
    axes.set(xlabel=f"time ({unit})", ylabel=label, xlim=(0, max(duration_s, 0.1) / unit_s))
    axes.set_ylim(bottom=0)
    axes.legend(loc="lower right", bbox_to_anchor=(1, 0.98), ncols=3)
    return finish(figure)


def stacked_bar(parts_ms: Mapping[str, float]) -> str:
    figure = Figure((WIDTH_IN, 1.6))
    axes = figure.add_axes((0.02, 0.28, 0.96, 0.3))
    left = 0.0
    for (name, width), colour in zip(parts_ms.items(), PALETTE, strict=False):
        axes.barh(0, width, left=left, color=colour, edgecolor="white", label=name)
        left += width
    axes.set(yticks=[], xlabel="ms after the exposure")
    axes.spines["left"].set_visible(False)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3)
    return finish(figure)


def _draw_paths(axes: Axes, paths: Sequence[Floats], dimensions: int, colour: str) -> None:
    if not paths:
        return
    joined = _joined(paths)[:, :dimensions]
    many = len(joined) > 5000
    width, alpha = (0.5, 0.5) if many else (1.3, 0.9)
    axes.plot(*joined.T, color=colour, linewidth=width, alpha=alpha, rasterized=many)
    starts = np.array([path[0, :dimensions] for path in paths])
    axes.plot(*starts.T, "o", color=colour, markersize=4)


def _joined(lines: Iterable[Floats]) -> Floats:
    """As one line with gaps, which is far quicker to draw."""
    gap = np.full((1, 3), np.nan)
    return np.concatenate([part for line in lines for part in (line, gap)])


def _label(text: str, width: int = 24) -> str:
    """XML cannot hold control characters, and a long name would squeeze its plot away."""
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    return "\n".join(textwrap.wrap(printable, width, max_lines=2, placeholder="…"))


def finish(figure: Figure) -> str:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    return data_uri("image/svg+xml", svg.getvalue())
