"""Tracks the recording of an experiment again, and carries the experiment over."""

import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from itertools import chain, product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np

from flydra_tracker.offline import Job, track_to_recording
from freemovr.errors import InputError
from freemovr.formats.manifest import (
    CONTENTS_KEY,
    GUARDED_KEY,
    INHERITED_KEY,
    MANIFEST_FILE,
    RETRACKED_KEY,
    write_manifest,
)
from freemovr.geometry.camera import CameraSystem
from freemovr.geometry.rays import plane_points
from freemovr.observations import HeadSource
from freemovr.plumbing.drafts import cause
from freemovr.recording import Recording, require_unused
from freemovr.recording.assets import COPIES_FOLDER
from freemovr.recording.derived import record_of
from freemovr.recording.inventory import take_inventory
from freemovr.recording.reader import RIG_FOLDER
from freemovr.recording.retracked import LIVE_FOLDER, TrackMatches, live_part
from freemovr.recording.table_file import TableFile
from freemovr.rig import Rig
from freemovr.tables import braid_tables, tracking_tables
from freemovr.tables.braid_tables import DETECTIONS
from freemovr.tables.loop_tables import EVENTS, FRAMES
from freemovr.tables.table import Table
from freemovr.tables.tracking_tables import HEADS, NO_MATCH, SMOOTHED, TRACK_MATCHES
from freemovr.tables.trial_tables import TRIAL_STARTS, TRIALS
from freemovr.tables.video_tables import VIDEO_FOLDER
from freemovr.version import VERSION

if TYPE_CHECKING:  # importing it takes as long as tracking a short file
    import pandas as pd

NOT_REDONE = (
    "The experiment's measures, logged values, triggers and lock-ons came from the live tracks, "
    "and are as they were. So is all that the animal was shown."
)
_TRACKERS = {
    (table.name, table.columns)
    for module in (braid_tables, tracking_tables)
    for table in vars(module).values()
    if isinstance(table, Table)
}
"""The tables that tracking makes afresh. Every other one is carried over."""
_TRACK_COLUMNS = ("obj_id", "focal_id")
_FRAME_COLUMNS = ("track_frame", "frame", "start_frame")
_TIME_COLUMNS = ("display_s", "effective_s", "time_s", "timestamp", "start_s")
_COPIED, _LINKED = (RIG_FOLDER, COPIES_FOLDER, "alignments"), (VIDEO_FOLDER, "topics.bag")
_OF_ONE_TRACKING = ("setup_sha256", "keypoints")
"""Keys of the manifest. Without the first, no release resumes the recording."""
_ANOTHER_FRAME, _NOTICEABLE = 0.05, 1e-4
"""How far a calibration moves points, as shares of the arena's diagonal."""
_UNMATCHED_SHARE = 0.05


def retrack(
    job: Job,
    folder: Path,
    progress: Callable[[float], None] = lambda share: None,
    *,
    same_frame: bool = False,
) -> dict[str, Any]:
    """As `track_to_recording`, and the job's experiment comes too if it has one.

    `same_frame` vouches that the calibration is in the arena's frame, however far it moves things.
    """
    source = job.experiment
    if source is None or source.rig is None:
        return track_to_recording(job, folder, progress)
    live, size_m = live_part(source), float(np.linalg.norm(source.rig.arena.size_m))
    shift_m = calibration_shift_m(source.rig, job.cameras)
    moves = f"This calibration moves points in the arena by up to {1e3 * shift_m:,.1f} mm"
    if not (shift_m <= _ANOTHER_FRAME * size_m or same_frame):
        note = (
            f"{moves}, so it seems to be in another frame or scale than the arena's. The result "
            "has tracks alone, WITHOUT the experiment. Align the calibration to the arena; or, if "
            "the live one really was so wrong, give --same-frame."
        )
        return track_to_recording(replace(job, notes=[*job.notes, note]), folder, progress)
    notes = []
    if not shift_m <= _NOTICEABLE * size_m:
        notes.append(
            f"{moves}. The grades count that as an error in what was shown, which is right only "
            "if it is in the same frame and scale as the screen."
        )
    require_unused(folder)
    # Copied tables must be read as they were written.
    own_tables = {key: live.manifest[key] for key in ("tables",) if key in live.manifest}
    own_tables[GUARDED_KEY] = live.manifest.get(GUARDED_KEY, False)
    try:
        folder.absolute().parent.mkdir(parents=True, exist_ok=True)
        # Half of an experiment must never pass for the whole.
        with TemporaryDirectory(".unfinished", f"{folder.name}.", folder.absolute().parent) as home:
            draft = Path(home) / "recording"
            entries = {**job.manifest, **own_tables}
            damage = entries.pop(INHERITED_KEY, None)  # or reading the draft would warn of it again
            job = replace(job, manifest=entries)
            summary = track_to_recording(job, draft, progress)
            facts = _carry(source, live, new := Recording(draft), notes)
            facts |= {"calibration_shift_mm": round(1e3 * shift_m, 3), "not_redone": NOT_REDONE}
            new.manifest |= {INHERITED_KEY: damage} if damage else {}
            _write_manifest(source, live, new, facts | {"warnings": notes})
            draft.replace(folder.resolve())
    except OSError as error:
        raise InputError(
            f"{folder}: cannot carry the experiment there ({cause(error)}). Free space, or choose "
            "another --out."
        ) from None
    return summary | facts | {"warnings": [*summary["warnings"], *notes]}


def calibration_shift_m(rig: Rig, cameras: CameraSystem) -> float:
    """How far from its place, at most, `cameras` put a point that the rig's own cameras film."""
    own, arena, shifts_m = rig.camera_system, rig.arena, []
    for way in product((-1 / 3, 0, 1 / 3), repeat=3):
        point_m = arena.centre_m + np.multiply(way, arena.size_m)
        pixels = {c.name: c.project(point_m, own.water) for c in own if c.name in cameras.names}
        seen = {name: pixel for name, pixel in pixels.items() if own[name].contains(pixel)}
        rays = {name: cameras[name].rays(pixel) for name, pixel in seen.items()}
        usable = {name: seen[name] for name, ray in rays.items() if np.isfinite(ray).all()}
        if len(usable) > 1:
            shifts_m.append(np.linalg.norm(cameras.triangulate(usable) - point_m))
        elif len(usable) == len(pixels) == 1:
            (name,) = usable
            origin_m, ray = cameras[name].centre_m[None], rays[name][None]
            found_m = plane_points(cameras.water, origin_m, ray, point_m[2])
            shifts_m.append(np.linalg.norm(found_m - point_m))
    return float(np.max(shifts_m)) if shifts_m else np.inf


def _carry(source: Recording, live: Recording, new: Recording, notes: list[str]) -> dict[str, Any]:
    import pandas as pd

    from flydra_tracker.track_matching import match_tracks

    assert source.rig
    rows = match_tracks(live, new, source.rig.body_length_m)
    found = pd.DataFrame(rows, columns=TRACK_MATCHES.column_names)
    stored = next(t for t in new.catalogue.values() if t.columns == TRACK_MATCHES.columns)
    _write(new, stored, [found])
    matches, kept, carried = TrackMatches(new), new.folder / LIVE_FOLDER, []
    kept.mkdir()
    shutil.copyfile(live.folder / "calibration.xml", kept / "calibration.xml")
    for name, table in source.catalogue.items():
        trackers = (name.removeprefix("freemovr_"), table.columns) in _TRACKERS
        changes = trackers or name == EVENTS.name or bool(_track_columns(table))
        path = (live if changes else source).folder / table.file
        if not path.exists() or name == SMOOTHED.name:
            continue
        shutil.copyfile(path, (kept if changes else new.folder) / table.file)
        if changes and not trackers and name != EVENTS.name:
            _write(new, table, (_renumbered(c, table, matches) for c in live.chunks(name)))
        if not trackers:
            carried.append(name)
    write_manifest(kept, live.manifest | {CONTENTS_KEY: take_inventory(kept, live.manifest)})
    for name in (*_COPIED, *_LINKED):
        if (path := source.folder / name).exists():
            if name in _COPIED:
                shutil.copytree(path, new.folder / name, copy_function=shutil.copyfile)
            else:
                (new.folder / name).symlink_to(path.resolve())
            carried.append(f"{name}/" if name in _COPIED else f"{name} (a link to the original's)")
    if unmatched := _unmatched_trials(live, matches):
        shares = [f"{trial} ({share:.0%})" for trial, share in unmatched.items()]
        more = f", and {len(shares) - 20} more" if len(shares) > 20 else ""
        notes.append(
            "No new track matches the animal, for this much of these trials: "
            f"{', '.join(shares[:20])}{more}. That time has no path, and its error is unknown."
        )
    if source.rig.eye.uses_head and _has_heads(live) and not _has_heads(new):
        notes.append(
            "The new tracks have no heads, so frames that were drawn from one cannot be graded. "
            "Track with settings that find heads."
        )
    _join_events(live, new, notes)
    known = {
        MANIFEST_FILE,
        record_of(Path(SMOOTHED.file)).name,
        *(table.file for table in source.catalogue.values()),
    }
    left = {path.name for path in source.folder.iterdir()} - known
    lengths = found.end_frame - found.start_frame + 1
    shift_m = np.average(found.shift_m, weights=lengths) if len(found) else None
    return {
        "carried": carried,
        "not_carried": sorted(name for name in left if not (new.folder / name).exists()),
        "unmatched_trials": list(unmatched),
        "track_shift_mm": None if shift_m is None else round(1e3 * float(shift_m), 3),
    }


def _join_events(live: Recording, new: Recording, notes: list[str]) -> None:
    """The run's own, and then what this tracking has to say, so that a report shows both."""
    import pandas as pd

    end_s = max(rows.timestamp.max() for rows in new.chunks(DETECTIONS, ["timestamp"]))
    said = [*new[EVENTS].itertuples(index=False), *((end_s, "", "warning", n) for n in notes)]
    later = pd.DataFrame(said, columns=EVENTS.column_names).assign(source="tracking again")
    _write(new, EVENTS, chain(live.chunks(EVENTS), [later]))


def _has_heads(recording: Recording) -> bool:
    chunks = recording.chunks(HEADS, ["source"])
    return any((rows.source != HeadSource.TRAVEL).any() for rows in chunks)


def _track_columns(table: Table) -> list[str]:
    return [c.name for c in table.columns if c.name in _TRACK_COLUMNS and c.kind in (int, float)]


def _renumbered(rows: "pd.DataFrame", table: Table, matches: TrackMatches) -> "pd.DataFrame":
    """Each row names the new track of its own frame, or else of its time."""
    numbers = {column.name for column in table.columns if column.kind in (int, float)}
    frames, times_s = (
        next((rows[n].to_numpy(float) for n in names if n in numbers), np.full(len(rows), np.nan))
        for names in (_FRAME_COLUMNS, _TIME_COLUMNS)
    )
    for name in _track_columns(table):
        live_ids = rows[name].fillna(-1)
        by_frame = matches.new_ids(live_ids, frames, frames=True)
        by_time = matches.new_ids(live_ids, times_s, frames=False)
        rows[name] = rows[name].mask(live_ids >= 0, np.where(frames >= 0, by_frame, by_time))
    return rows


def _write(new: Recording, table: Table, chunks: Iterable["pd.DataFrame"]) -> None:
    (new.folder / table.file).unlink(missing_ok=True)
    file, guard = TableFile(new.folder, table), new.manifest[GUARDED_KEY]
    try:
        for rows in chunks:
            cells = zip(*(rows[name].tolist() for name in rows), strict=True)
            file.write(table.format(cells, guard=guard))
    finally:
        file.close()


def _unmatched_trials(live: Recording, matches: TrackMatches) -> dict[int, float]:
    """The share of each trial's frames whose animal has no new track, where that matters."""
    import pandas as pd

    trials = pd.concat([live[TRIALS], live[TRIAL_STARTS]]).drop_duplicates("trial")
    trials = trials.sort_values("start_s")
    ends_s = np.append(trials.end_s.fillna(np.inf).to_numpy(float), -np.inf)
    counts, lacking = np.zeros((2, len(trials)))
    for frames in _following(live):
        times_s = frames.display_s.to_numpy()
        places = np.searchsorted(trials.start_s.to_numpy(), times_s, "right") - 1
        inside = times_s < ends_s[places]
        ids = matches.new_ids(frames.focal_id, frames.track_frame, frames=True, reach_s=0)
        counts += np.bincount(places[inside], minlength=len(trials))
        lacking += np.bincount(places[inside & (ids == NO_MATCH)], minlength=len(trials))
    at_start = matches.new_ids(trials.obj_id, trials.start_frame, frames=True) == NO_MATCH
    shares = np.where(counts > 0, lacking / counts.clip(1), at_start)
    pairs = zip(trials.trial.tolist(), shares.tolist(), strict=True)
    return {trial: share for trial, share in pairs if share > _UNMATCHED_SHARE}


def _following(live: Recording) -> Iterator["pd.DataFrame"]:
    for frames in live.chunks(FRAMES, ["focal_id", "track_frame", "display_s"]):
        yield frames[(frames.focal_id >= 0) & (frames.track_frame >= 0)]


def _write_manifest(
    source: Recording, live: Recording, new: Recording, facts: dict[str, Any]
) -> None:
    """It describes the run as before, and the tracking as it is now."""
    run = {key: value for key, value in live.manifest.items() if key not in _OF_ONE_TRACKING}
    history = {key: run[key] for key in ("created", "complete", "software_version") if key in run}
    earlier = source.manifest.get(RETRACKED_KEY, {})
    retracked = {
        "source": earlier.get("source", str(source.folder.absolute())),
        "original": {key: run.get(key) for key in ("created", "computer", "plan")},
        "date": datetime.now().astimezone().isoformat(),
        "software_version": VERSION,
    }
    listed = {CONTENTS_KEY: take_inventory(new.folder, new.manifest)}
    now = listed | {RETRACKED_KEY: retracked | facts}
    write_manifest(new.folder, run | new.manifest | history | now)
