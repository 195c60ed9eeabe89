"""A display among savers, compositors and monitors that leave, on real X and Wayland servers."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import pairwise

import pytest

from freemovr.tables.log import MemoryLog
from freemovr.tables.outages import Outages
from support.desktops import IdleService, compositor, is_blanked, require, weston
from support.live_rig import LiveRig
from support.rigs import WALL, Beamer, write_rig
from support.ros import own_network
from support.waiting import wait_until
from support.x_server import screenshot, x_server

SIZE = 160, 120
CHILD = """
import json, sys
from display_server import Display
from freemovr import load_rig
from freemovr.plugins import Plugins
from freemovr.tables.log import MemoryLog
from freemovr.world_state import WorldSpec, WorldState
from freemovr_rig.doctor import CHECKS, Patient

log, rig = MemoryLog(), load_rig(sys.argv[1])
doctor = [" ".join(each) for each in CHECKS["opengl"](Patient(rig))]
with Display(rig, "beamer", Plugins(), log, window=True) as display:
    display.set_world_state(state := WorldState(0, WorldSpec("post", {}), 0, 0, "wall"))
    display.prepare()
    for line in sys.stdin:
        frames = [display.draw_live() for _ in range(3)]
        print(json.dumps({
            "doctor": doctor,
            "frames": [(each.status, each.display_s) for each in frames],
            "replayed": int(display.redraw(frames[-1], state).max()),
            "said": [f"{row['level']} {row['message']}" for row in log.rows["events"]],
            "bases": [row["basis"] for row in log.rows["swap_basis"]],
            "gaps": [list(row.values()) for row in log.rows["disturbances"]],
        }), flush=True)
"""


@contextmanager
def running(folder, x_display, **environment):
    """Yields the process, and a function that draws some frames and tells all so far."""
    beamer = Beamer("beamer", (-0.45, 0, 0.5), (0.5, 0, 0.5), 250, SIZE)
    display = {"name": "beamer", "refresh_hz": 50, "window": {"x_display": x_display}}
    write_rig(folder, WALL, [beamer], [display], rendering={"cube_px": 32})
    environment = os.environ | {"DBUS_SESSION_BUS_ADDRESS": "disabled:"} | environment
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", CHILD, folder], env=environment, **pipes) as child:

        def draw():
            print(file=child.stdin, flush=True)
            return json.loads(child.stdout.readline())

        yield child, draw


def until(draw, condition):
    return wait_until(lambda: condition(told := draw()) and told)


def tool(x_display, command):
    require(command.split()[0])
    return subprocess.check_output(command.split(), env=os.environ | {"DISPLAY": x_display})


def test_the_screen_stays_awake_and_a_killed_display_leaves_the_settings_as_they_were(tmp_path):
    with x_server(*SIZE) as x, IdleService() as desktop:
        tool(x, "xset s 1 0")
        tool(x, "xset s activate")
        settings = tool(x, "xset q")
        with running(tmp_path, x, DBUS_SESSION_BUS_ADDRESS=desktop.address) as (child, draw):
            assert not draw()["gaps"]
            time.sleep(1.3)
            assert not is_blanked(x) and desktop.inhibited
            tool(x, "xset s activate")
            told = until(draw, lambda told: told["gaps"] and told["frames"][-1][0] == "world")
            assert not is_blanked(x)
            assert any(each.startswith("error Another program blanked") for each in told["said"])
            child.kill()
        assert tool(x, "xset q") == settings
        wait_until(lambda: is_blanked(x) and not desktop.inhibited, every_s=0.05)


def test_a_projector_that_leaves_is_marked_dark_and_gets_its_window_back(tmp_path):
    with x_server(*SIZE) as x, running(tmp_path, x) as (_, draw):
        last_seen_s, picture = draw()["frames"][-1][1], screenshot(x)
        assert picture.max() == 255
        tool(x, "xrandr --fb 160x120 --output screen --off")
        told = draw()
        assert [status for status, _ in told["frames"]] == ["dark"] * 3
        assert told["said"][-1].startswith("error Monitor screen is off") and not told["replayed"]
        assert not screenshot(x).any()  # where it could have covered another projector's picture
        tool(x, "xrandr --output screen --mode 160x120")
        told = draw()
        assert [status for status, _ in told["frames"]] == ["dark", "dark", "world"]
        assert "info The picture is back on the screen." in told["said"]
        assert (screenshot(x) == picture).all()
        starts_s, ends_s, reasons = zip(*told["gaps"], strict=True)
        assert starts_s == (last_seen_s, *ends_s[:-1]) and ends_s[-1] == told["frames"][2][1]
        assert set(reasons) == {"display beamer was dark"}


def test_a_stalled_session_bus_holds_up_no_window(tmp_path):
    with x_server(*SIZE) as x, socket.socket(socket.AF_UNIX) as bus:
        bus.bind(f"\0{tmp_path.name}-{os.getpid()}")
        bus.listen()
        address = f"unix:abstract={tmp_path.name}-{os.getpid()}"
        with running(tmp_path, x, DBUS_SESSION_BUS_ADDRESS=address) as (_, draw):
            assert draw()["frames"][-1][0] == "world"


@pytest.mark.ros
@pytest.mark.slow
def test_a_display_that_restarts_in_the_dark_waits_for_its_own_monitor(tmp_path):
    with x_server(*SIZE) as x, own_network(), LiveRig(tmp_path) as rig:
        options = ["--experiment", "virtual_post", "--out", rig.out]
        rig.start("-m", "freemovr_cli", "run", rig.rig, *options, DISPLAY=x)
        bases = rig.out / "swap_basis.csv"
        wait_until(lambda: bases.exists() and "left" in bases.read_text())
        tool(x, "xrandr --fb 160x120 --output screen --off")
        os.kill(rig.node("display_left"), signal.SIGKILL)
        wait_until(lambda: "screen, which this display was on, is off" in rig.screen.read_text())
        tool(x, "xrandr --output screen --mode 160x120")
        wait_until(lambda: "and was restarted" in rig.screen.read_text())


def test_a_long_gap_is_marked_as_it_goes():
    outages = Outages(log := MemoryLog(), "display left was dark")
    for frame in range(40):
        outages.note(10 <= frame < 35, frame / 8)
    gaps = [(row["start_s"], row["end_s"]) for row in log.rows["disturbances"]]
    assert gaps == list(pairwise(frame / 8 for frame in (9, 10, 18, 26, 34, 35)))


def test_flip_times_are_not_claimed_while_a_compositor_has_the_window(tmp_path, flip_times):
    with x_server(*SIZE) as x, running(tmp_path, x, **flip_times("CLOCK_MONOTONIC")) as (_, draw):
        told = until(draw, lambda told: told["bases"][-1] == "flip")
        assert "compositor stands" not in str(told) and "Wayland" not in str(told)
        with compositor(x):
            told = until(draw, lambda told: "compositor stands" in str(told["said"]))
            assert told["bases"][-1] == draw()["bases"][-1] == "unknown"
        until(draw, lambda told: told["bases"][-1] == "flip")


@pytest.mark.parametrize("flips", [pytest.param(False, marks=pytest.mark.slow), True])
def test_under_weston_no_time_is_claimed_and_the_doctor_says_what_to_choose(
    tmp_path, flip_times, flips
):
    """With a graphics card, Xwayland tells "flips", stamped when the compositor asks for more."""
    driver = flip_times("CLOCK_MONOTONIC") if flips else {}
    with weston(*SIZE) as x, running(tmp_path, x, **driver) as (_, draw):
        told = draw()
    assert told["bases"] == ["unknown"] and told["frames"][-1][0] == "world"
    for said in told["said"], told["doctor"]:
        (timing,) = (each for each in said if "frames are shown" in each or "flipped" in each)
        assert timing.startswith("warning") and "Wayland" in timing and "GNOME on Xorg" in timing
    assert any("did not take the request to stay awake" in each for each in told["said"])
