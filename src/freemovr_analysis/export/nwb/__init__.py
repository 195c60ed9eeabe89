"""Neurodata Without Borders: a whole recording in one file."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from freemovr.errors import SetupError
from freemovr.tables.device_tables import INPUTS
from freemovr.tables.trial_tables import DISTURBANCES, TRIAL_VALUES
from freemovr.tables.virtual_tables import VIRTUAL_ANIMALS
from freemovr_analysis.export.smoothing import unsmoothed_notes
from freemovr_analysis.study import Study

try:
    from freemovr_analysis.export.nwb import intervals, poses, series, tables, video
    from freemovr_analysis.export.nwb.draft import Draft
    from freemovr_analysis.export.nwb.session import new_file, requests
except ModuleNotFoundError as error:
    raise SetupError(
        f"Writing NWB needs {error.name}. Install it: pip install pynwb ndx-pose"
    ) from None


def write_nwb(
    study: Study,
    path: Path,
    subject: Mapping[str, str] | None = None,
    session: Mapping[str, Any] | None = None,
    dandi: bool = True,
) -> dict[str, Any]:
    films = video.Films(study)
    zero_s = _zero_s(study, films.first_s)
    file, notes = new_file(study, zero_s, subject or {}, session or {})
    with Draft(study, file, zero_s, notes, dandi=dandi) as draft:
        held, left_out = tables.add_tables(draft)
        intervals.add_trials(draft)
        intervals.add_invalid_times(draft)
        series.add_series(draft)
        names = poses.add_poses(draft)
        films.add_to(draft, path.parent)
        notes += unsmoothed_notes(study) + _losses(study)
        file.notes = "\n".join(notes) or None
        draft.write(path, series.of_each_track(draft))
    return {
        "tracks": len(series.long_tracks(study)),
        "trials": len(study.trials),
        "tables": held,
        "left_out": left_out,
        "poses": names,
        "notes": notes + requests(file),
    }


def _zero_s(study: Study, first_image_s: float) -> float:
    """NWB has no negative times. It lies a whole number of frames before the first."""
    firsts_s = [study.start_s, first_image_s, *study.trials.start_s[:1]]
    for table in (INPUTS, TRIAL_VALUES, VIRTUAL_ANIMALS):
        firsts_s.append(next(study.recording.chunks(table, ["time_s"])).time_s.min())
    firsts_s.append(study.recording[DISTURBANCES].start_s.min())
    early_s = study.start_s - min(filter(math.isfinite, firsts_s))
    frames = math.ceil(early_s * study.frame_rate_hz)
    return study.start_s - max(frames / study.frame_rate_hz, early_s)


def _losses(study: Study) -> list[str]:
    recording = study.recording
    lost = recording.manifest.get("lost_rows", {})
    notes = [f"The rig could not save {count:,} rows of {name}." for name, count in lost.items()]
    notes += recording.damage()
    if not recording.manifest["complete"]:
        notes.append("The recording was not closed: it was cut off, or is still growing.")
    return notes
