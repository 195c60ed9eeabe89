"""Maps from scans, against where the true projector's pixels land."""

import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest

from freemovr.errors import InputError
from freemovr.formats.cameras import write_cameras
from freemovr.formats.point_map import read_point_map
from freemovr.geometry.camera import Distortion
from freemovr.rig import load_rig
from freemovr.surfaces import RectangleSurface, SphereSurface
from freemovr.surfaces.joined import joined
from freemovr_calibration.checking.verify import verify
from freemovr_calibration.common.current import geometry_maps
from freemovr_calibration.projectors.baking import bake
from freemovr_calibration.projectors.evening import calibrate_blend
from freemovr_calibration.projectors.gamma import calibrate_gamma
from freemovr_calibration.projectors.optics import Optics
from freemovr_calibration.projectors.paths import Samples, find_paths
from freemovr_calibration.rehearsal import footage
from freemovr_calibration.rehearsal.room import SimulatedRoom
from freemovr_calibration.rehearsal.scoring import score
from freemovr_calibration.scanning.decoding import PixelPairs
from freemovr_calibration.scanning.reading import ExtraCamera
from freemovr_calibration.scanning.recording import plan_scan, record_scan
from support.small_rooms import BOWL, FLOOR, apply, beamer, calibrate, map_errors_mm, ring, true_rig

LEFT, RIGHT = (
    "[[0, 0], [200, 0], [200, 300], [0, 300]]",
    "[[200, 0], [400, 0], [400, 300], [200, 300]]",
)


def assert_close(errors_mm, limit_mm, dark=0.01):
    assert np.isnan(errors_mm).mean() < dark
    assert np.nanpercentile(errors_mm, 95) < limit_mm


@pytest.fixture(scope="module")
def bowl(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bowl") / "café rig"
    truth = true_rig(folder, BOWL, ring(3), [beamer("below")], water=True)
    footage.scan(truth, folder / "scan", ramps="none")
    return truth, folder


@pytest.fixture
def room(bowl, tmp_path):
    return bowl[0], shutil.copytree(bowl[1], tmp_path / bowl[1].name)


def test_a_bowl_under_water_comes_out_right_and_the_same_twice(room):
    truth, folder = room
    first, second = calibrate(folder), calibrate(folder)
    assert first["verdict"] == "pass" and not first["warnings"]
    assert_close(map_errors_mm(truth, folder, "below"), 0.1)
    maps = [read_point_map(folder / result["files"][0]).projector for result in (first, second)]
    np.testing.assert_array_equal(maps[0].points_m, maps[1].points_m)


def test_an_unknown_screen_is_meshed(room):
    truth, folder = room
    rig_file = folder / "rig.yaml"
    rig_file.write_text(rig_file.read_text().replace("radius_m: 0.2", "radius_m: 0.5"))
    assert calibrate(folder, mesh=True)["verdict"] == "pass"
    radii_m = np.linalg.norm(load_rig(folder).surface.vertices_m - (0, 0, 0.11), axis=1)
    assert np.percentile(np.abs(radii_m - 0.2), 90) < 0.0005
    assert_close(map_errors_mm(truth, folder, "below"), 0.5, dark=0.06)


def test_a_wrong_screen_fails_and_leaves_the_rig_alone(room):
    rig_file = room[1] / "rig.yaml"
    rig_file.write_text(text := rig_file.read_text().replace("radius_m: 0.2", "radius_m: 0.21"))
    result = calibrate(room[1])
    assert result["verdict"] == "fail" and "screen is not where" in result["problems"][0]
    assert rig_file.read_text() == text


def test_a_camera_that_has_moved_since_its_calibration_is_named(room):
    truth, folder = room
    write_cameras(
        truth.with_camera_turned("camera2", 0.5, [1, 1, 0]).cameras, folder / "cameras.xml"
    )
    result = calibrate(folder)
    assert result["verdict"] == "fail" and "camera2" in result["problems"][0]


def test_an_unknown_view_is_refused(room):
    (room[1] / "scan/below/camera1").rename(room[1] / "scan/below/Camera1")
    with pytest.raises(InputError, match="Did you mean 'camera1'"):
        calibrate(room[1])


def test_half_of_the_screen_that_no_camera_sees_is_filled_in(tmp_path):
    truth = true_rig(tmp_path, BOWL, ring(1), [beamer("below")])
    footage.scan(truth, tmp_path / "scan", ramps="none")
    for file in (tmp_path / "scan/below/camera1").iterdir():
        image = cv2.imread(str(file), cv2.IMREAD_GRAYSCALE)
        image[:, 175:] = 20
        cv2.imwrite(str(file), image)
    result = calibrate(tmp_path)
    assert (
        result["displays"]["below"]["seen_share"] < 0.6 and "extrapolated" in result["warnings"][0]
    )
    assert_close(map_errors_mm(truth, tmp_path, "below"), 0.5)


def mirrored_rig(folder, left_tilt):
    """The image's halves take two mirrors, so that each reaches the floor from its own side."""
    parts = [
        f"{{polygon_px: {polygon}, mirrors: [{{point_m: [0, 0, -0.3], normal: [{tilt}, 0, 1]}}]}}"
        for polygon, tilt in ((LEFT, left_tilt), (RIGHT, -left_tilt))
    ]
    display = f"{{name: split, calibration: projectors.xml, viewports: [{', '.join(parts)}]}}"
    lamp = beamer("split", (0, 0, 0.3), (0, 0, -0.3), focal_px=850)
    return true_rig(folder, FLOOR, ring(2), [lamp], [display])


def test_viewports_that_mirrors_lay_over_each_other_are_mapped_and_blended(tmp_path):
    truth = mirrored_rig(tmp_path, 0.06)
    footage.scan(truth, tmp_path / "scan")
    assert calibrate(tmp_path)["verdict"] == "pass"
    assert_close(map_errors_mm(truth, tmp_path, "split"), 0.15)
    assert len(plan_scan(load_rig(tmp_path))["split"].viewports) == 2
    assert apply(tmp_path, calibrate_gamma)["verdict"] == "pass"
    assert apply(tmp_path, calibrate_blend)["seams"]["split | split"]["step_percent"] < 1
    assert score(truth, load_rig(tmp_path), tmp_path / "rig.yaml").figures["seam_percent"] < 2


def test_mirrors_that_nobody_listed_are_found(tmp_path):
    truth = mirrored_rig(tmp_path, -0.03)
    room = SimulatedRoom(truth)
    whole = plan_scan(truth.design, ramps="none")["split"].changed(viewports=())
    record_scan(tmp_path / "scan", {"split": whole}, room, room)
    result = calibrate(tmp_path)
    assert result["verdict"] == "pass" and result["displays"]["split"]["paths"] == 2
    assert_close(map_errors_mm(truth, tmp_path, "split"), 0.15, dark=0.03)


def test_a_shadow_is_left_to_the_other_projector(tmp_path):
    lamps = [beamer("near", (0.2, 0, -0.9)), beamer("far", (-0.2, 0, -0.9))]
    truth = true_rig(tmp_path, FLOOR, ring(2), lamps)
    ((_, mask),) = truth.projectors["near"].paths
    mask[65:115, 170:230] = False
    footage.scan(truth, tmp_path / "scan", ramps="none")
    assert calibrate(tmp_path)["verdict"] == "pass"
    maps = geometry_maps(load_rig(tmp_path))
    assert not maps["near"].on_screen[65:115, 170:230].any()
    assert maps["near"].on_screen[60:240, 80:320].mean() > 0.8
    assert maps["far"].on_screen[60:240, 80:320].mean() > 0.95


def test_a_curved_mirror_is_taken_up_by_the_warp():
    dome, ball_m = SphereSurface(0.6), np.array([0.0, 0.0, 0.35])
    ball, lamp = SphereSurface(0.15, tuple(ball_m)), beamer("lamp", (0, 0, -0.3), ball_m, 1900)

    def true_m(pixels):
        rays = lamp.rays(pixels)
        hits_m = ball.intersect(lamp.centre_m, rays)
        normals = ball.normals(hits_m)
        return dome.intersect(hits_m, rays - 2 * (rays * normals).sum(1, keepdims=True) * normals)

    pixels = np.indices((100, 75)).reshape(2, -1).T * 4.0
    noisy = pixels + np.random.default_rng(0).normal(0, 0.03, pixels.shape)
    zeros = np.zeros(len(pixels), int)
    samples = Samples(
        noisy, true_m(pixels), zeros + 0.1, zeros, (pixels[:, 0] > 230).astype(int), zeros + 1
    )
    points_m = np.full((300, 400, 3), np.nan, np.float32)
    paths = find_paths(samples, (400, 300), dome)
    bake(points_m, np.ones((300, 400), bool), paths, dome)
    between = pixels.astype(int) + 2
    assert len(paths) == 1
    assert_close(1000 * np.linalg.norm(points_m[*between.T[::-1]] - true_m(between), axis=1), 0.3)


def test_an_extra_camera_stands_in_for_infrared_ones(tmp_path):
    truth = true_rig(
        tmp_path, BOWL, ring(3, (480, 384)), [beamer("below")], water=True, infrared=True
    )
    footage.scan(truth, tmp_path / "scan", ramps="none")
    lens = replace(truth.extra_views[0], name="visible")
    write_cameras(replace(truth.cameras, cameras=(lens,), water=None), tmp_path / "lens.xml")
    extra = ExtraCamera(tmp_path / "lens.xml")
    with pytest.raises(InputError, match="For an extra camera, give --intrinsics"):
        calibrate(tmp_path)
    shutil.rmtree(tmp_path / "scan/views/visible@2")
    result = calibrate(tmp_path, extra=extra)
    assert result["verdict"] == "pass"
    assert (
        result["views"]["visible@1"]["located_by"]
        <= 16
        < result["views"]["visible@2"]["located_by"]
    )
    assert_close(map_errors_mm(truth, tmp_path, "below"), 0.3)

    knocked = truth.with_camera_turned("camera3", 0.5, [1, 0.3, 0]).with_water_lowered(0.003)
    footage.scan(knocked, tmp_path / "later", day=1, ramps="none")
    moved = verify(load_rig(tmp_path), tmp_path / "later", extra=extra).figures["moved"]
    assert moved.keys() == {"camera3", "water"}


def test_a_flat_picture_does_not_creep_up_the_screen_that_butts_against_it():
    """Only a plane was seen, so the model may put the projector on either side of it."""
    floor = RectangleSurface((-1, -1, 0), (1, -1, 0), (-1, 0.2, 0))
    corner = joined(floor, RectangleSurface((-1, 0.2, 0), (1, 0.2, 0), (-1, 0.2, 1)))
    lamp = beamer("lamp", (0, 0.01, 1.5), (0, 0, 0), 400)
    optics = Optics(lamp, Distortion(400, 400, 200, 150), plane=np.array([0, 0, 1.0, 0]))
    points_m = optics.points_m(corner, lamp.project([(0, 0.1999, 0), (0, 0.2, 0.002)]))
    assert points_m[0] == pytest.approx([0, 0.1999, 0]) and np.isnan(points_m[1]).all()


def test_a_part_that_is_seen_only_from_the_edge_does_not_pass_in_silence(room, monkeypatch):
    slants = property(lambda seen: np.where(seen.projector_px[:, 0] < 190, 20.0, 1.0))
    monkeypatch.setattr(PixelPairs, "slants", slants)
    found = calibrate(room[1])["warnings"], verify(load_rig(room[1]), room[1] / "scan").warnings
    assert all("seen only from the screen's edge" in " ".join(each) for each in found)
