"""The exponential, logarithm and adjoint of SE(3), for arrays of poses.

A pose is a 4x4 matrix, as `Pose.matrix` gives it. A twist is six numbers, rotation first:
(ω, v). Both may have any leading axes.
"""

import numpy as np
from numpy.typing import ArrayLike

from freemovr.arrays import Floats, squares, unit

# Below this angle, a coefficient loses digits to cancellation and comes from its series.
_SMALL_RAD = 0.01


def hat(vectors: ArrayLike) -> Floats:
    """The matrices that take the cross product with these vectors."""
    array = np.asarray(vectors, float)
    matrices = np.zeros((*array.shape[:-1], 9))
    matrices[..., [7, 2, 3]], matrices[..., [5, 6, 1]] = array, -array
    return matrices.reshape(*array.shape, 3)


def exp(twists: ArrayLike) -> Floats:
    """Rodrigues' R = I + aW + bW² and the translation V v, with V = I + bW + cW², W = hat(ω)."""
    array = np.asarray(twists, float)
    return np.ascontiguousarray(moved(np.eye(4), array))


def log(poses: ArrayLike) -> Floats:
    """The twists whose `exp` are these poses, turning by π at most."""
    array = np.asarray(poses, float)
    omega = rotation_vectors(quaternions(array))
    angle = _lengths(omega)[..., None, None]
    small, square = angle < _SMALL_RAD, angle**2
    half = np.where(small, 1.0, angle / 2)
    d = np.where(
        small,
        1 / 12 + square / 720 + square**2 / 30240,
        (1 - half / np.tan(half)) / (2 * half) ** 2,
    )
    w = hat(omega)
    v_inverse = np.eye(3) - w / 2 + d * (w @ w)
    return np.concatenate([omega, _times(v_inverse, array[..., :3, 3])], axis=-1)


def adjoint(a_from_b: ArrayLike) -> Floats:
    """The 6x6 matrices that take twists in frame b to frame a: exp(Ad ξ) T = T exp(ξ)."""
    array = np.asarray(a_from_b, float)
    rotations = array[..., :3, :3]
    matrices = np.zeros((*array.shape[:-2], 6, 6))
    matrices[..., :3, :3] = matrices[..., 3:, 3:] = rotations
    matrices[..., 3:, :3] = hat(array[..., :3, 3]) @ rotations
    return matrices


def moved(world_from_body: Floats, body_twists: Floats) -> Floats:
    """T ← T exp(ξ). That is exp(Ad ξ) T, with the twist taken to the world's frame."""
    poses, twists = _turned_over(world_from_body, body_twists)
    omega, (a, b, c) = twists[:3], _coefficients(twists[:3])
    ends = np.empty((4, 4, *np.broadcast(poses[0, 0], a).shape))
    # A row of R exp(W) is that of R, turned back.
    ends[:3, :3] = _rodrigues(omega[:, None], -a, b, poses[:3, :3])
    ends[3, :3] = poses[3, :3] + _shifts(poses, twists, b, c)
    ends[:, 3] = poses[:, 3]
    return ends.T


def displacements(world_from_body: Floats, body_twists: Floats) -> Floats:
    """How far `moved` takes each origin, in the world's frame, for a fraction of its cost."""
    poses, twists = _turned_over(world_from_body, body_twists)
    return _shifts(poses, twists, *_coefficients(twists[:3])[1:]).T


def made_rigid(poses: Floats) -> Floats:
    """Takes out the rounding that many products leave, by one Newton step towards RᵀR = I."""
    columns, rigid = poses.T[:3, :3], poses.copy("K")
    products = np.einsum("ik...,jk...->ij...", columns, columns)
    rigid.T[:3, :3] = 1.5 * columns - 0.5 * np.einsum("ij...,jk...->ik...", products, columns)
    return rigid


def quaternions(poses: Floats) -> Floats:
    """The orientations as x, y, z, w."""
    r = poses[..., :3, :3]
    trace = np.trace(r, axis1=-2, axis2=-1)
    # This is 4qqᵀ. Its row with the largest diagonal gives q with no loss, even at half a turn.
    outer = np.empty((*r.shape[:-2], 4, 4))
    outer[..., :3, :3] = r + r.mT + (1 - trace)[..., None, None] * np.eye(3)
    outer[..., 3, :3] = outer[..., :3, 3] = (r - r.mT)[..., [2, 0, 1], [1, 2, 0]]
    outer[..., 3, 3] = 1 + trace
    best = np.diagonal(outer, axis1=-2, axis2=-1).argmax(-1)
    return unit(np.take_along_axis(outer, best[..., None, None], axis=-2)[..., 0, :])


def rotation_vectors(xyzw: Floats) -> Floats:
    """Axis times angle of unit quaternions, the shorter way round."""
    vector, w = xyzw[..., :3], xyzw[..., 3]
    sine = np.maximum(_lengths(vector), 1e-100)
    return vector * np.copysign(2 * np.arctan2(sine, np.abs(w)) / sine, w)[..., None]


def _turned_over(poses: Floats, twists: Floats) -> tuple[Floats, Floats]:
    """With all axes reversed, so that NumPy's inner loops run along the many, not along xyz."""
    more = (poses.ndim - 2) - (twists.ndim - 1)
    poses, twists = poses[(None,) * -more], twists[(None,) * more]
    return np.ascontiguousarray(poses.T), np.ascontiguousarray(twists.T)


def _shifts(poses: Floats, twists: Floats, b: Floats, c: Floats) -> Floats:
    return np.einsum("ji...,j...->i...", poses[:3, :3], _rodrigues(twists[:3], b, c, twists[3:]))


def _coefficients(omega: Floats) -> tuple[Floats, Floats, Floats]:
    """sin θ / θ, (1 − cos θ) / θ² and (θ − sin θ) / θ³, where θ = |ω|."""
    square = np.maximum(squares(omega), 1e-200)
    half = np.sqrt(square) / 2
    tangent = np.tan(half)
    ratio = tangent / half
    a = ratio / (1 + tangent**2)
    # For a small θ the last loses digits, but what it multiplies is as small as θ².
    return a, a * ratio / 2, (1 - a) / square


def _rodrigues(omega: Floats, first: Floats, second: Floats, vectors: Floats) -> Floats:
    """(I + first W + second W²) vectors."""
    once = _cross(omega, vectors)
    result = _cross(omega, once)
    result *= second
    once *= first
    result += once
    result += vectors
    return result


def _cross(left: Floats, right: Floats) -> Floats:
    crossed = np.empty(np.broadcast(left, right).shape)
    for i, j, k in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
        part = np.multiply(left[j], right[k], out=crossed[i, ...])
        part -= left[k] * right[j]
    return crossed


def _lengths(vectors: Floats) -> Floats:
    return np.sqrt(np.einsum("...i,...i", vectors, vectors))


def _times(matrices: Floats, vectors: Floats) -> Floats:
    return np.einsum("...ij,...j->...i", matrices, vectors)
