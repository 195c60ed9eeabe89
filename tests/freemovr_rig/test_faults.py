"""One rig runs through all these tests, on the wall clock, and each does it some harm."""

import json
import os
import signal
import time
from pathlib import Path

import numpy as np
import pytest

from freemovr import Recording
from freemovr_rig.master import master_proxy
from support.live_cameras import RATE_HZ, fly_m
from support.live_rig import REFRESH_HZ, LiveRig, wait_until
from support.ros import own_network

pytestmark = pytest.mark.ros

BACK_WITHIN_S = 5.0
NODES = ["tracker", "display_left", "experiment", "recorder"]
PLUGINS = Path(__file__).parents[1] / "support" / "live_plugins.py"
HANGING_LINE = PLUGINS.read_text().splitlines().index("        time.sleep(3600)") + 1


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    supervision = {"nodes": {"display_right": {"cpus": [min(os.sched_getaffinity(0))]}}}
    folder = tmp_path_factory.mktemp("night")
    with own_network(), LiveRig(folder, supervision=supervision) as rig:
        rig.run("--dashboard", "off")
        rig.drivers = [rig.film("a", "b"), rig.film("c")]
        rig.wait_for_trial()
        yield rig


def assert_kept_going(rig, since_s, but=()):
    """At three quarters of their rate or more, which leaves room for a busy computer."""
    for name, times_s in rig.times_s(since_s).items():
        if name not in but:
            rate_hz = RATE_HZ if name == "tracker" else REFRESH_HZ
            assert np.diff([since_s, *times_s]).max() < 0.7, name
            assert len(times_s) > 0.75 * rate_hz * (times_s[-1] - since_s), name


def assert_came_back(rig, name, harmed_s, within_s=BACK_WITHIN_S):
    wait_until(
        lambda: f"Node {name} " in rig.events(harmed_s) and "restarted" in rig.events(harmed_s)
    )
    events = rig.table("events").query("time_s > @harmed_s and source == @name")
    back_s = events.time_s[events.message.str.contains("restarted")].min()
    rig.wait_for_trial(back_s)
    if times_s := rig.times_s(back_s).get(name):
        back_s = times_s[0]
    print(f"{name} was back in {back_s - harmed_s:.2f} s")
    assert back_s - harmed_s < within_s
    marks = rig.table("disturbances")
    assert any(
        (marks.start_s < harmed_s + 0.1)
        & (marks.end_s > harmed_s)
        & marks.reason.str.contains(name)
    )
    # What a recorder held when it died is lost. All that came while it was away is kept.
    assert_kept_going(rig, harmed_s + 0.1, but=[name])


def test_a_node_is_pinned_as_the_rig_file_asks(night):
    assert len(os.sched_getaffinity(night.node("display_right"))) == 1
    assert os.sched_getaffinity(night.node("display_left")) == os.sched_getaffinity(0)


@pytest.mark.parametrize("name", NODES)
def test_a_killed_node_comes_back(night, name):
    pid, harmed_s = night.node(name), time.time()
    os.kill(pid, signal.SIGKILL)
    assert_came_back(night, name, harmed_s)
    assert f"{name} was ended by SIGKILL, and was restarted" in night.events(harmed_s)


@pytest.mark.parametrize(
    "name",
    [
        "display_left",
        *(pytest.param(n, marks=pytest.mark.slow) for n in NODES if n != "display_left"),
    ],
)
def test_a_frozen_node_is_replaced(night, name):
    pid, harmed_s = night.node(name), time.time()
    os.kill(pid, signal.SIGSTOP)
    assert_came_back(night, name, harmed_s)


@pytest.mark.parametrize(
    "number", [signal.SIGKILL, pytest.param(signal.SIGSTOP, marks=pytest.mark.slow)]
)
def test_a_node_comes_back_though_its_keeper_suffers_too(night, number):
    pids, harmed_s = night.pids("__name:=tracker "), time.time()
    for pid in reversed(pids):
        os.kill(pid, number)
    assert_came_back(night, "tracker", harmed_s, within_s=15)


def test_a_node_that_is_told_to_stop_comes_back_on_the_wall_clock_of_its_run(night):
    master = master_proxy(night.uri)
    master.setParam("/test", "/use_sim_time", True)
    pid, harmed_s = night.node("display_right"), time.time()
    os.kill(pid, signal.SIGTERM)
    assert_came_back(night, "display_right", harmed_s)
    master.deleteParam("/test", "/use_sim_time")
    assert "display_right was told to stop, and was restarted" in night.events(harmed_s)


def test_a_second_rig_may_not_take_the_same_names(night, freemovr, tmp_path):
    chosen = ["--experiment", "virtual_post", "--out", tmp_path / "out", "--master", night.uri]
    assert "--namespace" in freemovr("run", night.rig, *chosen, fails=True).stderr


def test_a_camera_that_stops_is_named_and_rejoins(night):
    harmed_s = time.time()
    night.drivers[1].kill()
    wait_until(lambda: "Camera 'c' is silent" in night.events(harmed_s))
    night.wait_for_trial(harmed_s)
    night.drivers[1] = night.film("c")
    wait_until(lambda: "Camera 'c' is back" in night.events(harmed_s))
    assert_kept_going(night, harmed_s)


def test_nan_poses_and_malformed_messages_are_refused(night):
    harmed_s = time.time()
    night.ask("rubbish")
    night.wait_for_trial()
    assert "not a finite number" in night.events(harmed_s)
    assert "on world_state was ignored" in night.events(harmed_s)
    frames = night.table("frames").query("swap_s > @harmed_s")
    assert np.isfinite(frames[["x", "y", "z"]]).all(axis=None) and frames.state.max() < 10**9
    assert_kept_going(night, harmed_s)


@pytest.mark.parametrize(
    ("fault", "told"),
    [
        ("experiment-raises", "ZeroDivisionError: on purpose"),
        ("experiment-hangs", "time.sleep(3600)"),
        ("world-raises", "World shade failed"),
        ("world-hangs", f"live_plugins.py, line {HANGING_LINE}: TimeoutError"),
    ],
)
def test_a_plugin_that_raises_or_hangs_is_shown_with_its_line(night, fault, told):
    harmed_s = time.time()
    time.sleep(0.3)  # a failure has the time at which its step began
    (night.folder / fault).touch()
    wait_until(lambda: told in night.events(harmed_s))
    night.wait_for_trial()
    assert "restarted" not in night.events(harmed_s)
    if fault.startswith("experiment"):
        assert "error" in set(night.table("trials").query("end_s > @harmed_s").reason)
    failed = night.table("frames").query("swap_s > @harmed_s and status == 'error'")
    assert len(failed) or fault.startswith("experiment")
    assert_kept_going(night, harmed_s, but=[f"display_{name}" for name in failed.display])


def test_a_plugin_that_cannot_be_interrupted_costs_a_restart(night):
    (night.folder / "experiment-hangs-for-good").touch()
    wait_until(lambda: not (night.folder / "experiment-hangs-for-good").exists())
    assert_came_back(night, "experiment", time.time())


def test_the_operator_pauses_moves_on_and_notes(night):
    began_s, note = time.time(), '=1+1, <b>"é"</b>'
    commands = ["pause", "next:c", "next:z", "halt", f"note:{note}", "start"]
    paused, chosen, unknown, misspelt, _, started = night.ask("control", *commands)
    assert paused["status"]["phase"] == "paused" and started["status"]["phase"] != "paused"
    assert chosen["status"]["condition"] == "c"
    assert not unknown["done"] and "no condition 'z'" in unknown["message"]
    assert not misspelt["done"] and "pause" in misspelt["message"]
    night.wait_for_trial()
    assert note in night.events(began_s).splitlines()


def test_a_new_master_takes_over_and_nothing_stops(night):
    before, harmed_s = {name: night.node(name) for name in NODES}, time.time()
    [master] = night.pids("rosmaster_main")
    os.kill(master, signal.SIGKILL)
    wait_until(lambda: set(night.pids("rosmaster_main")) - {master})
    # A newcomer finds the nodes only if they have registered again.
    wait_until(lambda: {f"/{name}" for name in NODES} <= set(night.ask("health")), 15)
    assert time.time() - harmed_s < 15
    health = night.ask("health")
    assert {name: int(health[f"/{name}"]["pid"]) for name in NODES} == before
    assert_kept_going(night, harmed_s)
    harmed_s = time.time()
    os.kill(before["experiment"], signal.SIGKILL)
    assert_came_back(night, "experiment", harmed_s)


def test_after_killing_everything_the_recording_reports_and_the_run_resumes(night, freemovr):
    killed_s = time.time()
    night.kill_everything()
    night.process.wait()
    for name, times_s in night.times_s(0).items():
        assert times_s[-1] > killed_s - 1, name
    assert not Recording(night.out).manifest["complete"]
    assert json.loads(freemovr("report", night.out, "--json").stdout)["report"]

    night.run("--resume", "--dashboard", "off")
    night.film("a", "b", "c")
    night.wait_for_trial()
    night.process.send_signal(signal.SIGINT)
    assert night.process.wait(30) == 0
    assert Recording(night.out).manifest["complete"]


def test_through_it_all_numbers_rose_and_the_tracks_were_true(night):
    timing, trials = night.table("tracker_timing"), night.table("trials")
    assert (timing.frame.diff()[1:] > 0).all()
    elapsed = (timing.exposure_s - timing.exposure_s[0]) * RATE_HZ
    assert np.abs(timing.frame - timing.frame[0] - elapsed).max() < 0.01
    assert (night.table("world_states").number.diff()[1:] > 0).all()
    assert trials.trial.is_unique and not trials.counted[trials.reason == "interrupted"].any()
    counted = trials[trials.counted].condition.value_counts()
    assert len(counted) == 3 and counted.max() - counted.min() <= 4

    tracks = night.table("kalman_estimates")
    assert tracks.groupby("obj_id").timestamp.apply(lambda t: t.diff().max()).max() < 2
    error_m = np.linalg.norm(tracks[["x", "y", "z"]] - fly_m(tracks.timestamp.to_numpy()), axis=1)
    assert np.median(error_m) < 0.001
