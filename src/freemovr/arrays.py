"""Array types and the small vector helpers that every package needs."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Image = NDArray[np.uint8]
Records = NDArray[np.void]
"""A structured array."""


def unit(vectors: ArrayLike) -> Floats:
    """Vectors along the last axis, scaled to length 1."""
    array = np.asarray(vectors, float)
    return array / np.linalg.norm(array, axis=-1, keepdims=True)


def directions(azimuths_rad: Floats, elevations_rad: Floats) -> Floats:
    """Unit vectors (..., 3). Azimuth is anticlockwise from +x, seen from above."""
    level = np.cos(elevations_rad)
    parts = level * np.cos(azimuths_rad), level * np.sin(azimuths_rad), np.sin(elevations_rad)
    return np.stack(np.broadcast_arrays(*parts), -1)


def wrap_angle(angle_rad: ArrayLike) -> Floats:
    """The same angle in [-pi, pi)."""
    return (np.asarray(angle_rad, float) + np.pi) % (2 * np.pi) - np.pi


def angle_deg(first: Floats, second: Floats) -> Floats:
    """Between vectors of any length, along the last axis."""
    across = np.linalg.norm(np.cross(first, second), axis=-1)
    return np.degrees(np.arctan2(across, dot(first, second)))


def squares(xyz: Floats) -> Floats:
    """Squared lengths of vectors that lie along the first axis."""
    return np.einsum("i...,i...", xyz, xyz)


def dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Along the last axis; several times quicker than summing a product."""
    return np.einsum("...i,...i->...", first, second)
