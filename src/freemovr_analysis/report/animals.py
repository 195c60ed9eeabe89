"""The sections on what the animals did."""

import math
from itertools import islice

import numpy as np

from freemovr.tables.virtual_tables import VIRTUAL_ANIMALS
from freemovr_analysis.behaviour import ALL_TRACKS, MAX_GROUPS, MAX_PATH_S, MAX_PATHS
from freemovr_analysis.report import plots
from freemovr_analysis.report.blocks import Grid, Headline, Section, Text, Visual, counted, number
from freemovr_analysis.series import XYZ
from freemovr_analysis.study import Study

MAX_PLOTTED_MEASURES = 8
MAX_VIRTUAL_TRIALS = 3


def results(study: Study) -> Section:
    trials, tracks = study.trials, len(study.tracks.numbers)
    kept = trials[trials.counted]
    section = Section("Results")
    section.summary = {"tracks": tracks, "trials": len(trials), "counted_trials": len(kept)}
    if not tracks:
        section.alerts.append(
            "No animal was tracked. If one was there, check the lighting and the detector's "
            "settings with `freemovr preview`."
        )
    if not study.rig:
        section.headlines.append(Headline("Tracks", f"{tracks:,}"))
        return section
    detail = f"of {len(trials):,}, from {counted(kept.obj_id.nunique(), 'track')}"
    section.headlines.append(Headline("Trials counted", f"{len(kept):,}", detail))
    if trials.empty:
        section.blocks.append(Text("No trial started, so the experiment has no results."))
        if tracks:
            section.alerts.append(
                "Animals were tracked, but no trial started. Check `start_zone`. A track also gets "
                "none while it is `doubtful` in `heads`, while its `views` is 0, or if it is one "
                "of another tracker's several bodies and has never moved."
            )
        return section
    section.blocks += _measures(study, section)
    rows = []
    for condition in study.conditions:
        own = trials[trials.condition == condition]
        good = own[own.counted]
        reasons = ", ".join(f"{r} ({n:,})" for r, n in own.reason.value_counts().head(6).items())
        length_s = (good.end_s - good.start_s).median()
        rows.append((condition, len(own), len(good), good.obj_id.nunique(), length_s, reasons))
    header = ("Condition", "Trials", "Counted", "Tracks", "Median length (s)", "Ended by")
    note = "A trial that was too short, failed or was cut off is recorded but not counted."
    section.blocks.append(Grid("Trials by condition", header, rows, note))
    return section


def _measures(study: Study, section: Section) -> list[Visual | Grid]:
    found, rows = study.behaviour.results, []
    section.summary["measures"] = {name: {} for name in found}
    for name, result in found.items():
        for condition in study.conditions:
            mean = result.mean(condition)
            low, high = mean.value - mean.margin, mean.value + mean.margin
            interval = (
                f"{number(low)} to {number(high)}" if math.isfinite(low) else "too few tracks"
            )
            rows.append((result.meaning, condition, mean.n, mean.value, interval, result.unit))
            entry = {"tracks": mean.n, "mean": mean.value, "ci95": [low, high]}
            section.summary["measures"][name][condition] = entry
    if not study.trials.counted.any():
        return []
    picture = plots.results(
        list(found.values())[:MAX_PLOTTED_MEASURES],
        study.conditions[: 2 * MAX_GROUPS],
        plots.colours_of(study.conditions),
    )
    caption = (
        "Each dot is one track: the mean of its counted trials, whatever their grade. Black marks "
        "the mean across tracks with its 95% confidence interval, and a dashed line marks chance."
    )
    note = (
        "n counts tracks, never frames or trials. An animal that is lost and found again gives a "
        "new track, so n can exceed the number of animals."
    )
    header = ("Measure", "Condition", "n", "Mean", "95% interval", "Unit")
    return [Visual(picture, caption), Grid("Measures", header, rows, note)]


def paths(study: Study) -> Section:
    behaviour, section = study.behaviour, Section("Paths")
    groups = dict(islice(behaviour.groups.items(), MAX_GROUPS))
    if not groups:
        return section
    colours = plots.colours_of(study.conditions) | {ALL_TRACKS: plots.PALETTE[0]}
    what = "tracks" if ALL_TRACKS in groups else "counted trials of each condition"
    section.blocks += [
        Visual(
            plots.paths_3d(behaviour, groups, colours),
            f"Smoothed paths in 3D: up to {MAX_PATHS} {what}, evenly chosen, for their first "
            f"{MAX_PATH_S:g} s. A dot marks each start.",
        ),
        Visual(
            plots.from_above(behaviour, groups, colours),
            f"From above: the same paths, and where the time was spent in all {what}. Each of the "
            "n tracks weighs the same.",
        ),
    ]
    if len(groups) < len(behaviour.groups):
        section.blocks.append(Text(f"Only the first {MAX_GROUPS} conditions are drawn."))
    section.blocks += _with_virtual_animals(study)
    return section


def _with_virtual_animals(study: Study) -> list[Visual]:
    """From the table's first piece alone, so that a night costs no more than a minute."""
    rows = next(study.recording.chunks(VIRTUAL_ANIMALS))
    trials = study.trials[study.trials.trial.isin(rows.trial)].head(MAX_VIRTUAL_TRIALS)
    panels = {}
    for _, trial in trials.iterrows():
        own = rows[rows.trial == trial.trial]
        times_s, real = np.unique(own.time_s), []
        for obj_id, start_s, end_s in study.showings.tracks_of(trial):
            during_s = times_s[(times_s >= start_s) & (times_s <= end_s)]
            path_m = study.tracks.at(obj_id, during_s, math.inf)[:, :3]
            real += [path_m] if len(path_m) else []
        virtual = [path[XYZ].to_numpy() for _, path in own.groupby("name")]
        panels[f"trial {trial.trial}: {trial.condition}"] = real, virtual
    caption = (
        "From above, the real animal in orange and the virtual ones in grey, for the first of "
        "their time together. A dot marks each start."
    )
    return [Visual(plots.together(panels), caption)] if panels else []
