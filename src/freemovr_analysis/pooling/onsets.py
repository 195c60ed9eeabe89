"""The moments of a recording to which responses can be aligned."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from freemovr.recording import Recording
from freemovr.rig.inputs import ANY_SOUND
from freemovr.tables.device_tables import INPUTS, SOUNDS
from freemovr.tables.table import Table
from freemovr.tables.trial_tables import OUTPUTS, TRIAL_EVENTS

TRIAL_START = "start"
SOURCES = ("trigger", "cue", "start", "input")
"""Unless the user chooses, the first kind that a study has is used."""
QUIET_S = 0.25
"""An edge that follows another sooner belongs to the same train of pulses, or bout of licks."""


def onsets(recording: Recording, trials: pd.DataFrame) -> pd.DataFrame:
    """Rows of `source`, `event`, `treatment` and `time_s`."""
    fired = recording[TRIAL_EVENTS].rename(columns={"name": "event"})
    parts = [
        fired[["event", "treatment", "time_s"]].assign(source="trigger"),
        pd.DataFrame({"source": "start", "event": TRIAL_START, "time_s": trials.start_s}),
        pd.DataFrame({"source": "cue", "event": ANY_SOUND, "time_s": recording[SOUNDS].time_s}),
    ]
    if rig := recording.rig:
        digital = [name for name, line in rig.inputs.items() if line.digital]
        parts += [p.assign(source="cue") for p in _rises(recording, OUTPUTS, "on", rig.outputs, 0)]
        parts += [p.assign(source="input") for p in _rises(recording, INPUTS, "value", digital, 1)]
    return pd.concat(parts, ignore_index=True).fillna({"treatment": ""})


def _rises(
    recording: Recording, table: Table, column: str, names: Collection[str], first_level: int
) -> Iterator[pd.DataFrame]:
    """An input's first row is its level at the start, and no edge."""
    last = dict.fromkeys(names, (-np.inf, float(first_level)))
    for rows in recording.chunks(table, ["time_s", "name", column]) if names else ():
        for name, own in rows[rows.name.isin(last)].groupby("name"):
            times_s, levels = np.vstack([last[name], own[["time_s", column]].to_numpy(float)]).T
            rises = (levels[1:] > 0) & (levels[:-1] == 0) & (np.diff(times_s) >= QUIET_S)
            last[name] = times_s[-1], levels[-1]
            yield pd.DataFrame({"event": name, "time_s": times_s[1:][rises]})
