"""The sections on what the animals did."""

import math
from collections.abc import Iterable
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from freemovr.experiment.endings import STOPPED, STOPPED_RULE, meaning_of
from freemovr.plugins import explain
from freemovr.tables.braid_tables import ESTIMATES
from freemovr.tables.trial_tables import TRIAL_STARTS, TRIALS
from freemovr.tables.virtual_tables import VIRTUAL_ANIMALS
from freemovr_analysis.behaviour import ALL_TRACKS, MAX_GROUPS, MAX_PATH_S, MAX_PATHS, Result
from freemovr_analysis.report import plots
from freemovr_analysis.report.blocks import (
    Chart,
    Drawn,
    Grid,
    Headline,
    Section,
    Text,
    counted,
    listed,
    number,
    with_unit,
)
from freemovr_analysis.report.maps import Ground, darkest_of
from freemovr_analysis.series import XYZ
from freemovr_analysis.shown import MAX_POSED_TRIALS, Landmark
from freemovr_analysis.sources import Sources
from freemovr_analysis.study import Study

MAX_PLOTTED_MEASURES = 8
MAX_VIRTUAL_TRIALS = 3
MAX_REASONS = 20
LANDMARKS = (
    "Dark shapes are the world's objects that stood still, in up to "
    f"{MAX_POSED_TRIALS} trials of each condition, without scenery that surrounds the arena."
)


def results(study: Study) -> Section:
    section = counts(study)
    trials = study.trials
    if trials.empty:
        return section
    if trials.counted.any():
        _measures(study, section)
    rows = []
    for condition in study.conditions:
        own = trials[trials.condition == condition]
        good = own[own.counted]
        length_s = (good.end_s - good.start_s).median()
        rows.append((condition, len(own), len(good), good.obj_id.nunique(), length_s))
    header = ("Condition", "Trials", "Counted", "Tracks", "Median length (s)")
    section.blocks.append(Grid("Trials by condition", header, rows))
    ends = trials.groupby("reason").counted.agg(["size", "sum"]).nlargest(MAX_REASONS, "size")
    reasons = [(reason, meaning_of(reason), *sums) for reason, *sums in ends.itertuples()]
    note = (
        "A trial that was shorter than min_trial_s, that failed, or that the operator or a crash "
        f"broke off, is recorded but not counted. {STOPPED_RULE}"
    )
    header_of_ends = ("Ended by", "Which means that", "Trials", "Counted")
    section.blocks.append(Grid("Why trials ended", header_of_ends, reasons, note))
    return section


def counts(study: Study) -> Section:
    trials, tracks = study.trials, len(study.tracks.numbers)
    kept = trials[trials.counted]
    section = Section("Results")
    section.summary = {"tracks": tracks, "trials": len(trials), "counted_trials": len(kept)}
    if not (tracks or study.recording.damage(ESTIMATES.file)):
        section.alerts.append(
            "No animal was tracked. If one was there, check the lighting and the detector's "
            "settings with `freemovr preview`."
        )
    if not study.rig:
        section.headlines.append(Headline("Tracks", f"{tracks:,}"))
        return section
    settings = study.recording.manifest.get("experiment", {}).get("settings", {})
    only = study.recording.manifest.get("plan", {}).get("condition")
    planned = (
        [only] if only else dict.fromkeys([*settings.get("conditions", ()), *study.conditions])
    )
    lacking = [name for name in planned if name not in set(kept.condition)]
    detail = f"of {len(trials):,}, from {counted(kept.obj_id.nunique(), 'track')}"
    headline = Headline(
        "Trials counted", f"{len(kept):,}", detail, "good", "Some in each condition"
    )
    if lost := study.recording.damage(TRIALS.file, TRIAL_STARTS.file):
        headline = Headline("Trials counted", "unknown", "", "poor", "A table is damaged")
    elif kept.empty:
        headline = headline._replace(tone="poor", verdict="No result")
    elif lacking:
        headline = headline._replace(tone="fair", verdict=f"None in {listed(lacking, 3)}")
    section.headlines.append(headline)
    if trials.empty and lost:
        section.blocks.append(Text(f"The trials are unknown. {lost[0]}"))
    elif trials.empty:
        section.blocks.append(Text("No trial started, so the experiment has no results."))
        if tracks:
            section.alerts.append(
                "Animals were tracked, but no trial started. Check `start_zone`. A track also gets "
                "none while it is `doubtful` in `heads`, while its `views` is 0, or if it is one "
                "of another tracker's several bodies and has never moved."
            )
    planned_s = settings.get("trial_s") or 0
    for trial in kept.head(1).itertuples():
        if trial.reason == STOPPED and (length_s := trial.end_s - trial.start_s) < planned_s / 2:
            section.alerts.append(
                f"The run ended {number(length_s, 's')} into trial {trial.trial}, which was to "
                f"last {planned_s:g} s. It is counted only because none came before it."
            )
    return section


def _measures(study: Study, section: Section) -> None:
    found, why_one, rows = study.behaviour.results, study.behaviour.one_animal, []
    section.summary["measures"] = {name: {} for name in found}
    section.summary["unit"] = "recording" if why_one else "track"
    for name, result in found.items():
        for condition in study.conditions:
            mean, own = result.mean(condition), result.trials[result.trials.condition == condition]
            low, high = mean.value - mean.margin, mean.value + mean.margin
            interval = f"{number(low)} to {number(high)}" if math.isfinite(low) else "n is under 2"
            rows.append((result.meaning, condition, mean.n, mean.value, interval, result.unit))
            tracks = own.obj_id[np.isfinite(own.value)].nunique()
            entry = {"tracks": tracks, "n": mean.n, "mean": mean.value, "ci95": [low, high]}
            section.summary["measures"][name][condition] = entry
    if why_one:
        text = (
            f"This counts as one animal, since {why_one}. So n is 1, and there is no interval. "
            "Each dot is one counted trial, whatever its grade, and black marks their mean."
        )
    else:
        text = (
            "Each dot is one track: the mean of its counted trials, whatever their grade. Black "
            "marks the mean across tracks with its 95% interval. An animal that is lost and found "
            "again gives a new track, so n can exceed the number of animals, and the interval "
            "describes this recording alone."
        )
    text += " A dashed line marks chance. For a paper, combine recordings with `freemovr study`."
    section.blocks.append(Text(text))
    for name, result in islice(found.items(), MAX_PLOTTED_MEASURES):
        section.blocks.append(Chart(name, result.meaning, partial(_points, study, result)))
    header = ("Measure", "Condition", "n", "Mean", "95% interval", "Unit")
    section.blocks.append(Grid("Measures", header, rows))


def _points(study: Study, result: Result) -> Drawn:
    colours = plots.colours_of(study.conditions)
    rows = [
        plots.Row(name, colours[name], result.points(name), result.mean(name))
        for name in study.conditions[: 2 * MAX_GROUPS]
    ]
    of = "trial" if result.one_animal else "obj_id"
    return plots.points(rows, with_unit(result.meaning, result.unit), result.chance, of)


def landmarks(
    study: Study, trusted: bool, own: Iterable[Path]
) -> tuple[dict[str, list[Landmark]], list[str]]:
    """By condition; and what could not be drawn. A world that fails costs only its objects."""
    try:
        found, models = study.shown.landmarks(Sources(study.recording, trusted=trusted, own=own))
    except (Exception, SystemExit) as error:
        return {}, [f"The maps lack the world's objects. {explain(error)}"]
    return found, ["The maps lack the objects that come from model files."] * models


def paths(study: Study, *, trust_plugins: bool, plugins: Iterable[Path]) -> Section:
    behaviour, section = study.behaviour, Section("Paths")
    groups = dict(islice(behaviour.groups.items(), MAX_GROUPS))
    if not groups:
        return section
    ground = Ground(behaviour.arena, behaviour.lower_m, behaviour.upper_m)
    found, notes = landmarks(study, trust_plugins, plugins)
    marks = {name: ground.near(found.get(name, ())) for name in groups}
    colours = plots.colours_of(study.conditions) | {ALL_TRACKS: plots.PALETTE[0]}
    what = "tracks" if ALL_TRACKS in groups else "counted trials of each condition"
    text = (
        f"The smoothed paths are of up to {MAX_PATHS} {what}, evenly chosen, for their first "
        f"{MAX_PATH_S:g} s. A dot marks each start. Occupancy is of all {what}"
    )
    text += "." if behaviour.one_animal and study.rig else ", and each track weighs the same."
    section.blocks += [Text(text + f" {LANDMARKS}" * any(marks.values()))]
    section.blocks += [Text(note, "fair") for note in notes]
    every = {name: group.paths for name, group in groups.items()}
    distinct = {m.outline_m.tobytes(): m for own in marks.values() for m in own}
    draw = partial(ground.paths_3d, every, colours, list(distinct.values()))
    section.blocks.append(Chart("paths 3d", "Paths in 3D", draw))
    for name, group in groups.items():
        draw = partial(ground.from_above, name, group.paths, colours[name], marks[name])
        section.blocks.append(Chart(f"paths {name}", f"Paths from above: {name}", draw))
    darkest = darkest_of(group.occupancy for group in groups.values())
    for name, group in groups.items():
        draw = partial(ground.occupancy, name, group.occupancy, darkest, marks[name])
        section.blocks.append(Chart(f"occupancy {name}", f"Occupancy: {name}", draw))
    if len(groups) < len(behaviour.groups):
        section.blocks.append(Text(f"Only the first {MAX_GROUPS} conditions are drawn."))
    section.blocks += _with_virtual_animals(study, ground)
    return section


def _with_virtual_animals(study: Study, ground: Ground) -> list[Text | Chart]:
    """From the table's first piece alone, so that a night costs no more than a minute."""
    rows: pd.DataFrame = next(study.recording.chunks(VIRTUAL_ANIMALS))
    trials = study.trials[study.trials.trial.isin(rows.trial)].head(MAX_VIRTUAL_TRIALS)
    charts = []
    for trial in trials.itertuples():
        own = rows[rows.trial == trial.trial]
        times_s, real = np.unique(own.time_s), {}
        for obj_id, start_s, end_s in study.showings.tracks_of(trial):
            during_s = times_s[(times_s >= start_s) & (times_s <= end_s)]
            if len(during_s):
                path_m = study.tracks.at(obj_id, during_s, math.inf)[:, :3]
                real[obj_id] = np.column_stack([during_s, path_m])
        virtual = {name: path[["time_s", *XYZ]].to_numpy() for name, path in own.groupby("name")}
        title = f"trial {trial.trial}: {trial.condition}"
        draw = partial(ground.together, title, real, virtual)
        charts.append(Chart(f"together {trial.trial}", f"With virtual animals in {title}", draw))
    text = (
        "From above, the real animal in orange and the virtual ones in grey, for the first of "
        "their time together."
    )
    return [Text(text), *charts] if charts else []
