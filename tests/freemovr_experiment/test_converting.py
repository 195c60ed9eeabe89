"""The original's condition files, converted, against its formulas as worked out here."""

import json
import math

import numpy as np
import pytest
import yaml
from scipy import signal

from freemovr import InputError, Recording
from freemovr_experiment import dry_run
from freemovr_experiment.converting.conversion import convert
from freemovr_experiment.loading import load_experiment
from support import original_conditions as lab
from support.in_process import freemovr_here
from support.simulations import positions_m

BASE = yaml.safe_load(lab.ROTATION)["checks"]


@pytest.fixture
def new(tmp_path):
    """Converts a file's text, or one condition's changes from BASE. Gives the experiment, too."""
    lab.write_assets(tmp_path / "data")

    def run(text=None, name="perturbation", **changes):
        out = tmp_path / f"out{len(list(tmp_path.glob('out*')))}"
        (tmp_path / "old.yaml").write_text(text or yaml.safe_dump({name: BASE | changes}))
        words = ["--from-original", tmp_path / "old.yaml", "--assets", tmp_path / "data"]
        told = json.loads(
            freemovr_here("new", "experiment", "x", *words, "--out", out, "--json").stdout
        )
        run.file, run.notes = out / "x.yaml", "\n".join(told["notes"])
        return load_experiment(str(run.file))[0]

    return run


def circling(time_s, z_m=0.5):
    angle_rad = 1.5 * time_s
    return (
        *lab.RING_CENTRE_M + lab.RING_RADIUS_M * np.array([np.cos(angle_rad), np.sin(angle_rad)]),
        z_m,
    )


def logged(run, name):
    rows = [row for row in run.log.rows["trial_values"] if row["name"] == name and not row["trial"]]
    return np.array([(row["time_s"], row["value"]) for row in rows]).T


def test_rotation_has_the_originals_drum_gain_and_vertical_offset(new):
    experiment = new(lab.ROTATION)
    assert list(experiment.conditions) == ["checks", "grey", "conflict_post", "perturbation_step"]
    run = dry_run(
        experiment, "flycave", lambda t: (0.3 * t - 0.1, -0.1, 0.8), 0.5, condition="checks"
    )
    drum = run.shown(run.trials[0])[-1].world.parameters
    assert (drum["diameter_m"], drum["height_m"], drum["follows_eye"]) == (20, 50, "")
    assert drum["v_offset"]["rate"] == pytest.approx(0.2 * (0.8 - 0.6))  # down, for a fly too high
    x_m, y_m = logged(run, "target_m.x")[1, -1], logged(run, "target_m.y")[1, -1]
    assert math.dist((x_m, y_m), lab.RING_CENTRE_M) == pytest.approx(lab.RING_RADIUS_M, abs=1e-4)
    bearing_rad = math.atan2(y_m + 0.1, x_m - 0.047)
    assert drum["rotation_rad"]["rate"] == pytest.approx(0.3 * 6 * bearing_rad)

    run = dry_run(experiment, "flycave", circling, 0.1, condition="conflict_post")
    layers = run.shown(run.trials[0])[-1].world.parameters
    assert list(layers["model"]["position_m"]) == [-0.15, 0.25, 0]
    assert (layers["scenery"]["height_m"], layers["scenery"]["follows_eye"]) == (2.5, "xy")


def test_a_perturbation_waits_for_its_place_swaps_the_image_and_ends_the_trial(new):
    run = dry_run(new(lab.ROTATION), "flycave", circling, 5.5, condition="perturbation_step")
    times_s, turns = logged(run, "turn_rad_per_s")
    during_s = times_s[turns == 1.8]
    lead_rad = 2 * math.asin(0.1 / 2 / lab.RING_RADIUS_M)
    assert during_s[0] == pytest.approx((0.46 * math.tau - lead_rad) / 1.5, abs=0.02)
    assert np.ptp(during_s) == pytest.approx(3, abs=0.02) and run.trials[0].reason == "perturbed"
    white = [
        s.effective_s for s in run.shown(run.trials[0]) if "white" in s.world.parameters["image"]
    ]
    assert white[0] == during_s[0]


def multitone(times_s, phases_rad):
    """Three tones a second for 2 s, from the second harmonic, by an inverse transform."""
    spectrum = np.zeros(2049, complex)
    spectrum[2:8] = np.exp(1j * np.asarray(phases_rad))
    wave = np.fft.irfft(spectrum)
    return 1.5 * np.interp(times_s, np.arange(4096) / 2048, wave) / np.abs(wave).max()


SHAPIRO = np.pi * (np.array([1, 1, 1, -1, 1, 1]) < 0)
SIGNALS = {
    "step_rotation_rate|-1.5|2": lambda t: -1.5 + 0 * t,
    "stepn_rotation_rate|1|0.7|2": lambda t: 0.7 + 0 * t,
    "tone_rotation_rate|-1.5|2|30|3": lambda t: 1.5 * np.sin(6 * np.pi * t + np.pi / 6),
    **{
        f"chirp_rotation_rate|{m}|1.5|2|1|5": lambda t, m=m: 1.5 * signal.chirp(t, 1, 2, 5, m, 90)
        for m in ("linear", "quadratic", "logarithmic")
    },
    "multitone_rotation_rate|rudinshapiro|1.5|2|2|3|": lambda t: multitone(t, SHAPIRO),
    "multitone_rotation_rate|rudinshapiro2|1.5|2|2|3|": lambda t: multitone(t, SHAPIRO - np.pi / 2),
    "multitone_rotation_rate|randomphase|1.5|2|2|3|7": lambda t: multitone(
        t, np.random.RandomState(7).uniform(size=6) * 2 * np.pi
    ),
    "rbs_rotation_rate|-0.4|0.6|0.25|2|42": lambda t: np.where(
        np.random.RandomState(42).choice((True, False), 8), 0.6, -0.4
    )[(t * 4).astype(int)],
    "idinput_rotation_rate|sine|2|0|5|1.5||||1": lambda t: (t * 100).astype(int) / 100,
}


@pytest.mark.parametrize("description", SIGNALS)
def test_each_perturbation_is_the_originals_signal(new, tmp_path, description):
    (tmp_path / "data/idinput").mkdir()
    np.save(tmp_path / "data/idinput/idinput_sine_2_0_5_1.5____1.npy", np.arange(200) / 100)
    times_s = np.arange(0.003, 2, 0.01)
    for changes in (
        {"perturb_desc": f"{description}|t1.5"},
        {"perturb_desc": description, "perturb_criteria": "t1.5"},
    ):
        ours = new(**changes).conditions["perturbation"].perturbation
        values = [ours.apply(9, 1.5 + time_s) for time_s in times_s]
        assert values == pytest.approx(SIGNALS[description](times_s), abs=0.005)


def test_a_perturbation_of_z_adds_to_the_offsets_rate(new):
    experiment = new(perturb_desc="step_z|0.5|1|t0", perturb_additive="yes")
    run = dry_run(experiment, "flycave", circling, 0.1)
    rate = run.shown(run.trials[0])[-1].world.parameters["v_offset"]["rate"]
    assert rate == pytest.approx(0.5 + 0.2 * (0.5 - 0.6))


def test_stars_stream_towards_the_target_and_take_a_perturbation(new):
    more = {
        "svg_path": "",
        "perturb_desc": "step_translation_rate|2|1|t0.3",
        "y_perturb_vector": -3,
    }
    old = yaml.safe_load(lab.TRANSLATION)
    experiment = new(yaml.safe_dump(old | {"perturbation": old["plain"] | more}))
    stars = experiment.conditions["cuda"].stars
    assert (stars.count, stars.cube_m, stars.lifetime_s) == (2500, 20, None)
    assert experiment.conditions["plain"].stars.lifetime_s == 5
    run = dry_run(experiment, "flycave", lambda t: (0.1, -0.2, 0.5), 0.5, condition="perturbation")
    flows = [state.world.parameters["flow"] for state in run.shown(run.trials[0])]
    assert flows[1]["velocity_m_per_s"] == pytest.approx([-0.5, 1, 5 * 0.2])
    assert flows[-1]["velocity_m_per_s"] == pytest.approx([2, -6, 1])


def test_confinement_starts_hides_and_stops_by_each_conditions_outline(new):
    experiment = new(lab.CONFINEMENT)
    # The second box reaches from x = 0.1 to 0.3, and from y = 0 up to 0.2.
    run = dry_run(experiment, "flycave", lambda t: (0.1 * t, 0.15, 0.5), 4, condition="boxes")
    (trial,) = run.trials
    assert (trial.start_s, trial.end_s) == pytest.approx((1.2, 3.52), abs=0.02)
    states = run.shown(trial)
    hidden_s = next(state.effective_s for state in states if state.world.name == "blank")
    assert trial.reason == "escaped" and hidden_s == pytest.approx(3.12, abs=0.02)
    later = next(state for state in states if state.effective_s > trial.start_s + 0.995)
    assert later.world.parameters["position_m"][2] == pytest.approx(-2)
    assert list(later.world.parameters["scale"]) == [1, 1, 2]

    run = dry_run(experiment, "flycave", lambda t: (-0.1 * t, 0.1, 0.5), 4, condition="nothing")
    assert (run.trials[0].start_s, run.trials[0].end_s) == pytest.approx((1, 3.52), abs=0.02)
    assert experiment.conditions["nothing"].fixed_eye
    assert experiment.conditions["pillar"].lag_s == 0.02


def test_what_is_not_carried_over_is_named_in_print_and_in_the_file(new):
    old = {
        "closed": BASE | {"laser\nmw": 3, "model_descriptor": "pillar.osg|0|0|0"},
        "conflict": BASE | {"z_target": "+0.5", "z_gain": "nan"},
        "loop": BASE,
        "open": BASE | {"gain": math.nan},
        "mpc": BASE | {"gain": "mpc|1|2"},
        "tiny": BASE | {"radius_when_locked": 0},
        "stripes": {"wavelength": 20},
        "walls": {"stimulus_filename": "pillar.osg"},
    }
    experiment = new(yaml.safe_dump(old))
    assert list(experiment.conditions) == ["closed", "conflict", "loop", "open"]
    assert experiment.conditions["open"].replay_of == "loop"
    assert experiment.conditions["closed"].model is None
    heading = " ".join(new.file.read_text().replace("#", "").split())
    for words in (
        "Not carried over: laser mw: 3. (closed)",
        "Ignored, as in the original: model_descriptor",
        "with z_gain NaN",
        "replays the latest trial of loop, vertical motion included",
        "Left out: mpc: gain is 'mpc|1|2', which is no number.",
        "Left out: tiny: as converted: conditions.tiny.drum.diameter_m",
        "Left out: stripes: its keys (wavelength)",
        "x_confinement.yaml",
        "500 pixels to the metre",
    ):
        assert words in new.notes and words in heading
    assert list(load_experiment(str(new.file.with_name("x_confinement.yaml")))[0].conditions) == [
        "walls"
    ]


def test_a_repeated_key_counts_last_as_in_the_original_and_is_named(new):
    experiment = new("1.10: {cylinder_image: gray.png, gain: 1, gain: 2}")
    assert experiment.conditions["1.10"].gain_per_s == 2 and "'gain' is given twice" in new.notes


def test_untidy_conditions_convert(new):
    old = {
        "experiment": BASE | {"model_descriptor": "None", "perturb_desc": ""},
        "stars": yaml.safe_load(lab.TRANSLATION)["plain"] | {"radius_when_locked": -10},
        "walls": {"stimulus_filename": "boxes.svg.osg", "start_buffer": 0, "stop_buffer": "None"},
    }
    assert new(yaml.safe_dump(old)).conditions["experiment"].model is None
    assert "Left out" not in new.notes and "perturb_desc" not in new.notes
    assert "Not carried over: radius_when_locked: -10. (stars)" in new.notes
    assert "rotation_rate_max is 10, since it is not given. (experiment)" in new.notes


def test_the_pieces_of_a_drawing_are_joined_as_in_the_original(new, tmp_path):
    (tmp_path / "data/two.svg").write_text(
        '<svg><path d="m 250,250 h 50 v 50 z m -50,0 h -100 v -100 m 5,5"/></svg>'
    )
    path = new(svg_path="two.svg").conditions["perturbation"].path
    triangle_m, on_m, home_m = 0.2 + math.hypot(0.1, 0.1), 0.1 + 0.2 + 0.2, math.hypot(0.3, 0.2)
    assert path.length_m == pytest.approx(triangle_m + on_m + home_m)
    assert "the pieces of two.svg" in new.notes


def test_assets_may_be_the_package_that_holds_data(tmp_path):
    data = lab.write_assets(tmp_path / "lab/package/data")
    lab.write_assets(tmp_path / "lab/package/attic")
    (tmp_path / "old.yaml").write_text(lab.ROTATION)
    done = convert(tmp_path / "old.yaml", "x", [data.parent])
    assert not done.left_out and str(data / "checks.png") in done.files["x.yaml"]


def test_a_missing_file_is_named_and_nothing_runs_until_it_is_there(tmp_path):
    (tmp_path / "old.yaml").write_text(yaml.safe_dump({"a": BASE | {"svg_path": ""}}))
    said = freemovr_here("new", "experiment", "x", "--from-original", "old.yaml", cwd=tmp_path)
    assert "Missing: checks.png. Copy it to assets/checks.png" in said.stdout
    with pytest.raises(InputError, match=r"checks\.png does not exist"):
        load_experiment(str(tmp_path / "x/x.yaml"))
    (lab.write_assets(tmp_path / "elsewhere") / "checks.png").rename(
        tmp_path / "x/assets/checks.png"
    )
    freemovr_here("check", tmp_path / "x/x.yaml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("- a\n- b", "not a condition file"),
        ("experiment: figure_eight", "not a condition file"),
        ("a: {cylinder_image: x.png}", "a: it has no gain"),
        ("perturbation: {star_size: 5, gain: 1, perturb_desc: step_z|1}", "needs 2 arguments"),
        ("perturbation: {star_size: 5, gain: 1, perturb_desc: stpe_z|1|2}", "Did you mean 'step'"),
    ],
)
def test_a_file_that_cannot_be_converted_is_refused(tmp_path, text, message):
    (tmp_path / "old.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        convert(tmp_path / "old.yaml", "x")


def flown_m(new, condition, seconds, *more):
    out = new.file.with_name(f"run{len(more)}")
    words = ["--condition", condition, "--animal", "fly", "--seconds", seconds, "--out", out]
    freemovr_here("simulate", "flycave", "--experiment", new.file, "--quick", *words, *more)
    return positions_m(Recording(out))[:, :2]


@pytest.mark.parametrize(
    ("text", "condition", "more"),
    [
        (lab.ROTATION.replace("+0.3", "0.8"), "checks", ()),
        (lab.ROTATION.replace("+0.3", "0.8"), "conflict_post", ()),
        (lab.TRANSLATION, "plain", ()),
        (lab.TRANSLATION, "plain", ("--seed", 6)),
        (lab.TRANSLATION, "cuda", ()),
    ],
    ids=["rotation", "conflict", "stars", "stars_another_fly", "cuda_stars"],
)
def test_converted_conditions_steer_the_simulated_fly_round_the_ring(new, text, condition, more):
    new(text)
    freemovr_here("check", new.file)
    x_m, y_m = (flown_m(new, condition, 10, *more) - lab.RING_CENTRE_M).T
    angles_rad = np.unwrap(np.arctan2(y_m, x_m))
    # The last 8 s: on its way to the ring it may cross the middle, where the angle whirls.
    assert angles_rad[-1] - angles_rad[len(angles_rad) // 5] > 5


def test_a_converted_model_draws_the_simulated_fly_to_its_place(new):
    new(lab.CONFINEMENT)
    freemovr_here("check", new.file)
    seeing_m, blind_m = (
        np.linalg.norm(flown_m(new, "pillar", 5, *more) - (0.2, 0), axis=1).mean()
        for more in ([], ["--animal-set", "eyes_covered=true"])
    )
    assert seeing_m < 0.7 * blind_m
