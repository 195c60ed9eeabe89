"""Lays sections out as one page, and saves each of its plots beside it."""

import base64
import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from importlib.resources import files
from numbers import Integral, Real
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
import pandas as pd

from freemovr.errors import InputError
from freemovr.formats.pictures import data_uri
from freemovr.plumbing.drafts import drafted, filling, require_writable, write_file
from freemovr.tables.formulas import guarded
from freemovr_analysis.report import plots
from freemovr_analysis.report.blocks import Chart, Section, Text, Toned, number

_LIST_FILE = ".written"


@dataclass
class Page:
    kind: str
    title: str
    sections: Sequence[Section]
    description: str = ""
    facts: Sequence[str] = ()
    badges: Sequence[str] = ()
    lead: Sequence[Text] = ()
    """What happened, in a few sentences."""
    figures: dict[str, str] = field(default_factory=dict)
    """Once it is written: each plot's path without its suffix, and its caption."""

    def write(self, path: Path, folder: Path) -> None:
        """`folder` is for the plots, and lies beside `path`."""
        saved: dict[str, bytes] = {}
        shown: dict[int, dict[str, Any]] = {}
        with plots.style():
            for chart in (b for s in self.sections for b in s.blocks if isinstance(b, Chart)):
                name, drawn = _free_name(chart.name, saved), chart.draw()
                contents = {"svg": drawn.svg, "pdf": drawn.pdf, "csv": as_csv(drawn.data)}
                saved |= {f"{name}.{suffix}": content for suffix, content in contents.items()}
                self.figures[str(folder / name)] = chart.caption
                shown[id(chart)] = {
                    "source": data_uri("image/svg+xml", drawn.svg),
                    "link": quote(f"{folder.name}/{name}", errors="surrogateescape"),
                    "width_in": drawn.width_in,
                    "wide": drawn.width_in > plots.NARROW_IN,
                }
        html = self._html(shown)
        with replacing(folder, saved):
            write_file(path, html.encode(errors="backslashreplace"))

    def _html(self, shown: Mapping[int, Any]) -> str:
        data = files("freemovr_analysis") / "data"
        environment = jinja2.Environment(
            autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        environment.filters |= {"cell": _cell, "drawn": lambda chart: shown[id(chart)]}
        environment.tests["toned"] = lambda value: isinstance(value, Toned)
        environment.tests["numeric"] = lambda value: isinstance(value, Real)
        script = (data / "report.js").read_text("utf-8")
        return environment.from_string((data / "report.html").read_text("utf-8")).render(
            vars(self),
            style=(data / "report.css").read_text("utf-8"),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )


def as_csv(table: pd.DataFrame) -> bytes:
    """Text that a spreadsheet would take for a formula gains an apostrophe."""
    table = table.rename(columns=guarded)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        table[name] = table[name].map(guarded)
    return table.to_csv(index=False, lineterminator="\n").encode("utf-8", "backslashreplace")


def figures_beside(page: Path) -> Path:
    """The folder for a page's plots. Fails now if either could not be written."""
    if page.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{page}: this is a web page. Give a name that ends in .html.")
    require_writable(page, replace=True)
    require_replaceable(folder := page.with_name(f"{page.stem}-figures"))
    return folder


def require_replaceable(folder: Path) -> None:
    if folder.exists() and not (
        folder.is_dir() and ((folder / _LIST_FILE).is_file() or not any(folder.iterdir()))
    ):
        raise InputError(
            f"{folder} holds other things, and is left as it is. Choose another --out."
        )


@contextmanager
def replacing(folder: Path, contents: Mapping[str, bytes]) -> Iterator[None]:
    """The files take their places together, after the block, or not at all.

    Removes what an earlier call wrote there, and leaves any file that the user added.
    """
    if not (contents or folder.exists()):
        yield
        return
    record = folder / _LIST_FILE
    with filling(folder), ExitStack() as drafts:
        if not record.exists():
            record.touch()  # so that the folder is still known as ours after a kill
        before = record.read_text("utf-8").split()
        for name, content in {_LIST_FILE: "\n".join(contents).encode(), **contents}.items():
            drafts.enter_context(drafted(folder / name, replace=True)).write_bytes(content)
        yield
        for path in folder.iterdir():
            if path.name in before and path.name not in contents:
                path.unlink()


def _free_name(wanted: str, taken: Mapping[str, bytes]) -> str:
    stem = "-".join(re.findall(r"[a-z0-9]+", wanted.lower()))[:60].strip("-") or "plot"
    names = (f"{stem}-{count}" if count > 1 else stem for count in range(1, len(taken) + 2))
    return next(name for name in names if f"{name}.svg" not in taken)


def _cell(value: Any) -> str:
    if isinstance(value, Integral):
        return f"{value:,}"
    return number(float(value)) if isinstance(value, Real) else str(value)
