"""Clocks, scheduling and the disk."""

import ctypes
import os
import time
from collections.abc import Iterator

from freemovr_rig.clock import SKEW_VARIABLE
from freemovr_rig.doctor.findings import Finding, Patient

_NAPS = 500
_NAP_S = 0.001
_LATE_WAKING_S = 0.001
_SLOW_CLOCKS = ("hpet", "acpi_pm", "jiffies")
_TIME_ERROR = 5
"""What adjtimex returns while nothing keeps the clock right."""
_DISK_MARGIN = 10
_IN_MEMORY = ("tmpfs", "ramfs")
_REMOTE = ("nfs", "nfs4", "cifs", "smb3", "fuse.sshfs")


def check_clocks(patient: Patient) -> Iterator[Finding]:
    rig = patient.rig
    if skew := os.environ.get(SKEW_VARIABLE):
        message = f"{SKEW_VARIABLE} sets this computer's clock wrong by {skew} s."
        yield Finding("warning", message, f"unset {SKEW_VARIABLE}")
    # All zeros asks, and changes nothing.
    if ctypes.CDLL(None).adjtimex(ctypes.create_string_buffer(512)) == _TIME_ERROR:
        shared = rig and (rig.network or rig.cameras.sync.mode == "ptp")
        yield Finding(
            "warning" if shared else "note",
            "Nothing keeps this clock right. It matters where other computers or cameras stamp.",
            "sudo apt-get install chrony",
        )
    source = patient.setting("sys/devices/system/clocksource/clocksource0/current_clocksource")
    if source in _SLOW_CLOCKS:
        fix = "Look in `dmesg` for why the TSC was dropped, and update the firmware."
        yield Finding("warning", f"The kernel tells the time by {source}, which is slow.", fix)
    if rig and rig.cameras.sync.mode == "ptp" and not any(patient.system.glob("dev/ptp*")):
        fix = "Use a network card with hardware stamps: `ethtool -T PORT` shows them."
        yield Finding("warning", "The cameras use PTP, and this computer has no PTP clock.", fix)
    yield _time_waking(patient)
    yield from _check_scheduling(patient)
    if assumed := [display.name for display in patient.displays if not display.delay_measured]:
        message = f"The delay is assumed for {', '.join(assumed)}, and prediction rests on it."
        yield Finding("warning", message, "freemovr latency RIG")


def _time_waking(patient: Patient) -> Finding:
    lates_s = []
    for _ in range(_NAPS):
        began_s = time.perf_counter()
        time.sleep(_NAP_S)
        lates_s.append(time.perf_counter() - began_s - _NAP_S)
    late_s = sorted(lates_s)[_NAPS * 99 // 100]
    message = f"A sleeping process wakes within {late_s * 1e3:.2f} ms, 99 times in 100."
    if late_s < _LATE_WAKING_S:
        return Finding("ok", message)
    fix = "Close other programs, or give the displays a priority under supervision.nodes."
    governor = patient.setting("sys/devices/system/cpu/cpu0/cpufreq/scaling_governor")
    if governor not in ("", "performance"):
        fix += " Run: sudo cpupower frequency-set -g performance"
    return Finding("warning", f"{message} Frames may be late.", fix)


def _check_scheduling(patient: Patient) -> Iterator[Finding]:
    """Tries it, as the nodes will. This process ends with the check."""
    from freemovr_rig.graph import device_nodes
    from freemovr_rig.processes import hurry, pin

    if rig := patient.rig:
        places = {node.name: node.computer or None for node in device_nodes(rig, {}, headless=True)}
        cpus = os.sched_getaffinity(0)
        for name, settings in rig.supervision.nodes.items():
            if places.get(name) == patient.computer:
                for refusal in filter(None, (pin(settings.cpus), hurry(settings.priority))):
                    yield Finding("warning", f"Node {name}: {refusal}")
            os.sched_setaffinity(0, cpus)


def check_disk(patient: Patient) -> Iterator[Finding]:
    from freemovr import disk
    from freemovr.rig import load_rig
    from freemovr.video.needs import filmed_throughout, video_bytes_per_s

    if patient.computer:
        yield Finding("note", "Only the main computer records.")
        return
    folder = disk.nearest_existing(patient.out.resolve())
    rig, elsewhere = patient.rig or load_rig("flycave"), "Free space, or give another --out."
    room_s = disk.lasts_s(folder, rig, filmed=(filmed := filmed_throughout(rig)))
    needed = disk.bytes_per_s(rig) + video_bytes_per_s(rig, filmed)
    free = f"{folder} has {disk.free_bytes(folder) / 1e9:.3g} GB free"
    message = f"{free}: {room_s / 3600:.3g} hours of one animal in {rig.name}."
    if room_s < disk.NIGHT_S:
        yield Finding("error" if room_s < 600 else "warning", message, elsewhere)
    else:
        yield Finding("ok", message)
    kind = _file_system(patient, str(folder))
    if kind in _IN_MEMORY + _REMOTE:
        risk = "in memory, and is lost on a restart" if kind in _IN_MEMORY else "on the network"
        yield Finding("warning", f"{folder} is {risk} ({kind}).", "Record to a local disk.")
    try:
        yield judge_speed("It", disk.write_speed(folder), needed)
    except OSError as error:
        yield Finding(
            "error", f"{folder} cannot be written ({error.strerror}).", "Give another --out."
        )


def judge_speed(subject: str, speed: float, needed: float) -> Finding:
    message = (
        f"{subject} writes {speed / 1e6:,.1f} MB/s, and the recording needs {needed / 1e6:.2g}."
    )
    if speed >= _DISK_MARGIN * needed:
        return Finding("ok", message)
    fix = "Record to a faster disk, or stop what else is using it."
    return Finding("warning" if speed >= needed else "error", message, fix)


def _file_system(patient: Patient, folder: str) -> str:
    mounts = [line.split()[1:3] for line in patient.setting("proc/mounts").splitlines()]
    kinds = {place.replace("\\040", " ").rstrip("/") + "/": kind for place, kind in mounts}
    holding = [place for place in kinds if f"{folder}/".startswith(place)]
    return kinds[max(holding, key=len)] if holding else ""
