"""Tracks a whole input into a recording, exactly as the live tracker would have."""

import threading
import weakref
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from flydra_tracker.blocks import log_all_detections, log_all_tracks
from flydra_tracker.footage import Footage
from flydra_tracker.keypoints import KeypointRecorder
from flydra_tracker.tracker import SOURCE, TrackBlock, Tracker
from freemovr.formats.detections import DetectionSource
from freemovr.formats.frame_block import NO_IMAGE, FrameBlock
from freemovr.geometry.camera import CameraSystem
from freemovr.recording import Log, MemoryLog, Recording, RecordingWriter
from freemovr.recording.repairs import Repair
from freemovr.rig.tracking import TrackerSettings
from freemovr.tables.log import Rows
from freemovr.tables.table import Table
from freemovr.tables.tracking_tables import CALIBRATIONS

_PENDING_BLOCKS = 12

Source = DetectionSource | Footage


@dataclass(frozen=True)
class Job:
    source: Source
    cameras: CameraSystem
    settings: TrackerSettings
    manifest: Mapping[str, Any] = field(default_factory=dict)
    """What the recording is to say of its making."""
    notes: Sequence[str] = ()
    """What was assumed. They join the warnings."""
    keypoints: Sequence[str] = ()
    """The names of the detections' keypoints, unless the source gives them."""
    experiment: Recording | None = None
    """The run that the source is part of, for `retracking` to carry over."""
    repairs: Sequence[Repair] = ()
    """Of `cameras`, as that run made them."""


def track_to_recording(
    job: Job, folder: Path, progress: Callable[[float], None] = lambda share: None
) -> dict[str, Any]:
    """Returns a summary, which the manifest also keeps."""
    source, cameras, settings = job.source, job.cameras, job.settings
    keypoints = source.keypoint_names or job.keypoints
    keypoint_recorder = KeypointRecorder(cameras, settings, keypoints)
    events = MemoryLog()
    tracker = Tracker(cameras, settings, source.frame_rate_hz, log=events, repairs=job.repairs)
    tally, last_s = _Tally(source.steps_per_period), 0.0
    with RecordingWriter(
        folder,
        cameras=cameras,
        frame_rate_hz=source.frame_rate_hz,
        clock=source.clock,
        tracking_params=tracker.braid_parameters(),
        manifest={
            **job.manifest,
            "tracker": settings.model_dump(exclude_none=True),
            "tracker_resolved": tracker.settings.model_dump(),
            **({"keypoints": list(keypoints)} if keypoints else {}),
        },
    ) as writer:
        paced = _PacedLog(writer)
        if job.repairs:
            writer.add(CALIBRATIONS, job.repairs)
        for block in source.blocks():
            log_all_detections(paced, block)
            tracks = tracker.update_block(block)
            log_all_tracks(paced, block, tracks)
            if block.keypoints is not None:
                associations = np.split(tracks.associations, tracks.counts[:-1, 1].cumsum())
                images = (bundle.detections for bundle in block)
                systems = map(tracker.calibrations.at, block.frames)
                frames = zip(systems, associations, images, strict=True)
                for system, own in groupby(frames, itemgetter(0)):
                    keypoint_recorder.recalibrate(system)
                    keypoint_recorder.log(writer, (frame[1:] for frame in own))
            tally.add(block, tracks)
            last_s = float(block.exposures_s[-1])
            progress(min(tally.span / (source.frame_count or 2**62), 1))
        for note in (*job.notes, *source.notes, *tally.advice(settings)):
            events.add_event(last_s, SOURCE, "warning", note)
        for event in events.rows["events"]:
            writer.add_event(**event)
        summary = tally.summary(cameras.names) | {
            "noise_px": {name: round(noise, 2) for name, noise in tracker.noise_px.items()},
            "warnings": [e["message"] for e in events.rows["events"] if e["level"] != "info"],
        }
        writer.update_manifest(tracking=summary)
    return summary


class _PacedLog(Log):
    """Waits for a slow disk, so that blocks do not pile up in memory."""

    def __init__(self, writer: Log) -> None:
        self._writer, self._room = writer, threading.Semaphore(_PENDING_BLOCKS)

    def add(self, table: Table, rows: Rows) -> None:
        self._room.acquire()
        weakref.finalize(rows, self._room.release)  # the writer drops a block once it is written
        self._writer.add(table, rows)


class _Tally:
    """Accounts for every frame and blob."""

    def __init__(self, steps_per_period: int) -> None:
        self._steps = steps_per_period
        self.first_frame: int | None = None
        self.span = self.frames = self.blobs = self.used = self.rows = self.last_id = 0
        self.headed = self.missing = 0
        self.images: Counter[str] = Counter()

    def add(self, block: FrameBlock, tracks: TrackBlock) -> None:
        if self.first_frame is None:
            self.first_frame = int(block.frames[0])
        # A gap lacks only the whole periods that would have fitted in it.
        gaps = np.diff(block.frames, prepend=self.first_frame + self.span - 1)
        self.missing += int((gaps // self._steps - 1).clip(0).sum())
        self.span = int(block.frames[-1]) - self.first_frame + 1
        self.frames += len(block.frames)
        images = (block.counts != NO_IMAGE).sum(0).tolist()
        self.images.update(dict(zip(block.names, images, strict=True)))
        self.blobs += len(block.points)
        self.rows += len(tracks.estimates)
        self.headed += int(np.count_nonzero(tracks.heads["source"][tracks.heads["views"] > 0]))
        self.used += len(tracks.associations)
        # They count from 1, without gaps.
        self.last_id = int(tracks.estimates["obj_id"].max(initial=self.last_id))

    def advice(self, settings: TrackerSettings) -> Iterator[str]:
        if not self.blobs:
            yield "There were no blobs. See what the detector finds with `freemovr preview`."
        elif not self.rows:
            plane = "" if settings.plane_z_m is None else " and the plane's height"
            yield f"No animal was found in {self.blobs:,} blobs. Check the calibration{plane}."

    def summary(self, cameras: tuple[str, ...]) -> dict[str, Any]:
        due = self.frames + self.missing
        return {
            "frames": self.frames,
            "missing_frames": self.missing,
            "missing_images": {name: due - self.images[name] for name in cameras},
            "detections": self.blobs,
            "detections_used": self.used,
            "tracks": self.last_id,
            "rows": self.rows,
            "rows_with_a_head": self.headed,
        }
