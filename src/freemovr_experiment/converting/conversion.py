"""A whole condition file: what becomes of each condition, and what the user must know."""

import math
import tempfile
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from freemovr import Experiment
from freemovr.errors import InputError
from freemovr.experiment.conditions import MAX_CONDITIONS
from freemovr.plugins import Plugins
from freemovr.plumbing.textfiles import parse_yaml, read_text
from freemovr.settings import validate
from freemovr_experiment.converting.assets import Assets
from freemovr_experiment.converting.keys import Keys
from freemovr_experiment.converting.kinds import ASSUMED, KINDS, Kind, Section
from freemovr_experiment.loading import FORMAT_VERSION

_ANY_DRAWING = '<svg width="9" height="9"><path d="M1 1 H8 V8 Z"/></svg>'
_GAINS = ("gain", "z_gain", "star_translation_gain", "star_rotation_rate")


@dataclass(frozen=True)
class Conversion:
    files: dict[str, str]
    """The text of each, by its place in the new folder. The main settings file is first."""
    converted: list[str]
    left_out: dict[str, str]
    """The reason for each condition."""
    missing: list[str]
    notes: list[str]
    """All that was assumed or is not carried over, the two above included."""


def convert(path: Path, name: str, asset_folders: Sequence[Path] = ()) -> Conversion:
    repeats: set[str] = set()
    given, assets = _read(path, repeats), Assets(path, asset_folders)
    groups: dict[Kind, list[tuple[Keys, Section]]] = defaultdict(list)
    left_out, plugins = {}, Plugins()
    for condition, section in given.items():
        known = len(assets.missing)
        try:
            if not isinstance(section, dict):
                raise InputError("it is not a section of `key: value` lines.")
            keys = Keys(condition, section, given, assets)
            kind = _kind_of(keys)
            ours = kind.condition(keys)
            _try(plugins.find(Experiment, kind.experiment), {condition: ours}, assets)
            groups[kind].append((keys, ours))
        except InputError as error:
            left_out[condition] = str(error)
            del assets.missing[known:]
    notes = [f"Left out: {condition}: {why}" for condition, why in left_out.items()]
    if not groups:
        raise InputError(
            "\n".join([f"{path}: none of its conditions can be converted.", *notes[:20]])
        )
    notes += [f"Ignored, as in the original: {twice} The last counts." for twice in sorted(repeats)]
    documents: dict[str, Section] = {}
    for kind, members in groups.items():
        _pair_replays(members)
        documents[f"{name}_{kind.experiment}.yaml" if documents else f"{name}.yaml"] = {
            "format_version": FORMAT_VERSION,
            "experiment": kind.experiment,
            **kind.settings(*members[0]),
            "conditions": {keys.name: ours for keys, ours in members},
        }
    if len(documents) > 1:
        notes.append(
            f"Split: it has conditions of several experiments, now {', '.join(documents)}."
        )
    missing = list(dict.fromkeys(assets.missing))
    notes += [
        f"Missing: {Path(place).name}. Copy it to {place}, or convert again with --assets."
        for place in missing
    ]
    everyone = [keys for members in groups.values() for keys, _ in members]
    notes = [_printable(note) for note in (*notes, *_gathered(everyone), *ASSUMED)]
    heading = [_printable(f"Converted from {path.name}."), *notes]
    files = {file: _comment(heading) + _yaml(document) for file, document in documents.items()}
    return Conversion(
        files | assets.drawings, [keys.name for keys in everyone], left_out, missing, notes
    )


def _read(path: Path, repeats: set[str]) -> dict[str, Any]:
    data = parse_yaml(read_text(path), str(path), repeats)
    if (
        not isinstance(data, dict)
        or isinstance(data.get("experiment"), str)
        or "conditions" in data
    ):
        raise InputError(
            f"{path}: not a condition file of the original's, which has a section of "
            "`key: value` lines for each condition. Is it the right file?"
        )
    given = {str(k): v for k, v in data.items() if k != "uuid" and not str(k).startswith("_")}
    if len(given) > MAX_CONDITIONS:
        raise InputError(f"{path}: it has over {MAX_CONDITIONS} conditions. Split it.")
    return given


def _kind_of(keys: Keys) -> Kind:
    kinds = [kind for kind in KINDS if kind.marks[0] in keys] or [
        kind for kind in KINDS if any(mark in keys.given for mark in kind.marks)
    ]
    if len(kinds) != 1:
        raise InputError(
            f"its keys ({', '.join(keys.given):.200}) are not those of one of rotation, "
            "translation and confinement."
        )
    return kinds[0]


def _try(experiment: type[Experiment], conditions: dict[str, Section], assets: Assets) -> None:
    """In a folder like the new one, with a stand-in for each file that is missing."""
    with tempfile.TemporaryDirectory() as folder:
        for place, text in (dict.fromkeys(assets.missing, _ANY_DRAWING) | assets.drawings).items():
            Path(folder, place).parent.mkdir(exist_ok=True)
            Path(folder, place).write_text(text, encoding="utf-8")
        try:
            validate(experiment, {"conditions": conditions}, "as converted", Path(folder))
        except InputError as error:
            raise InputError(str(error).replace(f"{folder}/", "")) from None


def _pair_replays(members: list[tuple[Keys, Section]]) -> None:
    """An open-loop condition replays the closed-loop one that differs from it only in gains."""

    def rest(keys: Keys) -> dict[str, Any]:
        return {key: value for key, value in keys.given.items() if key not in _GAINS}

    def gain(keys: Keys) -> float:
        return keys.number("gain", 0)

    for keys, ours in members:
        if "gain_per_s" in ours and math.isnan(gain(keys)):
            twins = (k for k, o in members if o["gain_per_s"] and rest(k) == rest(keys))
            if source := next(twins, None):
                ours["replay_of"] = source.name
                keys.notes = [note for note in keys.notes if "NaN" not in note]
                keys.notes.append(
                    f"Assumed: with gain NaN, it replays the latest trial of {source.name}, "
                    "vertical motion included. The original played a signal from a file."
                )


def _gathered(everyone: list[Keys]) -> Iterator[str]:
    """Each note once, with the conditions that it is about."""
    about: dict[str, list[str]] = defaultdict(list)
    for keys in everyone:
        unread = [f"Not carried over: {k}: {v!r:.80}." for k, v in keys.unread.items()]
        for note in dict.fromkeys([*unread, *keys.notes]):
            about[note].append(keys.name)
    for note, names in sorted(about.items(), key=lambda item: item[0].startswith("Assumed")):
        yield f"{note} ({'All conditions' if len(names) == len(everyone) else ', '.join(names)})"


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)


def _comment(notes: list[str]) -> str:
    wrap = textwrap.TextWrapper(100, "# ", "#   ", break_long_words=False, break_on_hyphens=False)
    return "".join(f"{wrap.fill(note)}\n" for note in notes)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        """So that editing one condition never changes another."""
        return True


def _yaml(document: Section) -> str:
    return yaml.dump(
        document,
        None,
        _Dumper,
        default_flow_style=None,
        sort_keys=False,
        allow_unicode=True,
        width=100,
    )
