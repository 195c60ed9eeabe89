import numpy as np
import pytest
from scipy.spatial.distance import cdist

from freemovr.swarm.neighbours import Neighbours

CROWDS = {
    "cloud": lambda rng, count: rng.normal(0, 0.2, (count, 3)),
    "flat": lambda rng, count: rng.random((count, 3)) * (1, 3, 0),
    "far apart": lambda rng, count: (
        rng.normal(0, 0.01, (count, 3)) + rng.choice((0, 30), (count, 1))
    ),
    "coinciding": lambda rng, count: rng.integers(0, 4, (count, 3)) / 10,
}


@pytest.mark.parametrize("count", [1, 2, 7, 400])
@pytest.mark.parametrize("crowd", CROWDS)
def test_neighbours_are_the_nearest_however_the_bodies_move(crowd, count):
    rng, neighbours = np.random.default_rng(0), Neighbours(6)
    bodies_m = CROWDS[crowd](rng, count)
    for step, stride_m in enumerate([0, 0, *[0.0005] * 4, *[0.005] * 6, 1, 0.01, 0.01]):
        bodies_m = bodies_m + rng.normal(0, stride_m, bodies_m.shape) * bodies_m.any(0)
        if step == 8:  # a guest comes, and then leaps
            bodies_m = np.vstack([bodies_m, bodies_m.mean(0)])
        elif step == 10:
            bodies_m[-1] += 0.2
        distances_m = cdist(bodies_m, bodies_m)
        np.fill_diagonal(distances_m, np.inf)
        found = neighbours.of(bodies_m)
        assert np.diff(np.sort(found, 0), axis=0).all(), "none is listed twice"
        nearest_m = np.sort(distances_m, 0)[:-1][:6]
        assert np.array_equal(np.sort(np.take_along_axis(distances_m, found, 0), 0), nearest_m)
