"""Finds the images, models, drawings and signals that a condition file names."""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any
from xml.sax.saxutils import quoteattr

from freemovr.errors import InputError, refusing
from freemovr.experiment.svg import read_tree

PX_PER_M = 500
"""The original reads a drawing's raw numbers, with (250, 250) at the arena's centre."""
_MALFORMED = (ValueError, TypeError, IndexError, AttributeError, ArithmeticError)
_USUAL_PLACES = (".", "svgpaths", "idinput", "data", "data/svgpaths", "data/idinput")


def _in_one_piece(line: str) -> str:
    import svgelements as svg

    segments = list(svg.Path(line))
    if not any(isinstance(segment, svg.Move) for segment in segments[1:]):
        return line
    while isinstance(segments[-1], svg.Move):
        segments.pop()
    joined = [
        svg.Line(each.start, each.end) if isinstance(each, svg.Move | svg.Close) else each
        for each in segments[1:]
    ]
    return str(svg.Path(segments[0], *joined).d(relative=False))


class Assets:
    def __init__(self, conditions_file: Path, folders: Sequence[Path]) -> None:
        for folder in folders:
            if not folder.is_dir():
                raise InputError(f"--assets: {folder} is not a folder. Correct the path.")
        home = conditions_file.absolute().parent
        self._given = [folder.absolute() for folder in folders]
        self._roots = [*self._given, home, home.parent]  # the original has data/conditions
        self.missing: list[str] = []
        """Where the user is to put each, in the new folder."""
        self.drawings: dict[str, str] = {}
        """The text of each, by its place in the new folder."""

    def find(self, name: str) -> Path | None:
        """A path of the lab's old computer counts by its last part."""
        bare = PurePosixPath(name).name
        near = [
            root / place / n
            for n in (name, bare)
            for root in self._roots
            for place in _USUAL_PLACES
        ]
        if found := next(filter(Path.is_file, near), None):
            return found.resolve()
        further = self._by_name.get(bare, [])
        if len(further) > 1:
            raise InputError(f"{name} may be {further[0]} or {further[1]}. Narrow --assets.")
        return further[0] if further else None

    def file(self, name: str) -> str:
        """As the settings name it. It stays where it is, since a model names its textures."""
        if found := self.find(name):
            return str(found)
        self.missing.append(place := f"assets/{PurePosixPath(name).name}")
        return place

    def outlines(self, name: str, notes: list[str]) -> list[dict[str, Any]]:
        """Each path of a drawing, as the original reads it."""
        common = {"page_width_m": 1.0, "closed": True}
        if not (found := self.find(name)):
            notes.append(f"Assumed: the page of {name} is 1 m wide, about the arena's centre.")
            return [{"svg": self.file(name), **common}]
        root = read_tree(found)
        lines = [e.get("d", "") for e in root.iter() if e.tag.rpartition("}")[2] == "path"]
        if not lines:
            raise InputError(f"{found} has no <path>. Turn its shape into one.")
        notes.append(
            f"Assumed: {name} has {PX_PER_M} pixels to the metre, with (250, 250) at the arena's "
            "centre. As in the original, its own page size and any transforms do not count."
        )
        with refusing(found, "a path is malformed", _MALFORMED, "Save it as plain SVG."):
            drawn, lines = lines, [_in_one_piece(line) for line in lines]
        if drawn != lines:
            notes.append(f"Assumed: straight lines join the pieces of {name}, as in the original.")
        if not all(re.search("[zZ]\\s*$", line) for line in lines):
            notes.append(f"Assumed: a straight line joins the end of {name} to its start.")
        shapes = "".join(f'<path id="path{n}" d={quoteattr(d)}/>\n' for n, d in enumerate(lines))
        text = (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{PX_PER_M}" height="{PX_PER_M}" '
            f'fill="none" stroke="black">\n{shapes}</svg>\n'
        )
        place = f"paths/{found.name}"
        if self.drawings.setdefault(place, text) != text:
            raise InputError(f"two different drawings are named {found.name}. Rename one.")
        if len(lines) == 1:
            return [{"svg": place, **common}]
        return [{"svg": place, "svg_id": f"path{n}", **common} for n in range(len(lines))]

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        found: dict[str, list[Path]] = {}
        for path in sorted({path for folder in self._given for path in folder.rglob("*.*")}):
            found.setdefault(path.name, []).append(path)
        return found
