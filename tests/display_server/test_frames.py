"""A frame depends on its scene and eye alone, though the engine redraws only what has changed."""

import numpy as np
import pytest

from display_server import DebugCamera, Renderer
from display_server.renderer import Shot
from freemovr import (
    Box,
    Cylinder,
    Dots,
    InputError,
    Moment,
    Overlay,
    Pose,
    Rectangle,
    Shader,
    Sphere,
    Spot,
)
from freemovr.errors import SetupError
from freemovr.projection import ProjectorMap, Response
from freemovr.rig.displays import RenderingSettings
from support.drawing import BLACK, BLUE, EYE_M, GREEN, RED, globe_points, scene_of

pytestmark = pytest.mark.usefixtures("each_warp")


def patchy_map(width=480):
    points_m = globe_points(width)
    points_m[40:90, 100:230] = np.nan
    points_m[:, -width // 8 :] = points_m[:, -width // 2 :: 4]  # pixels that light streaks
    weight = np.random.default_rng(0).uniform(0.5, 1, points_m.shape[:2])
    return ProjectorMap(points_m, weight, Response(2.2))


@pytest.mark.parametrize("rendering", [{}, {"antialias": True}, {"tethered": True}])
def test_a_frame_equals_one_drawn_afresh(rendering):
    rng, light = np.random.default_rng(1), patchy_map()
    settings = RenderingSettings(cube_px=192, **rendering)
    lifted = Shader(vertex="vec3 displace(vec3 v) { return v + vec3(0, 0, 0.3); }", reach_m=0)
    solids = [
        Sphere(diameter_m=0.1, colour="red", segments=12),
        Box(size_m=(0.02, 0.05, 0.3), colour="green", opacity=0.5),
        Cylinder(diameter_m=0.01, height_m=1, colour="blue", segments=8),
        Rectangle(size_m=(0.2, 0.1)),
    ]
    rare = [
        Dots(rng.normal(size=(5, 3)), diameter_deg=4),
        Overlay(np.ones((70, 90)), 80, 20),
        Sphere((0.5, 0.5, 0), diameter_m=0.2, shader=lifted),
    ]
    scene = scene_of(*solids, *rare, background=0.5)
    with Renderer(light, settings) as used, Renderer(light, settings) as fresh:
        for frame in range(40):
            eye = Pose(rng.uniform(-0.5, 0.5, 3), rng.normal(size=4))
            for solid in solids:
                offset_m = rng.normal(size=3) * rng.choice([0.05, 1, 3])
                if rng.random() < 0.3:  # on an edge of the cube
                    offset_m[0] = offset_m[1]
                solid.position_m = eye.position_m + offset_m
                solid.orientation_xyzw, solid.visible = rng.normal(size=4), rng.random() < 0.5
            for item in rare:
                item.visible = rng.random() < 0.1
            if frame % 13 == 12:
                scene.background = rng.random(3)
            patches = [(*rng.integers(0, 200, 2).tolist(), 40, 40, 1.0)] if frame % 3 else []
            fresh.set_projector_map(light)
            for renderer in used, fresh:
                if frame == 0:
                    renderer.draw(scene, eye)
                renderer.shoot(Shot(renderer.shot.stage, Moment(0, 0, eye), None, patches))
            assert np.array_equal(used.read_pixels(), fresh.read_pixels()), frame


@pytest.mark.parametrize("cube_px", [16, 512])
def test_a_speck_by_an_edge_of_the_cube_is_not_skipped(cube_px):
    """Its light comes through the border of the next face."""
    light = ProjectorMap(globe_points(256), np.ones((128, 256)))
    speck = Spot(diameter_deg=200 / cube_px)
    scene = scene_of(speck)
    settings = RenderingSettings(cube_px=cube_px)
    with Renderer(light, settings) as used, Renderer(light, settings) as fresh:
        for azimuth_deg in 45 + np.linspace(-300, 300, 12) / cube_px:
            speck.visible = False
            used.draw(scene, Pose())
            speck.visible, speck.azimuth_deg = True, azimuth_deg
            fresh.set_projector_map(light)
            used.draw(scene, Pose())
            fresh.draw(scene, Pose())
            assert np.array_equal(used.read_pixels(), fresh.read_pixels())


@pytest.fixture(scope="module")
def landmarks(each_warp):
    spots = [
        Spot(azimuth_deg, elevation_deg, diameter_deg=30, colour=colour)
        for azimuth_deg, elevation_deg, colour in ((0, 0, "red"), (90, 0, "green"), (0, 90, "blue"))
    ]
    with Renderer(patchy_map()) as renderer:
        renderer.draw(scene_of(*spots), Pose(EYE_M))
        yield renderer


def test_sampled_pixels_are_those_of_the_frame(landmarks):
    rows, columns = np.random.default_rng(0).integers(0, (240, 480), (5000, 2)).T
    landmarks.shoot(earlier := landmarks.shot._replace(patches=[(0, 0, 50, 50, 1.0)]))
    frame = landmarks.read_pixels()
    assert np.abs(landmarks.sample_pixels(rows, columns) - 1.0 * frame[rows, columns]).max() <= 1

    landmarks.shoot(Shot(None, earlier.moment), pixels=False)
    coarse = landmarks.sample_pixels(rows, columns, 128, earlier)
    assert np.mean(coarse == frame[rows, columns]) > 0.99
    assert landmarks.read_pixels()[-1].min() > 100  # still the safe background
    landmarks.shoot(earlier._replace(patches=()))
    with pytest.raises(InputError, match="only 240 rows"):
        landmarks.sample_pixels([240], [0])


@pytest.mark.parametrize("cube_px", [16, 128])
def test_few_samples_need_little_of_the_cube_and_owe_nothing_to_the_last_ones(cube_px):
    """Each set is drawn over another world's, which would show wherever too little was drawn."""
    rng, light = np.random.default_rng(cube_px), patchy_map()
    waves = "vec4 shade(vec4 colour) { return vec4(0.5 + 0.5 * sin(%d.0 * direction), 1.0); }"
    scenes = [scene_of(Sphere(diameter_m=4, shader=Shader(waves % k))) for k in (5, -7)]
    with Renderer(light, RenderingSettings(cube_px=cube_px)) as renderer:
        for turn in range(30):
            renderer.draw(scenes[turn % 2], Pose(rng.uniform(-0.5, 0.5, 3)))
            rows, columns = rng.integers(0, (240, 480), (rng.choice([1, 5, 300]), 2)).T
            whole = (renderer.read_pixels()[rows, columns] / 255) ** 2.2
            few = (renderer.sample_pixels(rows, columns) / 255) ** 2.2
            assert np.abs(few - whole).max() < 0.02, turn


def test_the_panorama_and_the_cube_map_are_as_seen_from_inside(landmarks):
    panorama = landmarks.panorama(360)
    seen = [panorama[90, 180], panorama[90, 90], panorama[2, 10], panorama[90, 270]]
    assert list(map(tuple, seen)) == [RED, GREEN, BLUE, BLACK]
    centres = landmarks.read_view("cube_map", 128)[16::32, 16::32]
    assert list(map(tuple, centres[[1, 1, 0, 1], [1, 0, 1, 2]])) == [RED, GREEN, BLUE, BLACK]


def test_the_overview_shows_the_frame_on_the_screen_and_the_world_view_shows_the_world(landmarks):
    landmarks.camera = DebugCamera(Pose.from_heading((3, *EYE_M[1:]), np.pi), 30)
    red, green, blue = landmarks.read_view("overview", 160)[60, 80]
    assert red > 150
    assert green == blue == 0
    world = landmarks.read_view("world", 160)
    rim_m, distance_m = np.sin(np.radians(15)), 3 - EYE_M[0] - np.cos(np.radians(15))
    width_px = 160 * rim_m / distance_m / np.tan(np.radians(15))
    assert (world[60, :, 0] > 127).sum() == pytest.approx(width_px, abs=1.5)


def test_a_closed_renderer_says_so():
    renderer = Renderer(patchy_map(32))
    renderer.close()
    with pytest.raises(SetupError, match="closed"):
        renderer.read_pixels()
