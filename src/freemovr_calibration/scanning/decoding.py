"""From a camera's images of the patterns to pairs of camera and projector pixels.

Every image enters through a difference, so steady ambient light cancels. Pixels are pooled in
small blocks, which averages their noise and exposes false ones.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from freemovr.arrays import Floats, Image
from freemovr.maps.patches import Mask
from freemovr_calibration.common.sampling import Rows
from freemovr_calibration.scanning.folder import Take
from freemovr_calibration.scanning.sequence import FRINGE_STEPS, Patterns

SATURATED = 254
_LEAST_FRINGE_LEVELS = 4.0
MOST_SLANT = 10.0
"""A view that squeezes the screen by more sees it from its edge."""
_BLOCKS_ACROSS = 128
_LEAST_BLOCKS_IN_PIECE = 20
_CAMERA_MODEL_ERROR_PX = 0.1

Integers = NDArray[np.intp]


@dataclass(frozen=True)
class PixelPairs(Rows):
    """A row for each block of camera pixels that saw the patterns clearly."""

    camera_px: Floats
    projector_px: Floats
    slopes: Floats
    """(n, 2, 2): projector pixels per camera pixel."""
    sigma_px: Floats
    """Of the projector pixel."""
    white: Floats
    """Grey levels that come straight from the projector at full drive. NaN if saturated."""
    piece: Integers
    """Shared by the blocks over which the projector's image runs unbroken."""

    @property
    def slants(self) -> Floats:
        """How much more the picture is squeezed one way than the other."""
        return np.linalg.cond(self.slopes)

    def where_seen(self, projector_px: Floats) -> Floats:
        """The camera's pixels for these of the projector, from the nearest blocks; or NaN."""
        if len(self) < _LEAST_BLOCKS_IN_PIECE:
            return np.full_like(projector_px, np.nan)
        block_px = np.linalg.norm(np.diff(self.camera_px, axis=0), axis=1).min()
        near = KDTree(self.projector_px).query(projector_px, 3)[1]
        offsets = projector_px[:, None] - self.projector_px[near]
        steps = np.einsum("nkij,nkj->nki", np.linalg.inv(self.slopes)[near], offsets)
        guesses, reach = self.camera_px[near] + steps, np.linalg.norm(steps, axis=-1) / block_px
        agree = np.linalg.norm(guesses - guesses[:, :1], axis=-1) < 1.5
        weights = agree / (0.1 + reach**2)
        found = (weights[..., None] * guesses).sum(1) / weights.sum(1, keepdims=True)
        return np.where(reach[:, :1] < 1.2, found, np.nan)


class Decoded(NamedTuple):
    """One view of one viewport."""

    display: str
    viewport: int
    view: str
    size_px: tuple[int, int]
    sightings: PixelPairs
    clear: Mask
    """The camera's pixels that show fringes."""
    dark: Mask
    """Those that show no trace of them."""
    lit_share: float
    """In patches that are wide enough to read, unlike specks and a screen seen from its edge."""
    saturated_share: float
    """Of the lit pixels."""

    @property
    def key(self) -> str:
        """What a map's evidence calls it."""
        return f"{self.view}/{self.viewport}"


def decode(take: Take) -> list[Decoded]:
    images = take.images()
    return [_decode(take, index, images) for index in range(take.sequence.viewport_count)]


class _Axis(NamedTuple):
    position_px: np.ndarray
    fringe: np.ndarray
    """Its amplitude, in grey levels."""
    white: np.ndarray
    saturated: np.ndarray


def _decode(take: Take, viewport: int, images: Iterator[Image]) -> Decoded:
    black, white = islice(images, 2)
    axes = [_decode_axis(take.sequence, axis, images) for axis in (0, 1)]
    contrast = cv2.blur(cv2.subtract(white, black, dtype=cv2.CV_32F), (3, 3))
    direct = (axes[0].white + axes[1].white) / 2
    lit = cv2.blur(direct, (3, 3)) > 2.5 * _LEAST_FRINGE_LEVELS
    fringe = np.minimum(axes[0].fringe, axes[1].fringe)
    saturated = axes[0].saturated | axes[1].saturated
    clear = (fringe > np.maximum(_LEAST_FRINGE_LEVELS, 0.1 * contrast)) & lit & ~saturated
    # Blur drags the phase inwards at the edge of the light. Lone bad pixels are no edge.
    usable = clear & cv2.erode(cv2.medianBlur(clear.view(np.uint8), 3), np.ones((5, 5))).view(bool)
    usable[[0, -1]] = usable[:, [0, -1]] = False
    for axis in axes:
        jump_px = np.abs(axis.position_px - cv2.medianBlur(axis.position_px, 3))
        usable &= jump_px < take.sequence.period_px / 4
    direct[white >= SATURATED] = np.nan
    found = _pool([axis.position_px for axis in axes], direct, usable, take.sequence)
    strongest = cv2.blur(np.maximum(axes[0].fringe, axes[1].fringe), (5, 5))
    return Decoded(
        take.display,
        viewport,
        take.view,
        (black.shape[1], black.shape[0]),
        found,
        clear,
        (strongest < _LEAST_FRINGE_LEVELS / 1.5) & (white < SATURATED),
        float(cv2.morphologyEx(lit.view(np.uint8), cv2.MORPH_OPEN, np.ones((9, 9))).mean()),
        float((saturated & lit).sum() / max(1, lit.sum())),
    )


def _decode_axis(sequence: Patterns, axis: int, images: Iterator[Image]) -> _Axis:
    differences = [
        cv2.subtract(next(images), next(images), dtype=cv2.CV_16S)
        for _ in range(sequence.bits(axis))
    ]
    cell, binary = np.zeros(differences[0].shape, np.uint16), np.zeros(differences[0].shape, bool)
    for difference in differences:
        binary ^= difference > 0
        cell = cell << 1 | binary
    cosine, sine = np.zeros((2, *cell.shape), np.float32)
    saturated = np.zeros(cell.shape, bool)
    for step, image in enumerate(islice(images, FRINGE_STEPS)):
        angle = math.tau * step / FRINGE_STEPS
        cosine += np.float32(math.cos(angle)) * image
        sine += np.float32(math.sin(angle)) * image
        saturated |= image >= SATURATED
    turns = np.arctan2(sine, cosine) / np.float32(math.tau)
    coarse = (cell + np.float32(0.5)) / 2 - np.float32(0.5 / sequence.period_px)
    turns += np.rint(coarse - turns)
    # Light scattered off the screen is alike under fine stripes and their inverse. Of two fine
    # bits, take the one whose edges are farther away: bit 1 has them at odd turns.
    near_edge = np.abs(turns - 2 * np.floor(turns / 2) - 1) < 0.5
    white = np.abs(np.where(near_edge, differences[-3], differences[-2])).astype(np.float32)
    fringe = np.sqrt(cosine * cosine + sine * sine) * np.float32(2 / FRINGE_STEPS)
    return _Axis(turns * np.float32(sequence.period_px), fringe, white, saturated)


def _pool(
    position_px: list[np.ndarray], white: np.ndarray, usable: Mask, sequence: Patterns
) -> PixelPairs:
    """Fits a plane to the projector's coordinates in each block."""
    side = max(5, max(usable.shape) // _BLOCKS_ACROSS)
    down, across = usable.shape[0] // side, usable.shape[1] // side

    def blocks(image: np.ndarray) -> np.ndarray:
        tiles = image[: down * side, : across * side].reshape(down, side, across, side)
        return tiles.swapaxes(1, 2).reshape(down * across, side * side)

    weights = blocks(usable)
    chosen = np.flatnonzero(weights.mean(1) > 0.75)
    weights = weights[chosen].astype(float)
    values = np.stack([blocks(each)[chosen] for each in position_px], -1).astype(float)
    y, x = np.indices((side, side)).reshape(2, -1) - (side - 1) / 2
    design = np.column_stack([np.ones(side * side), x, y])
    products = (design[:, :, None] * design[:, None]).reshape(-1, 9)
    for _ in range(2):
        normal = (weights @ products).reshape(-1, 3, 3) + 1e-9 * np.eye(3)
        planes = np.linalg.solve(normal, design.T @ (weights[..., None] * values))
        misses = values - design @ planes
        squares = np.einsum("nij,nij->ni", misses, misses)
        variance = (weights * squares).sum(1) / (weights.sum(1) - 3)
        kept, weights = weights, weights * (squares < 5 * variance[:, None] + 1e-4)
    slopes = planes[:, 1:].swapaxes(1, 2)
    steepest = np.linalg.norm(slopes, axis=(1, 2))
    found = PixelPairs(
        camera_px=np.column_stack([chosen % across, chosen // across]) * side + (side - 1) / 2,
        projector_px=planes[:, 0],
        slopes=slopes,
        sigma_px=np.sqrt(variance / kept.sum(1) + (_CAMERA_MODEL_ERROR_PX * steepest) ** 2),
        white=np.where(kept, blocks(white)[chosen], 0).sum(1) / kept.sum(1),
        piece=chosen,
    )
    inside = ((planes[:, 0] > -1) & (planes[:, 0] < sequence.size_px)).all(1)
    smooth = (variance < (sequence.period_px / 16) ** 2) & (np.abs(np.linalg.det(slopes)) > 1e-4)
    return _in_pieces(found[inside & smooth], side, across, sequence.period_px / 8)


def _in_pieces(found: PixelPairs, side: int, across: int, tolerance_px: float) -> PixelPairs:
    """`piece` comes in as each block's index. Scraps, which are mostly glints, are dropped."""
    if not len(found):
        return found
    pairs = []
    for axis, stride in enumerate((1, across)):
        after = np.searchsorted(found.piece, found.piece + stride).clip(max=len(found) - 1)
        step_px = side * (found.slopes[..., axis] + found.slopes[after, :, axis]) / 2
        miss_px = np.linalg.norm(found.projector_px + step_px - found.projector_px[after], axis=1)
        joined = (found.piece[after] == found.piece + stride) & (miss_px < tolerance_px)
        pairs.append(np.stack([np.flatnonzero(joined), after[joined]]))
    edges = np.concatenate(pairs, 1)
    graph = coo_array((np.ones(edges.shape[1]), tuple(edges)), (len(found),) * 2)
    piece = connected_components(graph, directed=False)[1].astype(np.intp)
    return replace(found, piece=piece)[np.bincount(piece)[piece] >= _LEAST_BLOCKS_IN_PIECE]


def square_on(slants: Floats) -> Mask:
    """Which sightings to judge by. From a screen's edge, a hair's error looks like millimetres."""
    return slants <= max(MOST_SLANT, np.median(slants))


def complaint(decoded: Decoded) -> str | None:
    """Why a view that had light on it is of little use."""
    subject = f"{decoded.view}'s images of {decoded.display}"
    if decoded.saturated_share > 0.2:
        return (
            f"{subject} are saturated in {decoded.saturated_share:.0%} of their lit part. "
            "Shorten the exposure, and scan again."
        )
    pixels = math.prod(decoded.size_px)
    pooled = len(decoded.sightings) * max(5, max(decoded.size_px) // _BLOCKS_ACROSS) ** 2
    edge_on = pooled and np.median(decoded.sightings.slants) > MOST_SLANT
    if decoded.lit_share > 0.02 and pooled < 0.25 * decoded.lit_share * pixels and not edge_on:
        return (
            f"{subject} are lit, but mostly unreadable. Scan again with a longer --settle, a "
            "fixed exposure of whole projector frames, or a wider --period."
        )
    return None
