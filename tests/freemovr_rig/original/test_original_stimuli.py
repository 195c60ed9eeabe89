"""What the original's messages mean, in pixels. test_original_on_ros.py covers their way here."""

import io
import json
import math
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from PIL import Image
from scipy.spatial import cKDTree

from display_server import Renderer
from freemovr import InputError, Moment, Pose, Scene
from freemovr_rig import ros_install
from freemovr_rig.original import conventions
from freemovr_rig.original.config import allowed_folders, load_config, parse_flags
from freemovr_rig.original.folders import AllowedFolders, data_folders
from freemovr_rig.original.server import Server
from support import original as lab
from support.original import BLUE, EYE_M, GREEN, RED, centroid, pixel_of, shows
from support.rigs import WALL, Beamer, write_rig

# As the original's own definitions give them.
MD5 = {
    "srv.GetDisplayInfo": "30b1aebeb561086c62044a34d82af2c7",
    "srv.SetDisplayServerMode": "e84dc3ad5dc323bb64f0aca01c2d1eef",
    "srv.GetDisplayServerMode": "e84dc3ad5dc323bb64f0aca01c2d1eef",
    "srv.ReturnToStandby": "d41d8cd98f00b204e9800998ecf8427e",
    "srv.BlitCompressedImage": "8c9a314071e9327ffee25d026549122a",
    "srv.GetTrackballManipulatorState": "674f1ebeee924f708007ebc9e2283f74",
    "srv.CalibMode": "17908b1ae4eb218e668fb11a811325bc",
    "srv.CalibSetFloat": "73fcbf46b49191e672908e50842a83d4",
    "srv.CalibProjector": "38b5629e5729bd9ce4f68b76d1d6e50f",
    "srv.CalibConfig": "bf8f214a205f5f5a1e76aa6f90b972af",
    "msg.FreemoVRCompressedImage": "8f7a12909da2c9d3332d540a0977563f",
    "msg.ROSPath": "992ce8a1687cec8c8bd883ec73ca41d1",
    "msg.TrackballManipulatorState": "c50cab73880a230a6df7468895bd45e3",
    "msg.Calib2DPoint": "a61b766bf1dfe80159c917fbe758a175",
    "msg.CalibMapping": "157997007ba73ba7927e8ca54cee5bc6",
}
QUARTER_TURN = (0, 0, math.sqrt(0.5), math.sqrt(0.5))


def fields(names, *values):
    return SimpleNamespace(**dict(zip(names, values, strict=True)))


def placed(name, position_m, packed):
    pose = SimpleNamespace(position=fields("xyz", *position_m), orientation=fields("xyzw", *packed))
    return name, conventions.read_submodel_pose(pose)


def configure(*words, private=None):
    return load_config(parse_flags([*map(str, words)]), private or {}, "/display_server")


@pytest.fixture
def server(tmp_path, request):
    changes = getattr(request, "param", {})
    config = configure(
        "--config", lab.write_lab(tmp_path, allowed_folders=["my models"], **changes)
    )
    with Renderer(config.projector_map, config.rendering) as renderer:
        warnings = []
        server = Server(renderer, config, AllowedFolders(config.allowed_folders), warnings.append)
        server.eye, server.warnings = Pose(EYE_M, QUARTER_TURN), warnings
        yield server


def frame_of(server, mode=None, at_s=None):
    server.set_mode(mode or server.mode)
    if at_s is not None:
        server.advance(at_s)
    server.draw()
    return server.read_frame()


@pytest.mark.ros
def test_the_types_have_the_originals_sums():
    ros_install.activate()
    from freemovr_engine import msg, srv

    modules = {"msg": msg, "srv": srv}
    assert {name: getattr(modules[name[:3]], name[4:])._md5sum for name in MD5} == MD5
    from strawlab_freeflight_experiments.msg import CylinderGratingInfo

    assert CylinderGratingInfo._md5sum == "33cc2b3577994aec59fd718fd0be13fe"


def test_osg_turns_its_sky_box_with_its_model(server):
    server.osg.set_pose(Pose((0, 0, 0), (0, 0, 1, 0)))
    server.osg.set_sky_box("sky")
    assert not frame_of(server, "StimulusOSG").any()
    server.osg.set_pose(Pose())
    assert frame_of(server)[45, 90].tolist() == [255, 255, 0]


@pytest.mark.parametrize("mode", ["virtual_world", "cubemap"])
def test_only_the_projectors_views_need_a_p2g_file(tmp_path, mode):
    path = lab.write_lab(tmp_path, p2g="lost.exr")
    assert configure("--config", path, "--mode", mode).projector_map.on_screen.all()
    with pytest.raises(InputError, match=r"lost\.exr does not exist"):
        configure("--config", path)


def test_a_labs_own_package_gives_its_files_but_takes_no_captures(tmp_path, monkeypatch):
    (data := tmp_path / "strawlab_freeflight_experiments/data").mkdir(parents=True)
    (data / "gray.png").touch()
    monkeypatch.setenv("ROS_PACKAGE_PATH", f"{ros_install.PACKAGES}:{tmp_path}")
    folders = AllowedFolders([], data_folders())
    assert folders.find("gray.png") == data / "gray.png"
    with pytest.raises(InputError, match="outside the allowed folders"):
        folders.new_file(str(data / "frame.png"))


def star_places_m(server, mode, at_s):
    frame_of(server, mode, at_s)
    stimulus = server.cuda_stars if "CUDA" in mode else server.stars
    scene = Scene()
    stimulus.world.build(scene)
    stimulus.posed(server.eye).pose(scene, Moment(at_s, at_s, server.eye))
    return np.array(scene["stars"].positions_m, float)


def share_at(places_m, expected_m):
    return np.mean(cKDTree(places_m).query(expected_m)[0] < 2e-3)


def test_cuda_stars_turn_about_the_eye_while_their_velocity_keeps_to_the_arena(server):
    mode, velocity = "StimulusCUDAStarFieldAndModel", np.array([0.5, -0.2, 0.1])
    server.cuda_stars.set_velocity(tuple(velocity))
    server.cuda_stars.set_turn(1.2)
    start_m = star_places_m(server, mode, 0.0)
    assert abs(len(start_m) - 2500) < 150 and 9.9 < np.abs(start_m).max() <= 10
    expected_m = start_m[np.linalg.norm(start_m, axis=1) < 6]
    for step in range(1, 5):
        for _ in range(5000):
            x, y, _ = (expected_m - server.eye.position_m).T
            expected_m = expected_m + 5e-5 * (velocity + 1.2 * np.column_stack([-y, x, 0 * x]))
        server.eye = Pose((0.2 * step, -0.3 * step, 0.15))
        assert share_at(star_places_m(server, mode, step / 4), expected_m) == 1


def test_plain_stars_flow_at_their_velocity_and_live_five_seconds(server):
    server.stars.set_velocity((0, 0.02, -0.01))
    start_m = star_places_m(server, "StimulusStarField", 0.0)
    assert abs(len(start_m) - 6250) < 250 and np.abs(start_m).max() <= 1
    inner_m = start_m[np.abs(start_m).max(1) < 0.85]
    for at_s in (1, 4, 5):
        places_m = star_places_m(server, "StimulusStarField", at_s)
        left = share_at(places_m, inner_m + at_s * np.array([0, 0.02, -0.01]))
        assert left == pytest.approx(1 - at_s / 5, abs=0.03)


def test_a_star_is_as_wide_as_its_size_over_its_depth_in_cube_pixels(server):
    server.cuda_stars.set_option(1, "number")
    server.cuda_stars.set_option(0.1, "half_side_m")
    server.cuda_stars.set_velocity((0.013, 0.017, 0))
    mode = "StimulusCUDAStarFieldAndModel"
    at_s = next(t for t in range(99) if len(star_places_m(server, mode, t)) == 1)
    (star_m,) = star_places_m(server, mode, at_s)
    server.eye = Pose(star_m - (2, 0, 0))
    area_m2 = frame_of(server)[..., 1].sum() / 255 / 100**2
    radius_px = 256 * math.sqrt(area_m2 / math.pi) / (1 - server.eye.position_m[0])
    assert 2 * radius_px == pytest.approx(101 / 2, rel=0.02)


def test_a_bad_message_leaves_a_drum_as_it_was(server):
    before = frame_of(server, "StimulusCylinder")
    for mistake in (
        lambda: server.drum.set_image("cut.osg"),
        lambda: server.drum.set_image("../private.osg"),
        lambda: server.drum.set_radius(0),
    ):
        with pytest.raises(InputError):
            mistake()
    assert before.any() and (frame_of(server) == before).all()


def test_a_drums_transparent_image_shows_the_model_behind_it(server, tmp_path):
    Image.new("RGBA", (16, 16), (255, 0, 0, 0)).save(tmp_path / "my models/clear.png")
    server.drum_and_model.set_image("clear.png")
    server.drum_and_model.load("pair.osg")
    frame = frame_of(server, "StimulusCylinderAndModel")
    assert shows(frame, RED, pixel_of((2, 0.5, 0.1))) and not np.median(frame)


def test_osg_turns_its_offset_but_osg_file_does_not(server):
    for stimulus in (server.osg, server.osg_file):
        stimulus.set_scale((1, 1, 3))
        stimulus.load("blue.osg")
    assert not frame_of(server).any()  # standby
    server.osg.set_pose(Pose((0.3, -2, -0.1), QUARTER_TURN))
    server.osg_file.set_pose(Pose((2, -0.3, -0.1), QUARTER_TURN))
    assert shows(frame_of(server, "StimulusOSG"), BLUE, pixel_of((2, 0.3, 0.2)))
    assert shows(frame_of(server, "StimulusOSGFile"), BLUE, pixel_of((2, -0.3, 0.2)))
    server.osg_file.load("/dev/null")
    assert np.abs(frame_of(server) - 127.5).max() == 0.5


def test_a_submodel_pose_holds_angles_about_fixed_axes_and_a_scale(server):
    server.osg.load("pair.osg")
    # (0, 0, 0.1) doubles, turns about x to (0, -0.2, 0), stays under y, and z takes it to +y.
    server.osg.move_node(placed("a", (2, 0.1, -0.3), (math.pi / 2, 1.0, math.pi, 2)))
    frame = frame_of(server, "StimulusOSG")
    assert shows(frame, RED, pixel_of((2, 0.3, -0.3))) and shows(
        frame, GREEN, pixel_of((2, -0.5, 0.1))
    )
    server.osg.move_node(placed("a", (2, 0, 0), (0, 0, 0, -5)))
    server.osg.move_node(placed("b", (2, 0, 0), (0, 0, 0, 0)))
    frame = frame_of(server)
    assert shows(frame, RED, pixel_of((2, 0, 0.1))) and not centroid(frame, GREEN)
    server.osg.load("pair.osg")
    assert shows(frame_of(server), GREEN, pixel_of((2, -0.5, 0.1)))


def test_an_obj_has_y_up_as_it_had(server, tmp_path):
    (tmp_path / "my models/fin.obj").write_text("v 2 0 0\nv 2 0.6 0\nv 2 0 0.6\nf 1 2 3\n")
    server.osg.set_background((0, 0, 1))
    server.osg.load("fin.obj")
    rows, columns = (frame_of(server, "StimulusOSG")[..., 0] > 50).nonzero()
    assert (columns.mean(), rows.mean()) == pytest.approx(pixel_of((2, -0.2, 0.2)), abs=0.7)


def test_animations_start_stop_and_hold(server):
    server.osg.load("slider.osg")
    server.osg2.load("slider.osg")
    server.advance(10)
    server.osg.start_animation("slide")
    server.advance(11)
    server.osg2.start_animation("slider.osg|slide")
    assert shows(frame_of(server, "StimulusOSG", 13), BLUE, pixel_of((2, 0.6, 0.1)))
    assert shows(frame_of(server, "StimulusOSG2"), BLUE, pixel_of((2, 0.4, 0.1)))
    server.osg2.stop_animation("slider.osg|slide")
    assert shows(frame_of(server, "StimulusOSG2", 15), BLUE, pixel_of((2, 0.4, 0.1)))
    assert shows(frame_of(server, "StimulusOSG"), BLUE, pixel_of((2, 0.2, 0.1)))  # it has looped


def test_osg2_moves_fades_and_unloads_each_file(server):
    osg2 = server.osg2
    osg2.set_background((0, 0, 0))
    for name, y_m in ("red.osg", 0.4), ("blue.osg", -0.4):
        osg2.load(name)
        osg2.move(placed(name, (2, y_m, 0), (0, 0, 0, 0 if name == "blue.osg" else 2)))
    frame = frame_of(server, "StimulusOSG2", 1)
    assert shows(frame, RED, pixel_of((2, 0.4, 0.2))) and not centroid(frame, BLUE)
    osg2.set_fade_time(4)
    osg2.fade_in("blue.osg")
    column, row = np.rint(pixel_of((2, -0.4, 0.1))).astype(int)
    levels = [frame_of(server, at_s=at_s)[row, column, 2] for at_s in (1, 2, 3, 5)]
    assert levels[0] == 0 and 60 < levels[1] < levels[2] < 200 and levels[3] == 255
    osg2.load("red.osg.unload")
    assert not centroid(frame_of(server), RED) and centroid(frame_of(server), BLUE)
    osg2.load("/dev/null")
    assert not frame_of(server).any()


def test_a_sky_box_comes_and_goes(server):
    server.osg.set_sky_box("sky/")
    assert frame_of(server, "StimulusOSG")[45, 90].tolist() == [255, 255, 0]
    server.osg.set_sky_box("<none>")
    assert np.abs(frame_of(server) - 127.5).max() == 0.5


@pytest.mark.parametrize("server", [{"gamma": 2.0, "red_max": True}], indirect=True)
def test_a_blit_is_exact_from_the_bottom_left_under_a_centred_sprite(server):
    image = np.random.default_rng(0).integers(0, 256, (130, 100, 4), np.uint8)
    server.show_image(image)
    expected = np.zeros((120, 160, 3), np.uint8)
    expected[:, :100] = image[10:, :, :3]
    assert (frame_of(server) == expected).all()
    sprite = np.full((4, 6, 4), 255, np.uint8)
    sprite[0, :, 3] = 0
    server.blit.move_sprite((30, 20, 0))
    server.blit.set_sprite(sprite)
    expected[19:22, 27:33] = 255
    assert (frame_of(server) == expected).all()


def test_images_of_any_depth_are_read_and_broken_ones_refused():
    png = io.BytesIO()
    Image.fromarray(np.array([[0, 0x8000, 0xFFFF]], np.uint16)).save(png, "PNG")
    assert conventions.read_image(fields(["data"], png.getvalue()))[0, :, 1].tolist() == [
        0,
        128,
        255,
    ]
    for data in (b"", png.getvalue()[:45], b"%!PS-Adobe"):
        with pytest.raises(InputError, match="not a whole image"):
            conventions.read_image(fields(["data"], data))


@pytest.mark.parametrize("server", [{"gamma": 2.0}], indirect=True)
def test_light_calibration_and_screen_change_while_it_runs(server):
    server.osg.load("pair.osg")
    server.osg.set_background((0.25, 0.25, 0.25))
    assert frame_of(server, "StimulusOSG")[0, 0] == pytest.approx([128] * 3, abs=1)
    server.set_red_max(True)
    server.set_gamma(0.5)
    assert frame_of(server)[0, 0].tolist() == [255, 0, 16]
    server.set_p2g("mirrored.exr")
    column, row = pixel_of((2, 0.5, 0.1))
    frame = frame_of(server)
    assert shows(frame, RED, (159 - column, row)) and frame[0, 0].tolist() == [64] * 3
    assert "sets gamma to 1" in server.warnings[0]
    server.set_geometry(json.dumps(lab.wall(1.4)))
    column, row = pixel_of((2, 0.5, 0.1), wall_m=1.4)
    assert shows(frame_of(server), RED, (159 - column, row))


@pytest.mark.parametrize("server", [{"tethered_mode": True}], indirect=True)
def test_a_tethered_world_turns_with_the_pose(server):
    server.osg_file.load("blue.osg")
    server.osg_file.set_pose(Pose(np.add(EYE_M, (-0.6, 2, 0.1))))  # ahead, and to its left
    assert shows(frame_of(server, "StimulusOSGFile"), BLUE, pixel_of((2, 0.6, 0.2), (0, 0, 0)))


def test_the_trackball_looks_down_its_z_axis(server):
    server.renderer.view = "world"
    server.osg.load("pair.osg")
    state = SimpleNamespace(rotation=fields("xyzw", 0, 0, 0, 1), center=fields("xyz", 1.8, 0, 0.1))
    server.set_trackball(conventions.Trackball.read(SimpleNamespace(**vars(state), distance=3)))
    px_per_m = 80 / math.tan(math.radians(22.5)) / 3  # +x is to the right, and +y is up
    assert shows(
        frame_of(server, "StimulusOSG"), RED, (79.5 + 0.2 * px_per_m, 59.5 - 0.5 * px_per_m)
    )


def test_a_bad_message_changes_nothing(server, tmp_path):
    models = tmp_path / "my models"
    (models / "link.osg").symlink_to(tmp_path / "private.osg")
    (models / "notes.py").write_text("print('never run')")
    proxy = 'ProxyNode {\n FileNameList 1 {\n "../private.osg"\n }\n num_children 0\n}\n'
    (models / "includes.osg").write_text(lab.model(proxy))
    (tmp_path / "my models 2").mkdir()
    (tmp_path / "my models 2/x.osg").write_text(lab.model(lab.ball("a", BLUE, 2)))
    server.osg.load("pair.osg")
    before = frame_of(server, "StimulusOSG")
    mesh = json.dumps({"model": "from_file", "filename": str(tmp_path / "private.osg")})
    for act, argument, message in [
        (server.set_mode, "Stimulus3DDemo", "Choose from: StimulusStandby"),
        (server.osg.load, "cut.osg", "cut short"),
        (server.osg.load, "absent.osg", "no such file"),
        (server.osg.load, "notes.py", "not a model"),
        (server.osg.load, "", "not a path"),
        (server.osg.load, "a\0.osg", "not a path"),
        (server.osg.load, "../private.osg", "outside the allowed"),
        (server.osg.load, str(tmp_path / "my models 2/x.osg"), "outside the allowed"),
        (server.osg.load, "link.osg", "outside the allowed"),
        (server.osg.load, "includes.osg", "private.osg is outside the allowed"),
        (server.osg.set_sky_box, ".", "no posx.png"),
        (server.osg.set_sky_box, "<default>", "not shipped"),
        (server.osg.move_node, placed("aa", (0, 0, 0), (0, 0, 0, 1)), "Did you mean 'a'"),
        (server.osg.start_animation, "slide", "no animation named"),
        (server.osg2.fade_in, "pair.osg", "no model 'pair.osg' is loaded"),
        (server.osg2.start_animation, "slide", "FILE|ANIMATION"),
        (server.osg2.set_fade_time, math.nan, "0 or more"),
        (server.blit.move_sprite, (1, 1, 0.5), "cannot turn"),
        (server.set_gamma, 0, "gamma should be"),
        (server.set_p2g, "pair.osg", "not an OpenEXR"),
        (server.set_p2g, str(tmp_path / "p2g.exr"), "outside the allowed"),
        (server.set_geometry, '{"model": "sphere"', "JSON"),
        (server.set_geometry, '{"model": "sphere"}', "is missing"),
        (server.set_geometry, mesh, "outside the allowed"),
        (server.folders.new_file, "pair.osg", "never overwritten"),
        (server.folders.new_file, "../frame.png", "outside the allowed"),
        (AllowedFolders([]).find, str(models / "pair.osg"), r"allowed folders \(none\)"),
    ]:
        with pytest.raises(InputError, match=message):
            act(argument)
        assert (frame_of(server, at_s=1) == before).all(), argument


def test_a_dump_of_several_servers_is_read_by_node_name(tmp_path, monkeypatch):
    own = json.loads(lab.write_lab(tmp_path).read_text())
    own["display"] |= {"x": 1920, "screenNum": 1}
    dump = {"other": own | {"gamma": 2}, "display_server": own | {"allowed_folders": "a:b"}}
    (tmp_path / "all.yaml").write_text(yaml.safe_dump(dump))
    monkeypatch.setenv("DISPLAY", ":7")
    config = configure("--config", tmp_path / "all.yaml")
    assert (config.window.x_display, config.window.left_px) == (":7.1", 1920)
    folders = allowed_folders(parse_flags(["--allow", "/d"]), {"allowed_folders": ["/c"]}, config)
    assert list(map(str, folders)) == [f"{tmp_path}/a", f"{tmp_path}/b", "/c", "/d"]
    other = configure("--config", tmp_path / "all.yaml", "--display", "other")
    assert other.projector_map.response.gamma == (2, 2, 2)


def test_a_bad_start_is_never_passed_over(tmp_path):
    write_rig(tmp_path, WALL, [Beamer(name, (2, 0, 0.5), (0, 0, 0.5), 400) for name in "ab"])
    private = {"geom": lab.wall(), "p2g": "p2g.exr"}
    for words, message in [
        (["--config", tmp_path / "absent.json"], "absent.json is neither"),
        (["--config", tmp_path], "displays a, b. Choose one"),
        (["--two-pass"], "unrecognized arguments: --two-pass"),
        (["--mode", "geometry_texture"], "invalid choice"),
    ]:
        with pytest.raises(InputError, match=message):
            configure(*words, private=private)
    with pytest.raises(InputError, match="has no config"):
        configure()
    with pytest.raises(InputError, match="is not a folder"):
        AllowedFolders([tmp_path / "absent"])
