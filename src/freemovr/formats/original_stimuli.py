"""What the stimuli of strawlab_freeflight_experiments show, in our worlds' parameters."""

import math
from typing import Any

MODES = tuple(
    f"Stimulus{name}"
    for name in (
        *("Standby", "2DBlit", "OSG", "OSG2", "OSGFile", "Cylinder", "CylinderAndModel"),
        *("CylinderGrating", "StarField", "StarFieldAndModel", "CUDAStarFieldAndModel"),
        "AltitudeEdge",
    )
)
"""Those that the compatible display server has."""
CHECKERBOARD, GREY, EMPTY_SCENE = "checkerboard16.png", "gray.png", "midgray.osg"
DRUM_LIFT_M = 0.5
"""The drum's middle is this far above the centre that it is given, whatever its height."""
STAND_INS: dict[str, dict[str, Any]] = {
    CHECKERBOARD: {"checks": (16, 16), "contrast": 1.0},
    GREY: {"contrast": 0.0},
}
"""The drum's parameters for its two usual images, where their files are not at hand."""
CUBE_PX = 512
PLAIN_STAR_PX, CUDA_STAR_PX, CUDA_STARS, CUDA_HALF_SIDE_M = 5.0, 101.0, 2500, 10.0


def plain_stars(size_px: float, cube_px: int = CUBE_PX) -> dict[str, Any]:
    """On average 1,250 are born in a second."""
    return {"count": 6250, "cube_m": 2.0, "lifetime_s": 5.0, **_angular(size_px, cube_px)}


def cuda_stars(
    size_px: float, count: float, half_side_m: float, angular: bool, cube_px: int = CUBE_PX
) -> dict[str, Any]:
    """Unless it is `angular`, the size is that of a star 1 m away."""
    size = _angular(size_px, cube_px) if angular else {"diameter_m": 2 * size_px / cube_px}
    return {"count": count, "cube_m": 2 * half_side_m, **size}


def _angular(size_px: float, cube_px: int) -> dict[str, float]:
    """As in the middle of a face of the cube map."""
    return {"diameter_deg": min(math.degrees(2 * math.atan(size_px / cube_px)), 89)}
