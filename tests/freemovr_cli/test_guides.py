"""Follows the guides word for word, in a folder outside the checkout."""

import os
import re
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest

from freemovr import Recording, load_rig
from support.manual import page


def as_script(text):
    """A block with a title is a file to save, and an `sh` block is typed."""
    lines = ["set -ex"]
    for info, body in re.findall(r"(?ms)^```([^\n]+)\n(.*?)^```$", text):
        if title := re.search(r'title="(.+)"', info):
            lines.append(f"cat > {title[1]} <<'END_OF_FILE'\n{body}END_OF_FILE")
        elif info == "sh":
            lines.append(body)
    return "\n".join(lines)


def follow(guide, tmp_path):
    packages = str(tmp_path / "packages")
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        # pip installs beside this test, and offline. It reads "0" as "do not isolate".
        "PIP_TARGET": packages,
        "PIP_NO_INDEX": "1",
        "PIP_NO_BUILD_ISOLATION": "0",
        "PYTHONPATH": packages,
    }
    result = subprocess.run(
        ["bash", "-c", as_script(page(f"guides/{guide}.md"))],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def film_a_mouse(path):
    """It runs anticlockwise round a circle of 60 px, once in 4 s. A pixel is 3.59 mm."""
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 30, (320, 240), False)
    body = np.array([13, 4 + 4j, -8 + 5j, -12 + 2j, -12 - 2j, -8 - 5j, 4 - 4j])
    for frame in range(150):
        turn = np.exp(2j * np.pi * frame / 120)
        outline = np.conj((60 + 1j * body) * turn) + (159.5 + 119.5j)
        image = np.full((240, 320), 180, np.uint8)
        corners = np.rint(16 * np.column_stack([outline.real, outline.imag])).astype(np.int32)
        writer.write(cv2.fillConvexPoly(image, corners, (40,), cv2.LINE_AA, 4))
    writer.release()


@pytest.mark.ros
def test_your_own_video(tmp_path):
    film_a_mouse(tmp_path / "clip.mp4")
    follow("your-video", tmp_path)
    rows = Recording(tmp_path / "tracks.braid")["kalman_estimates"].query("frame > 20")
    expected_m = 60 * 1.15 / 320 * np.exp(2j * np.pi * rows.frame / 120)
    assert len(rows) > 120 and np.abs(rows.x + 1j * rows.y - expected_m).max() < 0.01
    live = Recording(tmp_path / "live.braid")
    assert len(live["trials"]) and "world" in set(live["frames"].status)
    assert (tmp_path / "live.braid/replay/views.mp4").stat().st_size > 10_000


def test_choosing_hardware(tmp_path):
    follow("hardware", tmp_path)
    assert "weakest" in (tmp_path / "box-design.html").read_text().lower()
    assert len(load_rig(tmp_path / "placed/rig.yaml").camera_system) == 3


@pytest.mark.ros
def test_running_a_night(tmp_path):
    follow("night", tmp_path)
    assert len(Recording(tmp_path / "night.braid")["trials"])
    assert "CS" in (tmp_path / "night.braid/report.html").read_text()


def test_getting_the_figure(tmp_path):
    assert re.search(r"\b0\.\d+ +0\.\d+ +0\.\d+ +3\b", follow("figure", tmp_path).stdout)
    effects = pd.read_csv(tmp_path / "paper/effects.csv").query("measure == 'speed_m_per_s'")
    assert effects.query("factor == 'group'").effect.median() == pytest.approx(0.1, abs=0.04)
    assert list(tmp_path.glob("paper/figures/*.pdf")) and (tmp_path / "control1.h5").is_file()


def test_writing_an_experiment(tmp_path):
    result = follow("experiment", tmp_path)
    assert re.search(r"(?m)^far +0\.\d+\nnear +0\.\d+$", result.stdout)
    assert "Does a fly come closer to a near pole" in result.stdout
    assert (tmp_path / "near_or_far/first.braid/report.html").is_file()

    by_path = Recording(tmp_path / "near_or_far/second.braid")["trials"]
    assert by_path[["condition", "replay_of"]].values.tolist()[:2] == [
        ["touching", -1],
        ["yoked", 0],
    ]
    installed = Recording(tmp_path / "third.braid")
    assert list(installed["trials"].condition) == ["far"]
    assert "pole" in set(installed["world_states"].world)
    assert set(installed["frames"].status) == {"idle", "world"}
