"""Forecasts how long the disk will last, and tries how fast it is."""

import os
import shutil
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from freemovr.errors import SetupError
from freemovr.rig import Rig
from freemovr.video.needs import video_bytes_per_s

NIGHT_S = 12 * 3600.0
RESERVE_BYTES = 2**20
# Compressed, with one animal in view, and rounded up.
_BYTES_PER_IMAGE, _BYTES_PER_TRACKED_FRAME, _BYTES_PER_SHOWN_FRAME = 70, 330, 100
_BYTES_PER_SAMPLE = 20
_BYTES_PER_VIRTUAL_ANIMAL = 60
"""A frame: its row, and the arrays that place it."""
_BAG_FACTOR = 4.0
_TRIAL_BYTES = 8 * 2**20


def virtual_bytes_per_s(rig: Rig, virtual_animals: int) -> float:
    return virtual_animals * _BYTES_PER_VIRTUAL_ANIMAL * rig.cameras.frame_rate_hz


def bytes_per_s(rig: Rig, *, bag: bool = False) -> float:
    """Of the tables. A crowd, real or virtual, needs more."""
    per_frame = len(rig.camera_system) * _BYTES_PER_IMAGE + _BYTES_PER_TRACKED_FRAME
    shown = sum(display.refresh_hz for display in rig.displays) * _BYTES_PER_SHOWN_FRAME
    sampled = sum(line.sampled_hz for line in rig.inputs.values()) * _BYTES_PER_SAMPLE
    return (per_frame * rig.cameras.frame_rate_hz + shown) * (1 + _BAG_FACTOR * bag) + sampled


def nearest_existing(folder: Path) -> Path:
    return next(path for path in (folder, *folder.parents) if path.is_dir())


def free_bytes(folder: Path) -> int:
    """The folder need not exist yet."""
    return shutil.disk_usage(nearest_existing(folder.absolute())).free


def kept_bytes(rig: Rig, seconds: float | None, *, bag: bool = False) -> int:
    """Video stops when no more is free, so that the tables last the run, or a night."""
    return RESERVE_BYTES + round(bytes_per_s(rig, bag=bag) * min(seconds or NIGHT_S, NIGHT_S))


def lasts_s(
    folder: Path,
    rig: Rig,
    *,
    bag: bool = False,
    filmed: Sequence[str] = (),
    seconds: float | None = None,
    virtual_animals: int = 0,
) -> float:
    """Until the video of the `filmed` cameras stops, if it is saved all the time, or the tables."""
    kept = kept_bytes(rig, seconds, bag=bag) if filmed else RESERVE_BYTES
    needed = bytes_per_s(rig, bag=bag) + video_bytes_per_s(rig, filmed)
    needed += virtual_bytes_per_s(rig, virtual_animals)
    return max(free_bytes(folder) - kept, 0) / needed


def write_speed(folder: Path) -> float:
    """In bytes a second, until they are on the disk. It leaves no file."""
    data = os.urandom(_TRIAL_BYTES)
    with tempfile.TemporaryFile(dir=folder) as file:
        began_s = time.perf_counter()
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
        return _TRIAL_BYTES / (time.perf_counter() - began_s)


def check_space(
    folder: Path,
    rig: Rig,
    seconds: float | None,
    *,
    bag: bool = False,
    filmed: Sequence[str] = (),
    chosen_by: str = "--out",
    virtual_animals: int = 0,
) -> str:
    """The forecast as a sentence. Raises if the disk cannot hold the run, or a minute of it."""
    room_s = lasts_s(
        folder, rig, bag=bag, filmed=filmed, seconds=seconds, virtual_animals=virtual_animals
    )
    takes = f"one animal takes about {bytes_per_s(rig, bag=bag) * 3600 / 1e9:.2g} GB an hour"
    if virtual_animals:
        takes += f", the virtual ones {virtual_bytes_per_s(rig, virtual_animals) * 3600 / 1e9:.2g}"
    room = f"{room_s / 3600:.3g} hours" if room_s >= 600 else f"{int(room_s)} seconds"
    remedy = ""
    only_clips = bool(filmed) and rig.video.save == "clips"
    if filmed:
        takes += (
            f", for which {kept_bytes(rig, seconds, bag=bag) / 1e9:.2g} GB are kept. Its video "
            f"takes about {video_bytes_per_s(rig, filmed) * 3600 / 1e9:.3g} GB an hour"
        )
        room += "" if rig.video.save == "all" else f" of {rig.video.save}"
        fewer = "" if only_clips else "use --video clips, or "
        remedy = f" For less video, {fewer}set video.quality or video.crop_px."
    forecast = (
        f"{folder}: {free_bytes(folder) / 1e9:.3g} GB are free, and {takes}: room for {room}."
    )
    if room_s < (min(seconds or 60, 60) if only_clips else seconds or 60):
        raise SetupError(
            f"{forecast} Free space, choose another {chosen_by}, or give fewer --seconds.{remedy}"
        )
    if only_clips:  # how many there will be is not known
        check_space(
            folder, rig, seconds, bag=bag, chosen_by=chosen_by, virtual_animals=virtual_animals
        )
    short = seconds is None and room_s < NIGHT_S and not only_clips
    return f"Warning: {forecast} Free space before a long run.{remedy}" if short else forecast
