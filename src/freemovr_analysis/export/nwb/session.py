"""Who recorded what, where and when; and which of those facts DANDI would still ask for."""

import json
import re
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from pynwb import NWBFile

from freemovr.errors import InputError
from freemovr.version import VERSION
from freemovr_analysis.export.dates import start_date
from freemovr_analysis.export.nwb.subject import UNKNOWN_AGE, UNKNOWN_SEX, subject_of
from freemovr_analysis.study import Study

_FIELDS = ("experimenter", "institution", "lab", "session_id")
_SPECIES = r"[A-Z][a-z]* [a-z]+|http://purl\.obolibrary\.org/obo/NCBITaxon_\d+"
_PERSON = r"[\w\s.'-]+,\s+[\w\s.'-]+"
_UNNAMED_DIGITS = 8


def new_file(
    study: Study, zero_s: float, subject: Mapping[str, str], session: Mapping[str, Any]
) -> tuple[NWBFile, list[str]]:
    """With the notes that its reader needs. What is given here outranks what was recorded."""
    if unknown := set(session) - {*_FIELDS, "start"}:
        raise InputError(f"A session has no {min(unknown)!r}. It has: start, {', '.join(_FIELDS)}.")
    manifest = study.recording.manifest
    experiment, plan = manifest.get("experiment", {}), manifest.get("plan", {})
    said = {**plan.get("subject", {}), **subject}
    facts = {key.strip().lower(): text.strip() for key, text in said.items() if text.strip()}
    recorded = {key: facts.pop(key, None) for key in _FIELDS}
    fields: dict[str, Any] = {key: session.get(key) or recorded[key] for key in _FIELDS}
    fields["session_id"] = fields["session_id"] and fields["session_id"].replace("/", "-")
    start, notes = start_date(study, session.get("start"))
    what = f"The experiment {experiment['name']}" if "name" in experiment else "Tracking alone"
    simulated, how = study.simulated or plan.get("animal"), "."
    if manifest.get("quick"):
        how = ", in a quick simulation: the detections were modelled, and no image was made."
    elif simulated:
        how = ", with a simulated animal."
    kind = "A simulated animal" if simulated else "A freely moving animal"
    file = NWBFile(
        session_description=what + how,
        identifier=study.identifier,
        session_start_time=start - timedelta(seconds=study.start_s - zero_s),
        experiment_description=experiment.get("description") or what,
        keywords=["virtual reality", "freely moving", "3D tracking"]
        + ["simulation"] * bool(simulated),
        data_collection=json.dumps(manifest, indent=2),
        was_generated_by=[["freemovr", VERSION]],
        subject=subject_of(facts, start, study.identifier[:_UNNAMED_DIGITS], kind),
        **fields,
    )
    if study.rig:
        file.create_device(name="rig", description=study.rig.model_dump_json(indent=2))
    return file, [f"No real animal was recorded. {what}{how}"] * bool(simulated) + notes


def requests(file: NWBFile) -> list[str]:
    subject = file.subject
    unknown = {
        "subject_id": subject.subject_id == file.identifier[:_UNNAMED_DIGITS],
        "species": not subject.species,
        "sex": subject.sex == UNKNOWN_SEX,
        "age": subject.age == UNKNOWN_AGE,
    }
    notes = []
    if keys := ", ".join(key for key in unknown if unknown[key]):
        notes.append(f"Unknown for the subject: {keys}. Add with --subject KEY=VALUE.")
    wanted = {
        '--subject "species=Genus species"': re.fullmatch(_SPECIES, subject.species or ""),
        '--experimenter "Surname, Given name"': all(
            re.fullmatch(_PERSON, name) for name in file.experimenter or [""]
        ),
        "--institution NAME": file.institution,
    }
    if options := " ".join(option for option in wanted if not wanted[option]):
        notes.append(f"For DANDI, export it with: {options}")
    if not subject.weight and "; weight" in subject.description:
        notes.append("The weight is not clear, so it is only described. Add --subject weight_g=N.")
    return notes
