"""What is wrong now, and what to do about it."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from freemovr.recording.detector_warnings import camera_warned_of, is_detector_warning
from freemovr_rig import topics
from freemovr_rig.dashboard.vitals import RECENT_S, NodeVitals, Vitals

LOW_DISK_S = 3 * 3600.0
LATE_SHARE = 0.01
_SETTLING_S = 3.0
_STARTING_S = 20.0
_DOWN_S = 2.0
_CLOCK_UNCERTAINTY_MS = 2.0
_EVENT_LASTS_S = {"warning": 30.0, "error": 600.0}
_MAX_EVENTS = 3
_MAX_PER_CAMERA = 10
_MAX_LENGTH = 500
_ROUTINE = "Showing the safe background to animal"
"""Displays say so whenever a track ends. If it lasts, there is an alert of its own."""
_OWN_TOPICS = tuple(
    f"/{topic}"
    for topic in (
        *(topics.TRACKS, topics.WORLD_STATE, topics.FRAMES, topics.PROGRESS),
        *(topics.CLIPS, topics.LINE_COMMANDS, topics.OUTPUT_LEVELS),
    )
)
"""Those that a node waits for from another. The rig file does not name them."""


@dataclass(frozen=True)
class Alert:
    level: Literal["warning", "error"]
    what: str
    fix: str = ""
    """Empty if `what` names it."""


def alerts(
    vitals: Vitals,
    events: Sequence[Mapping[str, Any]],
    camera_warnings: Mapping[str, Sequence[str]],
    now_s: float,
    *,
    simulated: bool,
) -> list[Alert]:
    """Errors come first. `now_s` is on the events' clock.

    What follows from a node that is down gets no alert, whose fix would point elsewhere.
    """
    down = {node.name for node in vitals.nodes if node.down}
    found = [alert for node in vitals.nodes for alert in _of_node(node, vitals, bool(down))]
    if not any(name.startswith("cameras") for name in down):
        found += _of_tracker(vitals, simulated)
    found += [*_of_displays(vitals, "tracker" in down), *_of_disk(vitals)]
    found += _of_detectors(camera_warnings)
    covered = {(node.name, "error") for node in vitals.nodes if node.trouble}
    covered |= {(node.name, "warning") for node in vitals.nodes if node.trouble or node.down}
    found += _of_events([e for e in events if (e["source"], e["level"]) not in covered], now_s)
    return sorted(dict.fromkeys(found), key=lambda alert: alert.level != "error")


def with_warnings(
    known: Mapping[str, list[str]], events: Iterable[Mapping[str, Any]], cameras: Sequence[str]
) -> dict[str, list[str]]:
    """By camera, the first warnings among those `known` and these events."""
    found = {name: list(messages) for name, messages in known.items()}
    for event in events:
        message = event["message"][:_MAX_LENGTH]
        ours = is_detector_warning(event["source"], event["level"], message)
        if ours and (name := camera_warned_of(message, cameras)):
            own = found.setdefault(name, [])
            if message not in own and len(own) < _MAX_PER_CAMERA:
                own.append(message)
    return found


def _of_node(node: NodeVitals, vitals: Vitals, any_down: bool) -> Iterator[Alert]:
    lasted_s = vitals.unchanged_s(("state", node.name), node.state)
    down_s = vitals.unchanged_s(("down", node.name), node.down)
    if node.down:
        # One that has stopped may be ending the run, and one not yet heard may be well.
        if node.state in ("silent", "starting") or down_s > _DOWN_S:
            yield _down(node, vitals)
    elif node.trouble:
        yield Alert("error", node.trouble)
    elif node.state.startswith("waiting") and lasted_s > _SETTLING_S:
        what, awaited = f"Node {node.name} is {node.state}.", node.state.split(", ")
        if any("/" in each and not each.endswith(_OWN_TOPICS) for each in awaited):
            fix = "Start what publishes that, or correct its name in the rig file."
            yield Alert("warning", what, fix)
        elif not any_down:
            yield Alert("warning", what, "Read the terminal's messages.")
    elif node.state in ("not started", "starting") and lasted_s > _STARTING_S:
        fix = "Read the terminal's messages. On another computer, run `freemovr join`."
        yield Alert("warning", f"Node {node.name} has not finished starting.", fix)
    if node.clock_uncertainty_ms > _CLOCK_UNCERTAINTY_MS:
        yield Alert(
            "warning",
            f"The clock of computer {node.computer} is known only to "
            f"{math.ceil(node.clock_uncertainty_ms)} ms.",
            "Give the rig a wired network of its own, and run chrony on each computer.",
        )


def _down(node: NodeVitals, vitals: Vitals) -> Alert:
    what = f"Node {node.name} is {'silent' if node.state == 'silent' else 'down'}."
    for display in (name for name, own in vitals.display_nodes.items() if own == node.name):
        what += f" Display {display} does not show the world."
    fix = "It restarts by itself. If it is not back in 10 s, read the terminal's messages."
    if node.computer:
        fix = f"Check computer {node.computer}, its cable, and that `freemovr join` runs there."
    return Alert("error", what, fix)


def _of_tracker(vitals: Vitals, simulated: bool) -> Iterator[Alert]:
    frame, seen = vitals.figure("tracker", "frame"), vitals.figure("tracker", "cameras")
    calibrated = len(vitals.rig.camera_system)
    if vitals.unchanged_s("frame", frame) > _SETTLING_S and math.isfinite(frame) and not simulated:
        fix = "Check the cameras' power, trigger and drivers."
        yield Alert("error", "No camera is sending images, so nothing is tracked.", fix)
    elif vitals.unchanged_s("cameras", seen < calibrated) > _SETTLING_S / 3 and seen < calibrated:
        yield Alert(
            "warning",
            f"Only {seen:.0f} of the {calibrated} cameras deliver in time.",
            "Look for the one marked under Cameras, and check its cable, trigger and driver. If "
            "none is, raise cameras.sync.max_wait_s.",
        )


def _of_detectors(warnings: Mapping[str, Sequence[str]]) -> Iterator[Alert]:
    """It stays, since a detector says each thing once, and never that it is over."""
    if messages := [message for own in warnings.values() for message in own]:
        more = f"{len(messages) - 1} more of the detectors' warnings can be read under Cameras."
        yield Alert("warning", messages[0], more if len(messages) > 1 else "")


def _of_displays(vitals: Vitals, tracker_down: bool) -> Iterator[Alert]:
    limit_ms = vitals.rig.eye.max_prediction_s * 1e3
    for display in vitals.displays:
        name = display.name
        lasted_s = vitals.unchanged_s(("showing", name), display.showing)
        if display.showing == "error":
            fix = "The log names the line of its plugin. Correct that, and start again."
            yield Alert("error", "The world has failed, so the safe background is shown.", fix)
        elif display.showing == "dark":
            yield Alert("error", f"Display {name} is dark.", "Check its projector and its cable.")
        elif display.showing == "lost" and lasted_s > _SETTLING_S and not tracker_down:
            yield Alert(
                "warning",
                f"Display {name} has no fresh track of the focal animal.",
                "Check the tracker, and the link and clock of that display's computer.",
            )
        if display.recent_late > max(LATE_SHARE * display.recent_frames, 2):
            yield Alert(
                "warning",
                f"Display {name} was late with {display.recent_late:.0f} of "
                f"{display.recent_frames:.0f} frames in the last {RECENT_S:g} s.",
                "Close other programs, lower rendering.cube_px, or simplify the world.",
            )
        too_slow = display.total_ms > limit_ms > 0
        if vitals.unchanged_s(("slow", name), too_slow) > _SETTLING_S and too_slow:
            yield Alert(
                "warning",
                f"The latency is over the {limit_ms:g} ms that prediction covers.",
                "Shorten the longest stage under Latency, or raise eye.max_prediction_s.",
            )


def _of_disk(vitals: Vitals) -> Iterator[Alert]:
    room_s, lost = vitals.figure("recorder", "room_s"), vitals.figure("recorder", "lost_rows")
    if room_s < LOW_DISK_S:
        message = f"The disk has room for {room_s / 60:.0f} more minutes."
        yield Alert("warning", message, "Free space on it. The run need not stop.")
    if lost > 0:
        fix = "The report marks the trials that they belong to. Use a larger or faster disk."
        yield Alert("warning", f"{lost:.0f} rows could not be saved.", fix)


def _of_events(events: Sequence[Mapping[str, Any]], now_s: float) -> list[Alert]:
    """Recent complaints, which name their own remedies. Good news ends a source's warnings."""
    found: list[Alert] = []
    recovered: set[str] = set()
    for event in reversed(events):
        level, source, message = event["level"], event["source"], event["message"]
        if level == "info":
            recovered.add(source)
        elif is_detector_warning(source, level, message):
            continue
        elif now_s - event["time_s"] < _EVENT_LASTS_S[level] and not (
            message.startswith(_ROUTINE) or (level == "warning" and source in recovered)
        ):
            found.append(Alert(level, message.partition("\n")[0][:_MAX_LENGTH]))
    return list(dict.fromkeys(found))[:_MAX_EVENTS]
