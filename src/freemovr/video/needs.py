"""What a rig's video takes of memory and disk, worked out before it begins.

The forecast counts `trials` as if they never paused, and demands room for a minute of `clips`.
"""

import math
import re
from collections.abc import Iterable
from pathlib import Path

from freemovr.errors import InputError, SetupError
from freemovr.rig import Rig
from freemovr.video.layout import Layout

BACKLOG_S, CROPS_BACKLOG_S = 2.0, 20.0
"""The encoder may fall this far behind, beyond a clip's beginning, before images are dropped."""
NEWS_S = 1.0
"""The buffer is longer by this, since a trial or a clip is heard of only after its event."""
_ROW_BYTES = 100
"""Of a picture's row, and its entry in the file's index."""
_MEMORY_SHARE = 0.5


def layout_of(rig: Rig, camera: str) -> Layout:
    (width, height), side = rig.camera_system[camera].size_px, rig.video.crop_px
    if side is None:
        return Layout(width, height)
    return Layout(min(side, width), min(side, height), rig.video.crops or rig.tracker.animals or 1)


def filmed_on(rig: Rig, computer: str | None) -> list[str]:
    """The cameras whose video that computer saves. None is the main one."""
    devices = rig.cameras.resolve(rig.camera_system.names) if rig.video.save != "off" else {}
    return [name for name, device in devices.items() if device.computer == computer]


def filmed_throughout(rig: Rig) -> list[str]:
    """The main computer's cameras whose video may be saved all the time."""
    return [] if rig.video.save == "clips" else filmed_on(rig, None)


def held_images(rig: Rig) -> int:
    """How many of a camera's latest images may yet be asked for."""
    held_s = rig.video.buffer_s + NEWS_S if rig.video.selective else 0.0
    return math.ceil(held_s * rig.cameras.frame_rate_hz)


def buffer_images(rig: Rig) -> int:
    backlog_s = CROPS_BACKLOG_S if rig.video.crop_px else BACKLOG_S
    return held_images(rig) + math.ceil(backlog_s * rig.cameras.frame_rate_hz)


def video_bytes_per_s(rig: Rig, cameras: Iterable[str]) -> float:
    """While it is being saved."""
    pictures = [layout_of(rig, name).picture_bytes(rig.video.quality) for name in cameras]
    return (sum(pictures) + _ROW_BYTES * len(pictures)) * rig.cameras.frame_rate_hz


def require_images(rig: Rig, *, simulated: bool) -> None:
    if rig.video.save == "off":
        return
    if simulated and rig.simulation.eye_source == "truth":
        cause = "with simulation.eye_source `truth` no camera is simulated"
    elif not simulated and rig.cameras.external_tracker:
        cause = "cameras.external_tracker sends no images. Save them with that tracker"
    else:
        return
    raise InputError(f"Rig {rig.name} cannot save video: {cause}. Run with --video off.")


def check_memory(rig: Rig, cameras: Iterable[str]) -> str:
    """The buffer's size as a sentence. Raises if it would not fit."""
    needed = buffer_images(rig) * sum(layout_of(rig, name).pixels for name in cameras)
    (free_kib,) = re.findall(r"MemAvailable:\s*(\d+)", Path("/proc/meminfo").read_text())
    sentence = f"The video's buffer takes {needed / 1e9:.3g} GB of memory"
    if needed > _MEMORY_SHARE * (free := int(free_kib) * 1024):
        raise SetupError(
            f"{sentence}, which is over half of the {free / 1e9:.3g} GB that are free. Lower "
            "video.buffer_s, or save crops with video.crop_px."
        )
    return f"{sentence}."
