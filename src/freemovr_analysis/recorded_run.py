"""What happened in a run: its tracks, eyes and trials, each read once and only when asked for."""

import json
import math
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from freemovr.arrays import Floats
from freemovr.errors import DamageWarning, InputError, WriteError
from freemovr.eye.prediction import eye_positions_m
from freemovr.eye.screen import screen_of
from freemovr.formats.manifest import RETRACKED_KEY
from freemovr.observations import SIMULATED_CLOCK
from freemovr.recording import Recording
from freemovr.recording.reader import SMOOTHING_INPUTS
from freemovr.recording.retracked import TrackMatches, live_part
from freemovr.rig.arena import EyeSettings
from freemovr.surfaces import Surface
from freemovr.tables.braid_tables import DETECTIONS, ESTIMATES
from freemovr.tables.loop_tables import FRAMES, TRACKER_TIMING, TRUTH
from freemovr.tables.table import Table
from freemovr.tables.tracking_tables import SMOOTHED
from freemovr.tables.trial_tables import TRIAL_STARTS, TRIALS
from freemovr.tables.truth_tables import TRUE_HEADS
from freemovr_analysis.heads import Heads, Times, gazes
from freemovr_analysis.series import QUATERNION, XYZ, SeriesStore
from freemovr_analysis.trials import Showings, read_trials

DISTANCES_M = (0.1, 1.0, math.inf)
_MAX_GAP_FRAMES = 10
_EARLIEST_DATE_S = 1e8


class _MatchedShowings(Showings):
    """The live track of one world state may have become several."""

    def __init__(self, recording: Recording) -> None:
        super().__init__(live := live_part(recording))
        self._matches = TrackMatches(recording)
        self._live_ids: dict[int, int] = {}
        for table in (TRIAL_STARTS, TRIALS):
            self._live_ids |= live[table].set_index("trial").obj_id.to_dict()

    def tracks_of(self, trial: pd.Series) -> Iterator[tuple[int, float, float]]:
        as_it_ran = {key: getattr(trial, key) for key in ("trial", "start_s", "end_s")}
        as_it_ran["obj_id"] = self._live_ids[trial.trial]
        for stretch in super().tracks_of(pd.Series(as_it_ran, dtype=object)):
            yield from self._matches.stretches(*stretch)


class Tracks(SeriesStore):
    COLUMNS = ("obj_id", "frame", "timestamp", *XYZ, "xvel", "yvel", "zvel")

    def __init__(self, times_s: Times) -> None:
        super().__init__(7)
        self._times_s = times_s
        self.first_frame, self.last_frame = math.inf, -math.inf

    def add_rows(self, rows: pd.DataFrame) -> None:
        if len(rows):
            self.first_frame = min(self.first_frame, rows.frame.min())
            self.last_frame = max(self.last_frame, rows.frame.max())
            motion = rows[list(self.COLUMNS[3:])].to_numpy()
            self.add(rows.obj_id.astype(int), np.column_stack([self._times_s(rows), motion]))


class RecordedRun(ExitStack):
    """What the analyses read. Close it, or use it in a `with` block."""

    def __init__(
        self,
        folder: str | Path,
        *,
        distances_m: Sequence[float] = DISTANCES_M,
        progress: Callable[[float], None] | None = None,
    ) -> None:
        """Angular errors are given for objects at `distances_m` from the eye."""
        if not distances_m or not all(distance_m > 0 for distance_m in distances_m):
            raise InputError("Distances of objects must be above 0. Give metres, or `inf`.")
        super().__init__()
        self.recording = Recording(folder)
        self.recording.damage()
        self.distances_m = sorted({float(f"{distance_m:g}") for distance_m in distances_m})
        self.progress = progress or (lambda share: None)
        self.rig = self.recording.rig
        self.simulated = self.recording.manifest["clock"] == SIMULATED_CLOCK
        self.frame_rate_hz: float = self.recording.manifest["frame_rate_hz"]
        self.retracked: dict[str, Any] | None = self.recording.manifest.get(RETRACKED_KEY)
        """What the manifest says of it, if these are not the live tracks."""
        self.unsmoothed = ""
        """Why `smoothed` gave the live tracks instead, if it has."""
        self._just_smoothed: Tracks | None = None

    def smoothed(self) -> Iterator[pd.DataFrame]:
        """The smoothed tracks in chunks. They are worked out if the recording lacks them."""
        recording, table = self._smoothed_in
        for rows in recording.chunks(table, SMOOTHED.column_names):
            yield rows.assign(timestamp=self.times_s(rows))

    @cached_property
    def _smoothed_in(self) -> tuple[Recording, Table]:
        if self.recording.is_smoothed:
            return self.recording, SMOOTHED
        exact = self.simulated and self.rig and self.rig.simulation.eye_source == "truth"
        if exact and not self.retracked:
            return self.recording, ESTIMATES
        if damage := self.recording.damage(*SMOOTHING_INPUTS):
            self.unsmoothed = " ".join(damage)
            return self.recording, ESTIMATES
        folder = self.recording.folder
        try:
            # A table left in a recording that is still growing would be out of date at once.
            if self.recording.manifest["complete"]:
                with suppress(WriteError):
                    self._smooth(folder)
                    return Recording(folder), SMOOTHED
            links = Path(self.enter_context(TemporaryDirectory(prefix="freemovr-")))
            for path in folder.iterdir():
                if not path.name.startswith(SMOOTHED.file):
                    (links / path.name).symlink_to(path.absolute())
            with warnings.catch_warnings(action="ignore", category=DamageWarning):  # said already
                self._smooth(links)
        except WriteError:
            raise
        except InputError as error:  # a night's results are worth having even so
            self.unsmoothed = str(error)
            with suppress(InputError):
                if next(self.recording.chunks(DETECTIONS, ["frame"])).empty:
                    self.unsmoothed = "The recording has no detections, as with another tracker."
            return self.recording, ESTIMATES
        return Recording(links), SMOOTHED

    def _smooth(self, folder: Path) -> None:
        """Keeps the tracks on the way, which saves reading them back."""
        from flydra_tracker.smoother import smooth_recording

        tracks, names = self.enter_context(Tracks(self.times_s)), list(SMOOTHED.column_names)
        smooth_recording(folder, lambda rows: tracks.add_rows(pd.DataFrame(rows, columns=names)))
        self._just_smoothed = tracks

    def times_s(self, rows: pd.DataFrame) -> Floats:
        """The `timestamp` column. Some of Braid's files have none, and count frames instead."""
        return rows.timestamp.fillna(rows.frame / self.frame_rate_hz).to_numpy()

    @cached_property
    def tracks(self) -> Tracks:
        """By `obj_id`: time, smoothed position and velocity."""
        recording, table = self._smoothed_in
        if self._just_smoothed:
            return self._just_smoothed
        tracks = self.enter_context(Tracks(self.times_s))
        for rows in recording.chunks(table, Tracks.COLUMNS):
            tracks.add_rows(rows)
        return tracks

    @cached_property
    def heads(self) -> Heads:
        eye = self.rig.eye if self.rig else EyeSettings()
        return self.enter_context(Heads(self.recording, self.times_s, eye))

    @cached_property
    def truth(self) -> SeriesStore:
        """By animal: frame and true position. Empty unless simulated."""
        chunks = self.recording.chunks(TRUTH)
        rows = ((truth.animal, truth[["frame", *XYZ]].to_numpy(float)) for truth in chunks)
        return self.enter_context(SeriesStore(4, rows))

    @cached_property
    def true_heads(self) -> SeriesStore:
        """By animal: frame, the true eye and its direction of gaze. Empty unless simulated."""
        filmed = not next(self.recording.chunks(TRUE_HEADS)).empty

        def rows_of(heads: pd.DataFrame) -> Floats:
            eyes_m = heads[XYZ].to_numpy()
            if not filmed:  # an older simulation, whose animals had no heads
                eyes_m = self._eyes_m(eyes_m, heads)
            return np.column_stack([heads.frame, eyes_m, gazes(heads)])

        chunks = self.recording.chunks(TRUE_HEADS if filmed else TRUTH)
        return self.enter_context(SeriesStore(7, ((r.animal, rows_of(r)) for r in chunks)))

    def smoothed_eye(self, frames: pd.DataFrame, times_s: Floats) -> tuple[Floats, Floats]:
        """Position and velocity of each frame's focal animal at those times; NaN if unknown.

        Orientation is not smoothed, so the eye's offset is turned as it was drawn. For a frame
        drawn from a head, the position is that of the heads seen around that time.
        """
        gap_s = _MAX_GAP_FRAMES / self.frame_rate_hz
        rows = self.tracks.at(frames.focal_id, times_s, gap_s)
        eyes_m = self._eyes_m(rows[:, :3], frames)
        if (from_head := self.heads.drew(frames)).any():
            heads_m = self.heads.seen.at(frames.focal_id, times_s, gap_s)[:, :3]
            eyes_m = np.where(from_head[:, None], heads_m, eyes_m)
        return eyes_m, rows[:, 3:]

    def true_eye(self, frames: pd.DataFrame, times_s: Floats) -> Floats:
        """The eye, at those times, of the simulated animal that each frame was following."""
        return self.true_head(frames, times_s)[:, :3]

    def true_head(self, frames: pd.DataFrame, times_s: Floats) -> Floats:
        """That eye, and then its direction of gaze."""
        seen = np.where(frames.track_frame >= 0, frames.track_frame, np.nan)
        wanted = seen + self._frames_between(frames, times_s)
        heads, least_m = np.full((len(frames), 6), np.nan), np.full(len(frames), np.inf)
        for animal in self.true_heads.numbers:
            own = self.true_heads.at(animal, wanted, 1)
            gaps_m = np.linalg.norm(own[:, :3] - frames[XYZ].to_numpy(), axis=1)
            nearer = gaps_m < least_m
            heads[nearer], least_m[nearer] = own[nearer], gaps_m[nearer]
        return heads

    def _frames_between(self, frames: pd.DataFrame, times_s: Floats) -> Floats:
        """From each one's exposure to its time. Locked cameras do not fire evenly."""
        exposures_s = frames.exposure_s.to_numpy()
        known = frames[frames.track_frame >= 0].sort_values("exposure_s")
        if not (self.rig and self.rig.cameras.sync.lock_to and len(known)):
            return (times_s - exposures_s) * self.frame_rate_hz
        rate_hz = self.rig.steady_frame_rate_hz
        gained = known.track_frame - known.exposure_s * rate_hz
        before, after = np.interp([exposures_s, times_s], known.exposure_s, gained)
        return (times_s - exposures_s) * rate_hz + after - before

    def _eyes_m(self, positions_m: Floats, orientations: pd.DataFrame) -> Floats:
        if not self.rig or not any(self.rig.eye.offset_m) or not len(positions_m):
            return positions_m
        return eye_positions_m(positions_m, orientations[QUATERNION].to_numpy(), self.rig.eye)

    @property
    def start_s(self) -> float:
        """The zero of the report's times, on the recording's clock."""
        return self._span_s[0]

    @property
    def end_s(self) -> float:
        return self._span_s[1]

    @property
    def unix_offset_s(self) -> float:
        """Add it to the recording's times for Unix time. A clock that has no date starts when
        the recording was made."""
        created_s = datetime.fromisoformat(self.recording.manifest["created"]).timestamp()
        return 0.0 if self.start_s > _EARLIEST_DATE_S else created_s - self.start_s

    @cached_property
    def identifier(self) -> str:
        """32 hexadecimal digits that no other recording has."""
        if not self.retracked:
            return self.run_identifier
        return uuid.uuid5(uuid.UUID(self.run_identifier), self.retracked["date"]).hex

    @cached_property
    def run_identifier(self) -> str:
        """The original's `identifier`, which its re-tracked copies share."""
        manifest = [self.recording.manifest.get(key) for key in ("created", "computer", "plan")]
        return uuid.uuid5(uuid.NAMESPACE_OID, json.dumps(manifest, sort_keys=True)).hex

    @cached_property
    def _span_s(self) -> tuple[float, float]:
        times_s = [time_s for obj_id in self.tracks.numbers for time_s in self.tracks.span(obj_id)]
        for timing in self.recording.chunks(TRACKER_TIMING, ["exposure_s"]):
            times_s += [timing.exposure_s.min(), timing.exposure_s.max()]
        times_s.append(next(self.recording.chunks(FRAMES, ["started_s"])).started_s.min())
        times_s = [float(time_s) for time_s in times_s if math.isfinite(time_s)] or [0.0]
        return min(times_s), max(times_s)

    @cached_property
    def trials(self) -> pd.DataFrame:
        return read_trials(self.recording, self.end_s)

    @cached_property
    def conditions(self) -> list[str]:
        """Those that ran, in the experiment's own order."""
        settings = self.recording.manifest.get("experiment", {}).get("settings", {})
        ran = list(self.trials.condition.unique())
        return list(dict.fromkeys([c for c in settings.get("conditions", ()) if c in ran] + ran))

    @cached_property
    def showings(self) -> Showings:
        kind = _MatchedShowings if self.retracked else Showings
        return self.enter_context(kind(self.recording))

    @cached_property
    def screen(self) -> Surface:
        assert self.rig, "a recording of tracking alone has no screen"
        return screen_of(self.rig)
