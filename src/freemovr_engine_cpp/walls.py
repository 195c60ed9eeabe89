"""A tank's walls, as the engine and the CUDA kernels read them."""

import numpy as np
from numpy.typing import NDArray

from freemovr.geometry.refraction import CONTACT_M, Layer, Medium

_ROUNDING_M = 1e-6
"""A point this near to a wet face is in the water, since a map's floats cannot tell."""
_NO_END_M = 1e30


def wall_rows(medium: Medium | None) -> NDArray[np.float32]:
    """(walls, rows, 4). A wall's first row is its normal, and its wet face's distance along that.

    Then come the water, the layers and the air: how far beyond the wet face each ends, its index,
    and the two tolerances. Layers of no thickness give every wall as many, and at least one.
    """
    if medium is None:
        return np.zeros((0, 0, 4), np.float32)
    count, table = max(1, *(len(wall.layers) for wall in medium.walls)), []
    for wall in medium.walls:
        water = [Layer(0.0, medium.index)] * (1 + count - len(wall.layers))
        depths_m, indices = zip(*water, *wall.layers, Layer(_NO_END_M, 1.0), strict=True)
        slabs = zip(np.cumsum(depths_m), indices, strict=True)
        plane = *wall.normal, np.dot(wall.normal, wall.point_m)
        table.append([plane, *((*slab, _ROUNDING_M, CONTACT_M) for slab in slabs)])
    return np.array(table, np.float32)
