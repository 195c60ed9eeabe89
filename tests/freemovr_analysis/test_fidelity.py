"""The fidelity record and the grades, on a made-up recording whose faults are known."""

import shutil

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy import stats

from freemovr import Recording, load_rig
from freemovr.tables import rows as row_finding
from freemovr.tables.braid_tables import ASSOCIATIONS
from freemovr.tables.loop_tables import SWAP_BASIS
from freemovr.tables.truth_tables import TRUE_SCREEN
from freemovr_analysis import Study
from freemovr_analysis.fidelity import Parallax
from freemovr_analysis.report.rig import latency, tracking
from freemovr_analysis.statistics import Distribution
from freemovr_analysis.true_error import TrueError
from support.made_up_recording import START_S, make_up, position_m, velocity_m_per_s

LAGGING, UNRECORDED, DISTURBED = 2, 4, 6


def faults(log):
    log.add_disturbance(START_S + DISTURBED + 0.2, START_S + DISTURBED + 0.3, "door")
    log.add_disturbance(START_S + 0.94, START_S + 0.95, "between trials")
    turned = [("projector1", 0, 0, 0.5, 0, 0.5, 0.5, 0.005, 0.5)]
    log.add(TRUE_SCREEN, turned)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return make_up(
        tmp_path_factory.mktemp("fidelity") / "run",
        12,
        behind_s=lambda trial: 0.03 * (trial == LAGGING),
        saved=lambda name, t: ~((name == "projector2") & (abs(t - UNRECORDED - 0.404) < 0.1)),
        extra=faults,
    )


@pytest.fixture(scope="module")
def study(folder):
    with Study(folder) as opened:
        yield opened


def test_the_error_is_the_distance_to_where_the_fly_really_was(study):
    frames = pd.concat(study.fidelity())
    lagging = frames[(frames.trial == LAGGING) & (frames.status == "world")]
    times_s = lagging.display_s.to_numpy() - START_S
    expected_m = np.linalg.norm(position_m(times_s) - position_m(times_s - 0.03), axis=1)
    assert lagging.error_m.to_numpy() == pytest.approx(expected_m, abs=3e-4)
    assert expected_m.min() > 0.004
    assert frames[frames.trial != LAGGING].error_m.max() < 5e-4
    assert frames[frames.status == "idle"].error_m.isna().all()


def test_each_fault_marks_its_own_trial_and_no_other(study):
    trials = study.graded_trials().set_index("trial")
    assert trials.index[trials.grade != "good"].tolist() == [LAGGING, UNRECORDED, DISTURBED]
    assert trials.measured_lag_ms.to_numpy() == pytest.approx(30 * (trials.index == LAGGING), abs=1)
    assert "unwanted lag of 30 ms" in trials.marks[LAGGING]
    assert trials.marks[UNRECORDED] == "no record of 200 ms of frames"
    assert (trials.grade[DISTURBED], trials.marks[DISTURBED]) == ("poor", "disturbed: door")
    assert not trials.longest_stall_ms.any()


def test_a_trial_is_only_fair_while_a_display_does_not_know_when_it_shows_frames(tmp_path):
    changes = [(0.0, "flip"), (1.2, "unknown"), (1.5, "flip"), (3.0, "unknown")]
    rows = [("projector2", 0, START_S + time_s, basis) for time_s, basis in changes]
    with Study(make_up(tmp_path / "run", 4, extra=lambda log: log.add(SWAP_BASIS, rows))) as study:
        trials = study.graded_trials()
        assert latency(study).summary["latency_basis"].startswith("swaps not always known")
    assert trials.grade.tolist() == ["good", "fair", "good", "fair"]
    assert trials.untimed_ms[1] == pytest.approx(300, abs=0.01)


def test_frames_that_stand_in_with_an_older_state_count_against_their_trial(tmp_path):
    def state_s(times_s):
        """States always take two refreshes to arrive. Two are then held up for 60 and 225 ms."""
        arrived_s = (times_s - 0.008 - 0.004 - 2 / 120).clip(0)
        for from_s, late_s in (1.3, 0.06), (2.3, 0.225):
            arrived_s[(arrived_s > from_s) & (arrived_s < from_s + late_s)] = from_s - 0.001
        return arrived_s

    with Study(make_up(tmp_path / "run", 4, state_s=state_s)) as study:
        trials = study.graded_trials()
    assert trials.grade.tolist() == ["good", "fair", "poor", "good"]
    assert trials.blank_ms.to_numpy() == pytest.approx([0, 60, 225, 0], abs=9)
    assert not trials.blank_ms[[0, 3]].any()
    assert "out of date" in trials.marks[2]


def test_latency_by_stage(study):
    stages = study.delivery.latency.stages
    medians_s = {name: values.quantile(0.5) for name, values in stages.items()}
    expected_s = {"camera": 0.005, "tracker": 0.002, "wait": 0.005, "draw": 0.004, "display": 0.008}
    assert medians_s == pytest.approx(expected_s, abs=0.0016)
    assert medians_s | {"wait": 0.005} == pytest.approx(expected_s, rel=0.003)


def test_tracks_that_were_never_seen_together_are_one_animal(study):
    # "left" has the even trials, which score their numbers.
    mean = study.behaviour.results["score"].mean("left")
    assert (mean.value, mean.n) == (5, 1) and np.isnan(mean.margin)
    assert study.behaviour.groups["left"].occupancy.sum() == pytest.approx(1)


def test_tracks_count_where_the_rig_has_several_animals(study, tmp_path):
    folder = shutil.copytree(study.recording.folder, tmp_path / "run")
    rig = yaml.safe_load((folder / "rig/rig.yaml").read_text())
    rig["tracker"]["animals"] = 3
    (folder / "rig/rig.yaml").write_text(yaml.safe_dump(rig))
    with Study(folder) as several:
        mean = several.behaviour.results["score"].mean("left")
    interval = stats.ttest_1samp([1, 5, 9], 0).confidence_interval()  # track k has 4k to 4k + 3
    assert (mean.n, mean.value - mean.margin, mean.value + mean.margin) == pytest.approx(
        (3, *interval)
    )


def test_speed_is_in_three_dimensions_and_occupancy_is_by_x_and_then_y(study):
    times_s = np.add.outer(np.arange(0, 12, 2), np.arange(91) / 100)  # of the trials of "left"
    speeds = np.linalg.norm(velocity_m_per_s(times_s), axis=-1).mean(1)
    found = study.behaviour.results["speed_m_per_s"].points("left").to_numpy()
    assert found == pytest.approx(speeds, rel=0.01)
    cells = ((position_m(times_s.ravel())[:, :2] + 0.5) * 32).astype(int)  # the arena is 1 m wide
    expected = np.zeros((32, 32))
    np.add.at(expected, (cells[:, 0], cells[:, 1]), 1 / len(cells))
    assert np.abs(study.behaviour.groups["left"].occupancy - expected).sum() < 0.05


def test_a_camera_that_was_bumped_late_is_named(tmp_path):
    def bumped(log):
        log.add(ASSOCIATIONS, [(0, frame, 2, 0, 4.0) for frame in range(200, 300)] * 2)
        log.add(ASSOCIATIONS, [(0, frame, 2, 0, 0.1) for frame in range(200)])

    with Study(make_up(tmp_path / "run", 3, extra=bumped)) as study:
        camera, [alert] = study.residuals.iloc[2], tracking(study).alerts
    assert (camera.first_third_px, camera.last_third_px) == pytest.approx((0.1, 4), abs=0.02)
    assert f"{camera.camera} got worse as time went on" in alert


def test_the_size_of_a_chunk_changes_nothing(study, folder, monkeypatch):
    whole = study.graded_trials()
    monkeypatch.setattr(row_finding, "BLOCK_BYTES", 2**15)
    with Study(folder) as pieces:
        assert len(list(pieces.fidelity())) > 20
        pd.testing.assert_frame_equal(pieces.graded_trials(), whole)


def test_angles_bound_those_found_by_casting_rays():
    rng, screen = np.random.default_rng(1), load_rig("flycave").surface
    around, heights = rng.uniform(0, 2 * np.pi, 4000), rng.uniform(0, 1, 4000)
    wall_m = np.column_stack([0.5 * np.cos(around), 0.5 * np.sin(around), heights])
    eyes_m, distances_m = np.array([(0, 0, 0.5), (0.3, -0.2, 0.2)]), (0.1, 1.0, 1e6)
    for eye_m, gains in zip(eyes_m, Parallax(screen).gains(eyes_m, distances_m), strict=True):
        sight = (wall_m - eye_m) / np.linalg.norm(wall_m - eye_m, axis=1)[:, None]
        across = np.cross(sight, rng.normal(size=sight.shape))
        true_m = eye_m + 1e-5 * across / np.linalg.norm(across, axis=1)[:, None]
        for distance_m, gain in zip(distances_m, gains, strict=True):
            seen, meant = wall_m - true_m, eye_m + distance_m * sight - true_m
            angles = np.arctan2(
                np.linalg.norm(np.cross(seen, meant), axis=1), (seen * meant).sum(1)
            )
            assert 0.97 * gain < angles.max() / 1e-5 < 1.001 * gain


@pytest.mark.parametrize(
    ("true_y_m", "distance_m", "expected_rad"),
    [
        (0, 1, np.arctan(0.005 / 0.5)),
        (0.005, np.inf, 0),  # the eye's error happens to cancel the projector's
        (-0.01, 0.1, np.arctan(0.01 / 0.1) - np.arctan(0.015 / 0.5)),
    ],
)
def test_the_true_error_of_a_pixel_that_lands_5_mm_off(folder, true_y_m, distance_m, expected_rad):
    truth, drawn_m = TrueError(Recording(folder), [distance_m]), np.array([(0, 0, 0.5)])
    found = truth.degrees(pd.Series(["projector1"]), drawn_m, np.array([(0, true_y_m, 0.5)]))
    assert found == pytest.approx([np.degrees(expected_rad)], abs=1e-5)


def test_quantiles_in_bounded_memory_agree_with_numpy():
    values, sizes = np.random.default_rng(2).lognormal(-6, 2, 20_000), Distribution()
    for part in np.split(values, 10):
        sizes.add(np.append(part, np.nan))
    shares = (0, 0.5, 0.95, 1)
    assert list(map(sizes.quantile, shares)) == pytest.approx(
        np.quantile(values, shares), rel=0.004
    )


def test_joined_groups_hold_the_values_of_their_parts():
    rng, parts = np.random.default_rng(3), Distribution(6)
    values, groups = rng.lognormal(-6, 2, 20_000), rng.integers(0, 6, 20_000)
    parts.add(values, groups)
    whole, own, shares = parts.joined(3), values[groups >= 3], (0, 0.5, 1)
    assert (whole.count(1), whole.rms(1)) == (len(own), pytest.approx(np.sqrt(np.mean(own**2))))
    found = [whole.quantile(share, 1) for share in shares]
    assert found == pytest.approx(np.quantile(own, shares), rel=0.004)


def test_tracks_just_smoothed_give_exactly_what_they_give_when_read_back(tmp_path, monkeypatch):
    monkeypatch.setattr(row_finding, "BLOCK_BYTES", 2**13)
    folder = make_up(tmp_path / "run", 4)
    with Study(folder) as first, Study(folder) as second:
        assert not first.recording.is_smoothed
        trials = first.graded_trials()
        assert second.recording.is_smoothed and len(trials) == 4
        pd.testing.assert_frame_equal(second.graded_trials(), trials, check_exact=True)
        pd.testing.assert_frame_equal(second.residuals, first.residuals, check_exact=True)
        speeds = [each.behaviour.results["speed_m_per_s"].trials.value for each in (first, second)]
        assert speeds[0].tolist() == speeds[1].tolist()
