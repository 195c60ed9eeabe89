"""The tables of what the worlds held: virtual animals, and whether stimuli met a screen."""

from freemovr.tables.braid_tables import FRAME
from freemovr.tables.table import Column, Table

VIRTUAL_ANIMALS = Table(
    "virtual_animals.csv.gz",
    "Each virtual animal on show, at the exposure of each camera frame.",
    (
        Column("time_s", float, "s", "the exposure"),
        FRAME,
        Column("trial", int, "", "trial number, or -1"),
        Column("name", str, "", "its object's, after any layer's and before its number in a crowd"),
        *(Column(axis, float, "m", "where it was") for axis in "xyz"),
        *(Column(f"q{axis}", float, "", "orientation") for axis in "xyzw"),
    ),
)
STIMULI = Table(
    "stimuli.csv",
    "Each stretch of a trial in which an object was on show, and whether it met a screen.",
    (
        Column("trial", int, "", "trial number"),
        Column("name", str, "", "the object's, after any layer's"),
        Column("start_s", float, "s", "when it was first found on show"),
        Column("end_s", float, "s", "when it last was"),
        Column("off_screen_percent", float, "%", "of that time, with no lit screen behind it"),
    ),
)
