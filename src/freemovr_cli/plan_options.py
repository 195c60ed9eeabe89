"""The options that choose an experiment and its animal, and the Plan that they make."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from freemovr.errors import InputError
from freemovr_cli.common import warn

if TYPE_CHECKING:
    from freemovr.plan import Plan

ExperimentOption = Annotated[
    str,
    typer.Option(
        "--experiment", help="An experiment's name, its .py file, or a .yaml file that names one."
    ),
]
ConditionsOption = Annotated[
    Path | None, typer.Option("--conditions", help="A YAML file of conditions and settings.")
]
ConditionOption = Annotated[
    str | None, typer.Option("--condition", help="Run this condition alone.")
]
SetOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Change a setting, as in trial_s=20. Repeatable."
    ),
]
OutOption = Annotated[Path, typer.Option("--out", help="A new folder for the recording.")]
SeedOption = Annotated[int, typer.Option("--seed", help="Decides every random choice.")]
AnimalSetOption = Annotated[
    list[str] | None,
    typer.Option("--animal-set", metavar="KEY=VALUE", help="A setting of the simulated animal."),
]
VideoOption = Annotated[
    str | None,
    typer.Option(
        "--video",
        metavar="all|trials|clips|off",
        help="Which of the cameras' images to save. By default, as the rig file says.",
    ),
]
SubjectOption = Annotated[
    list[str] | None,
    typer.Option(
        "--subject",
        metavar="KEY=TEXT|FOLDER",
        help="A fact to record, as in genotype=CS; or for a run, the subject's record.",
    ),
]


def make_plan(
    rig: str,
    experiment: str,
    *,
    animal: str | None,
    seconds: float | None,
    seed: int,
    condition: str | None = None,
    conditions: Path | None = None,
    settings: list[str] | None = None,
    animal_settings: list[str] | None = None,
    subject: list[str] | None = None,
    plugin_paths: list[Path] | None = None,
) -> "Plan":
    from freemovr.animal import Animal
    from freemovr.plan import Choice, Plan
    from freemovr.plumbing.textfiles import parse_yaml
    from freemovr.rig import find_rig
    from freemovr.settings import validate
    from freemovr_experiment import load_experiment

    rig_file = find_rig(rig)
    chosen, plugins = load_experiment(experiment, plugin_paths, conditions, settings)
    plan = {
        "rig": rig_file,
        "experiment": Choice.of(chosen),
        "condition": condition,
        "plugins": plugins.files,
        "seed": seed,
        "seconds": seconds,
        "subject": _subject_facts(subject or [], simulated=bool(animal)),
    }
    if animal:
        given = key_values("--animal-set", animal_settings)
        values = {key: parse_yaml(text, f"--animal-set {key}") for key, text in given.items()}
        kind = plugins.find(Animal, animal)  # type: ignore[type-abstract]
        plan["animal"] = Choice.of(validate(kind, values, f"--animal {animal}"))
    elif animal_settings:
        raise InputError("--animal-set is for a simulated animal. Name one with --animal.")
    return validate(Plan, plan, "The command line")


def _subject_facts(items: list[str], *, simulated: bool) -> dict[str, str]:
    from freemovr.subjects import SubjectRecord

    folders = [item for item in items if "=" not in item or Path(item).is_dir()]
    facts = key_values("--subject", [item for item in items if item not in folders])
    if not folders:
        return facts
    if len(folders) > 1:
        raise InputError(f"--subject {folders[1]}: give one record, and facts as key=value.")
    record = SubjectRecord(Path(folders[0]))
    record.state()
    if record.simulated and not simulated:
        raise InputError(f"{record.folder} is a simulated subject's. Give a real animal its own.")
    if simulated and not record.simulated:
        warn(f"{record.folder} is a real animal's, so this simulation reads it and adds nothing.")
    return record.facts(facts)


def key_values(option: str, items: list[str] | None) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for item in items or ():
        key, equals, text = (part.strip() for part in item.partition("="))
        if not (key and equals) or key in pairs:
            raise InputError(f"{option} {item}: write it as key=value, and give each key once.")
        pairs[key] = text
    return pairs
