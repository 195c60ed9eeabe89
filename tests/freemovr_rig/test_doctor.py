import json
import os
import signal
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pytest

from display_server import Monitor
from flydra_tracker.cameras import Timing
from freemovr import Camera, disk, load_rig
from freemovr.rig.displays import DisplaySettings
from freemovr_rig.doctor import CHECKS, Finding, Patient, cameras, computer, examine, software
from freemovr_rig.doctor.graphics import judge_monitor
from support.cuda_stand_in import has_real_driver, standing_in

FLYCAVE = load_rig("flycave")


@pytest.fixture
def doctor(freemovr):
    def run(*arguments, fails=False, **variables):
        environment = os.environ | {key: str(value) for key, value in variables.items()}
        result = freemovr("doctor", *arguments, "--json", fails=fails, env=environment)
        answer = json.loads(result.stdout)
        assert answer["ok"] != fails
        return answer["findings"]

    return run


def said(findings, level):
    """The messages and fixes of one level."""
    rows = [each if isinstance(each, dict) else each._asdict() for each in findings]
    return "\n".join(f"{row['message']} {row['fix']}" for row in rows if row["level"] == level)


def with_cameras(mode="free", **device):
    devices = {name: {"serial": name, **device} for name in FLYCAVE.camera_system.names}
    return FLYCAVE.changed(cameras=FLYCAVE.cameras.changed(devices=devices, sync={"mode": mode}))


def system(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{text}\n")
    return folder


@pytest.mark.ros
def test_a_sound_computer_passes_every_check_and_is_left_as_it_was(doctor, tmp_path):
    found = doctor("mousemaze", "--out", tmp_path / "new/run", DISPLAY="")
    assert {each["check"] for each in found} == set(CHECKS)
    assert "A master runs" in said(found, "ok")
    assert "MB/s in all" in said(found, "ok")
    assert "freemovr latency" in said(found, "warning")
    assert not list(tmp_path.iterdir())


def test_a_broken_library_or_rig_is_named_and_the_rest_is_still_checked(doctor, tmp_path):
    (tmp_path / "libglfw.so.3").write_text("cut short")
    (tmp_path / "rig.yaml").write_text("format_version: 1\nnmae: x\n")
    checks = "--only", "opengl", "--only", "bandwidth"
    found = doctor(tmp_path, *checks, fails=True, LD_LIBRARY_PATH=tmp_path)
    assert [each["check"] for each in found] == ["rig", "opengl", "bandwidth"]
    for words in ("Did you mean 'name'?", "libglfw.so.3", "apt-get install", "libglfw3-dev"):
        assert words in said(found, "error")


def test_a_missing_opengl_driver_or_ros_names_its_install_line(doctor, tmp_path):
    (tmp_path / "lib/python3/dist-packages/rospy").mkdir(parents=True)
    absent = {"__EGL_VENDOR_LIBRARY_FILENAMES": tmp_path / "none", "CMAKE_PREFIX_PATH": tmp_path}
    found = doctor("--only", "opengl", "--only", "ros", fails=True, **absent)
    assert "apt-get install libegl-mesa0" in found[0]["fix"]
    assert "apt-get install python3-" in found[1]["message"]


def test_missing_python_packages_name_their_install_lines(monkeypatch):
    monkeypatch.setattr(software.metadata, "requires", lambda _: ["numpy>=2", "absent-one>=1"])
    monkeypatch.setitem(sys.modules, "pypylon", None)
    found = list(software.check_software(Patient()))
    assert said(found, "error").endswith("pip install absent-one")
    assert "pip install pypylon" in said(found, "note")


@pytest.mark.skipif(has_real_driver(), reason="the stand-in cannot load beside NVIDIA's driver")
def test_cuda_is_judged_by_the_driver_and_its_kernels_not_by_an_import():
    needing = FLYCAVE.changed(rendering=FLYCAVE.rendering.changed(backend="cuda"))

    def judged(rig=None):
        (finding,) = CHECKS["cuda"](Patient(rig))
        return f"{finding.level}: {finding.message}"

    with standing_in() as stand_in:
        assert judged(needing).startswith("ok")
        stand_in.tamper = lambda kernel, arguments: None
        assert judged().startswith("warning: CUDA failed its self-check")
        stand_in.set(init_status=803)
        assert judged().startswith("warning") and "error 803" in judged()
        stand_in.set(init_status=100)
        assert judged(FLYCAVE).startswith("note") and "finds no card" in judged()
        assert judged(needing).startswith("error")


def test_a_check_that_crashes_or_hangs_is_a_finding():
    def crashes(patient):
        yield Finding("ok", "So far.")
        os.kill(os.getpid(), signal.SIGKILL)

    with warnings.catch_warnings(action="ignore"):  # of forking with other tests' idle threads
        first, second = examine(crashes, Patient())
        (hung,) = examine(lambda _: time.sleep(60), Patient(), 0.1)
    assert (first.message, second.message) == ("So far.", "This check was ended by SIGKILL.")
    assert "hung" in hung.message


def test_monitors_must_exist_match_and_not_be_shared():
    found, taken = [Monitor("DP-1", 1920, 1080, 60), Monitor("DP-2", 1024, 768, 120)], {}

    def judged(name, monitor):
        settings = DisplaySettings(name=name, calibration=Path(), window={"monitor": monitor})
        return judge_monitor(settings, (1024, 768), found, taken)

    assert judged("a", "DP-2").level == "ok"
    assert "would cover a" in judged("b", "DP-2").message
    assert judged("c", None).fix == "xrandr --output DP-1 --mode 1024x768 --rate 120"
    assert "one of: DP-1, DP-2" in judged("d", "HDMI-1").fix


def test_only_the_rigs_own_cameras_are_opened_and_none_on_the_network(monkeypatch):
    pytest.importorskip("pypylon")
    monkeypatch.setenv("PYLON_CAMEMU", "1")
    monkeypatch.setattr(cameras, "FILM_S", 0.3)
    emulated = {"driver": "basler", "transport": "emulator"}
    devices = {
        "camera1": {**emulated, "serial": "0815-0000"},
        "camera2": {**emulated, "serial": "0815-0009"},
        "camera3": {"driver": "v4l2", "device": "/dev/no-such-video"},
    }
    sync = {"mode": "triggerbox", "port": "/dev/no-such-box"}
    rig = FLYCAVE.changed(cameras=FLYCAVE.cameras.changed(devices=devices, sync=sync))
    with warnings.catch_warnings(action="ignore"):
        found = list(examine(cameras.check_cameras, Patient(rig)))
    for words in ("camera1 gives 1024x1040 pixels", "0815-0009 is not", "no-such-video", "-box"):
        assert words in said(found, "error")
    assert "not checked: camera4, camera5, camera6" in said(found, "note")

    monkeypatch.setattr("flydra_tracker.cameras.group.open_camera", pytest.fail)
    found = list(cameras.check_cameras(Patient(with_cameras(driver="basler", transport="gige"))))
    assert said(found, "note").count("was not opened") == 6
    assert [each.level for each in cameras.check_cameras(Patient())] == ["note"]


@pytest.mark.parametrize(
    ("level", "rate_hz", "age_s", "words"),
    [
        (100, 100, 0.005, "gives 8x6 pixels, 100 times a second"),
        (100, 50, 0.005, "gives 50 images a second, not 100"),
        (100, 100, -0.5, "stamps are -500 ms old"),
        (2, 100, 0.005, "only black"),
        (None, 100, 0.005, "20 damaged images"),
    ],
)
def test_a_cameras_images_are_judged(level, rate_hz, age_s, words):
    timings = [level and Timing(time_s + age_s, time_s) for time_s in 1 + np.arange(20) / rate_hz]
    image = level and np.full((6, 8), level, np.uint8)
    assert words in cameras.judge(Camera("a", 8, 6, np.eye(3, 4)), image, timings, 100).message


def test_bandwidth_is_held_against_the_computers_own_links(tmp_path):
    """Six cameras of 640 by 512 pixels at 100 Hz send 197 MB/s, and buffer 60 MiB."""
    files = {
        "sys/bus/usb/devices/usb1/speed": 480,
        "sys/module/usbcore/parameters/usbfs_memory_mb": 16,
        "sys/class/net/eth0/device/uevent": "",
        "sys/class/net/eth0/speed": 1000,
        "sys/class/net/eth0/mtu": 1500,
        "proc/sys/net/core/rmem_max": 212992,
    }

    def judged(transport):
        rig = with_cameras(driver="basler", transport=transport)
        return list(cameras.check_bandwidth(Patient(rig, system=system(tmp_path, files))))

    for words in ("need 197 MB/s", "has 0 USB 3", "need 60.", "usbfs_memory_mb=1000"):
        assert words in said(judged("usb"), "error")
    assert "need 197 MB/s, and this computer's links carry 110" in said(judged("gige"), "error")
    for words in ("mtu 9000", "rmem_max"):
        assert words in said(judged("gige"), "warning")
    files |= dict(zip(files, (5000, 1000, "", 10000, 9000, 2**25), strict=True))
    assert {each.level for each in judged("usb") + judged("gige")} == {"ok"}


def test_clocks_and_scheduling(tmp_path, monkeypatch):
    monkeypatch.setenv("FREEMOVR_CLOCK_SKEW_S", "0.006")
    monkeypatch.setattr(computer, "_NAPS", 5)
    rig = with_cameras("ptp", driver="basler")
    rig = rig.changed(supervision={"nodes": {"tracker": {"cpus": [4000]}}})
    files = {"sys/devices/system/clocksource/clocksource0/current_clocksource": "hpet"}
    found = list(computer.check_clocks(Patient(rig, system=system(tmp_path, files))))
    for words in ("unset FREEMOVR_CLOCK", "by hpet", "no PTP clock", "Node tracker: Not pinned"):
        assert words in said(found, "warning")


def test_a_small_remote_or_unwritable_disk_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(disk, "free_bytes", lambda _: 2 * 10**9)
    mounts = {"proc/mounts": f"/dev/sda / ext4 rw 0 0\nlab:/data {tmp_path} nfs4 rw 0 0"}
    found = list(computer.check_disk(Patient(out=tmp_path, system=system(tmp_path, mounts))))
    assert "2 GB free" in said(found, "warning")
    assert "on the network (nfs4)" in said(found, "warning")
    assert "cannot be written" in said(computer.check_disk(Patient(out=Path("/proc"))), "error")
