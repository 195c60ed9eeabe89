"""How an animal moved along its smoothed track: where, how fast, and when it turned."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from freemovr.arrays import Floats, wrap_angle
from freemovr_analysis.series import Ints, SeriesStore, groups

BINS = 32
MIN_SACCADE_DEG = 20.0
SACCADE_COLUMNS = ("time_s", "turn_deg", "peak_deg_per_s", "duration_s", "x", "y", "z")
_AT_ONCE_S, _MARGIN_S = 600.0, 2.0
_MAX_GAP_FRAMES = 2.5

Stretch = tuple[int, float, float]
"""An `obj_id`, with a start and an end."""


def rows_of(tracks: SeriesStore, stretches: Iterable[Stretch]) -> Iterator[Floats]:
    for stretch in stretches:
        yield from tracks.pieces(*stretch)


def dwelling(
    tracks: SeriesStore, stretches: Iterable[Stretch], lower_m: Floats, upper_m: Floats
) -> tuple[Floats, float]:
    """The frames spent in each cell, by x and then y; and the mean speed."""
    counts = np.zeros(BINS * BINS)

    def tally(rows: Floats) -> list[float]:
        shares = (rows[:, 1:3] - lower_m[:2]) / (upper_m[:2] - lower_m[:2])
        cells = (BINS * shares).clip(0, BINS - 1).astype(int)
        counts[:] += np.bincount(cells @ (BINS, 1), minlength=len(counts))
        speeds: list[float] = np.linalg.norm(rows[:, 4:7], axis=1).tolist()
        return speeds

    # An exact sum is the same however the tracks were cut into pieces.
    total = math.fsum(chain.from_iterable(map(tally, rows_of(tracks, stretches))))
    return counts.reshape(BINS, BINS), total / counts.sum() if counts.any() else math.nan


@dataclass(frozen=True)
class Steering:
    """Reads turns from the course, which is the direction of travel as seen from above."""

    tracks: SeriesStore
    frame_rate_hz: float
    moving_m_per_s: float
    """A slower animal has no course, since noise would set it."""

    def saccades(
        self, stretches: Iterable[Stretch], least_deg_per_s: float
    ) -> tuple[Floats, float]:
        """A row of `SACCADE_COLUMNS` for each, and the time spent moving.

        A saccade lasts while the course turns one way at over half that rate, and must reach it.
        """
        found, moving_s = [np.empty((0, len(SACCADE_COLUMNS)))], 0.0
        for obj_id, start_s, end_s in stretches:
            for low_s in np.arange(start_s, end_s, _AT_ONCE_S):
                high_s = min(low_s + _AT_ONCE_S, end_s)
                wide = list(self.tracks.pieces(obj_id, low_s - _MARGIN_S, high_s + _MARGIN_S))
                if not wide:
                    continue
                rows = np.concatenate(wide)
                steps_s, turns_deg = np.diff(rows[:, 0]), self._turns_deg(rows[:, 4:6])
                known = np.isfinite(turns_deg) & (steps_s > 0) & (steps_s < self._gap_s)
                moving_s += steps_s[known & (rows[1:, 0] > low_s) & (rows[1:, 0] <= high_s)].sum()
                rates = np.divide(turns_deg, steps_s, out=np.zeros(len(known)), where=known)
                own = _saccades(rows, rates, least_deg_per_s)
                found.append(own[(own[:, 0] >= low_s) & (own[:, 0] < high_s)])
        return np.concatenate(found), moving_s

    def around(self, ids: Ints, times_s: Floats, lags_s: Floats) -> Iterator[tuple[Ints, Floats]]:
        """Some events' places, and for each its speed and its turn since the event, at each lag.

        That is an array (events, 2, lags), with NaN where there is no track. One lag must be 0.
        """
        zero = int(np.abs(lags_s).argmin())
        for _, near in groups(((times_s - times_s.min(initial=np.inf)) // _AT_ONCE_S).astype(int)):
            wanted_s = (times_s[near, None] + lags_s).ravel()
            rows = self.tracks.at(ids[near].repeat(len(lags_s)), wanted_s, self._gap_s)
            velocities = rows[:, 3:6].reshape(len(near), len(lags_s), 3)
            speeds = np.linalg.norm(velocities, axis=-1)
            courses_deg = self._held_courses_deg(velocities[..., :2])
            courses_deg[np.isnan(speeds)] = np.nan
            yield near, np.stack([speeds, courses_deg - courses_deg[:, zero, None]], axis=1)

    @property
    def _gap_s(self) -> float:
        return _MAX_GAP_FRAMES / self.frame_rate_hz

    def _courses_rad(self, velocities: Floats) -> Floats:
        x, y = np.moveaxis(velocities, -1, 0)
        return np.where(np.hypot(x, y) >= self.moving_m_per_s, np.arctan2(y, x), np.nan)

    def _turns_deg(self, velocities: Floats) -> Floats:
        return np.degrees(wrap_angle(np.diff(self._courses_rad(velocities))))

    def _held_courses_deg(self, velocities: Floats) -> Floats:
        """Without jumps of a whole turn. An animal that halts keeps its last course."""
        courses_rad = self._courses_rad(velocities)
        places = np.where(np.isfinite(courses_rad), np.arange(courses_rad.shape[1]), 0)
        held_rad = np.take_along_axis(courses_rad, np.maximum.accumulate(places, axis=1), axis=1)
        steps_rad = np.nan_to_num(wrap_angle(np.diff(held_rad, prepend=np.nan)))
        return np.degrees(steps_rad.cumsum(axis=1))


def _saccades(rows: Floats, rates: Floats, least: float) -> Floats:
    """`rates` are in degrees a second, from each row to the next."""
    ways = np.where(np.abs(rates) > least / 2, np.sign(rates), 0)
    edges = np.flatnonzero(np.diff(ways, prepend=0, append=0))
    times_s = rows[:, 0]
    turned_deg = np.append(0, (rates * np.diff(times_s)).cumsum())
    firsts, stops = edges[:-1], edges[1:]
    turns_deg = turned_deg[stops] - turned_deg[firsts]
    large = (ways[firsts] != 0) & (np.abs(turns_deg) >= MIN_SACCADE_DEG)
    found = []
    for first, stop, turn_deg in zip(firsts[large], stops[large], turns_deg[large], strict=True):
        peak = first + np.abs(rates[first:stop]).argmax()
        if abs(rates[peak]) >= least:
            time_s, *place_m = rows[peak : peak + 2, :4].mean(0)
            lasted_s = times_s[stop] - times_s[first]
            found.append((time_s, turn_deg, abs(rates[peak]), lasted_s, *place_m))
    return np.reshape(found, (-1, len(SACCADE_COLUMNS)))
