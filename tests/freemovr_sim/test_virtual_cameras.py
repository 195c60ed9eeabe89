import numpy as np
import pytest

from freemovr import Camera, Pose, Water
from freemovr.rig.simulation import SimulationSettings
from freemovr_sim.bodies import Body, Build
from freemovr_sim.cameras import VirtualCamera

# Looks down from 1 m: a metre on the floor is 1000 px, +x is right and +y is up.
DOWN = {"position_m": (0, 0, 1), "target_m": (0, 0, 0), "up": (0, 1, 0), "size_px": (201, 101)}


def film(bodies, size_m, k1=0.0, water=None, velocity=(0, 0, 0), **settings):
    camera = Camera.looking_at("down", focal_px=1000, k1=k1, **DOWN)
    model = SimulationSettings(specks=0, glints=0, **settings)
    virtual = VirtualCamera(camera, water, model, np.random.default_rng(1))
    bodies = [Body(Build("ellipsoid", size_m), pose, velocity) for pose in bodies]
    return virtual.expose([]).astype(float), virtual.expose(bodies)


@pytest.mark.parametrize("size_m", [(0.003, 0.0015, 0.0015), (0.04, 0.02, 0.02)])
def test_an_animal_darkens_the_right_place_by_the_right_area(size_m):
    body = Pose.from_heading((0.0303, 0.0107, 0), np.radians(30))
    empty, image = film([body], size_m, noise_levels=0, animal_level=0)
    covered = 1 - image / empty
    rows, columns = np.indices(image.shape)
    pixels = np.stack([columns.ravel(), rows.ravel()])
    assert pixels @ covered.ravel() / covered.sum() == pytest.approx((130.3, 39.3), abs=0.03)
    assert covered.sum() == pytest.approx(np.pi * size_m[0] * size_m[1] / 4 * 1e6, rel=0.05)
    dx, dy = np.linalg.eigh(np.cov(pixels, aweights=covered.ravel(), ddof=0))[1][:, 1]
    assert np.degrees(np.arctan(-dy / dx)) == pytest.approx(30, abs=2)


def test_noise_has_the_stated_size_and_differs_between_images():
    first, second = film([], (1e-3,) * 3, noise_levels=4)
    assert np.std(first - second) == pytest.approx(4 * np.sqrt(2), rel=0.03)


def test_an_animal_behind_or_far_beside_the_camera_is_not_seen():
    # With k1 = -0.25, the lens polynomial folds x / z = 2 back onto the image's centre.
    bodies = [Pose((0, 0, 2)), Pose((2, 0, 0))]
    empty, image = film(bodies, (0.02,) * 3, k1=-0.25, noise_levels=0)
    assert np.array_equal(empty, image)


def moments(*arguments, **settings):
    """The area that is darkened, its centre, and its variance along the rows."""
    empty, image = film(*arguments, noise_levels=0, animal_level=0, **settings)
    covered = (1 - image / empty).ravel()
    pixels = np.indices(image.shape)[::-1].reshape(2, -1)
    spread = np.cov(pixels[0], aweights=covered, ddof=0)
    return covered.sum(), pixels @ covered / covered.sum(), spread


def test_the_lens_distorts_and_water_refracts():
    ball = (0.004,) * 3
    centre_px = moments([Pose((0.09, 0, 0))], ball, k1=-2.0)[1]
    assert centre_px == pytest.approx((100 + 90 * (1 - 2 * 0.09**2), 50), abs=0.05)
    # The ray through column 180 meets the surface at x = 0.04 and goes on for 0.5 m down.
    x_m = 0.04 + 0.5 * np.tan(np.arcsin(np.sin(np.arctan(0.08)) * 1.0003 / 1.333))
    centre_px = moments([Pose((x_m, 0, 0))], ball, water=Water(height_m=0.5))[1]
    assert centre_px == pytest.approx((180, 50), abs=0.05)


def test_blur_and_motion_spread_the_animal_and_keep_its_area():
    arguments = [Pose()], (0.006,) * 3
    area, _, sharp = moments(*arguments)
    assert moments(*arguments, blur_px=2)[2] - sharp == pytest.approx(2**2 - 0.7**2, rel=0.1)
    smeared_area, centre_px, smeared = moments(*arguments, velocity=(2, 0, 0), exposure_s=0.006)
    assert smeared - sharp == pytest.approx(12**2 / 12, rel=0.05)
    assert (smeared_area, *centre_px) == pytest.approx((area, 100, 50), rel=0.01)


@pytest.mark.parametrize("water", [None, Water(height_m=0.15)])
def test_an_obstacle_hides_what_is_behind_it_and_not_what_is_in_front(water):
    plate = {"lower_m": (0, -1, 0.1), "upper_m": (1, 1, 0.11), "level": 90}

    def area(z_m, *obstacles):
        return moments([Pose((0.0005, 0, z_m))], (0.04,) * 3, water=water, obstacles=obstacles)[0]

    assert area(0, plate) / area(0) == pytest.approx(0.48, abs=0.025)
    assert area(0.2, plate) == pytest.approx(area(0.2), rel=0.01)
    empty = film([], (1, 1, 1), water=water, obstacles=[plate], noise_levels=0)[0]
    assert (empty[:, 101:] == 90).all() and empty[:, :100].min() > 140


def test_one_animal_hides_another():
    near, far = Pose((0, 0, 0.5)), Pose()
    assert moments([near, far], (0.01,) * 3)[0] == pytest.approx(moments([near], (0.01,) * 3)[0])
