"""The `repair` step: corrects a rig for what had moved by the end of a recording of it."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from flydra_tracker import Tracker
from flydra_tracker.drift.watch import LOOK_EVERY_S, DriftWatch
from freemovr.arrays import Floats
from freemovr.errors import InputError
from freemovr.formats.detections import open_detections
from freemovr.formats.flydra_xml import format_flydra_xml
from freemovr.geometry.camera import CameraSystem
from freemovr.recording import Recording
from freemovr.recording.retracked import live_part
from freemovr.rig import Rig, load_rig
from freemovr.rig.tank import TankSettings
from freemovr_calibration.common.outcome import Outcome
from freemovr_calibration.common.rig_change import RigChange, own_rig_file, publish_change

_MOST_PASSES = 4
_CAMERAS_FILE = Path("cameras.xml")


def repair_rig(
    rig_name: str | Path, folder: Path, progress: Callable[[float], None] = lambda share: None
) -> dict[str, Any]:
    rig_file = own_rig_file(rig_name)
    rig = load_rig(rig_file)
    _require_same_calibration(rig, folder)
    outcome, system = Outcome("repair", [rig.cameras.calibrated]), rig.camera_system
    outcome.warnings += Recording(folder).damage()
    repaired: list[str] = []
    since_s = -np.inf
    for _ in range(_MOST_PASSES):  # one fault can hide another, even from the tracker
        times_s, samples = _samples(rig, system, folder, progress)
        later = times_s > since_s
        watch = _watched(system, rig.body_length_m, times_s[later], samples[later])
        if not (fault := watch.fault):
            break
        words = fault.diagnosis.words(system.names)
        if not fault.correction:
            remedy = fault.diagnosis.remedy or "Record for longer, since that is not yet firm."
            outcome.report(f"By the animals' tracks, {words}. {remedy}", fails=not repaired)
            break
        repaired.append(f"{words}; {fault.correction.words}")
        system, since_s = fault.correction.system, max(since_s, fault.since_s)
    outcome.figures = {"recording": folder.absolute(), "repaired": repaired}
    if repaired:
        outcome.warnings.append("The rig is now unverified. Run `freemovr calibrate verify`.")
    elif not fault:
        outcome.problems.append(
            "No one camera, nor the water, stands out, so the rig is left as it is. If its "
            "cameras disagree, calibrate them again."
            if watch.has_judged
            else "Two cameras saw animals for too short a time, or in too few places, to tell "
            "what has moved. Record a minute of an animal that roams."
        )
    change = _change(rig, system, repaired) if repaired else RigChange()
    return publish_change(outcome, rig_file, change)


def _require_same_calibration(rig: Rig, folder: Path) -> None:
    then, now = live_part(Recording(folder)).cameras, rig.camera_system
    then_px, now_px = (
        [camera.project(rig.arena.centre_m, each.water) for camera in each] for each in (then, now)
    )
    if then.names != now.names or not np.allclose(then_px, now_px, rtol=0, atol=1e-4):
        raise InputError(
            f"{folder} was not begun with the calibration that rig {rig.name} has now, so it says "
            "nothing about that. Give a recording made since the rig was last calibrated."
        )


def _samples(
    rig: Rig, system: CameraSystem, folder: Path, progress: Callable[[float], None]
) -> tuple[Floats, Floats]:
    source = open_detections(folder, rig.camera_system)
    tracker = Tracker(system, rig.tracker, source.frame_rate_hz)
    times_s, samples, frames = [np.empty(0)], [tracker.native.take_samples()], 0
    for block in source.blocks():
        tracker.update_block(block)
        samples.append(tracker.native.take_samples())
        span = frames, (frames := frames + len(block.frames))
        times_s.append(np.linspace(*span, len(samples[-1])) / source.frame_rate_hz)
        progress(min(frames / (source.frame_count or np.inf), 1))
    return np.concatenate(times_s), np.concatenate(samples)


def _watched(system: CameraSystem, body_m: float, times_s: Floats, samples: Floats) -> DriftWatch:
    watch = DriftWatch(system, body_m, float(times_s.min(initial=np.inf)) - LOOK_EVERY_S)
    # Counted back from the end, so that the last look has a full share.
    looks = (times_s.max(initial=0) - times_s) // LOOK_EVERY_S
    for rows in np.split(np.arange(len(times_s)), np.flatnonzero(np.diff(looks)) + 1):
        watch.add(times_s[rows], samples[rows])
        for _ in watch.look():
            pass
    return watch


def _change(rig: Rig, system: CameraSystem, repaired: list[str]) -> RigChange:
    change = RigChange(values={("cameras", "calibration"): _CAMERAS_FILE})
    if rig.tank and system.water:
        for name, wall in TankSettings.of(system.water).walls.items():
            if wall.wall(name).is_level_top and system.level_m != rig.camera_system.level_m:
                change.values["tank", "walls", name] = wall.model_dump(mode="json")
        system = replace(system, water=None)
    # With these words the file is new even if only the tank has changed, so no check holds for it.
    words = ". ".join(repaired).replace("--", "- -")
    text = f"{format_flydra_xml(system)[0]}<!-- Repaired: {words}. -->\n"
    change.files[_CAMERAS_FILE] = lambda path: path.write_text(text, encoding="utf-8")
    return change
