"""Light through one flat wall, by bisection, and screens that are seen through a tank."""

import numpy as np

from freemovr.geometry.refraction import Layer, Tank, Wall
from freemovr.rig.tank import TankSettings
from support.rigs import normalised

BOX = {"lower_m": [-0.17, -0.15, -0.09], "upper_m": [0.17, 0.15, 0], "glass_m": 0.006}
"""That of the rig `tank`."""
TANK = TankSettings(**BOX).medium()
_LEANING = tuple(normalised(np.array((1.0, 0.3, -0.4))))
WEDGE = Tank(
    (
        Wall("surface", (0, 0, 0), (0, 0, 1)),
        Wall(
            "pane",
            (0.1, 0, 0),
            _LEANING,
            (Layer(0.004, 1.49), Layer(0.002, 1.2), Layer(0.005, 1.6)),
        ),
    )
)


def seen_through(normal, slabs, eye_m, points_m):
    """Unit directions at the eye. `slabs` are depths and indices, from the water out."""
    offsets_m = np.subtract(points_m, eye_m)
    across_m = offsets_m - (offsets_m @ normal)[..., None] * np.array(normal)
    reach_m = np.linalg.norm(across_m, axis=-1, keepdims=True)
    low, high = 0 * reach_m, 0 * reach_m + min(index for _, index in slabs)
    for _ in range(40):
        kept = (low + high) / 2
        far = sum(m * np.tan(np.arcsin(kept / index)) for m, index in slabs) > reach_m
        low, high = np.where(far, low, kept), np.where(far, kept, high)
    angle = np.arcsin(kept / slabs[0][1])
    return np.cos(angle) * normal + np.sin(angle) * across_m / reach_m


def screens(width=320, height=192):
    """By name: a tank, and the points of a map."""
    v, u = np.mgrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]

    def at(x, y, z):
        return np.stack(np.broadcast_arrays(x, y, z), -1).astype(np.float32)

    ring = np.cos(1.2 * v)
    return {
        "film": (TANK, at(0.17 * u, 0.15 * v, -0.096)),
        "thin gap": (TANK, at(0.17 * u, 0.15 * v, -0.0963)),
        "peeling film": (TANK, at(0.17 * u, 0.15 * v, -0.096 - 0.003 * u.clip(0) ** 2)),
        "large monitor": (TANK, at(0.186, 0.25 * u, 0.12 * v - 0.04)),
        "tilted monitor": (TANK, at(0.2 + 0.004 * u + 0.002 * v, 0.14 * u, 0.04 * v - 0.045)),
        "out of the water": (TANK, at(0.15 * u, 0.12 * v, -0.095 + 0.02 * u)),
        "globe": (WEDGE, 0.3 * at(ring * np.cos(3 * u), ring * np.sin(3 * u), np.sin(1.2 * v))),
    }
