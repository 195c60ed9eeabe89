"""Smooths a recording's tracks afterwards, from the blobs that the live tracker chose."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from flydra_tracker import _native
from flydra_tracker.blocks import NumberBlock
from flydra_tracker.health import RateWatch
from flydra_tracker.native_model import native_cameras, native_settings
from flydra_tracker.options import recorded_settings
from freemovr.arrays import Floats
from freemovr.errors import InputError
from freemovr.formats.braid import BraidPositions
from freemovr.formats.detections import DetectionSource
from freemovr.formats.frame_order import INDEX, FrameCursor, find_points
from freemovr.geometry.triangulation import RAYLEIGH_MEDIAN
from freemovr.recording import Recording
from freemovr.recording.reader import SMOOTHING_INPUTS
from freemovr.recording.table_file import TableFile
from freemovr.tables import braid_tables
from freemovr.tables.table import Table
from freemovr.tables.tracking_tables import SMOOTHED

_OVERLAP_S = 1.0
"""Blobs further away than this have no measurable effect on a smoothed position."""
_LEAST_NOISE_PX = 0.1
_STRETCHES_AT_ONCE = 16

# The columns of the estimates, and of the sightings, in this module.
_FRAME, _OBJ_ID, _TIME, _POSITION = 0, 1, 2, slice(3, 6)
_CAMERA, _POINT, _RESIDUAL = 2, 3, 4


def smooth_recording(
    folder: str | Path, on_rows: Callable[[Floats], None] = lambda rows: None
) -> int:
    """Writes the table `smoothed_estimates`, with a row for each live one. Returns their number.

    `on_rows` is given each block of the table as it is written.
    """
    recording = Recording(folder)
    smoothing = recording.smoothing()
    if damage := recording.damage(*SMOOTHING_INPUTS):  # the result would be far off, not just short
        raise InputError(" ".join(damage))
    with smoothing.making() as draft:
        file, count = TableFile(draft.parent, replace(SMOOTHED, file=draft.name)), 0
        try:
            stretches = _Smoother(recording).run()
            while some := list(islice(stretches, _STRETCHES_AT_ONCE)):
                rows = np.concatenate(some)
                file.write(NumberBlock(SMOOTHED, rows).csv())
                on_rows(rows)
                count += len(rows)
        finally:
            file.close()
    return count


def _cursor(recording: Recording, table: Table, *columns: str) -> FrameCursor:
    names = ["frame", "obj_id", *columns]
    chunks = (chunk.to_numpy(float) for chunk in recording.chunks(table, names))
    return FrameCursor(chunks, len(names), str(recording.folder / table.file))


@dataclass
class _Pending:
    """The end of one track: rows still to write, after `written` rows kept to lead into them."""

    estimates: Floats
    sightings: Floats
    """Frame, camera, exposure, x, y."""
    written: int = 0


class _Smoother:
    def __init__(self, recording: Recording) -> None:
        self._recording, cameras = recording, recording.cameras
        settings = recorded_settings(recording)
        rate_hz = recording.manifest["frame_rate_hz"]
        self._period_s, self._overlap = 1 / rate_hz, max(round(_OVERLAP_S * rate_hz), 20)
        self._free_running = settings.free_running
        self._settings = native_settings(cameras, settings, rate_hz)
        # Each camera under each calibration is a camera of its own to the smoother.
        self._cameras = [c for each in recording.calibrations.systems for c in native_cameras(each)]
        self._noise_px = [1.0] * len(cameras)
        self._pending: dict[float, _Pending] = {}

    def run(self) -> Iterator[Floats]:
        recording = self._recording
        if not len(next(recording.chunks(braid_tables.ESTIMATES, ["frame"]))):
            return
        estimates = _cursor(recording, braid_tables.ESTIMATES, "timestamp", "x", "y", "z")
        links = _cursor(recording, braid_tables.ASSOCIATIONS, "cam_num", "pt_idx", "residual_px")
        for last_frame, blobs in self._blob_blocks():
            self._add(estimates.through(last_frame), links.through(last_frame), blobs)
            for obj_id, track in list(self._pending.items()):
                ended = track.estimates[-1, _FRAME] < last_frame - self._overlap
                if ended or len(track.estimates) > 3 * self._overlap:
                    yield self._smooth(self._pending.pop(obj_id) if ended else track, ended)

    def _blob_blocks(self) -> Iterator[tuple[float, Floats]]:
        """The last frame of each block, and its rows of frame, camera, index, exposure, x, y."""
        file = BraidPositions(self._recording.folder)
        yield from DetectionSource(file, self._recording.cameras, None).positions()
        yield np.inf, np.empty((0, 6))

    def _add(self, estimates: Floats, links: Floats, blobs: Floats) -> None:
        links = np.asfortranarray(links)
        for camera in range(len(self._noise_px)):
            residuals_px = links[:, _RESIDUAL].compress(links[:, _CAMERA] == camera)
            if len(residuals_px) >= 20:
                noise_px = np.median(residuals_px) / RAYLEIGH_MEDIAN
                # A fit leaves about two thirds of the variance in its residuals.
                self._noise_px[camera] = max(_LEAST_NOISE_PX, float(noise_px) * 1.2)
        places, found = find_points(blobs, links[:, [_FRAME, _CAMERA, _POINT]])
        owners, places = links[:, _OBJ_ID][found], places[found]
        alone = np.bincount(places)[places] == 1  # a blob of two animals locates neither
        owners, sightings = owners[alone], np.delete(blobs, INDEX, 1).take(places[alone], 0)
        for obj_id in np.unique(estimates[:, _OBJ_ID]).tolist():
            track = self._pending.setdefault(obj_id, _Pending(estimates[:0], sightings[:0]))
            track.estimates = np.vstack(
                [track.estimates, estimates[estimates[:, _OBJ_ID] == obj_id]]
            )
            track.sightings = np.vstack([track.sightings, sightings.compress(owners == obj_id, 0)])

    def _smooth(self, track: _Pending, ended: bool) -> Floats:
        frames, times_s = track.estimates[:, _FRAME], track.estimates[:, _TIME]
        rows = frames.searchsorted(track.sightings[:, 0])
        estimated = frames.take(rows, mode="clip") == track.sightings[:, 0]
        sightings, rows = track.sightings.compress(estimated, 0), rows[estimated]
        leads_s = sightings[:, 2] - times_s[rows]
        leads_s[~(np.abs(leads_s) <= self._period_s) | (not self._free_running)] = 0
        steps_s = np.diff(frames, prepend=frames[0] - 1) * self._period_in(frames, times_s)
        calibrations = self._recording.calibrations
        versions = np.searchsorted(calibrations.frames, sightings[:, 0], "right")
        cameras = sightings[:, 1] + len(self._noise_px) * versions
        smoothed = _native.smooth(
            self._settings,
            self._cameras,
            self._noise_px * len(calibrations.systems),
            np.column_stack([steps_s, track.estimates[:, _POSITION]]),
            np.column_stack([rows, cameras, leads_s, sightings[:, 3:]]),
        )
        done = slice(track.written, None if ended else -self._overlap)
        result = np.column_stack([track.estimates[:, [_OBJ_ID, _FRAME, _TIME]], smoothed])[done]
        track.estimates, track.written = track.estimates[-2 * self._overlap :], self._overlap
        track.sightings = sightings[sightings[:, 0] >= track.estimates[0, _FRAME]]
        return result

    def _period_in(self, frames: Floats, times_s: Floats) -> float:
        """The declared period, unless a second or more of stamps contradicts it."""
        watch = RateWatch(1 / self._period_s)
        if len(frames) > 2 * self._overlap:
            for row in (0, len(frames) // 2, -1):
                if list(watch.check(int(frames[row]), times_s[row])):
                    self._period_s = watch.period_s
        return self._period_s
