"""`freemovr new rig --from-video`."""

from pathlib import Path

import cv2
import numpy as np
import pytest

from freemovr import InputError, Recording
from freemovr_cli.commands import new
from support.in_process import freemovr_here


@pytest.fixture(autouse=True)
def clip(tmp_path, monkeypatch):
    """It plays at 25 frames a second. A dark spot moves 2 px to the right in each."""
    monkeypatch.chdir(tmp_path)
    writer = cv2.VideoWriter("clip.mp4", cv2.VideoWriter.fourcc(*"mp4v"), 25, (160, 120), False)
    for frame in range(60):
        floor = np.full((120, 160), 180, np.uint8)
        writer.write(cv2.circle(floor, (20 + 2 * frame, 60), 3, (40,), -1))
    writer.release()


@pytest.mark.parametrize(
    ("filmed_hz", "options", "speed_m_per_s"),
    [(None, [], 0.05), (100, [], 0.2), (100, ["--frame-rate", 50], 0.1)],
)
def test_speeds_follow_the_rate_at_which_it_was_filmed(filmed_hz, options, speed_m_per_s):
    video = Path("clip.mp4")
    new.command("rig", "bench", from_video=video, width_m=0.16, species="fly", frame_rate=filmed_hz)
    freemovr_here("track", video, "--rig", "bench", "--out", "out.braid", *options)
    rows = Recording("out.braid")["kalman_estimates"].query("frame > 30")
    assert rows.xvel.median() == pytest.approx(speed_m_per_s, rel=0.05)


@pytest.mark.parametrize(
    ("mistake", "said"),
    [
        ({"width_m": 34}, "in metres"),
        ({"width_m": float("nan")}, "in metres"),
        ({"species": None}, "--species"),
        ({"from_video": Path("notes.mp4")}, "not a movie"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(mistake, said):
    Path("notes.mp4").write_text("two flies")
    given = {"from_video": Path("clip.mp4"), "width_m": 0.16, "species": "fly"}
    with pytest.raises(InputError, match=said):
        new.command("rig", "bench", **given | mistake)
    assert not Path("bench").exists()
