"""A simulated rig is bumped or leaks. It says so, and is repaired as it runs or afterwards."""

import json
from datetime import UTC, datetime

import numpy as np
import pytest

from flydra_tracker import smooth_recording
from freemovr import InputError, Recording, load_rig
from freemovr.formats.cameras import write_cameras
from freemovr.plan import Choice, Plan
from freemovr.recording.calibration_check import (
    CalibrationCheck,
    checked_hashes,
    last_check,
    write_check,
)
from freemovr_analysis.recorded_run import RecordedRun
from freemovr_analysis.trials import disturbances_of
from freemovr_calibration.checking.repair import repair_rig
from freemovr_rig.resuming import memories
from freemovr_sim import simulate
from support.rigs import changed_rig
from support.simulations import positions_m

XYZ = ["x", "y", "z"]
BUMP = {"camera": "camera2", "turn_deg": [0.3, 0.4, 0]}
slow = pytest.mark.slow


def rehearse(rig, seconds, seed=0, out="run"):
    plan = Plan(
        rig=rig,
        experiment=Choice(name="virtual_post", settings={"trial_s": 4}),
        animal=Choice(name="wanderer"),
        seconds=seconds,
        seed=seed,
    )
    return Recording(simulate(plan, rig.with_name(out), quick=True)["recording"])


def said(run):
    return run["events"].query("source == 'drift'")


def error_m(run, start_s, end_s, table="kalman_estimates", truth=None):
    rows = run[table].query(f"{start_s} < timestamp < {end_s}")
    gaps_m = rows[XYZ].to_numpy() - positions_m(truth or run)[rows.frame]
    return np.sqrt((gaps_m**2).sum(1).mean())


@pytest.fixture(scope="module")
def repaired(tmp_path_factory):
    rig = changed_rig(
        tmp_path_factory.mktemp("bumped"),
        keep_displays=1,
        cameras={"frame_rate_hz": 50},
        calibration={"repair": True},
        simulation={"bumps": [BUMP | {"at_s": 7}]},
    )
    passed = {"error_mm": 1, "error_deg": 0.1, "verdict": "pass", "date": datetime.now(UTC)}
    sha256 = checked_hashes(load_rig(rig))
    write_check(rig, CalibrationCheck(format_version=1, sha256=sha256, **passed))
    return rehearse(rig, 48)


def test_a_bump_is_named_and_marked_from_its_start_until_its_repair_between_trials(repaired):
    warning, _ = said(repaired).message
    assert "camera 'camera2' has turned by 0.50°" in warning
    (repair,) = repaired.repairs
    with RecordedRun(repaired.folder) as run:
        trials = run.trials.assign(why=disturbances_of(repaired, run.trials))
    assert not (trials.start_s + 0.1 < repair.time_s)[trials.end_s > repair.time_s].any()
    spoilt = (trials.end_s > 7) & (trials.start_s < repair.time_s - 0.1)
    assert set(trials.why[spoilt]) == {"camera camera2 moved"}
    assert set(trials.why[~spoilt & ~trials.end_s.between(5, 7)]) == {""}
    links = repaired["data_association"].query(f"cam_num == 1 and frame >= {repair.frame}")
    assert links.frame.min() == repair.frame and links.residual_px.median() < 0.3


def test_a_repaired_recording_is_not_called_verified(repaired):
    check = repaired.manifest["calibration_check"]
    assert (check["verdict"], check["before_repair"]["verdict"]) == ("unverified", "pass")


def test_smoothing_tracking_again_and_resuming_use_the_repair(repaired, freemovr, tmp_path):
    (repair,) = repaired.repairs
    smooth_recording(repaired.folder)
    before_m, after_m = (
        error_m(repaired, *span_s, "smoothed_estimates") for span_s in ((1, 7), (repair.time_s, 48))
    )
    assert after_m < 1.5 * before_m
    freemovr("track", repaired.folder, "--out", tmp_path / "again")
    again = Recording(tmp_path / "again")
    assert again.repairs == [repair]
    assert np.allclose(again["kalman_estimates"][XYZ], repaired["kalman_estimates"][XYZ], atol=1e-6)
    assert json.loads(memories(repaired.folder)["tracker"])["repair"] == list(repair)


def test_the_command_repairs_the_rig_once_and_voids_its_check(repaired):
    rig = repaired.folder.with_name("rig.yaml")
    before, text = load_rig(rig).camera_system, rig.read_text()
    assert repair_rig(rig, repaired.folder)["verdict"] == "pass"
    after = load_rig(rig).camera_system
    turns = [np.degrees(np.linalg.norm(after[c.name].axis - c.axis)) for c in before]
    assert 0.1 < turns.pop(1) <= 0.51 and max(turns) < 1e-9
    assert last_check(rig, load_rig(rig))["verdict"] == "unverified"
    assert rig.with_name("rig.previous.yaml").read_text() == text
    with pytest.raises(InputError, match="not begun with the calibration"):
        repair_rig(rig, repaired.folder)


@pytest.mark.parametrize(
    ("mishap", "message"),
    [
        ({"bumps": [{"at_s": 1, "camera": "camera9"}]}, "No camera 'camera9'"),
        ({"leaks": [{"at_s": 1, "fall_m": 0.003}]}, "no water's surface"),
    ],
)
def test_a_mishap_that_cannot_happen_is_refused(tmp_path, mishap, message):
    with pytest.raises(InputError, match=message):
        rehearse(changed_rig(tmp_path, keep_displays=1, simulation=mishap), 1)


@slow
@pytest.mark.parametrize("from_the_start", [False, True])
@pytest.mark.parametrize(
    ("name", "leak"), [("flycave", False), ("fishvr", False), ("fishvr", True)]
)
def test_it_is_named_within_a_minute_and_the_error_comes_back(tmp_path, name, leak, from_the_start):
    at_s, true = 0 if from_the_start else 40, load_rig(name).camera_system
    model = {"leaks": [{"at_s": 40, "fall_m": 0.003}]} if leak else {"bumps": [BUMP | {"at_s": 40}]}
    if from_the_start:
        bumped = true["camera2"].moved(np.radians(BUMP["turn_deg"]), (0, 0, 0))
        write_cameras(true.risen(-0.003) if leak else true.with_camera(bumped), tmp_path / "t.xml")
        model = {"true_cameras": "t.xml"}
    run = rehearse(changed_rig(tmp_path, name, calibration={"repair": True}, simulation=model), 190)
    sound = rehearse(changed_rig(tmp_path / "sound", name), 190)
    first = said(run).iloc[0]
    assert ("water has fallen" if leak else "'camera2' has turned") in first.message
    assert first.time_s < at_s + 60 and len(run.repairs) == 1
    assert error_m(run, 150, 190) < 1.2 * error_m(sound, 150, 190)


def test_nominal_cameras_are_not_offered_a_command_that_refuses_them(tmp_path):
    sheets = {
        camera.name: {
            "position_m": camera.centre_m.tolist(),
            "aim_m": [0, 0, 0.5],
            "size_px": [640, 480],
            "pixel_um": 6,
            "focal_length_mm": 3,
        }
        for camera in load_rig("flycave").camera_system
    }
    cameras = {"calibration": None, "nominal": sheets, "frame_rate_hz": 50}
    bumps = [BUMP | {"at_s": 0}]
    rig = changed_rig(tmp_path, keep_displays=1, cameras=cameras, simulation={"bumps": bumps})
    (warning,) = said(rehearse(rig, 27)).message
    assert warning.endswith("calibrate the cameras with `freemovr calibrate wand`.")


def test_the_command_repairs_two_cameras_that_were_bumped_at_once(tmp_path):
    turns_deg = {"camera1": [0, 0.5, 0.3], "camera4": [0.6, 0, 0]}
    bumps = [{"at_s": 10, "camera": name, "turn_deg": deg} for name, deg in turns_deg.items()]
    rig = changed_rig(tmp_path, keep_displays=1, simulation={"bumps": bumps})
    repaired = " ".join(repair_rig(rig, rehearse(rig, 45, seed=3).folder)["repaired"])
    assert all(f"{name!r} has turned" in repaired for name in turns_deg)


@slow
def test_the_command_lowers_a_tanks_surface(tmp_path):
    rig = changed_rig(tmp_path, "tank", simulation={"leaks": [{"at_s": 10, "fall_m": 0.003}]})
    run = rehearse(rig, 70)
    assert f"`freemovr calibrate repair {rig} {run.folder}`" in said(run).message.iloc[-1]
    assert repair_rig(rig, run.folder)["verdict"] == "pass"
    assert load_rig(rig).glazing.height_m == pytest.approx(-0.003, abs=2e-4)


@slow
@pytest.mark.parametrize("seed", range(5))
def test_an_hour_on_an_untouched_rig_raises_no_alarm(tmp_path, seed):
    rig = changed_rig(tmp_path, ("fishvr", "flycave")[seed % 2], calibration={"repair": True})
    run = rehearse(rig, 3600, seed)
    assert run["tracker_timing"].exposure_s.max() > 3599 and said(run).empty
