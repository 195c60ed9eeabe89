"""The sections of a study's page."""

import math
from collections.abc import Iterator
from functools import partial
from importlib.metadata import version
from itertools import islice
from typing import Any

import pandas as pd

from freemovr_analysis.motion import BINS, MIN_SACCADE_DEG
from freemovr_analysis.pooling import charts, effects
from freemovr_analysis.pooling.cohort import KEPT, Cohort
from freemovr_analysis.pooling.digest import UNGRADED
from freemovr_analysis.pooling.effects import FACTORS, set_apart
from freemovr_analysis.pooling.gathering import SACCADE_RATE, SACCADE_SIZE
from freemovr_analysis.pooling.members import CONDITION
from freemovr_analysis.report import methods
from freemovr_analysis.report.animals import LANDMARKS
from freemovr_analysis.report.blocks import (
    Chart,
    Grid,
    Heading,
    Headline,
    Section,
    Text,
    counted,
    duration,
    listed,
    number,
    with_unit,
)
from freemovr_analysis.report.maps import darkest_of

MAX_MEASURES, MAX_EVENTS, MAX_ROWS, MAX_MAPS = 12, 4, 24, 12
"""On the page. The tables have them all."""
_SIGNALS = {
    "speed_m_per_s": "speed (m/s)",
    "turn_deg": "turn to the left (°)",
    "turn_size_deg": "turn either way (°)",
}


def in_short(cohort: Cohort) -> list[Text]:
    sizes = listed([f"{n} for {set_apart(group)}" for group, n in cohort.n.items()], MAX_ROWS)
    total = f"n is {sizes}" if len(cohort.n) > 1 else f"n is {sum(cohort.n.values())}"
    nights, trials = cohort.recordings, cohort.trials
    first = (
        f"The unit of replication is the {cohort.unit}, and {total}. It rests on "
        f"{counted(len(nights), 'recording')}, of {duration(nights.duration_s.sum())} in all. "
        f"Of {counted(trials.counted.sum(), 'counted trial')}, {trials.kept.sum():,} were kept."
    )
    end = "_kept" * (cohort.shown == KEPT)
    rows = cohort.both_ways.dropna(subset=f"effect{end}")
    if rows.empty:
        return [Text(first), Text("There is nothing to compare, so only means are given.")]
    asked, tested = _asked_for(rows), rows.dropna(subset=f"low{end}")
    row = asked.iloc[asked[f"low{end}"].notna().argmax()]
    measure = cohort.measures.set_index("measure").loc[row.measure]
    second = (
        f"{measure.meaning}, {row.comparison}: {number(row[f'effect{end}'], measure.measured_in)} "
        f"(95% interval: {_interval(row, end)})."
    )
    if len(tested) > 1:
        clear = tested[tested[f"clear{end}"].astype(bool)]
        names = cohort.measures.meaning[cohort.measures.measure.isin(clear.measure)]
        second += (
            f" Of {len(tested)} intervals, {len(clear)} missed zero, where chance alone would give "
            f"about {0.05 * len(tested):.1f}."
        )
        second += f" They are in: {'; '.join(names[:MAX_MEASURES])}." * bool(len(clear))
    return [Text(first), Text(second)]


def results(cohort: Cohort) -> Section:
    section, least = Section("Effects"), min(cohort.n.values())
    sizes = " + ".join(str(n) for n in islice(cohort.n.values(), 6)) + " …" * (len(cohort.n) > 6)
    headline = Headline("n", sizes, f"by {cohort.unit}: {listed(list(cohort.n), 6)}")
    section.headlines.append(
        headline._replace(tone="good", verdict="Enough for intervals")
        if least > 1
        else headline._replace(tone="poor", verdict="Too few for intervals")
    )
    section.blocks.append(
        Text(
            f"Each dot is one {cohort.unit}, and black marks the mean with its 95% interval. A "
            "dashed line marks chance. Beside it are the differences, each with its own interval: "
            "one that does not cross zero is unlikely to be chance, if it was the one you planned."
        )
    )
    own = cohort.measures[cohort.measures.event == ""]
    own = own[~own.measure.isin((SACCADE_RATE, SACCADE_SIZE))]
    section.blocks += _of_measures(cohort, own.head(MAX_MEASURES))
    if len(own) > MAX_MEASURES:
        section.blocks.append(Text(f"The tables have {len(own) - MAX_MEASURES} more measures."))
    return section


def responses(cohort: Cohort) -> Section:
    section, gauge = Section("Responses"), cohort.gauge
    every = cohort.responses[cohort.responses.trials == cohort.shown]
    if len(every):
        section.blocks.append(
            Text(
                f"Each {cohort.unit}'s events are averaged first. Lines are the means of those, "
                "and bands their 95% intervals. Turns are changes in the direction of travel. The "
                f"change in speed is its mean over the {gauge.after_s:g} s after an event, less "
                f"that over the {gauge.before_s:g} s before. The turn is that made by the end."
            )
        )
    for event in cohort.aligned[:MAX_EVENTS]:
        for signal, rows in every[every.event == event].groupby("signal", sort=False):
            rows = _first_cells(rows, MAX_MAPS)
            labels = {"xlabel": f"time from {event} (s)", "ylabel": _SIGNALS[str(signal)]}
            draw = partial(charts.curves, rows, _legend(cohort, rows), "lag_s", labels)
            section.blocks.append(
                Chart(f"{event} {signal}", f"At {event}: {labels['ylabel']}", draw)
            )
        section.blocks += _of_measures(cohort, cohort.measures[cohort.measures.event == event])
    return section


def saccades(cohort: Cohort) -> Section:
    section, found = Section("Saccades"), cohort.saccades
    found = found[found.kept] if len(found) and cohort.shown == KEPT else found
    section.blocks.append(Text(f"{_saccade_rule(cohort)} There were {len(found):,}."))
    if len(found):
        shares = charts.turn_shares(found)
        rows = _first_cells(effects.means(shares, ["group", "condition", "turn_deg"]), MAX_MAPS)
        labels = {"xlabel": "turn to the left (°)", "ylabel": "% of saccades"}
        draw = partial(charts.curves, rows, _legend(cohort, rows), "turn_deg", labels)
        section.blocks.append(Chart("saccade sizes", "Sizes of saccades, in bins of 15°", draw))
        chosen = cohort.measures.measure.isin((SACCADE_RATE, SACCADE_SIZE))
        section.blocks += _of_measures(cohort, cohort.measures[chosen])
    return section


def occupancy(cohort: Cohort) -> Section:
    section, table = Section("Occupancy"), cohort.occupancy
    cells = table[table.trials == cohort.shown].groupby(["group", "condition"], sort=False)
    maps = {key: own for key, own in islice(cells, MAX_MAPS)}  # noqa: C416
    marks = {key: cohort.ground.near(cohort.landmarks.get(key, {}).values()) for key in maps}
    text = f"Where the time was spent, from above. Each {cohort.unit} weighs the same."
    text += f" {LANDMARKS}" * any(marks.values())
    text += f" Only the first {MAX_MAPS} maps are drawn." * (len(cells) > MAX_MAPS)
    section.blocks += [Text(text), *(Text(note, "fair") for note in cohort.notes)]
    darkest = darkest_of(own.share.to_numpy() for own in maps.values()) if maps else 1.0
    for key, own in maps.items():
        parts = dict(zip(FACTORS, key, strict=False))
        name = ", ".join(parts[factor] for factor in _legend(cohort, table).factors)
        shares = own.share.to_numpy().reshape(BINS, BINS)
        title = f"{name} (n={own.n.iloc[0]})"
        draw = partial(cohort.ground.occupancy, title, shares, darkest, marks[key])
        section.blocks.append(Chart(f"occupancy {name}", f"Occupancy: {name}", draw))
    return section


def exclusions(cohort: Cohort) -> Section:
    section, table, trials = Section("Exclusions"), cohort.exclusions, cohort.trials
    total, kept = int(trials.counted.sum()), int(trials.kept.sum())
    headline = Headline("Trials kept", f"{kept:,} of {total:,}", "of those that were counted")
    if not kept:
        headline = headline._replace(tone="poor", verdict="Not acceptable: all were excluded")
    elif trials.grade[trials.kept].isin(("poor", "unknown")).any():
        headline = headline._replace(tone="fair", verdict="Marginal: doubtful ones are kept")
    elif cohort.both_ways.differs.any():
        headline = headline._replace(tone="fair", verdict="Marginal: a result depends on it")
    else:
        headline = headline._replace(tone="good", verdict="No result depends on it")
    section.headlines.append(headline)
    header = [name.replace("_", " ").capitalize() for name in table]
    note = f"{_exclusion_rule(cohort)} Each table of effects gives the result both ways."
    section.blocks.append(Grid("", header, list(table.itertuples(index=False)), note))
    if len(left_out := trials[trials.counted & ~trials.kept]):
        causes = left_out.marks.str.split("; ").explode().str.replace(r"\d[\d.]*", "…", regex=True)
        rows = list(causes.value_counts().head(MAX_ROWS).items())
        section.blocks.append(Grid("Why", ("Mark", "Trials"), rows, "trials.csv has each one's."))
    return section


def recordings(cohort: Cohort) -> Section:
    section, table = Section("Recordings"), cohort.recordings
    section.alerts = cohort.warnings
    rows = [
        (
            r.recording,
            r.unit,
            r.group,
            r.started[:10],
            duration(r.duration_s),
            r.counted,
            r.kept,
            r.warnings,
        )
        for r in table.itertuples()
    ]
    header = ("Recording", "Unit", "Group", "Date", "Length", "Counted", "Kept", "Warnings")
    section.blocks.append(Grid("", header, rows))
    return section


def methods_text(cohort: Cohort) -> str:
    trials, gauge, unit = cohort.trials, cohort.gauge, cohort.unit
    sizes = "; ".join(
        f"n = {n}" + f" for {group}" * bool(cohort.roster.group_keys)
        for group, n in cohort.n.items()
    )
    left_out = int((trials.counted & ~trials.kept).sum())
    tests = [t for t in cohort.effects.test.unique() if t.endswith(" t")]
    analysis = _exclusion_rule(cohort)
    if len(run := trials[trials.grade != UNGRADED]):
        nights = counted(run.recording.nunique(), "recording")
        analysis = (
            f"Of {counted(len(run), 'trial')} in {nights}, {methods.uncounted(run)} {analysis}"
        )
    if left_out:
        analysis += f" That left out {left_out}, and every result was also worked out with them."
    elif len(run) and cohort.exclude:
        analysis += " That left out none."
    if cohort.roster.parameter_keys and CONDITION not in cohort.roster.by:
        analysis += f" Conditions with the same {listed(cohort.roster.parameter_keys)} were pooled."
    analysis += (
        f" The unit of replication was the {unit} ({sizes}). Trials were averaged within each "
        "recording"
    )
    analysis += f", and recordings within each {unit}" * (unit != "recording")
    analysis += f". {_saccade_rule(cohort)} Saccades were pooled over a recording's trials."
    if cohort.aligned:
        analysis += (
            f" Responses to {listed(cohort.aligned)} were measured from {gauge.before_s:g} s "
            f"before each to {gauge.after_s:g} s after it."
        )
    if cohort.means.low.notna().any():
        analysis += " Means are given with 95% confidence intervals from Student's t."
    if tests:
        ways = {
            "paired t": "within units by a paired t test",
            "Welch's t": "between units by Welch's t test",
        }
        analysis += (
            f" Differences were estimated {listed([ways[test] for test in tests])}, two-sided. "
            "Intervals are not adjusted, and p values were adjusted by Holm's method within each "
            f"measure (SciPy {version('scipy')}, statsmodels {version('statsmodels')})."
        )
    return methods.text([each["particulars"] for each in cohort.findings.values()], analysis)


def _of_measures(cohort: Cohort, measures: pd.DataFrame) -> Iterator[Chart | Grid | Heading]:
    both = bool((cohort.trials.counted & ~cohort.trials.kept).any()) and cohort.shown == KEPT
    shown = cohort.units[cohort.units.trials == cohort.shown]
    for each in measures.itertuples():
        if (units := shown[shown.measure == each.measure]).empty:
            continue
        title, units = with_unit(each.meaning, each.measured_in), _first_cells(units, MAX_ROWS)
        yield Heading(title)
        draw = partial(charts.units, units, _legend(cohort, units), title, each.chance)
        yield Chart(each.measure, f"Each {cohort.unit}", draw)
        if len(rows := cohort.both_ways[cohort.both_ways.measure == each.measure]):
            draw = partial(charts.effects, _asked_for(rows).head(MAX_ROWS), title, both)
            yield Chart(f"{each.measure} effects", "Differences", draw)
            yield _table(rows, both)


def _table(rows: pd.DataFrame, both: bool) -> Grid:
    end = "_kept" * both
    header = ["Comparison", "Difference", "95% interval", "p (Holm)", "n", "Test"]
    header += ["With excluded trials", "Its interval"] * both
    cells = []
    for row in rows.head(4 * MAX_ROWS).itertuples():
        effect, p, n, other, test = (
            getattr(row, name + end) for name in ("effect", "p_holm", "n", "n_reference", "test")
        )
        sizes = "0" if n != n else f"{n:g}" if test == "paired t" else f"{n:g} + {other:g}"
        own = [
            row.comparison,
            effect,
            _interval(row, end),
            _p(p),
            sizes,
            test if n == n else "too few",
        ]
        cells.append(own + [row.effect, _interval(row)] * both)
    note = "effects.csv has the rest." * (len(cells) < len(rows))
    return Grid("", header, cells, note)


def _asked_for(rows: pd.DataFrame) -> pd.DataFrame:
    """Those between groups, if there are any."""
    between = rows[rows.factor == "group"]
    return between if len(between) else rows


def _interval(row: Any, end: str = "") -> str:
    low, high = getattr(row, f"low{end}"), getattr(row, f"high{end}")
    return f"{number(low)} to {number(high)}" if math.isfinite(low) else "none"


def _p(value: float) -> str:
    return "< 0.001" if value < 0.001 else f"{value:.2g}" if value == value else number(value)


def _legend(cohort: Cohort, rows: pd.DataFrame) -> charts.Legend:
    return charts.Legend(rows, list(cohort.n))


def _first_cells(rows: pd.DataFrame, most: int) -> pd.DataFrame:
    return rows[rows.groupby([f for f in FACTORS if f in rows], sort=False).ngroup() < most]


def _saccade_rule(cohort: Cohort) -> str:
    gauge = cohort.gauge
    return (
        f"A saccade is a turn in the horizontal direction of travel, of {MIN_SACCADE_DEG:g}° or "
        f"more, that reaches {gauge.saccade_deg_per_s:g}°/s while the animal moves at "
        f"{gauge.moving_m_per_s:g} m/s or more."
    )


def _exclusion_rule(cohort: Cohort) -> str:
    tracks = cohort.trials.grade == UNGRADED
    rule = "No trial was excluded for its grade."
    if cohort.exclude:
        rule = (
            "Each trial was graded by how faithfully its world reached the animal, and those "
            f"graded {' or '.join(cohort.exclude)} were excluded."
        )
    alone = (
        f"Where no experiment ran, each track stood for a trial and had no grade "
        f"({counted(tracks.sum(), 'track')}, without the briefest)."
    )
    return alone if tracks.all() else f"{rule} {alone}" if tracks.any() else rule
