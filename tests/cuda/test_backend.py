"""The back end in a real renderer, beside OpenGL's own warp and the CPU's dots."""

import gc
import importlib.util
import json
import pickle
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from typer import Typer
from typer.testing import CliRunner

from display_server import Renderer
from display_server.worlds import world_key
from freemovr import (
    Dots,
    InputError,
    Instances,
    Moment,
    Overlay,
    Pose,
    Ramp,
    Shader,
    Sky,
    Sphere,
    World,
)
from freemovr.errors import SetupError
from freemovr.maps.response import Response
from freemovr.projection import ProjectorMap
from freemovr.rig.displays import RenderingSettings
from freemovr_cli.commands.render import command
from freemovr_engine_cpp.cuda.card import CudaUnavailable
from freemovr_plugins.worlds import StarField
from support.cuda_cases import agree_in_level_or_light
from support.cuda_stand_in import DeviceArray
from support.drawing import EYE_M, View, angle_deg, globe_points, scene_of, towards
from support.sight_lines import Balls
from support.tanks import screens

POINTS_M = globe_points(200)
WEIGHT = np.broadcast_to(np.linspace(0, 1, 200), (100, 200))
DRIVES = np.linspace(0, 1, 9)


def open_renderer(backend, light=None, tank=None, **rendering):
    light = light or ProjectorMap(POINTS_M, np.ones((100, 200)))
    return Renderer(light, RenderingSettings(backend=backend, cube_px=64, **rendering), tank=tank)


def skip_unless_shared(open_it):
    try:
        return open_it()
    except CudaUnavailable as error:
        if not error.lacking:
            raise
        pytest.skip(error.problem)


@pytest.fixture
def pair(card):
    """Opens an OpenGL renderer and a CUDA one."""
    opened = []

    def open_both(*arguments, **rendering):
        opened.append(open_renderer("gl", *arguments, **rendering))
        opened.append(skip_unless_shared(lambda: open_renderer("cuda", *arguments, **rendering)))
        return opened[-2:]

    yield open_both
    for renderer in opened:
        renderer.close()


def levels_apart(gl, cuda):
    expected = gl.read_pixels().astype(int)
    assert np.ptp(expected) > 50
    return np.abs(cuda.read_pixels() - expected).max()


def balls(background):
    rng = np.random.default_rng(1)
    centres_m = EYE_M + 2 * towards(rng.uniform(0, 360, 40), rng.uniform(-90, 90, 40))
    colours = rng.uniform(background, 1, (40, 3))
    made = [Sphere(at, diameter_m=0.5, colour=c) for at, c in zip(centres_m, colours, strict=True)]
    return scene_of(*made, background=background)


@pytest.mark.parametrize(
    ("response", "background", "rendering"),
    [
        (Response(), 0, {}),
        (Response((2.2, 2.0, 1.8)), 0.3, {"antialias": True, "tethered": True}),
        (Response.measured(DRIVES, DRIVES**2.2 + 0.1 * DRIVES), 0.2, {"cube_bits": 16}),
        (Response(red_max=True), 0, {"cube_bits": 16}),
    ],
)
def test_warp_is_within_two_grey_levels_of_opengl(pair, response, background, rendering):
    points_m = POINTS_M.copy()
    points_m[:, 150:] = towards(270 + 7 * np.arange(50), np.linspace(-80, 80, 100)[:, None])
    points_m[40:60, :30] = np.nan  # the columns above are long enough to be streaks
    both, scene = pair(ProjectorMap(points_m, WEIGHT, response), **rendering), balls(background)
    for eye in Pose(EYE_M), Pose.from_heading((-0.5, 0.4, 0), 1.0):
        for renderer in both:
            renderer.draw(scene, eye)
        assert levels_apart(*both) <= 2


@pytest.mark.parametrize("cube_bits", [8, 16])
def test_edges_on_black_differ_only_by_the_rounding_of_opengls_filter(pair, cube_bits):
    gl, cuda = pair(ProjectorMap(POINTS_M, WEIGHT, Response(2.2)), cube_bits=cube_bits)
    for renderer in gl, cuda:
        renderer.draw(balls(0), Pose(EYE_M))
    assert agree_in_level_or_light(cuda.read_pixels(), gl.read_pixels(), gamma=2.2)
    if cube_bits == 16 and "llvmpipe" in gl.device:  # which then filters in floating point too
        assert levels_apart(gl, cuda) <= 2


@pytest.mark.parametrize("name", ["peeling film", "large monitor", "globe"])
def test_warp_through_a_tank_agrees_with_opengl(pair, name):
    tank, points_m = screens(160, 96)[name]
    both = pair(ProjectorMap(points_m, np.ones((96, 160))), tank)
    waves = Shader("vec4 shade(vec4 c) { return 0.5 + 0.5 * sin(9.0 * direction.xyzx); }")
    scene = scene_of(Sky(shader=waves))
    for eye_m in (0.02, -0.03, -0.04), (0.05, 0.1, 0.002), (0.03, 0.01, -0.092):
        for renderer in both:
            renderer.draw(scene, Pose(eye_m))
        assert levels_apart(*both) <= 2


def test_overlays_and_new_maps_leave_nothing_behind(pair):
    both, scene = pair(), balls(0.0)
    overlay = scene.add(Overlay(np.full((30, 30, 3), 200, np.uint8)))
    larger = ProjectorMap(globe_points(300), np.ones((150, 300)))
    for overlay.visible, light in (True, None), (False, None), (False, larger):
        for renderer in both:
            if light:
                renderer.set_projector_map(light)
            renderer.draw(scene, Pose(EYE_M))
        assert levels_apart(*both) <= 2
    both[1].set_projector_map(ProjectorMap(np.full((4, 4, 3), np.nan), np.ones((4, 4))))
    both[1].draw(scene, Pose(EYE_M))
    assert not both[1].read_pixels().any()


@pytest.mark.parametrize("size", [{"diameter_m": 0.1}, {"diameter_deg": 4}])
def test_star_field_matches_the_cpus(pair, size):
    both = pair()
    turning = Ramp(value=0.7)
    world = StarField(count=200, velocity_m_per_s=(1, 2, 0), rotation_rad=turning, **size)
    both[1].rehearse(both[1].worlds.start(world_key(world, 3), world, 3).result())
    for time_s in 0.0, 1e4:
        for renderer in both:
            renderer.draw_world(world, Moment(time_s, time_s, Pose(EYE_M), 3))
        assert levels_apart(*both) <= 2


@pytest.mark.slow
def test_a_million_stars_match_the_cpus(pair):
    both, world = pair(), StarField(count=1_000_000, diameter_m=0.004)
    for renderer in both:
        renderer.draw_world(world, Moment(0.0, 0.0, Pose(EYE_M)))
    assert levels_apart(*both) <= 2


class Swarm(World):
    """All of them at one place, which circles the eye."""

    def build(self, scene):
        scene.add(Dots((), name="swarm", diameter_deg=20))

    def pose(self, scene, moment):
        xp, count = scene.xp, 1 + round(1000 * moment.time_s)
        turn_rad, positions_m = xp.full(count, moment.time_s), xp.zeros((count, 3))
        positions_m[:, 0], positions_m[:, 1] = 3 * xp.cos(turn_rad), 3 * xp.sin(turn_rad)
        scene["swarm"].positions_m = positions_m
        scene["swarm"].colours = xp.full((count, 1), 1.0)


def test_a_world_hands_over_arrays_on_the_card_from_any_thread(pair):
    _, cuda = pair()
    for time_s in 0.0, 1.0, 0.3:
        with ThreadPoolExecutor(1) as thread:
            thread.submit(cuda.draw_world, Swarm(), Moment(time_s, time_s, Pose())).result()
        direction, diameter_deg = View(cuda.read_pixels(), POINTS_M, (0, 0, 0)).blob()
        assert angle_deg(direction, towards(np.degrees(time_s))) < 0.3
        assert 19.5 < diameter_deg < 22.5  # the soft edges of many add up


def test_the_manuals_world_runs_on_both_back_ends(pair):
    page, names = (Path(__file__).parents[2] / "docs/cuda.md").read_text(), {"__name__": "example"}
    [example] = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    exec(example.replace("1_000_000", "300").replace("0.002", "0.1"), names)
    both = pair()
    for renderer in both:
        renderer.draw_world(names["Cloud"](), Moment(1.0, 1.0, Pose(EYE_M)))
    assert levels_apart(*both) <= 2


def test_no_array_or_frame_crosses_to_the_host(stand_in):
    with open_renderer("cuda") as cuda:
        for world, kernel in (Swarm(), "PlaceDots"), (StarField(count=500), "PlaceEndlessDots"):
            cuda.draw_world(world, Moment(0.0, 0.0, Pose()))
            DeviceArray.bytes_crossed, stand_in.launches = 0, []
            cuda.draw_world(world, Moment(0.5, 0.5, Pose(EYE_M)))
            assert stand_in.launches == [kernel, "Warp"]
            assert DeviceArray.bytes_crossed < 10  # the verdicts of the checks


def test_arrays_on_the_card_are_copied_checked_and_drawn_by_opengl_too(pair):
    cupy, both = importlib.import_module("cupy"), pair()
    positions_m = cupy.asarray(np.float32([[2, 0, 0], [0, 2, 1]]))
    scene = scene_of(Dots(positions_m, diameter_m=0.8, colours=cupy.asarray([1.0, 0.5])))
    positions_m[1, 0] = np.nan
    for renderer in both:
        renderer.draw(scene, Pose())
    assert levels_apart(*both) <= 2
    assert View(both[1].read_pixels(), POINTS_M, (0, 0, 0)).at(0, 2, 1)[0] in (127, 128)
    for make, message in (
        (lambda: Dots(positions_m, diameter_m=1), "row 1 is"),
        (lambda: Dots(cupy.zeros((4, 2)), diameter_m=1), r"\(N, 3\), not \(4, 2\)"),
        (lambda: Dots(cupy.zeros((4, 3)), diameter_m=cupy.zeros(3)), "3 rows, but needs 4"),
        (lambda: Dots((), diameter_m=1, colours=cupy.full(1, 255)), "from 0 to 1"),
        (lambda: Instances(Sphere(diameter_m=1), cupy.zeros((4, 3))), "only Dots can"),
    ):
        with pytest.raises(InputError, match=message):
            make()


def test_buffers_go_with_their_scene_and_with_the_renderer(stand_in):
    held = stand_in.library.RegisteredBuffers
    before = held()
    with open_renderer("cuda") as cuda:
        for count in range(1, 2000, 200):
            cuda.draw(scene_of(Dots(np.ones((count, 3)), diameter_m=0.001)), Pose())
        gc.collect()
        cuda.draw(scene_of(), Pose())
        gc.collect()
        cuda.draw(scene_of(), Pose())
        assert held() == before + 2  # the cube and the frame
        stand_in.set(max_buffer_bytes=1000)
        with pytest.raises(SetupError, match="OUT_OF_MEMORY"):
            cuda.draw(scene_of(Dots(np.ones((100, 3)), diameter_m=0.1)), Pose())
    assert held() == before


def nudged(position, field, by):
    def change(arguments):
        struct = arguments[position].copy()
        struct[field] += by
        return (*arguments[:position], struct, *arguments[position + 1 :])

    return change


@pytest.mark.parametrize(
    ("kernel", "fault", "message"),
    [
        ("Warp", lambda arguments: None, "drew a warp"),
        ("Warp", nudged(3, "f4", 1.0), "drew a warp"),  # by one texel
        ("Warp", nudged(6, "f0", 0.03), "drew a warp"),  # gamma
        ("Warp", lambda given: (*given[:5], np.uint64(0), *given[6:]), "drew a warp"),  # streaks
        ("PlaceDots", lambda given: (given[0] - np.int32(1), *given[1:]), "Dots"),
        ("PlaceEndlessDots", nudged(3, "f1", 0.001), "placed EndlessDots"),
    ],
)
def test_a_path_that_differs_from_its_twin_is_refused(stand_in, kernel, fault, message):
    stand_in.tamper = lambda name, arguments: fault(arguments) if name == kernel else arguments
    before = stand_in.library.RegisteredBuffers()
    with pytest.raises(SetupError, match=f"failed its self-check.*{message}"):
        open_renderer("cuda")
    assert stand_in.library.RegisteredBuffers() == before


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({"init_status": 100}, "finds no card"),
        ({"init_status": 803}, "does not start .CUDA error 803"),
        ({"capability": 61}, "has compute capability 6.1"),
        ({"driver_version": 12040}, "is for CUDA 12"),
        ({"opengl_card": -1}, "OpenGL runs on .* cannot share"),
        ("cupy", "CuPy is not installed.*freemovr.cuda"),
        ("cuda.bindings.driver", "cuda-bindings package is not installed"),
        (RuntimeError("no\nNVRTC"), "does not start .no NVRTC"),
    ],
)
def test_what_is_lacking_is_said_in_one_sentence(stand_in, state, message):
    def fail(**_):
        raise state

    with pytest.MonkeyPatch.context() as patch, pytest.raises(SetupError, match=message) as raised:
        if isinstance(state, dict):
            stand_in.set(**state)
        elif isinstance(state, str):
            patch.setitem(sys.modules, state, None)
        else:
            stand_in.cupy.RawModule = fail
        open_renderer("cuda")
    said = str(pickle.loads(pickle.dumps(raised.value)))
    assert ". " not in said and "\n" not in said and "--backend gl" in said


def test_it_uses_the_card_that_opengl_is_on(stand_in):
    stand_in.set(cards=3, opengl_card=2)
    with open_renderer("cuda") as cuda:  # the stand-in shares buffers only with that card
        cuda.draw(scene_of(background="red"), Pose())
        assert (cuda.read_pixels() == (255, 0, 0)).all()


def test_the_command_never_falls_back(freemovr, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    given = "--world", "post", "--backend", "cuda", "--out", tmp_path / "frame.png"
    said = freemovr("render", "mousemaze", *given, fails=True).stderr
    assert "CUDA was asked for, but" in said and not (tmp_path / "frame.png").exists()


def render_with_cuda(*given):
    (app := Typer()).command()(command)
    arguments = list(map(str, (*given, "--backend", "cuda", "--json")))
    result = skip_unless_shared(lambda: CliRunner().invoke(app, arguments, catch_exceptions=False))
    assert json.loads(result.stdout)["backend"] == "cuda"


def test_balls_are_drawn_within_hundredths_of_a_degree(card, tmp_path):
    balls = Balls("bowl", tmp_path)
    render_with_cuda(*balls.arguments)
    errors_deg = balls.errors_deg()
    assert np.median(errors_deg) < 0.03 and max(errors_deg) < 0.06


@pytest.mark.parametrize(
    "surface", ["bowl", *(pytest.param(s, marks=pytest.mark.slow) for s in ("cylinder", "floor"))]
)
def test_every_ball_is_on_its_line_of_sight(card, shared, tmp_path, surface):
    spec = importlib.util.spec_from_file_location("sightline", shared / "tools/sightline.py")
    spec.loader.exec_module(sightline := importlib.util.module_from_spec(spec))
    sightline.make(surface, tmp_path, 5)
    eye_m, out = json.loads((tmp_path / "case.json").read_text())["eye"], tmp_path / "frame.png"
    given = tmp_path / "display.json", "--scene", tmp_path / "balls.osg", "--eye", *eye_m
    render_with_cuda(*given, "--out", out)
    score = sightline.check(tmp_path, out)
    print(surface, score)
    assert (score["found"], score["stray_pixels"]) == (score["balls"], 0)
    assert score["median_deg"] < 0.03 and score["max_deg"] < 0.06


def test_both_warps_lift_the_black_alike(pair):
    lift = np.broadcast_to(np.linspace(0.05, 0, 200), (100, 200))
    light = ProjectorMap(POINTS_M, 0.9 * WEIGHT, Response((2.2,) * 3), lift=lift)
    for renderer in pair(light):
        renderer.draw(scene_of(background=0), Pose(EYE_M))
        assert np.abs(renderer.read_pixels()[..., 0] - 255 * lift ** (1 / 2.2)).max() < 0.6
