"""What each camera sent in a load trial, against what its link can carry.

A link's speed is known only for USB cameras with a `serial` on the main computer. The need counts
pixels, whatever compression or colour they travel in.
"""

from collections import defaultdict
from collections.abc import Iterator

from freemovr.rig.cameras import GIGABIT_BYTES_PER_S, USB3_BYTES_PER_S, CameraSettings
from freemovr_rig.doctor.findings import Finding, Patient
from freemovr_rig.doctor.load.evidence import Evidence, Verdict

_USB_DEVICES = "sys/bus/usb/devices"
_CROWDED = 0.9
_LESS = "or lower the frame rate or the images' size."


def bandwidth(evidence: Evidence) -> Iterator[Verdict]:
    """A link that is too slow loses images, so it is judged by what the full rate would need."""
    rig, patient, buses = evidence.rig, evidence.patient, defaultdict[str, dict[str, float]](dict)
    if not evidence.devices:
        message = "Not measured: the external tracker has the cameras."
        yield Verdict("bandwidth", Finding("note", message))
    for name, device in evidence.devices.items():
        width, height = (device.region_px or rig.camera_system[name].size_px)[-2:]
        image_bytes = width * height * (1 + ((device.bit_depth or 8) > 8))
        sent = image_bytes * evidence.image_count(name) / evidence.seconds
        needed, (bus, capacity) = image_bytes * rig.cameras.frame_rate_hz, _usb(patient, device)
        subject = (
            f"Camera {name} sent {sent / 1e6:.3g} MB/s of pixels, and needs {needed / 1e6:.3g}"
        )
        if bus:
            buses[bus][name] = needed
        if not sent:
            finding = Finding("warning", f"Camera {name}: not measured, since it gave no image.")
        elif capacity:
            finding = _judge(subject, needed, capacity, f"Give it a USB 3 port and cable, {_LESS}")
        elif device.serial and device.transport == "gige":
            fits = needed < _CROWDED * GIGABIT_BYTES_PER_S
            finding = Finding(
                "note" if fits else "warning",
                f"{subject}. Its link's speed is unknown, and a gigabit carries "
                f"{GIGABIT_BYTES_PER_S / 1e6:.0f}.",
                "" if fits else f"Check its port with `ethtool PORT`, {_LESS}",
            )
        else:
            finding = Finding("note", f"{subject}. What its link carries is unknown.")
        figures = {"bytes_per_s": sent, "needed_bytes_per_s": needed, "link_bytes_per_s": capacity}
        yield Verdict("bandwidth", finding, {"camera": name, **figures})
    for bus, needs in buses.items():
        if len(needs) > 1 and (capacity := _capacity(patient, f"usb{bus}")):
            needed = sum(needs.values())
            subject = f"Cameras {', '.join(needs)} share USB bus {bus}, and need {needed / 1e6:.3g}"
            fix = f"Move one to another USB controller, {_LESS}"
            figures = {"needed_bytes_per_s": needed, "link_bytes_per_s": capacity}
            finding = _judge(f"{subject} MB/s", needed, capacity, fix)
            yield Verdict("bandwidth", finding, {"usb_bus": int(bus), **figures})


def _judge(subject: str, needed: float, capacity: float, fix: str) -> Finding:
    message = f"{subject}. The link carries about {capacity / 1e6:.3g}."
    if needed < _CROWDED * capacity:
        return Finding("ok", message)
    return Finding("warning" if needed < capacity else "error", message, fix)


def _usb(patient: Patient, device: CameraSettings) -> tuple[str, float | None]:
    """Its bus and what its cable carries, if this computer lists it."""
    if device.serial and device.transport == "usb" and not device.computer:
        for path in patient.system.glob(f"{_USB_DEVICES}/*/serial"):
            if patient.setting(str(path)) == device.serial:
                bus = patient.setting(str(path.with_name("busnum")))
                return bus, _capacity(patient, path.parent.name)
    return "", None


def _capacity(patient: Patient, usb_device: str) -> float | None:
    megabits = patient.setting(f"{_USB_DEVICES}/{usb_device}/speed")
    return int(megabits) / 5000 * USB3_BYTES_PER_S if megabits.isdigit() else None
