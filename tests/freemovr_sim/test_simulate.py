import json

import numpy as np
import pandas as pd
import pytest

from freemovr import InputError, Recording


@pytest.fixture(scope="module")
def simulate(freemovr, tmp_path_factory):
    def run(*options, rig="flycave", animal="wanderer", seconds=1, **expected):
        out = tmp_path_factory.mktemp("run") / "ça va.braid"
        arguments = ["--animal", animal, "--seconds", seconds, "--out", out, "--json", *options]
        result = freemovr("simulate", rig, "--experiment", "virtual_post", *arguments, **expected)
        return out, result

    return run


@pytest.fixture(scope="module")
def flight(simulate):
    out, result = simulate("--seed", 3, animal="fly", seconds=2)
    assert json.loads(result.stdout)["frames"] == 200
    return Recording(out)


def test_one_track_follows_the_truth_within_a_millimetre(flight):
    truth = pd.read_csv(flight.folder / "truth.csv")
    assert list(truth) == ["animal", "frame", "x", "y", "z", "qx", "qy", "qz", "qw"]
    both = pd.read_csv(flight.folder / "kalman_estimates.csv.gz").merge(truth, on="frame")
    error_m = both[["x_x", "y_x", "z_x"]].to_numpy() - both[["x_y", "y_y", "z_y"]].to_numpy()
    assert both.obj_id.nunique() == 1 and len(both) > 170
    assert 1e-6 < np.sqrt((error_m**2).sum(1).mean()) < 1e-3


def test_frames_use_the_newest_track_that_the_modelled_delays_allow(flight):
    model, frames = (
        flight.rig.simulation,
        flight["frames"].query("status == 'world' & focal_id > 0"),
    )
    age_s = frames.started_s - frames.exposure_s - model.camera_delay_s - model.tracker_delay_s
    assert frames.display.nunique() == 3 and len(frames) > 300
    assert age_s.min() > 0 and age_s.max() < 0.01 + 1e-9
    assert not frames.late.any()


def test_the_eye_is_drawn_where_the_animal_is_when_the_frame_is_seen(flight):
    truth, frames = flight["truth"], flight["frames"].query("focal_id > 0 & display_s < 1.99")
    true_m = np.transpose([np.interp(frames.display_s, truth.frame / 100, truth[a]) for a in "xyz"])
    # Without prediction, 0.3 m/s would leave it some 7 mm behind.
    assert np.median(np.linalg.norm(frames[["x", "y", "z"]] - true_m, axis=1)) < 0.002


def test_one_seed_gives_one_recording(simulations, flight):
    again = simulations.run("flycave", "virtual_post", None, "fly", 2, seed=3)
    assert again.tables == flight.tables
    for table in flight.tables:
        measured = ["draw_s", "detect_s", "track_s"]
        first, second = (r[table].drop(columns=measured, errors="ignore") for r in (flight, again))
        assert table == "textlog" or first.equals(second), table
    other = simulations.run("flycave", "virtual_post", None, "fly", 0.1, seed=4)
    assert not other["truth"].equals(flight["truth"][:10])


def blind_walk(simulations, **model):
    return simulations.run(simulations.rig("walking", **model), "virtual_post", None, "wanderer", 1)


def test_a_stall_holds_up_one_frame_and_skips_the_others(simulations):
    stalls = [{"at_s": 0.501, "duration_s": 0.05}]
    frames = blind_walk(simulations, eye_source="truth", stalls=stalls)["frames"]
    assert frames.swap_s[frames.late].tolist() == pytest.approx([67 / 120])
    assert np.diff(frames.swap_s).max() == pytest.approx(7 / 120)


def test_a_lag_delays_its_images_and_those_queued_behind_them(simulations):
    lags = [{"at_s": 0.495, "duration_s": 0.03, "delay_s": 0.03}]
    timing = blind_walk(simulations, lags=lags)["tracker_timing"][49:57]
    delays_ms = 1000 * (timing.received_s - timing.exposure_s)
    assert delays_ms.tolist() == pytest.approx([6, 36, 36, 36, 26, 16, 6, 6])


def test_cameras_drop_frames_at_the_stated_rate_and_the_track_survives(simulations):
    run = blind_walk(simulations, dropped_frames=0.2)
    assert run["tracker_timing"].cameras.sum() == pytest.approx(160, abs=17)
    # As on a rig, there is no frame where every camera lost its image.
    filmed = run["data2d_distorted"].query("frame > 50").frame.nunique()
    tracked = run["kalman_estimates"].query("frame > 50").groupby("obj_id").size()
    assert tracked.tolist() == [filmed] and filmed > 42


ANIMALS = """
from freemovr import Animal, Pose

class Clumsy(Animal):
    def live(self, habitat):
        yield Pose((0, 0, 0.001))
        yield 1 / 0

class Vague(Animal):
    def live(self, habitat):
        yield 0, 0, 0.001
"""


@pytest.mark.parametrize(
    ("animal", "message"),
    [("clumsy", r"at 0.01 s: .*mine.py, line 7: ZeroDivision"), ("vague", "Yield a Pose")],
)
def test_a_mistake_in_ones_own_animal_is_pointed_out(simulations, tmp_path, animal, message):
    (file := tmp_path / "mine.py").write_text(ANIMALS)
    with pytest.raises(InputError, match=message):
        simulations.run("walking", "virtual_post", None, animal, 1, plugins=[file])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--animal", "mous"], "Did you mean 'mouse'"),
        (["--condition", "pots"], "Did you mean 'post'"),
        (["--animal-set", "cuont=2"], "Did you mean 'count'"),
        (["--seconds", "-1"], "seconds: should be greater than 0"),
    ],
)
def test_a_mistake_is_explained_and_leaves_no_folder(simulate, options, message):
    out, result = simulate(*options, fails=True)
    assert message in result.stderr and not out.exists()
