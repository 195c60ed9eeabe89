"""From a rig file to pixels, against similar triangles, with the eye off-centre."""

import numpy as np
import pytest

from display_server import Renderer
from freemovr import Box, Pose, Sphere, Spot
from freemovr.projection import ProjectorMap, Response, projector_maps
from freemovr.rig.displays import RenderingSettings
from support.drawing import EYE_M, Globe, View, angle_deg, globe_points, scene_of, towards
from support.rigs import CYLINDER, WALL, Beamer, normalised, write_rig

pytestmark = pytest.mark.usefixtures("each_warp")

FACING_X = Beamer("beamer", (-0.45, 0.05, 0.5), (0.5, 0, 0.5), 400)


def lit_centre_px(rig, ball_m, eye, diameter_deg=2.0):
    diameter_m = np.radians(diameter_deg) * np.linalg.norm(np.subtract(ball_m, eye.position_m))
    with Renderer(projector_maps(rig)["beamer"], rig.rendering) as renderer:
        renderer.draw(scene_of(Sphere(ball_m, diameter_m=diameter_m)), eye)
        light = (renderer.read_pixels()[..., 0] / 255) ** 2.2
    row, column = np.indices(light.shape)
    return np.average(column, weights=light), np.average(row, weights=light)


@pytest.mark.parametrize("reach", [0.02, 0.6, 40])
@pytest.mark.parametrize("shape", ["cylinder", "sphere", "rectangle", "mesh"])
def test_a_ball_shows_where_its_line_of_sight_meets_the_screen(tmp_path, shape, reach):
    eye_m, beamer = np.array([0.1, -0.15, 0.4]), FACING_X
    if shape == "cylinder":
        screen, hit_m = CYLINDER, (0.48, 0.14, 0.6)  # 7-24-25
    elif shape == "sphere":
        screen = {"shape": "sphere", "radius_m": 0.45, "centre_m": [0.05, 0, 0.5]}
        beamer = Beamer("beamer", (2, 0.1, 0.6), (0.5, 0, 0.5), 500)
        hit_m = (0.05 + 0.4, 0.2, 0.5 + 0.05)  # 8-4-1-9
    elif shape == "rectangle":
        screen, hit_m = WALL, (0.5, 0.2, 0.65)
    else:  # a fold, whose upper half leans in
        (tmp_path / "fold.obj").write_text(
            "v .5 -1 0\nv .5 1 0\nv .5 1 .5\nv .5 -1 .5\nv .3 1 1\nv .3 -1 1\n"
            "f 1 2 3 4\nf 4 3 5 6\n"
        )
        screen, hit_m = {"shape": "mesh", "file": "fold.obj"}, (0.44, 0.1, 0.65)
    rig = write_rig(tmp_path, screen, [beamer])
    found_px = lit_centre_px(rig, eye_m + reach * (hit_m - eye_m), Pose(eye_m))
    assert found_px == pytest.approx(beamer.pixel(hit_m), abs=0.4)


def test_a_mirror_puts_the_ball_where_its_image_would_be(tmp_path):
    beamer = Beamer("beamer", (0, 0.3, 0.5), (0.3, 1, 0.5), 400)
    mirror = {"point_m": [0, 1, 0], "normal": [0, -1, 0]}
    display = {"name": "beamer", "viewports": [{"mirrors": [mirror]}]}
    rig = write_rig(tmp_path, WALL, [beamer], [display])
    eye_m, hit_m = np.array([0.1, 0.2, 0.3]), np.array([0.5, 0.45, 0.6])
    found_px = lit_centre_px(rig, eye_m + 3 * (hit_m - eye_m), Pose(eye_m))
    assert found_px == pytest.approx(beamer.pixel((0.5, 2 - 0.45, 0.6)), abs=0.4)


def test_a_free_animal_can_turn_its_head_and_the_world_stays_put(tmp_path):
    rig = write_rig(tmp_path, WALL, [FACING_X])
    turned = Pose.from_heading((0.1, 0.1, 0.4), 1.0, 0.3)
    found_px = lit_centre_px(rig, (0.9, -0.1, 0.8), turned)
    assert found_px == pytest.approx(FACING_X.pixel((0.5, 0, 0.6)), abs=0.4)


def test_a_tethered_animal_takes_the_screen_with_it(tmp_path):
    rendering = {"tethered": True, "tethered_eye_m": [0.1, -0.05, 0.5]}
    rig = write_rig(tmp_path, WALL, [FACING_X], rendering=rendering)
    # Facing +y and rolled onto its right side: forward is +y, left is +z and up is +x.
    body = Pose((5, 6, 7), (0.5, 0.5, 0.5, 0.5))
    forward, left, up = 2.0, 1.0, -0.5
    found_px = lit_centre_px(rig, (5 + up, 6 + forward, 7 + left), body)
    assert found_px == pytest.approx(FACING_X.pixel((0.5, -0.05 + 0.2, 0.5 - 0.1)), abs=0.4)


@pytest.mark.parametrize("azimuth_deg, elevation_deg", [(130, 80), (45, 0), (135, -35.26)])
def test_a_ten_degree_disc_is_round_near_the_pole_and_across_the_cubes_edges(
    azimuth_deg, elevation_deg
):
    row, column = np.mgrid[-100:100, -100:100] * 0.002
    centre = towards(azimuth_deg, elevation_deg)
    across = normalised(np.cross(centre, (1, 2, 3)))
    askew = np.cross(centre, across) + 0.5 * centre  # a tilted screen, on which it is an ellipse
    points_m = EYE_M + 0.9 * centre + row[..., None] * across + column[..., None] * askew
    with Renderer(ProjectorMap(points_m, np.ones(row.shape))) as renderer:
        renderer.draw(scene_of(Spot(azimuth_deg, elevation_deg, diameter_deg=10)), Pose(EYE_M))
        view = View(renderer.read_pixels(), points_m, EYE_M)
    off_deg = angle_deg(view.directions, centre)
    assert (view.frame[off_deg < 4.7] == 255).all()
    assert not view.frame[off_deg > 5.3].any()
    mean, diameter_deg = view.blob()
    assert angle_deg(mean, centre) < 0.03
    assert diameter_deg == pytest.approx(10, abs=0.05)


def test_a_pixel_that_lights_a_long_streak_shows_the_mean_along_it():
    edges_m = np.cumsum([0] + [0.01] * 20 + [0.02, 0.04] + [0.08] * 6)
    y_m, z_m = np.meshgrid((edges_m[1:] + edges_m[:-1]) / 2, 0.01 * np.arange(8))
    points_m = np.stack([np.ones_like(y_m), y_m, z_m], -1)
    with Renderer(ProjectorMap(points_m, np.ones(y_m.shape))) as renderer:
        for share in 0.25, 0.5, 0.75:
            end_m = edges_m[25] + share * 0.08
            card = Box((1, end_m - 1, 0), size_m=(1e-6, 2, 2))
            renderer.draw(scene_of(card), Pose(EYE_M))
            assert renderer.read_pixels()[4, 24:27, 0] == pytest.approx(
                [255, 255 * share, 0], abs=1
            )


@pytest.mark.parametrize("rendering", [{}, {"antialias": True}, {"cube_bits": 16}])
def test_the_inside_of_a_ball_has_no_seam(rendering):
    globe = Globe(cube_px=64, **rendering)
    for eye_m in np.random.default_rng(0).uniform(-0.55, 0.55, (5, 3)):
        view = globe.show(scene_of(Sphere(diameter_m=3, colour=0.4), background="red"), eye_m)
        assert (view.frame == 102).all()


def test_antialiasing_follows_an_edge_in_steps_smaller_than_the_cubes_pixels():
    def levels(antialias):
        globe, spot = Globe(cube_px=32, antialias=antialias), Spot(diameter_deg=60)
        scene, found = scene_of(spot), set()
        for azimuth_deg in np.arange(0, 3, 0.1):  # one of the cube's pixels
            spot.azimuth_deg = azimuth_deg
            found.add(globe.show(scene).along(towards(31)))
        return len(found)

    assert levels(True) >= 2 * levels(False)


@pytest.mark.parametrize(
    "response, expected",
    [
        (Response(), [0.125, 0.25, 0.4]),
        (Response((1.8, 2.0, 2.4)), [0.125 ** (1 / 1.8), 0.5, 0.4 ** (1 / 2.4)]),
        (Response(table=np.array([[0, 0, 0], [0.8, 0.6, 0.2], [1, 1, 1]])), [0.2, 0.3, 0.16]),
        (Response(red_max=True), [1, 0, 0.4]),
    ],
)
def test_light_is_weighted_before_the_projectors_response(response, expected):
    points_m = globe_points(32)
    points_m[:, :5] = np.nan
    with Renderer(ProjectorMap(points_m, np.full((16, 32), 0.5), response)) as renderer:
        renderer.draw(scene_of(background=(0.25, 0.5, 0.8)), Pose(EYE_M))
        frame = renderer.read_pixels()
    assert np.abs(frame[:, 5:] - 255 * np.array(expected)).max() <= 1
    assert not frame[:, :5].any()


def test_sixteen_bits_keep_the_steps_near_black():
    light = ProjectorMap(globe_points(32), np.ones((16, 32)), Response(2.2))
    with Renderer(light, RenderingSettings(cube_bits=16, cube_px=16)) as renderer:
        renderer.draw(scene_of(Sphere(diameter_m=3, colour=0.001)), Pose(EYE_M))
        assert (renderer.read_pixels() == round(255 * 0.001 ** (1 / 2.2))).all()
