"""The shape of a rig's screen, whether the rig file gives it or only its projectors know it."""

import numpy as np

from freemovr.projection import projector_maps
from freemovr.rig import Rig
from freemovr.surfaces import MeshSurface, Surface
from freemovr.surfaces.triangles import edge_lengths, grid_corners

_GRID = 48
_LONGEST_EDGE = 6
"""In median edges. A longer one joins parts of the image that fall on different places."""


def screen_of(rig: Rig) -> Surface:
    configured = any(display.original_config for display in rig.displays)
    if rig.screen or configured or all(display.monitor for display in rig.displays):
        return rig.surface
    found = []
    for projector in projector_maps(rig).values():
        rows, columns = (np.linspace(0, n - 1, _GRID).astype(int) for n in projector.weight.shape)
        grid = projector.points_m[np.ix_(rows, columns)].astype(float)
        corners = grid.reshape(-1, 3)[grid_corners(_GRID, _GRID)]
        edges_m = edge_lengths(corners).max(1)
        found.append(corners[edges_m < _LONGEST_EDGE * np.nanmedian(edges_m)])
    vertices_m = np.concatenate(found).reshape(-1, 3)
    return MeshSurface(vertices_m, np.arange(len(vertices_m)).reshape(-1, 3))
