import os
import subprocess
from functools import cache
from pathlib import Path

import pytest

from display_server import Display
from freemovr import World
from freemovr.plugins import Plugins
from freemovr.rig.displays import SHADER_VARIABLE
from freemovr.tables.log import MemoryLog
from support.drawing import Globe
from support.rigs import WALL, write_rig
from support.small_display import BEAMER, DELAY_S, PERIOD_S, WORLDS


@pytest.fixture(scope="session")
def globe():
    """Shared, so every test also checks that a frame owes nothing to the one before."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(SHADER_VARIABLE, "1")  # as on a rig
        made = Globe()
    yield made
    made.renderer.close()


@pytest.fixture(scope="module", params=["shader", "soft"])
def each_warp(request):
    """A graphics card's, and the one that takes its place without a card."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(SHADER_VARIABLE, "1" * (request.param == "shader"))
        yield


@pytest.fixture(scope="session")
def flip_times(tmp_path_factory):
    """Xvfb's driver has none. This gives the variable that has a library offer them at 50 Hz."""

    @cache
    def on(clock):
        source = Path(__file__).with_name("flip_times.cpp")
        library = tmp_path_factory.mktemp("flips") / "flip_times.so"
        build = ["c++", "-shared", "-fPIC", f"-DUST_CLOCK={clock}", source, "-o", library]
        subprocess.run(build, check=True)
        return {"LD_PRELOAD": f"{os.environ.get('LD_PRELOAD', '')} {library}"}

    return on


@pytest.fixture
def make(tmp_path):
    (tmp_path / "worlds.py").write_text(WORLDS)
    plugins, opened = Plugins([tmp_path / "worlds.py"]), []

    def make(eye=(), driver=None, smooth=False, **settings):
        display = {"name": "beamer", "refresh_hz": 1 / PERIOD_S, "delay_s": DELAY_S, **settings}
        rendering = {"safe_background": "blue", "cube_px": 128}
        rig = write_rig(tmp_path, WALL, [BEAMER], [display], eye=dict(eye), rendering=rendering)
        opened.append(Display(rig, "beamer", plugins, make.log, driver=driver, smooth=smooth))
        return opened[-1]

    make.log, make.world = MemoryLog(), lambda name: plugins.find(World, name)
    make.said = lambda: [row["message"] for row in make.log.rows["events"]]
    yield make
    make.world("slow").gate.set()
    for display in opened:
        display.close()
