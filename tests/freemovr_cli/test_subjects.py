"""A subject's record, over several days."""

import json
from datetime import date
from pathlib import Path

import pytest

from freemovr import InputError, Recording
from freemovr.plan import Choice, Plan
from freemovr.rig import find_rig
from freemovr.subjects import SubjectRecord
from freemovr_experiment.subject_state import planned_subject
from support.rigs import changed_rig
from support.ros import own_network

STAIRCASE = Path(__file__).parents[2] / "examples/staircase.py"
QUICK = ("trial_s=0.1", "min_trial_s=0", "rest_s=0", "enough_rad=-9")


@pytest.fixture
def day(freemovr, tmp_path):
    rig = changed_rig(tmp_path / "rig", keep_displays=1, simulation={"eye_source": "truth"})

    def run(out, *subject, command=("simulate",), seconds=0.25, **expected):
        options = [f"--set={each}" for each in QUICK] + [f"--subject={each}" for each in subject]
        chosen = (rig, "--experiment", STAIRCASE, "--animal", "wanderer", "--seconds", seconds)
        return freemovr(*command, *chosen, *options, "--out", tmp_path / out, **expected)

    return run


def contrasts(folder):
    return Recording(folder)["measures"].query("name == 'contrast'").value.tolist()


def test_a_staircase_goes_on_the_next_day(freemovr, day, tmp_path):
    mouse = tmp_path / "subjects/m=12"
    freemovr("subject", mouse, "--new", "--simulated", "sex=F", "date_of_birth=2020-01-01")
    day("monday", mouse, "weight_g=23.4")
    freemovr("subject", mouse, "weight_g=23.0")
    day("wednesday", mouse, "weight_g=22.9")
    assert contrasts(tmp_path / "monday") == [1, 0.5, 0.25]  # the last was cut short
    assert contrasts(tmp_path / "wednesday") == [0.25, 0.125, 0.0625]
    facts = Recording(tmp_path / "wednesday").manifest["plan"]["subject"]
    assert (facts["id"], facts["sex"], facts["weight_g"]) == ("m=12", "F", "22.9")
    assert int(facts["age"].split()[0]) - (date.today() - date(2020, 1, 1)).days in (-1, 0)
    shown = json.loads(freemovr("subject", mouse, "--json").stdout)
    assert [
        (each["facts"]["weight_g"], Path(each["recording"]).name) for each in shown["days"]
    ] == [*(("23.4", "monday"), ("23.0", ""), ("22.9", "wednesday"))]
    assert shown["state"] == {"contrast": 0.0625}
    assert len(STAIRCASE.read_text().splitlines()) < 60


def test_a_rehearsal_reads_a_real_animals_record_and_leaves_it_alone(day, tmp_path):
    record = SubjectRecord.start(tmp_path / "m1", {})
    record.save_state({"contrast": 0.1})
    assert "adds nothing" in day("rehearsal", record.folder).stderr
    assert contrasts(tmp_path / "rehearsal")[:2] == [0.1, 0.05]
    assert (record.state(), record.days()) == ({"contrast": 0.1}, [])


@pytest.mark.ros
def test_a_run_is_resumed_with_tomorrows_weight_but_not_with_another_animal(day, tmp_path):
    run = ("run", "--dashboard=off")
    with own_network():
        day("night", "id=m1", "weight_g=23", command=run)
        other = day("night", "id=m2", "weight_g=23", command=(*run, "--resume"), fails=True)
        day("night", "id=m1", "weight_g=22", command=(*run, "--resume"), seconds=0.8)
    assert "another subject" in other.stderr
    facts = Recording(tmp_path / "night")["subject_facts"]
    assert facts.query("name == 'weight_g'").value.tolist() == ["23", "22"]
    assert contrasts(tmp_path / "night")[:5] == [1, 0.5, 0.25, 0.25, 0.125]


def test_slips_are_refused_and_lose_nothing(freemovr, tmp_path):
    record = SubjectRecord.start(tmp_path / "m1", {"sex": "F"}, simulated=True)
    for wrong, told in (
        ({"sex": "M"}, "has sex 'F', not 'M'"),
        ({"Sex": "M"}, "has Sex 'F', not 'M'"),
        ({"weight_g": "23,4"}, "a number of grams"),
        ({"date_of_birth": "1/10/26"}, "2026-10-31"),
    ):
        with pytest.raises(InputError, match=told):
            record.facts(wrong)
    with pytest.raises(InputError, match="exists already"):
        SubjectRecord.start(record.folder, {})
    with pytest.raises(InputError, match="--new"):
        SubjectRecord(tmp_path / "m2")
    real = ("run", "flycave", "--experiment", "looming", "--out", tmp_path / "out")
    assert "simulated subject" in freemovr(*real, "--subject", record.folder, fails=True).stderr

    chosen = {"experiment": Choice(name="looming"), "animal": Choice(name="fly")}
    plan = Plan(rig=find_rig("flycave"), subject=record.facts({}), **chosen)
    first, second = (planned_subject(plan, None)["on_subject_state"] for _ in range(2))
    first({"level": 1})
    with pytest.raises(InputError, match="changed by another run"):
        second({"level": 2})
    assert record.state() == {"level": 1}
