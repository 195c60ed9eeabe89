"""Many recordings as tidy tables, in which each animal or each recording counts once."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from freemovr.errors import InputError, suggestion
from freemovr.subjects import RECORD_KEY
from freemovr_analysis.grades import EXCLUDED, GRADES
from freemovr_analysis.motion import BINS
from freemovr_analysis.pooling import differences, doubts, effects
from freemovr_analysis.pooling.digest import Digest, Gauge
from freemovr_analysis.pooling.effects import FACTORS
from freemovr_analysis.pooling.gathering import BUILT_IN, OF_EVENTS, Quantity, Rows, rows_of
from freemovr_analysis.pooling.members import Member, Roster
from freemovr_analysis.pooling.onsets import SOURCES, TRIAL_START
from freemovr_analysis.report.maps import Ground
from freemovr_analysis.shown import Landmark

KEPT, ALL = _WAYS = "kept", "all"
WINDOW_S = (0.5, 1.0)
SACCADE_DEG_PER_S = 300.0
MAX_WINDOW_S = 60.0
_MOVING_WIDTHS_PER_S = 0.05


class Cohort:
    """`Cohort(folders, by="genotype").effects` is a data frame. The manual lists the others."""

    def __init__(
        self,
        recordings: Iterable[str | Path],
        by: str | Sequence[str] = "condition",
        *,
        unit: str | None = None,
        reference: str | Collection[str] = (),
        exclude: str | Collection[str] = EXCLUDED,
        facts: Path | None = None,
        align: str | Collection[str] = (),
        window_s: tuple[float, float] = WINDOW_S,
        saccade_deg_per_s: float = SACCADE_DEG_PER_S,
        moving_m_per_s: float | None = None,
        trust_plugins: bool = False,
        plugins: Iterable[Path] = (),
        progress: Callable[[float], None] | None = None,
    ) -> None:
        """The arguments are the options of `freemovr study`."""
        self.exclude = [grade for grade in _several(exclude) if grade != "none"]
        _check(self.exclude, window_s, saccade_deg_per_s, moving_m_per_s)
        self.roster = Roster(_several(recordings), _several(by), unit, facts)
        self.unit, members = self.roster.unit, self.roster.members
        self.ground = _ground(members)
        width_m = float((self.ground.upper_m - self.ground.lower_m)[:2].max())
        self.gauge = Gauge(
            tuple(self.ground.lower_m.tolist()),
            tuple(self.ground.upper_m.tolist()),
            *window_s,
            saccade_deg_per_s,
            moving_m_per_s or float(f"{_MOVING_WIDTHS_PER_S * width_m:.2g}"),
        )
        self.findings: dict[str, dict[str, Any]] = {}
        self.landmarks: dict[tuple[str, str], dict[bytes, Landmark]] = {}
        """By group and condition."""
        self.notes: dict[str, None] = {}
        self._own: dict[str, Quantity] = {}
        self._conditions: dict[str, None] = {}
        parts, plugins = [], [Path(path) for path in plugins]
        for done, member in enumerate(members, start=1):
            parts.append(self._read(member, trust_plugins, plugins))
            if progress:
                progress(done / len(members))
        self._rows = Rows(*map(_stacked, zip(*parts, strict=True)))
        if not self.trials.counted.any():
            raise InputError("No recording has a counted trial. `freemovr report` says why not.")
        self.aligned = self._chosen_events(_several(align))
        # Every study has trials' starts. Unasked, they would only add chances of a false result.
        self._tested = [name for name in self.aligned if align or name != TRIAL_START]
        self._references = _several(reference)
        levels = {level for factor in FACTORS for level in self.units[factor]} - {""}
        for name in set(self._references) - levels:
            raise InputError(
                f"--reference {name}: no group, condition or treatment has that name. "
                + suggestion(name, levels)
            )

    def _read(self, member: Member, trusted: bool, plugins: list[Path]) -> Rows:
        level = partial(self.roster.level, member)
        with Digest(member.run.recording.folder) as digest:
            findings = digest.findings()
            movement = digest.movement(pd.DataFrame(findings["trials"]), self.gauge)
            marks, notes = digest.landmarks(trusted, plugins)
        rows = rows_of(findings, movement, self.gauge, level, self._own)
        self.findings[member.name] = {
            k: findings[k] for k in findings.keys() - {"trials", "values"}
        }
        self.notes |= dict.fromkeys(notes)
        self._conditions |= dict.fromkeys(map(level, findings["conditions"]))
        for condition, found in marks.items():
            own = self.landmarks.setdefault((member.group, level(condition)), {})
            for name, outline_m, heights_m in found:
                mark = Landmark(name, np.array(outline_m), heights_m)
                own.setdefault(mark.outline_m.tobytes(), mark)
        for table in filter(len, rows):
            table["kept"] = ~table.grade.isin(self.exclude) & table.get("counted", True)
            for place, key in enumerate(("recording", "unit", "group")):
                table.insert(place, key, getattr(member, "name" if key == "recording" else key))
        return rows

    def _chosen_events(self, names: list[str]) -> list[str]:
        events = self._rows.events
        if events.empty and not names:
            return []
        known = list(events.event.unique()) if len(events) else []
        for name in set(names) - set(known):
            raise InputError(f"--align {name}: no trial has such events. {suggestion(name, known)}")
        source = min(set(events.source), key=SOURCES.index)
        return names or sorted(set(events.event[events.source == source]))

    def order(self, level: str) -> Any:
        """Sorts conditions as the experiment does, and the rest by their numbers and letters."""
        if level in self._conditions and not self.roster.parameter_keys:
            return 0, list(self._conditions).index(level)
        parts = re.split(r"((?:(?<!\w)-)?\d+(?:\.\d+)?)", level.casefold())
        return 1, [float(part) if place % 2 else part for place, part in enumerate(parts)], level

    @property
    def trials(self) -> pd.DataFrame:
        return self._rows.trials

    @property
    def saccades(self) -> pd.DataFrame:
        return self._rows.saccades

    @cached_property
    def events(self) -> pd.DataFrame:
        events = self._rows.events
        return events[events.event.isin(self.aligned)].reset_index(drop=True)

    @cached_property
    def measures(self) -> pd.DataFrame:
        rows = [(name, "", *quantity) for name, quantity in (self._own | BUILT_IN).items()]
        rows += [
            (f"{event}: {name}", event, f"{meaning} at {event}", unit, chance)
            for event in self._tested
            for name, (meaning, unit, chance) in OF_EVENTS.items()
        ]
        return pd.DataFrame(rows, columns=["measure", "event", "meaning", "measured_in", "chance"])

    @cached_property
    def units(self) -> pd.DataFrame:
        sums = self._rows.sums
        names = sums.measure.where(sums.event == "", sums.event + ": " + sums.measure)
        sums = sums.assign(measure=names)[names.isin(self.measures.measure)]
        units = _by_unit(sums, ["measure", *FACTORS])
        ranks = {name: place for place, name in enumerate(self.measures.measure)}
        return self._sorted(units, trials=_WAYS.index, measure=ranks.get)

    @cached_property
    def means(self) -> pd.DataFrame:
        return effects.means(self.units, ["trials", "measure", *FACTORS])

    @cached_property
    def effects(self) -> pd.DataFrame:
        return effects.effects(self.units, self.order, self._references)

    @cached_property
    def responses(self) -> pd.DataFrame:
        keys, curves = ["event", "signal", *FACTORS, "lag_s"], self._rows.curves
        if not self.aligned:
            return pd.DataFrame(columns=["trials", *keys, "n", "mean", "sd", "low", "high"])
        units = self._sorted(
            _by_unit(curves[curves.event.isin(self.aligned)], keys), trials=_WAYS.index
        )
        return effects.means(units, ["trials", *keys])

    @cached_property
    def occupancy(self) -> pd.DataFrame:
        keys = ["trials", "group", "condition", "cell"]
        units = self._sorted(_by_unit(self._rows.cells, keys[1:]), trials=_WAYS.index)
        shares = units.groupby(keys, sort=False).value.agg(n="count", share="mean").reset_index()
        middles = self.ground.cells(np.zeros((BINS, BINS)))[["x", "y"]]
        return shares.join(middles, on="cell")[[*keys[:3], "x", "y", "n", "share"]]

    @cached_property
    def exclusions(self) -> pd.DataFrame:
        trials = self.trials
        grades = {g: trials.counted & (trials.grade == g) for g in (*GRADES, *set(trials.grade))}
        marks = {"trials": True, "not_counted": ~trials.counted, **grades, "kept": trials.kept}
        sums = trials.assign(**marks).groupby(["group", "condition"])[list(marks)].sum()
        return self._sorted(sums.reset_index())

    @cached_property
    def recordings(self) -> pd.DataFrame:
        rows = []
        for member in self.roster.members:
            own, found = (
                self.trials[self.trials.recording == member.name],
                self.findings[member.name],
            )
            row = {
                "recording": member.name,
                "unit": member.unit,
                "group": member.group,
                "started": member.manifest["created"],
                "duration_s": found["duration_s"],
                "trials": len(own),
                "counted": own.counted.sum(),
                "kept": own.kept.sum(),
                "warnings": " ".join(found["alerts"]),
            }
            facts = {k: v for k, v in member.facts.items() if k != RECORD_KEY}
            rows.append(row | {f"subject_{k}" if k in row else k: v for k, v in facts.items()})
        return pd.DataFrame(rows)

    @cached_property
    def differences(self) -> pd.DataFrame:
        setups = {name: found["setup"] for name, found in self.findings.items()}
        return differences.differences(setups, self.roster.by)

    @property
    def shown(self) -> str:
        """The trials that the page's plots are of."""
        return KEPT if self.trials.kept.any() else ALL

    @cached_property
    def n(self) -> dict[str, int]:
        """By group, the units that have a trial that is shown."""
        own = self.trials[self.trials.kept if self.shown == KEPT else self.trials.counted]
        groups = sorted({member.group for member in self.roster.members}, key=self.order)
        return {group: own.unit[own.group == group].nunique() for group in groups}

    @cached_property
    def warnings(self) -> list[str]:
        groups = {member.name: member.group for member in self.roster.members}
        unlike = differences.warnings_of(self.differences, groups)
        alerts = {name: found["alerts"] for name, found in self.findings.items()}
        changed = {name: found["changed_facts"] for name, found in self.findings.items()}
        return [
            *self.roster.warnings,
            *unlike,
            *doubts.of_recordings(alerts, changed, self.roster.group_keys),
            *doubts.of_groups(self.n, self.roster.group_keys),
            *doubts.of_exclusions(self.trials, self.recordings, self.both_ways),
        ]

    @cached_property
    def both_ways(self) -> pd.DataFrame:
        """Each effect over all trials, beside that over the kept ones in columns `*_kept`."""
        table, keys = self.effects, ["measure", "factor", *FACTORS, "reference"]
        table = table.assign(clear=(table.low > 0) | (table.high < 0))
        kept, every = (table[table.trials == which] for which in (KEPT, ALL))
        both = every.merge(kept, "left", on=keys, suffixes=("", "_kept"))
        sole = {f: "" for f in FACTORS if self.units[f].nunique() == 1}
        return both.assign(
            differs=both.low_kept.notna() & (both.clear != both.clear_kept),
            comparison=[effects.in_words(row) for row in both.assign(**sole).itertuples()],
        )

    def _sorted(self, table: pd.DataFrame, **ranks: Callable[[str], Any]) -> pd.DataFrame:
        keys = ranks | {factor: self.order for factor in FACTORS if factor in table}

        def places(column: pd.Series) -> pd.Series:
            levels = sorted(column.unique(), key=keys[str(column.name)])
            return column.map({level: place for place, level in enumerate(levels)})

        return table.sort_values(list(keys), key=places, kind="stable", ignore_index=True)


def _by_unit(sums: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Means within each recording, and then across a unit's recordings. Both ways."""
    parts, added = [], [name for name in ("total", "weight", "count") if name in sums]
    for which, rows in ((KEPT, sums[sums.kept]), (ALL, sums)):
        nights = rows.groupby([*keys, "unit", "recording"])[added].sum()
        nights = nights[nights.weight > 0]
        units = nights.assign(value=nights.total / nights.weight).groupby([*keys, "unit"])
        counts = {"count": ("count", "sum")} if "count" in added else {}
        found = units.agg(value=("value", "mean"), recordings=("value", "size"), **counts)
        parts.append(pd.concat({which: found}, names=["trials"]).reset_index())
    return pd.concat(parts, ignore_index=True)


def _stacked(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(list(filter(len, tables)) or tables[:1], ignore_index=True)


def _several(given: Any) -> list[Any]:
    return [given] if isinstance(given, str | Path) else list(given)


def _ground(members: Sequence[Member]) -> Ground:
    arenas = [member.run.rig.arena if member.run.rig else None for member in members]
    corners_m: list[Sequence[float]] = []
    for member, arena in zip(members, arenas, strict=True):
        with Digest(member.run.recording.folder) as digest:
            corners_m += [arena.lower_m, arena.upper_m] if arena else digest.bounds_m()
    if not (known_m := [corner for corner in corners_m if np.isfinite(corner).all()]):
        raise InputError("No recording has a track. `freemovr report` says why not.")
    shared = arenas[0] if all(arena == arenas[0] for arena in arenas) else None
    return Ground(shared, np.min(known_m, axis=0), np.max(known_m, axis=0))


def _check(
    exclude: list[str], window_s: tuple[float, float], saccade: float, moving: float | None
) -> None:
    for grade in set(exclude) - set(GRADES):
        known = suggestion(grade, (*GRADES, "none"))
        raise InputError(f"--exclude {grade}: there is no such grade. {known}")
    if not all(0 < each_s <= MAX_WINDOW_S for each_s in window_s):
        raise InputError(
            f"--window-s takes the seconds before an event and after it, each above 0 and up to "
            f"{MAX_WINDOW_S:g}, as in `--window-s 0.5 1`."
        )
    for option, value in (("--saccade-deg-per-s", saccade), ("--moving-m-per-s", moving)):
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"{option} is {value:g}. Give a number above 0.")
