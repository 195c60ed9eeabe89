"""Studies of made-up nights, whose every value is known, and of quick rehearsals."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy import stats
from statsmodels.stats.multitest import multipletests

from freemovr import InputError
from freemovr.recording.catalogue import TABLES
from freemovr.rig import find_rig
from freemovr_analysis import Cohort, write_study
from freemovr_analysis.pooling import digest, effects, sections
from freemovr_analysis.pooling.members import Roster
from freemovr_analysis.report import methods
from freemovr_analysis.report.page import as_csv
from freemovr_cli.plan_options import make_plan
from freemovr_sim import simulate
from support.made_up_recording import START_S, make_up

NIGHTS = {
    "a1": ("wt", "a", [1.0, 2.0, 3.0, 5.0]),
    "a2": ("wt", "a", [3.0, 4.5, 3.0, 6.0]),
    "b": ("wt", "b", [0.0, 1.0, 1.0, 1.5]),
    "c": ("-/-", "c", [6.0, 9.0, 7.0, 9.5]),
    "d": ("-/-", "d", [7.0, 12.0, 90.0, 13.0]),
}
"""Genotype, id, and the measure in the trials left, right, left and right."""


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    """The third trial of d, with its wild value, was disturbed."""
    folder = tmp_path_factory.mktemp("nights")
    for name, (genotype, subject, values) in NIGHTS.items():

        def extra(log, name=name, values=values):
            log.add(TABLES["measures"], [(n, "y", v, "mm", "Why", 0) for n, v in enumerate(values)])
            log.add(TABLES["outputs"], [(START_S + 0.5, 0, "led", True)])
            if name == "d":
                log.add_disturbance(START_S + 2.1, START_S + 2.2, "a door slammed")

        subject = {"Genotype": genotype, "id": subject}
        make_up(folder / f"{name}.braid", 4, subject=subject, extra=extra)
    return sorted(folder.iterdir())


@pytest.fixture(scope="module")
def cohort(nights):
    return Cohort(nights, "genotype")


def effect(cohort, **keys):
    rows = cohort.effects
    for key, value in ({"measure": "y", "trials": "kept"} | keys).items():
        rows = rows[rows[key] == value]
    [row] = rows.itertuples()
    return row


def agrees(row, test):
    return (row.low, row.high, row.p) == pytest.approx((*test.confidence_interval(), test.pvalue))


def test_an_animal_with_two_nights_counts_once_and_exclusions_are_given_both_ways(cohort):
    assert (cohort.unit, cohort.n) == ("subject", {"-/-": 2, "wt": 2})
    wild_left, wild_right = np.array([2.5, 0.5]), np.array([4.375, 1.25])
    for trials, left in (("kept", [6.5, 7.0]), ("all", [6.5, 48.5])):
        row = effect(cohort, trials=trials, factor="group", condition="left")
        assert (row.group, row.reference, row.n, row.n_reference) == ("-/-", "wt", 2, 2)
        assert row.effect == pytest.approx(np.mean(left) - 1.5)
        assert agrees(row, stats.ttest_ind(left, wild_left, equal_var=False))
    within = effect(cohort, factor="condition", group="wt")
    assert within.test == "paired t" and agrees(within, stats.ttest_rel(wild_right, wild_left))
    changes = stats.ttest_ind([2.75, 5.5], wild_right - wild_left, equal_var=False)
    assert agrees(effect(cohort, condition="right − left"), changes)
    overall = stats.ttest_ind([7.875, 9.75], (wild_right + wild_left) / 2, equal_var=False)
    assert agrees(effect(cohort, condition="all conditions"), overall)
    family = cohort.effects.query("measure == 'y' and trials == 'kept'")
    assert list(family.p_holm) == pytest.approx(multipletests(family.p, method="holm")[1])
    assert cohort.exclusions[["poor", "kept"]].sum().tolist() == [1, 19]
    assert cohort.occupancy.groupby(["trials", "group", "condition"]).share.sum().tolist() == (
        pytest.approx([1] * 8)
    )


def test_the_unit_and_the_reference_can_be_chosen(nights):
    cohort = Cohort(nights, "GENOTYPE", unit="recording", reference="-/-", exclude="none")
    row = effect(cohort, factor="group", condition="left")
    assert (row.group, row.n, row.n_reference) == ("wt", 3, 2)
    assert agrees(row, stats.ttest_ind([2, 3, 0.5], [6.5, 48.5], equal_var=False))


def test_a_sheet_adds_facts_and_one_animal_in_both_groups_is_paired(nights, tmp_path):
    sheet = tmp_path / "lab.csv"
    rows = ["a1;saline;a", "a2.braid;drug;a", "b;saline;b", "D:\\data\\c.braid;drug;b", "z;drug;z"]
    sheet.write_text(
        "\n".join(["Our nights", "Recording;Drug;ID;Genotype", *(f"{r};x" for r in rows)])
    )
    cohort = Cohort(nights[:4], "drug", facts=sheet)
    row = effect(cohort, factor="group", condition="left")
    assert row.reference == "saline" and agrees(row, stats.ttest_rel([3, 6.5], [2, 0.5]))
    assert "c.braid was recorded with id c, and lab.csv makes that b." in cohort.warnings
    with pytest.raises(InputError, match=r"There is no drug for d\.braid.*--facts"):
        Cohort(nights, "drug", facts=sheet)


def changed_copy(folder, copy, change):
    shutil.copytree(folder, copy)
    manifest = json.loads((copy / "manifest.json").read_text())
    change(manifest)
    (copy / "manifest.json").write_text(json.dumps(manifest))
    return copy


def test_what_else_differs_is_named_and_a_copy_counts_once(nights, cohort, tmp_path):
    assert not any("differ in" in warning for warning in cohort.warnings)

    def change(manifest):
        manifest["experiment"]["settings"]["trial_s"] = 9
        manifest["plugins"] = {"/lab/mine.py": "f00d" * 16}
        manifest["plan"]["subject"]["id"] = "a"

    other = changed_copy(nights[3], tmp_path / "other", change)
    rig = other / "rig/rig.yaml"
    rig.write_text(rig.read_text().replace("refresh_hz: 120", "refresh_hz: 119", 1))
    twin = shutil.copytree(nights[0], tmp_path / "twin")
    study = Cohort([*nights[:3], other, twin], "genotype")
    text = " ".join(study.warnings)
    for words in (
        "in rig. Its displays.1.refresh_hz is 120",
        "Its trial_s is not set",
        "The groups share no value of trial_s",
        "twin is the same run as",
        "The id a comes with more than one genotype",
        "There is no interval for -/-",
    ):
        assert words in text
    assert len(study.recordings) == 4 and np.isnan(effect(study, condition="left").low)


def test_a_fault_does_not_lift_a_trial_with_no_track_into_the_study(nights, tmp_path):
    check = {"verdict": "fail", "error_deg": 1, "error_mm": 9, "date": "2020-01-01T00:00+00:00"}
    folder = changed_copy(nights[2], tmp_path / "b", lambda m: m.update(calibration_check=check))
    frames = pd.read_csv(folder / "frames.csv.gz")
    frames.loc[frames.display_s < START_S + 1, "focal_id"] = 99
    frames.to_csv(folder / "frames.csv.gz", index=False)
    trials = Cohort([folder]).trials
    assert list(trials.grade) == ["unknown", "fair", "fair", "fair"] and not trials.kept[0]


def test_two_facts_find_their_control_and_na_names_no_animal(nights, tmp_path):
    (sheet := tmp_path / "r.csv").write_text(
        "recording,id,drug\na1,NA,saline\na2,NA,drug\nb,NA,saline\nc,NA,drug\nd,NA,saline\n"
    )
    cohort = Cohort(nights, ["genotype", "drug"], facts=sheet)
    assert list(cohort.recordings.unit) == ["a", "a", "b", "c", "d"]
    assert "(-/-, drug) − (wt, saline) in left" in set(cohort.both_ways.comparison)


def test_a_control_that_is_pooled_with_a_treatment_is_named(nights, tmp_path):
    def warnings(name, **conditions):
        def change(manifest):
            settings = manifest["experiment"]["settings"]
            settings["conditions"] = {k: {"gain": g, "on": on} for k, (g, on) in conditions.items()}

        return Roster(
            [changed_copy(nights[2], tmp_path / name, change)], ["gain"], None, None
        ).warnings

    [warning] = warnings("lopsided", a=(0, True), b=(1, True), c=(1, False))
    assert "on no and yes are pooled in gain 1, unlike in gain 0" in warning
    assert not warnings("balanced", a=(0, True), b=(1, True), c=(1, False), d=(0, False))


def test_the_methods_claim_nothing_for_all_that_holds_for_some(cohort):
    plain = cohort.findings["b.braid"]["particulars"]
    other = plain | {"subject": {"species": "Danio rerio"}, "space": "on a plane", "water": True}
    other |= {"check_mm": 1, "check_deg": 1, "lagged": True, "settings": {"gain": "2"}}
    text = methods.text([plain | {"settings": {"rest_s": "1"}}, other], "")
    for words in (
        "species Danio rerio in 1 of the 2 recordings",
        "tracked in 3D or on a plane",
        "left the water in 1 of the 2 recordings",
        "(1°) in 1 of the 2 recordings",
        "gain not set or 2",
        "leave out the lag",
    ):
        assert words in text


def test_the_methods_tell_of_a_fixed_eye_of_another_tracker_and_of_tracks_without_trials(
    nights, tmp_path
):
    fixed = shutil.copytree(nights[2], tmp_path / "fixed")
    states = pd.read_csv(path := fixed / TABLES["world_states"].file)
    states.loc[states.trial == 1, ["focal_id", "world", "parameters"]] = -1, "blank", "{}"
    states.to_csv(path, index=False)
    rig = yaml.safe_load((path := fixed / "rig/rig.yaml").read_text())
    rig["cameras"]["external_tracker"] = {"kind": "braid"}
    path.write_text(yaml.safe_dump(rig))
    text = sections.methods_text(Cohort([fixed]))
    assert "In right, it was drawn for a fixed point" in text and "in 3D by Braid at" in text
    alone = changed_copy(nights[2], tmp_path / "alone", lambda m: m.pop("experiment"))
    shutil.rmtree(alone / "rig")
    for table in ("trials", "trial_starts", "measures", "world_states"):
        (alone / TABLES[table].file).unlink(missing_ok=True)
    text = sections.methods_text(Cohort([alone]))
    assert "each track stood for a trial" in text and "was graded" not in text


def test_a_recording_is_read_again_only_when_it_has_changed(nights, tmp_path, monkeypatch):
    folder = shutil.copytree(nights[2], tmp_path / "b")
    first = Cohort([folder]).units
    with monkeypatch.context() as patch:
        patch.setattr(digest, "Study", None)
        pd.testing.assert_frame_equal(Cohort([folder]).units, first)
    measures = folder / "measures.csv"
    measures.write_text(measures.read_text().replace("3,y,1.5", "3,y,2.5"))
    units = Cohort([folder]).units.query("trials == 'all' and measure == 'y'")
    assert units.value.tolist() == [0.5, 1.75]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "genotyp"}, "Did you mean 'genotype'"),
        ({"reference": "wild"}, "no group, condition or treatment"),
        ({"exclude": "bad"}, "no such grade"),
        ({"align": "laser"}, "no trial has such events"),
        ({"window_s": (-1, 2)}, "each above 0"),
        ({"unit": "cage"}, "There is no cage for"),
    ],
)
def test_a_wrong_option_is_refused_by_name(nights, cohort, options, message):
    with pytest.raises(InputError, match=message):
        Cohort(nights[:1], **options)


def test_no_folder_but_an_earlier_study_is_written_over(cohort, tmp_path):
    (tmp_path / "effects.csv").write_text("mine")
    with pytest.raises(InputError, match="holds other things"):
        write_study(cohort, tmp_path)
    assert (tmp_path / "effects.csv").read_text() == "mine"


def test_text_stays_text_in_a_spreadsheet():
    table = pd.DataFrame({"=a": ["=1+1", "-/-", "+/+", "-5", "-cmd", "@x"], "b": -1.5})
    assert as_csv(table).decode().split()[1:] == [
        f"{text},-1.5" for text in ("'=1+1", "-/-", "+/+", "-5", "'-cmd", "'@x")
    ]
    assert as_csv(table).startswith(b"'=a,b")


@pytest.mark.parametrize("shared", [0, 1, 4, 6])
def test_with_no_effect_one_interval_in_twenty_misses_zero(shared):
    """Nights differ, one side varies more, and some animals are on both sides."""
    rng, missed = np.random.default_rng(shared), 0
    for _ in range(400):
        animals = rng.normal(size=20)
        first = pd.Series(animals[:6] + rng.normal(0, 1.5, 6))
        places = np.arange(9) + 6 - shared
        found = effects.difference(
            first, pd.Series(animals[places] + rng.normal(0, 0.3, 9), places)
        )
        missed += not found.low < 0 < found.high
    assert 0.025 <= missed / 400 <= 0.08


def test_effects_planted_in_quick_rehearsals_are_found_at_their_true_size(tmp_path, freemovr):
    """The mutant flies faster, and its speed is halved for 0.5 s by a light."""
    rig = shutil.copytree(find_rig("flycave").parent, tmp_path / "rig") / "rig.yaml"
    rig.write_text(rig.read_text() + "outputs: {opto: {topic: opto}}\n")
    trigger = "trigger={name: go, after_s: 1, treatments: [light], sham: false, refractory_s: 1}"
    true = {"wt": [], "mut": []}
    for seed, genotype in enumerate(["wt", "wt", "mut", "mut"]):
        speed, factor = (0.1, 1) if genotype == "wt" else (0.15, 0.5)
        animal = [
            f"speed_m_per_s={speed}",
            f"response={{to: opto, speed_factor: {factor}, lasts_s: 0.5}}",
        ]
        plan = make_plan(
            rig,
            "triggered",
            animal="wanderer",
            seconds=8,
            seed=seed,
            settings=[trigger, "trial_s=2.5", "rest_s=0"],
            animal_settings=animal,
            subject=[f"genotype={genotype}"],
        )
        simulate(plan, out := tmp_path / f"{seed}.braid", quick=True)
        path_m = pd.read_csv(out / "truth.csv")[["x", "y", "z"]].to_numpy()
        speeds = 100 * np.linalg.norm(np.diff(path_m, axis=0), axis=1)
        frames = (100 * pd.read_csv(out / "trial_events.csv").time_s).round().astype(int)
        changes = [speeds[f : f + 50].mean() - speeds[f - 30 : f].mean() for f in frames]
        true[genotype].append(np.mean(changes))
    options = ["--by", "genotype", "--window-s", 0.3, 0.5, "--out", tmp_path / "out", "--json"]
    result = json.loads(freemovr("study", *sorted(tmp_path.glob("*.braid")), *options).stdout)
    assert (result["unit"], result["n"]) == ("recording", {"mut": 2, "wt": 2})
    [found] = (
        row
        for row in result["effects"]
        if (row["measure"], row["trials"]) == ("go: speed_change_m_per_s", "kept")
    )
    assert found["effect"] < -0.03
    assert found["effect"] == pytest.approx(np.mean(true["mut"]) - np.mean(true["wt"]), abs=0.003)
    curve = pd.read_csv(tmp_path / "out/figures/go-speed-m-per-s.csv").set_index(["group", "lag_s"])
    assert curve["mean"]["mut", 0.45] == pytest.approx(0.075, abs=0.015)
    for words in (
        "6 cameras",
        "120 Hz",
        "Welch's t",
        "end_deg 120",
        "no image was made",
        "Stowers",
    ):
        assert words in (tmp_path / "out/methods.txt").read_text()
    assert "quick rehearsal" in (tmp_path / "out/study.html").read_text()


def test_real_flies_saccade_as_often_and_as_far_as_is_published(real_recording, tmp_path, freemovr):
    """Flies in an arena turn about once or twice a second, by tens of degrees to about 90°."""
    freemovr("track", real_recording, "--out", tmp_path / "real")
    means = Cohort([tmp_path / "real"]).means.query("trials == 'kept'").set_index("measure")["mean"]
    assert 0.5 < means["saccades_per_s"] < 3 and 40 < means["saccade_size_deg"] < 110


def test_animals_that_had_one_condition_each_give_an_interaction():
    """With equal numbers and spreads, Welch's method is the ordinary linear model."""
    from statsmodels.formula.api import ols

    cells = {("wt", "none"): 0, ("wt", "post"): 1, ("mut", "none"): 2, ("mut", "post"): 6}
    rows = [(*key, mean + noise) for key, mean in cells.items() for noise in (-1, 0.2, 0.8)]
    units = pd.DataFrame(rows, columns=["group", "condition", "value"]).reset_index(names="unit")
    found = effects.effects(units.assign(trials="all", measure="y", treatment=""), str, ())
    [row] = found[found.condition == "post − none"].itertuples()
    fit = ols("value ~ C(group, Treatment('wt')) * condition", units).fit()
    assert (row.effect, row.low, row.high, row.p) == pytest.approx(
        (3, *fit.conf_int().iloc[-1], fit.pvalues.iloc[-1])
    )
