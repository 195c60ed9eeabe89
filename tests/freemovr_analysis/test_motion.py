"""Saccades and responses, on a path whose every turn is known."""

import numpy as np
import pytest

from freemovr_analysis.motion import Steering
from freemovr_analysis.series import SeriesStore

RATE_HZ, TURN_S = 100, 0.1
TURNS_DEG = {1.0: 90, 2.0: -45, 3.0: 170, 4.0: 15, 599.99: -60, 700.0: 90}
HALT_S = (699.5, 700.5)


@pytest.fixture(scope="module")
def steering():
    """It curves gently all the time, and the last turn is made while it stands."""
    times_s = np.arange(710 * RATE_HZ) / RATE_HZ
    course_deg = 20 * times_s
    for middle_s, turn_deg in TURNS_DEG.items():
        share = ((times_s - middle_s) / TURN_S + 0.5).clip(0, 1)
        course_deg += turn_deg * np.sin(np.pi / 2 * share) ** 2
    speeds = np.where((times_s >= HALT_S[0]) & (times_s < HALT_S[1]), 0.001, 0.3)
    way = np.radians(course_deg)
    velocities = speeds[:, None] * np.column_stack([np.cos(way), np.sin(way), 0 * way])
    rows = np.column_stack([times_s, velocities.cumsum(0) / RATE_HZ, velocities])
    with SeriesStore(7, [(np.full(len(rows), 7), rows)]) as tracks:
        yield Steering(tracks, RATE_HZ, 0.05)


def test_each_saccade_is_found_once_with_its_size_and_its_peak(steering):
    found, moving_s = steering.saccades([(7, 0, 709)], 300)
    expected = {time_s: deg for time_s, deg in TURNS_DEG.items() if abs(deg) > 20 and time_s < 690}
    assert found[:, 0] == pytest.approx(list(expected), abs=0.011)
    assert found[:, 1] == pytest.approx(list(expected.values()), abs=5)
    peaks = np.abs(np.pi / 2 * np.array(list(expected.values())) / TURN_S + 20)
    assert found[:, 2] == pytest.approx(peaks, rel=0.03)
    assert moving_s == pytest.approx(708, abs=0.03)
    assert len(steering.saccades([(7, 0, 709)], 1000)[0]) == 2
    assert not len(steering.saccades([(8, 0, 709)], 300)[0])


def test_turns_add_up_from_an_event_past_half_a_circle_and_over_a_halt(steering):
    lags_s = np.arange(-20, 121) / 100
    times_s = np.array([2.5, 699.4, 709.5])
    signals = np.zeros((3, 2, len(lags_s)))
    for places, own in steering.around(np.full(3, 7), times_s, lags_s):
        signals[places] = own
    assert signals[0, 1, [0, 20, -1]] == pytest.approx([-4, 0, 170 + 24])
    assert signals[1, 0, [20, 80]] == pytest.approx([0.3, 0.001])
    assert signals[1, 1, [80, -1]] == pytest.approx([2, 90 + 24], abs=0.3)
    assert np.isfinite(signals[2, :, :69]).all() and np.isnan(signals[2, :, 71:]).all()
