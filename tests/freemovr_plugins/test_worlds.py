"""What each world puts on a projector, against rays that are traced here. The eye is off-centre."""

import ast
import math
import runpy
from pathlib import Path

import cv2
import numpy as np
import pytest
import trimesh
from PIL import Image
from pydantic import ValidationError
from scipy import ndimage

from display_server import Renderer
from freemovr import InputError, Layers, Light, Live, Moment, Pose, Ramp, Sphere, World
from freemovr.plugins import plugin_name
from freemovr.projection import ProjectorMap, projector_maps
from freemovr.rig.displays import RenderingSettings
from freemovr_plugins import worlds
from support.drawing import towards
from support.rigs import WALL, Beamer, normalised, write_rig

DOCS = Path(__file__).parents[2] / "docs"
BUILT_IN = {kind for name in worlds.__all__ if issubclass(kind := getattr(worlds, name), World)}
EYE_M = np.array([0.12, -0.2, 0.4])
BEAMER = Beamer("wall", (2.0, 0.1, 0.55), (0.5, 0, 0.5), 420)


def on_wall(beamer):
    rays = beamer.rays()
    return beamer.position_m + rays * (0.5 - beamer.position_m[0]) / rays[..., :1]


class Screen:
    def __init__(self, renderer, points_m):
        self.renderer = renderer
        self.rays = normalised(points_m - EYE_M)
        x, y, z = np.moveaxis(self.rays, -1, 0)
        self.azimuth_deg, self.elevation_deg = np.degrees([np.arctan2(y, x), np.arcsin(z)])

    def colours(self, world, elapsed_s=0.0, **moment):
        """The rig's clock is 1000 s ahead, and the animal faces any way, as neither may matter."""
        eye = Pose.from_heading(EYE_M, 2.0)
        self.renderer.draw_world(world, Moment(1000 + elapsed_s, elapsed_s, eye, **moment))
        return self.renderer.read_pixels() / 255

    def light(self, world, elapsed_s=0.0, **moment):
        return self.colours(world, elapsed_s, **moment)[..., 1]

    def degrees_from(self, direction):
        return np.degrees(np.arccos((self.rays @ normalised(direction)).clip(-1, 1)))

    def on_plane(self, axis, at_m):
        reach_m = (at_m - EYE_M[axis]) / self.rays[..., axis]
        return EYE_M + self.rays * np.where(reach_m > 0, reach_m, np.nan)[..., None]

    def on_cylinder(self, centre_m, radius_m, side):
        """The nearer (-1) or the farther (1) crossing of an upright one."""
        offset, level = (EYE_M - centre_m)[:2], self.rays[..., :2]
        a, b = (level**2).sum(-1), level @ offset
        with np.errstate(invalid="ignore"):
            reach_m = (side * np.sqrt(b * b - a * (offset @ offset - radius_m**2)) - b) / a
        return EYE_M + self.rays * np.where(reach_m > 0, reach_m, np.nan)[..., None]

    def blobs(self, lit):
        """The direction of each patch of lit pixels."""
        labels, count = ndimage.label(lit)
        return normalised([self.rays[labels == label].mean(0) for label in range(1, count + 1)])


@pytest.fixture(scope="module")
def wall(tmp_path_factory):
    rig = write_rig(tmp_path_factory.mktemp("wall"), WALL, [BEAMER], [{"name": "wall", "gamma": 1}])
    with Renderer(projector_maps(rig)["wall"], rig.rendering) as renderer:
        yield Screen(renderer, on_wall(BEAMER))


@pytest.fixture(scope="module")
def globe():
    """A screen all round: a ball of radius 1 m about the origin."""
    azimuth, elevation = np.meshgrid(np.linspace(-3.1, 3.1, 360), np.linspace(1.5, -1.5, 180))
    level = np.cos(elevation)
    points_m = np.stack([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)], -1)
    projector = ProjectorMap(points_m, np.ones(azimuth.shape))
    with Renderer(projector, RenderingSettings(cube_px=512)) as renderer:
        yield Screen(renderer, points_m)


def assert_same_but_for_edges(shown, expected):
    expected = np.asarray(expected, float)
    plain = ndimage.maximum_filter(expected, 3) == ndimage.minimum_filter(expected, 3)
    assert set(expected[plain]) == set(expected.ravel()) and len(set(expected.ravel())) > 1
    assert np.abs(shown - expected)[plain].max() < 0.25
    assert np.abs(shown - expected)[plain].mean() < 0.005


def chequer(u, v):
    return (np.floor(u) + np.floor(v)) % 2 == 0


def test_a_gratings_period_and_drift_are_in_degrees(wall):
    world = worlds.Grating(period_deg=17, speed_deg_per_s=25, contrast=0.8)
    azimuth_deg = wall.azimuth_deg[::8].ravel()

    def fit(light, period_deg):
        angle = math.tau * azimuth_deg / period_deg
        waves = np.column_stack([np.sin(angle), np.cos(angle), np.ones_like(angle)])
        (sine, cosine, mean), (misfit,), *_ = np.linalg.lstsq(waves, light)
        rising_edge_deg = -math.atan2(cosine, sine) / math.tau * period_deg
        return misfit, period_deg, rising_edge_deg, math.hypot(sine, cosine) / mean

    for elapsed_s in (0.1, 0.3):
        light = wall.light(world, elapsed_s)[::8].ravel()
        _, period_deg, edge_deg, contrast = min(fit(light, p) for p in np.arange(16, 18, 0.02))
        assert period_deg == pytest.approx(17, abs=0.011)
        assert edge_deg == pytest.approx(25 * elapsed_s, abs=0.03)  # towards +y: anticlockwise
        assert contrast == pytest.approx(0.8, abs=0.01)


def test_a_square_grating_rolls_about_x_and_stays_smooth_after_days(globe):
    shift = Ramp(value=3, rate=-7, reference_s=1000)
    world = worlds.Grating(
        profile="square", period_deg=40, axis=(2, 0, 0), speed_deg_per_s=10, shift_deg=shift
    )
    roll_deg = np.degrees(np.arctan2(globe.rays[..., 2], globe.rays[..., 1]))
    bright = (roll_deg - 3 - 3 * 1_000_001.5) % 40 < 20
    off_axis = np.abs(globe.rays[..., 0]) < 0.95
    light = globe.light(world, 1_000_001.5)
    assert_same_but_for_edges(np.where(off_axis, light, 0.5), np.where(off_axis, bright, 0.5))


def test_a_floor_grating_drifts_in_its_direction(globe):
    world = worlds.FloorGrating(period_m=0.5, z_m=-0.2, direction_deg=30, speed_m_per_s=0.1)
    along_m = globe.on_plane(2, -0.2) @ (math.sqrt(3) / 2, 0.5, 0)
    expected = 0.5 + 0.5 * np.sin(math.tau * (along_m - 0.15) / 0.5)
    light = globe.light(world, 1.5)
    assert np.abs(light - expected)[globe.elevation_deg < -30].max() < 0.02
    assert light[globe.elevation_deg > 0] == pytest.approx(0.5, abs=0.003)


@pytest.mark.parametrize(
    ("sizes_deg", "diameters_deg"),
    [
        # With l/v = 0.5 s, a disc of 2 atan(0.5 / T) is T seconds from collision. 2 atan(1/10) is
        # 11.42 degrees, so T starts at 5 s, and the disc waits for 1 s first.
        ((11.4212, 60), {0: 11.42, 1: 11.42, 3.5: 22.62, 4.5: 36.87, 5: 53.13, 9: 60}),
        ((53.1301, 11.4212), {1: 53.13, 1.5: 36.87, 2.5: 22.62, 9: 11.42}),
    ],
)
def test_a_looming_disc_has_the_size_of_an_object_on_course(wall, sizes_deg, diameters_deg):
    world = worlds.LoomingDisc(
        azimuth_deg=20,
        elevation_deg=10,
        half_size_over_speed_s=0.5,
        start_deg=sizes_deg[0],
        end_deg=sizes_deg[1],
        onset_s=1,
    )
    azimuth, elevation = np.radians([20, 10])
    off_centre_deg = wall.degrees_from((np.cos(azimuth), np.sin(azimuth), np.tan(elevation)))
    for elapsed_s, diameter_deg in diameters_deg.items():
        dark = wall.light(world, elapsed_s) < 0.5
        assert 2 * off_centre_deg[dark].max() == pytest.approx(diameter_deg, abs=0.2)
        assert 2 * off_centre_deg[~dark].min() == pytest.approx(diameter_deg, abs=0.2)


def test_a_post_stands_where_it_is_put_and_a_blank_is_even(wall):
    world = worlds.Post(x_m=0.9, y_m=0.3, diameter_m=0.1, base_z_m=-5, height_m=10)
    post = np.isfinite(wall.on_cylinder((0.9, 0.3, 0), 0.05, -1)[..., 0])
    assert_same_but_for_edges(wall.light(world), ~post)
    assert wall.light(world.changed(visible=False)).min() == 1
    assert np.abs(wall.colours(worlds.Blank(colour=(0.2, 0.4, 1))) - (0.2, 0.4, 1)).max() < 0.003


@pytest.mark.parametrize("with_image", [False, True])
def test_a_cylinders_pattern_turns_anticlockwise_and_rises(globe, tmp_path, with_image):
    image = np.zeros((256, 512), np.uint8)
    image[:128, :128] = 255  # the upper half of the first quarter turn
    Image.fromarray(image).save(tmp_path / "wall.png")
    world = worlds.TexturedCylinder(
        image=tmp_path / "wall.png" if with_image else None,
        checks=(8, 4),
        diameter_m=1.2,
        centre_m=(0, 0.1, 7),
        follows_eye="z",
        rotation_rad=Ramp(rate=0.2, reference_s=1000),
        rise_m=Ramp(value=0.1),
    )
    x, y, z = np.moveaxis(globe.on_cylinder((0, 0.1, 0), 0.6, 1) - (0, 0.1, EYE_M[2] - 0.5), -1, 0)
    u, v = (np.arctan2(y, x) - 0.3) / math.tau % 1, (z - 0.1) % 1
    bright = (u < 0.25) & (v > 0.5) if with_image else chequer(8 * u, 4 * v)
    assert_same_but_for_edges(globe.light(world, 1.5), np.where((z > 0) & (z < 1), bright, 0.5))


@pytest.mark.parametrize(("sharp", "least", "most"), [(None, 0.95, 1), (False, 0.2, 0.45)])
def test_an_image_of_few_pixels_keeps_its_contrast(wall, tmp_path, sharp, least, most):
    Image.fromarray(np.uint8(np.indices((16, 16)).sum(0) % 2 * 255)).save(tmp_path / "checks.png")
    drum = worlds.TexturedCylinder(image=tmp_path / "checks.png", sharp=sharp, height_m=3)
    assert least < 2 * wall.light(drum).std() <= most


def test_the_originals_signs_and_units_are_settings(wall):
    down, up = (
        worlds.TexturedCylinder(height_m=2.5, **o) for o in ({"v_offset": 0.04}, {"rise_m": -0.1})
    )
    assert np.abs(wall.light(down) - wall.light(up)).max() < 0.01
    light = wall.light(worlds.Grating(clockwise=True, speed_deg_per_s=5), 0.6)
    assert np.abs(light - 0.5 - np.sin(np.radians(wall.azimuth_deg + 3) * 18) / 2).max() < 0.03


def test_a_shallow_floor_hides_a_deep_one(globe):
    shallow = worlds.Floor(z_m=0.1, check_m=0.2, lower_m=(-0.4, -0.6), upper_m=(0.2, 0.2))
    deep = worlds.Floor(z_m=-0.6, check_m=0.5, lower_m=(-1, -1), upper_m=(1.5, 1))
    expected = np.full(globe.azimuth_deg.shape, 0.5)
    for floor in (deep, shallow):
        at_m = globe.on_plane(2, floor.z_m)[..., :2]
        on = ((at_m > floor.lower_m) & (at_m < floor.upper_m)).all(-1)
        expected[on] = chequer(*(at_m[on] / floor.check_m).T)
    assert_same_but_for_edges(globe.light(worlds.CheckeredFloors(floors=[shallow, deep])), expected)


def test_stars_stay_put_as_the_eye_moves_and_flow_at_their_velocity(wall):
    still = worlds.StarField(count=150, radius_m=1, diameter_deg=2)
    first = wall.light(still, seed=3)
    assert np.abs(wall.light(still, seed=4) - first).max() == 1

    # Three views of a star lie on lines that meet at one point, if it moves as it should.
    velocity = np.array([0, 0.01, 0.004])
    moving = still.changed(velocity_m_per_s=tuple(velocity))
    views = [wall.blobs(wall.light(moving, t, seed=3) > 0.5) for t in (0, 1, 2)]
    distances_m, misses_deg = [], []
    for start in views[0]:
        middle, end = (view[(view @ start).argmax()] for view in views[1:])
        (reach_m, _), *_ = np.linalg.lstsq(np.column_stack([-start, end]), 2 * velocity)
        predicted = [normalised(reach_m * start + t * velocity) for t in (1, 2)]
        distances_m.append(reach_m)
        misses_deg.append(np.degrees(np.linalg.norm(predicted - np.array([middle, end]))))
    assert len(distances_m) > 10 and np.median(misses_deg) < 0.15
    assert np.median(distances_m) == pytest.approx(0.5 ** (1 / 3), abs=0.12)  # even in a ball

    # An eye that steps one way sees what a field that steps the other way shows.
    wall.renderer.draw_world(still, Moment(0, 0, Pose(EYE_M - 20 * velocity), seed=3))
    stepped = wall.renderer.panorama(256).astype(int)
    wall.light(moving, 20, seed=3)
    assert stepped.max() > 200 and np.abs(wall.renderer.panorama(256) - stepped).max() < 8


def test_a_star_field_holds_its_count_and_turns_anticlockwise(globe):
    world = worlds.StarField(count=100, diameter_deg=3, x_m=Ramp(value=1e4))
    counts = [len(globe.blobs(globe.light(world, seed=seed) > 0.2)) for seed in range(4)]
    assert 75 < np.mean(counts) < 105  # the farthest have shrunk out of sight

    def panorama(rotation_rad):
        turned = world.changed(rotation_rad=Ramp(value=rotation_rad))
        globe.renderer.draw_world(turned, Moment(0, 0, Pose((0, 0, 0.3))))
        return globe.renderer.panorama(256).astype(int)

    assert np.abs(panorama(math.pi / 2) - np.roll(panorama(0), -64, 1)).max() < 30


def test_a_model_is_scaled_then_turned_then_moved(wall, tmp_path):
    (tmp_path / "flag.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 0 1\nf 1 2 3\n")
    world = worlds.ModelFile(
        file=tmp_path / "flag.obj",
        scale=(0.6, 1, 0.3),
        heading_rad=Ramp(value=math.pi / 2),
        position_m=(0.8, -0.3, 0.3),
        background="black",
    )
    _, y, z = np.moveaxis(wall.on_plane(0, 0.8) - (0.8, -0.3, 0.3), -1, 0)
    flag = (y > 0) & (z > 0) & (y / 0.6 + z / 0.3 < 1)
    assert_same_but_for_edges(wall.light(world) > 0.3, flag)


def test_a_picture_reads_the_right_way_round_in_linear_light(globe, tmp_path):
    image = np.zeros((200, 400), np.uint8)
    image[:100, :100] = 188  # top left, and half of full light in sRGB
    Image.fromarray(image).save(tmp_path / "é 1.PNG")
    world = worlds.Picture(
        file=tmp_path / "é 1.PNG", centre_m=(0, 0.3, 0.5), width_m=1, azimuth_deg=90, background=1
    )
    x, _, z = np.moveaxis(globe.on_plane(1, 0.3), -1, 0)  # looking along +y, -x is on the left
    panel = np.where((x < -0.25) & (z > 0.5), 0.503, 0)
    expected = np.where((np.abs(x) < 0.5) & (np.abs(z - 0.5) < 0.25), panel, 1)
    assert_same_but_for_edges(globe.light(world), expected)


@pytest.fixture
def movie(tmp_path):
    """Five frames at 10 Hz, at the levels 0, 50, 100, 150 and 200."""
    writer = cv2.VideoWriter(str(tmp_path / "m.avi"), cv2.VideoWriter_fourcc(*"FFV1"), 10, (32, 16))
    for level in range(0, 250, 50):
        writer.write(np.full((16, 32, 3), (255, level, 0), np.uint8))
    writer.release()
    return tmp_path / "m.avi"


def test_a_movie_shows_the_frame_for_the_time_in_any_order(wall, movie):
    world = worlds.Picture(file=movie, width_m=10, srgb=False)
    for changes, elapsed_s, level in [
        ({}, 0.35, 150),
        ({}, 0.05, 0),
        ({}, 0.61, 50),
        ({"loop": False}, 7, 200),
        ({"frame_rate_hz": 2}, 1.2, 100),
    ]:
        colour = wall.colours(world.changed(**changes), elapsed_s)[120, 160]
        assert 255 * colour == pytest.approx((0, level, 255), abs=1)


def test_a_file_that_is_no_movie_is_refused(wall, movie):
    movie.write_bytes(movie.read_bytes()[:100])
    with pytest.raises(InputError, match=r"m\.avi: not a readable movie"):
        wall.light(worlds.Picture(file=movie))


@pytest.mark.parametrize("speed_m_per_s", [0.1, -0.1])
def test_a_fish_swims_nose_first_round_its_circle_and_beats_its_tail(globe, speed_m_per_s):
    world = worlds.VirtualFish(
        length_m=0.4, z_m=Ramp(value=-0.3), circle_radius_m=0.3, speed_m_per_s=speed_m_per_s
    )

    def outline_m(elapsed_s):
        return globe.on_plane(2, world.z_m.value)[globe.light(world, elapsed_s) < 0.5][:, :2]

    # It sets off along +x. After 1.5 s it has turned by 0.5 rad about the origin.
    turn = math.copysign(0.5, speed_m_per_s)
    forward = np.array([math.cos(turn), math.sin(turn)])
    left = np.array([-forward[1], forward[0]])
    offsets_m = outline_m(1.5) + math.copysign(0.3, turn) * left
    along_m, across_m = offsets_m @ forward, offsets_m @ left
    assert (along_m.min(), along_m.max()) == pytest.approx((-0.2, 0.2), abs=0.04)
    assert abs(across_m[along_m > 0].mean()) < 0.015
    assert along_m.mean() > 0.01  # seen from above, the head is the thick end

    world = world.changed(speed_m_per_s=0, circle_radius_m=0, tail_beat_hz=2, z_m=Ramp(value=0.1))
    tails_m = [(at := outline_m(t))[at[:, 0] < -0.15, 1].mean() for t in (0.05, 0.3, 0.55)]
    assert abs(tails_m[1] - tails_m[0]) > 0.02 and tails_m[2] == pytest.approx(tails_m[0], abs=1e-3)


def test_agents_coast_on_their_velocities_but_not_for_ever(wall):
    positions_m = np.array([(0.8, 0.3, 0.6), (0.6, -0.3, 0.3)])
    velocities = np.array([(0, 1, 0), (0, 0, -0.5)])
    arrays = {"positions_m": positions_m, "velocities_m_per_s": velocities}
    for elapsed_s, coasted_s in (0.05, 0.05), (3, 0.1):
        balls = np.zeros(wall.azimuth_deg.shape, bool)
        for offset_m in positions_m + coasted_s * velocities - EYE_M:
            radius_deg = math.degrees(math.asin(0.04 / np.linalg.norm(offset_m)))
            balls |= wall.degrees_from(offset_m) < radius_deg
        light = wall.light(worlds.Agents(size_m=0.08), elapsed_s, arrays=arrays, arrays_s=1000)
        assert_same_but_for_edges(light, ~balls)
    for nobody in ({}, {"positions_m": np.empty((0, 3))}):
        assert wall.light(worlds.Agents(size_m=0.08), arrays=nobody).min() == 1
    with pytest.raises(InputError, match=r"headings_rad of shape \(2,\)"):
        wall.light(worlds.Agents(), arrays=arrays | {"headings_rad": np.zeros(3)})


def test_the_angle_grid_marks_degrees_and_axes(wall, globe):
    world = worlds.AngleGrid(spacing_deg=15, line_deg=2)
    from_meridian_deg, from_parallel_deg = (
        np.abs((angle_deg + 7.5) % 15 - 7.5) for angle_deg in (wall.azimuth_deg, wall.elevation_deg)
    )
    across_deg = from_meridian_deg * np.cos(np.radians(wall.elevation_deg))
    lines = ((across_deg < 1) | (from_parallel_deg < 1)) & (wall.degrees_from((1, 0, 0)) > 4)
    assert_same_but_for_edges(wall.light(world), lines)
    colours = globe.colours(world)
    for axis in np.eye(3):
        assert (colours[globe.degrees_from(axis) < 3] == axis).all()
    assert (colours[globe.degrees_from((0, -1, 0)) < 3] == (1, 0, 1)).all()


def test_projector_patterns_name_every_pixel(wall):
    for along, expected in zip(("rows", "columns"), np.mgrid[:240, :320], strict=True):
        index = bit = 0
        for plane in reversed(range(9)):
            world = worlds.ProjectorPattern(pattern="gray_code", along=along, bit=plane)
            bit = bit ^ (wall.light(world) > 0.5)
            index = 2 * index + bit
        assert (index == expected).all()
    dot = worlds.ProjectorPattern(pattern="dot", centre_px=(50, 7), size_px=3, colour=0.4)
    light = wall.light(dot)
    assert (light[6:9, 49:52] == 0.4).all() and np.count_nonzero(light) == 9
    assert not wall.light(dot.changed(display="another", inverted=True)).any()
    fringes = wall.light(worlds.ProjectorPattern(pattern="fringes", size_px=40, phase_deg=90))
    assert fringes[0, [0, 10, 30]] == pytest.approx((0.5, 1, 0), abs=0.003)


def test_every_world_draws_the_same_frames_in_any_order(tmp_path, movie):
    gallery = runpy.run_path(DOCS / "gallery/make_gallery.py")
    examples = [*gallery["examples"](tmp_path), worlds.Picture(file=movie)]
    assert {type(world) for world in examples} == BUILT_IN
    shots = [(world, time_s) for world in examples for time_s in (0.0, 0.13, 0.98, 77.7)]
    points_m = normalised(np.random.default_rng(0).normal(size=(64, 64, 3)))

    def film(order):
        projector = ProjectorMap(points_m, np.ones((64, 64)))
        with Renderer(projector, RenderingSettings(cube_px=64)) as renderer:
            frames = {}
            for index in order:
                world, time_s = shots[index]
                moment = gallery["moment"](time_s)
                eye = Pose(np.add(moment.eye.position_m, 0.05 * math.sin(time_s)))
                shown = Moment(time_s, time_s, eye, 5, moment.arrays, partners=moment.partners)
                renderer.draw_world(world, shown)
                frames[index] = renderer.read_pixels().tobytes()
            return frames

    in_order = film(range(len(shots)))
    shuffled = film(np.random.default_rng(1).permutation(len(shots)).tolist())
    assert [shots[index] for index in in_order if in_order[index] != shuffled[index]] == []
    changeless = {
        type(shots[i][0]) for i in in_order if i % 4 == 0 and in_order[i] == in_order[i + 2]
    }
    assert changeless == {worlds.Blank, worlds.ProjectorPattern}


def test_the_manual_shows_every_world_and_names_its_parameters():
    sections = (DOCS / "worlds.md").read_text().split("\n### ")
    for kind in BUILT_IN:
        name = plugin_name(kind)
        (section,) = (text for text in sections if text.startswith(f"`{name}`"))
        assert [key for key in kind.model_fields if f"`{key}`" not in section] == [], name
        assert f"gallery/{name}.png" in sections[0] and (DOCS / f"gallery/{name}.png").exists()


def test_worlds_use_the_public_library_alone():
    for path in Path(worlds.__file__).parent.glob("*.py"):
        imports = [n for n in ast.walk(ast.parse(path.read_text())) if type(n) is ast.ImportFrom]
        assert [n.module for n in imports if n.module.startswith("freemovr.")] == [], path


@pytest.mark.parametrize(
    ("kind", "parameters", "message"),
    [
        (worlds.Grating, {"mean": 0.7}, "above white"),
        (worlds.Grating, {"axis": (0, 0, 0)}, "axis is zero"),
        (worlds.Post, {"colour": "blakc"}, "Did you mean 'black'"),
        (worlds.Post, {"colour": (255, 0, 0)}, "from 0 to 1"),
        (worlds.LoomingDisc, {"end_deg": 180}, "less than 180"),
        (worlds.Floor, {"z_m": 0, "upper_m": (-6, 0)}, "must exceed"),
    ],
)
def test_impossible_parameters_are_refused(kind, parameters, message):
    with pytest.raises(ValidationError, match=message):
        kind(**parameters)


class Ball(World):
    """Its object has the name of a built-in world's, and it keeps a private attribute."""

    y_m: Live[float] = 0.0
    lamp: bool = False
    _z_m: float = 0.0

    def build(self, scene):
        self._z_m, scene.background, scene.ambient = 0.4, "red", 0.2
        scene.add(Sphere(name="post", diameter_m=0.1, colour=0.5))
        if self.lamp:
            scene.add(Light(towards=(0, 0, 1), colour=0))

    def pose(self, scene, moment):
        scene["post"].position_m = (0.6, self.y_m, self._z_m)


def in_ball(screen, y_m):
    offset_m = (0.6, y_m, 0.4) - EYE_M
    return screen.degrees_from(offset_m) < np.degrees(np.arcsin(0.05 / np.linalg.norm(offset_m)))


def test_a_loom_lies_over_a_grating_that_drifts_in_hertz(wall):
    stripes = worlds.Grating(period_deg=30, frequency_hz=2, contrast=0.8)
    world = Layers(stripes=stripes, loom=worlds.LoomingDisc(azimuth_deg=20, end_deg=30))
    light, off_deg = wall.light(world, 5.1), wall.degrees_from(towards(20))
    expected = 0.5 + 0.4 * np.sin(2 * np.pi * (wall.azimuth_deg / 30 - 2 * 5.1))
    assert np.abs(light - expected)[off_deg > 16].max() < 0.02 and light[off_deg < 14].max() == 0


def test_a_floor_grating_drifts_in_hertz_and_no_grating_takes_two_rates(globe):
    floor = worlds.FloorGrating(period_m=0.5)
    by_speed = globe.light(floor.changed(speed_m_per_s=1.5), 0.1)
    assert np.abs(globe.light(floor.changed(frequency_hz=3), 0.1) - by_speed).max() < 0.005
    for world, speed in (floor, "speed_m_per_s"), (worlds.Grating(), "speed_deg_per_s"):
        with pytest.raises(InputError, match="Give only one"):
            world.changed(frequency_hz=1, **{speed: 1})


def test_nearer_objects_hide_farther_ones_but_nothing_hides_a_loom(wall):
    drum = worlds.TexturedCylinder(diameter_m=1.6, height_m=9, contrast=0)
    post = worlds.Post(x_m=0.7, y_m=-0.1, diameter_m=0.05, base_z_m=-5, height_m=10, colour=1)
    loom = worlds.LoomingDisc(azimuth_deg=40, start_deg=10)
    world = Layers(loom=loom, ball=Ball(), post=post, drum=drum).changed(ball={"y_m": -0.1})
    expected = np.where(np.isfinite(wall.on_cylinder((0.7, -0.1, 0), 0.025, -1)[..., 0]), 1, 0.5)
    expected[in_ball(wall, -0.1)] = 0.5
    expected[wall.degrees_from(towards(40)) < 5] = 0
    assert_same_but_for_edges(wall.light(world), expected)


def test_the_first_layer_gives_the_background_and_lights_stay_in_their_layer(wall, tmp_path):
    trimesh.creation.icosphere(3, 0.05).export(tmp_path / "ball.obj", include_normals=True)
    model = worlds.ModelFile(file=tmp_path / "ball.obj", position_m=(0.6, -0.3, 0.4))
    alone = wall.light(model)[inner := ndimage.binary_erosion(in_ball(wall, -0.3), iterations=2)]
    lit = model.changed(position_m=(0.6, 0.3, 0.4), light_towards=(-1, 0, 0))
    blue = worlds.Blank(colour="blue")
    world = Layers(a=blue, b=Ball(y_m=0.1, lamp=True), c=Layers(d=Ball(y_m=-0.1), e=model), f=lit)
    colours = wall.colours(world)
    assert tuple(colours[0, 0]) == (0, 0, 1) and (colours[..., 1][inner] == alone).all()
    assert np.median(colours[in_ball(wall, -0.1)]) == pytest.approx(0.5, abs=0.005)
    assert wall.colours(Layers(b=world.b, c=world.c))[in_ball(wall, 0.1), 1].max() < 0.11
    shaded = ndimage.binary_erosion(in_ball(wall, 0.3), iterations=2)
    assert np.abs(wall.light(Layers(e=model, f=lit)) - wall.light(lit))[shaded].max() == 0


@pytest.mark.parametrize("follows", [False, True])
def test_a_loom_aimed_from_the_heading_stays_or_turns_with_it(globe, follows):
    """It is aimed when the heading is 0.5 rad, and drawn when that is 2."""
    disc = worlds.LoomingDisc(start_deg=20, follows_heading=follows).aimed(0.5, -60)
    centre = towards(math.degrees(2 if follows else 0.5) - 60)
    assert_same_but_for_edges(globe.light(disc), globe.degrees_from(centre) > 10)


def test_a_fish_has_stripes_an_eye_and_a_forked_tail_or_is_a_silhouette(wall):
    side_on = {"x_m": 0.5, "y_m": 0.1, "z_m": 0.5, "heading_rad": math.pi / 2, "tail_effort": 0}
    world = worlds.VirtualFish(length_m=0.7, circle_radius_m=0, **side_on)
    light, body = wall.light(world), (wall.on_plane(0, 0.5)[..., 1:] - (0.1, 0.5)) / 0.7

    def at(x, z):
        return light.flat[np.linalg.norm(body - (x, z), axis=-1).argmin()]

    flank = np.array([at(0.1, z) for z in np.linspace(-0.06, 0.06, 60)]) < 0.2
    assert np.count_nonzero(np.diff(flank)) >= 6
    assert min(at(x, 0.015) for x in np.linspace(0.4, 0.55, 30)) < 0.02
    assert max(at(-0.47, 0.09), at(-0.47, -0.09), at(-0.08, 0.13)) < 0.5 < at(-0.48, 0)
    plain = wall.light(world.changed(markings=0, colour=0.2))
    assert plain.min() == 0.2 and np.mean(plain[light < 0.5] < 0.21) > 0.85


def tail_pixels(globe, world, time_s):
    """How many differ from those of a straight body."""
    moved = globe.light(world, time_s) != globe.light(world.changed(tail_effort=0), time_s)
    return np.count_nonzero(moved)


def test_a_replayed_fish_beats_its_tail_in_bursts_and_holds_it_in_glides(globe, tmp_path):
    times_s = np.arange(200) / 100
    speeds = np.where(times_s < 0.5, 0.1 + 0.6 * times_s, 0.4 * np.exp(2 * (0.5 - times_s)))
    rows = np.column_stack([times_s + 50, 0 * times_s, 1e3 * np.cumsum(speeds) / 100])
    np.savetxt(tmp_path / "f.csv", rows, delimiter=",", header="time,x (mm),y (mm)", comments="")
    world = worlds.VirtualFish(file=tmp_path / "f.csv", length_m=0.4, z_m=0, shift_m=(0.1, -0.3, 0))
    assert tail_pixels(globe, world, 0.3) > 50
    assert tail_pixels(globe, world, 0.8) == tail_pixels(globe, world, 9) == 0
    seen_m = globe.on_plane(2, 0)[globe.light(world, 0.8) < 0.5]
    nose_m = -0.3 + 0.125 + 0.2 * (1 - math.exp(-0.6)) + 0.2
    assert (seen_m[:, 1].max(), seen_m[:, 0].mean()) == pytest.approx((nose_m, 0.1), abs=0.015)


def test_a_circling_or_steered_fish_glides_with_a_still_tail(globe):
    circling = worlds.VirtualFish(length_m=0.4, z_m=0, bursts_per_s=2)
    assert tail_pixels(globe, circling, 3.07) > 50 and tail_pixels(globe, circling, 3.3) == 0
    steady = circling.changed(bursts_per_s=0)
    still = [globe.light(each.changed(tail_effort=0), 3.5) for each in (circling, steady)]
    assert (still[0] == still[1]).all()  # after whole bouts, it has come as far

    efforts, fish = [], worlds.VirtualFish()
    for step, speed in enumerate([*np.linspace(0.02, 0.1, 20), *0.1 * 0.97 ** np.arange(20)]):
        fish = fish.steered((0, 0, 0), (0, speed, 0), 7 + step / 100)
        efforts.append(fish.tail_effort)
    assert efforts[19] > 0.99 and efforts[-1] < 0.01 and fish.heading_rad.value == math.pi / 2


def test_an_agent_whose_effort_is_zero_holds_its_tail_still(globe):
    def moves(effort):
        arrays = {"positions_m": np.zeros((1, 3)), "tail_efforts": np.array([effort])}
        world = worlds.Agents(shape="fish", size_m=0.4)
        return (
            globe.light(world, 0, arrays=arrays) != globe.light(world, 0.1, arrays=arrays)
        ).any()

    assert moves(1.0) and not moves(0.0)


def test_a_subclass_builds_with_its_drums_size_and_keeps_its_floors_background(globe):
    class Capped(worlds.TexturedCylinder):
        def build(self, scene):
            super().build(scene)
            scene.background = self.diameter_m / 10 + self.height_m

    class Night(worlds.FloorGrating):
        def build(self, scene):
            super().build(scene)
            scene.background = 0.8

    overhead = globe.elevation_deg > 60
    for world in Capped(diameter_m=6, height_m=0.2), Night():
        assert globe.light(world)[overhead] == pytest.approx(0.8, abs=0.01)
