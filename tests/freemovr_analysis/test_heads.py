"""A made-up recording whose animal's head is 4 cm ahead of it, and is not always seen."""

import numpy as np
import pandas as pd
import pytest

from freemovr_analysis import Study
from freemovr_analysis.export import export
from freemovr_analysis.report import write_report
from support.made_up_recording import make_up, position_m

NECK_M = 0.04


def head_m(frames):
    """It is hidden for 0.3 s of trial 1, and from trial 4 on, which is another track's."""
    hidden = ((frames >= 130) & (frames < 160)) | (frames >= 400)
    return np.where(hidden, np.nan, NECK_M)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return make_up(tmp_path_factory.mktemp("heads") / "run", 6, head_m=head_m)


@pytest.fixture(autouse=True)
def no_animation(monkeypatch):
    monkeypatch.setattr("freemovr_analysis.report.animation.views", lambda *_: ())


def test_a_frame_is_judged_by_the_head_and_a_missing_head_reaches_the_grade(folder):
    with Study(folder) as study:
        frames, trials = pd.concat(study.fidelity()), study.graded_trials()
        seen, focal = study.recording["frames"][["track_frame", "focal_id"]].to_numpy().T
    assert (frames.from_head == ((focal == 0) & np.isfinite(head_m(seen)))).all()
    assert frames.error_m[frames.from_head].max() < 1e-4
    hidden = frames[(seen >= 130) & (seen < 160)]
    assert hidden.error_m.to_numpy() == pytest.approx(NECK_M, abs=5e-4) and len(hidden) > 100
    assert trials.no_head_percent[:5].tolist() == pytest.approx([0, 33.3, 0, 0, 100], abs=2)
    assert trials.grade[:4].tolist() == ["good", "poor", "good", "good"]
    assert trials.grade[5] == "good" and "lag" not in trials.marks[1]


def test_the_report_says_when_there_was_no_head(folder):
    summary = write_report(folder)
    assert summary["no_head_percent"] == pytest.approx(100 * (0.3 + 2 * 0.9) / (6 * 0.9), abs=1)
    page = (folder / "report.html").read_text()
    assert "For want of a head, the world was drawn from the tracked point" in page


def test_a_rig_that_asks_for_the_tracked_point_is_judged_by_it(tmp_path):
    folder = make_up(tmp_path / "run", 2, head_m=head_m, eye={"from_head": False})
    summary = write_report(folder)
    assert summary["eye_error_p95_mm"] < 0.5 and "no_head_percent" not in summary
    assert "as the rig file asks" in (folder / "report.html").read_text()


def test_nwb_holds_the_heads_that_were_seen(folder, tmp_path):
    pynwb = pytest.importorskip("pynwb")
    export(folder, path := tmp_path / "a.nwb")
    assert not pynwb.validate(path=str(path))
    with pynwb.NWBHDF5IO(path) as io:
        behaviour = io.read().processing["behavior"]
        head, times_s = behaviour["head_0"], np.r_[0:130, 160:400] / 100
        assert "head_1" not in behaviour.data_interfaces
        assert np.diff(head["position"].timestamps) == pytest.approx(np.diff(times_s), abs=1e-6)
        assert head["position"].data[:] - position_m(times_s) == pytest.approx(
            np.tile((NECK_M, 0, 0), (370, 1))
        )
        assert head["orientation"].data[:].tolist() == [[0, 0, 0, 1]] * 370


def test_a_guess_at_a_hidden_head_is_not_its_own_reference(tmp_path):
    def guessed(frames):
        return (frames >= 130) & (frames < 160)

    def drifting_m(frames):
        return NECK_M + 0.03 * guessed(frames)

    with Study(make_up(tmp_path / "run", 3, head_m=drifting_m, guessed=guessed)) as study:
        frames, trials = pd.concat(study.fidelity()), study.graded_trials()
        assert study.heads.seen.count(0) == 270  # which is what the NWB file holds
        seen, focal = study.recording["frames"][["track_frame", "focal_id"]].to_numpy().T
    hidden = guessed(seen)
    assert (frames.from_head == ((focal == 0) & ~hidden)).all()
    assert frames.error_m[hidden].to_numpy() == pytest.approx(0.03, abs=5e-4)
    assert trials.grade.tolist() == ["good", "poor", "good"]
