import runpy
from dataclasses import replace

import numpy as np
import pytest
import yaml

from freemovr import CameraSystem, InputError, load_rig
from freemovr.formats.cameras import read_cameras, write_cameras
from freemovr.formats.p2g import write_p2g
from freemovr.formats.point_map import write_point_map
from freemovr.projection import ProjectorMap, projector_maps, screen_light
from freemovr.projection.pinhole import polygon_mask
from freemovr.rig import built_in_rigs, find_rig
from support.rigs import CYLINDER, WALL, Beamer, normalised, write_rig

RIGS = ["flycave", "fishvr", "mousemaze", "walking", "tank"]
LEFT = Beamer("left", (2.0, 0.5, 0.45), (0.5, 0.3, 0.5), 400)
RIGHT = Beamer("right", (2.2, -0.3, 0.6), (0.5, -0.35, 0.5), 480)


def light_of_grey(maps, points_m):
    frames = {name: projector.frame((0.5, 0.5, 0.5)) for name, projector in maps.items()}
    return screen_light(maps, points_m).light(frames)


def wall_points(count=3000):
    return np.random.default_rng(0).uniform((0.5, -0.75, 0.15), (0.5, 0.75, 0.85), (count, 3))


@pytest.mark.parametrize("name", RIGS)
def test_a_built_in_rig_lights_all_its_screen_evenly(name):
    rig = load_rig(name)
    points_m = rig.surface.points_m(np.random.default_rng(0).random((20_000, 2)))
    points_m = points_m[np.linalg.norm(rig.surface.nearest_m(points_m) - points_m, axis=-1) < 1e-9]
    error = np.abs(light_of_grey(projector_maps(rig), points_m) / 0.5 - 1)
    assert np.percentile(error, 99.9) < 0.02
    assert error.max() < 0.05


@pytest.mark.parametrize(("name", "needed"), [*zip(RIGS, [2, 2, 1, 2, 2], strict=True)])
def test_a_built_in_rigs_cameras_see_its_arena(name, needed):
    rig = load_rig(name)
    points_m = np.random.default_rng(0).uniform(rig.arena.lower_m, rig.arena.upper_m, (4000, 3))
    points_m = points_m[rig.arena.clearance_m(points_m) > 0]
    system = rig.camera_system
    views = sum(camera.contains(camera.project(points_m, system.water)) for camera in system)
    assert np.mean(views >= needed) > 0.99


def test_the_script_regenerates_the_nominal_calibrations(tmp_path):
    assert sorted(built_in_rigs()) == sorted(RIGS)
    folder = find_rig("flycave").parents[1]
    runpy.run_path(folder / "make_nominal.py")["main"](tmp_path)
    files = [path.relative_to(folder) for path in folder.glob("*/*.xml")]
    assert len(files) == 2 * len(RIGS)
    for file in files:
        for new, kept in zip(
            read_cameras(tmp_path / file), read_cameras(folder / file), strict=True
        ):
            assert new.matrix == pytest.approx(kept.matrix, abs=1e-9)


def test_each_pixel_lands_where_its_ray_meets_the_wall(tmp_path):
    projector = projector_maps(write_rig(tmp_path, WALL, [LEFT]))["left"]
    rays = LEFT.rays()
    expected_m = LEFT.position_m + rays * (0.5 - LEFT.position_m[0]) / rays[..., :1]
    expected_m[(np.abs(expected_m[..., 1:] - (0, 0.5)) > (0.8, 0.5)).any(-1)] = np.nan
    np.testing.assert_allclose(projector.points_m, expected_m, atol=1e-6)
    assert (projector.weight == np.isfinite(expected_m[..., 0])).all()


def test_lens_distortion_and_a_matrix_of_the_wrong_sign_are_honoured(tmp_path):
    rig = write_rig(tmp_path, WALL, [LEFT])
    plain = projector_maps(rig)["left"]
    camera = LEFT.camera()
    bent = replace(camera, matrix=-camera.matrix, distortion=replace(camera.distortion, k1=-0.2))
    write_cameras(CameraSystem((bent,)), tmp_path / "projectors.xml")
    projector = projector_maps(rig)["left"]
    assert projector is not plain
    ideal = (LEFT.pixel(projector.points_m[30, 40]) - (159.5, 119.5)) / 400
    assert 400 * ideal * (1 - 0.2 * ideal @ ideal) + (159.5, 119.5) == pytest.approx(
        (40, 30), abs=0.01
    )


def test_two_mirrors_fold_the_beam_in_their_order(tmp_path):
    beamer = Beamer("p", (1.0, 0.1, 2.0), (2.0, 0.1, 2.0), 900)
    mirrors = [
        {"point_m": [2, 0, 2], "normal": [-1, 0, -1]},
        {"point_m": [2, 0, 0.5], "normal": [-1, 0.1, 1]},
    ]
    rig = write_rig(tmp_path, WALL, [beamer], [{"name": "p", "viewports": [{"mirrors": mirrors}]}])
    point_m, ray = np.array(beamer.position_m), beamer.rays()[70, 200]
    for mirror in mirrors:
        normal = normalised(mirror["normal"])
        point_m = point_m + ray * ((mirror["point_m"] - point_m) @ normal) / (ray @ normal)
        ray = ray - 2 * (ray @ normal) * normal
    expected_m = point_m + ray * (0.5 - point_m[0]) / ray[0]
    assert projector_maps(rig)["p"].points_m[70, 200] == pytest.approx(expected_m, abs=1e-6)


def test_viewports_fill_by_the_even_odd_rule_and_share_no_pixel():
    left, right = [(0, 0), (5, 0), (2, 6), (0, 6)], [(5, 0), (8, 0), (8, 6), (2, 6)]
    assert (polygon_mask(left, 8, 6) ^ polygon_mask(right, 8, 6)).all()
    ring = [(0, 0), (5, 0), (5, 5), (0, 5), (0, 0), (2, 2), (3, 2), (3, 3), (2, 3), (2, 2)]
    assert np.argwhere(~polygon_mask(ring, 5, 5)).tolist() == [[2, 2]]


def test_viewports_that_butt_together_leave_no_dark_line(tmp_path):
    halves = [{"polygon_px": [[x, 0], [x + 160, 0], [x + 160, 240], [x, 240]]} for x in (0, 160)]
    rig = write_rig(tmp_path, WALL, [LEFT], [{"name": "left", "viewports": halves}])
    projector = projector_maps(rig)["left"]
    assert (projector.weight == projector.on_screen).all()


@pytest.mark.parametrize("measured", [False, True])
def test_light_on_the_screen_comes_from_the_right_pixels(tmp_path, measured):
    beamer = Beamer("p", (2.0, 0.4, 0.6), (0, 0, 0.5), 330)
    rig = write_rig(tmp_path, CYLINDER, [beamer], [{"name": "p", "gamma": [1, 1, 2]}])
    projector = projector_maps(rig)["p"]
    if measured:
        projector = ProjectorMap(projector.points_m, projector.weight, projector.response)
    row, column = np.mgrid[:240, :320]
    frame = np.stack([column - 32, row, 0 * row + 51], -1).clip(0, 255).astype(np.uint8)
    azimuth = np.linspace(-0.9, 1.2, 50)
    near_m = np.column_stack([np.cos(azimuth) / 2, np.sin(azimuth) / 2, np.linspace(0.1, 0.9, 50)])
    samples = screen_light({"p": projector}, [near_m, near_m * (-1, -1, 1), near_m * np.nan])
    near, shadowed, missing = light = samples.light({"p": frame})
    assert 255 * near[:, :2] + (32, 0) == pytest.approx(beamer.pixel(near_m), abs=0.05)
    assert near[:, 2] == pytest.approx(0.2**2)
    assert not shadowed.any() and not missing.any()
    columns, rows = samples.pixels["p"].T
    assert (samples.light({"p": frame[rows, columns]}) == light).all()


def test_a_brighter_projector_is_dimmed_to_match(tmp_path):
    displays = [{"name": "left", "brightness": 120}, {"name": "right", "brightness": 80}]
    maps = projector_maps(write_rig(tmp_path, WALL, [LEFT, RIGHT], displays))
    assert [maps[name].weight.max() for name in maps] == pytest.approx([2 / 3, 1])
    assert light_of_grey(maps, wall_points()) == pytest.approx(0.5, rel=0.02)


def test_a_projector_inside_anothers_picture_fades_in(tmp_path):
    inset = Beamer("inset", (2, 0.3, 0.5), (0.5, 0.3, 0.5), 1200)
    maps = projector_maps(write_rig(tmp_path, WALL, [LEFT, inset]))
    assert maps["inset"].weight[120, 0] < 0.01 < 0.1 < maps["inset"].weight[120, 160]
    points_m = wall_points()[wall_points()[:, 1] > -0.2]
    assert light_of_grey(maps, points_m) == pytest.approx(0.5, rel=0.02)


def test_the_shadow_of_a_fold_is_filled_by_the_other_projector(tmp_path):
    # A shelf, 0.2 m in front of the wall, shades a different strip of it from each projector.
    quads = [(0.5, -0.8, 0.8), (0.7, -0.02, 0.02)]
    lines = [f"v {x} {y} {z}" for x, a, b in quads for y, z in [(a, 0), (b, 0), (b, 1), (a, 1)]]
    (tmp_path / "screen.obj").write_text("\n".join([*lines, "f 1 2 3 4", "f 5 6 7 8"]))
    maps = projector_maps(
        write_rig(tmp_path, {"shape": "mesh", "file": "screen.obj"}, [LEFT, RIGHT])
    )
    shaded_m = (0.5, -0.2 * 0.5 / 1.3, 0.5)
    assert not len(screen_light(maps, shaded_m).pixels["left"])
    error = np.abs(light_of_grey(maps, wall_points()) / 0.5 - 1)
    assert np.percentile(error, 99) < 0.02


@pytest.mark.parametrize("stored_weights", [False, True])
@pytest.mark.parametrize("suffix", ["npz", "exr"])
def test_per_pixel_calibrations_blend_or_keep_their_weights(tmp_path, suffix, stored_weights):
    rig = write_rig(tmp_path, WALL, [LEFT, RIGHT])
    originals, displays = projector_maps(rig), []
    for name, projector in originals.items():
        path = tmp_path / f"{name}.{suffix}"
        display = {"name": name, "calibration": path.name}
        if suffix == "npz":
            write_point_map(path, projector, blended=stored_weights)
        else:
            write_p2g(path, projector, rig.surface, blend_gamma=2.2)
            display |= {"p2g_blend_gamma": 2.2} if stored_weights else {"blend": True, "gamma": 2.2}
        displays.append(display)
    maps = projector_maps(write_rig(tmp_path, WALL if suffix == "exr" else None, displays=displays))
    for name, projector in maps.items():
        np.testing.assert_allclose(projector.points_m, originals[name].points_m, atol=1e-6)
        assert projector.response.gamma == (2.2,) * 3
        if stored_weights:
            np.testing.assert_allclose(projector.weight, originals[name].weight, atol=1e-6)
    assert light_of_grey(maps, wall_points()) == pytest.approx(0.5, rel=0.02)


@pytest.mark.parametrize(
    ("screen", "display", "message"),
    [
        (None, {}, "screen: is missing"),
        ({"shape": "cylinder", "radius_m": 0.5}, {}, "screen: a cylinder needs axis_m"),
        (CYLINDER | {"top_m": 1}, {}, "screen: a cylinder has no top_m"),
        (CYLINDER | {"radius_m": 500}, {}, "1000 m across"),
        (CYLINDER | {"base_m": [0, 0, 20]}, {}, "No pixel of projector 'left' reaches"),
        (WALL, {"name": "lift"}, r"projectors\.xml.*Did you mean 'left'"),
        (WALL, {"gamma": 0}, r"displays\.0\.gamma"),
        (WALL, {"gamma": 2, "gamma_table": "projectors.xml"}, "not both"),
        (WALL, {"calibration": "absent.exr"}, r"absent\.exr does not exist"),
        (WALL, {"viewports": [{"mirrors": [{"point_m": [0] * 3, "normal": [0] * 3}]}]}, "is zero"),
    ],
)
def test_mistakes_in_a_rig_file_are_named(tmp_path, screen, display, message):
    with pytest.raises(InputError, match=message):
        projector_maps(write_rig(tmp_path, screen, [LEFT], [{"name": "left"} | display]))


def test_a_mesh_in_millimetres_is_refused_until_its_unit_is_given(tmp_path):
    (tmp_path / "s.obj").write_text("v 500 -800 0\nv 500 800 0\nv 500 0 1000\nf 1 2 3\n")
    rig = write_rig(tmp_path, {"shape": "mesh", "file": "s.obj"}, [LEFT])
    with pytest.raises(InputError, match=r"metres_per_unit: 0\.001"):
        projector_maps(rig)
    data = yaml.safe_load((tmp_path / "rig.yaml").read_text())
    rig = write_rig(tmp_path, data["screen"] | {"metres_per_unit": 0.001}, [LEFT])
    assert np.nanmax(projector_maps(rig)["left"].points_m[..., 0]) == pytest.approx(0.5)
