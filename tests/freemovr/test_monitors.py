"""Monitors that are placed by their corners, and several flat screens."""

import numpy as np
import pytest

from freemovr import InputError, Rig, load_rig
from freemovr.eye.barriers import Barriers
from freemovr.projection import projector_maps, screen_light
from freemovr.rig import find_rig
from freemovr.settings import validate

CAMERAS = {"calibration": find_rig("tank").parent / "cameras.xml", "frame_rate_hz": 100}
ARENA = {"shape": "box", "lower_m": [-0.1, -0.1, -0.1], "upper_m": [0.1, 0.1, 0]}
ARENA_AS_TANK = {"lower_m": ARENA["lower_m"], "upper_m": ARENA["upper_m"], "glass_m": 0.006}
ON_ITS_SIDE = {
    "lower_left_m": [0.2, -0.045, -0.1],
    "lower_right_m": [0.2, -0.045, 0.06],
    "upper_left_m": [0.2, 0.045, -0.1],
}


def rig_with(**sections):
    data = {"format_version": 1, "name": "mine", "arena": ARENA, "cameras": CAMERAS}
    return validate(Rig, data | sections, "rig")


def monitor(**changes):
    return [{"name": "m", "monitor": ON_ITS_SIDE | {"size_px": [160, 90]} | changes}]


def test_each_pixel_of_a_monitor_is_where_a_ruler_puts_it():
    rig = rig_with(displays=monitor())
    [found] = projector_maps(rig).values()
    rows, columns = np.mgrid[:90, :160]
    expected_m = np.stack([0.2 + 0 * rows, 0.0445 - rows / 1000, -0.0995 + columns / 1000], -1)
    assert found.points_m == pytest.approx(expected_m, abs=1e-7) and (found.weight == 1).all()
    frame = np.zeros((90, 160, 3), np.uint8)
    frame[20, 30] = 255
    light = screen_light({"m": found}, expected_m[20, 30:32]).light({"m": frame})
    assert light[:, 0] == pytest.approx([1, 0], abs=1e-3)
    assert rig.surface.reach((0, 0, 0), (1, 0, 0)) == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {
                "lower_left_m": [0.2, 0.045, -0.1],
                "lower_right_m": [0.2, 0.045, 0.06],
                "upper_left_m": [0.2, -0.045, -0.1],
            },
            "display m: its monitor faces away",
        ),
        ({"size_px": [90, 160]}, "does not suit 90 × 160"),
        ({"upper_left_m": [0.2, 0.045, 0.06]}, "not at 90°"),
        ({"upper_left_m": [200, 45, -100]}, "not millimetres"),
        ({"size_px": [16000, 9000]}, "not a projector's size"),
    ],
)
def test_a_monitor_that_cannot_be_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        projector_maps(rig_with(displays=monitor(**changes)))


def east_wall(x_m):
    layers = [{"thickness_m": 0.01, "index": 1.5}]
    return {"walls": {"east": {"point_m": [x_m, 0, 0], "normal": [1, 0, 0], "layers": layers}}}


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        (
            {"tank": {"walls": {"surface": {"point_m": [0, 0, 0], "normal": [0, 0, 1]}}}},
            "display m: its monitor is in the tank's water. List the wall",
        ),
        ({"tank": east_wall(0.191)}, "display m: .* inside the glass of the wall 'east'"),
        ({"eye": {"rest_m": [0.197, 0, 0]}}, r"eye\.rest_m: it is 7 mm beyond .* 'east'"),
        (
            {"tank": ARENA_AS_TANK, "tracker": {"plane_z_m": 0.05}},
            r"tracker\.plane_z_m: it is 50 mm beyond .* 'surface'",
        ),
    ],
)
def test_a_monitor_must_be_out_of_the_tank_and_the_animal_in_it(sections, message):
    bonded = {"displays": monitor(), "tank": east_wall(0.19)}
    rig_with(**bonded)
    with pytest.raises(InputError, match=message):
        rig_with(**bonded | sections)


def test_one_projector_lights_a_list_of_rectangles():
    def level(left_m, right_m, z_m):
        corners = [left_m, -0.1, z_m], [right_m, -0.1, z_m], [left_m, 0.1, z_m]
        return dict(zip(ON_ITS_SIDE, corners, strict=True))

    display = {"name": "floor", "calibration": find_rig("tank").parent / "projectors.xml"}
    rig = rig_with(screen=[level(-0.1, 0, -0.1), level(0.02, 0.1, -0.2)], displays=[display])
    x_m, _, z_m = projector_maps(rig)["floor"].points_m[300].T
    assert set(z_m[x_m < 0.01].round(4)) == {np.float32(-0.1)}
    assert set(z_m[x_m > 0.01].round(4)) == {np.float32(-0.2)}
    points_m, uv = [(-0.05, 0, -0.1), (0.08, 0.05, -0.2)], [(0.25, 0.5), (0.875, 0.75)]
    for surface in (rig.surface, rig.surface.mesh()):
        assert surface.uv(points_m) == pytest.approx(np.array(uv))
        assert surface.points_m(uv) == pytest.approx(np.array(points_m))
        assert surface.nearest_m((0.015, 0, -0.19)) == pytest.approx([0.02, 0, -0.2])
    assert Rig.model_validate(rig.model_dump()).surface == rig.surface


def test_prediction_leaves_the_eye_in_the_tank():
    barriers = Barriers.of(load_rig("tank"))
    held_m = barriers.limit((-0.165, 0.145, -0.01), (-0.175, 0.155, 0.01))
    assert held_m == pytest.approx((-0.17, 0.15, 0), abs=0.0011)
    assert load_rig("tank").glazing.outside_m(held_m) < 0
    assert barriers.limit((0, 0, -0.05), (0.01, 0, -0.05)) == (0.01, 0, -0.05)
