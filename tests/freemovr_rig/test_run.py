"""`freemovr run` and `demo --ros`, as a user starts them."""

import json
import os
import signal
import subprocess
import sys
import uuid
from pathlib import Path

import pandas as pd
import pytest

from freemovr import Recording
from freemovr.plan import Plan
from freemovr_sim import simulate
from support.live_rig import parent_of, wait_until
from support.rigs import changed_rig
from support.ros import own_network, processes_marked, stop

pytestmark = pytest.mark.ros


def frames_recorded(out):
    return (out / "frames.csv.gz").exists() and len(Recording(out)["frames"]) > 20


@pytest.fixture
def mark(monkeypatch):
    """Every process that the test starts carries it, and none may outlive the test."""
    text = uuid.uuid4().hex
    monkeypatch.setenv("FREEMOVR_TEST_MARK", text)
    with own_network():
        yield text
    assert processes_marked(text) == {}


WITH_A_VALVE = """
import subprocess, sys
from freemovr_plugins.experiments import VirtualPost

VALVE = '''
import pathlib, sys, time
try:
    pathlib.Path(sys.argv[1]).write_text("open")
    time.sleep(300)
finally:
    pathlib.Path(sys.argv[1]).write_text("shut")
'''

if "__name:=experiment" in sys.argv:
    subprocess.Popen([sys.executable, "-c", VALVE, {valve!r}])

class WithAValve(VirtualPost):
    pass
"""


def start(tmp_path, experiment="virtual_post"):
    """A simulated rig that would run for ever."""
    out = tmp_path / "$(arg x) deg(9) é.braid"
    rig = changed_rig(tmp_path / "rig", keep_displays=1)
    options = ["--experiment", experiment, "--animal", "wanderer", "--seed=0", "--out", out]
    command = [sys.executable, "-m", "freemovr_cli", "run", rig, *options]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True), out


@pytest.fixture
def running(mark, tmp_path, request):
    """With the parameter "valve", its experiment starts a program that must tidy up."""
    experiment = "virtual_post"
    if getattr(request, "param", None):
        experiment = tmp_path / "with_a_valve.py"
        experiment.write_text(WITH_A_VALVE.format(valve=str(tmp_path / "valve")))
    process, out = start(tmp_path, experiment)
    try:
        wait_until(lambda: process.poll() is not None or frames_recorded(out))
        assert process.poll() is None, process.stderr.read()
        yield process, out
    finally:
        stop(process)


def test_the_demo_over_ros_tracks_as_in_one_process(freemovr, mark, tmp_path):
    options = ["--seconds", 1.5, "--seed", 2, "--json", "--out", tmp_path / "ros"]
    summary = json.loads(freemovr("demo", "--ros", *options).stdout)
    over_ros = Recording(tmp_path / "ros")
    simulate(Plan(**over_ros.manifest["plan"]), tmp_path / "direct")
    direct = Recording(tmp_path / "direct")
    assert summary["tracking_rms_mm"] < 1 and Path(summary["report"]).is_file()
    assert over_ros.manifest["complete"]
    for table in ("truth", "kalman_estimates", "shapes", "heads"):
        # ROS keeps a time as seconds and nanoseconds, which can change its last bit.
        pd.testing.assert_frame_equal(over_ros[table], direct[table], rtol=0, atol=1e-15)
    assert sorted(over_ros["trials"].condition[:2]) == ["none", "post"]
    shown = over_ros["frames"].query("status == 'world'").groupby("display").size()
    assert len(shown) == 3 and shown.min() > 150


@pytest.mark.parametrize("running", ["valve"], indirect=True)
def test_ctrl_c_closes_the_recording_and_only_loopback_was_open(running, mark, tmp_path):
    (process, out), valve = running, tmp_path / "valve"
    wait_until(lambda: valve.exists() and valve.read_text() == "open")
    sockets = [
        line.split() for line in Path(f"/proc/{process.pid}/net/tcp").read_text().split("\n")
    ]
    ours = {
        link.readlink().name
        for pid in processes_marked(os.environ["FREEMOVR_TEST_MARK"])
        for link in Path(f"/proc/{pid}/fd").iterdir()
        if link.exists()
    }
    listening = [s[1] for s in sockets[1:] if s and s[3] == "0A" and f"socket:[{s[9]}]" in ours]
    assert len(listening) > 5 and {address.split(":")[0] for address in listening} == {"0100007F"}
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 0, process.stderr.read()
    assert Recording(out).manifest["complete"]
    wait_until(lambda: not processes_marked(mark), 30)
    assert valve.read_text() == "shut"


def test_a_command_that_is_killed_as_its_nodes_start_leaves_none(mark, tmp_path):
    process, _ = start(tmp_path)
    try:
        wait_until(lambda: any("__name:=" in line for line in processes_marked(mark).values()))
    finally:
        process.kill()
    wait_until(lambda: not processes_marked(mark), 30)


def test_a_simulated_rig_outlives_its_nodes_but_not_its_command(running, mark):
    process, out = running
    for name in ("cameras", "simulator"):
        pids = [p for p, command in processes_marked(mark).items() if f"__name:={name} " in command]
        os.kill(next(pid for pid in pids if parent_of(pid) in pids), signal.SIGKILL)
        wait_until(lambda name=name: name in set(Recording(out)["events"].source))
        enough = len(Recording(out)["kalman_estimates"]) + 30
        wait_until(lambda enough=enough: len(Recording(out)["kalman_estimates"]) > enough)
    assert Recording(out)["tracker_timing"].frame.is_monotonic_increasing
    frozen = [p for p, command in processes_marked(mark).items() if "__name:=tracker " in command]
    for pid in frozen:  # the node and its keeper
        os.kill(pid, signal.SIGSTOP)
    process.kill()
    wait_until(lambda: not processes_marked(mark), 30)
    assert len(Recording(out)["kalman_estimates"]) > 0


def test_a_run_with_a_bag_prints_nothing_of_rosbags_own(mark, freemovr, tmp_path):
    rig, out = changed_rig(tmp_path / "rig", keep_displays=1), tmp_path / "run.braid"
    options = "--experiment virtual_post --animal wanderer --seconds 0.3 --bag --dashboard off"
    said = freemovr("run", rig, *options.split(), "--out", out)
    assert not any(word in said.stdout + said.stderr for word in ("SyntaxWarning", "LZ4"))
    assert "topics.bag" in Recording(out).contents and not Recording(out).damage()


def test_flydras_packets_tf_and_poses_are_published_from_a_launch_file(graph, tmp_path):
    out = tmp_path / "run.braid"
    rig = changed_rig(tmp_path / "rig", keep_displays=1, flydra_calibration_topic="path")
    options = "--animal wanderer --seconds 1 --bag --dashboard off"
    launch = graph.launch(
        "rig.launch", rig=rig, experiment="virtual_post", out=out, options=options
    )
    topics = ["flydra_mainbrain/super_packets", "flydra_mainbrain/calibration", "tf", "poses"]
    with graph.listening(dict.fromkeys(topics, 1)) as heard:
        launch.wait(120)

    [path] = heard["flydra_mainbrain/calibration"]
    assert Path(path.data).read_text().lstrip().startswith("<multi_camera_reconstructor")
    estimates = Recording(out)["kalman_estimates"].set_index("frame")
    [packet] = heard["flydra_mainbrain/super_packets"][-1].packets
    last = estimates.loc[packet.framenumber]
    [animal], [frame], [pose] = packet.objects, heard["tf"][-1].transforms, heard["poses"][-1].poses
    assert packet.framenumber == 99 and packet.acquire_stamp.to_sec() == pytest.approx(0.99)
    assert (animal.obj_id, animal.velocity.y) == (last.obj_id, last.yvel)
    assert animal.posvel_covariance_diagonal == pytest.approx(
        last[["P00", "P11", "P22", "P33", "P44", "P55"]].tolist()
    )
    assert (frame.header.frame_id, frame.child_frame_id) == ("arena", f"animal_{animal.obj_id}")
    for point in (animal.position, frame.transform.translation, pose.position):
        assert (point.x, point.y, point.z) == (last.x, last.y, last.z)
    turned = Recording(out)["orientations"].iloc[-1]
    for turn in (frame.transform.rotation, pose.orientation):
        assert [turn.x, turn.y, turn.z, turn.w] == turned[["qx", "qy", "qz", "qw"]].tolist()

    import rosbag

    with rosbag.Bag(str(out / "topics.bag")) as bag:
        assert bag.get_message_count("/detections") == 6 * 100
        assert bag.get_message_count("/detections_with_shapes") == 6 * 100
        assert bag.get_message_count("/tracks") == 100
        assert bag.get_message_count("/tracks_with_heads") == 100
