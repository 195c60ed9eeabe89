"""How every step ends: a verdict, its evidence, and a file that only a good result replaces."""

import json
import shutil
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import UTC, datetime
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import quote

from freemovr.errors import InputError
from freemovr.plumbing.drafts import drafted, filling, writing
from freemovr.recording.assets import file_sha256, files_under
from freemovr.version import VERSION

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT_VERSION = 1
RESULT_FILE = "result.json"

Writer = Callable[[Path], list[str] | None]
"""Writes the result to a path, and may return notes for the user."""


@dataclass
class Outcome:
    step: str
    inputs: list[Path] = field(default_factory=list)
    """Files or folders. Each file in them is hashed."""
    figures: dict[str, Any] = field(default_factory=dict)
    """Numbers, with the unit in each key. A mapping of mappings is shown as a table."""
    problems: list[str] = field(default_factory=list)
    """Any of these fails the step. Each names the device and what to record again."""
    warnings: list[str] = field(default_factory=list)
    pictures: dict[str, "Figure"] = field(default_factory=dict)
    """By file name, without the suffix."""
    stored: dict[str, Any] = field(default_factory=dict)
    """Kept in the record for later steps, and not shown."""

    @property
    def passed(self) -> bool:
        return not self.problems

    @property
    def verdict(self) -> Literal["pass", "fail"]:
        return "pass" if self.passed else "fail"

    def report(self, finding: str, *, fails: bool) -> None:
        (self.problems if fails else self.warnings).append(finding)


def report_folder(out: Path) -> Path:
    return out.with_name(f"{out.name}.report")


def tagged(out: Path, tag: str) -> Path:
    """`cameras.xml` becomes `cameras.<tag>.xml`."""
    return out.with_name(f"{out.stem}.{tag}{out.suffix}" if out.suffix else f"{out.name}-{tag}")


def check_output(out: Path, suffixes: Iterable[str]) -> None:
    """Call it before long work, so that a mistyped name costs nothing."""
    allowed = list(suffixes)
    if out.suffix.lower() not in allowed:
        raise InputError(f"--out {out}: end its name in {' or '.join(allowed)}.")
    if out.is_dir():
        raise InputError(f"--out {out} is a folder. Give a file's name.")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"--out {out}: cannot make its folder ({error.strerror}).") from None


def publish(
    outcome: Outcome, out: Path, write: Writer | None, also: Callable[[], object] = lambda: None
) -> dict[str, Any]:
    """Writes the result and its report, and returns what the command should print.

    A pass goes to `out`, and keeps what was there as `NAME.previous.EXT`. A failure goes to
    `NAME.rejected.EXT`. Without `write`, there is only the report, beside `out`.
    Nothing changes until all is written and `also`, which must change all or nothing, is done.
    """
    hashes = _hashes(outcome.inputs)  # first, since `out` may be one of the inputs
    target = out if outcome.passed or write is None else tagged(out, "rejected")
    folder, notes = report_folder(target), list[str]()
    with writing(out), ExitStack() as stack:
        out.parent.mkdir(parents=True, exist_ok=True)
        drafts = Path(stack.enter_context(TemporaryDirectory(prefix=".draft", dir=out.parent)))
        draft, old = drafts / out.name, tagged(drafts / out.name, "previous")
        if write:
            try:
                notes = write(draft) or []
            except InputError as error:
                raise type(error)(str(error).replace(str(draft), str(out))) from None
            if outcome.passed and out.is_file():
                shutil.copy2(out, old)
        result = {
            "step": outcome.step,
            "verdict": outcome.verdict,
            **({"file": str(target)} if write else {}),
            "report": str(folder / "report.html"),
            **_jsonable(outcome.figures),
            "problems": outcome.problems,
            "warnings": outcome.warnings + notes,
        }
        record = {
            "format_version": FORMAT_VERSION,
            "software_version": VERSION,
            "date": datetime.now(UTC).isoformat(timespec="seconds"),
            **result,
            **_jsonable(outcome.stored),
            "sha256": file_sha256(draft) if write else None,
            "input_sha256": hashes,
            "made_from": _ancestors(outcome.inputs, hashes),
        }
        _write_report(report_folder(draft), record, outcome)
        earlier = report_folder(tagged(out, "previous"))
        has_earlier = old.exists() and (folder / RESULT_FILE).exists()
        for place in (folder, earlier) if has_earlier else (folder,):
            stack.enter_context(filling(place))
        also()
        if has_earlier:
            _move_report(folder, earlier)
        if old.exists():
            old.replace(tagged(out, "previous"))
        _move_report(report_folder(draft), folder)
        if write:
            draft.replace(target)
    return result


def _hashes(inputs: Iterable[Path]) -> dict[str, str]:
    files = (file for path in inputs for file in files_under(path.absolute()))
    return {str(file): file_sha256(file) for file in files if file.is_file()}


def keep_previous(out: Path) -> None:
    """Call it once the new file is whole, and needs only to be moved."""
    if out.is_file():
        with drafted(tagged(out, "previous"), replace=True) as draft:
            shutil.copy2(out, draft)


def stored_result(path: Path, sha256: str | None = None) -> dict[str, Any] | None:
    """The record of the step that made a file, unless the file has changed since."""
    try:
        record = json.loads((report_folder(path) / RESULT_FILE).read_text(encoding="utf-8"))
        return record if record["sha256"] == (sha256 or file_sha256(path)) else None
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return None


def _ancestors(inputs: list[Path], hashes: dict[str, str]) -> list[Any]:
    """Earlier steps' records, so that a file updated in place keeps its whole history."""
    known = [(path, hashes.get(str(path.absolute()))) for path in inputs]
    records = [stored_result(path, sha256) for path, sha256 in known if sha256]
    return [
        earlier
        for record in filter(None, records)
        for earlier in (*record.pop("made_from", []), record)
    ]


def _jsonable(value: Any) -> Any:
    """With lists for arrays, text for paths, and None for NaN."""
    text = json.dumps(value, default=lambda v: str(v) if isinstance(v, Path) else v.tolist())
    return json.loads(text, parse_constant=lambda _: None)


def _move_report(source: Path, target: Path) -> None:
    """Files that a user has added stay where they are."""
    for picture in target.glob("*.png") if (target / RESULT_FILE).exists() else ():
        picture.unlink()
    for pattern in (RESULT_FILE, "report.html", "*.png"):
        for file in list(source.glob(pattern)):
            file.replace(target / file.name)


def _write_report(folder: Path, record: dict[str, Any], outcome: Outcome) -> None:
    folder.mkdir()
    (folder / RESULT_FILE).write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")
    command = outcome.step if outcome.step == "tune" else f"calibrate {outcome.step}"
    title = f"{command}: {record['verdict']}"
    parts = [
        f"<!doctype html><html lang=en><meta charset=utf-8><title>{escape(title)}</title>",
        "<style>body{font:16px sans-serif;margin:2em auto;max-width:70em}img{max-width:100%}"
        "td,th{padding:.1em .8em;text-align:left}.problems{color:#b00}</style>",
        f"<h1>{escape(title)}</h1><p>{escape(record.get('file', ''))} {record['date']}</p>",
    ]
    for kind in ("problems", "warnings"):
        parts += [f"<p class={kind}>{escape(text)}</p>" for text in record[kind]]
    figures = _jsonable(outcome.figures)
    tables = [rows for key, value in figures.items() if (rows := as_table(key, value))]
    single = [[key, as_text(value)] for key, value in figures.items() if not as_table(key, value)]
    for rows in (single, *tables):
        cells = ("".join(f"<td>{escape(cell)}" for cell in row) for row in rows)
        parts.append(f"<p><table><tr>{'<tr>'.join(cells)}</table>")
    for label, figure in outcome.pictures.items():
        name = "".join(c if c.isalnum() or c in "-_." else "_" for c in label)
        figure.savefig(folder / f"{name}.png")
        parts.append(f'<p><img src="{quote(name)}.png" alt="{escape(label)}">')
    (folder / "report.html").write_text("\n".join(parts) + "\n", encoding="utf-8")


def as_text(value: Any) -> str:
    if isinstance(value, list):
        return f"({', '.join(map(as_text, value))})"
    if isinstance(value, dict):
        return ", ".join(f"{key} {as_text(item)}" for key, item in value.items())
    return f"{value:.4g}" if isinstance(value, float) else "-" if value is None else str(value)


def as_table(title: str, value: Any) -> list[list[str]]:
    """A header and rows, if the value is a mapping of mappings; otherwise nothing."""
    if not (isinstance(value, dict) and value and all(isinstance(v, dict) for v in value.values())):
        return []
    columns = list(dict.fromkeys(key for row in value.values() for key in row))
    body = [[name, *(as_text(row.get(key)) for key in columns)] for name, row in value.items()]
    return [[title, *columns], *body]
