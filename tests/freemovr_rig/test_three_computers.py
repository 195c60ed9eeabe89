"""A rig on three hosts, each a network namespace, joined by a bridge on the first."""

import json
import shutil
import time
from urllib.request import urlopen

import numpy as np
import pytest

from freemovr import Recording
from freemovr.video.reader import SavedVideo
from support.dashboard import dashboard_url
from support.hosts import add_bridge, add_host, ip
from support.live_cameras import RATE_HZ, fly_m, image
from support.live_rig import REFRESH_HZ, LiveRig, wait_until
from support.ros import own_network

pytestmark = pytest.mark.ros

ADDRESSES = {"main": "10.77.0.1", "east": "10.77.0.2", "west": "10.77.0.3"}
SKEW_S = 0.006


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """East, whose clock is ahead, has two cameras and a display. West has the other display."""
    others = {name: {"address": ADDRESSES[name]} for name in ("east", "west")}
    folder = tmp_path_factory.mktemp("lab")
    layout = {
        "video": {"buffer_s": 0.5, "remote_folder": str(folder / "east")},
        "network": {"address": ADDRESSES["main"], "computers": others},
        "devices": {"a": {"computer": "east"}, "b": {"computer": "east"}},
        "computers": ("east", "west"),
    }
    with own_network() as permitted, LiveRig(folder, **layout) as rig:
        if not permitted:
            pytest.skip("making network namespaces is not permitted here")
        add_bridge(ADDRESSES["main"])
        rig.hosts = {name: add_host(rig, name, ADDRESSES[name]) for name in others}
        join = ["-m", "freemovr_cli", "join", rig.rig, "--headless", "--namespace", "room1"]
        rig.join = [*join, "--plugins", rig.plugins, "--computer"]
        rig.start(*rig.join, "east", via=rig.hosts["east"], FREEMOVR_CLOCK_SKEW_S=str(SKEW_S))
        rig.start(*rig.join, "west", via=rig.hosts["west"])
        rig.run("--namespace", "room1", "--experiment", "held", "--video", "trials")
        rig.film("c", address=ADDRESSES["main"], ROS_NAMESPACE="room1")
        east = {"address": ADDRESSES["east"], "via": rig.hosts["east"]}
        rig.film("a", "b", skew_s=SKEW_S, ROS_NAMESPACE="room1", **east)
        rig.wait_for_trial()
        yield rig


def test_the_wrong_clock_is_measured_shown_and_corrected(lab):
    health = lab.ask("health", address=ADDRESSES["main"])
    ahead_ms = {name: float(each.get("clock_ahead_ms", "nan")) for name, each in health.items()}
    assert ahead_ms["/room1/cameras_east"] == pytest.approx(6, abs=0.5)
    assert ahead_ms["/room1/display_left"] == pytest.approx(6, abs=0.5)
    assert ahead_ms["/room1/display_right"] == pytest.approx(0, abs=0.5)

    # The cameras fire on whole multiples of their period, and the fly covers 1.8 mm in 6 ms.
    tracks = lab.table("kalman_estimates")[10:]
    periods = tracks.timestamp.to_numpy() * RATE_HZ
    assert np.median(np.abs(periods - np.rint(periods))) / RATE_HZ < 0.0005
    error_m = np.linalg.norm(tracks[["x", "y", "z"]] - fly_m(tracks.timestamp.to_numpy()), axis=1)
    assert np.median(error_m) < 0.001


def test_another_computers_video_is_fetched_and_gets_the_trackers_frames(lab):
    wait_until(lambda: lab.table("video_files").camera.nunique() == 3)
    lab.wait_for_trial()
    (note,) = SavedVideo(Recording(lab.out)).notes
    (theirs,) = (lab.folder / "east").iterdir()
    assert f"rsync -a east:{theirs}/ {lab.out}/video/" in note
    shutil.copytree(theirs, lab.out / "video", dirs_exist_ok=True)
    video = SavedVideo(Recording(lab.out))
    frames_of_c = {round(each.exposure_s * RATE_HZ): each.frame for each in video.images("c")}
    shared = [each for each in video.images("a") if round(each.exposure_s * RATE_HZ) in frames_of_c]
    assert len(shared) > 10
    for frame, exposure_s, _, ((_, _, pixels),) in shared:
        assert frame == frames_of_c[tick := round(exposure_s * RATE_HZ)]
        assert np.array_equal(pixels, image("a", tick / RATE_HZ))


def test_another_computers_camera_is_enlarged_with_the_tracks_of_its_moment(lab):
    def tracked_picture():
        with urlopen(dashboard_url(lab) + "camera?name=a") as answer:
            picture = json.load(answer)["changed"].get("picture")
        return picture and picture["animals"] and picture

    picture = wait_until(tracked_picture)
    exposure_s = round(picture["exposure_s"] * RATE_HZ) / RATE_HZ
    assert abs(picture["exposure_s"] - exposure_s) < SKEW_S / 3
    darkness = 200.0 - image("a", exposure_s)
    fly_px = [(darkness * each).sum() / darkness.sum() for each in np.indices(darkness.shape)][::-1]
    (blob,), (animal,) = picture["blobs"], picture["animals"]
    assert blob["at"] == pytest.approx(fly_px, abs=0.3) and blob["outline"] == []
    assert animal["at"] == pytest.approx(fly_px, abs=0.5) and blob["animal"] == animal["id"]


@pytest.mark.parametrize(
    ("host", "cut_s"),
    [("west", 5), *(pytest.param(*c, marks=pytest.mark.slow) for c in [("east", 2), ("east", 40)])],
)
def test_a_computer_that_is_cut_off_rejoins_alone(lab, host, cut_s):
    pids = lab.pids("__name:=")
    # A display that is cut off between trials has no animal to lose, and nothing to warn of.
    (hold := lab.folder / "hold").touch()
    in_trial = f"status == 'world' and started_s > {time.time() + 1}"
    wait_until(lambda: lab.table("frames").query(in_trial).display.nunique() == 2)
    ip(f"link set {host} nomaster")  # unlike a link that is down, this tells nobody
    cut_at_s = time.time()
    hold.unlink()
    time.sleep(cut_s)
    ip(f"link set {host} master lab")
    joined_s = time.time()
    lab.wait_for_trial()
    assert time.time() - joined_s < 15 and sorted(lab.pids("__name:=")) == sorted(pids)

    # The lonely display kept drawing, and its log has caught up.
    for name, times_s in lab.times_s(cut_at_s).items():
        rate_hz = RATE_HZ if name == "tracker" else REFRESH_HZ
        assert sum(time_s < joined_s for time_s in times_s) > 0.75 * rate_hz * cut_s, name
    during = lab.table("frames").query(f"{cut_at_s + 1} < swap_s < {joined_s}")
    shown = set(during.display[during.status == "world"])
    assert shown == ({"left"} if host == "west" else set())
    if cut_s > 3:
        assert f"Check computer {host} and its cable" in lab.events(cut_at_s)
        assert f" on {host}: Showing the safe background" in lab.screen.read_text()
        warned = lab.table("events").query(f"{cut_at_s} < time_s < {joined_s}").message
        assert warned.str.startswith("Showing the safe background").any()
        marks = lab.table("disturbances").query(f"start_s < {cut_at_s} < end_s")
        assert f"display_{'right' if host == 'west' else 'left'} was silent" in set(marks.reason)


def test_a_computer_with_other_files_may_not_join(lab, tmp_path):
    edited = tmp_path / lab.plugins.name
    edited.write_text(lab.plugins.read_text().replace("0.9", "0.8"))
    command = [edited if word == lab.plugins else word for word in lab.join]
    assert lab.start(*command, "west", via=lab.hosts["west"]).wait(60) == 1
    assert "differ from the main computer's" in lab.screen.read_text()


def test_the_other_computers_stop_with_the_run_and_wait_for_the_next(lab):
    lab.ask("control", "stop", address=ADDRESSES["main"], ROS_NAMESPACE="room1")
    stopped_s = time.time()
    assert lab.process.wait(30) == 0, lab.screen.read_text()
    wait_until(lambda: not lab.pids("__name:="))
    assert len(lab.pids("freemovr_cli join")) == 2
    assert all(times_s[-1] > stopped_s - 1 for times_s in lab.times_s(0).values())
