"""Random orientations and directions."""

import numpy as np

from freemovr.arrays import Floats, unit


def haar_quaternions(rng: np.random.Generator, count: int) -> Floats:
    """Orientations that are uniform on SO(3), as uniform points on the 3-sphere are."""
    return unit(np.asfortranarray(rng.standard_normal((count, 4))))


def von_mises_fisher(rng: np.random.Generator, means: Floats, concentration: float) -> Floats:
    """One direction about each unit vector (n, 3), with density ∝ exp(κ cos angle).

    SciPy's takes one mean at a time. In three dimensions the cosine's distribution has an
    inverse in closed form, written here so that it holds for any κ.
    """
    share = rng.random(len(means))
    if concentration < 1e-12:
        cosine = 1 - 2 * share
    else:
        cosine = 1 + np.log1p(share * np.expm1(-2 * concentration)) / concentration
    noise, axes = rng.standard_normal(means.shape).T.copy(), means.T
    noise -= np.einsum("in,in->n", noise, axes) * axes
    return (cosine * axes + np.sqrt(np.maximum(1 - cosine**2, 0)) * unit(noise.T).T).T
