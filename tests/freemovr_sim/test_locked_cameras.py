import numpy as np
import pytest

from flydra_tracker.sync.lock import GUARD_S
from freemovr import Recording, load_rig
from freemovr.recording import MemoryLog
from freemovr_analysis.trials import read_trials
from freemovr_sim.timeline import Expose, Publish, timeline
from support.locked_flights import EYE_AHEAD_M, flight, judged_frames, locked_rig
from support.ros import own_network
from support.simulations import positions_m

LINE = {"points": [(0, -0.3, 0, 0.5), (2, 0.3, 0, 0.5)]}
EXACT = {"eye_source": "truth"}


def waits_s(events, from_s, to_s):
    """For each frame drawn in that time, since the newest track arrived."""
    waits, arrived_s = [], np.nan
    for event in events:
        if isinstance(event, Publish):
            arrived_s = event.time_s
        elif hasattr(event, "display") and from_s < event.time_s < to_s:
            waits.append(event.time_s - arrived_s)
    return np.array(waits)


def test_each_track_arrives_just_before_drawing_and_a_long_stall_is_reported(tmp_path):
    faults = {
        "stalls": [{"at_s": 4, "duration_s": 2}],
        "lags": [{"at_s": 13, "duration_s": 9, "delay_s": 0.001}],
    }
    rig, log = load_rig(locked_rig(tmp_path, simulation=faults)), MemoryLog()
    events = list(timeline(rig, 20, log=log))
    assert [event.time_s for event in events] == sorted(event.time_s for event in events)
    for span_s in ((2.5, 3.9), (6.1, 13), (16, 20)):
        assert waits_s(events, *span_s) == pytest.approx(GUARD_S, abs=1e-5)
    assert [event["level"] for event in log.rows["events"]] == ["info", "warning", "info"]


def test_a_resumed_run_goes_on_with_the_same_frames(tmp_path):
    rig, log = load_rig(locked_rig(tmp_path, 119)), MemoryLog()
    whole = [e for e in timeline(rig, 6) if isinstance(e, Expose) and e.time_s >= 5]
    assert [e for e in timeline(rig, 6, 5, log) if isinstance(e, Expose)] == whole
    assert len(whole) == 120 and not log.rows["events"]


def test_the_truth_keeps_its_times_while_the_cameras_are_steered(simulations, tmp_path):
    rig = locked_rig(tmp_path, 119, simulation=EXACT)
    run = simulations.run(rig, "virtual_post", "post", "waypoints", 1.9, **LINE)
    tracks = run["kalman_estimates"]
    assert np.ptp(np.diff(tracks.timestamp)) > 4e-5
    assert tracks.x.to_numpy() == pytest.approx(-0.3 + 0.3 * tracks.timestamp.to_numpy(), abs=1e-6)
    assert tracks.xvel[1:].to_numpy() == pytest.approx(0.3, rel=1e-4)
    assert judged_frames(run).query("display_s > 0.1").true_error_m.max() < 5e-6


def test_an_animal_that_counts_steps_keeps_its_speed(simulations, tmp_path):
    rig = locked_rig(tmp_path, 119, simulation=EXACT)
    run = simulations.run(rig, "virtual_post", "post", "fly", 3, eyes_covered=True)
    steps_m = np.linalg.norm(np.diff(positions_m(run)[-60:, :2], axis=0), axis=1)
    assert np.median(steps_m) * 120 == pytest.approx(0.25, rel=1e-3)
    assert run["events"].message.str.contains("locked to display 'projector1', at 120.00").any()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_the_lock_lowers_the_true_error_at_a_flys_eye(tmp_path, seed):
    free, locked = flight(tmp_path, [(121, None), (120, "projector1")], seed, 3, EYE_AHEAD_M)
    ages_s = [(frames.display_s - frames.exposure_s).mean() for frames in (free, locked)]
    assert ages_s[0] - ages_s[1] == pytest.approx(0.5 / 121 - GUARD_S, abs=3e-4)
    assert locked.true_error_m.mean() < 0.97 * free.true_error_m.mean()
    assert locked.true_error_deg.mean() < 0.97 * free.true_error_deg.mean()


@pytest.mark.ros
@pytest.mark.slow
def test_over_ros_the_simulator_steers_alike(freemovr, simulations, tmp_path):
    rig = locked_rig(tmp_path / "rig", 119)
    options = ["--experiment", "virtual_post", "--condition", "post", "--animal", "fly"]
    with own_network():
        freemovr("run", rig, *options, "--seconds", 2.5, "--seed", 5, "--out", tmp_path / "ros")
    over_ros = Recording(tmp_path / "ros")
    direct = simulations.run(rig, "virtual_post", "post", "fly", 2.5, 5)
    assert over_ros["truth"].equals(direct["truth"])
    stamps = [run["tracker_timing"][["frame", "exposure_s"]] for run in (over_ros, direct)]
    assert stamps[0].to_numpy() == pytest.approx(stamps[1].to_numpy(), abs=1e-9)
    for run in (over_ros, direct):
        (message,) = run["events"].query("source == 'sync'").message
        assert "are locked" in message
        trial = read_trials(run, 2.5).iloc[0]
        assert trial.seen_s == pytest.approx(trial.end_s, abs=0.01)
