"""What a reader needs first and last: what happened, what to exclude, and the methods."""

from collections.abc import Mapping
from typing import Any

from freemovr.tables.trial_tables import TRIAL_STARTS, TRIALS
from freemovr_analysis.grades import EXCLUDED
from freemovr_analysis.report import methods
from freemovr_analysis.report.blocks import Section, Text, counted, duration, listed, number
from freemovr_analysis.study import Study

MAX_NAMED_TRIALS = 20
MAX_NAMED_CONDITIONS = 4


def what_happened(study: Study) -> Text:
    if damage := study.recording.damage():
        return Text(f"This recording is damaged, so what follows may be wrong. {damage[0]}", "poor")
    trials, span = study.trials, duration(study.end_s - study.start_s)
    tracks = counted(len(study.tracks.numbers), "track")
    if trials.empty:
        return Text(f"{span} of tracking gave {tracks}" + (", and no trial." if study.rig else "."))
    kept = trials[trials.counted]
    text = f"In {span}, {tracks} gave {counted(len(trials), 'trial')}, "
    text += f"of which {len(kept):,} counted."
    for result in list(study.behaviour.results.values())[: min(len(kept), 1)]:
        names = [name for name in study.conditions if result.mean(name).n]
        means = [f"{number(result.mean(name).value, result.unit)} in {name}" for name in names]
        if means:
            text += f" {result.meaning} was {listed(means, MAX_NAMED_CONDITIONS)}."
    return Text(text)


def what_to_exclude(study: Study, warnings: int) -> tuple[Text, list[int]]:
    """The advice, and the trials."""
    trials = study.trials.join(study.delivery.grades)
    trials = trials[trials.counted]
    bad, fair = trials[trials.grade.isin(EXCLUDED)], int((trials.grade == "fair").sum())
    if study.recording.damage(TRIALS.file, TRIAL_STARTS.file):
        text = "Which trials counted is unknown."
    elif trials.empty:
        text = "No trial counted, so there is nothing to analyse."
    elif len(bad):
        names = listed(list(map(str, bad.trial)), MAX_NAMED_TRIALS)
        which = "every trial" if len(bad) == len(trials) else f"trial{'s' * (len(bad) > 1)} {names}"
        text = (
            f"Exclude {which}, graded {' or '.join(bad.grade.unique())}. In trial "
            f"{bad.trial.iloc[0]}: {bad.marks.iloc[0]}. The results below still include them, and "
            "`freemovr study` leaves them out."
        )
    else:
        text = "No counted trial need be excluded for its grade."
    text += f" Graded fair, and usable with care: {counted(fair, 'trial')}." * bool(fair)
    text += f" Read the {counted(warnings, 'warning')} below first." * bool(warnings)
    sound = len(trials) and not (fair or warnings)
    return Text(text, "poor" if len(bad) else "good" if sound else "fair"), bad.trial.tolist()


def paper(study: Study, figures: Mapping[str, Any]) -> Section:
    section, trials = Section("Methods"), study.trials
    analysis = ""
    if len(trials):
        unit = (
            "The recording counts as one animal, so each result is the mean of its trials and has "
            "no interval."
            if study.behaviour.one_animal
            else "Each track's trials were averaged, and the mean across tracks has a 95% interval "
            "from Student's t."
        )
        analysis = (
            f"Of {counted(len(trials), 'trial')}, {methods.uncounted(trials)} None was excluded "
            f"for its grade. {unit}"
        )
    text = methods.text([methods.particulars(study, figures)], analysis)
    section.blocks += map(Text, text.split("\n\n"))
    section.summary = {"methods": {"text": text}}
    return section
