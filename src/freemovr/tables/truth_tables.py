"""What only a simulation knows about its screen, and about the animals' eyes."""

from typing import TYPE_CHECKING, Any

import numpy as np

from freemovr.tables.braid_tables import FRAME
from freemovr.tables.table import Column, Table

if TYPE_CHECKING:
    from freemovr.maps.projector_map import ProjectorMap

SAMPLED_PIXELS = 64

TRUE_HEADS = Table(
    "true_heads.csv.gz",
    "Simulations only: where each animal's eyes really were, and where its head pointed.",
    (
        Column("animal", int, "", "its number"),
        FRAME,
        *(Column(axis, float, "m", "midway between the eyes") for axis in "xyz"),
        *(Column(f"q{axis}", float, "", "arena_from_head; x is ahead") for axis in "xyzw"),
    ),
)
TRUE_SCREEN = Table(
    "true_screen.csv",
    "Simulations only: where some pixels really land, if that differs from the calibration.",
    (
        Column("display", str, "", "its name in the rig file"),
        *(Column(name, int, "px", "the pixel") for name in ("column", "row")),
        *(Column(axis, float, "m", "where the calibration puts it") for axis in "xyz"),
        *(Column(f"true_{axis}", float, "m", "where it lands") for axis in "xyz"),
    ),
)


def true_screen_rows(
    display: str, calibrated: "ProjectorMap", true: "ProjectorMap"
) -> list[tuple[Any, ...]]:
    """For a grid of the pixels that are lit and reach the screen."""
    lit = (calibrated.weight > 0) & true.on_screen
    step = max(int(np.sqrt(np.count_nonzero(lit) / SAMPLED_PIXELS)), 1)
    pixels = np.argwhere(lit[step // 2 :: step, step // 2 :: step]) * step + step // 2
    return [
        (display, u, v, *calibrated.points_m[v, u].tolist(), *true.points_m[v, u].tolist())
        for v, u in pixels.tolist()
    ]
