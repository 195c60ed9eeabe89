"""Without a graphics card the engine warps by itself. A rig's card runs the shader."""

import os

import numpy as np
import pytest

from display_server import Renderer
from freemovr import Pose, Sky, Sphere, Texture
from freemovr.projection import ProjectorMap, Response
from freemovr.rig.displays import SHADER_VARIABLE, RenderingSettings
from support.drawing import EYE_M, globe_points, scene_of

STEEP = np.array([[0, 0, 0], [0.8, 0.6, 0.2], [1, 1, 1]])
RESPONSES = [Response(), Response((1.8, 2.2, 2.8)), Response(2.0, STEEP), Response(red_max=True)]


def ragged_map(rng, width, height, response):
    """With holes, streaks, lifts, and weights that reach past full drive."""
    points_m = globe_points(2 * max(width, 2 * height))[::2, ::2][:height, :width]
    points_m[:, -(width // 8) :] = points_m[:, -4 * (width // 8) :: 4]
    points_m[rng.random((height, width)) < 0.05] = np.nan
    weight, lift = rng.uniform(0, 1.2, (height, width)), rng.uniform(0, 0.02, (height, width))
    return ProjectorMap(points_m, weight, response, lift=lift)


def mottled(rng):
    return scene_of(
        Sky(texture=Texture(rng.random((24, 48, 3)))), Sphere((0.5, 0, 0), diameter_m=0.2)
    )


def frame_of(light, scene, **rendering):
    with Renderer(light, RenderingSettings(**{"cube_px": 128} | rendering)) as renderer:
        renderer.draw(scene, Pose(EYE_M))
        return renderer.read_pixels()


@pytest.mark.parametrize("response", RESPONSES)
@pytest.mark.parametrize("size_px, bits", [((333, 161), 8), ((333, 161), 16), ((31, 9), 8)])
def test_it_gives_the_shaders_light(monkeypatch, response, size_px, bits):
    rng = np.random.default_rng(size_px[0] + bits)
    light, scene = ragged_map(rng, *size_px, response), mottled(rng)
    own = frame_of(light, scene, cube_bits=bits)
    monkeypatch.setenv(SHADER_VARIABLE, "1")
    shaded = frame_of(light, scene, cube_bits=bits)
    assert own[..., 2].std() > 20
    assert not own[~light.on_screen].any()
    # Mesa filters 8-bit texels in 8 bits, which near black is several levels of drive.
    slack = 2 / 255 if bits == 8 else 1e-4
    least = response.drive(response.light((shaded - 1.0) / 255) - slack)
    most = response.drive(response.light((shaded + 1.0) / 255) + slack)
    assert ((least - 1e-6 <= own / 255) & (own / 255 <= most + 1e-6)).all()
    assert abs(np.mean(own - shaded.astype(float))) < 0.3


@pytest.mark.parametrize("gamma", [1.0, 2.2, 6.0])
def test_each_drive_level_is_the_nearest_or_nearly(gamma):
    weight = np.linspace(0, 1, 128 * 256).reshape(128, 256) ** gamma
    light = ProjectorMap(globe_points(256), weight, Response(gamma))
    frame = frame_of(light, scene_of(background="white"))
    assert np.abs(frame - 255 * weight[..., None] ** (1 / gamma)).max() < 0.55


def test_the_number_of_cores_changes_no_pixel():
    rng = np.random.default_rng(0)
    light, scene = ragged_map(rng, 640, 320, Response(2.2)), mottled(rng)
    cores, shared = os.sched_getaffinity(0), frame_of(light, scene)
    os.sched_setaffinity(0, {min(cores)})
    try:
        assert np.array_equal(frame_of(light, scene), shared)
    finally:
        os.sched_setaffinity(0, cores)
