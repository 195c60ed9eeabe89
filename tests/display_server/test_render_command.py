"""`freemovr render`, and the independent sight-line check."""

import importlib.util
import json
import sys
from functools import cache

import numpy as np
import pytest
from PIL import Image
from typer import Typer
from typer.testing import CliRunner

from freemovr import FreemoVRError
from freemovr_cli.commands.render import command
from support.rigs import WALL, Beamer, write_rig
from support.sight_lines import SCREENS, Balls

BEAMER = Beamer("beamer", (-0.45, 0, 0.5), (0.5, 0, 0.5), 250)


def render(*arguments):
    """In this process, which saves starting Python."""
    app = Typer()
    app.command()(command)
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output


def loaded(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture(scope="module")
def sightline(shared):
    return loaded(shared / "tools/sightline.py")


@pytest.fixture
def tankcheck(shared, monkeypatch):
    for name in "sightline", "trackscore":  # it changes the first, so it gets a copy of its own
        monkeypatch.setitem(sys.modules, name, loaded(shared / f"tools/{name}.py"))
    module = loaded(shared / "tools/tankcheck.py")
    solve = cache(lambda name, eye_m: module.sight_lines(name, np.array(eye_m)))
    module.sightline.sight_lines = lambda name, eye_m: solve(name, tuple(eye_m))  # once is enough
    return module


@pytest.mark.parametrize(
    "seed", [11, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(10))]
)
@pytest.mark.parametrize("surface", ["cylinder", "bowl", "floor"])
@pytest.mark.usefixtures("each_warp")
def test_every_ball_is_on_its_line_of_sight(sightline, tmp_path, surface, seed):
    sightline.make(surface, tmp_path, seed)
    eye_m, out = json.loads((tmp_path / "case.json").read_text())["eye"], tmp_path / "frame.png"
    render(
        tmp_path / "display.json", "--scene", tmp_path / "balls.osg", "--eye", *eye_m, "--out", out
    )
    score = sightline.check(tmp_path, out)
    assert (score["found"], score["stray_pixels"]) == (score["balls"], 0)
    assert score["median_deg"] < 0.03
    assert score["max_deg"] < 0.06


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 10))]
)
@pytest.mark.parametrize("screen", ["floor", "side"])
def test_every_ball_is_on_its_bent_line_of_sight(
    tankcheck, tmp_path, screen, seed, record_property
):
    tankcheck.make(screen, tmp_path, seed, True)
    eye_m, out = json.loads((tmp_path / "case.json").read_text())["eye"], tmp_path / "frame.png"
    render(tmp_path / "rig.yaml", "--scene", tmp_path / "balls.osg", "--eye", *eye_m, "--out", out)
    score = tankcheck.check(tmp_path, out)
    record_property("figures", str(score))
    assert (score["found"], score["stray_pixels"]) == (score["balls"], 0)
    assert score["median_deg"] <= 0.03 and score["max_deg"] <= 0.08


@pytest.mark.parametrize("screen", SCREENS)
@pytest.mark.usefixtures("each_warp")
def test_balls_are_drawn_within_hundredths_of_a_degree(tmp_path, screen):
    balls = Balls(screen, tmp_path)
    render(*balls.arguments)
    errors_deg = balls.errors_deg()
    assert np.median(errors_deg) < 0.03 and max(errors_deg) < 0.06


def test_a_rigs_frame_of_a_model_with_its_timing(freemovr, tmp_path):
    write_rig(tmp_path, WALL, [BEAMER])
    (tmp_path / "sign.obj").write_text("v 1 0 0.5\nv 1 0.4 0.5\nv 1 0 0.9\nf 1 2 3\n")
    given = "--scene", "sign.obj", "--eye", 0, -0.2, 0.5, "--background", 0, 0, 1, "--frames", 3
    result = freemovr("render", "rig.yaml", *given, "--out", "a/b.png", "--json", cwd=tmp_path)
    assert json.loads(result.stdout)["frame_ms_median"] > 0
    with Image.open(tmp_path / "a/b.png") as file:
        frame = np.asarray(file)
    for y_m, colour in (-0.08, [255, 255, 255]), (-0.12, [0, 0, 255]):
        column, row = BEAMER.pixel((0.5, y_m, 0.55)).astype(int)
        assert frame[row, column].tolist() == colour


@pytest.mark.parametrize(
    "arguments, message",
    [
        ([], "either --scene"),
        (["--scene", "absent.osg"], "no such file"),
        (["--world", "post", "--set", "x=1"], "unknown key 'x'"),
        (["--world", "post", "--eye", 0, "nan", 0], "finite"),
        (["--world", "post", "--display", "other"], "no display 'other'"),
        (["--world", "post", "--cube-px", 7], "cube_px"),
        (["--world", "broken", "--plugins", "broken.py"], r"broken.py, line 4: ZeroDivisionError"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_file(tmp_path, monkeypatch, arguments, message):
    write_rig(tmp_path, WALL, [BEAMER])
    (tmp_path / "broken.py").write_text(
        "import freemovr\nclass Broken(freemovr.World):\n  def pose(self, *_):\n    1 / 0\n"
    )
    monkeypatch.chdir(tmp_path)
    with pytest.raises(FreemoVRError, match=message):
        render("rig.yaml", *arguments, "--out", "frame.png")
    assert not (tmp_path / "frame.png").exists()
