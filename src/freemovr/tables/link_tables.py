"""The tables of partners, and of the link between rigs."""

from typing import Any

from freemovr.tables.table import Column, Table
from freemovr.world_state import FrameRecord

_PARTNER = Column("partner", str, "", "the other rig's name")

PARTNERS_SHOWN = Table(
    "partners_shown.csv.gz",
    "Each partner that a World was given, in every frame.",
    (
        Column("display", str, "", "its name in the rig file"),
        Column("target_s", float, "s", "the frame's, as in `frames`"),
        Column("name", str, "", "the partner's; a live one has its rig's"),
        Column("source", str, "", "`live`, `replay` or `model`"),
        Column("known_s", float, "s", "when it was last seen or steered"),
        *(Column(axis, float, "m", "predicted to `target_s`") for axis in "xyz"),
        *(Column(f"q{axis}", float, "", "orientation") for axis in "xyzw"),
        *(Column(f"{axis}vel", float, "m/s", "velocity") for axis in "xyz"),
        Column("speed_gain_m_per_s2", float, "m/s²", "smoothed, and negative while it slows"),
    ),
)
LINK_TIMING = Table(
    "link_timing.csv",
    "The link from each other rig, twice a second while it is heard.",
    (
        Column("time_s", float, "s", "time"),
        _PARTNER,
        Column("datagrams", int, "", "received since the last row"),
        Column("delay_s", float, "s", "their median time on the way"),
        Column("longest_delay_s", float, "s", "their longest"),
        Column("offset_s", float, "s", "add it to that rig's times to get this one's"),
        Column("uncertainty_s", float, "s", "the most that the offset and delays can be wrong by"),
    ),
)
LINKED_RECORDINGS = Table(
    "linked_recordings.csv",
    "The other rigs' recordings.",
    (
        Column("time_s", float, "s", "when it was first heard of"),
        _PARTNER,
        Column("recording", str, "", "its computer and folder"),
    ),
)


def partner_rows(frame: FrameRecord) -> list[tuple[Any, ...]]:
    return [(frame.display, frame.target_s, p.name, p.source, *p.numbers) for p in frame.partners]
