"""An experiment of short trials, which misbehaves once for each file that a test leaves it."""

import os
import sys
import time
from pathlib import Path

from freemovr import Experiment, Live, World


def misbehave(folder, who):
    if (flag := Path(folder, f"{who}-raises")).exists():
        flag.unlink()
        raise ZeroDivisionError("on purpose")
    if (flag := Path(folder, f"{who}-hangs")).exists():
        flag.unlink()
        time.sleep(3600)
    if (flag := Path(folder, f"{who}-hangs-for-good")).exists():
        flag.unlink()
        sum(range(10**13))  # in C, where no signal is heard


class Shade(World):
    folder: str
    level: Live[float] = 0.0

    def pose(self, scene, moment):
        # On a rig, only on a display. The experiment poses it too, and so does the dashboard.
        if os.environ.get("FREEMOVR_TEST_MARK") is None or any(
            word.startswith("__name:=display") for word in sys.orig_argv
        ):
            misbehave(self.folder, "world")
        scene.background = self.level


class Brief(Experiment):
    folder: str = ""
    conditions = {"a": {"level": 0.1}, "b": {"level": 0.4}, "c": {"level": 0.9}}
    order = "sequential"
    trial_s = 0.8
    rest_s = 0.05

    def start(self, trial):
        trial.show(Shade(folder=self.folder, level=trial.condition["level"]))

    def step(self, trial, animal):
        misbehave(self.folder, "experiment")


class Held(Brief):
    """A trial goes on for as long as the folder has a file `hold`."""

    trial_s = None

    def step(self, trial, animal):
        if trial.elapsed_s > 0.8 and not Path(self.folder, "hold").exists():
            trial.end("timeout")


class Lit(Held):
    """Its outputs are on while the folder has a file `light`. It logs its inputs' edges."""

    outputs = ["laser", "lamp"]
    inputs = ["lick", "door"]

    def step(self, trial, animal):
        while Path(self.folder, "stuck").exists():
            time.sleep(0.01)
        for name in self.outputs:
            trial.output(name, Path(self.folder, "light").exists())
        for name in self.inputs:
            for time_s in trial.rose(name):
                trial.log(**{name: time_s})
        super().step(trial, animal)
