"""Makes the system's ROS 1 and our messages importable in this Python, with no catkin build.

Only ROS's pure-Python packages are linked: the system's compiled modules are for another Python.
"""

import hashlib
import os
import shutil
import site
import subprocess
import sys
import tempfile
from importlib import invalidate_caches
from pathlib import Path

import freemovr_catkin
from freemovr.errors import SetupError
from freemovr.plumbing.drafts import cache_folder

PACKAGES = Path(freemovr_catkin.__file__).resolve().parent
"""Our catkin packages."""

# Python package: the Debian package that has it.
_NEEDED = {
    name: f"python3-{name.replace('_', '-')}"
    for name in (
        *("diagnostic_msgs", "genmsg", "genpy", "geometry_msgs", "rosbag", "rosgraph"),
        *("rosgraph_msgs", "roslaunch", "roslib", "rosmaster", "rosparam", "rospy"),
        *("actionlib_msgs", "sensor_msgs", "std_msgs", "std_srvs", "tf2_msgs"),
    )
}
_OPTIONAL = ("catkin", "rosclean", "roscpp", "rosmsg", "rosnode", "rosservice", "rostopic")
_NOT_LINKED = ("__pycache__", "roslogging.py")
_STANDARD_MESSAGES = ("std_msgs", "geometry_msgs")


def system_folders() -> tuple[Path, Path]:
    """ROS's Python packages and its share folder: a sourced distribution's, else Debian's."""
    sourced = os.environ.get("CMAKE_PREFIX_PATH", "").split(os.pathsep)
    for prefix in filter(None, [*sourced, os.environ.get("CONDA_PREFIX"), "/usr"]):
        for rospy in sorted(Path(prefix).glob("lib/python3*/*-packages/rospy")):
            return rospy.parent, Path(prefix, "share")
    raise _missing(list(_NEEDED.values()))


def activate() -> Path:
    """Puts ROS on this process's path, building what is missing or stale. Returns that folder."""
    folder = _home() / _fingerprint()
    if not folder.is_dir():
        _build(folder)
    if sys.path[0] != str(folder):  # a sourced ROS is on the path too, and must not come first
        sys.path.insert(0, str(folder))
        invalidate_caches()
    return folder


def install() -> None:
    """Lets every script in this environment import rospy and the messages."""
    folder = activate()
    Path(site.getsitepackages()[0], "freemovr-ros.pth").write_text(f"{folder}\n")


def _home() -> Path:
    if sys.prefix != sys.base_prefix and os.access(sys.prefix, os.W_OK):
        return Path(sys.prefix, "share/freemovr/ros")
    return cache_folder() / "ros"


def _fingerprint() -> str:
    digest = hashlib.sha256(f"{system_folders()} {PACKAGES}".encode() + Path(__file__).read_bytes())
    for path in sorted([*PACKAGES.glob("*/msg/*.msg"), *PACKAGES.glob("*/srv/*.srv")]):
        digest.update(bytes(path) + path.read_bytes())
    for path in sorted(PACKAGES.glob("*/src/*/*.py")):
        digest.update(bytes(path))
    return digest.hexdigest()[:12]


def _build(folder: Path) -> None:
    python, share = system_folders()
    absent = [package for name, package in _NEEDED.items() if not (python / name).is_dir()]
    absent += [
        f"ros-{name.replace('_', '-')}"
        for name in _STANDARD_MESSAGES
        if not (share / name / "msg").is_dir()
    ]
    if absent:
        raise _missing(absent)
    folder.parent.mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(dir=folder.parent, prefix="draft-"))
    try:
        draft.chmod(0o755)
        for name in (*_NEEDED, *_OPTIONAL):
            if (python / name).is_dir():
                (draft / name).symlink_to(python / name)
        _mend_logging(draft / "rosgraph")
        # In a child, so that this process never holds modules from the draft.
        command = [sys.executable, "-m", "freemovr_rig.ros_install", str(draft)]
        environment = {**os.environ, "PYTHONPATH": str(draft)}
        if subprocess.run(command, env=environment).returncode:
            raise SetupError(f"{PACKAGES}: cannot generate its messages. Reinstall FreemoVR.")
        try:
            draft.rename(folder)
        except OSError:
            if not folder.is_dir():  # else another process has just built the same
                raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _mend_logging(link: Path) -> None:
    """Noetic's search for whoever logs never ends on Python 3.11 or later. Debian's is mended."""
    original = link.resolve()
    text = (original / "roslogging.py").read_bytes()
    if b"f.f_lineno == lineno" in text:
        link.unlink()
        shutil.copytree(original, link, copy_function=os.symlink, ignore=lambda *_: _NOT_LINKED)
        (link / "roslogging.py").write_bytes(text + b"\n\ndel RospyLogger.findCaller\n")


def _generate_packages(folder: Path, share: Path) -> None:
    from genpy import generate_initpy, generator

    packages = sorted({path.parent for path in PACKAGES.glob("*/msg")})
    search = {name: [str(share / name / "msg")] for name in _STANDARD_MESSAGES}
    search |= {package.name: [str(package / "msg")] for package in packages}
    generators = {"msg": generator.MsgGenerator(), "srv": generator.SrvGenerator()}
    for package in packages:
        target = folder / package.name
        target.mkdir()
        for module in package.glob(f"src/{package.name}/*.py"):
            (target / module.name).symlink_to(module)
        if not (target / "__init__.py").exists():
            (target / "__init__.py").touch()
        for kind, maker in generators.items():
            if files := sorted(map(str, package.glob(f"{kind}/*.{kind}"))):
                out = str(target / kind)
                # genpy prints its error and returns 1.
                if maker.generate_messages(package.name, files, out, search):
                    sys.exit(1)
                generate_initpy.write_modules(out)


def _missing(packages: list[str]) -> SetupError:
    return SetupError(
        "ROS 1 is missing or incomplete. Source your ROS's setup.bash, or install it with:\n"
        f"  sudo apt-get install {' '.join(packages)}"
    )


if __name__ == "__main__":
    if len(sys.argv) > 1:
        _generate_packages(Path(sys.argv[1]), system_folders()[1])
    else:
        install()
