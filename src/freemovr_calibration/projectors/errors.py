"""An error on the screen, as the animal sees it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from freemovr.arrays import Floats, angle_deg
from freemovr.geometry.refraction import Tank
from freemovr.rig import Rig


def sight(tank: Tank | None, eyes_m: ArrayLike, points_m: Floats) -> Floats:
    """The directions, of any length, in which eyes see points of the screen."""
    return tank.sight(eyes_m, points_m) if tank else points_m - np.asarray(eyes_m, float)


class ScreenErrors(NamedTuple):
    mm: Floats
    deg: Floats

    @classmethod
    def between(cls, first_m: Floats, second_m: Floats, rig: Rig) -> "ScreenErrors":
        """Seen from the resting eye."""
        eye_m = rig.rendering.tethered_eye_m if rig.rendering.tethered else rig.resting_eye_m
        gaps_mm = 1000 * np.linalg.norm(first_m - second_m, axis=-1)
        return cls(gaps_mm, angle_deg(*(sight(rig.glazing, eye_m, p) for p in (first_m, second_m))))

    def figures(self) -> dict[str, float]:
        """95th percentiles."""
        known = np.isfinite(self.mm)
        pairs = {"error_mm": self.mm[known], "error_deg": self.deg[known]}
        return {k: float(np.percentile(v, 95)) if len(v) else np.nan for k, v in pairs.items()}
