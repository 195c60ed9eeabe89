"""Real videos and drawn bodies, tuned and tracked as a user would, and scored independently."""

import json
import subprocess
import sys

import pytest

SLOW = pytest.mark.slow


@pytest.fixture
def tool(shared):
    def run(name, *arguments):
        command = [sys.executable, shared / "tools" / name, *map(str, arguments)]
        return json.loads(subprocess.check_output(command) or "null")

    return run


@pytest.mark.parametrize(
    ("name", "tuned", "id_changes"),
    [
        ("flies-resting", True, 1),
        ("flies-courting", False, 6),
        pytest.param("flies-resting", False, 1, marks=SLOW),
        pytest.param("flies-courting", True, 6, marks=SLOW),
        pytest.param("mouse-round-arena", True, 1, marks=SLOW),
        pytest.param("mouse-round-arena", False, 1, marks=SLOW),
    ],
)
def test_real_animals(name, tuned, id_changes, tool, shared, freemovr, tmp_path):
    clip = shared / "data/animals" / name
    tool("clipscore.py", "make", clip, tmp_path)
    if tuned:
        freemovr("tune", tmp_path / "movies", "--rig", tmp_path)
    freemovr("track", tmp_path / "movies", "--rig", tmp_path, "--out", tmp_path / "out.braid")
    score = tool("clipscore.py", "check", clip, tmp_path / "out.braid")
    assert score["found"] >= 0.97 and score["false_rows"] <= (0.02 if tuned else 0.1), score
    assert score["id_changes"] <= id_changes, score
    if name.startswith("flies"):
        assert score["head"] <= 0.08 and score["gaze_deg"] <= 6 and score["backwards"] <= 0.02, (
            score
        )


@SLOW
@pytest.mark.parametrize(
    ("species", "eye_mm", "eye_mm_p95", "gaze_deg"),
    [("mouse", 3, 8, 10), ("fish", 0.5, 1.5, 3), ("fly", 0.08, 0.2, 2)],
)
def test_drawn_bodies(species, eye_mm, eye_mm_p95, gaze_deg, tool, freemovr, tmp_path):
    tool("bodycheck.py", "make", species, tmp_path)
    freemovr("tune", tmp_path / "movies", "--rig", tmp_path)
    freemovr("track", tmp_path / "movies", "--rig", tmp_path, "--out", tmp_path / "out.braid")
    score = tool("bodycheck.py", "check", tmp_path, tmp_path / "out.braid")
    assert score["covered"] >= 0.99 and score["id_changes"] <= 2, score
    assert max(score["ghost_rows"], score["backwards"]) <= 0.01, score
    assert score["eye_mm"] <= eye_mm and score["eye_mm_p95"] <= eye_mm_p95, score
    assert score["gaze_deg"] <= gaze_deg, score
