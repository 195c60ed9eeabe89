"""The visual circuits that the built-in animals share. All they get is light."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from freemovr import Habitat, Pose
from freemovr.arrays import Floats, directions

_GOLDEN_RATIO = (5**0.5 - 1) / 2
_FAINTEST_SLOPE = 0.004
"""Contrast per receptor. Fainter structure, such as the rounding at a seam, shows no motion."""
_DARK = 0.25
"""An object takes at least this share of the light from a receptor."""
_MAX_POSTS = 3
_FAINTEST_SPECKLE = 0.05
_SIDESLIP_LAG_S = 0.06


def ring_azimuths_rad(columns: int) -> Floats:
    """Of a panorama's columns, which run leftwards from behind."""
    return (np.arange(columns) + 0.5) * math.tau / columns - math.pi


class Panorama:
    """Rows of receptors all round the body. Each averages a few rays side by side."""

    def __init__(self, columns: int, elevations_deg: Sequence[float], rays: int = 1) -> None:
        self.elevations_rad = np.radians(elevations_deg)
        # Staggered, so that an upright edge does not cross the rays of all rows at once.
        stagger = _GOLDEN_RATIO * np.arange(len(elevations_deg)) % 1 - 0.5
        azimuths = ring_azimuths_rad(columns * rays) + stagger[:, None] * math.tau / columns / rays
        rays_by_row = directions(azimuths, self.elevations_rad[:, None])
        self._rays = rays_by_row.reshape(-1, columns, rays, 3)
        self._detail_deg = 270 / columns / rays

    def see(self, habitat: Habitat, body: Pose, *, steadied: bool = False) -> Floats:
        """Brightness (rows, columns). NaN where there is no screen.

        If `steadied`, the eye keeps to the rig's axes, however the body turns.
        """
        rays = self._rays @ body.rotation if steadied else self._rays
        light = habitat.look(body, rays, detail_deg=self._detail_deg)
        return light.reshape(*light.shape[:2], -1).mean(-1)


def drift(before: Floats, after: Floats, blur: float = 0.8) -> float:
    """How many columns the picture has moved, by least squares on its gradient.

    It is right for a shift of up to about `blur` columns, and 0 where there is no contrast.
    """
    slope, change, known, mean = _gradients(before, after, blur)
    if not known.any():
        return 0.0
    slope, change = slope[known], change[known]
    floor = len(slope) * (_FAINTEST_SLOPE * max(mean[known].mean(), 0.01)) ** 2
    return float(-(slope @ change) / (slope @ slope + floor))


def _gradients(before: Floats, after: Floats, blur: float) -> tuple[Floats, Floats, Any, Floats]:
    """Along the rows and in time, where both are known, and the brightness there."""
    from scipy.ndimage import gaussian_filter1d

    pair = gaussian_filter1d(np.array([before + after, after - before]), blur, truncate=3)
    mean, change = pair[0] / 2, pair[1, :, 1:-1]
    slope = (mean[:, 2:] - mean[:, :-2]) / 2
    return slope, change, np.isfinite(slope + change), mean[:, 1:-1]


class Slip:
    """The rate at which a panorama slides leftwards over the eye."""

    def __init__(self) -> None:
        self._last: tuple[float, Floats] | None = None

    def rad_per_s(self, time_s: float, picture: Floats) -> float:
        last, self._last = self._last, (time_s, picture)
        if last is None:
            return 0.0
        return drift(last[1], picture) * math.tau / picture.shape[1] / (time_s - last[0])

    def forget(self) -> None:
        self._last = None


def is_speckled(picture: Floats) -> bool:
    """True of dots all round. Edges, stripes and checks show alike in neighbouring rows."""
    edges = np.diff(picture)
    edges = edges[:, np.isfinite(edges).all(0)]
    if edges.shape[1] < picture.shape[1] / 2:
        return False
    sizes = np.linalg.norm(edges, axis=1)
    if sizes.min() <= _FAINTEST_SPECKLE * np.nanmean(picture) * edges.shape[1] ** 0.5:
        return False
    return bool(np.abs((edges[1:] * edges[:-1]).sum(1) / (sizes[1:] * sizes[:-1])).max() < 0.5)


class Sideslip:
    """How fast what is ahead and what is behind both pass to the left, in radians a second.

    Dots at many depths say little each, so it has a taller eye of its own, and averages. That eye
    is held steady, as a fly holds its head, or the body's own turns would swamp the drift.
    """

    def __init__(self) -> None:
        self._eye = Panorama(72, range(-26, 27, 2), rays=3)
        azimuths = ring_azimuths_rad(72)[1:-1]
        self._motions = np.stack([np.cos(azimuths), np.sin(azimuths), np.ones(70)], -1)
        self._last: tuple[float, Floats] | None = None
        self._drift = np.zeros(2)
        """Towards the rig's +y and -x."""

    def look(self, habitat: Habitat, body: Pose, longest_gap_s: float) -> float:
        from scipy.ndimage import gaussian_filter1d

        # Neighbouring rows overlap, or a dot that rises from one to the next would flicker.
        picture = gaussian_filter1d(self._eye.see(habitat, body, steadied=True), 1, 0, truncate=2)
        last, self._last = self._last, (habitat.time_s, picture)
        if last and (span_s := habitat.time_s - last[0]) <= longest_gap_s:
            slope, change, known, _ = _gradients(last[1], picture, 0.5)
            columns = np.linalg.lstsq((slope[..., None] * self._motions)[known], -change[known])[0]
            share = -math.expm1(-span_s / _SIDESLIP_LAG_S)
            self._drift += share * (columns[:2] * math.tau / 72 / span_s - self._drift)
        else:
            self._drift = np.zeros(2)
        return float(self._drift @ (math.cos(body.heading_rad), math.sin(body.heading_rad)))


class DarkFigure(NamedTuple):
    azimuth_rad: float
    width_rad: float
    row: float
    height_rows: float
    area: float
    """In receptors."""


def dark_figures(picture: Floats) -> list[DarkFigure]:
    """What stands out from a plain, lighter ground, the largest first. A texture gives none."""
    known = picture[np.isfinite(picture)]
    if not len(known):
        return []
    ground = np.partition(known, rank := int(0.8 * len(known)))[rank]
    darkness = 1 - picture / max(ground, 1e-6)
    darkness = np.where((darkness > _DARK) & (ground > 0.01), darkness, 0)
    heights = darkness.sum(0)
    if heights.all() or heights.sum() > 0.3 * len(known):
        return []
    columns = len(heights)
    order = np.roll(np.arange(columns), -heights.argmin())  # so that no figure is cut in two
    edges = np.flatnonzero(np.diff(heights[order] > 0, append=False)) + 1
    figures = []
    for start, stop in edges.reshape(-1, 2):
        part = darkness[:, order[start:stop]]
        area = part.sum()
        column = order[0] + part.sum(0) @ np.arange(start, stop) / area
        azimuth_rad = math.remainder((column + 0.5) * math.tau / columns - math.pi, math.tau)
        width_rad = part.max(0).sum() * math.tau / columns
        row = part.sum(1) @ np.arange(len(part)) / area
        figures.append(DarkFigure(azimuth_rad, width_rad, row, part.sum(0).max(), area))
    return sorted(figures, key=lambda figure: -figure.area)


def nearest_post(picture: Floats) -> DarkFigure | None:
    """The largest dark figure, unless there are so many that they make a pattern."""
    figures = dark_figures(picture)
    return figures[0] if 0 < len(figures) <= _MAX_POSTS else None
