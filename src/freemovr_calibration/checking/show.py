"""The `show` step: a picture of the rig, and of how well its cameras cover the arena."""

from pathlib import Path
from typing import Any

import numpy as np

from freemovr.arrays import Floats
from freemovr.eye.outlook import even_directions, hidden_displays, outlook, panorama, view_shares
from freemovr.eye.screen import screen_of
from freemovr.geometry.camera import Camera, CameraSystem
from freemovr.geometry.rays import meeting_points
from freemovr.geometry.triangulation import is_seen
from freemovr.plumbing.drafts import drafted
from freemovr.rig import Rig
from freemovr.rig.arena import Arena
from freemovr_calibration.common.pictures import new_figure, plain
from freemovr_calibration.converting.cameras import facing_cameras, rig_named
from freemovr_calibration.placing.outlines import Outline
from freemovr_calibration.scanning.sight_lines import pixels_in_view
from freemovr_calibration.solving.similarity import is_left_handed

_NUDGE_M = 1e-6


def coverage(system: CameraSystem, points_m: Floats, on_plane: bool) -> tuple[np.ndarray, Floats]:
    """How many cameras see each point, and its RMS error in metres for 1 px of noise."""
    axes = 2 if on_plane else 3
    water = system.water
    views, information = np.zeros(len(points_m), int), np.zeros((len(points_m), axes, axes))
    for camera in system:
        with np.errstate(all="ignore"):
            nudged = points_m + _NUDGE_M * np.eye(4, 3, -1)[: axes + 1, None]
            pixels = camera.project(nudged, water)
            wet = water.apparent_points(camera.centre_m, points_m) if water else points_m
            seen = is_seen(pixels_in_view(camera, None, wet))
        slopes = ((pixels[1:] - pixels[0]) / _NUDGE_M).transpose(1, 0, 2)[seen]
        views += seen
        information[seen] += slopes @ slopes.transpose(0, 2, 1)
    enough, errors_m = views >= axes - 1, np.full(len(points_m), np.nan)
    covariances = np.linalg.inv(information[enough] + 1e-6 * np.eye(axes))
    errors_m[enough] = np.sqrt(np.einsum("nii->n", covariances))
    return views, errors_m


def show(source: str, out: Path) -> dict[str, Any]:
    rig = rig_named(source)
    system = rig.camera_system if rig else facing_cameras(source)
    arena = rig.arena if rig else _where_they_look(system)
    on_plane = bool(rig and rig.tracker.plane_z_m is not None) or len(system) == 1
    grid = np.stack(np.meshgrid(*np.linspace(arena.lower_m, arena.upper_m, 20).T), -1)
    inside = grid[arena.clearance_m(grid) >= -1e-9]
    views, errors_m = coverage(system, inside, on_plane)
    tracked = np.isfinite(errors_m)
    glazed = rig if rig and rig.tank else None
    figure = new_figure(14, 11 if glazed else 8)
    figure.set_layout_engine("constrained", w_pad=0.15, h_pad=0.15)
    cells = figure.add_gridspec(3 if glazed else 2, 3, width_ratios=(2.1, 1, 1))
    figure.suptitle(plain(rig.name if rig else "Cameras") + ": each image's top edge is red")
    draw_rig(figure.add_subplot(cells[:2, 0], projection="3d"), system, arena, rig)
    for row, up in enumerate((1, 2) if arena.size_m[2] else (1,)):
        panels = [
            figure.add_subplot(cells[row if arena.size_m[2] else slice(2), c]) for c in (1, 2)
        ]
        _draw_slice(panels, system, arena, up, on_plane)
    warnings = ["This calibration is left-handed."] if is_left_handed(system) else []
    seen: dict[str, Any] = {}
    if glazed:
        draw_outlook(figure.add_subplot(cells[2, 0]), glazed)
        for column, up in ((1, 1), (2, 2)):
            _draw_screen_shares(figure.add_subplot(cells[2, column]), glazed, up)
        seen["view_share"], seen["mirror_share"] = view_shares(glazed)
        warnings += hidden_displays(seen["view_share"])
    with drafted(out, replace=True) as draft:
        figure.savefig(draft)
    return {
        "picture": str(out),
        "region": "the arena" if rig else "a box about the point that the cameras look at",
        "tracked_share": float(tracked.mean()),
        "three_camera_share": float((views > 2).mean()),
        "median_mm_per_px": 1000 * float(np.median(errors_m[tracked])) if tracked.any() else None,
        "water_height_m": system.water.height_m if system.water else None,
        **seen,
        "cameras": {
            c.name: {"size_px": [c.width, c.height], "position_m": c.centre_m.tolist()}
            for c in system
        },
        "warnings": warnings,
    }


def _where_they_look(system: CameraSystem) -> Arena:
    centres = np.array([camera.centre_m for camera in system])
    axes = np.array([c.rays([(c.width - 1) / 2, (c.height - 1) / 2]) for c in system])
    axes = np.where(np.isfinite(axes), axes, [camera.axis for camera in system])
    middle = meeting_points(None, centres[:, None], axes[:, None])[0]
    spread_m = np.ptp(centres, axis=0).max() or 1.0
    if not np.median(((middle - centres) * axes).sum(1)) > 0.01 * spread_m:  # they do not converge
        middle = (centres + axes * spread_m).mean(0)
    half_m = 0.4 * float(np.median(np.linalg.norm(centres - middle, axis=1))) or 0.5
    lower, upper = tuple((middle - half_m).tolist()), tuple((middle + half_m).tolist())
    return Arena.model_construct(shape="box", lower_m=lower, upper_m=upper)  # of any size


def draw_rig(axes: Any, system: CameraSystem, arena: Arena, rig: Rig | None) -> list[Camera]:
    """Returns the cameras, and those of the projectors that have a known place."""
    for line in Outline(arena).lines_m():
        axes.plot(*line.T, color="0.3" if rig else "0.8", linewidth=1)
    if rig and (rig.screen or any(display.monitor for display in rig.displays)):
        mesh = screen_of(rig).mesh()
        faces = mesh.triangles[:: max(len(mesh.triangles) // 20_000, 1)]
        alpha = 0.12 if len(faces) > 100 else 0.35  # a curved screen is seen through twice
        options = {"triangles": faces, "color": "0.6", "alpha": alpha, "linewidth": 0}
        axes.plot_trisurf(*mesh.vertices_m.T, antialiased=False, **options)
    if system.water and np.isfinite(system.water.height_m):
        x, y = np.meshgrid(*np.array([arena.lower_m, arena.upper_m]).T[:2])
        axes.plot_surface(x, y, np.full((2, 2), system.water.height_m), color="c", alpha=0.2)
    length_m = 0.15 * float(
        np.median([np.linalg.norm(c.centre_m - arena.centre_m) for c in system])
    )
    for camera in system:
        _draw_camera(axes, camera, length_m, "tab:blue")
    projectors = [
        model
        for display in (rig.displays if rig else ())
        if not (display.uses_p2g or display.uses_point_map or display.monitor)
        for model in display.models()
        if model.name in (display.name, *(part.camera for part in display.viewports))
    ]
    for projector in projectors:
        _draw_camera(axes, projector, length_m, "tab:orange")
    axes.set(xlabel="x (m)", ylabel="y (m)", zlabel="z (m)")
    axes.set_aspect("equal")
    axes.locator_params(nbins=4)
    return [*system, *projectors]


def _draw_camera(axes: Any, camera: Camera, length_m: float, colour: str) -> None:
    corners_px = np.array([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)]) * (camera.width, camera.height)
    pinhole = Camera(camera.name, camera.width, camera.height, camera.matrix)
    corners = camera.centre_m + length_m * pinhole.rays(corners_px)
    for line in (corners, *(np.array([camera.centre_m, corner]) for corner in corners[:4])):
        axes.plot(*line.T, color=colour, linewidth=1)
    axes.plot(*corners[:2].T, color="tab:red", linewidth=2)
    axes.text(*camera.centre_m, plain(camera.name), fontsize=9, ha="center", va="bottom")


def _draw_slice(
    panels: list[Any], system: CameraSystem, arena: Arena, up: int, on_plane: bool
) -> None:
    x, y, points = _slice_of(arena, up, 90)
    views, errors_m = coverage(system, points, on_plane)
    outside = arena.clearance_m(points) < -1e-9
    usual_mm = 1000 * np.percentile(np.r_[errors_m[np.isfinite(errors_m) & ~outside], 1e-6], 95)
    maps = (
        (views, "Cameras in view", {"vmin": 0, "vmax": len(system)}),
        (1000 * errors_m, "mm of error for 1 px", {"vmin": 0, "vmax": usual_mm, "cmap": "plasma"}),
    )
    for axes, (values, title, options) in zip(panels, maps, strict=True):
        shown = np.where(outside, np.nan, values).reshape(x.shape)
        _label_slice(axes, axes.pcolormesh(x, y, shown, **options), arena, up, title)


def _slice_of(arena: Arena, up: int, count: int) -> tuple[Floats, Floats, Floats]:
    """A grid through its middle, and the grid's points. Level for `up` = 1, and upright for 2."""
    shares = (np.arange(count)[:, None] + 0.5) / count
    x, y = np.meshgrid(*(arena.lower_m + shares * arena.size_m)[:, [0, up]].T)
    points = np.tile(arena.centre_m, (x.size, 1))
    points[:, 0], points[:, up] = x.ravel(), y.ravel()
    return x, y, points


def _label_slice(axes: Any, mesh: Any, arena: Arena, up: int, title: str) -> None:
    where = f"{'xyz'[3 - up]} = {arena.centre_m[3 - up]:.3g} m"
    axes.set(aspect=1, xlabel="x (m)", ylabel=f"{'xyz'[up]} (m)", title=f"{title}, {where}")
    axes.locator_params(nbins=4)
    axes.figure.colorbar(mesh, ax=axes, location="bottom", shrink=0.8)


def _draw_screen_shares(axes: Any, rig: Rig, up: int) -> None:
    x, y, eyes_m = _slice_of(rig.arena, up, 14)
    lit = outlook(rig, eyes_m[:, None], even_directions(250)).display >= 0
    mesh = axes.pcolormesh(x, y, 100 * lit.mean(1).reshape(x.shape), vmin=0, cmap="cividis")
    _label_slice(axes, mesh, rig.arena, up, "% of view on a display")


def draw_outlook(axes: Any, rig: Rig) -> None:
    from matplotlib import colormaps
    from matplotlib.patches import Patch

    names = [*(plain(display.name) for display in rig.displays), "mirror", "no display"]
    colours = [colormaps["tab10"](place % 10) for place in range(len(rig.displays))]
    colours += [(0.78, 0.88, 0.9, 1.0), (0.2, 0.2, 0.2, 1.0)]
    axes.imshow(np.array(colours)[panorama(rig, 240, 120)], extent=(180, -180, -90, 90))
    axes.set(xlabel="azimuth from +x (°)", ylabel="elevation (°)", title="From the resting eye")
    axes.set(xticks=range(180, -181, -90), yticks=range(-90, 91, 45))
    handles = [Patch(color=colour) for colour in colours]
    axes.legend(handles, names, loc="upper center", bbox_to_anchor=(0.5, -0.22), ncols=4)
