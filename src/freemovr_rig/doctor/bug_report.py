"""Gathers versions, settings and logs into one zip file."""

import io
import json
import os
import platform
import re
import zipfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from freemovr.errors import FreemoVRError, InputError
from freemovr.version import VERSION
from freemovr_rig.doctor.privacy import REMOVED, Censor

if TYPE_CHECKING:
    from freemovr.rig import Rig

_VARIABLES = re.compile(
    r"(FREEMOVR|ROS|__GL|MESA|LIBGL|EGL|PYLON|ARV|GENICAM)_\w+|\w+_NUM_THREADS|(WAYLAND_)?DISPLAY"
    r"|XDG_(SESSION_TYPE|CURRENT_DESKTOP)|CUDA_VISIBLE_DEVICES|LD_LIBRARY_PATH|PYTHONPATH|LANG"
)
_ROS_LOGS, _LOG_BYTES, _ROWS = 20, 2**18, 5000
_OPERATOR = "operator"


class BugReport:
    """Making it finds the user's mistakes, before any check has taken its time."""

    def __init__(self, path: Path, recording: Path | None, logs: Sequence[Path]) -> None:
        if os.path.lexists(path):
            raise _taken(path)
        if not os.access(path.parent, os.W_OK) or not path.parent.is_dir():
            raise InputError(f"{path}: cannot write in {path.parent}. Choose another --bundle.")
        self._path, self._censor = path, Censor()
        self._members: dict[str, Any] = self._of_recording(recording) if recording else {}
        for number, log in enumerate(logs, 1):
            try:
                self._members[f"logs/given-{number}.txt"] = _tail(log)
            except OSError as error:
                raise InputError(f"--log {log}: cannot read it ({error.strerror}).") from None

    def add_broken_rig(self, name: str) -> None:
        """One that does not load goes in as it was typed, less its comments."""
        from freemovr.plumbing.textfiles import read_text
        from freemovr.rig import find_rig

        with suppress(FreemoVRError):
            text = re.sub(r"(?m)(^|[ \t])#.*", "", read_text(find_rig(name))[:_LOG_BYTES])
            self._censor.learn_rig_text(text)
            self._members["rig.txt"] = text

    def write(self, rig: "Rig | None", findings: Sequence[Mapping[str, Any]]) -> dict[str, int]:
        """Returns each member's size in bytes."""
        variables = {k: v for k, v in sorted(os.environ.items()) if _VARIABLES.fullmatch(k)}
        members = {"versions.json": _versions(), "environment.json": variables}
        members |= {"rig.json": rig.model_dump(mode="json")} if rig else {}
        everything = {**members, "findings.json": findings, **self._members, **_ros_logs()}
        for name in ("rig.json", "recording/rig.json"):
            with suppress(KeyError, TypeError):  # computers are often called by their host names
                self._censor.add_hosts(everything[name]["network"]["computers"])
        self._censor.learn(list(everything.values()))
        sizes, packed = {}, io.BytesIO()
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in everything.items():
                text = self._censor.clean(content)
                if name.endswith(".json"):
                    text = json.dumps(text, indent=1, ensure_ascii=False) + "\n"
                archive.writestr(name, data := text.encode(errors="replace"))
                sizes[name] = len(data)
        try:
            with self._path.open("xb") as file:
                file.write(packed.getvalue())
        except FileExistsError:
            raise _taken(self._path) from None
        except OSError as error:
            with suppress(OSError):
                self._path.unlink()
            raise InputError(
                f"{self._path}: cannot write it ({error.strerror}). Choose another --bundle."
            ) from None
        return sizes

    def _of_recording(self, folder: Path) -> dict[str, Any]:
        """What people typed is left out, since it may name anyone."""
        from freemovr.plumbing.textfiles import read_yaml
        from freemovr.recording.reader import RIG_FOLDER, Recording
        from freemovr.rig import RIG_FILE_NAME

        recording = Recording(folder)
        manifest = recording.manifest
        if subject := manifest.get("plan", {}).get("subject"):
            manifest["plan"]["subject"] = dict.fromkeys(subject, REMOVED)
        with suppress(KeyError, TypeError):
            self._censor.add_hosts([manifest["computer"]["name"]])
        members: dict[str, Any] = {"recording/manifest.json": manifest}
        if (rig_file := folder / RIG_FOLDER / RIG_FILE_NAME).exists():
            members["recording/rig.json"] = read_yaml(rig_file)
        for table in ("events", "disturbances", "swap_basis"):
            try:
                rows = recording[table]
            except FreemoVRError as error:  # which may be the very bug
                members[f"recording/{table}.json"] = str(error)
                continue
            if table == "events":
                rows.loc[rows.source == _OPERATOR, "message"] = REMOVED
            if len(rows) > _ROWS:
                rows, table = rows.drop(rows.index[_ROWS // 2 : -_ROWS // 2]), f"{table}-both-ends"
            members[f"recording/{table}.json"] = rows.to_dict("records")
        return members


def _taken(path: Path) -> InputError:
    return InputError(f"{path} exists, and is left as it is. Choose another --bundle.")


def _versions() -> dict[str, Any]:
    system = platform.platform()
    with suppress(OSError):
        system = f"{platform.freedesktop_os_release()['PRETTY_NAME']}, {system}"
    packages = sorted({f"{each.name} {each.version}" for each in metadata.distributions()})
    python, cores = platform.python_version(), os.cpu_count()
    return {"freemovr": VERSION, "python": python, "system": system, "cores": cores} | {
        "packages": packages
    }


def _ros_logs() -> dict[str, str]:
    """The newest. They get numbers, since ROS puts the host's name into theirs."""
    home = Path(os.environ.get("ROS_HOME") or Path.home() / ".ros")
    folder, changed_s, logs = Path(os.environ.get("ROS_LOG_DIR") or home / "log"), {}, {}
    for path in (*folder.glob("*.log"), *folder.glob("*/*.log")):
        with suppress(OSError):
            changed_s[path.resolve()] = path.stat().st_mtime
    for number, path in enumerate(sorted(changed_s, key=changed_s.__getitem__)[-_ROS_LOGS:], 1):
        with suppress(OSError):
            logs[f"logs/ros-{number}.txt"] = _tail(path)
    return logs


def _tail(path: Path) -> str:
    """Whole lines only: half a line could hold half a secret, which nothing would recognise."""
    with path.open("rb") as file:
        if cut := max(path.stat().st_size - _LOG_BYTES, 0):
            file.seek(cut)
            file.readline()
        text = file.read(_LOG_BYTES).decode(errors="replace")
    return f"# {'The end of ' * bool(cut)}{path.name}\n{text}"
