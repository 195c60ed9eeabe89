"""Two whole rigs, each in a network namespace, joined by a bridge on the first."""

import json
import os
import signal
import socket
import time
from contextlib import closing
from http.client import HTTPConnection
from io import BytesIO

import numpy as np
import pytest

from freemovr import Partner, Pose, Recording
from freemovr.errors import SetupError
from freemovr.plan import Link
from freemovr.subjects import SubjectRecord
from freemovr.world_state import FrameRecord
from freemovr_rig import ros_install
from freemovr_rig.link_socket import LinkSocket
from support.hosts import add_bridge, add_host, ip
from support.live_cameras import RATE_HZ, fly_m
from support.live_rig import HERE, REFRESH_HZ, LiveRig, stop, wait_until
from support.ros import own_network

pytestmark = pytest.mark.ros

LINKS = ["--link", "a=10.77.0.1:7400", "--link", "b=10.77.0.2:7400"]
SKEW_S = 2.0


@pytest.fixture
def rigs(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
    with own_network() as permitted, LiveRig(tmp_path / "a") as a, LiveRig(tmp_path / "b") as b:
        if not permitted:
            pytest.skip("making network namespaces is not permitted here")
        add_bridge("10.77.0.1")
        a.via, b.via = (), add_host(b, "east", "10.77.0.2")
        yield a, b


def start(rig, name, *options, **how):
    command = ["-m", "freemovr_cli", "run", rig.rig, "--experiment", HERE / "linked_plugins.py"]
    command += ["--headless", "--dashboard", "off", "--out", rig.out, *LINKS, "--as", name]
    rig.process = rig.start(*command, *options, via=rig.via, **how)


def start_both(a, b, on_a=(), on_b=()):
    """Returns their cameras."""
    start(a, "a", *on_a)
    start(b, "b", *on_b, FREEMOVR_CLOCK_SKEW_S=str(SKEW_S))
    cameras = []
    for rig, skew_s in ((a, 0), (b, SKEW_S)):
        wait_until(lambda rig=rig: "ROS_MASTER_URI=" in rig.screen.read_text())
        rig.uri = rig.screen.read_text().partition("ROS_MASTER_URI=")[2].split()[0]
        cameras.append(rig.film("a", "b", "c", skew_s=skew_s, via=rig.via))
    return cameras


def shared_trial(a, b, after_s):
    """Waits for a trial in which both have drawn the other's animal, and returns its number."""

    def shown(rig, skew_s):
        starts, partners = rig.table("trial_starts"), rig.table("partners_shown")
        if not len(starts) or (last := starts.iloc[-1]).start_s < after_s + skew_s:
            return None
        drawn = (partners.target_s > last.start_s).sum()
        return (int(last.trial), last.condition) if drawn > 10 else None

    return wait_until(lambda: (own := shown(a, 0)) == shown(b, SKEW_S) and own)[0]


@pytest.mark.parametrize("restarts", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_cutting_the_link_stops_neither_rig(rigs, restarts):
    a, b = rigs
    start_both(a, b)
    first = shared_trial(a, b, 0)
    pids = [sorted(rig.pids("__name:=")) for rig in rigs]

    ip("link set east nomaster")
    cut_s = time.time()
    wait_until(lambda: all("is silent" in rig.events() for rig in rigs))
    time.sleep(1.5)
    joined_s = time.time()
    ip("link set east master lab")
    assert shared_trial(a, b, joined_s) > first
    assert [sorted(rig.pids("__name:=")) for rig in rigs] == pids

    for rig, other, skew_s in ((a, b, 0), (b, a, SKEW_S)):
        for name, times_s in rig.times_s(cut_s + skew_s).items():
            rate_hz = RATE_HZ if name == "tracker" else REFRESH_HZ
            during = sum(time_s < joined_s + skew_s for time_s in times_s)
            assert during > 0.25 * rate_hz * (joined_s - cut_s), name
        trials = rig.table("trials")
        assert not trials.counted.any() and len(rig.table("disturbances"))
        assert not trials.start_s.between(cut_s + skew_s + 0.5, joined_s + skew_s).any()
        assert rig.table("linked_recordings").recording[0].endswith(f":{other.out}")
        timing = rig.table("link_timing")
        wrong_s = (timing.offset_s - (2 * skew_s - SKEW_S)).abs()
        assert (wrong_s <= timing.uncertainty_s + 1e-5).all()
        shown = rig.table("partners_shown")
        true_m = fly_m(shown.target_s.to_numpy() - skew_s)
        assert np.median(np.linalg.norm(shown[["x", "y", "z"]] - true_m, axis=1)) < 0.05
    assert len({Recording(rig.out).manifest["plan"]["seed"] for rig in rigs}) == 1

    for rig, node in [(a, "experiment"), (b, "experiment"), (b, "link")] * restarts:
        os.kill(rig.node(node), signal.SIGKILL)
        shared_trial(a, b, time.time())


@pytest.mark.slow
def test_rigs_with_their_own_subjects_resume_with_the_drawn_seed(rigs):
    a, b = rigs
    records = [SubjectRecord.start(rig.folder / f"fish-{rig.folder.name}", {}) for rig in rigs]
    on_a, on_b = (["--subject", record.folder] for record in records)
    numbers = []
    for again in ([], ["--resume"]):
        began_s = time.time()
        cameras = start_both(a, b, [*on_a, *again, "--dashboard", "8077"], [*on_b, *again])
        numbers.append(shared_trial(a, b, began_s))
        wait_until(lambda: "data:image" in str(dashboard()["changed"].get("view")))
        for rig, camera in zip(rigs, cameras, strict=True):
            rig.process.send_signal(signal.SIGINT)
            assert rig.process.wait(60) == 0
            stop(camera)
            rig.screen.unlink()
    assert numbers[1] > numbers[0]
    plans = [Recording(rig.out).manifest["plan"] for rig in rigs]
    assert plans[0]["seed"] == plans[1]["seed"] != 0
    assert [plan["subject"]["id"] for plan in plans] == ["fish-a", "fish-b"]
    for rig, record in zip(rigs, records, strict=True):
        assert [day["recording"] for day in record.days()] == [str(rig.out)] * 2


@pytest.mark.slow
def test_both_end_by_themselves_when_the_schedule_is_finished(rigs):
    brief = ["--set", "trial_s=0.5", "--set", "repeats=1"]
    start_both(*rigs, brief, brief)
    assert [rig.process.wait(90) for rig in rigs] == [0, 0]
    for rig in rigs:
        assert set(rig.table("trials").query("counted").condition) == {"x", "y"}


def dashboard():
    connection = HTTPConnection("127.0.0.1", 8077, timeout=30)
    with closing(connection):
        connection.request("GET", "/state?live=true")
        return json.load(connection.getresponse())


def test_rigs_with_other_settings_refuse_each_other_before_they_record(rigs):
    a, b = rigs
    start(a, "a")
    start(b, "b", "--set", "rest_s=1")
    for rig in rigs:
        assert rig.process.wait(60) == 1 and not rig.out.exists()
        assert "Give all the same --set" in " ".join(rig.screen.read_text().split())


def test_only_the_named_rigs_are_heard():
    with own_network() as permitted:
        if not permitted:
            pytest.skip("making network namespaces is not permitted here")
        link = Link(name="a", rigs={"a": "127.0.0.1:7400", "b": "127.0.0.1:7401"})
        with closing(LinkSocket(link)) as port:
            for source, heard in ((7402, None), (7401, ("b", b"hello"))):
                with socket.socket(type=socket.SOCK_DGRAM) as sender:
                    sender.bind(("127.0.0.1", source))
                    sender.sendto(b"hello", ("127.0.0.1", 7400))
                assert port.receive() == heard
            with pytest.raises(SetupError, match="a free port"):
                LinkSocket(link)


def test_a_frame_keeps_its_partners_on_the_way_to_the_dashboard():
    ros_install.activate()
    from freemovr_rig import messages

    partner = Partner("b", Pose.from_heading((0.1, 0.2, 0.3), 1), (4, 5, 6), "live", 7.0, -0.5)
    times_s = (1.0, 1.1, 1.2, 1.3, 1.4)
    frame = FrameRecord(
        "left", 1, "world", 2, 3, 4, *times_s, "wall", False, Pose(), 0, 0, (partner,)
    )
    messages.partners_message(frame).serialize(sent := BytesIO())
    received = messages.msg.FrameWithPartners().deserialize(sent.getvalue())
    assert messages.read_frame_with_partners(received) == frame
