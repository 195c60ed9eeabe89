"""Runs the commands of the guide to calibration, from images alone to a verified rig."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer
import yaml

from freemovr_cli.commands.calibrate import command
from support.grotto import write_grotto
from support.in_process import freemovr_here

ROOT = Path(__file__).parents[3]
GUIDE = (ROOT / "docs/guides/calibrate.md").read_text(encoding="utf-8")
SLOW = pytest.mark.slow


def commands_for(row):
    steps = re.search(rf"^\| `?{row}`? \|.*\| ([\d, ]+) \|$", GUIDE, re.M)[1].split(", ")
    for step in steps:
        section = re.search(rf"^## {step}\. .*?(?=^## |\Z)", GUIDE, re.M | re.S)[0]
        for block in re.findall(r"```sh\n(.*?)```", section, re.S):
            yield from map(shlex.split, block.splitlines())


def walk_through(folder, row, rig, seed):
    results = {}
    for program, *words in commands_for(row):
        if program == "cd":
            folder /= words[0]
            continue
        step, room = words[1], folder
        if step == "rehearse":
            words = [rig if word == "flycave" else word for word in words] + ["--seed", seed]
        elif step not in ("score", "rehearse-day"):  # a real step gets no sight of the truth
            (room / "truth").rename(room.parent / "hidden")
        if "--mesh" in words:  # nor of the screen's shape
            (mesh,) = room.glob("design/*.ply")
            mesh.write_text("")
        results[step] = json.loads(freemovr_here(*words, "--json", cwd=folder).stdout)
        if (room.parent / "hidden").exists():
            (room.parent / "hidden").rename(room / "truth")
    return folder, results


@pytest.mark.parametrize("row", ["flycave", "fishvr", "tank", "irregular"])
def test_the_commands_of_the_slow_walks_still_parse(row):
    steps = typer.main.get_command(command).commands
    lines = [words for words in commands_for(row) if words[0] == "freemovr"]
    for _, _, step, *words in lines:
        assert steps[step].make_context(step, words).params
    assert len(lines) >= 10


@pytest.mark.parametrize(
    ("row", "seed", "display"),
    [
        ("mousemaze", 0, None),
        pytest.param("fishvr", 5, "projector1", marks=SLOW),
        pytest.param("tank", 9, "floor", marks=SLOW),
        pytest.param("flycave", 6, "projector2", marks=SLOW),
        pytest.param("mousemaze", 7, "floor", marks=SLOW),
        pytest.param("irregular", 8, "east", marks=SLOW),
    ],
)
def test_the_guide_meets_its_targets(tmp_path, row, seed, display):
    rig = write_grotto(tmp_path / "design") if row == "irregular" else row
    room, results = walk_through(tmp_path, row, rig, seed)
    score, check = results["score"], results["verify"]
    print(row, score, check, sep="\n")
    assert score["tracking_mm"] < 0.5 and score["object_deg"] < 0.25 and score["dark_percent"] < 2
    assert row in ("fishvr", "tank", "mousemaze") or score["seam_percent"] < 2
    assert check["verdict"] == "pass" and not check["moved"] and not check["warnings"]
    mishaps = {"camera1": ["--turn", "camera1"], display: ["--shift", display]} if display else {}
    if display and row in ("fishvr", "tank"):
        mishaps["water"] = ["--lower-water-mm", 3]
    for day, (culprit, options) in enumerate(mishaps.items(), 2):
        freemovr_here(
            "calibrate", "rehearse-day", room, "--out", room / culprit, "--day", day, *options
        )
        found = freemovr_here(
            "calibrate", "verify", room, room / culprit, "--json", fails=True
        ).stdout
        print(json.loads(found)["moved"])
        assert list(json.loads(found)["moved"]) == [culprit]
    shutil.rmtree(room)


@SLOW
def test_a_tunnel_whose_three_screens_butt_and_whose_cameras_see_them_edge_on(tmp_path):
    design = yaml.safe_load((ROOT / "examples/wind_tunnel/rig.yaml").read_text())
    floor = [[-0.75, -0.15, 0], [0.75, -0.15, 0], [-0.75, 0.15, 0]]
    design["screen"].append(dict(zip(design["screen"][0], floor, strict=True)))
    beneath = {"position_m": [0, 0, -2], "aim_m": [0, 0, 0], "lens_shift": [0, 0]}
    design["displays"].append(
        {"name": "floor", "nominal": design["displays"][0]["nominal"] | beneath}
    )
    design["cameras"]["nominal"]["cam2"]["position_m"][1] = 0.165
    (file := tmp_path / "tunnel.yaml").write_text(yaml.safe_dump(design))
    _, results = walk_through(tmp_path, "flycave", file, 0)
    assert results["score"]["seam_percent"] is None and results["score"]["screen_percent"] < 3
    assert not results["verify"]["warnings"] and not results["projectors"]["warnings"]
