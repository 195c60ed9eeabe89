"""Opens whatever is to be tracked offline, be it detections or images."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from flydra_tracker.finding import try_finder
from flydra_tracker.footage import Footage, open_footage
from flydra_tracker.offline import Job, Source
from flydra_tracker.options import (
    InputOptions,
    check_mask_names,
    detector_with_options,
    devices_with_options,
    recorded_settings,
    with_options,
)
from freemovr.errors import InputError
from freemovr.formats.braid import BraidArchive
from freemovr.formats.camera_values import require_metres
from freemovr.formats.cameras import read_cameras
from freemovr.formats.detections import open_detections
from freemovr.formats.kinds import Kind, kind_of
from freemovr.formats.manifest import INHERITED_KEY, MANIFEST_FILE, RETRACKED_KEY
from freemovr.formats.movies import MOVIE_SUFFIXES
from freemovr.formats.movies.image_folder import is_image
from freemovr.geometry.refraction import Tank, Water
from freemovr.plugins import Plugins
from freemovr.recording import Recording
from freemovr.recording.assets import file_sha256, files_under
from freemovr.recording.braid_files import is_freemovrs
from freemovr.rig import Rig, load_rig
from freemovr.rig.expectation import expecting
from freemovr.rig.tank import in_tank
from freemovr.rig.tracking import DetectorSettings, TrackerSettings
from freemovr.video.reader import saved_video


def open_input(paths: Sequence[Path], options: InputOptions) -> Source:
    recordings = [] if saved_video(paths) else list(filter(_holds_detections, paths))
    source: Source
    if not recordings:
        source = open_footage(paths, options)
    elif len(paths) > 1:
        raise InputError(f"{recordings[0]} is not a movie. Give one recording, or only movies.")
    else:
        source = open_detections(paths[0], options.cameras, options.frame_rate_hz)
        source.free_running = options.mode == "free"
    if source.cameras:
        require_metres(source.cameras, f"The calibration for {paths[0]}")
    return source


def _holds_detections(path: Path) -> bool:
    kind = kind_of(path)
    if kind is Kind.BAG:
        from freemovr.formats.bags import Bag

        return Bag(path).has_detections
    if kind is Kind.OTHER:
        return path.suffix.lower() not in MOVIE_SUFFIXES and not is_image(path)
    return kind is not Kind.FOLDER


def _recorded_tank(path: Path) -> Tank | None:
    with suppress(InputError):  # a damaged calibration is one reason to give another
        cameras = BraidArchive(path).cameras() if kind_of(path) is Kind.BRAID else None
        if cameras and isinstance(cameras.water, Tank):
            return cameras.water
    return None


def _is_its_movie(rig: Rig, inputs: Sequence[Path]) -> bool:
    """Whether the rig's only camera plays this input, and so says how fast it was filmed."""
    played = [device.path and device.path.resolve() for device in rig.cameras.devices.values()]
    return len(played) == 1 and played == [path.resolve() for path in inputs]


def open_for_tracking(
    inputs: Sequence[Path],
    *,
    rig: str | None,
    calibration: Path | None,
    water_z_m: float | None,
    frame_rate_hz: float | None,
    detector: Mapping[str, Any],
    tracker: Mapping[str, Any],
    offsets: Sequence[str] = (),
    bit_depth: int | None = None,
    plugin_paths: Sequence[Path] = (),
) -> Job:
    """A setting is taken from the options first, then the rig, then the input itself."""
    if frame_rate_hz is not None and not 0 < frame_rate_hz <= 10_000:
        raise InputError(f"--frame-rate must be above 0 and at most 10000, not {frame_rate_hz}.")
    if water_z_m is not None and not math.isfinite(water_z_m):
        raise InputError(f"--water-z must be a height in metres, not {water_z_m}.")
    video = saved_video(inputs)
    is_ours = (inputs[0] / MANIFEST_FILE).is_file()
    recording = video.recording if video else Recording(inputs[0]) if is_ours else None
    damage = recording.damage() if recording else []
    if not recording and is_freemovrs(inputs[0]):
        damage = [f"{inputs[0] / MANIFEST_FILE} is missing. Restore it from a copy."]
    chosen = load_rig(rig) if rig else video.recording.rig if video else None
    cameras = read_cameras(calibration) if calibration else chosen.camera_system if chosen else None
    own = recorded_settings(recording) if recording and not rig else None
    if video and RETRACKED_KEY in video.recording.manifest and not (rig or calibration):
        cameras = video.recording.cameras  # its rig has the live ones
    recorded = _recorded_tank(recording.folder if recording else inputs[0])
    tank = chosen.glazing if rig and chosen else recorded
    if calibration and cameras and tank and not isinstance(cameras.water, Tank):
        cameras = in_tank(cameras, tank)
    detecting = detector_with_options(chosen.detector if chosen else DetectorSettings(), detector)
    tracking = with_options(own or (chosen.tracker if chosen else TrackerSettings()), tracker)
    if cameras:
        detecting = expecting(detecting, tracking, cameras, chosen.arena if chosen else None)
    mode = "free" if tracking.free_running else chosen.cameras.sync.mode if chosen else None
    devices = devices_with_options(chosen.cameras.devices if chosen else {}, offsets, bit_depth)
    plugins = Plugins(plugin_paths) if detecting.finder else None
    options = InputOptions(cameras, detecting, frame_rate_hz, mode, devices, plugins)
    source, notes = open_input(inputs, options), list(damage)
    if rig and chosen and frame_rate_hz is None and _is_its_movie(chosen, inputs):
        own_hz, filmed_hz = source.frame_rate_hz, chosen.cameras.frame_rate_hz
        if not (own_hz and math.isclose(own_hz, filmed_hz, rel_tol=0.01)):
            source = open_input(inputs, replace(options, frame_rate_hz=filmed_hz))
            notes.append(
                f"The movie was taken to have {filmed_hz:g} frames a second, as the rig says and "
                "it does not. Give --frame-rate if the rig is wrong."
            )
    if source.cameras is None:
        raise InputError(
            f"{inputs[0]} holds no calibration. Give one with --calibration FILE, or --rig."
        )
    cameras = source.cameras
    check_mask_names(detecting, cameras.names)
    if water_z_m is not None:
        if isinstance(cameras.water, Tank):
            raise InputError(
                "--water-z cannot be used with a tank. Set the height of its surface in a rig "
                "file's `tank`, and give that with --rig."
            )
        water = cameras.water if isinstance(cameras.water, Water) else Water()
        cameras = replace(cameras, water=replace(water, height_m=water_z_m))
    if source.free_running:
        tracking = tracking.changed(free_running=True)
    if recorded and not isinstance(cameras.water, Tank):
        notes.append("The recording has a tank but the rig has none, so no glass was allowed for.")
    if len(cameras) == 1 and tracking.plane_z_m is None:
        tracking = tracking.changed(plane_z_m=0.0)
        notes.append(
            "One camera gives no depth, so the animals were taken to be on the plane z = 0, as in "
            "Braid. Give --plane-z to choose the height."
        )
    manifest: dict[str, Any] = {
        "input": [str(path.absolute()) for path in inputs],
        "detector": detecting.model_dump(mode="json"),
        **({INHERITED_KEY: damage} if damage else {}),
    }
    finder = detecting.finder
    if isinstance(source, Footage):
        manifest["images"] = source.image_settings
        if finder and plugins:  # tried now, before any recording is begun
            try_finder(detecting, [cameras[name] for name in source.image_counts], plugins)
            files = [f for p in (*plugins.files, *finder.files.values()) for f in files_under(p)]
            if files:
                manifest["finder_files"] = {str(file): file_sha256(file) for file in files}
    keypoints = finder.keypoints if finder else ()
    repairs = recording.repairs if recording else []
    # A tracker that restarts notes that it has the first calibration, as version 0.
    if any(each.version for each in repairs) and (rig or calibration or water_z_m is not None):
        repairs = []
        notes.append(
            "The run repaired its calibration as it went. Those repairs are left out, and the "
            "calibration that was given is used throughout."
        )
    return Job(source, cameras, tracking, manifest, notes, keypoints, recording, repairs)
