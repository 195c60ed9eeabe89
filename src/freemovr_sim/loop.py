"""The whole loop in one process, on a simulated clock. One seed gives one recording."""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, Protocol

from display_server.display import Display, open_displays
from display_server.lateness import UNANNOUNCED
from flydra_tracker.cameras import Grab, Timing
from flydra_tracker.rig_loop import RigLoop, rig_detectors
from flydra_tracker.sync import FrameNumberer, log_losses
from freemovr import disk
from freemovr.errors import FreemoVRError
from freemovr.observations import Tracks
from freemovr.plan import Plan
from freemovr.plugins import Plugins
from freemovr.recording import Log, require_unused
from freemovr.recording.detector_warnings import is_detector_warning
from freemovr.rig import Rig, load_rig
from freemovr.tables.log import HeldLog, Level
from freemovr.tables.video_tables import VIDEO_FOLDER
from freemovr.video import drops, needs
from freemovr.video.saver import VideoSaver
from freemovr.world_state import FrameRecord, WorldState
from freemovr_experiment import Runner, describe_experiment
from freemovr_experiment.link.pact import Pact
from freemovr_experiment.provenance import start_recording
from freemovr_experiment.subject_state import planned_subject
from freemovr_experiment.witness import LACKING, UNSEEN
from freemovr_sim.refreshes import Draw
from freemovr_sim.sight import Screen
from freemovr_sim.stage import Exposure, PhysicalRig
from freemovr_sim.timeline import Deliver, Event, Expose, Publish, timeline

SAMPLED_FRAMES_HZ = 2
"""Unless all are asked for, so many frames a second are drawn in full, to time and check them."""
_ROUNDING_S = 2e-9
_MOST_WARNINGS = 10
"""In the summary. The recording has them all."""


def simulate(
    plan: Plan,
    out: Path,
    *,
    video: str | None = None,
    draw_all: bool = False,
    on_frame: Callable[[Display, FrameRecord], None] | None = None,
    progress: Callable[[float], None] | None = None,
) -> dict[str, Any]:
    """Runs the plan, records it in the folder `out`, and returns a summary.

    Every frame is logged, but pixels are drawn only where something looks at them. `video`
    replaces the rig's `video.save`.
    """
    summary: dict[str, Any] = {}
    for _ in steps(plan, out, summary, video, draw_all, on_frame, progress):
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
) -> Generator[float, None, None]:
    """Yields each time before it acts on it, and at the end fills `summary`.

    Among linked rigs, each `place` has an animal and cameras with luck of their own.
    """
    require_unused(out)
    rig, plugins = load_rig(plan.rig), Plugins(plan.plugins)
    rig = rig.changed(video=rig.video.saving(video))
    saver: VideoSaver | None = None
    if filmed := rig.camera_system.names if rig.video.save != "off" else ():
        needs.require_images(rig, simulated=True)
        needs.check_memory(rig, filmed)
        disk.check_space(out, rig, plan.seconds, filmed=filmed)
    experiment, animal = plan.make_experiment(plugins), plan.make_animal(plugins)
    # Held, so that a mistake found while setting up leaves no folder behind.
    log = _SummarisingLog()
    port = make_port(log) if make_port else None

    def save_clip(start_s: float, end_s: float) -> None:
        if (misfit := rig.video.clip_misfit(now_s - start_s)) and misfit not in log.warnings:
            log.add_event(now_s, drops.SOURCE, "warning", misfit)
        if saver:
            saver.clip(start_s, end_s)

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
        screen, tracking = Screen(rig, displays, log), _Tracking(rig, plan.clock, log, plugins)
        stage = PhysicalRig(rig, animal, plan.seed + (place << 64), log, screen)
        recording = start_recording(
            out,
            plan,
            rig,
            tracking_params=tracking.tracker.braid_parameters(),
            experiment=describe_experiment(experiment),
            plugin_sources=plugins.sources(experiment),
        )
        log.release_to(stack.enter_context(recording))
        if filmed:
            kept_bytes = disk.kept_bytes(rig, plan.seconds)
            saver = tracking.loop.video = VideoSaver(
                rig, filmed, out / VIDEO_FOLDER, log, kept_bytes=kept_bytes, patient=lambda: True
            )
            stack.callback(_require_whole, saver)
            stack.enter_context(closing(saver))

        def announce(state: WorldState | None) -> None:
            if state:
                for display in displays.values():
                    display.set_world_state(state)
                if saver:
                    saver.note_trial(state.trial, state.effective_s)

        exposures: dict[int, Exposure] = {}
        drawn_s = dict.fromkeys(displays, -1.0)
        frames, now_s, began_s = 0, 0.0, time.perf_counter()
        stack.callback(lambda: runner.finish(now_s))
        announce(runner.step(None, now_s))
        for event in timeline(rig, plan.seconds, log=log):
            for now_s, tracks in tracking.arrivals(event):
                yield now_s
                if port:
                    port.receive(displays.values(), now_s)
                for display in displays.values():
                    display.set_tracks(tracks)
                announce(runner.step(tracks, now_s))
                if port:
                    port.send(runner, tracks, now_s)
            yield (now_s := event.time_s)
            if port:
                port.receive(displays.values(), now_s)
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
                    if progress and plan.seconds:
                        progress(now_s / plan.seconds)
                case Draw():
                    due = draw_all or now_s - drawn_s[event.display] >= 1 / SAMPLED_FRAMES_HZ
                    if due:
                        drawn_s[event.display] = now_s
                    display = displays[event.display]
                    record = display.draw(
                        now_s, event.swap_s, planned_swap_s=event.planned_swap_s, pixels=due
                    )
                    screen.show(event.display, record.display_s, display.shot)
                    runner.note_frame(record)
                    if on_frame:
                        on_frame(display, record)
        tracking.finish(now_s)
    simulated_s = frames / rig.steady_frame_rate_hz
    warnings = [*stage.warnings, *log.warnings][:_MOST_WARNINGS]
    summary |= {
        "recording": str(out),
        "frames": frames,
        "simulated_s": simulated_s,
        "simulated_s_per_s": simulated_s / (time.perf_counter() - began_s),
        **({"warnings": warnings} if warnings else {}),
    }


def _require_whole(saver: VideoSaver) -> None:
    for reason in saver.drops.counts:
        raise FreemoVRError(
            f"The simulation stopped, since {saver.drops.cause(reason)} and its video would not be "
            "whole. What was written before can be read. Free space, or choose another --out."
        )


class _Tracking:
    """The rig's own loop. It gets images, never the truth."""

    def __init__(self, rig: Rig, clock: str, log: Log, plugins: Plugins) -> None:
        self._log, self._delay_s = log, rig.simulation.tracker_delay_s
        names = rig.camera_system.names
        numberer = FrameNumberer.of(rig.cameras, names, self._log, mode="stamps", origin_s=0.0)
        detectors = rig_detectors(rig, names, plugins, live=False)
        self.loop = RigLoop(rig, numberer, detectors, clock, self._log)
        self.tracker = self.loop.tracker
        self._on_their_way: deque[tuple[float, Tracks]] = deque()

    def deliver(self, exposure: Exposure, now_s: float) -> None:
        for name, image in exposure.images.items():
            self.loop.put(name, Grab(image, Timing(now_s, exposure.time_s)))
        if exposure.true_tracks:
            self._log.add_tracks(exposure.true_tracks)
            self._on_their_way.append((now_s + self._delay_s, exposure.true_tracks))
        self.loop.warn_of_losses(now_s)

    def arrivals(self, event: Event) -> Iterator[tuple[float, Tracks]]:
        """The tracks that reach the displays before this event, or as it, and when they do."""
        self.loop.advance(event.time_s)
        self._take()
        end_s = event.time_s + (_ROUNDING_S if isinstance(event, Publish) else -_ROUNDING_S)
        while self._on_their_way and self._on_their_way[0][0] < end_s:
            time_s, tracks = self._on_their_way.popleft()
            yield (event.time_s if time_s > event.time_s - _ROUNDING_S else time_s), tracks

    def finish(self, now_s: float) -> None:
        self.loop.close()
        self._take()
        log_losses(self._log, now_s, self.loop.counts)

    def _take(self) -> None:
        for outcome in self.loop.take():
            self.loop.record(outcome, published_s := outcome.closed_s + self._delay_s)
            if outcome.tracks:
                self._on_their_way.append((published_s, outcome.tracks))


class _SummarisingLog(HeldLog):
    """Keeps the warnings that foretell trouble on a rig."""

    def __init__(self) -> None:
        super().__init__()
        self.warnings: list[str] = []

    def add_event(self, time_s: float, source: str, level: Level, message: str) -> None:
        super().add_event(time_s, source, level, message)
        of_world = level == "warning" and any(w in message for w in (UNANNOUNCED, UNSEEN, LACKING))
        if is_detector_warning(source, level, message) or (
            (of_world or source == drops.SOURCE or (source == "link" and level != "info"))
            and message not in self.warnings
        ):
            self.warnings.append(message)
