"""`calibrate tank`, and a scan's sight lines against rays that are traced by Snell's law."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from freemovr import Camera, InputError, load_rig
from freemovr.formats.cameras import read_cameras, write_cameras
from freemovr.geometry.triangulation import triangulate
from freemovr.rig import find_rig
from freemovr.rig.tank import TankSettings
from freemovr.surfaces import RectangleSurface
from freemovr_calibration.checking.suspects import culprits, rig_suspects
from freemovr_calibration.placing.align import align_to_points
from freemovr_calibration.projectors.geometry import calibrate_projectors
from freemovr_calibration.scanning.sight_lines import pixels_in_view, screen_pixels, screen_points
from freemovr_calibration.solving.similarity import moved
from freemovr_calibration.wand.step import WandOptions, calibrate_wand
from freemovr_calibration.water.mirrors import mirror_images
from freemovr_calibration.water.step import calibrate_water
from freemovr_calibration.water.tank import calibrate_tank
from support.wand_rigs import MadeRig, write_blob_recording

DESIGN = load_rig("tank")
TURN, STEP_M, LEVEL_M = Rotation.from_euler("z", 1.5, degrees=True), (0.003, 0.003, 0), -0.004


def true_wall(wall):
    if wall.name == "surface":
        return replace(wall, point_m=(0, 0, LEVEL_M))
    point_m, normal = TURN.apply([wall.point_m, wall.normal])
    return replace(wall, point_m=tuple(point_m + STEP_M), normal=tuple(normal))


TANK = replace(DESIGN.glazing, walls=tuple(map(true_wall, DESIGN.glazing.walls)))
TRUE = replace(DESIGN.camera_system, water=TANK)


def waved(cameras=TRUE, frames=150):
    """With mirror images, in any order."""
    random = np.random.default_rng(1)
    points_m = random.uniform((-0.16, -0.14, -0.088), (0.165, 0.14, -0.006), (frames, 3))
    pixels = np.array([pixels_in_view(c, cameras.water, points_m) for c in cameras])
    images = [
        [mirror_images(c, cameras.water, n, points_m).raw_px[-(n < 5)] for n in range(6)]
        for c in cameras
    ]
    blobs = np.concatenate([pixels[:, None], images], 1).swapaxes(1, 2)
    order = np.argsort(random.random(blobs.shape[:3]) + np.isnan(blobs[..., 0]))[..., :3, None]
    blobs = np.take_along_axis(blobs, order, 2)
    return MadeRig(cameras, points_m, pixels, blobs + random.normal(0, 0.05, blobs.shape))


@pytest.mark.parametrize("runs", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_finds_the_walls_and_writes_them(calibrate, undrawn, tmp_path, runs):
    folder = shutil.copytree(find_rig("tank").parent, tmp_path / "rig")
    # Through the empty tank, 6 mm of glass make the side camera seem 2.05 mm nearer.
    nearer = np.r_[0, 0, 0, TURN.apply([0, 0.00205, 0])]
    seeming = tuple(moved(c, nearer) if c.name == "side" else c for c in TRUE)
    write_cameras(replace(TRUE, cameras=seeming, water=None), folder / "cameras.xml")
    made = waved(frames=250)
    assert np.isfinite(made.blobs_px[-1, :, 1, 0]).mean() > 0.2
    wet = write_blob_recording(tmp_path / "wet", TRUE.names, made.blobs_px)
    for _ in range(runs):  # the glass is taken out of the cameras only once
        result, rig = calibrate("tank", folder, wet), load_rig(folder)
        assert rig.camera_system["side"].centre_m == pytest.approx(TRUE["side"].centre_m, abs=2e-4)
    for found, true in zip(rig.glazing.walls, TANK.walls, strict=True):
        assert found.normal == pytest.approx(
            true.normal, abs=0.003 if true.name == "south" else 0.015
        )
        assert abs(found.beyond_m((0, 0, -0.045)) - true.beyond_m((0, 0, -0.045))) < 0.001
    placed = {name: row["placed_by"] for name, row in result["walls"].items()}
    assert [placed[name] for name in ("south", "east", "floor")] == ["light", "mirror", "screen"]
    assert rig.glazing.height_m == pytest.approx(LEVEL_M, abs=0.001)
    assert (folder / "rig.yaml").read_text().startswith("# A glass tank")
    errors_m = np.linalg.norm(triangulate(rig.camera_system, made.true_px) - made.points_m, axis=1)
    assert np.nanpercentile(errors_m, 95) < 0.0002
    assert read_cameras(folder / "cameras.xml").water.height_m == pytest.approx(LEVEL_M, abs=0.001)


@pytest.mark.slow
def test_an_empty_tank_fails_and_a_tilted_surface_is_found():
    empty = waved(replace(TRUE, water=replace(TANK, index=1.0))).sightings()
    assert "tank was full" in " ".join(calibrate_tank(DESIGN, empty)[1].problems)
    tilted = replace(TANK.walls[-1], normal=(np.sin(0.02), 0, np.cos(0.02)))
    sightings = waved(replace(TRUE, water=replace(TANK, walls=(*TANK.walls[:-1], tilted))))
    system, outcome = calibrate_tank(DESIGN, sightings.sightings(), without_glass=True)
    assert system.water.walls[-1].normal == pytest.approx(tilted.normal, abs=0.005)
    assert "The surface tilts" in outcome.warnings[0]


@pytest.mark.slow
def test_wand_puts_a_knocked_camera_right_through_the_tank():
    knocked = (*TRUE.cameras[:-1], moved(TRUE["side"], np.array([0, 0, 0.005, 0, 0, 0])))
    made = waved(replace(TRUE, cameras=knocked), frames=300)
    system, outcome = calibrate_wand(made.sightings(), WandOptions(start=TRUE))
    assert outcome.passed and system.water == TANK
    errors_m = np.linalg.norm(triangulate(system, made.true_px) - made.points_m, axis=1)
    assert np.nanpercentile(errors_m, 95) < 0.0003


@pytest.mark.slow
def test_a_knocked_camera_is_named():
    knocked = (moved(TRUE.cameras[0], np.array([0.005, 0, 0, 0, 0, 0])), *TRUE.cameras[1:])
    sightings = waved(replace(TRUE, cameras=knocked)).sightings()
    assert "'camera1'" in calibrate_tank(DESIGN, sightings, without_glass=True)[1].problems[0]


def test_steps_that_cannot_serve_a_tank_say_so(calibrate, tmp_path):
    centres = {camera.name: camera.centre_m for camera in TRUE}
    with pytest.raises(InputError, match="`tank`, whose walls `align` cannot move"):
        align_to_points(TRUE, centres, centres)
    with pytest.raises(InputError, match="`calibrate tank` finds"):
        calibrate_water(TRUE, waved(frames=2).sightings())
    with pytest.raises(InputError, match="through a `tank`"):
        calibrate_projectors(DESIGN, tmp_path, mesh=True)
    with pytest.raises(InputError, match="side is a monitor"):
        calibrate_projectors(DESIGN, tmp_path, display="side")
    with pytest.raises(InputError, match="can hold the tank"):
        calibrate("convert", "tank", tmp_path / "cameras.json")
    with pytest.raises(InputError, match="has no `tank`"):
        calibrate_tank(load_rig("fishvr"), waved(frames=2).sightings())


def test_without_mirror_images_a_wall_goes_with_the_rest():
    made = waved(frames=80)
    sightings = replace(made, blobs_px=made.true_px[:, :, None]).sightings()
    system, outcome = calibrate_tank(DESIGN, sightings, without_glass=True)
    assert "No camera looks through west, east, north," in outcome.warnings[0]
    assert system.water.walls[1].normal == pytest.approx(TANK.walls[1].normal, abs=0.002)
    assert system.water.walls[1].beyond_m((0.17, 0, 0)) == pytest.approx(0, abs=0.0002)


def across(sines, *slabs):
    """How far a ray gets sideways, through slabs of a depth and an index."""
    return sum(depth_m * np.tan(np.arcsin(sines / index)) for depth_m, index in slabs)


@pytest.mark.parametrize("gap_m", [0, 0.05])
def test_a_screen_is_seen_through_two_walls(gap_m):
    view = {"size_px": (640, 512), "focal_px": 800, "target_m": (0, 0, -0.04)}
    camera, x_m = Camera.looking_at("c", position_m=(-0.5, 0, -0.04), **view), 0.176 + gap_m
    screen = RectangleSurface((x_m, 0.2, -0.1), (x_m, -0.2, -0.1), (x_m, 0.2, 0))
    sines = np.linspace(-0.2, 0.2, 6)
    y_m = across(sines, (0.324 + gap_m, 1), (0.012, 1.52), (0.34, 1.333))
    points_m = np.column_stack(np.broadcast_arrays(x_m, y_m, -0.04))
    pixels = np.column_stack(np.broadcast_arrays(319.5 - across(sines, (800, 1)), 255.5))
    assert screen_points(camera, DESIGN.glazing, screen, pixels) == pytest.approx(points_m)
    assert pixels_in_view(camera, DESIGN.glazing, points_m, screen) == pytest.approx(pixels)


def test_a_film_on_the_floor_is_seen_past_the_critical_angle():
    view = {"size_px": (640, 512), "focal_px": 800, "target_m": (0, 0, 0.12)}
    camera = Camera.looking_at("c", position_m=(0, -0.5, 0.12), **view)
    sine = 0.4
    depth_m = 0.21 - across(sine, (0.344, 1), (0.006, 1.52))
    y_m = -0.15 + depth_m / across(sine, (1, 1.333))
    y_m += across(np.sqrt(1.333**2 - sine**2), (0.006, 1.52))
    pixel, point_m = np.array([[319.5, 255.5 + across(sine, (800, 1))]]), [[0, y_m, -0.096]]
    assert screen_points(camera, DESIGN.glazing, DESIGN.surface, pixel)[0] == pytest.approx(
        point_m[0]
    )
    assert screen_pixels(camera, DESIGN.glazing, np.array(point_m), pixel) == pytest.approx(pixel)


def test_a_pane_mirrors_the_light_at_both_faces():
    view = {"size_px": (640, 512), "focal_px": 800, "target_m": (0, 0, 0), "up": (0, 1, 0)}
    camera, sine = Camera.looking_at("c", position_m=(0, 0, 0.5), **view), 0.3
    first_m = (0.17 - across(sine, (0.5, 1))) / across(sine, (1, 1.333))
    for face, glass_m in enumerate((0, 0.012)):
        down_m = first_m + across(np.sqrt(1.333**2 - sine**2), (glass_m, 1.52)) + 0.02
        light_m = np.array([[0.17 - across(sine, (0.02, 1.333)), 0, -down_m]])
        deep = TankSettings(**{**dict(DESIGN.tank), "lower_m": (-0.17, -0.15, -0.3)}).medium()
        images = mirror_images(camera, deep, 1, light_m)
        pixel = 319.5 + across(sine, (800, 1)), 255.5
        assert images.raw_px[face, 0] == pytest.approx(pixel, abs=0.01)
        assert images.shares[1] > 3 * images.shares[0]


def test_verify_suspects_the_surface_and_a_wall():
    points_m = waved(frames=60).points_m * 0.9

    def expect(system):
        return np.ravel([screen_pixels(camera, system.water, points_m) for camera in system])

    suspects = rig_suspects(DESIGN.camera_system, expect, DESIGN.arena.centre_m)
    found = {
        each.suspect.name: each.move
        for each in culprits(expect(TRUE) - expect(DESIGN.camera_system), suspects)
    }
    assert found.keys() == {"water", "south"}
    assert found["water"][0] == pytest.approx(LEVEL_M, rel=0.1)
    assert np.degrees(np.hypot(*found["south"][1:])) == pytest.approx(1.5, rel=0.1)
