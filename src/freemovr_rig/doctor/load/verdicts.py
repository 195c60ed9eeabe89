"""Judges a load trial's images, frames, clocks and disk. What was not measured is never ok.

Cameras' clocks are compared with their median, or two with each other. Behind a trigger box all
stamps are the box's, so only arrivals are compared.
"""

from collections.abc import Iterator

import numpy as np

from freemovr import disk
from freemovr.formats.bundles import measured_rate_hz
from freemovr.rig.displays import DisplaySettings
from freemovr_rig.doctor.computer import judge_speed
from freemovr_rig.doctor.findings import Finding
from freemovr_rig.doctor.load.evidence import Evidence, Verdict

_SPOILING_SHARE = 0.01
_RATE_TOLERANCE = 0.025
"""More than a lock's trim and a resonator's error together."""
_AGREEMENT_MS = 1.0
_FRAMES_APART = 0.75
_STAMP_AGE_MS = (-2.0, 100.0)
_MOST_EVENTS = 10
_CAMERAS_SOURCES = ("sync", "cameras")
_SYNCHRONISE = "Synchronise the clocks with chrony, or with ptp4l for PTP cameras."
_LIGHTEN = "Close other programs, give the nodes priority under supervision.nodes, or lower"
_UNTIMED = {
    "headless": ("it had no window", "Run it again on the projectors, without --headless."),
    "unknown": ("its swaps follow no known refresh", "Allow vsync, and keep the refresh fixed."),
    "inferred": ("its driver queues frames", "Turn off TripleBuffer and the compositor."),
}


def _by_share(bad: int, of: int, message: str, fix: str) -> Finding:
    if not bad:
        return Finding("ok", message)
    return Finding("error" if bad > _SPOILING_SHARE * of else "warning", message, fix)


def images(evidence: Evidence) -> Iterator[Verdict]:
    if not evidence.devices:
        message = "Not measured: the external tracker has the cameras."
        yield Verdict("images", Finding("note", message))
        return
    due = evidence.frames_due
    for name, device in evidence.devices.items():
        lost = due - (count := evidence.image_count(name))
        if count:
            finding = _by_share(
                *(lost, due, f"Camera {name} lost {lost:,} of {due:,} images."),
                "Check its cable, trigger and exposure_s, and give it a USB controller or network "
                "port of its own. If detection fell behind, lower the frame rate or the size.",
            )
        else:
            fix = "Check its cable and trigger. For a ROS topic, start its driver and add --master."
            fix = evidence.remedy_for_silence(device.computer, fix)
            finding = Finding("error", f"Camera {name} gave no image.", fix)
        yield Verdict("images", finding, {"camera": name, "due": due, "lost": lost})
    stamps = evidence.tracked.sort_values("frame")[["frame", "exposure_s"]]
    found_hz = measured_rate_hz(list(stamps.itertuples(index=False)))
    rate_hz = evidence.rig.cameras.frame_rate_hz
    if found_hz and abs(found_hz / rate_hz - 1) > _RATE_TOLERANCE:  # and yet no number is skipped
        message = f"The cameras take {found_hz:g} frames a second, not {rate_hz:g}."
        fix = "Correct their trigger's rate or cameras.frame_rate_hz, or shorten their exposure."
        yield Verdict("images", Finding("error", message, fix), {"frame_rate_hz": found_hz})
    came = len(evidence.images)
    if (late := came - int(evidence.tracked.cameras.sum())) > 0:
        message = f"{late:,} of {came:,} images came after their frame had been tracked."
        fix = f"{_LIGHTEN} the frame rate. For a slow camera, raise cameras.sync.max_wait_s."
        yield Verdict("images", _by_share(late, came, message, fix), {"late": late})


def refreshes(evidence: Evidence) -> Iterator[Verdict]:
    for display in evidence.rig.displays:
        yield _refreshes_of(evidence, display)


def _refreshes_of(evidence: Evidence, display: DisplaySettings) -> Verdict:
    name, notes = display.name, evidence.notes
    frames = evidence.during("frames", "swap_s").query("display == @name")
    if not len(frames):
        fix = evidence.remedy_for_silence(display.computer, "See the messages above.")
        finding = Finding("error", f"Display {name} drew no frame.", fix)
        return Verdict("refresh", finding, {"display": name, "frames": 0})
    periods = np.diff([notes.start_s, *frames.swap_s, notes.end_s]) * display.refresh_hz
    skipped = np.maximum(np.rint(periods) - 1, 0)
    missed = int(np.maximum(skipped, [*frames.late, 0]).sum())
    due, draw_ms = len(frames) + int(skipped.sum()), float(frames.draw_s.median() * 1e3)
    changes = evidence.recording["swap_basis"].query("display == @name")
    before, within = changes.swap_s <= notes.start_s, changes.swap_s <= notes.end_s
    bases = {*changes.basis[before][-1:], *changes.basis[within & ~before]} or {"unknown"}
    blank = int((frames.status != "world").sum())
    counted = f"missed {missed:,} of {due:,} refreshes, and drew a frame in {draw_ms:.1f} ms."
    fix = f"{_LIGHTEN} rendering.cube_px. Check that the projector runs at refresh_hz."
    finding = _by_share(missed, due, f"Display {name} {counted}", fix)
    if untimed := [_UNTIMED[basis] for basis in _UNTIMED if basis in bases]:
        why, fix = untimed[0]
        message = f"Display {name}: not measured, since {why}. By its own timer it {counted}"
        finding = Finding("warning", message, fix)
    if blank and finding.level != "error":
        message = f"{finding.message} {blank:,} frames showed no world, and so were less work."
        finding = Finding("warning", message, finding.fix or "Try again, with more --seconds.")
    figures = {"frames": len(frames), "missed": missed, "without_world": blank, "draw_ms": draw_ms}
    return Verdict("refresh", finding, {"display": name, **figures, "bases": sorted(bases)})


def clocks(evidence: Evidence) -> Iterator[Verdict]:
    yield from _cameras_clocks(evidence)
    rig = evidence.rig
    used = {d.computer for d in rig.displays} | {c.computer for c in evidence.devices.values()}
    for computer in sorted(filter(None, used)):
        yield _computers_clock(evidence, computer)


def _cameras_clocks(evidence: Evidence) -> Iterator[Verdict]:
    """A stamp that is whole frames off gets another frame's number, so arrivals count too."""
    rows, cameras = evidence.images, evidence.rig.cameras
    if len(evidence.devices) < 2 or cameras.sync.mode == "free":
        why = "these cameras run free" if len(evidence.devices) > 1 else "this rig opens no two"
        yield Verdict("clocks", Finding("note", f"Cameras' clocks were not compared: {why}."))
        return
    stamps_ms, arrivals_ms = (
        rows.pivot(index="frame", columns="camn", values=column) * 1e3
        for column in ("timestamp", "cam_received_timestamp")
    )
    counts = stamps_ms.count(axis=1)
    shared = counts >= max(2, min(3, counts.max()))  # of two, the median blames both
    stamps_ms, arrivals_ms = stamps_ms[shared], arrivals_ms[shared]
    pair = counts.max() == 2
    others, whole = ("the other camera", 2) if pair else ("the cameras' median", 1)
    aheads_ms, afters_ms = (
        t.sub(t.median(axis=1), axis=0) * whole for t in (stamps_ms, arrivals_ms)
    )
    said = evidence.recording["events"].query("source == 'sync' and level == 'warning'").message
    corrections = said[said.str.contains("clock|frames? off")]
    for camn, name in enumerate(evidence.devices):
        if camn not in stamps_ms or not stamps_ms[camn].count():
            message = f"Camera {name}: not measured, since it shared no frame with another."
            yield Verdict("clocks", Finding("warning", message), {"camera": name})
            continue
        ahead_ms, after_ms = (round(float(t[camn].median()), 3) + 0 for t in (aheads_ms, afters_ms))
        worst_ms = float(aheads_ms[camn].abs().quantile(0.95))
        age_ms = float((arrivals_ms - stamps_ms)[camn].median())
        stamped = f"stamps {ahead_ms:+.2f} ms, and " * (cameras.sync.mode != "triggerbox")
        message = f"Camera {name} {stamped}delivers {after_ms:+.2f} ms, from {others}."
        finding = Finding("ok", message)
        if len(own := corrections[corrections.str.startswith(f"Camera {name!r} ")]):
            message = f"{own.iloc[0]} Its stamps were not measured, as they may have been moved."
            finding = Finding("warning", message, _SYNCHRONISE)
        elif worst_ms > _AGREEMENT_MS:
            message += f" One stamp in 20 is {worst_ms:.2f} ms off, or more."
            finding = Finding(
                "warning", message, f"Check that one trigger fires all. {_SYNCHRONISE}"
            )
        elif abs(after_ms) * cameras.frame_rate_hz > _FRAMES_APART * 1e3:
            message += " Unless its link differs so much, it is whole frames off."
            finding = Finding("warning", message, f"Check its trigger cable. {_SYNCHRONISE}")
        elif not _STAMP_AGE_MS[0] < age_ms < _STAMP_AGE_MS[1]:
            message += f" Its stamps are {age_ms:.0f} ms old when its images arrive."
            finding = Finding("warning", message, _SYNCHRONISE)
        figures = {"ahead_ms": ahead_ms, "delivers_after_ms": after_ms, "age_ms": age_ms}
        yield Verdict("clocks", finding, {"camera": name, **figures})


def _computers_clock(evidence: Evidence, computer: str) -> Verdict:
    if not (measured := evidence.notes.clocks_ms.get(computer)):
        message = f"Computer {computer} did not join, so its clock was not measured."
        finding = Finding("error", message, evidence.remedy_for_silence(computer, ""))
        return Verdict("clocks", finding, {"computer": computer})
    aheads_ms, uncertainties_ms = np.transpose(measured)
    ahead_ms, doubt_ms = float(np.median(aheads_ms)), float(uncertainties_ms.max())
    message = f"Computer {computer} is {ahead_ms:+.2f} ms ahead, to within {doubt_ms:.2f} ms."
    finding = Finding("ok", message)
    if np.abs(aheads_ms).max() > _AGREEMENT_MS:
        message += " Its stamps are corrected for that, unless they come from PTP."
        finding = Finding("warning", message, _SYNCHRONISE)
    elif doubt_ms > _AGREEMENT_MS:
        finding = Finding("warning", message, "Connect it by cable, on the rig's own switch.")
    figures = {"computer": computer, "ahead_ms": ahead_ms, "uncertainty_ms": doubt_ms}
    return Verdict("clocks", finding, figures)


def writing(evidence: Evidence) -> Iterator[Verdict]:
    notes, speed = evidence.notes, evidence.notes.disk_bytes_per_s
    needed = max(disk.bytes_per_s(evidence.rig), notes.recorded_bytes_per_s)
    place = disk.nearest_existing(evidence.patient.out.resolve())
    fix = "Free space, or give another --out."
    if lost := sum(evidence.recording.manifest.get("lost_rows", {}).values()):
        finding = Finding("error", f"{place}: {lost:,} rows could not be saved.", fix)
    elif speed is None:
        finding = Finding("error", f"{place}: not measured, since writing failed or hung.", fix)
    else:
        finding = judge_speed(f"With the rig running, {place}", speed, needed)
    yield Verdict("disk", finding, {"bytes_per_s": speed, "needed_bytes_per_s": needed})


def events(evidence: Evidence) -> Iterator[Verdict]:
    """What the nodes themselves complained of."""
    for node, state in evidence.notes.unready.items():
        fix = "See the messages above, and check its computer."
        yield Verdict("load", Finding("error", f"Node {node} was {state}.", fix), {"node": node})
    rows, notes = evidence.recording["events"], evidence.notes
    during = rows.time_s.between(notes.start_s, notes.end_s)
    # Some of the cameras' faults are said only once, as they start.
    lasting = rows.source.isin(_CAMERAS_SOURCES) & ~rows.message.str.contains("silent|fell behind")
    during |= lasting & (rows.time_s <= notes.end_s)
    rows = rows[(rows.level == "error") | (during & (rows.level == "warning"))]
    rows = rows.assign(kind=rows.message.str.replace(r"\b\d[\d.,]*(?![^' ]*')", "", regex=True))
    rows = rows.assign(minor=~rows.source.isin(_CAMERAS_SOURCES)).drop_duplicates("kind")
    rows = rows.sort_values(["level", "minor"], kind="stable")
    for row in rows[:_MOST_EVENTS].itertuples():
        yield Verdict("load", Finding(row.level, f"From {row.source}: {row.message}"))
    if (more := len(rows) - _MOST_EVENTS) > 0:
        yield Verdict("load", Finding("warning", f"The nodes gave {more:,} more warnings."))
