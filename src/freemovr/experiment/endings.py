"""Why trials end, in words, and which of those that the run's end cuts off are counted."""

from collections.abc import Iterable
from statistics import median

STOPPED = "stopped"
CUT_SHORT = "cut short"
_FIRST_USUAL_S = 1.0
_MEANINGS = {
    "timeout": "it ran for its full time",
    "lost": "the animal's track was lost",
    "left": "the animal left the stay zone",
    "inactive": "the animal stopped moving",
    "replay_ended": "what it replayed came to its end",
    STOPPED: "the run ended during it",
    "paused": "the run was paused",
    "next_condition": "the operator moved on",
    "aborted": "the operator or the rig stepped in",
    "error": "the plugin failed, or an output did not switch",
    "interrupted": "the experiment's process died",
    CUT_SHORT: "the recording ends before it does",
    "link_lost": "the link to another rig was lost",
    "partner_absent": "another rig did not run it",
}
STOPPED_RULE = (
    "A trial that the end of the run cut off counts only if it had lasted half as long as those "
    f"before it usually did, or {_FIRST_USUAL_S / 2:g} s if it was the first."
)


def meaning_of(reason: str) -> str:
    if reason not in _MEANINGS and reason.startswith("partner_"):
        return f"on another rig, {meaning_of(reason.removeprefix('partner_'))}"
    return _MEANINGS.get(reason, "the experiment ended it, and gave this reason")


def counts_though_stopped(
    condition: str, length_s: float, earlier: Iterable[tuple[str, float]]
) -> bool:
    """`earlier` has each counted trial's condition and length. Its own condition's come first."""
    earlier = list(earlier)
    lengths_s = [s for name, s in earlier if name == condition] or [s for _, s in earlier]
    return length_s >= median(lengths_s or [_FIRST_USUAL_S]) / 2
