"""One flight of the simulated fly, filmed again by cameras with and without the lock."""

import pandas as pd

from freemovr_analysis.study import Study
from support.rigs import changed_rig
from support.simulations import Simulations

SETTLE_S = 1.0
EYE_AHEAD_M = 0.0011
"""Of the fly's centre. The cameras of `flycave` cannot make out its head."""
_PATH_HZ = 500


def locked_rig(folder, rate_hz=120, display="projector1", **sections):
    cameras = {"frame_rate_hz": rate_hz, "sync": {"lock_to": display}}
    return changed_rig(folder, keep_displays=1, cameras=cameras, **sections)


def judged_frames(recording):
    with Study(recording.folder) as study:
        frames = pd.concat(study.fidelity(), ignore_index=True)
    frames["exposure_s"] = recording["frames"].exposure_s
    return frames.dropna(subset="true_error_m")


def flight(folder, cases, seed, seconds, eye_ahead_m=0.0):
    """The frames shown, for each case of frame rate and display to lock to.

    A fly that sees would take another path each time, so its first is replayed.
    """
    simulations, task = Simulations(folder), ("virtual_post", "post")
    exact = locked_rig(folder / "exact", _PATH_HZ, None, simulation={"eye_source": "truth"})
    path = simulations.run(exact, *task, "fly", seconds, seed).folder / "truth.csv"
    for number, case in enumerate(cases):
        rig = locked_rig(folder / f"rig{number}", *case, eye={"offset_m": [eye_ahead_m, 0, 0]})
        run = simulations.run(
            rig, *task, "replay", seconds, seed, file=path, frame_rate_hz=_PATH_HZ
        )
        yield judged_frames(run).query(f"display_s > {SETTLE_S}")
