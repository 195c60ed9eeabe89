"""Each kind of object, checked along lines of sight from an off-centre eye."""

import numpy as np
import pytest
from PIL import Image

from freemovr import (
    Box,
    Cone,
    Cylinder,
    Disc,
    Dots,
    Group,
    InputError,
    Instances,
    Light,
    Mesh,
    Moment,
    Overlay,
    Pose,
    Ramp,
    Rectangle,
    Shader,
    Sky,
    SkyBox,
    Sphere,
    Spot,
    Texture,
    World,
    size_for_angle_m,
)
from freemovr.scene.posable import Posed
from freemovr.scene.shapes import Shape
from freemovr.scene.whereabouts import vertices_m
from support.drawing import (
    BLACK,
    BLUE,
    EYE_M,
    GREEN,
    RED,
    WHITE,
    Globe,
    View,
    angle_deg,
    scene_of,
    towards,
)

QUARTERS = np.array([[RED, GREEN], [BLUE, WHITE]], np.uint8)


@pytest.mark.parametrize(
    "shape, inside_m, outside_m",
    [
        (lambda: Sphere((2, 0, 0), diameter_m=1), (2, 0, 0.45), (2, 0, 0.6)),
        (lambda: Box((2, 0, 0), size_m=(0.01, 2, 1)), (2, 0.9, 0.45), (2, 0.45, 0.6)),
        (lambda: Cylinder((2, 0, 0), diameter_m=0.4, height_m=1), (2, 0.15, 0.9), (2, 0, -0.1)),
        (lambda: Cone((2, 0, 0), diameter_m=1, height_m=1), (2, 0.35, 0.1), (2, 0.35, 0.7)),
        (lambda: Disc((1, 0, -1), diameter_m=1), (1.45, 0, -1), (1.4, 0.4, -1)),
        (lambda: Rectangle((1, 0, -1), size_m=(2, 1)), (1.9, 0.4, -1), (1, 0.6, -1)),
        (
            lambda: Mesh([(2, 0, 0), (2, 1, 0), (2, 0, 1)], [(0, 1, 2)]),
            (2, 0.4, 0.4),
            (2, 0.6, 0.6),
        ),
    ],
)
def test_a_shape_has_its_stated_place_and_size(globe, shape, inside_m, outside_m):
    view = globe.look(shape())
    assert (view.at(*inside_m), view.at(*outside_m)) == (WHITE, BLACK)


def test_nearer_things_hide_further_ones_in_any_order(globe):
    for order in 1, -1:
        balls = [
            Sphere(EYE_M + reach_m * towards(70, 20), diameter_m=reach_m * size, colour=colour)
            for reach_m, size, colour in (
                (0.003, 0.1, "red"),
                (1, 0.3, "green"),
                (300, 0.6, "blue"),
            )
        ]
        view = globe.look(*balls[::order])
        assert [view.along(towards(70, 20 + off)) for off in (0, 6, 13)] == [RED, GREEN, BLUE]


def test_a_group_scales_then_turns_then_moves_and_fades_together(globe):
    ball = Sphere((1, 0, 0), diameter_m=0.2, opacity=0.8)
    group = Group(ball, position_m=(0, 0, 1), heading_rad=np.pi / 2, scale=2, opacity=0.5)
    scene = scene_of(group, background="blue")
    assert globe.show(scene).at(0, 2, 1) == (102, 102, 255)
    group.visible = False
    assert globe.show(scene).at(0, 2, 1) == BLUE


@pytest.mark.parametrize(
    "follows, offset_m",
    [
        ("xyz", (2, 0, 0)),
        ("z", (2 - 0.3, 0.2, 0)),
        ("heading", (0, 2, 0)),
        ("pose", (0, 2 * np.cos(0.5), 2 * np.sin(0.5))),
    ],
)
def test_an_object_can_be_locked_to_the_eye(globe, follows, offset_m):
    scene = scene_of(Sphere((2, 0, 0), diameter_m=0.4, follows_eye=follows))
    globe.show(scene, (0, 0.5, 0))
    mean, _ = globe.show(scene, Pose.from_heading(EYE_M, np.pi / 2, 0.5)).blob()
    assert angle_deg(mean, np.array(offset_m)) < 0.2


def test_a_size_in_degrees(globe):
    disc = Disc(EYE_M - (0, 0, 2), diameter_m=size_for_angle_m(70, 2))
    assert globe.look(disc).blob()[1] == pytest.approx(70, abs=0.3)


def test_a_texture_is_upright_and_can_slide_and_change(globe, tmp_path):
    Image.fromarray(QUARTERS).save(path := tmp_path / "café 1.PNG")
    floor = Rectangle((0, 0, -1), size_m=(2, 2), texture=Texture(path, smooth=False))
    scene = scene_of(floor)

    def quarters():
        view = globe.show(scene)
        return [view.at(x, y, -1) for y in (0.5, -0.5) for x in (-0.5, 0.5)]

    assert quarters() == [RED, GREEN, BLUE, WHITE]
    assert scene.files == [path]
    floor.texture_offset = (0.5, 0)
    assert quarters() == [GREEN, RED, WHITE, BLUE]
    floor.texture.image = [[0.2]]
    assert quarters() == [(51, 51, 51)] * 4


def test_a_texture_too_fine_to_resolve_is_an_even_grey(globe):
    checks = Texture(np.indices((64, 64)).sum(0) % 2)
    view = globe.look(Sphere(diameter_m=4, texture=checks, texture_repeat=(101, 101)))
    assert np.abs(view.frame - 127.5).max() < 3


def test_an_srgb_texture_becomes_linear_light(globe):
    view = globe.look(Sky(texture=Texture(np.full((1, 1), 188, np.uint8), srgb=True)))
    assert np.abs(view.frame - 128.0).max() <= 1


def test_a_texture_with_holes_shows_what_is_behind(globe):
    holed = Texture(np.array([[(255, 0, 0, 255), (255, 0, 0, 0)]], np.uint8), smooth=False)
    view = globe.look(
        Rectangle((0, 0, -1), size_m=(2, 2), texture=holed),
        Rectangle((0, 0, -2), size_m=(9, 9), colour="green"),
    )
    assert (view.at(-0.5, 0, -1), view.at(0.5, 0, -1)) == (RED, GREEN)


def test_a_mesh_takes_colours_and_new_vertices(globe):
    corners_m = np.array([(2, -1, -1), (2, 1, -1), (2, 0, 2)])
    mesh = Mesh(corners_m, [(0, 1, 2)], colours=np.eye(3))
    scene = scene_of(mesh)
    assert globe.show(scene).at(2, 0, 0) == pytest.approx((85, 85, 85), abs=4)
    mesh.vertices_m = -corners_m
    view = globe.show(scene)
    assert view.at(2, 0, 0) == BLACK
    assert view.at(-2, 0, 0) == pytest.approx((85, 85, 85), abs=4)


def test_instances_match_the_same_shapes_added_one_by_one(globe):
    rng = np.random.default_rng(0)
    poses = np.hstack([rng.uniform(-3, 3, (60, 3)), rng.normal(size=(60, 4))])
    scales, colours = rng.uniform(0.5, 2, (60, 3)), rng.integers(0, 256, (60, 3)) / 255
    singles = [
        Box(pose[:3], size_m=(0.4, 0.2, 0.1), orientation_xyzw=pose[3:], scale=scale, colour=colour)
        for pose, scale, colour in zip(poses, scales, colours, strict=True)
    ]
    expected = globe.look(*singles).frame
    copies = Instances(Box(size_m=(0.4, 0.2, 0.1)))
    scene = scene_of(copies)
    assert not globe.show(scene).frame.any()
    copies.poses, copies.scales, copies.colours = poses, scales, colours
    assert expected.any(-1).mean() > 0.02
    assert np.mean(globe.show(scene).frame != expected) < 2e-4


@pytest.mark.parametrize("direction", [(10, 5), (45, 0), (45, 35.26), (200, -70)])
def test_a_dot_keeps_its_angular_size_anywhere_on_the_cube(globe, direction):
    position_m = [EYE_M + 5 * towards(*direction)]
    for size in {"diameter_deg": 20}, {"diameter_m": 10 * np.sin(np.radians(10))}:
        mean, diameter_deg = globe.look(Dots(position_m, **size)).blob()
        assert angle_deg(mean, towards(*direction)) < 0.1
        assert diameter_deg == pytest.approx(20, abs=0.2)


def test_a_sky_box_is_behind_everything_and_posy_is_up(globe, tmp_path):
    sides = {"posx": (0, 0), "negx": (180, 0), "posz": (90, 0), "negz": (270, 0)}
    sides |= {"posy": (0, 89), "negy": (0, -89)}
    for index, name in enumerate(sides):
        image = np.full((8, 8, 3), 40 * index + 10, np.uint8)
        image[:2, :2] = RED
        Image.fromarray(image).save(tmp_path / f"{name}.png")
    ball = Sphere(EYE_M + 5000 * towards(90, -20), diameter_m=1000, colour="green")
    view = globe.look(ball, SkyBox(tmp_path))
    assert [view.along(towards(*side))[0] for side in sides.values()] == [10, 50, 90, 130, 170, 210]
    assert view.along((1, 0.85, 0.85)) == view.along((-0.85, 1, 0.85)) == RED  # top left
    assert view.along(towards(90, -20)) == GREEN


def test_a_panorama_has_plus_x_in_its_middle(globe):
    view = globe.look(Sky(texture=Texture(QUARTERS, smooth=False)))
    seen = [view.along(towards(azimuth, up)) for up in (30, -30) for azimuth in (90, -90)]
    assert seen == [RED, GREEN, BLUE, WHITE]


def test_lights_follow_lamberts_law(globe):
    floor = Rectangle((0, 0, -1), size_m=(9, 9), colour=(1, 0.5, 0))
    scene = scene_of(floor, Sphere((0, 0, 2), diameter_m=1, lit=False))
    assert globe.show(scene).at(1, 0, -1) == pytest.approx((255, 128, 0), abs=1)
    scene.ambient = 0.1
    light = scene.add(Light(towards=(0, 3, 4), colour=0.5))
    view = globe.show(scene)
    assert view.at(1, 0, -1)[0] == view.at(-2, 2, -1)[0] == pytest.approx(255 * 0.5, abs=1)
    assert view.at(0, 0, 2) == WHITE
    light.position_m = (1, 1, 0)
    assert globe.show(scene).at(1, 0, -1)[0] == pytest.approx(255 * (0.1 + 0.5**1.5), abs=2)


def test_a_shader_knows_the_point_the_direction_the_time_and_its_uniforms(globe):
    shader = Shader(
        """vec4 shade(vec4 colour) {
            return vec4((turn * point_m).x / 4.0, -direction.z, gain * elapsed_s, 1.0);
        }""",
        "vec3 displace(vec3 vertex_m) { return vertex_m - vec3(0.0, 0.0, 1.0); }",
        uniforms={"gain": 0.0, "turn": [(0, 1, 0), (0, 0, 1), (1, 0, 0)]},
    )
    scene = scene_of(Rectangle(size_m=(9, 9), shader=shader))
    shader["gain"] = 0.2
    down = 1.1 / np.linalg.norm((0.5, 1, -1) - EYE_M)
    expected = 255 * np.array([0.25, down, 0.6])
    assert globe.show(scene, elapsed_s=3).at(0.5, 1, -1) == pytest.approx(expected, abs=2)


def test_a_shaders_mistake_is_reported_at_its_own_line_and_drawing_goes_on(globe):
    broken = Shader("vec4 shade(vec4 colour) {\n  return color;\n}")
    with pytest.raises(InputError, match=r"(?s)Sky 'heaven'.*0:2.*color"):
        globe.look(Sky(shader=broken, name="heaven"))
    assert globe.look(Sky(colour="red")).at(1, 0, 0) == RED


def test_an_overlay_is_in_the_projectors_own_pixels(globe):
    frame = globe.look(Overlay(QUARTERS, 7, 3), Overlay([[1.0]], display="other")).frame
    assert np.array_equal(frame[3:5, 7:9], QUARTERS)
    assert frame.sum() == QUARTERS.sum()


def test_what_pose_sets_lasts_for_one_frame(globe):
    class Careless(World):
        step: Ramp = Ramp()

        def build(self, scene):
            scene.add(Spot(diameter_deg=10, name="spot"))

        def pose(self, scene, moment):
            if moment.time_s > 1:
                scene["spot"].azimuth_deg += self.step.at(moment.time_s)

    for time_s, azimuth_deg in (2, 40), (3, 40), (0, 0):
        globe.renderer.draw_world(Careless(step=40), Moment(time_s, time_s, Pose(EYE_M)))
        view = View(globe.renderer.read_pixels(), globe.points_m, EYE_M)
        assert view.along(towards(azimuth_deg)) == WHITE


def test_a_ramp_parameter_takes_a_number_but_not_a_word():
    class Sliding(World):
        x_m: Ramp = Ramp(rate=1)

    assert Sliding(x_m=np.float32(0.5)).x_m.at(100) == 0.5
    for bad in True, "left", np.nan:
        with pytest.raises(ValueError, match="x_m"):
            Sliding(x_m=bad)


@pytest.mark.parametrize(
    "mistake, message",
    [
        (lambda: Sphere(diameter_m=-1), "diameter_m must be above 0"),
        (lambda: Sphere((0, np.nan, 0), diameter_m=1), "position_m needs 3 finite"),
        (lambda: Sphere(diameter_m=1, color="red"), "Did you mean 'colour'"),
        (lambda: Sphere(diameter_m=1, colour=(255, 0, 0)), "from 0 to 1"),
        (lambda: setattr(Sphere(diameter_m=1), "position", 0), "Did you mean 'position_m'"),
        (lambda: Mesh(np.eye(3), [(0, 1, 3)]), "from 0 to 2"),
        (lambda: Dots([(0, 0, np.inf)], diameter_m=1), "row 0"),
        (lambda: Instances(Sphere(diameter_m=1), np.eye(3), scales=[1, 2]), "needs 3"),
        (lambda: Texture(__file__), "not an image"),
        (lambda: Texture("absent.png"), "no such file"),
        (lambda: SkyBox("."), "no posx.png"),
        (lambda: Shader("void main() {}"), "vec4 shade"),
        (lambda: scene_of(Sky(name="a"), Sky(name="a")), "Two objects"),
        (lambda: scene_of(*(Light() for _ in range(5))), "at most 4"),
    ],
)
def test_a_mistake_is_named_where_it_is_made(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()


@pytest.mark.parametrize("radius_px", [1.2, 4.5, 19])
def test_a_small_ball_has_the_light_and_place_of_one_with_all_its_triangles(radius_px):
    """A shader makes a sphere keep triangles of its own."""
    as_it_is = "vec4 shade(vec4 colour) { return colour; }"
    ways, diameter_m = towards(np.arange(0, 360, 45), np.linspace(-40, 40, 8)), radius_px / 128
    globe = Globe(720, antialias=True)
    with globe.renderer:
        shared, own = (
            globe.look(*(Sphere(EYE_M + way, diameter_m=diameter_m * 2, **how) for way in ways))
            for how in ({}, {"shader": Shader(as_it_is)})
        )
    assert shared.frame.mean() == pytest.approx(own.frame.mean(), rel=0.03 / radius_px)
    assert (
        np.abs(shared.frame.astype(int) - own.frame).max() <= 128
    )  # two of a pixel's four samples


def test_ten_thousand_balls_hold_no_triangles_of_their_own(globe):
    places_m = EYE_M + 2 * towards(*np.random.default_rng(0).uniform(-20, 20, (2, 10_000)))
    balls = [Sphere(at_m, diameter_m=0.03 + i * 1e-6) for i, at_m in enumerate(places_m)]
    view = globe.look(*balls)
    assert view.along(towards(0)) == WHITE and view.along(towards(30)) == BLACK
    assert not any("geometry" in vars(ball) for ball in balls)


def test_a_stretched_solid_is_shaded_as_its_own_triangles_are(globe):
    for make in (
        lambda **how: Cylinder((1, 0, 0), diameter_m=0.4, height_m=0.05, **how),
        lambda **how: Box((1, 0, 0), size_m=(0.1, 0.6, 0.3), heading_rad=0.5, **how),
    ):
        shared, own = (
            globe.look(make(**how), Light(towards=(-1, 0.5, 1))).frame.astype(int)
            for how in ({}, {"shader": Shader("vec4 shade(vec4 colour) { return colour; }")})
        )
        assert own.any() and np.abs(shared - own).max() <= 1


def test_a_solid_shows_the_vertices_that_a_program_gives_it(globe):
    class Egg(Sphere):
        vertices_m = Posed(np.array)

    class Brick(Sphere):
        def __init__(self, centre_m):
            Shape.__init__(self, centre_m)
            self.geometry = Box(size_m=(0.2, 0.2, 0.6)).geometry

    at_m = EYE_M + towards(0)
    edited, egg = Sphere(at_m, diameter_m=0.2), Egg(at_m, diameter_m=0.2)
    edited.geometry.vertices_m[:, 2] *= 3
    egg.vertices_m = edited.geometry.vertices_m
    for tall in edited, egg, Brick(at_m):
        view = globe.look(tall)
        assert view.along(towards(0, 14)) == WHITE and view.along(towards(14)) == BLACK
        assert vertices_m(tall)[:, 2].max() == pytest.approx(0.3)


def test_one_solids_triangles_are_no_others_and_cannot_be_replaced():
    edited, other = Box(size_m=(1, 1, 1)), Box(size_m=(1, 1, 1))
    with pytest.raises(InputError, match="geometry is fixed once it is made"):
        other.geometry = edited.geometry
    edited.geometry.uv[:] /= 4
    assert other.geometry.uv.max() == 1


def test_an_eye_just_above_a_large_ball_sees_the_sky_however_coarse_the_cube():
    globe = Globe(120, cube_px=32, near_m=0.001)
    with globe.renderer:
        view = globe.look(Sphere(EYE_M - (0, 0, 5.005), diameter_m=10))
    assert view.along(towards(0, 20)) == BLACK and view.along(towards(0, -20)) == WHITE
