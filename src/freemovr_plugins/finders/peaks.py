"""Peaks in heat maps, and the animals that they belong to."""

import numpy as np
from numpy.typing import NDArray

from freemovr.arrays import Floats

Map = NDArray[np.float32]
Cells = NDArray[np.intp]


def peak_cells(heat: Map, least: float, most: int) -> Cells:
    """Column and row of the `most` highest local maxima that reach `least`, highest first."""
    import cv2

    if most == 1:
        best = np.array([np.unravel_index(heat.argmax(), heat.shape)[::-1]])
        return best[: int(heat.max() >= least)]
    tops = (heat >= least) & (heat == cv2.dilate(heat, np.ones((3, 3), np.uint8)))
    rows, columns = np.nonzero(tops)
    # Cells that tie side by side are one peak.
    plateaus = cv2.connectedComponents(tops.view(np.uint8))[1][rows, columns]
    firsts = np.unique(plateaus, return_index=True)[1]
    chosen = firsts[np.argsort(-heat[rows[firsts], columns[firsts]], kind="stable")[:most]]
    return np.column_stack([columns[chosen], rows[chosen]])


def summits(heat: Map, cells: Cells) -> Floats:
    """From each cell to the top of a Gaussian through it and its neighbours, in cells.

    It is 0 along an axis on which the cell lies at the map's edge.
    """
    shifts = np.zeros(cells.shape)
    for axis, step in enumerate(np.eye(2, dtype=int)):
        inner = (cells[:, axis] > 0) & (cells[:, axis] < heat.shape[1 - axis] - 1)
        columns, rows = (cells[inner] + np.array([[-step], [0 * step], [step]])).T
        levels = heat[rows, columns].astype(float)
        # A parabola through the levels themselves serves where one has no logarithm.
        positive = (levels > 0).all(1, keepdims=True)
        before, at, after = np.log(levels, out=levels, where=positive).T
        bend = 2 * at - before - after
        shifts[inner, axis] = (after - before) / (2 * np.where(bend > 0, bend, np.inf))
    return shifts


def gather(anchors_px: Floats, peaks_px: Floats, reach_px: float) -> tuple[Cells, Cells]:
    """Pairs of an anchor and a peak within its reach, with the least squared distances in all.

    Peaks come highest first. Only as many as there are anchors take part, since a faint echo beside
    an anchor would otherwise displace the true keypoint.
    """
    from scipy.optimize import linear_sum_assignment

    distances = np.linalg.norm(anchors_px[:, None] - peaks_px, axis=-1)
    rivals = np.flatnonzero((distances <= reach_px).any(0))[: len(anchors_px)]
    anchors, chosen = linear_sum_assignment(np.minimum(distances[:, rivals], reach_px) ** 2)
    peaks = rivals[chosen]
    near = distances[anchors, peaks] <= reach_px
    return anchors[near], peaks[near]
