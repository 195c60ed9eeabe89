"""The whole loop in one process, on a simulated clock. One seed gives one recording."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from display_server import Display
from flydra_tracker import Tracker, log_tracks
from flydra_tracker.finding import make_detector
from flydra_tracker.keypoints import KeypointRecorder
from freemovr.observations import Detections, Tracks
from freemovr.plan import Plan
from freemovr.plugins import Plugins
from freemovr.projection import projector_maps
from freemovr.recording import Log, require_unused
from freemovr.recording.log import HeldLog
from freemovr.recording.loop_tables import TRACKER_TIMING
from freemovr.recording.provenance import start_recording
from freemovr.rig import Rig, load_rig
from freemovr.world_state import FrameRecord, WorldState
from freemovr_experiment import Runner, describe_experiment
from freemovr_sim.refreshes import Draw
from freemovr_sim.sight import Screen
from freemovr_sim.stage import Exposure, Stage
from freemovr_sim.timeline import Deliver, Expose, Publish, timeline

SAMPLED_FRAMES_HZ = 2
"""Unless all are asked for, so many frames a second are drawn in full, to time and check them."""
_MOST_WARNINGS = 10
"""In the summary. The recording has them all."""


def simulate(
    plan: Plan,
    out: Path,
    *,
    draw_all: bool = False,
    on_frame: Callable[[Display, FrameRecord], None] | None = None,
    progress: Callable[[float], None] | None = None,
) -> dict[str, Any]:
    """Runs the plan, records it in the folder `out`, and returns a summary.

    Every frame is logged, but pixels are drawn only where something looks at them.
    """
    require_unused(out)
    rig, plugins = load_rig(plan.rig), Plugins(plan.plugins)
    experiment, animal = plan.make_experiment(plugins), plan.make_animal(plugins)
    log = HeldLog()  # so that a mistake found while setting up leaves no folder behind
    with ExitStack() as stack:
        runner = Runner(
            experiment,
            rig,
            log,
            seed=plan.seed,
            clock=plan.clock,
            condition=plan.condition,
            plugins=plugins,
        )
        displays = {
            name: stack.enter_context(Display(rig, name, plugins, log, projector_map=light))
            for name, light in projector_maps(rig).items()
        }
        screen, tracking = Screen(rig, displays, log), _Tracking(rig, plan.clock, log, plugins)
        stage = Stage(rig, animal, plan.seed, log, screen)
        recording = start_recording(
            out,
            plan,
            rig,
            tracking_params=tracking.tracker.braid_parameters(),
            experiment=describe_experiment(experiment),
            plugin_sources=plugins.sources(experiment),
        )
        log.release_to(stack.enter_context(recording))

        def announce(state: WorldState | None) -> None:
            if state:
                for display in displays.values():
                    display.set_world_state(state)

        exposures: dict[int, Exposure] = {}
        results: dict[int, Tracks] = {}
        drawn_s = dict.fromkeys(displays, -1.0)
        frames, now_s, began_s = 0, 0.0, time.perf_counter()
        stack.callback(lambda: runner.finish(now_s))
        announce(runner.step(None, now_s))
        for event in timeline(rig, plan.seconds, log=log):
            now_s = event.time_s
            match event:
                case Expose():
                    if runner.finished or (exposure := stage.expose(event)) is None:
                        break
                    exposures[event.frame] = exposure
                case Deliver():
                    results[event.frame] = tracking.track(exposures.pop(event.frame), now_s)
                case Publish():
                    tracks, frames = results.pop(event.frame), frames + 1
                    for display in displays.values():
                        display.set_tracks(tracks)
                    announce(runner.step(tracks, now_s))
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
                    if on_frame:
                        on_frame(display, record)
    simulated_s = frames / rig.steady_frame_rate_hz
    warnings = [*stage.warnings, *tracking.warnings][:_MOST_WARNINGS]
    return {
        "recording": str(out),
        "frames": frames,
        "simulated_s": simulated_s,
        "simulated_s_per_s": simulated_s / (time.perf_counter() - began_s),
        **({"warnings": warnings} if warnings else {}),
    }


class _Tracking:
    """The real detector and tracker. They get images, never the truth."""

    def __init__(self, rig: Rig, clock: str, log: Log, plugins: Plugins) -> None:
        self._rig, self._clock, self._log = rig, clock, log
        system = rig.camera_system
        self.tracker = Tracker(system, rig.tracker, rig.cameras.frame_rate_hz, log=log)
        self._detectors = {
            c.name: make_detector(rig.detection, c.width, c.height, camera=c.name, plugins=plugins)
            for c in system
        }
        self._keypoints = KeypointRecorder.of_rig(rig)
        self.warnings: list[str] = []

    def track(self, exposure: Exposure, received_s: float) -> Tracks:
        if exposure.true_tracks:
            log_tracks(self._log, exposure.true_tracks)
            return exposure.true_tracks
        frame, time_s, _ = stamps = (exposure.frame, exposure.time_s, received_s)
        began_s = time.perf_counter()
        found = [
            Detections(
                name, frame, time_s, received_s, self._clock, *self._detectors[name].find(image)
            )
            for name, image in exposure.images.items()
        ]
        detected_s = time.perf_counter()
        tracks = self.tracker.update(exposure.frame, exposure.time_s, self._clock, found)
        compute_s = (detected_s - began_s, time.perf_counter() - detected_s)
        for detections in found:
            camn = self._rig.camera_system.names.index(detections.camera)
            self._log.add_detections(camn, detections)
            for advice in self._detectors[detections.camera].take_warnings():
                message = f"Camera {detections.camera!r}, frame {exposure.frame}: {advice}"
                self._log.add_event(exposure.time_s, "cameras", "warning", message)
                self.warnings.append(message)
        log_tracks(self._log, tracks)
        self._keypoints.log(self._log, [(tracks.associations, found)])
        published_s = received_s + self._rig.simulation.tracker_delay_s
        self._log.add(TRACKER_TIMING, [(*stamps, published_s, len(found), *compute_s)])
        return tracks
