"""The tables of a rig's inputs, pulse trains, sounds and sync pulses."""

from freemovr.tables.table import Column, Table

_TRIAL = Column("trial", int, "", "trial number, or -1")
_NAME = Column("name", str, "", "its name in the rig file")

INPUTS = Table(
    "inputs.csv.gz",
    "Each digital input's first level and every change, and each analogue input's every sample.",
    (
        Column("time_s", float, "s", "time"),
        _NAME,
        Column("value", float, "", "0 or 1; from a board's analogue pin, volts; NaN once lost"),
    ),
)
PULSE_TRAINS = Table(
    "pulse_trains.csv",
    "Each train, and each dimmed output, as it was asked for. Its edges are in `outputs`.",
    (
        Column("time_s", float, "s", "when it was sent"),
        _TRIAL,
        _NAME,
        Column("width_s", float, "s", "of each pulse; infinite until further notice"),
        Column("rate_hz", float, "Hz", "NaN for a single pulse"),
        Column("count", int, "", "pulses"),
        Column("intensity", float, "", "the share of a pulse's time for which the pin is on"),
    ),
)
SOUNDS = Table(
    "sounds.csv",
    "Every sound that was played.",
    (
        Column("time_s", float, "s", "its onset: when its first sample left the sound card"),
        Column("end_s", float, "s", "its end, which is early if it was stopped"),
        Column("asked_s", float, "s", "when the experiment asked for it"),
        _TRIAL,
        Column("sound", str, "", "JSON"),
    ),
)
SYNC_PULSES = Table(
    "sync_pulses.csv",
    "Every pulse on the sync line.",
    (Column("time_s", float, "s", "its rising edge"),),
)
