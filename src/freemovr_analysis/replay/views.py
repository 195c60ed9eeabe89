"""What the animal should have seen at one moment, beside what the screen really showed it."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from freemovr.arrays import Floats, Image
from freemovr.eye.screen import screen_of
from freemovr.formats.pictures import for_monitor
from freemovr.geometry.pose import Pose
from freemovr.projection import projector_maps, screen_light
from freemovr.rig.rig_file import as_built
from freemovr.world_state import FrameRecord
from freemovr_analysis.replay.player import Replay
from freemovr_analysis.series import QUATERNION, XYZ
from freemovr_analysis.study import Study
from freemovr_analysis.trials import rows_at

HEAD, BODY, ARENA = "the head's direction", "the body's heading", "+x"
_OFF_SCREEN = (38, 48, 66)
_HEAD_WITHIN_FRAMES = 3


class ViewPair(NamedTuple):
    """Panoramas have what they are `facing` in the middle, with azimuth rising to the left."""

    caption: str
    intended: Image
    """The world from the animal's eye at that moment, less any lag added on purpose."""
    delivered: Image
    """The projectors' light on the screen, from the animal's eye."""
    records: dict[str, FrameRecord]
    frames: dict[str, Image]
    """By display. One that has not yet drawn is left out."""
    time_s: float
    facing: str
    """HEAD, BODY or ARENA."""


def views(
    study: Study, replay: Replay, times_s: Sequence[float], width_px: int, follow_head: bool = False
) -> Iterator[ViewPair]:
    """One for each time at which any display was showing a frame."""
    from display_server.views import panorama_directions

    directions = panorama_directions(width_px)
    real = as_built(replay.rig) if study.simulated else replay.rig
    screen, maps = study.screen, replay.maps
    if real is not replay.rig:
        screen, maps = screen_of(real), projector_maps(real)
    for time_s, records in zip(times_s, replay.on_screen(times_s), strict=True):
        if not records:
            continue
        frames = {name: replay.draw(record) for name, record in records.items()}
        newest = max(records.values(), key=lambda record: record.display_s)
        eye, meant = (_eye(study, newest, time_s - lag_s) for lag_s in (0, newest.added_lag_s))
        facing, turn = _facing(study, newest, time_s) if follow_head else (ARENA, Pose())
        sights = directions @ turn.rotation.T
        if real.glazing:
            points_m = real.glazing.first_hits(screen.reach, eye.position_m, sights)
        else:
            points_m = screen.intersect(eye.position_m, sights)
        delivered = for_monitor(screen_light(maps, points_m).light(frames))
        replay.draw(replace(newest, eye=meant, target_s=time_s))
        display = replay.displays[newest.display]
        if facing == ARENA:
            intended = for_monitor(display.panorama(width_px) / 255)
        else:
            intended = for_monitor(_looked_up(display.panorama(2 * width_px), sights) / 255)
        off_screen = np.isnan(points_m[..., 0])
        delivered[off_screen] = _OFF_SCREEN
        intended[off_screen] = intended[off_screen] // 4 + _OFF_SCREEN
        caption = _caption(study, time_s) + f". In the middle: {facing}" * follow_head
        yield ViewPair(caption, intended, delivered, records, frames, time_s, facing)


def _facing(study: Study, record: FrameRecord, time_s: float) -> tuple[str, Pose]:
    """The focal animal's head as it was seen then, or else its orientation as it was drawn."""
    within_s = _HEAD_WITHIN_FRAMES / study.frame_rate_hz
    if seen := list(study.heads.seen.pieces(record.focal_id, time_s - within_s, time_s + within_s)):
        rows = np.concatenate(seen)
        return HEAD, Pose((0, 0, 0), rows[np.abs(rows[:, 0] - time_s).argmin(), 4:])
    if record.track_frame >= 0:
        return BODY, Pose((0, 0, 0), record.eye.orientation_xyzw)
    return ARENA, Pose()


def _looked_up(panorama: Image, sights: Floats) -> Image:
    """What a panorama with +x in its middle shows in those unit directions."""
    import cv2

    height, width = panorama.shape[:2]
    x, y, z = np.moveaxis(sights, -1, 0)
    columns = width * (0.5 - np.arctan2(y, x) / (2 * np.pi)) - 0.5
    rows = (height * np.arccos(z.clip(-1, 1)) / np.pi - 0.5).clip(0, height - 1)
    places = np.dstack([columns, rows]).astype(np.float32)
    return np.asarray(cv2.remap(panorama, places, None, cv2.INTER_LINEAR, None, cv2.BORDER_WRAP))


def _eye(study: Study, record: FrameRecord, time_s: float) -> Pose:
    """The true eye in a simulation, else the smoothed one, else the one that was drawn."""
    numbers = (*record.eye.position_m, *record.eye.orientation_xyzw)
    row = pd.DataFrame([asdict(record) | dict(zip(XYZ + QUATERNION, numbers, strict=True))])
    times_s = np.array([time_s])
    for eye_m in (study.true_eye(row, times_s), study.smoothed_eye(row, times_s)[0]):
        if np.isfinite(eye_m).all():
            return Pose(eye_m[0], record.eye.orientation_xyzw)
    return record.eye


def _caption(study: Study, time_s: float) -> str:
    row = rows_at(study.trials, np.array([time_s]))[0]
    what = "between trials"
    if row >= 0:
        what = f"trial {study.trials.trial[row]}, {study.trials.condition[row]}"
    return f"{time_s - study.start_s:.2f} s: {what}"
