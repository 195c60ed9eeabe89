"""Frames for an eye in a tank."""

import numpy as np
import pytest

from display_server import Renderer
from freemovr import Pose, Shader, Sky, Spot
from freemovr.projection import ProjectorMap
from freemovr.rig.displays import RenderingSettings
from support.drawing import scene_of
from support.tanks import TANK, screens, seen_through

SCREENS = screens()
EYES_M = (0.02, -0.03, -0.04), (0.08, 0.13, -0.085), (-0.05, 0.02, 0.002), (0.03, 0.0, -0.092)
"""The last two are estimated to be above the water, and in the floor's glass."""
WAVES, LEVELS = 60, 1.5
RULER = Shader(f"vec4 shade(vec4 c) {{ return vec4(0.5 + 0.5 * sin({WAVES}.0 * direction), 1); }}")


def opened(tank, points_m, **rendering):
    light = ProjectorMap(points_m, np.ones(points_m.shape[:2]))
    return Renderer(light, RenderingSettings(**rendering), tank=tank)


def levels_off(pixels, directions):
    """A level is 0.008 degrees where the ruler is steepest, and straight rays are up to 1.4 off."""
    return np.abs(pixels - 127.5 * (1 + np.sin(WAVES * directions))).max(-1)


@pytest.mark.parametrize(
    ("name", "slabs"),
    [("film", [(0.006, 1.52)]), ("thin gap", [(0.006, 1.52), (0.0003, 1.0)])],
)
def test_a_floor_shows_what_lies_along_snells_ray(name, slabs):
    points_m = SCREENS[name][1]
    with opened(TANK, points_m, cube_bits=16) as renderer:
        renderer.draw(scene_of(Sky(shader=RULER)), Pose(EYES_M[0]))
        frame = renderer.read_pixels()
    meant = seen_through((0, 0, -1), [(0.05, 1.333), *slabs], EYES_M[0], points_m)
    assert levels_off(frame, meant).max() < LEVELS


def test_a_streak_is_averaged_along_bent_rays():
    points_m = SCREENS["thin gap"][1][:64].copy()
    points_m[:, 288:, 0] = 0.1 + 0.004 * np.arange(32) - 0.07
    with opened(TANK, points_m, cube_bits=16) as renderer:
        renderer.draw(scene_of(Sky(shader=RULER)), Pose(EYES_M[0]))
        frame = renderer.read_pixels()[:, 290:-2]
    slabs = (0.05, 1.333), (0.006, 1.52), (0.0003, 1.0)
    taps_m = points_m[:, 290:-2] + np.multiply.outer([-3, -1, 1, 3], [[(0.004 / 8, 0, 0)]])
    meant = np.sin(WAVES * seen_through((0, 0, -1), slabs, EYES_M[0], taps_m)).mean(0)
    assert np.abs(frame - 127.5 * (1 + meant)).max() < LEVELS


def compare_with_the_model(name, eyes_m, size):
    tank, points_m = screens(*size)[name]
    rows, columns = np.random.default_rng(0).integers(0, size[::-1], (500, 2)).T
    scene = scene_of(Sky(shader=RULER))
    with opened(tank, points_m, cube_bits=16) as renderer:
        for eye_m in eyes_m:
            renderer.draw(scene, Pose(eye_m))
            meant = tank.sight(eye_m, points_m)
            # Floats may settle a tie between two walls the other way, for a pixel or two.
            assert (levels_off(renderer.read_pixels(), meant) > LEVELS).mean() < 1e-4, eye_m
            sampled = renderer.sample_pixels(rows, columns)
            assert (levels_off(sampled, meant[rows, columns]) > LEVELS).sum() <= 1, eye_m


@pytest.mark.parametrize("name", list(SCREENS)[2:])
def test_each_pixel_is_seen_through_its_own_wall(name):
    first = list(SCREENS).index(name)
    compare_with_the_model(name, [EYES_M[first % 4]], (320, 192))


@pytest.mark.slow
@pytest.mark.parametrize("name", SCREENS)
def test_each_pixel_is_seen_through_its_own_wall_from_anywhere(name):
    anywhere = np.random.default_rng(1).uniform((-0.17, -0.15, -0.09), (0.08, 0.15, 0), (4, 3))
    compare_with_the_model(name, [*EYES_M, *anywhere], (640, 480))


@pytest.mark.parametrize("name", ["large monitor", "globe"])
def test_a_frame_equals_one_drawn_afresh(name):
    """A tile is kept only if no object lies along its bent rays."""
    rng, (tank, points_m) = np.random.default_rng(2), SCREENS[name]
    spots = [Spot(diameter_deg=5) for _ in range(3)]
    scene = scene_of(*spots)
    with opened(tank, points_m, cube_px=128) as used, opened(tank, points_m, cube_px=128) as fresh:
        for frame in range(20):
            eye = Pose(rng.uniform((-0.1, -0.14, -0.09), (0.08, 0.14, 0.002)))
            for spot in spots:
                spot.azimuth_deg, spot.elevation_deg = rng.uniform(-50, 50, 2)
            fresh.draw(scene_of(background=1.0), eye)
            for renderer in used, fresh:
                renderer.draw(scene, eye)
            assert np.array_equal(used.read_pixels(), fresh.read_pixels()), frame
