"""Whatever steers a display is recorded, and the world is drawn from the eyes that it gives."""

import socket
import time
from contextlib import closing, contextmanager

import numpy as np
import pandas as pd
import pytest

from freemovr import Recording
from freemovr.observations import HeadSource
from freemovr_analysis import Study
from support.live_rig import HERE, LiveRig, wait_until
from support.manual import blocks, page
from support.pose_sender import NECK_M, place_m
from support.ros import own_network, stop

pytestmark = pytest.mark.ros
XYZ = ["x", "y", "z"]
OFFSET = {"offset_m": [NECK_M, 0, 0]}
MOCAP = {"units": "mm", "up": "y"}


@contextmanager
def running(folder, eye=(), **rig):
    with own_network(), LiveRig(folder, eye={"max_prediction_s": 0.2, **dict(eye)}, **rig) as live:
        live.run("--dashboard", "off")
        yield live
        stop(live.process)


def send(live, *how):
    return live.ros(HERE / "pose_sender.py", *how)


def assert_drawn_from_the_eyes_and_recorded(out):
    recording = Recording(out)
    frames = recording["frames"].query("status == 'world' and track_frame >= 0")
    errors_m = np.linalg.norm(frames[XYZ] - place_m(frames.target_s, NECK_M), axis=1)
    assert len(frames) > 20 and np.quantile(errors_m, 0.8) < 0.004
    for table in ("kalman_estimates", "orientations", "tracker_timing"):
        saved = recording[table].frame
        assert saved.is_unique and set(frames.track_frame) <= set(saved)
    rows = recording["kalman_estimates"]
    assert np.median(np.linalg.norm(rows[XYZ] - place_m(rows.timestamp), axis=1)) < 0.001
    with Study(out) as study:
        fidelity = pd.concat(study.fidelity()).dropna(subset="error_m")
    # A frame that was late is 7.5 mm off by the time that it shows, and the report must say so.
    shown = fidelity[["display", "count", "error_m"]].merge(frames)
    true_m = np.linalg.norm(shown[XYZ] - place_m(shown.display_s, NECK_M), axis=1)
    assert len(shown) > 20 and (shown.error_m - true_m).abs().quantile(0.8) < 0.004
    return recording, fidelity


@pytest.mark.parametrize(
    ("how", "rig"),
    [
        ("tracks", {"eye": OFFSET}),
        ("heads", {"source": {"kind": "tracks"}}),
        ("flydra", {"eye": OFFSET, "source": {"kind": "flydra"}}),
    ],
)
def test_another_programs_tracks(tmp_path, how, rig):
    with running(tmp_path, **rig) as live:
        send(live, how)
        if "source" not in rig:  # the run waits for every camera's driver, which has nothing to say
            live.ros(HERE / "live_client.py", tmp_path / "none", "advertise_cameras", *"abc")
        live.wait_for_trial()
    recording, fidelity = assert_drawn_from_the_eyes_and_recorded(live.out)
    assert set(fidelity.from_head) == {how == "heads"} and recording["disturbances"].empty


def test_the_manuals_publisher(tmp_path):
    [code] = blocks(page("ros.md"), "python")
    (script := tmp_path / "mine.py").write_text(code)
    with running(tmp_path, OFFSET, source={"kind": "tracks"}) as live:
        mine = live.ros(script)
        live.wait_for_trial()
    assert mine.returncode == 0  # on Ctrl-C
    recording = Recording(live.out)
    frames = recording["frames"].query("status == 'world' and track_frame >= 0")
    errors_m = np.linalg.norm(frames[XYZ[:2]] - place_m(frames.target_s, NECK_M)[:, :2], axis=1)
    assert np.median(errors_m) < 0.004 and recording["disturbances"].empty
    assert recording["heads"].frame.tolist() == recording["kalman_estimates"].frame.tolist()
    assert not recording["events"].message.str.contains("my_tracker (?:says|gives|stamped)").any()


@pytest.mark.parametrize("kind", ["pose_stamped", "udp_json"])
def test_motion_capture(tmp_path, kind):
    with closing(socket.socket(type=socket.SOCK_DGRAM)) as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    where = {"port": port} if kind == "udp_json" else {"topics": ["mocap/mouse/pose"]}
    with running(tmp_path, OFFSET, source={"kind": kind, **where, **MOCAP}) as live:
        send(live, kind, port)
        live.wait_for_trial()
        wait_until(lambda: kind != "udp_json" or "not JSON" in live.events())
    recording, _ = assert_drawn_from_the_eyes_and_recorded(live.out)
    heads = recording["heads"].merge(recording["kalman_estimates"][["frame", "timestamp"]])
    assert set(heads.source) == {HeadSource.EXTERNAL} and set(heads.obj_id) == {1}
    assert np.median(np.linalg.norm(heads[XYZ] - place_m(heads.timestamp, NECK_M), axis=1)) < 0.001


def test_our_own_tracks_are_sent_and_saved_once_and_a_rival_spoils_the_trial(tmp_path):
    with running(tmp_path) as live:
        live.film("a", "b", "c")
        live.wait_for_trial()
        listeners = {"/tracks_with_heads": ["/display_left", "/display_right", "/experiment"]}
        wait_until(lambda: live.ask("listeners", "/tracker", "/tracks") == listeners)
        rival_s = time.time()
        send(live, "tracks")
        wait_until(lambda: "/tracker and /tracks_sender both published" in live.events())
    recording = Recording(live.out)
    rows, marks = recording["kalman_estimates"], recording["disturbances"]
    assert not rows.duplicated(["obj_id", "frame"]).any() and (rows.frame > 1e9).any()
    assert len(marks) and marks.start_s.min() > rival_s
