"""What a reader must know before trusting a study's effects."""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from freemovr_analysis.pooling.effects import set_apart
from freemovr_analysis.report.blocks import listed

_UNEVEN_SHARE = 0.2
_MAX_NAMES = 5


def of_recordings(
    alerts: Mapping[str, Sequence[str]], changed: Mapping[str, Sequence[str]], keys: Sequence[str]
) -> Iterator[str]:
    """By recording, its report's alerts and the facts that changed during it."""
    if names := [name for name, own in alerts.items() if own]:
        yield (
            f"There are warnings for {listed(names, _MAX_NAMES)}, which Recordings lists. "
            f"The first: {alerts[names[0]][0]}"
        )
    for name, facts in changed.items():
        for key in set(keys) & {fact.casefold() for fact in facts}:
            yield f"The {key} of {name} changed when it was resumed. Its first value is used."


def of_groups(n: Mapping[str, int], keys: Sequence[str]) -> Iterator[str]:
    if keys and len(n) == 1:
        yield f"Every recording has the same {listed(keys)}, so there are no groups to compare."
    if few := [set_apart(group) for group, count in n.items() if count < 2]:
        which = f" for {listed(few, _MAX_NAMES)}" * bool(keys)
        yield f"There is no interval{which}, since n is under 2."


def of_exclusions(
    trials: pd.DataFrame, recordings: pd.DataFrame, both_ways: pd.DataFrame
) -> Iterator[str]:
    if not trials.kept.any():
        yield "Every trial was excluded for its grade, so the plots show the excluded trials."
    elif len(idle := recordings.recording[recordings.kept == 0]):
        yield f"No trial was kept from {listed(list(idle), _MAX_NAMES)}."
    for factor in ("group", "condition"):
        shares = 1 - trials[trials.counted].groupby(factor).kept.mean()
        if shares.max() - shares.min() > _UNEVEN_SHARE:
            yield (
                f"Grades excluded {shares.max():.0%} of the trials of {shares.idxmax()}, but "
                f"{shares.min():.0%} of those of {shares.idxmin()}. That can bias an effect."
            )
    if len(fragile := both_ways.measure[both_ways.differs].unique()):
        yield (
            f"For {listed(list(fragile), _MAX_NAMES)}, whether an interval misses zero depends on "
            "the exclusions. Report it both ways."
        )
