"""Python's packages, and ROS."""

import re
import sys
import tempfile
from collections.abc import Iterator
from importlib import import_module, metadata
from importlib.util import find_spec
from pathlib import Path

from freemovr.version import VERSION
from freemovr_rig import ros_install
from freemovr_rig.doctor.findings import Finding, Patient
from freemovr_rig.master import ros_environment, ros_graph

PIP = f"{sys.executable} -m pip install"
# The module that each brings, its package, and what it is for.
_EXTRAS = (
    ("pypylon", "pypylon", "Basler cameras"),
    ("flygym", "'flygym>=2.1'", "NeuroMechFly, on Python 3.12 or newer"),
    ("ndx_pose", "pynwb ndx-pose", "export to NWB"),
    ("OpenSceneGraph", "OpenSceneGraph", "scenes written with pyosg"),
)


def broken(error: Exception) -> Finding:
    fix = "Run scripts/setup again, which installs and builds what is missing."
    return Finding("error", f"{type(error).__name__}: {error}", fix)


def check_software(patient: Patient) -> Iterator[Finding]:
    try:
        required = [line for line in metadata.requires("freemovr") or () if ";" not in line]
    except metadata.PackageNotFoundError:
        required = []
    names = [re.split(r"[^\w.-]", line)[0] for line in required]
    if absent := [name for name in names if not _is_installed(name)]:
        yield Finding("error", f"Missing: {', '.join(absent)}.", f"{PIP} {' '.join(absent)}")
    for module, package, purpose in _EXTRAS:
        if not find_spec(module):
            yield Finding("note", f"{module} is absent. It is for {purpose}.", f"{PIP} {package}")
    for module in ("cv2", "flydra_tracker._native"):
        import_module(module)
    python = ".".join(map(str, sys.version_info[:3]))
    yield Finding("ok", f"FreemoVR {VERSION} on Python {python}. The tracker loads.")


def _is_installed(name: str) -> bool:
    return any(metadata.distributions(name=name))


def check_ros(patient: Patient) -> Iterator[Finding]:
    with tempfile.TemporaryDirectory() as folder, ros_graph(Path(folder)):
        for module in ("rospy", "roslaunch", "freemovr_msgs.msg"):
            import_module(module)
    yield Finding("ok", f"ROS 1 from {ros_install.system_folders()[0]}. A master runs on loopback.")
    if patient.rig and (network := patient.rig.network):
        address = (
            network.computers[patient.computer].address if patient.computer else network.address
        )
        with ros_environment(Path(), network.master_uri, address):  # refuses another's address
            yield Finding("ok", f"This computer has the rig's address {address}.")
