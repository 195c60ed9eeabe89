"""What the nodes add to their objects, in cases that a running rig cannot easily be put in."""

import threading
import time
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest

from freemovr import Experiment, Tracks, load_rig
from freemovr.observations import blank_estimates
from freemovr.recording import MemoryLog
from freemovr.rig.external_tracker import ExternalTrackerSettings
from support.experiments import Bench, Dial


@pytest.fixture
def node():
    return MagicMock(rig=load_rig("flycave"), log=MemoryLog(), simulated=False, memory={})


@pytest.mark.parametrize(("their_frame", "obj_id"), [(800, 5), (0, 1012)])
def test_a_restarted_relay_gives_new_ids_only_if_its_source_started_over(node, their_frame, obj_id):
    from freemovr_rig.relay import relay

    node.memory, node.now_s = {"frame": 500, "exposure_s": 10.0, "obj_id": 7}, lambda: 13.0
    relay(node, ExternalTrackerSettings(kind="flydra"), publishers := MagicMock())
    _, _, forward = node.subscribe.call_args.args
    estimates = blank_estimates(1)
    estimates["obj_id"] = 5
    forward([Tracks(their_frame, 13.0, "wall", estimates)])
    tracks, _ = publishers.publish.call_args.args
    assert (tracks.frame, tracks.estimates["obj_id"].tolist()) == (800, [obj_id])


def test_a_closing_node_finishes_the_message_in_hand_and_takes_no_other():
    from freemovr_rig.node import Intake

    intake, began, taken = Intake(), threading.Event(), []

    def slowly():
        began.set()
        time.sleep(0.05)
        taken.append("in hand")

    threading.Thread(target=intake.admit, args=(slowly,)).start()
    began.wait()
    intake.close()
    intake.admit(lambda: taken.append("too late"))
    assert taken == ["in hand"]


class Endless(Experiment):
    trial_s = 100

    def start(self, trial):
        trial.show(Dial())


def test_a_clock_that_is_set_back_ends_the_trial_and_marks_that_time(node, monkeypatch):
    from freemovr_rig.nodes import experiment

    monkeypatch.setattr(experiment.ros, "advertise", MagicMock())
    bench, loop = Bench(Endless()).run(3), experiment._Loop(node)
    for now_s in (3.0, 1.0):
        node.now_s.return_value = now_s
        loop._step(bench.runner, None)
    assert [(trial.reason, trial.counted) for trial in bench.trials] == [("aborted", False)]
    [mark] = node.log.rows["disturbances"]
    assert (mark["start_s"], mark["end_s"]) == (1, 3) and "set back by 2.00 s" in mark["reason"]


def test_lag_that_is_added_on_purpose_is_not_in_a_displays_latency(node):
    from freemovr_rig.nodes.display import _DisplayInputs

    inputs = _DisplayInputs(node, MagicMock())
    times_s = {"exposure_s": 5, "added_lag_s": 0.1, "started_s": 5.104, "swap_s": 5.11}
    inputs.count(
        SimpleNamespace(**times_s, draw_s=0.002, track_frame=1, late=0, count=0, status="world")
    )
    assert [inputs.figures()[f"{key}_ms"] for key in ("taken", "swapped", "draw")] == [4, 10, 2]
