"""The eye between trials, and events' onsets, through cameras and projectors."""

import numpy as np
import pytest

from freemovr import Recording
from support.rigs import changed_rig
from support.ros import own_network

QUICK = ("--set", "trial_s=0.4", "--set", "rest_s=0.3", "--set", "start_zone=null")


@pytest.mark.parametrize(("between", "jumps"), [("follow", False), ("rest", True)])
def test_the_drawn_eye_does_not_jump_at_a_trials_onset(freemovr, tmp_path, between, jumps):
    rig = changed_rig(tmp_path / "rig", keep_displays=1, eye={"between_trials": between})
    chosen = ("--experiment", "looming", *QUICK, "--animal", "wanderer", "--seconds", 1.6)
    freemovr("simulate", rig, *chosen, "--out", tmp_path / "run")
    recording = Recording(tmp_path / "run")
    frames = recording["frames"]
    eyes_m = frames.loc[frames.index[frames.track_frame >= 0][0] :, ["x", "y", "z"]].to_numpy()
    assert len(recording["trials"]) >= 2
    assert (np.linalg.norm(np.diff(eyes_m, axis=0), axis=1).max() > 0.02) == jumps


@pytest.mark.ros
def test_an_events_onset_is_its_first_frames_in_one_process_and_over_ros(freemovr, tmp_path):
    rig = changed_rig(tmp_path / "rig", keep_displays=2, outputs={"opto": {"topic": "opto"}})
    trigger = "trigger={after_s: 0.1, repeat: true, refractory_s: 0.2, treatments: [loom, light]}"
    settings = ("--set", trigger, "--set", "loom_s=0.1", "--set", "light_s=0.1")
    chosen = (rig, "--experiment", "triggered", *settings, "--animal", "wanderer", "--seconds", 1)
    with own_network():
        freemovr("run", *chosen, "--dashboard", "off", "--out", tmp_path / "ros")
    over_ros = Recording(tmp_path / "ros")
    seed = over_ros.manifest["plan"]["seed"]
    assert seed > 0  # drawn, since none was given
    freemovr("simulate", *chosen, "--seed", seed, "--out", tmp_path / "direct")
    direct = Recording(tmp_path / "direct")
    for recording in (direct, over_ros):
        frames, events = recording["frames"], recording["trial_events"].head(3)
        assert set(events.treatment) == {"loom", "light", "sham"}
        for event in events.itertuples():
            first_s = frames[frames.state >= event.state].groupby("display").display_s.min()
            assert (event.display_s, event.last_display_s) == (first_s.min(), first_s.max())
            assert 0 < event.display_s - event.time_s < 0.05
    assert direct["trial_events"].treatment[:3].equals(over_ros["trial_events"].treatment[:3])
