"""On a live rig, a world's code runs apart from the trials."""

import os
from pathlib import Path

import pytest

from freemovr import load_rig
from freemovr.recording import MemoryLog
from freemovr_experiment import Runner, apart, load_experiment
from freemovr_experiment.pretend import pretend_tracks

PLUGIN = """
import os
import time

from freemovr import Experiment, Sphere, World


class Ball(World):
    virtual_animals = ("ball",)
    fault: str

    def build(self, scene):
        scene.add(Sphere(name="ball", diameter_m=0.1))

    def pose(self, scene, moment):
        scene["ball"].position_m = (0.3, os.getpid() / 1e6 if self.fault == "pid" else 0, 0.5)
        if moment.elapsed_s > 0.145:
            {"hang": lambda: time.sleep(60), "exit": exit}.get(self.fault, int)()
            if self.fault == "crash":
                os.kill(os.getpid(), 9)


class Show(Experiment):
    fault: str = ""

    def start(self, trial):
        trial.show(Ball(fault=self.fault))
"""


def finished(folder: Path, name: str, *settings: str, clock: str = "wall") -> tuple[Runner, dict]:
    (folder / "show.py").write_text(PLUGIN)
    experiment, plugins = load_experiment(name, settings=settings)
    log, rig = MemoryLog(), load_rig("fishvr" if name == "swarm" else "flycave")
    first = next(iter(experiment.conditions))
    runner = Runner(experiment, rig, log, seed=0, clock=clock, plugins=plugins, condition=first)
    for frame in range(30):
        animals = {0: ((frame / 1000, 0, rig.resting_eye_m[2]), (0.1, 0, 0))}
        runner.step(pretend_tracks(frame, frame / 100, animals), frame / 100)
    assert runner.finish(0.3).world is None
    return runner, log.rows


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(apart, "PATIENCE_S", 50)


def test_a_live_run_has_the_rows_of_a_simulated_one(tmp_path):
    runner, live = finished(tmp_path, "swarm")
    runner.close()
    simulated = finished(tmp_path, "swarm", clock="simulated")[1]
    for table in ("virtual_animals", "stimuli"):
        assert live[table] and live[table] == simulated[table]
    assert not live["events"]


def test_a_live_world_is_posed_in_another_process_which_ends_with_the_run(tmp_path):
    runner, rows = finished(tmp_path, str(tmp_path / "show.py"), "fault=pid")
    runner.close()
    (pid,) = {round(row["y"] * 1e6) for row in rows["virtual_animals"]}
    assert pid != os.getpid() and not Path(f"/proc/{pid}").exists()


@pytest.mark.parametrize("fault", ["hang", "exit", "crash"])
def test_a_faulty_world_costs_only_rows_and_is_warned_of(tmp_path, monkeypatch, fault):
    beats = []
    if fault == "hang":
        monkeypatch.setattr(apart, "PATIENCE_S", 1)
    runner, rows = finished(tmp_path, str(tmp_path / "show.py"), f"fault={fault}")
    runner.close(lambda: beats.append(1))
    assert [trial["reason"] for trial in rows["trials"]] == ["stopped"]
    assert ["may lack rows" in event["message"] for event in rows["events"]] == [True]
    assert beats if fault == "hang" else len(rows["virtual_animals"]) == 15
