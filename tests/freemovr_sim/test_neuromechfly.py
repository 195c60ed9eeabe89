"""On the real FlyGym and MuJoCo."""

import shutil
import sys

import numpy as np
import pandas as pd
import pytest

from freemovr import Habitat, InputError, Pose, Recording, load_rig
from freemovr.errors import SetupError
from freemovr.recording import Log, MemoryLog
from freemovr_analysis import write_report
from freemovr_plugins.animals import NeuroMechFly
from freemovr_plugins.animals.neuromechfly import body as bodies
from freemovr_plugins.animals.neuromechfly.clips import flygym_clip
from freemovr_plugins.animals.neuromechfly.eyes import CompoundEyes
from freemovr_plugins.animals.neuromechfly.gait import Gait
from freemovr_plugins.animals.neuromechfly.tables import JOINTS, LEGS, dof_name
from support.simulations import OPTOMOTOR, headings_deg, orientations, positions_m

pytestmark = pytest.mark.skipif(sys.version_info < (3, 12), reason="FlyGym 2 needs Python 3.12")
slow = pytest.mark.slow


@pytest.fixture(autouse=True, scope="module")
def _flygym():
    bodies.require_flygym()


def flygym_dofs():
    from flygym_demo.complex_terrain import get_default_locomotion_dof_order

    by_name = {dof.name: dof for dof in get_default_locomotion_dof_order()}
    return [by_name[dof_name(leg, *dof)] for leg in LEGS for dof in JOINTS.values()]


def replay(simulations, rig="walking", seconds=3, seed=0, **settings):
    arguments = ("virtual_post", "post", "neuromechfly_replay", seconds, seed)
    return simulations.run(rig, *arguments, **settings)


@pytest.fixture(scope="module")
def replayed(simulations):
    return replay(simulations)


def check_replay(run):
    path_m, frames = positions_m(run), run["frames"].query("focal_id > 0 & display_s < 2")
    assert len(path_m) == 201, "it ends with the clip"
    assert 0.012 < path_m[-1, 0] - path_m[0, 0] < path_m[-1, 0] < 0.015
    assert orientations(run["truth"]).apply((0, 0, 1))[:, 2].min() > np.cos(np.radians(20))
    eyes = run["true_heads"]
    true_m = [np.interp(frames.display_s, np.arange(201) / 100, eyes[axis]) for axis in "xy"]
    errors_m = np.hypot(frames.x - true_m[0], frames.y - true_m[1])
    assert len(frames) > 220 and errors_m.quantile(0.95) < 0.0005
    return [path_m[-1, 0], errors_m.quantile(0.95)]


def test_the_replayed_fly_walks_on_upright_and_the_display_follows(replayed):
    check_replay(replayed)


@slow
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_it_does_so_with_other_seeds(simulations, seed, record_property):
    record_property("figures", str(check_replay(replay(simulations, seed=seed))))


def test_the_legs_are_recorded_in_si_units(replayed):
    legs, body = replayed["fly_legs"], replayed["fly_body"]
    assert len(legs) == 6 * len(body) == 3000 and body.left_drive.isna().all()
    misses_rad = legs.tibia_pitch_target_rad - legs.tibia_pitch_rad
    assert 0.01 < misses_rad.std() < 0.3 * legs.tibia_pitch_rad.std()
    # A gain of 150 is in µN mm for each radian.
    free = legs.tibia_pitch_torque_n_m.abs() < 25e-9
    gain = np.polyfit(misses_rad[free], legs.tibia_pitch_torque_n_m[free], 1)[0]
    assert gain == pytest.approx(150e-9, rel=0.1)
    # The ground carries about 1 mg, and 1 µN of adhesion at each foot that is down.
    assert 9e-6 < 6 * legs.contact_force_n.mean() < 17e-6
    front = legs[legs.leg == 0]
    assert 0.3 < front.contact.mean() < 0.8
    assert (
        front.tarsus5_z[front.contact].median() < 1.5e-4 < front.tarsus5_z[~front.contact].median()
    )
    reach_m = front[["coxa_x", "coxa_y", "coxa_z"]].to_numpy() - body[["x", "y", "z"]].to_numpy()
    assert np.linalg.norm(reach_m, axis=1) == pytest.approx(0.33e-3, abs=0.05e-3)


def test_the_report_plots_the_legs_and_shows_a_video(replayed):
    summary = write_report(replayed.folder)
    page = (replayed.folder / "report.html").read_text()
    assert summary["true_eye_error_p95_deg"] > 0 and not summary["notes"]
    for part in ("Joint angles", "Actuator torques", "Ground contacts", "Forces on", "data:video/"):
        assert part in page


def test_the_true_pose_reaches_the_displays_with_its_orientation(simulations):
    rig = simulations.rig("walking", eye_source="truth")
    run = replay(simulations, rig, 0.2, start_m=(0.01, -0.02), heading_deg=90)
    frames = run["frames"].query("focal_id > 0")
    true = orientations(run["truth"].iloc[frames.track_frame])
    assert (true.inv() * orientations(frames)).magnitude().max() < 1e-9
    assert np.ptp(true.as_euler("ZYX", degrees=True)[:, 1]) > 1, "it pitches as it walks"
    assert positions_m(run)[0, :2] == pytest.approx((0.01, -0.0194), abs=1e-4)
    assert headings_deg(run)[0] == pytest.approx(90, abs=0.1)


def test_the_clip_is_smoothed_as_flygym_smooths_it():
    from flygym_demo.spotlight_data import MotionSnippet

    theirs = MotionSnippet().get_joint_angles(1e-4, flygym_dofs())
    ours = flygym_clip().smoothed()(np.arange(20_000) * 1e-4)
    assert np.abs(ours.reshape(-1, 42) - theirs).max() < 1e-5


def test_the_tabulated_gait_is_flygyms():
    import flygym_demo.complex_terrain as demo

    gait = Gait(1e-3, np.random.default_rng(4))
    seed = int(np.random.default_rng(4).integers(2**31))
    network = demo.make_tripod_cpg_network(1e-3, seed=seed)
    theirs = demo.CPGController(network, demo.PreprogrammedSteps(), flygym_dofs())
    network.intrinsic_amps = np.repeat([1.2, 0.4], 3)
    network.intrinsic_freqs = np.repeat([12.0, -12.0], 3)
    steps = [(*ours, theirs.step()) for ours in zip(*gait.walk(1.2, -0.4, 200), strict=True)]
    assert max(np.abs(ours.ravel() - step.joint_angles).max() for ours, _, step in steps) < 0.01
    assert np.mean([grips == step.adhesion_onoff for _, grips, step in steps]) > 0.99


def test_the_ommatidia_look_where_flygyms_own_do():
    """A ball, drawn by MuJoCo for FlyGym's retina, and worked out by geometry for ours."""
    import mujoco

    fly, ball_mm, radius_mm = bodies.walking_fly(), np.array([6.0, 2.0, 4.0]), 2.5
    fly.mjcf_root.body("c_thorax").add_geom(
        type=mujoco.mjtGeom.mjGEOM_SPHERE,
        pos=ball_mm,
        size=[radius_mm, 0, 0],
        rgba=[1, 1, 1, 1],
        mass=0,
        contype=0,
        conaffinity=0,
        name="ball",
    )
    body = bodies.FlyBody(fly, Pose())
    body.simulation.forward()
    eyes, white = CompoundEyes(body), body.simulation.get_ommatidia_readouts("fly")
    body.model.geom("fly/ball").rgba = 0, 0, 0, 1
    darkened = (white - body.simulation.get_ommatidia_readouts("fly")) / np.maximum(white, 0.01)
    body.simulation.eye_renderer.close()

    def look(pose, directions, from_m, detail_deg):
        rays = directions / np.linalg.norm(directions, axis=-1, keepdims=True)
        to_ball_mm = ball_mm - 1000 * from_m
        hit = np.linalg.norm(np.cross(rays, to_ball_mm), axis=-1) < radius_mm
        return (hit & ((rays * to_ball_mm).sum(-1) > 0))[..., None] * np.ones(3)

    ours = eyes.see(Habitat(None, 0.01, None, Log(), look), Pose())
    assert ours.shape == white.shape == (2, 721, 2) and not ours[white == 0].any()
    assert (ours > 0.5).sum((1, 2)).min() > 5, "both eyes see it"
    assert np.abs(ours - darkened).sum() < 0.2 * darkened.sum()


def turn_deg_per_s(simulations, condition, seconds, seed, rig="walking", animal="neuromechfly"):
    run = simulations.run(rig, "optomotor", condition, animal, seconds, seed, [OPTOMOTOR])
    # Its legs take a few steps to fall into a tripod, and it veers meanwhile.
    headings = headings_deg(run)[40:]
    return np.polyfit(np.arange(len(headings)) / 100, headings, 1)[0]


@pytest.mark.parametrize(
    ("seed", "seconds"), [(0, 0.9), *(pytest.param(s, 1.5, marks=slow) for s in range(1, 4))]
)
def test_it_turns_with_a_grating_and_not_on_grey(simulations, seed, seconds, record_property):
    left, right, grey = (
        turn_deg_per_s(simulations, name, seconds, seed) for name in ("left", "right", "grey")
    )
    record_property("figures", str([left, right, grey]))
    assert left > 45 and right < -45 and abs(grey) < 20


def nearest_to_post_m(simulations, condition, seconds, seed, **settings):
    arguments = ("walking", "virtual_post", condition, "neuromechfly", seconds, seed)
    return np.hypot(
        *(positions_m(simulations.run(*arguments, **settings))[:, :2] - (0.02, 0)).T
    ).min()


def test_it_walks_to_a_virtual_post(simulations):
    settings = {"start_m": (0.01, 0), "heading_deg": -50}
    assert nearest_to_post_m(simulations, "post", 1.1, 0, **settings) < 0.002  # the post's radius


@slow
@pytest.mark.parametrize(("seed", "heading_deg"), [(1, 90), (2, -90), (3, -110)])
def test_it_walks_there_only_if_it_sees_one(simulations, seed, heading_deg, record_property):
    post_m, none_m = (
        nearest_to_post_m(simulations, name, 2.6, seed, heading_deg=heading_deg)
        for name in ("post", "none")
    )
    record_property("figures", str([post_m, none_m]))
    assert post_m < 0.002 and none_m > 0.01


@slow
def test_it_keeps_off_the_wall_and_one_seed_gives_one_walk(simulations):
    first, second = (
        simulations.run("walking", "virtual_post", "none", "neuromechfly", 2.5, start_m=(0.025, 0))
        for _ in range(2)
    )
    assert 0.032 < np.hypot(*positions_m(first)[:, :2].T).max() < 0.04
    assert first["fly_legs"].equals(second["fly_legs"])


def test_a_controller_of_ones_own_gets_the_eyes_and_sets_the_drives(simulations):
    rig = simulations.rig("walking", eye_source="truth")
    arguments = (rig, "virtual_post", "post", "light_seeker", 0.1, 0, [OPTOMOTOR])
    drives = simulations.run(*arguments, heading_deg=-90)["fly_body"].query("time_s > 0.05")
    assert (drives.left_drive > drives.right_drive + 0.2).all(), "away from the post on its left"


@pytest.mark.parametrize("drives", [None, (1, np.nan), (1, 1, 1), (100, 0)])
def test_a_controllers_mistake_is_explained(drives):
    class Faulty(NeuroMechFly):
        def controller(self, habitat):
            return lambda senses: drives

    habitat = Habitat(load_rig("walking").arena, 0.01, np.random.default_rng(0), Log(), None)
    with pytest.raises(InputError, match="Return a left and a right drive"):
        next(Faulty(eyes_covered=True).live(habitat))


def test_without_flygym_it_says_what_to_install_and_leaves_no_folder(
    simulations, monkeypatch, tmp_path
):
    monkeypatch.setitem(sys.modules, "flygym.compose", None)
    with pytest.raises(SetupError, match=r"freemovr\[neuromechfly\]"):
        replay(type(simulations)(tmp_path))
    assert not list(tmp_path.iterdir())


def mean_forces_n(rows):
    """Of the ground and of adhesion, summed over the legs."""
    means = 6 * rows.drop(columns=["time_s", "leg"]).mean().to_numpy()
    return means[:3], means[3:]


def test_the_forces_on_a_standing_and_a_walking_fly_add_up_to_its_weight():
    def forces(heading_rad):
        body = bodies.FlyBody(bodies.walking_fly(), Pose.from_heading((0, 0, 0), heading_rad))
        gait, standing, walking = Gait(0.001, np.random.default_rng(0)), MemoryLog(), MemoryLog()
        body.aim(gait.rest_rad)
        body.warm_up()
        body.step(1000)
        body.record(standing, 0.0)
        speeds = []
        for angles_rad, grips in zip(*gait.walk(1.0, 1.0, 300), strict=True):
            body.aim(angles_rad)
            body.grip(grips)
            for _ in range(5):
                body.step(2)
                body.record(walking, body.steps * bodies.STEP_S)
                body._mujoco.mj_subtreeVel(body.model, body.data)
                speeds.append(1e-3 * body.data.subtree_linvel[body.model.jnt_bodyid[0]])
        tables = [pd.DataFrame(log.rows["fly_forces"]) for log in (standing, walking)]
        return 1e-3 * body.model.body_subtreemass[body.model.jnt_bodyid[0]], *tables, speeds

    mass_kg, standing, walking, speeds = forces(np.pi / 2)
    weight_n = 9.81 * mass_kg
    assert weight_n == pytest.approx(10e-6, rel=0.05)
    ground_n, adhesion_n = mean_forces_n(standing)
    assert adhesion_n == pytest.approx((0, 0, -6 * 40e-6), abs=1e-8), "FlyGym's gain is 40"
    assert ground_n + adhesion_n == pytest.approx((0, 0, weight_n), abs=0.02 * weight_n)
    ground_n, adhesion_n = mean_forces_n(walking)
    assert ground_n[2] > 10 * weight_n
    assert ground_n + adhesion_n == pytest.approx((0, 0, weight_n), abs=0.05 * weight_n)
    # Newton's second law gives the level axes. The fly's own x is the arena's y.
    sums_n = walking.groupby("time_s").sum()
    pushes_n = sums_n[["ground_x_n", "ground_y_n"]].to_numpy()
    gained = np.cumsum(pushes_n, 0) * 2 * bodies.STEP_S / mass_kg
    for found, true in zip(
        gained.T, (-np.array(speeds)[:, 1], np.array(speeds)[:, 0]), strict=True
    ):
        assert np.corrcoef(np.diff(found[::10]), np.diff(true[::10]))[0, 1] > 0.9


def test_the_recorded_forces_carry_the_replayed_fly(replayed):
    forces = replayed["fly_forces"]
    assert sum(mean_forces_n(forces)) == pytest.approx((0, 0, 10e-6), abs=0.7e-6)
    assert forces.ground_z_n.tolist() == pytest.approx(
        replayed["fly_legs"].contact_force_n.tolist()
    )


def test_the_rows_of_a_steered_fly_are_not_biased_by_the_steps_of_its_gait(simulations):
    run = simulations.run("walking", "virtual_post", "none", "neuromechfly", 0.7, eyes_covered=True)
    net_n = sum(mean_forces_n(run["fly_forces"].query("time_s > 0.2")))
    assert net_n == pytest.approx((0, 0, 10e-6), abs=0.5e-6)


def test_a_recording_from_before_the_forces_is_still_plotted(replayed, tmp_path):
    older = shutil.copytree(replayed.folder, tmp_path / "older")
    (older / "fly_forces.csv.gz").unlink()
    assert len(list(NeuroMechFly.report(Recording(older)))) == 5
