"""The shape of an unknown screen, from projector pixels that two or more views see."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import spsolve
from scipy.spatial import KDTree

from freemovr.arrays import Floats
from freemovr.errors import InputError
from freemovr.geometry.camera import CameraSystem
from freemovr.geometry.triangulation import triangulate
from freemovr.maps.patches import Mask
from freemovr.surfaces import MeshSurface
from freemovr.surfaces.triangles import grid_corners
from freemovr_calibration.projectors.spline import bending
from freemovr_calibration.scanning.decoding import Decoded
from freemovr_calibration.scanning.sequence import Patterns
from freemovr_calibration.scanning.sight_lines import screen_pixels

_NODES_ACROSS = 128
_WORST_MISS_PX = 1.5
_LEAST_NODES = 40
_JUMP = 4.0
"""An edge this many times longer than those about it spans a gap, not the screen."""
_RIM_NODES = 2
"""Added all round, since cameras read nothing at the very edge of the light."""


class _Sheet(NamedTuple):
    """The screen on a grid of one viewport's pixels."""

    points_m: Floats
    """(rows, columns, 3), NaN where it is unknown."""
    cell_m: Floats
    """The distance to the farthest neighbour, which is least where the light falls square on."""


def mesh_screen(
    viewports: Iterable[tuple[Patterns, list[Decoded]]], views: CameraSystem
) -> MeshSurface:
    sheets = []
    for sequence, decoded in viewports:
        points_m = _triangulated(sequence, decoded, views)
        sheets += [_sheet(points_m, part) for part in _parts(points_m)]
    if not sheets:
        raise InputError(
            "No part of the screen is seen from two places, so its shape cannot be measured. "
            "Add views with `calibrate scan --camera`, or give the shape in the rig file."
        )
    vertices, triangles, uv, count = [], [], [], 0
    for index, sheet in enumerate(sheets):
        rows, columns = sheet.cell_m.shape
        own = grid_corners(rows, columns)
        points_m = sheet.points_m.reshape(-1, 3)
        own = own[np.isfinite(points_m[own, 0]).all(1) & ~_covered(index, sheets)[own].all(1)]
        used, own = np.unique(own, return_inverse=True)
        vertices.append(points_m[used])
        triangles.append(own.reshape(-1, 3) + count)
        u = (index + (used % columns + 0.5) / columns) / len(sheets)
        uv.append(np.column_stack([u, 1 - (used // columns + 0.5) / rows]))
        count += len(used)
    return MeshSurface(*map(np.concatenate, (vertices, triangles, uv)))


def _triangulated(sequence: Patterns, decoded: list[Decoded], views: CameraSystem) -> Floats:
    step_px, rim = max(sequence.size_px) / _NODES_ACROSS, _RIM_NODES
    columns, rows = (np.arange(-rim, side / step_px + rim + 1) for side in sequence.size_px)
    nodes_px = step_px * np.stack(np.meshgrid(columns, rows), -1).reshape(-1, 2)
    points_m = np.full((len(nodes_px), 3), np.nan)
    decoded = [each for each in decoded if len(each.sightings)]
    if len(decoded) >= 2:
        system = CameraSystem(tuple(views[each.view] for each in decoded), views.water)
        pixels = np.stack([each.sightings.where_seen(nodes_px) for each in decoded])
        pending = np.arange(len(nodes_px))
        while len(pending := pending[np.isfinite(pixels[:, pending, 0]).sum(0) >= 2]):
            found_m = triangulate(system, pixels[:, pending])
            again = np.stack([screen_pixels(c, views.water, found_m) for c in system])
            misses_px = np.linalg.norm(again - pixels[:, pending], axis=-1)
            misses_px = np.where(np.isfinite(pixels[:, pending, 0]), misses_px, 0)
            good = misses_px.max(0) < _WORST_MISS_PX
            points_m[pending[good]] = found_m[good]
            pending, misses_px = pending[~good], misses_px[:, ~good]
            pixels[np.argmax(misses_px, 0), pending] = np.nan
    return points_m.reshape(len(rows), len(columns), 3)


def _edges_m(points_m: Floats) -> list[Floats]:
    """From each node to the one below it, and to the one on its right."""
    return [np.linalg.norm(np.diff(points_m, axis=a, append=np.nan), axis=-1) for a in (0, 1)]


def _parts(points_m: Floats) -> list[Mask]:
    """The nodes of each stretch of screen that runs without a break."""
    known = np.isfinite(points_m[..., 0])
    for axis, edges_m in enumerate(_edges_m(points_m)):
        before, after = np.roll(edges_m, 1, axis), np.roll(edges_m, -1, axis)
        jump = edges_m > _JUMP * np.fmin(before, after)
        known &= ~(jump | np.roll(jump, 1, axis))
    labels, count = ndimage.label(known)
    parts = (labels == label for label in range(1, count + 1))
    return [part for part in parts if part.sum() >= _LEAST_NODES]


def _sheet(points_m: Floats, known: Mask) -> _Sheet:
    """Lightly smoothed, with holes bridged as a thin plate would bridge them."""
    square = np.ones((3, 3))
    region = ndimage.binary_fill_holes(known | ndimage.binary_closing(known, square, 2))
    region = ndimage.binary_dilation(region, square, _RIM_NODES)
    nodes, rows = np.flatnonzero(region), bending(region.shape, 3)
    rows = rows[abs(rows) @ ~region.ravel() == 0][:, nodes]
    slack = bending(region.shape, 1)
    slack = slack[abs(slack) @ ~region.ravel() == 0][:, nodes]
    penalty = 0.02 * (rows.T @ rows) + 1e-9 * (slack.T @ slack)
    values, weights = np.nan_to_num(points_m[region]), known[region].astype(float)
    for _ in range(2):
        fitted = spsolve((sparse.diags_array(weights) + penalty).tocsc(), weights[:, None] * values)
        misses_m = np.linalg.norm(fitted - values, axis=1)
        weights = weights * (misses_m < 20 * np.median(misses_m[weights > 0]) + 1e-5)
    smooth_m = np.full_like(points_m, np.nan)
    smooth_m[region] = fitted
    down_m, across_m = _edges_m(smooth_m)
    edges_m = [down_m, across_m, np.roll(down_m, 1, 0), np.roll(across_m, 1, 1)]
    return _Sheet(smooth_m, np.fmax.reduce(edges_m))


def _covered(index: int, sheets: list[_Sheet]) -> Mask:
    """A sheet's nodes that another sheet holds in finer detail. The two still overlap a little."""
    own = sheets[index]
    points_m, cell_m = own.points_m.reshape(-1, 3), own.cell_m.ravel()
    known, covered = np.isfinite(points_m[:, 0]), np.zeros(len(cell_m), bool)
    for other_index, other in enumerate(sheets):
        inner = ndimage.binary_erosion(np.isfinite(other.cell_m), iterations=_RIM_NODES + 2)
        if other_index != index and inner.any():
            gap_m, near = KDTree(other.points_m[inner]).query(points_m[known])
            theirs_m, ours_m = other.cell_m[inner][near], np.nan_to_num(cell_m[known])
            rim = ~ndimage.binary_erosion(np.isfinite(own.cell_m), iterations=_RIM_NODES)
            finer = theirs_m < ours_m * (1.1 if other_index < index else 0.9)
            # Where light grazes the screen, a node may be off it by much of its own long cell.
            close = gap_m < np.maximum(theirs_m, 0.8 * ours_m)
            covered[known] |= close & (finer | rim.ravel()[known])
    return covered


def write_mesh(path: Path, mesh: MeshSurface) -> None:
    """As PLY, with texture coordinates."""
    import trimesh

    visual = trimesh.visual.TextureVisuals(uv=mesh.vertex_uv)
    trimesh.Trimesh(mesh.vertices_m, mesh.triangles, visual=visual, process=False).export(path)
