"""A thing in the arena as cameras take it."""

from collections.abc import Sequence
from typing import NamedTuple

from freemovr.arrays import Floats

Link = tuple[float, int, int]
"""An opacity, and the start and stop of a run of ellipsoids with a skin stretched round them."""


class Figure(NamedTuple):
    ellipsoids_m: Floats
    """(n, 4, 3): each one's centre, and its three semi-axes."""
    links: Sequence[Link] = ((1.0, 0, 1),)
    """The faintest first."""
    soft_m: float = 0.0
    """The standard deviation of a blur of its own, as a shadow has."""
