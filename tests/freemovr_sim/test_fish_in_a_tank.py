"""The `tank` rig's cameras, with their mirror images, through the real detector and without it."""

import numpy as np
import pandas as pd
import pytest

from flydra_tracker.detector import Detector
from freemovr import Pose, Recording, load_rig
from freemovr.formats import write_cameras
from freemovr.geometry.camera import CameraSystem
from freemovr.rig.simulation import SimulationSettings
from freemovr.rig.tank import TankSettings
from freemovr.rig.tracking import DetectorSettings
from freemovr_sim.bodies import Body, Build
from freemovr_sim.cameras import VirtualCamera
from support.in_process import freemovr_here as freemovr
from support.rigs import Beamer, changed_rig
from support.tank_sights import BOX, sights

PLUGIN = """
import numpy as np
from freemovr import Animal, Pose
from support.tank_sights import tour

class Tourist(Animal):
    count: int

    def live(self, habitat):
        path = tour(1000, self.count, habitat.arena.lower_m, habitat.arena.upper_m, 0.003)
        for here, there in zip(path, path[1:]):
            yield [Pose.from_heading(a, np.arctan2(*(b - a)[1::-1])) for a, b in zip(here, there)]
"""


def toured(simulations, folder, count, seconds, quick=False, **tracker):
    (plugin := folder / "tourist.py").write_text(PLUGIN)
    tracker = {"preset": "fish", "body_length_m": 0.01, **tracker}
    rig = changed_rig(folder / "rig", "tank", tracker=tracker)
    return simulations.run(
        rig, "virtual_post", None, "tourist", seconds, plugins=(plugin,), quick=quick, count=count
    )


def off_m(rows, truth):
    true_m = truth[["x", "y", "z"]].to_numpy().reshape(truth.frame.nunique(), -1, 3)
    gaps_m = rows[["x", "y", "z"]].to_numpy()[:, None] - true_m[rows.frame]
    return np.linalg.norm(gaps_m, axis=-1).min(1)


@pytest.mark.parametrize(
    ("camera_m", "point_m"),
    [((0.02, -0.6, -0.04), (0.02, 0.07, -0.005)), ((0.55, 0.5, -0.05), (0.11, 0.065, -0.05))],
    ids=["in the surface", "through two walls"],
)
def test_a_second_sight_is_drawn_where_a_ray_finds_it_and_as_strongly(camera_m, point_m):
    pinhole = Beamer("camera", camera_m, (0, 0, -0.05), 900, (640, 512))
    settings = SimulationSettings(glints=0, specks=0)
    rng, tank = np.random.default_rng(0), TankSettings(**BOX).medium()
    virtual = VirtualCamera(pinhole.camera(), tank, settings, rng)
    detector = Detector(DetectorSettings(bodies=False), *pinhole.size_px)
    detector.start(virtual.expose([]))
    found = detector.detect(virtual.expose([Body(Build("fly", [0.003] * 3), Pose(point_m))]))
    traced = np.concatenate([pixels for _, pixels in sights(pinhole, np.array([point_m]))])
    gaps_px = np.linalg.norm(np.c_[found["x"], found["y"]] - traced[:, None], axis=-1)
    assert gaps_px.shape == (2, 2) and gaps_px.min(1).max() < 0.2
    contrasts = found["mean_val"] - found["cur_val"]
    assert contrasts.min() > 0.7 * contrasts.max()


@pytest.mark.parametrize(
    ("count", "seconds", "quick", "animals"),
    [
        (6, 0.7, False, None),
        (4, 3, True, 4),
        pytest.param(1, 9.9, False, 1, marks=pytest.mark.slow),
        pytest.param(4, 9.9, False, None, marks=pytest.mark.slow),
    ],
)
def test_fish_along_the_walls_have_one_track_each(
    simulations, tmp_path, count, seconds, quick, animals
):
    run = toured(simulations, tmp_path, count, seconds, quick, animals=animals)
    tracks, truth = run["kalman_estimates"], run["truth"]
    assert run["data2d_distorted"].x.count() > 4.3 * len(truth)  # more than one in each camera
    assert tracks.obj_id.nunique() == count and len(tracks) > 0.96 * len(truth)
    # A blob's centre is 0.45 mm ahead of the body's, and shadows and images pull at it.
    assert np.percentile(off_m(tracks, truth), 95) < 0.0012
    assert np.median(off_m(run["heads"].query("source == 1"), run["true_heads"])) < 0.0003
    assert run["events"].query("level != 'info'").empty


def test_a_run_is_tracked_again_through_its_tank(simulations, tmp_path):
    run = toured(simulations, tmp_path, 1, 0.6, quick=True)
    cameras, bare = load_rig("tank").camera_system, tmp_path / "bare.xml"
    write_cameras(CameraSystem(cameras.cameras), bare)
    for number, options in enumerate([(), ("--rig", "tank"), ("--calibration", bare)]):
        freemovr("track", run.folder, "--smooth", "--out", out := tmp_path / f"{number}", *options)
        again = Recording(out)
        assert again.cameras.water == run.cameras.water == cameras.water
        rows = pd.concat([again["kalman_estimates"], again["smoothed_estimates"]])
        assert len(rows) > 100 and np.median(off_m(rows, run["truth"])) < 0.0007
    refused = freemovr("track", run.folder, "--water-z", 0, "--out", tmp_path / "no", fails=True)
    assert "cannot be used with a tank" in refused.stderr
    freemovr("export", run.folder, packed := tmp_path / "run.braidz")
    freemovr("track", packed, "--calibration", bare, "--out", tmp_path / "unpacked")
    assert Recording(tmp_path / "unpacked").cameras.water == cameras.water
    braid = pytest.importorskip("pybraidz_chunked_iter")
    assert sum(len(each["data"]["x"]) for each in braid.chunk_on_num_frames(str(packed), 99)) > 50
