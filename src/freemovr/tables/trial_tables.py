"""The tables that an experiment writes."""

from freemovr.tables.braid_tables import FRAME
from freemovr.tables.table import Column, Table

_TRIAL = Column("trial", int, "", "its number, from 0")
_TIME = Column("time_s", float, "s", "time")
_START = (
    _TRIAL,
    Column("block", int, "", "its place in the schedule; -1 for a trial outside the schedule"),
    Column("condition", str, "", "name"),
    Column("obj_id", int, "", "the track that was locked on to"),
    Column("start_s", float, "s", "lock-on"),
    Column("start_frame", int, "", "the newest camera frame then"),
    Column("replay_of", int, "", "the trial that it replays in open loop, or -1"),
    Column("parameters", str, "", "the condition, as JSON"),
)

TRIAL_STARTS = Table(
    "trial_starts.csv", "Every trial as it begins, so that a crash does not hide one.", _START
)
TRIALS = Table(
    "trials.csv",
    "Every trial that has ended.",
    (
        *_START,
        Column("end_s", float, "s", "release"),
        Column("end_frame", int, "", "the last camera frame with the animal"),
        Column("reason", str, "", "why it ended"),
        Column("counted", bool, "", "0 if it was too short, failed or was cut off from outside"),
    ),
)
MEASURES = Table(
    "measures.csv",
    "The experiment's own results: one row for each trial and measure.",
    (
        _TRIAL,
        Column("name", str, "", "the measure"),
        Column("value", float, "", "in `unit`; NaN if the trial gave none"),
        Column("unit", str, "", "empty for a pure number"),
        Column("meaning", str, "", "a label for plots"),
        Column("chance", float, "", "the value expected with no effect, or NaN"),
    ),
)
TRIAL_VALUES = Table(
    "trial_values.csv.gz",
    "Whatever the experiment logged during its trials.",
    (
        _TRIAL,
        FRAME,
        _TIME,
        Column("name", str, "", "a vector's parts end in `.x`, `.y` and `.z`"),
        Column("value", float, "", "in the unit that its name gives"),
    ),
)
TRIAL_EVENTS = Table(
    "trial_events.csv",
    "Every event that a trigger set off, shams too.",
    (
        _TRIAL,
        Column("condition", str, "", "its trial's"),
        Column("name", str, "", "the trigger"),
        Column("treatment", str, "", "the one that was chosen"),
        Column("time_s", float, "s", "when it fired"),
        FRAME,
        Column("obj_id", int, "", "the focal animal's track"),
        *(Column(axis, float, "m", "where it was") for axis in "xyz"),
        Column("heading_rad", float, "rad", "where it pointed"),
        Column("state", int, "", "the world state that followed"),
        Column("display_s", float, "s", "when a display first showed that; NaN if none did"),
        Column("last_display_s", float, "s", "when the last display did; NaN if one did not"),
    ),
)
SUBJECT_FACTS = Table(
    "subject_facts.csv",
    "What was said of the subject, each time that the run began or was taken up again.",
    (_TIME, Column("name", str, "", "such as `weight_g`"), Column("value", str, "", "text")),
)
SUBJECT_STATES = Table(
    "subject_states.csv",
    "The state that the plugin keeps for the subject: at the start, and after each change.",
    (
        _TIME,
        Column("trial", int, "", "the trial that changed it, or -1"),
        Column("state", str, "", "JSON"),
    ),
)
OUTPUTS = Table(
    "outputs.csv",
    "Every edge of a digital output.",
    (
        _TIME,
        Column("trial", int, "", "trial number, or -1"),
        Column("name", str, "", "its name in the rig file"),
        Column("on", bool, "", "its new level"),
    ),
)
CLIPS = Table(
    "clips.csv",
    "Every clip of video that the experiment or the operator asked for.",
    (
        _TIME,
        Column("trial", int, "", "trial number, or -1"),
        Column("start_s", float, "s", "where it was to begin"),
        Column("end_s", float, "s", "where it was to end"),
    ),
)
DISTURBANCES = Table(
    "disturbances.csv",
    "Faults of the rig and remarks of its operator. Trials that overlap one are graded poor.",
    (
        Column("start_s", float, "s", "when it began"),
        Column("end_s", float, "s", "when it was over"),
        Column("reason", str, "", "text"),
    ),
)
