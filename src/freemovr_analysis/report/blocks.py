"""What a section of the report is made of. All text is plain, and is escaped on the page."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import pandas as pd

from freemovr_analysis.grades import Limit

Tone = Literal["", "good", "fair", "poor", "unknown"]


class Toned(NamedTuple):
    """A table cell shown as a coloured badge."""

    text: str
    tone: Tone


class Headline(NamedTuple):
    """A headline figure, at the top of the page."""

    label: str
    value: str
    detail: str = ""
    tone: Tone = ""
    verdict: str = ""
    """Whether it is acceptable, in words."""

    def judged(self, figure: float, limit: Limit, unit: str) -> "Headline":
        if not math.isfinite(figure):
            return self._replace(tone="unknown", verdict="Not known")
        fair, poor = (
            f"{each:.3g}{unit}".replace(" ", "\N{NO-BREAK SPACE}")
            for each in (limit.fair, limit.poor)
        )
        good, bad = ("within", "over") if limit.fair < limit.poor else ("at least", "under")
        verdicts: list[tuple[Tone, str]] = [
            ("good", f"Acceptable: {good} {fair}"),
            ("fair", f"Marginal: {bad} {fair}"),
            ("poor", f"Not acceptable: {bad} {poor}"),
        ]
        tone, verdict = verdicts[limit.level(figure)]
        return self._replace(tone=tone, verdict=verdict)


@dataclass
class Text:
    text: str
    tone: Tone = ""


@dataclass
class Heading:
    text: str


@dataclass
class Visual:
    source: str
    """The data URI of a video."""
    caption: str


class Drawn(NamedTuple):
    svg: bytes
    pdf: bytes
    data: pd.DataFrame
    width_in: float


@dataclass
class Chart:
    """A plot, which is also saved as files. It is drawn only if the page is written."""

    name: str
    caption: str
    draw: Callable[[], Drawn]


@dataclass
class Links:
    """Files beside the page, each with what it holds."""

    files: dict[str, str]


@dataclass
class Grid:
    """A table. Floats get three figures, and NaN a dash."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    note: str = ""
    folded: bool = False


@dataclass
class Animation:
    """An animation: for each step, a caption and one picture for each label."""

    labels: Sequence[str]
    steps: Sequence[tuple[str, Sequence[str]]]
    step_s: float


@dataclass
class Section:
    title: str
    blocks: list[Text | Heading | Visual | Chart | Grid | Links | Animation] = field(
        default_factory=list
    )
    headlines: list[Headline] = field(default_factory=list)
    alerts: list[str] = field(default_factory=list)
    """What the reader must know before trusting the results."""
    summary: dict[str, Any] = field(default_factory=dict)
    """Entries for the result of `write_report`."""

    def announce(self, headline: Headline, remedy: str) -> None:
        """Adds it, and an alert too if it is not acceptable."""
        self.headlines.append(headline)
        if headline.tone == "poor":
            self.alerts.append(f"{headline.label}: {headline.value}. {headline.verdict}. {remedy}")


def gathered(sections: Iterable[Section]) -> dict[str, Any]:
    """Their summaries as one, with all their notes, headlines and alerts."""
    sections = list(sections)
    return {key: value for section in sections for key, value in section.summary.items()} | {
        "notes": [note for section in sections for note in section.summary.get("notes", ())],
        "headlines": [each._asdict() for section in sections for each in section.headlines],
        "alerts": [alert for section in sections for alert in section.alerts],
    }


def number(value: float, unit: str = "") -> str:
    if not math.isfinite(value):
        return "\N{EN DASH}"
    decimals = 2 - int(f"{value:.2e}".partition("e")[2]) if value else 0
    text = f"{value:,.{max(decimals, 0)}f}" if decimals < 8 else f"{value:.1e}"
    return text + (unit if unit in ("", "°", "%") else f" {unit}")


def duration(seconds: float) -> str:
    for size_s, unit in ((86400, "days"), (3600, "h"), (60, "min")):
        if seconds >= 2 * size_s:
            return number(seconds / size_s, unit)
    return number(seconds, "s")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], most: int | None = None) -> str:
    """Such as "a, b and c", or "a, b and 7 more"."""
    if most is not None and len(names) > most:
        names = [*names[:most], f"{len(names) - most:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def with_unit(meaning: str, unit: str) -> str:
    return f"{meaning} ({unit})" if unit else meaning
