"""Real windows under Xvfb. A process can use only one X server, so they open in a child."""

import ctypes
import json
import os
import subprocess
import sys

import numpy as np
import pytest

from display_server import Monitor, windows
from freemovr.rig.displays import WindowSettings
from support.rigs import WALL, Beamer, write_rig
from support.x_server import screenshot, x_server

SIZE = 320, 240
BEAMER = Beamer("beamer", (-0.45, 0, 0.5), (0.5, 0, 0.5), 250, SIZE)
CHILD = """
import json, os, sys
import numpy as np
from display_server import Display, monitors
from freemovr import FreemoVRError, load_rig
from freemovr.plugins import Plugins
from freemovr.tables.log import MemoryLog
from freemovr.world_state import WorldSpec, WorldState

display = None
for line in sys.stdin:
    folder, view = json.loads(line)
    log = MemoryLog()
    if display:
        display.close()
    try:
        display = Display(load_rig(folder), "beamer", Plugins(), log, window=True)
    except FreemoVRError as error:
        print(json.dumps({"error": str(error)}), flush=True)
        continue
    post = WorldSpec("post", dict(x_m=1, y_m=0.2, diameter_m=0.2, colour="red", height_m=0.6))
    display.set_world_state(WorldState(0, post, 0, 0, "wall"))
    display.renderer.view = view
    display.prepare()
    swaps_s = [display.draw_live().swap_s for _ in range(6)]
    np.save(folder + "/frame.npy", display.renderer.read_view(view, 320))
    said = [row["message"] for row in log.rows["events"]]
    found = {"monitors": monitors(), "said": said, "swaps_s": swaps_s}
    found["bases"] = [row["basis"] for row in log.rows["swap_basis"]]
    print(json.dumps(found | {"follows": os.environ.get("__GL_SYNC_DISPLAY_DEVICE")}), flush=True)
"""
FLIPS = """
import json, time
import numpy as np
from display_server import Renderer
from display_server.drivers import RealDriver
from freemovr.projection import ProjectorMap
from freemovr.rig.displays import WindowSettings

light = ProjectorMap(np.ones((2, 2, 3), np.float32), np.ones((2, 2), np.float32))
with Renderer(light, window=WindowSettings()) as renderer:
    driver = RealDriver(renderer, window=True)
    print(json.dumps([(time.monotonic(), driver.swap(), time.monotonic()) for _ in range(3)]))
"""


@pytest.fixture(scope="module")
def x_display():
    with x_server(*SIZE) as name:
        yield name


@pytest.fixture(scope="module")
def child(x_display):
    no_display = {key: value for key, value in os.environ.items() if key != "DISPLAY"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", CHILD], env=no_display, **pipes) as process:
        yield process
    assert process.returncode == 0


@pytest.fixture
def show(child, x_display, tmp_path):
    def show(view="projector", beamer=BEAMER, **window):
        display = {"name": "beamer", "photodiode": {"bits": 3, "size_px": 10}, "refresh_hz": 20}
        display["window"] = {"x_display": x_display, **window}
        write_rig(tmp_path, WALL, [beamer], [display])
        print(json.dumps([str(tmp_path), view]), file=child.stdin, flush=True)
        answer = json.loads(child.stdout.readline())
        if "error" not in answer:
            answer |= {"frame": np.load(tmp_path / "frame.npy"), "screen": screenshot(x_display)}
        return answer

    return show


def cursor_pixels(x_display):
    """How many pixels the pointer shows. Screenshots leave it out."""

    class Cursor(ctypes.Structure):
        _fields_ = [
            *[(name, ctypes.c_short) for name in ("x", "y", "width", "height", "hot_x", "hot_y")],
            ("serial", ctypes.c_ulong),
            ("argb", ctypes.POINTER(ctypes.c_ulong)),
        ]

    xlib, fixes = ctypes.CDLL("libX11.so.6"), ctypes.CDLL("libXfixes.so.3")
    xlib.XOpenDisplay.restype = ctypes.c_void_p
    fixes.XFixesGetCursorImage.restype = ctypes.POINTER(Cursor)
    connection = ctypes.c_void_p(xlib.XOpenDisplay(x_display.encode()))
    cursor = fixes.XFixesGetCursorImage(connection).contents
    xlib.XCloseDisplay(connection)
    return sum(argb >> 24 & 255 > 0 for argb in cursor.argb[: cursor.width * cursor.height])


@pytest.mark.usefixtures("each_warp")
def test_full_screen_on_a_named_monitor_shows_the_frame_exactly_with_no_cursor(show, x_display):
    name, *size = show()["monitors"][0]
    assert size[:2] == list(SIZE)
    shown = show(monitor=name)
    screen = shown["screen"]
    assert np.array_equal(screen, shown["frame"])
    assert screen[5, 5:30:10, 0].tolist() == [255, 0, 255]  # frame 5
    for z_m, colour in (0.45, [255, 0, 0]), (0.65, [255, 255, 255]):  # from an eye at z = 0.45
        column, row = BEAMER.pixel((0.5, 0.1, z_m)).astype(int)
        assert screen[row, column].tolist() == colour
    assert shown["follows"] == name
    (said,) = shown["said"]  # Xvfb has no vertical blank
    assert "When frames are shown is not known" in said
    assert shown["bases"] == ["unknown"]
    assert cursor_pixels(x_display) == 0
    show(fullscreen=False, decorated=True)
    assert cursor_pixels(x_display) > 0


def test_a_window_is_where_the_rig_puts_it_and_keeps_its_rate_without_vsync(show):
    small = Beamer("beamer", BEAMER.position_m, BEAMER.target_m, 100, (128, 96))
    shown = show(beamer=small, fullscreen=False, left_px=50, top_px=30, vsync=False)
    assert np.array_equal(shown["screen"][30:126, 50:178], shown["frame"])
    assert shown["swaps_s"][-1] - shown["swaps_s"][0] > 3 / 20
    assert "stretched" in show(beamer=small)["said"][0]


def test_a_window_can_show_a_debug_view(show):
    shown = show("cube_map")
    assert np.array_equal(shown["screen"], shown["frame"])
    assert not shown["screen"][:80, :80].any()


def test_an_absent_monitor_is_refused_with_the_names_of_those_present(show):
    name = show()["monitors"][0][0]
    assert f"choose from: {name}." in show(monitor="HDMI-9")["error"]


@pytest.mark.parametrize("clock", ["CLOCK_MONOTONIC", "CLOCK_REALTIME", None])
def test_flip_times_are_read_through_glx_and_believed_only_on_the_monotonic_clock(
    x_display, flip_times, clock
):
    environment = os.environ | {"DISPLAY": x_display} | (flip_times(clock) if clock else {})
    swaps = json.loads(subprocess.check_output([sys.executable, "-c", FLIPS], env=environment))
    assert [bool(flip) for _, flip, _ in swaps] == [clock == "CLOCK_MONOTONIC"] * 3
    for before_s, flip, after_s in swaps if clock == "CLOCK_MONOTONIC" else ():
        assert before_s <= flip[0] <= after_s
        assert flip[0] == pytest.approx(flip[1] / 50, abs=1e-6)


def test_nvidia_is_told_which_monitor_to_follow_and_cannot_follow_two(monkeypatch):
    found = [Monitor(name, *SIZE, 120) for name in ("DP-0", "DP-2")]
    monkeypatch.setattr(windows, "monitors", lambda _: found)
    monkeypatch.setattr(os, "environ", {})
    first, second = WindowSettings(monitor="DP-2"), WindowSettings()
    for settings in WindowSettings(fullscreen=False), first, second:
        windows.window_options(settings, "beamer", *SIZE)
    assert os.environ == {"__GL_SYNC_DISPLAY_DEVICE": "DP-2"}
    assert windows.wrong_monitor(first, "NVIDIA GeForce RTX 3060") is None
    assert "DP-2, not DP-0" in windows.wrong_monitor(second, "NVIDIA GeForce RTX 3060").news
    assert windows.wrong_monitor(second, "AMD Radeon RX 6600") is None


def test_the_doctor_tries_swaps_but_covers_no_running_display(show, x_display, tmp_path):
    show()
    script = """
import sys
from freemovr import load_rig
from freemovr_rig.doctor import CHECKS, Patient
print(*list(CHECKS["opengl"](Patient(load_rig(sys.argv[1]))))[-1])
"""
    command = [sys.executable, "-c", script, tmp_path]
    said = subprocess.check_output(command, text=True)
    assert said.startswith("note Display beamer: ") and "would cover a running display" in said
    assert "error" in show(monitor="absent")  # which has shut the window
    display = {"name": "beamer", "window": {"x_display": x_display}}
    write_rig(tmp_path, WALL, [BEAMER], [display])
    said = subprocess.check_output(command, text=True)
    assert said.startswith("warning Display beamer: ")
    assert "When frames are shown is not known" in said
