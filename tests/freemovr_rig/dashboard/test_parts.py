"""Figures and alerts from made-up diagnostics, and pictures from made-up frames."""

import base64
import io
import math
import time
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from freemovr import Pose, load_rig
from freemovr.errors import SetupError
from freemovr.world_state import FrameRecord, WorldSpec, WorldState
from freemovr_rig.dashboard.alerts import alerts, with_warnings
from freemovr_rig.dashboard.painter import Painter
from freemovr_rig.dashboard.shelf import Shelf
from freemovr_rig.dashboard.vitals import Vitals
from freemovr_rig.health import Peer
from support.live_rig import HERE
from support.rigs import WALL, Beamer, write_rig

RIG = load_rig("mousemaze")
WELL = {
    "tracker": {"cameras": 1, "camera_ms": 6, "tracker_ms": 1},
    "display_floor": {"showing": "world", "late": 0, "taken_ms": 12, "swapped_ms": 15},
    "recorder": {"room_s": 10**6, "lost_rows": 0},
}


def after_ten_seconds(events=(), **changes):
    """A value may be a function of the time."""
    vitals = Vitals(RIG, list(WELL))
    for second in range(11):
        peers = {}
        for name, usual in WELL.items():
            values = {"state": "ready", "frame": 100 * second, "frames": 60 * second, **usual}
            values |= changes.get(name, {})
            values = {key: v(second) if callable(v) else v for key, v in values.items()}
            heard_s = time.monotonic() - values.pop("silent_s", 0)
            message, computer = values.pop("trouble", values["state"]), values.pop("computer", "")
            texts = {key: str(value) for key, value in values.items()}
            peers[name] = Peer(0, message, computer, texts, second, heard_s)
        vitals.update(peers, second)
        warnings = with_warnings({}, events, ["a", "a'b"])
        found = alerts(vitals, events, warnings, 1000.0, simulated=False)
    return vitals, [f"{alert.level}: {alert.what} {alert.fix}".strip() for alert in found]


def test_a_sound_rig_has_no_alert_and_its_stages_add_up():
    vitals, found = after_ten_seconds()
    assert found == []
    (display,) = vitals.displays
    assert display.stages_ms == {"camera": 6, "tracker": 1, "wait": 5, "draw": 3, "display": 8}
    assert display.total_ms == 23


def test_another_programs_tracking_is_one_stage():
    relay = {"camera_ms": "", "tracker_ms": "", "cameras": "", "frame": None}
    vitals, found = after_ten_seconds(tracker=relay, display_floor={"arrived_ms": 9})
    assert found == []
    assert [vitals.displays[0].stages_ms[stage] for stage in ("tracker", "wait")] == [9, 3]


@pytest.mark.parametrize(
    ("node", "values", "what", "fix"),
    [
        ("tracker", {"silent_s": 5}, "error: Node tracker is silent", "restarts by itself"),
        ("display_floor", {"silent_s": 5, "computer": "b"}, "is silent", "Check computer b"),
        ("tracker", {"state": "waiting for /cam/raw"}, "waiting for /cam/raw", "Start what pub"),
        ("tracker", {"frame": 7}, "error: No camera is sending", "trigger"),
        ("tracker", {"cameras": 0}, "Only 0 of the 1 cameras", "cable"),
        ("display_floor", {"late": lambda s: 2 * s}, "late with 20 of 600", "cube_px"),
        ("display_floor", {"showing": "error"}, "error: The world has failed", "plugin"),
        ("display_floor", {"showing": "lost"}, "no fresh track", "Check the tracker"),
        ("display_floor", {"swapped_ms": 43}, "over the 50 ms", "eye.max_prediction_s"),
        ("display_floor", {"clock_uncertainty_ms": 3.5}, "known only to 4 ms", "chrony"),
        ("recorder", {"room_s": 1200}, "room for 20 more minutes", "Free space"),
        ("recorder", {"lost_rows": 12}, "12 rows could not be saved", "disk"),
        ("recorder", {"trouble": "It is full. Free some."}, "error: It is full", "Free some"),
    ],
)
def test_each_fault_gives_one_alert_with_its_fix(node, values, what, fix):
    (found,) = after_ten_seconds(**{node: values})[1]
    assert what in found
    assert fix in found


@pytest.mark.parametrize(
    "down",
    [
        {"state": lambda second: "ready" if second < 3 else "starting"},
        {"state": lambda second: "ready" if second < 3 else "stopped"},
        {
            "state": lambda second: ("ready", "ready", "stopped", "starting")[
                min(second, 2 + second % 2)
            ]
        },
        {"silent_s": 5},
        {"silent_s": lambda s: 5 * (s == 9), "state": lambda s: "ready" if s < 10 else "starting"},
    ],
    ids=["starting", "stopped", "failing again and again", "silent", "silent and then starting"],
)
def test_a_display_that_is_down_is_blamed_and_not_those_that_wait_for_it(down):
    cause = {"time_s": 999, "source": "display_floor", "level": "error", "message": "No monitor."}
    waiting = {"state": "waiting for /lab/progress, /lab/frames"}
    vitals, found = after_ten_seconds([cause], display_floor=down, tracker=waiting)
    assert len(found) == 2 and found[1] == "error: No monitor."
    assert found[0].startswith("error: Node display_floor is")
    assert "Display floor does not show the world" in found[0]
    assert vitals.displays[0].down


def test_only_what_follows_from_a_node_that_is_down_is_left_out():
    (found,) = after_ten_seconds(tracker={"silent_s": 5}, display_floor={"showing": "lost"})[1]
    assert "Node tracker is silent" in found
    (found,) = after_ten_seconds(tracker={"state": "waiting for /world_state"})[1]
    assert "rig file" not in found, "which does not name that topic"
    camera = {"state": "waiting for /cam/raw"}
    assert "/cam/raw" in after_ten_seconds(tracker=camera, recorder={"silent_s": 5})[1][1]


def test_what_is_brief_or_long_past_is_no_alert():
    brief = {"late": 500, "showing": lambda second: "lost" if second > 8 else "world"}
    restarted = {"frames": lambda s: s % 6 * 60, "late": lambda second: 500 * (second < 6)}
    for values in (brief, restarted):
        vitals, found = after_ten_seconds(display_floor=values)
        assert found == []
        assert sum(late for _, late in vitals.history) == 0


def test_recent_complaints_are_alerts_until_their_source_has_good_news():
    rows = [
        (100, "experiment", "error", "Too old."),
        (900, "experiment", "error", "Trial 3 failed.\nTraceback"),
        (950, "sync", "warning", "Stale."),
        (990, "master", "warning", "The master is away."),
        (991, "master", "info", "The master is back."),
        (992, "tracker", "warning", "Camera 'b' was moved."),
        (993, "floor", "warning", "Showing the safe background to animal 3: it is lost."),
    ]
    events = [dict(zip(("time_s", "source", "level", "message"), r, strict=True)) for r in rows]
    found = after_ten_seconds(events)[1]
    assert found == ["error: Trial 3 failed.", "warning: Camera 'b' was moved."]


def test_a_detectors_warnings_outlast_time_good_news_and_the_log():
    crowd, nudge = "Camera 'a', frame 63: A crowd.", 'Camera "a\'b", frame 70: A nudge.'
    rows = [
        (1, "cameras", "warning", crowd),
        (2, "cameras", "warning", "Camera 'a' is lost."),
        (3, "operator", "info", "Camera 'a', frame 5: a note."),
        (995, "cameras", "info", "Camera 'a' is open again."),
        (999, "cameras", "warning", nudge),
    ]
    events = [dict(zip(("time_s", "source", "level", "message"), r, strict=True)) for r in rows]
    (found,) = after_ten_seconds(events)[1]
    assert found.startswith(f"warning: {crowd} 1 more")
    known = with_warnings({}, events, ["a", "a'b"])
    assert with_warnings(known, events[-1:], ["a", "a'b"]) == {"a": [crowd], "a'b": [nudge]}


def test_a_page_gets_each_change_once_and_all_from_a_new_process():
    shelf = Shelf()
    shelf.put("a", 1)
    shelf.put("b", 2)
    shelf.add_tracks("first")
    cursor = shelf.since("")["cursor"]
    shelf.put("a", 1)
    shelf.put("b", 3)
    shelf.add_tracks("second")
    news = shelf.since(cursor)
    assert (news["changed"], news["tracks"]) == ({"b": 3}, ["second"])
    for foreign in (Shelf().since("")["cursor"], cursor + "9" * 5000, "²"):
        assert shelf.since(foreign)["changed"] == {"a": 1, "b": 3}


def frame_of(number, world, **parameters):
    eye = Pose.from_heading((0, 0, 0.5), 0.5)
    record = FrameRecord("wall", 0, "world", number, 1, 0, *[0.0] * 5, "wall", False, eye, 0, 0)
    return record, WorldState(number, WorldSpec(world, parameters), 0, 0, "wall")


def dark_share_across(picture):
    """Where the middle row is dark, from 0 at the left to 1."""
    image = Image.open(io.BytesIO(base64.b64decode(picture["image"].partition(",")[2])))
    row = np.asarray(image.convert("L"))[image.height // 2]
    return (np.flatnonzero(row < 100).mean() + 0.5) / image.width


def test_the_painter_draws_the_post_where_it_is_and_contains_a_bad_world(tmp_path):
    beamer = Beamer("wall", (2, 0, 0.5), (0, 0, 0.5), 600, (512, 384))
    write_rig(tmp_path, WALL, [beamer], [{"name": "wall", "photodiode": {"bits": 12}}])
    with closing(Painter(str(tmp_path), [HERE / "live_plugins.py"])) as painter:
        pictures = painter.paint([frame_of(0, "post", x_m=1.0, y_m=0.4, diameter_m=0.1)])
        assert pictures["trouble"] == ""
        column_px = beamer.pixel((0.5, 0.2, 0.5))[0]
        found = dark_share_across(pictures["display:wall"])
        assert found == pytest.approx((column_px + 0.5) / 512, abs=0.005)
        left_share = math.atan2(0.4, 1.0) / math.tau
        assert dark_share_across(pictures["view"]) == pytest.approx(0.5 - left_share, abs=0.004)
        assert pictures["view"]["heading_rad"] == pytest.approx(0.5)

        record, state = frame_of(1, "shade", folder=str(tmp_path))
        (tmp_path / "world-raises").touch()
        assert "live_plugins.py, line" in painter.paint([(record, state)])["trouble"]
        lost = painter.paint([(replace(record, status="lost"), None)])
        assert (lost["trouble"], lost["view"]["heading_rad"]) == ("", None)
        (tmp_path / "world-hangs-for-good").touch()
        with pytest.raises(SetupError, match="took over"):
            painter.paint([(record, state)], patience_s=0.3)
