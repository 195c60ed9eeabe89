"""The cameras that the rig names, and whether their images fit through their cables."""

import os
import re
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING

from freemovr.errors import FreemoVRError
from freemovr_rig.doctor.findings import Finding, Patient
from freemovr_rig.ports import port_faults

if TYPE_CHECKING:
    from flydra_tracker.cameras import Grab, Timing
    from freemovr.arrays import Image
    from freemovr.geometry.camera import Camera
from freemovr.rig.cameras import GIGABIT_BYTES_PER_S, USB3_BYTES_PER_S

FILM_S = 2.0
_FIRST_IMAGE_S = 5.0
_USB3_VISION = ("ef", "05")
"""The class and subclass of such a camera's interfaces."""
_SOCKET_BUFFER_BYTES = 2**22
_RATE_TOLERANCE = 0.1
_STAMP_AGE_S = (-0.002, 0.1)


def check_cameras(patient: Patient) -> Iterator[Finding]:
    """Films with all of them at once, untriggered, so that they compete as they would in a run."""
    if not (rig := patient.rig):
        yield Finding("note", "No camera is opened without a rig.", "freemovr doctor RIG")
        return
    from flydra_tracker.cameras import CameraGroup
    from freemovr.recording import MemoryLog
    from freemovr.recording.calibration_check import nominal_warning
    from freemovr_rig.topic_cameras import topic_cameras

    if rig.nominal_devices:
        yield Finding("warning", nominal_warning(rig))
    yield from _check_ports(patient)
    if not (cameras := patient.cameras):
        yield Finding("note", f"Rig {rig.name} opens no camera on this computer.")
    if patient.master:
        os.environ["ROS_MASTER_URI"] = patient.master
    elif topics := [name for name, device in cameras.items() if device.driver == "ros"]:
        fix = "Start their drivers, and add --master with their ROS master's URI."
        yield Finding("note", f"ROS topics were not checked: {', '.join(topics)}.", fix)
        cameras = {name: device for name, device in cameras.items() if name not in topics}
    system, log = rig.camera_system, MemoryLog()
    timings: dict[str, list[Timing | None]] = {}
    images: dict[str, Image] = {}
    notes: list[str] = []

    def keep(name: str, grab: "Grab") -> None:
        timings.setdefault(name, []).append(None if grab.image is None else grab.timing)
        if grab.image is not None:
            images[name] = grab.image

    with ExitStack() as stack:
        open_ros = stack.enter_context(topic_cameras())
        for name, device in cameras.items():
            if device.driver == "basler" and device.transport == "gige":
                message = f"Camera {name} was not opened, since finding it searches the network."
                yield Finding("note", message, "Look for it in pylon Viewer.")
                continue
            size = {name: system[name].size_px}
            try:
                group = CameraGroup(rig.cameras, size, keep, log=log, open_ros=open_ros)
                notes += stack.enter_context(group).notes
                timings.setdefault(name, [])
            except FreemoVRError as error:
                yield Finding("error", f"Camera {name}: {error}")
        end_s = time.monotonic() + _FIRST_IMAGE_S
        while len(images) < len(timings) and time.monotonic() < end_s:
            time.sleep(0.05)
        for own in timings.values():
            own.clear()  # of what came while the others were opened
        time.sleep(FILM_S if timings else 0)
    for message in (event["message"] for event in log.rows["events"] if event["level"] != "info"):
        yield Finding("warning" if message in notes else "error", message)
    for name, own in timings.items():
        yield judge(system[name], images.get(name), own, rig.cameras.frame_rate_hz)


def judge(
    camera: "Camera", image: "Image | None", filmed: "list[Timing | None]", rate_hz: float
) -> Finding:
    """A damaged image has no timing."""
    import numpy as np

    subject, timings = f"Camera {camera.name}", list(filter(None, filmed))
    crowded = "Shorten its exposure, and give it a USB controller or network port of its own."
    if damaged := filmed.count(None):
        return Finding("error", f"{subject} sent {damaged} damaged images.", crowded)
    if image is None or len(timings) < 2:
        return Finding("error", f"{subject} sends no images.", "Check its cable, driver or topic.")
    if image.shape != (camera.height, camera.width):
        return Finding(
            "error",
            f"{subject} gives {image.shape[1]}x{image.shape[0]} pixels, but was calibrated at "
            f"{camera.width}x{camera.height}.",
            "Restore its size, binning and offsets, or calibrate it again.",
        )
    times_s = [each.exposure_s or each.device_s or each.received_s for each in timings]
    found_hz = (len(times_s) - 1) / max(times_s[-1] - times_s[0], 1e-9)
    if abs(found_hz / rate_hz - 1) > _RATE_TOLERANCE:
        message = f"{subject} gives {found_hz:.0f} images a second, not {rate_hz:g}."
        return Finding("error", message, f"Correct cameras.frame_rate_hz. Or: {crowded}")
    ages_s = [each.received_s - each.exposure_s for each in timings if each.exposure_s]
    if ages_s and not _STAMP_AGE_S[0] < (age_s := min(ages_s)) < _STAMP_AGE_S[1]:
        message = f"{subject}: its stamps are {age_s * 1e3:.0f} ms old when its images arrive."
        return Finding("warning", message, "Synchronise its computer's clock, with chrony.")
    darkest, brightest = np.percentile(image, [1, 99])
    if brightest < 8 or darkest > 250:
        message = f"{subject} sees only {'black' if brightest < 8 else 'white'}."
        return Finding(
            "warning", message, "Check its lens cap, aperture, exposure_s and the lights."
        )
    size = f"{camera.width}x{camera.height}"
    return Finding("ok", f"{subject} gives {size} pixels, {found_hz:.0f} times a second.")


def _check_ports(patient: Patient) -> Iterator[Finding]:
    if not patient.rig or patient.computer:
        return
    for problem, fix in port_faults(patient.rig):
        yield Finding("error", problem, fix)


def check_bandwidth(patient: Patient) -> Iterator[Finding]:
    if not (patient.rig and patient.cameras):
        yield Finding("note", "Bandwidth depends on a rig's cameras, and there are none here.")
        return
    rig, pixels = patient.rig, Counter[str]()
    for name, device in patient.cameras.items():
        way = device.transport if device.serial else device.driver
        camera = rig.camera_system[name]
        width, height = device.region_px[2:] if device.region_px else camera.size_px
        pixels["usb" if way == "v4l2" else way] += width * height
    usb, gige = (pixels[way] * rig.cameras.frame_rate_hz for way in ("usb", "gige"))
    total = pixels.total() * rig.cameras.frame_rate_hz
    yield Finding("ok", f"The cameras send {total / 1e6:.0f} MB/s in all.")
    if usb:
        yield from _check_usb(patient, usb)
    if any(device.serial and device.transport == "usb" for device in patient.cameras.values()):
        yield from _check_usb_limits(patient, pixels["usb"])
        yield from _check_usb_devices(patient)
    if gige:
        yield from _check_ethernet(patient, gige)


def _check_usb(patient: Patient, bytes_per_s: float) -> Iterator[Finding]:
    speeds = [
        patient.setting(str(p)) for p in patient.system.glob("sys/bus/usb/devices/usb*/speed")
    ]
    fast = sum(speed.isdigit() and int(speed) >= 5000 for speed in speeds)
    if bytes_per_s > USB3_BYTES_PER_S * max(fast, 0.1):
        yield Finding(
            "error",
            f"USB cameras need {bytes_per_s / 1e6:.0f} MB/s. This computer has {fast} USB 3 "
            f"controllers, and each carries about {USB3_BYTES_PER_S / 1e6:.0f}.",
            "Add a USB 3 card, or lower the frame rate or the images' size.",
        )
    elif bytes_per_s > USB3_BYTES_PER_S:
        message = (
            f"USB cameras need {bytes_per_s / 1e6:.0f} MB/s, more than one controller carries."
        )
        yield Finding("note", message, "Check with `lsusb -t` that they are on different buses.")


def _check_usb_limits(patient: Patient, pixels: int) -> Iterator[Finding]:
    from flydra_tracker.cameras.arming import BUFFERS
    from flydra_tracker.cameras.basler import OPEN_FILES, USB_MEMORY

    limit, buffer_bytes = patient.setting(str(USB_MEMORY.relative_to("/"))), pixels * BUFFERS
    if limit.isdigit() and 0 < int(limit) * 2**20 < buffer_bytes:
        wanted = max(1000, 2 * buffer_bytes >> 20)
        yield Finding(
            "error",
            f"Linux allows USB {limit} MiB of buffers, and the cameras need {buffer_bytes >> 20}.",
            f"Add usbcore.usbfs_memory_mb={wanted} to the kernel's command line, and restart.",
        )
    files = re.search(r"Max open files +\d+ +(\d+)", patient.setting("proc/self/limits"))
    if files and int(files[1]) < OPEN_FILES:
        yield Finding(
            "warning",
            f"A program may open only {files[1]} files, which several USB cameras can use up.",
            f"Add `* hard nofile {OPEN_FILES}` to /etc/security/limits.conf, and log in again.",
        )


def _check_usb_devices(patient: Patient) -> Iterator[Finding]:
    """A camera that may not be opened is not even listed by its library, but Linux lists it."""
    folder = patient.system / "sys/bus/usb/devices"

    def told(device: str, *names: str) -> tuple[str, ...]:
        return tuple(patient.setting(str(folder / device / name)) for name in names)

    interfaces = (path.name for path in folder.glob("*:*"))
    ours = (
        n for n in interfaces if told(n, "bInterfaceClass", "bInterfaceSubClass") == _USB3_VISION
    )
    for device in sorted({name.partition(":")[0] for name in ours}):
        bus, number, vendor, speed = told(device, "busnum", "devnum", "idVendor", "speed")
        subject = " ".join(["USB camera", *filter(None, told(device, "product", "serial"))])
        if not os.access(patient.system / f"dev/bus/usb/{bus:0>3}/{number:0>3}", os.R_OK | os.W_OK):
            rule = f'SUBSYSTEM=="usb", ATTRS{{idVendor}}=="{vendor}", MODE="0660", GROUP="plugdev"'
            yield Finding(
                "error",
                f"You may not use {subject}.",
                f"echo '{rule}' | sudo tee /etc/udev/rules.d/70-camera-{vendor}.rules; "
                "sudo usermod -aG plugdev $USER; then log in again, and plug it in again.",
            )
        if speed.isdigit() and int(speed) < 5000:
            message = f"{subject} is connected at {speed} Mbit/s, as USB 2."
            yield Finding("warning", message, "Give it a USB 3 port and cable.")


def _check_ethernet(patient: Patient, bytes_per_s: float) -> Iterator[Finding]:
    cards = [path.parent for path in patient.system.glob("sys/class/net/*/device")]
    speeds = {card: patient.setting(str(card / "speed")) for card in cards}
    linked = {card: int(speed) for card, speed in speeds.items() if speed.isdigit()}
    capacity = sum(linked.values()) / 1000 * GIGABIT_BYTES_PER_S
    if bytes_per_s > capacity:
        yield Finding(
            "error",
            f"GigE cameras need {bytes_per_s / 1e6:.0f} MB/s, and this computer's links carry "
            f"{capacity / 1e6:.0f}.",
            "Check the cables, add network ports, or lower the frame rate or the images' size.",
        )
    if linked and all(patient.setting(str(card / "mtu")) == "1500" for card in linked):
        fix = "For the cameras' port: sudo ip link set PORT mtu 9000"
        yield Finding("warning", "No port takes jumbo frames, so images may be lost.", fix)
    limit = patient.setting("proc/sys/net/core/rmem_max")
    if limit.isdigit() and int(limit) < _SOCKET_BUFFER_BYTES:
        fix = f"sudo sysctl -w net.core.rmem_max={8 * _SOCKET_BUFFER_BYTES}"
        yield Finding("warning", f"Sockets may buffer only {int(limit) >> 10} KiB.", fix)
