"""Says of each recording which animal and which group it is of, from its manifest alone."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from freemovr.errors import InputError, suggestion
from freemovr.formats.tables import read_table
from freemovr.subjects import RECORD_KEY, identity_in
from freemovr_analysis.recorded_run import RecordedRun
from freemovr_analysis.report.blocks import listed
from freemovr_analysis.settings_text import flattened

CONDITION, RECORDING = "condition", "recording"
EVERYONE = "all"
_FOR_LIFE = ("species", "strain", "genotype", "sex", "date_of_birth")
_NAMES_ONE = re.compile(r"(.*_)?(id|name|animal|subject|mouse|rat|fish|fly)")
_MAX_NAMES = 5
_BLANKS = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "?")
"""How tables say that a fact is not known. In lower case, `na` is a gene."""


@dataclass
class Member:
    name: str
    run: RecordedRun
    facts: dict[str, str]
    """The subject's, with keys in lower case."""
    group: str = EVERYONE
    unit: str = ""

    @property
    def manifest(self) -> Mapping[str, Any]:
        return self.run.recording.manifest

    @property
    def settings(self) -> Mapping[str, Any]:
        return self.manifest.get("experiment", {}).get("settings", {})

    @property
    def properties(self) -> dict[str, str]:
        """All that it can be grouped by as a whole."""
        settings = flattened({k: v for k, v in self.settings.items() if k != "conditions"})
        own = {
            "date": self.manifest["created"][:10],
            "rig": self.run.rig and self.run.rig.name,
            "experiment": self.manifest.get("experiment", {}).get("name"),
        }
        return {_folded(k): v for k, v in (*settings, *own.items()) if v} | self.facts

    def parameters(self, condition: str) -> dict[str, str]:
        given = flattened(self.settings.get("conditions", {}).get(condition))
        return {_folded(key): text for key, text in given}


class Roster:
    def __init__(
        self, folders: Iterable[str | Path], by: Sequence[str], unit: str | None, sheet: Path | None
    ) -> None:
        self.warnings: list[str] = []
        self.members = self._distinct([Path(folder) for folder in folders])
        if sheet:
            self._add_facts(Path(sheet))
        self.by = list(dict.fromkeys(map(_folded, by)))
        self.group_keys, self.parameter_keys = self._kinds_of_keys()
        for member, values in zip(self.members, self._require(self.group_keys), strict=True):
            member.group = ", ".join(values) or EVERYONE
        self.unit = self._assign_units(unit and _folded(unit))
        """What the unit of replication is."""
        self.warnings += [*self._near_names(), *self._lopsided(), *self._same_luck()]

    def level(self, member: Member, condition: str) -> str:
        """What a condition counts as: itself, or its values of the parameters to group by."""
        if CONDITION in self.by or not self.parameter_keys:
            return condition
        own = member.parameters(condition)
        return ", ".join(f"{key} {own.get(key, 'not set')}" for key in self.parameter_keys)

    def _distinct(self, folders: list[Path]) -> list[Member]:
        if not folders:
            raise InputError("A study needs recordings. Give their folders.")
        parent = os.path.commonpath([os.path.abspath(f / os.pardir) for f in folders])  # noqa: PTH100
        found: dict[str, Member] = {}
        for folder in folders:
            run, name = RecordedRun(folder), os.path.relpath(folder, parent)
            self.warnings += run.recording.damage()
            given = run.recording.manifest.get("plan", {}).get("subject", {})
            facts = {_folded(k): str(v).strip() for k, v in given.items() if str(v).strip()}
            first = found.setdefault(run.run_identifier, Member(name, run, facts))
            if first.run.identifier != run.identifier:
                raise InputError(
                    f"{first.name} and {name} are one run, tracked in two ways, and its trials "
                    "would count twice. Give only one of them."
                )
            if first.run is not run:
                self.warnings.append(f"{name} is the same run as {first.name}, so it counts once.")
        return list(found.values())

    def _add_facts(self, path: Path) -> None:
        table, met = read_table(path, RECORDING), set()
        columns = {_folded(title): table.text(title) for title in table.header if title.strip()}
        for row, given in enumerate(table.text(RECORDING)):
            named = [m for m in self.members if _is_called(m, given.strip())]
            if len(named) > 1 or any(member.name in met for member in named):
                problem = "fits several recordings" if len(named) > 1 else "has a row already"
                raise table.error(row, f"{given!r} {problem}. Give one row to each, by its path.")
            for member in named:
                met.add(member.name)
                facts = {k: v[row].strip() for k, v in columns.items() if k != RECORDING}
                for key, text in ((k, v) for k, v in facts.items() if v not in _BLANKS):
                    if (was := member.facts.get(key, text)) != text:
                        self.warnings.append(
                            f"{member.name} was recorded with {key} {was}, and {path.name} makes "
                            f"that {text}."
                        )
                    member.facts[key] = text
        if lacking := [member.name for member in self.members if member.name not in met]:
            self.warnings.append(f"{path.name} has no row for {listed(lacking, _MAX_NAMES)}.")

    def _kinds_of_keys(self) -> tuple[list[str], list[str]]:
        """Those of whole recordings, and those of conditions."""
        facts = {key for member in self.members for key in member.facts} - {RECORD_KEY}
        whole = {key for member in self.members for key in member.properties}
        parameters = {
            key
            for member in self.members
            for condition in member.settings.get("conditions", ())
            for key in member.parameters(condition)
        } - facts
        for key in set(self.by) - {CONDITION, *whole, *parameters}:
            known = suggestion(key, {CONDITION, *facts, *parameters})
            raise InputError(
                f"--by {key}: no recording has such a fact or parameter. {known} Facts that were "
                "not recorded can come from a table, with --facts."
            )
        keys = [key for key in self.by if key != CONDITION or key in facts]
        return [k for k in keys if k not in parameters], [k for k in keys if k in parameters]

    def _require(self, keys: Sequence[str]) -> list[list[str]]:
        """Each member's values."""
        properties = [member.properties for member in self.members]
        for key in keys:
            pairs = zip(self.members, properties, strict=True)
            if lacking := [member.name for member, own in pairs if key not in own]:
                raise InputError(
                    f"There is no {key} for {listed(lacking, _MAX_NAMES)}. Give it with --facts, "
                    f"in a table with the columns recording and {key}, or leave those out."
                )
        return [[own[key] for key in keys] for own in properties]

    def _assign_units(self, key: str | None) -> str:
        if key == RECORDING:
            names = [""] * len(self.members)
        elif key:
            names = [name for (name,) in self._require([key])]
        else:
            names = self._told_apart([identity_in(member.facts) for member in self.members])
        for member, name in zip(self.members, names, strict=True):
            member.unit = name or member.name
        if key or all(names):
            return key or "subject"
        if any(names):
            unnamed = [m.name for m, name in zip(self.members, names, strict=True) if not name]
            self.warnings.append(
                f"No subject id is known for {listed(unnamed, _MAX_NAMES)}, so each counts as "
                "another animal. Give the ids with --facts."
            )
            return "subject or recording"
        for fact in sorted({k for m in self.members for k in m.facts if _NAMES_ONE.fullmatch(k)}):
            values = [member.facts[fact] for member in self.members if fact in member.facts]
            if 1 < len(set(values)) < len(values):
                self.warnings.append(
                    f"Each recording counts as another animal, though some have the same {fact}. "
                    f"If that names the animal, add --unit {fact}."
                )
        return RECORDING

    def _told_apart(self, names: list[str]) -> list[str]:
        """Labs number their animals from 1 in each genotype."""
        for key in _FOR_LIFE:
            pairs = [(name, m.facts.get(key)) for name, m in zip(names, self.members, strict=True)]
            counts = Counter(name for name, _ in set(filter(all, pairs)))
            if shared := sorted(name for name, count in counts.items() if count > 1):
                self.warnings.append(
                    f"The id {listed(shared, _MAX_NAMES)} comes with more than one {key}, so it is "
                    "taken for different animals. If that is a slip, correct it with --facts."
                )
                names = [f"{n} ({value})" if n in shared and value else n for n, value in pairs]
        return names

    def _near_names(self) -> Iterator[str]:
        for what in ("group", "unit"):
            spellings: dict[str, set[str]] = {}
            for name in (getattr(member, what) for member in self.members):
                spellings.setdefault(
                    re.sub(r"[\s_]|(?<=\w)-(?=\w)", "", name.casefold()), set()
                ).add(name)
            for names in (sorted(own) for own in spellings.values() if len(own) > 1):
                yield (
                    f"The {what}s {listed(list(map(repr, names)))} are kept apart. If they are "
                    "one, correct that with --facts."
                )

    def _lopsided(self) -> Iterator[str]:
        """Conditions are fairly pooled only if their other parameters are alike on every side."""
        if CONDITION in self.by or not self.parameter_keys:
            return
        levels: dict[str, list[dict[str, str]]] = {}
        for member in self.members:
            only = member.manifest.get("plan", {}).get("condition")
            for condition in [only] if only else member.settings.get("conditions", ()):
                level = self.level(member, condition)
                levels.setdefault(level, []).append(member.parameters(condition))
        keys = {key for own in levels.values() for each in own for key in each}
        for key in sorted(keys - set(self.parameter_keys)):
            values = {k: {each.get(key, "not set") for each in own} for k, own in levels.items()}
            most = max(values, key=lambda level: len(values[level]))
            others = [level for level in values if values[level] != values[most]]
            if others and len(values[most]) > 1:
                yield (
                    f"Conditions with {key} {listed(sorted(values[most]), _MAX_NAMES)} are pooled "
                    f"in {most}, unlike in {others[0]}. To keep them apart, add --by {key}."
                )

    def _same_luck(self) -> Iterator[str]:
        twins: dict[str, list[Member]] = {}
        for member in self.members:
            plan = member.manifest.get("plan", {})
            if plan.get("animal"):
                key = json.dumps([member.group, plan.get("seed"), plan["animal"]], sort_keys=True)
                twins.setdefault(key, []).append(member)
        if names := [member.name for own in twins.values() if len(own) > 1 for member in own]:
            yield (
                f"Some rehearsals have the same animal and seed as another, so they are not "
                f"independent: {listed(names, _MAX_NAMES)}. Give each its own --seed."
            )


def _folded(key: str) -> str:
    return "_".join(key.casefold().split())


def _is_called(member: Member, given: str) -> bool:
    """By the end of its path, with or without the suffix. Or by a path that ends in its name."""
    folder, parts = member.run.recording.folder.absolute(), Path(given.replace("\\", "/")).parts
    return bool(parts) and (
        any(path.parts[-len(parts) :] == parts for path in (folder, folder.with_suffix("")))
        or parts[-len(own := Path(member.name).parts) :] == own
    )
