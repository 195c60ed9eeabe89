"""The rig and its maps, in 3D."""

from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from mpl_toolkits.mplot3d.art3d import Line3DCollection, Poly3DCollection

from freemovr.rig import Rig
from freemovr.rig.wireframe import wireframe
from freemovr_analysis.report import plots
from freemovr_analysis.report.blocks import Drawn
from freemovr_analysis.series import XYZ
from freemovr_calibration.checking.show import draw_rig
from freemovr_design.survey import Survey

_SQUARE = np.array([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)]) / 2


def layout(rig: Rig) -> Drawn:
    figure = Figure((plots.WIDE_IN, 5.2))
    axes = figure.add_axes((0, 0.03, 1, 0.97), projection="3d")
    devices = draw_rig(axes, rig.camera_system, rig.arena, rig)
    rows = [(each.name, *each.centre_m, *each.axis) for each in devices]
    return plots.finish(
        figure, pd.DataFrame(rows, columns=["name", *XYZ, "aim_x", "aim_y", "aim_z"])
    )


def layers(rig: Rig, survey: Survey, name: str, title: str, more_is_better: bool) -> Drawn:
    """Level cuts through the arena, drawn apart so that none hides another. Yellow is good."""
    values, arena = survey.maps[name], rig.arena
    low, high = np.nan_to_num(
        [survey.percentile(name, p) for p in (0, 100 if more_is_better else 95)]
    )
    shades = mpl.colormaps["viridis" if more_is_better else "viridis_r"].with_extremes(bad="0.8")
    scale = ScalarMappable(mpl.colors.Normalize(low, max(high, 1.05 * low, low + 1e-9)), shades)
    figure = Figure((plots.NARROW_IN, 3.9))
    axes: Any = figure.add_axes((0, 0.2, 0.88, 0.8), projection="3d")
    colours = scale.to_rgba(np.ma.masked_invalid(values))
    squares = survey.places_m[:, None] + _SQUARE * survey.cell_m
    axes.add_collection3d(Poly3DCollection(squares, fc=colours, ec=colours, lw=0.3))
    axes.add_collection3d(Line3DCollection(wireframe(arena), color=plots.GREY, linewidth=0.5))
    width_m, heights_m = arena.size_m[:2].max(), np.unique(survey.places_m[:, 2])
    for axis, low_m, high_m in zip("xy", arena.lower_m, arena.upper_m, strict=False):
        axes.set(**{f"{axis}lim": (low_m, high_m), f"{axis}label": f"{axis} (m)"})
        axes.set(**{f"{axis}ticks": (low_m, high_m)})
    pad_m = 0.01 * width_m
    axes.set_zlim(
        min(arena.lower_m[2], heights_m[0] - pad_m), max(arena.upper_m[2], heights_m[-1] + pad_m)
    )
    axes.set_zticks(heights_m, [f"{height_m:.3g}" for height_m in heights_m])
    axes.set_zlabel("z (m)")
    sides = np.maximum(arena.size_m[:2] / width_m, 0.5)
    axes.set_box_aspect((*sides, 1.2 if len(heights_m) > 1 else 0.1), zoom=0.95)
    axes.view_init(16 if len(heights_m) > 1 else 45, -68)
    axes.grid(False)
    bar = figure.add_axes((0.12, 0.11, 0.76, 0.03))
    figure.colorbar(scale, bar, orientation="horizontal", label=title).ax.locator_params(nbins=4)
    return plots.finish(figure, pd.DataFrame(survey.places_m, columns=XYZ).assign(**{name: values}))
