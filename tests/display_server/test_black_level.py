"""Three projectors on a wall, whose drawn frames are summed by similar triangles."""

from contextlib import ExitStack

import numpy as np
import pytest

from display_server import Renderer
from display_server.display import open_displays
from freemovr import InputError, Pose, Scene, Sphere
from freemovr.plugins import Plugins
from freemovr.projection import ProjectorMap, projector_maps
from freemovr.projection.levelling import Blacks
from freemovr.tables.log import Log
from freemovr_sim.sight import Screen
from support.rigs import WALL, Beamer, normalised, write_rig

pytestmark = pytest.mark.usefixtures("each_warp")

PLACES = {"a": (0.3, 0.4), "b": (-0.3, 0.4), "c": (0.0, 0.7)}
BEAMERS = [Beamer(n, (-0.5, *at), (0.5, *at), 160, (160, 100)) for n, at in PLACES.items()]
LIGHT = {
    "a": {"black": 0.01, "gamma": 2.2, "brightness": 1.0},
    "b": {"black": 0.02, "gamma": 1.8, "brightness": 1.5},
    "c": {"black": 0.015, "gamma": 2.0, "brightness": 1.2},
}
EYE = Pose((0, 0, 0.5))


def rig_of(folder, level_black, light=LIGHT):
    displays = [{"name": name, **keys} for name, keys in light.items()]
    rendering = {"level_black": level_black, "cube_px": 32, "safe_background": "black"}
    return write_rig(folder, WALL, BEAMERS, displays, rendering=rendering)


def spots_m():
    """Lit, and over a pixel from the edge of any picture."""
    points_m = np.random.default_rng(0).uniform((0.5, -0.78, 0.02), (0.5, 0.78, 0.98), (3000, 3))
    inside_px = np.array([(80, 50) - abs(b.pixel(points_m) - (79.5, 49.5)) for b in BEAMERS]).min(2)
    return points_m[(abs(inside_px) > 1.5).all(0) & (inside_px > 0).any(0)]


def summed(frames, points_m):
    total = np.zeros(len(points_m))
    for beamer in BEAMERS:
        black, gamma, brightness = LIGHT[beamer.name].values()
        column, row = np.rint(beamer.pixel(points_m)).astype(int).T
        lit = (column >= 0) & (column < 160) & (row >= 0) & (row < 100)
        drive = frames[beamer.name][row[lit], column[lit], 1] / 255
        total[lit] += brightness * (black / (1 - black) + drive**gamma)
    return total


def drawn(rig, grey):
    frames = {}
    for name, light in projector_maps(rig).items():
        with Renderer(light, rig.rendering) as renderer:
            scene = Scene()
            scene.background = grey
            ball = scene.add(Sphere(centre_m=(1, 0, 0.5), diameter_m=0.5, colour="red"))
            renderer.draw(scene, EYE)
            ball.visible = False
            for _ in range(2):  # the last frame is all of kept tiles
                renderer.draw(scene, EYE)
            frames[name] = frame = renderer.read_pixels()
            assert abs(frame.astype(int) - light.frame([grey] * 3)).max() <= 1
            rows, columns = np.indices(frame.shape[:2])[:, ::7, ::7]
            assert (renderer.sample_pixels(rows, columns) == frame[::7, ::7].reshape(-1, 3)).all()
    return frames


def test_levelling_evens_the_black_and_keeps_the_white_even(tmp_path):
    points_m, all_three = spots_m(), 0.01 / 0.99 + 1.5 * 0.02 / 0.98 + 1.2 * 0.015 / 0.985
    before = summed(drawn(rig_of(tmp_path, False), 0.0), points_m)
    assert (before.min(), before.max()) == pytest.approx((0.01 / 0.99, all_three))
    levelled = rig_of(tmp_path, True)
    assert summed(drawn(levelled, 0.0), points_m) == pytest.approx(all_three, rel=0.025)
    white = summed(drawn(levelled, 1.0), points_m)
    assert np.percentile(white, [2, 98]) == pytest.approx(1 / 0.99, rel=0.015)


@pytest.mark.parametrize("level_black", [False, True])
def test_a_simulated_eye_sees_the_bands_unless_they_are_levelled(tmp_path, level_black):
    rig, points_m = rig_of(tmp_path, level_black), spots_m()
    with ExitStack() as stack:
        displays = open_displays(stack, rig, Plugins(), Log())
        screen = Screen(rig, displays, Log())
        frames = {name: display.read_pixels() for name, display in displays.items()}
        for _ in "before the first frame", "on the safe background":
            seen, _ = screen.light(np.array(EYE.position_m), normalised(points_m - (0, 0, 0.5)), 0)
            assert seen[:, 1] == pytest.approx(summed(frames, points_m), rel=0.025)
            assert (seen.max() / seen.min() < 1.06) == level_black
            for name, display in displays.items():
                screen.show(name, 0.0, display.shot)


def test_pixels_with_no_weight_are_lifted_too(tmp_path):
    maps = projector_maps(rig_of(tmp_path, False))
    masked = {
        name: one.with_light(weight=one.weight * (one.points_m[..., 2] < 0.3))
        for name, one in maps.items()
    }
    frames = {name: one.frame((0, 0, 0)) for name, one in Blacks(masked).levelled().items()}
    black = summed(frames, spots_m())
    assert black.max() / black.min() < 1.06
    assert Blacks(masked).kept == pytest.approx(Blacks(maps).kept, rel=0.01)


def test_pictures_that_only_touch_need_no_lift():
    row, column = np.mgrid[:40, :40] / 100
    maps = {
        name: ProjectorMap(np.dstack([column + left, row, 0 * row]), 1 + 0 * row, black=0.01)
        for name, left in (("a", 0), ("b", 0.394))
    }
    assert not any(one.lift.any() for one in Blacks(maps).levelled().values())


def test_levelling_needs_every_black(tmp_path):
    with pytest.raises(InputError, match=r"display c: .*calibrate gamma"):
        projector_maps(rig_of(tmp_path, True, LIGHT | {"c": {}}))
