"""Bent rays against Fermat's principle, and the rig file's `tank`."""

import re
import shutil

import numpy as np
import pytest
import yaml
from scipy.optimize import minimize

from freemovr import Camera, CameraSystem, InputError, load_rig
from freemovr.eye.outlook import MIRROR, UNLIT, as_text, even_directions, outlook
from freemovr.geometry.refraction import NO_WALL
from freemovr.rig import find_rig
from freemovr.rig.tank import TankSettings

BOX = {"lower_m": [-0.2, -0.2, -0.12], "upper_m": [0.2, 0.2, 0], "glass_m": 0.006}
LAYERS = [{"thickness_m": 0.006, "index": 1.52}, {"thickness_m": 0.003, "index": 1.49}]
FLOOR = {"point_m": [0, 0, -0.12], "normal": [0.1, 0, -2], "layers": LAYERS}
TANK = TankSettings(**BOX, walls={"floor": FLOOR}).medium()
NAMES = [wall.name for wall in TANK.walls]


def quickest(wall, wet_m, dry_m):
    """The corners of the path that takes light the least time."""
    normal = np.array(wall.normal)
    along = np.linalg.svd(normal[None])[2][1:]
    faces_m = wall.point_m + np.outer(np.cumsum([0, *(m for m, _ in wall.layers)]), normal)
    indices = [TANK.index, *(index for _, index in wall.layers), 1]

    def corners(shifts):
        return np.vstack([wet_m, faces_m + shifts.reshape(-1, 2) @ along, dry_m])

    def time(shifts):
        legs = np.diff(corners(shifts), axis=0)
        pulls = (indices / np.linalg.norm(legs, axis=1))[:, None] * legs
        return (pulls * legs).sum(), (-np.diff(pulls, axis=0) @ along.T).ravel()

    best = minimize(time, np.zeros(2 * len(faces_m)), jac=True, options={"gtol": 1e-11})
    return corners(best.x), best.fun


def test_light_takes_the_quickest_way_that_stays_on_its_wall():
    rng = np.random.default_rng(0)
    wet_m = rng.uniform((-0.19, -0.19, -0.1), (0.19, 0.19, -0.01), (40, 3))
    dry_m = rng.normal(size=(40, 3))
    dry_m *= rng.uniform(0.36, 0.8, (40, 1)) / np.linalg.norm(dry_m, axis=1, keepdims=True)
    found = TANK.passage(wet_m, dry_m)
    assert len(set(found.wall)) >= 5
    for row, (wet, dry) in enumerate(zip(wet_m, dry_m, strict=True)):
        paths = [quickest(w, wet, dry) for w in TANK.walls if w.beyond_m(dry) > w.thickness_m]
        path, _ = min((p for p in paths if TANK.outside_m(p[0][1]) < 1e-9), key=lambda p: p[1])
        assert found.wet_face_m[row] == pytest.approx(path[1], abs=1e-6)
        assert found.dry_face_m[row] == pytest.approx(path[-2], abs=1e-6)
    for sign in (1, -1):
        entries_m, ways = TANK.bend(dry_m, sign * found.dry_way)
        assert entries_m == pytest.approx(found.wet_face_m) and ways == pytest.approx(
            -found.wet_way
        )
    for mine, other in zip(TANK.leave(wet_m, found.wet_way), found, strict=True):
        assert mine == pytest.approx(other)


def test_only_a_screen_that_is_stuck_to_the_glass_is_seen_past_the_critical_angle():
    eye_m, critical_deg = (0.19, -0.1, -0.06), np.degrees(np.arcsin(1 / 1.333))
    stuck, apart = np.degrees(
        np.arccos(TANK.sight(eye_m, [(x, 0.1, -0.06) for x in (0.206, 0.207)])[:, 0])
    )
    assert stuck > 85 and critical_deg - 0.01 < apart < critical_deg
    angles = np.radians([critical_deg - 0.1, critical_deg + 0.1])
    out = TANK.leave(eye_m, np.column_stack([np.cos(angles), np.sin(angles), 0 * angles]))
    assert np.isfinite(out.dry_way[:, 0]).tolist() == [True, False]
    assert [NAMES[place] for place in out.wall] == ["east", "east"]
    inside = TANK.passage(eye_m, (0.19, 0.1, -0.06))
    assert inside.wall == NO_WALL and inside.wet_way == pytest.approx([0, 1, 0])
    assert np.isnan(TANK.bend(np.array([0, 0, 1.0]), np.array([0.8, 0, -0.6]))[0]).all()


def test_cameras_at_different_walls_meet_at_the_point():
    places_m = {"above": (0.2, 0.1, 0.7), "side": (0.1, -0.8, -0.04), "below": (-0.1, 0.1, -0.8)}
    optics = {"target_m": (0, 0, -0.06), "size_px": (640, 480), "focal_px": 900}
    cameras = [Camera.looking_at(name, position_m=m, **optics) for name, m in places_m.items()]
    for point_m in ((0.15, 0.19, -0.1), (-0.1, -0.199, -0.001)):
        pixels = {camera.name: camera.project(point_m, TANK) for camera in cameras}
        assert CameraSystem(cameras, TANK).triangulate(pixels) == pytest.approx(point_m)


@pytest.mark.parametrize(
    ("tank", "message"),
    [
        ({"walls": {"floor": FLOOR | {"normal": [0, 0, 1]}}}, r"walls\.floor: .*not inwards"),
        (BOX | {"index": 0.75}, r"tank\.index.* from 1 to 3"),
        (BOX | {"glass_m": 6}, r"glass_m.*not millimetres"),
        ({"walls": {"floor": FLOOR | {"point_m": [0, 0, -120]}}}, r"floor.*not millimetres"),
        ({"walls": {"floor": FLOOR | {"point_m": [0, 0, -20]}}}, r"floor.*not millimetres"),
        ({"lower_m": BOX["lower_m"]}, "Add upper_m"),
        ({}, "give from 1"),
        (BOX | {"walls": {"bottom": FLOOR}}, r"walls\.bottom .* Name it floor"),
        (BOX | {"upper_m": [0.2, 0.2, -0.01]}, "has water up to z = 0 m"),
        (
            {
                "walls": {
                    "lid": {
                        "point_m": [0, 0, 0],
                        "normal": [0, 0, 1],
                        "layers": [{"thickness_m": 0.2, "index": 1.5}] * 4,
                    }
                }
            },
            r"Camera .* inside the glass of the wall 'lid'",
        ),
    ],
)
def test_a_tank_that_cannot_be_is_refused_by_name(tmp_path, tank, message):
    file = shutil.copytree(find_rig("fishvr").parent, tmp_path / "rig") / "rig.yaml"
    file.write_text(file.read_text() + yaml.safe_dump({"tank": tank}))
    with pytest.raises(InputError, match=message):
        _ = load_rig(file).camera_system


def test_the_animal_sees_a_monitor_only_within_the_critical_angle(freemovr, tmp_path):
    rig = load_rig("tank")
    near_m, ways = (0.165, 0, -0.045), even_directions(4000)
    seen = outlook(rig, near_m, ways)
    cone = (1 - np.sqrt(1 - 1 / 1.333**2)) / 2  # its rim lands beyond the monitor's edge
    assert 0.9 * cone < (seen.display == 1).mean() < cone
    assert np.degrees(np.arccos(ways[seen.display == 1, 0])).max() < 48.61
    # Square on, a pixel of 0.317 mm lies behind 5 mm of water, 6 of glass and 10 of air.
    apparent_mm = 5 + 1.333 * (6 / 1.52 + 10)
    ahead = outlook(rig, near_m, (1, 0, 0))
    assert ahead.pixel_deg == pytest.approx(np.degrees(304 / 960 / apparent_mm), rel=0.01)
    aslant = outlook(rig, (0, 0, -0.045), [(-0.9, 0, -0.436), (-0.9, 0, 0.436), (0, 0, 1)])
    assert aslant.display.tolist() == [0, MIRROR, UNLIT]  # the floor's film is stuck on
    said = freemovr("check", "tank").stdout
    assert "~ mirror" in said and "Warning" not in said


def test_an_arena_that_is_partly_dry_is_warned_of():
    rig = load_rig("tank")
    shallow = rig.changed(tank=rig.tank.changed(upper_m=(0.17, 0.15, -0.0275)))
    assert re.search("Warning: 2[456]% of the arena is outside", as_text(shallow))
