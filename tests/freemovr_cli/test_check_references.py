"""`check` follows each setting that refers to another."""

import shutil

import numpy as np
import pytest
import yaml

from freemovr import BoxZone, InputError, SphereZone, Trigger, load_rig
from freemovr.rig import built_in_rigs
from freemovr_cli.rig_checks import require_consistent
from freemovr_experiment import load_experiment, rehearse
from freemovr_experiment.reach import check_reach
from freemovr_plugins.experiments import VirtualPost
from support.in_process import freemovr_here

FAR = "{shape: box, lower_m: [2, 2, 2], upper_m: [3, 3, 3]}"


def walking(folder, text):
    shutil.copytree(built_in_rigs()["walking"].parent, folder, dirs_exist_ok=True)
    data = yaml.safe_load((folder / "rig.yaml").read_text())
    camera = load_rig("walking").camera_system.names[0]
    for key, section in yaml.safe_load(text.replace("CAMERA", camera)).items():
        (data[key][0] if key == "displays" else data.setdefault(key, {})).update(section)
    (folder / "rig.yaml").write_text(yaml.safe_dump(data))
    return load_rig(folder)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tracker: {plane_z_m: 1}", "plane_z_m is 1 m"),
        ("tracker: {plane_z_m: -0.02}", "plane_z_m is -0.02 m"),
        ("tracker: {min_cameras: 3}", "min_cameras is 3"),
        ("eye: {rest_m: [0, 0, 1]}", "rest_m is 0.999 m outside"),
        ("eye: {rest_m: [0.2, 0, 0]}", "rest_m is 0.16 m outside"),
        ("arena: {lower_m: [1, 1, 0], upper_m: [1.1, 1.1, 0]}", "No part of the arena"),
        ("detector: {masks: {nobody: {}}}", "masks lists 'nobody'"),
        ("detector: {masks: {CAMERA: {watch: [{centre_px: [9e+3, 0], radius_px: 9}]}}}", "hides"),
        ("detector: {cameras: {nobody: {}}}", "cameras lists 'nobody'"),
        ("displays: {photodiode: {size_px: 100, bits: 9}}", "does not fit in 854 x 480"),
        ("supervision: {nodes: {traker: {priority: 9}}}", "Did you mean 'tracker'"),
        ("simulation: {bumps: [{at_s: 1, camera: nobody}]}", "bumps.*nobody"),
        ("simulation: {leaks: [{at_s: 1, fall_m: 0.01}]}", "leaks"),
        ("simulation: {true_displays: [{name: no1, calibration: projectors.xml}]}", "'no1'"),
    ],
)
def test_a_rig_that_cannot_work_is_refused(tmp_path, text, message):
    rig = walking(tmp_path, text)
    with pytest.raises(InputError, match=message):
        require_consistent(rig)


def test_a_rig_near_its_limits_passes(tmp_path):
    nodes = "supervision: {nodes: {display_projector1: {}, link: {}}}"
    walking(tmp_path, f"tracker: {{plane_z_m: 0.003, min_cameras: 2}}\n{nodes}")
    assert freemovr_here("check", tmp_path).stdout.startswith("ok")


def test_no_experiment_starts_on_a_plane_outside_the_arena(tmp_path):
    with pytest.raises(InputError, match="plane_z_m"):
        rehearse(VirtualPost(), walking(tmp_path, "tracker: {plane_z_m: 1}"))


@pytest.mark.parametrize(
    ("rig", "name", "settings", "message"),
    [
        ("flycave", "virtual_post", [f"start_zone={FAR}"], "in start_zone on rig flycave"),
        ("flycave", "virtual_post", [f"stay_zone={FAR}"], "in stay_zone on"),
        (
            *("flycave", "virtual_post"),  # in the corner of the box round the cylinder
            ["start_zone={shape: cylinder, centre_m: [0.48, 0.48], radius_m: 0.05}"],
            "in start_zone on",
        ),
        (
            *("flycave", "figure_eight"),
            ["stay_zone={shape: sphere, centre_m: [0.45, 0, 0.5], radius_m: 0.05}"],
            "in start_zone and stay_zone on",
        ),
        ("walking", "figure_eight", [], "tracks at z = 0.001 m"),
    ],
)
def test_what_no_animal_can_meet_is_refused(rig, name, settings, message):
    experiment, plugins = load_experiment(name, settings=settings)
    with pytest.raises(InputError, match=message):
        rehearse(experiment, load_rig(rig), plugins)


def test_a_trigger_that_never_fires_is_refused():
    class Own(VirtualPost):
        go: Trigger

    for trigger, message in ((f"zone: {FAR}", "in go.zone on"), ("after_s: 9", "exceeds trial_s")):
        with pytest.raises(InputError, match=message):
            check_reach(Own(go=yaml.safe_load(trigger), trial_s=8), load_rig("flycave"), "own")


def test_a_plugins_own_zone_gets_a_warning():
    class Own(VirtualPost):
        goal: BoxZone = BoxZone(lower_m=(2, 2, 2), upper_m=(3, 3, 3))

    (warning,) = check_reach(Own(), load_rig("flycave"), "own")
    assert "in goal on" in warning


def test_a_ball_is_refused_just_if_it_misses_the_cylinder():
    rig, rng = load_rig("flycave"), np.random.default_rng(0)
    for x, y, z, size in rng.uniform((-0.7, -0.7, -0.2, -4), (0.7, 0.7, 1.2, -1), (60, 4)):
        ball = SphereZone(centre_m=(x, y, z), radius_m=10**size)
        gap_m = np.hypot(max(np.hypot(x, y) - 0.5, 0), max(-z, z - 1, 0)) - ball.radius_m
        if gap_m <= 0:
            assert check_reach(VirtualPost(start_zone=ball), rig, "") == []
        elif gap_m > 0.04:
            with pytest.raises(InputError, match="No animal"):
                check_reach(VirtualPost(start_zone=ball), rig, "")
