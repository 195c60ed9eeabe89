"""Tracking in a tank, from detections that are worked out without the product."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from flydra_tracker.keypoints import KeypointRecorder
from flydra_tracker.native_model import native_cameras
from freemovr import InputError, Recording
from freemovr.formats import read_cameras, write_cameras
from freemovr.formats.facing import facing_the_scene
from freemovr.observations import ASSOCIATION, Detections, blank_points
from freemovr.recording import MemoryLog
from freemovr.rig.tank import TankSettings, in_tank
from freemovr.rig.tracking import TrackerSettings
from support.rigs import Beamer
from support.sightings import RATE_HZ, START_S, errors_m, follow, system
from support.tank_sights import BOX, LOWER_M, UPPER_M, sights, tour

TANK = TankSettings(**BOX).medium()
PLACES_M = {
    "above": (0.05, 0.02, 0.6),
    "also above": (-0.06, -0.03, 0.65),
    "side": (0.02, -0.6, -0.04),
    "corner": (0.55, 0.5, -0.05),
}
PINHOLES = [Beamer(name, at, (0, 0, -0.05), 1500, (1280, 1024)) for name, at in PLACES_M.items()]
CAMERAS = in_tank(system(PINHOLES), TANK)


def film(pinholes, path_m, missed=0.1, merged_px=6):
    """Each frame's Detections. Sights that are close together make one blob between them."""
    rng, frames = np.random.default_rng(0), [[] for _ in path_m]
    for pinhole in pinholes:
        found = np.stack([px for _, px in sights(pinhole, path_m.reshape(-1, 3))], 1)
        for frame, pixels in enumerate(found.reshape(len(path_m), -1, 2)):
            pixels = pixels[np.isfinite(pixels[:, 0])]
            near = np.linalg.norm(pixels - pixels[:, None], axis=-1) < merged_px
            pixels = np.unique(near @ pixels / near.sum(1, keepdims=True), axis=0)
            pixels = pixels[rng.random(len(pixels)) >= missed]
            points, time_s = blank_points(len(pixels)), START_S + frame / RATE_HZ
            points["x"], points["y"] = rng.normal(pixels, 0.3).T
            frames[frame].append(Detections(pinhole.name, frame, time_s, time_s, "wall", points))
    return frames


@pytest.mark.parametrize("pinhole", PINHOLES[::2] + PINHOLES[3:], ids=lambda each: each.name)
def test_every_sight_is_where_a_ray_finds_it(pinhole):
    points_m = tour(150, 1, LOWER_M, UPPER_M, 0.004)[:, 0]
    native, camera = native_cameras(CAMERAS)[PINHOLES.index(pinhole)], CAMERAS[pinhole.name]
    traced = list(sights(pinhole, points_m))
    assert {mirrors for mirrors, _ in traced} >= {0, 1}
    for row, point_m in enumerate(points_m):
        own_px = [
            camera.project(TANK.passage(image @ [*point_m, 1], camera.centre_m, wall).dry_face_m)
            for wall, image, _ in native.paths(point_m, 0)
        ]
        for _, pixels in traced:
            assert not np.linalg.norm(own_px - pixels[row], axis=1).min() > 0.05
        pixel, jacobian = native.project(point_m)
        assert pixel == pytest.approx(own_px[0], abs=1e-4)
        steps = [native.project(point_m + 1e-6 * way)[0] - pixel for way in np.eye(3)]
        assert jacobian == pytest.approx(np.transpose(steps) / 1e-6, abs=0.5)


@pytest.fixture(scope="module")
def round_the_walls():
    path_m = tour(700, 3, LOWER_M, UPPER_M, 0.002)
    return path_m, film(PINHOLES, path_m)


@pytest.mark.parametrize("animals", [None, 3])
def test_images_and_second_sights_get_no_track(round_the_walls, animals):
    path_m, frames = round_the_walls
    assert np.mean([len(image.points) for images in frames for image in images]) > 4
    found = follow(CAMERAS, frames, animals=animals)
    assert found.obj_id.nunique() == 3 and len(found) > 0.99 * path_m[..., 0].size
    off_m = errors_m(found, path_m)
    assert np.percentile(off_m, 95) < 0.0005 and off_m.max() < 0.0025
    assert not found.attrs["said"]


def test_one_camera_follows_a_plane_past_its_mirrors():
    path_m = tour(500, 2, LOWER_M, UPPER_M, 0.005, laps=0.6)
    path_m[..., 2] = -0.07
    cameras = in_tank(system(PINHOLES[:1]), TANK)
    found = follow(cameras, film(PINHOLES[:1], path_m, missed=0), plane_z_m=-0.07)
    assert found.obj_id.nunique() == 2 and errors_m(found, path_m).max() < 0.001


def test_animals_outside_the_tank_are_spoken_of():
    path_m = tour(400, 1, LOWER_M, UPPER_M, 0.03, laps=0.1)
    narrow = TankSettings(**BOX | {"upper_m": [0.05, 0.1, 0]}).medium()
    found = follow(replace(system(PINHOLES[:3]), water=narrow), film(PINHOLES[:3], path_m))
    assert found.empty and "outside the tank" in found.attrs["said"][0]


def test_a_keypoint_may_be_seen_through_either_wall_of_a_corner():
    point_m, log = np.array([[0.11, 0.065, -0.05]]), MemoryLog()
    direct = [[px for mirrors, px in sights(each, point_m) if not mirrors] for each in PINHOLES]
    assert len(direct[3]) == 2
    claims = np.array([(1, camera, 0, 0) for camera in range(4)], ASSOCIATION)
    for choice in (0, -1):
        images = [
            Detections(
                name, 0, 0, 0, "wall", blank_points(1), keypoints=np.c_[pixels[choice], 1][None]
            )
            for name, pixels in zip(PLACES_M, direct, strict=True)
        ]
        KeypointRecorder(CAMERAS, TrackerSettings()).log(log, [(claims, images)])
    for row in log.rows["keypoints"]:
        assert row["views"] == 4 and [row[axis] for axis in "xyz"] == pytest.approx(point_m[0])


def test_a_calibration_keeps_its_tank_or_says_that_it_cannot(tmp_path):
    odd = replace(TANK, walls=(replace(TANK.walls[0], name="a--->b"), *TANK.walls[1:]))
    notes = write_cameras(replace(CAMERAS, water=odd), path := tmp_path / "cameras.xml")
    assert read_cameras(path).water == odd and "Braid know no tank" in notes[0]
    path.write_text(path.read_text().replace("1.52", "0.5"))
    with pytest.raises(InputError, match="its tank is damaged"):
        read_cameras(path)
    with pytest.raises(InputError, match="cannot hold the tank"):
        write_cameras(CAMERAS, tmp_path / "cameras.json")


def test_cameras_face_the_tank_from_any_side():
    turned = replace(CAMERAS, cameras=tuple(replace(c, matrix=-c.matrix) for c in CAMERAS))
    for cameras in (CAMERAS, turned):
        assert all(camera.depth_m((0, 0, -0.05)) > 0 for camera in facing_the_scene(cameras))


def test_an_independent_scorer_through_three_walls(shared, freemovr, tmp_path):
    def tankcheck(*arguments):
        shorter = "import runpy, trackscore; trackscore.FRAMES = 400; "
        script = shorter + "runpy.run_module('tankcheck', run_name='__main__')"
        command = [sys.executable, "-B", "-c", script, *map(str, arguments)]
        return subprocess.check_output(command, cwd=shared / "tools")

    tankcheck("make", "tracks", tmp_path)
    out = tmp_path / "out.braid"
    freemovr("track", tmp_path / "input.braid", "--rig", tmp_path / "rig.yaml", "--out", out)
    score = json.loads(tankcheck("check", tmp_path, out))
    assert score["covered"] >= 0.99 and score["ghost_rows"] <= 0.005 and score["rms_mm"] <= 0.25
    assert len(Recording(out).cameras.water.walls) == 6
