"""The quick rehearsal, against the geometry and against the rehearsal with images."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from flydra_tracker.blocks import MixedBlock
from freemovr import Column, InputError, Recording, Table, load_rig
from freemovr.formats.cameras import write_cameras
from freemovr.geometry.camera import CameraSystem
from freemovr_cli.plan_options import make_plan
from freemovr_sim import simulate
from freemovr_sim.linking import simulate_linked
from support.rigs import changed_rig
from support.simulations import positions_m

RIGS = ["flycave", "fishvr", "mousemaze"]
XYZ = ["x", "y", "z"]
MEASURED = ["draw_s", "detect_s", "track_s"]


def wander(simulations, rig, seconds, quick=True, **settings):
    return simulations.run(rig, "virtual_post", None, "wanderer", seconds, quick=quick, **settings)


def assert_same_rows(one, other):
    assert one.tables == other.tables
    for table in set(one.tables) - {"textlog"}:
        rows = [each[table].drop(columns=MEASURED, errors="ignore") for each in (one, other)]
        if table == "frames":
            rows = [each.sort_values(["display", "count"], ignore_index=True) for each in rows]
        assert rows[0].equals(rows[1]), table


def misses_px(run, cameras):
    """From each blob to where `cameras` see the animal."""
    blobs, truth_m = run["data2d_distorted"].dropna(subset="x"), positions_m(run)
    return np.concatenate(
        [
            rows[["x", "y"]] - cameras.cameras[camn].project(truth_m[rows.frame], cameras.water)
            for camn, rows in blobs.groupby("camn")
        ]
    )


def errors_m(run):
    """The medians of the track's, the head's and the drawn eye's."""
    truth_m, heads = positions_m(run), run["true_heads"]
    tracks, seen, frames = run["kalman_estimates"], run["heads"], run["frames"]
    frames = frames[frames.track_frame >= 0]
    eyes_m = np.transpose([np.interp(100 * frames.display_s, heads.frame, heads[a]) for a in XYZ])
    gaps_m = (
        tracks[XYZ] - truth_m[tracks.frame],
        seen[XYZ] - heads[XYZ].to_numpy()[seen.frame],
        frames[XYZ] - eyes_m,
    )
    return np.array([np.median(np.linalg.norm(each, axis=1)) for each in gaps_m])


@pytest.mark.parametrize(
    ("rig", "seconds"),
    [("fishvr", 0.7), *(pytest.param(rig, 20, marks=pytest.mark.slow) for rig in RIGS)],
)
def test_its_errors_are_of_the_size_that_images_give(simulations, rig, seconds):
    filmed, quick = (wander(simulations, rig, seconds, quick) for quick in (False, True))
    assert quick["truth"].equals(filmed["truth"])
    assert quick.manifest["quick"] is True and "quick" not in filmed.manifest
    assert {*quick.tables, "events"} == {*filmed.tables, "events"}
    assert quick["kalman_estimates"].obj_id.nunique() == 1
    assert quick["heads"].source.median() == filmed["heads"].source.median()
    assert abs(np.log2(errors_m(quick) / errors_m(filmed))).max() < 1.2


@pytest.mark.parametrize("name", ["flycave", "fishvr"])
def test_blobs_lie_where_the_true_cameras_see_a_bead(simulations, tmp_path, name):
    calibrated = load_rig(name).camera_system
    first, *others = calibrated
    shift = np.array([(1, 0, 1.5), (0, 1, 0), (0, 0, 1)])
    true = CameraSystem((replace(first, matrix=shift @ first.matrix), *others), calibrated.water)
    write_cameras(true, file := tmp_path / "knocked.xml")
    model = {"true_cameras": str(file)}
    rig = changed_rig(tmp_path / "rig", name, keep_displays=1, simulation=model)
    run = wander(simulations, rig, 2, body_plan="ellipsoid", size_m=(0.003,) * 3)
    misses = misses_px(run, true)
    assert len(misses) > 190 * len(true) and abs(misses.mean(0)).max() < 0.02
    assert 0.02 < misses.std() < 0.15
    assert run["data_association"].groupby("cam_num").residual_px.median().idxmax() == 0


def test_lags_stalls_and_dropped_frames_take_the_same_time_as_with_images(simulations):
    lags = [{"at_s": 0.295, "duration_s": 0.03, "delay_s": 0.03}]
    stalls = [{"at_s": 0.501, "duration_s": 0.05}]
    rig = simulations.rig("walking", lags=lags, stalls=stalls, dropped_frames=0.15)
    filmed, quick = (wander(simulations, rig, 0.8, quick) for quick in (False, True))
    for table, columns in {
        "tracker_timing": ["frame", "exposure_s", "received_s", "published_s", "cameras"],
        "frames": ["started_s", "display_s", "late"],
    }.items():
        assert quick[table][columns].equals(filmed[table][columns]), table
    assert quick["frames"].late.sum() == 1 and set(quick["tracker_timing"].cameras) == {1, 2}


def test_an_obstacle_hides_the_animal_from_a_camera_above(simulations):
    roof = {"lower_m": [0, -1, 0.34], "upper_m": [1, 1, 0.35]}
    points = [[0, -0.2, 0, 0.33], [1, 0.2, 0, 0.33]]
    rig = simulations.rig("mousemaze", obstacles=[roof])
    run = simulations.run(rig, "virtual_post", None, "waypoints", 1, quick=True, points=points)
    seen, x_m = run["data2d_distorted"].x.notna(), run["truth"].x
    assert seen[x_m < 0].all() and not seen[x_m > 0.05].any()


def test_a_group_is_tracked_and_one_seed_gives_one_recording(simulations):
    first, again = (wander(simulations, "walking", 1, count=3) for _ in range(2))
    assert_same_rows(first, again)
    assert len(first["kalman_estimates"].query("frame == 99")) == 3


def test_an_animal_that_looks_sees_what_it_would_from_every_projector(simulations):
    rig = simulations.rig("flycave", eye_source="truth")
    filmed, quick = (
        simulations.run(rig, "figure_eight", "texture", "fly", 0.3, quick=quick)
        for quick in (False, True)
    )
    assert_same_rows(filmed, quick)


def test_the_command_closes_the_loop_and_its_recording_tracks_again(freemovr, tmp_path):
    sections = {"outputs": {"opto": {"topic": "opto"}}, "video": {"save": "all"}}
    rig, out = changed_rig(tmp_path / "rig", keep_displays=2, **sections), tmp_path / "run"
    trigger = "trigger={after_s: 0.2, repeat: true, refractory_s: 0.5, treatments: [light]}"
    chosen = (rig, "--experiment", "triggered", "--set", trigger, "--set", "loom_s=0.1")
    animal = ("--animal", "wanderer", "--animal-set", "response={to: opto, speed_factor: 0}")
    options = ("--seconds", 2.1, "--seed", 3, "--quick", "--json", "--out", out)
    summary = json.loads(freemovr("simulate", *chosen, *animal, *options).stdout)
    assert summary["quick"] is True and "video.save is passed over" in summary["warnings"][0]
    run = Recording(out)
    tracks, events = run["kalman_estimates"].set_index("frame"), run["trial_events"]
    speeds = np.linalg.norm(tracks.loc[events.frame + 30, ["xvel", "yvel"]], axis=1)
    assert len(events) == 4 and ((speeds < 0.03) == (events.treatment == "light")).all()
    assert events.last_display_s.notna().all()
    freemovr("track", out, "--out", tmp_path / "again")
    again = Recording(tmp_path / "again")["kalman_estimates"].set_index("frame")
    assert again[XYZ].to_numpy() == pytest.approx(tracks[XYZ].to_numpy(), abs=1e-9)


def test_linked_rigs_rehearse_quickly(tmp_path):
    example = str(Path(__file__).parents[2] / "examples/linked_bowls.py")
    settings = ["trial_s=0.25", "rest_s=0", "order=sequential"]
    plan = make_plan("fishvr", example, animal="wanderer", seconds=1.5, seed=0, settings=settings)
    summary = simulate_linked(plan, tmp_path / "out", quick=True)
    a, b = map(Recording, summary["recordings"])
    assert summary["quick"] and a.manifest["quick"] and b.manifest["quick"]
    assert len(a["trials"]) and a["trials"].start_s.equals(b["trials"].start_s)
    assert "live" in set(b["partners_shown"].source)


@pytest.mark.parametrize(
    ("options", "detector", "message"),
    [
        ({"video": "all"}, {}, "Leave out --video"),
        ({"draw_all": True}, {}, "Leave out --draw-all"),
        (
            {},
            {"finder": {"name": "mine", "keypoints": ["head"], "body": ["head"]}},
            "without the finder",
        ),
    ],
)
def test_what_needs_images_is_refused(tmp_path, options, detector, message):
    rig = changed_rig(tmp_path / "rig", detector=detector)
    plan = make_plan(str(rig), "virtual_post", animal="wanderer", seconds=1, seed=0)
    with pytest.raises(InputError, match=message):
        simulate(plan, tmp_path / "out", quick=True, **options)
    assert not (tmp_path / "out").exists()


def test_a_batch_of_rows_is_written_as_single_rows_are():
    kinds = {"name": str, "count": int, "late": bool, "x": float, "note": str}
    table = Table("t.csv", "", tuple(Column(name, kind, "", "") for name, kind in kinds.items()))
    values = [0.1, 0.1, -0.0, 0.0, np.nan, np.nan, -np.inf, 1e-7, 2.0]
    rows = [('a,"b"\r\n', n // 2, n > 3, x, "nan" * (n % 2)) for n, x in enumerate(values)]
    assert table.format(MixedBlock(table, rows)) == table.format(rows)
