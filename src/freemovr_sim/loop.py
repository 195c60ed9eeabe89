"""The whole loop in one process, on a simulated clock. One seed gives one recording."""

import time
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, Protocol

from display_server.display import Display, open_displays
from display_server.lateness import UNANNOUNCED
from flydra_tracker.drift import keeper
from freemovr import disk
from freemovr.errors import FreemoVRError, InputError
from freemovr.observations import Tracks
from freemovr.plan import Plan
from freemovr.plugins import Plugins
from freemovr.recording import Log, require_unused
from freemovr.recording.detector_warnings import is_detector_warning
from freemovr.recording.writer import FLUSH_INTERVAL_S
from freemovr.rig import Rig, load_rig
from freemovr.tables.log import Level
from freemovr.tables.video_tables import VIDEO_FOLDER
from freemovr.video import drops, needs
from freemovr.video.saver import VideoSaver
from freemovr.world_state import FrameRecord, WorldState
from freemovr_experiment import Runner, describe_experiment
from freemovr_experiment.link.pact import Pact
from freemovr_experiment.provenance import start_recording
from freemovr_experiment.subject_state import planned_subject
from freemovr_experiment.witness import LACKING, UNSEEN
from freemovr_sim.batches import BatchLog
from freemovr_sim.projectors import Projectors
from freemovr_sim.refreshes import Draw
from freemovr_sim.sight import Screen
from freemovr_sim.stage import Exposure, PhysicalRig
from freemovr_sim.timeline import Deliver, Expose, Publish, timeline
from freemovr_sim.tracking import Tracking

_QUICK_PROGRESS_FRAMES = 20
_WATCHES = ("link", keeper.SOURCE)
_MOST_WARNINGS = 10
"""In the summary. The recording has them all."""


def simulate(
    plan: Plan,
    out: Path,
    *,
    video: str | None = None,
    draw_all: bool = False,
    quick: bool = False,
    on_frame: Callable[[Display, FrameRecord], None] | None = None,
    progress: Callable[[float], None] | None = None,
) -> dict[str, Any]:
    """Runs the plan, records it in the folder `out`, and returns a summary.

    Every frame is logged, but pixels are drawn only where something looks at them. `video`
    replaces the rig's `video.save`. If `quick`, blobs are modelled, and no camera's image is made.
    """
    summary: dict[str, Any] = {}
    for _ in steps(plan, out, summary, video, draw_all, on_frame, progress, quick=quick):
        pass
    return summary


class LinkPort(Protocol):
    """A simulated rig's end of the link to others."""

    pact: Pact

    def receive(self, displays: Iterable[Display], now_s: float) -> None: ...

    def send(self, runner: Runner, tracks: Tracks, now_s: float) -> None: ...


def steps(
    plan: Plan,
    out: Path,
    summary: dict[str, Any],
    video: str | None,
    draw_all: bool,
    on_frame: Callable[[Display, FrameRecord], None] | None = None,
    progress: Callable[[float], None] | None = None,
    make_port: Callable[[Log], LinkPort] | None = None,
    place: int = 0,
    quick: bool = False,
) -> Generator[float, None, None]:
    """Yields each time before it acts on it, and at the end fills `summary`.

    Among linked rigs, each `place` has an animal and cameras with luck of their own.
    """
    require_unused(out)
    rig, plugins = load_rig(plan.rig), Plugins(plan.plugins)
    if quick:
        _require_no_images(rig, video, draw_all)
    unfilmed = quick and video is None and rig.video.save != "off"
    rig = rig.changed(video=rig.video.saving("off" if quick else video))
    saver: VideoSaver | None = None
    if filmed := rig.camera_system.names if rig.video.save != "off" else ():
        needs.require_images(rig, simulated=True)
        needs.check_memory(rig, filmed)
        disk.check_space(out, rig, plan.seconds, filmed=filmed)
    experiment, animal = plan.make_experiment(plugins), plan.make_animal(plugins)
    # Held, so that a mistake found while setting up leaves no folder behind.
    log = _SummarisingLog(rig.camera_system.names)
    if unfilmed:
        message = "A quick rehearsal makes no images, so the rig's video.save is passed over."
        log.add_event(0.0, drops.SOURCE, "warning", message)
    port = make_port(log) if make_port else None

    def save_clip(start_s: float, end_s: float) -> None:
        if (misfit := rig.video.clip_misfit(now_s - start_s)) and misfit not in log.warnings:
            log.add_event(now_s, drops.SOURCE, "warning", misfit)
        if saver:
            saver.clip(start_s, end_s)

    label = {"quick": True} if quick else {}
    subject = planned_subject(plan, out)
    if place:  # all start from the record, and only the first adds to it
        subject["on_subject_state"] = None
    with ExitStack() as stack:
        runner = Runner(
            experiment,
            rig,
            log,
            seed=plan.seed,
            clock=plan.clock,
            condition=plan.condition,
            plugins=plugins,
            on_clip=save_clip,
            displays=len(rig.displays),
            pact=port.pact if port else None,
            **subject,
        )
        displays = open_displays(stack, rig, plugins, log)
        screen = Screen(rig, displays, log)
        tracking = Tracking(rig, plan.clock, log, plugins, quick)
        tracking.loop.keeper.name_files(plan.rig, out)
        stage = PhysicalRig(rig, animal, plan.seed + (place << 64), log, screen, quick=quick)

        def note_frame(display: Display, record: FrameRecord) -> None:
            runner.note_frame(record)
            if on_frame:
                on_frame(display, record)

        projectors = Projectors(displays, screen, log, note_frame, draw_all=draw_all, quick=quick)
        recording = start_recording(
            out,
            plan,
            rig,
            tracking_params=tracking.loop.tracker.braid_parameters(),
            experiment=describe_experiment(experiment),
            plugin_sources=plugins.sources(experiment),
            manifest=label,
        )
        log.release_to(stack.enter_context(recording))
        stack.callback(log.flush)
        if filmed:
            kept_bytes = disk.kept_bytes(rig, plan.seconds)
            saver = tracking.loop.video = VideoSaver(
                rig, filmed, out / VIDEO_FOLDER, log, kept_bytes=kept_bytes, patient=lambda: True
            )
            stack.callback(_require_whole, saver)
            stack.enter_context(closing(saver))

        def announce(state: WorldState | None) -> None:
            if state:
                for display in projectors.leaders:
                    display.set_world_state(state)
                tracking.loop.keeper.note_trial(state.trial, state.effective_s)
                if saver:
                    saver.note_trial(state.trial, state.effective_s)

        exposures: dict[int, Exposure] = {}
        frames, now_s, began_s = 0, 0.0, time.perf_counter()
        flushed_s, drawing = began_s, [display.settings for display in projectors.leaders]
        stack.callback(lambda: runner.finish(now_s))
        announce(runner.step(None, now_s))
        for event in timeline(rig, plan.seconds, log=log, displays=drawing):
            for now_s, tracks in tracking.arrivals(event):
                yield now_s
                if port:
                    port.receive(projectors.leaders, now_s)
                for display in projectors.leaders:
                    display.set_tracks(tracks)
                announce(runner.step(tracks, now_s))
                if port:
                    port.send(runner, tracks, now_s)
            yield (now_s := event.time_s)
            if port:
                port.receive(projectors.leaders, now_s)
            match event:
                case Expose():
                    if runner.finished or (exposure := stage.expose(event, runner.sensed)) is None:
                        break
                    exposures[event.frame] = exposure
                case Deliver():
                    tracking.deliver(exposures.pop(event.frame), now_s)
                case Publish():
                    frames += 1
                    if saver:
                        _require_whole(saver)
                    if time.perf_counter() - flushed_s > FLUSH_INTERVAL_S / 2:
                        recording.catch_up()
                        log.flush()
                        flushed_s = time.perf_counter()
                    if (
                        progress
                        and plan.seconds
                        and not (quick and frames % _QUICK_PROGRESS_FRAMES)
                    ):
                        progress(now_s / plan.seconds)
                case Draw():
                    projectors.draw(event)
        tracking.finish(now_s)
    simulated_s = frames / rig.steady_frame_rate_hz
    warnings = [*stage.warnings, *log.warnings][:_MOST_WARNINGS]
    summary |= {
        "recording": str(out),
        **label,
        "frames": frames,
        "simulated_s": simulated_s,
        "simulated_s_per_s": simulated_s / (time.perf_counter() - began_s),
        **({"warnings": warnings} if warnings else {}),
    }


def _require_no_images(rig: Rig, video: str | None, draw_all: bool) -> None:
    if video not in (None, "off"):
        raise InputError("A quick rehearsal makes no images to save. Leave out --video or --quick.")
    if draw_all:
        raise InputError("A quick rehearsal times no drawing. Leave out --draw-all or --quick.")
    if rig.detector.finder and rig.simulation.eye_source == "tracker":
        raise InputError(
            f"Rig {rig.name} has a detector.finder, which needs images, and a quick rehearsal "
            "makes none. Leave out --quick, or rehearse a copy of the rig without the finder."
        )


def _require_whole(saver: VideoSaver) -> None:
    for reason in saver.drops.counts:
        raise FreemoVRError(
            f"The simulation stopped, since {saver.drops.cause(reason)} and its video would not be "
            "whole. What was written before can be read. Free space, or choose another --out."
        )


class _SummarisingLog(BatchLog):
    """Keeps the warnings that foretell trouble on a rig."""

    def __init__(self, cameras: Sequence[str]) -> None:
        super().__init__(cameras)
        self.warnings: list[str] = []

    def add_event(self, time_s: float, source: str, level: Level, message: str) -> None:
        super().add_event(time_s, source, level, message)
        of_world = level == "warning" and any(w in message for w in (UNANNOUNCED, UNSEEN, LACKING))
        if is_detector_warning(source, level, message) or (
            (of_world or source == drops.SOURCE or (source in _WATCHES and level != "info"))
            and message not in self.warnings
        ):
            self.warnings.append(message)
