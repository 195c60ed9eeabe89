"""What an eye sees, against geometry worked out by hand. The screen is the wall x = 0.5."""

from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest

from display_server import Display
from display_server.display import open_displays
from freemovr import CameraSystem, InputError, Pose, load_rig
from freemovr.formats.cameras import write_cameras
from freemovr.observations import SIMULATED_CLOCK
from freemovr.plugins import Plugins
from freemovr.projection import projector_maps, screen_light
from freemovr.recording import Log
from freemovr.rig.rig_file import as_built
from freemovr.world_state import WorldSpec, WorldState
from freemovr_analysis import write_report
from freemovr_sim.sight import Screen, Sight
from support.drawing import towards
from support.rigs import WALL, Beamer, changed_rig, write_rig
from support.simulations import positions_m

BEAMER = Beamer("beamer", (2.5, 0, 0.5), (0.5, 0, 0.5), focal_px=400)
EYE = Pose.from_heading((0.1, 0.1, 0.5), np.radians(20))
AZIMUTHS_DEG = np.linspace(-60, 20, 1601)
FAN = np.column_stack([np.cos(a := np.radians(AZIMUTHS_DEG)), np.sin(a), 0 * a])
POST = WorldSpec("post", {"x_m": 1.1, "y_m": -0.2, "diameter_m": 0.1})
POST_DEG = np.degrees(np.arctan2(-0.3, 1.0)) - 20


class Room:
    def __init__(self, folder, stack, true_beamer=None, true_display=None, **sections):
        if true_beamer or true_display:
            write_cameras(CameraSystem(((true_beamer or BEAMER).camera(),)), folder / "true.xml")
            true = {"name": "beamer", "calibration": "true.xml", **(true_display or {})}
            sections["simulation"] = {"true_displays": [true]}
        sections.setdefault("eye", {"rest_m": list(EYE.position_m)})
        self.rig = write_rig(folder, WALL, [BEAMER], **sections)
        self.display = stack.enter_context(Display(self.rig, "beamer", Plugins(), Log()))
        self.screen = Screen(self.rig, {"beamer": self.display}, Log())
        self.look = Sight(self.rig, self.screen, (0.1, 0.1, 0.1))

    def show(self, world, time_s=0.0):
        state = WorldState(round(1000 * time_s), world, time_s, time_s, SIMULATED_CLOCK)
        self.display.set_world_state(state)
        record = self.display.draw(time_s, pixels=False)
        self.screen.show("beamer", record.display_s, self.display.shot)

    def brightness(self, time_s=1.0, body=EYE, **options):
        self.screen.advance(time_s)
        return self.look(body, FAN, **options).mean(1)

    def dark_deg(self, **options):
        darkness = np.clip(0.95 - self.brightness(**options), 0, None)
        return darkness @ AZIMUTHS_DEG / darkness.sum()


@pytest.fixture
def room(tmp_path):
    with ExitStack() as stack:
        yield lambda **options: Room(tmp_path, stack, **options)


def test_a_post_is_seen_where_it_stands_from_the_eye_that_it_was_drawn_for(room):
    room = room()
    room.show(POST)
    assert room.dark_deg() == pytest.approx(POST_DEG, abs=0.05)
    assert room.dark_deg(detail_deg=1.0) == pytest.approx(POST_DEG, abs=0.5)
    width_deg = 2 * np.degrees(np.arcsin(0.05 / np.hypot(1.0, 0.3)))
    assert (1 - room.brightness()).sum() * 0.05 == pytest.approx(width_deg, abs=0.3)  # half a pixel


def test_from_elsewhere_it_is_seen_where_it_is_painted_on_the_screen(room):
    room = room()
    room.show(POST)
    painted_y_m = 0.1 - 0.3 * 0.4
    expected_deg = np.degrees(np.arctan2(painted_y_m - 0.2, 0.4)) - 20
    aside = Pose.from_heading((0.1, 0.2, 0.5), np.radians(20))
    assert room.dark_deg(body=aside) == pytest.approx(expected_deg, abs=0.1)
    from_m = EYE.inverse().apply(aside.position_m)
    assert room.dark_deg(from_m=from_m) == pytest.approx(expected_deg, abs=0.1)


def test_a_frame_is_seen_from_its_display_time_until_the_next_ones(room):
    room = room()
    for time_s, grey in ((0.0, 0.2), (0.004, 0.9)):
        room.show(WorldSpec("blank", {"colour": grey}), time_s)
    seen = [room.brightness(time_s).mean() for time_s in (0.0079, 0.008, 0.0119, 0.012)]
    assert seen == pytest.approx([0.5, 0.2, 0.2, 0.9], abs=0.01)


def test_a_projector_that_has_slid_shifts_what_is_seen(room):
    room = room(true_beamer=replace(BEAMER, position_m=(2.5, 0.03, 0.5), target_m=(0.5, 0.03, 0.5)))
    room.show(POST)
    assert room.dark_deg() == pytest.approx(np.degrees(np.arctan2(-0.09, 0.4)) - 20, abs=0.1)


def test_a_wrong_gamma_changes_the_grey_that_is_seen(room):
    room = room(true_display={"gamma": 3.0})
    room.show(WorldSpec("blank", {"colour": 0.5}))
    assert room.brightness() == pytest.approx(0.5 ** (3.0 / 2.2), abs=0.01)


def test_a_tethered_animal_sees_the_screen_wherever_its_pose_is(room):
    room = room(rendering={"tethered": True, "tethered_eye_m": [0, 0, 0.5]})
    room.show(POST)
    room.screen.advance(1.0)
    ahead, behind = room.look(Pose.from_heading((5, 5, 5), 3), [(1, -0.3, 0), (-1, 0, 0)])
    assert ahead.max() < 0.01 and np.isnan(behind).all()


def test_other_animals_are_dark_and_beyond_the_screen_is_nothing(room):
    room = room()
    room.show(WorldSpec("blank", {"colour": "white"}))
    room.look.bodies = [Pose((0.3, 0.1, 0.5)), EYE, Pose((0.9, 0.4, 0.5))]
    assert room.dark_deg() == pytest.approx(-20, abs=0.05)
    assert np.mean(room.brightness() == 0) * 80 == pytest.approx(2 * 14.48, abs=0.1)  # asin(1 / 4)
    assert np.isnan(room.look(EYE, [(-1, 0, 0), (0, 0, 1)])).all()


@pytest.mark.parametrize("directions", [[1, 0], [[0, 0, 0]], [[np.nan, 1, 0]]])
def test_senseless_directions_are_refused(room, directions):
    with pytest.raises(InputError, match="look needs directions"):
        room().look(EYE, directions)


def test_true_hardware_must_match_the_calibrated_in_kind(room, tmp_path):
    with pytest.raises(InputError, match="100 x 100 pixels in simulation"):
        room(true_beamer=replace(BEAMER, size_px=(100, 100)))
    with pytest.raises(InputError, match="Did you mean 'beamer'"):
        room(true_display={"name": "beemer"})
    rig = write_rig(tmp_path, WALL, [BEAMER], simulation={"true_cameras": "projectors.xml"})
    with pytest.raises(InputError, match="Give the same cameras"):
        as_built(rig)


def moved(system, shift_m):
    slide = np.eye(4)
    slide[:3, 3] = np.negative(shift_m)
    return CameraSystem(tuple(replace(camera, matrix=camera.matrix @ slide) for camera in system))


def test_calibration_error_reaches_the_tracks_and_the_report(simulations, tmp_path):
    from freemovr.formats.cameras import read_cameras

    true_display = {"name": "floor", "calibration": "true_projectors.xml", "gamma": 2.2}
    model = {"true_cameras": "true_cameras.xml", "true_displays": [true_display]}
    model |= {"shadow": 0}  # a marker, so that the only error is the calibration's
    sections = {"detector": {"bodies": False}, "tracker": {"body_length_m": 0.02}}
    rig = changed_rig(tmp_path / "rig", "mousemaze", simulation=model, **sections)
    for name, shift_m in (("cameras.xml", (0, 0.004, 0)), ("projectors.xml", (0.03, 0, 0))):
        system = read_cameras(rig.with_name(name))
        write_cameras(moved(system, shift_m), rig.with_name(f"true_{name}"))
    points = [(0, -0.2, 0, 0.33), (1, 0.1, 0, 0.33)]
    settings = {"points": points, "size_m": (0.02, 0.01, 0.01), "body_plan": "ellipsoid"}
    run = simulations.run(rig, "elevated_maze", "shallow_left", "waypoints", 1, **settings)
    tracks = run["kalman_estimates"].query("frame > 50")
    errors_m = tracks[["x", "y", "z"]].to_numpy() - positions_m(run)[tracks.frame]
    assert errors_m.mean(0) == pytest.approx((0, -0.004, 0), abs=3e-4)
    # Straight below, from 0.33 m, the picture is atan(0.03 / 0.33) = 5.2° out. The cameras
    # add up to 0.004 * (1 / 0.1 - 1 / 0.33) rad = 1.6° for an object 0.1 m away.
    summary = write_report(run.folder)
    assert 5.0 < summary["true_eye_error_p95_deg"] < 6.8 and summary["eye_error_p95_deg"] < 2


@pytest.mark.parametrize("moved_m", [0.0, 0.1])
def test_three_projectors_are_seen_as_their_whole_frames_light_the_screen(moved_m):
    """They are drawn as one while they show the same, and apart when one's post has moved."""
    rig, eye_m = load_rig("flycave"), np.array([0.0, 0.0, 0.5])
    ways = towards(np.arange(0, 360, 0.25), 7)
    with ExitStack() as stack:
        displays = open_displays(stack, rig, Plugins(), Log())
        screen, frames = Screen(rig, displays, Log()), {}
        for name, y_m in zip(displays, (0.0, 0.0, moved_m), strict=True):
            world = WorldSpec("textured_cylinder", {"centre_m": [0.1, y_m, 0.5]})
            displays[name].set_world_state(WorldState(0, world, 0.0, 0.0, SIMULATED_CLOCK))
            displays[name].draw(0.0)
            screen.show(name, 0.0, displays[name].shot)
            frames[name] = displays[name].read_pixels()
        first, second, third = (display.shot for display in displays.values())
        assert first.is_twin(second) and first.is_twin(third) == (not moved_m)
        seen, reach_m = screen.light(eye_m, ways, 0)
    whole = screen_light(projector_maps(rig), eye_m + reach_m[:, None] * ways).light(frames)
    assert np.ptp(whole) > 0.4 and seen == pytest.approx(whole, abs=0.02)


OWN_WORLDS = """
import numpy as np
from freemovr import Sphere, World

class Private(World):
    _levels: np.ndarray

    def build(self, scene):
        self._levels = np.array([0.2, 0.4, 0.6])

    def pose(self, scene, moment):
        scene.background = self._levels

class Listing(World):
    _balls: list = []

    def build(self, scene):
        self._balls.append(scene.add(Sphere(diameter_m=9, colour="black")))

    def pose(self, scene, moment):
        self._balls[0].colour = "white"

class ByProjector(World):
    def build(self, scene):
        scene.background = "white" if scene.display.name == {last!r} else "black"

class InLayer(World):
    def build(self, scene):
        scene.add_layer("only", ByProjector().build)
"""


@pytest.mark.parametrize("name", ["private", "by_projector", "in_layer"])
def test_a_users_world_is_seen_as_each_projector_shows_it(name, tmp_path):
    rig, eye_m = load_rig("flycave"), np.array([0.0, 0.0, 0.5])
    ways, frames = towards(np.arange(0, 360, 5)), {}
    (tmp_path / "own.py").write_text(OWN_WORLDS.format(last=rig.displays[-1].name))
    state = WorldState(0, WorldSpec(name, {}), 0.0, 0.0, SIMULATED_CLOCK)
    with ExitStack() as stack:
        displays = open_displays(stack, rig, Plugins([tmp_path / "own.py"]), Log())
        screen = Screen(rig, displays, Log())
        for own, display in displays.items():
            display.set_world_state(state)
            assert display.draw(0.0).status == "world"
            screen.show(own, 0.0, display.shot)
            frames[own] = display.read_pixels()
        seen, reach_m = screen.light(eye_m, ways, 0)
    whole = screen_light(projector_maps(rig), eye_m + reach_m[:, None] * ways).light(frames)
    assert whole.max() > 0.1 and seen == pytest.approx(whole, abs=0.02)


@pytest.mark.parametrize(
    "world", [WorldSpec("listing", {}), WorldSpec("layers", {"only": {"world": "listing"}})]
)
def test_displays_in_one_process_do_not_share_a_worlds_private_lists(world, tmp_path):
    (tmp_path / "own.py").write_text(OWN_WORLDS.format(last=""))
    with ExitStack() as stack:
        plugins = Plugins([tmp_path / "own.py"])
        for display in open_displays(stack, load_rig("flycave"), plugins, Log()).values():
            display.set_world_state(WorldState(0, world, 0.0, 0.0, SIMULATED_CLOCK))
            assert display.draw(0.0).status == "world" and display.panorama(16).min() == 255
