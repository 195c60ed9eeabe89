"""A tiny rig that runs on the wall clock, for tests that do it harm."""

import json
import os
import signal
import subprocess
import sys
import time
import uuid
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

from freemovr import Camera, CameraSystem, Recording
from freemovr.formats.cameras import write_cameras
from freemovr_rig.master import ros_variables
from support import live_cameras, waiting
from support.rigs import WALL, Beamer, write_rig
from support.ros import processes_marked, stop

REFRESH_HZ = 20
DISPLAYS = ("left", "right")
HERE = Path(__file__).parent

wait_until = partial(waiting.wait_until, every_s=0.2)  # each look reads a recording


def write_live_rig(folder, devices=None, computers=(None, None), source=None, eye=(), **sections):
    view = {"size_px": live_cameras.SIZE_PX, "focal_px": live_cameras.FOCAL_PX}
    cameras = [
        Camera.looking_at(name, position_m=place, target_m=live_cameras.TARGET_M, **view)
        for name, place in live_cameras.POSITIONS_M.items()
    ]
    write_cameras(CameraSystem(tuple(cameras)), folder / "cameras.xml")
    write_rig(
        folder,
        WALL,
        [Beamer(name, (2, 0, 0.5), (0, 0, 0.5), 40, (32, 24)) for name in DISPLAYS],
        [
            {"name": name, "refresh_hz": REFRESH_HZ, "computer": computer}
            for name, computer in zip(DISPLAYS, computers, strict=True)
        ],
        cameras={
            "calibration": "cameras.xml",
            "frame_rate_hz": live_cameras.RATE_HZ,
            "devices": devices or {},
            "external_tracker": source,
        },
        detector={"polarity": "dark"},
        rendering={"cube_px": 16},
        eye={"lost_after_s": 0.5, **dict(eye)},
        **sections,
    )
    return folder / "rig.yaml"


class LiveRig(ExitStack):
    """Stops what it started, and checks that nothing is left."""

    def __init__(self, folder, **rig):
        super().__init__()
        self.folder, self.out, self.mark = folder, folder / "night.braid", uuid.uuid4().hex
        self.rig = write_live_rig(folder, **rig)
        self.plugins = HERE / "live_plugins.py"
        self.screen = folder / "screen.txt"
        self.uri = None
        self.callback(lambda: wait_until(lambda: not processes_marked(self.mark), 15))

    def start(self, *command, via=(), **variables):
        variables |= {"FREEMOVR_TEST_MARK": self.mark, "LP_NUM_THREADS": "0"}
        with self.screen.open("a") as screen:
            process = subprocess.Popen(
                list(map(str, [*via, sys.executable, *command])),
                env=os.environ | variables,
                stdout=screen,
                stderr=screen,
            )
        self.callback(stop, process)
        return process

    def record_to_a_disk_of(self, megabytes):
        (small := self.folder / "small").mkdir()
        script = f'mount -t tmpfs -o size={megabytes}m none "$0" && echo && exec sleep 600'
        holder = subprocess.Popen(
            ["unshare", "--mount", "sh", "-c", script, small], stdout=subprocess.PIPE
        )
        self.callback(stop, holder)
        if not holder.stdout.readline():
            pytest.skip("mounting a small disk is not permitted here")
        self.out = Path(f"/proc/{holder.pid}/root{small}/night.braid")

    def run(self, *options, **how):
        """Returns once its master is up."""
        said = self.screen.read_text() if self.screen.exists() else ""
        chosen = [
            "--plugins",
            self.plugins,
            "--experiment",
            "brief",
            "--set",
            f"folder={self.folder}",
        ]
        command = ["-m", "freemovr_cli", "run", self.rig, *chosen, "--headless", "--out", self.out]
        self.process = self.start(*command, *options, **how)

        def announced():
            text = self.screen.read_text()[len(said) :]
            assert self.process.poll() is None, text
            return [line for line in text.splitlines() if line.startswith("ROS_MASTER_URI=")]

        self.uri = wait_until(announced)[0].partition("=")[2]

    def ros(self, *command, address="127.0.0.1", **how):
        variables = ros_variables(self.folder / "ros-log")
        return self.start(*command, ROS_MASTER_URI=self.uri, ROS_IP=address, **variables, **how)

    def film(self, *names, skew_s=0, **how):
        return self.ros(HERE / "live_cameras.py", skew_s, *names, **how)

    def ask(self, *request, **how):
        """Through `live_client.py`."""
        answer = self.folder / "answer.json"
        client = self.ros(HERE / "live_client.py", answer, *request, **how)
        assert client.wait(60) == 0, self.screen.read_text()
        return json.loads(answer.read_text())

    def pids(self, text):
        """The keeper's, and then its node's."""
        found = {pid for pid, command in processes_marked(self.mark).items() if text in command}
        return sorted(found, key=lambda pid: parent_of(pid) in found)

    def node(self, name):
        return self.pids(f"__name:={name} ")[1]

    def kill_everything(self):
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for pid in processes_marked(self.mark):
                os.kill(pid, number)

    def table(self, name):
        assert self.process.poll() in (None, 0, -9), self.screen.read_text()
        return (
            Recording(self.out)[name] if (self.out / "manifest.json").exists() else pd.DataFrame()
        )

    def wait_for_trial(self, after_s=None):
        """Until a trial begun after that time has run to its end, on every display."""
        after_s = after_s or time.time()

        def whole_trial():
            if not len(trials := self.table("trials")):
                return False
            frames = self.table("frames").query("status == 'world'")
            ends_s = trials.end_s[(trials.start_s > after_s) & (trials.reason == "timeout")]
            shown = (frames.display[frames.swap_s.between(end - 0.3, end)] for end in ends_s)
            return any(displays.nunique() == len(DISPLAYS) for displays in shown)

        try:
            wait_until(whole_trial)
        except AssertionError:
            print(self.screen.read_text())
            raise

    def events(self, after_s=0):
        events = self.table("events")
        return "\n".join(events.message[events.time_s > after_s])

    def times_s(self, after_s):
        """When each part of the loop did its work, from that time on."""
        frames, tracked = self.table("frames"), self.table("tracker_timing")
        times = {f"display_{name}": frames.swap_s[frames.display == name] for name in DISPLAYS}
        times["tracker"] = tracked.published_s
        return {name: sorted(t for t in each if t > after_s) for name, each in times.items()}


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
