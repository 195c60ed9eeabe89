"""From a settings file to the recording, its grades and its replay."""

import json
import math
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from freemovr import (
    Box,
    Experiment,
    Group,
    InputError,
    Instances,
    Layers,
    Ramp,
    Recording,
    Sphere,
    World,
    load_rig,
)
from freemovr.layers import read_world
from freemovr.plan import Choice, Plan
from freemovr.plugins import Plugins
from freemovr.recording import MemoryLog
from freemovr.rig import find_rig
from freemovr.world_state import WorldSpec
from freemovr_analysis import Replay, Study
from freemovr_analysis.export import export
from freemovr_analysis.sources import UntrustedError
from freemovr_experiment import Runner, dry_run, load_experiment, rehearse
from freemovr_experiment.pretend import pretend_tracks
from freemovr_experiment.provenance import start_recording
from freemovr_plugins import experiments, worlds
from freemovr_rig.resuming import SETUP_KEY, require_same_run, setup_digest
from freemovr_sim import simulate
from support.experiments import Bench

PLUGIN = """
from freemovr import AnyWorld, Experiment, ExistingPath, Sphere, Texture, World


class Post(World):
    virtual_animals = ("ball",)
    picture: ExistingPath

    def build(self, scene):
        scene.add(Sphere(name="ball", diameter_m=0.04, texture=Texture(self.picture)))

    def pose(self, scene, moment):
        scene["ball"].position_m = (0.3, 0.4 * moment.elapsed_s, 0.5)


class Show(Experiment):
    conditions = {"level": {"elevation_deg": 0}, "overhead": {"elevation_deg": 90}}
    order = "sequential"
    repeats = 1
    trial_s = 0.4
    rest_s = 0
    scenery: AnyWorld

    def start(self, trial):
        trial.show(self.scenery)

    def step(self, trial, animal):
        if trial.elapsed_s > 0.05:
            trial.update(loom={"visible": True, "elevation_deg": trial.condition.elevation_deg})
"""
SETTINGS = """
experiment: show.py
scenery:
  world: layers
  stripes: {world: grating, frequency_hz: 2}
  own: {world: user.post, picture: red.png}
  loom: {world: looming_disc, azimuth_deg: 180, start_deg: 20, visible: false}
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A recording whose sources are gone, and a frame of each display as it was drawn."""
    home, out = tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("out") / "run"
    (home / "show.py").write_text(PLUGIN)
    (home / "show.yaml").write_text(SETTINGS)
    Image.new("RGB", (2, 2), "red").save(home / "red.png")
    experiment, plugins = load_experiment(str(home / "show.yaml"))
    points = [(0, 0, 0, 0.5), (1.2, 0.1, 0, 0.5)]
    animal = Choice(name="waypoints", settings={"points": points})
    chosen = {"experiment": Choice.of(experiment), "plugins": plugins.files, "animal": animal}
    drawn = {}

    def keep(display, record):
        if record.count == 36:
            drawn[record.display] = record, display.renderer.read_pixels()

    simulate(Plan(rig=find_rig("flycave"), seconds=1.2, **chosen), out, on_frame=keep)
    shutil.rmtree(home)
    return out, drawn


def test_layers_change_without_a_restart_and_replay_exactly_from_the_recording(run):
    out, drawn = run
    states = Recording(out)["world_states"].query("trial == 0")
    assert len(states) == 2 and states.started_s.nunique() == 1
    with pytest.raises(UntrustedError, match=r"user\.post"), Replay(out) as replay:
        replay.on_screen([0.3])
    with Replay(out, trust_plugins=True) as replay:
        for record, pixels in drawn.values():
            again = replay.on_screen([record.display_s + 1e-4])[0][record.display]
            assert (replay.draw(again) == pixels).all()


def test_a_virtual_animal_is_recorded_where_it_is_drawn_for_every_camera_frame(run):
    out, drawn = run
    recording = Recording(out)
    rows, start_s = recording["virtual_animals"].query("trial == 0"), recording["trials"].start_s[0]
    assert set(rows.name) == {"own.ball"} and set(np.diff(rows.frame)) == {1} and len(rows) > 38
    joined = rows.merge(recording["tracker_timing"], on="frame")
    assert (joined.time_s == joined.exposure_s).all()
    assert rows.y.to_numpy() == pytest.approx(0.4 * (rows.time_s - start_s), abs=1e-6)
    with Replay(out) as replay:
        record, pixels = max(
            drawn.values(), key=lambda shot: np.sum(shot[1][..., 0] > shot[1][..., 1])
        )
        red = (pixels[..., 0] > 100) & (pixels[..., 1] < 20)
        seen = replay.maps[record.display].points_m[red].mean(0) - record.eye.position_m
    logged = [np.interp(record.target_s, rows.time_s, rows[axis]) for axis in "xyz"]
    logged = np.subtract(logged, record.eye.position_m)
    assert seen / np.linalg.norm(seen) == pytest.approx(logged / np.linalg.norm(logged), abs=0.004)


def test_virtual_animals_are_exported(run, tmp_path):
    pynwb, rows = pytest.importorskip("pynwb"), Recording(run[0])["virtual_animals"]
    export(run[0], tmp_path / "v.parquet", table="virtual_animals")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "v.parquet"), rows)
    export(run[0], tmp_path / "v.nwb")
    with pynwb.NWBHDF5IO(tmp_path / "v.nwb") as io:
        series = io.read().processing["behavior"]["virtual_own.ball"]["position"]
        assert (series.data[:] == rows[["x", "y", "z"]].to_numpy()).all()


def test_a_loom_in_the_open_end_spoils_the_grade_and_older_recordings_still_get_one(run, tmp_path):
    with Study(run[0]) as study:
        trials = study.graded_trials()
    assert list(trials.off_screen_percent) == [0, 100] and list(trials.grade) == ["good", "poor"]
    assert trials.marks[1] == "'loom.disc' had no screen for 100% of its showing"
    older = shutil.copytree(run[0], tmp_path / "old", ignore=shutil.ignore_patterns("stimuli*"))
    with Study(older) as study:
        trials = study.graded_trials()
    assert trials.off_screen_percent.isna().all() and set(trials.grade) == {"good"}


def test_check_warns_of_a_loom_where_no_screen_is(freemovr):
    (_, found) = json.loads(
        freemovr("check", "flycave", "looming", "--set", "elevation_deg=70", "--json").stdout
    )["checks"]
    assert found["ok"] and "Warning: Condition 'looming'" in found["message"]


def test_a_simulation_repeats_that_warning(tmp_path):
    experiment = Choice.of(experiments.Looming(elevation_deg=-80))
    plan = Plan(rig=find_rig("flycave"), experiment=experiment, animal=Choice(name="wanderer"))
    summary = simulate(plan.changed(seconds=0.1), tmp_path / "run")
    assert any("'disc' falls where no projector" in text for text in summary["warnings"])


class Showing(Experiment):
    _world: World

    def start(self, trial):
        trial.show(self._world)


def showing(world):
    experiment = Showing()
    experiment._world = world
    return experiment


@pytest.mark.parametrize(
    ("z_m", "elevation_deg", "missed"),
    [(0.5, 35, False), (0.5, 58, True), (0.9, 35, True), (0.9, -50, False)],
)
def test_the_screen_is_judged_from_where_the_animal_is(z_m, elevation_deg, missed):
    """The wall is 0.5 m away and 1 m high, so from the middle its top is 45° up."""
    world = worlds.LoomingDisc(elevation_deg=elevation_deg)
    run = dry_run(showing(world), "flycave", lambda time_s: (0.01 * time_s, 0, z_m), 0.3)
    assert [row["off_screen_percent"] for row in run.log.rows["stimuli"]] == [100 * missed]


def test_a_wall_that_no_projector_lights_is_no_screen():
    rig = load_rig("flycave")
    rig = rig.changed(displays=rig.displays[:1])
    warned = [
        bool(rehearse(showing(worlds.LoomingDisc(azimuth_deg=azimuth_deg)), rig).preview.warnings)
        for azimuth_deg in range(0, 360, 30)
    ]
    assert 5 <= sum(warned) <= 8


@pytest.mark.parametrize(
    ("rig", "names"),
    [
        ("flycave", "VirtualPost Looming Confinement FigureEight"),
        ("walking", "VirtualPost"),
        ("fishvr", "Leader Swarm Portals Looming"),
        ("mousemaze", "ElevatedMaze"),
    ],
)
def test_no_built_in_experiment_is_warned_of_on_its_own_rig(rig, names):
    for name in names.split():
        assert rehearse(getattr(experiments, name)(), load_rig(rig)).preview.warnings == []


class Shoal(World):
    virtual_animals = ("shoal", "shy")

    def build(self, scene):
        shoal = Instances(
            Box(size_m=(0.1, 0.1, 0.1)), [(1, 0, 0, 0.3), (0, 1, 0, -2)], name="shoal"
        )
        shy = Sphere(name="shy", diameter_m=0.1)
        turn = Rotation.from_rotvec((0.4, -0.2, 1)).as_quat()
        scene.add(Group(shoal, shy, position_m=(0, 0, 0.5), scale=0.2, orientation_xyzw=turn))

    def pose(self, scene, moment):
        scene["shy"].visible = moment.elapsed_s > 0.095


@pytest.mark.parametrize("clock", ["simulated", "wall"])
def test_crowds_in_groups_are_placed_in_the_rig_and_hidden_animals_have_no_rows(clock):
    log = MemoryLog()
    runner = Runner(showing(Shoal()), load_rig("flycave"), log, seed=0, clock=clock)
    for frame in range(20):
        animals = {0: ((frame / 100, 0, 0.5), (1, 0, 0))}
        runner.step(pretend_tracks(frame, frame / 100, animals), frame / 100)
    runner.finish(0.2)
    rows = pd.DataFrame(log.rows["virtual_animals"])
    assert rows.name.value_counts().to_dict() == {"shoal.0": 20, "shoal.1": 20, "shy": 10}
    second, turn = rows[rows.name == "shoal.1"].iloc[0], Rotation.from_rotvec((0.4, -0.2, 1))
    assert list(second[["x", "y", "z"]]) == pytest.approx(
        np.add(turn.apply((0, 0.2, 0)), (0, 0, 0.5)), abs=1e-6
    )
    logged = Rotation.from_quat(list(second[["qx", "qy", "qz", "qw"]]))
    assert logged.approx_equal(turn * Rotation.from_euler("z", -2), atol=1e-5)


def test_a_misnamed_virtual_animal_fails_the_rehearsal():
    class Misnamed(Shoal):
        virtual_animals = ("shaol",)

    with pytest.raises(InputError, match="Did you mean 'shoal'"):
        Bench(showing(Misnamed()))


def test_a_replay_shifts_the_ramps_of_layers():
    class Yoked(Experiment):
        conditions = {"live": {}, "yoked": {"replay_of": "live"}}
        order, trial_s, rest_s, repeats = "sequential", 0.2, 0.1, 1

        def start(self, trial):
            fish = worlds.VirtualFish(circle_radius_m=0, x_m=Ramp(rate=1, reference_s=trial.now_s))
            trial.show(Layers(drum=worlds.TexturedCylinder(), other=fish))

    run = dry_run(Yoked(), "flycave", lambda time_s: (0.1 * time_s, 0, 0.5), 1)
    rows = pd.DataFrame(run.log.rows["virtual_animals"])
    for trial in run.trials:
        own = rows[rows.trial == trial.trial]
        assert len(own) > 15 and list(own.x) == pytest.approx(list(own.time_s - trial.start_s))
    assert len(run.trials) == 2


def test_triggered_takes_a_background_that_its_looms_do_not_restart():
    settings = ["background={world: grating, frequency_hz: 1}", "trigger.treatments=[loom]"]
    experiment, _ = load_experiment("triggered", settings=settings)
    run = dry_run(experiment, "flycave", lambda t: (0.3 * math.cos(t), 0, 0.5), 6)
    states = [state for state in run.states if state.trial == 0]
    assert [state.world.parameters["loom"]["visible"] for state in states].count(True) == 1
    assert len({state.started_s for state in states}) == 1


def test_mistakes_in_layers_name_the_remedy():
    both = Layers(back=worlds.Grating(), loom=worlds.LoomingDisc())
    for change, message in (
        ({"visible": True}, "no layer 'visible', only back, loom"),
        ({"loom": {"visibel": True}}, "Did you mean 'visible'"),
        ({"loom": {"world": "gratin"}}, "Did you mean 'grating'"),
        ({"loom": 3}, "loom: should be a world"),
    ):
        with pytest.raises(InputError, match=message):
            both.changed(**change)
    with pytest.raises(ValueError, match="cannot be named 'pose'"):
        Layers(pose=worlds.Post())
    with pytest.raises(InputError, match="could not find the world Shoal"):
        rehearse(showing(Layers(own=Shoal())), load_rig("flycave"), Plugins())
    with pytest.raises(InputError, match="no World named 'shoal'"):  # though it has been imported
        read_world(WorldSpec("layers", {"own": {"world": "shoal"}}), Plugins())


def test_a_leader_that_bursts_keeps_its_mean_speed_and_rests_its_tail_in_glides():
    leader = experiments.Leader(bursts_per_s=2, speed_m_per_s=0.03)
    run = dry_run(leader, "fishvr", lambda t: (0.08, 0.01 * t, -0.03), 2.01, condition="omega_0")
    rows = pd.DataFrame(run.log.rows["virtual_animals"])
    speeds = 100 * np.hypot(np.diff(rows.x), np.diff(rows.y))
    assert speeds.mean() == pytest.approx(0.03, rel=0.02) and speeds.max() > 3 * speeds.min()
    efforts = np.array([state.world.parameters["tail_effort"] for state in run.states[:200]])
    assert efforts[60:65].min() > 0.9 and efforts[80:100].max() < 0.01


def test_each_agent_of_a_swarm_has_a_row_where_it_was_streamed():
    run = dry_run(
        experiments.Swarm(), "fishvr", lambda t: (t / 50, 0, -0.03), 0.3, condition="swarm"
    )
    rows, state = pd.DataFrame(run.log.rows["virtual_animals"]), run.states[20]
    own = rows[rows.time_s == state.arrays_s]
    assert list(own.name) == [f"agents.{number}" for number in range(10)]
    assert own[["x", "y", "z"]].to_numpy() == pytest.approx(state.arrays["positions_m"], abs=1e-6)
    assert own.qz.to_numpy() == pytest.approx(np.sin(state.arrays["headings_rad"] / 2), abs=1e-5)


def test_a_recording_resumes_after_its_experiment_has_gained_a_setting(tmp_path):
    rig, chosen = load_rig("fishvr"), Choice.of(experiments.Leader())
    plan = Plan(rig=find_rig("fishvr"), experiment=chosen)
    older = {key: value for key, value in chosen.settings.items() if key != "bursts_per_s"}
    start_recording(
        tmp_path / "run",
        plan.changed(experiment=chosen.changed(settings=older)),
        rig,
        tracking_params={},
        experiment={},
        manifest={SETUP_KEY: setup_digest(rig, ())},
    ).close()
    require_same_run(tmp_path / "run", plan, rig)
    other = plan.changed(experiment=Choice.of(experiments.Leader(bursts_per_s=2)))
    with pytest.raises(InputError, match="another experiment"):
        require_same_run(tmp_path / "run", other, rig)
