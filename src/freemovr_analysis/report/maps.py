"""Plots of the arena: paths and occupancy, over the objects that the world put there."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from freemovr.arrays import Floats
from freemovr.rig.arena import Arena
from freemovr.rig.wireframe import wireframe
from freemovr_analysis.report.blocks import Drawn
from freemovr_analysis.report.plots import GREY, INK, NARROW_IN, PALETTE, finish, label, panel
from freemovr_analysis.series import XYZ
from freemovr_analysis.shown import Landmark

Paths = Mapping[Any, Floats]
"""Rows of time, x, y and z, by a name or a number."""

_SOLID_SHARE = 0.25
"""An object wider than this share of the arena is only outlined, so that it hides nothing."""
_MANY_POINTS = 5000


@dataclass(frozen=True)
class Ground:
    arena: Arena | None
    lower_m: Floats
    upper_m: Floats

    def near(self, landmarks: Iterable[Landmark]) -> list[Landmark]:
        """Without scenery, such as a drum or a floor, and what lies over an arena's width away."""
        lower_m, upper_m = self.lower_m[:2], self.upper_m[:2]
        reach_m, kept = (upper_m - lower_m).max(), []
        for mark in landmarks:
            least_m, most_m = mark.outline_m.min(0), mark.outline_m.max(0)
            surrounds = (least_m <= lower_m).all() and (most_m >= upper_m).all()
            if not surrounds and max(*(least_m - upper_m), *(lower_m - most_m)) < reach_m:
                kept.append(mark)
        return kept

    def paths_3d(
        self, groups: Mapping[str, Paths], colours: Mapping[str, str], marks: Sequence[Landmark]
    ) -> Drawn:
        legend_in = 0.17 * ((len(groups) + 1) // 2) + 0.15
        figure = Figure((NARROW_IN, 3.2 + legend_in))
        share = legend_in / figure.get_figheight()
        axes: Any = figure.add_axes((0, share + 0.05, 0.88, 0.95 - share), projection="3d")
        if self.arena:
            axes.plot(*_joined(wireframe(self.arena)).T, color=GREY, linewidth=0.6)
        for name, paths in groups.items():
            _draw_paths(axes, paths, 3, colours[name])
        marks = [mark for mark in marks if self._is_solid(mark)]
        for mark in marks:
            heights_m = np.clip(mark.heights_m, self.lower_m[2], self.upper_m[2])
            low, high = (np.insert(mark.outline_m, 2, z_m, axis=1) for z_m in heights_m)
            ribs = np.stack([low, high], axis=1)[:: max(len(low) // 8, 1)]
            axes.plot(*_joined([low, high, *ribs]).T, color=INK, linewidth=0.6, axlim_clip=True)
        size_m = self.upper_m - self.lower_m
        size_m = np.maximum(size_m, size_m.max() / 4)
        middle_m = (self.upper_m + self.lower_m) / 2
        for axis, middle, size in zip("xyz", middle_m, size_m, strict=True):
            limits = (middle - size / 2, middle + size / 2)
            axes.set(**{f"{axis}lim": limits, f"{axis}label": f"{axis} (m)"})
        squat = size_m[2] < size_m.max()  # it is drawn wider, with its labels closer in
        axes.set_box_aspect(size_m, zoom=0.8 if squat else 0.92)
        axes.xaxis.labelpad = axes.yaxis.labelpad = 14 if squat else 4
        axes.locator_params(nbins=2)
        axes.view_init(22, -55)
        axes.grid(False)
        handles = [Line2D([], [], color=colours[name]) for name in groups]
        figure.legend(handles, [label(name, 18, 1) for name in groups], loc="lower center", ncols=2)
        tables = [_path_table(paths).assign(condition=name) for name, paths in groups.items()]
        return finish(figure, pd.concat([*tables, _mark_table(marks)]))

    def from_above(self, title: str, paths: Paths, colour: str, marks: Sequence[Landmark]) -> Drawn:
        figure, axes = self._panel(title, marks, 0.7)
        _draw_paths(axes, paths, 2, colour)
        return finish(figure, pd.concat([_path_table(paths), _mark_table(marks)]))

    def together(self, title: str, real: Paths, virtual: Paths) -> Drawn:
        figure, axes = self._panel(title, (), 0.7)
        _draw_paths(axes, virtual, 2, GREY)
        _draw_paths(axes, real, 2, PALETTE[1])
        tables = [_path_table(real), _path_table(virtual).assign(what="virtual animal")]
        return finish(figure, pd.concat(tables))

    def occupancy(
        self, title: str, shares: Floats, darkest: float, marks: Sequence[Landmark]
    ) -> Drawn:
        """`shares` are of the time, by x and then y. So is `darkest`."""
        figure, axes = self._panel(title, marks, 1.25)
        (left, bottom), (right, top) = self.lower_m[:2], self.upper_m[:2]
        image = axes.imshow(
            np.ma.masked_equal(100 * shares.T, 0),
            cmap=mpl.colormaps["YlOrRd"].with_extremes(bad="white"),
            vmin=0,
            vmax=100 * darkest,
            origin="lower",
            extent=(left, right, bottom, top),
            interpolation="none",
        )
        figure.colorbar(image, label="% of the time", extend="max", location="bottom", shrink=0.7)
        cells = self.cells(shares).assign(what="cell")
        return finish(figure, pd.concat([cells, _mark_table(marks)]))

    def cells(self, shares: Floats) -> pd.DataFrame:
        """A row for each, with its middle."""
        places = (np.indices(shares.shape).reshape(2, -1).T + 0.5) / shares.shape
        x_m, y_m = (self.lower_m[:2] + places * (self.upper_m - self.lower_m)[:2]).round(6).T
        return pd.DataFrame({"x": x_m, "y": y_m, "share": shares.ravel()})

    def _panel(self, title: str, marks: Sequence[Landmark], spare_in: float) -> tuple[Figure, Axes]:
        corners_m = np.vstack(
            [self.lower_m[:2], self.upper_m[:2], *(m.outline_m for m in marks if self._is_solid(m))]
        )
        margin_m = 0.02 * np.ptp(corners_m, axis=0).max()
        (left, bottom), (right, top) = corners_m.min(0) - margin_m, corners_m.max(0) + margin_m
        figure, axes = panel(spare_in + 2.8 * np.clip((top - bottom) / (right - left), 0.2, 1.3))
        if arena := self.arena:
            rim_m = _joined(wireframe(arena, arena.upper_m[2]))
            axes.plot(*rim_m[:, :2].T, color=GREY, linewidth=0.8)
        for mark in marks:
            face = INK if self._is_solid(mark) else "none"
            axes.fill(*mark.outline_m.T, facecolor=face, edgecolor=INK, alpha=0.75, zorder=3)
        axes.set(xlim=(left, right), ylim=(bottom, top), xlabel="x (m)", ylabel="y (m)")
        axes.set_title(label(title, 40), fontweight="bold")
        axes.set_aspect("equal")
        axes.locator_params(nbins=4)
        return figure, axes

    def _is_solid(self, mark: Landmark) -> bool:
        width_m = (self.upper_m - self.lower_m)[:2].max()
        return bool(np.ptp(mark.outline_m, axis=0).max() < _SOLID_SHARE * width_m)


def darkest_of(maps: Iterable[Floats]) -> float:
    """One scale for all, which a few crowded cells do not set."""
    shares = np.concatenate([each.ravel() for each in maps])
    return float(np.quantile(shares[shares > 0], 0.98)) if shares.any() else 1.0


def _draw_paths(axes: Axes, paths: Paths, dimensions: int, colour: str) -> None:
    if not paths:
        return
    joined = _joined(path[:, 1:] for path in paths.values())[:, :dimensions]
    many = len(joined) > _MANY_POINTS
    width, alpha = (0.4, 0.5) if many else (1.0, 0.9)
    axes.plot(*joined.T, color=colour, linewidth=width, alpha=alpha, rasterized=many)
    starts = np.array([path[0, 1 : 1 + dimensions] for path in paths.values()])
    axes.plot(*starts.T, "o", color=colour, markersize=3)


def _joined(lines: Iterable[Floats]) -> Floats:
    """As one line with gaps, which is far quicker to draw."""
    gap = np.full((1, 3), np.nan)
    return np.concatenate([part for line in lines for part in (line, gap)])


def _path_table(paths: Paths) -> pd.DataFrame:
    rows = np.concatenate([np.empty((0, 4)), *paths.values()]).round(6)
    names = np.repeat([str(name) for name in paths], [len(path) for path in paths.values()])
    table = pd.DataFrame({"what": "path", "name": names.astype(str)})
    return table.join(pd.DataFrame(rows, columns=["time_s", *XYZ]))


def _mark_table(marks: Sequence[Landmark]) -> pd.DataFrame:
    rows = [
        ("stimulus", f"{mark.name} {place}", *corner_m)
        for place, mark in enumerate(marks, start=1)
        for corner_m in mark.outline_m
    ]
    return pd.DataFrame(rows, columns=["what", "name", "x", "y"]).astype({"x": float, "y": float})
