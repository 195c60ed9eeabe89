"""Pixels that strike the screen at a grazing angle, and so light a long streak of it.

One look-up at the centre of such a pixel would alias, so the warp takes four along the streak.
"""

import numpy as np

from freemovr.maps.patches import slopes
from freemovr.projection import ProjectorMap

# In multiples of the projector's median pixel length.
_MIN_STREAK, _MAX_STREAK = 1.75, 16


def streaks_m(projector_map: ProjectorMap) -> np.ndarray | None:
    """(height, width, 3): each streak from end to end, and zero for other pixels. None if none."""
    if not projector_map.on_screen.any():
        return None
    down, across = slopes(projector_map.points_m)
    down_m2, across_m2 = (np.einsum("rcd,rcd->rc", step, step) for step in (down, across))
    length_m = np.sqrt(np.maximum(down_m2, across_m2))
    usual_m = np.median(length_m[projector_map.on_screen])
    long = projector_map.on_screen & (length_m > _MIN_STREAK * usual_m)
    if not long.any():
        return None
    streaks = np.zeros_like(down)
    streaks[long] = np.where((down_m2 > across_m2)[long, None], down[long], across[long])
    streaks[long] *= np.minimum(_MAX_STREAK * usual_m / length_m[long, None], 1)
    return streaks
