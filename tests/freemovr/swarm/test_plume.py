import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.integrate import solve_ivp

from freemovr.swarm.plume import Plume


def moments(plume):
    shares = (plume.amounts / plume.amounts.sum())[..., None]
    mean_m = (shares * plume.centres_m).sum((0, 1, 2))
    return mean_m, (shares * (plume.centres_m - mean_m) ** 2).sum((0, 1, 2))


def test_a_puff_keeps_its_mass_and_spreads_as_2dt():
    plume = Plume((-1, -0.9, 0), (1, 1, 1.7), 32, diffusion_m2_per_s=0.01, decay_per_s=0)
    plume.release((0.03, 0.04, 0.81), 5.0)
    _, before_m2 = moments(plume)
    for _ in range(50):
        plume.advance(0.01)
    mean_m, after_m2 = moments(plume)
    assert mean_m == pytest.approx((0.03, 0.04, 0.81), abs=1e-7)
    assert after_m2 - before_m2 == pytest.approx(2 * 0.01 * 0.5, rel=1e-6)
    for _ in range(200):  # long after it has met the walls
        plume.advance(10.0)
    assert plume.amounts.sum() == pytest.approx(5, rel=1e-12)
    assert plume.at(np.array([(-1, 1, 0.0), (0, 0, 1)])) == pytest.approx(5)


def test_a_steady_source_gives_the_screened_inverse_distance():
    plume = Plume((-1, -1, -1), (1, 1, 1), 61, diffusion_m2_per_s=0.02, decay_per_s=0.5)
    plume.set_sources([((0, 0, 0), 3.0)])
    plume.advance(1000)
    r, way = np.array([0.2, 0.3, 0.45]), np.array([0.6, -0.48, 0.64])
    exact = 8 * 3 / (4 * np.pi * 0.02 * r) * np.exp(-r / 0.2)  # the box holds 8 m³
    assert plume.at(r[:, None] * way) == pytest.approx(exact, rel=0.02)
    slopes = plume.gradient_per_m(r[:, None] * way)
    assert slopes == pytest.approx((-exact * (1 / r + 5))[:, None] * way, rel=0.06)
    assert plume.amounts.sum() == pytest.approx(3 / 0.5)


def test_it_matches_a_general_solver_beside_the_walls():
    plume = Plume((0, 0, 0), (0.6, 0.4, 0.3), 6, diffusion_m2_per_s=0.03, decay_per_s=0.7)
    plume.set_sources([((0, 0.15, 0.3), 2.0)])
    plume.advance(0.4)
    inflow = np.zeros((6, 4, 3))
    inflow[0, 1, 2] = 2

    def change(_, flat):
        grid = flat.reshape(inflow.shape)
        return (0.03 * ndimage.laplace(grid, mode="nearest") / 0.01 - 0.7 * grid + inflow).ravel()

    solved = solve_ivp(change, (0, 0.4), 0 * inflow.ravel(), rtol=1e-9, atol=1e-12).y[:, -1]
    assert plume.amounts.ravel() == pytest.approx(solved, abs=1e-9)


@given(st.floats(0, 1000), st.floats(0, 1000), st.floats(0, 1e6), st.sampled_from([0, 0.01, 1]))
def test_it_is_stable_for_any_parameters(diffusion, decay, step_s, height_m):
    plume = Plume((0, 0, 0), (1, 0.5, height_m), 12, diffusion, decay)
    plume.release((0.3, 0.5, 0), 1.0)
    for _ in range(3):
        peak = plume.amounts.max()
        plume.advance(step_s)
        assert plume.amounts.min() >= 0 and plume.amounts.max() <= peak + 1e-14
    assert plume.amounts.sum() == pytest.approx(np.exp(-3 * decay * step_s), abs=1e-12)


@pytest.mark.parametrize(("cells", "height_m"), [(7, 0.6), (7, 0), (2, 0.6), (2, 0)])
def test_levels_are_scipys_linear_interpolation_inside_the_box_and_out(cells, height_m):
    rng, plume = np.random.default_rng(0), Plume((0, 0, 0), (1, 0.8, height_m), cells, 0, 0)
    plume.amounts, points_m = rng.random(plume.amounts.shape), rng.uniform(-0.3, 1.3, (50, 4, 3))
    places = np.moveaxis((points_m - plume.centres_m[0, 0, 0]) / plume.cell_m, -1, 0)
    levels = plume.amounts.size * ndimage.map_coordinates(
        plume.amounts, places, order=1, mode="nearest"
    )
    assert plume.at(points_m) == pytest.approx(levels, rel=1e-12)
    sensed = levels > levels.mean()
    slopes = plume.gradient_per_m(points_m, levels.mean())
    assert np.array_equal(slopes, plume.gradient_per_m(points_m) * sensed[..., None])
