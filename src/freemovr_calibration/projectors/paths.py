"""Sorts what the cameras saw of one viewport into paths of light, and fits each.

A piece of a camera's image joins a path if the path's optics explain it. One that contradicts a
path about the same projector pixels is a reflection. Any other large piece starts a new path,
as the parts of an image that take different mirrors do.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.ndimage import binary_dilation

from freemovr.arrays import Floats
from freemovr.maps.patches import Mask
from freemovr.surfaces import Surface
from freemovr_calibration.common.sampling import Rows
from freemovr_calibration.projectors.optics import Optics, fit_optics
from freemovr_calibration.scanning.decoding import Integers

LEAST_SAMPLES = 100
_CELLS_ACROSS = 64
_TILES_ACROSS = 8
_SEEDS_TRIED = 4
_LEAST_SHARE_FOR_A_PATH = 0.03
_SAME_PIXELS, _OTHER_PIXELS = 0.025, 0.004
"""How far a piece may miss, as a share of the image's width. The first allows for a camera that
has been knocked, which must join to be named."""
_STIFFNESSES = (100.0, 1.0, 0.01)


@dataclass(frozen=True)
class Samples(Rows):
    """Projector pixels, and the points of the screen where a view saw them."""

    projector_px: Floats
    points_m: Floats
    sigma_px: Floats
    view: Integers
    piece: Integers
    slant: Floats

    def optics(self, size_px: tuple[int, int], stiffness: float | None = None) -> Optics:
        data = self.projector_px, self.points_m, self.sigma_px
        optics = fit_optics(size_px, *data)
        return optics if stiffness is None else optics.warped(*data, stiffness)

    def misses_px(self, optics: Optics) -> Floats:
        return np.linalg.norm(optics.misses_px(self.projector_px, self.points_m), axis=1)

    def cells(self, size_px: tuple[int, int]) -> Integers:
        """Each sample's square in a grid of the projector's image."""
        column, row = (self.projector_px.clip(0) * _CELLS_ACROSS / max(size_px)).astype(np.intp).T
        return row * (_CELLS_ACROSS + 1) + column


class LightPath(NamedTuple):
    optics: Optics
    samples: Samples
    held_out: Samples
    predicted_m: Floats
    """For the held-out samples, by optics that were fitted without them."""


def find_paths(samples: Samples, size_px: tuple[int, int], surface: Surface) -> list[LightPath]:
    cells, groups = samples.cells(size_px), list[Mask]()
    pieces = [samples.piece == piece for piece in np.unique(samples.piece)]
    pieces.sort(key=lambda rows: -len(np.unique(cells[rows])))
    least_cells = _LEAST_SHARE_FOR_A_PATH * len(np.unique(cells))
    while pieces:
        seeds = [rows for rows in pieces[:_SEEDS_TRIED] if rows.sum() >= LEAST_SAMPLES]
        if not seeds:
            break
        near_px = _OTHER_PIXELS * max(size_px)
        support = [(samples.misses_px(samples[s].optics(size_px)) < near_px).sum() for s in seeds]
        group, pieces = _grow(samples, seeds[np.argmax(support)], pieces, size_px)
        if not groups or len(np.unique(cells[group])) >= least_cells:
            groups.append(group)
    return [_fit(samples[group], size_px, surface) for group in groups]


def _grow(
    samples: Samples, seed: Mask, pieces: list[Mask], size_px: tuple[int, int]
) -> tuple[Mask, list[Mask]]:
    """The samples of the seed's path, and the pieces that may belong to other paths."""
    cells, width = samples.cells(size_px), max(size_px)
    group, left = seed.copy(), [rows for rows in pieces if rows is not seed]
    while True:
        misses_px = samples.misses_px(samples[group].optics(size_px, _STIFFNESSES[1]))
        claimed = _neighbourhood(cells[group])[cells]
        apart, waiting, joined = [], [], False
        for rows in left:
            shared = claimed[rows].mean() > 0.3
            miss = np.median(misses_px[rows & claimed if shared else rows]) / width
            if miss < (_SAME_PIXELS if shared else _OTHER_PIXELS):
                group |= rows
                joined = True
            else:
                waiting.append(rows)
                apart += [] if shared else [rows]
        if not joined:
            # A small or flat seed predicts badly far away, but one pinhole may fit both.
            fits = (rows for rows in apart if _one_pinhole(samples, group, rows, size_px))
            if (rows_found := next(fits, None)) is None:
                return group, apart
            group |= rows_found
            waiting = [rows for rows in waiting if rows is not rows_found]
        left = waiting


def _one_pinhole(samples: Samples, first: Mask, second: Mask, size_px: tuple[int, int]) -> bool:
    if second.sum() < LEAST_SAMPLES:
        return False
    misses_px = samples.misses_px(samples[first | second].optics(size_px))
    worst_px = max(np.percentile(misses_px[rows], 80) for rows in (first, second))
    return bool(worst_px < _OTHER_PIXELS * max(size_px) / 2)


def _neighbourhood(cells: Integers) -> Mask:
    grid = np.zeros((_CELLS_ACROSS + 1,) * 2, bool)
    grid.ravel()[cells] = True
    return binary_dilation(grid).ravel()


def held_out_rows(pixels: Floats) -> Mask:
    """A fifth of the tiles that cover them. Single samples would be too like their neighbours."""
    tiles = (pixels - pixels.min(0)) / (np.ptp(pixels, axis=0) + 1e-6) * _TILES_ACROSS
    rows = tiles.astype(int) @ (1, 2) % 5 == 0
    return rows if 0.05 < rows.mean() < 0.5 else np.arange(len(pixels)) % 5 == 0


def _fit(samples: Samples, size_px: tuple[int, int], surface: Surface) -> LightPath:
    """With a warp only if it clearly helps, since it also learns the cameras' own errors."""
    rows = held_out_rows(samples.projector_px)
    training, held_out = samples[~rows], samples[rows]
    best = plain = training.optics(size_px)
    best_px, chosen = np.percentile(held_out.misses_px(plain), 90), None
    for stiffness in _STIFFNESSES:
        trial = plain.warped(training.projector_px, training.points_m, training.sigma_px, stiffness)
        trial_px = np.percentile(held_out.misses_px(trial), 90)
        if trial_px < 0.75 * best_px - 0.1:
            best, best_px, chosen = trial, trial_px, stiffness
    predicted_m = best.lighting(surface, training.points_m).points_m(surface, held_out.projector_px)
    final = samples.optics(size_px, chosen).lighting(surface, samples.points_m)
    return LightPath(final, samples, held_out, predicted_m)
